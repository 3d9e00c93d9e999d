//! A page of a list that is computed for one request.

use std::sync::Arc;

use mcp_types::ProtocolVersion;

use super::registry::{List, RenderedPage};
use crate::handler::descriptor::Descriptor;
use crate::handler::listing::Listing;
use mcp_protocol::message::Payload;

/// What a provider lists for one request. `T` is `Tool`, `Prompt`, `Resource` or
/// `ResourceTemplate`.
#[derive(Clone, Debug)]
pub struct Page<T> {
    typed: Vec<T>,
    raw: Vec<Payload>,
    next_cursor: Option<String>,
}

impl<T> Page<T> {
    /// The last page, with these entries. They are converted to each client's revision.
    pub fn new(entries: impl IntoIterator<Item = T>) -> Self {
        Self {
            typed: entries.into_iter().collect(),
            raw: Vec::new(),
            next_cursor: None,
        }
    }

    /// The last page, with entries that are sent as they are, unknown members included.
    pub fn raw(entries: impl IntoIterator<Item = Payload>) -> Self {
        Self {
            typed: Vec::new(),
            raw: entries.into_iter().collect(),
            next_cursor: None,
        }
    }

    /// Sets the cursor of the next page, if there is one. The provider receives it in the next call
    /// of `list`. It passes through the client, so treat it as untrusted input.
    #[must_use]
    pub fn next_cursor(mut self, cursor: impl Into<Option<String>>) -> Self {
        self.next_cursor = cursor.into();
        self
    }

    pub(crate) fn erase(self, listing: fn(T) -> Listing) -> ComputedPage {
        let typed = self
            .typed
            .into_iter()
            .map(|entry| PageEntry::Typed(Box::new(listing(entry))));
        ComputedPage {
            entries: typed
                .chain(self.raw.into_iter().map(PageEntry::Raw))
                .collect(),
            next_cursor: self.next_cursor,
        }
    }
}

#[derive(Default)]
pub(crate) struct ComputedPage {
    pub(crate) entries: Vec<PageEntry>,
    pub(crate) next_cursor: Option<String>,
}

impl ComputedPage {
    /// The page in a `result` that middleware has created or modified, which may have any entries.
    pub(crate) fn from_payload(list: List, result: &Payload) -> Self {
        let entries: Vec<Payload> = result.get(list.member()).unwrap_or_default();
        Self {
            entries: entries.into_iter().map(PageEntry::Raw).collect(),
            next_cursor: result.get("nextCursor"),
        }
    }

    pub(crate) fn render(&self, version: ProtocolVersion) -> RenderedPage {
        let mut entries = vec![b'['];
        for (index, entry) in self.entries.iter().enumerate() {
            entries.extend((index > 0).then_some(b','));
            entry.write(&mut entries, version);
        }
        entries.push(b']');
        RenderedPage {
            entries,
            next_cursor: self.next_cursor.clone(),
        }
    }
}

pub(crate) enum PageEntry {
    Registered(Arc<Descriptor>),
    Typed(Box<Listing>),
    Raw(Payload),
}

impl PageEntry {
    pub(crate) fn key(&self, list: List) -> Option<String> {
        match self {
            Self::Registered(descriptor) => Some(descriptor.listing.key().to_owned()),
            Self::Typed(listing) => Some(listing.key().to_owned()),
            Self::Raw(json) => json.get(list.key_member()),
        }
    }

    /// Whether `test` accepts the entry. A raw entry that cannot be decoded does not pass.
    pub(crate) fn passes(&self, list: List, test: impl FnOnce(&Listing) -> bool) -> bool {
        let decoded = match (self, list) {
            (Self::Registered(descriptor), _) => return test(&descriptor.listing),
            (Self::Typed(listing), _) => return test(listing),
            (Self::Raw(json), List::Tools) => json.decode().map(Listing::Tool),
            (Self::Raw(json), List::Prompts) => json.decode().map(Listing::Prompt),
            (Self::Raw(json), List::Resources) => json.decode().map(Listing::Resource),
            (Self::Raw(json), _) => json.decode().map(Listing::Template),
        };
        decoded.is_ok_and(|listing| test(&listing))
    }

    fn write(&self, out: &mut Vec<u8>, version: ProtocolVersion) {
        match self {
            Self::Registered(descriptor) => out.extend_from_slice(descriptor.rendered(version)),
            Self::Typed(listing) => out.append(&mut listing.render(version)),
            Self::Raw(json) => out.extend_from_slice(json.as_str().as_bytes()),
        }
    }
}
