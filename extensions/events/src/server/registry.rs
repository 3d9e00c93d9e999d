//! The event types of one server, and the messages that keep its replicas in sync.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt};
use mcp_sdk::server::{MemoryBudget, ServerHandle};
use mcp_sdk::store::Store;
use mcp_sdk::types::RpcError;
use parking_lot::RwLock;
use tokio::sync::Notify;
use tokio::time::{MissedTickBehavior, interval};

use super::definition::Definition;
use super::error;
use super::log::{Log, Retention};
use crate::wire;

/// The store is authoritative, and a message between replicas only triggers an earlier read. This
/// interval bounds the delay after a lost message.
pub(super) const SYNC_INTERVAL: Duration = Duration::from_secs(1);

/// The first byte of a message between replicas. The event's name follows.
pub(super) const LOG_APPENDED: u8 = b'a';
pub(super) const WEBHOOKS_CHANGED: u8 = b'w';

#[derive(Clone, Debug)]
pub(super) struct Settings {
    pub(super) retention: Retention,
    pub(super) poll_interval: Duration,
    pub(super) recheck_interval: Duration,
    pub(super) has_webhooks: bool,
}

/// The resources of a server that has started.
pub(super) struct Runtime {
    pub(super) server: ServerHandle,
    pub(super) store: Arc<dyn Store>,
    pub(super) budget: MemoryBudget,
    pub(super) settings: Settings,
}

impl Runtime {
    /// Returns `None` if `server` has not started.
    pub(super) fn new(server: ServerHandle, settings: Settings) -> Option<Self> {
        Some(Self {
            store: server.store()?,
            budget: server.memory_budget()?,
            server,
            settings,
        })
    }

    /// Notifies every replica that the log or the webhook subscriptions of `event` have changed.
    pub(super) async fn publish_change(&self, kind: u8, event: &str) {
        let message = [&[kind], event.as_bytes()].concat();
        _ = self.store.publish(wire::EXTENSION, message.into()).await;
    }
}

/// An event's name and log, which outlive any one definition of the event.
pub(super) struct Topic {
    pub(super) name: &'static str,
    pub(super) log: Log,
    pub(super) webhooks_changed: Notify,
    definition: RwLock<Option<Arc<Definition>>>,
}

impl Topic {
    pub(super) fn get_definition(&self) -> Result<Arc<Definition>, RpcError> {
        let definition = self.definition.read().clone();
        definition.ok_or_else(|| error::unknown_event(self.name))
    }

    /// Returns whether there was a previous definition.
    pub(super) fn replace_definition(&self, definition: Option<Definition>) -> bool {
        let previous = std::mem::replace(&mut *self.definition.write(), definition.map(Arc::new));
        self.log.wake_readers();
        previous.is_some()
    }

    async fn refresh_log(&self, runtime: &Runtime) {
        if self.log.has_readers()
            && let Err(error) = self.log.refresh(&*runtime.store).await
        {
            tracing::debug!(event = self.name, %error, "cannot read new events from the store");
        }
    }
}

#[derive(Default)]
pub(super) struct Registry {
    topics: RwLock<BTreeMap<&'static str, Arc<Topic>>>,
    /// Weak, because the server owns the registry and `Runtime` references the server.
    runtime: RwLock<Weak<Runtime>>,
}

impl Registry {
    pub(super) fn set_runtime(&self, runtime: &Arc<Runtime>) {
        *self.runtime.write() = Arc::downgrade(runtime);
    }

    pub(super) fn get_runtime(&self) -> Option<Arc<Runtime>> {
        self.runtime.read().upgrade()
    }

    pub(super) fn get_topic(&self, name: &str) -> Option<Arc<Topic>> {
        self.topics.read().get(name).cloned()
    }

    /// Sorted by name.
    pub(super) fn list_topics(&self) -> Vec<Arc<Topic>> {
        self.topics.read().values().cloned().collect()
    }

    /// Returns whether `definition` replaces another.
    pub(super) fn add_definition(&self, definition: Definition) -> bool {
        let mut topics = self.topics.write();
        let topic = topics.entry(definition.name).or_insert_with_key(|name| {
            Arc::new(Topic {
                name,
                log: Log::new(name),
                webhooks_changed: Notify::new(),
                definition: RwLock::default(),
            })
        });
        topic.replace_definition(Some(definition))
    }

    /// Wakes this replica's subscribers for the changes that other replicas make. Never returns.
    pub(super) async fn sync_with_replicas(&self, runtime: &Runtime) {
        let channels = [wire::EXTENSION.to_owned()];
        let mut ticks = interval(SYNC_INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut batches: Option<BoxStream<'static, Vec<Bytes>>> = None;
        let mut no_batches = stream::pending().boxed();
        loop {
            tokio::select! {
                _ = ticks.tick() => {
                    if batches.is_none() {
                        let messages = runtime.store.subscribe(&channels).await;
                        batches = messages.ok().map(|messages| messages.ready_chunks(256).boxed());
                    }
                    for topic in self.list_topics() {
                        topic.refresh_log(runtime).await;
                    }
                }
                batch = batches.as_mut().unwrap_or(&mut no_batches).next() => match batch {
                    Some(batch) => {
                        for message in BTreeSet::from_iter(batch) {
                            self.handle_message(&message, runtime).await;
                        }
                    }
                    None => batches = None,
                },
            }
        }
    }

    async fn handle_message(&self, message: &[u8], runtime: &Runtime) -> Option<()> {
        let (kind, name) = message.split_first()?;
        let topic = self.get_topic(str::from_utf8(name).ok()?)?;
        match *kind {
            LOG_APPENDED => topic.refresh_log(runtime).await,
            WEBHOOKS_CHANGED => topic.webhooks_changed.notify_one(),
            _ => {}
        }
        Some(())
    }
}
