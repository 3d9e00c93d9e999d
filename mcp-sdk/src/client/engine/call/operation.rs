//! A logical request, across its rounds of input.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::BoxFuture;
use mcp_protocol::message::{Message, Payload};
use mcp_protocol::method::Method;
use mcp_types::{ListToolsResult, RpcError};
use serde::Deserialize;
use tokio::sync::mpsc;

use super::request::{OutgoingRequest, RetryPolicy};
use super::round::{RequestRound, requires_task};
use crate::client::codec::arguments::Arguments;
use crate::client::codec::notification::{Notification, StreamedItem};
use crate::client::codec::reply::{Reply, ResultKind};
use crate::client::engine::catalog::pages;
use crate::client::engine::incoming::input::handle_input_requests;
use crate::client::engine::session::connection::ClientConnection;
use crate::client::error::ClientError;
use crate::client::transport::interface::RequestEvent;
use crate::middleware::Destination;

/// An event for the caller of an operation.
pub(crate) enum OperationEvent {
    Notification(Notification),
    /// The last event: a result, or a task that the server created instead.
    Reply(Reply),
}

pub(crate) struct Operation {
    pub(crate) connection: Arc<ClientConnection>,
    pub(crate) request: OutgoingRequest,
    round: RequestRound,
    /// The number of `input_required` results so far.
    rounds: usize,
    /// With middleware, it runs each round in place of `round`.
    chain: Option<Box<MiddlewareChain>>,
    /// With middleware, it replaces `round.delivered`.
    delivered: Option<Arc<AtomicBool>>,
    has_begun: bool,
}

impl Operation {
    pub(crate) fn new(connection: Arc<ClientConnection>, request: OutgoingRequest) -> Self {
        Self {
            round: RequestRound::new(&request),
            connection,
            request,
            rounds: 0,
            chain: None,
            delivered: None,
            has_begun: false,
        }
    }

    /// Awaits the result, or the task that the server created instead.
    pub(crate) async fn reply(&mut self) -> Result<Reply, ClientError> {
        loop {
            if let OperationEvent::Reply(reply) = self.next().await? {
                return Ok(reply);
            }
        }
    }

    /// Returns a live item that is available without waiting.
    pub(crate) fn ready_item(&mut self) -> Option<StreamedItem> {
        match self.round.ready()? {
            RequestEvent::Notification(notification) => notification.into_item(),
            _ => None,
        }
    }

    /// Awaits the next event for the caller. Every logical request passes through here.
    pub(crate) async fn next(&mut self) -> Result<OperationEvent, ClientError> {
        if !std::mem::replace(&mut self.has_begun, true) {
            self.request.check()?;
            let services = &self.connection.services;
            if services.has_session_tasks.load(Ordering::Relaxed)
                && self.request.method == Method::CallTool
                && !services.tool_hints.is_complete.load(Ordering::Relaxed)
                && let Err(error) = list_tools(&self.connection).await
            {
                tracing::debug!(%error, "cannot list the tools to check `execution.taskSupport`");
            }
            if !self.connection.services.settings.middleware.is_empty() {
                // Middleware may modify the request, so the cache lookup happens inside it.
                self.delivered = Some(Arc::default());
            } else if let Some(reply) = self.round.get_cached(&self.connection, &self.request) {
                return self.accept(reply);
            }
        }
        loop {
            match self.next_in_round().await {
                RequestEvent::Failed(error) => self.refresh_hints_and_retry(error).await?,
                RequestEvent::Notification(notification) => {
                    if let Some(notification) = self.offer_to_callbacks(notification) {
                        return Ok(OperationEvent::Notification(notification));
                    }
                }
                RequestEvent::Reply(reply) if self.request.raw => {
                    return Ok(OperationEvent::Reply(reply));
                }
                RequestEvent::Reply(reply) => match reply.kind {
                    // The next round resends the request with the input responses.
                    ResultKind::InputRequired => {
                        Box::pin(self.collect_input_responses(reply)).await?
                    }
                    ResultKind::Task if self.request.method != Method::CallTool => {
                        let method = self.request.method.as_str();
                        let message = format!("the server responded to {method} with a task");
                        return Err(ClientError::Protocol(message));
                    }
                    _ => return self.accept(reply),
                },
            }
        }
    }

