//! The task that connects a replica to the others through the store.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, sleep};

use super::lease::{self, HEARTBEAT};
use super::receivers::Receivers;
use super::recent::RecentSignals;
use super::signal::{Addressed, Signal};
use crate::runtime;
use crate::server::state::changes::{self, Change};
use mcp_protocol::json;
use mcp_store::{Store, StoreError};

/// The channel of every replica. The number is the format of [`Signal`].
const BROADCAST_CHANNEL: &str = "1.all";

fn get_replica_channel(replica: &str) -> String {
    format!("1.{replica}")
}

/// Sends a signal to one replica, or to all, and returns whether any is subscribed.
pub(super) async fn publish(
    store: &dyn Store,
    recent: &RecentSignals,
    replica: Option<&str>,
    address: &str,
    signal: Signal,
) -> Result<bool, StoreError> {
    let channel = replica.map_or_else(|| BROADCAST_CHANNEL.to_owned(), get_replica_channel);
    let needs_resend_after_outage = signal.needs_resend_after_outage();
    let to = address.to_owned();
    let message = Bytes::from(json::to_vec(&Addressed { to, signal }).into_boxed_slice());
    let has_subscriber = store.publish(&channel, message.clone()).await?;
    if needs_resend_after_outage {
        recent.push(channel, message);
    }
    Ok(has_subscriber)
}

/// The time after an outage within which the other replicas renew their leases.
const SETTLE_TIME: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq)]
enum Connectivity {
    /// The first attempt has not ended. Requests wait for it rather than fail.
    Starting,
    /// Subscribed, with a lease. The leases of other replicas are trusted only some time after
    /// `since`. A store that has lost this replica's lease has lost other data too, which counts as
    /// an outage.
    Up { since: Instant, after_outage: bool },
    /// The subscription or a heartbeat failed, so signals may be lost until a new one is made.
    Down,
}

impl Connectivity {
    fn is_recovering(self) -> bool {
        match self {
            Self::Starting => false,
            Self::Up {
                since,
                after_outage,
            } => after_outage && since.elapsed() < SETTLE_TIME,
            Self::Down => true,
        }
    }
}

enum Outgoing {
    Change(u64, Change),
    /// Dropped once all that was queued before it has been published.
    Marker(oneshot::Sender<Infallible>),
}

pub(super) struct Bus {
    connectivity: watch::Receiver<Connectivity>,
    outgoing: mpsc::Sender<Outgoing>,
    /// A change could not be published, so the other replicas must be told that they missed one.
    has_lost_change: Arc<AtomicBool>,
}

impl Bus {
    /// The task ends when this is dropped.
    pub(super) fn start(
        store: &Arc<dyn Store>,
        replica: &Arc<str>,
        receivers: &Arc<Receivers>,
        recent: &Arc<RecentSignals>,
        runtime: &Handle,
    ) -> Self {
        let (connectivity, watched) = watch::channel(Connectivity::Starting);
        let (outgoing, queue) = mpsc::channel(4096);
        let has_lost_change = Arc::new(AtomicBool::new(false));
        let task = BusTask {
            receivers: Arc::clone(receivers),
            recent: Arc::clone(recent),
            store: Arc::clone(store),
            replica: Arc::clone(replica),
            connectivity,
            has_lost_change: Arc::clone(&has_lost_change),
        };
        runtime.spawn(runtime::boxed(async move {
            tokio::select! {
                never = task.stay_connected() => match never {},
                () = task.publish_changes(queue) => {}
            }
        }));
        Self {
            connectivity: watched,
            outgoing,
            has_lost_change,
        }
    }

    /// Changes go through the store even to this replica, so that all see them in one order.
    pub(super) fn announce(&self, id: u64, change: Change) {
        if self
            .outgoing
            .try_send(Outgoing::Change(id, change))
            .is_err()
        {
            self.has_lost_change.store(true, Ordering::Relaxed);
        }
    }

    pub(super) async fn flush(&self) {
        let (marker, reached) = oneshot::channel();
        let _ = self.outgoing.send(Outgoing::Marker(marker)).await;
        let _ = reached.await;
    }

    #[cfg(feature = "http-server")]
    pub(super) fn disconnected(&self) -> impl Future<Output = ()> + use<> {
        let mut connectivity = self.connectivity.clone();
        let before = *connectivity.borrow();
        async move {
            let _ = connectivity
                .wait_for(|now| *now == Connectivity::Down || *now != before)
                .await;
        }
    }

    pub(super) async fn connected(&self) -> Result<(), StoreError> {
        if *self.connectivity.borrow() == Connectivity::Starting {
            let _ = self
                .connectivity
                .clone()
                .wait_for(|connectivity| *connectivity != Connectivity::Starting)
                .await;
        }
        match *self.connectivity.borrow() {
            Connectivity::Up { .. } => Ok(()),
            _ => Err(StoreError::new(
                "this replica is not connected to the store",
            )),
        }
    }

