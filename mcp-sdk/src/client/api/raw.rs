//! A request whose messages the caller reads one by one.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::stream;
use futures_util::stream::{BoxStream, Stream, StreamExt};
use mcp_protocol::message::{Message, Payload};
use mcp_protocol::method::Method;
use mcp_protocol::{header, payload};
use mcp_types::JsonObject;
use tokio::sync::mpsc;

use crate::client::engine::call::operation::{Operation, OperationEvent};
use crate::client::engine::call::request::{OutgoingRequest, PROGRESS_TOKEN, RetryPolicy};
use crate::client::engine::incoming::input::RawQuestion;
use crate::client::engine::session::connection::ClientConnection;
use crate::client::error::CallError;

/// One request of any method, ready to send. See
/// [`Connection::raw`](crate::client::Connection::raw).
///
/// The client does not cache it or act on its result: an `input_required` or `task` result is
/// returned unmodified. It does set routing headers, resume an interrupted stream, acknowledge live
/// items as they are read, and await a 2025-11-25 tool that requires a task, unless the request has
/// its own `task` parameter.
///
/// The request's `_meta` is sent as it is, except for these entries:
///
/// | Entry | Becomes |
/// | --- | --- |
/// | `progressToken` | A token of the client's own. Reports have the caller's again |
/// | `rs.mcp-sdk/stream` | A request for live items, with the client's own window |
/// | The protocol version | That of the connection |
/// | The client's info and capabilities | Those of this one request under 2026-07-28; nothing in a session |
///
/// ```
/// use futures::TryStreamExt;
/// use mcp_sdk::client::RawEvent;
/// use mcp_sdk::message::{Message, Payload};
/// use mcp_sdk::{Client, Server, mcp_tool};
///
/// #[mcp_tool]
/// fn greet() -> String {
///     "hello".to_owned()
/// }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let client = Client::in_process(Server::new("door", "1.0.0").tool(GreetTool)).await?;
/// let request = Message::new("tools/call", Payload::new().with("name", "greet"));
/// let mut events = client.connection().raw(&request).send();
/// while let Some(event) = events.try_next().await? {
///     match event {
///         RawEvent::Result(result) => assert!(result.as_str().contains("hello")),
///         other => println!("{other:?}"),
///     }
/// }
/// # Ok(()) }
/// ```
#[must_use = "a call does nothing until it is sent"]
pub struct RawCall {
    connection: Arc<ClientConnection>,
    request: OutgoingRequest,
    receives_input_requests: bool,
}

impl RawCall {
    pub(super) fn new(connection: &Arc<ClientConnection>, message: &Message) -> Self {
        let mut request = OutgoingRequest::custom(message);
        (request.raw, request.wants_notifications) = (true, true);
        request.long_lived = request.method == Method::Listen;
        Self {
            connection: connection.clone(),
            request,
            receives_input_requests: false,
        }
    }

