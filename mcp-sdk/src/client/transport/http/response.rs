//! The response to one POST of Streamable HTTP, read by the task that awaits it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::{HeaderMap, StatusCode};
use mcp_protocol::header;
use reqwest::Response;
use tokio_util::sync::CancellationToken;

use super::endpoint::{HttpEndpoint, is_event_stream};
use super::event_stream::{EventStream, Recovery};
use super::pool;
use crate::client::codec::envelope;
use crate::client::codec::envelope::ServerMessage;
use crate::client::error::ClientError;
use crate::client::transport::interface::{
    EncodedRequest, MessageSender, RequestEvent, RequestEvents, Routed, SessionId,
};
use crate::client::transport::meter::BufferMeter;

/// A response starts as `Posting`. A JSON body moves it to `Ended`; an event stream moves it to
/// `Streaming` until the result arrives.
enum ResponseState {
    /// Kept here and not in the caller's future, so that waiting for it is safe to cancel.
    Posting(BoxFuture<'static, Result<(ResponseBody, Option<SessionId>), ClientError>>),
    Streaming(Box<EventStream>),
    Ended,
}

enum ResponseBody {
    Json(StatusCode, Vec<u8>),
    Events(Box<EventStream>),
}

pub(super) struct PostEvents {
    id: u64,
    endpoint: Arc<HttpEndpoint>,
    state: ResponseState,
    /// Separate from `later`, so that a single result needs no allocation.
    first: Option<RequestEvent>,
    later: VecDeque<RequestEvent>,
    session: Option<SessionId>,
    /// The running handlers for requests that arrived on this response. They are cancelled with it.
    input_requests: Vec<CancellationToken>,
}

impl PostEvents {
    pub(super) fn new(
        endpoint: Arc<HttpEndpoint>,
        headers: HeaderMap,
        request: EncodedRequest<'_>,
    ) -> Self {
        let EncodedRequest {
            id,
            body,
            idle_timeout,
            resumable,
            is_replaceable,
            opens_session,
            quota_key,
            ..
        } = request;
        let to = endpoint.clone();
        let posting = async move {
            let posting = to.post_with(headers, body);
            let response = to
                .context()
                .clock
                .with_idle_timeout(idle_timeout, posting)
                .await??;
            let session = opens_session.then(|| response.headers().get(header::SESSION_ID));
            let session = session.flatten().map(|id| SessionId(id.as_bytes().into()));
            let meter = BufferMeter::new(to.context().memory_budget.as_ref(), quota_key);
            let body = if is_event_stream(&response) {
                let recovery = Recovery {
                    resumable,
                    is_replaceable,
                };
                let mut stream = Box::new(EventStream::new(to, response, recovery, idle_timeout));
                stream.meter = meter;
                ResponseBody::Events(stream)
            } else {
                ResponseBody::Json(
                    response.status(),
                    read_json(&to, response, idle_timeout, meter).await?,
                )
            };
            Ok((body, session))
        };
        Self {
            id,
            endpoint,
            state: ResponseState::Posting(Box::pin(posting)),
            first: None,
            later: VecDeque::new(),
            session: None,
            input_requests: Vec::new(),
        }
    }

    fn take(&mut self, bytes: Vec<u8>) -> Result<(), String> {
        envelope::read(bytes, |message| {
            let routed = match message {
                ServerMessage::Response(id, result) => Routed::To(id, result.into()),
                other => {
                    let message_sender: Arc<dyn MessageSender> = self.endpoint.clone();
                    self.endpoint
                        .context()
                        .sink
                        .accept(other, Some(self.id), &message_sender)
                }
            };
            match routed {
                Routed::To(id, _) if id.is_some_and(|id| id != self.id) => {}
                Routed::To(_, event) if self.first.is_none() && self.later.is_empty() => {
                    self.first = Some(event);
                }
                Routed::To(_, event) => self.later.push_back(event),
                Routed::HandlerStarted(handler) => {
                    self.input_requests
                        .retain(|handler| !handler.is_cancelled());
                    self.input_requests.push(handler);
                }
                Routed::Done => {}
            }
        })
    }

    /// Waits for more of the response.
    async fn fill(&mut self) -> Result<(), ClientError> {
        let posted = match &mut self.state {
            ResponseState::Posting(posting) => posting.await,
            ResponseState::Streaming(stream) => return stream.fill().await,
            ResponseState::Ended => {
                let message = "the server's response has no result for the request";
                return Err(ClientError::Protocol(message.into()));
            }
        };
        self.state = ResponseState::Ended;
        let body;
        (body, self.session) = posted?;
        match body {
            ResponseBody::Events(stream) => self.state = ResponseState::Streaming(stream),
            ResponseBody::Json(status, bytes) => self.take(bytes).map_err(|text| {
                ClientError::Protocol(format!(
                    "expected JSON-RPC, but the server answered HTTP {status} with {text}"
                ))
            })?,
        }
        Ok(())
    }
}

async fn read_json(
    endpoint: &HttpEndpoint,
    mut response: Response,
    idle_timeout: Duration,
    mut meter: BufferMeter,
) -> Result<Vec<u8>, ClientError> {
    let (clock, limit) = (
        &endpoint.context().clock,
        endpoint.context().max_message_bytes,
    );
    let declared = response.content_length().unwrap_or(0);
    if declared > limit as u64 {
        return Err(ClientError::message_too_large(limit));
    }
    // Twice the size covers the growth of the buffer, and the copy that decoding makes.
    meter.resize((declared as usize).saturating_mul(2))?;
    let mut body = Vec::with_capacity(declared.min(16 << 20) as usize);
    while let Some(chunk) = (clock
        .with_idle_timeout(idle_timeout, response.chunk())
        .await?)
        .map_err(pool::broken)?
    {
        if body.len() + chunk.len() > limit {
            return Err(ClientError::message_too_large(limit));
        }
        meter.resize(
            (body.len() + chunk.len())
                .max(declared as usize)
                .saturating_mul(2),
        )?;
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

impl RequestEvents for PostEvents {
    fn ready(&mut self) -> Option<RequestEvent> {
        loop {
            if let Some(event) = self.first.take().or_else(|| self.later.pop_front()) {
                return Some(event);
            }
            let ResponseState::Streaming(stream) = &mut self.state else {
                return None;
            };
            match stream.ready() {
                Ok(data) => {
                    if let Err(text) = self.take(data?) {
                        tracing::debug!(%text, "skipping an event that is not JSON-RPC");
                    }
                }
                Err(error) => {
                    self.state = ResponseState::Ended;
                    return Some(RequestEvent::Failed(error));
                }
            }
        }
    }

    fn next(&mut self) -> BoxFuture<'_, RequestEvent> {
        Box::pin(async {
            loop {
                if let Some(event) = self.ready() {
                    return event;
                }
                if let Err(error) = self.fill().await {
                    return RequestEvent::Failed(error);
                }
            }
        })
    }

    fn finish(&mut self) {
        if let ResponseState::Streaming(stream) =
            std::mem::replace(&mut self.state, ResponseState::Ended)
        {
            stream.release();
        }
    }

    fn has_resumed(&self) -> bool {
        matches!(&self.state, ResponseState::Streaming(stream) if stream.has_resumed())
    }

    fn take_session(&mut self) -> Option<SessionId> {
        self.session.take()
    }
}

impl Drop for PostEvents {
    fn drop(&mut self) {
        self.input_requests
            .iter()
            .for_each(CancellationToken::cancel);
    }
}
