//! A server that declares no capability, and rejects each list.

use mcp_sdk::message::{Message, Payload};
use mcp_sdk::server::{Forward, Middleware};
use mcp_sdk::types::RpcError;
use mcp_sdk::{Context, Server};

use crate::run;

struct NoCapabilities;

impl Middleware for NoCapabilities {
    async fn request(
        &self,
        cx: &Context,
        request: Message,
        next: Forward<'_>,
    ) -> Result<Payload, RpcError> {
        match cx.method() {
            "server/discover" => Ok(next
                .run(request)
                .await?
                .with("capabilities", serde_json::json!({}))),
            _ => Err(RpcError::method_not_found("Method not found")),
        }
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn what_a_server_does_not_declare_is_shown_as_none() {
    let server = Server::new("bare", "1")
        .middleware(NoCapabilities)
        .bind("127.0.0.1:0")
        .await
        .unwrap();
    let url = server.url();
    tokio::spawn(server.serve());
    run(&["list", &url]).fails(0, "there are no tools, resources or prompts");
    run(&["list", &url, "--json"]).prints("{\n  \"tools\": []\n}\n");
    assert_eq!(run(&["lint", &url]).status, 0);
    run(&["call", &url, "add"]).fails(2, "there are none");
    run(&["prompt", &url, "greet"]).fails(2, "there are none");
}
