//! Recent signals that no record backs, kept to be resent after an outage.
//!
//! A store that fails over can accept a message and never deliver it.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::time::Instant;

use mcp_store::Store;

/// Longer than the time that it takes to detect a store failure.
const RETENTION: Duration = Duration::from_secs(6);
const MAX_BYTES: usize = 4 << 20;

#[derive(Default)]
pub(super) struct RecentSignals(Mutex<Messages>);

#[derive(Default)]
struct Messages {
    /// When each was sent, and to which channel.
    queue: VecDeque<(Instant, String, Bytes)>,
    bytes: usize,
}

fn estimate_bytes(message: &Bytes) -> usize {
    message.len() + 128
}

impl RecentSignals {
    pub(super) fn push(&self, channel: String, message: Bytes) {
        let mut messages = self.0.lock();
        messages.bytes += estimate_bytes(&message);
        messages.queue.push_back((Instant::now(), channel, message));
        messages.trim(Duration::MAX);
    }

    pub(super) fn remove_expired(&self) {
        self.0.lock().trim(RETENTION);
    }

    pub(super) async fn resend(&self, store: &dyn Store) {
        let queue = self.0.lock().queue.clone();
        let send = |(_, channel, message): (_, String, _)| async move {
            // The next heartbeat tries again.
            let _ = store.publish(&channel, message).await;
        };
        stream::iter(queue).for_each_concurrent(256, send).await;
    }
}

impl Messages {
    fn trim(&mut self, max_age: Duration) {
        while let Some((sent_at, _, message)) = self.queue.front()
            && (self.bytes > MAX_BYTES || sent_at.elapsed() > max_age)
        {
            self.bytes -= estimate_bytes(message);
            self.queue.pop_front();
        }
    }
}
