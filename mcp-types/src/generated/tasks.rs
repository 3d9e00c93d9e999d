// Written by `cargo xtask codegen` from schema/mcp.schema.json. Do not edit.

//! Calls that outlive their connection: the extension `io.modelcontextprotocol/tasks`.

use std::fmt;

use serde::Deserialize;
use serde::Serialize;

use super::support;
use crate::*;

/// The parameters of `tasks/cancel`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CancelTaskRequestParams {
    /// The id that the server gave the task.
    #[serde(rename = "taskId")]
    pub task_id: String,
    /// Metadata for programs, under keys with a reverse-DNS prefix.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

impl CancelTaskRequestParams {
    /// Creates one from its required fields.
    pub fn new(task_id: impl Into<String>) -> Self {
        Self {
            task_id: task_id.into(),
            meta: None,
        }
    }

    /// Sets [`meta`](Self::meta).
    #[must_use]
    pub fn with_meta(mut self, meta: impl Into<JsonObject>) -> Self {
        self.meta = Some(meta.into());
        self
    }
}

/// Confirms that the wish to cancel was received.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CancelTaskResult {
    /// `complete` for a finished result. Peers before 2026-07-28 do not send it.
    #[serde(rename = "resultType", skip_serializing_if = "Option::is_none")]
    pub result_type: Option<String>,
    /// Metadata for programs, under keys with a reverse-DNS prefix.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

impl CancelTaskResult {
    /// Creates one with no optional field set.
    pub fn new() -> Self {
        Self {
            result_type: None,
            meta: None,
        }
    }

    /// Sets [`result_type`](Self::result_type).
    #[must_use]
    pub fn with_result_type(mut self, result_type: impl Into<String>) -> Self {
        self.result_type = Some(result_type.into());
        self
    }

    /// Sets [`meta`](Self::meta).
    #[must_use]
    pub fn with_meta(mut self, meta: impl Into<JsonObject>) -> Self {
        self.meta = Some(meta.into());
        self
    }
}

/// Stands in for the result of a request that goes on as a task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CreateTaskResult {
    #[serde(rename = "resultType")]
    result_type: support::IsTask,
    /// The id that the server gave the task.
    #[serde(rename = "taskId")]
    pub task_id: String,
    /// How far the task has come.
    pub status: TaskStatus,
    /// When the task began, in ISO 8601.
    #[serde(rename = "createdAt")]
    pub created_at: String,
    /// When the task last changed, in ISO 8601.
    #[serde(rename = "lastUpdatedAt")]
    pub last_updated_at: String,
    /// How long to wait between polls, in milliseconds.
    #[serde(
        rename = "pollIntervalMs",
        default,
        deserialize_with = "crate::number::milliseconds",
        skip_serializing_if = "Option::is_none"
    )]
    pub poll_interval_ms: Option<u64>,
    /// The status in words, for people.
    #[serde(rename = "statusMessage", skip_serializing_if = "Option::is_none")]
    pub status_message: Option<String>,
    /// How long after its start the task is kept, in milliseconds. `None` is no limit.
    #[serde(
        rename = "ttlMs",
        default,
        deserialize_with = "crate::number::milliseconds"
    )]
    pub ttl_ms: Option<u64>,
    /// Metadata for programs, under keys with a reverse-DNS prefix.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

impl CreateTaskResult {
    /// Creates one from its required fields.
    pub fn new(
        task_id: impl Into<String>,
        status: impl Into<TaskStatus>,
        created_at: impl Into<String>,
        last_updated_at: impl Into<String>,
    ) -> Self {
        Self {
            result_type: support::IsTask::Fixed,
            task_id: task_id.into(),
            status: status.into(),
            created_at: created_at.into(),
            last_updated_at: last_updated_at.into(),
            poll_interval_ms: None,
            status_message: None,
            ttl_ms: None,
            meta: None,
        }
    }

    /// Sets [`poll_interval_ms`](Self::poll_interval_ms).
    #[must_use]
    pub fn with_poll_interval_ms(mut self, poll_interval_ms: u64) -> Self {
        self.poll_interval_ms = Some(poll_interval_ms);
        self
    }

    /// Sets [`status_message`](Self::status_message).
    #[must_use]
    pub fn with_status_message(mut self, status_message: impl Into<String>) -> Self {
        self.status_message = Some(status_message.into());
        self
    }

    /// Sets [`ttl_ms`](Self::ttl_ms).
    #[must_use]
    pub fn with_ttl_ms(mut self, ttl_ms: u64) -> Self {
        self.ttl_ms = Some(ttl_ms);
        self
    }

