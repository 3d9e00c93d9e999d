//! Builds a page of a list from the registry, the providers and the mounted servers.
//!
//! Some hosts read only the first page, so a page continues into the next source for as long as the
//! current one is exhausted and the page is not full.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use crate::handler::caller::Caller;
use crate::handler::context::{Context, Role};
use crate::handler::outcome::Reply;
use crate::handler::request_error::RequestError;
use crate::server::catalog::hook;
use crate::server::catalog::page::{ComputedPage, PageEntry};
use crate::server::catalog::registry::List;
use crate::server::catalog::source::{MountRules, Source};
use crate::server::core::Core;
use crate::server::lookup;
use crate::server::methods::cursor::Cursor;
use crate::server::methods::list;
use mcp_protocol::envelope::{Request, RequestCursor};

pub(super) type PageFuture<'a> = BoxFuture<'a, Result<ComputedPage, RequestError>>;

/// Dispatches a list request through a mounted server's middleware, below the given context.
pub(super) type Dispatch = for<'a> fn(&'a Arc<Core>, List, &'a Context, Request) -> PageFuture<'a>;

pub(super) async fn serve(
    core: &Core,
    list: List,
    cx: &Context,
    dispatch: Dispatch,
) -> Result<Reply, RequestError> {
    let cursor = Cursor::from_request(cx.incoming_request())?;
    if cursor == Cursor::After(None) && core.sources.is_empty() && core.hooks.is_empty() {
        return Ok(list::write_cached_first_page(core, list, cx));
    }
    let page = merge_sources(core, list, cx, cursor, dispatch).await?;
    Ok(write_page(core, list, cx, &page))
}

pub(super) fn write_page(core: &Core, list: List, cx: &Context, page: &ComputedPage) -> Reply {
    list::write_page(core, list, cx, &page.render(cx.protocol_version()))
}

/// The page for `request`, which has passed the middleware of the mounted server `core`.
pub(super) async fn compute_page(
    core: &Core,
    list: List,
    parent: &Context,
    request: Request,
    caller: Caller,
    dispatch: Dispatch,
) -> Result<(Context, ComputedPage), RequestError> {
    let cursor = Cursor::from_request(&request)?;
    let cx = Context::new(
        Some(parent),
        &core.environment,
        request,
        caller,
        Role::Server,
    );
    let page = merge_sources(core, list, &cx, cursor, dispatch).await?;
    Ok((cx, page))
}

fn merge_sources<'a>(
    core: &'a Core,
    list: List,
    cx: &'a Context,
    cursor: Cursor,
    dispatch: Dispatch,
) -> PageFuture<'a> {
    Box::pin(async move {
        let (mut page, first_index, mut source_cursor) = match cursor {
            Cursor::InSource(index, _) if index >= core.sources.len() => {
                return Err(Cursor::invalid_error().into());
            }
            Cursor::InSource(index, cursor) => (ComputedPage::default(), index, cursor),
            Cursor::After(key) => (
                list::list_registered(core, list, cx, key.as_deref()),
                0,
                None,
            ),
        };
        let mut seen_keys = BTreeSet::new();
        for (index, source) in core.sources.iter().enumerate().skip(first_index) {
            let has_list = match source {
                Source::Provider(provided, _) => *provided == list,
                Source::Mount(_, inner) => inner.offers(list),
            };
            if page.next_cursor.is_some() || !has_list {
                continue;
            }
            if page.entries.len() >= core.limits().page_size.max(1) {
                page.next_cursor = Some(Cursor::InSource(index, None).encode());
                break;
            }
            let cursor = source_cursor.take();
            let source_page = match source {
                Source::Provider(_, provider) => {
                    lookup::call_provider(core, cx, provider.list(cx, cursor.as_deref())).await?
                }
                Source::Mount(rules, inner) => {
                    let inner_page = list_mounted(inner, list, cx, cursor, dispatch).await?;
                    apply_mount_rules(rules, list, inner_page)
                }
            };
            for entry in source_page.entries {
                // A call cannot reach an entry whose key an earlier one has, so it is omitted.
                let is_shadowed = entry.key(list).is_some_and(|key| {
                    core.live.registry().get(list, &key).is_some() || !seen_keys.insert(key)
                });
                let is_visible = |listing: &_| hook::is_visible(&core.hooks, cx, listing);
                if !is_shadowed && (core.hooks.is_empty() || entry.passes(list, is_visible)) {
                    page.entries.push(entry);
                }
            }
            page.next_cursor = (source_page.next_cursor)
                .map(|cursor| Cursor::InSource(index, Some(cursor)).encode());
        }
        Ok(page)
    })
}

/// A page of the mounted server `inner`, through its own hooks and middleware.
async fn list_mounted(
    inner: &Arc<Core>,
    list: List,
    parent: &Context,
    cursor: Option<String>,
    dispatch: Dispatch,
) -> Result<ComputedPage, RequestError> {
    let mut request = parent.incoming_request().clone();
    request.cursor = RequestCursor::Replaced(cursor.map(Arc::from));
    if inner.middleware.applies_to(&request.method) {
        return dispatch(inner, list, parent, request).await;
    }
    let caller = parent.caller().clone();
    let (_, page) = compute_page(inner, list, parent, request, caller, dispatch).await?;
    Ok(page)
}

fn apply_mount_rules(rules: &MountRules, list: List, mut page: ComputedPage) -> ComputedPage {
    if !rules.filters.is_empty() {
        (page.entries).retain(|entry| entry.passes(list, |listing| rules.passes_filters(listing)));
    }
    for entry in &mut page.entries {
        let Some(key) = entry.key(list) else { continue };
        let outer_key = rules.outer_key(list, &key);
        let rename = |listing| PageEntry::Typed(Box::new(rules.outer_listing(listing)));
        match entry {
            _ if outer_key == key => {}
            PageEntry::Raw(json) => json.insert(list.key_member(), outer_key),
            PageEntry::Typed(listing) => *entry = rename((**listing).clone()),
            PageEntry::Registered(descriptor) => *entry = rename(descriptor.listing.clone()),
        }
    }
    page
}
