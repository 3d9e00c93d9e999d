//! One subscriber's position in a log. Every delivery mode reads through a [`LogReader`].
//!
//! A reader buffers one batch, whose memory it reserves in the server's budget. A subscriber that
//! is further behind costs nothing more, because its backlog stays in the log.

use std::sync::Arc;
use std::time::Duration;

use mcp_sdk::Principal;
use mcp_sdk::message::Payload;
use mcp_sdk::server::{MemoryReservation, QuotaKey};
use mcp_sdk::types::RpcError;
use serde_json::value::RawValue;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use super::definition::{Arguments, Definition};
use super::entry::{Entry, Position};
use super::error;
use super::log::{Batch, MAX_BATCH_BYTES};
use super::registry::{Runtime, Topic};
use crate::event::Selected;
use crate::timestamp;

/// An event in delivery exists as its entry, its decoded value, its message and the outgoing copy.
const COPIES_PER_EVENT: usize = 4;
/// A smaller batch from the cache is not reserved, so that a fan-out does not contend on the budget.
const MIN_RESERVED_BATCH_BYTES: usize = 4 << 10;

/// An authorized caller with the event and the arguments of its subscription.
pub(super) struct Subscriber {
    pub(super) runtime: Arc<Runtime>,
    pub(super) topic: Arc<Topic>,
    pub(super) definition: Arc<Definition>,
    pub(super) principal: Option<Principal>,
    pub(super) quota_key: Option<QuotaKey>,
    pub(super) arguments: Arguments,
    /// Decoded again if the definition is replaced.
    pub(super) arguments_json: String,
}

pub(super) enum Item {
    Event(MatchedEvent),
    /// The subscriber has missed events after this position.
    Gap(#[cfg_attr(not(feature = "webhooks"), expect(dead_code))] Position),
}

/// An event that the subscriber's filter selected.
pub(super) struct MatchedEvent {
    pub(super) entry: Arc<Entry>,
    /// The payload that the event's function returned, or `None` to send the emitted data.
    pub(super) payload: Option<Box<RawValue>>,
}

impl MatchedEvent {
    pub(super) fn encode_occurrence(&self, name: &str, cursor: Option<Position>) -> Payload {
        let event = self.entry.event.as_ref();
        event
            .map(|event| event.encode_occurrence(name, self.payload.as_deref(), cursor))
            .unwrap_or_default()
    }
}

pub(super) enum ReadError {
    /// The subscription has ended.
    Terminated(RpcError),
    /// A later read may succeed.
    Transient(RpcError),
}

impl From<ReadError> for RpcError {
    fn from(error: ReadError) -> Self {
        let (ReadError::Terminated(error) | ReadError::Transient(error)) = error;
        error
    }
}

pub(super) struct LogReader {
    subscriber: Subscriber,
    position: Position,
    batch: Batch,
    batch_reservation: Option<MemoryReservation>,
    changed: watch::Receiver<()>,
    /// When the event's guard is due to run again.
    recheck_at: Option<Instant>,
}

impl LogReader {
    /// Starts after `cursor`, or at the head, for a subscriber that was just authorized. Also
    /// returns whether events were skipped.
    pub(super) async fn open(
        subscriber: Subscriber,
        cursor: Option<&str>,
        max_age: Option<Duration>,
    ) -> Result<(Self, bool), RpcError> {
        // An unparsable cursor is treated as an expired one.
        let start = cursor.and_then(Position::parse);
        let mut reader = Self::resume(subscriber, start.unwrap_or_default());
        reader.schedule_recheck();
        if start.is_none() {
            reader.position = reader.get_head().await?;
            return Ok((reader, cursor.is_some()));
        }
        let min_timestamp = max_age.map_or(0, |age| {
            timestamp::now().saturating_sub(timestamp::to_millis(age))
        });
        let mut is_truncated = reader.load_from_store().await?;
        while let Some(entry) = reader.batch.entries.front() {
            let is_recent = entry
                .event
                .as_ref()
                .is_some_and(|event| event.timestamp >= min_timestamp);
            if is_recent && entry.previous_position() == reader.position {
                break;
            }
            is_truncated |= reader.advance().is_some();
            if reader.batch.entries.is_empty() && reader.batch.has_more {
                is_truncated |= reader.load_from_store().await?;
                tokio::task::coop::consume_budget().await;
            }
        }
        Ok((reader, is_truncated))
    }

