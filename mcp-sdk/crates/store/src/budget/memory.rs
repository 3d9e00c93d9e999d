//! The memory budget and its reservations. Extension crates use both.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::RwLock;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use super::pool::{CapacityError, Pool, QuotaKey};

pub(super) const DEFAULT_LIMIT_BYTES: usize = 512 * 1024 * 1024;
pub(super) const DEFAULT_SHARE_PERCENT: usize = 90;
/// A reservation above this size leaves an eighth of the budget to smaller ones.
const LARGE_BYTES: usize = 256 * 1024;
/// A waiting reservation fails if no memory is released for this long.
const IDLE_TIMEOUT: Duration = Duration::from_secs(3);
/// A waiting reservation fails after this long in any case.
const MAX_WAIT: Duration = Duration::from_secs(15);

/// Tries to release this many bytes. It runs inside a reservation, under any lock of the caller.
pub(crate) type Reclaimer = Box<dyn Fn(usize) + Send + Sync>;

/// The memory that all callers together may make a server hold (`Limits::memory_bytes`).
///
/// Code that buffers data on behalf of callers reserves its size here, so that it shares one limit
/// with the server, and so that one caller cannot exhaust it. Get the budget from
/// `Context::memory_budget` or `ServerHandle::memory_budget`. Clones refer to the same budget.
///
/// A reservation above 256 KiB leaves an eighth of the budget to smaller ones.
///
/// ```
/// # mod mcp_sdk { pub use mcp_store::budget as server; }
/// use mcp_sdk::server::{CapacityError, MemoryBudget, QuotaKey};
///
/// let budget = MemoryBudget::new(1 << 20);
/// let mut reservation = budget.try_reserve(Some(QuotaKey::new("ada")), 4096)?;
/// reservation.try_grow_to(8192)?;
/// assert_eq!(budget.used_bytes(), 8192);
/// drop(reservation);
/// assert_eq!(budget.used_bytes(), 0);
/// # Ok::<(), CapacityError>(())
/// ```
#[derive(Clone)]
pub struct MemoryBudget(Arc<Shared>);

struct Shared {
    pool: Pool,
    /// The reservations that wait for up to `LARGE_BYTES`, and those that wait for more. A small
    /// release does not wake the second group, since it is unlikely to be enough.
    small_waiters: Waiters,
    large_waiters: Waiters,
    rejection_count: AtomicU64,
    rejected: Notify,
    reclaimers: RwLock<Vec<Reclaimer>>,
}

/// A `Notify` that costs one atomic load while nothing waits.
#[derive(Default)]
struct Waiters {
    count: AtomicUsize,
    released: Notify,
}

struct WaiterGuard<'a>(&'a Waiters);

impl Waiters {
    fn register(&self) -> WaiterGuard<'_> {
        self.count.fetch_add(1, SeqCst);
        WaiterGuard(self)
    }

    fn wake_all(&self) {
        if self.count.load(SeqCst) > 0 {
            self.released.notify_waiters();
        }
    }
}

impl Drop for WaiterGuard<'_> {
    fn drop(&mut self) {
        self.0.count.fetch_sub(1, SeqCst);
    }
}

/// A budget of 512 MiB that belongs to no server.
impl Default for MemoryBudget {
    fn default() -> Self {
        Self::new(DEFAULT_LIMIT_BYTES)
    }
}

impl MemoryBudget {
    /// A budget that belongs to no server, with the default share of 90% for each quota key.
    pub fn new(limit_bytes: usize) -> Self {
        Self::with_share(limit_bytes, DEFAULT_SHARE_PERCENT)
    }

    pub(super) fn with_share(limit_bytes: usize, share_percent: usize) -> Self {
        Self(Arc::new(Shared {
            pool: Pool::new(None, limit_bytes.min(usize::MAX / 4), share_percent),
            small_waiters: Waiters::default(),
            large_waiters: Waiters::default(),
            rejection_count: AtomicU64::new(0),
            rejected: Notify::new(),
            reclaimers: RwLock::default(),
        }))
    }

    /// The size of the budget.
    pub fn limit_bytes(&self) -> usize {
        self.0.pool.limit
    }

    /// The total of all reservations. [`MemoryReservation::resize`] can raise it above the limit.
    pub fn used_bytes(&self) -> usize {
        self.0.pool.used()
    }

