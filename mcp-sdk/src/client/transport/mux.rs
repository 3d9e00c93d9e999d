//! Multiplexes many requests over one stream of messages.
//!
//! The reader never waits for a caller, so an unread stream blocks no other call. The stream window
//! keeps the queues short, and a byte limit stops a server that ignores it.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::future::BoxFuture;
use mcp_protocol::method::Method;
use mcp_types::ProtocolVersion;
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio_util::sync::CancellationToken;

use super::interface::{
    EncodedRequest, Listening, MessageSender, RequestEvent, RequestEvents, Routed, SessionId,
    Transport, TransportContext,
};
use super::meter::BufferMeter;
use crate::client::codec::envelope;
use crate::client::codec::envelope::ServerMessage;
use crate::client::error::{ClientError, FailureKind};

/// Under a memory budget, progress is dropped once a queue holds this much.
const MAX_METERED_PROGRESS_BYTES: usize = 256 << 10;

pub(super) struct Multiplexer {
    pub(super) context: Arc<TransportContext>,
    pub(super) message_sender: Arc<dyn MessageSender>,
    /// Cancelled when no more messages will be read.
    pub(super) closed: CancellationToken,
    /// Cancelled when the server's process or stream is gone too.
    finished: CancellationToken,
    /// The pending requests, or the reason that the stream closed.
    pending: Mutex<Result<HashMap<u64, PendingRequest>, String>>,
}

/// Closes the stream when the last request or session that uses it is dropped.
struct MultiplexedTransport(Arc<Multiplexer>);

impl Drop for MultiplexedTransport {
    fn drop(&mut self) {
        self.0.disconnect();
    }
}

impl Transport for MultiplexedTransport {
    fn request(
        self: Arc<Self>,
        request: EncodedRequest<'_>,
    ) -> Result<Box<dyn RequestEvents>, ClientError> {
        let (sender, events) = mpsc::unbounded_channel();
        let meter = BufferMeter::new(self.0.context.memory_budget.as_ref(), request.quota_key);
        let unread = Arc::new(QueueUsage {
            bytes: AtomicUsize::new(0),
            items: AtomicUsize::new(0),
            meter: meter.is_enabled().then(|| Mutex::new(meter)),
        });
        let entry = PendingRequest {
            events: sender,
            unread: unread.clone(),
            has_activity: false,
        };
        match &mut *self.0.pending.lock() {
            Ok(pending) => pending.insert(request.id, entry),
            Err(reason) => return Err(ClientError::transport(FailureKind::SessionLost, &**reason)),
        };
        Ok(Box::new(QueuedEvents {
            sending: Some(self.0.message_sender.clone().send(request.body)),
            transport: self,
            id: request.id,
            idle_timeout: request.idle_timeout,
            events,
            unread,
        }))
    }

    fn message_sender(self: Arc<Self>) -> Arc<dyn MessageSender> {
        self.0.message_sender.clone()
    }

    fn bind(self: Arc<Self>, _: ProtocolVersion, _: Option<SessionId>) -> Arc<dyn Transport> {
        self
    }

    fn is_multiplexed(&self) -> bool {
        true
    }

    fn listen(self: Arc<Self>) -> BoxFuture<'static, Result<Listening, ClientError>> {
        Box::pin(std::future::ready(Ok(Listening {
            ended: self.0.closed.clone(),
            _reader: None,
        })))
    }

    fn lost(&self) -> &CancellationToken {
        &self.0.closed
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        self.0.disconnect();
        Box::pin(self.0.finished.cancelled())
    }
}

/// Held by the task that reads the stream. However that task ends, no request is left waiting.
pub(super) struct ReaderGuard(pub(super) Arc<Multiplexer>);

impl Drop for ReaderGuard {
    fn drop(&mut self) {
        self.0.disconnect();
        self.0.finished.cancel();
    }
}

/// The size of one request's queue.
struct QueueUsage {
    bytes: AtomicUsize,
    items: AtomicUsize,
    meter: Option<Mutex<BufferMeter>>,
}

