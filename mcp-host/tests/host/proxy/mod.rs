//! The proxy, between servers and clients of the SDK.

mod callers;
mod failures;
mod fidelity;
mod fixture;
mod gateways;
mod input_requests;
mod isolation;
#[cfg(target_os = "linux")]
mod memory;
mod resources;
mod scripted;

use mcp_host::{Proxy, Source};
use mcp_sdk::client::ClientBuilder;
use mcp_sdk::types::{ProtocolVersion, RpcError};
use mcp_sdk::{CallError, Client, Server};

const SESSIONS: ProtocolVersion = ProtocolVersion::V2025_11_25;
const STATELESS: ProtocolVersion = ProtocolVersion::V2026_07_28;

async fn serve_http(server: Server) -> String {
    let server = server.bind("127.0.0.1:0").await.unwrap();
    let url = server.url();
    tokio::spawn(server.serve());
    url
}

/// A server that speaks only `version`, with a new instance on one stream for each connection, as
/// a child process is.
fn create_stdio_source(
    version: ProtocolVersion,
    server: impl Fn() -> Server + Send + Sync + 'static,
) -> Source {
    Source::new(move |client| client.protocol_version(version).in_process(server()))
}

/// One on HTTP that speaks only `version`.
async fn create_http_source(version: ProtocolVersion, server: Server) -> Source {
    Source::url(serve_http(server).await).client(move |client| client.protocol_version(version))
}

/// The machine may be busy, and no test here is about a slow server unless it says so.
fn extend_startup_wait(proxy: Proxy) -> Proxy {
    proxy.startup_wait(std::time::Duration::from_secs(100))
}

fn create_proxy(source: Source) -> Proxy {
    extend_startup_wait(Proxy::new("fixture", source))
}

fn client_builder(version: ProtocolVersion) -> ClientBuilder {
    Client::builder().protocol_version(version)
}

async fn call_text(client: &Client, tool: &str) -> String {
    let result = test_support::with_timeout(client.tools().call(tool, ())).await;
    result
        .unwrap_or_else(|error| panic!("{tool}: {error}"))
        .text()
}

#[track_caller]
fn expect_rpc_error<T: std::fmt::Debug>(outcome: Result<T, CallError>) -> RpcError {
    match outcome {
        Err(CallError::Rpc(error)) => error,
        other => panic!("not a JSON-RPC error: {other:?}"),
    }
}
