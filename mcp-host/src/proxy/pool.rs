//! The connections to one upstream: which caller uses which, and which is evicted at the limit.
//!
//! | Caller | Stateless upstream | Session-based upstream |
//! | --- | --- | --- |
//! | With a session or its own connection | Its own | Its own |
//! | On HTTP, with a principal or a token | Shared by all | Its own |
//! | On HTTP, anonymous | Shared by all | One for each call, or shared with `share_session`. Lists share one |

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Weak};
use std::time::Duration;

use mcp_protocol::revision::Revision;
use mcp_sdk::Context;
use mcp_sdk::server::{MemoryReservation, QuotaKey, Session};
use mcp_sdk::types::{ProtocolVersion, RpcError};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::caller::{self, CallerId, CallerProfile};
use super::connection::Connection;
use super::connector::Connector;
use super::pending::SuspendedCalls;

/// A stateless caller on HTTP never says that it has left.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30 * 60);
/// The heap size of an idle connection, with its client and tasks.
const CONNECTION_BYTES: usize = 24 << 10;
/// One caller may hold this much of the connections that the others leave, as by the default
/// `Limits::caller_share`.
const CALLER_SHARE_PERCENT: usize = 90;
const MAX_RECORDED_LOSSES: usize = 10_000;

/// A session fixes its capabilities, so a stateless caller has one connection for each set that it
/// sends. The set is `None` for a caller with a session, and for a stateless upstream.
type PoolKey = (CallerId, Option<String>);

struct PoolEntry {
    connection: Arc<Connection>,
    last_used_at: Instant,
}

#[derive(Default)]
struct PoolEntries {
    /// For all stateless callers on HTTP, once the upstream is known to be stateless.
    shared: Option<Arc<Connection>>,
    by_caller: HashMap<PoolKey, PoolEntry>,
    /// The hashed keys of connections that were closed with upstream state, oldest first.
    lost_state: VecDeque<QuotaKey>,
}

/// What closing an idle connection costs its caller, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum EvictionCost {
    /// The next request connects again, unnoticed.
    Nothing,
    /// The caller has upstream state, and shows no sign of being present.
    State,
    /// The caller has an open stream or a suspended call.
    Interruption,
}

#[derive(Default)]
struct ConnectionCounts {
    total: usize,
    by_owner: HashMap<QuotaKey, usize>,
}

/// Counts one connection against the limits until it is dropped.
struct PoolSlot {
    counts: Arc<Mutex<ConnectionCounts>>,
    owner: QuotaKey,
    _reservation: MemoryReservation,
}

impl Drop for PoolSlot {
    fn drop(&mut self) {
        let mut counts = self.counts.lock();
        counts.total -= 1;
        match counts.by_owner.get_mut(&self.owner) {
            Some(count) if *count > 1 => *count -= 1,
            _ => _ = counts.by_owner.remove(&self.owner),
        }
    }
}

pub(super) struct Pool {
    pub(super) connector: Arc<Connector>,
    pub(super) suspended_calls: SuspendedCalls,
    is_only_upstream: bool,
    counts: Arc<Mutex<ConnectionCounts>>,
    entries: Arc<Mutex<PoolEntries>>,
}

impl Pool {
    pub(super) fn new(connector: Connector, is_only_upstream: bool) -> Self {
        Self {
            connector: Arc::new(connector),
            suspended_calls: SuspendedCalls::new(),
            is_only_upstream,
            counts: Arc::default(),
            entries: Arc::default(),
        }
    }

    /// Returns the caller's connection, which may still be connecting.
    pub(super) fn get_connection(&self, cx: &Context) -> Result<Arc<Connection>, RpcError> {
        self.get_or_open(cx, EvictionCost::Interruption, || {
            CallerProfile::from_context(cx)
        })
    }

    /// A handshake interrupts no other caller. Otherwise clients that reconnect by themselves would
    /// evict each other forever.
    pub(super) fn get_connection_for_handshake(
        &self,
        cx: &Context,
        create_profile: impl FnOnce() -> CallerProfile,
    ) -> Result<Arc<Connection>, RpcError> {
        self.get_or_open(cx, EvictionCost::State, create_profile)
    }

