//! The store of a single process.

mod expiring_map;
mod logs;
mod records;

use std::collections::HashMap;
use std::fmt;
use std::future::ready;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use tokio::time::Instant;

use self::expiring_map::Time;
use self::logs::Logs;
use self::records::Records;
use super::inbox::Inbox;
use super::{BoxStream, Bytes, Kind, SURPLUS_BATCH, Store, StoreError, StoreFuture};
use crate::budget::MemoryBudget;

const DEFAULT_MAX_LOG_BYTES: usize = 256 << 20;
const DEFAULT_MAX_RECORD_BYTES: usize = 256 << 20;
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
/// Bounds the pause that freeing a table's expired entries adds to one operation.
const SWEEP_BATCH: usize = 4096;

/// A [`Store`] in this process's memory, and the default. Clones share their data.
///
/// It runs no background task: each operation frees some of what has expired. Time is tokio's, so
/// a test can pause and advance it.
///
/// ```
/// # mod mcp_sdk { pub use mcp_store as store; }
/// use mcp_sdk::store::MemoryStore;
///
/// let store = MemoryStore::new().max_log_bytes(64 << 20);
/// ```
#[derive(Clone)]
pub struct MemoryStore(Arc<Shared>);

struct Shared {
    epoch: Instant,
    next_sweep: AtomicU64,
    records: [Mutex<Records>; 4],
    logs: Mutex<Logs>,
    subscribers: Mutex<Subscribers>,
    next_subscriber: AtomicU64,
}

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self(Arc::new(Shared {
            epoch: Instant::now(),
            next_sweep: AtomicU64::new(0),
            records: std::array::from_fn(|_| Mutex::new(Records::new(DEFAULT_MAX_RECORD_BYTES))),
            logs: Mutex::new(Logs::new(DEFAULT_MAX_LOG_BYTES)),
            subscribers: Mutex::default(),
            next_subscriber: AtomicU64::new(0),
        }))
    }

    /// Caps the memory of all logs together, bookkeeping included. The default is 256 MiB.
    ///
    /// Past the cap, the logs nearest to expiry are dropped, and their streams cannot be resumed.
    #[must_use]
    pub fn max_log_bytes(self, bytes: usize) -> Self {
        self.0.logs.lock().max_total_bytes = bytes;
        self
    }

    /// Caps the memory of the records of each [`Kind`] separately. The default is 256 MiB for each.
    ///
    /// Past the cap, a server evicts the sessions that have been idle longest, and the oldest task
    /// results that have been fetched.
    #[must_use]
    pub fn max_record_bytes(self, bytes: usize) -> Self {
        (self.0.records.iter()).for_each(|table| table.lock().max_total_bytes = bytes);
        self
    }

    fn lock_records(&self, kind: Kind) -> MutexGuard<'_, Records> {
        let [sessions, tasks, leases, extensions] = &self.0.records;
        let table = match kind {
            Kind::Session => sessions,
            Kind::Task => tasks,
            Kind::Lease => leases,
            Kind::Extension => extensions,
        };
        table.lock()
    }

    /// Reads the clock and sweeps if that is due. Call it with no lock held.
    fn tick(&self) -> Time {
        let now = add_duration(0, self.0.epoch.elapsed());
        if now >= self.0.next_sweep.load(Relaxed) {
            self.sweep(now);
        }
        now
    }

    #[cold]
    fn sweep(&self, now: Time) {
        let mut is_complete = true;
        for table in &self.0.records {
            let mut table = table.lock();
            is_complete &= (0..SWEEP_BATCH).any(|_| !table.pop_expired(now));
        }
        let mut logs = self.0.logs.lock();
        is_complete &= (0..SWEEP_BATCH).any(|_| !logs.pop_expired(now));
        if is_complete {
            self.0
                .next_sweep
                .store(add_duration(now, SWEEP_INTERVAL), Relaxed);
        }
    }
}

