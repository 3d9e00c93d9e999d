//! A call that returns one value.

use std::convert::Infallible;
use std::fmt;
use std::future::IntoFuture;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use mcp_protocol::message::Message;
use mcp_protocol::method::Method;
use mcp_protocol::revision::Revision;
use mcp_types::{CallToolResult, CompleteResult};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::tasks::TaskHandle;
use crate::client::codec::decode::{Decode, RawResult, ResultDecoder, structured, whole};
use crate::client::codec::notification::Progress;
use crate::client::codec::reply::Reply;
use crate::client::engine::call::operation::Operation;
use crate::client::engine::call::request::{OutgoingRequest, RetryPolicy};
use crate::client::engine::call::task;
use crate::client::engine::session::connection::ClientConnection;
use crate::client::error::{CallError, ClientError, DecodeError};

/// A call that is ready to send. Await it for a `Result<T, CallError<E>>`.
///
/// The client handles the server's input requests, and waits for the task if the server creates
/// one. Dropping the future cancels the call or its task.
///
/// ```
/// use std::time::Duration;
///
/// use mcp_sdk::{CallError, Client, Context, Server, mcp_tool};
///
/// #[mcp_tool]
/// async fn build(cx: &Context, seconds: u64) -> String {
///     cx.progress(0.0, 1.0);
///     tokio::time::sleep(Duration::from_secs(seconds)).await;
///     "built".to_owned()
/// }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let client = Client::in_process(Server::new("ci", "1.0.0").tool(BuildTool)).await?;
/// let call = client.build(0).on_progress(|report| eprintln!("{}", report.progress));
/// assert_eq!(call.await?, "built");
///
/// let slow = client.build(600).timeout(Duration::from_millis(10)).await;
/// assert!(matches!(slow, Err(CallError::Timeout(_))));
/// # Ok(()) }
/// ```
#[must_use = "a call does nothing until it is awaited"]
pub struct Call<T, E = Infallible> {
    connection: Arc<ClientConnection>,
    request: OutgoingRequest,
    decoder: ResultDecoder<T, E>,
}

impl<T, E> Call<T, E> {
    pub(crate) fn new(
        connection: &Arc<ClientConnection>,
        request: OutgoingRequest,
        decoder: ResultDecoder<T, E>,
    ) -> Self {
        Self {
            connection: connection.clone(),
            request,
            decoder,
        }
    }

    /// Cancels the call if it has not finished `limit` after it was first awaited. This replaces
    /// the client's idle timeout and deadline.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.request.deadline = Some(limit);
        self
    }

    /// Requests progress reports, and calls `callback` with each on the task that awaits the call.
    pub fn on_progress(mut self, callback: impl FnMut(Progress) + Send + 'static) -> Self {
        self.request.report_progress(Box::new(callback));
        self
    }

    /// Calls `callback` with each custom notification and log message that the server sends as
    /// part of this call, on the task that awaits it.
    ///
    /// Where calls share one stream, as on stdio, those are the ones that have the request's id in
    /// `_meta["io.modelcontextprotocol/subscriptionId"]`.
    pub fn on_notification(mut self, callback: impl FnMut(Message) + Send + 'static) -> Self {
        self.request.wants_notifications = true;
        self.request.on_notification = Some(Mutex::new(Box::new(callback)));
        self
    }

    /// Adds an entry to the request's `_meta`. Such a call neither reads nor fills the cache. A key
    /// that the client sets itself, such as `progressToken`, is [`CallError::Invalid`].
    pub fn meta(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.request.add_meta(key.into(), value.into());
        self
    }

    /// Declares that the tool is safe to run twice, so that an interrupted call is resent.
    pub fn repeatable(mut self) -> Self {
        self.request.retry_policy = RetryPolicy::Safe;
        self
    }

    /// Declares that the tool is read-only: it is [`repeatable`](Self::repeatable), and it does not
    /// fail with [`CallError::SessionLost`].
    pub fn read_only(mut self) -> Self {
        self.request.set_read_only();
        self
    }

    /// Sends the call, and returns as soon as the server has created a task for it.
    ///
    /// The server decides whether to create a task. If it does not, or uses the tasks of
    /// 2025-11-25, this waits for the result, and the handle holds that result and has no id.
    pub async fn start(self) -> Result<TaskHandle<T, E>, CallError<E>> {
        let deadline = self.request.deadline;
        let mut operation = Operation::new(self.connection.clone(), self.request);
        let reply = self
            .connection
            .with_deadline(deadline, operation.reply())
            .await
            .map_err(ClientError::into_call_error)?;
        TaskHandle::started(operation.connection, reply, self.decoder)
    }

    /// Attaches to a task created by an earlier [`start`](Self::start) of the same tool, possibly
    /// in another process. This call is not sent; it only supplies the result types.
    pub fn resume(self, task_id: impl Into<String>) -> TaskHandle<T, E> {
        let handle = TaskHandle::attached(self.connection, task_id.into(), self.decoder);
        match self.request.deadline {
            Some(limit) => handle.timeout(limit),
            None => handle,
        }
    }
}

