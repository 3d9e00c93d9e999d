//! `events/list`.

use mcp_sdk::Context;
use mcp_sdk::message::Payload;
use mcp_sdk::types::RpcError;
use serde::Deserialize;
use serde_json::{Value, json};

use super::definition::Definition;
use super::registry::Registry;
use super::request;
use crate::event::Delivery;

#[derive(Deserialize)]
struct ListParams {
    cursor: Option<String>,
}

/// Events are declared in code, so one page is enough.
pub(super) fn list_events(
    registry: &Registry,
    cx: &Context,
    params: &Payload,
) -> Result<Payload, RpcError> {
    if request::decode_params::<ListParams>(params)?
        .cursor
        .is_some()
    {
        return Err(RpcError::invalid_params(
            "invalid `cursor`: this list has only one page",
        ));
    }
    // A webhook belongs to a principal.
    let has_webhooks =
        request::require_runtime(registry)?.settings.has_webhooks && cx.principal().is_some();
    let topics = registry.list_topics();
    let definitions = topics
        .iter()
        .filter_map(|topic| topic.get_definition().ok());
    let events: Vec<Value> = definitions
        .filter_map(|definition| describe_event(&definition, has_webhooks))
        .collect();
    Ok(Payload::new().with("events", events))
}

fn describe_event(definition: &Definition, has_webhooks: bool) -> Option<Value> {
    let offered = definition.options.deliveries.iter();
    let offered = offered.filter(|delivery| has_webhooks || **delivery != Delivery::Webhook);
    let deliveries: Vec<&str> = offered.map(|delivery| delivery.as_str()).collect();
    (!deliveries.is_empty()).then(|| {
        let mut descriptor = json!({
            "name": definition.name,
            "description": definition.format_description(),
            "delivery": deliveries,
            "inputSchema": definition.input_schema,
            "payloadSchema": definition.payload_schema,
        });
        if let Some(title) = definition.options.title {
            descriptor["title"] = title.into();
        }
        descriptor
    })
}
