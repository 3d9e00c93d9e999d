//! A call that returns a stream of items.

use std::convert::Infallible;
use std::fmt;
use std::future::IntoFuture;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::{FusedStream, Stream};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::client::codec::decode::{DecodeToolError, failure};
use crate::client::codec::notification::Progress;
use crate::client::codec::parse::parse;
use crate::client::engine::call::items::{ItemReader, ItemStep};
use crate::client::engine::call::operation::Operation;
use crate::client::engine::call::request::{OutgoingRequest, RetryPolicy};
use crate::client::engine::session::connection::ClientConnection;
use crate::client::error::{CallError, ClientError, DecodeError};

/// The number of items returned before yielding to the runtime.
const YIELD_INTERVAL: u32 = 1024;

/// A call of a streaming tool that is ready to send. Await it for a
/// `Result<Streaming<T, I>, CallError<E>>`.
///
/// It resolves once the tool has returned its stream. `E` is the error that the tool returns in
/// place of a stream, and `I` is the error of an item.
#[must_use = "a call does nothing until it is awaited"]
pub struct StreamCall<T, E = Infallible, I = E> {
    connection: Arc<ClientConnection>,
    request: OutgoingRequest,
    error: DecodeToolError<E>,
    item_error: DecodeToolError<I>,
    item: PhantomData<fn() -> T>,
}

impl<T, E, I> StreamCall<T, E, I> {
    pub(crate) fn new(
        connection: &Arc<ClientConnection>,
        mut request: OutgoingRequest,
        error: DecodeToolError<E>,
        item_error: DecodeToolError<I>,
    ) -> Self {
        request.live = true;
        Self {
            connection: connection.clone(),
            request,
            error,
            item_error,
            item: PhantomData,
        }
    }

    /// Cancels the call if its last item has not been read `limit` after it was first awaited. This
    /// replaces the client's idle timeout and deadline.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.request.deadline = Some(limit);
        self
    }

    /// Requests progress reports, and calls `callback` with each while the stream is polled.
    pub fn on_progress(mut self, callback: impl FnMut(Progress) + Send + 'static) -> Self {
        self.request.report_progress(Box::new(callback));
        self
    }

    /// As [`Call::repeatable`](crate::client::Call::repeatable).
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

    /// Adds an entry to the request's `_meta`, as [`Call::meta`](crate::client::Call::meta) does.
    pub fn meta(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.request.add_meta(key.into(), value.into());
        self
    }
}

impl StreamCall<Value> {
    /// Reads each item as a `T`.
    pub fn typed<T: DeserializeOwned>(mut self) -> StreamCall<T> {
        self.request.has_untyped_items = false;
        StreamCall::new(&self.connection, self.request, self.error, self.item_error)
    }
}

impl<T: DeserializeOwned + 'static, E: 'static, I: 'static> IntoFuture for StreamCall<T, E, I> {
    type Output = Result<Streaming<T, I>, CallError<E>>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let mut steps = ItemPoller::new(self.connection, self.request);
            match std::future::poll_fn(|cx| steps.poll(cx)).await {
                Err(error) => return Err(error.into_call_error()),
                Ok(ItemStep::Failed(reply)) if reply.count.is_none() => {
                    return Err(failure(&reply, self.error));
                }
                Ok(step) => steps.first = Some(Box::new(step)),
            }
            Ok(Streaming {
                steps: Some(steps),
                decode: |json| parse(json),
                error: self.item_error,
            })
        })
    }
}

impl<T, E, I> fmt::Debug for StreamCall<T, E, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StreamCall")
            .field("name", &self.request.name())
            .finish_non_exhaustive()
    }
}