    fn get_or_open(
        &self,
        cx: &Context,
        max_cost: EvictionCost,
        create_profile: impl FnOnce() -> CallerProfile,
    ) -> Result<Arc<Connection>, RpcError> {
        // One lock covers the whole lookup. A caller that missed the promotion of the shared
        // connection would start a second process, whose `requestState` the first cannot open.
        let mut entries = self.entries.lock();
        let use_shared = |connection: Arc<Connection>| {
            connection.inbox.record_caller(caller::get_quota_key(cx));
            Ok(connection)
        };
        if cx.connection_id().is_none()
            && let Some(connection) = entries.get_shared()
        {
            return use_shared(connection);
        }
        let mut key = (CallerId::from_context(cx), None);
        if let Some(connection) = entries.get(&key) {
            return Ok(connection);
        }
        if let CallerId::Session(id) = &key.0 {
            // A client may try `server/discover` before it initializes a session.
            let probe = CallerId::Connection(id.clone());
            entries.by_caller.retain(|(caller, _), _| *caller != probe);
        } else {
            if self.connector.is_stateless()
                && let Some(connection) = entries.promote_stateless(&key.0)
            {
                return use_shared(connection);
            }
            key.1 = Some(caller::format_capabilities(cx));
            if let Some(connection) = entries.get(&key) {
                return Ok(connection);
            }
        }
        let connection = self.open_connection(&mut entries, create_profile(), max_cost)?;
        let hashed_key = QuotaKey::new(&key);
        if let Some(index) = entries
            .lost_state
            .iter()
            .position(|lost| *lost == hashed_key)
        {
            entries.lost_state.remove(index);
            connection.mark_state_lost();
        }
        entries.insert(key.clone(), &connection);
        self.remove_when_caller_leaves(key, &connection);
        Ok(connection)
    }

    fn remove_when_caller_leaves(&self, key: PoolKey, connection: &Arc<Connection>) {
        let (entries, mut states) = (Arc::downgrade(&self.entries), connection.watch_state());
        let session = connection.inbox.caller.session.clone();
        let connection = Arc::downgrade(connection);
        tokio::spawn(async move {
            let left = async {
                match (&session, &key.0) {
                    (Some(session), _) => session.closed().await,
                    (None, CallerId::Http(Some(_))) => wait_until_idle(&entries, &key).await,
                    (None, _) => std::future::pending().await,
                }
            };
            tokio::select! {
                () = left => {}
                // The connection has been dropped already.
                _ = states.wait_for(|_| false) => return,
            }
            let Some(entries) = entries.upgrade() else {
                return;
            };
            let mut entries = entries.lock();
            let current = entries.by_caller.get(&key);
            if current.is_some_and(|entry| Arc::as_ptr(&entry.connection) == connection.as_ptr()) {
                match session {
                    Some(_) => _ = entries.by_caller.remove(&key),
                    None => entries.remove_and_record_loss(&key),
                }
            }
        });
    }

    /// Returns the connection of the caller's session, without opening one.
    pub(super) fn find_session_connection(&self, cx: &Context) -> Option<Arc<Connection>> {
        match CallerId::from_context(cx) {
            caller @ CallerId::Session(_) => self.entries.lock().get(&(caller, None)),
            _ => None,
        }
    }

    /// Returns the connections for a notification, which has no capabilities to select one by.
    pub(super) fn list_caller_connections(&self, cx: &Context) -> Vec<Arc<Connection>> {
        let (caller, mut connections) = (CallerId::from_context(cx), Vec::new());
        if !matches!(caller, CallerId::Session(_)) {
            let entries = self.entries.lock();
            let matching = entries.by_caller.iter().filter(|(key, _)| key.0 == caller);
            connections.extend(matching.map(|(_, entry)| Arc::clone(&entry.connection)));
        }
        if connections.is_empty() {
            let create_profile = || CallerProfile::from_context(cx);
            connections.extend(self.get_or_open(cx, EvictionCost::Nothing, create_profile));
        }
        connections
    }

