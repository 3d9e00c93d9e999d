//! The client's error types.

use std::convert::Infallible;
use std::error::Error;
use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use mcp_types::{CallToolResult, ContentBlock, RpcError};

/// A [`CallError`] that cannot be a tool's typed error.
pub(crate) type ClientError = CallError<Infallible>;

/// Why a call, or an attempt to connect, failed. `E` is the tool's own error type, if it has one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum CallError<E = Infallible> {
    /// The tool ran and returned its typed error.
    Tool(E),
    /// The tool reported a failure (`isError`) that is not of type `E`.
    Failed(ToolFailure),
    /// The server, or a handler of this client, returned a JSON-RPC error.
    Rpc(RpcError),
    /// The idle timeout or a deadline of this length expired. The request has been cancelled.
    Timeout(Duration),
    /// The task behind the call was cancelled by someone else, or the server ended a raw call.
    Cancelled,
    /// The server could not be reached, or the connection broke.
    Transport(TransportError),
    /// The session or child process was lost after a tool call had completed in it, so any state
    /// that the call left on the server is gone. Restore that state; later calls work.
    SessionLost(SessionLostError),
    /// The result cannot be decoded as the requested type.
    Decode(DecodeError),
    /// The server exceeded one of the client's limits.
    Limit(LimitError),
    /// The server violated the protocol, or has no revision in common with this client.
    Protocol(String),
    /// The request was not sent, because an argument, URL, header or extension is not valid.
    Invalid(String),
    /// The client could not obtain a token that the server accepts. The request has not run.
    #[cfg(feature = "auth")]
    Auth(crate::auth::AuthError),
}

impl<E> CallError<E> {
    /// Whether the same request may succeed later: after a timeout, a refused or broken connection,
    /// a lost session, or HTTP 408, 429 or 5xx. It does not say that repeating the request is safe.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Timeout(_) => true,
            Self::Transport(error) => {
                error.kind != FailureKind::Permanent
                    || matches!(error.status, Some(408 | 429 | 500 | 502..))
            }
            #[cfg(feature = "auth")]
            Self::Auth(error) => mcp_auth::client::is_transient(error),
            _ => false,
        }
    }

    /// Converts the tool's error and keeps any other, so that calls with different error types can
    /// share one.
    pub fn map_tool<F>(self, convert: impl FnOnce(E) -> F) -> CallError<F> {
        match self {
            Self::Tool(error) => CallError::Tool(convert(error)),
            Self::Failed(failure) => CallError::Failed(failure),
            Self::Rpc(error) => CallError::Rpc(error),
            Self::Timeout(after) => CallError::Timeout(after),
            Self::Cancelled => CallError::Cancelled,
            Self::Transport(error) => CallError::Transport(error),
            Self::SessionLost(error) => CallError::SessionLost(error),
            Self::Decode(error) => CallError::Decode(error),
            Self::Limit(error) => CallError::Limit(error),
            Self::Protocol(message) => CallError::Protocol(message),
            Self::Invalid(message) => CallError::Invalid(message),
            #[cfg(feature = "auth")]
            Self::Auth(error) => CallError::Auth(error),
        }
    }
}

impl ClientError {
    pub(crate) fn into_call_error<E>(self) -> CallError<E> {
        self.map_tool(|never| match never {})
    }

    pub(crate) fn transport(kind: FailureKind, message: impl Into<String>) -> Self {
        Self::Transport(TransportError::new(kind, message))
    }

    /// Sets the `source()` of a transport error.
    #[cfg_attr(not(feature = "server"), allow(dead_code))]
    pub(crate) fn with_source(mut self, cause: impl Error + Send + Sync + 'static) -> Self {
        if let Self::Transport(error) = &mut self {
            error.source = Some(Arc::new(cause));
        }
        self
    }

    pub(crate) fn limit(what: &'static str, setting: &'static str, limit: usize) -> Self {
        Self::Limit(LimitError {
            what,
            setting,
            limit,
        })
    }

    pub(crate) fn message_too_large(limit: usize) -> Self {
        Self::limit("bytes in one message", "max_message_bytes", limit)
    }

    pub(crate) fn decoded_size_exceeded(limit: usize) -> Self {
        let what = "bytes of decoded values in one result";
        Self::limit(what, "max_decoded_bytes", limit)
    }

    pub(crate) fn kind(&self) -> FailureKind {
        match self {
            Self::Transport(error) => error.kind,
            #[cfg(feature = "auth")]
            Self::Auth(error) if mcp_auth::client::is_transient(error) => FailureKind::NotExecuted,
            _ => FailureKind::Permanent,
        }
    }