/// Creates a server's default store, which counts in `budget`. Each kind of data is limited to a
/// fraction of it, and logs are evicted for requests.
pub fn create_default_store(budget: &MemoryBudget) -> MemoryStore {
    let (store, limit) = (MemoryStore::new(), budget.limit_bytes());
    for (kind, divisor) in [(Kind::Session, 4), (Kind::Task, 2), (Kind::Extension, 8)] {
        store
            .lock_records(kind)
            .attach_budget(budget, limit / divisor);
    }
    store.0.logs.lock().attach_budget(budget, limit / 2);
    let shared = Arc::downgrade(&store.0);
    budget.add_reclaimer(Box::new(move |bytes| {
        if let Some(store) = shared.upgrade().map(MemoryStore) {
            store.tick();
            store.0.logs.lock().reclaim(bytes);
        }
    }));
    store
}

impl Default for MemoryStore {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryStore").finish_non_exhaustive()
    }
}

// Values are copied on the way in, since a `Bytes` can keep a far larger buffer alive.
impl Store for MemoryStore {
    fn get<'a>(
        &'a self,
        kind: Kind,
        key: &'a str,
        renew: Option<Duration>,
    ) -> StoreFuture<'a, Option<Bytes>> {
        let now = self.tick();
        let renew = renew.map(|ttl| add_duration(now, ttl));
        resolve_with(self.lock_records(kind).get(key, now, renew))
    }

    fn put<'a>(
        &'a self,
        kind: Kind,
        key: &'a str,
        value: Bytes,
        ttl: Duration,
    ) -> StoreFuture<'a, ()> {
        let expires = add_duration(self.tick(), ttl);
        let mut records = self.lock_records(kind);
        // A new session is always accepted. `surplus` then lists the sessions to evict for it.
        if kind != Kind::Session && !records.has_capacity(kind, key, &value) {
            return fail_as_full();
        }
        records.insert(key, &value, expires);
        resolve_with(())
    }

    fn replace<'a>(
        &'a self,
        kind: Kind,
        key: &'a str,
        old: Bytes,
        new: Bytes,
        ttl: Duration,
    ) -> StoreFuture<'a, bool> {
        let now = self.tick();
        let mut records = self.lock_records(kind);
        let is_unchanged = records
            .get(key, now, None)
            .is_some_and(|value| value == old);
        if is_unchanged {
            if !records.has_capacity(kind, key, &new) {
                return fail_as_full();
            }
            records.insert(key, &new, add_duration(now, ttl));
        }
        resolve_with(is_unchanged)
    }

    fn put_if_absent<'a>(
        &'a self,
        kind: Kind,
        key: &'a str,
        value: Bytes,
        ttl: Duration,
    ) -> StoreFuture<'a, bool> {
        let now = self.tick();
        let mut records = self.lock_records(kind);
        let is_absent = records.get(key, now, None).is_none();
        if is_absent {
            if !records.has_capacity(kind, key, &value) {
                return fail_as_full();
            }
            records.insert(key, &value, add_duration(now, ttl));
        }
        resolve_with(is_absent)
    }

    fn delete<'a>(&'a self, kind: Kind, key: &'a str) -> StoreFuture<'a, ()> {
        self.tick();
        self.lock_records(kind).remove(key);
        resolve_with(())
    }

    fn count(&self, kind: Kind) -> StoreFuture<'_, Option<usize>> {
        let now = self.tick();
        let mut records = self.lock_records(kind);
        while records.pop_expired(now) {}
        resolve_with(Some(records.len()))
    }

    fn surplus(&self, kind: Kind, keep: usize) -> StoreFuture<'_, Vec<String>> {
        let now = self.tick();
        let mut records = self.lock_records(kind);
        let excess = |records: &Records| {
            let is_over_capacity = kind == Kind::Session && records.is_over_capacity();
            records
                .len()
                .saturating_sub(keep)
                .max(is_over_capacity.into())
        };
        while excess(&records) > 0 && records.pop_expired(now) {}
        let excess = excess(&records).min(SURPLUS_BATCH);
        resolve_with(
            records
                .list_nearest_expiry(excess)
                .iter()
                .map(|key| key.to_string())
                .collect(),
        )
    }

    fn append<'a>(
        &'a self,
        log: &'a str,
        index: u64,
        entry: Bytes,
        max_bytes: usize,
        ttl: Duration,
    ) -> StoreFuture<'a, ()> {
        let (entry, now) = (Bytes::copy_from_slice(&entry), self.tick());
        self.0
            .logs
            .lock()
            .append(log, (index, entry), max_bytes, now, add_duration(now, ttl));
        resolve_with(())
    }

    fn read<'a>(
        &'a self,
        log: &'a str,
        from: u64,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(u64, Bytes)>> {
        let now = self.tick();
        resolve_with(self.0.logs.lock().read(log, from, limit, now))
    }

    fn publish<'a>(&'a self, channel: &'a str, message: Bytes) -> StoreFuture<'a, bool> {
        let mut subscribers = self.0.subscribers.lock();
        let Subscribers { channels, inboxes } = &mut *subscribers;
        let mut has_subscriber = false;
        for id in channels.get(channel).into_iter().flatten() {
            if inboxes
                .get(id)
                .is_some_and(|inbox| inbox.try_send(message.clone()))
            {
                has_subscriber = true;
            } else {
                inboxes.remove(id);
            }
        }
        resolve_with(has_subscriber)
    }

    fn subscribe<'a>(
        &'a self,
        channels: &'a [String],
    ) -> StoreFuture<'a, BoxStream<'static, Bytes>> {
        let id = self.0.next_subscriber.fetch_add(1, Relaxed);
        let (inbox, messages) = Inbox::new(Subscription {
            store: Arc::downgrade(&self.0),
            channels: channels.to_vec(),
            id,
        });
        let mut subscribers = self.0.subscribers.lock();
        subscribers.inboxes.insert(id, inbox);
        for channel in channels {
            let ids = subscribers.channels.entry(channel.clone()).or_default();
            if ids.last() != Some(&id) {
                ids.push(id);
            }
        }
        resolve_with(messages)
    }

    fn is_shared(&self) -> bool {
        false
    }
}

