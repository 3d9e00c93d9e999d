//! Preemption of detached calls. In a session, a call continues after its client disconnects. It is
//! then detached, and is the first to lose its slot when the slots are exhausted.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::pool::QuotaKey;

/// How long a group counts as attached after `mark_resumed`, which a resumed stream repeats each
/// second.
const RESUME_TIMEOUT: Duration = Duration::from_secs(3);
/// The number of detached groups that one preemption examines.
const MAX_CANDIDATES: usize = 64;

/// A running call that can be stopped to release its slot.
pub trait Preempt: Send + Sync {
    /// Stops the call and releases its slot immediately. Returns `false` if it holds no slot or
    /// cannot be stopped.
    fn preempt(&self) -> bool;
}

/// The calls of one POST: a single call, or those of a batch.
#[derive(Default)]
pub struct CallGroup {
    calls: Mutex<Vec<Weak<dyn Preempt>>>,
    resumed_at: Mutex<Option<Instant>>,
    queue_entry: OnceLock<(Arc<DetachedCalls>, QuotaKey, u64)>,
}

impl CallGroup {
    pub fn add(&self, call: Weak<dyn Preempt>) {
        self.calls.lock().push(call);
    }

    /// Records that the client is reading the group's stream on another connection.
    pub fn mark_resumed(&self) {
        *self.resumed_at.lock() = Some(Instant::now());
    }

    fn preempt_one(&self) -> bool {
        if (self.resumed_at.lock()).is_some_and(|time| time.elapsed() < RESUME_TIMEOUT) {
            return false;
        }
        let calls = self.calls.lock().clone();
        let mut calls = calls.iter().filter_map(Weak::upgrade);
        calls.any(|call| call.preempt())
    }
}

impl Drop for CallGroup {
    fn drop(&mut self) {
        if let Some((detached, key, sequence)) = self.queue_entry.get() {
            let mut queue = detached.0.lock();
            queue.by_age.remove(sequence);
            queue.by_key.remove(&(*key, *sequence));
        }
    }
}

/// The groups whose client has disconnected, in order of disconnection.
#[derive(Default)]
pub(super) struct DetachedCalls(Mutex<Queue>);

#[derive(Default)]
struct Queue {
    by_age: BTreeMap<u64, Weak<CallGroup>>,
    by_key: BTreeMap<(QuotaKey, u64), Weak<CallGroup>>,
}

impl DetachedCalls {
    pub(super) fn add(self: &Arc<Self>, group: &Arc<CallGroup>, key: QuotaKey) {
        let mut queue = self.0.lock();
        let sequence = (queue.by_age.last_key_value()).map_or(0, |(last, _)| last + 1);
        if (group.queue_entry.set((Arc::clone(self), key, sequence))).is_ok() {
            let group = Arc::downgrade(group);
            queue.by_age.insert(sequence, Weak::clone(&group));
            queue.by_key.insert((key, sequence), group);
        }
    }

    /// Preempts the call that was detached first, among those of `key` or, with `None`, among all.
    pub(super) fn preempt_oldest(&self, key: Option<QuotaKey>) -> bool {
        // Dropping a group takes the lock, so no group is upgraded while it is held.
        let candidates: Vec<_> = {
            let queue = self.0.lock();
            match key {
                Some(key) => (queue.by_key.range((key, 0)..=(key, u64::MAX)))
                    .map(|(_, group)| Weak::clone(group))
                    .take(MAX_CANDIDATES)
                    .collect(),
                None => (queue.by_age.values().take(MAX_CANDIDATES).cloned()).collect(),
            }
        };
        let mut groups = candidates.iter().filter_map(Weak::upgrade);
        groups.any(|group| group.preempt_one())
    }
}
