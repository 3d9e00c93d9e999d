//! Streamable HTTP, and the HTTP+SSE of 2024-11-05.

#[cfg(feature = "auth")]
mod authorized;
pub(crate) mod connector;
mod endpoint;
mod error_response;
mod event_stream;
#[cfg(fuzzing)]
pub(crate) mod fuzzing;
mod keep_alive;
mod legacy_sse;
pub(crate) mod pool;
mod response;
mod sender;
mod sse;
mod standalone_stream;
mod streamable;
