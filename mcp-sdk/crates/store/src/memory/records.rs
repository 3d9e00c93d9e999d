//! The records of one kind in the memory store, with a limit on their total size.

use std::sync::Arc;

use bytes::Bytes;

use super::expiring_map::{ExpiringMap, Time};
use crate::Kind;
use crate::budget::{MemoryBudget, MemoryReservation};

/// The memory of a record besides its value, with a key of the server's usual length.
const RECORD_OVERHEAD: usize = 256;
/// A record up to this size is accepted even by a full table: a lease, an ordinary session, a
/// running or failed task. The limits on counts bound their total. Extension records have no such
/// limit, so they are not exempt.
const ALWAYS_ACCEPTED_BYTES: usize = 1024;

pub(super) struct Records {
    pub(super) table: ExpiringMap<Bytes>,
    used_bytes: usize,
    pub(super) max_total_bytes: usize,
    reservation: Option<MemoryReservation>,
}

impl Records {
    pub(super) fn new(max_total_bytes: usize) -> Self {
        Self {
            table: ExpiringMap::default(),
            used_bytes: 0,
            max_total_bytes,
            reservation: None,
        }
    }

    pub(super) fn attach_budget(&mut self, budget: &MemoryBudget, max_total_bytes: usize) {
        (self.max_total_bytes, self.reservation) =
            (max_total_bytes, Some(budget.new_reservation(None, 0)));
    }

    pub(super) fn len(&self) -> usize {
        self.table.len()
    }

    pub(super) fn is_over_capacity(&self) -> bool {
        self.used_bytes > self.max_total_bytes
    }

    pub(super) fn get(&mut self, key: &str, now: Time, renew: Option<Time>) -> Option<Bytes> {
        self.table.get(key, now, renew).cloned()
    }

    pub(super) fn list_nearest_expiry(&mut self, count: usize) -> Vec<Arc<str>> {
        self.table.list_nearest_expiry(count)
    }

    /// Whether `value` can replace the current value of `key`.
    pub(super) fn has_capacity(&mut self, kind: Kind, key: &str, value: &[u8]) -> bool {
        let old = self
            .table
            .get(key, 0, None)
            .map_or(0, |old| RECORD_OVERHEAD + old.len());
        let new = RECORD_OVERHEAD + value.len();
        new <= old
            || (kind != Kind::Extension && value.len() <= ALWAYS_ACCEPTED_BYTES)
            || self.used_bytes - old + new <= self.max_total_bytes
    }

    pub(super) fn insert(&mut self, key: &str, value: &[u8], expires: Time) {
        self.used_bytes += RECORD_OVERHEAD + value.len();
        let old = (self.table).insert(key, Bytes::copy_from_slice(value), expires);
        self.release_bytes(old);
    }

    pub(super) fn remove(&mut self, key: &str) {
        let old = self.table.remove(key);
        self.release_bytes(old);
    }

    /// Removes one expired record, and returns whether there was one.
    pub(super) fn pop_expired(&mut self, now: Time) -> bool {
        let expired = self.table.pop_expired(now);
        self.release_bytes(expired)
    }

    fn release_bytes(&mut self, value: Option<Bytes>) -> bool {
        self.used_bytes -= value
            .as_ref()
            .map_or(0, |value| RECORD_OVERHEAD + value.len());
        if let Some(reservation) = &mut self.reservation {
            reservation.resize(self.used_bytes);
        }
        value.is_some()
    }
}