impl Call<CallToolResult> {
    /// Reads the structured content, or else the JSON in the text, as a `T`. An `isError` result is
    /// [`CallError::Failed`].
    pub fn typed<T: DeserializeOwned>(self) -> Call<ToolOutput<T>> {
        self.read_with(decode_typed_output)
    }

    /// As [`typed`](Self::typed), for a tool whose result has no type.
    pub fn checked(self) -> Call<ToolOutput<()>> {
        self.read_with(decode_untyped_output)
    }

    fn read_with<T>(self, value: Decode<T>) -> Call<T> {
        let decoder = ResultDecoder {
            value,
            error: Some(|_| None),
        };
        Call::new(&self.connection, self.request, decoder)
    }
}

impl<T: 'static, E: 'static> IntoFuture for Call<T, E> {
    type Output = Result<T, CallError<E>>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let (decoder, result) = (self.decoder, execute_call(self.connection, self.request));
        Box::pin(async move { decoder.read(&result.await.map_err(ClientError::into_call_error)?) })
    }
}

/// Not generic, so that it is compiled once and not for each tool.
fn execute_call(
    connection: Arc<ClientConnection>,
    request: OutgoingRequest,
) -> BoxFuture<'static, Result<Reply, ClientError>> {
    Box::pin(async move {
        let deadline = connection.deadline(request.deadline);
        let mut operation = Operation::new(connection.clone(), request);
        let work = async { task::await_final_result(&connection, operation.reply().await?).await };
        match deadline {
            None => work.await,
            // Boxed, so that a call without a deadline does not carry the timer.
            deadline => Box::pin(connection.with_deadline(deadline, work)).await,
        }
    })
}

impl<T, E> fmt::Debug for Call<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call")
            .field("method", &self.request.method.as_str())
            .field("name", &self.request.name())
            .finish_non_exhaustive()
    }
}

/// The result of a tool that did not fail. It dereferences to the value, which is `()` if the
/// result has no type. See [`Call::typed`](crate::client::Call::typed).
#[derive(Clone, Debug, PartialEq)]
pub struct ToolOutput<T> {
    value: T,
    result: CallToolResult,
}

impl<T> ToolOutput<T> {
    /// The value alone.
    pub fn into_inner(self) -> T {
        self.value
    }

    /// The result's text blocks, joined by line breaks.
    pub fn text(&self) -> String {
        self.result.text()
    }

    /// The complete result, with all its content.
    pub fn result(&self) -> &CallToolResult {
        &self.result
    }
}

impl<T> Deref for ToolOutput<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

fn decode_typed_output<T: DeserializeOwned>(
    raw: &RawResult<'_>,
) -> Result<ToolOutput<T>, DecodeError> {
    let (result, value) = (whole(raw)?, structured(raw)?);
    Ok(ToolOutput { value, result })
}

fn decode_untyped_output(raw: &RawResult<'_>) -> Result<ToolOutput<()>, DecodeError> {
    whole(raw).map(|result| ToolOutput { value: (), result })
}

pub(super) fn complete(
    connection: &Arc<ClientConnection>,
    reference: Value,
    (name, value): (&str, &str),
    chosen: &[(&str, &str)],
) -> Call<CompleteResult> {
    let mut request = OutgoingRequest::new(Method::Complete, RetryPolicy::Safe)
        .with("ref", &reference)
        .with("argument", &json!({"name": name, "value": value}));
    if !chosen.is_empty() && connection.latest_session().version.has_completion_context() {
        let arguments: Value = chosen.iter().copied().collect();
        request = request.with("context", &json!({"arguments": arguments}));
    }
    Call::new(connection, request, ResultDecoder::plain(whole))
}
