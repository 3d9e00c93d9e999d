//! One subscriber's queue of messages, bounded in bytes.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use tokio::sync::mpsc;

/// A reader with this many bytes unread is too far behind.
const MAX_BACKLOG_BYTES: usize = 32 << 20;

fn estimate_bytes(message: &Bytes) -> usize {
    message.len() + 64
}

/// The sending side. The stream ends, after its queued messages, when this is dropped.
pub(super) struct Inbox {
    sender: mpsc::UnboundedSender<Bytes>,
    backlog: Arc<AtomicUsize>,
}

impl Inbox {
    /// `guard` is dropped with the stream.
    pub(super) fn new(guard: impl Send + 'static) -> (Self, BoxStream<'static, Bytes>) {
        let (sender, mut receiver) = mpsc::unbounded_channel();
        let backlog = Arc::new(AtomicUsize::new(0));
        let inbox = Self {
            sender,
            backlog: backlog.clone(),
        };
        let messages = stream::poll_fn(move |cx| {
            let _guard = &guard;
            receiver.poll_recv(cx).map(|message| {
                message.inspect(|message| {
                    backlog.fetch_sub(estimate_bytes(message), Relaxed);
                })
            })
        });
        (inbox, Box::pin(messages))
    }

    /// Queues a message. On `false` it was lost, and the caller must drop the inbox.
    #[must_use]
    pub(super) fn try_send(&self, message: Bytes) -> bool {
        self.backlog.fetch_add(estimate_bytes(&message), Relaxed) < MAX_BACKLOG_BYTES
            && self.sender.send(message).is_ok()
    }
}
