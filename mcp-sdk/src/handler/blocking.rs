//! Functions that block their thread.

use std::sync::Arc;

use mcp_types::RpcError;
use parking_lot::Mutex;

use super::context::Context;
use super::outcome::Outcome;

/// Runs a synchronous function on tokio's pool of blocking threads.
///
/// The call keeps its slot until the function returns, even if the caller has disconnected. If the call
/// ends while it waits for a thread, the function never starts.
pub async fn run_blocking<R: Send + 'static>(
    cx: &Context,
    function: impl FnOnce(&Context) -> Result<R, Outcome> + Send + 'static,
) -> Result<R, Outcome> {
    let work = (cx.clone(), tracing::Span::current(), function);
    let queued = QueuedWork(Arc::new(Mutex::new(Some(work))));
    let shared_work = Arc::clone(&queued.0);
    let thread = tokio::task::spawn_blocking(move || {
        let (cx, span, function) = shared_work.lock().take()?;
        let _guard = ThreadGuard::enter(&cx)?;
        Some(span.in_scope(|| function(&cx)))
    });
    match thread.await {
        Ok(Some(returned)) => returned,
        // The call is cancelled, and its future is about to be dropped.
        Ok(None) => std::future::pending().await,
        Err(error) => match error.try_into_panic() {
            Ok(panic) => std::panic::resume_unwind(panic),
            Err(_) => Err(RpcError::internal("the server is shutting down").into()),
        },
    }
}

/// A function that is waiting for a thread. Dropping this drops the function and its arguments.
struct QueuedWork<W>(Arc<Mutex<Option<W>>>);

impl<W> Drop for QueuedWork<W> {
    fn drop(&mut self) {
        let _work = self.0.lock().take();
    }
}

struct ThreadGuard<'a>(&'a Context);

impl<'a> ThreadGuard<'a> {
    fn enter(cx: &'a Context) -> Option<Self> {
        let may_start = cx.slot().enter_thread(|| cx.is_cancelled());
        may_start.then(|| Self(cx))
    }
}

impl Drop for ThreadGuard<'_> {
    fn drop(&mut self) {
        self.0.slot().leave_thread();
    }
}
