//! The connection itself.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::Stream;
use mcp_protocol::message::{Message, Payload};
use mcp_protocol::method::Method;
use mcp_types::{Implementation, ProtocolVersion, ServerCapabilities, SubscriptionFilter};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::call::Call;
use super::raw::RawCall;
use crate::client::change::Change;
use crate::client::codec::arguments::Arguments;
use crate::client::codec::decode::{ResultDecoder, whole};
use crate::client::engine::call::operation::fetch;
use crate::client::engine::call::request::{OutgoingRequest, RetryPolicy};
use crate::client::engine::catalog::subscription;
use crate::client::engine::catalog::subscription::ChangeFeed;
use crate::client::engine::session::connection::ClientConnection;
use crate::client::error::CallError;

/// The client's connection. See [`Client::connection`](crate::Client::connection).
///
/// The server information comes from the latest handshake, and can change when a lost session is
/// replaced.
#[derive(Clone, Copy, Debug)]
pub struct Connection<'a>(pub(super) &'a Arc<ClientConnection>);

impl Connection<'_> {
    /// The revision in use.
    pub fn protocol_version(self) -> ProtocolVersion {
        self.0.latest_session().version
    }

    /// The name and version that the server gave, if any.
    pub fn server_info(self) -> Option<Implementation> {
        self.0.latest_session().info.clone()
    }

    /// The server's declared capabilities.
    pub fn capabilities(self) -> ServerCapabilities {
        self.0.latest_session().capabilities.clone()
    }

    /// The server's usage instructions for a model.
    pub fn instructions(self) -> Option<String> {
        self.0.latest_session().instructions.clone()
    }

    /// Checks that the server responds: with `ping`, or with `server/discover` under 2026-07-28,
    /// which has no ping.
    pub async fn ping(self) -> Result<(), CallError> {
        let has_ping = Method::Ping.is_in(self.protocol_version());
        let request = OutgoingRequest::new(
            if has_ping {
                Method::Ping
            } else {
                Method::Discover
            },
            RetryPolicy::Safe,
        );
        fetch(self.0, request).await.map(drop)
    }

    /// Subscribes to the changes that `filter` names, and returns once the subscription is active.
    ///
    /// Each change also invalidates the affected cache entries, whether or not it is read.
    pub async fn listen(self, filter: SubscriptionFilter) -> Result<Changes, CallError> {
        let feed = subscription::listen(self.0.clone(), filter).await?;
        Ok(Changes { feed })
    }

    /// Notifies the server that the client's roots changed. Under 2026-07-28 a server requests them
    /// each time, so nothing is sent.
    pub async fn roots_changed(self) -> Result<(), CallError> {
        let session = self.0.session().await?;
        if !Method::RootsChanged.is_in(session.version)
            || self.0.services.settings.handlers.roots.is_none()
        {
            return Ok(());
        }
        self.notify(Method::RootsChanged.name(), ()).await
    }

    /// Calls any method, such as one of an extension, and reads its result as `T`. With
    /// [`Payload`] for `T`, the result is returned unmodified.
    ///
    /// `params` must serialize as a JSON object; `()` means none. The client handles the server's
    /// input requests. It does not resend a custom request that may have run.
    ///
    /// ```no_run
    /// # async fn example(client: mcp_sdk::Client) -> Result<(), mcp_sdk::CallError> {
    /// #[derive(serde::Deserialize)]
    /// struct Hits {
    ///     titles: Vec<String>,
    /// }
    ///
    /// let params = serde_json::json!({"query": "lamp"});
    /// let hits: Hits = client.connection().request("com.example/search", params).await?;
    /// # Ok(()) }
    /// ```
    pub fn request<T: DeserializeOwned>(self, method: &str, params: impl Serialize) -> Call<T> {
        let request = match Arguments::whole(&params).into_payload() {
            Ok(params) => OutgoingRequest::custom(&Message::new(method, params)),
            Err(error) => OutgoingRequest::invalid(method, error),
        };
        Call::new(self.0, request, ResultDecoder::plain(whole))
    }

    /// Sends a notification of any method. `params` is as for [`request`](Self::request). A custom
    /// notification that may have arrived is not resent.
    pub async fn notify(self, method: &str, params: impl Serialize) -> Result<(), CallError> {
        let params = Arguments::whole(&params).into_payload()?;
        self.0.notify(Message::new(method, params)).await
    }

    /// Prepares a request whose messages the caller reads one by one, as a proxy or a long-lived
    /// stream needs.
    pub fn raw(self, request: &Message) -> RawCall {
        RawCall::new(self.0, request)
    }

    /// The settings that the server declares for the extension `id`, or `None` if it lacks that.
    pub fn extension(self, id: &str) -> Option<Payload> {
        let capabilities: Payload = self.0.latest_session().description.get("capabilities")?;
        capabilities.get::<Payload>("extensions")?.get(id)
    }

    /// The unmodified result of `initialize` or `server/discover`.
    pub fn description(self) -> Payload {
        self.0.latest_session().description.clone()
    }

    /// A future that is ready once the current session, stream or child process is known to be
    /// gone. What the server kept for this client is gone with it, and the next request opens
    /// another. The future does not keep the connection open.
    pub fn lost(self) -> impl Future<Output = ()> + Send + use<> {
        self.0
            .latest_session()
            .transport
            .lost()
            .clone()
            .cancelled_owned()
    }

    /// Clears the cache of lists and resources.
    pub fn clear_cache(self) {
        self.0.services.cache.invalidate(&Change::Unknown);
    }

    /// Ends the session or the child process for every clone, and waits until it has ended. Later
    /// calls fail. The tasks of calls that were dropped, or are still waiting, are cancelled first.
    ///
    /// Dropping the last clone does the same in the background, which a program that is about to
    /// exit may not wait for.
    pub async fn close(self) {
        self.0.close().await;
    }
}

