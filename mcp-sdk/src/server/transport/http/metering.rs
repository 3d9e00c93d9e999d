//! Counts a response in the memory budget until it is written, and evicts stalled peers.
//!
//! An HTTP server polls a body only while its socket accepts data, and nothing can take back a frame
//! that it has buffered. So a large body is handed over in small copies, and the remainder is kept
//! where an eviction can drop it. That works under any server, including one that runs a router.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use http::HeaderMap;
use http_body::{Body as _, Frame, SizeHint};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::task::AbortHandle;
use tokio::time::{Instant, Sleep, sleep};

use super::response::HttpResponse;
use crate::handler::caller::get_quota_key;
use crate::runtime;
use mcp_auth::Principal;
use mcp_protocol::header;
use mcp_store::budget::{Budget, MemoryReservation, QuotaKey, UNMETERED_BYTES};

/// How long a client may read nothing before it can be evicted for other work.
pub(super) const READ_STALL_GRACE: Duration = Duration::from_secs(5);
const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// A response becomes evictable past this size. A smaller one fits in the socket's buffers.
const EVICTABLE_BYTES: usize = 256 * 1024;
const FRAME_BYTES: usize = 64 * 1024;

/// The quota key of a request whose session is not yet looked up. Only its owner knows a session id.
pub(super) fn get_request_quota_key(
    principal: Option<&Principal>,
    headers: &HeaderMap,
) -> Option<QuotaKey> {
    let get_session_id = || headers.get(header::SESSION_ID)?.to_str().ok();
    (principal.map(get_quota_key)).or_else(|| Some(QuotaKey::new(get_session_id()?.trim_ascii())))
}

/// Times a peer that holds memory and makes no progress. Drop it when the peer progresses.
pub(super) struct StallTimer {
    next_check: Pin<Box<Sleep>>,
    rejection_count: u64,
}

impl StallTimer {
    pub(super) fn start(budget: &Budget, grace: Duration) -> Self {
        Self {
            next_check: Box::pin(sleep(grace)),
            rejection_count: budget.get_rejection_count(),
        }
    }

    /// Ready once the grace period has elapsed and other work needs the memory.
    pub(super) fn poll_eviction(&mut self, budget: &Budget, task: &mut Context<'_>) -> Poll<()> {
        loop {
            ready!(self.next_check.as_mut().poll(task));
            if budget.is_contended_since(self.rejection_count) {
                return Poll::Ready(());
            }
            self.next_check
                .as_mut()
                .reset(Instant::now() + POLL_INTERVAL);
        }
    }
}

/// Meters the responses of one server.
pub(super) struct ResponseMeter {
    budget: Arc<Budget>,
    stall_time: Duration,
    /// The evictable responses, oldest first.
    evictable: Mutex<BTreeMap<u64, Weak<Mutex<UnsentResponse>>>>,
}

impl ResponseMeter {
    pub(super) fn new(budget: &Arc<Budget>, stall_time: Duration) -> Arc<Self> {
        let meter = Arc::new(Self {
            budget: Arc::clone(budget),
            stall_time,
            evictable: Mutex::default(),
        });
        let weak_meter = Arc::downgrade(&meter);
        budget.add_reclaimer(Box::new(move |bytes| {
            weak_meter
                .upgrade()
                .inspect(|meter| meter.reclaim_bytes(bytes));
        }));
        meter
    }

    pub(super) fn meter_response(
        self: &Arc<Self>,
        quota_key: Option<QuotaKey>,
        response: HttpResponse,
    ) -> HttpResponse {
        let size = response.body().size_hint().exact();
        let size = size.and_then(|size| usize::try_from(size).ok());
        if size.is_some_and(|size| size <= UNMETERED_BYTES) {
            return response;
        }
        let mut reservation = self.budget.new_reservation(quota_key);
        reservation.resize(size.unwrap_or_default());
        response.map(|body| {
            let unsent = UnsentResponse {
                body,
                data: Bytes::new(),
                reservation,
                stalled_since: None,
                is_evicted: false,
            };
            Body::new(MeteredBody {
                unsent: Arc::new(Mutex::new(unsent)),
                meter: Arc::clone(self),
                quota_key,
                sent_bytes: 0,
                registration: None,
            })
        })
    }

    /// Runs inside a reservation that does not fit, so that a result is not dropped for the sake of
    /// a stalled reader. The caller may hold any lock, so this drops only data and never a body.
    fn reclaim_bytes(&self, mut bytes: usize) {
        for response in self.evictable.lock().values().filter_map(Weak::upgrade) {
            if let Some(mut unsent) = response.try_lock()
                && unsent.reservation.bytes() > 0
                && unsent.is_stalled_for(READ_STALL_GRACE)
            {
                bytes = bytes.saturating_sub(unsent.reservation.bytes());
                unsent.evict("memory_bytes");
            }
            if bytes == 0 {
                return;
            }
        }
    }

