// Written by `cargo xtask codegen` from schema/mcp.schema.json. Do not edit.

//! Questions that a server puts to the user.

use std::fmt;

use serde::Deserialize;
use serde::Deserializer;
use serde::Serialize;
use serde::de;
use serde_json::Value;

use super::support;
use crate::*;

/// What the user did with a question.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ElicitAction {
    /// Answered or agreed.
    #[serde(rename = "accept")]
    Accept,
    /// Said no.
    #[serde(rename = "decline")]
    Decline,
    /// Dismissed it without choosing.
    #[serde(rename = "cancel")]
    Cancel,
}

impl ElicitAction {
    /// The value as it is written in JSON.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Accept => "accept",
            Self::Decline => "decline",
            Self::Cancel => "cancel",
        }
    }
}

impl fmt::Display for ElicitAction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// A question that the client shows as a form.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ElicitRequestFormParams {
    #[serde(skip_serializing_if = "Option::is_none")]
    mode: Option<support::IsForm>,
    /// What is being asked, and why.
    pub message: String,
    /// The schema of a flat object. Each property is a [`PrimitiveSchemaDefinition`].
    #[serde(rename = "requestedSchema")]
    pub requested_schema: JsonObject,
    /// Metadata for programs, under keys with a reverse-DNS prefix.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

impl ElicitRequestFormParams {
    /// Creates one from its required fields.
    pub fn new(message: impl Into<String>, requested_schema: impl Into<JsonObject>) -> Self {
        Self {
            mode: Some(support::IsForm::Fixed),
            message: message.into(),
            requested_schema: requested_schema.into(),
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

/// The parameters of `elicitation/create`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant)]
pub enum ElicitRequestParams {
    /// A question that the client shows as a form.
    Form(ElicitRequestFormParams),
    /// A question that the user answers on a web page, out of the client's sight.
    Url(ElicitRequestUrlParams),
}

impl ElicitRequestParams {
    /// The index of the variant that `value` claims to be.
    pub(crate) fn variant_of(value: &Value) -> Option<usize> {
        if value["mode"] == "url" {
            Some(1)
        } else {
            Some(0)
        }
    }
}

impl<'de> Deserialize<'de> for ElicitRequestParams {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = <Value as Deserialize>::deserialize(deserializer)?;
        let decoded = match Self::variant_of(&value) {
            Some(0) => serde_json::from_value(value).map(Self::Form),
            Some(1) => serde_json::from_value(value).map(Self::Url),
            _ => {
                return Err(de::Error::custom(
                    "invalid ElicitRequestParams: expected `mode: url`",
                ));
            }
        };
        decoded.map_err(de::Error::custom)
    }
}

impl From<ElicitRequestFormParams> for ElicitRequestParams {
    fn from(value: ElicitRequestFormParams) -> Self {
        Self::Form(value)
    }
}

impl From<ElicitRequestUrlParams> for ElicitRequestParams {
    fn from(value: ElicitRequestUrlParams) -> Self {
        Self::Url(value)
    }
}

/// A question that the user answers on a web page, out of the client's sight.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ElicitRequestUrlParams {
    mode: support::IsUrl,
    /// Why the user should go there.
    pub message: String,
    /// The page to open.
    pub url: String,
    /// Names the question in its completion notice. 2025-11-25 alone has and requires it.
    #[serde(rename = "elicitationId", skip_serializing_if = "Option::is_none")]
    pub elicitation_id: Option<String>,
    /// Metadata for programs, under keys with a reverse-DNS prefix.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

impl ElicitRequestUrlParams {
    /// Creates one from its required fields.
    pub fn new(message: impl Into<String>, url: impl Into<String>) -> Self {
        Self {
            mode: support::IsUrl::Fixed,
            message: message.into(),
            url: url.into(),
            elicitation_id: None,
            meta: None,
        }
    }

    /// Sets [`elicitation_id`](Self::elicitation_id).
    #[must_use]
    pub fn with_elicitation_id(mut self, elicitation_id: impl Into<String>) -> Self {
        self.elicitation_id = Some(elicitation_id.into());
        self
    }

    /// Sets [`meta`](Self::meta).
    #[must_use]
    pub fn with_meta(mut self, meta: impl Into<JsonObject>) -> Self {
        self.meta = Some(meta.into());
        self
    }
}

/// The answer to `elicitation/create`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ElicitResult {
    /// What the user did.
    pub action: ElicitAction,
    /// The values of an accepted form.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<JsonObject>,
    /// Metadata for programs, under keys with a reverse-DNS prefix.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

impl ElicitResult {
    /// Creates one from its required fields.
    pub fn new(action: impl Into<ElicitAction>) -> Self {
        Self {
            action: action.into(),
            content: None,
            meta: None,
        }
    }

    /// Sets [`content`](Self::content).
    #[must_use]
    pub fn with_content(mut self, content: impl Into<JsonObject>) -> Self {
        self.content = Some(content.into());
        self
    }

    /// Sets [`meta`](Self::meta).
    #[must_use]
    pub fn with_meta(mut self, meta: impl Into<JsonObject>) -> Self {
        self.meta = Some(meta.into());
        self
    }
}

/// The parameters of `notifications/elicitation/complete`, in 2025-11-25.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ElicitationCompleteNotificationParams {
    /// The question that the user has finished.
    #[serde(rename = "elicitationId")]
    pub elicitation_id: String,
}

impl ElicitationCompleteNotificationParams {
    /// Creates one from its required fields.
    pub fn new(elicitation_id: impl Into<String>) -> Self {
        Self {
            elicitation_id: elicitation_id.into(),
        }
    }
}
