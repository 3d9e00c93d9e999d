//! One replica of the help desk. `docs/events.md` lists its settings.

use std::env::var;
use std::net::IpAddr;

use anyhow::{Context, Result, ensure};
use mcp_events::Webhooks;
use mcp_sdk::Principal;
use mcp_sdk::auth::StaticTokens;
use mcp_sdk::server::KeyRing;
use mcp_sdk::store::RedisStore;

#[tokio::main]
async fn main() -> Result<()> {
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .init();
    let port: u16 = read_setting("PORT")
        .context("set PORT to a port, such as 8081")?
        .parse()
        .context("PORT is not a port number")?;

    let mut server = events::server(configure_webhooks()?);
    if let Some(redis) = read_setting("REDIS_URL") {
        let key = read_setting("MCP_STATE_KEY").unwrap_or_default();
        ensure!(
            key.len() == 64 && key.bytes().all(|digit| digit.is_ascii_hexdigit()),
            "with Redis, MCP_STATE_KEY must be 64 hex digits: make them with `openssl rand -hex 32`"
        );
        server = server
            .store(RedisStore::connect(redis).await?)
            .key_ring(KeyRing::new(key.to_ascii_lowercase())?);
    }
    // A webhook belongs to a principal, so without a token there are only poll and push.
    if let Some(token) = read_setting("API_TOKEN") {
        server = server.auth(StaticTokens::new().token(token, Principal::new("agent")));
    }

    let server = server.shutdown_on_signal().bind(("127.0.0.1", port)).await;
    let server = server.with_context(|| format!("cannot listen on port {port}"))?;
    println!("listening on {}", server.url());
    Ok(server.serve().await?)
}

/// For a receiver on a private network, with a certificate of your own.
fn configure_webhooks() -> Result<Webhooks> {
    let mut webhooks = Webhooks::new();
    if let Some(address) = read_setting("WEBHOOK_ADDRESS") {
        let allowed: IpAddr = address
            .parse()
            .context("WEBHOOK_ADDRESS is not an IP address")?;
        webhooks = webhooks.allow_addresses(move |address| address == allowed);
    }
    if let Some(path) = read_setting("WEBHOOK_CA") {
        let pem = std::fs::read(&path).with_context(|| format!("cannot read {path}"))?;
        webhooks = webhooks.root_certificates(pem);
    }
    Ok(webhooks)
}

fn read_setting(name: &str) -> Option<String> {
    var(name).ok().filter(|value| !value.trim().is_empty())
}
