//! Converts tool lists and a sample result to each model format, for `cargo xtask interop models`.
//!
//! The arguments are the paths of the lists. The output is a JSON object with a member for each format.

use anyhow::{Context, Result, ensure};
use mcp_host::model::{Format, Toolset};
use mcp_sdk::types::{CallToolResult, JsonObject, Tool};
use serde_json::{Value, json};

fn main() -> Result<()> {
    let lists = std::env::args()
        .skip(1)
        .map(|path| read_list(&path).context(path));
    let lists = lists.collect::<Result<Vec<_>>>()?;
    let mut output = JsonObject::new();
    for &format in Format::ALL {
        let (mut definitions, mut tool_count) = (Vec::new(), 0);
        for list in &lists {
            let toolset = Toolset::new(format, list);
            // The only permitted loss is that of a whole tool that is hidden from models.
            for loss in toolset.losses() {
                ensure!(loss.path().is_empty(), "{format:?}: {loss}");
            }
            tool_count += list.len() - toolset.losses().len();
            definitions.extend_from_slice(toolset.definitions());
        }
        let converted = json!({"toolCount": tool_count, "tools": definitions, "messages": convert_results(format)?});
        output.insert(format!("{format:?}"), converted);
    }
    println!("{}", Value::Object(output));
    Ok(())
}

fn read_list(path: &str) -> Result<Vec<Tool>> {
    let mut list: Value = serde_json::from_slice(&std::fs::read(path)?)?;
    Ok(serde_json::from_value(list["tools"].take())?)
}

/// The messages for a result with each type of content, and for an error.
fn convert_results(format: Format) -> Result<Vec<Value>> {
    let success: CallToolResult = serde_json::from_value(json!({"content": [
        {"type": "text", "text": "Done."},
        {"type": "image", "mimeType": "image/png", "data": "AA=="},
        {"type": "audio", "mimeType": "audio/wav", "data": "AA=="},
        {"type": "resource", "resource": {"uri": "a://b", "mimeType": "application/pdf", "blob": "AA=="}},
    ]}))?;
    let failure = CallToolResult::new(Vec::new()).with_is_error(true);
    let reply = match format {
        Format::OpenAiChat => json!({"id": "1", "function": {"name": "t", "arguments": "{}"}}),
        Format::OpenAiResponses => {
            json!({"type": "function_call", "call_id": "1", "name": "t", "arguments": "{}"})
        }
        Format::Anthropic => json!({"type": "tool_use", "id": "1", "name": "t", "input": {}}),
        _ => json!({"functionCall": {"id": "1", "name": "t", "args": {}}}),
    };
    let toolset = Toolset::new(format, &[Tool::new("t", JsonObject::new())]);
    let call = toolset
        .calls(&reply)
        .pop()
        .context("the reply has no tool call")?;
    Ok(toolset.results([(&call, &success), (&call, &failure)]))
}