    /// Sets [`meta`](Self::meta).
    #[must_use]
    pub fn with_meta(mut self, meta: impl Into<JsonObject>) -> Self {
        self.meta = Some(meta.into());
        self
    }
}

/// The parameters of `tasks/get`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GetTaskRequestParams {
    /// The id that the server gave the task.
    #[serde(rename = "taskId")]
    pub task_id: String,
    /// Metadata for programs, under keys with a reverse-DNS prefix.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

impl GetTaskRequestParams {
    /// Creates one from its required fields.
    pub fn new(task_id: impl Into<String>) -> Self {
        Self {
            task_id: task_id.into(),
            meta: None,
        }
    }

    /// Sets [`meta`](Self::meta).
    #[must_use]
    pub fn with_meta(mut self, meta: impl Into<JsonObject>) -> Self {
        self.meta = Some(meta.into());
        self
    }
}

/// The state of a task, with the payload that its status calls for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GetTaskResult {
    /// The id that the server gave the task.
    #[serde(rename = "taskId")]
    pub task_id: String,
    /// How far the task has come.
    pub status: TaskStatus,
    /// When the task began, in ISO 8601.
    #[serde(rename = "createdAt")]
    pub created_at: String,
    /// When the task last changed, in ISO 8601.
    #[serde(rename = "lastUpdatedAt")]
    pub last_updated_at: String,
    /// Why the request failed, if the status is failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<RpcError>,
    /// The questions that the client has to answer, under keys of the server's choosing.
    #[serde(rename = "inputRequests", skip_serializing_if = "Option::is_none")]
    pub input_requests: Option<InputRequests>,
    /// How long to wait between polls, in milliseconds.
    #[serde(
        rename = "pollIntervalMs",
        default,
        deserialize_with = "crate::number::milliseconds",
        skip_serializing_if = "Option::is_none"
    )]
    pub poll_interval_ms: Option<u64>,
    /// The result of the original request, if the status is completed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<JsonObject>,
    /// `complete` for a finished result. Peers before 2026-07-28 do not send it.
    #[serde(rename = "resultType", skip_serializing_if = "Option::is_none")]
    pub result_type: Option<String>,
    /// The status in words, for people.
    #[serde(rename = "statusMessage", skip_serializing_if = "Option::is_none")]
    pub status_message: Option<String>,
    /// How long after its start the task is kept, in milliseconds. `None` is no limit.
    #[serde(
        rename = "ttlMs",
        default,
        deserialize_with = "crate::number::milliseconds"
    )]
    pub ttl_ms: Option<u64>,
    /// Metadata for programs, under keys with a reverse-DNS prefix.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

impl GetTaskResult {
    /// Creates one from its required fields.
    pub fn new(
        task_id: impl Into<String>,
        status: impl Into<TaskStatus>,
        created_at: impl Into<String>,
        last_updated_at: impl Into<String>,
    ) -> Self {
        Self {
            task_id: task_id.into(),
            status: status.into(),
            created_at: created_at.into(),
            last_updated_at: last_updated_at.into(),
            error: None,
            input_requests: None,
            poll_interval_ms: None,
            result: None,
            result_type: None,
            status_message: None,
            ttl_ms: None,
            meta: None,
        }
    }

    /// Sets [`error`](Self::error).
    #[must_use]
    pub fn with_error(mut self, error: impl Into<RpcError>) -> Self {
        self.error = Some(error.into());
        self
    }

    /// Sets [`input_requests`](Self::input_requests).
    #[must_use]
    pub fn with_input_requests(mut self, input_requests: impl Into<InputRequests>) -> Self {
        self.input_requests = Some(input_requests.into());
        self
    }

    /// Sets [`poll_interval_ms`](Self::poll_interval_ms).
    #[must_use]
    pub fn with_poll_interval_ms(mut self, poll_interval_ms: u64) -> Self {
        self.poll_interval_ms = Some(poll_interval_ms);
        self
    }

    /// Sets [`result`](Self::result).
    #[must_use]
    pub fn with_result(mut self, result: impl Into<JsonObject>) -> Self {
        self.result = Some(result.into());
        self
    }

    /// Sets [`result_type`](Self::result_type).
    #[must_use]
    pub fn with_result_type(mut self, result_type: impl Into<String>) -> Self {
        self.result_type = Some(result_type.into());
        self
    }

    /// Sets [`status_message`](Self::status_message).
    #[must_use]
    pub fn with_status_message(mut self, status_message: impl Into<String>) -> Self {
        self.status_message = Some(status_message.into());
        self
    }

