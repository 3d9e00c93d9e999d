// Written by `cargo xtask codegen` from schema/mcp.schema.json. Do not edit.

//! A server's requests to run the client's model.

use std::fmt;

use serde::Deserialize;
use serde::Deserializer;
use serde::Serialize;
use serde::de;
use serde_json::Value;

use super::support;
use crate::*;

/// The parameters of `sampling/createMessage`. The client may change any of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CreateMessageRequestParams {
    /// The conversation so far.
    pub messages: Vec<SamplingMessage>,
    /// The most tokens to produce.
    #[serde(rename = "maxTokens")]
    pub max_tokens: i64,
    /// Which servers' context to add to the prompt.
    #[serde(rename = "includeContext", skip_serializing_if = "Option::is_none")]
    pub include_context: Option<IncludeContext>,
    /// Settings for the model's provider.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<JsonObject>,
    /// What kind of model the server would like.
    #[serde(rename = "modelPreferences", skip_serializing_if = "Option::is_none")]
    pub model_preferences: Option<ModelPreferences>,
    /// Texts at which to stop.
    #[serde(rename = "stopSequences", skip_serializing_if = "Option::is_none")]
    pub stop_sequences: Option<Vec<String>>,
    /// The system prompt to use.
    #[serde(rename = "systemPrompt", skip_serializing_if = "Option::is_none")]
    pub system_prompt: Option<String>,
    /// How random the output should be.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature: Option<Number>,
    /// Whether the model has to use a tool.
    #[serde(rename = "toolChoice", skip_serializing_if = "Option::is_none")]
    pub tool_choice: Option<ToolChoice>,
    /// The tools that the model may ask for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<Vec<Tool>>,
    /// Metadata for programs, under keys with a reverse-DNS prefix.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

impl CreateMessageRequestParams {
    /// Creates one from its required fields.
    pub fn new(messages: impl Into<Vec<SamplingMessage>>, max_tokens: impl Into<i64>) -> Self {
        Self {
            messages: messages.into(),
            max_tokens: max_tokens.into(),
            include_context: None,
            metadata: None,
            model_preferences: None,
            stop_sequences: None,
            system_prompt: None,
            temperature: None,
            tool_choice: None,
            tools: None,
            meta: None,
        }
    }

    /// Sets [`include_context`](Self::include_context).
    #[must_use]
    pub fn with_include_context(mut self, include_context: impl Into<IncludeContext>) -> Self {
        self.include_context = Some(include_context.into());
        self
    }

    /// Sets [`metadata`](Self::metadata).
    #[must_use]
    pub fn with_metadata(mut self, metadata: impl Into<JsonObject>) -> Self {
        self.metadata = Some(metadata.into());
        self
    }

    /// Sets [`model_preferences`](Self::model_preferences).
    #[must_use]
    pub fn with_model_preferences(
        mut self,
        model_preferences: impl Into<ModelPreferences>,
    ) -> Self {
        self.model_preferences = Some(model_preferences.into());
        self
    }

    /// Sets [`stop_sequences`](Self::stop_sequences).
    #[must_use]
    pub fn with_stop_sequences(mut self, stop_sequences: impl Into<Vec<String>>) -> Self {
        self.stop_sequences = Some(stop_sequences.into());
        self
    }

    /// Sets [`system_prompt`](Self::system_prompt).
    #[must_use]
    pub fn with_system_prompt(mut self, system_prompt: impl Into<String>) -> Self {
        self.system_prompt = Some(system_prompt.into());
        self
    }

    /// Sets [`temperature`](Self::temperature).
    #[must_use]
    pub fn with_temperature(mut self, temperature: impl Into<Number>) -> Self {
        self.temperature = Some(temperature.into());
        self
    }

    /// Sets [`tool_choice`](Self::tool_choice).
    #[must_use]
    pub fn with_tool_choice(mut self, tool_choice: impl Into<ToolChoice>) -> Self {
        self.tool_choice = Some(tool_choice.into());
        self
    }

    /// Sets [`tools`](Self::tools).
    #[must_use]
    pub fn with_tools(mut self, tools: impl Into<Vec<Tool>>) -> Self {
        self.tools = Some(tools.into());
        self
    }

