//! The server's middleware.

use std::fmt;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use http::Extensions;
use mcp_types::RpcError;

use crate::handler::context::{Context, Interceptor};
use crate::middleware::{Chain, Destination, Direction, Layers, drop_on_panic};
use mcp_protocol::message::{Message, Payload};

/// Inspects, changes or responds to any message of a server, on every transport. Pass it to
/// [`Server::middleware`](crate::Server::middleware).
///
/// It runs once the caller is known, and before the method is looked up, hooks run or arguments are
/// checked. The first one added is the outermost: it sees a request first, and its result last.
///
/// ```
/// use mcp_sdk::message::{Message, Payload};
/// use mcp_sdk::server::{Forward, Middleware};
/// use mcp_sdk::types::RpcError;
/// use mcp_sdk::{Context, Server};
///
/// struct Stopwatch;
///
/// impl Middleware for Stopwatch {
///     async fn request(&self, _: &Context, request: Message, next: Forward<'_>) -> Result<Payload, RpcError> {
///         let started_at = std::time::Instant::now();
///         let mut result = next.run(request).await?;
///         result.insert_meta("com.example/seconds", started_at.elapsed().as_secs_f64());
///         Ok(result)
///     }
/// }
///
/// let server = Server::new("calc", "1.0.0").middleware(Stopwatch);
/// ```
pub trait Middleware: Send + Sync + 'static {
    /// Whether this applies to requests of `method`. If not, it sees neither them nor the messages
    /// that they send, and adds no cost to them. The default is `true`.
    fn applies_to(&self, method: &str) -> bool {
        let _ = method;
        true
    }

    /// Runs around each request of a client: calls, lists, the handshake and custom methods.
    /// Return without calling `next` to respond yourself. Only `next` can open a session.
    ///
    /// The result is the handler's final one: if the call becomes a task or is suspended for input,
    /// this future moves with it. It can [request input](Context::elicit) too. The future is dropped
    /// if the request is cancelled, or if its handler is to be re-executed with input.
    fn request(
        &self,
        cx: &Context,
        request: Message,
        next: Forward<'_>,
    ) -> impl Future<Output = Result<Payload, RpcError>> + Send {
        let _ = cx;
        next.run(request)
    }

    /// Runs around each request that a handler sends to the client, such as an elicitation, under
    /// every revision and in tasks. For a handler that is re-executed, it runs again in each round.
    fn ask(
        &self,
        cx: &Context,
        request: Message,
        next: Forward<'_>,
    ) -> impl Future<Output = Result<Payload, RpcError>> + Send {
        let _ = cx;
        next.run(request)
    }

    /// Sees each notification from a client. `None` drops it.
    fn incoming(&self, cx: &Context, notification: Message) -> Option<Message> {
        let _ = cx;
        Some(notification)
    }

    /// Sees each notification to a client as it is sent: progress, logs, streamed items and list
    /// changes. `None` drops it; a client that counts items reports a missing one.
    fn outgoing(&self, cx: &Context, notification: Message) -> Option<Message> {
        let _ = cx;
        Some(notification)
    }
}

type ResultFuture<'a> = BoxFuture<'a, Result<Payload, RpcError>>;

/// A server's middleware, outermost first.
pub(crate) type ServerChain = Chain<dyn ErasedMiddleware>;

/// The remaining middleware, and then the server or the client. Clone it to send more than once.
#[derive(Clone)]
pub struct Forward<'a> {
    layers: Layers<'a, dyn ErasedMiddleware>,
    cx: &'a Context,
    extensions: Extensions,
    destination: &'a dyn Destination<RpcError, Extensions>,
}

impl<'a> Forward<'a> {
    pub(crate) fn new(
        chain: &'a ServerChain,
        direction: Direction,
        cx: &'a Context,
        destination: &'a dyn Destination<RpcError, Extensions>,
    ) -> Self {
        Self {
            layers: chain.layers(direction),
            cx,
            extensions: Extensions::new(),
            destination,
        }
    }

