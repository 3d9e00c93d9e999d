// Written by `cargo xtask codegen` from schema/mcp.schema.json. Do not edit.

//! Questions that a server needs answered before it can finish a request, and roots.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::Deserializer;
use serde::Serialize;
use serde::de;
use serde_json::Value;

use super::support;
use crate::*;

/// Asks the client to run a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CreateMessageRequest {
    method: support::IsSamplingCreateMessage,
    /// The parameters of the request.
    pub params: CreateMessageRequestParams,
}

impl CreateMessageRequest {
    /// Creates one from its required fields.
    pub fn new(params: impl Into<CreateMessageRequestParams>) -> Self {
        Self {
            method: support::IsSamplingCreateMessage::Fixed,
            params: params.into(),
        }
    }
}

/// Asks the client to put a question to its user.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ElicitRequest {
    method: support::IsElicitationCreate,
    /// The parameters of the request.
    pub params: ElicitRequestParams,
}

impl ElicitRequest {
    /// Creates one from its required fields.
    pub fn new(params: impl Into<ElicitRequestParams>) -> Self {
        Self {
            method: support::IsElicitationCreate::Fixed,
            params: params.into(),
        }
    }
}

/// One question for the client.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant)]
pub enum InputRequest {
    /// Asks the client to run a model.
    CreateMessage(CreateMessageRequest),
    /// Asks the client for its roots.
    ListRoots(ListRootsRequest),
    /// Asks the client to put a question to its user.
    Elicit(ElicitRequest),
}

impl InputRequest {
    /// The index of the variant that `value` claims to be.
    pub(crate) fn variant_of(value: &Value) -> Option<usize> {
        if value["method"] == "sampling/createMessage" {
            Some(0)
        } else if value["method"] == "roots/list" {
            Some(1)
        } else if value["method"] == "elicitation/create" {
            Some(2)
        } else {
            None
        }
    }
}

impl<'de> Deserialize<'de> for InputRequest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = <Value as Deserialize>::deserialize(deserializer)?;
        let decoded = match Self::variant_of(&value) {
            Some(0) => serde_json::from_value(value).map(Self::CreateMessage),
            Some(1) => serde_json::from_value(value).map(Self::ListRoots),
            Some(2) => serde_json::from_value(value).map(Self::Elicit),
            _ => {
                return Err(de::Error::custom(
                    "invalid InputRequest: expected `method: sampling/createMessage` or `method: roots/list` or `method: elicitation/create`",
                ));
            }
        };
        decoded.map_err(de::Error::custom)
    }
}

impl From<CreateMessageRequest> for InputRequest {
    fn from(value: CreateMessageRequest) -> Self {
        Self::CreateMessage(value)
    }
}

impl From<ListRootsRequest> for InputRequest {
    fn from(value: ListRootsRequest) -> Self {
        Self::ListRoots(value)
    }
}

impl From<ElicitRequest> for InputRequest {
    fn from(value: ElicitRequest) -> Self {
        Self::Elicit(value)
    }
}

/// Questions, under keys of the server's choosing.
pub type InputRequests = BTreeMap<String, InputRequest>;

/// Tells the client to answer some questions and send its request again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct InputRequiredResult {
    #[serde(rename = "resultType")]
    result_type: support::IsInputRequired,
    /// The questions that the client has to answer, under keys of the server's choosing.
    #[serde(rename = "inputRequests", skip_serializing_if = "Option::is_none")]
    pub input_requests: Option<InputRequests>,
    /// The server's opaque state, which the client returns unchanged with its retry.
    #[serde(rename = "requestState", skip_serializing_if = "Option::is_none")]
    pub request_state: Option<String>,
    /// Metadata for programs, under keys with a reverse-DNS prefix.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

impl InputRequiredResult {
    /// Creates one with no optional field set.
    pub fn new() -> Self {
        Self {
            result_type: support::IsInputRequired::Fixed,
            input_requests: None,
            request_state: None,
            meta: None,
        }
    }

    /// Sets [`input_requests`](Self::input_requests).
    #[must_use]
    pub fn with_input_requests(mut self, input_requests: impl Into<InputRequests>) -> Self {
        self.input_requests = Some(input_requests.into());
        self
    }

    /// Sets [`request_state`](Self::request_state).
    #[must_use]
    pub fn with_request_state(mut self, request_state: impl Into<String>) -> Self {
        self.request_state = Some(request_state.into());
        self
    }

