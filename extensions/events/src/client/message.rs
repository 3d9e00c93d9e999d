//! The messages of a subscription, in any delivery mode.

use mcp_sdk::CallError;
use mcp_sdk::client::DecodeError;
use mcp_sdk::message::Payload;
use mcp_sdk::types::RpcError;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RawOccurrence {
    pub(super) event_id: String,
    pub(super) timestamp: String,
    pub(super) data: Box<RawValue>,
}

/// A position to resume from. Absent and `null` both mean that there is none.
#[derive(Deserialize)]
pub(super) struct Checkpoint {
    pub(super) cursor: Option<String>,
    pub(super) truncated: Option<bool>,
}

pub(super) enum Update {
    Event(RawOccurrence),
    /// An event that cannot be decoded. The subscription continues.
    Undecodable(CallError),
    Gap,
    /// Only the cursor has moved.
    Checkpoint,
}

impl Update {
    pub(super) fn from_occurrence(occurrence: &Payload) -> Self {
        decode(occurrence).map_or_else(Self::Undecodable, Self::Event)
    }
}

/// An update with the cursor that is safe once it has been consumed, or the error that ends the subscription.
pub(super) type UpdateResult = Result<(Update, Option<String>), CallError>;

pub(super) fn decode<T: DeserializeOwned>(payload: &Payload) -> Result<T, CallError> {
    payload
        .decode()
        .map_err(|error| DecodeError::new(error.to_string()).into())
}

/// The error of a `terminated` notification or envelope.
pub(super) fn decode_error(message: &Payload) -> CallError {
    let error = message.get::<RpcError>("error");
    error.map_or_else(
        || CallError::Protocol("the server ended the subscription with no reason".to_owned()),
        CallError::Rpc,
    )
}
