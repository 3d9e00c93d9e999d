//! The traits between the engine and the transports.
//!
//! A [`Connector`] creates a [`Transport`], which returns [`RequestEvents`] for each request and
//! has an [`MessageSender`] for other messages. Incoming messages pass through the engine's
//! [`MessageSink`].

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use mcp_protocol::header::Param;
use mcp_types::ProtocolVersion;
use parking_lot::Mutex;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::meter::{BudgetShare, QuotaKey};
use crate::client::backoff::Backoff;
use crate::client::clock::ActivityClock;
use crate::client::codec::arguments::Arguments;
use crate::client::codec::envelope::ServerMessage;
use crate::client::codec::notification::Notification;
use crate::client::codec::reply::Reply;
use crate::client::error::{ClientError, FailureKind};
use crate::client::violations::ViolationLog;
use crate::telemetry::Peer;

/// Creates transports to one server.
pub(crate) trait Connector: Send + Sync {
    fn location(&self) -> ServerLocation;

    fn connect(&self) -> Result<Arc<dyn Transport>, ClientError>;

    /// Connects with an older transport, if the rejection of `initialize` suggests one. An error
    /// replaces that rejection.
    fn fall_back<'a>(
        &'a self,
        _refusal: &'a ClientError,
    ) -> BoxFuture<'a, Result<Option<Arc<dyn Transport>>, ClientError>> {
        Box::pin(async { Ok(None) })
    }
}

/// Determines how a connection failure is handled.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(
    not(all(feature = "http-client", feature = "stdio-client")),
    allow(dead_code)
)]
pub(crate) enum ServerLocation {
    /// Across a network, where errors may be temporary.
    Remote,
    /// In a child process, which each connection starts anew.
    Child,
    /// Behind a connection that the user supplied, which cannot be reopened.
    External,
}

/// A connection to one server. Dropping the last reference closes it.
pub(crate) trait Transport: Send + Sync {
    /// Starts a request. It may not be sent until its events are awaited.
    fn request(
        self: Arc<Self>,
        request: EncodedRequest<'_>,
    ) -> Result<Box<dyn RequestEvents>, ClientError>;

    /// The sender for notifications and responses. Holding it does not keep a multiplexed stream
    /// open.
    fn message_sender(self: Arc<Self>) -> Arc<dyn MessageSender>;

    /// Returns this transport configured for a revision and a session id.
    fn bind(
        self: Arc<Self>,
        version: ProtocolVersion,
        session: Option<SessionId>,
    ) -> Arc<dyn Transport>;

    /// Whether all requests share one stream, with no per-request backpressure, disconnect or
    /// headers.
    fn is_multiplexed(&self) -> bool;

    /// Makes sure that messages which belong to no request arrive.
    fn listen(self: Arc<Self>) -> BoxFuture<'static, Result<Listening, ClientError>>;

    /// Cancelled once the session or the shared stream is gone.
    fn lost(&self) -> &CancellationToken;

    /// Ends the session or the stream, and waits for the server to finish.
    fn close(&self) -> BoxFuture<'_, ()>;
}

/// A session id assigned by the server.
#[derive(Clone)]
pub(crate) struct SessionId(pub(crate) Vec<u8>);

/// Guard that keeps messages outside any request arriving.
pub(crate) struct Listening {
    pub(crate) ended: CancellationToken,
    /// Closes the standalone stream, if one was opened.
    pub(super) _reader: Option<Arc<DropGuard>>,
}

/// One attempt at a request.
#[cfg_attr(not(feature = "http-client"), expect(dead_code))]
pub(crate) struct EncodedRequest<'a> {
    pub(crate) id: u64,
    pub(crate) body: Vec<u8>,
    pub(crate) routing_headers: Option<RoutingHeaders<'a>>,
    /// The idle timeout.
    pub(crate) idle_timeout: Duration,
    /// The request survives a disconnect, so its stream can be resumed.
    pub(crate) resumable: bool,
    /// Abandoning this attempt loses nothing, because another will follow.
    pub(crate) is_replaceable: bool,
    /// The response may carry a session id.
    pub(crate) opens_session: bool,
    /// Whose share of the memory budget the response counts against.
    pub(crate) quota_key: Option<QuotaKey>,
}

/// The parts of a request that a gateway can route by, without reading the body.
#[cfg_attr(not(feature = "http-client"), expect(dead_code))]
pub(crate) struct RoutingHeaders<'a> {
    pub(crate) method: &'a str,
    pub(crate) target: Option<&'a str>,
    pub(crate) params: &'a [Param],
    pub(crate) arguments: Option<&'a Arguments>,
}

