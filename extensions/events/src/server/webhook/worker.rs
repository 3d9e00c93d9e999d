//! Sends the webhooks of one subscription.
//!
//! A message is pending from when it is read until it is acknowledged, rejected or abandoned. Each
//! has its own retries, so a failing message blocks the cursor but not the messages after it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use mcp_sdk::Principal;
use mcp_sdk::server::QuotaKey;
use mcp_sdk::store::StoreError;
use mcp_sdk::types::RpcError;
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::{Instant, sleep, sleep_until};

use super::record::{IndexEntry, Progress, Record, compute_digest};
use super::sender::{DeliveryOutcome, FailureKind, Sender};
use super::storage::{Snapshot, Storage, Write};
use crate::server::entry::Position;
use crate::server::error::store_failed;
use crate::server::reader::{Item, LogReader, MatchedEvent, ReadError, Subscriber};
use crate::server::registry::{Runtime, Topic};
use crate::{random, timestamp};

/// With this many pending messages, further events stay in the log.
const MAX_PENDING: usize = 64;
/// Bounds the messages that a replica resends after a failover.
const SAVE_INTERVAL: Duration = Duration::from_millis(500);
/// Bounds how long an idle worker can miss a refresh, which may also shorten the lifetime.
const RELOAD_INTERVAL: Duration = Duration::from_secs(30);
const RETRY_DELAY: Duration = Duration::from_secs(1);

/// A worker's latest snapshot, from which its supervisor restores a lost subscription.
pub(super) type SharedSnapshot = Arc<Mutex<Option<Snapshot>>>;

pub(super) struct Worker {
    pub(super) runtime: Arc<Runtime>,
    pub(super) storage: Storage,
    pub(super) sender: Arc<Sender>,
    pub(super) topic: Arc<Topic>,
    pub(super) index_entry: IndexEntry,
    pub(super) snapshot: SharedSnapshot,
}

/// It has no body: a retry reads the event from the log again, so a backlog costs no memory.
struct PendingMessage {
    id: String,
    is_gap: bool,
    /// A subscriber that resumes from this position receives the message again.
    start: Position,
    failure_count: usize,
    due_at: Instant,
}

struct DeliveryState {
    reader: LogReader,
    pending: VecDeque<PendingMessage>,
    progress: Progress,
    snapshot: Snapshot,
    save_at: Instant,
    reload_at: Instant,
}

impl DeliveryState {
    /// The position before the pending messages, ignoring the oldest `acknowledged_count` of them.
    fn get_cursor(&self, acknowledged_count: usize) -> Position {
        self.pending
            .get(acknowledged_count)
            .map_or(self.reader.position(), |message| message.start)
    }

    fn find_due_message(&self) -> Option<usize> {
        let now = Instant::now();
        self.pending
            .iter()
            .position(|message| message.due_at <= now)
    }
}

impl Worker {
    pub(super) async fn run(self) {
        if let Err(error) = self.serve_subscription().await {
            tracing::debug!(subscription = self.index_entry.id, %error, "a store error interrupted a webhook subscription");
        }
    }

    async fn serve_subscription(&self) -> Result<(), StoreError> {
        let (id, read_at) = (&self.index_entry.id, Instant::now());
        if let Some(record) = self.filter_generation(self.storage.get_subscription(id).await?) {
            let snapshot = Snapshot { record, read_at };
            *self.snapshot.lock() = Some(snapshot.clone());
            if let Err(error) = self.deliver_events(snapshot).await {
                self.terminate_subscription(&error).await?;
            }
        }
        *self.snapshot.lock() = None;
        // Frees an expired record before its TTL.
        let delete_expired = |live: Option<Record>| live.map_or(Write::Delete, |_| Write::Nothing);
        self.storage.update_subscription(id, delete_expired).await?;
        self.storage
            .remove_from_index(self.topic.name, &self.index_entry.generation)
            .await
    }

    fn open_reader(&self, record: &Record) -> Result<LogReader, RpcError> {
        let definition = self.topic.get_definition()?;
        let principal = Principal::from(record.principal.clone());
        definition.check_principal(Some(&principal))?;
        let subscriber = Subscriber {
            runtime: Arc::clone(&self.runtime),
            topic: Arc::clone(&self.topic),
            arguments: (definition.decode_arguments)(None, &record.arguments)?,
            definition,
            principal: Some(principal),
            quota_key: Some(QuotaKey::new(&self.index_entry.owner)),
            arguments_json: record.arguments.clone(),
        };
        let position = Position::parse(&record.progress.cursor).unwrap_or_default();
        Ok(LogReader::resume(subscriber, position))
    }

