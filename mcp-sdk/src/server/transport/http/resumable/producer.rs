//! Drives a session's streaming request. Each write goes to the event log, and to the connection
//! while that is open.

use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use mcp_types::{ProtocolVersion, RequestId, RpcError};
use tokio::sync::{mpsc, watch};
use tokio::time::{sleep, timeout};

use super::event_log::{self, LogEntry};
use super::log_writer::{EntryQueue, LogWriter, ReaderPosition};
use crate::handler::context::Context;
use crate::runtime;
use crate::server::core::Core;
use crate::server::state::cluster::Signal;
use crate::server::step::{Running, Step};
use crate::server::transport::http::response::HttpResponse;
use crate::server::transport::http::sse::{self, Chunk};
use mcp_protocol::revision::Revision;
use mcp_store::budget::{Budget, CallGroup, MemoryReservation, QuotaKey};

/// How long the first event waits for its log entry, without which a resume cannot identify the
/// request.
const FIRST_ENTRY_TIMEOUT: Duration = Duration::from_millis(500);
/// How long a completely sent stream waits for a full store to accept the rest of its log.
const FULL_STORE_TIMEOUT: Duration = Duration::from_secs(2);

/// Held by the connection on which a client waits for its calls. Dropping it makes them
/// preemptible.
pub(crate) struct ConnectionGuard {
    budget: Arc<Budget>,
    call_group: Weak<CallGroup>,
    quota_key: QuotaKey,
}

impl ConnectionGuard {
    pub(crate) fn new(
        budget: &Arc<Budget>,
        call_group: &Arc<CallGroup>,
        quota_key: QuotaKey,
    ) -> Self {
        Self {
            budget: Arc::clone(budget),
            call_group: Arc::downgrade(call_group),
            quota_key,
        }
    }
}

impl Drop for ConnectionGuard {
    fn drop(&mut self) {
        if let Some(call_group) = self.call_group.upgrade() {
            self.budget.detach_calls(&call_group, self.quota_key);
        }
    }
}

/// Finishes a request whose client disconnected before it had an event id to resume from.
pub(crate) fn finish_detached(core: &Core, mut running: Running) {
    let Ok(runtime) = tokio::runtime::Handle::try_current() else {
        return;
    };
    if let Some(call) = &running.call {
        call.input_requests()
            .close(&RpcError::internal("the client has disconnected"));
    }
    // An infinite stream would run with no reader, so it is stopped after `resume_bytes`.
    let mut remaining_bytes = core.limits().resume_bytes;
    runtime.spawn(runtime::boxed(async move {
        while let Some((lines, false)) = running.steps.next().await.map(Step::into_lines)
            && let Some(rest) = remaining_bytes.checked_sub(lines.len())
        {
            remaining_bytes = rest;
        }
    }));
}

pub(crate) fn start_stream(
    core: &Arc<Core>,
    session: &str,
    version: ProtocolVersion,
    ids: Vec<RequestId>,
    first: Step,
    running: Running,
    connection_guard: Option<ConnectionGuard>,
) -> HttpResponse {
    let call_group = connection_guard
        .as_ref()
        .map(|value| Weak::clone(&value.call_group));
    let reservation = core
        .budget()
        .new_reservation(connection_guard.as_ref().map(|value| value.quota_key));
    let (connection, mut chunks) = mpsc::channel(1);
    let stream = format!("{}.{}", core.cluster.replica, core.cluster.serial());
    let log: Arc<str> = event_log::format_log_name(session, &stream).into();
    let (position_sender, reader) = watch::channel(None);
    let watch = core.cluster.watch(Arc::clone(&log), move |signal| {
        let Signal::Reading(replica, entry) = signal else {
            return false;
        };
        if let Some(call_group) = call_group.as_ref().and_then(Weak::upgrade) {
            call_group.mark_resumed();
        }
        position_sender.send_replace(Some((replica.clone(), *entry)));
        true
    });
    let producer = Producer {
        core: Arc::clone(core),
        call: running.call.clone(),
        log: LogWriter::new(Arc::clone(&core.cluster), log, reader.clone()),
        connection: Some(connection),
        reader,
        unread: EntryQueue::default(),
        reservation,
    };
    tokio::spawn(runtime::boxed(async move {
        let _watch = watch;
        producer
            .run(&stream, &ids, version.primes_streams(), first, running)
            .await;
    }));
    sse::from_chunks(stream::poll_fn(move |task| {
        let _ = &connection_guard;
        chunks.poll_recv(task)
    }))
}

