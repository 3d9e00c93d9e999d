//! Builds and edits the few messages that the proxy does not forward verbatim.

use std::collections::BTreeMap;

use mcp_protocol::list::ListKind;
use mcp_protocol::method::Method;
use mcp_protocol::revision::Revision;
use mcp_sdk::client::Change;
use mcp_sdk::message::{Message, Payload};
use mcp_sdk::types::{ProtocolVersion, RpcError};
use serde_json::value::RawValue;

/// The result or the error of a JSON-RPC request.
pub(super) type Response = Result<Payload, RpcError>;

/// Whether any protocol revision defines `method`.
pub(super) fn is_core_method(method: &str) -> bool {
    (ProtocolVersion::ALL.iter()).any(|version| version.has_method(method))
}

/// Copies the members of `source` that `target` does not have.
pub(super) fn add_missing_members(target: &mut Payload, source: &Payload) {
    type Members<'a> = BTreeMap<String, &'a RawValue>;
    let mut members = source.decode::<Members<'_>>().unwrap_or_default();
    if members.is_empty() {
        return;
    }
    members.extend(target.decode::<Members<'_>>().unwrap_or_default());
    if let Ok(merged) = Payload::encode(&members) {
        *target = merged;
    }
}

/// Like [`add_missing_members`], and also merges `_meta`.
pub(super) fn merge_result(target: &mut Payload, source: &Payload) {
    if let (Some(mut meta), Some(local_meta)) = (
        source.get::<Payload>("_meta"),
        target.get::<Payload>("_meta"),
    ) {
        add_missing_members(&mut meta, &local_meta);
        set_member(target, "_meta", &meta);
    }
    add_missing_members(target, source);
}

/// Sets a member to a value that contains payloads, whose text is preserved.
pub(super) fn set_member(object: &mut Payload, key: &str, value: &impl mcp_sdk::serde::Serialize) {
    // Payloads, and maps and lists of them, always serialize.
    let _ = object.try_insert(key, value);
}

/// The approximate heap size of `message`.
pub(super) fn estimate_bytes(message: &Message) -> usize {
    128 + message.method().len() + message.params().as_str().len()
}

pub(super) fn get_resource_not_found_code(version: ProtocolVersion) -> i64 {
    match version.has_resource_not_found_code() {
        true => RpcError::RESOURCE_NOT_FOUND,
        false => RpcError::INVALID_PARAMS,
    }
}

pub(super) fn is_list_changed(method: &str) -> bool {
    (ListKind::WITH_CAPABILITY.iter()).any(|kind| kind.changed_method().name() == method)
}

pub(super) fn build_list_changed(kind: ListKind) -> Message {
    Message::new(kind.changed_method().name(), Payload::new())
}

pub(super) fn build_resource_updated(uri: &str) -> Message {
    Message::new(
        Method::ResourceUpdated.name(),
        Payload::new().with("uri", uri),
    )
}

/// Returns `None` if notifications were missed, so that anything may have changed.
pub(super) fn build_change_notification(change: &Change) -> Option<Message> {
    match change {
        Change::Tools => Some(build_list_changed(ListKind::Tools)),
        Change::Prompts => Some(build_list_changed(ListKind::Prompts)),
        Change::Resources => Some(build_list_changed(ListKind::Resources)),
        Change::Resource(uri) => Some(build_resource_updated(uri)),
        _ => None,
    }
}