    /// Opens a connection that ends with one call.
    pub(super) fn open_isolated(
        &self,
        cx: &Context,
        version: ProtocolVersion,
    ) -> Result<Arc<Connection>, RpcError> {
        let caller = CallerProfile {
            version: Some(version),
            info: cx.client_info(),
            is_shareable: false,
            ..CallerProfile::from_context(cx)
        };
        self.open_connection(&mut self.entries.lock(), caller, EvictionCost::Interruption)
    }

    fn open_connection(
        &self,
        entries: &mut PoolEntries,
        caller: CallerProfile,
        max_cost: EvictionCost,
    ) -> Result<Arc<Connection>, RpcError> {
        let (limit, owner) = (self.connector.max_connections, caller.quota_key);
        loop {
            let mut counts = self.counts.lock();
            let own_count = counts.by_owner.get(&owner).copied().unwrap_or_default();
            let available = limit.saturating_sub(counts.total - own_count);
            let share = available.saturating_mul(CALLER_SHARE_PERCENT).div_ceil(100);
            let is_within_share = own_count < share.max(1);
            let (is_full, name) = (counts.total >= limit, &self.connector.name);
            let reason = if is_full {
                format!(
                    "all {limit} connections to upstream server `{name}` are in use (`Proxy::max_connections`)"
                )
            } else if !is_within_share {
                format!(
                    "this caller holds its share of the {limit} connections to upstream server `{name}` (`Proxy::max_connections`)"
                )
            } else if let Some(_reservation) = caller.reserve_memory(CONNECTION_BYTES) {
                counts.total += 1;
                *counts.by_owner.entry(owner).or_default() += 1;
                drop(counts);
                let counts = Arc::clone(&self.counts);
                let slot = Box::new(PoolSlot {
                    counts,
                    owner,
                    _reservation,
                });
                return Ok(Connection::open(
                    &self.connector,
                    caller,
                    slot,
                    self.is_only_upstream,
                ));
            } else {
                format!(
                    "no memory for another connection to upstream server `{name}` (`Limits::memory_bytes`)"
                )
            };
            let counts_by_owner = counts.by_owner.clone();
            drop(counts);
            // Only a full pool lets a caller take what others would miss, and only up to a quarter.
            let is_large = |owner| counts_by_owner.get(&owner) > Some(&(limit / 4).max(1));
            let may_displace_others = is_full && !is_large(owner);
            let rank = |victim, cost| {
                let is_free = cost == EvictionCost::Nothing;
                let is_own = victim == owner;
                let max_cost = if is_large(victim) && is_full {
                    EvictionCost::Interruption
                } else {
                    max_cost
                };
                (is_free || (may_displace_others || is_own) && cost <= max_cost)
                    .then(|| (!is_free, !is_large(victim), cost))
            };
            if !self.evict_connection(entries, rank) {
                return Err(RpcError::internal(reason));
            }
        }
    }

    /// Closes the idle connection with the lowest `rank`, and of those the least recently used.
    /// `rank` gets each owner and cost, and returns `None` to exempt the connection.
    fn evict_connection<R: Ord>(
        &self,
        entries: &mut PoolEntries,
        rank: impl Fn(QuotaKey, EvictionCost) -> Option<R>,
    ) -> bool {
        let mut suspended = self.suspended_calls.group_by_connection();
        let mut candidates = Vec::new();
        for (
            key,
            PoolEntry {
                connection,
                last_used_at,
            },
        ) in &entries.by_caller
        {
            let group = suspended.remove(&Arc::as_ptr(connection));
            let suspended_count = group.map_or(0, |group| group.call_count);
            if Arc::strong_count(connection) == 1 + suspended_count {
                let session = connection.inbox.caller.session.as_ref();
                let cost = if suspended_count > 0 || session.is_some_and(Session::is_connected) {
                    EvictionCost::Interruption
                } else if connection.has_state() {
                    EvictionCost::State
                } else {
                    EvictionCost::Nothing
                };
                candidates.push((Arc::clone(connection), Some(key), cost, *last_used_at));
            }
        }
        // What remains are the connections of isolated calls.
        for group in suspended.into_values() {
            if group.connection.strong_count() == group.call_count
                && let Some(connection) = group.connection.upgrade()
            {
                candidates.push((
                    connection,
                    None,
                    EvictionCost::Interruption,
                    group.last_suspended_at,
                ));
            }
        }
        let ranked = candidates
            .into_iter()
            .filter_map(|(connection, key, cost, last_used_at)| {
                let rank = rank(connection.inbox.caller.quota_key, cost)?;
                Some(((rank, last_used_at), connection, key, cost))
            });
        let Some((_, connection, key, cost)) = ranked.min_by(|a, b| a.0.cmp(&b.0)) else {
            return false;
        };
        if let Some(key) = key.cloned() {
            entries.remove_and_record_loss(&key);
        }
        self.suspended_calls.cancel_on_connection(&connection);
        if cost != EvictionCost::Nothing
            && let Some(session) = connection.inbox.caller.session.clone()
        {
            tokio::spawn(async move { session.end().await });
        }
        true
    }
}