/// The items of a streaming tool, in order, each as it is produced.
///
/// An error is the last item. A slow reader slows the tool, and dropping the stream cancels it. A
/// server that sends no live items yields the elements of its array result instead.
///
/// ```
/// use futures::TryStreamExt;
/// use mcp_sdk::{Client, Server, Stream, mcp_tool};
///
/// #[mcp_tool]
/// fn countdown(from: u32) -> impl Stream<Item = u32> {
///     futures::stream::iter((1..=from).rev())
/// }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let client = Client::in_process(Server::new("clock", "1.0.0").tool(CountdownTool)).await?;
/// let mut items = client.countdown(3).await?;
/// assert_eq!(items.try_next().await?, Some(3));
/// assert_eq!(items.try_collect::<Vec<_>>().await?, [2, 1]);
/// # Ok(()) }
/// ```
#[must_use = "dropping a stream cancels its call"]
pub struct Streaming<T, I = Infallible> {
    steps: Option<ItemPoller>,
    decode: fn(&str) -> Result<T, DecodeError>,
    error: DecodeToolError<I>,
}

impl<T, I> Stream for Streaming<T, I> {
    type Item = Result<T, CallError<I>>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let this = self.get_mut();
        while let Some(steps) = &mut this.steps {
            let last = match ready!(steps.poll(cx)) {
                Ok(ItemStep::Opened) => continue,
                Ok(ItemStep::Item(item)) if item.is_suppressed => continue,
                Ok(ItemStep::Item(item)) => match (this.decode)(item.json()) {
                    Ok(value) => return Poll::Ready(Some(Ok(value))),
                    Err(error) => Some(error.prepend_path(&format!("[{}]", item.seq)).into()),
                },
                Ok(ItemStep::Failed(reply)) => Some(failure(&reply, this.error)),
                Ok(ItemStep::End) => None,
                Err(error) => Some(error.into_call_error()),
            };
            this.steps = None;
            return Poll::Ready(last.map(Err));
        }
        Poll::Ready(None)
    }
}

impl<T, I> FusedStream for Streaming<T, I> {
    fn is_terminated(&self) -> bool {
        self.steps.is_none()
    }
}

impl<T, I> fmt::Debug for Streaming<T, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Streaming")
            .field("ended", &self.is_terminated())
            .finish_non_exhaustive()
    }
}

type PendingStep = BoxFuture<'static, (Box<ItemReader>, Result<ItemStep, ClientError>)>;

/// Polls [`ItemReader`], which is in `idle` or has been lent to `waiting`.
struct ItemPoller {
    first: Option<Box<ItemStep>>,
    idle: Option<Box<ItemReader>>,
    waiting: Option<PendingStep>,
    deadline: Option<BoxFuture<'static, Result<Infallible, ClientError>>>,
    items_since_yield: u32,
}

impl ItemPoller {
    fn new(connection: Arc<ClientConnection>, request: OutgoingRequest) -> Self {
        Self {
            first: None,
            deadline: connection
                .deadline(request.deadline)
                .map(|limit| -> BoxFuture<'static, _> {
                    let clock = connection.services.clock.clone();
                    Box::pin(async move { clock.deadline(limit, std::future::pending()).await })
                }),
            idle: Some(ItemReader::new(Operation::new(connection, request))),
            waiting: None,
            items_since_yield: 0,
        }
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<ItemStep, ClientError>> {
        if let Some(step) = self.first.take() {
            return Poll::Ready(Ok(*step));
        }
        if let Some(deadline) = &mut self.deadline
            && let Poll::Ready(Err(passed)) = deadline.as_mut().poll(cx)
        {
            return Poll::Ready(Err(passed));
        }
        if let Some(items) = &mut self.idle {
            if self.items_since_yield == YIELD_INTERVAL {
                self.items_since_yield = 0;
                cx.waker().wake_by_ref();
                return Poll::Pending;
            }
            if let Some(step) = items.ready() {
                self.items_since_yield += 1;
                return Poll::Ready(step);
            }
        }
        if let Some(mut items) = self.idle.take() {
            self.items_since_yield = 0;
            self.waiting = Some(Box::pin(async move {
                let step = items.next().await;
                (items, step)
            }));
        }
        let Some(waiting) = &mut self.waiting else {
            return Poll::Ready(Ok(ItemStep::End));
        };
        let (items, step) = ready!(waiting.as_mut().poll(cx));
        (self.idle, self.waiting) = (Some(items), None);
        Poll::Ready(step)
    }
}