struct Producer {
    core: Arc<Core>,
    call: Option<Context>,
    log: LogWriter,
    connection: Option<mpsc::Sender<Chunk>>,
    reader: ReaderPosition,
    /// The entries that have not been sent on any connection.
    unread: EntryQueue<()>,
    /// For the entry that waits for the connection.
    reservation: MemoryReservation,
}

impl Producer {
    async fn run(
        mut self,
        stream: &str,
        ids: &[RequestId],
        primes: bool,
        first: Step,
        mut running: Running,
    ) {
        let mut step = first;
        for index in 1.. {
            let release = matches!(step, Step::Release(_));
            let (lines, is_last) = step.into_lines();
            let entry = LogEntry::encode(stream, index, ids, primes && index == 1, &lines, is_last);
            let size = entry.len();
            drop(lines);
            self.reservation.resize(size);
            self.log.push(index, entry.clone()).await;
            if index == 1 {
                let logged = self
                    .log
                    .wait_until(|value| value.backlog.bytes == 0 || value.is_store_full);
                let _ = timeout(FIRST_ENTRY_TIMEOUT, logged).await;
            }
            let events = LogEntry::decode(&entry)
                .map(|entry| entry.events)
                .unwrap_or_default();
            drop(entry);
            let is_sent = self.send((events, is_last || release)).await;
            self.reservation.resize(0);
            if !is_sent {
                self.unread.push(index, size, ());
            }
            if release || is_last {
                self.connection = None;
            }
            if is_last {
                return self.flush(is_sent).await;
            }
            if !self.wait_for_capacity(is_sent.then_some(index)).await {
                return;
            }
            step = match timeout(self.core.limits().resume_time / 2, running.steps.next()).await {
                Ok(step) => step.unwrap_or(Step::Done {
                    messages: None,
                    response: None,
                }),
                // An empty entry keeps the log of an idle call from expiring.
                Err(_) => Step::Messages(Vec::new()),
            };
        }
    }

    /// Sends events on the original connection, and returns whether it accepted them. After a
    /// resume the client has abandoned that connection, even if it still appears open.
    async fn send(&mut self, chunk: Chunk) -> bool {
        let Some(connection) = self
            .connection
            .as_ref()
            .filter(|_| self.reader.borrow().is_none())
        else {
            self.connection = None;
            return false;
        };
        let sent = tokio::select! {
            biased;
            sent = connection.send(chunk) => sent.is_ok(),
            _ = self.reader.changed() => false,
            () = wait_for_cancellation(self.call.as_ref()) => false,
            () = sleep(self.core.limits().stall_time) => false,
        };
        if !sent {
            self.connection = None;
        }
        sent
    }

    /// Applies back-pressure while the producer is far ahead of the reader or the store, so that it
    /// cannot push unread events out of the log. Returns `false` if neither progresses within
    /// `resume_time`.
    ///
    /// A store can stay full for hours, so entries up to the index `sent` are then discarded.
    async fn wait_for_capacity(&mut self, sent: Option<u64>) -> bool {
        let limits = self.core.limits();
        let window = (limits.resume_bytes / 4).min(1024 * 1024);
        loop {
            let reader = self
                .reader
                .borrow_and_update()
                .as_ref()
                .map(|(_, entry)| *entry);
            self.unread.clear_through(reader.unwrap_or(0));
            tokio::select! {
                biased;
                () = self.log.wait_until(|value| value.backlog.bytes <= window), if self.unread.bytes <= window => return true,
                () = self.log.wait_until(|value| value.is_store_full), if sent.is_some() => {
                    self.log.discard_through(sent.unwrap_or(0));
                    return true;
                }
                Ok(()) = self.reader.changed() => {}
                () = wait_for_cancellation(self.call.as_ref()) => return true,
                () = sleep(limits.resume_time) => return false,
            }
        }
    }

    /// Delays the end of the call, and thus a shutdown, until its log is complete.
    async fn flush(&self, is_sent: bool) {
        let stays_full = async {
            self.log.wait_until(|value| value.is_store_full).await;
            sleep(FULL_STORE_TIMEOUT).await;
        };
        tokio::select! {
            biased;
            () = self.log.wait_until(|value| value.backlog.bytes == 0) => {}
            () = stays_full, if is_sent => {}
            () = sleep(self.core.limits().resume_time) => {}
        }
    }
}

async fn wait_for_cancellation(call: Option<&Context>) {
    match call {
        Some(call) => call.cancelled().await,
        None => std::future::pending().await,
    }
}
