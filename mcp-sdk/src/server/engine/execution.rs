//! Polls a request's future, and reports what it produces. An exchange owns the execution while a
//! client is waiting, and a suspension owns it between rounds.

use std::sync::Arc;
use std::task::{Context as TaskContext, Poll, ready};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use mcp_types::RpcError;

use super::capacity;
use crate::handler::call::control::{Flag, Stop};
use crate::handler::context::Context;
use crate::handler::outcome::{Outcome, Reply};
use crate::server::core::Core;
use crate::server::running_call::{RunningCall, shutdown_stop};
use crate::server::state::cluster::{SessionGuard, Signal, Watch};
use crate::server::tasks;
use mcp_protocol::json;

pub(super) enum Event {
    /// Lines to send. Without any, a stream has been opened. With `release`, the transport should
    /// close the connection after them.
    Messages { lines: Vec<u8>, release: bool },
    /// The round must end with `input_required`.
    InputRequired,
    /// `None` if the request was cancelled.
    Finished(Option<Outcome>),
}

pub(super) struct Execution {
    pub(super) core: Arc<Core>,
    pub(super) cx: Context,
    stage: Stage,
    /// Whether signals can stop the request. Those that the server answers itself need none.
    accepts_signals: bool,
    has_opened_stream: bool,
    registration: Option<(Watch, Option<SessionGuard>)>,
}

enum Stage {
    Running(RunningCall),
    /// The future has moved to a task. This resolves to the response once the task is stored.
    CreatingTask(BoxFuture<'static, Outcome>),
    /// The future was dropped.
    Ended,
}

impl Execution {
    pub(super) fn new(core: Arc<Core>, function: RunningCall, accepts_signals: bool) -> Self {
        let mut execution = Self {
            core,
            cx: function.cx.clone(),
            stage: Stage::Running(function),
            accepts_signals,
            has_opened_stream: false,
            registration: None,
        };
        // On a dedicated connection, a cancellation can arrive before the first poll.
        if execution.cx.caller().has_dedicated_connection() {
            execution.register_for_signals();
        }
        execution
    }

    /// Lets a shutdown, an eviction and the session's later messages reach this call.
    fn register_for_signals(&mut self) {
        if self.registration.is_some() || !self.accepts_signals {
            return;
        }
        let (cx, cluster) = (self.cx.clone(), &self.core.cluster);
        if let Some(call_group) = &cx.caller().call_group {
            call_group.add(cx.to_preemptible());
        }
        let channel = cx.caller().channel.as_ref();
        let session_guard = channel
            .filter(|channel| channel.local.is_none())
            .map(|channel| cluster.hold(Arc::clone(&channel.id), true));
        let address = channel.map_or_else(Arc::default, |channel| Arc::clone(&channel.id));
        let watch = cluster.watch(address, move |signal| apply_signal(&cx, signal));
        self.registration = Some((watch, session_guard));
    }

    /// Polls the future. With `is_suspended`, unanswered input requests are not an event.
    pub(super) fn poll_event(
        &mut self,
        task: &mut TaskContext<'_>,
        is_suspended: bool,
    ) -> Poll<Event> {
        let polled = match &mut self.stage {
            Stage::Running(function) => function.poll(task),
            Stage::CreatingTask(created) => Poll::Ready(Some(ready!(created.poll_unpin(task)))),
            Stage::Ended => Poll::Ready(None),
        };
        if let Poll::Ready(outcome) = polled {
            self.registration = None;
            return Poll::Ready(Event::Finished(outcome));
        }
        let control = self.cx.control();
        // A call that returns at its first poll never gets here, and is spared the registration.
        if !is_suspended && self.cx.input_requests().needs_retry() {
            self.register_for_signals();
            return Poll::Ready(Event::InputRequired);
        }
        let has_opened = control.take(Flag::StreamOpened);
        self.has_opened_stream |= has_opened;
        // The items of an open stream are bound for this connection, which a task does not have.
        let is_deferred = control.take(Flag::TaskRequested)
            && control.is_raised(Flag::TaskAllowed)
            && !self.has_opened_stream;
        if (is_deferred || control.take(Flag::TaskRequired))
            && let Stage::Running(function) = std::mem::replace(&mut self.stage, Stage::Ended)
        {
            self.registration = None;
            let created = tasks::start(Arc::clone(&self.core), function, is_deferred);
            self.stage = Stage::CreatingTask(created.map(Outcome).boxed());
            return self.poll_event(task, is_suspended);
        }
        let (release, lines) = (control.take(Flag::Release), self.cx.outbox().take());
        if let Err(error) = capacity::check_messages(&self.core, &self.cx, &lines) {
            control.stop(Stop::Failed(error));
            return self.poll_event(task, is_suspended);
        }
        self.register_for_signals();
        match lines.is_empty() && !has_opened && !release {
            true => Poll::Pending,
            false => Poll::Ready(Event::Messages { lines, release }),
        }
    }

