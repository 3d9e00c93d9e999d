//! Requests that have been sent upstream and have no result yet, running or suspended.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::StreamExt;
use mcp_sdk::CallError;
use mcp_sdk::client::{RawEvent, RawEvents};
use mcp_sdk::message::{Message, Payload};
use mcp_sdk::server::{MemoryReservation, QuotaKey};
use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::connection::Connection;
use super::inbox::{AssignedRequest, CallReceiver, InboxMessage};

/// How long a call waits for a caller that was sent `input_required`.
const SUSPENSION_TIMEOUT: Duration = Duration::from_secs(15 * 60);
const MAX_SUSPENDED_CALLS: usize = 10_000;
/// A client ignores its server's requests while 1,024 are unanswered, so abandoned calls must
/// leave capacity for new ones.
const MAX_SUSPENDED_CALLS_PER_CONNECTION: usize = 256;

pub(super) enum UpstreamEvent {
    Notification(Message),
    InputRequest(AssignedRequest),
    Result(Result<Payload, CallError>),
}

/// Dropping it cancels the request.
pub(super) struct PendingRequest {
    events: RawEvents,
    receiver: Option<CallReceiver>,
    /// Held back until the notifications that arrived before it have been returned.
    result: Option<Result<Payload, CallError>>,
    pub(super) connection: Arc<Connection>,
}

impl PendingRequest {
    pub(super) fn new(connection: Arc<Connection>, events: RawEvents) -> Self {
        Self {
            events,
            receiver: Some(connection.inbox.register_call()),
            result: None,
            connection,
        }
    }

    /// Cancel-safe.
    pub(super) async fn next_event(&mut self) -> UpstreamEvent {
        loop {
            let Some(receiver) = &mut self.receiver else {
                return UpstreamEvent::Result(Err(CallError::Cancelled));
            };
            if let Some(result) = self.result.take() {
                let Some(notification) = receiver.take_notification() else {
                    self.receiver = None;
                    return UpstreamEvent::Result(result);
                };
                self.result = Some(result);
                return UpstreamEvent::Notification(notification);
            }
            let event = tokio::select! {
                biased;
                message = receiver.receive() => return match message {
                    InboxMessage::Notification(notification) => UpstreamEvent::Notification(notification),
                    InboxMessage::Request(request) => UpstreamEvent::InputRequest(request),
                },
                event = self.events.next() => event.unwrap_or(Err(CallError::Cancelled)),
            };
            self.result = Some(match event {
                Ok(RawEvent::Notification(notification)) => {
                    return UpstreamEvent::Notification(notification);
                }
                Ok(RawEvent::Question(request)) => match receiver.accept_request(request) {
                    Some(request) => return UpstreamEvent::InputRequest(request),
                    None => continue,
                },
                Ok(RawEvent::Result(result)) => Ok(result),
                Ok(_) => continue,
                Err(error) => Err(error),
            });
            receiver.is_complete = matches!(self.result, Some(Ok(_) | Err(CallError::Rpc(_))));
        }
    }

    pub(super) fn has_result(&self) -> bool {
        self.result.is_some()
    }

    fn set_suspended(&self, is_suspended: bool) {
        if let Some(receiver) = &self.receiver {
            receiver.set_suspended(is_suspended);
        }
    }
}

/// A stateless caller's call to a session-based upstream, which spans several input rounds.
pub(super) struct MultiRoundCall {
    pub(super) request: PendingRequest,
    /// By their keys in `inputRequests`.
    pub(super) input_requests: BTreeMap<String, AssignedRequest>,
    pub(super) input_request_count: usize,
}

struct SuspendedCall {
    call: MultiRoundCall,
    suspended_at: Instant,
    _reservation: MemoryReservation,
    _expiry: AbortOnDropHandle<()>,
}

impl SuspendedCall {
    fn connection(&self) -> &Arc<Connection> {
        &self.call.request.connection
    }
}

