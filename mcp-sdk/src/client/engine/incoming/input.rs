//! Handles a request from the server, whether it came in a session, in an `input_required` result
//! or in a task.

use std::fmt;
use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use mcp_protocol::json::{find_member, for_each_member};
use mcp_protocol::message::{Message, Payload};
use mcp_protocol::method::Method;
use mcp_types::{ProtocolVersion, RpcError};
use tokio::sync::{mpsc, oneshot};

use crate::client::codec::arguments::Arguments;
use crate::client::codec::parse::payload;
use crate::client::engine::settings::ClientSettings;
use crate::client::error::{ClientError, excerpt};
use crate::middleware::Destination;

/// The maximum number of input requests in one result or poll.
const MAX_INPUT_REQUESTS: usize = 1024;

/// Bounded in practice by the responder's limit on concurrent requests.
pub(crate) type InputRequestSender = mpsc::UnboundedSender<RawQuestion>;

/// A request that the server sent on behalf of a [`RawCall`](crate::client::RawCall). Dropping it
/// responds with an internal error.
pub struct RawQuestion {
    message: Message,
    answer: oneshot::Sender<Result<Payload, RpcError>>,
}

impl RawQuestion {
    /// The method and its parameters.
    pub fn message(&self) -> &Message {
        &self.message
    }

    /// Sends the result or the error.
    pub fn answer(self, result: Result<Payload, RpcError>) {
        let _ = self.answer.send(result);
    }

    /// Returns when the server has cancelled the request.
    pub async fn cancelled(&mut self) {
        self.answer.closed().await;
    }
}

impl fmt::Debug for RawQuestion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RawQuestion")
            .field(&self.message.method())
            .finish()
    }
}

/// Passes `message` through the middleware, to `caller` if there is one and else to a handler.
pub(crate) async fn handle_request(
    settings: &ClientSettings,
    version: ProtocolVersion,
    message: Message,
    caller: Option<InputRequestSender>,
) -> Result<Payload, RpcError> {
    let method = excerpt(message.method());
    let handler = HandlerDestination {
        settings,
        version,
        caller,
    };
    let running = settings.middleware.to_handler(&handler).run(message);
    match AssertUnwindSafe(running).catch_unwind().await {
        Ok(Ok(result)) => Ok(result),
        Ok(Err(ClientError::Rpc(error))) => Err(error),
        Ok(Err(other)) => Err(RpcError::internal(other.to_string())),
        Err(_) => Err(RpcError::internal(format!(
            "the client's {method} handler panicked"
        ))),
    }
}

/// Handles the `inputRequests` whose key `is_new`, and returns `None` if there are none. They run
/// sequentially, because a person may be responding.
pub(crate) async fn handle_input_requests(
    settings: &ClientSettings,
    version: ProtocolVersion,
    input_requests: &Payload,
    mut is_new: impl FnMut(&str) -> bool,
) -> Result<Option<Payload>, ClientError> {
    let mut open = Vec::new();
    for_each_member(input_requests.as_str(), &mut |key, input_request| {
        if open.len() <= MAX_INPUT_REQUESTS && is_new(key) {
            open.push((key.to_owned(), input_request));
        }
    });
    if open.len() > MAX_INPUT_REQUESTS {
        let message =
            format!("the server sent more than {MAX_INPUT_REQUESTS} input requests at once");
        return Err(ClientError::Protocol(message));
    }
    let mut input_responses = Arguments::new();
    for (key, input_request) in &open {
        let method = find_member(input_request, "method")
            .and_then(|value| serde_json::from_str::<String>(value).ok());
        let params = payload(find_member(input_request, "params").unwrap_or_default());
        let result = handle_request(
            settings,
            version,
            Message::new(method.unwrap_or_default(), params),
            None,
        );
        input_responses.push_json(key, result.await.map_err(ClientError::Rpc)?.as_str());
    }
    (!open.is_empty())
        .then(|| input_responses.into_payload())
        .transpose()
}

struct HandlerDestination<'a> {
    settings: &'a ClientSettings,
    version: ProtocolVersion,
    caller: Option<InputRequestSender>,
}

impl Destination<ClientError> for HandlerDestination<'_> {
    fn send(&self, message: Message, (): ()) -> BoxFuture<'_, Result<Payload, ClientError>> {
        Box::pin(async move {
            let result = match &self.caller {
                // A ping tests only this connection, so it is never forwarded.
                _ if message.method() == Method::Ping.name() => Ok(Payload::new()),
                Some(caller) => {
                    let (answer, answered) = oneshot::channel();
                    let _ = caller.send(RawQuestion { message, answer });
                    let dropped = |_| Err(RpcError::internal("the client dropped the request"));
                    answered.await.unwrap_or_else(dropped)
                }
                None => {
                    self.settings
                        .handlers
                        .handle_request(self.version, message)
                        .await
                }
            };
            result.map_err(ClientError::Rpc)
        })
    }
}
