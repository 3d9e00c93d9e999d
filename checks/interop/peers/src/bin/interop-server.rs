//! Serves the interop server on `127.0.0.1:$PORT`, or with `--stdio` on the standard streams.
//! With `--sessionless` it keeps no sessions.

use std::net::Ipv4Addr;

use anyhow::{Context, Result};

/// Returns the process id of the instance that takes this call.
#[mcp_sdk::mcp_tool]
fn instance() -> u32 {
    std::process::id()
}

#[tokio::main]
async fn main() -> Result<()> {
    let mut server = interop::server();
    if std::env::args().any(|argument| argument == "--sessionless") {
        server = server.tool(InstanceTool).sessionless();
    }
    if std::env::args().any(|argument| argument == "--stdio") {
        return Ok(server.serve_stdio().await?);
    }
    let port = std::env::var("PORT").context("set PORT, or pass --stdio")?;
    let port: u16 = port.parse().context("PORT is not a port number")?;
    Ok(server.serve((Ipv4Addr::LOCALHOST, port)).await?)
}
