//! One request and its result, with as many attempts as are safe.

use std::sync::Arc;
use std::time::Duration;

use mcp_protocol::method::Method;
use mcp_protocol::revision::Revision;
use mcp_types::RpcError;

use super::attempt::{AttemptOptions, RequestAttempt, TASK_IDLE_TIMEOUT};
use super::request::{OutgoingRequest, RetryPolicy};
use super::task_guard::{SessionTask, TaskCancelGuard};
use crate::client::backoff::Backoff;
use crate::client::codec::reply::{Reply, ResultKind};
use crate::client::engine::session::connection::ClientConnection;
use crate::client::engine::session::state::ClientSession;
use crate::client::error::{ClientError, FailureKind, TransportError};
use crate::client::transport::interface::RequestEvent;

/// The maximum number of resends of a request that may have run. The request itself may be crashing
/// the server.
const MAX_RESENDS: u32 = 3;

/// Without an `attempt`, the next step is to send one. A reply or a failure ends the attempt; after
/// a failure, [`Self::recover`] decides whether to send another. After a reply, the same value can
/// run the call's next round.
pub(crate) struct RequestRound {
    attempt: Option<RequestAttempt>,
    /// The session of the latest attempt.
    session: Option<Arc<ClientSession>>,
    /// An event that [`Self::ready`] read and left for [`Self::next`] to process.
    buffered: Option<RequestEvent>,
    pub(crate) backoff: Backoff,
    resend_count: u32,
    /// The caller has received output that a second execution would duplicate.
    pub(crate) delivered: bool,
    /// The cache's epoch at the time of the miss.
    cache_epoch: Option<u64>,
    /// The session has already been replaced once for this request.
    renewed: bool,
    task_guard: Option<TaskCancelGuard>,
    /// The task of a task-augmented call. Further attempts request its result.
    session_task: Option<Box<SessionTask>>,
    /// The connection's reported state loss when the first attempt began.
    reported_generation: Option<u64>,
    /// The error that interrupted an earlier attempt, which may therefore have run.
    interruption: Option<Box<TransportError>>,
}

impl RequestRound {
    pub(crate) fn new(request: &OutgoingRequest) -> Self {
        Self {
            attempt: None,
            session: None,
            buffered: None,
            backoff: Backoff::new(request.retry_budget),
            resend_count: 0,
            delivered: false,
            cache_epoch: None,
            renewed: false,
            task_guard: None,
            session_task: None,
            reported_generation: None,
            interruption: None,
        }
    }

    /// Returns the cached reply. On a miss, the server's reply will be cached if it is cacheable.
    pub(crate) fn get_cached(
        &mut self,
        connection: &ClientConnection,
        request: &OutgoingRequest,
    ) -> Option<Reply> {
        let cached = connection.services.cache.get(request);
        cached.map_err(|epoch| self.cache_epoch = Some(epoch)).ok()
    }

    /// Returns a live item that is available without waiting, which avoids a future per item.
    pub(crate) fn ready(&mut self) -> Option<RequestEvent> {
        if self.buffered.is_some() {
            return None;
        }
        let event = self.attempt.as_mut()?.ready()?;
        if matches!(&event, RequestEvent::Notification(notification) if notification.seq().is_some())
        {
            (self.delivered, self.task_guard) = (true, None);
            return Some(event);
        }
        self.buffered = Some(event);
        None
    }

