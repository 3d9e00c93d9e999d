//! The upstreams as providers of a [`Server`](mcp_sdk::Server), which puts them under its auth,
//! limits, hooks and filters.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use futures_util::future::join_all;
use mcp_protocol::list::ListKind;
use mcp_sdk::Context;
use mcp_sdk::message::Payload;
use mcp_sdk::server::{
    Page, PromptHandler, PromptProvider, ResourceHandler, ResourceProvider, ToolHandler,
    ToolProvider,
};
use mcp_sdk::types::{Prompt, ProtocolVersion, Resource, ResourceTemplate, RpcError, Tool};
use tokio::time::timeout;

use super::catalog::{CachedList, Handler, ListEntry};
use super::handlers::{self, READ_TARGET};
use super::lists::{self, Dependency, ListReader};
use super::resources::{self, ResourceIndex};
use super::upstream::Upstream;
use super::{caller, forward, messages, uris};

/// A request extension from the middleware. Providers see neither a list's parameters nor its result.
#[derive(Clone)]
pub(super) struct ListRequest {
    pub(super) params: Payload,
    /// The members of the upstream's result other than its entries and cursor.
    pub(super) extra_members: Arc<OnceLock<Payload>>,
}

/// A request extension from the middleware, set once a provider of the proxy has been asked for the
/// name or URI. Until then, the server may have an entry of its own for it.
#[derive(Clone, Default)]
pub(super) struct LookupMarker(pub(super) Arc<AtomicBool>);

#[derive(Clone)]
pub(super) struct Upstreams(pub(super) Arc<[Arc<Upstream>]>);

impl Upstreams {
    pub(super) fn new(upstreams: Arc<[Arc<Upstream>]>) -> Self {
        for upstream in upstreams.iter() {
            let _ = upstream.group.set(Arc::downgrade(&upstreams));
        }
        Self(upstreams)
    }

    /// The upstream of a proxy that is nothing but one server.
    pub(super) fn get_transparent(&self) -> Option<&Arc<Upstream>> {
        self.0.first().filter(|upstream| upstream.is_transparent)
    }

    /// Returns the upstream whose prefix `name` has.
    pub(super) fn find_by_prefix(&self, name: &str) -> Option<&Arc<Upstream>> {
        let mut upstreams = self.0.iter();
        upstreams.find(|upstream| {
            upstream
                .prefix
                .as_ref()
                .is_none_or(|prefix| name.starts_with(prefix))
        })
    }

    async fn list_page<T>(
        &self,
        cx: &Context,
        kind: ListKind,
        cursor: Option<&str>,
    ) -> Result<Page<T>, RpcError> {
        let request = cx.extensions().get::<ListRequest>();
        let mut params = request
            .map(|request| request.params.clone())
            .unwrap_or_default();
        params.remove("cursor");
        let Some(upstream) = self.get_transparent() else {
            return self.merge_lists(cx, kind, &params).await.map(Page::raw);
        };
        cursor.inspect(|cursor| params.insert("cursor", *cursor));
        let connected = upstream.connect(cx).await?;
        let (catalog, version) = (
            &connected.0.catalog,
            connected.1.connection().protocol_version(),
        );
        let generation = catalog.generation();
        let mut reader = ListReader::new(upstream, cx, &connected, kind)?;
        let (next_cursor, extra_members) = reader.read_page(&params).await?;
        request.inspect(|request| _ = request.extra_members.set(extra_members));
        let entries = reader
            .entries
            .iter()
            .map(|entry| entry.definition.clone())
            .collect();
        if cursor.is_none() && next_cursor.is_none() {
            catalog.set_list(
                kind,
                generation,
                &upstream
                    .lists
                    .intern(kind, reader.entries, reader.reservation),
            );
        } else {
            catalog.invalidate();
        }
        Ok(Page::raw(downgrade_entries(cx, version, kind, entries)).next_cursor(next_cursor))
    }

    /// Returns the entries of all available upstreams, under the names and URIs that callers use.
    async fn merge_lists(
        &self,
        cx: &Context,
        kind: ListKind,
        params: &Payload,
    ) -> Result<Vec<Payload>, RpcError> {
        let lists = self
            .0
            .iter()
            .map(|upstream| fetch_if_available(upstream, cx, kind, params));
        let lists = join_all(lists).await;
        let has_uris = |list: &CachedList| match kind {
            ListKind::Tools => !list.view_uris().is_empty(),
            ListKind::Prompts => false,
            ListKind::Resources | ListKind::Templates => !list.entries.is_empty(),
        };
        let has_prefixes = self.0.iter().any(|upstream| upstream.prefix.is_some());
        let index = match has_prefixes && lists.iter().flatten().any(|(list, _)| has_uris(list)) {
            true => Some(ResourceIndex::load(&self.0, cx).await),
            false => None,
        };
        let all_entries = lists.iter().flatten().flat_map(|(list, _)| &list.entries);
        let _copies = caller::reserve_memory(cx, all_entries.map(ListEntry::estimate_bytes).sum())?;
        let mut merged = Vec::new();
        for (position, list) in lists.into_iter().enumerate() {
            let Some((list, version)) = list else {
                continue;
            };
            let entries = list.entries.iter().map(|entry| {
                let mut definition = entry.definition.clone();
                if has_prefixes && matches!(kind, ListKind::Tools | ListKind::Prompts) {
                    definition.insert("name", entry.key.as_str());
                }
                if let Some(index) = &index {
                    uris::replace_uris(&mut definition, |uri| index.qualify_uri(position, uri));
                    if kind == ListKind::Templates
                        && let Some(template) = index.qualify_template(position, entry)
                    {
                        definition.insert(kind.key_member(), template);
                    }
                }
                definition
            });
            merged.extend(downgrade_entries(cx, version, kind, entries.collect()));
        }
        Ok(merged)
    }

