//! What users call: the client, its builder, its accessors, and calls that can be awaited.

pub(crate) mod builder;
pub(crate) mod call;
pub(crate) mod client;
pub(crate) mod connection;
mod extend;
pub(crate) mod extension;
#[cfg(feature = "http-client")]
mod http;
pub(crate) mod prompts;
pub(crate) mod raw;
pub(crate) mod resources;
pub(crate) mod streaming;
pub(crate) mod tasks;
pub(crate) mod tools;
