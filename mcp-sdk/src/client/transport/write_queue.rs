//! The write queue of the byte-stream and channel transports, and a connector for a connection that
//! cannot be reopened.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use super::interface::{Connector, MessageSender, ServerLocation, Transport, TransportContext};
use super::mux::{Multiplexer, ReaderGuard};
use crate::client::error::{ClientError, FailureKind};
use crate::runtime;

/// The queue's capacity in bytes. Senders wait when it is full.
const QUEUE_BYTES: u32 = 4 << 20;

/// A message to write, which holds its share of the queue's capacity until it is dropped.
pub(super) type QueuedMessage = (Vec<u8>, Option<OwnedSemaphorePermit>);

struct WriteQueue {
    messages: UnboundedSender<QueuedMessage>,
    capacity: Arc<Semaphore>,
}

impl MessageSender for WriteQueue {
    fn send(self: Arc<Self>, message: Vec<u8>) -> BoxFuture<'static, Result<(), ClientError>> {
        Box::pin(async move {
            let size = message.len().clamp(256, QUEUE_BYTES as usize) as u32;
            let capacity = self.capacity.clone().acquire_many_owned(size).await.ok();
            let gone =
                |_| ClientError::transport(FailureKind::SessionLost, "the server has disconnected");
            self.messages.send((message, capacity)).map_err(gone)
        })
    }

    fn post(self: Arc<Self>, message: Vec<u8>) {
        let _ = self.messages.send((message, None));
    }
}

/// Starts a multiplexed transport. `write` drains its queue, and is dropped when the transport
/// closes.
pub(super) fn open<F: Future + Send + 'static>(
    context: Arc<TransportContext>,
    write: impl FnOnce(UnboundedReceiver<QueuedMessage>) -> F,
) -> (Arc<dyn Transport>, ReaderGuard) {
    let (messages, queue) = mpsc::unbounded_channel();
    let capacity = Arc::new(Semaphore::new(QUEUE_BYTES as usize));
    let (transport, guard) =
        Multiplexer::open(context, Arc::new(WriteQueue { messages, capacity }));
    let (writing, closed) = (write(queue), guard.0.closed.clone());
    tokio::spawn(runtime::boxed(async move {
        tokio::select! {
            // Flush the queue first, so that a final cancellation is not lost.
            biased;
            // A server that has stopped reading is exiting. The reader reports that with more
            // detail.
            _ = writing => {}
            () = closed.cancelled() => {}
        }
    }));
    (transport, guard)
}

pub(super) fn stopped(kind: FailureKind) -> ClientError {
    ClientError::transport(kind, "the server has stopped")
}

pub(super) fn connector(transport: Arc<dyn Transport>) -> Box<dyn Connector> {
    Box::new(SingleUseConnector(Mutex::new(Some(transport))))
}

struct SingleUseConnector(Mutex<Option<Arc<dyn Transport>>>);

impl Connector for SingleUseConnector {
    fn location(&self) -> ServerLocation {
        ServerLocation::External
    }

    fn connect(&self) -> Result<Arc<dyn Transport>, ClientError> {
        self.0
            .lock()
            .take()
            .ok_or_else(|| stopped(FailureKind::Permanent))
    }
}