    /// Continues from `position`. The guard runs before the first event.
    pub(super) fn resume(subscriber: Subscriber, position: Position) -> Self {
        Self {
            changed: subscriber.topic.log.watch_changes(),
            recheck_at: subscriber.definition.is_guarded().then(Instant::now),
            batch: Batch::default(),
            batch_reservation: None,
            subscriber,
            position,
        }
    }

    pub(super) fn event_name(&self) -> &'static str {
        self.subscriber.topic.name
    }

    /// Applies the scopes and claims of a refresh.
    #[cfg(feature = "webhooks")]
    pub(super) fn set_principal(&mut self, principal: Principal) {
        self.subscriber.principal = Some(principal);
    }

    /// Every entry up to this position has been returned or filtered out.
    pub(super) fn position(&self) -> Position {
        self.position
    }

    /// Releases the buffered batch and its memory. The next read starts after `position`.
    pub(super) fn seek(&mut self, position: Position) {
        self.position = position;
        self.batch = Batch {
            has_more: true,
            ..Batch::default()
        };
        self.batch_reservation = None;
    }

    /// Whether [`read_next`](Self::read_next) has entries to read even if no event is emitted.
    pub(super) fn has_more(&self) -> bool {
        self.batch.has_more || !self.batch.entries.is_empty()
    }

    /// Reads at most one batch, so `None` is the end of the log only if
    /// [`has_more`](Self::has_more) is false. The item's memory stays reserved until the next call.
    pub(super) async fn read_next(&mut self) -> Result<Option<Item>, ReadError> {
        if self.batch.entries.is_empty() {
            // This precedes the read, so that `wait_for_change` misses no append.
            self.changed.mark_unchanged();
            let start = self.position;
            if !self.load_from_cache()
                && self.load_from_store().await.map_err(ReadError::Transient)?
            {
                return Ok(Some(Item::Gap(start)));
            }
        }
        if let Err(error) = self.check_access().await {
            self.seek(self.position);
            return Err(error);
        }
        while !self.batch.entries.is_empty() {
            if let Some(item) = self.advance() {
                return Ok(Some(item));
            }
        }
        self.batch_reservation = None;
        Ok(None)
    }

    /// Reads the item after `position` again, without moving the reader. The item's memory stays
    /// reserved until the next read.
    #[cfg(feature = "webhooks")]
    pub(super) async fn read_again(
        &mut self,
        position: Position,
    ) -> Result<Option<Item>, RpcError> {
        let current_position = self.position;
        self.seek(position);
        let is_lost = self.load_from_store().await;
        let (item, reservation) = (self.advance(), self.batch_reservation.take());
        self.seek(current_position);
        self.batch_reservation = reservation;
        Ok(if is_lost? {
            Some(Item::Gap(position))
        } else {
            item
        })
    }

    /// Waits until [`read_next`](Self::read_next) may return an item or an error. Cancel-safe.
    pub(super) async fn wait_for_change(&mut self) {
        if self.has_more() {
            return tokio::task::coop::consume_budget().await;
        }
        match self.recheck_at {
            None => _ = self.changed.changed().await,
            Some(recheck_at) => tokio::select! {
                _ = self.changed.changed() => {}
                () = sleep_until(recheck_at) => {}
            },
        }
    }

