//! Records, and the index that lists them by their expiry.
//!
//! On one primary, one script changes a record and its index. In a cluster a script can access one
//! slot, and fails on two keys while that slot migrates. There a record is changed alone, and its
//! index is partitioned and updated afterwards. The index only serves the limits: an entry that a
//! fault left behind is deleted like a record, and a missing entry is restored at the next renewal.

use std::time::Duration;

use futures_util::future::try_join_all;

use super::command::{COUNT, Command, INDEX, RECORD, SURPLUS};
use super::layout::{Layout, to_ttl_millis};
use super::manager::ConnectionManager;
use crate::{Bytes, Kind, SURPLUS_BATCH, StoreError};

pub(super) struct RecordTable<'a> {
    pub(super) manager: &'a std::sync::Arc<ConnectionManager>,
    pub(super) layout: &'a Layout,
    pub(super) kind: Kind,
}

impl RecordTable<'_> {
    fn build_script(&self, operation: &str, key: &str, ttl: Duration) -> Command {
        let mut keys = vec![self.layout.format_record_key(self.kind, key)];
        if !self.manager.is_cluster() {
            keys.push(self.layout.format_index_key(self.kind, key));
        }
        RECORD
            .with_keys(&keys)
            .arg(operation)
            .arg(key)
            .arg(to_ttl_millis(ttl))
    }

    /// Updates a cluster's index. Returns whether the entry to renew was missing.
    async fn update_index(&self, operation: &str, key: &str, ttl: Duration) -> bool {
        if !self.manager.is_cluster() {
            return false;
        }
        let script = INDEX.with_keys(&[self.layout.format_index_key(self.kind, key)]);
        let script = script.arg(operation).arg(key).arg(to_ttl_millis(ttl));
        matches!(self.manager.send(&script).await, Ok(0))
    }

    pub(super) async fn get(
        &self,
        key: &str,
        renew: Option<Duration>,
    ) -> Result<Option<Bytes>, StoreError> {
        let Some(ttl) = renew else {
            let get = Command::new("GET").arg(self.layout.format_record_key(self.kind, key));
            return self.manager.send(&get).await;
        };
        let script = self.build_script("renew", key, ttl);
        let (value, is_unindexed) = tokio::join!(
            self.manager.send(&script),
            self.update_index("renew", key, ttl)
        );
        if is_unindexed && matches!(value, Ok(Some(_))) {
            self.update_index("put", key, ttl).await;
        }
        value
    }

    pub(super) async fn put(
        &self,
        key: &str,
        value: &[u8],
        ttl: Duration,
    ) -> Result<(), StoreError> {
        let script = self.build_script("put", key, ttl).arg(value);
        self.manager.send::<()>(&script).await?;
        self.update_index("put", key, ttl).await;
        Ok(())
    }

    pub(super) async fn replace(
        &self,
        key: &str,
        old: &[u8],
        new: &[u8],
        ttl: Duration,
    ) -> Result<bool, StoreError> {
        let script = self.build_script("replace", key, ttl).arg(new).arg(old);
        let is_replaced = self.manager.send(&script).await?;
        if is_replaced {
            self.update_index("put", key, ttl).await;
        }
        Ok(is_replaced)
    }

    pub(super) async fn put_if_absent(
        &self,
        key: &str,
        value: &[u8],
        ttl: Duration,
    ) -> Result<bool, StoreError> {
        let script = self.build_script("create", key, ttl).arg(value);
        let is_created = self.manager.send(&script).await?;
        if is_created {
            self.update_index("put", key, ttl).await;
        }
        Ok(is_created)
    }

    pub(super) async fn delete(&self, key: &str) -> Result<(), StoreError> {
        self.manager
            .send::<()>(&self.build_script("delete", key, Duration::ZERO))
            .await?;
        if self.manager.is_cluster() {
            // This failure is not ignored, because `surplus` would return the entry forever.
            let unlist = Command::new("ZREM").arg(self.layout.format_index_key(self.kind, key));
            self.manager.send::<()>(&unlist.arg(key)).await?;
        }
        Ok(())
    }

    pub(super) async fn count(&self) -> Result<usize, StoreError> {
        let count = |part| async { self.manager.send::<usize>(&COUNT.with_keys(&[part])).await };
        let counts = try_join_all(
            self.layout
                .list_index_keys(self.kind)
                .into_iter()
                .map(count),
        );
        Ok(counts.await?.into_iter().sum())
    }

    pub(super) async fn surplus(&self, keep: usize) -> Result<Vec<String>, StoreError> {
        // Any partition may contain all of the excess.
        let (keep, max_keys) = match self.manager.is_cluster() {
            true => (
                0,
                self.count().await?.saturating_sub(keep).min(SURPLUS_BATCH),
            ),
            false => (keep, SURPLUS_BATCH),
        };
        if max_keys == 0 {
            return Ok(Vec::new());
        }
        let list_oldest = |part| async move {
            let script = SURPLUS.with_keys(&[part]).arg(keep).arg(max_keys);
            self.manager.send::<Vec<(String, f64)>>(&script).await
        };
        let parts = try_join_all(
            self.layout
                .list_index_keys(self.kind)
                .into_iter()
                .map(list_oldest),
        );
        let mut entries = parts.await?.concat();
        entries.sort_by(|left, right| left.1.total_cmp(&right.1));
        Ok(entries
            .into_iter()
            .take(max_keys)
            .map(|(key, _)| key)
            .collect())
    }
}
