//! A subscription as a typed stream.

use std::collections::{HashSet, VecDeque};
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::SystemTime;

use futures_util::Stream;
use mcp_sdk::CallError;
use mcp_sdk::client::DecodeError;
use serde::de::DeserializeOwned;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::message::{RawOccurrence, Update, UpdateResult};
use crate::timestamp;

/// The number of recent event ids that are kept for deduplication.
const MAX_RECENT_IDS: usize = 4096;

/// An item of a [`Subscription`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Received<P> {
    /// An event.
    Event(Occurrence<P>),
    /// Events may have been missed here, as when a cursor is older than the server's history. The
    /// subscription continues. If necessary, read the current state with a tool.
    Gap,
}

/// One event. Its payload comes from outside, so treat it as you would a tool's result.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Occurrence<P> {
    /// The same each time this event is delivered.
    pub id: String,
    /// When it happened.
    pub timestamp: SystemTime,
    /// The event's data.
    pub payload: P,
}

/// The events of one subscription. See [`Subscribe`](crate::Subscribe).
///
/// It reconnects from its cursor after a transient failure, and drops duplicate events.
/// [`CallError::Decode`] is one event that does not decode as `P`; any other error is the last item.
/// Dropping it ends the subscription.
#[must_use = "dropping a subscription ends it"]
pub struct Subscription<P> {
    updates: mpsc::Receiver<UpdateResult>,
    task: JoinHandle<()>,
    cursor: Option<String>,
    recent_ids: RecentIds,
    payload: PhantomData<fn() -> P>,
}

impl<P> Subscription<P> {
    pub(super) fn new(
        updates: mpsc::Receiver<UpdateResult>,
        task: JoinHandle<()>,
        cursor: Option<String>,
    ) -> Self {
        Self {
            updates,
            task,
            cursor,
            recent_ids: RecentIds::default(),
            payload: PhantomData,
        }
    }

    /// The cursor to [resume](crate::Subscribe::cursor) from without missing an event that this
    /// stream has not yielded. Store it after processing an item. Some events may be redelivered.
    ///
    /// `None` if the server keeps no history of this event.
    pub fn cursor(&self) -> Option<&str> {
        self.cursor.as_deref()
    }

    /// Ends the subscription, and waits until the server has been notified. Dropping it does the same
    /// in the background, which a program that is about to exit may not wait for.
    pub async fn close(self) {
        drop(self.updates);
        _ = self.task.await;
    }
}

impl<P: DeserializeOwned> Stream for Subscription<P> {
    type Item = Result<Received<P>, CallError>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let this = self.get_mut();
        while let Some((update, cursor)) = ready!(this.updates.poll_recv(cx)).transpose()? {
            this.cursor = cursor.or(this.cursor.take());
            return Poll::Ready(Some(match update {
                Update::Event(event) if this.recent_ids.insert(&event.event_id) => {
                    decode_occurrence(event).map(Received::Event)
                }
                Update::Undecodable(error) => Err(error),
                Update::Gap => Ok(Received::Gap),
                Update::Event(_) | Update::Checkpoint => continue,
            }));
        }
        Poll::Ready(None)
    }
}

impl<P> fmt::Debug for Subscription<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscription")
            .field("cursor", &self.cursor)
            .finish_non_exhaustive()
    }
}

fn decode_occurrence<P: DeserializeOwned>(
    event: RawOccurrence,
) -> Result<Occurrence<P>, CallError> {
    let payload = serde_json::from_str(event.data.get())
        .map_err(|error| DecodeError::new(error.to_string()))?;
    let timestamp = timestamp::parse(&event.timestamp)
        .ok_or_else(|| DecodeError::new("an event's `timestamp` is not ISO 8601 with an offset"))?;
    Ok(Occurrence {
        id: event.event_id,
        timestamp,
        payload,
    })
}

/// The latest ids, as hashes, since a server can make an id any length.
#[derive(Default)]
struct RecentIds {
    hasher: RandomState,
    hashes: HashSet<u64>,
    order: VecDeque<u64>,
}

impl RecentIds {
    /// Returns whether `id` is new.
    fn insert(&mut self, id: &str) -> bool {
        let hash = self.hasher.hash_one(id);
        let is_new = self.hashes.insert(hash);
        if is_new {
            self.order.push_back(hash);
        }
        if self.order.len() > MAX_RECENT_IDS
            && let Some(oldest) = self.order.pop_front()
        {
            self.hashes.remove(&oldest);
        }
        is_new
    }
}
