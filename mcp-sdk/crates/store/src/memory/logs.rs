//! The event logs of the memory store, with a limit on their total size.

use std::collections::VecDeque;

use bytes::Bytes;

use super::expiring_map::{ExpiringMap, Time};
use crate::budget::{MemoryBudget, MemoryReservation};

/// The memory of a log and of an entry, besides the name and the data.
const LOG_OVERHEAD: usize = 384;
const ENTRY_OVERHEAD: usize = 96;

pub(super) struct Logs {
    pub(super) table: ExpiringMap<Log>,
    pub(super) used_bytes: usize,
    pub(super) max_total_bytes: usize,
    budget: Option<(MemoryBudget, MemoryReservation)>,
}

pub(super) struct Log {
    entries: VecDeque<(u64, Bytes)>,
    bytes: usize,
    name_length: usize,
}

impl Log {
    fn estimate_bytes(&self) -> usize {
        LOG_OVERHEAD + self.name_length + self.entries.len() * ENTRY_OVERHEAD + self.bytes
    }
}

impl Logs {
    pub(super) fn new(max_total_bytes: usize) -> Self {
        Self {
            table: ExpiringMap::default(),
            used_bytes: 0,
            max_total_bytes,
            budget: None,
        }
    }

    pub(super) fn attach_budget(&mut self, budget: &MemoryBudget, max_total_bytes: usize) {
        self.max_total_bytes = max_total_bytes;
        self.budget = Some((budget.clone(), budget.new_reservation(None, 0)));
    }

    pub(super) fn read(
        &mut self,
        name: &str,
        from: u64,
        limit: usize,
        now: Time,
    ) -> Vec<(u64, Bytes)> {
        let entries = self.table.get(name, now, None).map(|log| {
            let start = log.entries.partition_point(|(index, _)| *index < from);
            log.entries.range(start..).take(limit).cloned().collect()
        });
        entries.unwrap_or_default()
    }

    /// Removes one expired log, and returns whether there was one.
    pub(super) fn pop_expired(&mut self, now: Time) -> bool {
        let expired = self.table.pop_expired(now);
        self.used_bytes -= expired.as_ref().map_or(0, Log::estimate_bytes);
        self.update_reservation();
        expired.is_some()
    }

    /// Evicts about `bytes` for other work.
    pub(super) fn reclaim(&mut self, bytes: usize) {
        self.evict_oldest(
            self.used_bytes
                .saturating_sub(bytes)
                .max(self.get_min_capacity()),
            None,
        );
    }

    /// The capacity that the logs keep even if the budget is exhausted, so that small streams can
    /// still resume.
    fn get_min_capacity(&self) -> usize {
        self.max_total_bytes / 8
    }

    /// The current limit on the total size of the logs.
    fn get_capacity(&self) -> usize {
        let Some((budget, reservation)) = &self.budget else {
            return self.max_total_bytes;
        };
        let others = budget.used_bytes().saturating_sub(reservation.bytes());
        let available = budget.get_ceiling(usize::MAX).saturating_sub(others);
        available.clamp(self.get_min_capacity(), self.max_total_bytes)
    }

    fn evict_oldest(&mut self, max_total_bytes: usize, pinned: Option<&str>) {
        while self.used_bytes > max_total_bytes {
            let oldest =
                (self.table.list_nearest_expiry(2).into_iter()).find(|key| Some(&**key) != pinned);
            let Some(dropped) = oldest.and_then(|key| self.table.remove(&key)) else {
                break;
            };
            self.used_bytes -= dropped.estimate_bytes();
        }
        self.update_reservation();
    }

    fn update_reservation(&mut self) {
        if let Some((_, reservation)) = &mut self.budget {
            reservation.resize(self.used_bytes);
        }
    }

    pub(super) fn append(
        &mut self,
        name: &str,
        entry: (u64, Bytes),
        max_bytes: usize,
        now: Time,
        expires: Time,
    ) {
        let capacity = self.get_capacity();
        match self.table.get(name, now, None) {
            Some(log) if log.entries.back().is_some_and(|last| last.0 >= entry.0) => return,
            Some(_) => {}
            None => {
                let log = Log {
                    entries: VecDeque::new(),
                    bytes: 0,
                    name_length: name.len(),
                };
                self.used_bytes += log.estimate_bytes();
                let expired = self.table.insert(name, log, expires);
                self.used_bytes -= expired.map_or(0, |log| log.estimate_bytes());
            }
        }
        let Some(log) = self.table.get(name, now, Some(expires)) else {
            return;
        };
        self.used_bytes -= log.estimate_bytes();
        log.bytes += entry.1.len();
        log.entries.push_back(entry);
        while log.entries.len() > 1 && (log.bytes > max_bytes || log.estimate_bytes() > capacity) {
            log.bytes -= log.entries.pop_front().map_or(0, |(_, entry)| entry.len());
        }
        if log.entries.len() < log.entries.capacity() / 4 {
            log.entries.shrink_to(log.entries.len() * 2);
        }
        self.used_bytes += log.estimate_bytes();
        self.evict_oldest(capacity, Some(name));
    }
}
