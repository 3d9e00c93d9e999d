//! Tasks, by id.

use std::convert::Infallible;
use std::fmt;
use std::future::IntoFuture;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use mcp_protocol::method::Method;
use mcp_types::{CallToolResult, GetTaskResult};

use crate::client::codec::decode::{ResultDecoder, whole};
use crate::client::codec::reply::{Reply, ResultKind};
use crate::client::engine::call::operation::fetch;
use crate::client::engine::call::task;
use crate::client::engine::session::connection::ClientConnection;
use crate::client::error::{CallError, ClientError};

/// The tasks that calls have started, in this process or another. See [`Client::tasks`](crate::Client::tasks).
#[derive(Clone, Copy, Debug)]
pub struct Tasks<'a>(pub(super) &'a Arc<ClientConnection>);

impl Tasks<'_> {
    /// The task's state now.
    pub async fn get(self, id: &str) -> Result<GetTaskResult, CallError> {
        let reply = fetch(self.0, task::request(Method::GetTask, id)).await?;
        reply.check_decoded_size()?;
        Ok(reply.decode()?)
    }

    /// A handle to await for the tool's untyped result. For a typed result, use
    /// [`Call::resume`](crate::client::Call::resume).
    pub fn attach(self, id: impl Into<String>) -> TaskHandle<CallToolResult> {
        TaskHandle::attached(self.0.clone(), id.into(), ResultDecoder::plain(whole))
    }

    /// Requests cancellation of the task. It may still complete.
    pub async fn cancel(self, id: &str) -> Result<(), CallError> {
        fetch(self.0, task::request(Method::CancelTask, id))
            .await
            .map(drop)
    }
}

/// A started call. Await it for the result.
///
/// The task belongs to the server: dropping the handle or its future leaves it running, and any
/// process can attach to it by its [`id`](Self::id) with
/// [`Call::resume`](crate::client::Call::resume).
///
/// ```
/// use mcp_sdk::{Client, Server, mcp_tool};
///
/// #[mcp_tool(task)]
/// async fn reindex(shards: u32) -> u32 {
///     shards
/// }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let client = Client::in_process(Server::new("index", "1.0.0").tool(ReindexTool)).await?;
/// let handle = client.reindex(8).start().await?;
/// let id = handle.id().ok_or("the server made no task")?;
/// assert_eq!(client.reindex(0).resume(id).await?, 8);
/// # Ok(()) }
/// ```
#[must_use = "await the handle for the result, or keep its id"]
pub struct TaskHandle<T, E = Infallible> {
    connection: Arc<ClientConnection>,
    state: HandleState,
    decoder: ResultDecoder<T, E>,
    deadline: Option<Duration>,
}

enum HandleState {
    /// The id, and how long to wait before the first poll.
    Running(String, Duration),
    Done(Box<Reply>),
}

impl<T, E> TaskHandle<T, E> {
    pub(crate) fn started(
        connection: Arc<ClientConnection>,
        reply: Reply,
        decoder: ResultDecoder<T, E>,
    ) -> Result<Self, CallError<E>> {
        let state = match reply.kind {
            ResultKind::Task => {
                let (id, wait) =
                    task::parse_created_task(&reply).map_err(ClientError::into_call_error)?;
                HandleState::Running(id, wait)
            }
            _ => HandleState::Done(Box::new(reply)),
        };
        Ok(Self {
            connection,
            state,
            decoder,
            deadline: None,
        })
    }

    pub(crate) fn attached(
        connection: Arc<ClientConnection>,
        id: String,
        decoder: ResultDecoder<T, E>,
    ) -> Self {
        Self {
            connection,
            state: HandleState::Running(id, Duration::ZERO),
            decoder,
            deadline: None,
        }
    }

    /// The task's id, or `None` if the server returned a result without creating a task.
    pub fn id(&self) -> Option<&str> {
        match &self.state {
            HandleState::Running(id, _) => Some(id),
            HandleState::Done(_) => None,
        }
    }

    /// Stops waiting `limit` after the handle is first awaited. The task keeps running.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.deadline = Some(limit);
        self
    }

    /// Requests cancellation of the task. It may still complete.
    pub async fn cancel(&self) -> Result<(), CallError> {
        match self.id() {
            Some(id) => fetch(&self.connection, task::request(Method::CancelTask, id))
                .await
                .map(drop),
            None => Ok(()),
        }
    }
}

impl<T: 'static, E: 'static> IntoFuture for TaskHandle<T, E> {
    type Output = Result<T, CallError<E>>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let reply = match self.state {
                HandleState::Running(id, wait) => {
                    let following = task::poll_until_done(&self.connection, &id, wait);
                    let ended = self
                        .connection
                        .with_deadline(self.deadline, following)
                        .await;
                    ended
                        .and_then(|result| result)
                        .map_err(ClientError::into_call_error)?
                }
                HandleState::Done(reply) => *reply,
            };
            self.decoder.read(&reply)
        })
    }
}

impl<T, E> fmt::Debug for TaskHandle<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskHandle")
            .field("id", &self.id())
            .finish_non_exhaustive()
    }
}
