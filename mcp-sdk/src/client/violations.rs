//! Logs the protocol violations that the client tolerates (see `docs/tolerance.md`).

use std::fmt::Display;

use parking_lot::Mutex;

/// The violations that one client has logged. A server repeats them on every call.
#[derive(Default)]
pub(crate) struct ViolationLog(Mutex<Vec<&'static str>>);

impl ViolationLog {
    /// Logs a warning for the first occurrence of `violation`.
    pub(crate) fn log_once(&self, violation: &'static str, detail: &dyn Display) {
        let mut logged = self.0.lock();
        if !logged.contains(&violation) {
            logged.push(violation);
            drop(logged);
            tracing::warn!(%detail, "the server {violation}");
        }
    }
}
