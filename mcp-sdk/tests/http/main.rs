//! The server's HTTP transport, as a peer that writes its own requests sees it.

#[path = "../support/mod.rs"]
mod support;

mod messages;
mod mounting;
mod mutations;
mod variants;
