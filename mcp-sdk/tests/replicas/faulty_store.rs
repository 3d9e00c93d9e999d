//! One replica's view of a shared store. It counts operations and can simulate an outage.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::StreamExt;
use mcp_sdk::store::{BoxStream, Bytes, Kind, MemoryStore, Store, StoreError, StoreFuture};
use tokio::sync::watch;

/// Its heartbeat is not counted, since no request causes it.
const DEPLOYMENT_LEASE: &str = "deployment";

#[derive(Clone)]
pub(crate) struct FaultyStore {
    memory: MemoryStore,
    is_down: watch::Sender<bool>,
    is_dropping: Arc<AtomicBool>,
    drops_replacements: Arc<AtomicBool>,
    operations: Arc<AtomicUsize>,
    leases: Arc<Mutex<BTreeSet<String>>>,
}

impl FaultyStore {
    pub(crate) fn new(memory: MemoryStore) -> Self {
        Self {
            memory,
            is_down: watch::Sender::new(false),
            is_dropping: Arc::default(),
            drops_replacements: Arc::default(),
            operations: Arc::default(),
            leases: Arc::default(),
        }
    }

    pub(crate) fn get_operation_count(&self) -> usize {
        self.operations.load(SeqCst)
    }

    pub(crate) fn set_down(&self, is_down: bool) {
        self.is_down.send_replace(is_down);
    }

    /// Acknowledges log entries and messages but drops them, like a primary that is about to fail.
    pub(crate) fn set_dropping(&self, is_dropping: bool) {
        self.is_dropping.store(is_dropping, SeqCst);
    }

    pub(crate) fn set_dropping_replacements(&self) {
        self.drops_replacements.store(true, SeqCst);
    }

    pub(crate) async fn expire_leases(&self) {
        let leases = self.leases.lock().unwrap().clone();
        for key in leases {
            self.memory.delete(Kind::Lease, &key).await.unwrap();
        }
    }

    fn run<'a, T>(
        &'a self,
        operation: impl FnOnce(&'a MemoryStore) -> StoreFuture<'a, T> + Send + 'a,
    ) -> StoreFuture<'a, T> {
        self.operations.fetch_add(1, SeqCst);
        Box::pin(async move {
            // A remote store never responds immediately.
            tokio::task::yield_now().await;
            if *self.is_down.borrow() {
                return Err(StoreError::new("the store is down"));
            }
            operation(&self.memory).await
        })
    }
}

impl Store for FaultyStore {
    fn get<'a>(
        &'a self,
        kind: Kind,
        key: &'a str,
        renew: Option<Duration>,
    ) -> StoreFuture<'a, Option<Bytes>> {
        if key == DEPLOYMENT_LEASE {
            return self.memory.get(kind, key, renew);
        }
        self.run(move |memory| memory.get(kind, key, renew))
    }

    fn put<'a>(
        &'a self,
        kind: Kind,
        key: &'a str,
        value: Bytes,
        ttl: Duration,
    ) -> StoreFuture<'a, ()> {
        if key == DEPLOYMENT_LEASE {
            return self.memory.put(kind, key, value, ttl);
        }
        if kind == Kind::Lease {
            self.leases.lock().unwrap().insert(key.to_owned());
        }
        self.run(move |memory| memory.put(kind, key, value, ttl))
    }

    fn put_if_absent<'a>(
        &'a self,
        kind: Kind,
        key: &'a str,
        value: Bytes,
        ttl: Duration,
    ) -> StoreFuture<'a, bool> {
        if key == DEPLOYMENT_LEASE {
            return self.memory.put_if_absent(kind, key, value, ttl);
        }
        self.run(move |memory| memory.put_if_absent(kind, key, value, ttl))
    }

    fn replace<'a>(
        &'a self,
        kind: Kind,
        key: &'a str,
        old: Bytes,
        new: Bytes,
        ttl: Duration,
    ) -> StoreFuture<'a, bool> {
        if self.drops_replacements.load(SeqCst) {
            return Box::pin(async { Ok(true) });
        }
        self.run(move |memory| memory.replace(kind, key, old, new, ttl))
    }

    fn delete<'a>(&'a self, kind: Kind, key: &'a str) -> StoreFuture<'a, ()> {
        self.run(move |memory| memory.delete(kind, key))
    }

    fn surplus(&self, kind: Kind, keep: usize) -> StoreFuture<'_, Vec<String>> {
        self.run(move |memory| memory.surplus(kind, keep))
    }

    fn append<'a>(
        &'a self,
        log: &'a str,
        index: u64,
        entry: Bytes,
        max_bytes: usize,
        ttl: Duration,
    ) -> StoreFuture<'a, ()> {
        if self.is_dropping.load(SeqCst) {
            return Box::pin(async { Ok(()) });
        }
        self.run(move |memory| memory.append(log, index, entry, max_bytes, ttl))
    }

    fn read<'a>(
        &'a self,
        log: &'a str,
        from: u64,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(u64, Bytes)>> {
        self.run(move |memory| memory.read(log, from, limit))
    }

    fn publish<'a>(&'a self, channel: &'a str, message: Bytes) -> StoreFuture<'a, bool> {
        if self.is_dropping.load(SeqCst) {
            return Box::pin(async { Ok(true) });
        }
        self.run(move |memory| memory.publish(channel, message))
    }

    fn subscribe<'a>(
        &'a self,
        channels: &'a [String],
    ) -> StoreFuture<'a, BoxStream<'static, Bytes>> {
        Box::pin(async move {
            let mut is_down = self.is_down.subscribe();
            let messages = self.run(|memory| memory.subscribe(channels)).await?;
            let broken = async move { _ = is_down.changed().await };
            Ok(messages.take_until(broken).boxed())
        })
    }
}
