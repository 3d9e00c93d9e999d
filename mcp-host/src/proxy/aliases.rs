//! Resolves the second names of a many-server proxy's entries: qualified URIs, and the unprefixed
//! tool names that Apps views use.

use std::sync::atomic::Ordering;

use futures_util::future::join_all;
use mcp_protocol::list::ListKind;
use mcp_protocol::method::Method;
use mcp_protocol::{json, keys};
use mcp_sdk::Context;
use mcp_sdk::message::Message;
use mcp_sdk::server::{Forward, Middleware};
use mcp_sdk::types::RpcError;
use serde_json::json;

use super::handlers::READ_TARGET;
use super::lists::{self, Dependency};
use super::messages::Response;
use super::provider::{LookupMarker, Upstreams};
use super::resources;
use super::upstream::Upstream;

/// It must be the outermost middleware: a second name would bypass the rules of one in front.
pub(super) struct Aliases(pub(super) Upstreams);

impl Middleware for Aliases {
    fn applies_to(&self, method: &str) -> bool {
        matches!(
            Method::parse(method),
            Some(Method::CallTool | Method::ReadResource)
        )
    }

    async fn request(&self, cx: &Context, request: Message, next: Forward<'_>) -> Response {
        if request.method() == Method::CallTool.name() {
            return call_tool(&self.0, cx, request, next).await;
        }
        match resources::resolve_qualified(&self.0.0, cx.name()) {
            Some((position, uri)) => read_qualified(&self.0.0[position], &uri, request, next).await,
            None => next.run(request).await,
        }
    }
}

/// Returns `request` as a read of `upstream_uri` that only `upstream` serves.
pub(super) fn address_read(upstream: &Upstream, upstream_uri: &str, request: &Message) -> Message {
    let mut request = request.clone();
    let params = request.params_mut();
    let public_uri: String = params.get("uri").unwrap_or_default();
    params.insert("uri", upstream_uri);
    params.insert_meta(READ_TARGET, json!((upstream.name(), public_uri)));
    request
}

/// Reads a qualified URI under the upstream's own, so that the rules for that one apply.
pub(super) async fn read_qualified(
    upstream: &Upstream,
    upstream_uri: &str,
    request: Message,
    next: Forward<'_>,
) -> Response {
    let marker = LookupMarker::default();
    let attempt = next.clone().with_extension(marker.clone());
    let result = attempt
        .run(address_read(upstream, upstream_uri, &request))
        .await?;
    match marker.0.load(Ordering::Relaxed) {
        true => Ok(result),
        // The plain URI is allowed, but the server has a resource of its own under it.
        false => next.run(request).await,
    }
}

/// An Apps view calls its server's tools by their own names. Such a call runs again under the
/// qualified name, so that middleware, hooks and filters see that.
async fn call_tool(
    upstreams: &Upstreams,
    cx: &Context,
    mut request: Message,
    next: Forward<'_>,
) -> Response {
    if upstreams.find_by_prefix(cx.name()).is_some() {
        return next.run(request).await;
    }
    let marker = LookupMarker::default();
    let response = next
        .clone()
        .with_extension(marker.clone())
        .run(request.clone())
        .await;
    if response.is_ok() || !marker.0.load(Ordering::Relaxed) {
        return response;
    }
    match Box::pin(find_view_tools(upstreams, cx)).await.as_slice() {
        [] => response,
        [name] => {
            request.params_mut().insert("name", name.as_str());
            next.run(request).await
        }
        names => Err(RpcError::invalid_params(format!(
            "tool name {:.80?} is ambiguous: call one of {}",
            cx.name(),
            names.join(", ")
        ))),
    }
}

/// Returns the qualified names of the tools that a view can mean by the name in this call. Of
/// several upstreams, those whose views this caller has used are preferred.
async fn find_view_tools(upstreams: &Upstreams, cx: &Context) -> Vec<String> {
    let candidates = join_all(upstreams.0.iter().map(|upstream| async move {
        let tools = lists::load_list(upstream, cx, ListKind::Tools, Dependency::Optional, &|_| {
            true
        });
        let tools = tools
            .await
            .ok()?
            .filter(|tools| !tools.view_uris().is_empty())?;
        let tool = tools.get(&upstream.qualify_name(cx.name().to_owned()))?;
        let visibility =
            json::find_path(tool.definition.as_str(), &["_meta", keys::UI, "visibility"]);
        let is_app = |audience| json::parse_string(audience).as_deref() == Some("app");
        if visibility.is_some_and(|list| list != "null" && !json::elements(list).any(is_app)) {
            return None;
        }
        // On a connection that callers share, the flag says nothing about this one.
        let connection = upstream.pool.get_connection(cx).ok()?;
        let is_shared = cx.connection_id().is_none();
        Some((
            tool.key.clone(),
            is_shared || connection.has_used_view.load(Ordering::Relaxed),
        ))
    }));
    let mut candidates = Vec::from_iter(candidates.await.into_iter().flatten());
    if candidates.iter().any(|(_, has_used_view)| *has_used_view) {
        candidates.retain(|(_, has_used_view)| *has_used_view);
    }
    candidates.into_iter().map(|(name, _)| name).collect()
}