impl QueueUsage {
    /// Reserves memory for the queue and for `additional_bytes` more.
    fn reserve(&self, additional_bytes: usize) -> Result<(), ClientError> {
        self.meter.as_ref().map_or(Ok(()), |meter| {
            (meter.lock()).resize(self.bytes.load(Ordering::Relaxed) + additional_bytes)
        })
    }
}

/// The estimated bytes and the item count of `event`.
fn estimate_event_size(event: &RequestEvent) -> (usize, usize) {
    let (text, items) = match event {
        RequestEvent::Notification(notification) => (
            notification.size(),
            usize::from(notification.seq().is_some()),
        ),
        RequestEvent::Reply(reply) => (reply.size(), 0),
        RequestEvent::Failed(_) => (0, 0),
    };
    (size_of::<RequestEvent>() + text, items)
}

/// The reader's end of a request's queue.
struct PendingRequest {
    events: UnboundedSender<RequestEvent>,
    unread: Arc<QueueUsage>,
    /// The server has sent a message for this request, so it could parse it.
    has_activity: bool,
}

impl PendingRequest {
    fn push(&self, event: RequestEvent) {
        let (bytes, items) = estimate_event_size(&event);
        self.unread.bytes.fetch_add(bytes, Ordering::Relaxed);
        self.unread.items.fetch_add(items, Ordering::Relaxed);
        let _ = self.events.send(event);
    }
}

/// The caller's end of a request's queue.
struct QueuedEvents {
    transport: Arc<MultiplexedTransport>,
    id: u64,
    idle_timeout: Duration,
    /// Pending until the request is sent.
    sending: Option<BoxFuture<'static, Result<(), ClientError>>>,
    events: UnboundedReceiver<RequestEvent>,
    unread: Arc<QueueUsage>,
}

impl QueuedEvents {
    fn take(&self, event: RequestEvent) -> RequestEvent {
        let (bytes, items) = estimate_event_size(&event);
        self.unread.bytes.fetch_sub(bytes, Ordering::Relaxed);
        self.unread.items.fetch_sub(items, Ordering::Relaxed);
        let _ = self.unread.reserve(0);
        event
    }

    async fn wait(&mut self) -> Result<RequestEvent, ClientError> {
        let clock = &self.transport.0.context.clock;
        if let Some(sending) = &mut self.sending {
            let sent = clock.with_idle_timeout(self.idle_timeout, sending).await;
            self.sending = None;
            sent??;
        }
        let event = clock
            .with_idle_timeout(self.idle_timeout, self.events.recv())
            .await?;
        let ended = || ClientError::transport(FailureKind::Interrupted, "the connection has ended");
        Ok(self.take(event.ok_or_else(ended)?))
    }
}

impl RequestEvents for QueuedEvents {
    fn ready(&mut self) -> Option<RequestEvent> {
        let event = self.events.try_recv().ok()?;
        Some(self.take(event))
    }

    fn may_have_been_sent(&self) -> bool {
        self.sending.is_none()
    }

    fn next(&mut self) -> BoxFuture<'_, RequestEvent> {
        Box::pin(async { self.wait().await.unwrap_or_else(RequestEvent::Failed) })
    }
}

impl Drop for QueuedEvents {
    fn drop(&mut self) {
        if let Ok(pending) = &mut *self.transport.0.pending.lock() {
            pending.remove(&self.id);
        }
    }
}

impl Multiplexer {
    pub(super) fn open(
        context: Arc<TransportContext>,
        message_sender: Arc<dyn MessageSender>,
    ) -> (Arc<dyn Transport>, ReaderGuard) {
        let mux = Arc::new(Self {
            context,
            message_sender,
            closed: CancellationToken::new(),
            finished: CancellationToken::new(),
            pending: Mutex::new(Ok(HashMap::new())),
        });
        (
            Arc::new(MultiplexedTransport(mux.clone())),
            ReaderGuard(mux),
        )
    }

