//! The transports: bytes, headers and statuses. They pass messages to the engine, and send its output.

mod connection;
#[cfg(feature = "http-server")]
pub(crate) mod http;
mod identify;
mod lines;
pub(crate) mod started;
#[cfg(feature = "stdio-server")]
mod stdio;
#[cfg(feature = "http-server")]
mod termination;
