//! Keeps a subscription active, with or without a session.

use std::sync::Arc;
use std::time::Duration;

use mcp_protocol::json::find_member;
use mcp_protocol::method::Method;
use mcp_protocol::revision::Revision;
use mcp_types::SubscriptionFilter;
use serde_json::json;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::listeners::{ChangeQueue, uris};
use crate::client::backoff::Backoff;
use crate::client::change::Change;
use crate::client::cleanup::detach;
use crate::client::codec::memory::parse_bounded;
use crate::client::engine::call::operation::{Operation, OperationEvent, fetch};
use crate::client::engine::call::request::{OutgoingRequest, RetryPolicy};
use crate::client::engine::session::connection::ClientConnection;
use crate::client::engine::session::state::ClientSession;
use crate::client::error::{ClientError, FailureKind};
use crate::client::transport::interface::Listening;
use crate::runtime;

/// The timeout of the first attempt to resubscribe, which may reach a frozen replica.
const RESUBSCRIBE_TIMEOUT: Duration = Duration::from_secs(5);

/// An active subscription. Dropping it unsubscribes.
pub(crate) struct ChangeFeed {
    pub(crate) queue: Arc<ChangeQueue>,
    pub(crate) accepted: SubscriptionFilter,
    _subscriber: AbortOnDropHandle<()>,
}

pub(crate) async fn listen(
    connection: Arc<ClientConnection>,
    filter: SubscriptionFilter,
) -> Result<ChangeFeed, ClientError> {
    let queue = Arc::<ChangeQueue>::default();
    let subscriber = Subscriber {
        connection,
        filter,
        queue: queue.clone(),
    };
    let subscribe = || subscriber.subscribe(Duration::MAX);
    let (active, accepted) = match subscribe().await {
        Err(error) if error.kind() == FailureKind::SessionLost => subscribe().await?,
        result => result?,
    };
    // Spawned, so that changes invalidate the cache even while the stream is not polled.
    let subscriber = tokio::spawn(runtime::boxed(async move {
        let error = tokio::select! {
            biased;
            () = subscriber.connection.closed.cancelled() => None,
            error = subscriber.keep_subscribed(active) => Some(error),
        };
        subscriber.queue.end(error);
    }));
    Ok(ChangeFeed {
        queue,
        accepted,
        _subscriber: AbortOnDropHandle::new(subscriber),
    })
}

struct Subscriber {
    connection: Arc<ClientConnection>,
    filter: SubscriptionFilter,
    queue: Arc<ChangeQueue>,
}

enum ActiveSubscription {
    /// A `subscriptions/listen` request, whose notifications are the changes.
    Request(Box<Operation>),
    /// A registration among the listeners of a session.
    Session(Box<SessionListener>),
}

impl Subscriber {
    /// Resubscribes after each interruption. Returns when the server rejects the subscription.
    async fn keep_subscribed(&self, mut active: ActiveSubscription) -> ClientError {
        let mut backoff = Backoff::new(Duration::MAX);
        loop {
            let started_at = Instant::now();
            self.forward_changes(active).await;
            // A subscription that repeatedly ends at once counts as one outage.
            if started_at.elapsed() > Duration::from_secs(10) {
                backoff.reset();
            }
            let mut error =
                ClientError::transport(FailureKind::Interrupted, "the subscription ended");
            let mut time_limit = RESUBSCRIBE_TIMEOUT;
            active = loop {
                let _ = backoff.wait_for_retry(error, Duration::ZERO).await;
                error = match self.subscribe(time_limit).await {
                    Ok((active, _)) => break active,
                    Err(error @ ClientError::Timeout(_)) => {
                        // The server may only be slow.
                        time_limit = time_limit.saturating_mul(2);
                        error
                    }
                    Err(error) if error.kind() != FailureKind::Permanent => error,
                    Err(error) => return error,
                };
            };
            // Changes during the outage were not reported.
            self.connection.services.invalidate(&Change::Unknown);
            self.queue.push(Change::Unknown);
        }
    }

    /// Returns when the subscription has ended.
    async fn forward_changes(&self, active: ActiveSubscription) {
        match active {
            ActiveSubscription::Request(mut operation) => loop {
                match operation.next().await {
                    Ok(OperationEvent::Notification(notification))
                        if !notification.is(Method::Cancelled) =>
                    {
                        notification
                            .change()
                            .into_iter()
                            .for_each(|change| self.queue.push(change));
                    }
                    _ => return,
                }
            },
            ActiveSubscription::Session(registration) => registration.ended().await,
        }
    }

