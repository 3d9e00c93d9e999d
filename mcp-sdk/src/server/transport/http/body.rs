//! Checks the media types of a request, and reads its body within the limits.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, ORIGIN};
use http::{HeaderMap, StatusCode};
use http_body::Body as _;
use tokio::time::{Sleep, sleep};

use super::metering::{StallTimer, get_request_quota_key};
use super::response::Rejection;
use crate::handler::request_error::RequestError;
use crate::server::core::Core;
use crate::server::engine::incoming;
use crate::server::transport::identify::MessageOrigin;
use mcp_store::budget::{MemoryReservation, QuotaKey, UNMETERED_BYTES};

/// An upload can be evicted for other work if it takes this long to send a 64th of the memory that
/// it holds. Nothing has run, so its client can resend it.
const UPLOAD_STALL_GRACE: Duration = Duration::from_secs(2);

/// The response media types that the client accepts.
#[derive(Clone, Copy)]
pub(super) struct Accepts {
    pub(super) json: bool,
    pub(super) events: bool,
}

impl Accepts {
    pub(super) fn from_headers(headers: &HeaderMap) -> Self {
        if headers
            .get(ACCEPT)
            .is_none_or(|value| value == "application/json, text/event-stream" || value.is_empty())
        {
            return Self {
                json: true,
                events: true,
            };
        }
        let accepts_any = |names: [&str; 3]| {
            // The most specific range decides.
            names.iter().find_map(|name| {
                let ranges = headers
                    .get_all(ACCEPT)
                    .iter()
                    .flat_map(|value| value.to_str().unwrap_or_default().split(','));
                let mut range = ranges
                    .map(|range| range.split(';').map(str::trim))
                    .find_map(|mut range| {
                        range
                            .next()
                            .is_some_and(|kind| kind.eq_ignore_ascii_case(name))
                            .then_some(range)
                    })?;
                let weight = range.find_map(|parameter| {
                    parameter
                        .strip_prefix(['q', 'Q'])?
                        .strip_prefix('=')?
                        .parse::<f32>()
                        .ok()
                });
                Some(weight != Some(0.0))
            })
        };
        Self {
            json: accepts_any(["application/json", "application/*", "*/*"]).unwrap_or(false),
            events: accepts_any(["text/event-stream", "text/*", "*/*"]).unwrap_or(false),
        }
    }
}

fn check_format(headers: &HeaderMap) -> Result<(), Rejection> {
    let is_json = match headers.get(CONTENT_TYPE) {
        Some(value) => {
            let kind = value
                .as_bytes()
                .split(|byte| matches!(byte, b';' | b','))
                .next()
                .unwrap_or_default();
            kind.trim_ascii().eq_ignore_ascii_case(b"application/json")
        }
        // A web page could omit the media type to avoid its browser's CORS preflight.
        None => !headers.contains_key(ORIGIN),
    };
    if !is_json {
        return Err(Rejection::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "send the header `Content-Type: application/json`",
        ));
    }
    if headers
        .get(CONTENT_ENCODING)
        .is_some_and(|encoding| !encoding.as_bytes().eq_ignore_ascii_case(b"identity"))
    {
        return Err(Rejection::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "send the body with no Content-Encoding",
        ));
    }
    Ok(())
}

/// Reads the JSON text of a POST, and stores its memory reservation in `origin`.
pub(super) async fn read(
    core: &Core,
    origin: &mut MessageOrigin,
    body: Body,
) -> Result<String, Rejection> {
    check_format(&origin.headers)?;
    let get_quota_key = || get_request_quota_key(origin.principal.as_ref(), &origin.headers);
    let (bytes, reservation) = read_bytes(core, &origin.headers, get_quota_key, body).await?;
    origin.reservation = reservation.map(Arc::new);
    Ok(incoming::decode_text(bytes, core.limits())?)
}

