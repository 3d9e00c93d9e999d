//! Writes a stream's entries to its log asynchronously.
//!
//! The stream does not wait for a remote store. A task sends the entries that accumulate during one
//! round trip as the next batch, so latency does not limit throughput, and an unresponsive store
//! does not block the stream.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::watch;
use tokio::time::sleep;

use crate::runtime;
use crate::server::state::cluster::{Cluster, Signal};

const RETRY_INTERVAL: Duration = Duration::from_millis(500);
/// Bounds the time for which one request occupies the store.
const BATCH_ENTRIES: usize = 512;
const BATCH_BYTES: usize = 512 * 1024;

/// The replica of the client that has resumed, and the entry that it has reached.
pub(super) type ReaderPosition = watch::Receiver<Option<(String, u64)>>;

/// Entries in order, each with its index and its size.
#[derive(Default)]
pub(super) struct EntryQueue<T> {
    entries: VecDeque<(u64, usize, T)>,
    pub(super) bytes: usize,
}

impl<T> EntryQueue<T> {
    pub(super) fn push(&mut self, index: u64, size: usize, entry: T) {
        self.bytes += size;
        self.entries.push_back((index, size, entry));
    }

    pub(super) fn clear_through(&mut self, last: u64) {
        while let Some(&(index, size, _)) = self.entries.front()
            && index <= last
        {
            self.bytes -= size;
            self.entries.pop_front();
        }
    }
}

#[derive(Default)]
pub(super) struct WriterState {
    pub(super) backlog: EntryQueue<Bytes>,
    /// The last write failed because the store is full.
    pub(super) is_store_full: bool,
    is_writing: bool,
}

#[derive(Clone)]
struct Log {
    cluster: Arc<Cluster>,
    name: Arc<str>,
    reader: ReaderPosition,
    state: watch::Sender<WriterState>,
}

/// Dropping it discards the entries that are not yet written.
pub(super) struct LogWriter(Log);

impl Drop for LogWriter {
    fn drop(&mut self) {
        self.discard_through(u64::MAX);
    }
}

impl LogWriter {
    pub(super) fn new(cluster: Arc<Cluster>, name: Arc<str>, reader: ReaderPosition) -> Self {
        Self(Log {
            cluster,
            name,
            reader,
            state: watch::Sender::default(),
        })
    }

    pub(super) async fn push(&self, index: u64, entry: Bytes) {
        let (log, mut was_writing) = (&self.0, false);
        let (store, limits) = (&log.cluster.store, &log.cluster.limits);
        // A store in this process responds immediately, so no task is needed.
        if !store.is_shared() && !log.state.borrow().is_writing {
            let (max_bytes, ttl) = (limits.resume_bytes, limits.resume_time);
            if store
                .append(&log.name, index, entry.clone(), max_bytes, ttl)
                .await
                .is_ok()
            {
                return log.wake_reader().await;
            }
        }
        log.state.send_modify(|state| {
            state.backlog.push(index, entry.len(), entry);
            was_writing = std::mem::replace(&mut state.is_writing, true);
        });
        if !was_writing {
            tokio::spawn(runtime::boxed(log.clone().write()));
        }
    }

    /// Resolves once `predicate` passes.
    pub(super) async fn wait_until(&self, predicate: impl Fn(&WriterState) -> bool) {
        if !predicate(&self.0.state.borrow()) {
            let _ = self.0.state.subscribe().wait_for(predicate).await;
        }
    }

    /// Discards unwritten entries. That leaves a gap in the log, across which a resume fails.
    pub(super) fn discard_through(&self, index: u64) {
        let state = &self.0.state;
        state.send_modify(|state| state.backlog.clear_through(index));
    }
}

impl Log {
    async fn write(self) {
        let (store, limits) = (&self.cluster.store, &self.cluster.limits);
        while let batch = self.next_batch()
            && let Some(&(last, _)) = batch.last()
        {
            let appended =
                store.append_all(&self.name, batch, limits.resume_bytes, limits.resume_time);
            let error = appended.await.err();
            self.state.send_modify(|state| {
                state.is_store_full = error.as_ref().is_some_and(|error| error.is_full());
                if error.is_none() {
                    state.backlog.clear_through(last);
                }
            });
            match error {
                Some(_) => sleep(RETRY_INTERVAL).await,
                None => self.wake_reader().await,
            }
        }
    }

    /// An empty batch ends the writer task, and the next entry starts another.
    fn next_batch(&self) -> Vec<(u64, Bytes)> {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        self.state.send_if_modified(|state| {
            for (index, size, entry) in state.backlog.entries.iter().take(BATCH_ENTRIES) {
                if bytes > BATCH_BYTES {
                    break;
                }
                bytes += size;
                batch.push((*index, entry.clone()));
            }
            state.is_writing = !batch.is_empty();
            false
        });
        batch
    }

    async fn wake_reader(&self) {
        let reader = self.reader.borrow().clone();
        if let Some((replica, _)) = reader {
            // This only reduces latency, since the reader also polls.
            let _ = self
                .cluster
                .send(&replica, &self.name, Signal::RecordChanged)
                .await;
        }
    }
}
