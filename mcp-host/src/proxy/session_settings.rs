//! The log level and subscriptions of a caller's session, which each new upstream client is given.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::StreamExt;
use mcp_protocol::list::ListKind;
use mcp_protocol::method::Method;
use mcp_protocol::revision::Revision;
use mcp_sdk::message::{Message, Payload};
use mcp_sdk::types::{LoggingLevel, SubscriptionFilter};
use mcp_sdk::{CallError, Client};
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::catalog::Catalog;
use super::inbox::Inbox;
use super::messages;
use super::uris::UriMapping;

/// The task that reads a `subscriptions/listen` stream, if the upstream is stateless.
type ListenTask = Option<AbortOnDropHandle<()>>;

pub(super) struct SessionSettings {
    inbox: Arc<Inbox>,
    catalog: Arc<Catalog>,
    values: Mutex<SettingValues>,
}

#[derive(Default)]
struct SettingValues {
    log_level: Option<LoggingLevel>,
    list_changes: ListenTask,
    /// By the caller's URI.
    subscriptions: BTreeMap<String, (UriMapping, ListenTask)>,
}

impl SessionSettings {
    pub(super) fn new(inbox: Arc<Inbox>, catalog: Arc<Catalog>) -> Self {
        Self {
            inbox,
            catalog,
            values: Mutex::default(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        let values = self.values.lock();
        self.inbox.caller.session.is_none()
            || values.log_level.is_none() && values.subscriptions.is_empty()
    }

    pub(super) fn log_level(&self) -> Option<LoggingLevel> {
        self.values.lock().log_level
    }

    /// Without a `client`, the level takes effect on the next connection.
    pub(super) async fn set_log_level(&self, client: Option<&Client>, level: LoggingLevel) {
        self.values.lock().log_level = Some(level);
        if let Some(connection) = client.map(Client::connection)
            && connection.protocol_version().has_sessions()
            && connection.capabilities().logging.is_some()
        {
            let params = Payload::new().with("level", level.to_string());
            let request = connection.request::<Payload>(Method::SetLogLevel.name(), params);
            if let Err(error) = request.await {
                tracing::warn!(%error, "the upstream server rejected the log level");
            }
        }
    }

    /// `params` are those of the caller's `resources/subscribe`.
    pub(super) async fn subscribe(
        &self,
        client: &Client,
        uri: UriMapping,
        params: Payload,
    ) -> Result<Payload, CallError> {
        let connection = client.connection();
        let (result, task) = if connection.protocol_version().has_sessions() {
            let params = params.with("uri", uri.upstream.as_str());
            (
                connection.request(Method::Subscribe.name(), params).await?,
                None,
            )
        } else {
            (
                Payload::new(),
                self.listen(client, Some(uri.clone())).await?,
            )
        };
        self.values
            .lock()
            .subscriptions
            .insert(uri.public.clone(), (uri, task));
        Ok(result)
    }

    /// Removes a subscription. Returns the upstream's URI, unless another subscription still uses it.
    pub(super) fn unsubscribe(&self, public_uri: &str) -> Option<String> {
        let subscriptions = &mut self.values.lock().subscriptions;
        let (removed, _) = subscriptions.remove(public_uri)?;
        let is_in_use = subscriptions
            .values()
            .any(|(uri, _)| uri.upstream == removed.upstream);
        (!is_in_use).then_some(removed.upstream)
    }

    pub(super) fn list_subscriptions(&self) -> Vec<UriMapping> {
        let values = self.values.lock();
        values
            .subscriptions
            .values()
            .map(|(uri, _)| uri.clone())
            .collect()
    }

    /// Forwards a session-based upstream's `resources/updated` under each URI that the caller
    /// subscribed to. Returns the notification if it matches no subscription.
    pub(super) fn forward_update(&self, notification: Message) -> Option<Message> {
        let updated: String = notification.params().get("uri").unwrap_or_default();
        let values = self.values.lock();
        let subscriptions = values.subscriptions.values();
        let mut uris =
            Vec::from_iter(subscriptions.filter_map(|(uri, _)| uri.translate_update(&updated)));
        uris.dedup();
        for uri in &uris {
            let mut notification = notification.clone();
            notification.params_mut().insert("uri", uri.as_str());
            self.inbox.notify_session(notification);
        }
        uris.is_empty().then_some(notification)
    }

    /// Applies the settings to a new upstream session.
    pub(super) async fn restore(&self, client: &Client) {
        let has_session = self.inbox.caller.session.is_some();
        // A stateless caller sets a level in each request, and the proxy filters by that.
        if let Some(level) = self
            .log_level()
            .or((!has_session).then_some(LoggingLevel::Debug))
        {
            self.set_log_level(Some(client), level).await;
        }
        if has_session && !client.connection().protocol_version().has_sessions() {
            let task = self.listen(client, None).await;
            self.values.lock().list_changes = task.unwrap_or_default();
        }
        for uri in self.list_subscriptions() {
            if let Err(error) = self.subscribe(client, uri, Payload::new()).await {
                tracing::warn!(%error, "could not restore a resource subscription");
            }
        }
    }

    /// Forwards a stateless upstream's changes to `resource`, or to its lists if that is `None`.
    async fn listen(
        &self,
        client: &Client,
        resource: Option<UriMapping>,
    ) -> Result<ListenTask, CallError> {
        let filter = SubscriptionFilter::new();
        let (filter, gap_notifications) = match &resource {
            Some(uri) => (
                filter.with_resource_subscriptions(vec![uri.upstream.clone()]),
                vec![messages::build_resource_updated(&uri.upstream)],
            ),
            None => (
                (filter.with_tools_list_changed(true))
                    .with_prompts_list_changed(true)
                    .with_resources_list_changed(true),
                ListKind::WITH_CAPABILITY
                    .map(messages::build_list_changed)
                    .into(),
            ),
        };
        let mut changes = client.connection().listen(filter).await?;
        let (inbox, catalog) = (Arc::clone(&self.inbox), Arc::clone(&self.catalog));
        let forward = move |mut notification: Message| {
            let updated = notification.params().get::<String>("uri");
            match resource.as_ref().zip(updated) {
                Some((uri, updated)) => match uri.translate_update(&updated) {
                    Some(uri) => notification.params_mut().insert("uri", uri),
                    None => return,
                },
                None => catalog.invalidate(),
            }
            inbox.notify_session(notification);
        };
        Ok(Some(AbortOnDropHandle::new(tokio::spawn(async move {
            while let Some(Ok(change)) = changes.next().await {
                match messages::build_change_notification(&change) {
                    Some(notification) => forward(notification),
                    None => gap_notifications.iter().cloned().for_each(&forward),
                }
            }
        }))))
    }
}
