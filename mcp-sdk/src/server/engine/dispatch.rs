//! Routes a request to the code that serves it, for every transport.
//!
//! A request has one root context, one exchange and one future. Middleware, providers, hooks and
//! mounts are awaits inside that future, so a task or a suspension takes them over too.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures_util::future::BoxFuture;
use http::Extensions;
use mcp_types::RpcError;
use parking_lot::Mutex;

use super::exchange::Exchange;
use super::invoke::{self, Invocation};
use super::{complete, pages, resume};
use crate::handler::call::control::Flag;
use crate::handler::call::input_requests::Delivery;
use crate::handler::caller::Caller;
use crate::handler::context::{Context, Role};
use crate::handler::endpoint::{CallFuture, Endpoint};
use crate::handler::outcome::Outcome;
use crate::handler::params::RetryParams;
use crate::handler::request_error::RequestError;
use crate::middleware::{Destination, Direction};
use crate::server::catalog::middleware::{Forward, NotificationMaps};
use crate::server::catalog::page::ComputedPage;
use crate::server::catalog::registry::List;
use crate::server::catalog::{access, hook};
use crate::server::core::Core;
use crate::server::lookup::{self, Lookup, MountedEntry, ResolvedEntry};
use crate::server::methods::{handshake, listen, logging};
use crate::server::running_call::RunningCall;
use crate::server::state::lifecycle::Permit;
use crate::server::step::DispatchResult;
use crate::server::{observe, tasks};
use crate::telemetry::Observation;
use mcp_protocol::envelope::Request;
use mcp_protocol::message::{Message, Payload};
use mcp_protocol::method::Method;
use mcp_protocol::payload;
use mcp_protocol::revision::Revision;

/// What serves a request on one server.
#[derive(Clone, Copy)]
enum Route {
    /// The tool, prompt, resource or custom method that the request names.
    Entry(List),
    Completion,
    Page(List),
    /// Another method that the server implements.
    BuiltIn(Method),
    /// A core method that this server or revision does not have.
    Fallback,
}

fn select_route(core: &Core, request: &Request, caller: &Caller) -> Route {
    let Some(method) = Method::parse(&request.method) else {
        return Route::Entry(List::Methods);
    };
    let offers = |list| core.offers(list);
    match method {
        Method::CallTool => Route::Entry(List::Tools),
        Method::GetPrompt if offers(List::Prompts) => Route::Entry(List::Prompts),
        Method::ReadResource if offers(List::Resources) => Route::Entry(List::Resources),
        Method::Complete if offers(List::Prompts) || offers(List::Templates) => Route::Completion,
        _ if !method.is_in(caller.version) => Route::Fallback,
        Method::ListTools => Route::Page(List::Tools),
        Method::ListPrompts if offers(List::Prompts) => Route::Page(List::Prompts),
        Method::ListResources if offers(List::Resources) => Route::Page(List::Resources),
        Method::ListTemplates if offers(List::Templates) => Route::Page(List::Templates),
        Method::Subscribe | Method::Unsubscribe if offers(List::Resources) => {
            Route::BuiltIn(method)
        }
        Method::Listen
        | Method::Discover
        | Method::Ping
        | Method::Initialize
        | Method::SetLogLevel
        | Method::GetTask
        | Method::UpdateTask
        | Method::CancelTask => Route::BuiltIn(method),
        _ => Route::Fallback,
    }
}

/// Starts a request. This is the entry point of every transport.
pub(crate) fn start_request(core: &Arc<Core>, request: Request, caller: Caller) -> DispatchResult {
    if request.is_retry
        && let Some(state) = resume::open_state(core, &request, &caller)
    {
        let cx = new_root_context(core, request, caller, Role::Server);
        return start(core, cx, true, |cx| resume::start(core, cx, state));
    }
    let route = select_route(core, &request, &caller);
    let has_middleware = core.middleware.applies_to(&request.method);
    if let (Route::Entry(list), false) = (route, has_middleware)
        && let Some(endpoint) = find_registered(core, list, &request)
    {
        return start_registered(core, list, request, caller, &endpoint);
    }
    start_dispatch(core, route, has_middleware, request, caller)
}

