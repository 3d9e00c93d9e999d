//! Spawning and clocks.

#[cfg(feature = "server")]
use std::future::poll_fn;
#[cfg(feature = "server")]
use std::task::Poll;
#[cfg(feature = "server")]
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use futures_util::future::BoxFuture;

/// Erases the type of a spawned future, since tokio's task code is compiled once per type.
pub(crate) fn boxed(future: impl Future<Output = ()> + Send + 'static) -> BoxFuture<'static, ()> {
    Box::pin(future)
}

#[cfg(feature = "server")]
pub(crate) fn to_millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}

/// Milliseconds since 1970.
#[cfg(feature = "server")]
pub(crate) fn unix_millis() -> u64 {
    to_millis(
        SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default(),
    )
}

/// Sleeps until `deadline`, or forever. The timer is boxed to keep the future small.
#[cfg(feature = "server")]
pub(crate) async fn sleep_until(deadline: Option<tokio::time::Instant>) {
    match deadline {
        Some(deadline) => Box::pin(tokio::time::sleep_until(deadline)).await,
        None => std::future::pending().await,
    }
}

/// Returns `Pending` once. Unlike `yield_now`, it wakes its task immediately.
#[cfg(feature = "server")]
pub(crate) async fn yield_once() {
    let mut has_yielded = false;
    poll_fn(|task| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        task.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
