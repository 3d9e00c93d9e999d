//! One server of a host, and the task that keeps its connection and its tool list current.
//!
//! ```text
//! Idle -> Connecting -> Ready <-> Failed or NeedsSignIn
//! ```
//!
//! A server is `Connecting` only the first time, and after `reconnect`. During a retry it stays
//! `Failed`, so that callers get the error immediately and a hung server delays them only once.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::StreamExt;
use mcp_sdk::client::{Changes, ClientBuilder};
use mcp_sdk::types::{SubscriptionFilter, Tool};
use mcp_sdk::{CallError, Client};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::error::HostError;
use crate::names;
use crate::source::Source;
pub use crate::supervisor::Status;
use crate::supervisor::{Supervised, check_health, supervise};

const HEALTH_CHECK_INTERVAL: Duration = Duration::from_secs(30);
/// Limits the rate of `tools/list` for a server that reports changes continuously.
const MIN_LIST_INTERVAL: Duration = Duration::from_millis(50);
/// Some servers accept the notification stream and then send nothing, not even its headers.
const LISTEN_TIMEOUT: Duration = Duration::from_secs(2);

type ToolPredicate = dyn Fn(&str, &Tool) -> bool + Send + Sync;
type ConfigureClient = dyn Fn(&str, ClientBuilder) -> ClientBuilder + Send + Sync;

#[derive(Clone)]
pub(super) struct Settings {
    pub(super) on_demand: bool,
    pub(super) client: Arc<ConfigureClient>,
    pub(super) filters: Vec<Arc<ToolPredicate>>,
}

pub(super) struct ReadyServer {
    pub(super) client: Client,
    /// The server's own definitions, by their qualified names.
    pub(super) tools: BTreeMap<String, Tool>,
}

type MemberState = (Status, Option<Arc<ReadyServer>>);

#[derive(Default)]
struct Signals {
    start: Notify,
    check_health: Notify,
    reconnect: Notify,
    close: Notify,
}

pub(super) struct Member {
    pub(super) prefix: String,
    state: watch::Sender<MemberState>,
    signals: Arc<Signals>,
    started_at: OnceLock<Instant>,
}

impl Member {
    /// `source` is `None` for a disabled server. `changed` is notified of each new state.
    pub(super) fn start(
        name: &str,
        source: Option<Source>,
        settings: Settings,
        changed: watch::Sender<()>,
    ) -> Self {
        let status = match source {
            Some(_) => Status::Idle,
            None => Status::Disabled,
        };
        let member = Self {
            prefix: names::server_prefix(name),
            state: watch::Sender::new((status, None)),
            signals: Arc::default(),
            started_at: OnceLock::new(),
        };
        if !settings.on_demand {
            member.ensure_started();
        }
        if let Some(source) = source {
            let task = MemberTask {
                name: name.to_owned(),
                prefix: member.prefix.clone(),
                source,
                settings,
                state: member.state.clone(),
                signals: Arc::clone(&member.signals),
                changed,
                client: None,
            };
            tokio::spawn(task.run());
        }
        member
    }

    /// Returns when the first connection attempt started.
    fn ensure_started(&self) -> Instant {
        *self.started_at.get_or_init(|| {
            self.mark_connecting_if(|status| matches!(status, Status::Idle));
            self.signals.start.notify_one();
            Instant::now()
        })
    }

    /// Sets the status before the task does, so that the next caller waits for the attempt.
    fn mark_connecting_if(&self, predicate: fn(&Status) -> bool) -> bool {
        self.state.send_if_modified(|state| {
            let is_match = predicate(&state.0);
            if is_match {
                *state = (Status::Connecting, None);
            }
            is_match
        })
    }

    async fn wait_for_attempt(&self) -> MemberState {
        self.ensure_started();
        let mut states = self.state.subscribe();
        let state = states.wait_for(|(status, _)| !matches!(status, Status::Connecting));
        (state.await).map_or((Status::Closed, None), |state| state.clone())
    }

    /// Waits for the first connection attempt, until `startup_wait` after it started.
    pub(super) async fn wait_for_startup(&self, startup_wait: Duration) {
        match self.ensure_started().checked_add(startup_wait) {
            Some(deadline) => _ = timeout_at(deadline, self.wait_for_attempt()).await,
            None => _ = self.wait_for_attempt().await,
        }
    }

    pub(super) async fn wait_until_ready(&self, name: &str) -> Result<Arc<ReadyServer>, HostError> {
        let server = name.to_owned();
        match self.wait_for_attempt().await {
            (_, Some(ready)) => Ok(ready),
            (Status::Failed(cause) | Status::NeedsSignIn(cause), _) => {
                Err(HostError::Unavailable { server, cause })
            }
            _ => Err(HostError::Off(server)),
        }
    }

    pub(super) fn status(&self) -> Status {
        self.state.borrow().0.clone()
    }