    pub(crate) fn rejection(&self) -> Option<RejectionKind> {
        match self {
            Self::Transport(error) => error.rejection,
            #[cfg(feature = "auth")]
            Self::Auth(_) => Some(RejectionKind::Unauthorized),
            _ => None,
        }
    }

    /// The delay that the server requested with `Retry-After`.
    pub(crate) fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Transport(error) => error.retry_after,
            _ => None,
        }
    }

    /// Whether the error is temporary, so that a message that is safe to repeat should be resent.
    pub(crate) fn is_retryable(&self) -> bool {
        matches!(
            self.kind(),
            FailureKind::NotExecuted | FailureKind::Interrupted
        )
    }

    pub(crate) fn has_code(&self, code: i64) -> bool {
        matches!(self, Self::Rpc(error) if error.code == code)
    }
}

impl<E: fmt::Display> fmt::Display for CallError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tool(error) => error.fmt(f),
            Self::Failed(failure) => failure.fmt(f),
            Self::Rpc(error) => error.fmt(f),
            Self::Timeout(after) => write!(
                f,
                "the request timed out after {after:?}; allow more with `timeout`"
            ),
            Self::Cancelled => f.write_str("the task was cancelled"),
            Self::Transport(error) => error.fmt(f),
            Self::SessionLost(error) => error.fmt(f),
            Self::Decode(error) => error.fmt(f),
            Self::Limit(error) => error.fmt(f),
            #[cfg(feature = "auth")]
            Self::Auth(error) => error.fmt(f),
            Self::Protocol(message) | Self::Invalid(message) => f.write_str(message),
        }
    }
}

/// `Display` includes the inner error's text, so `source` returns that error's source.
impl<E: fmt::Debug + fmt::Display> Error for CallError<E> {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::Transport(error) => error.source(),
            Self::SessionLost(error) => error.source(),
            Self::Decode(error) => error.source(),
            #[cfg(feature = "auth")]
            Self::Auth(error) => error.source(),
            _ => None,
        }
    }
}

impl<E> From<DecodeError> for CallError<E> {
    fn from(error: DecodeError) -> Self {
        match error.max_decoded_bytes {
            Some(limit) => ClientError::decoded_size_exceeded(limit).into_call_error(),
            None => Self::Decode(error),
        }
    }
}

/// A tool result with `isError` set.
#[derive(Clone)]
pub struct ToolFailure {
    text: String,
    /// The result's JSON, and its lazily decoded form, which can be far larger.
    result: Arc<(String, OnceLock<CallToolResult>)>,
}

impl ToolFailure {
    pub(crate) fn new(text: String, json: String) -> Self {
        let result = Arc::new((json, OnceLock::new()));
        Self { text, result }
    }

    /// The result's text blocks, joined by line breaks.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The complete result. If it is malformed, only its text is included.
    pub fn result(&self) -> &CallToolResult {
        let (json, decoded) = &*self.result;
        decoded.get_or_init(|| {
            serde_json::from_str(json).unwrap_or_else(|_| {
                CallToolResult::new([ContentBlock::text(&self.text)]).with_is_error(true)
            })
        })
    }
}

impl fmt::Debug for ToolFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ToolFailure").field(&self.text).finish()
    }
}

impl fmt::Display for ToolFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.text.as_str() {
            "" => f.write_str("the tool failed without an error message"),
            text => f.write_str(text),
        }
    }
}

impl Error for ToolFailure {}

/// What is known about a request after a transport error. It determines whether the request may be
/// resent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FailureKind {
    /// It provably did not run.
    NotExecuted,
    /// It did not run, because its session or shared connection had ended.
    SessionLost,
    /// It may have run, and the error may be temporary.
    Interrupted,
    /// A retry would not help.
    Permanent,
}

/// Why a server or a gateway rejected a message without a JSON-RPC error. The transport maps its
/// status codes to these, so that the engine does not depend on HTTP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "http-client"), allow(dead_code))]
pub(crate) enum RejectionKind {
    /// Other credentials are required.
    Unauthorized,
    /// The message is not supported, as when an older server receives a newer method.
    Unsupported,
    /// The reason is unrelated to the message, such as a rate limit.
    Other,
    /// The server failed while handling the message.
    ServerError,
    /// A gateway has no upstream, or the server is overloaded.
    Unavailable,
}

