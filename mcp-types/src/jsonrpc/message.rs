//! The four kinds of message.

use std::borrow::Cow;
use std::fmt;

use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

use super::{RequestId, RpcError, parse};

/// One JSON-RPC message, borrowed from its text, with parameters of type `P`.
#[derive(Clone, Debug)]
pub enum Message<'a, P = &'a RawValue> {
    /// A call that expects an response.
    Request {
        /// The id that the response repeats.
        id: RequestId,
        /// The method, such as `tools/call`.
        method: Cow<'a, str>,
        /// The parameters, unless they are absent or `null`.
        params: Option<P>,
    },
    /// A call that gets no response.
    Notification {
        /// The method, such as `notifications/progress`.
        method: Cow<'a, str>,
        /// The parameters, unless they are absent or `null`.
        params: Option<P>,
    },
    /// The response to a request that succeeded.
    Response {
        /// The id of the request.
        id: RequestId,
        /// The result, whose type depends on the request's method.
        result: &'a RawValue,
    },
    /// The response to a request that failed.
    Error {
        /// The id of the request, unless the sender could not read it. `None` is omitted when
        /// the message is written.
        id: Option<RequestId>,
        /// Why it failed.
        error: RpcError,
    },
}

impl<'a, P: Deserialize<'a>> Message<'a, P> {
    /// Reads one message, and its parameters as `P`, in a single pass over `text`.
    ///
    /// Unknown members are ignored. A batch is not one message: split it first.
    ///
    /// # Errors
    ///
    /// The error to respond with: [`RpcError::PARSE_ERROR`] if the text is not JSON,
    /// [`RpcError::INVALID_REQUEST`] if the envelope is wrong, and [`RpcError::INVALID_PARAMS`]
    /// if only the parameters do not fit `P`.
    pub fn parse(text: &'a str) -> Result<Self, Malformed> {
        parse::message(text).map_err(|error| parse::classify(text, &error))
    }
}

impl<P: Serialize> Serialize for Message<'_, P> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("jsonrpc", "2.0")?;
        if let Self::Request { id, .. }
        | Self::Response { id, .. }
        | Self::Error { id: Some(id), .. } = self
        {
            map.serialize_entry("id", id)?;
        }
        match self {
            Self::Request { method, params, .. } | Self::Notification { method, params } => {
                map.serialize_entry("method", method)?;
                if let Some(params) = params {
                    map.serialize_entry("params", params)?;
                }
            }
            Self::Response { result, .. } => map.serialize_entry("result", result)?,
            Self::Error { error, .. } => map.serialize_entry("error", error)?,
        }
        map.end()
    }
}

/// Text that is not a message.
///
/// [`RpcError::INVALID_PARAMS`] without an id is a notification, which must not be responded to.
#[derive(Clone, Debug, PartialEq)]
pub struct Malformed {
    /// The id, if the text has a valid one.
    pub id: Option<RequestId>,
    /// The error to respond with.
    pub error: RpcError,
}

impl fmt::Display for Malformed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl std::error::Error for Malformed {}
