//! A handler's view of the request that it serves.

use std::fmt;
use std::sync::{Arc, Weak};

use futures_util::future::BoxFuture;
use http::{Extensions, HeaderMap};
use mcp_types::{ClientCapabilities, Implementation, ProtocolVersion, RequestId, RpcError};
use parking_lot::MutexGuard;
use serde::de::DeserializeOwned;

use super::call::CallState;
use super::call::control::{Control, Flag, Stop};
use super::call::input_requests::InputRequests;
use super::call::outbox::Outbox;
use super::call::progress::Progress;
use super::call::slot::SlotHolder;
use super::caller::Caller;
use super::descriptor::Descriptor;
use super::listing::Listing;
use super::outcome::Replier;
use super::state::State;
use crate::limits::Limits;
use crate::middleware::Destination;
use crate::runtime;
use mcp_auth::Principal;
use mcp_protocol::envelope::Request;
use mcp_protocol::json::find_member;
use mcp_protocol::keys;
use mcp_protocol::message::{Message, Payload};
use mcp_protocol::revision::Revision;
use mcp_store::budget::{Budget, MemoryBudget, Preempt, QuotaKey};

/// What all calls of one server share.
#[derive(Default)]
pub(crate) struct Environment {
    /// Values that can be injected, by type.
    pub(crate) shared: Extensions,
    pub(crate) limits: Limits,
    pub(crate) budget: Arc<Budget>,
    pub(crate) strict: bool,
    pub(crate) allows_unknown_arguments: bool,
    /// Callers get an error's causes after its text.
    pub(crate) exposes_causes: bool,
    /// `"io.modelcontextprotocol/serverInfo":{..}`, ready for the `_meta` of each result.
    pub(crate) server_info: Vec<u8>,
    /// The index of each mount on the path from the root server. Empty for the root.
    pub(crate) mount_path: Vec<usize>,
}

/// The call that a function is serving. Take it as `&Context`.
///
/// A clone refers to the same call, and can move to another task or thread.
///
/// ```
/// use mcp_sdk::{Context, mcp_tool};
///
/// /// Rebuilds the index.
/// #[mcp_tool]
/// async fn reindex(cx: &Context, shards: u32) {
///     for shard in 1..=shards {
///         cx.progress(shard.into(), f64::from(shards));
///     }
/// }
/// ```
#[derive(Clone)]
pub struct Context(Arc<ContextData>);

struct ContextData {
    environment: Arc<Environment>,
    request: Request,
    caller: Caller,
    descriptor: Option<Arc<Descriptor>>,
    interceptor: Option<Arc<dyn Interceptor>>,
    /// The handler is re-executed, not suspended, when it needs input under 2026-07-28.
    is_replayable: bool,
    scope: Scope,
}

/// A request has one root context. Middleware and mounts derive children from it, each with its own
/// view of the request and the same call state.
#[expect(clippy::large_enum_variant, reason = "a plain call allocates once")]
enum Scope {
    Root(CallState),
    Child {
        parent: Context,
        /// Stopped when this handler is dropped or times out while the request continues.
        control: Control,
    },
}

/// Middleware's access to the messages that are sent to the client from below a context.
pub(crate) trait Interceptor: Send + Sync {
    /// Returns `None` to drop `notification`. `cx` is the context that has this interceptor.
    fn filter_notification(&self, cx: &Context, notification: Message) -> Option<Message>;

    fn intercept_request<'a>(
        &'a self,
        _cx: &'a Context,
        request: Message,
        next: &'a dyn Destination<RpcError, Extensions>,
    ) -> BoxFuture<'a, Result<Payload, RpcError>> {
        next.send(request, Extensions::new())
    }
}

/// What a context is created for.
pub(crate) enum Role {
    /// Dispatch itself, or a method that the server implements.
    Server,
    /// The handler with this descriptor, or the hooks around it.
    Handler {
        descriptor: Arc<Descriptor>,
        is_replayable: bool,
    },
    Middleware(Arc<dyn Interceptor>),
}

impl Preempt for ContextData {
    fn preempt(&self) -> bool {
        let Scope::Root(state) = &self.scope else {
            return false;
        };
        let message = "the call was evicted: its client was disconnected and another call needed its slot (`Limits::concurrent_calls`)";
        let stop = || {
            state
                .control
                .stop(Stop::Failed(RpcError::internal(message)))
        };
        state.slot.preempt(stop)
    }
}

impl Context {
    /// A root context if `parent` is `None`, and otherwise a child that shares its call state.
    #[inline]
    pub(crate) fn new(
        parent: Option<&Self>,
        environment: &Arc<Environment>,
        request: Request,
        caller: Caller,
        role: Role,
    ) -> Self {
        let (descriptor, is_replayable, interceptor) = match role {
            Role::Server => (None, false, None),
            Role::Handler {
                descriptor,
                is_replayable,
            } => (Some(descriptor), is_replayable, None),
            Role::Middleware(interceptor) => (None, false, Some(interceptor)),
        };
        Self(Arc::new(ContextData {
            environment: Arc::clone(environment),
            request,
            caller,
            descriptor,
            interceptor,
            is_replayable,
            scope: match parent {
                None => Scope::Root(CallState::default()),
                Some(parent) => Scope::Child {
                    parent: parent.clone(),
                    control: Control::default(),
                },
            },
        }))
    }

