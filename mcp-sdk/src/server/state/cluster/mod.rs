//! The signals between replicas, and their liveness.
//!
//! Without a store there is one replica: signals are function calls, and no task runs.

mod bus;
mod lease;
mod receivers;
mod recent;
mod session_renewer;
mod signal;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep};

use self::bus::Bus;
use self::receivers::Receivers;
pub(crate) use self::receivers::Watch;
use self::recent::RecentSignals;
pub(crate) use self::session_renewer::SessionGuard;
use self::session_renewer::SessionRenewer;
pub(crate) use self::signal::{
    Chunk, ChunkEnd, Pull, PushedMessage, ResumeRequest, Signal, StreamClaim,
};
use super::changes::{self, Change, Changes};
use crate::limits::Limits;
use mcp_store::budget::Budget;
use mcp_store::{Kind, Store, StoreError};

/// How long a lease must stay missing to count as expired. A store that was flushed, or one of
/// whose shards was down, has lost leases that their holders are about to write again.
const LEASE_GRACE_PERIOD: Duration = Duration::from_secs(4);
/// The memory for local copies of recently stored data.
const COPY_BYTES: usize = 32 << 20;

pub(crate) struct Cluster {
    pub(crate) replica: Arc<str>,
    pub(crate) store: Arc<dyn Store>,
    pub(crate) limits: Limits,
    pub(crate) budget: Arc<Budget>,
    alone: bool,
    /// Started by the first request that needs it, so that stateless calls never touch the store.
    bus: OnceLock<Bus>,
    runtime: Option<Handle>,
    renewer: Arc<SessionRenewer>,
    receivers: Arc<Receivers>,
    recent: Arc<RecentSignals>,
    copies: Semaphore,
}

impl Cluster {
    pub(crate) fn new(
        store: Option<Arc<dyn Store>>,
        changes: Arc<Changes>,
        limits: Limits,
        budget: Arc<Budget>,
    ) -> Arc<Self> {
        let alone = store.is_none();
        let store =
            store.unwrap_or_else(|| Arc::new(mcp_store::create_default_store(budget.memory())));
        let receivers = Arc::new(Receivers::new(changes));
        let renewer = SessionRenewer::new(
            Arc::clone(&store),
            Arc::clone(&receivers),
            limits.session_idle,
            alone,
        );
        Arc::new(Self {
            replica: mcp_protocol::random::generate_id()[..16].into(),
            alone,
            store,
            limits,
            budget,
            bus: OnceLock::new(),
            runtime: Handle::try_current().ok(),
            renewer: Arc::new(renewer),
            receivers,
            recent: Arc::default(),
            copies: Semaphore::new(COPY_BYTES),
        })
    }

    /// A number that is unique on this replica.
    #[cfg(feature = "http-server")]
    pub(crate) fn serial(&self) -> u64 {
        self.receivers.serial()
    }

    /// Calls `receiver` with each signal to `address`. It returns whether it handled the signal.
    pub(crate) fn watch(
        &self,
        address: Arc<str>,
        receiver: impl Fn(&Signal) -> bool + Send + Sync + 'static,
    ) -> Watch {
        self.receivers.watch(address, receiver)
    }

    /// Delivers a signal on this replica, and returns whether a receiver handled it.
    pub(crate) fn deliver(&self, address: &str, signal: &Signal) -> bool {
        self.receivers.deliver(address, signal)
    }

    /// Whether the server has no store, and so no other replicas.
    pub(crate) fn is_alone(&self) -> bool {
        self.alone
    }

    pub(crate) fn stop_all(&self) {
        self.receivers.deliver_to_all(&Signal::Shutdown);
    }

    /// Keeps a session from expiring or being evicted, for a call or for a stream.
    pub(crate) fn hold(&self, session: Arc<str>, is_call: bool) -> SessionGuard {
        self.renewer.hold(session, is_call)
    }

    /// Whether a session has a call or stream here, or a call on another replica.
    pub(crate) async fn is_held(&self, session: &str) -> Result<bool, StoreError> {
        self.renewer.is_held(session).await
    }

    /// Whether a session has a call or stream on this replica.
    pub(crate) fn is_held_locally(&self, session: &str) -> bool {
        self.renewer.is_held_locally(session)
    }

    fn bus(&self, runtime: &Handle) -> &Bus {
        self.bus.get_or_init(|| {
            Bus::start(
                &self.store,
                &self.replica,
                &self.receivers,
                &self.recent,
                runtime,
            )
        })
    }

