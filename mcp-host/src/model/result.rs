//! Tool results as the messages of each API.

use mcp_sdk::types::CallToolResult;
use serde_json::{Value, json};

use super::call::ToolCall;
use super::content::{Part, ResultLimits, select_parts};
use super::format::{Format, PDF};

pub(super) fn build_messages<'a>(
    format: Format,
    limits: ResultLimits,
    results: impl Iterator<Item = (&'a ToolCall, &'a CallToolResult)>,
) -> Vec<Value> {
    let (mut responses, mut attachments) = (Vec::new(), Vec::new());
    for (call, result) in results {
        let mut parts = select_parts(format, result, limits);
        let is_error = result.is_error == Some(true);
        // OpenAI's tool messages have no error flag.
        if is_error && matches!(format, Format::OpenAiChat | Format::OpenAiResponses) {
            parts.insert(0, Part::Text("Error:".into()));
        }
        let mut text = Vec::from_iter(parts.iter().filter_map(Part::as_text)).join("\n");
        let media = parts.iter().filter(|part| part.as_text().is_none());
        let has_media = media.clone().next().is_some();
        let encode = |part| encode_part(format, part);
        responses.push(match format {
            Format::OpenAiChat => {
                // A tool message can contain only text, so the media follows in a user message.
                if has_media {
                    let label = format!("From the tool call {}:", call.id().unwrap_or_default());
                    attachments.push(encode_part(format, &Part::Text(label)));
                    attachments.extend(media.map(encode));
                    text += "\n[The next user message has this call's images and files.]";
                }
                json!({"role": "tool", "tool_call_id": call.id(), "content": text.trim_start_matches('\n')})
            }
            Format::OpenAiResponses => {
                let output: Value = if has_media { parts.iter().map(encode).collect() } else { text.into() };
                json!({"type": "function_call_output", "call_id": call.id(), "output": output})
            }
            Format::Anthropic => {
                let content = Value::from_iter(parts.iter().map(encode));
                json!({"type": "tool_result", "tool_use_id": call.id(), "content": content, "is_error": is_error})
            }
            Format::Gemini => {
                let key = if is_error { "error" } else { "output" };
                let mut response = json!({"name": call.declared_name, "response": {key: text}});
                if let Some(id) = call.id() {
                    response["id"] = id.into();
                }
                if has_media {
                    response["parts"] = media.map(encode).collect();
                }
                json!({"functionResponse": response})
            }
        });
    }
    match format {
        _ if responses.is_empty() => responses,
        Format::Anthropic => vec![json!({"role": "user", "content": responses})],
        Format::Gemini => vec![json!({"role": "user", "parts": responses})],
        Format::OpenAiChat | Format::OpenAiResponses => {
            // The tool messages must be consecutive, so the attachments follow the last one.
            if !attachments.is_empty() {
                responses.push(json!({"role": "user", "content": attachments}));
            }
            responses
        }
    }
}

fn encode_part(format: Format, part: &Part<'_>) -> Value {
    let (mime_type, data) = match part {
        Part::Text(text) if format == Format::OpenAiResponses => {
            return json!({"type": "input_text", "text": text});
        }
        Part::Text(text) => return json!({"type": "text", "text": text}),
        Part::Media { mime_type, data } => (*mime_type, data),
    };
    let data_url = || format!("data:{mime_type};base64,{data}");
    match (format, mime_type) {
        (Format::OpenAiChat, PDF) => {
            json!({"type": "file", "file": {"filename": "result.pdf", "file_data": data_url()}})
        }
        (Format::OpenAiChat, _) => json!({"type": "image_url", "image_url": {"url": data_url()}}),
        (Format::OpenAiResponses, PDF) => {
            json!({"type": "input_file", "filename": "result.pdf", "file_data": data_url()})
        }
        (Format::OpenAiResponses, _) if mime_type.starts_with("audio/") => {
            json!({"type": "input_audio", "audio_url": data_url()})
        }
        (Format::OpenAiResponses, _) => json!({"type": "input_image", "image_url": data_url()}),
        (Format::Anthropic, _) => json!({
            "type": if mime_type == PDF { "document" } else { "image" },
            "source": {"type": "base64", "media_type": mime_type, "data": data},
        }),
        (Format::Gemini, _) => json!({"inlineData": {"mimeType": mime_type, "data": data}}),
    }
}
