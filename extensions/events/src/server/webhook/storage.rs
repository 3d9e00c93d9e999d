//! The webhook state in the store's extension records, which are never evicted.
//!
//! | Key | Value |
//! | --- | --- |
//! | `webhook/ID` | A sealed [`Record`], or an empty tombstone after its removal |
//! | `roster/EVENT` | The index of the event's subscriptions |
//! | `lease/EVENT` | The id of the supervisor that sends the event's webhooks |
//! | `verified/DIGEST` | A marker for a principal and a URL that passed the challenge |

use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use mcp_sdk::server::ServerHandle;
use mcp_sdk::store::{ExtensionRecords, StoreError};
use tokio::time::Instant;

use super::record::{self, IndexEntry, Record};
use crate::server::registry::Runtime;
use crate::wire;

/// A tombstone distinguishes a removed subscription from one that the store lost.
const TOMBSTONE_TTL: Duration = Duration::from_secs(120);
/// A refresh does not write the index, so it must outlive any sequence of refreshes.
const INDEX_TTL: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
const VERIFICATION_TTL: Duration = Duration::from_secs(24 * 3600);
const CONFLICT_BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(1))
    .with_max_delay(Duration::from_millis(100))
    .with_max_times(50)
    .with_jitter();

/// The outcome of a change to a subscription.
pub(super) enum Write {
    Nothing,
    Put(Box<Record>),
    Delete,
}

/// A new value and its TTL, or `None` to leave the record unchanged.
type Replacement = Option<(Vec<u8>, Duration)>;

/// A subscription as it was in the store at `read_at`.
#[derive(Clone)]
pub(super) struct Snapshot {
    pub(super) record: Record,
    pub(super) read_at: Instant,
}

#[derive(Clone)]
pub(super) struct Storage {
    server: ServerHandle,
    records: ExtensionRecords,
}

impl Storage {
    pub(super) fn new(runtime: &Runtime) -> Self {
        Self {
            server: runtime.server.clone(),
            records: ExtensionRecords::new(Arc::clone(&runtime.store), wire::EXTENSION),
        }
    }

    /// Returns `None` for a subscription that is absent, removed or expired.
    pub(super) async fn get_subscription(&self, id: &str) -> Result<Option<Record>, StoreError> {
        let sealed = self.records.get(&format!("webhook/{id}")).await?;
        self.unseal_subscription(id, &sealed.unwrap_or_default())
    }

    /// Like [`get_subscription`](Self::get_subscription), but first stores `snapshot` again if
    /// the store has lost the subscription before its expiry.
    pub(super) async fn get_or_restore_subscription(
        &self,
        id: &str,
        snapshot: &Snapshot,
    ) -> Result<Option<Record>, StoreError> {
        let key = format!("webhook/{id}");
        if let Some(sealed) = self.records.get(&key).await? {
            return self.unseal_subscription(id, &sealed);
        }
        // After an older snapshot, the tombstone of a removal may have expired.
        if snapshot.read_at.elapsed() < TOMBSTONE_TTL && !snapshot.record.time_to_expiry().is_zero()
        {
            tracing::warn!(
                subscription = id,
                "restoring a webhook subscription that the store lost"
            );
            let (sealed, ttl) = self.seal_subscription(id, &snapshot.record)?;
            self.records
                .compare_and_swap(&key, None, Some(&sealed), ttl)
                .await?;
        }
        self.get_subscription(id).await
    }

    /// Applies `change` to the live subscription. It runs again after a conflicting write.
    pub(super) async fn update_subscription(
        &self,
        id: &str,
        mut change: impl FnMut(Option<Record>) -> Write,
    ) -> Result<(), StoreError> {
        self.update_value(&format!("webhook/{id}"), |sealed| {
            Ok(match change(self.unseal_subscription(id, sealed)?) {
                Write::Nothing => None,
                Write::Delete => Some((Vec::new(), TOMBSTONE_TTL)),
                Write::Put(record) => Some(self.seal_subscription(id, &record)?),
            })
        })
        .await
    }

    fn seal_subscription(
        &self,
        id: &str,
        record: &Record,
    ) -> Result<(Vec<u8>, Duration), StoreError> {
        let json = serde_json::to_vec(record).map_err(StoreError::new)?;
        let sealed = self.server.seal(&format_seal_purpose(id), &json);
        let sealed = sealed.ok_or_else(|| StoreError::new("cannot seal a webhook subscription"))?;
        Ok((sealed.into_bytes(), record.time_to_expiry() + TOMBSTONE_TTL))
    }

