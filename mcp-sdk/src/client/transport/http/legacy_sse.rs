//! The HTTP+SSE transport of 2024-11-05: one event stream down, and a POST for each message up.

use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;
use reqwest::{Response, Url};
use tokio::time::timeout;

use super::endpoint::HttpEndpoint;
use super::keep_alive;
use super::keep_alive::KeepAliveWatch;
use super::pool::broken;
use super::sender::HttpSender;
use super::sse::{SseDecoder, SseEvent, SseKind};
use crate::client::clock::ActivityClock;
use crate::client::error::{ClientError, FailureKind};
use crate::client::transport::interface::Transport;
use crate::client::transport::meter::BufferMeter;
use crate::client::transport::mux::Multiplexer;
use crate::runtime;

struct LegacyStream {
    response: Response,
    decoder: SseDecoder,
    meter: BufferMeter,
    keep_alives: KeepAliveWatch,
    clock: Arc<ActivityClock>,
}

impl LegacyStream {
    /// This transport cannot resume, so a stalled stream is abandoned only while it `is_idle`. A
    /// running call may be what blocks the server.
    async fn next(&mut self, is_idle: impl Fn() -> bool) -> Result<SseEvent, ClientError> {
        let mut has_partial_input = false;
        loop {
            if let Some(event) = self.decoder.next()? {
                return Ok(event);
            }
            self.meter.resize(self.decoder.buffered_bytes())?;
            if has_partial_input {
                // A keep-alive, or a part of a long message.
                self.clock.touch();
            }
            let time_limit = self
                .keep_alives
                .freeze_timeout(true)
                .unwrap_or(Duration::MAX);
            let chunk = loop {
                match timeout(time_limit, self.response.chunk()).await {
                    Ok(chunk) => break chunk.map_err(broken)?,
                    Err(_) if is_idle() => return Err(keep_alive::frozen(time_limit)),
                    Err(_) => {}
                }
            };
            let ended = || {
                ClientError::transport(
                    FailureKind::Interrupted,
                    "the server ended its event stream",
                )
            };
            let chunk = chunk.ok_or_else(ended)?;
            if self.decoder.is_between_lines() {
                self.keep_alives.record_chunk(&chunk);
            }
            self.decoder.feed(chunk);
            has_partial_input = true;
        }
    }
}

/// An event stream that has named its endpoint.
pub(super) struct Announcement {
    stream: LegacyStream,
    url: Url,
}

/// Opens the stream, and reads up to its `endpoint` event.
pub(super) async fn open(sender: &Arc<HttpSender>) -> Result<Announcement, ClientError> {
    let response = HttpEndpoint::new(sender, None, HeaderMap::new())
        .get(b"")
        .await?;
    let mut stream = LegacyStream {
        keep_alives: KeepAliveWatch::new(&response),
        response,
        decoder: SseDecoder::new(sender.context.max_message_bytes),
        meter: BufferMeter::new(sender.context.memory_budget.as_ref(), None),
        clock: sender.context.clock.clone(),
    };
    let named = loop {
        let event = stream.next(|| false).await?;
        if event.kind == SseKind::Endpoint {
            break event.data;
        }
        (sender.context.violations).log_once("sends other events before `endpoint`", &"HTTP+SSE");
        // Yield, so that the caller's deadline can fire.
        tokio::task::coop::consume_budget().await;
    };
    let url = (str::from_utf8(&named).ok())
        .and_then(|named| stream.response.url().join(named.trim()).ok())
        .ok_or_else(|| {
            ClientError::Protocol("the server's event stream names no endpoint".into())
        })?;
    Ok(Announcement { stream, url })
}

pub(super) fn connect(
    sender: &Arc<HttpSender>,
    Announcement { mut stream, url }: Announcement,
) -> Result<Arc<dyn Transport>, ClientError> {
    if url.origin() != sender.pool.url.origin() {
        return Err(ClientError::Protocol(format!(
            "the server's `endpoint` event names another origin, {}; if you trust it, connect there",
            url.origin().ascii_serialization()
        )));
    }
    let endpoint = HttpEndpoint::new(sender, Some(url), HeaderMap::new());
    let (transport, guard) = Multiplexer::open(sender.context.clone(), endpoint.clone());
    tokio::spawn(runtime::boxed(async move {
        let guard = guard;
        let mux = &guard.0;
        let read = async {
            loop {
                match stream.next(|| mux.is_idle()).await {
                    Ok(event) if event.kind == SseKind::Message => mux.receive(event.data),
                    Ok(_) => {}
                    Err(error) => return mux.close(&error),
                }
            }
        };
        tokio::select! {
            () = read => {}
            () = mux.closed.cancelled() => {}
            () = endpoint.lost.cancelled() => {}
        }
    }));
    Ok(transport)
}
