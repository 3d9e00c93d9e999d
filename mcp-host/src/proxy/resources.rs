//! The one rule that maps resource URIs to upstreams, for lists, reads, subscriptions and results.
//!
//! An upstream claims a URI by listing it or by naming it as a tool's view, or, more weakly, by a
//! matching template. A plain URI goes to its claimants, strongest first and then in the order of
//! the upstreams. Wherever another upstream would get a URI first, callers see it
//! [qualified](super::uris), and a qualified URI always goes to the upstream that it names.

use std::sync::Arc;

use futures_util::future::{join_all, join3};
use mcp_protocol::json;
use mcp_protocol::list::ListKind;
use mcp_sdk::Context;
use mcp_sdk::message::Payload;

use super::catalog::{CachedList, ListEntry};
use super::lists::{self, Dependency};
use super::upstream::Upstream;
use super::uris::{self, UriMapping};

/// With more pairs of entries than this to compare, templates are qualified without comparing.
const MAX_COMPARISONS: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    Exact,
    Template,
    None,
}

/// What one upstream lists. A list is `None` while the upstream is unavailable.
pub(super) struct UpstreamResources {
    pub(super) resources: Option<Arc<CachedList>>,
    pub(super) templates: Option<Arc<CachedList>>,
    pub(super) tools: Option<Arc<CachedList>>,
}

impl UpstreamResources {
    fn has_exact_claim(&self, uri: &str) -> bool {
        self.resources
            .as_ref()
            .is_some_and(|list| list.get(uri).is_some())
            || self
                .tools
                .as_ref()
                .is_some_and(|list| list.view_uris().contains(uri))
    }

    fn get_claim(&self, uri: &str) -> Claim {
        if self.has_exact_claim(uri) {
            Claim::Exact
        } else if self
            .templates
            .as_ref()
            .is_some_and(|list| list.find_template(uri).is_some())
        {
            Claim::Template
        } else {
            Claim::None
        }
    }
}

fn get_entries(list: Option<&Arc<CachedList>>) -> &[ListEntry] {
    list.map_or(&[], |list| &list.entries)
}

/// Returns the index of the upstream that a qualified `uri` names, and that upstream's own URI.
pub(super) fn resolve_qualified(upstreams: &[Arc<Upstream>], uri: &str) -> Option<(usize, String)> {
    let (prefix, upstream_uri) = uris::split_qualified(uri)?;
    let find = |is_equal: fn(&str, &str) -> bool| {
        let mut prefixes = upstreams.iter().map(|upstream| upstream.prefix.as_deref());
        prefixes
            .position(|candidate| candidate.is_some_and(|candidate| is_equal(candidate, prefix)))
    };
    // The prefix is in the position of a host, which URL parsers convert to lower case.
    let index = find(|a, b| a == b).or_else(|| find(str::eq_ignore_ascii_case))?;
    Some((index, upstream_uri))
}

/// The claims of all upstreams, as one caller sees them.
pub(super) struct ResourceIndex<'a> {
    upstreams: &'a [Arc<Upstream>],
    pub(super) lists: Vec<UpstreamResources>,
}

impl<'a> ResourceIndex<'a> {
    /// Uses cached lists where it can.
    pub(super) async fn load(upstreams: &'a [Arc<Upstream>], cx: &Context) -> Self {
        Self::load_lists(upstreams, cx, true).await
    }

    /// Like [`load`](Self::load), but refreshes the lists if they have no claim to one of `uris`.
    pub(super) async fn load_for(
        upstreams: &'a [Arc<Upstream>],
        cx: &Context,
        uris: &[String],
    ) -> Self {
        let index = Self::load(upstreams, cx).await;
        match uris.iter().all(|uri| !index.find_claimants(uri).is_empty()) {
            true => index,
            false => Self::load_lists(upstreams, cx, false).await,
        }
    }

    async fn load_lists(upstreams: &'a [Arc<Upstream>], cx: &Context, is_hit: bool) -> Self {
        let lists = join_all(upstreams.iter().map(|upstream| async move {
            let load = |kind, is_hit| async move {
                let list =
                    lists::load_list(upstream, cx, kind, Dependency::Optional, &|_| is_hit).await;
                list.ok().flatten()
            };
            let (resources, templates, tools) = join3(
                load(ListKind::Resources, is_hit),
                load(ListKind::Templates, is_hit),
                load(ListKind::Tools, true),
            )
            .await;
            UpstreamResources {
                resources,
                templates,
                tools,
            }
        }));
        Self {
            upstreams,
            lists: lists.await,
        }
    }

