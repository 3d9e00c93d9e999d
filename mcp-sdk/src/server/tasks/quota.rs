//! A caller's share of the stored tasks. A task counts from its creation until its result is
//! fetched or expires.
//!
//! Each replica counts only the tasks that it started. A caller must leave headroom in the whole
//! store in proportion to that count, so it cannot fill the store through several replicas either.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::handler::request_error::RequestError;
use crate::server::state::cluster::{Cluster, Signal};
use crate::server::state::task_eviction;
use mcp_store::StoreError;
use mcp_store::budget::{MemoryReservation, QuotaKey, Slot, SlotKind};

/// How often the lease of an unfetched result is read, in case `Signal::Fetched` was lost.
const POLL_INTERVAL: Duration = Duration::from_secs(60);

/// One task's part of its caller's share.
pub(super) struct TaskQuota {
    _slot: Slot,
    result_bytes: Mutex<MemoryReservation>,
}

impl TaskQuota {
    /// Admits a new task for `key`, and evicts fetched results if that is necessary.
    pub(super) async fn acquire(
        cluster: &Cluster,
        key: Option<QuotaKey>,
    ) -> Result<Self, RequestError> {
        let (budget, limit) = (&cluster.budget, cluster.limits.tasks);
        let slot = (budget.acquire_slot(SlotKind::Tasks, || key)).map_err(RequestError::busy)?;
        let mut result_bytes = budget.task_results().try_reserve(key, 1).map_err(|error| {
            RequestError::busy(format!(
                "too many task results have not been fetched: {error}"
            ))
        })?;
        result_bytes.resize(0);
        let headroom = slot.get_headroom();
        if let Some(max_count) = limit.checked_sub(1 + headroom)
            && task_eviction::evict_to_count(cluster, max_count).await?
        {
            return Ok(Self {
                _slot: slot,
                result_bytes: Mutex::new(result_bytes),
            });
        }
        Err(RequestError::busy(match headroom {
            0 => format!(
                "the server has {limit} tasks that are running or whose results have not been fetched (`Limits::tasks`)"
            ),
            _ => format!(
                "this caller holds its share of the server's {limit} tasks, running or not yet fetched (`Limits::caller_share`, `Limits::tasks`)"
            ),
        }))
    }

    /// Counts a result in the caller's share of a store in this process. Fails as a full store does,
    /// so that the result waits until the caller has fetched others.
    pub(super) fn reserve_result(&self, cluster: &Cluster, bytes: usize) -> Result<(), StoreError> {
        if cluster.store.is_shared() {
            return Ok(());
        }
        // The last result may exceed the share, so that `acquire` then rejects the caller's new tasks.
        let mut reservation = self.result_bytes.lock();
        reservation.try_grow_to(1).map_err(StoreError::full)?;
        reservation.resize(bytes);
        Ok(())
    }

    /// Awaits `runner`, and then holds the quota until the result of the task `id` is fetched.
    pub(super) fn hold_until_fetched<F: Future<Output = ()>>(
        self: Arc<Self>,
        cluster: &Arc<Cluster>,
        id: &str,
        runner: F,
    ) -> impl Future<Output = ()> + use<F> {
        let (id, fetched) = (Arc::<str>::from(id), Arc::new(Notify::new()));
        let watch = cluster.watch(Arc::clone(&id), {
            let fetched = Arc::clone(&fetched);
            move |signal| {
                let is_fetched = matches!(signal, Signal::Fetched);
                if is_fetched {
                    fetched.notify_one();
                }
                is_fetched
            }
        });
        let poll_interval = POLL_INTERVAL.min(cluster.limits.task_retention / 4);
        // An unfetched result must not keep a server alive, nor the memory of its runner.
        let (cluster, runner) = (Arc::downgrade(cluster), Box::pin(runner));
        async move {
            let _watch = watch;
            runner.await;
            let lease_key = task_eviction::format_unfetched_key(&id);
            while timeout(poll_interval, fetched.notified()).await.is_err()
                && let Some(cluster) = cluster.upgrade()
                && cluster.has_lease(&lease_key).await.unwrap_or(true)
            {}
            drop(self);
        }
    }
}