    /// Returns when the subscription expires or is removed. An error terminates it.
    async fn deliver_events(&self, snapshot: Snapshot) -> Result<(), RpcError> {
        let record = &snapshot.record;
        let mut state = DeliveryState {
            reader: self.open_reader(record)?,
            pending: VecDeque::new(),
            progress: record.progress.clone(),
            save_at: Instant::now(),
            reload_at: compute_reload_time(record),
            snapshot,
        };
        loop {
            match self.run_step(&mut state).await {
                Ok(true) => {}
                Ok(false) => return Ok(()),
                Err(ReadError::Terminated(error)) => return Err(error),
                Err(ReadError::Transient(_)) => {
                    state.reader.seek(state.reader.position());
                    sleep(RETRY_DELAY).await;
                }
            }
        }
    }

    /// Makes one delivery attempt, or waits until one may be due. Returns whether the subscription
    /// still exists.
    async fn run_step(&self, state: &mut DeliveryState) -> Result<bool, ReadError> {
        let to_read_error = |error| ReadError::Transient(store_failed(error));
        let has_capacity = state.pending.len() < MAX_PENDING;
        // The index of the message to attempt, and its event if that was just read.
        let (mut due_index, mut new_event) = (state.find_due_message(), None);
        if due_index.is_some() || !has_capacity {
            state.reader.check_access().await?;
        } else if let Some(item) = state.reader.read_next().await? {
            state.pending.push_back(self.create_message(&item));
            due_index = Some(state.pending.len() - 1);
            if let Item::Event(event) = item {
                new_event = Some(event);
            }
        }

        let now = Instant::now();
        // Each attempt reads the record, so that a refresh or an unsubscribe applies immediately.
        if due_index.is_some() || state.reload_at <= now {
            let record = self
                .storage
                .get_or_restore_subscription(&self.index_entry.id, &state.snapshot);
            let Some(record) = self.filter_generation(record.await.map_err(to_read_error)?) else {
                return Ok(false);
            };
            state.reader.set_principal(record.principal.clone().into());
            state.reload_at = compute_reload_time(&record);
            state.snapshot = Snapshot {
                record,
                read_at: now,
            };
            *self.snapshot.lock() = Some(state.snapshot.clone());
        }
        state.progress.cursor = state.get_cursor(0).to_string();
        if state.progress != state.snapshot.record.progress && state.save_at <= now {
            state.save_at = now + SAVE_INTERVAL;
            self.save_progress(state).await.map_err(to_read_error)?;
        }
        if let Some(index) = due_index {
            self.attempt_delivery(state, index, new_event)
                .await
                .map_err(ReadError::Transient)?;
            return Ok(true);
        }

        if !has_capacity {
            state.reader.seek(state.reader.position());
        }
        let save_at = (state.progress != state.snapshot.record.progress).then_some(state.save_at);
        let deadlines = state
            .pending
            .iter()
            .map(|message| message.due_at)
            .chain(save_at);
        let wake_at = deadlines.fold(state.reload_at, Instant::min);
        tokio::select! {
            () = sleep_until(wake_at) => {}
            () = state.reader.wait_for_change(), if has_capacity => {}
        }
        Ok(true)
    }

    /// The id is derived from the log position, so that every replica computes the same one.
    fn create_message(&self, item: &Item) -> PendingMessage {
        let (start, position, prefix) = match item {
            Item::Event(event) => (event.entry.previous_position(), event.entry.position, "msg"),
            Item::Gap(start) => (*start, *start, "msg_gap"),
        };
        let digest = compute_digest(&[&self.index_entry.generation, &position.to_string()]);
        PendingMessage {
            id: format!("{prefix}_{digest}"),
            is_gap: matches!(item, Item::Gap(_)),
            start,
            failure_count: 0,
            due_at: Instant::now(),
        }
    }

