//! One request, as the stream of steps that its transport sends.
//!
//! The transport polls the exchange, usually from the HTTP request's own future. A call that just
//! returns a value therefore needs no task, channel or timer.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context as TaskContext, Poll, ready};

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, Stream};
use mcp_types::RpcError;

use super::execution::{Event, Execution};
use super::suspend;
use crate::handler::call::control::Flag;
use crate::handler::outcome::{Outcome, Reply};
use crate::handler::request_error::{RequestError, RequestErrorKind};
use crate::server::core::Core;
use crate::server::running_call::RunningCall;
use crate::server::step::{DispatchResult, Response, Running, Step};

pub(super) struct Exchange {
    /// `None` once a suspension has taken it over.
    execution: Option<Execution>,
    /// The last step of a suspended call, once other replicas can reach the suspension.
    suspended_step: Option<BoxFuture<'static, Step>>,
    has_sent_messages: bool,
}

impl Exchange {
    pub(super) fn start(
        core: Arc<Core>,
        function: RunningCall,
        runs_user_code: bool,
    ) -> DispatchResult {
        let call = runs_user_code.then(|| function.cx.clone());
        let steps = Box::pin(Self {
            execution: Some(Execution::new(core, function, runs_user_code)),
            suspended_step: None,
            has_sent_messages: false,
        });
        DispatchResult::Running(Running { steps, call })
    }
}

impl Stream for Exchange {
    type Item = Step;

    fn poll_next(self: Pin<&mut Self>, task: &mut TaskContext<'_>) -> Poll<Option<Step>> {
        let this = self.get_mut();
        let Some(execution) = &mut this.execution else {
            return match &mut this.suspended_step {
                Some(step) => step.poll_unpin(task).map(Some),
                None => Poll::Ready(None),
            };
        };
        let outcome = match ready!(execution.poll_event(task, false)) {
            Event::Messages { lines, release } => {
                this.has_sent_messages = true;
                return Poll::Ready(Some(match release {
                    true => Step::Release(lines),
                    false => Step::Messages(lines),
                }));
            }
            Event::Finished(Some(outcome)) => outcome,
            Event::Finished(None) => {
                return Poll::Ready(Some(Step::Done {
                    messages: None,
                    response: None,
                }));
            }
            Event::InputRequired if can_suspend(execution) => {
                this.suspended_step = this.execution.take().map(suspend_execution);
                return Pin::new(this).poll_next(task);
            }
            Event::InputRequired => {
                let outcome = Outcome(end_round_without_suspension(execution));
                execution.end_span(&outcome);
                execution.drop_future();
                outcome
            }
        };
        Poll::Ready(Some(to_last_step(
            execution,
            outcome,
            this.has_sent_messages,
        )))
    }
}

fn to_last_step(execution: &Execution, outcome: Outcome, has_sent_messages: bool) -> Step {
    let (lines, outcome) = execution.take_output(outcome);
    let response = Response::from_result(execution.cx.request_id(), outcome.0);
    // This error has its own HTTP status, which a stream cannot carry.
    let needs_status = !has_sent_messages
        && response.kind == Some(RequestErrorKind::Code(RpcError::MISSING_CAPABILITY));
    let is_stream = !lines.is_empty() || execution.cx.control().is_raised(Flag::StreamOpened);
    Step::Done {
        messages: (is_stream && !needs_status).then_some(lines),
        response: Some(response),
    }
}

fn can_suspend(execution: &Execution) -> bool {
    execution.cx.input_requests().must_suspend && !execution.cx.caller().lacks_shared_store
}

fn suspend_execution(execution: Execution) -> BoxFuture<'static, Step> {
    let cluster = Arc::clone(&execution.core.cluster);
    let step = suspend::suspend(execution, |execution, outcome| {
        to_last_step(execution, outcome, true)
    });
    Box::pin(async move {
        // If the store is down, a retry that reaches this replica still resumes the handler.
        let _ = cluster.join().await;
        step
    })
}

/// The response when the handler is dropped: it is re-executed by the retry, or it cannot continue.
fn end_round_without_suspension(execution: &Execution) -> Result<Reply, RequestError> {
    let (core, cx) = (&execution.core, &execution.cx);
    let requests = cx.input_requests();
    let Some(binding) = (requests.replay_binding.as_ref()).filter(|_| !requests.must_suspend)
    else {
        let name = Some(cx.label()).filter(|name| !name.is_empty());
        let message = format!(
            "`{}` requested input, but a `sessionless` server without a shared store cannot resume it: mark the tool `replay` if it is safe to re-execute, or set `Server::store`",
            name.unwrap_or(cx.method())
        );
        tracing::error!("{message}");
        return Err(RpcError::internal(message).into());
    };
    let state = (core.keys).seal_replay_log(binding, &requests.log, core.limits().answer_time)?;
    drop(requests);
    Ok(execution.write_input_required(&state))
}