    /// Sends a signal to every replica.
    pub(crate) async fn broadcast(&self, address: &str, signal: Signal) -> Result<(), StoreError> {
        if self.alone {
            self.deliver(address, &signal);
            return Ok(());
        }
        bus::publish(&*self.store, &self.recent, None, address, signal)
            .await
            .map(drop)
    }

    /// Sends a signal to one replica, and returns whether that replica is subscribed.
    pub(crate) async fn send(
        &self,
        replica: &str,
        address: &str,
        signal: Signal,
    ) -> Result<bool, StoreError> {
        if replica == &*self.replica {
            self.deliver(address, &signal);
            return Ok(true);
        }
        bus::publish(&*self.store, &self.recent, Some(replica), address, signal).await
    }

    /// Notifies the subscribers of every replica, without waiting. Callable from any thread.
    pub(crate) fn announce(&self, change: Change) {
        let id = changes::generate_change_id();
        let runtime = Handle::try_current().ok().or_else(|| self.runtime.clone());
        match runtime.filter(|_| !self.alone) {
            Some(runtime) => self.bus(&runtime).announce(id, change),
            None => self.receivers.changes.push(id, change),
        }
    }

    /// Succeeds if signals from other replicas reach this one.
    pub(crate) async fn join(&self) -> Result<(), StoreError> {
        if self.alone {
            return Ok(());
        }
        self.bus(&Handle::current()).connected().await
    }

    /// Resolves once a signal from another replica may have been lost since this call.
    #[cfg(feature = "http-server")]
    pub(crate) fn disconnected(&self) -> impl Future<Output = ()> + use<> {
        let disconnected = self.bus.get().map(Bus::disconnected);
        async {
            match disconnected {
                Some(disconnected) => disconnected.await,
                None => std::future::pending().await,
            }
        }
    }

    /// Waits until the changes announced so far have left this replica.
    pub(crate) async fn flush(&self) {
        if let Some(bus) = self.bus.get() {
            bus.flush().await;
        }
    }

    /// Whether the store is down or has just recovered, so that replicas may not have rewritten
    /// their data.
    pub(crate) fn is_recovering(&self) -> bool {
        self.bus.get().is_some_and(Bus::is_recovering)
    }

    /// Whether a record that is missing may have been lost, and be about to be written again.
    pub(crate) async fn may_have_lost_data(&self) -> Result<bool, StoreError> {
        let Some(bus) = self.bus.get().filter(|_| self.store.is_shared()) else {
            return Ok(false);
        };
        // In this order, since a heartbeat that finds no lease records the outage before it writes
        // one.
        Ok(bus.is_new() || !self.has_lease(&self.replica).await? || bus.is_recovering())
    }

    /// Reserves memory for a local copy of `bytes`, if it is available and the store could lose the
    /// data.
    pub(crate) fn reserve_copy(&self, bytes: usize) -> Option<SemaphorePermit<'_>> {
        let estimated_bytes = u32::try_from(2 * bytes + 4096).ok()?;
        let permit = self.copies.try_acquire_many(estimated_bytes).ok();
        permit.filter(|_| self.store.is_shared())
    }

    /// Renews the lease that marks the work `key` as running on this replica.
    pub(crate) async fn lease(&self, key: &str) -> Result<(), StoreError> {
        lease::renew(&*self.store, key).await
    }

    pub(crate) async fn lease_for(&self, key: &str, time: Duration) -> Result<(), StoreError> {
        lease::grant(&*self.store, key, time).await
    }

    pub(crate) async fn has_lease(&self, key: &str) -> Result<bool, StoreError> {
        Ok(self.store.get(Kind::Lease, key, None).await?.is_some())
    }

    /// Whether the [lease](Self::lease) on `key` is no longer renewed. `true` takes several
    /// seconds.
    pub(crate) async fn has_lease_expired(&self, key: &str) -> Result<bool, StoreError> {
        // After a store outage, every lease is missing until its replica has reconnected.
        let is_settled = || self.bus.get().is_some_and(Bus::is_settled);
        let started_at = Instant::now();
        while is_settled() {
            let is_last_check = started_at.elapsed() >= LEASE_GRACE_PERIOD;
            if self.has_lease(key).await? {
                break;
            }
            if is_last_check {
                return Ok(is_settled());
            }
            sleep(LEASE_GRACE_PERIOD / 16).await;
        }
        Ok(false)
    }

    pub(crate) async fn is_dead(&self, replica: &str) -> Result<bool, StoreError> {
        Ok(replica != &*self.replica && (self.alone || self.has_lease_expired(replica).await?))
    }
}
