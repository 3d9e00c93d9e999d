//! The client's middleware trait.

use std::fmt;

use futures_util::future::BoxFuture;
use mcp_protocol::message::{Message, Payload};

use crate::client::codec::notification;
use crate::client::codec::notification::Notification;
use crate::client::error::CallError;
use crate::middleware::{Chain, Destination, Direction, Layers};

/// Inspects, modifies or responds to a client's messages, on every transport. Pass it to
/// [`ClientBuilder::middleware`](crate::client::ClientBuilder::middleware).
///
/// The first that is added is the outermost: it sees what the client sends first, and what the
/// server sends last.
///
/// ```
/// use mcp_sdk::client::{CallError, Client, Middleware, Next};
/// use mcp_sdk::message::{Message, Payload};
///
/// struct Tenant(&'static str);
///
/// impl Middleware for Tenant {
///     async fn request(&self, mut message: Message, next: Next<'_>) -> Result<Payload, CallError> {
///         message.params_mut().insert_meta("com.example/tenant", self.0);
///         next.run(message).await
///     }
/// }
///
/// let builder = Client::builder().middleware(Tenant("acme"));
/// ```
pub trait Middleware: Send + Sync + 'static {
    /// Wraps each request: the handshake, each page of a list, each round of a call that needs
    /// input, and each poll of a task. The future is dropped if the request is cancelled.
    ///
    /// Caching, transport retries and the `_meta` entries that the revision requires are all
    /// applied inside `next`.
    fn request(
        &self,
        message: Message,
        next: Next<'_>,
    ) -> impl Future<Output = Result<Payload, CallError>> + Send {
        next.run(message)
    }

    /// Wraps each request from the server, including those in an `input_required` result or a task.
    /// [`CallError::Rpc`] is sent as the error response; any other error becomes an internal error.
    fn incoming_request(
        &self,
        message: Message,
        next: Next<'_>,
    ) -> impl Future<Output = Result<Payload, CallError>> + Send {
        next.run(message)
    }

    /// Filters each notification from the server, including progress and live items. `None` or a
    /// panic drops it. It may run on the task that reads for every call, so it must not block.
    fn incoming(&self, message: Message) -> Option<Message> {
        Some(message)
    }

    /// Filters each notification to the server, including cancellations. `None` or a panic drops
    /// it. It may run in a destructor, so it must not block.
    fn outgoing(&self, message: Message) -> Option<Message> {
        Some(message)
    }
}

type ResponseFuture<'a> = BoxFuture<'a, Result<Payload, CallError>>;

/// The rest of the middleware chain. It can be run several times, to retry, or not at all.
#[derive(Clone, Copy)]
pub struct Next<'a> {
    layers: Layers<'a, dyn ErasedMiddleware>,
    destination: &'a dyn Destination<CallError>,
}

impl Next<'_> {
    /// Forwards `message` and returns its result. Dropping the future cancels it.
    pub async fn run(mut self, message: Message) -> Result<Payload, CallError> {
        match (self.layers.pop(), self.layers.direction) {
            (None, _) => self.destination.send(message, ()).await,
            (Some(layer), Direction::ToServer) => layer.request(message, self).await,
            (Some(layer), Direction::ToClient) => layer.incoming_request(message, self).await,
        }
    }
}

impl fmt::Debug for Next<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Next").finish_non_exhaustive()
    }
}

trait ErasedMiddleware: Send + Sync {
    fn request<'a>(&'a self, message: Message, next: Next<'a>) -> ResponseFuture<'a>;
    fn incoming_request<'a>(&'a self, message: Message, next: Next<'a>) -> ResponseFuture<'a>;
    fn incoming(&self, message: Message) -> Option<Message>;
    fn outgoing(&self, message: Message) -> Option<Message>;
}

impl<M: Middleware> ErasedMiddleware for M {
    fn request<'a>(&'a self, message: Message, next: Next<'a>) -> ResponseFuture<'a> {
        Box::pin(Middleware::request(self, message, next))
    }

    fn incoming_request<'a>(&'a self, message: Message, next: Next<'a>) -> ResponseFuture<'a> {
        Box::pin(Middleware::incoming_request(self, message, next))
    }

    fn incoming(&self, message: Message) -> Option<Message> {
        Middleware::incoming(self, message)
    }

    fn outgoing(&self, message: Message) -> Option<Message> {
        Middleware::outgoing(self, message)
    }
}

/// A client's middleware, outermost first.
#[derive(Default)]
pub(crate) struct MiddlewareStack(Chain<dyn ErasedMiddleware>);

impl MiddlewareStack {
    pub(crate) fn push(&mut self, middleware: impl Middleware) {
        self.0.push(Box::new(middleware));
    }

    pub(crate) fn append(&mut self, mut inner: Self) {
        self.0.append(&mut inner.0);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The chain for a request from the client.
    pub(super) fn to_server<'a>(&'a self, destination: &'a dyn Destination<CallError>) -> Next<'a> {
        Next {
            layers: self.0.layers(Direction::ToServer),
            destination,
        }
    }

    /// The chain for a request from the server.
    pub(super) fn to_handler<'a>(
        &'a self,
        destination: &'a dyn Destination<CallError>,
    ) -> Next<'a> {
        Next {
            layers: self.0.layers(Direction::ToClient),
            destination,
        }
    }

    /// Filters a notification from the server.
    pub(super) fn incoming(&self, mut notification: Notification) -> Option<Notification> {
        if self.0.is_empty() {
            return Some(notification);
        }
        let message = notification.to_message();
        match (self.0).filter_notification(Direction::ToClient, message, |layer, message| {
            layer.incoming(message)
        }) {
            Some(message) => Some(notification.replaced_by(&message)),
            // A dropped item stays as a marker, because a gap in the sequence means data loss.
            _ => {
                notification.is_suppressed = true;
                notification.seq().map(|_| notification)
            }
        }
    }

    /// Filters and serializes a notification from the client.
    pub(crate) fn outgoing(&self, message: Message) -> Option<Vec<u8>> {
        let message =
            (self.0).filter_notification(Direction::ToServer, message, |layer, message| {
                layer.outgoing(message)
            })?;
        Some(notification::encode(&message))
    }
}
