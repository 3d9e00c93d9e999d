//! The unsent bytes of an HTTP+SSE stream.
//!
//! Calls on this replica get back-pressure while the reader is behind. Calls on other replicas do
//! not, so a stream whose backlog exceeds the budget is closed.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use mcp_store::budget::{Budget, MemoryBudget, MemoryReservation, QuotaKey, UNMETERED_BYTES};

/// A call waits while this much is unsent. Below it, a message of any size is accepted.
const WINDOW_BYTES: usize = 256 * 1024;

/// The backlogs of the streams on this replica, by session.
pub(super) type Backlogs = Mutex<HashMap<Arc<str>, Arc<Backlog>>>;

pub(super) struct Backlog {
    budget: MemoryBudget,
    /// `None` once the stream has ended or has lost a message.
    reservation: Mutex<Option<MemoryReservation>>,
    changed: Notify,
}

impl Backlog {
    pub(super) fn new(budget: &Budget, quota_key: Option<QuotaKey>) -> Self {
        Self {
            budget: budget.memory().clone(),
            reservation: Mutex::new(Some(budget.new_reservation(quota_key))),
            changed: Notify::new(),
        }
    }

    /// Returns `false`, and closes the backlog, if the bytes do not fit in the budget.
    pub(super) fn add(&self, bytes: usize) -> bool {
        let is_added = self.reservation.lock().as_mut().is_some_and(|reservation| {
            let total = reservation.bytes() + bytes;
            // A small message after a large result must not close the stream.
            let is_small =
                bytes <= UNMETERED_BYTES && self.budget.used_bytes() <= self.budget.limit_bytes();
            let fits = reservation.bytes() <= WINDOW_BYTES
                || is_small
                || reservation.try_grow_to(total).is_ok();
            reservation.resize(total);
            fits
        });
        if !is_added {
            self.close();
        }
        is_added
    }

    pub(super) fn remove(&self, bytes: usize) {
        if let Some(reservation) = self.reservation.lock().as_mut() {
            reservation.resize(reservation.bytes() - bytes);
        }
        self.changed.notify_waiters();
    }

    pub(super) fn close(&self) {
        *self.reservation.lock() = None;
        self.changed.notify_waiters();
    }

    pub(super) async fn wait_for_capacity(&self) {
        (self.wait_until(|reservation| {
            reservation.is_none_or(|reservation| reservation.bytes() <= WINDOW_BYTES)
        }))
        .await;
    }

    pub(super) async fn wait_until_closed(&self) {
        self.wait_until(|reservation| reservation.is_none()).await;
    }

    async fn wait_until(&self, predicate: impl Fn(Option<&MemoryReservation>) -> bool) {
        loop {
            let mut changed = pin!(self.changed.notified());
            changed.as_mut().enable();
            if predicate(self.reservation.lock().as_ref()) {
                return;
            }
            changed.await;
        }
    }
}