/// The suspended calls on one connection.
pub(super) struct SuspendedGroup {
    pub(super) connection: Weak<Connection>,
    pub(super) call_count: usize,
    pub(super) last_suspended_at: Instant,
}

/// The calls that wait for their callers' next round.
pub(super) struct SuspendedCalls {
    calls: Arc<Mutex<HashMap<u64, SuspendedCall>>>,
    /// It starts at a random value, so that state from another replica or run matches no call.
    next_id: AtomicU64,
}

impl SuspendedCalls {
    pub(super) fn new() -> Self {
        Self {
            calls: Arc::default(),
            next_id: AtomicU64::new(fastrand::u64(..)),
        }
    }

    /// Stores `call` and returns its id. At a limit, the oldest call of the same connection, or of
    /// the caller that has the most, is cancelled.
    pub(super) fn suspend(&self, call: MultiRoundCall, reservation: MemoryReservation) -> u64 {
        call.request.set_suspended(true);
        let mut calls = self.calls.lock();
        if let Some(id) = select_eviction(&calls, &call.request.connection) {
            calls.remove(&id);
        }
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let weak_calls = Arc::downgrade(&self.calls);
        let expiry = tokio::spawn(async move {
            tokio::time::sleep(SUSPENSION_TIMEOUT).await;
            if let Some(calls) = weak_calls.upgrade() {
                calls.lock().remove(&id);
            }
        });
        let suspended = SuspendedCall {
            call,
            suspended_at: Instant::now(),
            _reservation: reservation,
            _expiry: AbortOnDropHandle::new(expiry),
        };
        calls.insert(id, suspended);
        id
    }

    pub(super) fn resume(&self, id: u64) -> Option<MultiRoundCall> {
        let call = self.calls.lock().remove(&id)?.call;
        call.request.set_suspended(false);
        Some(call)
    }

    /// The keys are the addresses of the connections.
    pub(super) fn group_by_connection(&self) -> HashMap<*const Connection, SuspendedGroup> {
        let mut groups = HashMap::new();
        for call in self.calls.lock().values() {
            let group = groups.entry(Arc::as_ptr(call.connection()));
            let group = group.or_insert_with(|| SuspendedGroup {
                connection: Arc::downgrade(call.connection()),
                call_count: 0,
                last_suspended_at: call.suspended_at,
            });
            group.call_count += 1;
            group.last_suspended_at = group.last_suspended_at.max(call.suspended_at);
        }
        groups
    }

    pub(super) fn cancel_on_connection(&self, connection: &Arc<Connection>) {
        (self.calls.lock()).retain(|_, call| !Arc::ptr_eq(call.connection(), connection));
    }
}

/// Returns the call to cancel before another is suspended on `connection`, if a limit is reached.
fn select_eviction(
    calls: &HashMap<u64, SuspendedCall>,
    connection: &Arc<Connection>,
) -> Option<u64> {
    let get_age_rank = |(id, call): &(&u64, &SuspendedCall)| (call.suspended_at, **id);
    let same_connection = calls
        .iter()
        .filter(|(_, call)| Arc::ptr_eq(call.connection(), connection));
    if Arc::strong_count(connection) > MAX_SUSPENDED_CALLS_PER_CONNECTION
        && same_connection.clone().count() >= MAX_SUSPENDED_CALLS_PER_CONNECTION
    {
        return same_connection.min_by_key(get_age_rank).map(|(id, _)| *id);
    }
    if calls.len() < MAX_SUSPENDED_CALLS {
        return None;
    }
    let get_owner = |call: &SuspendedCall| call.connection().inbox.caller.quota_key;
    let mut counts = HashMap::<QuotaKey, usize>::new();
    for call in calls.values() {
        *counts.entry(get_owner(call)).or_default() += 1;
    }
    let max_count = counts.values().copied().max()?;
    let of_largest_owners = calls
        .iter()
        .filter(|(_, call)| counts[&get_owner(call)] == max_count);
    of_largest_owners
        .min_by_key(get_age_rank)
        .map(|(id, _)| *id)
}
