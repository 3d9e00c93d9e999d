//! A POST to the endpoint. The response is JSON if the request's first output is its result, and
//! otherwise an event stream.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use axum::body::Body;
use futures_util::StreamExt;
use http::{HeaderValue, StatusCode};
use mcp_types::{ProtocolVersion, RequestId};

use super::body::{self, Accepts};
use super::response::{self, HttpResponse, Rejection};
use super::resumable::producer::{self, ConnectionGuard};
use super::sse;
use crate::handler::caller::Caller;
use crate::server::core::Core;
use crate::server::engine::{batch, dispatch, incoming, notification};
use crate::server::step::{DispatchResult, Response, Running, Step};
use crate::server::transport::identify::MessageOrigin;
use mcp_protocol::envelope::Incoming;
use mcp_protocol::header;
use mcp_protocol::revision::Revision;
use mcp_store::budget::{CallGroup, QuotaKey};

/// A call with no output for this long becomes a stream, whose keep-alives prevent proxy timeouts.
const STREAM_AFTER: Duration = Duration::from_secs(3);

pub(super) async fn handle(
    core: &Arc<Core>,
    mut origin: MessageOrigin,
    body: Body,
) -> Result<HttpResponse, Rejection> {
    let accepts = Accepts::from_headers(&origin.headers);
    if !accepts.json && !accepts.events {
        return Err(Rejection::new(
            StatusCode::NOT_ACCEPTABLE,
            "accept application/json or text/event-stream",
        ));
    }
    origin.can_stream = accepts.events;
    let text = body::read(core, &mut origin, body).await?;
    if batch::is_batch(&text) {
        return Box::pin(handle_batch(core, origin, text, accepts)).await;
    }
    let request = match incoming::parse(text, core.limits())? {
        Incoming::Request(request) => request,
        message => return Box::pin(handle_notification_or_response(core, origin, message)).await,
    };
    let mut caller = origin
        .identify_caller(core, &request)
        .await
        .map_err(|request_error| Rejection::from(request_error).with_request_id(&request.id))?;
    let opens_session = request.opens_session();
    let responder = PostResponder::new(core, accepts, &mut caller);
    let id = request.id.clone();
    let dispatch_result = dispatch::start_request(core, request, caller);
    if opens_session {
        return Ok(Box::pin(responder.await_initialize(dispatch_result)).await);
    }
    Ok(match dispatch_result {
        DispatchResult::Ready(response) => responder.build_single_response(Some(response)),
        DispatchResult::Running(running) => responder.await_first_step(running, || vec![id]).await,
    })
}

async fn handle_notification_or_response(
    core: &Arc<Core>,
    origin: MessageOrigin,
    message: Incoming,
) -> Result<HttpResponse, Rejection> {
    let caller = origin.identify_sender(core).await?;
    if !caller.version.has_sessions() && matches!(message, Incoming::Response { .. }) {
        return Err(Rejection::new(
            StatusCode::BAD_REQUEST,
            "under this protocol version a client sends no responses",
        ));
    }
    notification::receive(core, &caller, message).await?;
    Ok(response::build_accepted())
}

async fn handle_batch(
    core: &Arc<Core>,
    origin: MessageOrigin,
    text: String,
    accepts: Accepts,
) -> Result<HttpResponse, Rejection> {
    let mut caller = origin.identify_batch_sender(core).await?;
    let responder = PostResponder::new(core, accepts, &mut caller);
    let started = batch::start(core, &text, &caller).await?;
    drop((text, caller));
    Ok(match started {
        Some((running, ids)) => responder.await_first_step(running, || ids).await,
        None => response::build_accepted(),
    })
}

/// Builds the HTTP response to one POST.
struct PostResponder<'a> {
    core: &'a Arc<Core>,
    accepts: Accepts,
    version: ProtocolVersion,
    session: Option<Arc<str>>,
    /// Set in a session, where calls outlive their connection.
    call_group: Option<(Arc<CallGroup>, QuotaKey)>,
}

/// A request that has produced no output yet. In a session, a disconnect does not cancel it.
struct PendingPost<'a> {
    responder: &'a PostResponder<'a>,
    running: Option<Running>,
}

impl Drop for PendingPost<'_> {
    fn drop(&mut self) {
        if let Some(running) = self
            .running
            .take()
            .filter(|_| self.responder.session.is_some())
        {
            drop(self.responder.create_connection_guard());
            producer::finish_detached(self.responder.core, running);
        }
    }
}

