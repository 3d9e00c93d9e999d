//! Connects a test's server to our client, over each transport and revision.

use mcp_sdk::client::ClientBuilder;
use mcp_sdk::types::ProtocolVersion;
use mcp_sdk::{Client, Server};

/// Serves on a free loopback port until the test ends, and returns the endpoint's URL.
pub(crate) async fn serve(server: Server) -> String {
    let server = server.bind("127.0.0.1:0").await.unwrap();
    let url = server.url();
    tokio::spawn(server.serve());
    url
}

/// A client for each revision, in process and over that revision's HTTP transport.
pub(crate) async fn connect_all_clients(
    server: impl Fn() -> Server,
    builder: impl Fn() -> ClientBuilder,
) -> Vec<Client> {
    let url = serve(server()).await;
    let mut clients = Vec::new();
    for &version in ProtocolVersion::ALL {
        let url = if version == ProtocolVersion::V2024_11_05 {
            url.replace("/mcp", "/sse")
        } else {
            url.clone()
        };
        clients.push(
            builder()
                .protocol_version(version)
                .connect(url)
                .await
                .unwrap(),
        );
        clients.push(
            builder()
                .protocol_version(version)
                .in_process(server())
                .await
                .unwrap(),
        );
    }
    clients
}

pub(crate) fn version(client: &Client) -> ProtocolVersion {
    client.connection().protocol_version()
}
