//! What a server and a client cost in memory, tasks, descriptors and time.
//!
//! These measure the whole process, so they have a binary of their own and take turns:
//! `cargo test -p mcp-sdk --test soak -- --ignored --nocapture`.
#![cfg(target_os = "linux")]

mod callers;
mod capped;
mod client_heap;
mod exhaustion;
#[allow(dead_code, reason = "the integration tests use the rest")]
#[path = "../support/http_peer.rs"]
mod http_peer;
mod long_streams;
mod measurements;
mod mixed_load;
mod random_load;
mod scaling;
mod shapes;