/// Fast path: the root context is the handler's, and the request's future is the handler's too.
fn start_registered(
    core: &Arc<Core>,
    list: List,
    mut request: Request,
    caller: Caller,
    endpoint: &Arc<Endpoint>,
) -> DispatchResult {
    invoke::extract_arguments(&mut request, list, endpoint);
    let cx = new_root_context(core, request, caller, endpoint.to_role());
    // A raw endpoint may match any name that a peer sends.
    let observation = observe::start(cx.incoming_request(), cx.caller(), !endpoint.is_raw);
    let started = Invocation::authorize(core, list, &cx, Some(endpoint)).and_then(|invocation| {
        let permit = invocation.admit()?;
        Ok((invocation.run()?, permit))
    });
    start_exchange(core, cx, observation, started, true)
}

fn start_dispatch(
    core: &Arc<Core>,
    route: Route,
    has_middleware: bool,
    mut request: Request,
    caller: Caller,
) -> DispatchResult {
    lookup::normalize_uri(core, &mut request);
    let role = match has_middleware {
        true => Role::Middleware(Arc::clone(core) as _),
        false => Role::Server,
    };
    let runs_user_code = has_middleware
        || match route {
            Route::BuiltIn(_) => false,
            Route::Page(_) => !core.sources.is_empty(),
            _ => true,
        };
    let cx = new_root_context(core, request, caller, role);
    start(core, cx, runs_user_code, |cx| {
        let permit = match route {
            Route::BuiltIn(Method::Listen) if has_middleware => {
                Some(core.admit_stream(cx.caller())?)
            }
            // Pings, cancellations of tasks and the like are served by a server at capacity too.
            Route::BuiltIn(_) => None,
            Route::Page(_) if !has_middleware => None,
            _ => Some(core.admit_call(cx.caller())?),
        };
        load_first_round_responses(cx);
        let (core, cx) = (Arc::clone(core), cx.clone());
        let future: CallFuture = match route {
            _ if has_middleware => Box::pin(async move { run_middleware(&core, &cx, None).await }),
            Route::Page(list) => Box::pin(async move { serve_page(&core, list, &cx).await }),
            Route::BuiltIn(method) => {
                Box::pin(async move { serve_built_in(&core, method, &cx).await })
            }
            _ => Box::pin(async move {
                let (request, caller) = (cx.incoming_request().clone(), cx.caller().clone());
                route_request(&core, &cx, request, caller, None).await
            }),
        };
        Ok((future, permit))
    })
}

type Started = Result<(CallFuture, Option<Permit>), RequestError>;

/// Starts the span of the request `cx`, and then its future with `create_future`.
fn start(
    core: &Arc<Core>,
    cx: Context,
    runs_user_code: bool,
    create_future: impl FnOnce(&Context) -> Started,
) -> DispatchResult {
    let request = cx.incoming_request();
    let is_known = Observation::is_enabled() && lookup::is_registered(core, request);
    let observation = observe::start(request, cx.caller(), is_known);
    let started = create_future(&cx);
    start_exchange(core, cx, observation, started, runs_user_code)
}

#[inline]
fn start_exchange(
    core: &Arc<Core>,
    cx: Context,
    mut observation: Observation,
    started: Started,
    runs_user_code: bool,
) -> DispatchResult {
    match started {
        Ok((future, permit)) => {
            let function = RunningCall::new(cx, future, permit, observation);
            Exchange::start(Arc::clone(core), function, runs_user_code)
        }
        Err(error) => {
            observation.end(observe::error_to_status(&error));
            DispatchResult::rejected(cx.request_id(), error)
        }
    }
}

fn new_root_context(core: &Core, request: Request, caller: Caller, role: Role) -> Context {
    let cx = Context::new(None, &core.environment, request, caller, role);
    if !cx.protocol_version().has_input_required_results() {
        let replica = Arc::clone(&core.cluster.replica);
        cx.input_requests().delivery = Delivery::Stream { replica };
    }
    cx
}

