// Written by `cargo xtask codegen` from schema/mcp.schema.json. Do not edit.

//! Suggestions for a prompt's argument or a resource template's variable.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::Deserializer;
use serde::Serialize;
use serde::de;
use serde_json::Value;

use super::support;
use crate::*;

/// The parameters of `completion/complete`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CompleteRequestParams {
    /// The prompt or template that the argument belongs to.
    #[serde(rename = "ref")]
    pub ref_: CompletionReference,
    /// What is being typed.
    pub argument: CompletionArgument,
    /// What has been filled in already.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<CompletionContext>,
    /// Metadata for programs, under keys with a reverse-DNS prefix.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

impl CompleteRequestParams {
    /// Creates one from its required fields.
    pub fn new(
        ref_: impl Into<CompletionReference>,
        argument: impl Into<CompletionArgument>,
    ) -> Self {
        Self {
            ref_: ref_.into(),
            argument: argument.into(),
            context: None,
            meta: None,
        }
    }

    /// Sets [`context`](Self::context).
    #[must_use]
    pub fn with_context(mut self, context: impl Into<CompletionContext>) -> Self {
        self.context = Some(context.into());
        self
    }

    /// Sets [`meta`](Self::meta).
    #[must_use]
    pub fn with_meta(mut self, meta: impl Into<JsonObject>) -> Self {
        self.meta = Some(meta.into());
        self
    }
}

/// The answer to `completion/complete`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CompleteResult {
    /// The suggestions.
    pub completion: Completion,
    /// `complete` for a finished result. Peers before 2026-07-28 do not send it.
    #[serde(rename = "resultType", skip_serializing_if = "Option::is_none")]
    pub result_type: Option<String>,
    /// Metadata for programs, under keys with a reverse-DNS prefix.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

impl CompleteResult {
    /// Creates one from its required fields.
    pub fn new(completion: impl Into<Completion>) -> Self {
        Self {
            completion: completion.into(),
            result_type: None,
            meta: None,
        }
    }

    /// Sets [`result_type`](Self::result_type).
    #[must_use]
    pub fn with_result_type(mut self, result_type: impl Into<String>) -> Self {
        self.result_type = Some(result_type.into());
        self
    }

    /// Sets [`meta`](Self::meta).
    #[must_use]
    pub fn with_meta(mut self, meta: impl Into<JsonObject>) -> Self {
        self.meta = Some(meta.into());
        self
    }
}

/// Suggested values, best first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Completion {
    /// At most 100 values.
    pub values: Vec<String>,
    /// Whether there are matches beyond these.
    #[serde(rename = "hasMore", skip_serializing_if = "Option::is_none")]
    pub has_more: Option<bool>,
    /// How many matches there are in all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total: Option<i64>,
}

impl Completion {
    /// Creates one from its required fields.
    pub fn new(values: impl Into<Vec<String>>) -> Self {
        Self {
            values: values.into(),
            has_more: None,
            total: None,
        }
    }

    /// Sets [`has_more`](Self::has_more).
    #[must_use]
    pub fn with_has_more(mut self, has_more: bool) -> Self {
        self.has_more = Some(has_more);
        self
    }

    /// Sets [`total`](Self::total).
    #[must_use]
    pub fn with_total(mut self, total: impl Into<i64>) -> Self {
        self.total = Some(total.into());
        self
    }
}

/// An argument that is partly typed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CompletionArgument {
    /// The name that programs use.
    pub name: String,
    /// The text so far.
    pub value: String,
}

impl CompletionArgument {
    /// Creates one from its required fields.
    pub fn new(name: impl Into<String>, value: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            value: value.into(),
        }
    }
}

/// The rest of the form around the argument.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CompletionContext {
    /// The values of the other arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<BTreeMap<String, String>>,
}

impl CompletionContext {
    /// Creates one with no optional field set.
    pub fn new() -> Self {
        Self { arguments: None }
    }

    /// Sets [`arguments`](Self::arguments).
    #[must_use]
    pub fn with_arguments(mut self, arguments: impl Into<BTreeMap<String, String>>) -> Self {
        self.arguments = Some(arguments.into());
        self
    }
}

/// The owner of the argument to complete.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant)]
pub enum CompletionReference {
    /// A prompt, by name.
    Prompt(PromptReference),
    /// A resource template, by its URI template.
    Resource(ResourceTemplateReference),
}

impl CompletionReference {
    /// The index of the variant that `value` claims to be.
    pub(crate) fn variant_of(value: &Value) -> Option<usize> {
        if value["type"] == "ref/prompt" {
            Some(0)
        } else if value["type"] == "ref/resource" {
            Some(1)
        } else {
            None
        }
    }
}

impl<'de> Deserialize<'de> for CompletionReference {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = <Value as Deserialize>::deserialize(deserializer)?;
        let decoded = match Self::variant_of(&value) {
            Some(0) => serde_json::from_value(value).map(Self::Prompt),
            Some(1) => serde_json::from_value(value).map(Self::Resource),
            _ => {
                return Err(de::Error::custom(
                    "invalid CompletionReference: expected `type: ref/prompt` or `type: ref/resource`",
                ));
            }
        };
        decoded.map_err(de::Error::custom)
    }
}

impl From<PromptReference> for CompletionReference {
    fn from(value: PromptReference) -> Self {
        Self::Prompt(value)
    }
}

impl From<ResourceTemplateReference> for CompletionReference {
    fn from(value: ResourceTemplateReference) -> Self {
        Self::Resource(value)
    }
}

/// A prompt, by name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PromptReference {
    #[serde(rename = "type")]
    type_: support::IsRefPrompt,
    /// The name that programs use.
    pub name: String,
    /// The name to show to people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
}

impl PromptReference {
    /// Creates one from its required fields.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            type_: support::IsRefPrompt::Fixed,
            name: name.into(),
            title: None,
        }
    }

    /// Sets [`title`](Self::title).
    #[must_use]
    pub fn with_title(mut self, title: impl Into<String>) -> Self {
        self.title = Some(title.into());
        self
    }
}

/// A resource template, by its URI template.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ResourceTemplateReference {
    #[serde(rename = "type")]
    type_: support::IsRefResource,
    /// The template as the server listed it.
    pub uri: String,
}

impl ResourceTemplateReference {
    /// Creates one from its required fields.
    pub fn new(uri: impl Into<String>) -> Self {
        Self {
            type_: support::IsRefResource::Fixed,
            uri: uri.into(),
        }
    }
}
