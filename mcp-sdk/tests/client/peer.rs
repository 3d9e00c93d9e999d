//! A server that a test scripts message by message, over a channel.

use futures::StreamExt;
use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use mcp_sdk::client::{Client, ClientBuilder};
use mcp_sdk::types::ProtocolVersion;
use serde_json::{Value, json};
use test_support::with_timeout;

use crate::mock::build_handshake_result;

pub(crate) struct Peer {
    to_client: UnboundedSender<String>,
    from_client: UnboundedReceiver<String>,
}

impl Peer {
    /// Performs the handshake, after which the test takes over.
    pub(crate) async fn connect(
        builder: ClientBuilder,
        version: ProtocolVersion,
    ) -> (Client, Self) {
        let ((to_client, incoming), (outgoing, from_client)) = (unbounded(), unbounded());
        let mut peer = Self {
            to_client,
            from_client,
        };
        let connecting = builder
            .protocol_version(version)
            .connect_channel(incoming, outgoing);
        let (client, ()) = tokio::join!(connecting, async {
            let request = peer.next().await;
            peer.answer(&request, build_handshake_result(&json!(version)));
            if request["method"] == "initialize" {
                assert_eq!(peer.next().await["method"], "notifications/initialized");
            }
        });
        (client.unwrap(), peer)
    }

    pub(crate) async fn next(&mut self) -> Value {
        let message = with_timeout(self.from_client.next()).await;
        serde_json::from_str(&message.expect("the client has hung up")).unwrap()
    }

    /// Sends a JSON value, or any text as it is.
    pub(crate) fn send(&self, message: impl ToString) {
        self.to_client.unbounded_send(message.to_string()).unwrap();
    }

    /// Answers with a JSON value, or with any text as it is.
    pub(crate) fn answer(&self, request: &Value, result: impl std::fmt::Display) {
        let id = &request["id"];
        self.send(format!(
            r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#
        ));
    }
}
