//! Parses the tool calls in a model's reply.

use std::collections::HashMap;

use mcp_sdk::types::JsonObject;
use serde_json::Value;

use super::format::Format;

/// A tool that is declared to the model.
#[derive(Clone, Debug)]
pub(super) struct DeclaredTool {
    pub(super) name: String,
    pub(super) is_read_only: bool,
    /// The original name of each renamed argument, by the name that the model sees.
    pub(super) original_argument_names: HashMap<String, String>,
}

/// One call that a model made. The API requires a result for each call, including an invalid one.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolCall {
    pub(super) id: Option<String>,
    /// Whether the call cannot modify anything: its tool is read-only or does not exist.
    pub(crate) is_read_only: bool,
    /// The tool name that the model used.
    pub(super) declared_name: String,
    name: String,
    arguments: Result<JsonObject, String>,
}

impl ToolCall {
    /// The API's id of the call. Gemini may omit it.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// The tool's name, as it was in the list that the [`Toolset`](super::Toolset) was made from.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The arguments. The error is for the model: it called an undeclared tool, or passed
    /// something other than a JSON object.
    pub fn arguments(&self) -> Result<&JsonObject, &str> {
        self.arguments.as_ref().map_err(String::as_str)
    }
}

pub(super) fn parse_calls(
    format: Format,
    reply: &Value,
    declared_tools: &HashMap<String, DeclaredTool>,
) -> Vec<ToolCall> {
    let pointers: &[&str] = match format {
        Format::OpenAiChat => &[
            "/choices/0/message/tool_calls",
            "/message/tool_calls",
            "/tool_calls",
        ],
        Format::OpenAiResponses => &["/output"],
        Format::Anthropic => &["/content"],
        Format::Gemini => &["/candidates/0/content/parts", "/content/parts", "/parts"],
    };
    let parts = match pointers
        .iter()
        .find_map(|pointer| reply.pointer(pointer))
        .unwrap_or(reply)
    {
        Value::Array(parts) => parts,
        part => std::slice::from_ref(part),
    };
    let calls = parts.iter().filter_map(|part| {
        let (id, call, arguments) = match format {
            Format::OpenAiChat => (&part["id"], &part["function"], "arguments"),
            Format::OpenAiResponses if part["type"] == "function_call" => {
                (&part["call_id"], part, "arguments")
            }
            Format::Anthropic if part["type"] == "tool_use" => (&part["id"], part, "input"),
            Format::Gemini => {
                // Google's Python library serializes its objects with snake_case keys.
                let call = part.get("functionCall").or(part.get("function_call"))?;
                (&call["id"], call, "args")
            }
            _ => return None,
        };
        let declared_name = call["name"].as_str()?;
        let tool = declared_tools.get(declared_name);
        Some(ToolCall {
            id: id.as_str().map(str::to_owned),
            is_read_only: tool.is_none_or(|tool| tool.is_read_only),
            declared_name: declared_name.to_owned(),
            name: tool.map_or(declared_name, |tool| &tool.name).to_owned(),
            arguments: match tool {
                Some(tool) => parse_arguments(&call[arguments])
                    .map(|arguments| restore_argument_names(arguments, tool)),
                None => Err(format!("there is no tool {declared_name:?}")),
            },
        })
    });
    calls.collect()
}

fn parse_arguments(arguments: &Value) -> Result<JsonObject, String> {
    let parsed = match arguments {
        Value::String(text) if text.trim().is_empty() => Value::Null,
        Value::String(text) => serde_json::from_str(text)
            .map_err(|error| format!("the arguments are not valid JSON: {error}"))?,
        other => other.clone(),
    };
    match parsed {
        Value::Null => Ok(JsonObject::new()),
        Value::Object(arguments) => Ok(arguments),
        _ => Err("the arguments must be a JSON object".into()),
    }
}

fn restore_argument_names(arguments: JsonObject, tool: &DeclaredTool) -> JsonObject {
    let restore_name = |name: String| {
        tool.original_argument_names
            .get(&name)
            .cloned()
            .unwrap_or(name)
    };
    arguments
        .into_iter()
        .map(|(name, value)| (restore_name(name), value))
        .collect()
}
