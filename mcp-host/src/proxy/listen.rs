//! `subscriptions/listen`: the server's own subscription, merged with one at each upstream.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::stream::{self, BoxStream, StreamExt};
use mcp_protocol::keys;
use mcp_protocol::list::ListKind;
use mcp_protocol::method::Method;
use mcp_protocol::revision::Revision;
use mcp_sdk::client::RawEvent;
use mcp_sdk::message::{Message, Payload};
use mcp_sdk::server::Forward;
use mcp_sdk::types::RpcError;
use mcp_sdk::{CallError, Client, Context};
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::caller;
use super::connection::{Connection, ConnectionState};
use super::messages::{self, Response};
use super::provider::Upstreams;
use super::resources::{self, ResourceIndex};
use super::upstream::{SealedKind, Upstream};
use super::uris::UriMapping;
use crate::supervisor::Backoff;

const FILTER: &str = "notifications";
const URIS: &str = "resourceSubscriptions";
const TASK_IDS: &str = "taskIds";
/// Each URI may cost an upstream request before the server's own limits apply.
const MAX_URIS: usize = 4096;

pub(super) async fn serve_listen(
    upstreams: &Upstreams,
    declares_all_lists: bool,
    cx: &Context,
    request: Message,
    next: Forward<'_>,
) -> Response {
    let Some(filter) = request.params().get::<Payload>(FILTER) else {
        return next.run(request).await;
    };
    let uris: Vec<String> = filter.get(URIS).unwrap_or_default();
    if uris.len() > MAX_URIS {
        return Err(RpcError::invalid_params(format!(
            "`{URIS}` has {} URIs; the limit through a proxy is {MAX_URIS}",
            uris.len()
        )));
    }
    let routes = route_subscriptions(upstreams, cx, &uris).await;
    let mut listeners = Vec::from_iter(
        (upstreams.0.iter().zip(routes))
            .map(|(upstream, uris)| Listener::new(upstream, cx, request.params(), &filter, uris)),
    );
    // Subscribe before the acknowledgement, so that the caller misses no change after it.
    join_all(listeners.iter_mut().map(Listener::subscribe)).await;

    let upstream_filters =
        Vec::from_iter(listeners.iter().filter_map(Listener::get_accepted_filter));
    let transparent = listeners
        .first()
        .filter(|listener| listener.upstream.is_transparent && !declares_all_lists);
    let unsupported = transparent
        .and_then(Listener::list_unsupported_members)
        .unwrap_or_default();
    let (sender, mut acknowledged) = watch::channel(None);
    let next = next.map_notifications(move |mut notification| {
        if notification.method() == Method::ListenAcknowledged.name() {
            let mut filter: Payload = notification.params().get(FILTER).unwrap_or_default();
            upstream_filters
                .iter()
                .for_each(|accepted| merge_filter(&mut filter, accepted));
            unsupported.iter().for_each(|member| filter.remove(member));
            messages::set_member(notification.params_mut(), FILTER, &filter);
            sender.send_replace(Some(filter));
        }
        Some(notification)
    });
    let forwarding = async {
        if let Ok(Some(filter)) = acknowledged
            .wait_for(Option::is_some)
            .await
            .map(|filter| filter.clone())
        {
            join_all(listeners.into_iter().map(|listener| listener.run(&filter))).await;
        }
        std::future::pending().await
    };
    tokio::select! {
        biased;
        result = next.run(request) => result,
        never = forwarding => never,
    }
}

/// Returns, for each upstream, those of `uris` to subscribe to there.
pub(super) async fn route_subscriptions(
    upstreams: &Upstreams,
    cx: &Context,
    uris: &[String],
) -> Vec<Vec<UriMapping>> {
    if upstreams.get_transparent().is_some() {
        let unchanged = |uri: &String| UriMapping {
            public: uri.clone(),
            upstream: uri.clone(),
        };
        return vec![uris.iter().map(unchanged).collect()];
    }
    let mut routes = vec![Vec::new(); upstreams.0.len()];
    if !uris.is_empty() {
        let index = ResourceIndex::load_for(&upstreams.0, cx, uris).await;
        for (position, uri) in uris.iter().flat_map(|uri| index.route_subscription(uri)) {
            routes[position].push(uri);
        }
    }
    routes
}

/// Adds what only an upstream can accept: its tasks and its extensions' members.
fn merge_filter(filter: &mut Payload, upstream_filter: &Payload) {
    if let Some(additional) = upstream_filter.get::<Vec<String>>(TASK_IDS) {
        let existing: Vec<String> = filter.get(TASK_IDS).unwrap_or_default();
        filter.insert(TASK_IDS, [existing, additional].concat());
    }
    messages::add_missing_members(filter, upstream_filter);
}