    /// Reserves `bytes` within the share of `key`. With `None`, only the total limit applies.
    ///
    /// # Errors
    ///
    /// Immediately, if the bytes do not fit. A reservation of zero bytes never fails.
    pub fn try_reserve(
        &self,
        key: Option<QuotaKey>,
        bytes: usize,
    ) -> Result<MemoryReservation, CapacityError> {
        let mut reservation = self.new_reservation(key, 0);
        reservation.try_grow_to(bytes).map(|()| reservation)
    }

    /// Like [`try_reserve`](Self::try_reserve), but waits for other work to release memory.
    ///
    /// # Errors
    ///
    /// As for [`MemoryReservation::grow_to`].
    pub async fn reserve(
        &self,
        key: Option<QuotaKey>,
        bytes: usize,
    ) -> Result<MemoryReservation, CapacityError> {
        let mut reservation = self.new_reservation(key, 0);
        reservation.grow_to(bytes).await.map(|()| reservation)
    }

    /// Resolves when a reservation fails or has to wait while over half of the budget is in use.
    ///
    /// Code that holds memory for a stalled peer awaits this, and then evicts that peer.
    pub async fn wait_for_contention(&self) {
        let rejection_count = self.get_rejection_count();
        loop {
            let rejected = self.0.rejected.notified();
            if self.is_contended_since(rejection_count) {
                return;
            }
            rejected.await;
        }
    }

    pub(crate) fn new_reservation(
        &self,
        key: Option<QuotaKey>,
        unmetered_bytes: usize,
    ) -> MemoryReservation {
        MemoryReservation {
            budget: self.clone(),
            key,
            bytes: 0,
            unmetered_bytes,
        }
    }

    pub(crate) fn add_reclaimer(&self, reclaimer: Reclaimer) {
        self.0.reclaimers.write().push(reclaimer);
    }

    /// The usage up to which a reservation of `bytes` in total may fill the pool.
    pub(crate) fn get_ceiling(&self, bytes: usize) -> usize {
        let limit = self.limit_bytes();
        limit - if bytes > LARGE_BYTES { limit / 8 } else { 0 }
    }

    pub(super) fn get_rejection_count(&self) -> u64 {
        self.0.rejection_count.load(SeqCst)
    }

    pub(super) fn is_contended_since(&self, rejection_count: u64) -> bool {
        self.get_rejection_count() != rejection_count && self.used_bytes() > self.limit_bytes() / 2
    }

    /// Acquires the difference between `current_bytes` and `total_bytes`.
    fn try_acquire(
        &self,
        key: Option<QuotaKey>,
        current_bytes: usize,
        total_bytes: usize,
    ) -> Result<(), CapacityError> {
        let (pool, ceiling) = (&self.0.pool, self.get_ceiling(total_bytes));
        if total_bytes > ceiling {
            return Err(pool.build_too_large_error());
        }
        let amount = total_bytes - current_bytes;
        let mut result = pool.try_acquire(key, amount, ceiling);
        if result
            .as_ref()
            .is_err_and(|error| !error.is_share_exceeded())
        {
            for reclaim in self.0.reclaimers.read().iter() {
                if let excess @ 1.. = (pool.used() + amount).saturating_sub(ceiling) {
                    reclaim(excess);
                }
            }
            result = pool.try_acquire(key, amount, ceiling);
        }
        result.inspect_err(|_| {
            self.0.rejection_count.fetch_add(1, SeqCst);
            self.0.rejected.notify_waiters();
        })
    }
}

impl fmt::Debug for MemoryBudget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryBudget")
            .field("limit_bytes", &self.limit_bytes())
            .field("used_bytes", &self.used_bytes())
            .finish()
    }
}

/// Bytes of a [`MemoryBudget`], which are released when this is dropped.
#[derive(Debug)]
pub struct MemoryReservation {
    budget: MemoryBudget,
    key: Option<QuotaKey>,
    bytes: usize,
    /// Growth up to this total is not counted. It is zero except for the server's own messages.
    unmetered_bytes: usize,
}

impl MemoryReservation {
    /// The number of bytes reserved.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Grows the reservation to `total_bytes`, unless it is already that large.
    ///
    /// # Errors
    ///
    /// Immediately, if the additional bytes do not fit. The reservation is then unchanged.
    pub fn try_grow_to(&mut self, total_bytes: usize) -> Result<(), CapacityError> {
        if total_bytes > self.bytes.max(self.unmetered_bytes) {
            self.budget.try_acquire(self.key, self.bytes, total_bytes)?;
            self.bytes = total_bytes;
        }
        Ok(())
    }

