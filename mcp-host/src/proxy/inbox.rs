//! Routes upstream messages that do not identify their call, as on stdio.
//!
//! | Connection | Notification | Request |
//! | --- | --- | --- |
//! | One caller's | Any call that was open when it arrived, else the session | One such call, else the session |
//! | Shared, to a stateless upstream | A log message, if only one call and one principal can be its cause | Rejected |

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use mcp_protocol::method::Method;
use mcp_sdk::AskError;
use mcp_sdk::client::RawQuestion;
use mcp_sdk::message::Message;
use mcp_sdk::server::{MemoryReservation, QuotaKey};
use mcp_sdk::types::RpcError;
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::time::{Instant, timeout};

use super::caller::CallerProfile;
use super::messages::{self, Response};

/// Notifications past this size of queue are dropped, as a server drops its own logs: the reader of
/// a multiplexed stream cannot wait for one call.
const MAX_QUEUED_BYTES: usize = 4 << 20;
const MAX_SESSION_QUEUE_LENGTH: usize = 4096;
/// An upstream may go on logging and requesting input for a call until it sees the cancellation.
const CANCELLATION_GRACE: Duration = Duration::from_secs(2);

enum Responder {
    /// The client attributed the request to a call.
    Attributed(RawQuestion),
    Unattributed(Message, oneshot::Sender<Response>),
}

/// A request from the upstream, such as an elicitation. Dropping it responds with an error.
pub(super) struct InputRequest {
    responder: Responder,
    /// A call that started after the request arrived cannot be its cause, and never receives it.
    newest_call_id: u64,
    _reservation: MemoryReservation,
}

impl InputRequest {
    fn message(&self) -> &Message {
        match &self.responder {
            Responder::Attributed(request) => request.message(),
            Responder::Unattributed(message, _) => message,
        }
    }

    fn respond(self, response: Response) {
        match self.responder {
            Responder::Attributed(request) => request.answer(response),
            Responder::Unattributed(_, sender) => _ = sender.send(response),
        }
    }

    async fn wait_for_cancellation(&mut self) {
        match &mut self.responder {
            Responder::Attributed(request) => request.cancelled().await,
            Responder::Unattributed(_, sender) => sender.closed().await,
        }
    }
}

/// An input request that a call forwards to its caller. Another call of the same caller may be its
/// real cause, so if it is dropped without a response it is assigned again.
pub(super) struct AssignedRequest {
    /// `None` only during `drop`.
    request: Option<InputRequest>,
    inbox: Arc<Inbox>,
}

impl AssignedRequest {
    pub(super) fn message(&self) -> &Message {
        let request = self.request.as_ref();
        request
            .expect("only methods that consume `self` take the request")
            .message()
    }

    pub(super) fn respond(mut self, response: Response) {
        if let Some(request) = self.request.take() {
            request.respond(response);
        }
    }

    /// Resolves when the upstream no longer waits for the response.
    pub(super) async fn wait_for_cancellation(&mut self) {
        if let Some(request) = &mut self.request {
            request.wait_for_cancellation().await;
        }
    }

    /// The call has its result and the upstream still waits for this, so it had another cause.
    pub(super) fn reassign(mut self) {
        if let Some(request) = self.request.take() {
            self.inbox
                .assign_request(&mut self.inbox.state.lock(), request);
        }
    }
}

impl Drop for AssignedRequest {
    fn drop(&mut self) {
        let (Some(mut request), Ok(runtime)) =
            (self.request.take(), tokio::runtime::Handle::try_current())
        else {
            return;
        };
        if self.inbox.is_anonymous() || matches!(request.responder, Responder::Attributed(_)) {
            return;
        }
        let inbox = Arc::clone(&self.inbox);
        // The upstream gets time to cancel the request, so that a user is not prompted again for a
        // call that they cancelled.
        runtime.spawn(async move {
            if timeout(CANCELLATION_GRACE, request.wait_for_cancellation())
                .await
                .is_err()
            {
                let mut state = inbox.state.lock();
                if state.has_call_up_to(request.newest_call_id) {
                    inbox.assign_request(&mut state, request);
                }
            }
        });
    }
}

/// Returns the caller's own error, or the reason why it sent no response.
pub(super) fn convert_ask_error(error: AskError) -> RpcError {
    match error {
        AskError::Failed(error) => error,
        other => RpcError::internal(other.to_string()),
    }
}

struct QueuedNotification {
    message: Message,
    newest_call_id: u64,
    reservation: MemoryReservation,
}

#[derive(Default)]
struct OpenCall {
    /// Its caller has been sent `input_required`, and may never return.
    is_suspended: bool,
    assigned_count: usize,
    requests: VecDeque<InputRequest>,
}

