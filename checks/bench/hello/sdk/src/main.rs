//! One tool over HTTP on this SDK.

use mcp_sdk::{Server, mcp_tool};

/// Adds two integers.
#[mcp_tool]
async fn add(a: i64, b: i64) -> i64 {
    a + b
}

#[tokio::main]
async fn main() -> std::io::Result<()> {
    Server::new("hello", "1.0.0")
        .tool(AddTool)
        .serve("127.0.0.1:8080")
        .await
}
