//! A ring buffer of recent changes, and the listeners that read it.
//!
//! A listener is only a position in one shared ring, so a slow one holds no memory. One that lags
//! past the ring's start is notified that everything it subscribes to may have changed.

use std::collections::{BTreeSet, VecDeque};
use std::pin::pin;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::handler::observe;
use crate::telemetry::{Peer, SpanStatus};
use mcp_protocol::message::Message;
use mcp_protocol::method::Method;
use mcp_protocol::payload;

const RING_CAPACITY: usize = 4096;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Change {
    Tools,
    Prompts,
    Resources,
    Updated(String),
    /// An extension's list, by the method of its notification.
    Extension(String),
    /// Changes may have been missed.
    Unknown,
}

impl Change {
    /// The notification to `peer`.
    pub(crate) fn to_message(&self, meta: Option<&Value>, peer: Option<&Peer>) -> Message {
        let (method, mut params) = match self {
            Self::Tools | Self::Unknown => (Method::ToolsChanged.name(), json!({})),
            Self::Prompts => (Method::PromptsChanged.name(), json!({})),
            Self::Resources => (Method::ResourcesChanged.name(), json!({})),
            Self::Updated(uri) => (Method::ResourceUpdated.name(), json!({"uri": uri})),
            Self::Extension(method) => (method.as_str(), json!({})),
        };
        if let Some(meta) = meta {
            params["_meta"] = meta.clone();
        }
        let mut message = Message::new(method, payload::from_valid_json(params.to_string()));
        observe::outgoing(peer, &mut message).end(SpanStatus::Ok);
        message
    }
}

/// The changes that a listener subscribes to.
#[derive(Default)]
pub(crate) struct Filter {
    pub(crate) lists: Vec<Change>,
    pub(crate) uris: BTreeSet<String>,
}

pub(crate) struct Changes {
    ring: Mutex<Ring>,
    pushed: Notify,
}

struct Ring {
    /// The number of entries removed from the front.
    dropped_count: usize,
    /// Each change with its id, which is the same on every replica. Never empty.
    entries: VecDeque<(u64, Change)>,
}

impl Default for Changes {
    fn default() -> Self {
        let start = VecDeque::from([(generate_change_id(), Change::Unknown)]);
        Self {
            ring: Mutex::new(Ring {
                dropped_count: 0,
                entries: start,
            }),
            pushed: Notify::new(),
        }
    }
}

pub(crate) fn generate_change_id() -> u64 {
    u64::from_le_bytes(mcp_protocol::random::generate_bytes())
}

impl Changes {
    pub(crate) fn push(&self, id: u64, change: Change) {
        let mut ring = self.ring.lock();
        if ring.entries.len() == RING_CAPACITY {
            ring.entries.pop_front();
            ring.dropped_count += 1;
        }
        ring.entries.push_back((id, change));
        drop(ring);
        self.pushed.notify_waiters();
    }

    /// A listener for the changes after the one with the id `after`, or else from now. Also returns
    /// the id of the change after which it starts.
    pub(crate) fn listen(
        self: &Arc<Self>,
        filter: Arc<Mutex<Filter>>,
        after: Option<u64>,
    ) -> (Listener, u64) {
        let ring = self.ring.lock();
        let after = after
            .or(ring.entries.back().map(|(id, _)| *id))
            .unwrap_or_default();
        let next = ring
            .entries
            .iter()
            .rposition(|(id, _)| *id == after)
            .map(|index| ring.dropped_count + index + 1);
        (
            Listener {
                changes: Arc::clone(self),
                filter,
                next,
            },
            after,
        )
    }
}

pub(crate) struct Listener {
    changes: Arc<Changes>,
    filter: Arc<Mutex<Filter>>,
    /// The position of the next change, or `None` if it is unknown.
    next: Option<usize>,
}

impl Listener {
    /// The next changes that pass the filter. A client can resume from those with an id. It is
    /// cancel safe.
    pub(crate) async fn next(&mut self) -> Vec<(Option<u64>, Change)> {
        let changes = Arc::clone(&self.changes);
        loop {
            let mut pushed = pin!(changes.pushed.notified());
            pushed.as_mut().enable();
            let changes_to_send = self.collect();
            if !changes_to_send.is_empty() {
                return changes_to_send;
            }
            pushed.await;
        }
    }

    fn collect(&mut self) -> Vec<(Option<u64>, Change)> {
        let (ring, filter) = (self.changes.ring.lock(), self.filter.lock());
        let start = self
            .next
            .replace(ring.dropped_count + ring.entries.len())
            .and_then(|next| next.checked_sub(ring.dropped_count));
        let unseen = ring.entries.range(start.unwrap_or_default()..);
        if start.is_none() || unseen.clone().any(|(_, change)| *change == Change::Unknown) {
            let all_subscribed = filter
                .lists
                .iter()
                .cloned()
                .chain(filter.uris.iter().cloned().map(Change::Updated));
            let mut changes_to_send: Vec<_> = all_subscribed.map(|change| (None, change)).collect();
            if let Some(last) = changes_to_send.last_mut() {
                last.0 = ring.entries.back().map(|(id, _)| *id);
            }
            return changes_to_send;
        }
        let matching = unseen.filter(|(_, change)| match change {
            Change::Updated(uri) => filter.uris.contains(uri),
            list => filter.lists.contains(list),
        });
        matching
            .map(|(id, change)| (Some(*id), change.clone()))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filter() -> Arc<Mutex<Filter>> {
        Arc::new(Mutex::new(Filter {
            lists: vec![Change::Tools],
            uris: BTreeSet::from(["a".to_owned()]),
        }))
    }

    #[tokio::test]
    async fn a_listener_resumes_after_the_change_that_it_saw_last() {
        let changes = Arc::new(Changes::default());
        for (id, change) in [
            Change::Tools,
            Change::Prompts,
            Change::Updated("b".into()),
            Change::Updated("a".into()),
        ]
        .into_iter()
        .enumerate()
        {
            changes.push(id as u64, change);
        }
        assert_eq!(
            changes.listen(filter(), Some(0)).0.next().await,
            [(Some(3), Change::Updated("a".into()))]
        );
    }

    #[tokio::test]
    async fn a_lagging_listener_is_notified_of_everything_that_it_subscribes_to() {
        let changes = Arc::new(Changes::default());
        let mut listener = changes.listen(filter(), None).0;
        (0..=RING_CAPACITY as u64).for_each(|id| changes.push(id, Change::Prompts));
        assert_eq!(
            listener.next().await,
            [
                (None, Change::Tools),
                (Some(RING_CAPACITY as u64), Change::Updated("a".into()))
            ]
        );
    }
}
