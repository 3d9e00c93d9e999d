//! The middleware for requests and notifications that the providers alone cannot route.

use std::sync::Arc;

use futures_util::future::join_all;
use mcp_protocol::list::ListKind;
use mcp_protocol::method::Method;
use mcp_protocol::revision::Revision;
use mcp_protocol::{json, keys};
use mcp_sdk::Context;
use mcp_sdk::message::Message;
use mcp_sdk::server::{Forward, Middleware};
use mcp_sdk::types::RpcError;
use tokio::time::timeout;

use super::forward::forward_request;
use super::handlers::READ_TARGET;
use super::messages::{self, Response};
use super::provider::{ListRequest, Upstreams};
use super::resources::{self, ResourceIndex};
use super::{aliases, handshake, listen, tasks};

const TASKS_PREFIX: &str = "tasks/";

/// Handles the requests that belong to the root server, wherever the proxy is mounted.
pub(super) struct RootRoutes {
    pub(super) upstreams: Upstreams,
    pub(super) declares_all_lists: bool,
}

impl Middleware for RootRoutes {
    fn applies_to(&self, method: &str) -> bool {
        match Method::parse(method) {
            Some(Method::Initialize | Method::Discover | Method::SetLogLevel) => true,
            Some(Method::Listen | Method::Subscribe | Method::Unsubscribe) => true,
            Some(Method::ReadResource) => self.upstreams.get_transparent().is_none(),
            _ => {
                method.starts_with(TASKS_PREFIX)
                    || ListKind::ALL
                        .iter()
                        .any(|kind| kind.method().name() == method)
            }
        }
    }

    async fn request(&self, cx: &Context, request: Message, next: Forward<'_>) -> Response {
        let (upstreams, method) = (&self.upstreams, request.method());
        match Method::parse(method) {
            _ if method.starts_with(TASKS_PREFIX) => {
                Box::pin(tasks::route_task_request(upstreams, cx, request, next)).await
            }
            _ if !cx.protocol_version().has_method(method) => next.run(request).await,
            Some(Method::Initialize | Method::Discover) => {
                handshake::describe_proxy(upstreams, self.declares_all_lists, cx, request, next)
                    .await
            }
            Some(Method::Listen) => {
                Box::pin(listen::serve_listen(
                    upstreams,
                    self.declares_all_lists,
                    cx,
                    request,
                    next,
                ))
                .await
            }
            // A 2025 caller of a server without sessions has nowhere to store these.
            Some(Method::SetLogLevel | Method::Subscribe) if cx.connection_id().is_none() => {
                next.run(request).await
            }
            Some(Method::SetLogLevel) => set_log_level(upstreams, cx, request, next).await,
            Some(Method::Subscribe) => {
                Box::pin(subscribe_resource(upstreams, cx, request, next)).await
            }
            Some(Method::Unsubscribe) => {
                Box::pin(unsubscribe_resource(upstreams, cx, request, next)).await
            }
            Some(Method::ReadResource) => read_resource(upstreams, cx, request, next).await,
            _ => list_entries(cx, request, next).await,
        }
    }
}

async fn list_entries(cx: &Context, request: Message, next: Forward<'_>) -> Response {
    let list_request = ListRequest {
        params: request.params().clone(),
        extra_members: Arc::default(),
    };
    let extra_members = Arc::clone(&list_request.extra_members);
    let mut result = next.with_extension(list_request).run(request).await?;
    if let Some(mut extra_members) = extra_members.get().cloned() {
        // The proxy may filter the list, so the cache hints are its own.
        for member in ["resultType", "ttlMs", "cacheScope"] {
            extra_members.remove(member);
        }
        if cx.protocol_version().has_sessions() {
            extra_members.remove_meta(keys::SERVER_INFO);
        }
        messages::merge_result(&mut result, &extra_members);
    }
    Ok(result)
}

async fn set_log_level(
    upstreams: &Upstreams,
    cx: &Context,
    request: Message,
    next: Forward<'_>,
) -> Response {
    let level = request.params().get("level");
    let result = next.run(request).await?;
    join_all(upstreams.0.iter().map(|upstream| async move {
        let connection = upstream.pool.get_connection(cx).ok()?;
        let client = connection
            .wait_for_client_up_to(upstream.startup_wait)
            .await;
        timeout(
            upstream.startup_wait,
            connection.settings.set_log_level(client.as_ref(), level?),
        )
        .await
        .ok()
    }))
    .await;
    Ok(result)
}

/// The proxy's own server goes first, since it decides whether this caller may see the resource. The
/// subscription fails only if it fails at every upstream.
async fn subscribe_resource(
    upstreams: &Upstreams,
    cx: &Context,
    request: Message,
    next: Forward<'_>,
) -> Response {
    let params = request.params().clone();
    let local_result = next.run(request).await?;
    let routes =
        listen::route_subscriptions(upstreams, cx, &[params.get("uri").unwrap_or_default()]).await;
    let mut outcome = None;
    for (upstream, uris) in upstreams.0.iter().zip(routes) {
        for uri in uris {
            let subscribed = async {
                let (connection, client) = upstream.connect(cx).await?;
                let resources = client.connection().capabilities().resources;
                if resources.and_then(|resources| resources.subscribe) != Some(true) {
                    return Ok(local_result.clone());
                }
                let result = connection
                    .settings
                    .subscribe(&client, uri, params.clone())
                    .await;
                result.map_err(|error| upstream.handle_error(cx, &connection, error))
            };
            let response: Response = subscribed.await;
            if response.is_ok() || outcome.is_none() {
                outcome = Some(response);
            }
        }
    }
    outcome.unwrap_or(Ok(local_result))
}