    /// Sets [`meta`](Self::meta).
    #[must_use]
    pub fn with_meta(mut self, meta: impl Into<JsonObject>) -> Self {
        self.meta = Some(meta.into());
        self
    }
}

/// What the model said.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CreateMessageResult {
    /// Who is speaking.
    pub role: Role,
    /// The reply.
    pub content: SamplingContent,
    /// The name of the model that was used.
    pub model: String,
    /// Why it stopped, such as `endTurn`, `maxTokens` or `toolUse`.
    #[serde(rename = "stopReason", skip_serializing_if = "Option::is_none")]
    pub stop_reason: Option<String>,
    /// Metadata for programs, under keys with a reverse-DNS prefix.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

impl CreateMessageResult {
    /// Creates one from its required fields.
    pub fn new(
        role: impl Into<Role>,
        content: impl Into<SamplingContent>,
        model: impl Into<String>,
    ) -> Self {
        Self {
            role: role.into(),
            content: content.into(),
            model: model.into(),
            stop_reason: None,
            meta: None,
        }
    }

    /// Sets [`stop_reason`](Self::stop_reason).
    #[must_use]
    pub fn with_stop_reason(mut self, stop_reason: impl Into<String>) -> Self {
        self.stop_reason = Some(stop_reason.into());
        self
    }

    /// Sets [`meta`](Self::meta).
    #[must_use]
    pub fn with_meta(mut self, meta: impl Into<JsonObject>) -> Self {
        self.meta = Some(meta.into());
        self
    }
}

/// Whose context a client adds to a prompt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum IncludeContext {
    /// Nobody's.
    #[serde(rename = "none")]
    None,
    /// That of the server which asks.
    #[serde(rename = "thisServer")]
    ThisServer,
    /// That of every connected server.
    #[serde(rename = "allServers")]
    AllServers,
}

impl IncludeContext {
    /// The value as it is written in JSON.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::ThisServer => "thisServer",
            Self::AllServers => "allServers",
        }
    }
}

impl fmt::Display for IncludeContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// A model that the server would like.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ModelHint {
    /// All or part of the model's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

impl ModelHint {
    /// Creates one with no optional field set.
    pub fn new() -> Self {
        Self { name: None }
    }

    /// Sets [`name`](Self::name).
    #[must_use]
    pub fn with_name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }
}

/// What matters in choosing a model. Each priority runs from 0 to 1.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ModelPreferences {
    /// How much a low price matters.
    #[serde(rename = "costPriority", skip_serializing_if = "Option::is_none")]
    pub cost_priority: Option<Number>,
    /// Models to consider, best first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hints: Option<Vec<ModelHint>>,
    /// How much ability matters.
    #[serde(
        rename = "intelligencePriority",
        skip_serializing_if = "Option::is_none"
    )]
    pub intelligence_priority: Option<Number>,
    /// How much a quick reply matters.
    #[serde(rename = "speedPriority", skip_serializing_if = "Option::is_none")]
    pub speed_priority: Option<Number>,
}

impl ModelPreferences {
    /// Creates one with no optional field set.
    pub fn new() -> Self {
        Self {
            cost_priority: None,
            hints: None,
            intelligence_priority: None,
            speed_priority: None,
        }
    }

    /// Sets [`cost_priority`](Self::cost_priority).
    #[must_use]
    pub fn with_cost_priority(mut self, cost_priority: impl Into<Number>) -> Self {
        self.cost_priority = Some(cost_priority.into());
        self
    }

    /// Sets [`hints`](Self::hints).
    #[must_use]
    pub fn with_hints(mut self, hints: impl Into<Vec<ModelHint>>) -> Self {
        self.hints = Some(hints.into());
        self
    }

    /// Sets [`intelligence_priority`](Self::intelligence_priority).
    #[must_use]
    pub fn with_intelligence_priority(mut self, intelligence_priority: impl Into<Number>) -> Self {
        self.intelligence_priority = Some(intelligence_priority.into());
        self
    }