/// Makes the `inputResponses` of a request without `requestState` available to middleware.
fn load_first_round_responses(cx: &Context) {
    if cx.incoming_request().is_retry
        && let Ok(retry) = RetryParams::decode(cx.incoming_request())
        && retry.state.is_none()
    {
        cx.input_requests().log.responses = retry.answers;
    }
}

fn find_registered(core: &Core, list: List, request: &Request) -> Option<Arc<Endpoint>> {
    let endpoint = (core.live.registry()).find(list, lookup::get_key(list, request)?)?;
    (!endpoint.is_notification()).then_some(endpoint)
}

/// Serves `request` on the mounted server `core`. `entry` is what the outer server's lookup found.
fn dispatch<'a>(
    core: &'a Arc<Core>,
    parent: &'a Context,
    request: Request,
    caller: Caller,
    entry: Option<ResolvedEntry>,
) -> BoxFuture<'a, Outcome> {
    if !core.middleware.applies_to(&request.method) {
        return Box::pin(route_request(core, parent, request, caller, entry));
    }
    let role = Role::Middleware(Arc::clone(core) as _);
    let cx = Context::new(Some(parent), &core.environment, request, caller, role);
    Box::pin(async move { run_middleware(core, &cx, entry).await })
}

async fn run_middleware(core: &Arc<Core>, cx: &Context, entry: Option<ResolvedEntry>) -> Outcome {
    let router = Router::new(core, cx, entry);
    let result = router.run_chain().await;
    match (router.into_unchanged(&result), result) {
        (Some((outcome, _)), _) => outcome,
        (None, Ok(result)) => Outcome(Ok(cx.replier().payload(&result))),
        (None, Err(error)) => error.into(),
    }
}

/// A page of the mounted server `core`, through its middleware.
fn dispatch_list<'a>(
    core: &'a Arc<Core>,
    list: List,
    parent: &'a Context,
    request: Request,
) -> pages::PageFuture<'a> {
    let (caller, role) = (
        parent.caller().clone(),
        Role::Middleware(Arc::clone(core) as _),
    );
    let cx = Context::new(Some(parent), &core.environment, request, caller, role);
    Box::pin(async move {
        let mut router = Router::new(core, &cx, None);
        router.mounted_list = Some(list);
        let result = router.run_chain().await;
        match router.into_unchanged(&result) {
            Some((_, Some(page))) => Ok(page),
            Some((Outcome(Err(error)), _)) => Err(error),
            _ => Ok(ComputedPage::from_payload(list, &result?)),
        }
    })
}

/// An outcome, and the page that it was serialized from if an outer server needs that.
type RoutedOutcome = (Outcome, Option<ComputedPage>);

/// Receives the request from the innermost middleware.
struct Router<'a> {
    core: &'a Arc<Core>,
    cx: &'a Context,
    entry: Option<ResolvedEntry>,
    /// The list whose page an outer server merges into its own.
    mounted_list: Option<List>,
    last_outcome: Mutex<Option<RoutedOutcome>>,
    send_count: AtomicUsize,
}

impl<'a> Router<'a> {
    fn new(core: &'a Arc<Core>, cx: &'a Context, entry: Option<ResolvedEntry>) -> Self {
        Self {
            core,
            cx,
            entry,
            mounted_list: None,
            last_outcome: Mutex::new(None),
            send_count: AtomicUsize::new(0),
        }
    }

    fn run_chain(&self) -> impl Future<Output = Result<Payload, RpcError>> {
        let next = Forward::new(&self.core.middleware, Direction::ToServer, self.cx, self);
        next.run(self.cx.incoming_request().to_message())
    }

    /// The last outcome, if the middleware returned it unchanged as `result`. Its result is already
    /// serialized, and its error has the HTTP status and challenge that an `RpcError` lacks.
    fn into_unchanged(self, result: &Result<Payload, RpcError>) -> Option<RoutedOutcome> {
        let result = result.as_ref().map(Payload::as_str);
        // A 503 would invite a retry, although an earlier send may have run a handler.
        let is_busy = |last: &Outcome| matches!(&last.0, Err(error) if error.is_retryable());
        let is_only_send = self.send_count.into_inner() == 1;
        (self.last_outcome.into_inner())
            .filter(|(last, _)| last.result() == result && (is_only_send || !is_busy(last)))
    }
}

