//! Serves the rest of a disconnected stream from its event log, on any replica.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::StatusCode;
use mcp_types::{RequestId, RpcError};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use super::event_log::{self, EventId, LogEntry, RETRY_MS};
use crate::handler::caller::Caller;
use crate::handler::outcome::error_response;
use crate::handler::request_error::RequestError;
use crate::server::core::Core;
use crate::server::state::cluster::{Cluster, SessionGuard, Signal, StreamClaim, Watch};
use crate::server::state::lifecycle::{Permit, Phase};
use crate::server::transport::http::response::{HttpResponse, Rejection};
use crate::server::transport::http::sse::{self, Chunk};
use mcp_protocol::revision::Revision;
use mcp_store::StoreError;

const ENTRIES_PER_READ: usize = 16;
/// The polling intervals. They start short, since the writer signals only once it knows of the
/// reader. Polling continues, since signals can be lost.
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(20);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(1);
/// How far a log may lag behind its stream, normally and after an outage of the store.
const MAX_LOG_LAG: Duration = Duration::from_millis(1500);
const RECOVERY_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a reader waits for the store before its caller gets an error.
const OUTAGE_TIMEOUT: Duration = Duration::from_secs(60);
/// The event id of an error that is not in the log. A resume from it must not repeat the error.
const FAILED_EVENT_ID: &str = "failed";
pub(crate) const REPLICA_DIED: &str = "the replica that ran this request has died";
const LOG_TRUNCATED: &str = "the stream cannot resume: the server's store does not have its end";
const STREAM_ENDED: &str = "the stream has ended";
const EVENTS_EXPIRED: &str = "the stream cannot resume: its events are no longer kept (`Limits::resume_bytes`, `Limits::resume_time`), or the store has lost them";

pub(crate) async fn resume_stream(
    core: &Arc<Core>,
    caller: &Caller,
    last_event_id: &str,
) -> Result<HttpResponse, Rejection> {
    let primes = caller.version.primes_streams();
    let session = Arc::clone(&caller.channel().map_err(RequestError::from)?.id);
    let gone = |message| Rejection::new(StatusCode::GONE, message);
    let position = EventId::parse(last_event_id).ok_or_else(|| match last_event_id {
        FAILED_EVENT_ID => gone(STREAM_ENDED),
        _ => Rejection::new(
            StatusCode::BAD_REQUEST,
            "this server sent no event with that Last-Event-ID",
        ),
    })?;
    let (permit, cluster) = (core.admit_stream(caller)?, &core.cluster);
    let log: Arc<str> = event_log::format_log_name(&session, position.stream).into();
    let (signals, claim) = (Arc::<ReaderSignals>::default(), StreamClaim::new());
    let token = claim.token;
    let watch = cluster.watch(Arc::clone(&log), {
        let signals = Arc::clone(&signals);
        move |signal| {
            match signal {
                Signal::RecordChanged => {}
                Signal::NoWriter => signals.has_no_writer.store(true, Ordering::Relaxed),
                Signal::Listening(other) if claim.is_ended_by(*other) => {
                    signals.is_replaced.store(true, Ordering::Relaxed);
                }
                _ => return false,
            }
            signals.wake.notify_one();
            true
        }
    });

    // The official clients leave a call pending after an HTTP error here, but end it on a JSON-RPC
    // error.
    let fail_requests = |entry: LogEntry, reason| {
        Ok(sse::from_complete_events(
            build_error_chunk(&entry.parse_ids(), reason).0.into(),
        ))
    };
    let Some((index, entry)) = find_entry(cluster, &log, position.entry).await? else {
        let earlier = cluster.store.read(&log, 1, 1).await?.pop();
        return match earlier.and_then(|(_, bytes)| LogEntry::decode(&bytes)) {
            Some(entry) => fail_requests(entry, LOG_TRUNCATED),
            None => Err(gone(EVENTS_EXPIRED)),
        };
    };
    let rest = match index - position.entry.min(index) {
        0 => entry.get_last_events(position.remaining),
        1 if position.remaining == 0 => Some(entry.events.clone()),
        _ => None,
    };
    let Some(rest) = rest else {
        return fail_requests(entry, EVENTS_EXPIRED);
    };
    if entry.is_last {
        return if rest.is_empty() {
            Err(gone(STREAM_ENDED))
        } else {
            Ok(sse::from_complete_events(rest.into()))
        };
    }
    cluster.broadcast(&log, Signal::Listening(token)).await?;
    // The TypeScript client resumes only from an id that it got on the connection that broke.
    let rest = match primes && rest.is_empty() {
        true => sse::format_priming_event(
            &event_log::format_alias_id(position.stream, index, token),
            RETRY_MS,
        )
        .into(),
        false => rest,
    };
    let reader = Reader {
        core: Arc::clone(core),
        writer: position.replica.to_owned(),
        ids: entry.parse_ids(),
        last_sent_index: index,
        prefetched: VecDeque::new(),
        log,
        signals,
        poll_interval: MIN_POLL_INTERVAL,
        _guards: (permit, watch, cluster.hold(session, false)),
    };
    let later = stream::unfold(reader, |mut reader| async {
        Some((reader.next_chunk().await?, reader))
    });
    Ok(sse::from_chunks(
        stream::iter([(rest, false)]).chain(later.boxed()),
    ))
}