    /// Returns the indexes of the upstreams that claim the plain `uri`, in the order to try them.
    pub(super) fn find_claimants(&self, uri: &str) -> Vec<usize> {
        let mut claims =
            Vec::from_iter(self.lists.iter().map(|lists| lists.get_claim(uri)).zip(0..));
        claims.retain(|(claim, _)| *claim != Claim::None);
        claims.sort();
        claims.into_iter().map(|(_, index)| index).collect()
    }

    /// Returns where to subscribe for `uri`. If only templates match it, any of their upstreams
    /// may have the resource.
    pub(super) fn route_subscription(&self, uri: &str) -> Vec<(usize, UriMapping)> {
        let subscribe = |index, upstream| {
            (
                index,
                UriMapping {
                    public: uri.to_owned(),
                    upstream,
                },
            )
        };
        if let Some((index, upstream_uri)) = resolve_qualified(self.upstreams, uri) {
            return vec![subscribe(index, upstream_uri)];
        }
        let mut claimants = self.find_claimants(uri);
        if claimants
            .first()
            .is_some_and(|first| self.lists[*first].has_exact_claim(uri))
        {
            claimants.truncate(1);
        }
        claimants
            .into_iter()
            .map(|index| subscribe(index, uri.to_owned()))
            .collect()
    }

    /// Returns the qualified form of the `uri` of upstream `index`, if callers need it.
    pub(super) fn qualify_uri(&self, index: usize, uri: &str) -> Option<String> {
        let is_shadowed = match self.lists[index].has_exact_claim(uri) {
            true => self.lists[..index]
                .iter()
                .any(|lists| lists.has_exact_claim(uri)),
            false => self
                .find_claimants(uri)
                .first()
                .is_some_and(|first| *first != index),
        };
        self.qualify_if(is_shadowed, index, uri)
    }

    /// Like [`qualify_uri`](Self::qualify_uri), for a template with any such expansion.
    pub(super) fn qualify_template(&self, index: usize, template: &ListEntry) -> Option<String> {
        let own_count = get_entries(self.lists[index].templates.as_ref()).len();
        let has_any = |list: Option<&Arc<CachedList>>, conflicts: &dyn Fn(&str) -> bool| {
            let entries = get_entries(list);
            own_count.saturating_mul(entries.len()) > MAX_COMPARISONS
                || entries.iter().any(|entry| conflicts(&entry.key))
        };
        let overlaps = |other: &str| uris::may_overlap(&template.key, other);
        let is_shadowed = self.lists.iter().enumerate().any(|(other, lists)| {
            other < index && has_any(lists.templates.as_ref(), &overlaps)
                || other != index
                    && has_any(lists.resources.as_ref(), &|uri| {
                        overlaps(uri) && template.matches_uri(uri)
                    })
        });
        self.qualify_if(is_shadowed, index, &template.key)
    }

    /// Whether a list or a result can give callers the qualified form of `uri`.
    pub(super) fn is_qualified(&self, index: usize, uri: &str) -> bool {
        let mut templates = get_entries(self.lists[index].templates.as_ref()).iter();
        self.qualify_uri(index, uri).is_some()
            || templates.any(|template| {
                template.matches_uri(uri) && self.qualify_template(index, template).is_some()
            })
    }

    /// A URI that looks qualified, such as one from a nested proxy, is always qualified again.
    fn qualify_if(&self, is_shadowed: bool, index: usize, uri: &str) -> Option<String> {
        let prefix = self.upstreams[index].prefix.as_ref()?;
        (is_shadowed || resolve_qualified(self.upstreams, uri).is_some())
            .then(|| uris::qualify(prefix, uri))
    }
}

/// Qualifies the URIs in a result of `upstream`. `read` is the resource that the request named: it
/// keeps the URI that the caller used.
pub(super) async fn qualify_result(
    upstream: &Upstream,
    cx: &Context,
    result: &mut Payload,
    read: Option<&UriMapping>,
) {
    let Some(group) = upstream
        .prefix
        .as_ref()
        .and_then(|_| upstream.group.get()?.upgrade())
    else {
        return;
    };
    let position = group
        .iter()
        .position(|member| std::ptr::eq(&**member, upstream));
    let get_read = |uri: &str| read.filter(|read| read.upstream == uri);
    let mut found = uris::find_uris(result)
        .into_iter()
        .filter_map(json::parse_string);
    let index = match found.any(|uri| get_read(&uri).is_none()) {
        true => Some(Box::pin(ResourceIndex::load(&group, cx)).await),
        false if read.is_none_or(|read| read.public == read.upstream) => return,
        false => None,
    };
    uris::replace_uris(result, |uri| match get_read(uri) {
        Some(read) => Some(read.public.clone()),
        None => index.as_ref()?.qualify_uri(position?, uri),
    });
}
