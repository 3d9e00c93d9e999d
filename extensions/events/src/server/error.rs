//! The JSON-RPC errors that a subscriber receives.

use mcp_sdk::store::StoreError;
use mcp_sdk::types::RpcError;
use serde_json::json;

use crate::wire;

pub(super) fn unknown_event(name: &str) -> RpcError {
    let name: String = name.chars().take(128).collect();
    RpcError::new(
        wire::NOT_FOUND,
        format!("there is no event {name:?}: see `events/list`"),
    )
    .with_data(json!({"kind": "event"}))
}

pub(super) fn forbidden(reason: impl Into<String>) -> RpcError {
    let reason = reason.into();
    RpcError::new(wire::FORBIDDEN, reason.clone()).with_data(json!({"reason": reason}))
}

pub(super) fn unsupported_delivery(delivery: &str) -> RpcError {
    let delivery: String = delivery.chars().take(32).collect();
    RpcError::new(
        wire::UNSUPPORTED,
        format!("this event is not delivered by {delivery:?}"),
    )
    .with_data(json!({"feature": "deliveryMode", "value": delivery}))
}

/// `schema` is `inputSchema` or `payloadSchema`.
pub(super) fn schema_changed(schema: &str) -> RpcError {
    let message =
        format!("the event's `{schema}` has changed: list the events and subscribe again");
    RpcError::new(wire::UNSUPPORTED, message)
        .with_data(json!({"feature": schema, "reason": wire::SCHEMA_CHANGED}))
}

pub(super) fn out_of_memory(error: impl std::fmt::Display) -> RpcError {
    RpcError::new(wire::RESOURCE_EXHAUSTED, error.to_string()).with_data(json!({"limit": "memory"}))
}

pub(super) fn store_failed(error: StoreError) -> RpcError {
    tracing::debug!(%error, "a store operation for events failed");
    if error.is_full() {
        return out_of_memory("the server's store is full: try again later");
    }
    RpcError::internal("the server's store is unavailable: try again shortly")
}
