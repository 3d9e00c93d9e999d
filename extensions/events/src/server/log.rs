//! The history of one event type, which every replica writes and reads.
//!
//! A store's log ignores an index that is not above its newest. Writers therefore need no shared
//! lock: each appends after the newest entry that it knows, reads back, and retries if another
//! writer was first.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use mcp_sdk::store::{Store, StoreError};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, watch};

use super::entry::{Entry, Position, StoredEvent};
use crate::{random, timestamp, wire};

const MAX_BATCH_ENTRIES: usize = 64;
/// A batch ends with the entry that reaches this size.
pub(super) const MAX_BATCH_BYTES: usize = 128 << 10;
/// A store limits a read by count and not by size, so this bounds the memory of reads in progress.
const MAX_CONCURRENT_READS: usize = 8;
const MAX_CACHED_ENTRIES: usize = 4096;
const MAX_CACHED_BYTES: usize = 1 << 20;
/// Each lost race is another replica's success, so only a store that drops appends reaches this.
const MAX_APPEND_ATTEMPTS: usize = 1000;

#[derive(Clone, Copy, Debug)]
pub(super) struct Retention {
    pub(super) bytes: usize,
    pub(super) time: Duration,
}

pub(super) struct Log {
    name: String,
    /// Locked while this replica appends or updates `cache`.
    update_lock: tokio::sync::Mutex<()>,
    cache: Mutex<TailCache>,
    read_permits: Semaphore,
    /// The entry count of the next read, adapted to the entry sizes of the previous one.
    read_limit: AtomicUsize,
    changed: watch::Sender<()>,
}

/// The newest entries, so that subscribers that are up to date cause no store reads.
#[derive(Default)]
struct TailCache {
    entries: VecDeque<Arc<Entry>>,
    bytes: usize,
}

#[derive(Default)]
pub(super) struct Batch {
    pub(super) entries: VecDeque<Arc<Entry>>,
    /// The stored size of the entries when the batch was read.
    pub(super) bytes: usize,
    pub(super) has_more: bool,
}

impl Batch {
    /// Adds `entry` and returns true, unless the batch is full.
    fn try_push(&mut self, entry: Arc<Entry>) -> bool {
        if self.bytes >= MAX_BATCH_BYTES || self.entries.len() == MAX_BATCH_ENTRIES {
            self.has_more = true;
            return false;
        }
        self.bytes += entry.size;
        self.entries.push_back(entry);
        true
    }
}

impl Log {
    pub(super) fn new(event: &str) -> Self {
        Self {
            name: format!("{}/log/{event}", wire::EXTENSION),
            update_lock: tokio::sync::Mutex::default(),
            cache: Mutex::default(),
            read_permits: Semaphore::new(MAX_CONCURRENT_READS),
            read_limit: AtomicUsize::new(MAX_BATCH_ENTRIES),
            changed: watch::Sender::default(),
        }
    }

    pub(super) fn watch_changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    pub(super) fn has_readers(&self) -> bool {
        self.changed.receiver_count() > 0
    }

    pub(super) fn wake_readers(&self) {
        self.changed.send_replace(());
    }

    /// The position after every event that has been emitted.
    pub(super) async fn get_head(
        &self,
        store: &dyn Store,
        retention: Retention,
    ) -> Result<Position, StoreError> {
        let _guard = self.update_lock.lock().await;
        self.find_or_create_head(store, retention).await
    }

    pub(super) async fn append(
        &self,
        store: &dyn Store,
        retention: Retention,
        event: &StoredEvent,
    ) -> Result<(), StoreError> {
        let _guard = self.update_lock.lock().await;
        let mut head = match self.get_cached_head() {
            Some(head) => head,
            None => self.find_or_create_head(store, retention).await?,
        };
        for _ in 0..MAX_APPEND_ATTEMPTS {
            let position = Position {
                index: head.index + 1,
                nonce: generate_nonce(),
            };
            let entry = Entry::encode(position.nonce, head.nonce, Some(event));
            store
                .append(
                    &self.name,
                    position.index,
                    entry.into(),
                    retention.bytes,
                    retention.time,
                )
                .await?;
            if self.update_cache(store, Some(position)).await? {
                return Ok(());
            }
            head = self.find_or_create_head(store, retention).await?;
        }
        Err(build_dropped_append_error())
    }

    /// Reads what other replicas have appended, and wakes the readers.
    pub(super) async fn refresh(&self, store: &dyn Store) -> Result<(), StoreError> {
        let _guard = self.update_lock.lock().await;
        self.update_cache(store, None).await.map(drop)
    }

