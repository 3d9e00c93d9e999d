//! `events/poll`.

use mcp_sdk::Context;
use mcp_sdk::message::Payload;
use mcp_sdk::types::RpcError;
use serde::{Deserialize, Serialize};

use super::entry::Position;
use super::reader::Item;
use super::registry::Registry;
use super::request::{self, SubscriptionParams};
use crate::event::Delivery;
use crate::timestamp;

const DEFAULT_MAX_EVENTS: usize = 100;
const MAX_EVENTS: usize = 1000;
/// A result ends with the event that reaches this size.
const MAX_RESULT_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PollParams {
    max_events: Option<usize>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PollResult {
    events: Vec<Payload>,
    cursor: Position,
    truncated: bool,
    has_more: bool,
    next_poll_ms: u64,
}

pub(super) async fn poll_events(
    registry: &Registry,
    cx: &Context,
    params: &Payload,
) -> Result<Payload, RpcError> {
    let request: SubscriptionParams<'_> = request::decode_params(params)?;
    let requested_count = request::decode_params::<PollParams>(params)?.max_events;
    let max_events = requested_count
        .unwrap_or(DEFAULT_MAX_EVENTS)
        .min(MAX_EVENTS);
    let subscriber = request.authorize(registry, cx, Delivery::Poll).await?;
    let next_poll_ms = timestamp::to_millis(subscriber.runtime.settings.poll_interval);
    let (mut reader, truncated) = request.open_reader(subscriber).await?;
    let mut poll_result = PollResult {
        events: Vec::new(),
        cursor: reader.position(),
        truncated,
        has_more: false,
        next_poll_ms,
    };
    let mut bytes = 0;
    while reader.has_more() && !request.is_from_now() {
        match reader.read_next().await? {
            // Reading one event ahead avoids a further poll with an empty result.
            Some(Item::Event(_))
                if poll_result.events.len() >= max_events || bytes >= MAX_RESULT_BYTES =>
            {
                poll_result.has_more = true;
                break;
            }
            Some(Item::Event(event)) => {
                let occurrence = event.encode_occurrence(reader.event_name(), None);
                bytes += occurrence.as_str().len();
                poll_result.events.push(occurrence);
            }
            Some(Item::Gap(_)) => poll_result.truncated = true,
            None => tokio::task::coop::consume_budget().await,
        }
        poll_result.cursor = reader.position();
    }
    request::encode_result(&poll_result)
}
