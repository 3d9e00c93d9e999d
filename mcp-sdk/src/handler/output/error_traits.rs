//! The traits that determine how a function's error reaches the client.

use std::convert::Infallible;
use std::fmt::Display;

use mcp_types::RpcError;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The type that the client receives in `CallError::Tool`.
pub trait ClientError<const TYPED: bool> {
    type Error;

    fn decode(payload: &str) -> Option<Self::Error>;
}

impl<E> ClientError<false> for E {
    type Error = Infallible;

    fn decode(_: &str) -> Option<Infallible> {
        None
    }
}

impl<E: ToolError> ClientError<true> for E {
    type Error = E;

    fn decode(payload: &str) -> Option<E> {
        serde_json::from_str(payload).ok()
    }
}

/// Lets one error type choose, for each of its values, between a JSON-RPC error and an `isError`
/// result. A model reads an `isError` result and can try again; a JSON-RPC error goes to the host.
///
/// ```
/// use mcp_sdk::types::RpcError;
/// use mcp_sdk::{ToRpcError, mcp_tool};
///
/// #[derive(Debug)]
/// enum AppError {
///     NoSuchIssue(u32),
///     Disk(std::io::Error),
/// }
///
/// impl std::fmt::Display for AppError {
///     fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
///         match self {
///             Self::NoSuchIssue(number) => write!(f, "there is no issue {number}"),
///             Self::Disk(error) => write!(f, "cannot read the issue: {error}"),
///         }
///     }
/// }
///
/// impl ToRpcError for AppError {
///     fn to_rpc_error(&self) -> Option<RpcError> {
///         matches!(self, Self::Disk(_)).then(|| RpcError::internal("the tracker is unavailable"))
///     }
/// }
///
/// /// Shows an issue.
/// #[mcp_tool]
/// fn show(number: u32) -> Result<String, AppError> {
///     Err(AppError::NoSuchIssue(number))
/// }
/// ```
pub trait ToRpcError {
    /// The JSON-RPC error to send, or `None` to send the error's text as for any other type. The
    /// error's own text is logged if this replaces it.
    fn to_rpc_error(&self) -> Option<RpcError>;
}

impl ToRpcError for RpcError {
    fn to_rpc_error(&self) -> Option<RpcError> {
        Some(self.clone())
    }
}

/// Marks an error type that reaches this SDK's client as a value, in
/// [`CallError::Tool`](crate::CallError).
///
/// Other clients get its `Display` text, as they do for any error.
///
/// ```
/// use mcp_sdk::{ToolError, mcp_tool};
///
/// #[derive(Debug, serde::Serialize, serde::Deserialize)]
/// struct Overdrawn {
///     short_by: u64,
/// }
///
/// impl std::fmt::Display for Overdrawn {
///     fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
///         write!(f, "the balance is short by {}", self.short_by)
///     }
/// }
///
/// impl ToolError for Overdrawn {}
///
/// /// Withdraws from a balance of 100.
/// #[mcp_tool]
/// fn withdraw(amount: u64) -> Result<u64, Overdrawn> {
///     100u64.checked_sub(amount).ok_or_else(|| Overdrawn { short_by: amount - 100 })
/// }
/// ```
pub trait ToolError: Display + Serialize + DeserializeOwned {}
