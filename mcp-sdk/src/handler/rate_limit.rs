//! A rate limit that allows its whole quota as a burst.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::limits::Bounded;

pub(crate) struct RateLimit {
    calls: u32,
    period: Duration,
    /// When the quota will be fully replenished.
    replenished_at: Mutex<Option<Instant>>,
}

impl RateLimit {
    pub(crate) fn new(calls: u32, period: Duration) -> Self {
        Self {
            calls,
            period: period.bounded(),
            replenished_at: Mutex::new(None),
        }
    }

    /// Consumes one call of the quota. The error says when to retry.
    pub(crate) fn admit(&self) -> Result<(), String> {
        let Self { calls, period, .. } = *self;
        let now = Instant::now();
        let mut replenished_at = self.replenished_at.lock();
        let cost = period.checked_div(calls).unwrap_or(period * 2);
        let next = replenished_at.unwrap_or(now).max(now) + cost;
        let wait = (next - now).saturating_sub(period);
        if !wait.is_zero() {
            return Err(format!(
                "the rate limit of {calls} calls per {period:?} is reached: try again in {wait:.1?}"
            ));
        }
        *replenished_at = Some(next);
        Ok(())
    }
}
