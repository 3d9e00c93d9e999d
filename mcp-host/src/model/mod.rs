//! Tools, tool calls and results in the JSON of the OpenAI, Anthropic and Gemini APIs.
//!
//! Nothing here calls a model. Start at [`Toolset`].

mod call;
mod content;
mod dialect;
mod format;
mod loss;
mod result;
mod schema;

use std::collections::HashMap;

use mcp_sdk::types::{CallToolResult, Tool};
use serde_json::{Value, json};

use self::call::DeclaredTool;
pub use self::call::ToolCall;
use self::content::ResultLimits;
pub use self::format::Format;
pub use self::loss::Loss;
use self::loss::LossReporter;
use crate::names;

/// Tool definitions for one model API, with the conversions of its tool calls and their results.
///
/// ```
/// use mcp_host::model::{Format, Toolset};
/// use mcp_sdk::types::{CallToolResult, ContentBlock, JsonObject, Tool};
/// use serde_json::json;
///
/// let tools = Toolset::new(Format::Anthropic, &[Tool::new("now", JsonObject::new())]);
/// assert_eq!(tools.definitions()[0]["input_schema"]["type"], "object");
///
/// let reply = json!({"content": [{"type": "tool_use", "id": "t1", "name": "now", "input": {}}]});
/// let call = tools.calls(&reply).remove(0);
/// assert_eq!(call.name(), "now");
///
/// let result = CallToolResult::new(vec![ContentBlock::text("noon")]);
/// let messages = tools.results([(&call, &result)]);
/// assert_eq!(messages[0]["content"][0]["tool_use_id"], "t1");
/// ```
#[derive(Clone, Debug)]
pub struct Toolset {
    format: Format,
    definitions: Vec<Value>,
    losses: Vec<Loss>,
    /// By the name that the model sees.
    declared_tools: HashMap<String, DeclaredTool>,
    result_limits: ResultLimits,
}

impl Toolset {
    /// Converts `tools`, and converts schemas of older dialects to JSON Schema 2020-12.
    ///
    /// A tool is omitted if its schema stays invalid, since the API would reject the whole request,
    /// or if the Apps extension hides it from the model. [`losses`](Self::losses) lists both.
    pub fn new<'a>(format: Format, tools: impl IntoIterator<Item = &'a Tool>) -> Self {
        let mut toolset = Self {
            format,
            definitions: Vec::new(),
            losses: Vec::new(),
            declared_tools: HashMap::new(),
            result_limits: ResultLimits {
                text_bytes: 100_000,
                media_bytes: 5 << 20,
            },
        };
        tools.into_iter().for_each(|tool| toolset.add_tool(tool));
        if format == Format::Gemini && !toolset.definitions.is_empty() {
            toolset.definitions = vec![json!({"functionDeclarations": toolset.definitions})];
        }
        toolset
    }

    fn add_tool(&mut self, tool: &Tool) {
        let mut reporter = LossReporter::new(&tool.name, &mut self.losses);
        let declared_name = names::sanitize(&tool.name, "-");
        if !is_for_model(tool) {
            return reporter.report("", "the tool is omitted: only an app's view may call it");
        }
        if self.declared_tools.contains_key(&declared_name) {
            return reporter.report("", "the tool is omitted: an earlier tool has the same name");
        }
        let converted = match schema::convert_schema(self.format, &tool.input_schema, &mut reporter)
        {
            Ok(converted) => converted,
            Err(error) => {
                let (pointer, reason) = (error.pointer, error.reason);
                tracing::warn!(tool = ?tool.name, ?pointer, ?reason, "omitting a tool with an invalid schema");
                return reporter.report(&pointer, format!("the tool is omitted: {reason}"));
            }
        };
        if declared_name != tool.name {
            reporter.report("/name", format!("the tool is renamed to `{declared_name}`"));
        }
        let description = tool.description.as_deref().or(tool.title.as_deref());
        self.definitions.push(self.format.define_tool(
            &declared_name,
            description,
            converted.schema,
        ));
        let read_only_hint = tool
            .annotations
            .as_ref()
            .and_then(|annotations| annotations.read_only_hint);
        let declared_tool = DeclaredTool {
            name: tool.name.clone(),
            is_read_only: read_only_hint == Some(true),
            original_argument_names: converted.original_argument_names,
        };
        self.declared_tools.insert(declared_name, declared_tool);
    }

    /// Sets the maximum bytes of text in one result. The default is 100,000. Longer text is
    /// truncated, with a line that reports the omitted length.
    #[must_use]
    pub fn max_text_bytes(mut self, bytes: usize) -> Self {
        self.result_limits.text_bytes = bytes;
        self
    }

    /// Sets the maximum bytes of base64 in the images, audio and files of one result. The default
    /// is 5 MiB. An attachment that exceeds it is omitted, with a line that reports the omission.
    #[must_use]
    pub fn max_media_bytes(mut self, bytes: usize) -> Self {
        self.result_limits.media_bytes = bytes;
        self
    }

    /// The API that this is for.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The value of `tools` in a request to the API.
    pub fn definitions(&self) -> &[Value] {
        &self.definitions
    }

    /// The tools, names and constraints that the conversion changed or omitted.
    pub fn losses(&self) -> &[Loss] {
        &self.losses
    }

    /// The tool calls in a model's reply, in order. `reply` is the API's whole response, the
    /// message in it, or that message's list of parts. Only the first candidate is read.
    pub fn calls(&self, reply: &Value) -> Vec<ToolCall> {
        call::parse_calls(self.format, reply, &self.declared_tools)
    }

    /// The messages with the results of the calls. Append them after the model's reply.
    ///
    /// Structured content is omitted where it only repeats `content`. Content that the API does not
    /// accept, or that exceeds a size limit, is replaced by a line of text that describes it.
    pub fn results<'a>(
        &self,
        results: impl IntoIterator<Item = (&'a ToolCall, &'a CallToolResult)>,
    ) -> Vec<Value> {
        result::build_messages(self.format, self.result_limits, results.into_iter())
    }
}

fn is_for_model(tool: &Tool) -> bool {
    let ui = tool.meta.as_ref().and_then(|meta| meta.get("ui"));
    let visibility = ui.and_then(|ui| ui["visibility"].as_array());
    visibility.is_none_or(|audiences| audiences.iter().any(|audience| audience == "model"))
}
