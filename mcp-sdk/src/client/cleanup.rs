//! Background cleanup that a destructor starts, such as a cancellation.

use std::time::Duration;

use tokio::time::timeout;

use crate::runtime;

tokio::task_local!(static DETACHED: ());

/// Spawns `work` with a 10-second timeout. Does nothing outside a runtime.
pub(crate) fn detach(work: impl Future<Output: Send> + Send + 'static) {
    if let Ok(handle) = tokio::runtime::Handle::try_current() {
        handle.spawn(runtime::boxed(async {
            let _ = timeout(Duration::from_secs(10), DETACHED.scope((), work)).await;
        }));
    }
}

/// Whether this runs inside [`detach`].
#[cfg(all(feature = "auth", feature = "http-client"))]
pub(crate) fn is_detached() -> bool {
    DETACHED.try_with(|()| ()).is_ok()
}