/// An event in the life of a request.
pub(crate) enum RequestEvent {
    Notification(Notification),
    Reply(Reply),
    Failed(ClientError),
}

impl From<Result<Reply, ClientError>> for RequestEvent {
    fn from(result: Result<Reply, ClientError>) -> Self {
        result.map_or_else(Self::Failed, Self::Reply)
    }
}

/// The events of one request, in order. Dropping it stops reading them.
pub(crate) trait RequestEvents: Send {
    /// Returns an event that is available without waiting.
    fn ready(&mut self) -> Option<RequestEvent>;

    /// Waits for an event. Safe to cancel.
    fn next(&mut self) -> BoxFuture<'_, RequestEvent>;

    /// `false` while the request is still queued in this process.
    fn may_have_been_sent(&self) -> bool {
        true
    }

    /// The response is complete, so its connection can be reused.
    fn finish(&mut self) {}

    /// Whether the stream has resumed, so that events may be duplicated.
    fn has_resumed(&self) -> bool {
        false
    }

    /// Takes the session id of the response.
    fn take_session(&mut self) -> Option<SessionId> {
        None
    }
}

/// Sends notifications and responses.
pub(crate) trait MessageSender: Send + Sync {
    fn send(self: Arc<Self>, message: Vec<u8>) -> BoxFuture<'static, Result<(), ClientError>>;

    /// Sends without waiting, as a destructor must.
    fn post(self: Arc<Self>, message: Vec<u8>);
}

/// The default retry budget for a notification.
pub(crate) const NOTIFICATION_RETRY_BUDGET: Duration = Duration::from_secs(5);

/// Sends a message that has no response, and retries it for up to `patience`. A message that may
/// have arrived is resent only if it `is_idempotent`.
pub(crate) async fn deliver(
    message_sender: Arc<dyn MessageSender>,
    message: Vec<u8>,
    time_limit: Duration,
    is_idempotent: bool,
) -> Result<(), ClientError> {
    let mut backoff = Backoff::new(time_limit);
    loop {
        match message_sender.clone().send(message.clone()).await {
            Err(error)
                if error.kind() == FailureKind::NotExecuted
                    || (is_idempotent && error.is_retryable()) =>
            {
                backoff.wait_for_retry(error, Duration::ZERO).await?
            }
            result => return result,
        }
    }
}

/// The engine's interface for incoming messages. It holds no reference to the client, so dropping
/// the last clone closes the transport.
pub(crate) trait MessageSink: Send + Sync {
    /// Handles `message`. `origin` is the request that it arrived with, if the transport knows. A
    /// response is sent through `message_sender`.
    fn accept(
        &self,
        message: ServerMessage,
        origin: Option<u64>,
        message_sender: &Arc<dyn MessageSender>,
    ) -> Routed;

    /// Messages that belong to no request may have been missed.
    #[cfg_attr(not(feature = "http-client"), expect(dead_code))]
    fn missed_messages(&self);

    /// Responses can no longer reach the server.
    fn disconnected(&self);

    /// The access token changed, so the server may see another principal.
    #[cfg(all(feature = "auth", feature = "http-client"))]
    fn credentials_changed(&self);
}

/// What the transport must still do with a message.
pub(crate) enum Routed {
    /// Deliver this event to the request with this id. An error may have no id.
    To(Option<u64>, RequestEvent),
    /// A handler is running for a request from the server. The token stops it, and is cancelled
    /// when it ends.
    #[cfg_attr(not(feature = "http-client"), expect(dead_code))]
    HandlerStarted(CancellationToken),
    Done,
}

/// The state shared by all transports of one client.
pub(crate) struct TransportContext {
    pub(crate) sink: Box<dyn MessageSink>,
    /// Telemetry attributes. A transport records the server's address here.
    #[cfg_attr(
        not(any(feature = "http-client", feature = "stdio-client")),
        expect(dead_code)
    )]
    pub(crate) server: Arc<Mutex<Peer>>,
    pub(crate) clock: Arc<ActivityClock>,
    #[cfg_attr(not(feature = "http-client"), expect(dead_code))]
    pub(crate) violations: Arc<ViolationLog>,
    pub(crate) max_message_bytes: usize,
    pub(crate) memory_budget: Option<BudgetShare>,
    /// How many items a server may send ahead on a shared stream.
    pub(crate) stream_window: u64,
}