    /// Drops the body of a stalled response, and with it any call that streams into it.
    async fn watch_for_stall(self: Arc<Self>, response: Weak<Mutex<UnsentResponse>>) {
        let mut rejection_count = self.budget.get_rejection_count();
        loop {
            sleep(POLL_INTERVAL).await;
            let Some(response) = response.upgrade() else {
                return;
            };
            let mut unsent = response.lock();
            if unsent.is_stalled_for(self.stall_time) {
                unsent.evict("stall_time");
            } else if !unsent.is_stalled_for(POLL_INTERVAL) {
                rejection_count = self.budget.get_rejection_count();
            } else if unsent.is_stalled_for(READ_STALL_GRACE)
                && self.budget.is_contended_since(rejection_count)
            {
                unsent.evict("memory_bytes");
            }
            if unsent.is_evicted {
                let _body = std::mem::take(&mut unsent.body);
                return drop(unsent);
            }
        }
    }
}

struct UnsentResponse {
    body: Body,
    /// The remainder of the last frame of `body`.
    data: Bytes,
    /// For the allocation behind `data`, or for a complete body before its first poll.
    reservation: MemoryReservation,
    /// When the server took a frame, if it has not asked for the next.
    stalled_since: Option<Instant>,
    is_evicted: bool,
}

impl UnsentResponse {
    fn is_stalled_for(&self, duration: Duration) -> bool {
        self.stalled_since
            .is_some_and(|since| since.elapsed() >= duration)
    }

    fn evict(&mut self, setter: &str) {
        if !std::mem::replace(&mut self.is_evicted, true) {
            tracing::warn!(
                "a client stopped reading, so its response is dropped (`Limits::{setter}`)"
            );
        }
        self.data = Bytes::new();
        self.reservation.resize(0);
    }

    fn poll_data(&mut self, task: &mut Context<'_>) -> Poll<Option<Result<Bytes, axum::Error>>> {
        if self.is_evicted {
            return Poll::Ready(Some(Err(axum::Error::new("the client stopped reading"))));
        }
        self.stalled_since = None;
        if self.data.is_empty() {
            // No body of this server has trailers.
            let data = match ready!(Pin::new(&mut self.body).poll_frame(task)?) {
                Some(frame) => frame.into_data().unwrap_or_default(),
                None => return Poll::Ready(None),
            };
            if data.len() <= EVICTABLE_BYTES {
                self.reservation.resize(0);
                return Poll::Ready(Some(Ok(data)));
            }
            self.reservation.resize(data.len());
            self.data = data;
        }
        let frame = Bytes::copy_from_slice(&self.data.split_to(FRAME_BYTES.min(self.data.len())));
        if self.data.is_empty() {
            self.data = Bytes::new();
            self.reservation.resize(0);
        }
        Poll::Ready(Some(Ok(frame)))
    }
}

struct MeteredBody {
    unsent: Arc<Mutex<UnsentResponse>>,
    meter: Arc<ResponseMeter>,
    quota_key: Option<QuotaKey>,
    sent_bytes: usize,
    /// Once the response is evictable: its key in the meter, and its watcher task.
    registration: Option<(u64, AbortHandle)>,
}

impl MeteredBody {
    fn register_for_eviction(&mut self) {
        let Ok(runtime) = Handle::try_current() else {
            return;
        };
        let watcher = Arc::clone(&self.meter).watch_for_stall(Arc::downgrade(&self.unsent));
        let watcher = runtime.spawn(runtime::boxed(watcher)).abort_handle();
        let mut evictable = self.meter.evictable.lock();
        let key = evictable.last_key_value().map_or(0, |(last, _)| last + 1);
        evictable.insert(key, Arc::downgrade(&self.unsent));
        self.registration = Some((key, watcher));
    }
}

impl Drop for MeteredBody {
    fn drop(&mut self) {
        // This waits for a concurrent `reclaim_bytes`, which must not hold the last reference.
        if let Some((key, watcher)) = &self.registration {
            self.meter.evictable.lock().remove(key);
            watcher.abort();
        }
    }
}

impl http_body::Body for MeteredBody {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        task: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let this = self.get_mut();
        let mut unsent = this.unsent.lock();
        let Some(data) = ready!(unsent.poll_data(task)?) else {
            return Poll::Ready(None);
        };
        this.sent_bytes = this.sent_bytes.saturating_add(data.len());
        if this.sent_bytes + unsent.data.len() > EVICTABLE_BYTES {
            unsent.stalled_since = Some(Instant::now());
            drop(unsent);
            if this.registration.is_none() {
                this.register_for_eviction();
            }
        }
        let data = this.meter.budget.meter_bytes(this.quota_key, data);
        Poll::Ready(Some(Ok(Frame::data(data))))
    }

    fn is_end_stream(&self) -> bool {
        let unsent = self.unsent.lock();
        !unsent.is_evicted && unsent.data.is_empty() && unsent.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        let unsent = self.unsent.lock();
        match unsent.body.size_hint().exact() {
            Some(size) if !unsent.is_evicted => {
                SizeHint::with_exact(size + unsent.data.len() as u64)
            }
            _ => SizeHint::new(),
        }
    }
}
