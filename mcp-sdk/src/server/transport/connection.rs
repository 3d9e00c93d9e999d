//! One client on a dedicated connection, with any framing.

use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use crate::handler::caller::get_quota_key;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, Stream, StreamExt};
use http::{Extensions, HeaderMap};
use mcp_types::{RequestId, RpcError};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::identify::{MessageOrigin, SessionSource};
use crate::handler::caller::{Caller, Channel};
use crate::handler::request_error::RequestError;
use crate::runtime;
use crate::server::core::Core;
use crate::server::engine::{batch, dispatch, incoming, notification};
use crate::server::methods::subscription::Subscription;
use crate::server::state::cluster::Signal;
use crate::server::state::lifecycle::Phase;
use crate::server::step::{DispatchResult, Response, Running, Step};
use mcp_auth::Principal;
use mcp_protocol::envelope::{self, Incoming};
use mcp_protocol::method::Method;
use mcp_store::budget::{Budget, CapacityError, MemoryReservation, QuotaKey};

pub(super) enum ReceivedMessage {
    Complete(Vec<u8>),
    /// A message that exceeds `message_bytes`, with its id if that could be found.
    TooLong(Option<RequestId>),
    /// A partially received message that does not fit in the memory budget.
    CapacityExceeded(Option<RequestId>, CapacityError),
}

pub(super) struct Connection {
    core: Arc<Core>,
    channel: Channel,
    origin: MessageOrigin,
    output: OutputQueue,
    tasks: JoinSet<()>,
}

impl Drop for Connection {
    /// The session ends with the connection, for any holder of a `Session`.
    fn drop(&mut self) {
        if let (Some(hooks), Ok(runtime)) = (self.end_session(), Handle::try_current()) {
            runtime.spawn(hooks);
        }
        self.core.cluster.deliver(&self.channel.id, &Signal::Ended);
    }
}

impl Connection {
    pub(super) fn new(
        core: Arc<Core>,
        principal: Option<Principal>,
        extensions: Extensions,
    ) -> (Self, mpsc::Receiver<Bytes>) {
        let (sender, queue) = mpsc::channel(16);
        let channel = Channel {
            id: mcp_protocol::random::generate_id().into(),
            local: Some(Arc::default()),
        };
        let quota_key =
            (principal.as_ref()).map_or_else(|| QuotaKey::new(&*channel.id), get_quota_key);
        let output = OutputQueue {
            sender,
            budget: Arc::clone(core.budget()),
            quota_key,
        };
        let origin = MessageOrigin {
            session_source: SessionSource::Connection(channel.clone()),
            principal,
            headers: HeaderMap::new(),
            extensions,
            can_stream: true,
            reservation: None,
        };
        (
            Self {
                core,
                channel,
                origin,
                output,
                tasks: JoinSet::new(),
            },
            queue,
        )
    }

    /// An empty reservation in this connection's share.
    pub(super) fn new_reservation(&self) -> MemoryReservation {
        self.output
            .budget
            .new_reservation(Some(self.output.quota_key))
    }

    /// Returns when `messages` end or the server closes, and the calls have been answered.
    pub(super) async fn read(
        mut self,
        messages: impl Stream<Item = io::Result<ReceivedMessage>>,
    ) -> io::Result<()> {
        let core = Arc::clone(&self.core);
        let (mut messages, mut closing) = (
            pin!(messages),
            pin!(core.live.lifecycle().wait_for_phase(Phase::Closing)),
        );
        loop {
            tokio::select! {
                message = messages.next() => match message.transpose()? {
                    Some(ReceivedMessage::Complete(bytes)) => self.receive(bytes).await,
                    Some(ReceivedMessage::TooLong(id)) => {
                        let request_error = RequestError::malformed(incoming::too_large_error(core.limits()));
                        send_step(&self.output, Step::done(request_error.response(id.as_ref()))).await;
                    }
                    Some(ReceivedMessage::CapacityExceeded(id, reason)) => {
                        send_step(&self.output, Step::done(RequestError::busy(reason).response(id.as_ref()))).await;
                    }
                    None => break,
                },
                Some(_) = self.tasks.join_next() => {}
                () = &mut closing => break,
            }
        }
        core.cluster.deliver(&self.channel.id, &Signal::Ended);
        if timeout(core.limits().drain_time, self.join_all())
            .await
            .is_err()
        {
            core.cluster.deliver(&self.channel.id, &Signal::Shutdown);
            // The stopped calls still write their errors.
            let _ = timeout(Duration::from_secs(1), self.join_all()).await;
        }
        // A stdio server exits when this returns, so the hooks cannot be left to a task.
        if let Some(hooks) = self.end_session() {
            let _ = timeout(core.limits().drain_time, hooks).await;
        }
        Ok(())
    }