    /// Passes `request` on, and returns its result.
    pub async fn run(mut self, request: Message) -> Result<Payload, RpcError> {
        while let Some(layer) = self.layers.pop() {
            let method = match self.layers.direction {
                // An outer layer may have changed the method.
                Direction::ToServer => request.method(),
                // A request to the client belongs to the call that sends it.
                Direction::ToClient => self.cx.method(),
            };
            if layer.applies_to(method) {
                return layer.call(request, self).await;
            }
        }
        self.destination.send(request, self.extensions).await
    }

    /// Passes the notifications of this one request through `map`, before any
    /// [`Middleware::outgoing`] sees them. `None` drops one.
    #[must_use]
    pub fn map_notifications(
        mut self,
        map: impl Fn(Message) -> Option<Message> + Send + Sync + 'static,
    ) -> Self {
        let maps = self.extensions.get_or_insert_default::<NotificationMaps>();
        maps.0.push(Arc::new(map));
        self
    }

    /// Adds `value` to the [`Context::extensions`] of the function that serves the request.
    #[must_use]
    pub fn with_extension<T: Clone + Send + Sync + 'static>(mut self, value: T) -> Self {
        self.extensions.insert(value);
        self
    }
}

impl fmt::Debug for Forward<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Forward").finish_non_exhaustive()
    }
}

/// The arguments of [`Forward::map_notifications`], outermost first.
#[derive(Clone, Default)]
pub(crate) struct NotificationMaps(Vec<Arc<dyn Fn(Message) -> Option<Message> + Send + Sync>>);

impl Interceptor for NotificationMaps {
    fn filter_notification(&self, _: &Context, notification: Message) -> Option<Message> {
        let mut maps = self.0.iter().rev();
        drop_on_panic(|| maps.try_fold(notification, |message, map| map(message)))
    }
}

impl ServerChain {
    pub(crate) fn applies_to(&self, method: &str) -> bool {
        let mut layers = self.layers(Direction::ToServer);
        std::iter::from_fn(|| layers.pop()).any(|layer| layer.applies_to(method))
    }

    pub(crate) fn filter_incoming(&self, cx: &Context, notification: Message) -> Option<Message> {
        self.filter_notification(Direction::ToServer, notification, |layer, message| {
            layer.incoming(cx, message)
        })
    }

    pub(crate) fn filter_outgoing(&self, cx: &Context, notification: Message) -> Option<Message> {
        // A session's standalone stream belongs to no request, and has no method.
        let method = cx.method();
        self.filter_notification(Direction::ToClient, notification, |layer, message| {
            match method.is_empty() || layer.applies_to(method) {
                true => layer.outgoing(cx, message),
                false => Some(message),
            }
        })
    }
}

pub(crate) trait ErasedMiddleware: Send + Sync {
    fn applies_to(&self, method: &str) -> bool;
    fn call<'a>(&'a self, request: Message, next: Forward<'a>) -> ResultFuture<'a>;
    fn incoming(&self, cx: &Context, notification: Message) -> Option<Message>;
    fn outgoing(&self, cx: &Context, notification: Message) -> Option<Message>;
}

impl<M: Middleware> ErasedMiddleware for M {
    fn applies_to(&self, method: &str) -> bool {
        Middleware::applies_to(self, method)
    }

    fn call<'a>(&'a self, request: Message, next: Forward<'a>) -> ResultFuture<'a> {
        match next.layers.direction {
            Direction::ToServer => Box::pin(self.request(next.cx, request, next)),
            Direction::ToClient => Box::pin(self.ask(next.cx, request, next)),
        }
    }

    fn incoming(&self, cx: &Context, notification: Message) -> Option<Message> {
        Middleware::incoming(self, cx, notification)
    }

    fn outgoing(&self, cx: &Context, notification: Message) -> Option<Message> {
        Middleware::outgoing(self, cx, notification)
    }
}
