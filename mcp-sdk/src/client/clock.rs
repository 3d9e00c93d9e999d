//! Timeouts that exclude the time spent in the client's handlers and in sign-in.

use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use super::error::ClientError;

/// Tracks activity that belongs to no single request: running handlers, and keep-alives on a
/// multiplexed stream.
#[derive(Default)]
pub(crate) struct ActivityClock {
    busy: AtomicUsize,
    last: Mutex<Option<Instant>>,
    /// The total duration of past sign-ins, and the start of the current one.
    signing_in: Mutex<(Duration, Option<Instant>)>,
}

impl ActivityClock {
    pub(crate) fn touch(&self) {
        *self.last.lock() = Some(Instant::now());
    }

    /// Suspends idle timeouts until the guard is dropped.
    pub(crate) fn pause(&self) -> IdlePause<'_> {
        self.busy.fetch_add(1, Ordering::AcqRel);
        IdlePause(self)
    }

    /// Also suspends deadlines, during a sign-in. A client has at most one sign-in at a time.
    #[cfg(all(feature = "auth", feature = "http-client"))]
    pub(crate) fn pause_deadlines(&self) -> DeadlinePause<'_> {
        self.signing_in.lock().1 = Some(Instant::now());
        DeadlinePause(self.pause())
    }

    /// The current time, on a clock that is paused during sign-in.
    pub(crate) fn now(&self) -> Instant {
        let (past, since) = *self.signing_in.lock();
        since.unwrap_or_else(Instant::now) - past
    }

    /// Waits for `work` until `limit` has passed, not counting the user's sign-in.
    pub(crate) async fn deadline<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = T>,
    ) -> Result<T, ClientError> {
        self.with_deadline_from(self.now(), limit, work).await
    }

    /// As [`Self::deadline`], for a wait that began at `start` on this clock.
    pub(crate) async fn with_deadline_from<T>(
        &self,
        start: Instant,
        limit: Duration,
        work: impl Future<Output = T>,
    ) -> Result<T, ClientError> {
        let mut work = pin!(work);
        // During a sign-in the remaining time is constant, and a tiny value must not cause a busy
        // loop.
        let mut min_wait = Duration::ZERO;
        loop {
            let remaining = limit.saturating_sub(self.now().saturating_duration_since(start));
            if remaining.is_zero() {
                return Err(ClientError::Timeout(limit));
            }
            if let Ok(output) = timeout(remaining.max(min_wait), &mut work).await {
                return Ok(output);
            }
            min_wait = Duration::from_millis(20);
        }
    }

    /// Awaits `work`, and fails once there has been no activity for `limit`.
    pub(crate) async fn with_idle_timeout<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = T>,
    ) -> Result<T, ClientError> {
        let mut work = pin!(work);
        let mut remaining = limit;
        loop {
            if let Ok(output) = timeout(remaining, &mut work).await {
                return Ok(output);
            }
            remaining = if self.busy.load(Ordering::Acquire) > 0 {
                limit
            } else {
                self.last
                    .lock()
                    .map_or(Duration::ZERO, |last| limit.saturating_sub(last.elapsed()))
            };
            if remaining.is_zero() {
                return Err(ClientError::Timeout(limit));
            }
        }
    }
}

pub(crate) struct IdlePause<'a>(&'a ActivityClock);

impl Drop for IdlePause<'_> {
    fn drop(&mut self) {
        self.0.touch();
        self.0.busy.fetch_sub(1, Ordering::AcqRel);
    }
}

#[cfg(all(feature = "auth", feature = "http-client"))]
pub(crate) struct DeadlinePause<'a>(IdlePause<'a>);

#[cfg(all(feature = "auth", feature = "http-client"))]
impl Drop for DeadlinePause<'_> {
    fn drop(&mut self) {
        let (past, since) = &mut *self.0.0.signing_in.lock();
        *past += since.take().map_or(Duration::ZERO, |since| since.elapsed());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[cfg(all(feature = "auth", feature = "http-client"))]
    #[tokio::test(start_paused = true)]
    async fn a_deadline_moves_by_the_length_of_a_sign_in() {
        let (clock, start) = (ActivityClock::default(), Instant::now());
        let user = async {
            tokio::time::sleep(4 * SECOND).await;
            let _stopped = clock.pause_deadlines();
            tokio::time::sleep(25 * SECOND).await;
        };
        let call = clock.deadline(10 * SECOND, std::future::pending::<()>());
        let ((), result) = tokio::join!(user, call);
        assert!(matches!(result, Err(ClientError::Timeout(_))));
        assert_eq!(start.elapsed(), 35 * SECOND);
    }

    #[tokio::test(start_paused = true)]
    async fn time_in_a_handler_does_not_count_as_idle() {
        let (clock, start) = (ActivityClock::default(), Instant::now());
        let handler = async {
            let _paused = clock.pause();
            tokio::time::sleep(25 * SECOND).await;
        };
        let idle_timeout = clock.with_idle_timeout(10 * SECOND, std::future::pending::<()>());
        let ((), result) = tokio::join!(handler, idle_timeout);
        assert!(matches!(result, Err(ClientError::Timeout(_))));
        assert_eq!(start.elapsed(), 35 * SECOND);
    }
}
