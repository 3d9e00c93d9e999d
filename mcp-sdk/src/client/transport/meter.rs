//! Counts a transport's receive buffers against the client's memory budget, if it has one.

pub(crate) use mcp_store::budget::QuotaKey;
use mcp_store::budget::{MemoryBudget, MemoryReservation, UNMETERED_BYTES};

use crate::client::error::ClientError;

/// The arguments of `ClientBuilder::memory_budget`.
pub(crate) type BudgetShare = (MemoryBudget, Option<QuotaKey>);

/// The reservation for one buffer or queue, and the limit of its budget.
pub(super) struct BufferMeter(Option<(MemoryReservation, usize)>);

impl BufferMeter {
    /// `quota_key` overrides the key in `share`.
    pub(super) fn new(share: Option<&BudgetShare>, quota_key: Option<QuotaKey>) -> Self {
        Self(share.and_then(|(budget, default_key)| {
            let reservation = budget.try_reserve(quota_key.or(*default_key), 0).ok()?;
            Some((reservation, budget.limit_bytes()))
        }))
    }

    pub(super) fn is_enabled(&self) -> bool {
        self.0.is_some()
    }

    /// Sets the reservation to `bytes`. Shrinking never fails.
    pub(super) fn resize(&mut self, bytes: usize) -> Result<(), ClientError> {
        let Some((reservation, limit)) = &mut self.0 else {
            return Ok(());
        };
        let bytes = if bytes > UNMETERED_BYTES { bytes } else { 0 };
        if bytes <= reservation.bytes() {
            reservation.resize(bytes);
            return Ok(());
        }
        let unit = "bytes in all messages that are being received";
        (reservation.try_grow_to(bytes))
            .map_err(|_| ClientError::limit(unit, "memory_budget", *limit))
    }
}
