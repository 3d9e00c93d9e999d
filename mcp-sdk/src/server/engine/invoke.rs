//! Authorizes and runs a tool, a prompt, a resource or a custom method of this server.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use mcp_types::RpcError;
use serde_json::Value;

use crate::handler::binding::compute_replay_binding;
use crate::handler::call::control::Flag;
use crate::handler::caller::Caller;
use crate::handler::context::{Context, Role};
use crate::handler::endpoint::{CallFuture, Endpoint, TaskMode};
use crate::handler::outcome::Outcome;
use crate::handler::params::RetryParams;
use crate::handler::request_error::RequestError;
use crate::runtime;
use crate::server::catalog::registry::List;
use crate::server::catalog::{access, hook};
use crate::server::core::Core;
use crate::server::state::lifecycle::{Permit, Phase};
use crate::server::{observe, tasks};
use mcp_protocol::envelope::Request;
use mcp_protocol::revision::Revision;
use mcp_protocol::{header, json, keys};
use mcp_store::budget::{QuotaKey, SlotKind};

/// Serves a request in a child context of `parent`. Without an `endpoint`, rejects it as unknown.
pub(super) async fn serve(
    core: &Arc<Core>,
    parent: &Context,
    list: List,
    mut request: Request,
    caller: Caller,
    endpoint: Option<&Arc<Endpoint>>,
) -> Outcome {
    /// Cancels the handler's spawned work if middleware drops the handler and carries on.
    struct AbandonOnDrop<'a>(Option<&'a Context>);
    impl Drop for AbandonOnDrop<'_> {
        fn drop(&mut self) {
            self.0.inspect(|cx| cx.abandon());
        }
    }
    if let Some(endpoint) = endpoint {
        extract_arguments(&mut request, list, endpoint);
        observe::record_resolved_name(parent, &request, endpoint);
    }
    let role = endpoint.map_or(Role::Server, |endpoint| endpoint.to_role());
    let cx = Context::new(Some(parent), &core.environment, request, caller, role);
    let started = Invocation::authorize(core, list, &cx, endpoint).and_then(|invocation| {
        if invocation.endpoint.is_safe_to_repeat() {
            cx.control().raise(Flag::SafeToRepeat);
        }
        invocation.move_slot_to_task_quota()?;
        invocation.run()
    });
    match started {
        Ok(future) => {
            let mut guard = AbandonOnDrop(Some(&cx));
            let outcome = future.await;
            guard.0 = None;
            outcome
        }
        Err(error) => Outcome(Err(error)),
    }
}

/// Sets the arguments of a resource from its URI, and those of a custom method from its `params`.
pub(super) fn extract_arguments(request: &mut Request, list: List, endpoint: &Endpoint) {
    match list {
        List::Resources => {
            let uri = request.name.as_deref().unwrap_or_default();
            let variables = endpoint.descriptor.variables(uri).unwrap_or_default();
            request.set_arguments(&Value::Object(variables).to_string());
        }
        List::Methods if !endpoint.is_raw || endpoint.subject.is_some() => {
            let mut params = request.to_message().into_params();
            params.remove("_meta");
            if request.is_retry {
                params.remove("inputResponses");
                params.remove("requestState");
            }
            request.name = (endpoint.subject.as_ref()).and_then(|member| params.get(member));
            request.set_arguments(params.as_str());
        }
        _ => {}
    }
}

/// A call that has passed the checks of visibility, scopes, headers and request state.
pub(super) struct Invocation<'a> {
    core: &'a Arc<Core>,
    list: List,
    cx: &'a Context,
    endpoint: &'a Arc<Endpoint>,
    /// `None` unless the endpoint and the caller both support tasks.
    task_mode: Option<TaskMode>,
}

impl<'a> Invocation<'a> {
    pub(super) fn authorize(
        core: &'a Arc<Core>,
        list: List,
        cx: &'a Context,
        endpoint: Option<&'a Arc<Endpoint>>,
    ) -> Result<Self, RequestError> {
        let (request, caller) = (cx.incoming_request(), cx.caller());
        let name = match list {
            List::Methods => &request.method,
            _ => request.required_name()?,
        };
        let endpoint = access::authorize(&core.hooks, list, cx, name, endpoint)?;
        if caller.has_header_params {
            check_headers(cx, endpoint).map_err(RequestError::malformed)?;
        }
        let task_mode = (endpoint.task).filter(|_| tasks::is_supported(request, caller));
        if task_mode.is_none() && endpoint.task.is_some_and(|mode| mode.required) {
            if !caller.version.has_sessions() {
                return Err(tasks::unsupported(caller).into());
            }
            // A session also outlives its connection, so it satisfies `task(required)`.
            caller.channel()?;
        }
        if request.is_retry && caller.version.has_input_required_results() && !endpoint.is_raw {
            load_replay_log(core, cx)?;
        }
        if endpoint.is_long_lived && !caller.can_stream {
            let message = format!("`{name}` needs a client that accepts text/event-stream");
            return Err(RequestError::malformed(RpcError::invalid_request(message)));
        }
        Ok(Self {
            core,
            list,
            cx,
            endpoint,
            task_mode,
        })
    }

