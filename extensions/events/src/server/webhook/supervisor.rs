//! Elects the replica that sends an event's webhooks, and runs a worker there for each subscription.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use mcp_sdk::store::StoreError;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, sleep, timeout};

use super::migration;
use super::record::IndexEntry;
use super::sender::Sender;
use super::storage::Storage;
use super::worker::{SharedSnapshot, Worker};
use crate::random;
use crate::server::registry::{Registry, Runtime, SYNC_INTERVAL, Topic};

/// The maximum delay of webhooks after the sending replica fails.
const LEASE_TTL: Duration = Duration::from_secs(5);

/// Each event has its own lease, because in a rolling upgrade only some replicas know a new event.
pub(in crate::server) async fn supervise_topics(
    registry: &Registry,
    runtime: &Arc<Runtime>,
    sender: &Arc<Sender>,
) {
    let (mut supervised_events, mut supervisors) = (HashSet::new(), JoinSet::new());
    loop {
        for topic in registry.list_topics() {
            if supervised_events.insert(topic.name) {
                let supervisor = Supervisor {
                    runtime: Arc::clone(runtime),
                    storage: Storage::new(runtime),
                    sender: Arc::clone(sender),
                    topic,
                    id: random::generate_token(),
                    lease_expires_at: Instant::now(),
                    workers: HashMap::new(),
                    tasks: JoinSet::new(),
                };
                supervisors.spawn(supervisor.run());
            }
        }
        sleep(SYNC_INTERVAL).await;
    }
}

struct WorkerHandle {
    task: AbortHandle,
    snapshot: SharedSnapshot,
}

struct Supervisor {
    runtime: Arc<Runtime>,
    storage: Storage,
    sender: Arc<Sender>,
    topic: Arc<Topic>,
    /// The value of the lease while this supervisor holds it.
    id: String,
    lease_expires_at: Instant,
    workers: HashMap<IndexEntry, WorkerHandle>,
    tasks: JoinSet<()>,
}

impl Supervisor {
    async fn run(mut self) {
        loop {
            match timeout(LEASE_TTL, self.list_assigned_subscriptions()).await {
                Ok(Ok(entries)) => self.reconcile_workers(entries),
                // Another replica may hold the lease by now.
                _ if self.lease_expires_at <= Instant::now() => self.suspend_workers(),
                _ => {}
            }
            _ = timeout(SYNC_INTERVAL, self.topic.webhooks_changed.notified()).await;
        }
    }

    /// Returns every subscription if this replica holds the lease, and otherwise none. If two
    /// replicas briefly both send, a message arrives twice with one id, and receivers deduplicate it.
    async fn list_assigned_subscriptions(&mut self) -> Result<HashSet<IndexEntry>, StoreError> {
        let (store, event, started_at) = (&*self.runtime.store, self.topic.name, Instant::now());
        let mut entries = HashSet::from_iter(self.storage.get_index(event).await?);
        // This precedes the lease, because another replica may acquire a lease that the store lost.
        self.restore_lost_subscriptions(&mut entries).await?;
        let needs_migration = migration::has_subscriptions(store, event).await?;
        if entries.is_empty() && !needs_migration {
            return Ok(entries);
        }
        let may_acquire = self.topic.get_definition().is_ok();
        if !self
            .storage
            .renew_lease(event, &self.id, may_acquire, LEASE_TTL)
            .await?
        {
            return Ok(HashSet::new());
        }
        self.lease_expires_at = started_at + LEASE_TTL;
        if needs_migration {
            migration::migrate_event(store, &self.storage, event).await?;
            entries = HashSet::from_iter(self.storage.get_index(event).await?);
        }
        Ok(entries)
    }

    /// Stores again each running subscription that is missing from the index but was not removed,
    /// as after a flush of the store. Its reader reports the lost events as a gap.
    async fn restore_lost_subscriptions(
        &self,
        entries: &mut HashSet<IndexEntry>,
    ) -> Result<(), StoreError> {
        let mut restored = Vec::new();
        for (entry, worker) in self
            .workers
            .iter()
            .filter(|(entry, _)| !entries.contains(entry))
        {
            let Some(snapshot) = worker.snapshot.lock().clone() else {
                continue;
            };
            let record = self
                .storage
                .get_or_restore_subscription(&entry.id, &snapshot)
                .await?;
            if record.is_some_and(|record| record.generation == entry.generation) {
                restored.push(entry.clone());
            }
        }
        if !restored.is_empty() {
            self.storage
                .add_to_index(self.topic.name, &restored)
                .await?;
            entries.extend(restored);
        }
        Ok(())
    }

    /// Stops sending while the store is unreachable. The workers' snapshots stay, since the store
    /// may come back empty.
    fn suspend_workers(&mut self) {
        self.tasks.abort_all();
    }

    fn reconcile_workers(&mut self, entries: HashSet<IndexEntry>) {
        while self.tasks.try_join_next().is_some() {}
        // A worker that ended while it is in the index was suspended or had a store error.
        self.workers.retain(|entry, worker| {
            if !entries.contains(entry) {
                worker.task.abort();
            }
            entries.contains(entry) && !worker.task.is_finished()
        });
        for entry in entries {
            self.workers.entry(entry).or_insert_with_key(|entry| {
                let worker = Worker {
                    runtime: Arc::clone(&self.runtime),
                    storage: self.storage.clone(),
                    sender: Arc::clone(&self.sender),
                    topic: Arc::clone(&self.topic),
                    index_entry: entry.clone(),
                    snapshot: SharedSnapshot::default(),
                };
                WorkerHandle {
                    snapshot: Arc::clone(&worker.snapshot),
                    task: self.tasks.spawn(worker.run()),
                }
            });
        }
    }
}
