//! A handler that waits for input under 2026-07-28, where the client sends it in a new request.
//!
//! The handler's future moves to a task on this replica, and stays there until it ends. The sealed
//! request state names the replica, the task's address and the round. A retry, on any replica, pulls
//! the output of the next round from the task (`resume.rs`). Pulls and chunks are numbered, so a
//! signal that is lost or repeated does no harm, and a slow client slows the handler.
//!
//! The task alternates between two states. While *suspended* no client is waiting: the handler is
//! still polled, and it expires or can be evicted. While *attached* one retry receives its output,
//! and dropping that retry cancels it.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use mcp_types::RpcError;
use tokio::sync::{Notify, mpsc};
use tokio::time::{Instant, sleep_until};

use super::execution::{Event, Execution};
use crate::handler::binding::compute_suspension_binding;
use crate::handler::call::RetryIds;
use crate::handler::call::control::Flag;
use crate::handler::outcome::Outcome;
use crate::runtime;
use crate::server::state::cluster::{Chunk, ChunkEnd, Pull, ResumeRequest, Signal};
use crate::server::state::seal::SuspensionState;
use mcp_store::budget::{CallGroup, MemoryReservation, Preempt, QuotaKey};

/// The size of a chunk's text. Redis disconnects a subscriber whose buffer grows too large.
const MAX_CHUNK_BYTES: usize = 256 * 1024;
/// The interval at which a retry that sends no pulls is checked for a dead replica.
const LIVENESS_INTERVAL: Duration = Duration::from_secs(10);
/// Signals beyond this many are dropped. Their senders repeat them.
const COMMAND_QUEUE_LENGTH: usize = 32;

/// Moves `execution` to a task. Returns what `finish_round` makes of the first `input_required`.
pub(super) fn suspend<T>(
    mut execution: Execution,
    finish_round: impl FnOnce(&Execution, Outcome) -> T,
) -> T {
    let (core, cx) = (Arc::clone(&execution.core), execution.cx.clone());
    let address = mcp_protocol::random::generate_id();
    let (sender, commands) = mpsc::channel(COMMAND_QUEUE_LENGTH);
    let watch = core.cluster.watch(address.as_str().into(), move |signal| {
        let command = match signal {
            Signal::Pull(pull) => Command::Pull(pull.clone()),
            Signal::Detach(retry) => Command::Detach(retry.clone()),
            Signal::Shutdown => Command::Shutdown,
            _ => return false,
        };
        let _ = sender.try_send(command);
        true
    });
    let state = RoundState {
        binding: compute_suspension_binding(&core.info.name, cx.incoming_request(), cx.caller()),
        address,
        round: 0,
        expires_at: Instant::now() + core.limits().answer_time,
    };
    let outcome = state.write_input_required(&execution);
    execution.end_span(&outcome);
    let first_round = finish_round(&execution, outcome);
    let mut suspension = Suspension {
        eviction: Some(EvictionGuard::register(&execution)),
        reservation: core.budget().new_reservation(cx.caller().quota_key()),
        execution,
        state,
        commands,
        retry: None,
        final_outcome: None,
        has_finished: false,
    };
    tokio::spawn(runtime::boxed(async move {
        let _watch = watch;
        while suspension.step().await.is_some() {}
    }));
    first_round
}

enum Command {
    Pull(Box<Pull>),
    /// The retry with this address has ended.
    Detach(String),
    Shutdown,
}

/// What the request state of the current round is made from.
struct RoundState {
    binding: String,
    address: String,
    /// Incremented by each retry that resumes the handler, so that its state works once.
    round: u64,
    expires_at: Instant,
}

impl RoundState {
    fn write_input_required(&self, execution: &Execution) -> Outcome {
        let core = &execution.core;
        let state = SuspensionState {
            replica: core.cluster.replica.to_string(),
            address: self.address.clone(),
            round: self.round,
            scopes: execution.cx.input_requests().required_scopes.clone(),
        };
        let lifetime = self.expires_at.saturating_duration_since(Instant::now());
        match core.keys.seal_suspension(&self.binding, &state, lifetime) {
            Ok(sealed) => Outcome(Ok(execution.write_input_required(&sealed))),
            Err(error) => error.into(),
        }
    }
}

/// Offers the call's slot to new calls until it is dropped.
struct EvictionGuard {
    target: Arc<EvictionTarget>,
    _group: Arc<CallGroup>,
}

struct EvictionTarget {
    call: std::sync::Weak<dyn Preempt>,
    evicted: Notify,
}

impl Preempt for EvictionTarget {
    fn preempt(&self) -> bool {
        let is_evicted = self.call.upgrade().is_some_and(|call| call.preempt());
        is_evicted.then(|| self.evicted.notify_one()).is_some()
    }
}

