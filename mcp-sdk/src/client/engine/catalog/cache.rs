//! Caches results for the server's `ttlMs`.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use mcp_protocol::method::{Method, MethodGroup};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::client::change::{Change, covers};
use crate::client::codec::reply::Reply;
use crate::client::engine::call::request::OutgoingRequest;

/// The estimated memory of an entry, in addition to its text.
const OVERHEAD: usize = 512;
const MAX_TTL: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// The method, the URI and the cursor.
#[derive(Clone, PartialEq, Eq, Hash)]
struct CacheKey(Method, String, Vec<u8>);

impl CacheKey {
    fn from_request(request: &OutgoingRequest) -> Option<Self> {
        // The result may depend on the caller's `_meta` or input responses.
        let is_plain = request.meta.is_none() && request.input_responses.members().is_empty();
        let method = request.method.core()?;
        (request.cacheable && is_plain).then(|| {
            let name = request.name().unwrap_or_default().to_owned();
            Self(method, name, request.params.members().to_vec())
        })
    }
}

struct CacheEntry {
    reply: Reply,
    expires: Instant,
    size: usize,
    serial: u64,
}

#[derive(Default)]
struct CacheEntries {
    entries: HashMap<CacheKey, CacheEntry>,
    /// The keys in insertion order.
    order: BTreeMap<u64, CacheKey>,
    serial: u64,
    size: usize,
    epoch: u64,
}

impl CacheEntries {
    fn remove(&mut self, key: &CacheKey) {
        if let Some(entry) = self.entries.remove(key) {
            self.order.remove(&entry.serial);
            self.size -= entry.size;
        }
    }
}

/// One client's cache. It is never shared, so it may hold private results.
pub(crate) struct ResultCache {
    limit: usize,
    state: Mutex<CacheEntries>,
}

impl ResultCache {
    pub(crate) fn new(limit: usize) -> Self {
        let state = Mutex::default();
        Self { limit, state }
    }

    /// Returns an unexpired reply, or else the epoch to pass to [`Self::put`].
    pub(crate) fn get(&self, request: &OutgoingRequest) -> Result<Reply, u64> {
        let key = CacheKey::from_request(request).ok_or(0_u64)?;
        let mut state = self.state.lock();
        match state.entries.get(&key) {
            Some(entry) if Instant::now() < entry.expires => return Ok(entry.reply.clone()),
            _ => state.remove(&key),
        }
        Err(state.epoch)
    }

    /// Stores `reply`, unless the cache was invalidated after `epoch`: the reply may predate that
    /// change.
    pub(crate) fn put(&self, request: &OutgoingRequest, reply: &Reply, epoch: u64) {
        let Some(key) = CacheKey::from_request(request).filter(|_| !reply.ttl.is_zero()) else {
            return;
        };
        let size = reply.size() + 2 * (key.1.len() + key.2.len()) + OVERHEAD;
        let mut state = self.state.lock();
        if state.epoch != epoch || size > self.limit {
            return;
        }
        state.remove(&key);
        while state.size + size > self.limit
            && let Some((_, oldest)) = state.order.pop_first()
        {
            state.remove(&oldest);
        }
        state.serial += 1;
        state.size += size;
        let entry = CacheEntry {
            reply: reply.clone(),
            expires: Instant::now() + reply.ttl.min(MAX_TTL),
            size,
            serial: state.serial,
        };
        state.order.insert(entry.serial, key.clone());
        state.entries.insert(key, entry);
    }

    pub(crate) fn invalidate(&self, change: &Change) {
        self.invalidate_where(|CacheKey(method, uri, _)| match change {
            Change::Tools => method.group() == MethodGroup::Tools,
            Change::Prompts => method.group() == MethodGroup::Prompts,
            Change::Resources => method.group() == MethodGroup::Resources,
            Change::Resource(changed) => *method == Method::ReadResource && covers(uri, changed),
            Change::Unknown => true,
        });
    }

    pub(crate) fn invalidate_method(&self, method: Method) {
        self.invalidate_where(|key| key.0 == method);
    }

    fn invalidate_where(&self, stale: impl Fn(&CacheKey) -> bool) {
        let mut state = self.state.lock();
        state.epoch += 1;
        let keys: Vec<CacheKey> = state.order.values().filter(|k| stale(k)).cloned().collect();
        keys.iter().for_each(|key| state.remove(key));
    }
}
