//! Opens connections to one upstream, negotiates their revision, and reports its status.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use mcp_protocol::revision::Revision;
use mcp_sdk::client::ClientBuilder;
use mcp_sdk::types::{Implementation, ProtocolVersion};
use mcp_sdk::{CallError, Client};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, oneshot, watch};
use tokio::time::{Instant, timeout};

use super::caller::CallerProfile;
use crate::source::Source;
use crate::supervisor::Status;

/// The client kills a child process two seconds after it closes its input.
const EXIT_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) type StatusCallback = dyn Fn(&str, &Status) + Send + Sync;

/// Dropped with the handlers of a client, and so only when its transport and its process are gone.
pub(super) type ExitGuard = oneshot::Sender<Infallible>;

/// What a `ProxyHandle` broadcasts. Each connection holds a receiver until it has closed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Command {
    Connect,
    Close,
}

pub(super) struct Connector {
    pub(super) name: String,
    pub(super) source: Source,
    pub(super) commands: watch::Sender<Command>,
    pub(super) max_connections: usize,
    /// A connection holds a permit until its process has exited, which can be seconds after the
    /// pool has dropped it.
    pub(super) process_permits: Arc<Semaphore>,
    on_status: Option<Arc<StatusCallback>>,
    history: Mutex<ConnectHistory>,
}

#[derive(Default)]
struct ConnectHistory {
    /// Requesting one of these again would start a child process twice.
    rejected_versions: Vec<ProtocolVersion>,
    /// The start of the first attempt since the last success.
    connecting_since: Option<Instant>,
    reported_status: String,
    /// The outcome of the last connection that requested no particular revision.
    is_stateless: bool,
}

impl Connector {
    pub(super) fn new(
        name: String,
        source: Source,
        max_connections: usize,
        commands: watch::Sender<Command>,
        on_status: Option<Arc<StatusCallback>>,
    ) -> Self {
        Self {
            name,
            source,
            commands,
            max_connections,
            process_permits: Arc::new(Semaphore::new(max_connections.min(Semaphore::MAX_PERMITS))),
            on_status,
            history: Mutex::default(),
        }
    }

    pub(super) fn connecting_since(&self) -> Option<Instant> {
        self.history.lock().connecting_since
    }

    pub(super) fn is_stateless(&self) -> bool {
        self.history.lock().is_stateless
    }

    /// Connects in the caller's revision if the upstream supports it, so that nothing is translated.
    pub(super) async fn connect(
        &self,
        caller: &CallerProfile,
        add_handlers: &(dyn Fn(ClientBuilder, ExitGuard) -> ClientBuilder + Sync),
    ) -> Result<Client, CallError> {
        self.history
            .lock()
            .connecting_since
            .get_or_insert_with(Instant::now);
        let create_builder = || {
            let proxy_info = || Implementation::new("mcp-proxy", env!("CARGO_PKG_VERSION"));
            // A connection that others may share counts each response against its own caller.
            let quota_key = (!caller.is_shareable).then_some(caller.quota_key);
            let builder = Client::builder()
                .info(caller.info.clone().unwrap_or_else(proxy_info))
                .capabilities(caller.capabilities.clone())
                .memory_budget(caller.budget.clone(), quota_key)
                .tasks(false);
            let (exit_guard, exited) = oneshot::channel();
            (add_handlers(builder, exit_guard), exited)
        };
        let is_untried = |version: &_| !self.history.lock().rejected_versions.contains(version);
        let (builder, exited) = create_builder();
        let client = match caller.version.filter(is_untried) {
            None => self.source.connect(builder).await?,
            Some(version) => match self.source.connect(builder.protocol_version(version)).await {
                Err(error) if may_reject_version(&error) => {
                    let _ = timeout(EXIT_TIMEOUT, exited).await;
                    let client = self.source.connect(create_builder().0).await?;
                    if client.connection().protocol_version() != version {
                        self.history.lock().rejected_versions.push(version);
                    }
                    client
                }
                result => result?,
            },
        };
        {
            let mut history = self.history.lock();
            if caller.version.is_none() {
                history.is_stateless = !client.connection().protocol_version().has_sessions();
            }
            history.connecting_since = None;
        }
        self.report_status(&Status::Ready);
        Ok(client)
    }

    pub(super) fn report_failure(&self, error: &CallError) {
        // The upstream may come back with other revisions.
        self.history.lock().rejected_versions.clear();
        self.report_status(&Status::from_error(error.clone()));
    }

    /// Reports only a change, since every caller's connection observes the same status.
    pub(super) fn report_status(&self, status: &Status) {
        let text = status.to_string();
        if std::mem::replace(&mut self.history.lock().reported_status, text.clone()) == text {
            return;
        }
        if !matches!(status, Status::Ready) {
            tracing::warn!(server = self.name, %status, "an upstream server is unavailable");
        }
        if let Some(on_status) = &self.on_status {
            on_status(&self.name, status);
        }
    }
}

/// Whether `error` may mean that the upstream does not support the requested revision.
fn may_reject_version(error: &CallError) -> bool {
    match error {
        CallError::Rpc(_) | CallError::Protocol(_) => true,
        CallError::Transport(error) => matches!(error.status(), Some(400 | 404 | 405)),
        _ => false,
    }
}
