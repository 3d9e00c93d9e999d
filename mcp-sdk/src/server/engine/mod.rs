//! Turns a message into the steps that a transport sends. User code is started here.

pub(crate) mod batch;
mod capacity;
mod complete;
pub(crate) mod dispatch;
mod exchange;
mod execution;
pub(crate) mod incoming;
mod invoke;
pub(crate) mod notification;
mod pages;
mod resume;
mod suspend;