    /// Removes the session's record, and returns a future that runs the end hooks, if there are
    /// any.
    fn end_session(&self) -> Option<BoxFuture<'static, ()>> {
        let record = self.channel.local.as_ref()?.lock().take()?;
        #[cfg(feature = "metrics")]
        crate::server::state::session::record_duration(
            Some(record.clone()),
            self.origin.extensions.get().copied().unwrap_or_default(),
        );
        let (hooks, id) = (self.core.session_end_hooks(), Arc::clone(&self.channel.id));
        (!hooks.0.is_empty()).then(|| hooks.run(id, Some(record)).boxed())
    }

    async fn join_all(&mut self) {
        while self.tasks.join_next().await.is_some() {}
    }

    async fn receive(&mut self, bytes: Vec<u8>) {
        let dispatch_result = self.handle(bytes).await;
        let Some(dispatch_result) =
            dispatch_result.unwrap_or_else(|response| Some(DispatchResult::Ready(response)))
        else {
            return;
        };
        let mut running = dispatch_result.into_running();
        // A built-in method takes effect before the next message is read. A handler runs on its own
        // task.
        if let Some(Some(step)) = running
            .call
            .is_none()
            .then(|| running.steps.next().now_or_never())
            .flatten()
            && !send_step(&self.output, step).await
        {
            return;
        }
        self.tasks
            .spawn(runtime::boxed(forward_steps(running, self.output.clone())));
    }

    async fn handle(&mut self, mut bytes: Vec<u8>) -> Result<Option<DispatchResult>, Response> {
        let (mut origin, weight) = (self.origin.clone(), incoming::estimate_bytes(bytes.len()));
        if weight > 0 {
            let reject = |reason| {
                RequestError::busy(reason).response(envelope::find_leading_id(&bytes).as_ref())
            };
            let mut reservation = self.new_reservation();
            if reservation.try_grow_to(weight).is_err() {
                // The text is already in memory, so it is counted during the wait.
                reservation.resize(bytes.len());
                Box::pin(reservation.grow_to(weight))
                    .await
                    .map_err(reject)?;
            }
            origin.reservation = Some(Arc::new(reservation));
            bytes.shrink_to_fit();
        }
        let text = incoming::decode_text(bytes, self.core.limits())?;
        if batch::is_batch(&text) {
            let started = async {
                let caller = origin.identify_batch_sender(&self.core).await?;
                batch::start(&self.core, &text, &caller).await
            }
            .await;
            return Ok(started
                .map_err(|request_error| request_error.response(None))?
                .map(|(running, _)| DispatchResult::Running(running)));
        }
        let request = match incoming::read(text, self.core.limits()) {
            Ok(Incoming::Request(request)) => request,
            // Only a notification has a valid envelope and no id, and it never gets a response.
            Err(malformed)
                if malformed.id.is_none() && malformed.error.code == RpcError::INVALID_PARAMS =>
            {
                return Ok(None);
            }
            Err(malformed) => {
                return Err(
                    RequestError::malformed(malformed.error).response(malformed.id.as_ref())
                );
            }
            Ok(message) => {
                // A notification has no response that could carry the error.
                if let Ok(caller) = origin.identify_sender(&self.core).await
                    && let Err(request_error) =
                        notification::receive(&self.core, &caller, message).await
                {
                    tracing::warn!(error = %request_error.error, "a notification was rejected");
                }
                return Ok(None);
            }
        };
        let reject = |request_error: RequestError| request_error.response(Some(&request.id));
        let caller = origin
            .identify_caller(&self.core, &request)
            .await
            .map_err(reject)?;
        if request.opens_session() {
            self.subscribe_to_changes(&caller).await.map_err(reject)?;
            // Middleware may make this wait, and the next message needs the session.
            let handshake = dispatch::start_request(&self.core, request, caller);
            forward_steps(handshake.into_running(), self.output.clone()).await;
            return Ok(None);
        }
        let changes_session_settings = matches!(
            Method::parse(&request.method),
            Some(Method::SetLogLevel | Method::Subscribe | Method::Unsubscribe | Method::Listen)
        );
        let mut running = dispatch::start_request(&self.core, request, caller).into_running();
        // These are ordered like built-in methods, even though middleware makes them appear as
        // calls.
        running.call.take_if(|_| changes_session_settings);
        Ok(Some(DispatchResult::Running(running)))
    }

    /// In a session, change notifications need no subscription request.
    async fn subscribe_to_changes(&mut self, caller: &Caller) -> Result<(), RequestError> {
        self.core.cluster.join().await?;
        let mut subscription = Subscription::open_for_session(&self.core, caller, None).await?;
        let output = self.output.clone();
        self.tasks.spawn(runtime::boxed(async move {
            while let Some(lines) = subscription.next_lines().await
                && output.send(lines).await
            {}
        }));
        Ok(())
    }
}

/// The queue to the connection's writer. Queued and waiting messages count in the budget.
#[derive(Clone)]
struct OutputQueue {
    sender: mpsc::Sender<Bytes>,
    budget: Arc<Budget>,
    quota_key: QuotaKey,
}

impl OutputQueue {
    /// Returns `false` if the writer has ended.
    async fn send(&self, lines: Vec<u8>) -> bool {
        lines.is_empty() || self.sender.send(self.meter(lines)).await.is_ok()
    }

    fn meter(&self, lines: Vec<u8>) -> Bytes {
        self.budget.meter_bytes(Some(self.quota_key), lines.into())
    }
}

/// Sends a step, and returns whether more follow.
async fn send_step(output: &OutputQueue, step: Step) -> bool {
    let (lines, is_last) = step.into_lines();
    output.send(lines).await && !is_last
}

async fn forward_steps(mut running: Running, output: OutputQueue) {
    // While the budget fills, a call starts only once the queue has capacity for its result. Calls
    // that are pipelined ahead of a slow reader then wait, and lose no result.
    if output.budget.memory().used_bytes() > output.budget.memory().limit_bytes() / 4
        && let Ok(permit) = output.sender.reserve().await
        && let Poll::Ready(step) =
            poll_fn(|task| Poll::Ready(running.steps.poll_next_unpin(task))).await
    {
        let (lines, is_last) = step.map_or((Vec::new(), true), Step::into_lines);
        permit.send(output.meter(lines));
        if is_last {
            return;
        }
    }
    while let Some(step) = running.steps.next().await
        && send_step(&output, step).await
    {}
}
