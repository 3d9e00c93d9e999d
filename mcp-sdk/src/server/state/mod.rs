//! State that outlives a request, and that replicas share.

pub(crate) mod changes;
pub(crate) mod cluster;
mod deployment;
pub(crate) mod lifecycle;
pub(crate) mod seal;
pub(crate) mod session;
pub(crate) mod task_eviction;