    /// Validates the result of a core method.
    fn accept(&self, mut reply: Reply) -> Result<OperationEvent, ClientError> {
        let (services, method) = (&self.connection.services, &self.request.method);
        if let Some(method) = method.core() {
            reply = reply.validate_for(method, services.settings.max_decoded_bytes)?;
        }
        if let Some(violation) = reply.violation {
            services.violations.log_once(violation, &method.as_str());
        }
        Ok(OperationEvent::Reply(reply))
    }

    async fn next_in_round(&mut self) -> RequestEvent {
        let Some(delivered) = &self.delivered else {
            return self.round.next(&self.connection, &self.request).await;
        };
        loop {
            if let Some(chain) = &mut self.chain
                && let Some(event) = chain.next().await
            {
                return event;
            }
            let chain =
                MiddlewareChain::start(self.connection.clone(), &self.request, delivered.clone());
            self.chain = Some(Box::new(chain));
        }
    }

    fn has_delivered(&self) -> bool {
        (self.delivered.as_ref()).map_or(self.round.delivered, |flag| flag.load(Ordering::Relaxed))
    }

    /// Passes `notification` to its callback, or returns it if it is for the caller of
    /// [`Self::next`].
    fn offer_to_callbacks(&mut self, notification: Notification) -> Option<Notification> {
        let request = &mut self.request;
        match notification.method.core() {
            // The client also requests progress on its own, to reset the idle timeout.
            Some(Method::Progress) if request.raw => {
                return request.wants_progress.then_some(notification);
            }
            _ if request.raw => return Some(notification),
            // They are the items of a typed method's stream.
            None if request.wants_notifications && request.on_notification.is_none() => {
                return Some(notification);
            }
            Some(Method::Progress) => {
                let callback = request.on_progress.as_mut()?.get_mut();
                callback(notification.progress()?);
            }
            None | Some(Method::Log | Method::ElicitationComplete | Method::TaskChanged) => {
                match request
                    .on_notification
                    .as_mut()
                    .map(|callback| callback.get_mut())
                {
                    Some(callback) => callback(notification.to_message()),
                    None => self
                        .connection
                        .services
                        .settings
                        .handlers
                        .handle_unclaimed(&notification),
                }
            }
            Some(_) => return Some(notification),
        }
        None
    }

    /// Handles an error that stale tool hints can cause: lists the tools again, once, and returns
    /// `Ok` if the call should be resent. Both errors mean that the tool did not run.
    fn refresh_hints_and_retry(
        &mut self,
        error: ClientError,
    ) -> BoxFuture<'_, Result<(), ClientError>> {
        Box::pin(async move {
            let session = self.connection.latest_session();
            let has_stale_headers =
                error.has_code(RpcError::HEADER_MISMATCH) && session.uses_routing_headers();
            let may_require_task = error.has_code(RpcError::METHOD_NOT_FOUND)
                && session.has_session_tasks
                && !requires_task(&self.connection, &self.request);
            let should_resend = (has_stale_headers || may_require_task)
                && self.request.method == Method::CallTool
                && !self.has_delivered()
                && !std::mem::replace(&mut self.request.has_refreshed_hints, true)
                && list_tools(&self.connection).await.is_ok()
                && (has_stale_headers || requires_task(&self.connection, &self.request));
            if should_resend { Ok(()) } else { Err(error) }
        })
    }

    /// Collects the responses to an `input_required` result for the next round.
    async fn collect_input_responses(&mut self, reply: Reply) -> Result<(), ClientError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct InputRequired {
            input_requests: Option<Payload>,
            request_state: Option<String>,
        }
        let settings = &self.connection.services.settings;
        self.rounds += 1;
        if self.rounds > settings.max_input_rounds {
            let what = "input rounds for one call";
            return Err(ClientError::limit(
                what,
                "max_input_rounds",
                settings.max_input_rounds,
            ));
        }
        let input_required: InputRequired = reply.decode()?;
        let (version, input_requests) = (
            self.connection.latest_session().version,
            input_required.input_requests.unwrap_or_default(),
        );
        let responses = handle_input_requests(settings, version, &input_requests, |_| true).await?;
        match (&responses, &input_required.request_state) {
            (Some(_), _) => self.round.backoff.reset(),
            // The server only requests a retry, for example to shed load.
            (None, Some(_)) => {
                tokio::time::sleep(self.round.backoff.delay(Duration::ZERO)).await;
                self.round.backoff.extend();
            }
            (None, None) => {
                let message =
                    "the `input_required` result has neither `inputRequests` nor `requestState`";
                return Err(ClientError::Protocol(message.into()));
            }
        }
        self.request.input_responses = Arguments::new()
            .optional("inputResponses", &responses)
            .optional("requestState", &input_required.request_state);
        Ok(())
    }
}