/// Keeps one upstream's subscription open.
struct Listener<'a> {
    upstream: &'a Upstream,
    cx: &'a Context,
    /// The request, with only this upstream's resources and tasks.
    params: Payload,
    uris: Vec<UriMapping>,
    /// From the upstream's ids to the caller's.
    task_ids: BTreeMap<String, String>,
    subscription: Option<Subscription>,
}

/// An item is `None` where notifications were missed.
type NotificationStream = BoxStream<'static, Option<Message>>;

struct Subscription {
    connection: Arc<Connection>,
    /// Changes when the connection gets a new upstream session.
    states: watch::Receiver<ConnectionState>,
    accepted_filter: Payload,
    notifications: NotificationStream,
}

impl<'a> Listener<'a> {
    fn new(
        upstream: &'a Upstream,
        cx: &'a Context,
        params: &Payload,
        filter: &Payload,
        uris: Vec<UriMapping>,
    ) -> Self {
        let public_ids = filter
            .get::<Vec<String>>(TASK_IDS)
            .unwrap_or_default()
            .into_iter();
        let task_ids = BTreeMap::from_iter(
            public_ids.filter_map(|id| Some((upstream.unseal(cx, SealedKind::TaskId, &id)?, id))),
        );
        let upstream_uris = BTreeSet::from_iter(uris.iter().map(|uri| uri.upstream.clone()));
        let (mut params, mut filter) = (params.clone(), filter.clone());
        for (member, values) in [
            (URIS, Vec::from_iter(upstream_uris)),
            (TASK_IDS, task_ids.keys().cloned().collect()),
        ] {
            match values.is_empty() {
                true => filter.remove(member),
                false => filter.insert(member, values),
            }
        }
        messages::set_member(&mut params, FILTER, &filter);
        Self {
            upstream,
            cx,
            params,
            uris,
            task_ids,
            subscription: None,
        }
    }

    async fn subscribe(&mut self) {
        let Some((connection, _)) = self.upstream.connect_if_available(self.cx).await else {
            return;
        };
        let states = connection.watch_state();
        let Some(client) = connection.client() else {
            return;
        };
        let opened = timeout(
            self.upstream.startup_wait,
            open_stream(&client, self.cx, &self.params),
        );
        let (accepted_filter, notifications) = match opened.await {
            Ok(Ok(opened)) => opened,
            // It rejects this subscription, but a server that replaces it may not.
            Ok(Err(CallError::Rpc(_))) => (Payload::new(), stream::pending().boxed()),
            _ => return,
        };
        self.subscription = Some(Subscription {
            connection,
            states,
            accepted_filter,
            notifications,
        });
    }

    /// Omits the resources, which the proxy's own server accepts or rejects.
    fn get_accepted_filter(&self) -> Option<Payload> {
        let mut filter = self.subscription.as_ref()?.accepted_filter.clone();
        filter.remove(URIS);
        if let Some(ids) = filter.get::<Vec<String>>(TASK_IDS) {
            let public_ids = ids.iter().filter_map(|id| self.task_ids.get(id).cloned());
            filter.insert(TASK_IDS, Vec::from_iter(public_ids));
        }
        Some(filter)
    }

