//! Event streams: their framing, their headers and their keep-alives.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt};
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use http::{HeaderName, HeaderValue};
use http_body::Frame;
use tokio::time::{Instant, Sleep, sleep};

use super::response::HttpResponse;
use crate::server::step::Step;
use mcp_protocol::{header, json};

const KEEP_ALIVE: Duration = Duration::from_secs(10);
/// An SSE comment with no blank line after it, which some parsers would read as an empty event.
const COMMENT: Bytes = Bytes::from_static(b":\n");

/// Complete events, and whether they end the stream.
pub(super) type Chunk = (Bytes, bool);

/// Frames each line as an event. `fields` writes what comes before its data.
pub(super) fn frame_with(out: &mut Vec<u8>, lines: &[u8], mut fields: impl FnMut(&mut Vec<u8>)) {
    let escape = !lines.is_ascii();
    let mut start = 0;
    for end in memchr::memchr_iter(b'\n', lines) {
        fields(out);
        out.extend_from_slice(b"data: ");
        if escape {
            json::escape_line_separators(out, &lines[start..end]);
        } else {
            out.extend_from_slice(&lines[start..end]);
        }
        out.extend_from_slice(b"\n\n");
        start = end + 1;
    }
}

pub(super) fn frame(lines: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(lines.len() + lines.len().min(64 * 1024) / 8 + 8);
    frame_with(&mut out, lines, |_| {});
    out
}

/// The event that gives a client an id to resume from, and a retry delay. The delay is random, so
/// that the clients of a restarted replica do not all reconnect at once.
pub(super) fn format_priming_event(id: &str, retry_ms: std::ops::Range<u32>) -> String {
    format!("id: {id}\nretry: {}\ndata: \n\n", fastrand::u32(retry_ms))
}

fn build_response(body: Body) -> HttpResponse {
    let mut response = HttpResponse::new(body);
    let headers = response.headers_mut();
    headers.insert(
        CONTENT_TYPE,
        const { HeaderValue::from_static("text/event-stream") },
    );
    headers.insert(
        CACHE_CONTROL,
        const { HeaderValue::from_static("no-cache, no-transform") },
    );
    headers.insert(
        const { HeaderName::from_static("x-accel-buffering") },
        const { HeaderValue::from_static("no") },
    );
    response
}

/// A response whose events are all known.
pub(super) fn from_complete_events(events: Vec<u8>) -> HttpResponse {
    build_response(events.into())
}

/// The stream of a stateless request. The body polls the exchange, and dropping it cancels.
pub(super) fn from_steps(first: Step, rest: BoxStream<'static, Step>) -> HttpResponse {
    let chunk = |step: Step| {
        let (lines, is_last) = step.into_lines();
        (Bytes::from(frame(&lines)), is_last)
    };
    from_chunks(stream::iter([chunk(first)]).chain(rest.map(chunk)))
}

/// A response that starts immediately, if only with a comment, and sends keep-alives.
pub(super) fn from_chunks(
    chunks: impl Stream<Item = Chunk> + Unpin + Send + 'static,
) -> HttpResponse {
    let mut response = build_response(Body::new(EventStreamBody {
        chunks: Some(chunks),
        keep_alive: Box::pin(sleep(KEEP_ALIVE)),
        has_started: false,
        must_flush: false,
    }));
    // This header lets a client detect an unresponsive replica before the first keep-alive.
    (response.headers_mut()).insert(header::KEEP_ALIVE, KEEP_ALIVE.as_secs().into());
    response
}

struct EventStreamBody<S> {
    chunks: Option<S>,
    keep_alive: Pin<Box<Sleep>>,
    has_started: bool,
    must_flush: bool,
}

impl<S: Stream<Item = Chunk> + Unpin> EventStreamBody<S> {
    fn poll_bytes(&mut self, task: &mut Context<'_>) -> Poll<Option<Bytes>> {
        let Some(chunks) = &mut self.chunks else {
            return Poll::Ready(None);
        };
        // hyper flushes only when the body is pending. Without this yield, an item would wait for
        // the work that produces the next one.
        if std::mem::take(&mut self.must_flush) {
            task.waker().wake_by_ref();
            return Poll::Pending;
        }
        let bytes = match chunks.poll_next_unpin(task) {
            Poll::Ready(Some((bytes, false))) => bytes,
            Poll::Ready(last) => {
                self.chunks = None;
                return Poll::Ready(
                    last.map(|(bytes, _)| bytes)
                        .filter(|bytes| !bytes.is_empty()),
                );
            }
            Poll::Pending if !self.has_started => COMMENT,
            Poll::Pending => {
                std::task::ready!(self.keep_alive.as_mut().poll(task));
                self.keep_alive.as_mut().reset(Instant::now() + KEEP_ALIVE);
                COMMENT
            }
        };
        (self.has_started, self.must_flush) = (true, true);
        Poll::Ready(Some(if bytes.is_empty() { COMMENT } else { bytes }))
    }
}

impl<S: Stream<Item = Chunk> + Unpin> http_body::Body for EventStreamBody<S> {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        self.poll_bytes(task)
            .map(|bytes| bytes.map(|bytes| Ok(Frame::data(bytes))))
    }

    fn is_end_stream(&self) -> bool {
        self.chunks.is_none()
    }
}