    /// The entries after `position`, if it is in the cache. The cache can briefly lag the store.
    pub(super) fn read_cache(&self, position: Position) -> Option<Batch> {
        let entries = &self.cache.lock().entries;
        let offset = entries
            .binary_search_by_key(&position.index, |entry| entry.position.index)
            .ok()?;
        (entries[offset].position == position).then(|| {
            let mut batch = Batch::default();
            entries
                .range(offset + 1..)
                .all(|entry| batch.try_push(Arc::clone(entry)));
            batch
        })
    }

    /// The entries after `position`, or `None` if the stored log ends before it.
    pub(super) async fn read_store(
        &self,
        store: &dyn Store,
        position: Position,
    ) -> Result<Option<Batch>, StoreError> {
        let _permit = self.read_permits.acquire().await;
        let limit = self.read_limit.load(Relaxed);
        let stored = store.read(&self.name, position.index, limit).await?;
        let Some(max_entry_bytes) = stored.iter().map(|(_, bytes)| bytes.len()).max() else {
            return Ok(None);
        };
        // A read includes the entry at `position`, so it needs a second entry to make progress.
        let next_limit = MAX_BATCH_BYTES / max_entry_bytes.max(1) + 2;
        self.read_limit
            .store(next_limit.min(MAX_BATCH_ENTRIES), Relaxed);

        let mut batch = Batch {
            has_more: stored.len() == limit,
            ..Batch::default()
        };
        for (index, bytes) in &stored {
            let entry = Entry::decode(*index, bytes)?;
            if entry.position != position && !batch.try_push(Arc::new(entry)) {
                break;
            }
        }
        Ok(Some(batch))
    }

    async fn find_or_create_head(
        &self,
        store: &dyn Store,
        retention: Retention,
    ) -> Result<Position, StoreError> {
        self.update_cache(store, None).await?;
        if self.get_cached_head().is_none() {
            // The first index is from the clock, so that a recreated log starts above the cursors of
            // the lost one. It has whole seconds, so that racing replicas choose the same index.
            let index = (timestamp::now() / 1000) << 20;
            let first_entry = Entry::encode(generate_nonce(), 0, None);
            store
                .append(
                    &self.name,
                    index,
                    first_entry.into(),
                    retention.bytes,
                    retention.time,
                )
                .await?;
            self.update_cache(store, None).await?;
        }
        self.get_cached_head()
            .ok_or_else(build_dropped_append_error)
    }

    /// Reads to the end of the log, and returns whether the new entries include `expected`.
    async fn update_cache(
        &self,
        store: &dyn Store,
        expected: Option<Position>,
    ) -> Result<bool, StoreError> {
        let mut is_found = false;
        loop {
            let head = self.get_cached_head();
            let Some(batch) = self.read_store(store, head.unwrap_or_default()).await? else {
                if head.is_none() {
                    return Ok(is_found);
                }
                // The store has lost the end of the log, so read it again from the start.
                *self.cache.lock() = TailCache::default();
                self.wake_readers();
                continue;
            };
            is_found |= batch
                .entries
                .iter()
                .any(|entry| Some(entry.position) == expected);
            if !batch.entries.is_empty() {
                self.cache.lock().extend(batch.entries);
                self.wake_readers();
            }
            if !batch.has_more {
                return Ok(is_found);
            }
        }
    }

    fn get_cached_head(&self) -> Option<Position> {
        Some(self.cache.lock().entries.back()?.position)
    }
}

impl TailCache {
    fn extend(&mut self, entries: VecDeque<Arc<Entry>>) {
        for entry in entries {
            // The cache is searched by index, so its entries must be contiguous.
            if self
                .entries
                .back()
                .is_some_and(|last| last.position != entry.previous_position())
            {
                *self = Self::default();
            }
            self.bytes += entry.size;
            self.entries.push_back(entry);
        }
        while self.entries.len() > MAX_CACHED_ENTRIES
            || (self.bytes > MAX_CACHED_BYTES && self.entries.len() > 1)
        {
            self.bytes -= self.entries.pop_front().map_or(0, |oldest| oldest.size);
        }
    }
}

fn build_dropped_append_error() -> StoreError {
    StoreError::new("the store did not retain an entry that was appended to a log")
}

fn generate_nonce() -> u64 {
    u64::from_le_bytes(random::generate_bytes())
}
