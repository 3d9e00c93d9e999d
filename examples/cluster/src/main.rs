//! One replica. `docs/scaling.md` shows how to run three behind the `nginx.conf` of this crate.

use anyhow::{Context, Result, ensure};
use mcp_sdk::server::KeyRing;
use mcp_sdk::store::RedisStore;

#[tokio::main]
async fn main() -> Result<()> {
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .init();
    let port: u16 = setting("PORT", "a port, such as 8081")?
        .parse()
        .context("PORT is not a port number")?;
    let redis = setting("REDIS_URL", "a URL, such as redis://127.0.0.1:6379")?;
    let key = setting("MCP_STATE_KEY", "the key that all replicas share")?;
    ensure!(
        key.len() == 64 && key.bytes().all(|digit| digit.is_ascii_hexdigit()),
        "MCP_STATE_KEY must be 64 hex digits: make them with `openssl rand -hex 32`"
    );

    let server = cluster::server()
        .store(RedisStore::connect(redis).await?)
        .key_ring(KeyRing::new(key.to_ascii_lowercase())?)
        .shutdown_on_signal()
        .bind(("127.0.0.1", port))
        .await
        .with_context(|| format!("cannot listen on port {port}"))?;
    println!("listening on {}", server.url());
    Ok(server.serve().await?)
}

fn setting(name: &str, meaning: &str) -> Result<String> {
    std::env::var(name).with_context(|| format!("set {name} to {meaning}"))
}
