//! The cached lists of an upstream. A list request is never served from here: the cache routes a
//! name to its upstream, and gives hooks and filters its definition.
//!
//! Each connection has a [`Catalog`], since an upstream may list differently for each session. The
//! entries themselves are in the upstream's [`ListStore`], where equal lists are stored once.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use mcp_protocol::json;
use mcp_protocol::list::ListKind;
use mcp_protocol::uri_template::UriTemplate;
use mcp_sdk::message::Payload;
use mcp_sdk::server::{MemoryReservation, PromptHandler, ResourceHandler, ToolHandler};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::uris;

/// How long a listed entry is trusted, unless the upstream reports a change.
const HIT_TTL: Duration = Duration::from_secs(30);
/// How long the absence of a name is trusted, unless a call has run since.
const MISS_TTL: Duration = Duration::from_secs(1);
/// The older lists that are kept beside the newest, for each upstream and kind.
const MAX_STORED_BYTES: usize = 32 << 20;
/// A handler holds its definition as JSON values, which take about this many times their text.
const HANDLER_SIZE_FACTOR: usize = 16;

#[derive(Clone)]
pub(super) enum Handler {
    Tool(ToolHandler),
    Prompt(PromptHandler),
    Resource(ResourceHandler),
}

pub(super) struct ListEntry {
    /// The name that callers use, or the upstream's URI or URI template.
    pub(super) key: String,
    /// As the upstream listed it.
    pub(super) definition: Payload,
    /// Built on first use, since most entries are never used.
    handler: OnceLock<Option<Handler>>,
    template: OnceLock<Option<Box<UriTemplate>>>,
}

impl ListEntry {
    pub(super) fn new(key: String, definition: Payload) -> Self {
        Self {
            key,
            definition,
            handler: OnceLock::new(),
            template: OnceLock::new(),
        }
    }

    /// The approximate heap size, with the entry's slot in the index.
    pub(super) fn estimate_bytes(&self) -> usize {
        size_of::<Self>() + 64 + 2 * self.key.len() + self.definition.as_str().len()
    }

    /// For an entry of the template list.
    pub(super) fn matches_uri(&self, uri: &str) -> bool {
        let parse = || UriTemplate::parse(&self.key).ok().map(Box::new);
        let template = self.template.get_or_init(parse).as_ref();
        template.is_some_and(|template| template.match_uri(uri).is_some())
    }
}

/// All pages of one list.
pub(super) struct CachedList {
    pub(super) entries: Vec<ListEntry>,
    indexes: HashMap<String, usize>,
    views: OnceLock<HashSet<String>>,
    reservation: Mutex<MemoryReservation>,
}

impl CachedList {
    pub(super) fn get(&self, key: &str) -> Option<&ListEntry> {
        Some(&self.entries[*self.indexes.get(key)?])
    }

    /// Returns the first template that matches `uri`.
    pub(super) fn find_template(&self, uri: &str) -> Option<&ListEntry> {
        self.entries.iter().find(|entry| entry.matches_uri(uri))
    }

    /// The URIs of the Apps views that these tools refer to. Views need not be listed as resources.
    pub(super) fn view_uris(&self) -> &HashSet<String> {
        self.views.get_or_init(|| {
            let literals = self
                .entries
                .iter()
                .flat_map(|entry| uris::find_uris(&entry.definition));
            literals
                .filter_map(json::parse_string)
                .map(String::from)
                .collect()
        })
    }

    /// Returns the handler of `entry`, which is cached if the memory budget allows.
    pub(super) fn get_or_build_handler(
        &self,
        entry: &ListEntry,
        build: impl FnOnce() -> Option<Handler>,
    ) -> Option<Handler> {
        if let Some(handler) = entry.handler.get() {
            return handler.clone();
        }
        let handler = build();
        let mut reservation = self.reservation.lock();
        let total = reservation.bytes() + HANDLER_SIZE_FACTOR * entry.definition.as_str().len();
        if entry.handler.get().is_none() && reservation.try_grow_to(total).is_ok() {
            let _ = entry.handler.set(handler.clone());
        }
        handler
    }
}

