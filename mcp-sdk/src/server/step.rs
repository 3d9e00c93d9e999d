//! The output of dispatch, which a transport sends.

use futures_util::stream;
use futures_util::stream::BoxStream;
use mcp_types::RequestId;

use crate::handler::context::Context;
use crate::handler::outcome::{Reply, error_response};
use crate::handler::request_error::{RequestError, RequestErrorKind};

/// A serialized JSON-RPC response.
pub(crate) struct Response {
    pub(crate) bytes: Vec<u8>,
    /// `None` if it has a result.
    pub(crate) kind: Option<RequestErrorKind>,
}

impl Response {
    pub(crate) fn from_result(
        id: &RequestId,
        result: Result<Reply, impl Into<RequestError>>,
    ) -> Self {
        match result {
            Ok(reply) => Self {
                bytes: reply.bytes,
                kind: None,
            },
            Err(error) => error.into().response(Some(id)),
        }
    }
}

/// The next output of a request. Each message is complete and terminated by a newline.
pub(crate) enum Step {
    /// Without any messages, this signals that a stream has been opened.
    Messages(Vec<u8>),
    /// Close the connection after these messages, if the client can resume the stream.
    Release(Vec<u8>),
    /// `messages` is `None` if no stream is needed, and `response` if the request was cancelled.
    Done {
        messages: Option<Vec<u8>>,
        response: Option<Response>,
    },
}

impl Step {
    pub(crate) fn done(response: Response) -> Self {
        Self::Done {
            messages: None,
            response: Some(response),
        }
    }

    /// The lines of this step, and whether it is the last.
    pub(crate) fn into_lines(self) -> (Vec<u8>, bool) {
        match self {
            Self::Messages(messages) | Self::Release(messages) => (messages, false),
            Self::Done {
                messages,
                response: None,
            } => (messages.unwrap_or_default(), true),
            Self::Done {
                messages,
                response: Some(Response { mut bytes, .. }),
            } => {
                bytes.reserve_exact(1);
                bytes.push(b'\n');
                (
                    messages
                        .map(|messages| [&messages[..], &bytes].concat())
                        .unwrap_or(bytes),
                    true,
                )
            }
        }
    }
}

/// A request that was rejected immediately, or that is running.
pub(crate) enum DispatchResult {
    Ready(Response),
    Running(Running),
}

pub(crate) struct Running {
    /// Ends with [`Step::Done`], and must not be polled after it. Dropping it cancels the request.
    pub(crate) steps: BoxStream<'static, Step>,
    /// The root context, if the request runs user code.
    pub(crate) call: Option<Context>,
}

impl DispatchResult {
    pub(crate) fn rejected(id: &RequestId, error: impl Into<RequestError>) -> Self {
        Self::Ready(error.into().response(Some(id)))
    }

    pub(crate) fn into_running(self) -> Running {
        match self {
            Self::Ready(response) => Running {
                steps: Box::pin(stream::iter([Step::done(response)])),
                call: None,
            },
            Self::Running(running) => running,
        }
    }
}

impl RequestError {
    pub(crate) fn response(self, id: Option<&RequestId>) -> Response {
        Response {
            bytes: error_response(id, &self.error),
            kind: Some(self.kind),
        }
    }
}