/// The first entry at or after `index`. Its writer may have sent it and not yet stored it.
async fn find_entry(
    cluster: &Arc<Cluster>,
    log: &str,
    index: u64,
) -> Result<Option<(u64, LogEntry)>, StoreError> {
    let started_at = Instant::now();
    loop {
        if let Some((index, bytes)) = cluster.store.read(log, index, 1).await?.pop() {
            return Ok(LogEntry::decode(&bytes).map(|entry| (index, entry)));
        }
        let may_be_pending = cluster.store.is_shared() && started_at.elapsed() < MAX_LOG_LAG;
        if !(may_be_pending || cluster.is_recovering() && started_at.elapsed() < RECOVERY_TIMEOUT) {
            return Ok(None);
        }
        sleep(MAX_LOG_LAG / 10).await;
        cluster.join().await?;
    }
}

/// A line for each request, with an error as its response.
pub(crate) fn format_error_lines(ids: &[RequestId], message: &str) -> Vec<u8> {
    let error = RpcError::internal(message);
    ids.iter()
        .flat_map(|id| error_response(Some(id), &error).into_iter().chain([b'\n']))
        .collect()
}

/// The last events of a stream that cannot continue: an error for each of its requests.
fn build_error_chunk(ids: &[RequestId], message: &str) -> Chunk {
    let mut events = Vec::new();
    let lines = format_error_lines(ids, message);
    sse::frame_with(&mut events, &lines, |out| {
        out.extend(format!("id: {FAILED_EVENT_ID}\n").bytes());
    });
    (events.into(), true)
}

#[derive(Default)]
struct ReaderSignals {
    wake: Notify,
    /// The client has resumed again, so this connection is abandoned even if it appears open.
    is_replaced: AtomicBool,
    has_no_writer: AtomicBool,
}

struct Reader {
    core: Arc<Core>,
    log: Arc<str>,
    /// The replica that runs the request.
    writer: String,
    ids: Vec<RequestId>,
    /// The last entry that was sent.
    last_sent_index: u64,
    prefetched: VecDeque<(u64, Bytes)>,
    signals: Arc<ReaderSignals>,
    poll_interval: Duration,
    _guards: (Permit, Watch, SessionGuard),
}

impl Reader {
    /// `None` closes the connection with no response, and the client resumes elsewhere.
    async fn next_chunk(&mut self) -> Option<Chunk> {
        let (mut last_contact, mut last_entry, mut is_idle) =
            (Instant::now(), Instant::now(), false);
        // A draining replica keeps serving the streams of its own calls, since it may be the only
        // replica.
        let may_close = self.writer != *self.core.cluster.replica;
        while self.prefetched.is_empty() {
            if self.signals.is_replaced.load(Ordering::Relaxed) {
                return None;
            }
            match self.fetch(is_idle).await {
                Ok(_) if !self.prefetched.is_empty() => break,
                Ok(Some(reason)) => return Some(build_error_chunk(&self.ids, reason)),
                Ok(None) => last_contact = Instant::now(),
                Err(_) if last_contact.elapsed() > OUTAGE_TIMEOUT => {
                    return Some(build_error_chunk(
                        &self.ids,
                        "the server's store is unavailable",
                    ));
                }
                Err(_) => last_entry = Instant::now(),
            }
            // A live writer adds an entry, possibly empty, within half of this time.
            if last_entry.elapsed() > self.core.limits().resume_time {
                return Some(build_error_chunk(&self.ids, EVENTS_EXPIRED));
            }
            is_idle = tokio::select! {
                biased;
                () = self.core.live.lifecycle().wait_for_phase(Phase::Closing), if may_close => return None,
                () = self.signals.wake.notified() => false,
                () = sleep(self.poll_interval) => true,
            };
            self.poll_interval = MAX_POLL_INTERVAL.min(self.poll_interval * 2);
        }
        let next = self
            .prefetched
            .pop_front()
            .filter(|(index, _)| *index == self.last_sent_index + 1);
        let Some(entry) = next.and_then(|(_, bytes)| LogEntry::decode(&bytes)) else {
            return Some(build_error_chunk(&self.ids, EVENTS_EXPIRED));
        };
        self.last_sent_index += 1;
        Some((entry.events, entry.is_last))
    }

    /// Prefetches entries. Returns the reason if the writer had stopped before that read.
    async fn fetch(&mut self, is_idle: bool) -> Result<Option<&'static str>, StoreError> {
        let (cluster, has_no_writer) = (&self.core.cluster, &self.signals.has_no_writer);
        let stop_reason = match has_no_writer.load(Ordering::Relaxed) {
            true => Some(LOG_TRUNCATED),
            false => (is_idle && cluster.is_dead(&self.writer).await?).then_some(REPLICA_DIED),
        };
        let position = Signal::Reading(cluster.replica.to_string(), self.last_sent_index);
        let report = async {
            if self.writer != *cluster.replica {
                cluster.send(&self.writer, &self.log, position).await?;
            } else if !cluster.deliver(&self.log, &position) {
                has_no_writer.store(true, Ordering::Relaxed);
            }
            Ok(())
        };
        let read = async {
            cluster
                .store
                .read(&self.log, self.last_sent_index + 1, ENTRIES_PER_READ)
                .await
        };
        let ((), entries) = tokio::try_join!(report, read)?;
        self.prefetched = entries.into();
        Ok(stop_reason)
    }
}