#[derive(Default)]
struct Subscribers {
    channels: HashMap<String, Vec<u64>>,
    inboxes: HashMap<u64, Inbox>,
}

/// Unsubscribes when its stream is dropped.
struct Subscription {
    store: Weak<Shared>,
    channels: Vec<String>,
    id: u64,
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let Some(store) = self.store.upgrade() else {
            return;
        };
        let mut subscribers = store.subscribers.lock();
        subscribers.inboxes.remove(&self.id);
        for channel in &self.channels {
            if let Some(ids) = subscribers.channels.get_mut(channel) {
                ids.retain(|id| *id != self.id);
                if ids.is_empty() {
                    subscribers.channels.remove(channel);
                }
            }
        }
    }
}

fn add_duration(now: Time, duration: Duration) -> Time {
    now.saturating_add(duration.as_nanos().try_into().unwrap_or(Time::MAX))
}

fn resolve_with<T: Send + 'static>(value: T) -> StoreFuture<'static, T> {
    Box::pin(ready(Ok(value)))
}

fn fail_as_full<T: Send + 'static>() -> StoreFuture<'static, T> {
    let message = "the memory store is full (`Limits::memory_bytes`, or `MemoryStore::max_record_bytes` for a store that you created)";
    Box::pin(ready(Err(StoreError::full(message))))
}

#[cfg(test)]
mod tests {
    use futures_util::StreamExt;
    use tokio::time::advance;

    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    #[tokio::test(start_paused = true)]
    async fn the_memory_store_passes_the_contract() {
        crate::contract::check(MemoryStore::new()).await;
    }

    /// Implements only the required methods, and yields before each to expose races.
    struct MinimalStore(MemoryStore);