impl PoolEntries {
    fn get_shared(&mut self) -> Option<Arc<Connection>> {
        // The upstream may have been replaced by a session-based one.
        self.shared
            .take_if(|connection| is_stateless(connection) == Some(false));
        self.shared.clone()
    }

    fn get(&mut self, key: &PoolKey) -> Option<Arc<Connection>> {
        let entry = self.by_caller.get_mut(key)?;
        if entry.connection.inbox.is_shared() && is_stateless(&entry.connection) == Some(false) {
            self.by_caller.remove(key);
            return None;
        }
        entry.last_used_at = Instant::now();
        Some(Arc::clone(&entry.connection))
    }

    fn insert(&mut self, key: PoolKey, connection: &Arc<Connection>) {
        let entry = PoolEntry {
            connection: Arc::clone(connection),
            last_used_at: Instant::now(),
        };
        self.by_caller.insert(key, entry);
    }

    /// If the connection had upstream state, its caller's next tool call fails once.
    fn remove_and_record_loss(&mut self, key: &PoolKey) {
        if self
            .by_caller
            .remove(key)
            .is_some_and(|entry| entry.connection.has_state())
        {
            if self.lost_state.len() >= MAX_RECORDED_LOSSES {
                self.lost_state.pop_front();
            }
            self.lost_state.push_back(QuotaKey::new(key));
        }
    }

    /// Replaces all connections that one stateless connection can serve for with that one.
    fn promote_stateless(&mut self, caller: &CallerId) -> Option<Arc<Connection>> {
        let is_http = |caller: &CallerId| matches!(caller, CallerId::Http(_));
        let is_covered = |key: &PoolKey| key.0 == *caller || (is_http(caller) && is_http(&key.0));
        let covered = self.by_caller.iter().filter(|(key, _)| is_covered(key));
        let mut connections = covered.map(|(_, entry)| &entry.connection);
        let connection =
            Arc::clone(connections.find(|connection| is_stateless(connection) == Some(true))?);
        self.by_caller.retain(|key, _| !is_covered(key));
        match is_http(caller) {
            true => self.shared = Some(Arc::clone(&connection)),
            false => self.insert((caller.clone(), None), &connection),
        }
        Some(connection)
    }
}

/// `None` while the connection is not up.
fn is_stateless(connection: &Connection) -> Option<bool> {
    Some(
        !connection
            .client()?
            .connection()
            .protocol_version()
            .has_sessions(),
    )
}

async fn wait_until_idle(entries: &Weak<Mutex<PoolEntries>>, key: &PoolKey) {
    let is_in_use = |entries: Arc<Mutex<PoolEntries>>| {
        entries.lock().by_caller.get(key).is_some_and(|entry| {
            Arc::strong_count(&entry.connection) > 1 || entry.last_used_at.elapsed() < IDLE_TIMEOUT
        })
    };
    while entries.upgrade().is_some_and(is_in_use) {
        sleep(IDLE_TIMEOUT / 10).await;
    }
}
