//! The storage of `mcp-sdk`: the [`Store`] trait with its contract and its two implementations, and
//! the resource budget that the default store shares with the server.
//!
//! `mcp_sdk::store` and `mcp_sdk::server` re-export the public items.

#![allow(missing_docs, reason = "only what `mcp-sdk` re-exports is public API")]

pub mod budget;
pub mod contract;
mod extension_records;
mod inbox;
mod memory;
#[cfg(feature = "redis")]
mod redis;

use std::error::Error;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::pin::Pin;
use std::time::Duration;

pub use bytes::Bytes;
pub use futures_util::stream::BoxStream;

pub use self::extension_records::ExtensionRecords;
pub use self::memory::{MemoryStore, create_default_store};
#[cfg(feature = "redis")]
pub use self::redis::RedisStore;
#[cfg(all(fuzzing, feature = "redis"))]
pub use self::redis::fuzzing::redis_url;

/// The maximum number of keys that one call of [`Store::surplus`] returns.
pub const SURPLUS_BATCH: usize = 64;

/// A key space. The same key names different records under different kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// A session of the revisions that have `initialize`.
    Session,
    /// A call that outlives its connection.
    Task,
    /// A short-lived marker that a replica or some of its work is alive.
    Lease,
    /// A record of an extension, written through [`ExtensionRecords`]. It must never be evicted.
    Extension,
}

impl Kind {
    /// A lowercase ASCII name that never changes, suitable for a key prefix or a table name.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Session => "session",
            Self::Task => "task",
            Self::Lease => "lease",
            Self::Extension => "extension",
        }
    }
}

/// What every operation of a [`Store`] returns.
pub type StoreFuture<'a, T> = Pin<Box<dyn Future<Output = Result<T, StoreError>> + Send + 'a>>;

