//! A bounded counter with a fair share for each quota key, and the error for exceeding it.

use std::collections::HashMap;
use std::fmt;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use parking_lot::Mutex;

/// Identifies whose fair share (`Limits::caller_share`) a reservation counts against.
///
/// `Context::quota_key` returns the key of a caller: its principal, or else its session or
/// connection. A key is valid only within this process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct QuotaKey(u64);

impl QuotaKey {
    /// One share for all callers that cannot be distinguished.
    pub const ANONYMOUS: Self = Self(0);

    /// The key for `name`, such as the name of an upstream server. Equal names give equal keys.
    pub fn new(name: impl Hash) -> Self {
        // The hash is randomly keyed, so a peer cannot choose a name that collides with another's.
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        Self(HASHER.hash_one(name))
    }
}

/// What a slot is held for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SlotKind {
    Calls,
    Streams,
    Tasks,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Cause {
    Full,
    /// The remaining capacity is kept for other quota keys.
    ShareExceeded,
    /// The amount would not fit in an empty pool.
    TooLarge,
}

/// The server has no capacity for a reservation. The message names the setter of `Limits` that
/// raises the limit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CapacityError {
    cause: Cause,
    /// `None` for memory.
    slot_kind: Option<SlotKind>,
    limit: usize,
}

impl CapacityError {
    /// Whether capacity remains, but the quota key already holds its share of it.
    pub fn is_share_exceeded(&self) -> bool {
        self.cause == Cause::ShareExceeded
    }

    /// Whether the same reservation can succeed once other work has released memory.
    pub fn is_retryable(&self) -> bool {
        self.cause != Cause::TooLarge
    }
}

impl fmt::Display for CapacityError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (unit, setter) = match self.slot_kind {
            None => ("bytes of memory", "memory_bytes"),
            Some(SlotKind::Calls) => ("concurrent calls", "concurrent_calls"),
            Some(SlotKind::Streams) => ("open streams", "open_streams"),
            Some(SlotKind::Tasks) => ("tasks", "tasks"),
        };
        let limit = self.limit;
        match self.cause {
            Cause::Full => write!(
                f,
                "the server has reached its limit of {limit} {unit} (`Limits::{setter}`)"
            ),
            Cause::TooLarge => write!(
                f,
                "this is too large for the server's limit of {limit} {unit} (`Limits::{setter}`)"
            ),
            Cause::ShareExceeded => write!(
                f,
                "this caller holds its share of the server's {limit} {unit} (`Limits::caller_share`, `Limits::{setter}`)"
            ),
        }
    }
}

impl std::error::Error for CapacityError {}

pub(super) struct Pool {
    pub(super) limit: usize,
    slot_kind: Option<SlotKind>,
    /// The percentage that one key may hold of the capacity that the other keys do not use.
    share_percent: usize,
    used: AtomicUsize,
    used_by_key: Mutex<HashMap<QuotaKey, usize>>,
}

impl Pool {
    pub(super) fn new(slot_kind: Option<SlotKind>, limit: usize, share_percent: usize) -> Self {
        Self {
            limit,
            slot_kind,
            share_percent: share_percent.min(100),
            used: AtomicUsize::new(0),
            used_by_key: Mutex::default(),
        }
    }

    pub(super) fn used(&self) -> usize {
        self.used.load(SeqCst)
    }

    /// Adds `amount` regardless of the limit. Returns the previous usage of the pool and of `key`.
    pub(super) fn force_acquire(&self, key: Option<QuotaKey>, amount: usize) -> (usize, usize) {
        let key_used = key.map_or(0, |key| {
            let mut used_by_key = self.used_by_key.lock();
            let key_used = used_by_key.entry(key).or_default();
            std::mem::replace(key_used, *key_used + amount)
        });
        (self.used.fetch_add(amount, SeqCst), key_used)
    }

    /// Adds `amount` if the pool then stays within `ceiling`, and `key` within its share.
    ///
    /// The share is a percentage of what the other keys leave, so some capacity remains however many
    /// keys use their whole share. It is rounded up, so a very small pool is not divided.
    pub(super) fn try_acquire(
        &self,
        key: Option<QuotaKey>,
        amount: usize,
        ceiling: usize,
    ) -> Result<(), CapacityError> {
        let (used, key_used) = self.force_acquire(key, amount);
        let share = || {
            let available = (ceiling - used + key_used) as u128;
            (available * self.share_percent as u128).div_ceil(100)
        };
        let cause = if used.saturating_add(amount) > ceiling {
            Cause::Full
        } else if key_used > 0 && (key_used + amount) as u128 > share() {
            Cause::ShareExceeded
        } else {
            return Ok(());
        };
        self.release(key, amount);
        Err(self.build_error(cause))
    }

    /// The capacity that must be free, besides the last unit that `key` acquired, for `key` to be
    /// within its share. This is the rule of `try_acquire`, solved for the free capacity.
    pub(super) fn get_headroom(&self, key: QuotaKey) -> usize {
        let key_used = self.used_by_key.lock().get(&key).map_or(0, |used| used - 1);
        key_used * (100 - self.share_percent) / self.share_percent.max(1)
    }

    pub(super) fn build_too_large_error(&self) -> CapacityError {
        self.build_error(Cause::TooLarge)
    }

    fn build_error(&self, cause: Cause) -> CapacityError {
        CapacityError {
            cause,
            slot_kind: self.slot_kind,
            limit: self.limit,
        }
    }

    pub(super) fn release(&self, key: Option<QuotaKey>, amount: usize) {
        self.used.fetch_sub(amount, SeqCst);
        let Some(key) = key else {
            return;
        };
        let mut used_by_key = self.used_by_key.lock();
        match used_by_key.remove(&key) {
            Some(key_used) if key_used > amount => _ = used_by_key.insert(key, key_used - amount),
            _ if used_by_key.is_empty() && used_by_key.capacity() > 64 => {
                used_by_key.shrink_to_fit();
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn acquire_all(pool: &Pool, key: Option<QuotaKey>) -> usize {
        std::iter::from_fn(|| pool.try_acquire(key, 1, pool.limit).ok()).count()
    }

    #[test]
    fn each_key_leaves_part_of_the_remaining_capacity() {
        let pool = Pool::new(None, 10_000, 90);
        let acquired = ["a", "b", "c"].map(|name| acquire_all(&pool, Some(QuotaKey::new(name))));
        assert_eq!(acquired, [9000, 900, 90]);
        assert_eq!(acquire_all(&pool, None), 10);
        pool.release(Some(QuotaKey::new("a")), 9000);
        assert_eq!(acquire_all(&pool, Some(QuotaKey::new("a"))), 8100);
    }

    #[test]
    fn a_small_pool_or_a_full_share_is_not_divided() {
        for (limit, share) in [(0, 90), (1, 90), (9, 90), (1000, 100), (1000, usize::MAX)] {
            let pool = Pool::new(None, limit, share);
            assert_eq!(acquire_all(&pool, Some(QuotaKey::ANONYMOUS)), limit);
        }
    }
}