    macro_rules! delegate {
        ($($name:ident($($parameter:ident: $type:ty),*) -> $output:ty;)*) => {$(
            fn $name<'a>(&'a self, $($parameter: $type),*) -> StoreFuture<'a, $output> {
                Box::pin(async move {
                    tokio::task::yield_now().await;
                    self.0.$name($($parameter),*).await
                })
            }
        )*};
    }

    impl Store for MinimalStore {
        delegate! {
            get(kind: Kind, key: &'a str, renew: Option<Duration>) -> Option<Bytes>;
            put(kind: Kind, key: &'a str, value: Bytes, ttl: Duration) -> ();
            replace(kind: Kind, key: &'a str, old: Bytes, new: Bytes, ttl: Duration) -> bool;
            delete(kind: Kind, key: &'a str) -> ();
            surplus(kind: Kind, keep: usize) -> Vec<String>;
            append(log: &'a str, index: u64, entry: Bytes, max: usize, ttl: Duration) -> ();
            read(log: &'a str, from: u64, limit: usize) -> Vec<(u64, Bytes)>;
            publish(channel: &'a str, message: Bytes) -> bool;
            subscribe(channels: &'a [String]) -> BoxStream<'static, Bytes>;
        }
    }

    #[tokio::test(start_paused = true)]
    async fn the_default_methods_pass_the_contract() {
        crate::contract::check(MinimalStore(MemoryStore::new())).await;
    }

    #[tokio::test(start_paused = true)]
    async fn any_later_use_frees_what_has_expired() {
        let store = MemoryStore::new();
        for key in (0..10_000).map(|n| n.to_string()) {
            store
                .put(Kind::Task, &key, "x".into(), MINUTE)
                .await
                .unwrap();
            store
                .append(&key, 1, "x".into(), 100, MINUTE)
                .await
                .unwrap();
        }
        advance(MINUTE).await;
        for _ in 0..3 {
            store.get(Kind::Session, "other", None).await.unwrap();
        }
        assert!(store.lock_records(Kind::Task).table.capacity() <= 64);
        let logs = store.0.logs.lock();
        assert_eq!((logs.used_bytes, logs.table.len()), (0, 0));
    }

    #[tokio::test(start_paused = true)]
    async fn past_the_total_cap_the_oldest_logs_are_evicted() {
        let store = MemoryStore::new().max_log_bytes(35_000);
        for (log, index, size) in [
            ("a", 1, 10_000),
            ("b", 1, 10_000),
            ("c", 1, 10_000),
            ("a", 2, 1),
            ("d", 1, 10_000),
        ] {
            advance(Duration::from_secs(1)).await;
            store
                .append(log, index, vec![0; size].into(), usize::MAX, MINUTE)
                .await
                .unwrap();
        }
        for (log, entries) in [("a", 2), ("b", 0), ("c", 1), ("d", 1)] {
            assert_eq!(store.read(log, 1, 9).await.unwrap().len(), entries, "{log}");
        }
    }

    #[tokio::test]
    async fn empty_entries_and_logs_count_against_the_total_cap() {
        let store = MemoryStore::new().max_log_bytes(10_000);
        for index in 1..1000 {
            store
                .append(&index.to_string(), 1, Bytes::new(), 1, MINUTE)
                .await
                .unwrap();
        }
        assert!(store.0.logs.lock().table.len() < 30);
        for index in 1..1000 {
            store
                .append("long", index, Bytes::new(), 1, MINUTE)
                .await
                .unwrap();
        }
        let kept = store.read("long", 1, usize::MAX).await.unwrap();
        assert!(kept.len() < 110 && kept.last().unwrap().0 == 999);
    }

    #[tokio::test]
    async fn a_reader_far_behind_gets_a_prefix_and_then_the_end() {
        let store = MemoryStore::new();
        let messages = store.subscribe(&["a".into()]).await.unwrap();
        let message = Bytes::from(vec![0; 1 << 20]);
        for _ in 0..100 {
            store.publish("a", message.clone()).await.unwrap();
        }
        assert_eq!(messages.count().await, 32);
        let subscribers = store.0.subscribers.lock();
        assert!(subscribers.channels.is_empty() && subscribers.inboxes.is_empty());
    }
}