/// Reads a body of any media type, within the limits on its size and duration. A large body comes
/// with its memory reservation.
pub(super) async fn read_bytes(
    core: &Core,
    headers: &HeaderMap,
    get_quota_key: impl Fn() -> Option<QuotaKey>,
    body: Body,
) -> Result<(Vec<u8>, Option<MemoryReservation>), Rejection> {
    let declared_length = body
        .size_hint()
        .exact()
        .or_else(|| headers.get(CONTENT_LENGTH)?.to_str().ok()?.parse().ok());
    let declared_length =
        usize::try_from(declared_length.unwrap_or_default()).unwrap_or(usize::MAX);
    check_length(core, declared_length)?;
    let mut reader = BodyReader {
        core,
        body,
        reservation: None,
        deadline: None,
        stall: None,
    };
    let mut bytes = Vec::with_capacity(declared_length.min(UNMETERED_BYTES));
    while let Some(data) = poll_fn(|task| reader.poll_data(task)).await? {
        let length = bytes.len() + data.len();
        if length > declared_length {
            check_length(core, length)?;
        }
        if length > bytes.capacity() {
            let expected_length = declared_length.max(length);
            let capacity = match length > declared_length {
                true => 2 * length,
                false => declared_length.min(2 * length),
            };
            // Only the buffer stays reserved, so a slow upload holds at most twice what it has sent.
            // But it grows only while its whole message would fit. The upload that grew last can
            // therefore finish, and concurrent uploads cannot deadlock.
            if let Some(reservation) = reader.reserve(expected_length, &get_quota_key).await? {
                reservation.resize(capacity);
            }
            bytes.reserve_exact(capacity - bytes.len());
        }
        bytes.extend_from_slice(&data);
    }
    if bytes.len() > UNMETERED_BYTES {
        bytes.shrink_to_fit();
        reader.reserve(bytes.len(), &get_quota_key).await?;
    }
    Ok((bytes, reader.reservation))
}

fn check_length(core: &Core, length: usize) -> Result<(), Rejection> {
    let (limits, budget) = (core.limits(), core.budget());
    let message = if length > limits.message_bytes {
        incoming::too_large_error(limits).message
    } else if length > UNMETERED_BYTES && budget.is_too_large(incoming::estimate_bytes(length)) {
        format!(
            "the message is too large for the server's budget of {} bytes (`Limits::memory_bytes`)",
            budget.memory().limit_bytes()
        )
    } else {
        return Ok(());
    };
    Err(Rejection::new(StatusCode::PAYLOAD_TOO_LARGE, message))
}

struct BodyReader<'a> {
    core: &'a Core,
    body: Body,
    reservation: Option<MemoryReservation>,
    deadline: Option<Pin<Box<Sleep>>>,
    /// A running timer, and the number of bytes that must arrive to reset it.
    stall: Option<(StallTimer, usize)>,
}

impl BodyReader<'_> {
    /// Reserves the memory for a message of `length` bytes, unless it is too small to count.
    async fn reserve(
        &mut self,
        length: usize,
        get_quota_key: &impl Fn() -> Option<QuotaKey>,
    ) -> Result<Option<&mut MemoryReservation>, Rejection> {
        let (bytes, budget) = (incoming::estimate_bytes(length), self.core.budget());
        if bytes == 0 {
            return Ok(None);
        }
        let reservation =
            (self.reservation).get_or_insert_with(|| budget.new_reservation(get_quota_key()));
        if reservation.try_grow_to(bytes).is_err() {
            // The wait is not the client's stall.
            self.stall = None;
            (Box::pin(reservation.grow_to(bytes)).await).map_err(RequestError::busy)?;
        }
        Ok(Some(reservation))
    }

    fn poll_data(&mut self, task: &mut Context<'_>) -> Poll<Result<Option<Bytes>, Rejection>> {
        while !self.body.is_end_stream() {
            match Pin::new(&mut self.body).poll_frame(task) {
                Poll::Ready(None) => break,
                Poll::Ready(Some(Ok(frame))) => {
                    if let Ok(data) = frame.into_data() {
                        self.stall.take_if(|(_, required_bytes)| {
                            *required_bytes = required_bytes.saturating_sub(data.len());
                            *required_bytes == 0
                        });
                        return Poll::Ready(Ok(Some(data)));
                    }
                }
                Poll::Ready(Some(Err(error))) => {
                    let message = format!("cannot read the request body: {error}");
                    return Poll::Ready(Err(Rejection::new(StatusCode::BAD_REQUEST, message)));
                }
                Poll::Pending => return self.poll_timeouts(task).map(Err),
            }
        }
        Poll::Ready(Ok(None))
    }

    fn poll_timeouts(&mut self, task: &mut Context<'_>) -> Poll<Rejection> {
        let (body_time, budget) = (self.core.limits().body_time, self.core.budget());
        if let Some(reservation) = &self.reservation {
            let (timer, _) = self.stall.get_or_insert_with(|| {
                (
                    StallTimer::start(budget, UPLOAD_STALL_GRACE),
                    reservation.bytes() / 64,
                )
            });
            if timer.poll_eviction(budget, task).is_ready() {
                let message = "the body has stalled, and other requests need its memory (`Limits::memory_bytes`)";
                return Poll::Ready(RequestError::busy(message).into());
            }
        }
        let deadline = self
            .deadline
            .get_or_insert_with(|| Box::pin(sleep(body_time)));
        ready!(deadline.as_mut().poll(task));
        let message = format!("the body took more than {body_time:?} (`Limits::body_time`)");
        Poll::Ready(Rejection::new(StatusCode::REQUEST_TIMEOUT, message))
    }
}
