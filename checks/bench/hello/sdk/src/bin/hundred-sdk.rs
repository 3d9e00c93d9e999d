//! A hundred tools over HTTP on this SDK. Each also gets its typed client method.

use mcp_sdk::{Server, mcp_tool};

struct Hundred;

macro_rules! tools {
    ($($name:ident)*) => {
        #[mcp_tool]
        impl Hundred {
            $(
                /// Searches a table.
                #[mcp_tool]
                async fn $name(&self, query: String, limit: Option<u32>, exact: bool) -> String {
                    format!("{} {query} {limit:?} {exact}", stringify!($name))
                }
            )*
        }
    };
}

include!("../../../hundred_names.rs");

#[tokio::main]
async fn main() -> std::io::Result<()> {
    Server::new("hundred", "1.0.0")
        .tools(Hundred)
        .serve("127.0.0.1:8080")
        .await
}