    /// Awaits the next event. A failure is final: retries happen inside.
    pub(crate) async fn next(
        &mut self,
        connection: &Arc<ClientConnection>,
        request: &OutgoingRequest,
    ) -> RequestEvent {
        loop {
            let event = match (self.buffered.take(), &mut self.attempt) {
                (Some(event), _) => event,
                (None, Some(attempt)) => attempt.next().await,
                (None, None) => match self.send(connection, request).await {
                    Ok(()) => continue,
                    Err(error) => RequestEvent::Failed(error),
                },
            };
            match event {
                RequestEvent::Failed(error) => {
                    self.attempt = None;
                    if let Err(error) = Box::pin(self.recover(error, connection, request)).await {
                        return RequestEvent::Failed(error);
                    }
                }
                RequestEvent::Reply(ref reply) => {
                    if self.start_session_task(connection, request, reply) {
                        continue;
                    }
                    self.record_reply(connection, request, reply);
                    return event;
                }
                RequestEvent::Notification(ref notification) => {
                    match notification.method.core() {
                        // A call that has started to stream cannot become a task.
                        Some(Method::StreamOpen | Method::StreamItem) => self.task_guard = None,
                        _ => self
                            .task_guard
                            .iter_mut()
                            .for_each(TaskCancelGuard::record_direct_execution),
                    }
                    self.delivered |= match notification.method.core() {
                        Some(Method::StreamOpen) => false,
                        Some(Method::Progress) => request.wants_progress,
                        None | Some(Method::Log) => request.wants_notifications,
                        _ => true,
                    };
                    return event;
                }
            }
        }
    }

    /// Ends the attempt, and returns whether `reply` announces a 2025-11-25 task to wait for.
    fn start_session_task(
        &mut self,
        connection: &Arc<ClientConnection>,
        request: &OutgoingRequest,
        reply: &Reply,
    ) -> bool {
        let request_id = self.attempt.take().map_or(0, |attempt| attempt.id);
        if let Some(task) = self.session_task.take() {
            task.guard.disarm();
        } else if matches!(&self.task_guard, Some(guard) if guard.requests_task) {
            self.session_task = SessionTask::from_reply(connection, request, request_id, reply);
        }
        self.session_task.is_some()
    }

    /// Updates the session's state and the cache from the round's final reply.
    fn record_reply(
        &self,
        connection: &ClientConnection,
        request: &OutgoingRequest,
        reply: &Reply,
    ) {
        if request.method == Method::CallTool
            && let Some(session) = &self.session
        {
            connection.record_tool_result(session);
        }
        if reply.kind == ResultKind::Complete
            && let Some(epoch) = self.cache_epoch
        {
            connection.services.cache.put(request, reply, epoch);
        }
    }

    /// Starts an attempt in the current session, which is first replaced if it is lost.
    async fn send(
        &mut self,
        connection: &Arc<ClientConnection>,
        request: &OutgoingRequest,
    ) -> Result<(), ClientError> {
        self.session = None;
        let reported_generation = *self
            .reported_generation
            .get_or_insert_with(|| connection.reported_generation());
        let session = if request.survives_close && connection.closed.is_cancelled() {
            connection.latest_session()
        } else {
            connection.session().await?
        };
        if let Some(task) = &self.session_task {
            let session = self.session.insert(session);
            let attempt = RequestAttempt::start(
                &connection.services,
                session,
                &task.result_request,
                AttemptOptions::default(),
            )?;
            task.route_progress(attempt.id);
            (self.attempt, self.task_guard) = (Some(attempt), None);
            return Ok(());
        }
        if connection.has_lost_state_since(reported_generation)
            && may_modify_state(connection, request)
        {
            return Err(connection.report_state_loss(self.interruption.take().map(|error| *error)));
        }
        let requests_task = session.has_session_tasks && requires_task(connection, request);
        let may_become_task =
            requests_task || (session.has_tasks && request.method == Method::CallTool);
        self.task_guard = may_become_task.then(|| TaskCancelGuard::new(connection, requests_task));
        // Only the first attempt: if a second also stalls, the cause is the tool and not the
        // replica.
        let is_replaceable = request.long_lived
            || (request.retry_policy == RetryPolicy::Safe
                && self.resend_count == 0
                && !(request.live || request.wants_progress || request.wants_notifications));
        let session = self.session.insert(session);
        let options = AttemptOptions {
            is_replaceable,
            requests_task,
        };
        let attempt = RequestAttempt::start(&connection.services, session, request, options);
        self.attempt = Some(attempt?);
        Ok(())
    }