/// A failure to exchange messages with the server. Its text includes the underlying causes.
#[derive(Clone, Debug)]
pub struct TransportError {
    pub(crate) message: String,
    pub(crate) status: Option<u16>,
    pub(crate) rejection: Option<RejectionKind>,
    pub(crate) kind: FailureKind,
    pub(crate) retry_after: Option<Duration>,
    pub(crate) source: Option<Arc<dyn Error + Send + Sync>>,
}

impl TransportError {
    pub(crate) fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            status: None,
            rejection: None,
            retry_after: None,
            source: None,
            kind,
        }
    }

    /// The HTTP status, if the server responded with an error status.
    pub fn status(&self) -> Option<u16> {
        self.status
    }
}

impl fmt::Display for TransportError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl Error for TransportError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(self.source.as_deref()?)
    }
}

/// A tool call that failed because the server-side state of earlier calls was lost.
#[derive(Clone, Debug)]
pub struct SessionLostError {
    /// The error that interrupted the call, or `None` if the server did not receive it.
    pub(crate) interruption: Option<TransportError>,
}

impl SessionLostError {
    /// Whether the call was in flight when the session was lost. If `false`, the tool did not run.
    pub fn may_have_run(&self) -> bool {
        self.interruption.is_some()
    }
}

impl fmt::Display for SessionLostError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the session was lost, and with it any state that earlier tool calls set; ")?;
        match &self.interruption {
            Some(error) => write!(f, "this call may have run: {error}"),
            None => f.write_str("this call did not run: restore that state, then call again"),
        }
    }
}

impl Error for SessionLostError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.interruption.as_ref()?.source()
    }
}

/// JSON that cannot be decoded as the requested type.
#[derive(Clone, Debug)]
pub struct DecodeError {
    path: String,
    message: String,
    source: Option<Arc<serde_json::Error>>,
    /// The memory limit that prevented decoding. A call then returns [`CallError::Limit`].
    max_decoded_bytes: Option<usize>,
}

impl DecodeError {
    /// An error about the value as a whole.
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            path: String::new(),
            source: None,
            message: message.into(),
            max_decoded_bytes: None,
        }
    }

    pub(crate) fn decoded_size_exceeded(limit: usize) -> Self {
        Self {
            max_decoded_bytes: Some(limit),
            ..Self::new(format!(
                "the decoded JSON would exceed `max_decoded_bytes` ({limit})"
            ))
        }
    }

    pub(crate) fn with_source(mut self, cause: serde_json::Error) -> Self {
        self.source = Some(Arc::new(cause));
        self
    }

    /// Prepends `parent` to the error's path.
    pub(crate) fn prepend_path(mut self, parent: &str) -> Self {
        let joined = parent.is_empty() || self.path.is_empty() || self.path.starts_with('[');
        self.path = format!("{parent}{}{}", if joined { "" } else { "." }, self.path);
        self
    }

    /// The path and the message, truncated to one short line.
    pub(crate) fn summary(&self) -> String {
        let text = match self.path.as_str() {
            "" => self.message.clone(),
            path => format!("`{path}`: {}", self.message),
        };
        text.chars()
            .take(400)
            .map(|character| {
                if character.is_control() {
                    ' '
                } else {
                    character
                }
            })
            .collect()
    }

    /// The path of the invalid value, such as `rows[2].id`. Empty for the root.
    pub fn path(&self) -> &str {
        &self.path
    }
}

impl fmt::Display for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("cannot decode the server's response")?;
        if !self.path.is_empty() {
            write!(f, " at `{}`", self.path)?;
        }
        write!(f, ": {}", self.message)
    }
}

impl Error for DecodeError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(self.source.as_deref()?)
    }
}

/// A limit that the server's messages exceeded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LimitError {
    what: &'static str,
    setting: &'static str,
    limit: usize,
}

impl LimitError {
    /// The method of [`ClientBuilder`](crate::client::ClientBuilder) that sets the limit.
    pub fn setting(&self) -> &str {
        self.setting
    }

    /// The limit that was in force.
    pub fn limit(&self) -> usize {
        self.limit
    }
}

impl fmt::Display for LimitError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the server sent more than {} {}; raise the limit with `ClientBuilder::{}`",
            self.limit, self.what, self.setting
        )
    }
}

impl Error for LimitError {}

/// The start of a peer's text, quoted and with control characters escaped.
pub(crate) fn excerpt(text: &str) -> String {
    format!("{:?}", text.trim().chars().take(400).collect::<String>())
}

// A source is never mutated, so a panic cannot leave it inconsistent.
impl std::panic::UnwindSafe for TransportError {}
impl std::panic::RefUnwindSafe for TransportError {}
impl std::panic::UnwindSafe for DecodeError {}
impl std::panic::RefUnwindSafe for DecodeError {}