    /// A context that can send nothing to the client: for lookups, filters and session hooks.
    pub(crate) fn without_stream(
        environment: &Arc<Environment>,
        request: Request,
        caller: Caller,
    ) -> Self {
        let cx = Self::new(None, environment, request, caller, Role::Server);
        cx.close_stream();
        cx
    }

    pub(crate) fn close_stream(&self) {
        self.outbox().close();
        self.input_requests().reject_all(&RpcError::invalid_request(
            "only a request's handler or middleware can request input from the client",
        ));
    }

    /// A context without a client, to call a function directly in a test. Progress, logs and
    /// notifications are discarded, and input requests fail as unsupported.
    pub fn detached() -> Self {
        let mut caller = Caller::new(ProtocolVersion::LATEST);
        caller.is_detached = true;
        Self::new(
            None,
            &Arc::default(),
            Request::placeholder(),
            caller,
            Role::Server,
        )
    }

    /// The server's memory budget. Reserve in it what you buffer on behalf of the caller.
    pub fn memory_budget(&self) -> MemoryBudget {
        self.0.environment.budget.memory().clone()
    }

    /// The key of the caller's share of the [memory budget](Self::memory_budget): its principal, or
    /// else its session or connection. `None` if nothing distinguishes it from other callers.
    pub fn quota_key(&self) -> Option<QuotaKey> {
        self.0.caller.quota_key()
    }

    /// Whether the call was cancelled, timed out, or was dropped to be re-executed with input.
    ///
    /// An async function is dropped then. This is for `blocking` functions and spawned work.
    pub fn is_cancelled(&self) -> bool {
        self.control().stop_reason().is_some() || self.is_abandoned()
    }

    /// Resolves once the call [is cancelled](Self::is_cancelled).
    pub async fn cancelled(&self) {
        match &self.0.scope {
            Scope::Root(state) => state.control.wait_for_stop().await,
            Scope::Child { control, .. } => tokio::select! {
                () = control.wait_for_stop() => {}
                () = self.control().wait_for_stop() => {}
            },
        }
    }

    /// Continues as a task, in a tool marked `task(deferred)` whose caller supports tasks.
    /// Otherwise it does nothing. Earlier input requests are sent before the task exists.
    pub async fn start_task(&self) {
        self.control().raise(Flag::TaskRequested);
        runtime::yield_once().await;
    }

    /// Closes the HTTP connection while the call goes on; the client comes back for the rest.
    ///
    /// This frees a connection during a long wait. It does nothing unless the call is in a
    /// 2025-11-25 session on Streamable HTTP, the one revision whose clients expect it.
    pub fn release_connection(&self) {
        if self.protocol_version().primes_streams() {
            self.control().raise(Flag::Release);
        }
    }

    /// The JSON-RPC id of the request that started the call. It is 0 for a notification.
    pub fn request_id(&self) -> &RequestId {
        &self.0.request.id
    }

    /// The method, such as `tools/call`.
    pub fn method(&self) -> &str {
        &self.0.request.method
    }

    /// The name of the tool or prompt, or the URI of the resource. Empty for a list.
    pub fn name(&self) -> &str {
        self.0.request.name.as_deref().unwrap_or_default()
    }

    /// The arguments as JSON text, before coercion and validation.
    pub fn raw_arguments(&self) -> &str {
        self.0.request.arguments()
    }

