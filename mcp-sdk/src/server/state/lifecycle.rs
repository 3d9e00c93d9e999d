//! Counts the running calls and open streams, and drains them at shutdown.

use std::io;
use std::pin::pin;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use super::cluster::Cluster;
use super::deployment::ClaimedStore;
use super::seal::KeyRing;
use crate::telemetry;
use mcp_store::Store;
use mcp_store::budget::{Slot, SlotKind};

/// How long unsent output may delay a drain past its deadline.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub(crate) enum Phase {
    #[default]
    Serving,
    /// Not ready, but serving until the calls that were running have ended. Their callers may still
    /// need to reach this replica, and a load balancer needs time to notice.
    Draining,
    /// The listener and the open streams close.
    Closing,
}

#[derive(Clone, Copy)]
enum Counter {
    EarlyCalls,
    /// Calls that started during the drain.
    LateCalls,
    Streams,
}

impl Counter {
    fn get_gauge_name(self) -> &'static str {
        match self {
            Self::EarlyCalls | Self::LateCalls => "mcp.server.running_calls",
            Self::Streams => "mcp.server.open_streams",
        }
    }
}

#[derive(Default)]
pub(crate) struct Lifecycle {
    phase: watch::Sender<Phase>,
    draining_since: OnceLock<Instant>,
    counts: [AtomicUsize; 3],
    ended: Notify,
    /// Set if the server has a shared store.
    claimed_store: OnceLock<Arc<ClaimedStore>>,
}

/// Counts as one running call or open stream until it is dropped.
pub(crate) struct Permit {
    lifecycle: Arc<Lifecycle>,
    counter: Counter,
    slot: Option<Slot>,
}

impl Permit {
    /// Takes the slot out, for a holder that a drain need not wait for.
    pub(crate) fn take_slot(&mut self) -> Option<Slot> {
        self.slot.take()
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        telemetry::add_to_gauge(self.counter.get_gauge_name(), -1.0);
        if self.lifecycle.counts[self.counter as usize].fetch_sub(1, SeqCst) == 1
            && self.lifecycle.is_draining()
        {
            self.lifecycle.ended.notify_waiters();
        }
    }
}

impl Lifecycle {
    fn count(&self, counter: Counter) -> usize {
        self.counts[counter as usize].load(SeqCst)
    }

    fn count_calls(&self) -> usize {
        self.count(Counter::EarlyCalls) + self.count(Counter::LateCalls)
    }

    pub(crate) fn create_permit(self: &Arc<Self>, slot: Slot) -> Permit {
        let counter = match slot.kind {
            SlotKind::Streams => Counter::Streams,
            _ if self.is_draining() => Counter::LateCalls,
            _ => Counter::EarlyCalls,
        };
        self.counts[counter as usize].fetch_add(1, SeqCst);
        telemetry::add_to_gauge(counter.get_gauge_name(), 1.0);
        Permit {
            lifecycle: Arc::clone(self),
            counter,
            slot: Some(slot),
        }
    }

    /// Wraps a shared store, so that it is used only if no other deployment is running on it.
    pub(crate) fn guard_store(
        &self,
        store: Arc<dyn Store>,
        keys: Option<&KeyRing>,
    ) -> Arc<dyn Store> {
        let Some(keys) = keys.filter(|_| store.is_shared()) else {
            return store;
        };
        let store = Arc::new(ClaimedStore::new(store, keys.list_key_ids()));
        store.start_claim();
        self.claimed_store.get_or_init(|| store).clone()
    }

    /// Fails if another deployment is running on the server's store.
    pub(crate) async fn check_deployment(&self) -> io::Result<()> {
        match self.claimed_store.get() {
            Some(store) => Box::pin(store.check_conflict()).await,
            None => Ok(()),
        }
    }

    pub(crate) fn is_ready(&self) -> bool {
        !self.is_draining() && !(self.claimed_store.get()).is_some_and(|store| store.has_conflict())
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.draining_since.get().is_some()
    }

    pub(crate) fn begin_drain(&self) {
        self.draining_since.get_or_init(Instant::now);
        self.advance(Phase::Draining);
    }

    fn advance(&self, to: Phase) {
        self.phase
            .send_if_modified(|phase| *phase < to && std::mem::replace(phase, to) != to);
    }

    pub(crate) async fn wait_for_phase(&self, phase: Phase) {
        let _ = self
            .phase
            .subscribe()
            .wait_for(|current| *current >= phase)
            .await;
    }

    fn get_drain_start(&self) -> Instant {
        *self.draining_since.get_or_init(Instant::now)
    }

    pub(crate) fn get_drain_deadline(&self, cluster: &Cluster) -> Instant {
        self.get_drain_start() + cluster.limits.drain_time
    }

    /// Waits for the calls, and stops those that exceed the deadline. It may be awaited
    /// concurrently.
    pub(crate) async fn drain(&self, cluster: &Cluster) {
        let deadline = self.get_drain_deadline(cluster);
        sleep_until(deadline.min(self.get_drain_start() + cluster.limits.drain_delay)).await;
        let _ = timeout_at(
            deadline,
            self.wait_until(|| self.count(Counter::EarlyCalls) == 0),
        )
        .await;
        self.advance(Phase::Closing);
        if timeout_at(deadline, self.wait_until(|| self.count_calls() == 0))
            .await
            .is_err()
        {
            tracing::warn!(
                calls = self.count_calls(),
                "calls were still running at the end of `Limits::drain_time`"
            );
            cluster.stop_all();
            // The stopped calls still write their errors.
            let _ = timeout(FLUSH_TIMEOUT, self.wait_until(|| self.count_calls() == 0)).await;
        }
        let _ = timeout_at(
            deadline.max(Instant::now() + FLUSH_TIMEOUT),
            cluster.flush(),
        )
        .await;
        self.claimed_store
            .get()
            .inspect(|store| store.release_claim());
    }

    async fn wait_until(&self, predicate: impl Fn() -> bool) {
        loop {
            let mut ended = pin!(self.ended.notified());
            ended.as_mut().enable();
            if predicate() {
                return;
            }
            ended.await;
        }
    }
}
