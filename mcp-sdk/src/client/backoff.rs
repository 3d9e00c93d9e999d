//! Delays between retries.

use std::time::Duration;

use tokio::time::Instant;

use super::error::ClientError;

/// Exponential back-off with jitter, within a time budget.
///
/// The back-off crates limit the number of attempts or the sum of the delays. This limits the total
/// time including the attempts, and honors `Retry-After`.
pub(crate) struct Backoff {
    budget: Duration,
    attempts: u32,
    /// When the first attempt of this outage failed, and when the latest began.
    times: Option<(Instant, Instant)>,
}

impl Backoff {
    const INITIAL_DELAY: Duration = Duration::from_millis(40);
    const MAX_DELAY: Duration = Duration::from_secs(4);

    pub(crate) fn new(budget: Duration) -> Self {
        Self {
            budget,
            attempts: 0,
            times: None,
        }
    }

    pub(crate) fn attempts(&self) -> u32 {
        self.attempts
    }

    /// Restarts the time budget, because the server has responded.
    pub(crate) fn extend(&mut self) {
        self.times = None;
    }

    /// Restarts the time budget and the delay, because the work has made progress.
    pub(crate) fn reset(&mut self) {
        self.extend();
        self.attempts = 0;
    }

    /// Returns a delay of at least `floor`, with jitter so that disconnected clients do not
    /// reconnect together.
    pub(crate) fn delay(&mut self, floor: Duration) -> Duration {
        // The peer chooses `floor`, and the clock must not overflow.
        let floor = floor.min(Duration::from_secs(24 * 60 * 60));
        let step = (Self::INITIAL_DELAY * (1 << self.attempts.min(10))).min(Self::MAX_DELAY);
        self.attempts = self.attempts.saturating_add(1);
        let jittered = step.mul_f64(0.5 + fastrand::f64() / 2.0);
        jittered.max(floor.saturating_add(floor.mul_f64(fastrand::f64() / 8.0)))
    }

    /// Sleeps until the next attempt, or returns `error` if that attempt would exceed the budget.
    pub(crate) async fn wait_for_retry(
        &mut self,
        error: ClientError,
        floor: Duration,
    ) -> Result<(), ClientError> {
        let requested = error.retry_after().unwrap_or_default();
        let now = Instant::now();
        let (first, latest) = self.times.unwrap_or((now, now));
        // Assume that the next attempt lasts as long as the latest one.
        let remaining = self.budget.saturating_sub((now - first) + (now - latest));
        let delay = self.delay(floor.max(requested));
        if remaining.is_zero() || floor.max(requested) > remaining {
            return Err(error);
        }
        tokio::time::sleep(delay.min(remaining)).await;
        self.times = Some((first, Instant::now()));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::error::{FailureKind, TransportError};

    const SECOND: Duration = Duration::from_secs(1);

    async fn measure_time_to_failure(attempt: Duration, retry_after: Option<Duration>) -> Duration {
        let error = ClientError::Transport(TransportError {
            retry_after,
            ..TransportError::new(FailureKind::Interrupted, "down")
        });
        let start = Instant::now();
        let mut backoff = Backoff::new(15 * SECOND);
        while (backoff.wait_for_retry(error.clone(), Duration::ZERO).await).is_ok() {
            tokio::time::sleep(attempt).await;
        }
        start.elapsed()
    }

    #[tokio::test(start_paused = true)]
    async fn the_budget_covers_waits_and_attempts() {
        let was_rejected = measure_time_to_failure(Duration::ZERO, None).await;
        assert!(
            (15 * SECOND..16 * SECOND).contains(&was_rejected),
            "{was_rejected:?}"
        );
        assert!(measure_time_to_failure(10 * SECOND, None).await < 15 * SECOND);
    }

    #[tokio::test(start_paused = true)]
    async fn a_delay_that_exceeds_the_budget_fails_at_once() {
        assert_eq!(
            measure_time_to_failure(SECOND, Some(Duration::MAX)).await,
            Duration::ZERO
        );
    }

    #[test]
    fn delays_have_jitter_and_are_never_below_retry_after() {
        let mut waits: Vec<_> = (0..100)
            .map(|_| Backoff::new(SECOND).delay(SECOND))
            .collect();
        waits.sort();
        assert!(SECOND <= waits[0] && waits[0] < waits[99] && waits[99] < 2 * SECOND);
    }
}
