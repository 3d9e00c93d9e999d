//! The messages that a call sends before its response.

use std::future::poll_fn;
use std::task::{Poll, Waker};

use mcp_types::RequestId;
use parking_lot::Mutex;

use mcp_protocol::envelope;
use mcp_protocol::message::Message;
use mcp_protocol::method::Method;

/// Above this many unsent bytes, only the latest progress notification is kept.
const COALESCE_PROGRESS_BYTES: usize = 64 * 1024;
/// Above this many unsent bytes, log messages are dropped.
const DROP_LOG_BYTES: usize = 4 * 1024 * 1024;

/// Appends JSON to a buffer. It may run the user's `Serialize` implementation.
pub(crate) type WriteJson<'a> = &'a dyn Fn(&mut Vec<u8>) -> serde_json::Result<()>;

/// What happens to a notification while the client is not keeping up.
#[derive(Clone, Copy)]
pub(crate) enum Overflow {
    /// It is queued. The sender applies backpressure.
    Queue,
    /// It replaces the previous notification of this kind that has not been queued.
    Coalesce,
    Drop,
}

/// Code that adds to the outbox outside the handler's poll must wake the exchange.
#[derive(Default)]
pub(crate) struct Outbox(Mutex<Unsent>);

#[derive(Default)]
struct Unsent {
    /// Complete messages, each terminated by a newline.
    messages: Vec<u8>,
    coalesced: Vec<u8>,
    /// Senders that wait for `messages` to be taken.
    blocked_senders: Vec<Waker>,
    is_closed: bool,
}

impl Unsent {
    fn select_buffer(&mut self, overflow: Overflow) -> Option<&mut Vec<u8>> {
        match overflow {
            Overflow::Queue => {}
            Overflow::Drop if self.messages.len() >= DROP_LOG_BYTES => return None,
            Overflow::Drop => {}
            Overflow::Coalesce => {
                self.coalesced.clear();
                if self.messages.len() >= COALESCE_PROGRESS_BYTES {
                    return Some(&mut self.coalesced);
                }
            }
        }
        Some(&mut self.messages)
    }
}

impl Outbox {
    /// Adds complete messages, each terminated by a newline.
    pub(crate) fn push_lines(&self, lines: &[u8]) {
        self.0.lock().messages.extend_from_slice(lines);
    }

    pub(crate) fn push_request(&self, id: &RequestId, request: &Message) {
        envelope::write_message(&mut self.0.lock().messages, request, Some(id));
    }

    pub(crate) fn push_notification(&self, notification: &Message, overflow: Overflow) {
        if let Some(buffer) = self.0.lock().select_buffer(overflow) {
            envelope::write_message(buffer, notification, None);
        }
    }

    /// Serializes a notification directly into the outbox, and returns the number of unsent bytes.
    /// If `write_params` fails or panics, no partial message remains.
    pub(crate) fn write_notification(
        &self,
        method: Method,
        overflow: Overflow,
        write_params: WriteJson<'_>,
    ) -> serde_json::Result<usize> {
        /// Truncates the buffer to its last complete message when dropped.
        struct Rollback<'a>(&'a mut Vec<u8>, usize);
        impl Drop for Rollback<'_> {
            fn drop(&mut self) {
                self.0.truncate(self.1);
            }
        }
        let mut unsent = self.0.lock();
        if let Some(buffer) = unsent.select_buffer(overflow) {
            let complete_length = buffer.len();
            let mut rollback = Rollback(buffer, complete_length);
            let Rollback(buffer, complete_length) = &mut rollback;
            buffer.extend_from_slice(br#"{"jsonrpc":"2.0","method":""#);
            buffer.extend_from_slice(method.name().as_bytes());
            buffer.extend_from_slice(br#"","params":"#);
            write_params(buffer)?;
            buffer.extend_from_slice(b"}\n");
            *complete_length = buffer.len();
        }
        Ok(unsent.messages.len())
    }

    pub(crate) fn unsent_bytes(&self) -> usize {
        self.0.lock().messages.len()
    }

    pub(crate) fn take(&self) -> Vec<u8> {
        let unsent = &mut *self.0.lock();
        unsent.messages.append(&mut unsent.coalesced);
        unsent.blocked_senders.drain(..).for_each(Waker::wake);
        std::mem::take(&mut unsent.messages)
    }

    /// Waits until fewer than `max_bytes` are unsent. Returns `false` if the outbox is closed.
    pub(crate) async fn wait_until_below(&self, max_bytes: usize) -> bool {
        poll_fn(|task| {
            let mut unsent = self.0.lock();
            if unsent.is_closed || unsent.messages.len() < max_bytes {
                return Poll::Ready(!unsent.is_closed);
            }
            let senders = &mut unsent.blocked_senders;
            if !senders.iter().any(|sender| sender.will_wake(task.waker())) {
                senders.push(task.waker().clone());
            }
            Poll::Pending
        })
        .await
    }

    pub(crate) fn close(&self) {
        let mut unsent = self.0.lock();
        unsent.is_closed = true;
        unsent.blocked_senders.drain(..).for_each(Waker::wake);
    }
}
