//! The sources of entries other than a server's registry: providers and mounts.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::hook::{self, Item};
use super::provider::ErasedProvider;
use super::registry::List;
use crate::handler::listing::Listing;

/// `S` is the mounted server: a `Server` before startup, and a `Core` after it.
pub(crate) enum Source<S> {
    Provider(List, Box<dyn ErasedProvider>),
    Mount(Arc<MountRules>, S),
}

type ItemFilter = Box<dyn Fn(Item<'_>) -> bool + Send + Sync>;

/// How a mounted server's entries are named and filtered for the outer server.
///
/// Only tools and prompts change their names. A URI stays, since results and other resources link
/// to it, and so does the name of a method, which its specification fixes.
#[derive(Default)]
pub(crate) struct MountRules {
    pub(crate) prefix: String,
    /// Maps an inner name to the complete outer name, without the prefix applied.
    pub(crate) renames: BTreeMap<String, String>,
    pub(crate) filters: Vec<ItemFilter>,
}

impl MountRules {
    pub(crate) fn outer_key(&self, list: List, inner: &str) -> String {
        match (list, self.renames.get(inner)) {
            (List::Tools | List::Prompts, Some(outer)) => outer.clone(),
            (List::Tools | List::Prompts, None) => format!("{}{inner}", self.prefix),
            _ => inner.to_owned(),
        }
    }

    /// `None` if no entry of the mounted server could have the key `outer`.
    pub(crate) fn inner_key<'a>(&'a self, list: List, outer: &'a str) -> Option<&'a str> {
        if !matches!(list, List::Tools | List::Prompts) {
            return Some(outer);
        }
        let renamed = self.renames.iter().find(|(_, to)| *to == outer);
        renamed.map(|(from, _)| from.as_str()).or_else(|| {
            let inner = outer.strip_prefix(&self.prefix);
            inner.filter(|inner| !self.renames.contains_key(*inner))
        })
    }

    pub(crate) fn outer_listing(&self, mut listing: Listing) -> Listing {
        match &mut listing {
            Listing::Tool(tool) => tool.name = self.outer_key(List::Tools, &tool.name),
            Listing::Prompt(prompt) => prompt.name = self.outer_key(List::Prompts, &prompt.name),
            _ => {}
        }
        listing
    }

    pub(crate) fn passes_filters(&self, listing: &Listing) -> bool {
        self.filters
            .iter()
            .all(|filter| hook::passes(listing, filter))
    }
}