impl Destination<RpcError, Extensions> for Router<'_> {
    fn send(
        &self,
        message: Message,
        mut extensions: Extensions,
    ) -> BoxFuture<'_, Result<Payload, RpcError>> {
        Box::pin(async move {
            let (core, original) = (self.core, self.cx.incoming_request());
            let request = original.with_message(&message)?;
            drop(message);
            let mut caller = self.cx.caller().clone();
            let mapped_cx = extensions.remove::<NotificationMaps>().map(|maps| {
                let (request, role) = (request.clone(), Role::Middleware(Arc::new(maps)));
                Context::new(
                    Some(self.cx),
                    &core.environment,
                    request,
                    caller.clone(),
                    role,
                )
            });
            if !extensions.is_empty() {
                (Arc::make_mut(&mut caller.parts).extensions).extend(extensions);
            }
            let has_same_target =
                request.method == original.method && request.name == original.name;
            let entry = self.entry.clone().filter(|_| has_same_target);
            let parent = mapped_cx.as_ref().unwrap_or(self.cx);
            self.send_count.fetch_add(1, Relaxed);
            let is_page = |list: &List| match select_route(core, &request, &caller) {
                Route::Page(routed_list) => routed_list == *list,
                _ => false,
            };
            let (outcome, page) = match self.mounted_list.filter(is_page) {
                Some(list) => {
                    Box::pin(serve_mounted_page(core, list, parent, request, caller)).await
                }
                None => (
                    route_request(core, parent, request, caller, entry).await,
                    None,
                ),
            };
            let result = match outcome.result() {
                Ok(result) => Ok(payload::from_valid_json(result.to_owned())),
                Err(error) => Err(error.clone()),
            };
            *self.last_outcome.lock() = Some((outcome, page));
            result
        })
    }
}

/// Serves a request that has passed this server's middleware.
async fn route_request(
    core: &Arc<Core>,
    parent: &Context,
    mut request: Request,
    caller: Caller,
    mut entry: Option<ResolvedEntry>,
) -> Outcome {
    let new_context = |request, caller| {
        Context::new(
            Some(parent),
            &core.environment,
            request,
            caller,
            Role::Server,
        )
    };
    let list = match select_route(core, &request, &caller) {
        Route::Entry(list) => list,
        Route::Completion => match complete::find_target(&request) {
            // Middleware may have changed `ref`, so the outer server's lookup does not apply.
            Ok((list, name)) => {
                entry = None;
                // An outer server has set the name, unless middleware has replaced the parameters.
                request.name.get_or_insert(name);
                list
            }
            Err(error) => return error.into(),
        },
        // Boxed, so that a call's future does not include the size of these.
        Route::Page(list) => {
            return Box::pin(serve_page(core, list, &new_context(request, caller))).await;
        }
        Route::BuiltIn(method) => {
            return Box::pin(serve_built_in(core, method, &new_context(request, caller))).await;
        }
        Route::Fallback => return serve_fallback(core, parent, request, caller).await,
    };
    if let (None, Some(key)) = (&entry, lookup::get_key(list, &request)) {
        let registered = core.live.registry().find(list, key);
        entry = match registered {
            Some(endpoint) => Some(ResolvedEntry::Local(endpoint)),
            None => match lookup::find(core, parent, list, key, &request, &caller).await {
                Ok(Lookup::Visible(entry)) => Some(entry),
                Ok(Lookup::Hidden | Lookup::Absent) => None,
                Err(error) => return Outcome(Err(error)),
            },
        };
    }
    let endpoint = match entry.filter(|entry| !entry.endpoint().is_notification()) {
        Some(ResolvedEntry::Mounted(mounted)) => {
            return serve_mounted(core, parent, list, request, caller, *mounted).await;
        }
        Some(ResolvedEntry::Local(endpoint)) => Some(endpoint),
        None if list == List::Methods => {
            return serve_fallback(core, parent, request, caller).await;
        }
        None => None,
    };
    match request.method == Method::Complete.name() {
        true => {
            Box::pin(complete::serve(
                core, parent, list, request, caller, endpoint,
            ))
            .await
        }
        false => invoke::serve(core, parent, list, request, caller, endpoint.as_ref()).await,
    }
}