    /// The unsent messages and the final outcome, or an error if they exceed the memory budget.
    pub(super) fn take_output(&self, outcome: Outcome) -> (Vec<u8>, Outcome) {
        let lines = match self.stage {
            // The outbox belongs to the task now.
            Stage::CreatingTask(_) => Vec::new(),
            _ => self.cx.outbox().take(),
        };
        match capacity::check_messages(&self.core, &self.cx, &lines) {
            Ok(()) => (
                lines,
                capacity::check_outcome(&self.core, &self.cx, outcome),
            ),
            Err(error) => (Vec::new(), error.into()),
        }
    }

    /// Ends the span of the first round. Each retry has its own.
    pub(super) fn end_span(&mut self, outcome: &Outcome) {
        if let Stage::Running(function) = &mut self.stage {
            function.end_span(outcome);
        }
    }

    /// Drops the future, which cancels the work that it spawned.
    pub(super) fn drop_future(&mut self) {
        (self.stage, self.registration) = (Stage::Ended, None);
    }

    /// The `input_required` result with the unanswered requests and `state`.
    pub(super) fn write_input_required(&self, state: &str) -> Reply {
        let mut writer = self.cx.replier().begin(512 + state.len());
        writer.result_type = "input_required";
        (self.cx.input_requests()).write_unanswered(writer.field("inputRequests"));
        json::write_value(writer.field("requestState"), &state);
        writer.finish()
    }
}

/// Applies a signal of the call's session. Returns whether it was addressed to this call.
fn apply_signal(cx: &Context, signal: &Signal) -> bool {
    let control = cx.control();
    match signal {
        Signal::Cancel(id) if *id == cx.current_request_id() => control.stop(Stop::Cancelled),
        Signal::Ack(id, count) if *id == cx.current_request_id() => {
            cx.progress_state().acknowledge(*count);
            control.wake();
        }
        // Elsewhere a request's id is its key, which another call on the connection may have too.
        Signal::ClientResponse(id, response) if cx.input_requests().is_on_stream() => {
            cx.input_requests().respond(id, response);
        }
        Signal::Ended if cx.caller().has_dedicated_connection() => {
            // The input has closed, but the output may still be read, as in `echo .. | server`.
            (cx.input_requests())
                .close(&RpcError::internal("the client has closed the connection"));
            control.raise(Flag::ConnectionClosed);
            if (cx.incoming_request().live).is_some_and(|live| live.window.is_some()) {
                // No acknowledgement can arrive, so the stream would wait forever.
                control.stop(Stop::Cancelled);
            }
        }
        Signal::Ended => control.stop(Stop::Failed(RpcError::invalid_request(
            "the session has ended",
        ))),
        Signal::Lost => {
            let reason = RpcError::internal("the server's store has lost the session");
            cx.input_requests().close(&reason);
        }
        Signal::Shutdown => control.stop(shutdown_stop()),
        _ => return false,
    }
    true
}
