//! Guards for calls that the server runs as tasks.
//!
//! Once a server has created a task, only `tasks/cancel` stops it, and that needs the task's id. So
//! a dropped call keeps reading its response for a short time. The time must be short, because over
//! HTTP it delays the disconnect that cancels an ordinary call.

use std::sync::Arc;
use std::time::Duration;

use mcp_protocol::json::find_member;
use tokio::time::{Instant, timeout_at};

use super::attempt::RequestAttempt;
use super::request::{OutgoingRequest, RetryPolicy};
use crate::client::codec::method_name::MethodName;
use crate::client::codec::reply::{Reply, ResultKind};
use crate::client::engine::session::connection::{AwaitedTask, ClientConnection};
use crate::client::transport::interface::RequestEvent;

/// How long after the request a server may take to respond with a task.
const TASK_CREATION_TIMEOUT: Duration = Duration::from_secs(1);
/// The minimum wait, for a response that is already in transit.
const MIN_RESPONSE_WAIT: Duration = Duration::from_millis(100);

/// Guard that sends `tasks/cancel` if the call is dropped before its task id arrives.
pub(crate) struct TaskCancelGuard {
    connection: Arc<ClientConnection>,
    /// When the request was sent. `None` once a notification shows that the tool is running
    /// directly.
    sent: Option<Instant>,
    /// The call is task-augmented (2025-11-25).
    pub(crate) requests_task: bool,
}

impl TaskCancelGuard {
    pub(crate) fn new(connection: &Arc<ClientConnection>, requests_task: bool) -> Self {
        Self {
            connection: connection.clone(),
            requests_task,
            sent: Some(Instant::now()),
        }
    }

    pub(crate) fn record_direct_execution(&mut self) {
        self.sent = None;
    }

    /// Keeps reading the attempt of a dropped call in the background, starting with its `unread`
    /// event.
    pub(crate) fn cancel_in_background(
        self,
        mut attempt: RequestAttempt,
        mut unread: Option<RequestEvent>,
    ) {
        if !attempt.may_have_been_sent() {
            return;
        }
        let requests_task = self.requests_task;
        // `notifications/cancelled` would suppress the response that carries the task's id.
        if !requests_task {
            attempt.cancel();
        }
        let earliest = Instant::now() + MIN_RESPONSE_WAIT;
        let until = self
            .sent
            .map_or(earliest, |sent| earliest.max(sent + TASK_CREATION_TIMEOUT));
        let connection = self.connection.clone();
        self.connection.clean_up(Box::pin(async move {
            let task_id = async move {
                loop {
                    match unread.take() {
                        Some(RequestEvent::Reply(reply)) if requests_task => {
                            return read_session_task_id(&reply);
                        }
                        Some(RequestEvent::Reply(reply)) if reply.kind == ResultKind::Task => {
                            let id = find_member(reply.json().ok()?, "taskId")?;
                            return serde_json::from_str::<String>(id).ok();
                        }
                        Some(RequestEvent::Reply(_) | RequestEvent::Failed(_)) => return None,
                        _ => unread = Some(attempt.next().await),
                    }
                }
            };
            if let Ok(Some(id)) = timeout_at(until, task_id).await {
                (connection.cancel_task)(&connection, &id).await;
            }
        }));
    }
}

/// The id in the `CreateTaskResult` of 2025-11-25.
fn read_session_task_id(reply: &Reply) -> Option<String> {
    serde_json::from_str(find_member(
        find_member(reply.json().ok()?, "task")?,
        "taskId",
    )?)
    .ok()
}

/// The second phase of a task-augmented call (2025-11-25): `tasks/result` blocks until the task
/// ends, and carries the task's requests to the client.
pub(crate) struct SessionTask {
    pub(crate) result_request: OutgoingRequest,
    pub(crate) guard: AwaitedTask,
    /// The id of the `tools/call` request.
    progress_token: u64,
}

impl SessionTask {
    /// Returns `None` if the server ran `call` directly, so that `reply` is the tool's result.
    pub(crate) fn from_reply(
        connection: &Arc<ClientConnection>,
        call: &OutgoingRequest,
        call_id: u64,
        reply: &Reply,
    ) -> Option<Box<Self>> {
        let task_id = read_session_task_id(reply)?;
        let result_request = OutgoingRequest {
            method: MethodName::parse("tasks/result"),
            target: None,
            retry_policy: RetryPolicy::Safe,
            wants_progress: false,
            live: false,
            ..call.clone_options()
        };
        Some(Box::new(Self {
            result_request: result_request.with("taskId", &task_id),
            guard: AwaitedTask::new(connection, task_id),
            progress_token: call_id,
        }))
    }

    /// Routes the task's progress notifications to the request with `request_id`.
    pub(crate) fn route_progress(&self, request_id: u64) {
        let routes = &self.guard.connection.services.progress_routes;
        routes.lock().insert(self.progress_token, request_id);
    }
}

impl Drop for SessionTask {
    fn drop(&mut self) {
        let routes = &self.guard.connection.services.progress_routes;
        routes.lock().remove(&self.progress_token);
    }
}
