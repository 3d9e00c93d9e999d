//! Replaces `meter.rs` without the feature `server`, where no memory budget exists.

use crate::client::error::ClientError;

#[derive(Clone, Copy, Debug)]
pub(crate) enum QuotaKey {}

#[derive(Clone)]
pub(crate) enum BudgetShare {}

pub(super) struct BufferMeter;

impl BufferMeter {
    pub(super) fn new(_: Option<&BudgetShare>, _: Option<QuotaKey>) -> Self {
        Self
    }

    pub(super) fn is_enabled(&self) -> bool {
        false
    }

    pub(super) fn resize(&mut self, _: usize) -> Result<(), ClientError> {
        Ok(())
    }
}
