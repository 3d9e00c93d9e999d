//! The registered entries of a server, in list order.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::{Arc, OnceLock};

use mcp_types::ProtocolVersion;

use crate::handler::descriptor::Need;
use crate::handler::endpoint::Endpoint;
use crate::handler::listing::Listing;
use mcp_protocol::uri;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum List {
    Tools,
    Prompts,
    Resources,
    Templates,
    /// The custom methods, which no client can list.
    Methods,
}

impl List {
    pub(crate) fn from_listing(listing: &Listing) -> Self {
        match listing {
            Listing::Tool(_) => Self::Tools,
            Listing::Prompt(_) => Self::Prompts,
            Listing::Resource(_) => Self::Resources,
            Listing::Template(_) => Self::Templates,
            Listing::Method { .. } => Self::Methods,
        }
    }

    /// The member of a result that holds the list.
    pub(crate) fn member(self) -> &'static str {
        match self {
            Self::Tools => "tools",
            Self::Prompts => "prompts",
            Self::Resources => "resources",
            Self::Templates => "resourceTemplates",
            Self::Methods => "methods",
        }
    }

    /// The member of an entry that is its key.
    pub(crate) fn key_member(self) -> &'static str {
        match self {
            Self::Tools | Self::Prompts | Self::Methods => "name",
            Self::Resources => "uri",
            Self::Templates => "uriTemplate",
        }
    }

    /// Whether two lists belong to one capability.
    pub(crate) fn shares_capability(self, other: Self) -> bool {
        let is_resource_list = |list| matches!(list, Self::Resources | Self::Templates);
        self == other || is_resource_list(self) && is_resource_list(other)
    }
}

/// A page of a list, ready to send.
pub(crate) struct RenderedPage {
    /// A JSON array.
    pub(crate) entries: Vec<u8>,
    pub(crate) next_cursor: Option<String>,
}

/// Lists are sorted by key, so that a cursor means the same on each replica and after a change.
#[derive(Default)]
pub(crate) struct Registry {
    lists: [BTreeMap<String, Arc<Endpoint>>; 5],
    /// The templates in the order in which they are tried.
    templates: Vec<Arc<Endpoint>>,
    /// The normalized URI of each fixed resource, with its registered URI.
    normalized_uris: BTreeSet<(String, String)>,
    /// The serialized first page by list and revision, cached until the list changes.
    first_pages: [[OnceLock<RenderedPage>; ProtocolVersion::ALL.len()]; 5],
    /// A handle exists, so an empty list may gain entries.
    pub(crate) can_change: bool,
}

impl Registry {
    /// Returns the entry that had the same key.
    pub(crate) fn insert(&mut self, endpoint: Endpoint) -> Option<Arc<Endpoint>> {
        let list = List::from_listing(&endpoint.descriptor.listing);
        self.can_change |= endpoint
            .descriptor
            .needs
            .iter()
            .any(|need| matches!(need, Need::Handle));
        let endpoint = Arc::new(endpoint);
        if list == List::Resources {
            let key = endpoint.key();
            self.normalized_uris
                .insert((uri::normalize(key), key.to_owned()));
        }
        if list == List::Templates {
            match self
                .templates
                .iter_mut()
                .find(|other| other.key() == endpoint.key())
            {
                Some(other) => *other = Arc::clone(&endpoint),
                None => self.templates.push(Arc::clone(&endpoint)),
            }
        }
        self.first_pages[list as usize] = Default::default();
        self.lists[list as usize].insert(endpoint.key().to_owned(), endpoint)
    }

    pub(crate) fn remove(&mut self, list: List, key: &str) -> Option<Arc<Endpoint>> {
        if list == List::Resources {
            self.normalized_uris
                .remove(&(uri::normalize(key), key.to_owned()));
        }
        if list == List::Templates {
            self.templates.retain(|template| template.key() != key);
        }
        self.first_pages[list as usize] = Default::default();
        self.lists[list as usize].remove(key)
    }

    /// Whether an entry is listed exactly as `endpoint` is.
    pub(crate) fn has_same_listing(&self, endpoint: &Endpoint) -> bool {
        let listing = &endpoint.descriptor.listing;
        let existing = self.get(List::from_listing(listing), endpoint.key());
        existing.is_some_and(|existing| existing.descriptor.listing == *listing)
    }

    pub(crate) fn get(&self, list: List, key: &str) -> Option<Arc<Endpoint>> {
        self.lists[list as usize].get(key).cloned()
    }

    /// The endpoint for `name`. A resource is found by its URI, which may match a template. A
    /// completion names a template by its text, or a fixed resource by its URI.
    pub(crate) fn find(&self, list: List, name: &str) -> Option<Arc<Endpoint>> {
        self.get(list, name).or_else(|| match list {
            List::Resources => {
                let mut templates = self.templates.iter();
                templates
                    .find(|template| template.descriptor.variables(name).is_some())
                    .cloned()
            }
            List::Templates => self.get(List::Resources, name),
            _ => None,
        })
    }

    /// The URIs of the fixed resources whose [`uri::normalize`] form is `normal`.
    pub(crate) fn find_equivalent_uris<'a>(
        &'a self,
        normal: &'a str,
    ) -> impl Iterator<Item = &'a String> {
        let from = self
            .normalized_uris
            .range((normal.to_owned(), String::new())..);
        from.map_while(move |(form, uri)| (form == normal).then_some(uri))
    }

    /// `normal`, which is [`uri::normalize_preserving_case`], as the first template that serves it has it.
    pub(crate) fn canonicalize_by_template(&self, normal: &str) -> Option<String> {
        let mut templates = self.templates.iter();
        templates.find_map(|template| template.descriptor.pattern.as_ref()?.canonicalize(normal))
    }

    /// The entries of a list that come after the key `after`.
    pub(crate) fn after<'a>(
        &'a self,
        list: List,
        after: Option<&'a str>,
    ) -> impl Iterator<Item = &'a Arc<Endpoint>> {
        let start = after.map_or(Bound::Unbounded, Bound::Excluded);
        self.lists[list as usize]
            .range::<str, _>((start, Bound::Unbounded))
            .map(|(_, endpoint)| endpoint)
    }

    /// The cache of the unfiltered list's first page.
    pub(crate) fn first_page(
        &self,
        list: List,
        version: ProtocolVersion,
    ) -> &OnceLock<RenderedPage> {
        let slot = ProtocolVersion::ALL
            .iter()
            .position(|existing| *existing == version);
        &self.first_pages[list as usize][slot.unwrap_or_default()]
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Arc<Endpoint>> {
        self.lists.iter().flat_map(BTreeMap::values)
    }

    /// Whether the server advertises the capability that `list` belongs to.
    pub(crate) fn offers(&self, list: List) -> bool {
        let has = |list: List| !self.lists[list as usize].is_empty();
        self.can_change
            || match list {
                List::Tools | List::Methods => true,
                List::Prompts => has(List::Prompts),
                List::Resources | List::Templates => has(List::Resources) || has(List::Templates),
            }
    }
}
