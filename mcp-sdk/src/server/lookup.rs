//! Resolves a name in the registry, the providers and the mounted servers.

use std::borrow::Cow;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use mcp_types::RpcError;

use super::catalog::hook;
use super::catalog::registry::List;
use super::catalog::source::{MountRules, Source};
use super::core::Core;
use super::running_call::report_panic;
use crate::handler::caller::Caller;
use crate::handler::context::Context;
use crate::handler::endpoint::Endpoint;
use crate::handler::listing::Listing;
use crate::handler::request_error::RequestError;
use mcp_protocol::envelope::Request;
use mcp_protocol::method::Method;
use mcp_protocol::uri;

#[derive(Clone)]
pub(crate) enum ResolvedEntry {
    Local(Arc<Endpoint>),
    Mounted(Box<MountedEntry>),
}

#[derive(Clone)]
pub(crate) struct MountedEntry {
    rules: Arc<MountRules>,
    pub(crate) server: Arc<Core>,
    /// The entry's name in that server, and its resolution there.
    pub(crate) name: String,
    pub(crate) entry: ResolvedEntry,
}

impl ResolvedEntry {
    pub(crate) fn endpoint(&self) -> &Arc<Endpoint> {
        match self {
            Self::Local(endpoint) => endpoint,
            Self::Mounted(mounted) => mounted.entry.endpoint(),
        }
    }

    fn listing(&self) -> Cow<'_, Listing> {
        match self {
            Self::Local(endpoint) => Cow::Borrowed(&endpoint.descriptor.listing),
            Self::Mounted(candidate) => Cow::Owned(
                candidate
                    .rules
                    .outer_listing(candidate.entry.listing().into_owned()),
            ),
        }
    }
}

pub(crate) enum Lookup {
    Visible(ResolvedEntry),
    /// The entry exists, but a hook or a filter hides it from this caller.
    Hidden,
    Absent,
}

/// The key that `request` names in `list`. A request without one is rejected later.
pub(crate) fn get_key(list: List, request: &Request) -> Option<&str> {
    match list {
        List::Methods => Some(&request.method),
        _ => request.name.as_deref(),
    }
}

/// Whether the method or the name of `request` is registered, and so is safe as a telemetry label.
pub(crate) fn is_registered(core: &Core, request: &Request) -> bool {
    let list = match Method::parse(&request.method) {
        None => List::Methods,
        Some(Method::CallTool) => List::Tools,
        Some(Method::GetPrompt) => List::Prompts,
        Some(_) => return false,
    };
    fn contains(core: &Core, list: List, key: &str) -> bool {
        let endpoint = core.live.registry().get(list, key);
        endpoint.is_some_and(|endpoint| !endpoint.is_raw)
            || core.sources.iter().any(|source| match source {
                Source::Mount(rules, inner) => {
                    (rules.inner_key(list, key)).is_some_and(|key| contains(inner, list, key))
                }
                Source::Provider(..) => false,
            })
    }
    get_key(list, request).is_some_and(|key| contains(core, list, key))
}

