//! Moves messages to and from a server, behind the traits in [`interface`].

pub(crate) mod channel;
#[cfg(feature = "stdio-client")]
pub(crate) mod child;
#[cfg(feature = "http-client")]
pub(crate) mod http;
pub(crate) mod interface;
pub(crate) mod lines;
#[cfg_attr(not(feature = "server"), path = "unmetered.rs")]
pub(super) mod meter;
mod mux;
mod write_queue;