    /// Prepares another attempt, if that is safe and may help.
    async fn recover(
        &mut self,
        error: ClientError,
        connection: &ClientConnection,
        request: &OutgoingRequest,
    ) -> Result<(), ClientError> {
        // The server was replaced by one with other revisions, so the client negotiates again.
        if let Some(session) = self
            .session
            .as_ref()
            .filter(|session| session.uses_routing_headers())
            && !self.delivered
            && error.has_code(RpcError::UNSUPPORTED_VERSION)
            && !std::mem::replace(&mut self.renewed, true)
        {
            session.transport.lost().cancel();
            return Ok(());
        }
        // The poll reached a frozen replica. The others can read the task from the shared store.
        if matches!(error, ClientError::Timeout(after) if after == TASK_IDLE_TIMEOUT)
            && TASK_IDLE_TIMEOUT < connection.services.settings.timeout
            && request.is_about_task()
        {
            return self.backoff.wait_for_retry(error, Duration::ZERO).await;
        }
        if let ClientError::Transport(error) = &error
            && matches!(
                error.kind,
                FailureKind::Interrupted | FailureKind::Permanent
            )
            && let Some(session) = &self.session
        {
            if may_modify_state(connection, request) && connection.record_state_loss(session) {
                return Err(connection.report_state_loss(Some(error.clone())));
            }
            self.interruption = Some(Box::new(error.clone()));
        }
        if let (ClientError::Rpc(_), Some(task)) = (&error, &self.session_task) {
            task.guard.disarm();
        }
        match error.kind() {
            // The next attempt finds the session lost, and opens another.
            FailureKind::SessionLost if !std::mem::replace(&mut self.renewed, true) => Ok(()),
            FailureKind::NotExecuted => self.backoff.wait_for_retry(error, Duration::ZERO).await,
            FailureKind::Interrupted if self.may_resend(&error, connection, request) => {
                self.resend_count += 1;
                // Resends are limited by count, and the attempt may have run for hours, so restart
                // the time budget.
                if !request.is_about_task() {
                    self.backoff.extend();
                }
                self.backoff.wait_for_retry(error, Duration::ZERO).await
            }
            _ => Err(error),
        }
    }

    fn may_resend(
        &self,
        error: &ClientError,
        connection: &ClientConnection,
        request: &OutgoingRequest,
    ) -> bool {
        if self.session_task.is_some() {
            return self.resend_count < MAX_RESENDS;
        }
        let is_safe = match request.retry_policy {
            RetryPolicy::Never => false,
            RetryPolicy::Safe => true,
            RetryPolicy::AsListed => (request.tool_name())
                .and_then(|name| connection.services.tool_hints.get(name))
                .is_some_and(|hint| hint.repeatable),
        };
        // In a session a disconnect does not stop the tool, so a second call would run
        // concurrently, unless the server requested the retry.
        let has_stopped = request.method != Method::CallTool
            || error.retry_after().is_some()
            || (self.session.as_ref()).is_some_and(|session| session.version.disconnect_cancels());
        let is_below_limit = self.resend_count < MAX_RESENDS || request.is_about_task();
        is_safe && has_stopped && is_below_limit && !self.delivered
    }
}

/// Whether `request` calls a tool that is not known to be read-only.
fn may_modify_state(connection: &ClientConnection, request: &OutgoingRequest) -> bool {
    let hints = &connection.services.tool_hints;
    !request.is_read_only
        && (request.tool_name())
            .is_some_and(|name| !hints.get(name).is_some_and(|hint| hint.is_read_only))
}

/// Whether `request` calls a tool that runs only as a 2025-11-25 task, and does not request one.
pub(crate) fn requires_task(connection: &ClientConnection, request: &OutgoingRequest) -> bool {
    let hint = (request.tool_name()).and_then(|name| connection.services.tool_hints.get(name));
    hint.is_some_and(|hint| hint.requires_task) && !request.params.contains("task")
}

impl Drop for RequestRound {
    fn drop(&mut self) {
        if let (Some(task_guard), Some(attempt)) = (self.task_guard.take(), self.attempt.take()) {
            task_guard.cancel_in_background(attempt, self.buffered.take());
        }
    }
}
