//! Waits that fail a test instead of hanging it.

use std::panic::Location;
use std::time::Duration;

/// Long enough for a loaded machine. Only a failing test waits for it.
const TIMEOUT: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Awaits `future`, and panics with the caller's location if that takes more than 60 seconds.
#[track_caller]
pub fn with_timeout<F: IntoFuture>(future: F) -> impl Future<Output = F::Output> {
    let location = Location::caller();
    let future = future.into_future();
    async move {
        let result = tokio::time::timeout(TIMEOUT, future).await;
        result.unwrap_or_else(|_| panic!("timed out after {TIMEOUT:?} at {location}"))
    }
}

/// Polls `condition` until it is true, within the limit of [`with_timeout`].
#[track_caller]
pub fn wait_until(mut condition: impl AsyncFnMut() -> bool) -> impl Future<Output = ()> {
    with_timeout(async move {
        while !condition().await {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    })
}