async fn unsubscribe_resource(
    upstreams: &Upstreams,
    cx: &Context,
    request: Message,
    next: Forward<'_>,
) -> Response {
    let params = request.params().clone();
    let mut response = Ok(next.run(request).await?);
    let uri: String = params.get("uri").unwrap_or_default();
    for upstream in upstreams.0.iter() {
        if let Some(connection) = upstream.pool.find_session_connection(cx)
            && let Some(upstream_uri) = connection.settings.unsubscribe(&uri)
            && let Some(client) = connection.client()
            && client.connection().protocol_version().has_sessions()
        {
            let params = params.clone().with("uri", upstream_uri);
            let result = client
                .connection()
                .request(Method::Unsubscribe.name(), params)
                .await;
            response =
                response.and(result.map_err(|error| upstream.handle_error(cx, &connection, error)));
        }
    }
    response
}

/// Each attempt passes through `next`, so that hooks and filters apply to it.
async fn read_resource(
    upstreams: &Upstreams,
    cx: &Context,
    request: Message,
    next: Forward<'_>,
) -> Response {
    // `Aliases`, or another mounted proxy, has routed it already.
    if json::find_path(request.params().as_str(), &["_meta", READ_TARGET]).is_some() {
        return next.run(request).await;
    }
    let uri: String = request.params().get("uri").unwrap_or_default();
    if let Some((position, upstream_uri)) = resources::resolve_qualified(&upstreams.0, &uri) {
        // Middleware in front has seen only this URI. It must not be a second name for a resource
        // that callers know by its plain URI.
        let index = Box::pin(ResourceIndex::load(&upstreams.0, cx)).await;
        if !index.is_qualified(position, &upstream_uri) {
            let code = messages::get_resource_not_found_code(cx.protocol_version());
            return Err(RpcError::new(code, format!("unknown resource {uri:.200?}")));
        }
        return aliases::read_qualified(&upstreams.0[position], &upstream_uri, request, next).await;
    }
    let address_to =
        |position: usize| aliases::address_read(&upstreams.0[position], &uri, &request);
    // Servers of every revision use both codes for a missing resource.
    let is_not_found = |error: &RpcError| {
        matches!(
            error.code,
            RpcError::RESOURCE_NOT_FOUND | RpcError::INVALID_PARAMS
        )
    };
    let not_found = match next.clone().run(request.clone()).await {
        Err(error) if is_not_found(&error) => error,
        response => return response,
    };
    let claimants = Box::pin(ResourceIndex::load(&upstreams.0, cx))
        .await
        .find_claimants(&uri);
    for &position in claimants.iter().skip(1) {
        match next.clone().run(address_to(position)).await {
            Err(error) if is_not_found(&error) => {}
            response => return response,
        }
    }
    // A result may link to a resource that no upstream lists.
    for (position, upstream) in upstreams
        .0
        .iter()
        .enumerate()
        .filter(|_| claimants.is_empty())
    {
        let connected = upstream.connect_if_available(cx).await;
        if connected
            .is_some_and(|(_, client)| client.connection().capabilities().resources.is_some())
            && let Ok(result) = next.clone().run(address_to(position)).await
        {
            return Ok(result);
        }
    }
    Err(not_found)
}

/// Tries a method that nothing else serves on each upstream, until one knows it.
pub(super) async fn forward_unknown_method(
    upstreams: Upstreams,
    cx: Context,
    request: Message,
) -> Response {
    let (method, version) = (request.method(), cx.protocol_version());
    let is_task_method = method.starts_with(TASKS_PREFIX);
    if is_task_method
        && version.has_sessions()
        && request.params().get::<String>("taskId").is_some()
    {
        return Err(RpcError::invalid_params(
            "this session has no task with that `taskId`: it may have expired",
        ));
    }
    let mut not_found = RpcError::method_not_found(format!(
        "this server has no method {method:.80?} under protocol {version}"
    ));
    // A method of another revision would reach an upstream of that revision without any check.
    if is_task_method || messages::is_core_method(method) {
        return Err(not_found);
    }
    for upstream in upstreams.0.iter() {
        if upstreams.0.len() == 1 || upstream.connect_if_available(&cx).await.is_some() {
            match forward_request(upstream, &cx, request.clone(), None).await {
                Err(error) if error.code == RpcError::METHOD_NOT_FOUND => not_found = error,
                response => return response,
            }
        }
    }
    Err(not_found)
}

/// Forwards a caller's notifications to each upstream.
pub(super) struct NotificationForwarder(pub(super) Upstreams);

impl Middleware for NotificationForwarder {
    fn applies_to(&self, _: &str) -> bool {
        false
    }

    fn incoming(&self, cx: &Context, notification: Message) -> Option<Message> {
        // These are hop-by-hop: the upstream client sends its own.
        let is_local = matches!(
            Method::parse(notification.method()),
            Some(Method::Initialized | Method::Cancelled | Method::StreamAck)
        );
        for upstream in self.0.0.iter().filter(|_| !is_local) {
            for connection in upstream.pool.list_caller_connections(cx) {
                connection.send_notification(&notification, upstream.is_isolated(cx));
            }
        }
        Some(notification)
    }
}