/// Searches the registry, and then each provider and mount in order, for the request `parent`.
pub(crate) fn find<'a>(
    core: &'a Core,
    parent: &'a Context,
    list: List,
    name: &'a str,
    request: &'a Request,
    caller: &'a Caller,
) -> BoxFuture<'a, Result<Lookup, RequestError>> {
    Box::pin(async move {
        let cx = OnceLock::new();
        let cx = || {
            cx.get_or_init(|| {
                Context::without_stream(&core.environment, request.clone(), caller.clone())
            })
        };
        let check_visibility = |entry: ResolvedEntry| match core.hooks.is_empty()
            || hook::is_visible(&core.hooks, cx(), &entry.listing())
        {
            true => Lookup::Visible(entry),
            false => Lookup::Hidden,
        };
        let registered = core.live.registry().find(list, name);
        if let Some(endpoint) = registered {
            return Ok(check_visibility(ResolvedEntry::Local(endpoint)));
        }
        let mut fallback = Lookup::Absent;
        for source in &core.sources {
            match source {
                Source::Provider(provided, provider) if *provided == list => {
                    let provided_endpoint =
                        call_provider(core, parent, provider.get(cx(), name)).await?;
                    // A template's handler needs the variables of a matching URI.
                    let matches_uri = |candidate: &Endpoint| {
                        let pattern = candidate
                            .descriptor
                            .pattern
                            .as_ref()
                            .filter(|_| list == List::Resources);
                        pattern.is_none_or(|pattern| pattern.match_uri(name).is_some())
                    };
                    if let Some(endpoint) = provided_endpoint.filter(matches_uri) {
                        return Ok(check_visibility(ResolvedEntry::Local(Arc::new(endpoint))));
                    }
                }
                Source::Provider(..) => {}
                Source::Mount(rules, server) => {
                    let Some(name) = rules.inner_key(list, name) else {
                        continue;
                    };
                    let mut request = request.clone();
                    if matches!(list, List::Tools | List::Prompts) {
                        request.rename(name.to_owned());
                    }
                    match find(server, parent, list, name, &request, caller).await? {
                        Lookup::Visible(entry)
                            if rules.filters.is_empty()
                                || rules.passes_filters(&entry.listing()) =>
                        {
                            let (rules, server, name) =
                                (Arc::clone(rules), Arc::clone(server), name.to_owned());
                            return Ok(check_visibility(ResolvedEntry::Mounted(Box::new(
                                MountedEntry {
                                    rules,
                                    server,
                                    name,
                                    entry,
                                },
                            ))));
                        }
                        Lookup::Absent => {}
                        // Filters let two mounts share a name, so a later mount may have it.
                        _ => fallback = Lookup::Hidden,
                    }
                }
            }
        }
        Ok(fallback)
    })
}

/// Replaces the URI of a resource request with its [registered equivalent](find_equivalent_uri).
/// Returns whether it changed. Checks that compare URIs must run after this.
pub(crate) fn normalize_uri(core: &Core, request: &mut Request) -> bool {
    let names_resource = matches!(
        Method::parse(&request.method),
        Some(Method::ReadResource | Method::Subscribe | Method::Unsubscribe)
    );
    let uri = request.name.as_deref().filter(|_| names_resource);
    let normalized = uri.and_then(|uri| find_equivalent_uri(core, uri));
    normalized
        .map(|normalized| request.rename(normalized))
        .is_some()
}

/// An equivalent URI that is registered here or in a mount, if `requested` itself is not. Clients pass
/// URIs through URL parsers, which change their case, their escapes and their root slash.
pub(crate) fn find_equivalent_uri(core: &Core, requested: &str) -> Option<String> {
    let (mut servers, mut next) = (vec![core], 0);
    while let Some(&server) = servers.get(next) {
        if server
            .live
            .registry()
            .find(List::Resources, requested)
            .is_some()
        {
            return None;
        }
        servers.extend(server.mounts().map(Arc::as_ref));
        next += 1;
    }
    let (normalized, mut fixed_uris) = (uri::normalize(requested), Vec::new());
    for server in &servers {
        fixed_uris.extend(
            server
                .live
                .registry()
                .find_equivalent_uris(&normalized)
                .cloned(),
        );
    }
    if !fixed_uris.is_empty() {
        // If two registered URIs are equivalent, a third form is ambiguous.
        return fixed_uris.pop().filter(|_| fixed_uris.is_empty());
    }
    let normalized = uri::normalize_preserving_case(requested);
    let mut servers = servers.iter();
    servers.find_map(|server| server.live.registry().canonicalize_by_template(&normalized))
}

/// Awaits a provider, which may panic. It runs under the slot of the request `cx`, or else its own.
pub(crate) async fn call_provider<T>(
    core: &Core,
    cx: &Context,
    provider: BoxFuture<'_, Result<T, RpcError>>,
) -> Result<T, RequestError> {
    let _permit = (!cx.slot().is_held())
        .then(|| core.admit_call(cx.caller()))
        .transpose()?;
    let result = AssertUnwindSafe(provider).catch_unwind().await;
    Ok(result.unwrap_or_else(|panic| Err(report_panic(cx, &*panic)))?)
}