    /// An entry of the request's `_meta`, if it is there and is a `T`.
    pub fn meta<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        self.0.request.meta(key)
    }

    /// The HTTP headers of the request. Empty on other transports.
    pub fn headers(&self) -> &HeaderMap {
        &self.0.caller.parts.headers
    }

    /// What tower layers put in the HTTP request. [`Server::serve`](crate::Server) adds the peer's
    /// `SocketAddr`.
    pub fn extensions(&self) -> &Extensions {
        &self.0.caller.parts.extensions
    }

    /// The authenticated caller, if there is one.
    pub fn principal(&self) -> Option<&Principal> {
        self.0.caller.principal.as_ref()
    }

    /// The value that the server was given with [`Server::state`](crate::Server::state).
    pub fn state<T: Send + Sync + 'static>(&self) -> Option<&State<T>> {
        self.0.environment.shared.get()
    }

    /// The revision that the caller speaks.
    pub fn protocol_version(&self) -> ProtocolVersion {
        self.0.caller.version
    }

    /// The name and version that the client declares. Nothing verifies them.
    #[inline] // So that only a program which calls it compiles the decoder.
    pub fn client_info(&self) -> Option<Implementation> {
        serde_json::from_str(self.get_declaration("client", keys::CLIENT_INFO)?).ok()
    }

    /// The capabilities that the client declares.
    #[inline]
    pub fn client_capabilities(&self) -> ClientCapabilities {
        serde_json::from_str(self.capabilities()).unwrap_or_default()
    }

    /// The settings with which the client declares the extension `id`, if it does and they are a
    /// `T`. Take them as a [`Payload`](crate::message::Payload) to accept any.
    pub fn client_extension<T: DeserializeOwned>(&self, id: &str) -> Option<T> {
        serde_json::from_str(find_member(
            find_member(self.capabilities(), "extensions")?,
            id,
        )?)
        .ok()
    }

    /// The name of the request in error messages.
    pub(crate) fn label(&self) -> &str {
        match self.descriptor().map(|descriptor| &descriptor.listing) {
            Some(Listing::Method { .. }) => self.method(),
            _ => self.name(),
        }
    }

    /// The JSON text of the capabilities that the client declares.
    pub(crate) fn capabilities(&self) -> &str {
        (self.get_declaration("capabilities", keys::CLIENT_CAPABILITIES)).unwrap_or("{}")
    }

    /// A client's declaration: a member of its session's record, or else an entry of `_meta`.
    fn get_declaration(&self, in_record: &str, in_meta: &str) -> Option<&str> {
        match &self.0.caller.record {
            Some(record) => find_member(str::from_utf8(record).ok()?, in_record),
            None => self.0.request.raw_meta(in_meta),
        }
    }

    /// The request as this context's server sees it: after outer middleware and a mount's renaming.
    pub(crate) fn incoming_request(&self) -> &Request {
        &self.0.request
    }

    pub(crate) fn caller(&self) -> &Caller {
        &self.0.caller
    }

    pub(crate) fn environment(&self) -> &Environment {
        &self.0.environment
    }

    pub(crate) fn is_replayable(&self) -> bool {
        self.0.is_replayable
    }

    pub(crate) fn parent(&self) -> Option<&Self> {
        match &self.0.scope {
            Scope::Root(_) => None,
            Scope::Child { parent, .. } => Some(parent),
        }
    }

    /// This context, and then each parent up to the root.
    pub(super) fn ancestors(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |cx| cx.parent())
    }

    pub(super) fn interceptor(&self) -> Option<&dyn Interceptor> {
        self.0.interceptor.as_deref()
    }

    #[inline]
    pub(crate) fn call_state(&self) -> &CallState {
        let mut cx = self;
        loop {
            match &cx.0.scope {
                Scope::Root(state) => return state,
                Scope::Child { parent, .. } => cx = parent,
            }
        }
    }

    pub(crate) fn control(&self) -> &Control {
        &self.call_state().control
    }

    pub(crate) fn outbox(&self) -> &Outbox {
        &self.call_state().outbox
    }

    pub(crate) fn progress_state(&self) -> &Progress {
        &self.call_state().progress
    }

    pub(crate) fn slot(&self) -> &SlotHolder {
        &self.call_state().slot
    }

    pub(crate) fn input_requests(&self) -> MutexGuard<'_, InputRequests> {
        self.call_state().input_requests.lock()
    }

    /// Releases the request's call slot and its permit, before it acquires those of a stream.
    pub(crate) fn release_permit(&self) {
        self.slot().hold(None);
        self.control().raise(Flag::PermitReleased);
    }

    /// Cancels the work that this context's handler has spawned, while the request continues.
    pub(crate) fn abandon(&self) {
        match &self.0.scope {
            Scope::Root(state) => state.control.raise(Flag::TimedOut),
            Scope::Child { control, .. } => control.stop(Stop::Cancelled),
        }
    }

    pub(super) fn is_abandoned(&self) -> bool {
        matches!(&self.0.scope, Scope::Child { control, .. } if control.stop_reason().is_some())
    }

    /// The id of the request that the client is waiting on: the original, or the latest retry.
    pub(crate) fn current_request_id(&self) -> RequestId {
        match &*self.call_state().retry.lock() {
            Some(retry) => retry.request_id.clone(),
            None => self.request_id().clone(),
        }
    }

    /// The progress token of that request.
    pub(crate) fn progress_token(&self) -> Option<RequestId> {
        if !self.control().is_raised(Flag::Resumed) {
            return self.0.request.progress_token.clone();
        }
        let retry = self.call_state().retry.lock();
        retry.as_ref()?.progress_token.clone()
    }

    /// A handle with which the budget can evict this root context's call.
    pub(crate) fn to_preemptible(&self) -> Weak<dyn Preempt> {
        Arc::downgrade(&self.0) as _
    }

    pub(crate) fn descriptor(&self) -> Option<&Descriptor> {
        self.0.descriptor.as_deref()
    }

    pub(crate) fn replier(&self) -> Replier<'_> {
        Replier {
            id: self.request_id(),
            version: self.protocol_version(),
            server_info: &self.0.environment.server_info,
        }
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("request_id", self.request_id())
            .field("method", &self.method())
            .field("name", &self.name())
            .finish_non_exhaustive()
    }
}
