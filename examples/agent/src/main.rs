//! An agent over a Rust server, a Node server and one that does not start.
//!
//! `cargo build -p stdio-example && cargo run -p agent-example -- examples/agent/mcp.json`

mod model;

use std::time::Duration;

use mcp_host::model::{Format, Toolset};
use mcp_host::{Config, Host};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let file = std::env::args()
        .nth(1)
        .ok_or("usage: agent-example CONFIG_FILE")?;
    let host = Host::builder()
        .config(&Config::read(file)?)
        .startup_wait(Duration::from_secs(60)) // npx may have to download its server.
        .start();

    for &format in Format::ALL {
        let mut messages = Vec::new();
        let reply = loop {
            let tools = Toolset::new(format, &host.tools().await);
            let reply = model::generate_reply(format, tools.definitions(), &messages)?;
            let results = host.answer(&tools, &reply).await;
            if results.is_empty() {
                break reply;
            }
            messages.push(reply);
            messages.extend(results);
        };
        println!("{format:?}: {reply}");
    }

    for (name, status) in host.status() {
        println!("{name}: {status}");
    }
    host.close().await;
    Ok(())
}
