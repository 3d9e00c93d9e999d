//! The protocol's tables and encodings, shared by the server and the client of `mcp-sdk`.
//!
//! This crate parses and serializes messages. It dispatches none and keeps no connection state.

#![allow(missing_docs, reason = "only what `mcp-sdk` re-exports is public API")]

pub mod downgrade;
pub mod envelope;
mod excerpt;
pub mod header;
pub mod json;
pub mod keys;
pub mod lines;
pub mod list;
pub mod message;
pub mod method;
pub mod payload;
pub mod random;
pub mod revision;
pub mod uri;
pub mod uri_template;
