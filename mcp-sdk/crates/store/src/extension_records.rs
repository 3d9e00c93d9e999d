//! Namespaced records with compare-and-swap, for extension crates.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::{Bytes, Kind, Store, StoreError};

/// The first byte of each stored value. An empty value is a tombstone, which lets a conditional
/// delete be a [`Store::replace`].
const FORMAT: u8 = 1;

/// An extension's records in the server's [`Store`], shared by all replicas.
///
/// A record ends only by its TTL or by deletion: it is never evicted for other work. A write that
/// does not fit fails with an error for which [`StoreError::is_full`] is true. Get this from
/// `ServerHandle::records`.
///
/// ```
/// # mod mcp_sdk { pub use mcp_store as store; }
/// use std::time::Duration;
/// use mcp_sdk::store::{ExtensionRecords, StoreError};
///
/// /// Returns whether this replica is the one that runs `job` today.
/// async fn claim_job(records: &ExtensionRecords, job: &str) -> Result<bool, StoreError> {
///     let ttl = Duration::from_secs(24 * 3600);
///     records.compare_and_swap(job, None, Some(b"claimed"), ttl).await
/// }
/// ```
#[derive(Clone)]
pub struct ExtensionRecords {
    store: Arc<dyn Store>,
    namespace: Arc<str>,
}

impl ExtensionRecords {
    /// The records of `namespace`, which should be the extension's id. Namespaces never overlap.
    pub fn new(store: Arc<dyn Store>, namespace: &str) -> Self {
        let namespace = namespace.into();
        Self { store, namespace }
    }

    /// Reads a record.
    ///
    /// # Errors
    ///
    /// Like every method here, if the store fails.
    pub async fn get(&self, key: &str) -> Result<Option<Bytes>, StoreError> {
        let key = self.qualify_key(key);
        decode_value(self.store.get(Kind::Extension, &key, None).await?)
    }

    /// Reads a record, which then expires after `ttl`.
    pub async fn get_and_renew(
        &self,
        key: &str,
        ttl: Duration,
    ) -> Result<Option<Bytes>, StoreError> {
        let key = self.qualify_key(key);
        decode_value(self.store.get(Kind::Extension, &key, Some(ttl)).await?)
    }

    /// Creates or overwrites a record, which expires after `ttl`.
    pub async fn put(&self, key: &str, value: &[u8], ttl: Duration) -> Result<(), StoreError> {
        let (key, value) = (self.qualify_key(key), encode_value(value));
        self.store.put(Kind::Extension, &key, value, ttl).await
    }

    /// Atomically sets the record to `new`, with `ttl`, if it is currently `expected`. Returns
    /// whether it did. `None` stands for an absent record, so this also creates and deletes.
    pub async fn compare_and_swap(
        &self,
        key: &str,
        expected: Option<&[u8]>,
        new: Option<&[u8]>,
        ttl: Duration,
    ) -> Result<bool, StoreError> {
        let (store, stored_key) = (&self.store, self.qualify_key(key));
        let replace = |old, new, ttl| store.replace(Kind::Extension, &stored_key, old, new, ttl);
        match (expected.map(encode_value), new.map(encode_value)) {
            (Some(old), Some(new)) => replace(old, new, ttl).await,
            (Some(old), None) => replace(old, Bytes::new(), Duration::ZERO).await,
            (None, None) => Ok(self.get(key).await?.is_none()),
            (None, Some(new)) => loop {
                let create = store.put_if_absent(Kind::Extension, &stored_key, new.clone(), ttl);
                if create.await? || replace(Bytes::new(), new.clone(), ttl).await? {
                    return Ok(true);
                }
                // Otherwise a tombstone expired between the two writes.
                if self.get(key).await?.is_some() {
                    return Ok(false);
                }
            },
        }
    }

    /// Removes a record. A missing record is not an error.
    pub async fn delete(&self, key: &str) -> Result<(), StoreError> {
        let key = self.qualify_key(key);
        self.store.delete(Kind::Extension, &key).await
    }

    /// The length prefix keeps the pair (`a`, `b:c`) distinct from (`a:b`, `c`).
    fn qualify_key(&self, key: &str) -> String {
        format!("{}:{}:{key}", self.namespace.len(), self.namespace)
    }
}

impl fmt::Debug for ExtensionRecords {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExtensionRecords")
            .field("namespace", &self.namespace)
            .finish_non_exhaustive()
    }
}

fn encode_value(value: &[u8]) -> Bytes {
    [&[FORMAT], value].concat().into()
}

fn decode_value(stored: Option<Bytes>) -> Result<Option<Bytes>, StoreError> {
    let stored = stored.unwrap_or_default();
    match stored.first() {
        None => Ok(None),
        Some(&FORMAT) => Ok(Some(stored.slice(1..))),
        Some(format) => Err(StoreError::new(format!(
            "an extension record has format {format}; this release reads format {FORMAT}"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::MemoryStore;

    const TTL: Duration = Duration::from_secs(60);

    #[tokio::test]
    async fn a_record_of_format_1_opens_in_its_own_namespace_only() {
        let store = Arc::new(MemoryStore::new());
        let write = store.put(Kind::Extension, "1:a:b:c", "\x01value".into(), TTL);
        write.await.unwrap();
        let records = ExtensionRecords::new(store.clone(), "a");
        assert_eq!(records.get("b:c").await.unwrap().unwrap(), "value");
        let other_records = ExtensionRecords::new(store, "a:b");
        assert_eq!(other_records.get("c").await.unwrap(), None);
    }

    #[tokio::test]
    async fn compare_and_swap_creates_replaces_and_deletes() {
        let records = ExtensionRecords::new(Arc::new(MemoryStore::new()), "test");
        let (empty, other) = (Some(&b""[..]), Some(&b"other"[..]));
        for (expected, new, is_swapped) in [
            (empty, other, false),
            (None, empty, true),
            (None, other, false),
            (other, None, false),
            (empty, other, true),
            (other, None, true),
            (None, None, true),
            (None, other, true),
        ] {
            let swap = records.compare_and_swap("key", expected, new, TTL);
            assert_eq!(swap.await.unwrap(), is_swapped, "{expected:?} to {new:?}");
        }
    }

    #[tokio::test]
    async fn a_full_store_rejects_a_new_record_and_evicts_none() {
        let store = MemoryStore::new().max_record_bytes(10_000);
        let records = ExtensionRecords::new(Arc::new(store), "test");
        let mut record_count = 0;
        let error = loop {
            match records.put(&record_count.to_string(), b"x", TTL).await {
                Ok(()) if record_count < 100 => record_count += 1,
                result => break result.unwrap_err(),
            }
        };
        assert!(error.is_full());
        assert!(records.get("0").await.unwrap().is_some());
    }
}