#[derive(Default)]
struct InboxState {
    is_shared: bool,
    /// A caller other than the first has used this shared connection.
    has_multiple_callers: bool,
    calls: BTreeMap<u64, OpenCall>,
    newest_call_id: u64,
    notifications: VecDeque<QueuedNotification>,
    notification_bytes: usize,
    /// Requests that only a suspended call can have caused. The first to resume takes them.
    unassigned: Vec<InputRequest>,
    last_cancelled_at: Option<Instant>,
}

impl InboxState {
    fn has_call_up_to(&self, call_id: u64) -> bool {
        self.calls
            .keys()
            .next()
            .is_some_and(|oldest| *oldest <= call_id)
    }

    fn remove_notification(&mut self, index: usize) -> Option<Message> {
        let notification = self.notifications.remove(index)?;
        self.notification_bytes -= notification.reservation.bytes();
        Some(notification.message)
    }
}

pub(super) struct Inbox {
    pub(super) caller: CallerProfile,
    session_queue: Option<mpsc::Sender<(Message, MemoryReservation)>>,
    state: Mutex<InboxState>,
    changed: Notify,
}

impl Inbox {
    pub(super) fn new(caller: CallerProfile) -> Arc<Self> {
        let session_queue = caller.session.clone().map(|session| {
            let (sender, mut queue) = mpsc::channel(MAX_SESSION_QUEUE_LENGTH);
            tokio::spawn(async move {
                while let Some((notification, _reservation)) = queue.recv().await {
                    let _ = session.notify(notification).await;
                }
            });
            sender
        });
        Arc::new(Self {
            caller,
            session_queue,
            state: Mutex::default(),
            changed: Notify::new(),
        })
    }

    /// Whether the open calls may be those of different anonymous callers.
    fn is_anonymous(&self) -> bool {
        self.caller.quota_key == QuotaKey::ANONYMOUS
    }

    pub(super) fn mark_shared(&self) {
        self.state.lock().is_shared = true;
    }

    pub(super) fn is_shared(&self) -> bool {
        self.state.lock().is_shared
    }

    /// Records a user of a shared connection. A log message may arrive at any time after its call,
    /// so none can be attributed once there have been two.
    pub(super) fn record_caller(&self, quota_key: QuotaKey) {
        if quota_key != self.caller.quota_key {
            self.state.lock().has_multiple_callers = true;
        }
    }

    /// Sends a notification on the standalone stream of the caller's session, if it has one.
    pub(super) fn notify_session(&self, notification: Message) {
        let Some(queue) = &self.session_queue else {
            return;
        };
        let reservation = self
            .caller
            .reserve_memory(messages::estimate_bytes(&notification));
        if reservation
            .is_none_or(|reservation| queue.try_send((notification, reservation)).is_err())
        {
            tracing::debug!("dropping an upstream notification: the session's queue is full");
        }
    }

    pub(super) fn deliver_notification(&self, message: Message) {
        let mut state = self.state.lock();
        if state.is_shared {
            let is_attributable = message.method() == Method::Log.name()
                && !state.has_multiple_callers
                && state.calls.len() == 1
                && (state.last_cancelled_at).is_none_or(|time| time.elapsed() > CANCELLATION_GRACE);
            if !is_attributable {
                return;
            }
        }
        if state.calls.is_empty() {
            return self.notify_session(message);
        }
        if state.notification_bytes < MAX_QUEUED_BYTES
            && let Some(reservation) = self
                .caller
                .reserve_memory(messages::estimate_bytes(&message))
        {
            let newest_call_id = state.newest_call_id;
            state.notification_bytes += reservation.bytes();
            state.notifications.push_back(QueuedNotification {
                message,
                newest_call_id,
                reservation,
            });
            self.changed.notify_waiters();
        }
    }

    /// Routes a request, and returns the future of its response.
    pub(super) fn deliver_request(
        &self,
        message: Message,
    ) -> impl Future<Output = Response> + use<> {
        let (sender, receiver) = oneshot::channel();
        let mut state = self.state.lock();
        if !state.is_shared
            && let Some(_reservation) = self.reserve_request(&message)
        {
            let request = InputRequest {
                responder: Responder::Unattributed(message, sender),
                newest_call_id: state.newest_call_id,
                _reservation,
            };
            self.assign_request(&mut state, request);
        }
        async {
            let dropped = |_| Err(RpcError::internal("the client did not respond"));
            receiver.await.unwrap_or_else(dropped)
        }
    }

    /// The request is copied once on its way to the caller.
    fn reserve_request(&self, message: &Message) -> Option<MemoryReservation> {
        self.caller
            .reserve_memory(2 * messages::estimate_bytes(message))
    }

