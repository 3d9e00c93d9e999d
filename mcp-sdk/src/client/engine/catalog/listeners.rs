//! The queues that hold changes for their readers.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use mcp_types::SubscriptionFilter;
use parking_lot::Mutex;

use crate::client::change::{Change, covers};
use crate::client::error::ClientError;

/// The maximum number of distinct unread changes. Beyond it they merge into [`Change::Unknown`].
const MAX_UNREAD: usize = 4096;
/// The same limit for the total length of their URIs.
const MAX_UNREAD_BYTES: usize = 4 << 20;

#[derive(Default)]
pub(crate) struct ChangeQueue(Mutex<UnreadChanges>);

#[derive(Default)]
struct UnreadChanges {
    order: VecDeque<Change>,
    unread: HashSet<Change>,
    bytes: usize,
    ended: bool,
    error: Option<ClientError>,
    reader: Option<Waker>,
}

impl ChangeQueue {
    pub(crate) fn poll(&self, cx: &mut Context<'_>) -> Poll<Option<Result<Change, ClientError>>> {
        let mut state = self.0.lock();
        if let Some(change) = state.order.pop_front() {
            state.unread.remove(&change);
            state.bytes -= size(&change);
            return Poll::Ready(Some(Ok(change)));
        }
        if state.ended {
            return Poll::Ready(state.error.take().map(Err));
        }
        state.reader = Some(cx.waker().clone());
        Poll::Pending
    }

    pub(crate) fn push(&self, mut change: Change) {
        self.update(|state| {
            if state.order.len() >= MAX_UNREAD || state.bytes > MAX_UNREAD_BYTES {
                state.bytes = 0;
                state.order.clear();
                state.unread.clear();
                change = Change::Unknown;
            }
            if state.unread.insert(change.clone()) {
                state.bytes += size(&change);
                state.order.push_back(change);
            }
        });
    }

    pub(crate) fn end(&self, error: Option<ClientError>) {
        self.update(|state| (state.ended, state.error) = (true, error));
    }

    fn update(&self, change: impl FnOnce(&mut UnreadChanges)) {
        let mut state = self.0.lock();
        change(&mut state);
        let reader = state.reader.take();
        drop(state);
        reader.into_iter().for_each(Waker::wake);
    }
}

fn size(change: &Change) -> usize {
    match change {
        Change::Resource(uri) => uri.len(),
        _ => 0,
    }
}

pub(crate) fn uris(filter: &SubscriptionFilter) -> &[String] {
    filter.resource_subscriptions.as_deref().unwrap_or_default()
}

/// The listeners of a session. Its server sends each change once, without naming a subscription.
#[derive(Default)]
pub(crate) struct Listeners(Mutex<Vec<(SubscriptionFilter, Arc<ChangeQueue>)>>);

impl Listeners {
    pub(crate) fn add(&self, filter: SubscriptionFilter, queue: Arc<ChangeQueue>) {
        self.0.lock().push((filter, queue));
    }

    pub(crate) fn remove(&self, queue: &Arc<ChangeQueue>) {
        self.0
            .lock()
            .retain(|(_, other)| !Arc::ptr_eq(other, queue));
    }

    pub(crate) fn is_subscribed_to(&self, uri: &String) -> bool {
        self.0
            .lock()
            .iter()
            .any(|(filter, _)| uris(filter).contains(uri))
    }

    pub(crate) fn broadcast(&self, change: &Change) {
        for (filter, queue) in self.0.lock().iter() {
            let is_subscribed = match change {
                Change::Tools => filter.tools_list_changed == Some(true),
                Change::Prompts => filter.prompts_list_changed == Some(true),
                Change::Resources => filter.resources_list_changed == Some(true),
                Change::Resource(changed) => uris(filter).iter().any(|uri| covers(uri, changed)),
                Change::Unknown => true,
            };
            if is_subscribed {
                queue.push(change.clone());
            }
        }
    }
}
