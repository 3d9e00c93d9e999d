//! Moves webhook subscriptions from storage layout 1 to the extension records.
//!
//! In layout 1, each value is the only entry of a log: an 8-byte nonce and then the value, with the
//! value's version as the index. An empty value is a deletion. The values have the same formats and
//! sealing purposes as today's.
//!
//! During a rolling upgrade, a replica of the earlier release still writes subscriptions there. Such
//! a record is the subscriber's latest request, so it replaces any that was migrated before.

use std::time::Duration;

use bytes::Bytes;
use mcp_sdk::store::{Store, StoreError};

use super::record::{self, IndexEntry};
use super::storage::{Storage, Write};
use crate::wire;

const NONCE_BYTES: usize = 8;
/// Longer than an earlier release's writer takes between reading a version and writing the next.
const DELETION_TTL: Duration = Duration::from_secs(60);

/// A non-empty value of layout 1.
struct LogValue {
    log_name: String,
    version: u64,
    value: Bytes,
}

impl LogValue {
    async fn read(store: &dyn Store, kind: &str, key: &str) -> Result<Option<Self>, StoreError> {
        let log_name = format!("{}/{kind}/{key}", wire::EXTENSION);
        let (version, entry) = store.read(&log_name, 0, 1).await?.pop().unwrap_or_default();
        Ok((entry.len() > NONCE_BYTES).then(|| Self {
            log_name,
            version,
            value: entry.slice(NONCE_BYTES..),
        }))
    }

    /// The store ignores this if the value has changed since it was read. It is then migrated again.
    async fn delete(self, store: &dyn Store) -> Result<(), StoreError> {
        let entry = Bytes::from_static(&[0; NONCE_BYTES]);
        store
            .append(&self.log_name, self.version + 1, entry, 0, DELETION_TTL)
            .await
    }
}

/// Migrates the subscription `id`, and returns whether layout 1 had it. `owner` is the digest of
/// its principal.
pub(super) async fn migrate_subscription(
    store: &dyn Store,
    storage: &Storage,
    event: &str,
    id: &str,
    owner: &str,
) -> Result<bool, StoreError> {
    let Some(stored) = LogValue::read(store, "webhook", id).await? else {
        return Ok(false);
    };
    let Some(record) = storage.unseal_subscription(id, &stored.value)? else {
        return Ok(false);
    };
    let write = |_| Write::Put(Box::new(record.clone()));
    storage.update_subscription(id, write).await?;
    let entry = IndexEntry {
        id: id.to_owned(),
        generation: record.generation,
        owner: owner.to_owned(),
    };
    storage.add_to_index(event, &[entry]).await?;
    stored.delete(store).await?;
    Ok(true)
}

pub(super) async fn has_subscriptions(store: &dyn Store, event: &str) -> Result<bool, StoreError> {
    Ok(LogValue::read(store, "roster", event).await?.is_some())
}

/// Migrates every subscription of `event`.
pub(super) async fn migrate_event(
    store: &dyn Store,
    storage: &Storage,
    event: &str,
) -> Result<(), StoreError> {
    let Some(index) = LogValue::read(store, "roster", event).await? else {
        return Ok(());
    };
    let mut has_migrated = false;
    for entry in record::decode_index(&index.value)? {
        has_migrated |=
            migrate_subscription(store, storage, event, &entry.id, &entry.owner).await?;
    }
    // The index stays until a later pass confirms that every deletion took effect.
    if !has_migrated {
        index.delete(store).await?;
    }
    Ok(())
}

/// Whether layout 1 has the marker of a verified endpoint. It expires within a day.
pub(super) async fn is_verified(store: &dyn Store, digest: &str) -> Result<bool, StoreError> {
    Ok(LogValue::read(store, "verified", digest).await?.is_some())
}
