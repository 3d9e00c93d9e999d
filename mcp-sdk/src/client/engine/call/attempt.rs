//! One request on the wire, from sending until its response or cancellation.

use std::sync::Arc;
use std::time::Duration;

use mcp_protocol::header::Param;
use mcp_protocol::message::{Message, Payload};
use mcp_protocol::method::Method;
use mcp_protocol::revision::Revision;
use tokio::time::Instant;

use super::request::OutgoingRequest;
use crate::client::clock::ActivityClock;
use crate::client::engine::incoming::responder::InputRouteGuard;
use crate::client::engine::observe;
use crate::client::engine::observe::ClientObserver;
use crate::client::engine::services::ClientServices;
use crate::client::engine::session::state::ClientSession;
use crate::client::engine::settings::ClientSettings;
use crate::client::error::{ClientError, FailureKind, RejectionKind};
use crate::client::transport::interface::{
    EncodedRequest, RequestEvent, RequestEvents, RoutingHeaders, SessionId, Transport,
};
use crate::telemetry::{Observation, SpanStatus};

/// The idle timeout of a request about a task, after which it is resent and may reach another
/// replica.
pub(crate) const TASK_IDLE_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Default)]
pub(crate) struct AttemptOptions {
    /// Another attempt can follow this one, so the transport may abandon it if it stalls.
    pub(crate) is_replaceable: bool,
    /// Adds the `task` parameter of 2025-11-25.
    pub(crate) requests_task: bool,
}

/// Dropping it before its response cancels the request.
pub(crate) struct RequestAttempt {
    pub(crate) id: u64,
    events: Box<dyn RequestEvents>,
    transport: Arc<dyn Transport>,
    window: Option<u64>,
    settings: Arc<ClientSettings>,
    _input_route: Option<InputRouteGuard>,
    /// The request may be running, and only `notifications/cancelled` stops it.
    needs_cancelling: bool,
    /// The start time, for a request with a per-attempt timeout.
    sent: Option<(Arc<ActivityClock>, Instant)>,
    /// The number of live items received.
    items: u64,
    observer: ClientObserver,
    observation: Observation,
}

impl RequestAttempt {
    /// Starts `request` under a new id.
    pub(crate) fn start(
        services: &ClientServices,
        session: &ClientSession,
        request: &OutgoingRequest,
        options: AttemptOptions,
    ) -> Result<Self, ClientError> {
        let id = services.next_id();
        // Header parameters come from the tool list, unless the request declares its own and the
        // server has not rejected them.
        let declares = request.header_params.is_some() || !request.headers.is_empty();
        let learns = session.uses_routing_headers() && (request.has_refreshed_hints || !declares);
        let hint = request.tool_name().filter(|_| learns);
        let hint = hint.and_then(|name| services.tool_hints.get(name));
        let declared = if session.uses_routing_headers() {
            declared_params(request)?
        } else {
            Vec::new()
        };
        let opens_session = request.method == Method::Initialize;
        let mut observation = session.observer.request(request, id, session.version);
        // A `traceparent` set by the caller takes precedence.
        let is_traced = observation.is_active() && !request.has_meta("traceparent");
        let trace = is_traced.then(|| observation.export_trace_context());
        let events = session.transport.clone().request(EncodedRequest {
            id,
            body: request.encode(id, session, trace.as_ref(), options.requests_task),
            routing_headers: session.uses_routing_headers().then(|| RoutingHeaders {
                method: request.method.as_str(),
                target: request.name(),
                params: hint.as_ref().map_or(&declared, |hint| &hint.params),
                arguments: request.arguments.as_ref(),
            }),
            idle_timeout: if request.long_lived || request.deadline.is_some() {
                Duration::MAX
            } else if request.has_attempt_timeout
                && request.is_about_task()
                && session.window.is_none()
            {
                services.settings.timeout.min(TASK_IDLE_TIMEOUT)
            } else {
                services.settings.timeout
            },
            resumable: !session.version.disconnect_cancels() && !opens_session,
            is_replaceable: options.is_replaceable,
            opens_session,
            quota_key: request.quota_key,
        });
        let events = events.inspect_err(|error| observation.end(observe::to_span_status(error)))?;
        let ends_with_events =
            session.version.disconnect_cancels() && !session.transport.is_multiplexed();
        // Handshake requests are never cancelled, because an older server may fail on the
        // cancellation.
        let opens = opens_session || request.method == Method::Discover;
        Ok(Self {
            id,
            events,
            transport: session.transport.clone(),
            window: session.window,
            settings: services.settings.clone(),
            _input_route: (request.input_requests.clone())
                .map(|to| services.responder.route_input_requests(id, to)),
            needs_cancelling: !ends_with_events && !opens,
            sent: (request.has_attempt_timeout)
                .then(|| (services.clock.clone(), services.clock.now())),
            items: 0,
            observer: session.observer.clone(),
            observation,
        })
    }

