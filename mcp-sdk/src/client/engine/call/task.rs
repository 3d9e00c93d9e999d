//! Polls the tasks of the tasks extension.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use mcp_protocol::json::for_each_member;
use mcp_protocol::message::Payload;
use mcp_protocol::method::Method;
use mcp_types::RpcError;
use serde::Deserialize;

use super::operation::fetch;
use super::request::{OutgoingRequest, RetryPolicy};
use crate::client::codec::envelope::parse_error;
use crate::client::codec::parse::parse;
use crate::client::codec::reply::{Reply, ResultKind};
use crate::client::engine::incoming::input::handle_input_requests;
use crate::client::engine::session::connection::{AwaitedTask, ClientConnection};
use crate::client::error::ClientError;

/// The poll interval if the server suggests none.
const DEFAULT_POLL_INTERVAL: Duration = Duration::from_millis(500);
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(10);
/// The maximum poll interval, whatever the server suggests.
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(60);
/// How long polling continues while the server or its store is unavailable.
const POLL_RETRY_BUDGET: Duration = Duration::from_secs(60);

/// The members of a task that decide what the client does next.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TaskView<'a> {
    task_id: String,
    status: String,
    status_message: Option<String>,
    poll_interval_ms: Option<f64>,
    input_requests: Option<Payload>,
    #[serde(borrow)]
    error: Option<&'a serde_json::value::RawValue>,
}

impl TaskView<'_> {
    fn interval(&self) -> Duration {
        let suggested = self
            .poll_interval_ms
            .map(|ms| Duration::from_millis(ms as u64));
        suggested
            .unwrap_or(DEFAULT_POLL_INTERVAL)
            .clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL)
    }

    fn first_wait(&self) -> Duration {
        match self.status.as_str() {
            "working" => self.interval(),
            _ => Duration::ZERO,
        }
    }
}

/// Builds a request about a task. It is safe to resend, and has a long retry budget because the
/// task outlives an outage.
pub(crate) fn request(method: Method, id: &str) -> OutgoingRequest {
    OutgoingRequest {
        retry_budget: Duration::from_secs(15),
        ..OutgoingRequest::new(method, RetryPolicy::Safe).with_target(id.to_owned())
    }
}

/// Cancels a task that no caller has the id of.
pub(crate) fn cancel(connection: &Arc<ClientConnection>, id: &str) -> BoxFuture<'static, ()> {
    let request = OutgoingRequest {
        survives_close: true,
        ..request(Method::CancelTask, id)
    };
    Box::pin(fetch(connection, request).map(drop))
}

/// Returns the id of the task in `created`, and the delay before the first poll.
pub(crate) fn parse_created_task(created: &Reply) -> Result<(String, Duration), ClientError> {
    let task: TaskView<'_> = parse(created.json()?)?;
    let wait = task.first_wait();
    Ok((task.task_id, wait))
}

/// Returns `reply`, or the result of the task that it announces.
pub(crate) async fn await_final_result(
    connection: &Arc<ClientConnection>,
    reply: Reply,
) -> Result<Reply, ClientError> {
    if reply.kind != ResultKind::Task {
        return Ok(reply);
    }
    let (id, wait) = parse_created_task(&reply)?;
    // No caller has the id, so the task is cancelled if this future is dropped.
    let guard = AwaitedTask::new(connection, id.clone());
    let result = Box::pin(poll_until_done(connection, &id, wait)).await?;
    guard.disarm();
    result
}

/// Polls a task and handles its input requests. The inner result is the task's; the outer error
/// means that it may still be running.
pub(crate) async fn poll_until_done(
    connection: &Arc<ClientConnection>,
    id: &str,
    mut wait: Duration,
) -> Result<Result<Reply, ClientError>, ClientError> {
    let settings = &connection.services.settings;
    // Hashes, since a key can be as long as a message.
    let (mut answered, hasher, mut rounds) = (HashSet::new(), RandomState::new(), 0);
    let build_request = |method, id| OutgoingRequest {
        retry_budget: POLL_RETRY_BUDGET,
        ..request(method, id)
    };
    loop {
        if !wait.is_zero() {
            let pause = tokio::time::sleep(wait.min(settings.timeout));
            connection.closed.run_until_cancelled(pause).await;
        }
        let reply = fetch(connection, build_request(Method::GetTask, id)).await?;
        let task: TaskView<'_> = parse(reply.json()?)?;
        wait = task.interval();
        match task.status.as_str() {
            "completed" => return Ok(reply.inner()),
            "cancelled" => return Ok(Err(ClientError::Cancelled)),
            "failed" => {
                let reason = task.status_message.as_deref().unwrap_or("the task failed");
                let error = task.error.and_then(|error| parse_error(error.get()).ok());
                let error = error.unwrap_or_else(|| RpcError::internal(reason));
                return Ok(Err(ClientError::Rpc(error)));
            }
            _ => {}
        }
        // A poll may still list input requests that have been handled.
        let (input_requests, mut has_new) = (task.input_requests.unwrap_or_default(), false);
        for_each_member(input_requests.as_str(), &mut |key, _| {
            has_new |= !answered.contains(&hasher.hash_one(key))
        });
        if !has_new {
            continue;
        }
        rounds += 1;
        if rounds > settings.max_input_rounds {
            let what = "input rounds for one task";
            return Err(ClientError::limit(
                what,
                "max_input_rounds",
                settings.max_input_rounds,
            ));
        }
        let version = connection.latest_session().version;
        let is_new = |key: &str| answered.insert(hasher.hash_one(key));
        let input_responses =
            handle_input_requests(settings, version, &input_requests, is_new).await?;
        let update = build_request(Method::UpdateTask, id).with("inputResponses", &input_responses);
        fetch(connection, update).await?;
    }
}
