//! Converts messages for a peer whose revision lacks some of their types or fields.

use mcp_types::ProtocolVersion;
use serde::Serialize;
use serde_json::{Value, json};

use super::keys;
use super::revision::Revision;

/// Serializes `value`, of the protocol type `type_name`, with only what `version` defines.
pub fn to_value(version: ProtocolVersion, type_name: &str, value: &impl Serialize) -> Value {
    let mut value = serde_json::to_value(value).unwrap_or_default();
    for_each_block(type_name, &mut value, |block| {
        replace_unsupported_block(version, block)
    });
    let mut ui_entries = Vec::new();
    if !version.has_field("Tool", "_meta") {
        for_each_ui_owner(type_name, &mut value, |owner| {
            ui_entries.push(owner["_meta"].get(keys::UI).cloned());
        });
    }
    version.prune(type_name, &mut value);
    let mut ui_entries = ui_entries.into_iter();
    for_each_ui_owner(type_name, &mut value, |owner| {
        if let Some(ui) = ui_entries.next().flatten() {
            owner["_meta"] = json!({ keys::UI: ui });
        }
    });
    value
}

/// MCP Apps is negotiated under every revision, including those in which these types have no
/// `_meta`. Without `_meta.ui`, a host would show no view, and would expose the view's tools to its
/// model.
fn for_each_ui_owner(type_name: &str, value: &mut Value, mut visit: impl FnMut(&mut Value)) {
    match type_name {
        "Tool" => visit(value),
        "ReadResourceResult" => iter_items(value, "contents").for_each(visit),
        _ => {}
    }
}

fn iter_items<'a>(value: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> {
    let list = value.get_mut(key).and_then(Value::as_array_mut);
    list.into_iter().flatten()
}

fn for_each_block(type_name: &str, value: &mut Value, visit: impl FnMut(&mut Value)) {
    match type_name {
        "CallToolResult" => iter_items(value, "content").for_each(visit),
        "GetPromptResult" | "CreateMessageRequestParams" => {
            iter_items(value, "messages")
                .filter_map(|message| message.get_mut("content"))
                .for_each(visit);
        }
        _ => {}
    }
}

fn replace_unsupported_block(version: ProtocolVersion, block: &mut Value) {
    let field = |name: &str| block[name].as_str().unwrap_or_default();
    let text = match field("type") {
        "audio" if !version.has_type("AudioContent") => {
            format!(
                "[Audio ({}) is left out: protocol {version} cannot carry it.]",
                field("mimeType")
            )
        }
        "resource_link" if !version.has_type("ResourceLink") => {
            format!("{}: {}", field("name"), field("uri"))
        }
        _ => return,
    };
    // The audience and the priority also apply to the replacement.
    let annotations = block["annotations"].take();
    *block = json!({"type": "text", "text": text});
    if !annotations.is_null() {
        block["annotations"] = annotations;
    }
}

/// Converts a sampling request for `version`, which may allow only one content block per message.
/// Returns `false` if it uses tools and `version` has none.
pub fn convert_sampling_request(version: ProtocolVersion, params: &mut Value) -> bool {
    if version.has_type("ToolUseContent") {
        return true;
    }
    let Some(messages) = params.get_mut("messages").and_then(Value::as_array_mut) else {
        return true;
    };
    for mut message in std::mem::take(messages) {
        let blocks = match message["content"].take() {
            Value::Array(blocks) => blocks,
            block => vec![block],
        };
        for mut block in blocks {
            if matches!(block["type"].as_str(), Some("tool_use" | "tool_result")) {
                return false;
            }
            replace_unsupported_block(version, &mut block);
            messages.push(json!({"role": message["role"], "content": block}));
        }
    }
    version.prune("CreateMessageRequestParams", params);
    true
}

/// Converts a sampling result for `version`, which may allow only one block and no tool blocks.
/// Several blocks are joined into one text block.
pub fn convert_sampling_result(version: ProtocolVersion, result: &mut Value) {
    if version.has_type("ToolUseContent") {
        return;
    }
    let mut blocks = match result["content"].take() {
        Value::Array(blocks) => blocks,
        block => vec![block],
    };
    for block in &mut blocks {
        replace_unsupported_block(version, block);
    }
    let to_text = |block: &Value| match block["type"].as_str().unwrap_or_default() {
        "text" => block["text"].as_str().unwrap_or_default().to_owned(),
        kind => format!("[A block ({kind}) is left out: protocol {version} cannot carry it here.]"),
    };
    result["content"] = match &mut blocks[..] {
        [only] if matches!(only["type"].as_str(), Some("text" | "image" | "audio")) => only.take(),
        blocks => {
            json!({"type": "text", "text": Vec::from_iter(blocks.iter().map(to_text)).join("\n")})
        }
    };
}

/// The error code for a resource that does not exist.
pub fn resource_not_found_code(version: ProtocolVersion) -> i64 {
    use mcp_types::RpcError;
    if version.has_resource_not_found_code() {
        RpcError::RESOURCE_NOT_FOUND
    } else {
        RpcError::INVALID_PARAMS
    }
}
