//! The resources that the callers of one server share.
//!
//! There is one pool each of bytes, calls, streams and tasks. Work holds its part as a guard, a
//! [`MemoryReservation`] or a [`Slot`], which releases it on drop. When a pool is exhausted, what no
//! client is waiting for is evicted: event logs, stalled peers and detached calls.

mod call_group;
mod memory;
mod pool;

use std::sync::Arc;

use bytes::Bytes;

use self::call_group::DetachedCalls;
pub use self::call_group::{CallGroup, Preempt};
pub use self::memory::{MemoryBudget, MemoryReservation};
use self::pool::Pool;
pub use self::pool::{CapacityError, QuotaKey, SlotKind};

/// The server does not count its own messages up to this size, so a plain call never accesses the
/// memory pool. The limits on calls and connections bound their total.
pub const UNMETERED_BYTES: usize = 8 * 1024;

/// The capacity of each pool. The fields are those of `mcp_sdk::server::Limits`.
pub struct BudgetLimits {
    pub memory_bytes: usize,
    pub caller_share: usize,
    pub concurrent_calls: usize,
    pub open_streams: usize,
    pub tasks: usize,
}

/// The pools of one server, with the operations that only the server uses.
pub struct Budget {
    memory: MemoryBudget,
    task_results: MemoryBudget,
    slots: [Pool; 3],
    detached_calls: Arc<DetachedCalls>,
}

/// The budget of a context that has no server: the default memory, and no slots.
impl Default for Budget {
    fn default() -> Self {
        Self::new(&BudgetLimits {
            memory_bytes: memory::DEFAULT_LIMIT_BYTES,
            caller_share: memory::DEFAULT_SHARE_PERCENT,
            concurrent_calls: 0,
            open_streams: 0,
            tasks: 0,
        })
    }
}

impl Budget {
    pub fn new(limits: &BudgetLimits) -> Self {
        let slot_limits = [
            (SlotKind::Calls, limits.concurrent_calls),
            (SlotKind::Streams, limits.open_streams),
            (SlotKind::Tasks, limits.tasks),
        ];
        let share = limits.caller_share;
        Self {
            memory: MemoryBudget::with_share(limits.memory_bytes, share),
            task_results: MemoryBudget::with_share(limits.memory_bytes / 2, share),
            slots: slot_limits.map(|(kind, limit)| Pool::new(Some(kind), limit, share)),
            detached_calls: Arc::default(),
        }
    }

    pub fn memory(&self) -> &MemoryBudget {
        &self.memory
    }

    /// The shares of the unfetched task results in the default store, which may fill half of
    /// [`memory`](Self::memory). The store itself counts them there.
    pub fn task_results(&self) -> &MemoryBudget {
        &self.task_results
    }

    /// Registers a function that evicts memory for a reservation which does not fit.
    pub fn add_reclaimer(&self, reclaimer: Box<dyn Fn(usize) + Send + Sync>) {
        self.memory.add_reclaimer(reclaimer);
    }

    /// Acquires a slot, and preempts detached calls if that is necessary for a call.
    pub fn acquire_slot(
        self: &Arc<Self>,
        kind: SlotKind,
        get_key: impl FnOnce() -> Option<QuotaKey>,
    ) -> Result<Slot, CapacityError> {
        let pool = &self.slots[kind as usize];
        // Shares matter only in a pool that is filling, so the first slots skip the key's lookup.
        let key = (pool.used() >= pool.limit / 64).then(get_key).flatten();
        while let Err(error) = pool.try_acquire(key, 1, pool.limit) {
            let is_full = !error.is_share_exceeded();
            // The store enforces the total number of tasks. This pool only enforces the shares.
            if kind == SlotKind::Tasks && is_full {
                pool.force_acquire(key, 1);
                break;
            }
            let has_preempted = kind == SlotKind::Calls
                && (key.is_some() && self.detached_calls.preempt_oldest(key)
                    || is_full && self.detached_calls.preempt_oldest(None));
            if !has_preempted {
                return Err(error);
            }
        }
        Ok(Slot {
            budget: Arc::clone(self),
            kind,
            key,
        })
    }

    /// Makes the calls of `group` candidates for preemption.
    pub fn detach_calls(&self, group: &Arc<CallGroup>, key: QuotaKey) {
        self.detached_calls.add(group, key);
    }

    /// An empty reservation that does not count growth up to [`UNMETERED_BYTES`].
    pub fn new_reservation(&self, key: Option<QuotaKey>) -> MemoryReservation {
        self.memory.new_reservation(key, UNMETERED_BYTES)
    }

    /// Checks that `bytes` more would fit now, without reserving them.
    pub fn check_capacity(&self, key: Option<QuotaKey>, bytes: usize) -> Result<(), CapacityError> {
        if bytes <= UNMETERED_BYTES {
            return Ok(());
        }
        self.new_reservation(key).try_grow_to(bytes)
    }

    /// Counts `data`, which is already allocated, until its last clone is dropped.
    pub fn meter_bytes(&self, key: Option<QuotaKey>, data: Bytes) -> Bytes {
        if data.len() <= UNMETERED_BYTES {
            return data;
        }
        let mut reservation = self.new_reservation(key);
        reservation.resize(data.len());
        reservation.attach_to(data)
    }

    /// Whether a reservation of `bytes` would fail even if nothing else were reserved.
    pub fn is_too_large(&self, bytes: usize) -> bool {
        bytes > self.memory.get_ceiling(bytes)
    }

    /// A snapshot for [`is_contended_since`](Self::is_contended_since).
    pub fn get_rejection_count(&self) -> u64 {
        self.memory.get_rejection_count()
    }

    /// Whether a reservation has failed since the snapshot `rejection_count`, and over half of the
    /// memory is still in use. A stalled peer is disconnected only then.
    pub fn is_contended_since(&self, rejection_count: u64) -> bool {
        self.memory.is_contended_since(rejection_count)
    }
}

/// One unit of the limit on calls, streams or tasks.
pub struct Slot {
    budget: Arc<Budget>,
    pub kind: SlotKind,
    key: Option<QuotaKey>,
}

impl Slot {
    /// The number of slots that this slot's holder must leave free for other callers.
    pub fn get_headroom(&self) -> usize {
        let pool = &self.budget.slots[self.kind as usize];
        self.key.map_or(0, |key| pool.get_headroom(key))
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.budget.slots[self.kind as usize].release(self.key, 1);
    }
}
