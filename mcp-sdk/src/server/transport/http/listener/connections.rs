//! The open connections of a listener. When file descriptors run out, idle connections are closed,
//! so that new callers, the store and the tools can open some.

use std::collections::HashMap;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use http_body::{Body, Frame, SizeHint};
use tokio::task::{AbortHandle, Id, JoinSet};
use tokio::time::Instant;

use crate::runtime::to_millis;

/// A connection can be closed for others once it has been idle this long.
const MIN_IDLE_TIME: Duration = Duration::from_millis(500);
/// How long the limit learned from a failed accept applies, and how often that is logged.
const LIMIT_TTL: Duration = Duration::from_secs(60);
const BUSY: u64 = u64::MAX;

/// The state of one connection, from which it is judged idle.
pub(super) struct ConnectionActivity {
    opened_at: Instant,
    /// The milliseconds after `opened_at` at which it became idle, or `BUSY`.
    idle_since_millis: AtomicU64,
    has_request: AtomicBool,
    /// Part of a response is waiting for the socket.
    pub(super) is_writing: AtomicBool,
}

impl ConnectionActivity {
    pub(super) fn new() -> Arc<Self> {
        Arc::new(Self {
            opened_at: Instant::now(),
            idle_since_millis: AtomicU64::new(0),
            has_request: AtomicBool::new(false),
            is_writing: AtomicBool::new(false),
        })
    }

    pub(super) fn begin_request(&self) {
        self.has_request.store(true, Relaxed);
        self.idle_since_millis.store(BUSY, Relaxed);
    }

    /// Whether the head of a request has been read, and its reply is not complete.
    pub(super) fn has_request(&self) -> bool {
        self.has_request.load(Relaxed)
    }

    pub(super) fn mark_idle(&self) {
        (self.idle_since_millis).store(to_millis(self.opened_at.elapsed()), Relaxed);
    }

    fn get_idle_since(&self) -> Option<Instant> {
        let since = self.idle_since_millis.load(Relaxed);
        let is_idle = since != BUSY && !self.is_writing.load(Relaxed);
        is_idle.then(|| self.opened_at + Duration::from_millis(since))
    }
}

/// A body that reports its progress to the [`ConnectionActivity`].
pub(super) struct TrackedBody<B> {
    body: B,
    activity: Arc<ConnectionActivity>,
    is_response: bool,
}

impl<B> TrackedBody<B> {
    pub(super) fn wrap_request(body: B, activity: Arc<ConnectionActivity>) -> Self {
        Self {
            body,
            activity,
            is_response: false,
        }
    }

    pub(super) fn wrap_response(body: B, activity: Arc<ConnectionActivity>) -> Self {
        activity.idle_since_millis.store(BUSY, Relaxed);
        Self {
            body,
            activity,
            is_response: true,
        }
    }
}

impl<B: Body + Unpin> Body for TrackedBody<B> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        let polled = Pin::new(&mut self.body).poll_frame(task);
        let idle_since_millis = &self.activity.idle_since_millis;
        if polled.is_ready() {
            idle_since_millis.store(BUSY, Relaxed);
        } else if !self.is_response && idle_since_millis.load(Relaxed) == BUSY {
            self.activity.mark_idle();
        }
        polled
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl<B> Drop for TrackedBody<B> {
    fn drop(&mut self) {
        if self.is_response {
            self.activity.has_request.store(false, Relaxed);
            self.activity.mark_idle();
        }
    }
}

#[derive(Default)]
pub(super) struct Connections {
    tasks: JoinSet<()>,
    open: HashMap<Id, (Arc<ConnectionActivity>, AbortHandle)>,
    /// The number of connections that leaves spare descriptors, and when a failed accept set it.
    max_open: Option<(usize, Instant)>,
}

impl Connections {
    pub(super) fn spawn(
        &mut self,
        activity: Arc<ConnectionActivity>,
        connection: BoxFuture<'static, ()>,
    ) {
        let task = self.tasks.spawn(connection);
        self.open.insert(task.id(), (activity, task));
    }

    /// Waits for a connection to end. `None` if there is none.
    pub(super) async fn join_next(&mut self) -> Option<()> {
        let ended = self.tasks.join_next_with_id().await?;
        (self.open).remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
        if self.open.len() < self.open.capacity() / 8 && self.open.capacity() > 64 {
            self.open.shrink_to_fit();
        }
        Some(())
    }

    pub(super) async fn join_all(&mut self) {
        while self.join_next().await.is_some() {}
    }

    pub(super) async fn shutdown(&mut self) {
        self.tasks.shutdown().await;
    }

    /// Lowers the limit on connections after a failed accept, whose usual cause is a lack of
    /// descriptors.
    pub(super) fn record_accept_error(&mut self, error: &io::Error) {
        let open = self.open.len();
        if self
            .max_open
            .is_none_or(|(_, since)| since.elapsed() > LIMIT_TTL)
        {
            tracing::warn!(%error, open, "a connection cannot be accepted, so idle ones are closed: raise the limit on open files (`ulimit -n`)");
            self.max_open = Some((open - open.div_ceil(4).min(256), Instant::now()));
        }
    }

    pub(super) fn is_over_limit(&self) -> bool {
        (self.max_open).is_some_and(|(max_open, since)| {
            self.open.len() > max_open && since.elapsed() <= LIMIT_TTL
        })
    }

    /// Closes idle connections in excess of the limit, longest idle first.
    pub(super) fn close_idle_connections(&mut self) {
        let excess =
            (self.max_open).map_or(0, |(max_open, _)| self.open.len().saturating_sub(max_open));
        let mut idle: Vec<_> = (self.open.iter())
            .filter_map(|(id, (activity, _))| Some((activity.get_idle_since()?, *id)))
            .filter(|(since, _)| since.elapsed() >= MIN_IDLE_TIME)
            .collect();
        idle.sort_unstable_by_key(|(since, _)| *since);
        for (_, id) in idle.into_iter().take(excess) {
            (self.open.remove(&id)).inspect(|(_, task)| task.abort());
        }
    }
}
