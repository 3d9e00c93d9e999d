//! A request's future while it runs, in an exchange, a suspension or a task.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::{Context as TaskContext, Poll};

use mcp_types::RpcError;

use super::observe;
use super::state::lifecycle::Permit;
use crate::handler::call::control::{Flag, Stop};
use crate::handler::context::Context;
use crate::handler::endpoint::CallFuture;
use crate::handler::outcome::Outcome;
use crate::telemetry::Observation;

/// A request's future, with the span and the permit that cover it. It includes the middleware.
pub(crate) struct RunningCall {
    /// The root context.
    pub(crate) cx: Context,
    future: Option<CallFuture>,
    observation: Observation,
    /// Makes a drain wait for the call.
    permit: Option<Permit>,
}

impl RunningCall {
    pub(crate) fn new(
        cx: Context,
        future: CallFuture,
        mut permit: Option<Permit>,
        observation: Observation,
    ) -> Self {
        cx.slot().hold(permit.as_mut().and_then(Permit::take_slot));
        Self {
            cx,
            future: Some(future),
            observation,
            permit,
        }
    }

    /// Resolves to `None` if the call was cancelled.
    pub(crate) fn poll(&mut self, task: &mut TaskContext<'_>) -> Poll<Option<Outcome>> {
        let to_outcome = |stop: &Stop| match stop {
            Stop::Cancelled => None,
            Stop::Failed(error) => Some(Outcome::from(error.clone())),
        };
        let entered = self.observation.span().map(tracing::Span::enter);
        let control = self.cx.control();
        control.unregister();
        let outcome = match (control.stop_reason(), &mut self.future) {
            (Some(stop), _) => to_outcome(stop),
            (None, None) => None,
            (None, Some(future)) => {
                match catch_unwind(AssertUnwindSafe(|| future.as_mut().poll(task))) {
                    Ok(Poll::Ready(outcome)) => Some(outcome),
                    Err(panic) => Some(report_panic(&self.cx, &*panic).into()),
                    Ok(Poll::Pending) => {
                        control.register(task.waker());
                        if control.is_raised(Flag::PermitReleased) {
                            self.permit = None;
                        }
                        let Some(stop) = control.stop_reason() else {
                            return Poll::Pending;
                        };
                        to_outcome(stop)
                    }
                }
            }
        };
        self.future = None;
        drop(entered);
        if control.is_raised(Flag::TimedOut) {
            control.stop(Stop::Cancelled);
        }
        if let Some(outcome) = &outcome {
            self.end_span(outcome);
        }
        Poll::Ready(outcome)
    }

    pub(crate) fn end_span(&mut self, outcome: &Outcome) {
        if self.observation.is_active() {
            observe::apply_resolved_name(&mut self.observation, &self.cx);
            self.observation.end(observe::outcome_to_status(outcome));
        }
    }
}

impl Drop for RunningCall {
    fn drop(&mut self) {
        let state = self.cx.call_state();
        state.outbox.close();
        if self.future.is_some() {
            state.control.stop(Stop::Cancelled);
        }
        state.slot.end_future();
        if self.observation.is_active() {
            observe::apply_resolved_name(&mut self.observation, &self.cx);
        }
    }
}

/// Logs a panic, and returns an error without its message, which may contain secrets.
pub(crate) fn report_panic(cx: &Context, panic: &(dyn Any + Send)) -> RpcError {
    let message = (panic.downcast_ref::<&str>().copied())
        .or(panic.downcast_ref::<String>().map(String::as_str));
    tracing::error!(
        method = cx.method(),
        name = cx.name(),
        panic = message,
        "a handler panicked"
    );
    RpcError::internal("the handler failed unexpectedly; the server's log has the cause")
}

pub(crate) fn shutdown_stop() -> Stop {
    Stop::Failed(RpcError::internal(
        "the server shut down before the call ended (`Limits::drain_time`)",
    ))
}
