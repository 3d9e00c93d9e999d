//! Streamable HTTP, and its predecessor HTTP+SSE.

#[cfg(feature = "auth-server")]
mod authorization;
mod backlog;
mod body;
mod extension;
mod guard;
mod legacy_sse;
mod listener;
mod metering;
mod post;
mod response;
mod resumable;
mod router;
mod service;
mod session;
mod settings;
mod sse;

pub use self::listener::HttpServer;
