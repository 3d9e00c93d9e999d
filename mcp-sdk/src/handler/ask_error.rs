//! The error of an input request.

use std::fmt;
use std::time::Duration;

use mcp_types::RpcError;

/// Why an input request has no usable response.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum AskError {
    /// The user declined.
    Declined,
    /// The user dismissed the request.
    Cancelled,
    /// The client does not support this kind of request. If the function then fails, a 2026-07-28
    /// client is told which capability is missing.
    Unsupported(String),
    /// No response arrived within [`Limits::answer_time`](crate::server::Limits::answer_time).
    Timeout(Duration),
    /// The client responded with an error, or disconnected.
    Failed(RpcError),
    /// The request cannot be sent, or the response does not match it.
    Invalid(String),
}

impl fmt::Display for AskError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Declined => f.write_str("the user declined"),
            Self::Cancelled => f.write_str("the user dismissed the question"),
            Self::Unsupported(feature) => write!(f, "the client does not support {feature}"),
            Self::Timeout(limit) => write!(
                f,
                "the client gave no answer within {limit:?} (`Limits::answer_time`)"
            ),
            Self::Failed(error) => write!(f, "the client could not answer: {error}"),
            Self::Invalid(reason) => f.write_str(reason),
        }
    }
}

impl std::error::Error for AskError {}
