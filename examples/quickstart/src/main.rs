//! A server, a typed call and a typed stream, over HTTP.
//!
//! With an address, as in `cargo run -p quickstart 127.0.0.1:8080`, it only serves.

use std::time::Duration;

use futures::{Stream, StreamExt, TryStreamExt, stream};
use mcp_sdk::{Client, Server, mcp_tool};

/// Adds two integers.
#[mcp_tool]
async fn add(a: i64, b: i64) -> i64 {
    a + b
}

/// Counts down to zero.
#[mcp_tool]
fn countdown(from: u32) -> impl Stream<Item = u32> {
    stream::iter((0..=from).rev()).then(|n| async move {
        tokio::time::sleep(Duration::from_millis(200)).await;
        n
    })
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let server = Server::new("calc", "1.0.0")
        .tool(AddTool)
        .tool(CountdownTool);
    if let Some(address) = std::env::args().nth(1) {
        return Ok(server.serve(address).await?);
    }
    let server = server.bind("127.0.0.1:0").await?;
    let url = server.url();
    tokio::spawn(server.serve());

    let client = Client::connect(url).await?;
    println!("1 + 2 = {}", client.add(1, 2).await?);
    let mut items = client.countdown(3).await?;
    while let Some(n) = items.try_next().await? {
        println!("{n}");
    }
    Ok(())
}
