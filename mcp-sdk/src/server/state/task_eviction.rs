//! Evicts fetched task results, for a new task under `Limits::tasks` or for a write to a full store.
//!
//! A task has one lease while it runs, and another until its result is fetched. A task with either
//! lease is pinned and is never evicted. The others are evicted oldest first.

use futures_util::TryFutureExt;
use futures_util::future::try_join_all;

use super::cluster::Cluster;
use mcp_store::{Kind, SURPLUS_BATCH, StoreError};

/// Bounds the work of one eviction. The next eviction continues where this one stopped.
const MAX_BATCHES: usize = 4;

/// The key of the lease that pins the result of the task `id` until it is fetched.
pub(crate) fn format_unfetched_key(id: &str) -> String {
    format!("{id}.unfetched")
}

/// Evicts tasks until `max_count` remain, or a whole batch is gone. Returns `false` if too many
/// are pinned.
pub(crate) async fn evict_to_count(
    cluster: &Cluster,
    max_count: usize,
) -> Result<bool, StoreError> {
    let excess = cluster.store.surplus(Kind::Task, max_count).await?.len();
    Ok(excess == 0 || evict(cluster, Amount::Tasks(excess)).await? >= excess)
}

/// Evicts results of about `bytes` in total. Returns whether it evicted any.
pub(crate) async fn evict_bytes(cluster: &Cluster, bytes: usize) -> Result<bool, StoreError> {
    Ok(evict(cluster, Amount::Bytes(bytes.max(1))).await? > 0)
}

/// Runs `write`, and again after an eviction for as long as the store is full and has a result to
/// evict.
pub(crate) async fn write_with_eviction<F>(
    cluster: &Cluster,
    write: impl Fn() -> F,
) -> Result<(), StoreError>
where
    F: Future<Output = Result<(), StoreError>>,
{
    // A full Redis can be far above its limit, so the amount doubles.
    let mut bytes = 64 * 1024_usize;
    loop {
        match write().await {
            Err(error) if error.is_full() && evict_bytes(cluster, bytes).await? => {
                bytes = bytes.saturating_mul(2);
            }
            result => return result,
        }
    }
}

#[derive(Clone, Copy)]
enum Amount {
    Tasks(usize),
    Bytes(usize),
}

/// Returns how much it evicted, in the unit of `amount`.
async fn evict(cluster: &Cluster, amount: Amount) -> Result<usize, StoreError> {
    let (store, retention) = (&cluster.store, cluster.limits.task_retention);
    let (Amount::Tasks(target) | Amount::Bytes(target)) = amount;
    let mut evicted = 0;
    for _ in 0..MAX_BATCHES {
        let oldest_ids = store.surplus(Kind::Task, 0).await?;
        let pin_states = try_join_all(oldest_ids.iter().map(|id| is_pinned(cluster, id))).await?;
        let mut pinned_ids = Vec::new();
        for (id, is_pinned) in oldest_ids.iter().zip(pin_states) {
            if is_pinned {
                pinned_ids.push(id.as_str());
                continue;
            }
            evicted += match amount {
                Amount::Tasks(_) => 1,
                Amount::Bytes(_) => {
                    (store.get(Kind::Task, id, None).await?).map_or(0, |record| record.len())
                }
            };
            store.delete(Kind::Task, id).await?;
            if evicted >= target {
                return Ok(evicted);
            }
        }
        if oldest_ids.len() < SURPLUS_BATCH {
            break;
        }
        // A store lists only one batch. A renewal moves these to the back of its expiry order.
        if pinned_ids.len() == SURPLUS_BATCH {
            let renew = |id| store.get(Kind::Task, id, Some(retention)).map_ok(drop);
            try_join_all(pinned_ids.into_iter().map(renew)).await?;
        }
    }
    Ok(evicted)
}

async fn is_pinned(cluster: &Cluster, id: &str) -> Result<bool, StoreError> {
    Ok(cluster.has_lease(id).await? || cluster.has_lease(&format_unfetched_key(id)).await?)
}