    /// Returns the members of a filter for which the upstream has no capability.
    fn list_unsupported_members(&self) -> Option<Vec<&'static str>> {
        let client = self.subscription.as_ref()?.connection.client()?;
        let capabilities: Payload = client.connection().description().get("capabilities")?;
        let get_capability = |kind: ListKind| capabilities.get::<Payload>(kind.capability());
        let lists = ListKind::WITH_CAPABILITY
            .into_iter()
            .filter(|kind| get_capability(*kind).is_none());
        let can_subscribe =
            get_capability(ListKind::Resources).and_then(|resources| resources.get("subscribe"));
        Some(
            lists
                .map(ListKind::filter_member)
                .chain((can_subscribe != Some(true)).then_some(URIS))
                .collect(),
        )
    }

    /// Forwards what the `acknowledged` filter selects, and subscribes again after each failure.
    async fn run(mut self, acknowledged: &Payload) -> Infallible {
        let visible_uris: BTreeSet<String> = acknowledged.get(URIS).unwrap_or_default();
        self.uris.retain(|uri| visible_uris.contains(&uri.public));
        let mut backoff = Backoff::new();
        loop {
            let (started_at, mut has_new_session) = (Instant::now(), false);
            if let Some(mut subscription) = self.subscription.take() {
                loop {
                    tokio::select! {
                        item = subscription.notifications.next() => match item {
                            Some(Some(notification)) => self.forward_notification(&subscription.connection, notification).await,
                            Some(None) => self.report_gap(&subscription.connection, acknowledged).await,
                            None => break,
                        },
                        _ = subscription.states.changed() => break has_new_session = true,
                    }
                }
            }
            if !has_new_session {
                self.wait_for_reconnection(backoff.next_delay(started_at.elapsed()))
                    .await;
            }
            self.subscribe().await;
            if let Some(connection) = self
                .subscription
                .as_ref()
                .map(|subscription| Arc::clone(&subscription.connection))
            {
                self.report_gap(&connection, acknowledged).await;
            }
        }
    }

    async fn wait_for_reconnection(&mut self, max_wait: Duration) {
        match self.upstream.pool.get_connection(self.cx) {
            Ok(connection) => _ = timeout(max_wait, connection.watch_state().changed()).await,
            Err(_) => tokio::time::sleep(max_wait).await,
        }
    }

    /// Reports every subscribed list and resource as changed.
    async fn report_gap(&mut self, connection: &Connection, acknowledged: &Payload) {
        connection.catalog.invalidate();
        let lists = ListKind::WITH_CAPABILITY.into_iter();
        let lists = lists.filter(|kind| acknowledged.get(kind.filter_member()) == Some(true));
        let updates = self
            .uris
            .iter()
            .map(|uri| messages::build_resource_updated(&uri.public));
        for notification in Vec::from_iter(lists.map(messages::build_list_changed).chain(updates)) {
            relay_notification(self.cx, notification).await;
        }
    }

    async fn forward_notification(&mut self, connection: &Connection, mut notification: Message) {
        match Method::parse(notification.method()) {
            _ if messages::is_list_changed(notification.method()) => {
                connection.catalog.invalidate()
            }
            Some(Method::ResourceUpdated) => {
                let updated: String = notification.params().get("uri").unwrap_or_default();
                for uri in BTreeSet::from_iter(
                    self.uris
                        .iter()
                        .filter_map(|uri| uri.translate_update(&updated)),
                ) {
                    notification.params_mut().insert("uri", uri);
                    relay_notification(self.cx, notification.clone()).await;
                }
                return;
            }
            Some(Method::TaskChanged) => {
                let params = notification.params_mut();
                match params
                    .get::<String>("taskId")
                    .and_then(|id| self.task_ids.get(&id))
                {
                    Some(id) => params.insert("taskId", id.as_str()),
                    None => return,
                }
                resources::qualify_result(self.upstream, self.cx, params, None).await;
            }
            _ => {}
        }
        relay_notification(self.cx, notification).await;
    }
}

async fn relay_notification(cx: &Context, mut notification: Message) {
    notification
        .params_mut()
        .insert_meta(keys::SUBSCRIPTION_ID, serde_json::json!(cx.request_id()));
    // It is in memory already, and stays there for as long as the caller does not read.
    let mut reservation = caller::reserve_memory(cx, 0).ok();
    if let Some(reservation) = &mut reservation {
        reservation.resize(messages::estimate_bytes(&notification));
    }
    let _ = cx.relay(notification).await;
}

/// Returns the filter that the upstream accepted, and its notifications.
async fn open_stream(
    client: &Client,
    cx: &Context,
    params: &Payload,
) -> Result<(Payload, NotificationStream), CallError> {
    let connection = client.connection();
    if connection.protocol_version().has_sessions() {
        let changes = connection
            .listen(params.get(FILTER).unwrap_or_default())
            .await?;
        let accepted = Payload::encode(changes.accepted()).unwrap_or_default();
        let notifications = changes.filter_map(|change| {
            std::future::ready(
                change
                    .ok()
                    .map(|change| messages::build_change_notification(&change)),
            )
        });
        return Ok((accepted, notifications.boxed()));
    }
    let request = connection.raw(&Message::new(Method::Listen.name(), params.clone()));
    let mut events = request.quota_key(caller::get_quota_key(cx)).send();
    let accepted = loop {
        if let RawEvent::Notification(notification) =
            events.next().await.unwrap_or(Err(CallError::Cancelled))?
            && notification.method() == Method::ListenAcknowledged.name()
        {
            break notification.params().get(FILTER).unwrap_or_default();
        }
    };
    let notifications = events.filter_map(|event| {
        std::future::ready(match event {
            Ok(RawEvent::Notification(notification)) => Some(Some(notification)),
            _ => None,
        })
    });
    Ok((accepted, notifications.boxed()))
}