impl EvictionGuard {
    fn register(execution: &Execution) -> Self {
        let target = Arc::new(EvictionTarget {
            call: execution.cx.to_preemptible(),
            evicted: Notify::new(),
        });
        let group = Arc::new(CallGroup::default());
        group.add(Arc::downgrade(&target) as _);
        let quota_key = execution.cx.caller().quota_key();
        (execution.core.budget()).detach_calls(&group, quota_key.unwrap_or(QuotaKey::ANONYMOUS));
        Self {
            target,
            _group: group,
        }
    }
}

/// The latest retry that was accepted.
struct AttachedRetry {
    replica: String,
    address: String,
    /// The unacknowledged output. The first chunk has the number `sequence`.
    chunks: VecDeque<Chunk>,
    sequence: u64,
    /// The retry has pulled `sequence`, and that chunk has not been sent since.
    is_waiting: bool,
    pulled_at: Instant,
    check_at: Instant,
}

impl AttachedRetry {
    fn enqueue(&mut self, mut text: &str, end: ChunkEnd) {
        while text.len() > MAX_CHUNK_BYTES {
            let mut boundaries = (0..=MAX_CHUNK_BYTES).rev();
            let index = boundaries.find(|index| text.is_char_boundary(*index));
            let (head, rest) = text.split_at(index.unwrap_or_default());
            self.chunks.push_back(Chunk {
                text: head.to_owned(),
                end: None,
            });
            text = rest;
        }
        self.chunks.push_back(Chunk {
            text: text.to_owned(),
            end: Some(end),
        });
    }
}

struct Suspension {
    execution: Execution,
    state: RoundState,
    commands: mpsc::Receiver<Command>,
    /// `Some` while suspended.
    eviction: Option<EvictionGuard>,
    /// Kept after its round has ended, until it has received the last chunk.
    retry: Option<AttachedRetry>,
    /// The outcome of a handler that returned while suspended, as at its `timeout`.
    final_outcome: Option<Outcome>,
    has_finished: bool,
    /// Counts the output that is waiting for a retry.
    reservation: MemoryReservation,
}

impl Suspension {
    /// Handles one event. Returns `None` when the task must end, which drops the handler.
    async fn step(&mut self) -> Option<()> {
        let is_suspended = self.eviction.is_some();
        let is_output_sent = (self.retry.as_ref()).is_none_or(|retry| retry.chunks.is_empty());
        let should_poll = !self.has_finished && (is_suspended || is_output_sent);
        let deadline = match &self.retry {
            Some(retry) if !is_suspended => retry.check_at,
            _ => self.state.expires_at,
        };
        let (execution, eviction) = (&mut self.execution, self.eviction.as_ref());
        let next_event = poll_fn(|task| {
            let polled = match should_poll {
                true => execution.poll_event(task, is_suspended),
                false => Poll::Pending,
            };
            let is_unreachable = is_suspended
                && is_output_sent
                && execution.cx.control().is_raised(Flag::ConnectionClosed);
            match is_unreachable {
                true => Poll::Ready(Event::Finished(None)),
                false => polled,
            }
        });
        let evicted = async {
            eviction?.target.evicted.notified().await;
            Some(())
        };
        tokio::select! {
            biased;
            Some(()) = evicted => return None,
            () = sleep_until(deadline) => self.check_deadline(is_suspended).await?,
            command = self.commands.recv() => match command? {
                Command::Pull(pull) => self.handle_pull(*pull).await,
                Command::Detach(address) => self.handle_detach(&address)?,
                // A running handler receives the signal too, and ends with an error for its retry.
                Command::Shutdown => (!is_suspended && !self.has_finished).then_some(())?,
            },
            event = next_event => self.handle_event(event, is_suspended)?,
        }
        self.send_chunk().await;
        // A handler that is always ready must not starve the runtime.
        tokio::task::coop::consume_budget().await;
        Some(())
    }

    async fn check_deadline(&mut self, is_suspended: bool) -> Option<()> {
        let retry = self.retry.as_mut().filter(|_| !is_suspended)?;
        retry.check_at = Instant::now() + LIVENESS_INTERVAL;
        let core = &self.execution.core;
        let is_gone = retry.pulled_at.elapsed() >= core.limits().answer_time.max(LIVENESS_INTERVAL)
            || core.cluster.is_dead(&retry.replica).await.unwrap_or(false);
        (!is_gone).then_some(())
    }

    fn handle_detach(&mut self, address: &str) -> Option<()> {
        let detached = self.retry.take_if(|retry| retry.address == address);
        if detached.is_some() && self.final_outcome.is_none() {
            self.reservation.resize(0);
        }
        // An attached handler has either finished or lost its client.
        (detached.is_none() || self.eviction.is_some()).then_some(())
    }