    /// Acquires the call's permit. A long-lived method acquires a stream's in [`run`](Self::run).
    pub(super) fn admit(&self) -> Result<Option<Permit>, RequestError> {
        let caller = self.cx.caller();
        match self.task_mode {
            _ if self.endpoint.is_long_lived => Ok(None),
            // A task needs no connection, so all anonymous callers count as one.
            Some(_) => (self.core)
                .admit(SlotKind::Calls, || {
                    caller.quota_key().or(Some(QuotaKey::ANONYMOUS))
                })
                .map(Some),
            None => self.core.admit_call(caller).map(Some),
        }
    }

    /// Dispatch acquires a slot before the lookup, when it does not know that the call is a task.
    fn move_slot_to_task_quota(&self) -> Result<(), RequestError> {
        if self.task_mode.is_some() && self.cx.caller().quota_key().is_none() {
            self.cx.slot().hold(None);
            let slot = self.admit()?.and_then(|mut permit| permit.take_slot());
            self.cx.slot().hold(slot);
        }
        Ok(())
    }

    /// The handler's future, inside the server's hooks.
    pub(super) fn run(self) -> Result<CallFuture, RequestError> {
        let Self {
            core, cx, endpoint, ..
        } = self;
        // Hooks apply to tools, prompts and resources only.
        let has_hooks = !core.hooks.is_empty() && self.list != List::Methods;
        if !has_hooks && !endpoint.is_long_lived && self.task_mode.is_none() {
            return Ok(endpoint.run(cx));
        }
        let (core, endpoint, cx) = (Arc::clone(core), Arc::clone(endpoint), cx.clone());
        if endpoint.is_long_lived {
            cx.release_permit();
            let permit = core.admit_stream(cx.caller())?;
            return Ok(Box::pin(async move {
                let _permit = permit;
                run_until_closing(&core, &cx, &endpoint).await
            }));
        }
        let task_mode = self.task_mode;
        Ok(Box::pin(async move {
            match task_mode {
                Some(mode) if mode.deferred => cx.control().raise(Flag::TaskAllowed),
                Some(_) => wait_until_task(&cx).await,
                None => {}
            }
            hook::run_with_hooks(&core.hooks, &cx, &|| endpoint.run(&cx)).await
        }))
    }
}

/// Yields until the exchange has stored a task and moved the request's future to it.
async fn wait_until_task(cx: &Context) {
    poll_fn(|task| {
        if cx.input_requests().is_for_task() {
            return Poll::Ready(());
        }
        cx.control().raise(Flag::TaskRequired);
        task.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

/// Runs a long-lived method until the server closes or the caller's token expires.
async fn run_until_closing(core: &Core, cx: &Context, endpoint: &Endpoint) -> Outcome {
    tokio::select! {
        biased;
        () = core.live.lifecycle().wait_for_phase(Phase::Closing) => {
            let mut writer = cx.replier().begin(64);
            json::write_value(writer.meta(keys::SUBSCRIPTION_ID), &cx.current_request_id());
            Outcome(Ok(writer.finish()))
        }
        () = runtime::sleep_until(cx.caller().expiry()) => {
            RpcError::invalid_request("the token has expired: send the request again with a new one").into()
        }
        outcome = endpoint.run(cx) => outcome,
    }
}

fn check_headers(cx: &Context, endpoint: &Endpoint) -> Result<(), RpcError> {
    let request = cx.incoming_request();
    if let (Some(_), Some(name)) = (&endpoint.subject, &request.name) {
        header::check_name(cx.headers(), name)?;
    }
    let expected = &endpoint.descriptor.headers;
    header::check_params(cx.headers(), expected, request.sent_arguments())
}

/// Loads a retry's responses, and the log of its earlier rounds if it has state of version 1.
fn load_replay_log(core: &Core, cx: &Context) -> Result<(), RpcError> {
    let RetryParams { mut answers, state } = RetryParams::decode(cx.incoming_request())?;
    let Some(state) = state else {
        cx.input_requests().log.responses.append(&mut answers);
        return Ok(());
    };
    let mut log = (core.keys).open_replay_log(&compute_replay_binding(cx), &state)?;
    for (key, response) in answers {
        if log.request_digests.contains_key(&key) {
            log.responses.entry(key).or_insert(response);
        }
    }
    cx.input_requests().log = log;
    Ok(())
}
