//! What `cargo fuzz` asserts of a server's messages.

use mcp_protocol::json::elements;
use mcp_protocol::method::Method;
use serde_json::Value;

use super::decode::RawResult;
use super::envelope::ServerMessage;
use super::reply::Reply;
use super::{decode, envelope};

/// Checks that each part that the client extracts from a message or a batch equals serde_json's.
pub(crate) fn server_message(bytes: &[u8]) {
    let mut messages = Vec::new();
    let result = envelope::read(bytes.to_vec(), |message| messages.push(message));
    let text = str::from_utf8(bytes).unwrap_or_default();
    // `Value` reinterprets objects whose key has this prefix.
    let sent = match serde_json::from_str(text) {
        Ok(Value::Array(batch)) if !text.contains("$serde_json") => {
            assert!(elements(text).map(value).eq(batch.iter().cloned()));
            batch
        }
        Ok(one) if !text.contains("$serde_json") => vec![one],
        _ => Vec::new(),
    };
    assert!(result.is_err() || sent.is_empty() || sent.len() == messages.len());
    for (index, message) in messages.into_iter().enumerate() {
        if let ServerMessage::Response(_, Ok(reply)) = &message {
            assert_decodes(reply);
        }
        if let Some(sent) = sent.get(index) {
            assert_matches_serde(message, sent);
        }
    }
}

fn value(json: &str) -> Value {
    serde_json::from_str(json).unwrap()
}

fn assert_decodes(reply: &Reply) {
    let _ = reply.inner();
    for method in [Method::CallTool, Method::GetPrompt, Method::Complete] {
        if let Ok(reply) = reply.clone().validate_for(method, 1 << 20) {
            let _ = decode::structured::<Vec<u8>>(&RawResult(&reply));
            let _ = decode::text(&RawResult(&reply));
            if let Ok(json) = reply.to_normalized_json() {
                serde_json::from_str::<serde::de::IgnoredAny>(&json).unwrap();
            }
        }
    }
}

fn assert_matches_serde(message: ServerMessage, sent: &Value) {
    match message {
        ServerMessage::Response(id, Ok(reply)) => {
            let result = &sent["result"];
            assert!(sent["id"].as_u64().is_none_or(|sent| id == Some(sent)));
            assert_eq!(&value(reply.json().unwrap()), result);
            assert_eq!(
                reply.content().map_or(Value::Null, value),
                result["content"]
            );
            let structured = reply.structured().map(value);
            assert_eq!(structured.as_ref(), result.get("structuredContent"));
            assert_eq!(reply.is_error, result["isError"] == true);
        }
        ServerMessage::Request(request) => {
            assert_eq!(sent["method"], request.message.method());
            if sent["params"].is_object() {
                assert_eq!(value(request.message.params().as_str()), sent["params"]);
            }
        }
        ServerMessage::Notification(notification) => {
            let params = &sent["params"];
            assert_eq!(sent["method"], notification.method.as_str());
            assert!(params.is_null() || value(notification.params()) == *params);
            let _ = (notification.progress(), notification.change());
            if let Some(item) = notification.into_item() {
                assert_eq!(value(item.json()), params["item"]);
            }
        }
        ServerMessage::Response(_, Err(_)) | ServerMessage::Unrelated => {}
    }
}