    pub(super) fn is_settled(&self) -> bool {
        matches!(*self.connectivity.borrow(), Connectivity::Up { since, .. } if since.elapsed() >= SETTLE_TIME)
    }

    /// Whether the store may have lost data just before this replica joined.
    pub(super) fn is_new(&self) -> bool {
        matches!(*self.connectivity.borrow(), Connectivity::Up { since, .. } if since.elapsed() < HEARTBEAT)
    }

    pub(super) fn is_recovering(&self) -> bool {
        self.connectivity.borrow().is_recovering()
    }
}

struct BusTask {
    receivers: Arc<Receivers>,
    recent: Arc<RecentSignals>,
    store: Arc<dyn Store>,
    replica: Arc<str>,
    connectivity: watch::Sender<Connectivity>,
    has_lost_change: Arc<AtomicBool>,
}

impl BusTask {
    async fn stay_connected(&self) -> Infallible {
        loop {
            let Err(error) = self.connection().await;
            if self.connectivity.send_replace(Connectivity::Down) != Connectivity::Down {
                tracing::warn!(%error, "the store is unreachable; requests that need it are rejected until it recovers");
            }
            sleep(Duration::from_millis(fastrand::u64(100..400))).await;
        }
    }

    async fn connection(&self) -> Result<Infallible, StoreError> {
        let channels = [
            BROADCAST_CHANNEL.to_owned(),
            get_replica_channel(&self.replica),
        ];
        let mut messages = self.store.subscribe(&channels).await?;
        self.take_lease().await?;
        let after_outage = *self.connectivity.borrow() == Connectivity::Down;
        self.connectivity.send_replace(Connectivity::Up {
            since: Instant::now(),
            after_outage,
        });
        if after_outage {
            tracing::info!("the store has recovered");
            self.receivers.deliver(
                "",
                &Signal::Changed(changes::generate_change_id(), Change::Unknown),
            );
        }
        let (reply_sender, mut replies) = mpsc::channel(256);
        let receive = async {
            while let Some(message) = messages.next().await {
                if let Some(Addressed { to, signal }) = json::parse(&message)
                    && !self.receivers.deliver(&to, &signal)
                {
                    // These senders wait for a reply, and repeat the signal if none arrives.
                    let _ = reply_sender.try_send(match signal {
                        Signal::Reading(replica, _) => (replica, to, Signal::NoWriter),
                        Signal::Pull(pull) => (pull.replica, pull.address, Signal::NoHandler),
                        _ => continue,
                    });
                }
            }
            Err(StoreError::new("the subscription ended"))
        };
        let reply = async {
            while let Some((replica, address, signal)) = replies.recv().await {
                let (store, recent) = (&*self.store, &*self.recent);
                let _ = publish(store, recent, Some(&replica), &address, signal).await;
            }
            std::future::pending().await
        };
        tokio::select! {
            ended = receive => ended,
            never = reply => never,
            failed = self.heartbeat() => failed,
        }
    }

    /// A store that is full is not down: it still serves reads and messages.
    async fn take_lease(&self) -> Result<(), StoreError> {
        match lease::renew(&*self.store, &self.replica).await {
            Err(error) if error.is_full() => Ok(()),
            taken => taken,
        }
    }

    async fn heartbeat(&self) -> Result<Infallible, StoreError> {
        loop {
            sleep(HEARTBEAT).await;
            if !lease::extend(&*self.store, &self.replica).await? {
                let before = self.connectivity.send_replace(Connectivity::Up {
                    since: Instant::now(),
                    after_outage: true,
                });
                if !before.is_recovering() {
                    tracing::warn!(
                        "the store does not have this replica's lease: it has lost data or is full, or the replica was blocked"
                    );
                }
                self.take_lease().await?;
            }
            let is_recovering = self.connectivity.borrow().is_recovering();
            match is_recovering {
                true => self.recent.resend(&*self.store).await,
                false => self.recent.remove_expired(),
            }
            if self.has_lost_change.swap(false, Ordering::Relaxed) {
                self.publish(changes::generate_change_id(), Change::Unknown)
                    .await;
            }
        }
    }

    async fn publish_changes(&self, mut queue: mpsc::Receiver<Outgoing>) {
        while let Some(outgoing) = queue.recv().await {
            match outgoing {
                Outgoing::Change(id, change) => self.publish(id, change).await,
                Outgoing::Marker(marker) => drop(marker),
            }
        }
    }

    async fn publish(&self, id: u64, change: Change) {
        let is_down = *self.connectivity.borrow() == Connectivity::Down;
        if is_down
            || publish(
                &*self.store,
                &self.recent,
                None,
                "",
                Signal::Changed(id, change.clone()),
            )
            .await
            .is_err()
        {
            self.has_lost_change.store(true, Ordering::Relaxed);
            self.receivers.changes.push(id, change);
        }
    }
}
