// Written by `cargo xtask codegen` from schema/mcp.schema.json. Do not edit.

use serde::Deserialize;
use serde::Deserializer;
use serde::Serialize;

pub(super) fn keep_null<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum IsArray {
    #[default]
    #[serde(rename = "array")]
    Fixed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum IsAudio {
    #[default]
    #[serde(rename = "audio")]
    Fixed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum IsBoolean {
    #[default]
    #[serde(rename = "boolean")]
    Fixed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum IsElicitationCreate {
    #[default]
    #[serde(rename = "elicitation/create")]
    Fixed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum IsForm {
    #[default]
    #[serde(rename = "form")]
    Fixed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum IsImage {
    #[default]
    #[serde(rename = "image")]
    Fixed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum IsInputRequired {
    #[default]
    #[serde(rename = "input_required")]
    Fixed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum IsRefPrompt {
    #[default]
    #[serde(rename = "ref/prompt")]
    Fixed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum IsRefResource {
    #[default]
    #[serde(rename = "ref/resource")]
    Fixed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum IsResource {
    #[default]
    #[serde(rename = "resource")]
    Fixed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum IsResourceLink {
    #[default]
    #[serde(rename = "resource_link")]
    Fixed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum IsRootsList {
    #[default]
    #[serde(rename = "roots/list")]
    Fixed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum IsSamplingCreateMessage {
    #[default]
    #[serde(rename = "sampling/createMessage")]
    Fixed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum IsString {
    #[default]
    #[serde(rename = "string")]
    Fixed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum IsTask {
    #[default]
    #[serde(rename = "task")]
    Fixed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum IsText {
    #[default]
    #[serde(rename = "text")]
    Fixed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum IsToolResult {
    #[default]
    #[serde(rename = "tool_result")]
    Fixed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum IsToolUse {
    #[default]
    #[serde(rename = "tool_use")]
    Fixed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum IsUrl {
    #[default]
    #[serde(rename = "url")]
    Fixed,
}