/// Passes a request to the mounted server that has its entry, inside this server's hooks.
fn serve_mounted<'a>(
    core: &'a Arc<Core>,
    parent: &'a Context,
    list: List,
    request: Request,
    caller: Caller,
    mounted: MountedEntry,
) -> BoxFuture<'a, Outcome> {
    let is_completion = request.method == Method::Complete.name();
    if core.hooks.is_empty() || is_completion || list == List::Methods {
        return dispatch_to_mount(parent.clone(), list, request, caller, mounted);
    }
    Box::pin(async move {
        let endpoint = mounted.entry.endpoint();
        // As for the server's own entries, a hook sees no call that is missing a scope.
        if let Err(error) = access::check_scopes(&endpoint.descriptor, caller.principal.as_ref()) {
            return Outcome(Err(error));
        }
        let role = Role::Handler {
            descriptor: Arc::clone(&endpoint.descriptor),
            is_replayable: false,
        };
        let cx = Context::new(Some(parent), &core.environment, request, caller, role);
        let call_mount = || {
            let (request, caller) = (cx.incoming_request().clone(), cx.caller().clone());
            dispatch_to_mount(cx.clone(), list, request, caller, mounted.clone())
        };
        hook::run_with_hooks(&core.hooks, &cx, &call_mount).await
    })
}

fn dispatch_to_mount(
    parent: Context,
    list: List,
    mut request: Request,
    caller: Caller,
    mounted: MountedEntry,
) -> CallFuture {
    Box::pin(async move {
        if matches!(list, List::Tools | List::Prompts) {
            request.rename(mounted.name);
        }
        let entry = Some(mounted.entry);
        dispatch(&mounted.server, &parent, request, caller, entry).await
    })
}

/// Passes a request for an unknown method to the nearest fallback.
fn serve_fallback<'a>(
    core: &'a Arc<Core>,
    parent: &'a Context,
    request: Request,
    caller: Caller,
) -> BoxFuture<'a, Outcome> {
    Box::pin(async move {
        if let fallback @ Some(_) = core.fallback.as_ref() {
            return invoke::serve(core, parent, List::Methods, request, caller, fallback).await;
        }
        match core.mounts().find(|inner| inner.has_fallback()) {
            Some(inner) => dispatch(inner, parent, request, caller, None).await,
            None => {
                access::unknown_entry_error(List::Methods, &request.method, caller.version).into()
            }
        }
    })
}

async fn serve_page(core: &Core, list: List, cx: &Context) -> Outcome {
    cx.control().raise(Flag::SafeToRepeat);
    Outcome(pages::serve(core, list, cx, dispatch_list).await)
}

/// Serializes a page for the middleware of the mounted server `core`, and keeps its entries.
async fn serve_mounted_page(
    core: &Core,
    list: List,
    parent: &Context,
    request: Request,
    caller: Caller,
) -> RoutedOutcome {
    match pages::compute_page(core, list, parent, request, caller, dispatch_list).await {
        Ok((cx, page)) => (
            Outcome(Ok(pages::write_page(core, list, &cx, &page))),
            Some(page),
        ),
        Err(error) => (Outcome(Err(error)), None),
    }
}

async fn serve_built_in(core: &Arc<Core>, method: Method, cx: &Context) -> Outcome {
    let (request, caller) = (cx.incoming_request(), cx.caller());
    cx.control().raise(Flag::SafeToRepeat);
    // Boxed, so that an open subscription does not keep the memory of the largest of these.
    Outcome(match method {
        Method::Discover => Ok(handshake::discover(core, request, caller)),
        Method::Initialize => Box::pin(handshake::initialize(core, request, caller)).await,
        Method::SetLogLevel => Box::pin(logging::set_level(core, request, caller)).await,
        Method::Subscribe | Method::Unsubscribe => Box::pin(listen::subscribe(core, cx)).await,
        Method::Listen => listen::listen(core, cx).await,
        Method::Ping => Ok(cx.replier().begin(0).finish()),
        _ => Box::pin(tasks::serve(core, request, caller)).await,
    })
}