    /// Sets [`speed_priority`](Self::speed_priority).
    #[must_use]
    pub fn with_speed_priority(mut self, speed_priority: impl Into<Number>) -> Self {
        self.speed_priority = Some(speed_priority.into());
        self
    }
}

/// What one turn of a conversation holds.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant)]
pub enum SamplingContent {
    /// A single block, which every revision accepts.
    One(SamplingMessageContentBlock),
    /// A list of blocks, from 2025-11-25 on.
    Many(Vec<SamplingMessageContentBlock>),
}

impl SamplingContent {
    /// The index of the variant that `value` claims to be.
    pub(crate) fn variant_of(value: &Value) -> Option<usize> {
        if value.is_array() { Some(1) } else { Some(0) }
    }
}

impl<'de> Deserialize<'de> for SamplingContent {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = <Value as Deserialize>::deserialize(deserializer)?;
        let decoded = match Self::variant_of(&value) {
            Some(0) => serde_json::from_value(value).map(Self::One),
            Some(1) => serde_json::from_value(value).map(Self::Many),
            _ => {
                return Err(de::Error::custom(
                    "invalid SamplingContent: expected a JSON array",
                ));
            }
        };
        decoded.map_err(de::Error::custom)
    }
}

impl From<SamplingMessageContentBlock> for SamplingContent {
    fn from(value: SamplingMessageContentBlock) -> Self {
        Self::One(value)
    }
}

impl From<Vec<SamplingMessageContentBlock>> for SamplingContent {
    fn from(value: Vec<SamplingMessageContentBlock>) -> Self {
        Self::Many(value)
    }
}

/// One turn of a conversation with a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SamplingMessage {
    /// Who is speaking.
    pub role: Role,
    /// What is said.
    pub content: SamplingContent,
    /// Metadata for programs, under keys with a reverse-DNS prefix.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

impl SamplingMessage {
    /// Creates one from its required fields.
    pub fn new(role: impl Into<Role>, content: impl Into<SamplingContent>) -> Self {
        Self {
            role: role.into(),
            content: content.into(),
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

/// One piece of a turn.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant)]
pub enum SamplingMessageContentBlock {
    /// Plain text.
    Text(TextContent),
    /// A picture.
    Image(ImageContent),
    /// A sound clip.
    Audio(AudioContent),
    /// A model's wish to call a tool.
    ToolUse(ToolUseContent),
    /// The outcome of a call that the model asked for.
    ToolResult(ToolResultContent),
    /// An object whose `type` is not known here, kept as it came.
    Unknown(JsonObject),
}

impl SamplingMessageContentBlock {
    /// The index of the variant that `value` claims to be.
    pub(crate) fn variant_of(value: &Value) -> Option<usize> {
        if value["type"] == "text" {
            Some(0)
        } else if value["type"] == "image" {
            Some(1)
        } else if value["type"] == "audio" {
            Some(2)
        } else if value["type"] == "tool_use" {
            Some(3)
        } else if value["type"] == "tool_result" {
            Some(4)
        } else if value["type"].is_string() {
            Some(5)
        } else {
            None
        }
    }
}

impl<'de> Deserialize<'de> for SamplingMessageContentBlock {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = <Value as Deserialize>::deserialize(deserializer)?;
        let decoded = match Self::variant_of(&value) {
            Some(0) => serde_json::from_value(value).map(Self::Text),
            Some(1) => serde_json::from_value(value).map(Self::Image),
            Some(2) => serde_json::from_value(value).map(Self::Audio),
            Some(3) => serde_json::from_value(value).map(Self::ToolUse),
            Some(4) => serde_json::from_value(value).map(Self::ToolResult),
            Some(5) => serde_json::from_value(value).map(Self::Unknown),
            _ => {
                return Err(de::Error::custom(
                    "invalid SamplingMessageContentBlock: expected `type: text` or `type: image` or `type: audio` or `type: tool_use` or `type: tool_result`",
                ));
            }
        };
        decoded.map_err(de::Error::custom)
    }
}

impl From<TextContent> for SamplingMessageContentBlock {
    fn from(value: TextContent) -> Self {
        Self::Text(value)
    }
}

impl From<ImageContent> for SamplingMessageContentBlock {
    fn from(value: ImageContent) -> Self {
        Self::Image(value)
    }
}

impl From<AudioContent> for SamplingMessageContentBlock {
    fn from(value: AudioContent) -> Self {
        Self::Audio(value)
    }
}

impl From<ToolUseContent> for SamplingMessageContentBlock {
    fn from(value: ToolUseContent) -> Self {
        Self::ToolUse(value)
    }
}

impl From<ToolResultContent> for SamplingMessageContentBlock {
    fn from(value: ToolResultContent) -> Self {
        Self::ToolResult(value)
    }
}

/// How a model is to use the tools that it is given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolChoice {
    /// The rule. Absent means that the model decides.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<ToolChoiceMode>,
}

impl ToolChoice {
    /// Creates one with no optional field set.
    pub fn new() -> Self {
        Self { mode: None }
    }