    /// Returns an event that is available without waiting.
    pub(crate) fn ready(&mut self) -> Option<RequestEvent> {
        loop {
            let event = self.events.ready()?;
            if self.admit(&event) {
                return Some(event);
            }
        }
    }

    pub(crate) async fn next(&mut self) -> RequestEvent {
        loop {
            let next = self.events.next();
            let event = match &self.sent {
                None => next.await,
                // Boxed, so that a call does not carry the timer.
                Some((clock, sent)) => {
                    Box::pin(clock.with_deadline_from(*sent, self.settings.timeout, next))
                        .await
                        .unwrap_or_else(RequestEvent::Failed)
                }
            };
            if self.admit(&event) {
                return event;
            }
        }
    }

    /// Whether the server may have received the request.
    pub(crate) fn may_have_been_sent(&self) -> bool {
        self.events.may_have_been_sent()
    }

    /// Sends `notifications/cancelled` if the request needs it. The response can still be read.
    pub(crate) fn cancel(&mut self) {
        if std::mem::take(&mut self.needs_cancelling) {
            self.post(Method::Cancelled, None);
        }
    }

    pub(crate) fn take_session(&mut self) -> Option<SessionId> {
        self.events.take_session()
    }

    /// Updates the request's state from `event`. Returns `false` for an item that a resumed stream
    /// repeats.
    fn admit(&mut self, event: &RequestEvent) -> bool {
        match event {
            RequestEvent::Reply(reply) => self
                .observation
                .end(SpanStatus::from_tool_result(reply.is_error)),
            RequestEvent::Failed(error) => self.observation.end(observe::to_span_status(error)),
            RequestEvent::Notification(_) => {}
        }
        match event {
            RequestEvent::Reply(_) | RequestEvent::Failed(ClientError::Rpc(_)) => self.finish(),
            RequestEvent::Notification(notification) if notification.is(Method::Cancelled) => {
                self.finish()
            }
            RequestEvent::Notification(notification) => match notification.seq() {
                Some(seq) if seq < self.items && self.events.has_resumed() => return false,
                Some(_) => self.acknowledge(),
                None => {}
            },
            RequestEvent::Failed(error) => self.needs_cancelling &= may_be_running(error),
        }
        true
    }

    fn finish(&mut self) {
        self.needs_cancelling = false;
        self.events.finish();
    }

    /// Counts an item, and acknowledges every half window so that the server keeps sending.
    fn acknowledge(&mut self) {
        self.items += 1;
        if self
            .window
            .is_some_and(|window| self.items.is_multiple_of(window.div_ceil(2)))
        {
            self.post(Method::StreamAck, Some(self.items));
        }
    }

    /// Sends a notification about this request.
    fn post(&self, method: Method, count: Option<u64>) {
        let mut params = Payload::new().with("requestId", self.id);
        if let Some(count) = count {
            params.insert("count", count);
        }
        let mut message = Message::new(method.name(), params);
        let mut observation =
            (self.observation).in_scope(|| self.observer.notification(&mut message));
        if let Some(text) = self.settings.middleware.outgoing(message) {
            self.transport.clone().message_sender().post(text);
            observation.end(SpanStatus::Ok);
        }
    }
}

impl Drop for RequestAttempt {
    fn drop(&mut self) {
        self.cancel();
    }
}

/// A request that the server rejected or never received is not running.
fn may_be_running(error: &ClientError) -> bool {
    !matches!(
        error.kind(),
        FailureKind::NotExecuted | FailureKind::SessionLost
    ) && matches!(
        error.rejection(),
        None | Some(RejectionKind::ServerError | RejectionKind::Unavailable)
    )
}

fn declared_params(request: &OutgoingRequest) -> Result<Vec<Param>, ClientError> {
    if let Some(header_params) = &request.header_params {
        return Ok(header_params.clone());
    }
    (request.headers.iter())
        .map(|(argument, name)| {
            Param::new(vec![(*argument).to_owned()], name).map_err(ClientError::Invalid)
        })
        .collect()
}
