//! Resumable streams. In a session, a request that streams writes its events to a log in the store,
//! from which any replica can serve a GET with `Last-Event-ID`.

mod event_log;
mod log_writer;
pub(super) mod producer;
pub(super) mod reader;
