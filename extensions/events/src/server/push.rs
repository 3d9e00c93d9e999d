//! `events/stream`.

use std::pin::pin;
use std::time::Duration;

use mcp_sdk::Context;
use mcp_sdk::message::{Message, Payload};
use mcp_sdk::types::RpcError;
use serde::Deserialize;
use serde_json::json;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::error;
use super::reader::{Item, LogReader, MatchedEvent, ReadError};
use super::registry::Registry;
use super::request::{SubscriptionParams, decode_params};
use crate::event::Delivery;
use crate::wire;

const DEFAULT_HEARTBEAT_MS: u64 = 30_000;
const MIN_HEARTBEAT_MS: u64 = 1000;
/// Below the common idle timeout of load balancers.
const MAX_HEARTBEAT_MS: u64 = 55_000;
const RETRY_DELAY: Duration = Duration::from_secs(1);
/// A subscriber that accepts no message for this long has its buffered events released.
const STALL_TIMEOUT: Duration = Duration::from_millis(500);
/// A smaller message in a stalled stream's outbox is part of the stream's fixed overhead.
const MIN_RESERVED_MESSAGE_BYTES: usize = 32 << 10;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StreamParams {
    heartbeat_ms: Option<u64>,
}

pub(super) async fn stream_events(
    registry: &Registry,
    cx: &Context,
    params: &Payload,
) -> Result<Payload, RpcError> {
    let subscription: SubscriptionParams<'_> = decode_params(params)?;
    let requested_ms = decode_params::<StreamParams>(params)?.heartbeat_ms;
    let heartbeat_ms = requested_ms
        .unwrap_or(DEFAULT_HEARTBEAT_MS)
        .clamp(MIN_HEARTBEAT_MS, MAX_HEARTBEAT_MS);
    let subscriber = subscription.authorize(registry, cx, Delivery::Push).await?;
    let (mut reader, is_truncated) = subscription.open_reader(subscriber).await?;

    let build_active = |reader: &LogReader, is_truncated: bool| {
        let params = encode_cursor(reader)
            .with("truncated", is_truncated)
            .with("heartbeatMs", heartbeat_ms);
        Message::new(wire::ACTIVE, params)
    };
    cx.notify(build_active(&reader, is_truncated)).await?;
    let heartbeat_interval = Duration::from_millis(heartbeat_ms);
    let mut heartbeat_at = Instant::now() + heartbeat_interval;
    // The timer is reset only when it fires, not for each event.
    let mut timer = pin!(sleep_until(heartbeat_at));
    // The size of the last message, which may still be in the outbox.
    let mut last_message_bytes = 0;
    loop {
        let start = reader.position();
        let message = match reader.read_next().await {
            Ok(Some(Item::Event(event))) => {
                Message::new(wire::EVENT, encode_occurrence(&reader, event))
            }
            Ok(Some(Item::Gap(_))) => build_active(&reader, true),
            Ok(None) if last_message_bytes >= MIN_RESERVED_MESSAGE_BYTES && !reader.has_more() => {
                wait_for_outbox(cx, &reader, std::mem::take(&mut last_message_bytes)).await?;
                continue;
            }
            Ok(None) => {
                tokio::select! {
                    biased;
                    () = &mut timer => {}
                    () = reader.wait_for_change() => continue,
                }
                if heartbeat_at > Instant::now() {
                    timer.as_mut().reset(heartbeat_at);
                    continue;
                }
                Message::new(wire::HEARTBEAT, encode_cursor(&reader))
            }
            Err(ReadError::Transient(error)) => {
                cx.notify(build_error(wire::ERROR, &error)).await?;
                sleep(RETRY_DELAY).await;
                continue;
            }
            Err(ReadError::Terminated(error)) => {
                cx.notify(build_error(wire::TERMINATED, &error)).await?;
                let mut result = Payload::new();
                result.insert_meta(
                    "io.modelcontextprotocol/subscriptionId",
                    json!(cx.request_id()),
                );
                return Ok(result);
            }
        };
        let message_bytes = message.params().as_str().len();
        // `notify` queues nothing until the outbox has capacity, so a timeout leaves no partial message.
        match timeout(STALL_TIMEOUT, cx.notify(message)).await {
            Ok(result) => {
                result?;
                last_message_bytes = message_bytes;
            }
            Err(_) => {
                reader.seek(start);
                wait_for_outbox(cx, &reader, std::mem::take(&mut last_message_bytes)).await?;
            }
        }
        heartbeat_at = Instant::now() + heartbeat_interval;
    }
}

/// Reserves the `queued_bytes` of the outbox until the transport has taken them, which is when it
/// accepts a heartbeat.
async fn wait_for_outbox(
    cx: &Context,
    reader: &LogReader,
    queued_bytes: usize,
) -> Result<(), RpcError> {
    let mut reservation = cx
        .memory_budget()
        .try_reserve(cx.quota_key(), 0)
        .map_err(error::out_of_memory)?;
    reservation.resize(queued_bytes);
    cx.notify(Message::new(wire::HEARTBEAT, encode_cursor(reader)))
        .await
}

fn encode_occurrence(reader: &LogReader, event: MatchedEvent) -> Payload {
    let encode = || event.encode_occurrence(reader.event_name(), Some(event.entry.position));
    match event.payload {
        Some(_) => encode(),
        None => event.entry.push_params.get_or_init(encode).clone(),
    }
}

fn encode_cursor(reader: &LogReader) -> Payload {
    Payload::new().with("cursor", reader.position().to_string())
}

fn build_error(method: &str, error: &RpcError) -> Message {
    Message::new(method, Payload::new().with("error", json!(error)))
}