impl<'a> PostResponder<'a> {
    fn new(core: &'a Arc<Core>, accepts: Accepts, caller: &mut Caller) -> Self {
        let session = caller
            .channel
            .as_ref()
            .map(|channel| Arc::clone(&channel.id));
        caller.call_group = session.is_some().then(Arc::default);
        Self {
            call_group: (caller.call_group.clone())
                .and_then(|value| Some((value, caller.quota_key()?))),
            core,
            accepts,
            version: caller.version,
            session,
        }
    }

    fn create_connection_guard(&self) -> Option<ConnectionGuard> {
        let (call_group, quota_key) = self.call_group.as_ref()?;
        Some(ConnectionGuard::new(
            self.core.budget(),
            call_group,
            *quota_key,
        ))
    }

    /// The HTTP response for a request with no other messages. `None` is a cancelled request.
    fn build_single_response(&self, response: Option<Response>) -> HttpResponse {
        let Some(response) = response else {
            return if self.accepts.events {
                sse::from_complete_events(Vec::new())
            } else {
                response::with_status(StatusCode::NO_CONTENT, Body::empty())
            };
        };
        let status =
            response::get_status(response.kind.as_ref(), self.version.has_error_statuses());
        if self.accepts.json || status != StatusCode::OK {
            response::with_json(status, response)
        } else {
            sse::from_complete_events(sse::frame(&Step::done(response).into_lines().0))
        }
    }

    /// The HTTP response to `initialize`, with the id of the new session.
    async fn await_initialize(&self, dispatch_result: DispatchResult) -> HttpResponse {
        // The session header depends on the result, so earlier messages of middleware are dropped.
        let mut steps = dispatch_result.into_running().steps;
        let response = loop {
            match steps.next().await {
                Some(Step::Done {
                    response: Some(response),
                    ..
                }) => break response,
                Some(Step::Messages(_) | Step::Release(_)) => {}
                Some(Step::Done { .. }) | None => return self.build_single_response(None),
            }
        };
        let id = self
            .session
            .as_deref()
            .filter(|_| response.kind.is_none())
            .and_then(|id| HeaderValue::from_str(id).ok());
        let mut response = self.build_single_response(Some(response));
        response
            .headers_mut()
            .extend(id.map(|id| (header::SESSION_ID, id)));
        response
    }

    async fn await_first_step(
        &self,
        running: Running,
        ids: impl FnOnce() -> Vec<RequestId>,
    ) -> HttpResponse {
        let mut pending = PendingPost {
            responder: self,
            running: Some(running),
        };
        let mut stream_timer = None;
        let first = poll_fn(|task| {
            while let Some(running) = &mut pending.running {
                match running.steps.poll_next_unpin(task) {
                    Poll::Ready(Some(Step::Messages(_) | Step::Release(_)))
                        if !self.accepts.events =>
                    {
                        task.waker().wake_by_ref();
                        return Poll::Pending;
                    }
                    Poll::Ready(Some(step)) => return Poll::Ready(step),
                    Poll::Ready(None) => pending.running = None,
                    Poll::Pending if !self.accepts.events => return Poll::Pending,
                    Poll::Pending => {
                        let stream_timer = stream_timer
                            .get_or_insert_with(|| Box::pin(tokio::time::sleep(STREAM_AFTER)));
                        return stream_timer
                            .as_mut()
                            .poll(task)
                            .map(|()| Step::Messages(Vec::new()));
                    }
                }
            }
            Poll::Ready(Step::Done {
                messages: None,
                response: None,
            })
        })
        .await;
        match (first, pending.running.take(), &self.session) {
            (Step::Done { messages, response }, ..)
                if messages.is_none() || !self.accepts.events =>
            {
                self.build_single_response(response)
            }
            (first, Some(running), Some(session)) => producer::start_stream(
                self.core,
                session,
                self.version,
                ids(),
                first,
                running,
                self.create_connection_guard(),
            ),
            (first @ (Step::Messages(_) | Step::Release(_)), Some(running), None) => {
                sse::from_steps(first, running.steps)
            }
            (first, ..) => sse::from_complete_events(sse::frame(&first.into_lines().0)),
        }
    }
}
