//! Receiving by push.

use std::convert::Infallible;
use std::time::Duration;

use futures_util::TryStreamExt;
use mcp_sdk::CallError;
use mcp_sdk::client::RawEvent;
use tokio::time::timeout;

use super::driver::Driver;
use super::message::{Checkpoint, Update, decode, decode_error};
use crate::{timestamp, wire};

/// The timeout of the server's confirmation, and the interval if the server grants none.
const DEFAULT_HEARTBEAT_MS: f64 = 30_000.0;
const HEARTBEAT_RANGE_MS: (f64, f64) = (100.0, 3_600_000.0);

pub(super) async fn receive_by_push(
    driver: &mut Driver,
    heartbeat: Duration,
) -> Result<Infallible, CallError> {
    let params = driver
        .build_params()
        .with("heartbeatMs", timestamp::to_millis(heartbeat));
    let mut events = driver.build_call(wire::STREAM, params).long_lived().send();
    let mut idle_timeout = Duration::from_millis(DEFAULT_HEARTBEAT_MS as u64);
    let mut is_active = false;
    loop {
        let next = timeout(idle_timeout, events.try_next())
            .await
            .map_err(|_| CallError::Timeout(idle_timeout))?;
        let message = match next {
            Ok(Some(RawEvent::Notification(message))) => message,
            // Only `terminated` ends a subscription. Any other error ends only the request, as when
            // its token expires. The next request shows whether the error is permanent.
            Err(CallError::Rpc(_)) if is_active => return Err(CallError::Cancelled),
            Err(error) => return Err(error),
            Ok(_) => return Err(CallError::Cancelled),
        };
        let params = message.params();
        match message.method() {
            wire::ACTIVE => {
                let granted = params.get("heartbeatMs").unwrap_or(DEFAULT_HEARTBEAT_MS);
                idle_timeout = Duration::from_millis(
                    granted.clamp(HEARTBEAT_RANGE_MS.0, HEARTBEAT_RANGE_MS.1) as u64,
                ) * 3;
                let checkpoint: Checkpoint = decode(params)?;
                is_active = true;
                driver.confirm_subscription(&checkpoint);
                driver.forward_checkpoint(checkpoint).await;
            }
            wire::TERMINATED => return Err(decode_error(params)),
            _ if !is_active && message.method().starts_with("notifications/events/") => {
                return Err(CallError::Protocol(format!(
                    "the server did not start the stream with `{}`",
                    wire::ACTIVE
                )));
            }
            wire::EVENT => {
                driver
                    .forward_update(Update::from_occurrence(params), params.get("cursor"))
                    .await
            }
            wire::HEARTBEAT => driver.forward_checkpoint(decode(params)?).await,
            wire::ERROR => {
                let error = decode_error(params);
                tracing::warn!(event = driver.event.name(), %error, "the server reported a transient error");
            }
            _ => {}
        }
    }
}
