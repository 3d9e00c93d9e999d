//! Receiving by poll.

use std::convert::Infallible;
use std::time::Duration;

use mcp_sdk::CallError;
use mcp_sdk::message::Payload;
use serde::Deserialize;
use tokio::time::sleep;

use super::driver::Driver;
use super::message::{Checkpoint, Update, decode};
use crate::wire;

/// The upper bound on the server's `nextPollMs`.
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(3600);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PollResult {
    events: Option<Vec<Payload>>,
    cursor: Option<String>,
    truncated: Option<bool>,
    has_more: Option<bool>,
    next_poll_ms: Option<f64>,
}

pub(super) async fn receive_by_poll(
    driver: &mut Driver,
    min_interval: Duration,
) -> Result<Infallible, CallError> {
    loop {
        let result: PollResult = decode(
            &driver
                .send_request(wire::POLL, driver.build_params())
                .await?,
        )?;
        let events = result.events.unwrap_or_default();
        // A server that sets `hasMore` without advancing the cursor must not cause a busy loop.
        let has_more = result.has_more == Some(true)
            && result.cursor.is_some()
            && result.cursor != driver.cursor;
        let checkpoint = Checkpoint {
            cursor: result.cursor,
            truncated: None,
        };
        driver.confirm_subscription(&checkpoint);
        // The cursor is that of the whole result, so it is safe only after the last event.
        if result.truncated == Some(true) && checkpoint.cursor.is_some() {
            driver.forward_update(Update::Gap, None).await;
        }
        let event_count = events.len();
        for (index, event) in events.iter().enumerate() {
            let cursor = checkpoint
                .cursor
                .clone()
                .filter(|_| index + 1 == event_count);
            driver
                .forward_update(Update::from_occurrence(event), cursor)
                .await;
        }
        driver.forward_checkpoint(checkpoint).await;
        if !has_more {
            let requested_interval =
                Duration::from_millis(result.next_poll_ms.unwrap_or_default() as u64);
            sleep(requested_interval.min(MAX_POLL_INTERVAL).max(min_interval)).await;
        }
    }
}