    async fn subscribe(
        &self,
        time_limit: Duration,
    ) -> Result<(ActiveSubscription, SubscriptionFilter), ClientError> {
        let session = self.connection.session().await?;
        if session.version.has_sessions() {
            return self.register(session).await;
        }
        let request = OutgoingRequest {
            // A subscription may be idle indefinitely.
            long_lived: true,
            ..OutgoingRequest::new(Method::Listen, RetryPolicy::Safe)
                .with("notifications", &self.filter)
        };
        let mut operation = Box::new(Operation::new(self.connection.clone(), request));
        let acknowledged = async {
            loop {
                match operation.next().await? {
                    OperationEvent::Notification(notification)
                        if notification.is(Method::ListenAcknowledged) =>
                    {
                        if let Some(filter) = find_member(notification.params(), "notifications") {
                            return Ok(parse_bounded(filter)?);
                        }
                    }
                    OperationEvent::Notification(notification)
                        if !notification.is(Method::Cancelled) => {}
                    _ => {
                        let message = "the server ended the subscription before it began";
                        return Err(ClientError::transport(FailureKind::Interrupted, message));
                    }
                }
            }
        };
        let limit = self.connection.services.settings.timeout.min(time_limit);
        let accepted = self
            .connection
            .with_deadline(Some(limit), acknowledged)
            .await?;
        Ok((ActiveSubscription::Request(operation), accepted))
    }

    async fn register(
        &self,
        session: Arc<ClientSession>,
    ) -> Result<(ActiveSubscription, SubscriptionFilter), ClientError> {
        let offers = json!(session.capabilities);
        let agreed = |requested: Option<bool>, kind: &str| {
            requested.filter(|requested| *requested && offers[kind]["listChanged"] == true)
        };
        let mut accepted = SubscriptionFilter::default();
        accepted.tools_list_changed = agreed(self.filter.tools_list_changed, "tools");
        accepted.prompts_list_changed = agreed(self.filter.prompts_list_changed, "prompts");
        accepted.resources_list_changed = agreed(self.filter.resources_list_changed, "resources");
        accepted.resource_subscriptions = (self.filter.resource_subscriptions.clone())
            .filter(|_| offers["resources"]["subscribe"] == true);

        self.connection
            .services
            .listeners
            .add(self.filter.clone(), self.queue.clone());
        let mut registration = Box::new(SessionListener {
            connection: self.connection.clone(),
            queue: self.queue.clone(),
            uris: uris(&accepted).to_vec(),
            listening: None,
            session,
        });
        match registration.session.transport.clone().listen().await {
            Ok(listening) => registration.listening = Some(listening),
            // A missing GET route and an expired session can look alike. A ping distinguishes them.
            Err(error @ ClientError::Protocol(_)) => {
                let ping = OutgoingRequest::new(Method::Ping, RetryPolicy::Safe);
                let _ = fetch(&self.connection, ping).await;
                return Err(if registration.session.is_lost() {
                    session_ended()
                } else {
                    error
                });
            }
            Err(error) => return Err(error),
        }
        let _in_order = self.connection.subscribing.lock().await;
        for uri in uris(&accepted) {
            let request =
                OutgoingRequest::new(Method::Subscribe, RetryPolicy::Safe).with_target(uri.clone());
            fetch(&self.connection, request).await?;
        }
        if registration.session.is_lost() {
            return Err(session_ended());
        }
        Ok((ActiveSubscription::Session(registration), accepted))
    }
}

fn session_ended() -> ClientError {
    ClientError::transport(FailureKind::SessionLost, "the session has ended")
}

/// A listener's registration in a session. Dropping it unsubscribes from the URIs that no other
/// listener uses.
struct SessionListener {
    connection: Arc<ClientConnection>,
    queue: Arc<ChangeQueue>,
    uris: Vec<String>,
    listening: Option<Listening>,
    session: Arc<ClientSession>,
}

impl SessionListener {
    async fn ended(&self) {
        if let Some(listening) = &self.listening {
            listening.ended.cancelled().await;
        }
    }
}

impl Drop for SessionListener {
    fn drop(&mut self) {
        self.connection.services.listeners.remove(&self.queue);
        if self.uris.is_empty() || self.session.is_lost() {
            return;
        }
        let (connection, uris) = (self.connection.clone(), std::mem::take(&mut self.uris));
        detach(async move {
            let _in_order = connection.subscribing.lock().await;
            for uri in &uris {
                if !connection.services.listeners.is_subscribed_to(uri) {
                    let request = OutgoingRequest::new(Method::Unsubscribe, RetryPolicy::Safe);
                    let _ = fetch(&connection, request.with_target(uri.clone())).await;
                }
            }
        });
    }
}
