//! Receiving by webhook: keeping the subscription alive, and reading what the receiver accepts.

use std::convert::Infallible;
use std::time::{Duration, SystemTime};

use mcp_sdk::CallError;
use mcp_sdk::message::Payload;
use serde_json::json;
use tokio::time::{Instant, sleep_until};

use super::driver::Driver;
use super::message::{Checkpoint, Update, decode, decode_error};
use super::receiver::Registration;
use crate::{timestamp, wire};

const MIN_REFRESH_DELAY: Duration = Duration::from_millis(500);

pub(super) async fn receive_by_webhook(
    driver: &mut Driver,
    registration: &mut Registration,
    lifetime: Duration,
) -> Result<Infallible, CallError> {
    if driver.started.is_some() {
        // A server ignores the cursor of a subscription that it still has from an earlier run.
        unsubscribe(driver, registration).await;
    }
    loop {
        let delivery =
            json!({"mode": "webhook", "url": registration.url(), "secret": registration.secret()});
        let params = driver
            .build_params()
            .with("delivery", delivery)
            .with("ttlMs", timestamp::to_millis(lifetime));
        let granted = driver.send_request(wire::SUBSCRIBE, params).await?;
        let checkpoint: Checkpoint = decode(&granted)?;
        driver.confirm_subscription(&checkpoint);
        // The server's cursor may include events that were acknowledged but are still queued here.
        for _ in 0..registration.inbox.len() {
            if let Ok(body) = registration.inbox.try_recv() {
                forward_body(driver, &body).await?;
            }
        }
        driver.forward_checkpoint(checkpoint).await;

        // The clocks may differ, so the requested lifetime also bounds the delay.
        let expires = granted
            .get::<String>("refreshBefore")
            .and_then(|text| timestamp::parse(&text));
        let remaining = expires.map_or(lifetime, |expires_at| {
            expires_at
                .duration_since(SystemTime::now())
                .unwrap_or_default()
        });
        let refresh_at = Instant::now() + (remaining.min(lifetime) / 2).max(MIN_REFRESH_DELAY);
        loop {
            tokio::select! {
                biased;
                () = sleep_until(refresh_at) => break,
                Some(body) = registration.inbox.recv() => forward_body(driver, &body).await?,
            }
        }
    }
}

async fn forward_body(driver: &mut Driver, body: &Payload) -> Result<(), CallError> {
    match body.get::<String>("type").as_deref() {
        None => {
            driver
                .forward_update(Update::from_occurrence(body), body.get("cursor"))
                .await
        }
        Some("gap") => driver.forward_update(Update::Gap, body.get("cursor")).await,
        Some("terminated") => return Err(decode_error(body)),
        Some(_) => {}
    }
    Ok(())
}

/// If this fails, the subscription ends at its expiry.
pub(super) async fn unsubscribe(driver: &Driver, registration: &Registration) {
    let params = driver
        .key
        .clone()
        .with("delivery", json!({"url": registration.url()}));
    _ = driver.send_request(wire::UNSUBSCRIBE, params).await;
}