    /// A record that no key of the ring opens counts as removed. The next refresh recreates it.
    pub(super) fn unseal_subscription(
        &self,
        id: &str,
        sealed: &[u8],
    ) -> Result<Option<Record>, StoreError> {
        let sealed = str::from_utf8(sealed).unwrap_or_default();
        let Some(json) = self.server.open(&format_seal_purpose(id), sealed) else {
            return Ok(None);
        };
        Ok(Some(Record::decode(&json)?).filter(|record| !record.time_to_expiry().is_zero()))
    }

    pub(super) async fn get_index(&self, event: &str) -> Result<Vec<IndexEntry>, StoreError> {
        let stored = self.records.get(&format!("roster/{event}")).await?;
        record::decode_index(&stored.unwrap_or_default())
    }

    /// Stores the entries as `change` leaves them, if it returns true.
    pub(super) async fn update_index(
        &self,
        event: &str,
        mut change: impl FnMut(&mut Vec<IndexEntry>) -> bool,
    ) -> Result<(), StoreError> {
        self.update_value(&format!("roster/{event}"), |stored| {
            let mut entries = record::decode_index(stored)?;
            if !change(&mut entries) {
                return Ok(None);
            }
            Ok(Some((record::encode_index(entries)?, INDEX_TTL)))
        })
        .await
    }

    /// Adds subscriptions that were already granted, so no limit applies.
    pub(super) async fn add_to_index(
        &self,
        event: &str,
        additions: &[IndexEntry],
    ) -> Result<(), StoreError> {
        self.update_index(event, |entries| {
            let previous_count = entries.len();
            for entry in additions {
                if !entries.contains(entry) {
                    entries.push(entry.clone());
                }
            }
            entries.len() > previous_count
        })
        .await
    }

    pub(super) async fn remove_from_index(
        &self,
        event: &str,
        generation: &str,
    ) -> Result<(), StoreError> {
        self.update_index(event, |entries| {
            let index = entries
                .iter()
                .position(|entry| entry.generation == generation);
            index.map(|index| entries.swap_remove(index)).is_some()
        })
        .await
    }

    /// Renews the lease of `holder`, or acquires a free one if `may_acquire`. Returns whether
    /// `holder` has the lease for `ttl` from now.
    pub(super) async fn renew_lease(
        &self,
        event: &str,
        holder: &str,
        may_acquire: bool,
        ttl: Duration,
    ) -> Result<bool, StoreError> {
        let (key, holder) = (format!("lease/{event}"), holder.as_bytes());
        let current = self.records.get(&key).await?;
        let current = current.as_deref();
        Ok(current.map_or(may_acquire, |current| current == holder)
            && self
                .records
                .compare_and_swap(&key, current, Some(holder), ttl)
                .await?)
    }

    pub(super) async fn is_verified(&self, digest: &str) -> Result<bool, StoreError> {
        Ok(self
            .records
            .get(&format!("verified/{digest}"))
            .await?
            .is_some())
    }

    pub(super) async fn set_verified(&self, digest: &str) -> Result<(), StoreError> {
        self.records
            .put(&format!("verified/{digest}"), b"1", VERIFICATION_TTL)
            .await
    }

    /// Retries a compare-and-swap until no other writer intervenes. `change` receives an empty
    /// slice for an absent record.
    async fn update_value(
        &self,
        key: &str,
        mut change: impl FnMut(&[u8]) -> Result<Replacement, StoreError>,
    ) -> Result<(), StoreError> {
        for delay in CONFLICT_BACKOFF.build() {
            let current = self.records.get(key).await?;
            let Some((value, ttl)) = change(current.as_deref().unwrap_or_default())? else {
                return Ok(());
            };
            if self
                .records
                .compare_and_swap(key, current.as_deref(), Some(&value), ttl)
                .await?
            {
                return Ok(());
            }
            tokio::time::sleep(delay).await;
        }
        Err(StoreError::new(format!(
            "too many concurrent writes to `{key}`"
        )))
    }
}

fn format_seal_purpose(id: &str) -> String {
    format!("{} {id}", wire::EXTENSION)
}