    /// Chooses the call that has forwarded the fewest requests, and of those the newest. Each
    /// request costs a stateless caller one of its limited input rounds, so a long call must not
    /// collect those of other calls.
    fn assign_request(&self, state: &mut InboxState, mut request: InputRequest) {
        let candidates = state.calls.range_mut(..=request.newest_call_id);
        let active = candidates.filter(|(_, call)| !call.is_suspended);
        if let Some((_, call)) =
            active.min_by_key(|(id, call)| (call.assigned_count, Reverse(**id)))
        {
            call.assigned_count += 1;
            call.requests.push_back(request);
            self.changed.notify_waiters();
        } else if state.has_call_up_to(request.newest_call_id) {
            state.unassigned.push(request);
        } else if let Some(session) = self.caller.session.clone() {
            tokio::spawn(async move {
                let message = request.message().clone();
                tokio::select! {
                    response = session.request(message) => request.respond(response.map_err(convert_ask_error)),
                    () = request.wait_for_cancellation() => {}
                }
            });
        } else {
            request.respond(Err(RpcError::invalid_request(
                "this client has no session, so it accepts requests only during one of its calls",
            )));
        }
    }

    fn assign_requests(
        &self,
        state: &mut InboxState,
        requests: impl IntoIterator<Item = InputRequest>,
    ) {
        for request in requests {
            self.assign_request(state, request);
        }
    }

    /// Registers a call before its request is sent.
    pub(super) fn register_call(self: &Arc<Self>) -> CallReceiver {
        let mut state = self.state.lock();
        state.newest_call_id += 1;
        let call_id = state.newest_call_id;
        if !state.has_multiple_callers {
            state.calls.insert(call_id, OpenCall::default());
        }
        CallReceiver {
            inbox: Arc::clone(self),
            call_id,
            is_complete: false,
        }
    }
}

pub(super) enum InboxMessage {
    Notification(Message),
    Request(AssignedRequest),
}

/// An open call's registration with the inbox.
pub(super) struct CallReceiver {
    inbox: Arc<Inbox>,
    call_id: u64,
    /// The upstream has responded to the call, and so sends nothing more for it.
    pub(super) is_complete: bool,
}

impl CallReceiver {
    pub(super) fn take_notification(&self) -> Option<Message> {
        let mut state = self.inbox.state.lock();
        let is_eligible = |queued: &QueuedNotification| self.call_id <= queued.newest_call_id;
        let index = state.notifications.iter().position(is_eligible)?;
        state.remove_notification(index)
    }

    /// Cancel-safe.
    pub(super) async fn receive(&self) -> InboxMessage {
        loop {
            let changed = self.inbox.changed.notified();
            if let Some(notification) = self.take_notification() {
                return InboxMessage::Notification(notification);
            }
            if let Some(request) = self.take_request() {
                return InboxMessage::Request(self.wrap_request(request));
            }
            changed.await;
        }
    }

    fn take_request(&self) -> Option<InputRequest> {
        let mut state = self.inbox.state.lock();
        state.calls.get_mut(&self.call_id)?.requests.pop_front()
    }

    fn wrap_request(&self, request: InputRequest) -> AssignedRequest {
        AssignedRequest {
            request: Some(request),
            inbox: Arc::clone(&self.inbox),
        }
    }

    /// Accepts a request that the client attributed to this call, if it fits the memory budget.
    pub(super) fn accept_request(&self, request: RawQuestion) -> Option<AssignedRequest> {
        Some(self.wrap_request(InputRequest {
            _reservation: self.inbox.reserve_request(request.message())?,
            responder: Responder::Attributed(request),
            newest_call_id: self.call_id,
        }))
    }

    /// A suspended call is assigned no requests.
    pub(super) fn set_suspended(&self, is_suspended: bool) {
        let mut state = self.inbox.state.lock();
        let Some(call) = state.calls.get_mut(&self.call_id) else {
            return;
        };
        call.is_suspended = is_suspended;
        let mut requests = std::mem::take(&mut call.requests);
        requests.extend(state.unassigned.drain(..));
        self.inbox.assign_requests(&mut state, requests);
    }
}

impl Drop for CallReceiver {
    fn drop(&mut self) {
        let mut state = self.inbox.state.lock();
        let Some(mut call) = state.calls.remove(&self.call_id) else {
            return;
        };
        if !self.is_complete {
            state.last_cancelled_at = Some(Instant::now());
            // An abandoned request must not reach another anonymous caller.
            if self.inbox.is_anonymous() {
                call.requests.clear();
            }
        }
        call.requests.extend(state.unassigned.drain(..));
        self.inbox.assign_requests(&mut state, call.requests);
        while let Some(oldest) = state.notifications.front()
            && !state.has_call_up_to(oldest.newest_call_id)
            && let Some(notification) = state.remove_notification(0)
        {
            self.inbox.notify_session(notification);
        }
    }
}