    /// Handles one line or event from the server.
    pub(super) fn receive(&self, bytes: Vec<u8>) {
        let read = envelope::read(bytes, |message| {
            // A server's request is on behalf of one of ours, but does not identify it.
            let is_request = matches!(message, ServerMessage::Request(_));
            let origin = is_request.then(|| self.only_request()).flatten();
            if let Routed::To(id, event) =
                self.context
                    .sink
                    .accept(message, origin, &self.message_sender)
            {
                self.route(id, event);
            }
        });
        if let Err(text) = read {
            tracing::debug!(%text, "skipping server output that is not JSON-RPC");
        }
    }

    #[cfg(feature = "http-client")]
    pub(super) fn is_idle(&self) -> bool {
        self.pending.lock().as_ref().is_ok_and(HashMap::is_empty)
    }

    fn only_request(&self) -> Option<u64> {
        let pending = self.pending.lock();
        let pending = pending.as_ref().ok().filter(|pending| pending.len() == 1)?;
        pending.keys().next().copied()
    }

    pub(super) fn route(&self, id: Option<u64>, mut event: RequestEvent) {
        let mut pending = self.pending.lock();
        let Ok(pending) = &mut *pending else { return };
        // It may be the late result of a cancelled call, which must not be delivered to another.
        if id.is_none() && matches!(event, RequestEvent::Reply(_)) {
            return;
        }
        // A server that cannot parse a request cannot return its id. Often there is only one
        // candidate.
        let id = id.or_else(|| {
            let mut inactive = pending.iter().filter(|(_, request)| !request.has_activity);
            let only = inactive.next().filter(|_| inactive.next().is_none());
            only.map(|(id, _)| *id)
        });
        let Some((id, request)) = id.and_then(|id| Some((id, pending.get_mut(&id)?))) else {
            if let (None, RequestEvent::Failed(error)) = (id, event) {
                tracing::warn!(%error, "the server sent an error that names no request");
            }
            return;
        };
        request.has_activity = true;
        let limit = self.context.max_message_bytes;
        if request.unread.bytes.load(Ordering::Relaxed) > limit {
            let items = request.unread.items.load(Ordering::Relaxed) as u64;
            match &event {
                RequestEvent::Reply(_) | RequestEvent::Failed(_) => {}
                // It is within the window.
                RequestEvent::Notification(notification)
                    if notification.seq().is_some() && items < self.context.stream_window => {}
                // A later report replaces it.
                RequestEvent::Notification(notification) if notification.is(Method::Progress) => {
                    return;
                }
                _ => {
                    let what = "bytes of unread notifications";
                    event =
                        RequestEvent::Failed(ClientError::limit(what, "max_message_bytes", limit));
                }
            }
        }
        if request.unread.meter.is_some() {
            if matches!(&event, RequestEvent::Notification(it) if it.is(Method::Progress))
                && request.unread.bytes.load(Ordering::Relaxed) > MAX_METERED_PROGRESS_BYTES
            {
                return;
            }
            if let Err(error) = request.unread.reserve(estimate_event_size(&event).0) {
                event = RequestEvent::Failed(error);
            }
        }
        let last = matches!(event, RequestEvent::Reply(_) | RequestEvent::Failed(_));
        request.push(event);
        if last {
            pending.remove(&id);
        }
    }

    /// Fails every open request.
    pub(super) fn fail_all(&self, error: &ClientError) {
        if let Ok(pending) = &mut *self.pending.lock() {
            for (_, request) in pending.drain() {
                request.push(RequestEvent::Failed(error.clone()));
            }
        }
    }

    /// Fails every pending request and rejects new ones. Only the first reason is kept.
    pub(super) fn close(&self, error: &ClientError) {
        let mut pending = self.pending.lock();
        let Ok(open) = &mut *pending else { return };
        let open = std::mem::take(open);
        *pending = Err(error.to_string());
        drop(pending);
        self.context.sink.disconnected();
        // Before the callers wake, so that their next attempt opens a new connection.
        self.closed.cancel();
        for request in open.values() {
            request.push(RequestEvent::Failed(error.clone()));
        }
    }

    fn disconnect(&self) {
        self.close(&ClientError::transport(
            FailureKind::Interrupted,
            "the connection was closed",
        ));
    }
}
