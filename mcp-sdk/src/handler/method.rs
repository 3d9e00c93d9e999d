//! The handler of a custom method.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use mcp_types::RpcError;

use super::context::Context;
use super::endpoint::Endpoint;
use super::listing::Listing;
use super::rate_limit::RateLimit;
use crate::limits::Bounded;
use mcp_protocol::message::{Message, Payload};

/// A custom request or notification, with the function that serves it. Pass it to
/// [`Server::method`](crate::Server::method).
///
/// `#[mcp_method]` generates a typed one. The constructors here create one that receives untyped
/// parameters.
///
/// ```
/// use mcp_sdk::Server;
/// use mcp_sdk::message::Payload;
/// use mcp_sdk::server::MethodHandler;
///
/// let length = MethodHandler::request("com.example/length", |_cx, params| async move {
///     let text: String = params.get("text").unwrap_or_default();
///     Ok(Payload::new().with("length", text.len()))
/// });
/// let server = Server::new("texts", "1.0.0").method(length);
/// ```
#[derive(Clone)]
pub struct MethodHandler(pub(crate) Endpoint);

impl MethodHandler {
    /// Serves the request `name`. `function` receives its `params`, `_meta` included, and can report
    /// progress, [notify](Context::notify) and request input as a tool can.
    pub fn request<F>(
        name: impl Into<String>,
        function: impl Fn(Context, Payload) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Payload, RpcError>> + Send + 'static,
    {
        let listing = Listing::Method {
            name: name.into(),
            is_notification: false,
        };
        let mut endpoint = Endpoint::raw(listing, move |cx, request: Message| {
            function(cx, request.into_params())
        });
        // The server manages its input requests and request state, as for a tool.
        endpoint.is_raw = false;
        Self(endpoint)
    }

    /// Handles the notification `name`. The function runs up to its first suspension before the
    /// connection's next message is read, so notifications start in order.
    pub fn notification<F>(
        name: impl Into<String>,
        function: impl Fn(Context, Payload) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let listing = Listing::Method {
            name: name.into(),
            is_notification: true,
        };
        Self(Endpoint::raw(listing, move |cx, notification: Message| {
            function(cx, notification.into_params()).map(|()| Ok(Payload::new()))
        }))
    }

    /// Requires these scopes of the caller.
    #[must_use]
    pub fn scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.0.descriptor_mut().scopes = scopes.into_iter().map(Into::into).collect();
        self
    }

    /// Ends a call that runs longer than this, with an error.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.0.timeout = Some(timeout.bounded());
        self
    }

    /// Allows `calls` per `period` on each replica, from all callers together. Further calls fail
    /// with an error that says when to retry.
    #[must_use]
    pub fn rate_limit(mut self, calls: u32, period: Duration) -> Self {
        self.0.rate_limit = Some(Arc::new(RateLimit::new(calls, period)));
        self
    }

    /// Marks a request that stays open to stream notifications. It counts toward
    /// [`Limits::open_streams`](crate::server::Limits::open_streams) and not as a call, and delays
    /// no shutdown: when the server closes, the function is dropped and an empty result is sent.
    #[must_use]
    pub fn long_lived(mut self) -> Self {
        self.0.is_long_lived = true;
        self
    }

    /// Names the string in `params` that identifies a request's target. It becomes
    /// [`Context::name`], and under 2026-07-28 the `Mcp-Name` header must mirror it.
    #[must_use]
    pub fn subject(mut self, member: impl Into<String>) -> Self {
        self.0.subject = Some(member.into());
        self
    }
}

impl fmt::Debug for MethodHandler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("MethodHandler").field(&self.0.key()).finish()
    }
}