    /// The server's tools, under their qualified names.
    pub(super) fn tools(&self) -> Vec<Tool> {
        let ready = self.state.borrow().1.clone();
        let tools = ready.iter().flat_map(|ready| ready.tools.clone());
        let renamed = tools.map(|(name, mut tool)| {
            tool.name = name;
            tool
        });
        renamed.collect()
    }

    /// Requests a health check, unless `error` shows that the server responded.
    pub(super) fn report_call_error(&self, error: &CallError) {
        if !matches!(error, CallError::Rpc(_) | CallError::Decode(_)) {
            self.signals.check_health.notify_one();
        }
    }

    pub(super) fn reconnect(&self) {
        let has_attempted = |status: &Status| {
            matches!(
                status,
                Status::Ready | Status::Failed(_) | Status::NeedsSignIn(_)
            )
        };
        if self.mark_connecting_if(has_attempted) {
            self.signals.reconnect.notify_one();
        }
        self.ensure_started();
    }

    pub(super) async fn close(&self) {
        self.signals.close.notify_one();
        let is_final =
            |(status, _): &MemberState| matches!(status, Status::Closed | Status::Disabled);
        let _ = self.state.subscribe().wait_for(is_final).await;
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.signals.close.notify_one();
    }
}

struct MemberTask {
    name: String,
    prefix: String,
    source: Source,
    settings: Settings,
    state: watch::Sender<MemberState>,
    signals: Arc<Signals>,
    changed: watch::Sender<()>,
    client: Option<Client>,
}

impl MemberTask {
    async fn run(mut self) {
        let signals = Arc::clone(&self.signals);
        let supervision = async {
            signals.start.notified().await;
            loop {
                tokio::select! {
                    biased;
                    () = signals.reconnect.notified() => {}
                    never = supervise(&mut self) => match never {},
                }
            }
        };
        tokio::select! {
            biased;
            () = signals.close.notified() => {}
            () = supervision => {}
        }
        if let Some(client) = self.client.take() {
            client.connection().close().await;
        }
    }

    async fn track_tools(&self, client: &Client) -> Result<Infallible, CallError> {
        // Subscribe before the first list, so that no change is missed between the two.
        let mut changes = listen_for_tool_changes(client).await;
        self.refresh_tools(client).await?;
        loop {
            tokio::select! {
                Some(change) = async { changes.as_mut()?.next().await } => {
                    if change.is_err() {
                        changes = None;
                    }
                    sleep(MIN_LIST_INTERVAL).await;
                }
                _ = timeout(HEALTH_CHECK_INTERVAL, self.signals.check_health.notified()) => {
                    check_health(client).await?;
                    if changes.is_some() {
                        continue;
                    }
                }
            }
            self.refresh_tools(client).await?;
        }
    }

    async fn refresh_tools(&self, client: &Client) -> Result<(), CallError> {
        let listed_tools = match client.connection().capabilities().tools {
            Some(_) => client.tools().list().await?,
            None => Vec::new(),
        };
        let mut tools = BTreeMap::new();
        for tool in listed_tools {
            let accepts = |filter: &Arc<ToolPredicate>| filter(&self.name, &tool);
            if self.source.tools.allows(&tool.name) && self.settings.filters.iter().all(accepts) {
                let name = names::qualify(&self.prefix, &tool.name);
                tools.entry(name).or_insert(tool);
            }
        }
        let previous = self.state.borrow().1.clone();
        if previous.is_none_or(|previous| previous.tools != tools) {
            let client = client.clone();
            self.publish_state((Status::Ready, Some(Arc::new(ReadyServer { client, tools }))));
        }
        Ok(())
    }

    fn publish_state(&self, state: MemberState) {
        self.state.send_replace(state);
        self.changed.send_replace(());
    }
}

impl Supervised for MemberTask {
    async fn connect(&mut self) -> Result<Client, CallError> {
        let builder = (self.settings.client)(&self.name, Client::builder());
        self.source.connect(builder).await
    }

    async fn serve(&mut self, client: Client) -> CallError {
        self.client = Some(client.clone());
        let Err(error) = self.track_tools(&client).await;
        error
    }

    async fn handle_failure(&mut self, error: CallError) {
        // Running calls hold their own clone, and so keep the connection.
        self.client = None;
        tracing::warn!(server = self.name, %error, "the server is unavailable");
        self.publish_state((Status::from_error(error), None));
    }
}

/// Also runs after a panic in a user's callback, so that no caller waits for this task forever.
impl Drop for MemberTask {
    fn drop(&mut self) {
        self.publish_state((Status::Closed, None));
    }
}

/// `None` if the server sends no such notifications. It is then listed at each health check.
async fn listen_for_tool_changes(client: &Client) -> Option<Changes> {
    let connection = client.connection();
    if connection.capabilities().tools?.list_changed != Some(true) {
        return None;
    }
    let filter = SubscriptionFilter::new().with_tools_list_changed(true);
    timeout(LISTEN_TIMEOUT, connection.listen(filter))
        .await
        .ok()?
        .ok()
}
