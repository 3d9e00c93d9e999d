//! The pages of the registered entries.

use std::sync::Arc;

use super::cursor::Cursor;
use crate::handler::caller::Caller;
use crate::handler::context::Context;
use crate::handler::endpoint::Endpoint;
use crate::handler::outcome::{Reply, ResultWriter};
use crate::runtime::to_millis;
use crate::server::catalog::hook;
use crate::server::catalog::page::{ComputedPage, PageEntry};
use crate::server::catalog::registry::{List, RenderedPage};
use crate::server::core::Core;
use mcp_protocol::json;
use mcp_protocol::revision::Revision;

/// The first page of a list that is the same for every caller. It is serialized once per revision.
pub(crate) fn write_cached_first_page(core: &Core, list: List, cx: &Context) -> Reply {
    let (registry, version) = (core.live.registry(), cx.protocol_version());
    let render = || take_page(core, registry.after(list, None)).render(version);
    write_page(
        core,
        list,
        cx,
        registry.first_page(list, version).get_or_init(render),
    )
}

/// The page of the registered entries after `after_key` that are visible to the caller.
pub(crate) fn list_registered(
    core: &Core,
    list: List,
    cx: &Context,
    after_key: Option<&str>,
) -> ComputedPage {
    if core.hooks.is_empty() {
        return take_page(core, core.live.registry().after(list, after_key));
    }
    // Hooks may change the registry, so they run outside its lock.
    let endpoints: Vec<_> = (core.live.registry().after(list, after_key).cloned()).collect();
    let is_visible =
        |endpoint: &&Arc<Endpoint>| hook::is_visible(&core.hooks, cx, &endpoint.descriptor.listing);
    take_page(core, endpoints.iter().filter(is_visible))
}

fn take_page<'a>(
    core: &Core,
    mut endpoints: impl Iterator<Item = &'a Arc<Endpoint>>,
) -> ComputedPage {
    let page_size = core.limits().page_size.max(1);
    let page: Vec<_> = endpoints.by_ref().take(page_size).collect();
    let last = page.last().filter(|_| endpoints.next().is_some());
    let to_entry =
        |endpoint: &&Arc<Endpoint>| PageEntry::Registered(Arc::clone(&endpoint.descriptor));
    ComputedPage {
        next_cursor: last.map(|last| Cursor::After(Some(last.key().to_owned())).encode()),
        entries: page.iter().map(to_entry).collect(),
    }
}

pub(crate) fn write_page(core: &Core, list: List, cx: &Context, page: &RenderedPage) -> Reply {
    let mut writer = cx.replier().begin(page.entries.len() + 256);
    writer.field(list.member()).extend_from_slice(&page.entries);
    if let Some(cursor) = &page.next_cursor {
        json::write_value(writer.field("nextCursor"), cursor);
    }
    write_cache_hints(core, cx.caller(), &mut writer);
    writer.finish()
}

/// A result that can differ between callers, or that needs a token, must not be in a shared cache.
pub(crate) fn write_cache_hints(core: &Core, caller: &Caller, writer: &mut ResultWriter<'_>) {
    if caller.version.has_cache_hints() {
        let is_public = caller.principal.is_none() && !core.lists_vary();
        json::write_value(writer.field("ttlMs"), &to_millis(core.list_cache));
        let scope = if is_public { "public" } else { "private" };
        json::write_value(writer.field("cacheScope"), scope);
    }
}
