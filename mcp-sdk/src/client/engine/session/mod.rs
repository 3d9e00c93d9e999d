//! A [`connection`] runs the [`handshake`] to create a session's [`state`], and again when that
//! session is lost.

pub(crate) mod connection;
mod handshake;
pub(crate) mod state;