    /// Sets [`ttl_ms`](Self::ttl_ms).
    #[must_use]
    pub fn with_ttl_ms(mut self, ttl_ms: u64) -> Self {
        self.ttl_ms = Some(ttl_ms);
        self
    }

    /// Sets [`meta`](Self::meta).
    #[must_use]
    pub fn with_meta(mut self, meta: impl Into<JsonObject>) -> Self {
        self.meta = Some(meta.into());
        self
    }
}

/// The state of a task, without any payload.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Task {
    /// The id that the server gave the task.
    #[serde(rename = "taskId")]
    pub task_id: String,
    /// How far the task has come.
    pub status: TaskStatus,
    /// When the task began, in ISO 8601.
    #[serde(rename = "createdAt")]
    pub created_at: String,
    /// When the task last changed, in ISO 8601.
    #[serde(rename = "lastUpdatedAt")]
    pub last_updated_at: String,
    /// How long to wait between polls, in milliseconds.
    #[serde(
        rename = "pollIntervalMs",
        default,
        deserialize_with = "crate::number::milliseconds",
        skip_serializing_if = "Option::is_none"
    )]
    pub poll_interval_ms: Option<u64>,
    /// The status in words, for people.
    #[serde(rename = "statusMessage", skip_serializing_if = "Option::is_none")]
    pub status_message: Option<String>,
    /// How long after its start the task is kept, in milliseconds. `None` is no limit.
    #[serde(
        rename = "ttlMs",
        default,
        deserialize_with = "crate::number::milliseconds"
    )]
    pub ttl_ms: Option<u64>,
}

impl Task {
    /// Creates one from its required fields.
    pub fn new(
        task_id: impl Into<String>,
        status: impl Into<TaskStatus>,
        created_at: impl Into<String>,
        last_updated_at: impl Into<String>,
    ) -> Self {
        Self {
            task_id: task_id.into(),
            status: status.into(),
            created_at: created_at.into(),
            last_updated_at: last_updated_at.into(),
            poll_interval_ms: None,
            status_message: None,
            ttl_ms: None,
        }
    }

    /// Sets [`poll_interval_ms`](Self::poll_interval_ms).
    #[must_use]
    pub fn with_poll_interval_ms(mut self, poll_interval_ms: u64) -> Self {
        self.poll_interval_ms = Some(poll_interval_ms);
        self
    }

    /// Sets [`status_message`](Self::status_message).
    #[must_use]
    pub fn with_status_message(mut self, status_message: impl Into<String>) -> Self {
        self.status_message = Some(status_message.into());
        self
    }

    /// Sets [`ttl_ms`](Self::ttl_ms).
    #[must_use]
    pub fn with_ttl_ms(mut self, ttl_ms: u64) -> Self {
        self.ttl_ms = Some(ttl_ms);
        self
    }
}

/// How far a task has come. The last three are final.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum TaskStatus {
    /// It is running.
    #[serde(rename = "working")]
    Working,
    /// It waits for answers from the client.
    #[serde(rename = "input_required")]
    InputRequired,
    /// It has a result, which may be a tool's error.
    #[serde(rename = "completed")]
    Completed,
    /// It ended with a JSON-RPC error.
    #[serde(rename = "failed")]
    Failed,
    /// It was given up.
    #[serde(rename = "cancelled")]
    Cancelled,
}

impl TaskStatus {
    /// The value as it is written in JSON.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Working => "working",
            Self::InputRequired => "input_required",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }
}

impl fmt::Display for TaskStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// The parameters of `notifications/tasks`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TaskStatusNotificationParams {
    /// The id that the server gave the task.
    #[serde(rename = "taskId")]
    pub task_id: String,
    /// How far the task has come.
    pub status: TaskStatus,
    /// When the task began, in ISO 8601.
    #[serde(rename = "createdAt")]
    pub created_at: String,
    /// When the task last changed, in ISO 8601.
    #[serde(rename = "lastUpdatedAt")]
    pub last_updated_at: String,
    /// Why the request failed, if the status is failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<RpcError>,
    /// The questions that the client has to answer, under keys of the server's choosing.
    #[serde(rename = "inputRequests", skip_serializing_if = "Option::is_none")]
    pub input_requests: Option<InputRequests>,
    /// How long to wait between polls, in milliseconds.
    #[serde(
        rename = "pollIntervalMs",
        default,
        deserialize_with = "crate::number::milliseconds",
        skip_serializing_if = "Option::is_none"
    )]
    pub poll_interval_ms: Option<u64>,
    /// The result of the original request, if the status is completed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<JsonObject>,
    /// The status in words, for people.
    #[serde(rename = "statusMessage", skip_serializing_if = "Option::is_none")]
    pub status_message: Option<String>,
    /// How long after its start the task is kept, in milliseconds. `None` is no limit.
    #[serde(
        rename = "ttlMs",
        default,
        deserialize_with = "crate::number::milliseconds"
    )]
    pub ttl_ms: Option<u64>,
    /// Metadata for programs, under keys with a reverse-DNS prefix.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
    /// Every member that has no field of its own.
    #[serde(flatten)]
    pub extra: JsonObject,
}

