//! A call's progress, and the count of its streamed items.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::ReentrantMutex;
use serde_json::{Value, json};

/// Receives the `params` of a progress notification, without the token.
pub(crate) type SendProgress<'a> = &'a dyn Fn(Value);

#[derive(Default)]
pub(crate) struct Progress {
    /// Held while a report is sent, which keeps the reports of several threads in order. It is
    /// reentrant because a notification filter may report progress too.
    reports: ReentrantMutex<Reports>,
    items_sent: AtomicU64,
    items_acknowledged: AtomicU64,
}

#[derive(Default)]
struct Reports {
    last_value: Cell<Option<f64>>,
    /// The handler reports progress itself, so its item count is not reported.
    is_explicit: Cell<bool>,
    /// The last message, which a task shows as its status.
    status: RefCell<Option<String>>,
}

impl Progress {
    /// Records a report of the handler. `send` is `None` if the caller requested no progress.
    pub(crate) fn report(
        &self,
        send: Option<SendProgress<'_>>,
        done: f64,
        total: Option<f64>,
        message: Option<String>,
    ) {
        let reports = self.reports.lock();
        reports.is_explicit.set(true);
        if let Some(send) = send {
            reports.send_if_increased(send, done, total, message.as_deref());
        }
        if message.is_some() {
            reports.status.replace(message);
        }
    }

    /// Reports the item count, unless the handler reports progress itself.
    pub(crate) fn report_item_count(&self, send: SendProgress<'_>) {
        let reports = self.reports.lock();
        if !reports.is_explicit.get() {
            reports.send_if_increased(send, self.items_sent() as f64, None, None);
        }
    }

    pub(crate) fn status(&self) -> Option<String> {
        self.reports.lock().status.borrow().clone()
    }

    pub(crate) fn items_sent(&self) -> u64 {
        self.items_sent.load(Ordering::Relaxed)
    }

    pub(crate) fn set_items_sent(&self, count: u64) {
        self.items_sent.store(count, Ordering::Relaxed);
    }

    pub(crate) fn acknowledge(&self, count: u64) {
        self.items_acknowledged.fetch_max(count, Ordering::SeqCst);
    }

    pub(crate) fn items_unacknowledged(&self) -> u64 {
        let acknowledged = self.items_acknowledged.load(Ordering::SeqCst);
        self.items_sent().saturating_sub(acknowledged)
    }
}

impl Reports {
    fn send_if_increased(
        &self,
        send: SendProgress<'_>,
        done: f64,
        total: Option<f64>,
        message: Option<&str>,
    ) {
        if !done.is_finite() || self.last_value.get().is_some_and(|last| done <= last) {
            return;
        }
        self.last_value.set(Some(done));
        let mut params = json!({"progress": to_json_number(done)});
        if let Some(total) = total.filter(|total| total.is_finite()) {
            params["total"] = to_json_number(total);
        }
        if let Some(message) = message {
            params["message"] = message.into();
        }
        send(params);
    }
}

/// Writes an integral value without a fraction, for clients that decode it as an integer.
fn to_json_number(value: f64) -> Value {
    match value.fract() == 0.0 && value.abs() < 9e15 {
        true => json!(value as i64),
        false => json!(value),
    }
}