    /// Sets [`mode`](Self::mode).
    #[must_use]
    pub fn with_mode(mut self, mode: impl Into<ToolChoiceMode>) -> Self {
        self.mode = Some(mode.into());
        self
    }
}

/// Whether a model uses tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ToolChoiceMode {
    /// The model decides.
    #[serde(rename = "auto")]
    Auto,
    /// It has to use one.
    #[serde(rename = "required")]
    Required,
    /// It may not.
    #[serde(rename = "none")]
    None,
}

impl ToolChoiceMode {
    /// The value as it is written in JSON.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Required => "required",
            Self::None => "none",
        }
    }
}

impl fmt::Display for ToolChoiceMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// The outcome of a call that the model asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolResultContent {
    #[serde(rename = "type")]
    type_: support::IsToolResult,
    /// The id of the [`ToolUseContent`] that this answers.
    #[serde(rename = "toolUseId")]
    pub tool_use_id: String,
    /// The outcome in a form that the model can read.
    pub content: Vec<ContentBlock>,
    /// Whether the tool failed.
    #[serde(rename = "isError", skip_serializing_if = "Option::is_none")]
    pub is_error: Option<bool>,
    /// The outcome as JSON. A null is `Some(Value::Null)`.
    #[serde(
        rename = "structuredContent",
        default,
        deserialize_with = "support::keep_null",
        skip_serializing_if = "Option::is_none"
    )]
    pub structured_content: Option<Value>,
    /// Metadata for programs, under keys with a reverse-DNS prefix.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

impl ToolResultContent {
    /// Creates one from its required fields.
    pub fn new(tool_use_id: impl Into<String>, content: impl Into<Vec<ContentBlock>>) -> Self {
        Self {
            type_: support::IsToolResult::Fixed,
            tool_use_id: tool_use_id.into(),
            content: content.into(),
            is_error: None,
            structured_content: None,
            meta: None,
        }
    }

    /// Sets [`is_error`](Self::is_error).
    #[must_use]
    pub fn with_is_error(mut self, is_error: bool) -> Self {
        self.is_error = Some(is_error);
        self
    }

    /// Sets [`structured_content`](Self::structured_content).
    #[must_use]
    pub fn with_structured_content(mut self, structured_content: impl Into<Value>) -> Self {
        self.structured_content = Some(structured_content.into());
        self
    }

    /// Sets [`meta`](Self::meta).
    #[must_use]
    pub fn with_meta(mut self, meta: impl Into<JsonObject>) -> Self {
        self.meta = Some(meta.into());
        self
    }
}

/// A model's wish to call a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolUseContent {
    #[serde(rename = "type")]
    type_: support::IsToolUse,
    /// Pairs the call with its outcome.
    pub id: String,
    /// The name of the tool.
    pub name: String,
    /// The arguments.
    pub input: JsonObject,
    /// Metadata for programs, under keys with a reverse-DNS prefix.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

impl ToolUseContent {
    /// Creates one from its required fields.
    pub fn new(
        id: impl Into<String>,
        name: impl Into<String>,
        input: impl Into<JsonObject>,
    ) -> Self {
        Self {
            type_: support::IsToolUse::Fixed,
            id: id.into(),
            name: name.into(),
            input: input.into(),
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