    async fn handle_pull(&mut self, pull: Pull) {
        let now = Instant::now();
        if let Some(retry) = (self.retry.as_mut()).filter(|retry| retry.address == pull.address) {
            if pull.sequence == retry.sequence + 1 && retry.chunks.pop_front().is_some() {
                retry.sequence += 1;
            }
            retry.is_waiting |= pull.sequence == retry.sequence;
            (retry.pulled_at, retry.check_at) = (now, now + LIVENESS_INTERVAL);
            return;
        }
        let is_current = |request: &ResumeRequest| request.round == self.state.round;
        let Some(request) = (pull.request.filter(is_current)).filter(|_| self.eviction.is_some())
        else {
            let error = RpcError::invalid_params(
                "`requestState` was already used by another retry: a round resumes its call only once",
            );
            let chunk = Chunk {
                text: String::new(),
                end: Some(ChunkEnd::Error(error)),
            };
            let cluster = &self.execution.core.cluster;
            let signal = Signal::Chunk(pull.sequence, chunk);
            let _ = cluster.send(&pull.replica, &pull.address, signal).await;
            return;
        };
        self.retry = Some(AttachedRetry {
            replica: pull.replica,
            address: pull.address,
            chunks: VecDeque::new(),
            sequence: 0,
            is_waiting: true,
            pulled_at: now,
            check_at: now + LIVENESS_INTERVAL,
        });
        self.resume(request);
    }

    fn resume(&mut self, request: ResumeRequest) {
        let cx = self.execution.cx.clone();
        self.eviction = None;
        *cx.call_state().retry.lock() = Some(Box::new(RetryIds {
            request_id: request.id,
            progress_token: request.progress_token,
        }));
        cx.control().raise(Flag::Resumed);
        if request.connection.as_deref() != cx.caller().channel.as_ref().map(|channel| &*channel.id)
        {
            // Acknowledgements arrive only on the original connection. Pulls limit the stream instead.
            cx.progress_state().acknowledge(u64::MAX);
        }
        let mut has_response = false;
        for (key, response) in request.responses {
            has_response |= cx.input_requests().respond(&key, &Ok(response));
        }
        // A retry without a response changes nothing: its state stays valid, and expires on time.
        if has_response {
            self.state.round += 1;
        }
        if let Some(outcome) = self.final_outcome.take() {
            self.end_round(Some(outcome));
        } else if !has_response && cx.input_requests().needs_retry() {
            self.request_input();
        }
    }

    fn handle_event(&mut self, event: Event, is_suspended: bool) -> Option<()> {
        match event {
            // No client is waiting, so notifications have no stream.
            Event::Messages { .. } if is_suspended => {}
            Event::Messages { lines, .. } => self.enqueue(&lines, ChunkEnd::Messages),
            Event::InputRequired => {
                self.state.expires_at = Instant::now() + self.execution.core.limits().answer_time;
                self.request_input();
            }
            Event::Finished(outcome) if is_suspended => {
                let (_, outcome) = self.execution.take_output(outcome?);
                self.reservation
                    .resize(outcome.result().map_or(0, str::len));
                (self.final_outcome, self.has_finished) = (Some(outcome), true);
            }
            Event::Finished(outcome) => {
                self.has_finished = true;
                self.end_round(outcome);
            }
        }
        Some(())
    }

    /// Ends the attached retry with `input_required`, and suspends the handler again.
    fn request_input(&mut self) {
        let outcome = self.state.write_input_required(&self.execution);
        self.end_round(Some(outcome));
        self.eviction = Some(EvictionGuard::register(&self.execution));
    }

    fn end_round(&mut self, outcome: Option<Outcome>) {
        if self.has_finished && !self.execution.cx.input_requests().is_for_task() {
            // The client's next call must find the slot free. A drain still waits for this task.
            self.execution.cx.slot().end_future();
        }
        let Some(outcome) = outcome else {
            return self.enqueue(&[], ChunkEnd::Cancelled);
        };
        let (lines, outcome) = self.execution.take_output(outcome);
        if !lines.is_empty() {
            self.enqueue(&lines, ChunkEnd::Messages);
        }
        match outcome.0 {
            Ok(reply) => {
                let is_error = reply.is_error;
                self.enqueue(reply.result().as_bytes(), ChunkEnd::Result { is_error });
            }
            Err(failure) => self.enqueue(&[], ChunkEnd::Error(failure.error)),
        }
    }

    fn enqueue(&mut self, text: &[u8], end: ChunkEnd) {
        if let Some(retry) = &mut self.retry {
            retry.enqueue(&String::from_utf8_lossy(text), end);
            let queued_bytes = retry.chunks.iter().map(|chunk| chunk.text.len()).sum();
            self.reservation.resize(queued_bytes);
        }
    }

    async fn send_chunk(&mut self) {
        if let Some(retry) = self.retry.as_mut().filter(|retry| retry.is_waiting)
            && let Some(chunk) = retry.chunks.front()
        {
            retry.is_waiting = false;
            let signal = Signal::Chunk(retry.sequence, chunk.clone());
            // If this fails, the retry pulls the chunk again.
            let cluster = &self.execution.core.cluster;
            let _ = cluster.send(&retry.replica, &retry.address, signal).await;
        }
    }
}
