//! A scripted model. A real agent posts `tools` and `messages` to the model's API instead.

use mcp_host::model::Format;
use serde_json::{Value, json};

/// Calls one tool to count the words of a text and another to add 39, then replies with the sum.
pub(crate) fn generate_reply(
    format: Format,
    tools: &[Value],
    messages: &[Value],
) -> Result<Value, String> {
    let last_result = messages
        .last()
        .and_then(|message| get_result_text(format, message));
    let (name, arguments) = match (messages.len(), last_result) {
        (0, _) => ("prose__measure", json!({"text": "One two three."})),
        (2, Some(counts)) => {
            let counts: Value = serde_json::from_str(counts).map_err(|_| counts)?;
            (
                "everything__get-sum",
                json!({"a": counts["words"], "b": 39}),
            )
        }
        (_, Some(sum)) => return Ok(create_text_reply(format, sum)),
        (_, None) => return Err("the last message is not a tool's result".into()),
    };
    if !json!(tools).to_string().contains(name) {
        return Err(format!("the tool {name} is not in `tools`"));
    }
    let (id, text) = (format!("call_{}", messages.len()), arguments.to_string());
    Ok(match format {
        Format::OpenAiChat => json!({"role": "assistant", "tool_calls": [
            {"id": id, "type": "function", "function": {"name": name, "arguments": text}},
        ]}),
        Format::Anthropic => json!({"role": "assistant", "content": [
            {"type": "tool_use", "id": id, "name": name, "input": arguments},
        ]}),
        Format::Gemini => json!({"role": "model", "parts": [
            {"functionCall": {"name": name, "args": arguments}},
        ]}),
        _ => json!({"type": "function_call", "call_id": id, "name": name, "arguments": text}),
    })
}

fn get_result_text(format: Format, message: &Value) -> Option<&str> {
    let pointer = match format {
        Format::OpenAiChat => "/content",
        Format::Anthropic => "/content/0/content/0/text",
        Format::Gemini => "/parts/0/functionResponse/response/output",
        _ => "/output",
    };
    message.pointer(pointer)?.as_str()
}

fn create_text_reply(format: Format, text: &str) -> Value {
    match format {
        Format::Gemini => json!({"role": "model", "parts": [{"text": text}]}),
        _ => json!({"role": "assistant", "content": text}),
    }
}
