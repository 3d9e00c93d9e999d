//! The client side. A task runs each subscription's delivery, and feeds its typed stream.

pub(crate) mod catalog;
mod driver;
#[cfg(all(fuzzing, feature = "client", feature = "webhooks"))]
pub(crate) mod fuzzing;
mod message;
mod poll;
mod push;
pub(crate) mod receiver;
pub(crate) mod subscribe;
pub(crate) mod subscription;
mod webhook;
