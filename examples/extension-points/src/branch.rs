//! Middleware on both sides: each request says which branch of the shop it is about.
//!
//! A client can claim any branch. Take from the `Principal` whatever decides access.

use mcp_sdk::message::{Message, Payload};
use mcp_sdk::types::RpcError;
use mcp_sdk::{CallError, Context, client, server};

const KEY: &str = "com.example/branch";

/// The client's side, which names this branch in every request.
#[derive(Debug)]
pub struct SendBranch(pub &'static str);

impl client::Middleware for SendBranch {
    async fn request(
        &self,
        mut request: Message,
        next: client::Next<'_>,
    ) -> Result<Payload, CallError> {
        request.params_mut().insert_meta(KEY, self.0);
        next.run(request).await
    }
}

#[derive(Clone)]
struct Branch(String);

/// The branch that the middleware found.
pub(crate) fn from_context(cx: &Context) -> String {
    cx.extensions()
        .get::<Branch>()
        .map(|branch| branch.0.clone())
        .unwrap_or_default()
}

/// The server's side, which checks the branch and hands it to whatever serves the request.
pub(crate) struct ReadBranch;

impl server::Middleware for ReadBranch {
    async fn request(
        &self,
        cx: &Context,
        request: Message,
        next: server::Forward<'_>,
    ) -> Result<Payload, RpcError> {
        let branch = cx.meta(KEY).unwrap_or_else(|| "north".to_owned());
        if !["north", "south"].contains(&&*branch) {
            return Err(RpcError::invalid_params(
                "the branches are `north` and `south`",
            ));
        }
        next.with_extension(Branch(branch)).run(request).await
    }

    /// Streamed messages pass through too.
    fn outgoing(&self, cx: &Context, mut notification: Message) -> Option<Message> {
        let branch = cx.meta(KEY).unwrap_or_else(|| "north".to_owned());
        if let Some(text) = notification.params().get::<String>("message") {
            notification
                .params_mut()
                .insert("message", format!("{branch}: {text}"));
        }
        Some(notification)
    }
}
