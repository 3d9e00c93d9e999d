//! The path of a request, outermost first:
//!
//! 1. An [`operation`] sends an [`OutgoingRequest`](request::OutgoingRequest) through the
//!    middleware, and again after each `input_required` result.
//! 2. Each such [`round`] checks the cache, and retries after failures where that is safe.
//! 3. Each [`attempt`] is one message on the wire, with its own id.
//!
//! [`task`] and [`items`] continue an operation whose result is a task or a stream.

pub(crate) mod attempt;
mod encode;
pub(crate) mod items;
pub(crate) mod operation;
pub(crate) mod request;
mod round;
pub(crate) mod task;
mod task_guard;
