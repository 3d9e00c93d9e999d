//! Holds a call's slot until its future and its blocking threads have all ended.

use parking_lot::Mutex;

use mcp_store::budget::{Slot, SlotKind};

#[derive(Default)]
pub(crate) struct SlotHolder(Mutex<SlotUsers>);

#[derive(Default)]
struct SlotUsers {
    slot: Option<Slot>,
    has_future: bool,
    thread_count: usize,
}

impl SlotUsers {
    fn release_if_unused(&mut self) {
        if !self.has_future && self.thread_count == 0 {
            self.slot = None;
        }
    }
}

impl SlotHolder {
    /// Holds `slot` for the call's future, and releases the previous one.
    pub(crate) fn hold(&self, slot: Option<Slot>) {
        let mut users = self.0.lock();
        (users.slot, users.has_future) = (slot, true);
    }

    pub(crate) fn is_held(&self) -> bool {
        self.0.lock().slot.is_some()
    }

    /// Records that the future has ended. A blocking thread may still hold the slot.
    pub(crate) fn end_future(&self) {
        let mut users = self.0.lock();
        users.has_future = false;
        users.release_if_unused();
    }

    /// Returns `false` if the call is cancelled, in which case the thread must not start.
    pub(crate) fn enter_thread(&self, is_cancelled: impl FnOnce() -> bool) -> bool {
        let mut users = self.0.lock();
        let may_start = !is_cancelled();
        users.thread_count += usize::from(may_start);
        may_start
    }

    pub(crate) fn leave_thread(&self) {
        let mut users = self.0.lock();
        users.thread_count -= 1;
        users.release_if_unused();
    }

    /// Calls `stop` and releases a call slot. Returns `false` if there is none, or if a blocking
    /// thread holds it, since a thread cannot be stopped.
    pub(crate) fn preempt(&self, stop: impl FnOnce()) -> bool {
        let mut users = self.0.lock();
        let is_idle = users.thread_count == 0;
        let slot = (users.slot).take_if(|slot| is_idle && slot.kind == SlotKind::Calls);
        slot.inspect(|_| stop()).is_some()
    }
}
