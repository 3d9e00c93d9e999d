//! The server side. Each event type has one log in the server's store, and every delivery mode is a
//! reader of that log. Replicas therefore agree on cursors, and any replica can serve any subscriber.

pub(crate) mod definition;
mod entry;
mod error;
pub(crate) mod extension;
#[cfg(all(fuzzing, feature = "client", feature = "webhooks"))]
pub(crate) mod fuzzing;
pub(crate) mod handle;
mod list;
mod log;
mod poll;
mod push;
mod reader;
mod registry;
mod request;
#[cfg(feature = "webhooks")]
pub(crate) mod webhook;