/// Expiring records, bounded logs and messages between replicas.
///
/// Values are opaque bytes, and keys, log names and channel names are any text. Each operation is
/// atomic. An engine that is unavailable must fail promptly with a [`StoreError`]: the server
/// trusts `None`, `false` and an empty list, and tells clients that their session has ended.
pub trait Store: Send + Sync + 'static {
    /// Reads a live record. With `renew`, the record then expires that long from now.
    ///
    /// Every call in a session makes this request, so it should take one round trip.
    fn get<'a>(
        &'a self,
        kind: Kind,
        key: &'a str,
        renew: Option<Duration>,
    ) -> StoreFuture<'a, Option<Bytes>>;

    /// Creates or overwrites a record, which expires after `ttl`.
    fn put<'a>(
        &'a self,
        kind: Kind,
        key: &'a str,
        value: Bytes,
        ttl: Duration,
    ) -> StoreFuture<'a, ()>;

    /// Writes `new` and `ttl` only if the record is live and equals `old`. Returns whether it did.
    /// A full store should still accept a value that grows by at most 16 bytes, so that a task can
    /// be cancelled.
    fn replace<'a>(
        &'a self,
        kind: Kind,
        key: &'a str,
        old: Bytes,
        new: Bytes,
        ttl: Duration,
    ) -> StoreFuture<'a, bool>;

    /// Creates a record only if no live one has its key. Returns whether it did.
    ///
    /// The default excludes concurrent calls with a lock that it keeps in a log, and takes six round
    /// trips. Override it if the engine has a conditional insert.
    fn put_if_absent<'a>(
        &'a self,
        kind: Kind,
        key: &'a str,
        value: Bytes,
        ttl: Duration,
    ) -> StoreFuture<'a, bool> {
        Box::pin(async move {
            let lock = format!("lock.{}.{key}", kind.as_str());
            let index = acquire_log_lock(self, &lock).await?;
            let is_absent = self.get(kind, key, None).await?.is_none();
            if is_absent {
                self.put(kind, key, value, ttl).await?;
            }
            // If the release fails, the lock expires.
            let _ = (self.append(&lock, index + 1, Bytes::new(), 0, LOCK_TTL)).await;
            Ok(is_absent)
        })
    }

    /// Removes a record. A missing one is not an error.
    fn delete<'a>(&'a self, kind: Kind, key: &'a str) -> StoreFuture<'a, ()>;

    /// The keys of the live records in excess of `keep`: nearest to expiry first, and at most 64.
    ///
    /// It removes nothing, and should be cheap when there is no excess.
    fn surplus(&self, kind: Kind, keep: usize) -> StoreFuture<'_, Vec<String>>;

    /// The number of live records, for metrics. The default returns `None`, for unknown.
    fn count(&self, kind: Kind) -> StoreFuture<'_, Option<usize>> {
        let _ = kind;
        Box::pin(async { Ok(None) })
    }

    /// Adds an entry to a log, which then expires as a whole after `ttl`.
    ///
    /// Indexes increase from 1. An index that is not above the newest one changes nothing, so a
    /// retry is safe. The oldest entries are dropped while the total length exceeds `max_bytes`,
    /// but the newest is always kept.
    fn append<'a>(
        &'a self,
        log: &'a str,
        index: u64,
        entry: Bytes,
        max_bytes: usize,
        ttl: Duration,
    ) -> StoreFuture<'a, ()>;

    /// Equivalent to [`append`](Self::append) for each of `entries`, in order. After a failure, a
    /// prefix of them may have been added. The server writes its event logs with this method.
    ///
    /// The default makes one request for each. Across a network, send them together, or a stream's
    /// log grows by only one entry in each round trip.
    fn append_all<'a>(
        &'a self,
        log: &'a str,
        entries: Vec<(u64, Bytes)>,
        max_bytes: usize,
        ttl: Duration,
    ) -> StoreFuture<'a, ()> {
        Box::pin(async move {
            for (index, entry) in entries {
                self.append(log, index, entry, max_bytes, ttl).await?;
            }
            Ok(())
        })
    }

    /// Up to `limit` retained entries whose index is `from` or above, in order. An unknown or
    /// expired log is empty.
    fn read<'a>(
        &'a self,
        log: &'a str,
        from: u64,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(u64, Bytes)>>;

    /// Sends a message to the channel's current subscribers. Returns whether there was one.
    fn publish<'a>(&'a self, channel: &'a str, message: Bytes) -> StoreFuture<'a, bool>;

    /// The messages published on any of `channels` after this returns, in order.
    ///
    /// The stream must end whenever a message may have been lost: when the connection breaks or
    /// becomes unresponsive, or the reader is far behind. The server then subscribes again.
    /// Dropping the stream unsubscribes.
    fn subscribe<'a>(
        &'a self,
        channels: &'a [String],
    ) -> StoreFuture<'a, BoxStream<'static, Bytes>>;

    /// Whether other processes see what is stored here.
    fn is_shared(&self) -> bool {
        true
    }
}

/// How long the lock of a process that has died blocks [`Store::put_if_absent`].
const LOCK_TTL: Duration = Duration::from_secs(10);

/// Acquires a lock that is held while the newest entry of the log `name` is not empty. Of concurrent
/// appends with one index, only the first takes effect. Returns the index of the holder's entry.
async fn acquire_log_lock<S: Store + ?Sized>(store: &S, name: &str) -> Result<u64, StoreError> {
    let token = Bytes::from(RandomState::new().hash_one(name).to_string());
    loop {
        let (index, holder) = store.read(name, 0, 2).await?.pop().unwrap_or_default();
        if holder == token {
            return Ok(index);
        } else if holder.is_empty() {
            (store.append(name, index + 1, token.clone(), 0, LOCK_TTL)).await?;
        } else {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
}

/// A store operation failed. A write that fails may still have taken effect.
#[derive(Debug)]
pub struct StoreError {
    cause: Box<dyn Error + Send + Sync>,
    is_full: bool,
}

impl StoreError {
    /// Wraps a message or an engine's error. It is logged, so it must contain no secret.
    pub fn new(cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        let (cause, is_full) = (cause.into(), false);
        Self { cause, is_full }
    }

    /// A write was rejected because the store is out of capacity. The server does not treat this as
    /// an outage: it continues to read, and tells the caller that the store is full.
    pub fn full(cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        let (cause, is_full) = (cause.into(), true);
        Self { cause, is_full }
    }

    /// Whether this was created by [`full`](Self::full).
    pub fn is_full(&self) -> bool {
        self.is_full
    }
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(f)
    }
}

impl Error for StoreError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.cause.source()
    }
}