/// Sends a request that has no per-call options, and returns its result.
pub(crate) fn fetch(
    connection: &Arc<ClientConnection>,
    mut request: OutgoingRequest,
) -> BoxFuture<'static, Result<Reply, ClientError>> {
    request.has_attempt_timeout = true;
    let mut operation = Operation::new(connection.clone(), request);
    Box::pin(async move { operation.reply().await })
}

/// Refreshes the tool hints. Boxed, because listing runs further operations.
fn list_tools(connection: &Arc<ClientConnection>) -> BoxFuture<'_, Result<(), ClientError>> {
    connection
        .services
        .cache
        .invalidate_method(Method::ListTools);
    Box::pin(async {
        pages::all::<ListToolsResult>(connection, fetch)
            .await
            .map(drop)
    })
}

/// Runs one round inside the client's middleware.
///
/// Middleware awaits a result, while the caller pulls events. So the round runs inside the
/// middleware's future and passes its notifications out one at a time. The caller polls that
/// future, so no task is spawned, backpressure is preserved, and dropping it cancels the request.
struct MiddlewareChain {
    state: ChainState,
    notifications: mpsc::Receiver<Notification>,
}

enum ChainState {
    Running(BoxFuture<'static, Result<Reply, ClientError>>),
    /// Holds the result until the notifications that preceded it are delivered.
    Ended(Option<RequestEvent>),
}

impl MiddlewareChain {
    /// `delivered` tracks whether the caller has received any output of the call, across rounds.
    fn start(
        connection: Arc<ClientConnection>,
        request: &OutgoingRequest,
        delivered: Arc<AtomicBool>,
    ) -> Self {
        let (sender, notifications) = mpsc::channel(1);
        let message = request.to_message();
        let server = ServerDestination {
            connection,
            options: request.clone_options(),
            notifications: sender,
            delivered,
        };
        let running = async move {
            let middleware = &server.connection.services.settings.middleware;
            Reply::from_payload(&middleware.to_server(&server).run(message).await?)
        };
        Self {
            state: ChainState::Running(Box::pin(running)),
            notifications,
        }
    }

    /// The next event. `None` follows the reply or the failure.
    async fn next(&mut self) -> Option<RequestEvent> {
        loop {
            match &mut self.state {
                ChainState::Running(running) => tokio::select! {
                    biased;
                    Some(notification) = self.notifications.recv() => return Some(RequestEvent::Notification(notification)),
                    result = running => self.state = ChainState::Ended(Some(result.into())),
                },
                ChainState::Ended(result) => {
                    let last = self.notifications.try_recv().ok();
                    return last
                        .map(RequestEvent::Notification)
                        .or_else(|| result.take());
                }
            }
        }
    }
}

struct ServerDestination {
    connection: Arc<ClientConnection>,
    /// The options with which to send the message that the middleware produces.
    options: OutgoingRequest,
    notifications: mpsc::Sender<Notification>,
    delivered: Arc<AtomicBool>,
}

impl Destination<ClientError> for ServerDestination {
    fn send(&self, message: Message, (): ()) -> BoxFuture<'_, Result<Payload, ClientError>> {
        Box::pin(async move {
            let mut request = self.options.clone_options().with_message(&message);
            drop(message);
            if self.delivered.load(Ordering::Relaxed) {
                request.retry_policy = RetryPolicy::Never;
            }
            let mut round = RequestRound::new(&request);
            if let Some(reply) = round.get_cached(&self.connection, &request) {
                return reply.to_payload();
            }
            loop {
                match round.next(&self.connection, &request).await {
                    RequestEvent::Notification(notification) => {
                        self.delivered.fetch_or(round.delivered, Ordering::Relaxed);
                        let _ = self.notifications.send(notification).await;
                    }
                    RequestEvent::Reply(reply) => return reply.to_payload(),
                    RequestEvent::Failed(error) => return Err(error),
                }
            }
        })
    }
}