    async fn find_handler(
        &self,
        cx: &Context,
        kind: ListKind,
        key: &str,
    ) -> Result<Option<Handler>, RpcError> {
        if let Some(upstream) = self.get_transparent() {
            // An upstream may accept names that it does not list, and has its own error for others.
            let is_allowed = kind != ListKind::Tools || upstream.allows_tool(key);
            let handler =
                find_listed_handler(upstream, cx, kind, key, Dependency::Required).await?;
            return Ok(handler.or_else(|| {
                handlers::build_unlisted_handler(upstream, kind, key).filter(|_| is_allowed)
            }));
        }
        if matches!(kind, ListKind::Resources | ListKind::Templates) {
            return Box::pin(self.find_resource_handler(cx, kind, key)).await;
        }
        let Some(upstream) = self.find_by_prefix(key) else {
            mark_lookup(cx);
            return Ok(None);
        };
        // A name with this upstream's prefix can be no other's.
        let dependency = match upstream.prefix {
            Some(_) => Dependency::Required,
            None => Dependency::Optional,
        };
        find_listed_handler(upstream, cx, kind, key, dependency).await
    }

    async fn find_resource_handler(
        &self,
        cx: &Context,
        kind: ListKind,
        uri: &str,
    ) -> Result<Option<Handler>, RpcError> {
        let (position, upstream_uri) = if let Some((name, _)) =
            cx.meta::<(String, String)>(READ_TARGET)
        {
            let Some(position) = self.0.iter().position(|upstream| upstream.name() == name) else {
                return Ok(None);
            };
            mark_lookup(cx);
            (position, uri.to_owned())
        } else if let Some(resolved) = resources::resolve_qualified(&self.0, uri) {
            resolved
        } else if kind == ListKind::Templates {
            for upstream in self.0.iter() {
                if let Ok(Some(handler)) =
                    find_listed_handler(upstream, cx, kind, uri, Dependency::Optional).await
                {
                    return Ok(Some(handler));
                }
            }
            return Ok(None);
        } else {
            let index = ResourceIndex::load_for(&self.0, cx, &[uri.to_owned()]).await;
            match index.find_claimants(uri).first() {
                Some(position) => (*position, uri.to_owned()),
                None => return Ok(None),
            }
        };
        let upstream = &self.0[position];
        let Some((list_kind, list)) =
            find_list(upstream, cx, kind, &upstream_uri, Dependency::Optional).await?
        else {
            return Ok(handlers::build_unlisted_handler(
                upstream,
                kind,
                &upstream_uri,
            ));
        };
        Ok(
            find_entry(&list, list_kind, kind, &upstream_uri).and_then(|entry| {
                if list_kind == kind || upstream_uri == uri {
                    return handlers::get_handler(upstream, list_kind, &list, entry);
                }
                // The server accepts a template's handler only for a URI that matches it.
                let resource = entry
                    .definition
                    .clone()
                    .with("uri", upstream_uri.as_str())
                    .decode();
                Some(handlers::build_resource_handler(upstream, resource.ok()?))
            }),
        )
    }
}

fn mark_lookup(cx: &Context) {
    if let Some(LookupMarker(marker)) = cx.extensions().get() {
        marker.store(true, Ordering::Relaxed);
    }
}

/// Looks `key` up in a list of `list_kind`. A resource's URI is matched against templates.
fn find_entry<'a>(
    list: &'a CachedList,
    list_kind: ListKind,
    kind: ListKind,
    key: &str,
) -> Option<&'a ListEntry> {
    match list_kind == kind {
        true => list.get(key),
        false => list.find_template(key),
    }
}

