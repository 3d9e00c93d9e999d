//! A request's JSON-RPC error, with the classification from which a transport chooses a status.

use mcp_types::RpcError;

use mcp_store::StoreError;

/// Why a request failed, for a transport that has statuses of its own.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum RequestErrorKind {
    /// Classified by this JSON-RPC error code alone.
    Code(i64),
    /// The message is not a valid request.
    Malformed,
    /// Nothing was run, and the same request may work in a moment.
    Busy,
    /// The request ran and is safe to repeat, but its result did not fit in the memory budget.
    /// Unlike `Busy`, it does not get the header `Mcp-Sdk-Not-Executed`.
    ResultDropped,
    /// The caller needs all these scopes.
    Scopes(Vec<String>),
    Unauthenticated,
    /// The session that the request names is gone.
    #[cfg(feature = "http-server")]
    UnknownSession,
}

#[derive(Clone, Debug)]
pub(crate) struct RequestError {
    pub(crate) error: RpcError,
    pub(crate) kind: RequestErrorKind,
}

impl RequestError {
    pub(crate) fn malformed(error: RpcError) -> Self {
        Self {
            error,
            kind: RequestErrorKind::Malformed,
        }
    }

    #[cfg(feature = "http-server")]
    pub(crate) fn unknown_session() -> Self {
        let message = "the session is unknown or has expired: send `initialize` again (`Limits::session_idle`, `Limits::sessions`)";
        Self {
            error: RpcError::invalid_request(message),
            kind: RequestErrorKind::UnknownSession,
        }
    }

    /// Whether the error is a 503 over HTTP.
    pub(crate) fn is_retryable(&self) -> bool {
        matches!(
            self.kind,
            RequestErrorKind::Busy | RequestErrorKind::ResultDropped
        )
    }

    pub(crate) fn result_dropped(message: impl ToString) -> Self {
        Self {
            kind: RequestErrorKind::ResultDropped,
            ..Self::busy(message)
        }
    }

    pub(crate) fn busy(message: impl ToString) -> Self {
        Self {
            error: RpcError::internal(message.to_string()),
            kind: RequestErrorKind::Busy,
        }
    }
}

impl From<RpcError> for RequestError {
    fn from(error: RpcError) -> Self {
        Self {
            kind: RequestErrorKind::Code(error.code),
            error,
        }
    }
}

impl From<StoreError> for RequestError {
    fn from(error: StoreError) -> Self {
        tracing::debug!(%error, "a request is refused because the store failed");
        Self::busy(match error.is_full() {
            true => "the server's store is full (out of memory): try again later",
            false => "the server's store is unavailable: try again shortly",
        })
    }
}
