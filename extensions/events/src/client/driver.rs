//! The state that the three delivery modes share: the request, the cursor and the update channel.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use futures_util::TryStreamExt;
use mcp_sdk::client::{RawCall, RawEvent};
use mcp_sdk::message::{Message, Payload};
use mcp_sdk::types::RpcError;
use mcp_sdk::{CallError, Client};
use tokio::sync::{mpsc, oneshot};
use tokio::time::sleep;

use super::catalog::{self, EventInfo};
use super::message::{Checkpoint, Update, UpdateResult};
use crate::{timestamp, wire};

/// With its jitter, a delay is between 250 ms and 30 s. The jitter spreads the reconnections after a
/// server's restart.
pub(super) const RECONNECT_BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(250))
    .with_max_delay(Duration::from_secs(15))
    .without_max_times()
    .with_jitter();

pub(super) struct Driver {
    pub(super) client: Client,
    pub(super) event: EventInfo,
    /// `name` and `arguments`.
    pub(super) key: Payload,
    pub(super) max_age: Option<Duration>,
    /// The cursor of the last forwarded update, which the stream's consumer may not have read yet.
    pub(super) cursor: Option<String>,
    pub(super) updates: mpsc::Sender<UpdateResult>,
    /// Receives the first cursor, or the error that prevented the subscription.
    pub(super) started: Option<oneshot::Sender<Result<Option<String>, CallError>>>,
    pub(super) failure_count: u32,
    pub(super) backoff: ExponentialBackoff,
}

pub(super) async fn find_event(client: &Client, name: &str) -> Result<EventInfo, CallError> {
    if client.connection().extension(wire::EXTENSION).is_none() {
        let version = client.connection().protocol_version();
        return Err(CallError::Invalid(format!(
            "the server does not offer `{}` under {version}",
            wire::EXTENSION
        )));
    }
    let event = catalog::list(client)
        .await?
        .into_iter()
        .find(|event| event.name() == name);
    event.ok_or_else(|| CallError::Invalid(format!("the server lists no event {name:?}")))
}

impl Driver {
    /// The parameters that resume from the cursor.
    pub(super) fn build_params(&self) -> Payload {
        let params = self.key.clone().with("cursor", self.cursor.clone());
        self.max_age.into_iter().fold(params, |params, age| {
            params.with("maxAgeMs", timestamp::to_millis(age))
        })
    }

    pub(super) fn build_call(&self, method: &str, params: Payload) -> RawCall {
        let call = self.client.connection().raw(&Message::new(method, params));
        call.subject(self.event.name())
            .mirror(self.event.input_schema())
            .repeatable()
    }

    pub(super) async fn send_request(
        &self,
        method: &str,
        params: Payload,
    ) -> Result<Payload, CallError> {
        let mut events = self
            .build_call(method, params)
            .timeout(Duration::from_secs(30))
            .send();
        while let Some(event) = events.try_next().await? {
            if let RawEvent::Result(result) = event {
                return Ok(result);
            }
        }
        Err(CallError::Cancelled)
    }

    /// Records that the server accepted the subscription. Call it before any update.
    pub(super) fn confirm_subscription(&mut self, checkpoint: &Checkpoint) {
        self.failure_count = 0;
        self.backoff = RECONNECT_BACKOFF.build();
        if let Some(started) = self.started.take() {
            _ = started.send(Ok(self
                .cursor
                .clone()
                .or_else(|| checkpoint.cursor.clone())));
        }
    }

    /// Waits while the stream's buffer is full.
    pub(super) async fn forward_update(&mut self, update: Update, cursor: Option<String>) {
        if cursor.is_some() {
            self.cursor.clone_from(&cursor);
        }
        _ = self.updates.send(Ok((update, cursor))).await;
    }

    pub(super) async fn forward_checkpoint(
        &mut self,
        Checkpoint { cursor, truncated }: Checkpoint,
    ) {
        // Without a cursor the event type has no replay, so `truncated` has no meaning.
        if truncated == Some(true) && cursor.is_some() {
            self.forward_update(Update::Gap, cursor).await;
        } else if cursor.is_some() && cursor != self.cursor {
            self.forward_update(Update::Checkpoint, cursor).await;
        }
    }

    /// Prepares a retry after `error`, or returns the error that ends the subscription.
    pub(super) async fn recover(&mut self, error: CallError) -> Result<(), CallError> {
        self.failure_count += 1;
        let is_stale = matches!(&error, CallError::Rpc(error) if is_stale(error));
        if is_stale && self.failure_count <= 2 {
            match find_event(&self.client, self.event.name()).await {
                Ok(event) => self.event = event,
                Err(other) if !is_transient(&other) => return Err(error),
                Err(_) => {}
            }
            return Ok(());
        }
        // Any failure of the first request is returned to the caller.
        if self.started.is_some() || !is_transient(&error) {
            return Err(error);
        }
        if self.failure_count == 3 {
            tracing::warn!(event = self.event.name(), %error, "a subscription is interrupted; retrying");
        }
        sleep(self.backoff.next().unwrap_or_default()).await;
        Ok(())
    }

    pub(super) async fn report_error(mut self, error: CallError) {
        match self.started.take() {
            Some(started) => _ = started.send(Err(error)),
            None => _ = self.updates.send(Err(error)).await,
        }
    }
}

/// Whether the event's description has changed since it was listed.
fn is_stale(error: &RpcError) -> bool {
    let reason = error.data.as_ref().and_then(|data| data.get("reason"));
    error.code == RpcError::HEADER_MISMATCH
        || (error.code == wire::UNSUPPORTED
            && reason.is_some_and(|reason| reason == wire::SCHEMA_CHANGED))
}

fn is_transient(error: &CallError) -> bool {
    match error {
        CallError::Rpc(error) => [
            RpcError::INTERNAL_ERROR,
            wire::RESOURCE_EXHAUSTED,
            wire::CALLBACK_ENDPOINT_ERROR,
        ]
        .contains(&error.code),
        // The server closed the stream, as it does when it shuts down.
        CallError::Cancelled => true,
        other => other.is_transient(),
    }
}