    /// Checks that the event still exists in a compatible form, and runs its guard if that is due.
    pub(super) async fn check_access(&mut self) -> Result<(), ReadError> {
        let subscriber = &mut self.subscriber;
        let definition = subscriber
            .topic
            .get_definition()
            .map_err(ReadError::Terminated)?;
        if !Arc::ptr_eq(&definition, &subscriber.definition) {
            if !definition.is_compatible_with(&subscriber.definition) {
                return Err(ReadError::Terminated(error::schema_changed(
                    "payloadSchema",
                )));
            }
            definition
                .check_principal(subscriber.principal.as_ref())
                .map_err(ReadError::Terminated)?;
            subscriber.arguments = (definition.decode_arguments)(None, &subscriber.arguments_json)
                .map_err(ReadError::Terminated)?;
            subscriber.definition = definition;
            self.recheck_at = Some(Instant::now());
        }
        if self
            .recheck_at
            .is_some_and(|recheck_at| recheck_at <= Instant::now())
        {
            let is_allowed = subscriber
                .definition
                .run_guard(subscriber.principal.as_ref(), &subscriber.arguments);
            if !is_allowed.await.map_err(ReadError::Transient)? {
                return Err(ReadError::Terminated(error::forbidden(
                    "access to this event has been revoked",
                )));
            }
            self.schedule_recheck();
        }
        Ok(())
    }

    fn schedule_recheck(&mut self) {
        let Subscriber {
            runtime,
            definition,
            ..
        } = &self.subscriber;
        let recheck_at = || Instant::now().checked_add(runtime.settings.recheck_interval);
        self.recheck_at = definition.is_guarded().then(recheck_at).flatten();
    }

    /// Moves past the next buffered entry, or past the gap before it.
    fn advance(&mut self) -> Option<Item> {
        let start = self.position;
        self.position = self.batch.entries.front()?.previous_position();
        if self.position != start {
            return Some(Item::Gap(start));
        }
        let entry = self.batch.entries.pop_front()?;
        self.position = entry.position;
        let Subscriber {
            definition,
            arguments,
            principal,
            ..
        } = &self.subscriber;
        let payload = match definition.apply_filter(&entry, arguments, principal.as_ref()) {
            Ok(selected) => match selected? {
                Selected::EmittedData => None,
                Selected::Payload(payload) => Some(payload),
            },
            Err(error) => {
                tracing::error!(event = definition.name, %error, "cannot deliver an event");
                return Some(Item::Gap(start));
            }
        };
        Some(Item::Event(MatchedEvent { entry, payload }))
    }

    /// Returns false if the position is not in the cache, or the memory is not immediately available.
    fn load_from_cache(&mut self) -> bool {
        let Subscriber {
            runtime,
            topic,
            quota_key,
            ..
        } = &self.subscriber;
        self.batch_reservation = None;
        let Some(batch) = topic.log.read_cache(self.position) else {
            return false;
        };
        if batch.bytes >= MIN_RESERVED_BATCH_BYTES {
            match runtime
                .budget
                .try_reserve(*quota_key, batch.bytes * COPIES_PER_EVENT)
            {
                Ok(reservation) => self.batch_reservation = Some(reservation),
                Err(_) => return false,
            }
        }
        self.batch = batch;
        true
    }

    /// Returns whether the store has lost the position. The reader then moves to the head.
    async fn load_from_store(&mut self) -> Result<bool, RpcError> {
        let Subscriber {
            runtime,
            topic,
            quota_key,
            ..
        } = &self.subscriber;
        self.batch_reservation = None;
        // The reservation precedes the read, so that a reader buffers nothing while it waits.
        let reservation = runtime
            .budget
            .reserve(*quota_key, MAX_BATCH_BYTES * COPIES_PER_EVENT);
        let mut reservation = reservation.await.map_err(error::out_of_memory)?;
        let batch = topic.log.read_store(&*runtime.store, self.position).await;
        let Some(batch) = batch.map_err(error::store_failed)? else {
            self.position = self.get_head().await?;
            self.batch = Batch::default();
            return Ok(true);
        };
        reservation.resize(batch.bytes * COPIES_PER_EVENT);
        (self.batch, self.batch_reservation) = (batch, Some(reservation));
        Ok(false)
    }

    async fn get_head(&self) -> Result<Position, RpcError> {
        let Subscriber { runtime, topic, .. } = &self.subscriber;
        let head = topic
            .log
            .get_head(&*runtime.store, runtime.settings.retention);
        head.await.map_err(error::store_failed)
    }
}