    /// Sets [`meta`](Self::meta).
    #[must_use]
    pub fn with_meta(mut self, meta: impl Into<JsonObject>) -> Self {
        self.meta = Some(meta.into());
        self
    }
}

/// The answer to one [`InputRequest`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant)]
pub enum InputResponse {
    /// What the model said.
    CreateMessage(CreateMessageResult),
    /// The answer to `roots/list`.
    ListRoots(ListRootsResult),
    /// The answer to `elicitation/create`.
    Elicit(ElicitResult),
}

impl InputResponse {
    /// The index of the variant that `value` claims to be.
    pub(crate) fn variant_of(value: &Value) -> Option<usize> {
        if !value["content"].is_null() && !value["model"].is_null() && !value["role"].is_null() {
            Some(0)
        } else if !value["roots"].is_null() {
            Some(1)
        } else if !value["action"].is_null() {
            Some(2)
        } else {
            None
        }
    }
}

impl<'de> Deserialize<'de> for InputResponse {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = <Value as Deserialize>::deserialize(deserializer)?;
        let decoded = match Self::variant_of(&value) {
            Some(0) => serde_json::from_value(value).map(Self::CreateMessage),
            Some(1) => serde_json::from_value(value).map(Self::ListRoots),
            Some(2) => serde_json::from_value(value).map(Self::Elicit),
            _ => {
                return Err(de::Error::custom(
                    "invalid InputResponse: expected `content` with `model` with `role` or `roots` or `action`",
                ));
            }
        };
        decoded.map_err(de::Error::custom)
    }
}

impl From<CreateMessageResult> for InputResponse {
    fn from(value: CreateMessageResult) -> Self {
        Self::CreateMessage(value)
    }
}

impl From<ListRootsResult> for InputResponse {
    fn from(value: ListRootsResult) -> Self {
        Self::ListRoots(value)
    }
}

impl From<ElicitResult> for InputResponse {
    fn from(value: ElicitResult) -> Self {
        Self::Elicit(value)
    }
}

/// Answers, each under the key of its question.
pub type InputResponses = BTreeMap<String, InputResponse>;

/// Asks the client for its roots.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ListRootsRequest {
    method: support::IsRootsList,
    /// A request id, which a question inside a result does not need.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<RequestId>,
    /// The parameters of the request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub params: Option<RequestParams>,
}

impl ListRootsRequest {
    /// Creates one with no optional field set.
    pub fn new() -> Self {
        Self {
            method: support::IsRootsList::Fixed,
            id: None,
            params: None,
        }
    }

    /// Sets [`id`](Self::id).
    #[must_use]
    pub fn with_id(mut self, id: impl Into<RequestId>) -> Self {
        self.id = Some(id.into());
        self
    }

    /// Sets [`params`](Self::params).
    #[must_use]
    pub fn with_params(mut self, params: impl Into<RequestParams>) -> Self {
        self.params = Some(params.into());
        self
    }
}

/// The answer to `roots/list`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ListRootsResult {
    /// The client's roots.
    pub roots: Vec<Root>,
    /// Metadata for programs, under keys with a reverse-DNS prefix.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

impl ListRootsResult {
    /// Creates one from its required fields.
    pub fn new(roots: impl Into<Vec<Root>>) -> Self {
        Self {
            roots: roots.into(),
            meta: None,
        }
    }

    /// Sets [`meta`](Self::meta).
    #[must_use]
    pub fn with_meta(mut self, meta: impl Into<JsonObject>) -> Self {
        self.meta = Some(meta.into());
        self
    }
}

/// A folder or file that the client wants the server to work in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Root {
    /// Its `file:` URI.
    pub uri: String,
    /// A label for people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Metadata for programs, under keys with a reverse-DNS prefix.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

impl Root {
    /// Creates one from its required fields.
    pub fn new(uri: impl Into<String>) -> Self {
        Self {
            uri: uri.into(),
            name: None,
            meta: None,
        }
    }

    /// Sets [`name`](Self::name).
    #[must_use]
    pub fn with_name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Sets [`meta`](Self::meta).
    #[must_use]
    pub fn with_meta(mut self, meta: impl Into<JsonObject>) -> Self {
        self.meta = Some(meta.into());
        self
    }
}