/// The distinct lists of one upstream, oldest first.
#[derive(Default)]
pub(super) struct ListStore([Mutex<VecDeque<Arc<CachedList>>>; 4]);

impl ListStore {
    /// Returns the stored list that equals `entries`, and stores it first if there is none.
    pub(super) fn intern(
        &self,
        kind: ListKind,
        entries: Vec<ListEntry>,
        reservation: MemoryReservation,
    ) -> Arc<CachedList> {
        let mut lists = self.0[kind as usize].lock();
        let is_equal = |list: &&Arc<CachedList>| {
            list.entries.len() == entries.len()
                && (list.entries.iter().zip(&entries)).all(|(a, b)| a.definition == b.definition)
        };
        if let Some(existing) = lists.iter().find(is_equal) {
            return Arc::clone(existing);
        }
        // A catalog whose list is evicted fetches it again.
        lists.retain(|list| Arc::weak_count(list) > 0);
        let get_size = |list: &Arc<CachedList>| list.reservation.lock().bytes();
        let mut stored_bytes: usize = lists.iter().map(get_size).sum();
        while stored_bytes > MAX_STORED_BYTES
            && let Some(oldest) = lists.pop_front()
        {
            stored_bytes = stored_bytes.saturating_sub(get_size(&oldest));
        }
        // In reverse, so that the first of two entries with one key wins.
        let indexes = entries.iter().enumerate().rev();
        let list = Arc::new(CachedList {
            indexes: indexes
                .map(|(index, entry)| (entry.key.clone(), index))
                .collect(),
            entries,
            views: OnceLock::new(),
            reservation: Mutex::new(reservation),
        });
        lists.push_back(Arc::clone(&list));
        list
    }
}

/// A point in the history of a connection.
#[derive(Clone, Copy)]
pub(super) struct Generation {
    time: Instant,
    change_count: u64,
    call_count: u64,
}

impl Generation {
    /// Whether a list requested at `fetched` is fresh enough for a lookup at `self`, which was a hit
    /// or a miss in it.
    pub(super) fn accepts(self, fetched: Self, is_hit: bool) -> bool {
        let age = self.time.saturating_duration_since(fetched.time);
        fetched.change_count >= self.change_count
            && match is_hit {
                true => age < HIT_TTL,
                false => age < MISS_TTL && fetched.call_count >= self.call_count,
            }
    }
}

type FetchedList = (Generation, Weak<CachedList>);

/// The lists that one connection last fetched.
#[derive(Default)]
pub(super) struct Catalog {
    lists: [Mutex<Option<FetchedList>>; 4],
    /// Held while a list is fetched, so that concurrent lookups share the request. It holds the time
    /// of the last fetch that timed out.
    pub(super) fetch_locks: [tokio::sync::Mutex<Option<Instant>>; 4],
    change_count: AtomicU64,
    call_count: AtomicU64,
}

impl Catalog {
    pub(super) fn invalidate(&self) {
        self.change_count.fetch_add(1, Ordering::Relaxed);
    }

    /// A call may add an entry, and the change notification may arrive after its result.
    pub(super) fn record_call(&self) {
        self.call_count.fetch_add(1, Ordering::Relaxed);
    }

    pub(super) fn generation(&self) -> Generation {
        Generation {
            time: Instant::now(),
            change_count: self.change_count.load(Ordering::Relaxed),
            call_count: self.call_count.load(Ordering::Relaxed),
        }
    }

    pub(super) fn get_list(&self, kind: ListKind) -> Option<(Generation, Arc<CachedList>)> {
        let slot = self.lists[kind as usize].lock();
        let (fetched, list) = slot.as_ref()?;
        Some((*fetched, list.upgrade()?))
    }

    /// `fetched` is the generation from before the list was requested.
    pub(super) fn set_list(&self, kind: ListKind, fetched: Generation, list: &Arc<CachedList>) {
        *self.lists[kind as usize].lock() = Some((fetched, Arc::downgrade(list)));
    }
}
