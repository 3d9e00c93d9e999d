//! The client, against scripted servers and our own.

#[path = "../support/mod.rs"]
mod support;

mod calls;
mod children;
mod custom;
mod decoding;
mod frozen;
mod handshake;
mod limits;
mod lists;
mod middleware;
mod mock;
mod own_server;
mod peer;
mod recovery;
mod session_tasks;
mod state_loss;
mod streams;
mod subscriptions;
mod tasks;
mod tolerance;