    /// Cancels the request if it has not ended `limit` after its events were first polled. This
    /// replaces the client's idle timeout.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.request.deadline = Some(limit);
        self
    }

    /// Disables the idle timeout, as a subscription needs.
    pub fn long_lived(mut self) -> Self {
        self.request.long_lived = true;
        self
    }

    /// Counts the response against the share of `quota_key` in the client's
    /// [`memory_budget`](crate::client::ClientBuilder::memory_budget).
    #[cfg(feature = "server")]
    pub fn quota_key(mut self, quota_key: mcp_store::budget::QuotaKey) -> Self {
        self.request.quota_key = Some(quota_key);
        self
    }

    /// Declares that the request is safe to run twice, so that it is resent if its connection
    /// breaks before any event.
    pub fn repeatable(mut self) -> Self {
        self.request.retry_policy = RetryPolicy::Safe;
        self
    }

    /// Declares that the tool is read-only: it is [`repeatable`](Self::repeatable), and it does not
    /// fail with [`CallError::SessionLost`].
    pub fn read_only(mut self) -> Self {
        self.request.set_read_only();
        self
    }

    /// The `Mcp-Name` header of a custom request, which gateways route by. A core method uses its
    /// name, URI or task id.
    pub fn subject(mut self, subject: impl Into<String>) -> Self {
        if self.request.method.core().is_none() {
            self.request.target = Some(subject.into().into());
        }
        self
    }

    /// Sends the arguments that a tool's `input_schema` marks with `x-mcp-header` as `Mcp-Param-*`
    /// headers too, where the revision and the transport have them. Without this, the client goes
    /// by its latest [`Tools::list`](crate::client::Tools::list). The arguments are those in
    /// `params.arguments`, of a custom method too.
    ///
    /// A mark that is not valid is [`CallError::Invalid`] where it would be used.
    pub fn mirror(mut self, input_schema: &JsonObject) -> Self {
        match header::collect_params(input_schema) {
            Ok(header_params) => self.request.header_params = Some(header_params),
            Err(reason) if self.connection.latest_session().uses_routing_headers() => {
                self.request.error = Some(Box::new(CallError::Invalid(reason)));
            }
            Err(_) => {}
        }
        self
    }

    /// Checks the `x-mcp-header` marks of a schema, for a list that must omit what
    /// [`mirror`](Self::mirror) would reject.
    pub fn check_mirror(input_schema: &JsonObject) -> Result<(), CallError> {
        header::collect_params(input_schema)
            .map(drop)
            .map_err(CallError::Invalid)
    }

    /// Delivers the server's requests on behalf of this one as [`RawEvent::Question`], instead of
    /// to the client's handlers.
    ///
    /// On a multiplexed transport such as stdio, a server's request does not identify its call. It
    /// is then delivered to this call only if no other request is pending.
    pub fn take_questions(mut self) -> Self {
        self.receives_input_requests = true;
        self
    }

    /// The events of the request, which is sent when they are first polled.
    pub fn send(mut self) -> RawEvents {
        let (sender, input_requests) = mpsc::unbounded_channel();
        self.request.input_requests = self.receives_input_requests.then_some(sender);
        let clock = self.connection.services.clock.clone();
        let limit = match self.request.deadline {
            own if self.request.long_lived => own,
            own => self.connection.deadline(own),
        };
        let operation = Box::new(Operation::new(self.connection, self.request));
        let events = stream::unfold(operation, async |mut operation| {
            Some((next(&mut operation).await, operation))
        });
        let deadline = stream::iter(limit).then(move |limit| {
            let clock = clock.clone();
            async move { clock.deadline(limit, std::future::pending()).await }
        });
        RawEvents {
            // Poll the deadline first, so that a busy server cannot starve it.
            events: Some(
                stream::select_with_strategy(deadline, events, |(): &mut ()| {
                    stream::PollNext::Left
                })
                .boxed(),
            ),
            input_requests,
        }
    }
}

async fn next(operation: &mut Operation) -> Result<RawEvent, CallError> {
    loop {
        let notification = match operation.next().await? {
            OperationEvent::Reply(reply) => return reply.to_payload().map(RawEvent::Result),
            OperationEvent::Notification(notification) if notification.is_suppressed => continue,
            // No result follows, and the id in it means nothing to the caller.
            OperationEvent::Notification(notification) if notification.is(Method::Cancelled) => {
                return Err(CallError::Cancelled);
            }
            OperationEvent::Notification(notification) => notification,
        };
        let mut message = notification.to_message();
        if notification.is(Method::Progress) {
            let token = operation.request.progress_token.as_deref();
            payload::set_raw_member(message.params_mut(), PROGRESS_TOKEN, token);
        }
        return Ok(RawEvent::Notification(message));
    }
}

impl fmt::Debug for RawCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RawCall")
            .field("method", &self.request.method.as_str())
            .finish_non_exhaustive()
    }
}

/// A message that belongs to a [`RawCall`].
#[derive(Debug)]
#[non_exhaustive]
pub enum RawEvent {
    /// Progress, a live item, a log message, or a notification of any other method. Where it names
    /// its request, other than by a progress token, it has this client's id for it.
    Notification(Message),
    /// A request from the server. See [`RawCall::take_questions`].
    Question(RawQuestion),
    /// The result, which is the last event.
    Result(Payload),
}

/// The events of a [`RawCall`], up to its result or an error. A server that ends a subscription
/// without a result causes [`CallError::Cancelled`].
///
/// Dropping it cancels the request. A slow reader slows the server where the transport can.
#[must_use = "the request is sent when its events are polled, and cancelled when they are dropped"]
pub struct RawEvents {
    events: Option<BoxStream<'static, Result<RawEvent, CallError>>>,
    input_requests: mpsc::UnboundedReceiver<RawQuestion>,
}

impl Stream for RawEvents {
    type Item = Result<RawEvent, CallError>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let this = self.get_mut();
        let Some(events) = &mut this.events else {
            return Poll::Ready(None);
        };
        // Poll events first, so that a notification sent before an input request is delivered
        // before it.
        if let Poll::Ready(event) = events.poll_next_unpin(cx) {
            if !matches!(event, Some(Ok(RawEvent::Notification(_)))) {
                this.events = None;
                this.input_requests.close();
                while this.input_requests.try_recv().is_ok() {}
            }
            return Poll::Ready(event);
        }
        match this.input_requests.poll_recv(cx) {
            Poll::Ready(Some(input_request)) => {
                Poll::Ready(Some(Ok(RawEvent::Question(input_request))))
            }
            _ => Poll::Pending,
        }
    }
}

impl fmt::Debug for RawEvents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RawEvents")
            .field("ended", &self.events.is_none())
            .finish_non_exhaustive()
    }
}