    async fn attempt_delivery(
        &self,
        state: &mut DeliveryState,
        index: usize,
        mut event: Option<MatchedEvent>,
    ) -> Result<(), RpcError> {
        if event.is_none() && !state.pending[index].is_gap {
            match state.reader.read_again(state.pending[index].start).await? {
                Some(Item::Event(stored_event)) => event = Some(stored_event),
                // The log no longer has the event, or the filter no longer selects it.
                _ => {
                    self.replace_with_gap(state, index);
                    return Ok(());
                }
            }
        }
        // Acknowledging the oldest message completes everything before the next one.
        let cursor = state.get_cursor(usize::from(index == 0));
        let body = match event {
            Some(event) => event
                .encode_occurrence(self.topic.name, Some(cursor))
                .as_str()
                .to_owned(),
            None => json!({"type": "gap", "cursor": cursor}).to_string(),
        };
        let endpoint = state.snapshot.record.to_endpoint(&self.index_entry.id);
        let failure = match self
            .sender
            .deliver_message(&endpoint, &state.pending[index].id, body)
            .await
        {
            DeliveryOutcome::Acknowledged => {
                state.progress.delivered_at = Some(timestamp::now());
                state.progress.failing = None;
                state.pending.remove(index);
                return Ok(());
            }
            DeliveryOutcome::TooLarge if !state.pending[index].is_gap => {
                self.replace_with_gap(state, index);
                FailureKind::Http4xx
            }
            DeliveryOutcome::Rejected | DeliveryOutcome::TooLarge => {
                state.pending.remove(index);
                FailureKind::Http4xx
            }
            DeliveryOutcome::Failed(failure) => {
                self.schedule_retry(state, index);
                failure
            }
        };
        let failing_since = state
            .progress
            .failing
            .map_or_else(timestamp::now, |(_, since)| since);
        state.progress.failing = Some((failure, failing_since));
        Ok(())
    }

    fn schedule_retry(&self, state: &mut DeliveryState, index: usize) {
        let (message, delays) = (
            &mut state.pending[index],
            &self.sender.settings.retry_delays,
        );
        let delay = match delays.get(message.failure_count) {
            Some(delay) => *delay,
            // A gap is retried for as long as the subscription lasts, or the loss would be silent.
            None if message.is_gap => delays
                .last()
                .map_or(RETRY_DELAY, |last| RETRY_DELAY.max(*last)),
            None => return self.replace_with_gap(state, index),
        };
        message.failure_count += 1;
        message.due_at = Instant::now() + delay.mul_f64(0.9 + fastrand::f64() / 5.0);
    }

    /// Abandons a pending event. One pending gap message covers every abandoned event.
    fn replace_with_gap(&self, state: &mut DeliveryState, index: usize) {
        if state.pending.iter().any(|message| message.is_gap) {
            state.pending.remove(index);
            return;
        }
        tracing::warn!(
            subscription = self.index_entry.id,
            "abandoning a webhook delivery, and reporting a gap"
        );
        state.pending[index] = self.create_message(&Item::Gap(state.pending[index].start));
    }

    async fn terminate_subscription(&self, error: &RpcError) -> Result<(), StoreError> {
        let (id, mut deleted_record) = (&self.index_entry.id, None);
        let deletion = self.storage.update_subscription(id, |record| {
            deleted_record = self.filter_generation(record);
            if deleted_record.is_some() {
                Write::Delete
            } else {
                Write::Nothing
            }
        });
        deletion.await?;
        *self.snapshot.lock() = None;
        let Some(record) = deleted_record else {
            return Ok(());
        };
        let message_id = format!("msg_terminated_{}", random::generate_token());
        let body = json!({"type": "terminated", "error": error}).to_string();
        let mut delays = self.sender.settings.retry_delays.iter();
        while let DeliveryOutcome::Failed(_) = self
            .sender
            .deliver_message(&record.to_endpoint(id), &message_id, body.clone())
            .await
            && let Some(delay) = delays.next()
        {
            sleep(*delay).await;
        }
        Ok(())
    }

    async fn save_progress(&self, state: &mut DeliveryState) -> Result<(), StoreError> {
        let progress = &state.progress;
        let update = self
            .storage
            .update_subscription(&self.index_entry.id, |record| {
                match self.filter_generation(record) {
                    Some(record) => Write::Put(Box::new(Record {
                        progress: progress.clone(),
                        ..record
                    })),
                    None => Write::Nothing,
                }
            });
        match update.await {
            Ok(()) => {}
            // Deliveries continue. A stale cursor only causes duplicates after a failover.
            Err(error) if error.is_full() => return Ok(()),
            Err(error) => return Err(error),
        }
        state.snapshot.record.progress = progress.clone();
        *self.snapshot.lock() = Some(state.snapshot.clone());
        Ok(())
    }

    /// Discards the record of a later subscription with the same id.
    fn filter_generation(&self, record: Option<Record>) -> Option<Record> {
        record.filter(|record| record.generation == self.index_entry.generation)
    }
}

fn compute_reload_time(record: &Record) -> Instant {
    Instant::now() + record.time_to_expiry().min(RELOAD_INTERVAL)
}
