//! A client that writes raw JSON lines.

use mcp_sdk::Server;
use mcp_sdk::server::StartedServer;
use serde_json::{Value, json};
use test_support::with_timeout;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, duplex, split};

use crate::support::http_peer::Post;

pub(crate) struct LinePeer(BufReader<DuplexStream>);

impl LinePeer {
    pub(crate) fn new(server: StartedServer) -> Self {
        let (local, remote) = duplex(4096);
        let (reader, writer) = split(remote);
        tokio::spawn(server.serve_io(reader, writer));
        Self(BufReader::new(local))
    }

    pub(crate) async fn in_session(server: Server) -> Self {
        let mut peer = Self::new(server.start().unwrap());
        peer.send(Post::initialize("2025-11-25").json()).await;
        assert_eq!(peer.next().await["result"]["protocolVersion"], "2025-11-25");
        peer
    }

    pub(crate) async fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        let line = format!("{message}\n");
        self.0.write_all(line.as_bytes()).await.unwrap();
    }

    pub(crate) async fn next(&mut self) -> Value {
        let mut line = String::new();
        with_timeout(self.0.read_line(&mut line)).await.unwrap();
        serde_json::from_str(&line).unwrap()
    }

    /// Sends a request, and returns the next message.
    pub(crate) async fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({"id": 7, "method": method, "params": params}))
            .await;
        self.next().await
    }
}
