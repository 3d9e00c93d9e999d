//! Builds the handlers that forward requests for an upstream's tools, prompts and resources.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures_util::future::BoxFuture;
use mcp_protocol::list::ListKind;
use mcp_protocol::method::Method;
use mcp_sdk::Context;
use mcp_sdk::message::{Message, Payload};
use mcp_sdk::server::{PromptHandler, ResourceHandler, ToolHandler};
use mcp_sdk::types::{JsonObject, Prompt, Resource, RpcError, Tool};

use super::catalog::{CachedList, Handler, ListEntry};
use super::forward::forward_request;
use super::messages::{self, Response};
use super::resources;
use super::upstream::Upstream;
use super::uris::{self, UriMapping};

/// In the `_meta` of a read that the proxy has routed: the upstream's name, and the caller's URI.
pub(super) const READ_TARGET: &str = "rs.mcp-sdk/target";

/// Returns the handler of a listed entry.
pub(super) fn get_handler(
    upstream: &Arc<Upstream>,
    kind: ListKind,
    list: &CachedList,
    entry: &ListEntry,
) -> Option<Handler> {
    list.get_or_build_handler(entry, || {
        let definition = &entry.definition;
        let handler = match kind {
            ListKind::Tools => definition.decode().ok().and_then(|tool| {
                build_tool_handler(upstream, tool, !uris::find_uris(definition).is_empty())
            }),
            ListKind::Prompts => definition
                .decode()
                .ok()
                .map(|prompt| build_prompt_handler(upstream, prompt)),
            ListKind::Resources => definition
                .decode()
                .ok()
                .map(|resource| build_resource_handler(upstream, resource)),
            ListKind::Templates => definition.decode().ok().and_then(|template| {
                let handler = ResourceHandler::raw_template(
                    template,
                    build_forwarder(upstream, Target::Resource),
                );
                handler.ok().map(Handler::Resource)
            }),
        };
        // An invalid entry is listed verbatim, so it must be usable too.
        handler.or_else(|| {
            build_unlisted_handler(
                upstream,
                kind,
                &definition.get::<String>(kind.key_member())?,
            )
        })
    })
}

/// Returns the handler of a name or URI that has no definition.
pub(super) fn build_unlisted_handler(
    upstream: &Arc<Upstream>,
    kind: ListKind,
    key: &str,
) -> Option<Handler> {
    match kind {
        ListKind::Tools => {
            let schema = JsonObject::from_iter([("type".into(), "object".into())]);
            build_tool_handler(upstream, Tool::new(key, schema), false)
        }
        ListKind::Prompts => Some(build_prompt_handler(upstream, Prompt::new(key))),
        ListKind::Resources | ListKind::Templates => {
            Some(build_resource_handler(upstream, Resource::new(key, key)))
        }
    }
}

fn build_tool_handler(upstream: &Arc<Upstream>, tool: Tool, has_view: bool) -> Option<Handler> {
    let mut public_tool = tool.clone();
    public_tool.name = upstream.qualify_name(public_tool.name);
    let forwarder = build_forwarder(
        upstream,
        Target::Tool {
            tool: Box::new(tool),
            has_view,
        },
    );
    ToolHandler::raw(public_tool, forwarder)
        .ok()
        .map(Handler::Tool)
}

fn build_prompt_handler(upstream: &Arc<Upstream>, mut prompt: Prompt) -> Handler {
    let forwarder = build_forwarder(upstream, Target::Prompt(prompt.name.clone()));
    prompt.name = upstream.qualify_name(prompt.name);
    Handler::Prompt(PromptHandler::raw(prompt, forwarder))
}

pub(super) fn build_resource_handler(upstream: &Arc<Upstream>, resource: Resource) -> Handler {
    Handler::Resource(ResourceHandler::raw(
        resource,
        build_forwarder(upstream, Target::Resource),
    ))
}

/// What a handler serves, under the upstream's own name.
enum Target {
    Tool { tool: Box<Tool>, has_view: bool },
    Prompt(String),
    Resource,
}

fn build_forwarder(
    upstream: &Arc<Upstream>,
    target: Target,
) -> impl Fn(Context, Message) -> BoxFuture<'static, Response> + use<> {
    // The upstream's list store holds this function.
    let (upstream, target) = (Arc::downgrade(upstream), Arc::new(target));
    move |cx, mut request| {
        let (upstream, target) = (upstream.upgrade(), Arc::clone(&target));
        Box::pin(async move {
            let upstream = upstream.ok_or_else(|| RpcError::internal("the proxy is closed"))?;
            let read = unqualify_request(&upstream, &target, &mut request);
            let (tool, uses_view) = match &*target {
                Target::Tool { tool, has_view } => (Some(&**tool), *has_view),
                _ => (
                    None,
                    read.as_ref()
                        .is_some_and(|read| read.upstream.starts_with("ui://")),
                ),
            };
            let mut result = forward_request(&upstream, &cx, request, tool).await?;
            if uses_view
                && upstream.prefix.is_some()
                && let Ok(connection) = upstream.pool.get_connection(&cx)
            {
                connection.has_used_view.store(true, Ordering::Relaxed);
            }
            resources::qualify_result(&upstream, &cx, &mut result, read.as_ref()).await;
            Ok(result)
        })
    }
}

/// Gives `request` the upstream's own name or URI. Returns both URIs of a read.
fn unqualify_request(
    upstream: &Upstream,
    target: &Target,
    request: &mut Message,
) -> Option<UriMapping> {
    let is_completion = request.method() == Method::Complete.name();
    let params = request.params_mut();
    if let (Target::Resource, Some((_, public))) =
        (target, params.meta::<(String, String)>(READ_TARGET))
    {
        params.remove_meta(READ_TARGET);
        return Some(UriMapping {
            public,
            upstream: params.get("uri")?,
        });
    }
    let prefix = upstream.prefix.as_ref()?;
    let mut reference = is_completion.then(|| params.get::<Payload>("ref").unwrap_or_default());
    let object = reference.as_mut().unwrap_or(params);
    let mut read = None;
    match target {
        Target::Tool { tool, .. } => object.insert("name", tool.name.as_str()),
        Target::Prompt(name) => object.insert("name", name.as_str()),
        Target::Resource => {
            let public: String = object.get("uri")?;
            let upstream = match uris::split_qualified(&public) {
                Some((found, uri)) if found.eq_ignore_ascii_case(prefix) => uri,
                _ => public.clone(),
            };
            object.insert("uri", upstream.as_str());
            read = Some(UriMapping { public, upstream });
        }
    }
    if let Some(reference) = reference {
        messages::set_member(request.params_mut(), "ref", &reference);
    }
    read
}