/// The stream of changes that [`Connection::listen`](crate::client::Connection::listen) returns.
///
/// An unread change is not queued twice. The client resubscribes whenever the connection breaks,
/// with no time limit. An error means that the server rejected the subscription, and ends the
/// stream; closing the client ends it without one. Dropping it unsubscribes.
///
/// ```
/// use futures::TryStreamExt;
/// use mcp_sdk::client::Change;
/// use mcp_sdk::server::ServerHandle;
/// use mcp_sdk::types::SubscriptionFilter;
/// use mcp_sdk::{Client, Server, mcp_resource, mcp_tool};
///
/// #[mcp_resource(uri = "note://today")]
/// fn today() -> String {
///     "Buy milk.".to_owned()
/// }
///
/// #[mcp_tool]
/// fn edit(server: &ServerHandle) {
///     server.resource_updated("note://today");
/// }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let server = Server::new("notes", "1.0.0").resource(TodayResource).tool(EditTool);
/// let client = Client::in_process(server).await?;
/// let filter = SubscriptionFilter::new().with_resource_subscriptions(["note://today".to_owned()]);
/// let mut changes = client.connection().listen(filter).await?;
/// client.edit().await?;
/// assert_eq!(changes.try_next().await?, Some(Change::Resource("note://today".into())));
/// # Ok(()) }
/// ```
#[must_use = "dropping the stream ends the subscription"]
pub struct Changes {
    pub(super) feed: ChangeFeed,
}

impl Changes {
    /// The part of the filter that the server agreed to when the subscription began.
    pub fn accepted(&self) -> &SubscriptionFilter {
        &self.feed.accepted
    }
}

impl Stream for Changes {
    type Item = Result<Change, CallError>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.feed.queue.poll(cx)
    }
}

impl fmt::Debug for Changes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Changes")
            .field("accepted", &self.feed.accepted)
            .finish_non_exhaustive()
    }
}