    /// Like [`try_grow_to`](Self::try_grow_to), but waits for other work to release memory.
    ///
    /// # Errors
    ///
    /// If no memory is released for 3 seconds, after 15 seconds in total, or immediately if
    /// `total_bytes` can never fit. These timeouts resolve a deadlock between growing reservations.
    pub async fn grow_to(&mut self, total_bytes: usize) -> Result<(), CapacityError> {
        match self.try_grow_to(total_bytes) {
            Err(error) if error.is_retryable() => {}
            result => return result,
        }
        let (budget, deadline) = (self.budget.clone(), Instant::now() + MAX_WAIT);
        let waiters = match total_bytes - self.bytes > LARGE_BYTES {
            true => &budget.0.large_waiters,
            false => &budget.0.small_waiters,
        };
        let _guard = waiters.register();
        loop {
            let released = waiters.released.notified();
            let result = self.try_grow_to(total_bytes);
            let now = Instant::now();
            if result.is_ok() || now >= deadline {
                return result;
            }
            if (timeout_at(deadline.min(now + IDLE_TIMEOUT), released).await).is_err() {
                return self.try_grow_to(total_bytes);
            }
        }
    }

    /// Sets the reservation to `total_bytes` regardless of the limit. Use it to shrink, or to account
    /// for memory that is already allocated.
    pub fn resize(&mut self, total_bytes: usize) {
        let shared = &self.budget.0;
        let previous_bytes = std::mem::replace(&mut self.bytes, total_bytes);
        if total_bytes > previous_bytes {
            (shared.pool).force_acquire(self.key, total_bytes - previous_bytes);
        } else if total_bytes < previous_bytes {
            let released_bytes = previous_bytes - total_bytes;
            shared.pool.release(self.key, released_bytes);
            shared.small_waiters.wake_all();
            if released_bytes > LARGE_BYTES {
                shared.large_waiters.wake_all();
            }
        }
    }

    /// Returns `data` with this reservation attached, which is released with its last clone.
    pub fn attach_to(self, data: Bytes) -> Bytes {
        struct ReservedBytes {
            data: Bytes,
            _reservation: MemoryReservation,
        }
        impl AsRef<[u8]> for ReservedBytes {
            fn as_ref(&self) -> &[u8] {
                &self.data
            }
        }
        Bytes::from_owner(ReservedBytes {
            data,
            _reservation: self,
        })
    }
}

impl Drop for MemoryReservation {
    fn drop(&mut self) {
        self.resize(0);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use tokio::time::sleep;

    use super::*;

    #[test]
    fn small_reservations_count_against_the_share_and_the_limit() {
        let (budget, key) = (MemoryBudget::new(1000), Some(QuotaKey::new("ada")));
        let reservations: Vec<_> =
            std::iter::from_fn(|| budget.try_reserve(key, 10).ok()).collect();
        assert_eq!(reservations.len(), 90);
        assert!(budget.try_reserve(key, 10).unwrap_err().is_share_exceeded());
        let _other = budget.try_reserve(Some(QuotaKey::new("bob")), 100).unwrap();
        let error = budget.try_reserve(None, 1).unwrap_err();
        assert!(error.is_retryable() && error.to_string().contains("`Limits::memory_bytes`"));
        drop(reservations);
        assert_eq!(budget.used_bytes(), 100);
    }

    #[tokio::test(start_paused = true)]
    async fn a_waiting_reservation_resumes_at_a_release_or_times_out() {
        let (budget, started_at) = (MemoryBudget::new(1000), Instant::now());
        let blocker = budget.try_reserve(None, 1000).unwrap();
        assert!(
            !budget
                .reserve(None, usize::MAX)
                .await
                .unwrap_err()
                .is_retryable()
        );
        assert!(budget.reserve(None, 1).await.is_err());
        assert_eq!(started_at.elapsed(), IDLE_TIMEOUT);
        let release = sleep(Duration::from_secs(1)).map(|()| drop(blocker));
        let (reservation, ()) = tokio::join!(budget.reserve(None, 600), release);
        assert_eq!(reservation.unwrap().bytes(), 600);
        assert_eq!(started_at.elapsed(), IDLE_TIMEOUT + Duration::from_secs(1));
    }

    #[tokio::test(start_paused = true)]
    async fn a_holder_is_notified_of_contention() {
        let budget = MemoryBudget::new(1000);
        let data = (budget.try_reserve(None, 900).unwrap()).attach_to(Bytes::from("data"));
        assert!(budget.wait_for_contention().now_or_never().is_none());
        let evict = budget.wait_for_contention().map(|()| drop(data));
        let ((), reservation) = tokio::join!(biased; evict, budget.reserve(None, 500));
        assert_eq!(reservation.unwrap().bytes(), 500);
    }
}