impl TaskStatusNotificationParams {
    /// Creates one from its required fields.
    pub fn new(
        task_id: impl Into<String>,
        status: impl Into<TaskStatus>,
        created_at: impl Into<String>,
        last_updated_at: impl Into<String>,
    ) -> Self {
        Self {
            task_id: task_id.into(),
            status: status.into(),
            created_at: created_at.into(),
            last_updated_at: last_updated_at.into(),
            error: None,
            input_requests: None,
            poll_interval_ms: None,
            result: None,
            status_message: None,
            ttl_ms: None,
            meta: None,
            extra: Default::default(),
        }
    }

    /// Sets [`error`](Self::error).
    #[must_use]
    pub fn with_error(mut self, error: impl Into<RpcError>) -> Self {
        self.error = Some(error.into());
        self
    }

    /// Sets [`input_requests`](Self::input_requests).
    #[must_use]
    pub fn with_input_requests(mut self, input_requests: impl Into<InputRequests>) -> Self {
        self.input_requests = Some(input_requests.into());
        self
    }

    /// Sets [`poll_interval_ms`](Self::poll_interval_ms).
    #[must_use]
    pub fn with_poll_interval_ms(mut self, poll_interval_ms: u64) -> Self {
        self.poll_interval_ms = Some(poll_interval_ms);
        self
    }

    /// Sets [`result`](Self::result).
    #[must_use]
    pub fn with_result(mut self, result: impl Into<JsonObject>) -> Self {
        self.result = Some(result.into());
        self
    }

    /// Sets [`status_message`](Self::status_message).
    #[must_use]
    pub fn with_status_message(mut self, status_message: impl Into<String>) -> Self {
        self.status_message = Some(status_message.into());
        self
    }

    /// Sets [`ttl_ms`](Self::ttl_ms).
    #[must_use]
    pub fn with_ttl_ms(mut self, ttl_ms: u64) -> Self {
        self.ttl_ms = Some(ttl_ms);
        self
    }

    /// Sets [`meta`](Self::meta).
    #[must_use]
    pub fn with_meta(mut self, meta: impl Into<JsonObject>) -> Self {
        self.meta = Some(meta.into());
        self
    }
}

/// The parameters of `tasks/update`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UpdateTaskRequestParams {
    /// The id that the server gave the task.
    #[serde(rename = "taskId")]
    pub task_id: String,
    /// The answers to the server's questions, each under its question's key.
    #[serde(rename = "inputResponses")]
    pub input_responses: InputResponses,
    /// Metadata for programs, under keys with a reverse-DNS prefix.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

impl UpdateTaskRequestParams {
    /// Creates one from its required fields.
    pub fn new(task_id: impl Into<String>, input_responses: impl Into<InputResponses>) -> Self {
        Self {
            task_id: task_id.into(),
            input_responses: input_responses.into(),
            meta: None,
        }
    }

    /// Sets [`meta`](Self::meta).
    #[must_use]
    pub fn with_meta(mut self, meta: impl Into<JsonObject>) -> Self {
        self.meta = Some(meta.into());
        self
    }
}

/// Confirms that the answers were received.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UpdateTaskResult {
    /// `complete` for a finished result. Peers before 2026-07-28 do not send it.
    #[serde(rename = "resultType", skip_serializing_if = "Option::is_none")]
    pub result_type: Option<String>,
    /// Metadata for programs, under keys with a reverse-DNS prefix.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

impl UpdateTaskResult {
    /// Creates one with no optional field set.
    pub fn new() -> Self {
        Self {
            result_type: None,
            meta: None,
        }
    }

    /// Sets [`result_type`](Self::result_type).
    #[must_use]
    pub fn with_result_type(mut self, result_type: impl Into<String>) -> Self {
        self.result_type = Some(result_type.into());
        self
    }

    /// Sets [`meta`](Self::meta).
    #[must_use]
    pub fn with_meta(mut self, meta: impl Into<JsonObject>) -> Self {
        self.meta = Some(meta.into());
        self
    }
}