/// Returns the list that has an entry for `key`.
async fn find_list(
    upstream: &Upstream,
    cx: &Context,
    kind: ListKind,
    key: &str,
    dependency: Dependency,
) -> Result<Option<(ListKind, Arc<CachedList>)>, RpcError> {
    // A URI that matches a cached template must not refresh the resource list first.
    let steps: &[(ListKind, bool)] = match kind {
        ListKind::Resources => &[
            (ListKind::Resources, true),
            (ListKind::Templates, true),
            (ListKind::Resources, false),
            (ListKind::Templates, false),
        ],
        _ => &[(kind, false)],
    };
    for &(list_kind, accepts_cached_miss) in steps {
        let has_entry = |list: &CachedList| find_entry(list, list_kind, kind, key).is_some();
        let is_hit = |list: &CachedList| accepts_cached_miss || has_entry(list);
        let list = lists::load_list(upstream, cx, list_kind, dependency, &is_hit).await?;
        if let Some(list) = list.filter(|list| has_entry(list)) {
            return Ok(Some((list_kind, list)));
        }
    }
    Ok(None)
}

async fn find_listed_handler(
    upstream: &Arc<Upstream>,
    cx: &Context,
    kind: ListKind,
    key: &str,
    dependency: Dependency,
) -> Result<Option<Handler>, RpcError> {
    let list = find_list(upstream, cx, kind, key, dependency).await?;
    Ok(list.and_then(|(list_kind, list)| {
        handlers::get_handler(
            upstream,
            list_kind,
            &list,
            find_entry(&list, list_kind, kind, key)?,
        )
    }))
}

/// Fetches an upstream's part of a merged list, with its revision. `None` if it fails or is slow.
async fn fetch_if_available(
    upstream: &Upstream,
    cx: &Context,
    kind: ListKind,
    params: &Payload,
) -> Option<(Arc<CachedList>, ProtocolVersion)> {
    let connected = upstream.connect_if_available(cx).await?;
    let fetch = async {
        ListReader::new(upstream, cx, &connected, kind)?
            .read_all(params.clone())
            .await
    };
    let error = match timeout(upstream.startup_wait, fetch).await {
        Ok(Ok(list)) => return Some((list, connected.1.connection().protocol_version())),
        Ok(Err(error)) => error.message,
        Err(elapsed) => {
            connected.0.request_health_check();
            elapsed.to_string()
        }
    };
    let method = kind.method().name();
    tracing::warn!(
        server = upstream.name(),
        error,
        "`{method}` omits this upstream server"
    );
    None
}

fn downgrade_entries(
    cx: &Context,
    upstream_version: ProtocolVersion,
    kind: ListKind,
    entries: Vec<Payload>,
) -> Vec<Payload> {
    if upstream_version <= cx.protocol_version() {
        return entries;
    }
    let mut result = Payload::new();
    messages::set_member(&mut result, kind.result_member(), &entries);
    let result = forward::downgrade_result(cx, upstream_version, result, None);
    result.get(kind.result_member()).unwrap_or(entries)
}

impl ToolProvider for Upstreams {
    async fn list(&self, cx: &Context, cursor: Option<&str>) -> Result<Page<Tool>, RpcError> {
        self.list_page(cx, ListKind::Tools, cursor).await
    }

    async fn get(&self, cx: &Context, name: &str) -> Result<Option<ToolHandler>, RpcError> {
        Ok(match self.find_handler(cx, ListKind::Tools, name).await? {
            Some(Handler::Tool(handler)) => Some(handler),
            _ => None,
        })
    }
}

impl PromptProvider for Upstreams {
    async fn list(&self, cx: &Context, cursor: Option<&str>) -> Result<Page<Prompt>, RpcError> {
        self.list_page(cx, ListKind::Prompts, cursor).await
    }

    async fn get(&self, cx: &Context, name: &str) -> Result<Option<PromptHandler>, RpcError> {
        Ok(
            match self.find_handler(cx, ListKind::Prompts, name).await? {
                Some(Handler::Prompt(handler)) => Some(handler),
                _ => None,
            },
        )
    }
}

impl ResourceProvider for Upstreams {
    async fn list(&self, cx: &Context, cursor: Option<&str>) -> Result<Page<Resource>, RpcError> {
        self.list_page(cx, ListKind::Resources, cursor).await
    }

    async fn get(&self, cx: &Context, uri: &str) -> Result<Option<ResourceHandler>, RpcError> {
        Ok(into_resource_handler(
            self.find_handler(cx, ListKind::Resources, uri).await?,
        ))
    }

    async fn list_templates(
        &self,
        cx: &Context,
        cursor: Option<&str>,
    ) -> Result<Page<ResourceTemplate>, RpcError> {
        self.list_page(cx, ListKind::Templates, cursor).await
    }

    async fn get_template(
        &self,
        cx: &Context,
        template: &str,
    ) -> Result<Option<ResourceHandler>, RpcError> {
        Ok(into_resource_handler(
            self.find_handler(cx, ListKind::Templates, template).await?,
        ))
    }
}

fn into_resource_handler(handler: Option<Handler>) -> Option<ResourceHandler> {
    match handler? {
        Handler::Resource(handler) => Some(handler),
        _ => None,
    }
}
