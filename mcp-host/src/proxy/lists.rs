//! Fetches an upstream's lists within the memory budget, and keeps its catalogs fresh.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use mcp_protocol::list::ListKind;
use mcp_protocol::{json, keys, payload};
use mcp_sdk::client::RawEvent;
use mcp_sdk::message::{Message, Payload};
use mcp_sdk::server::MemoryReservation;
use mcp_sdk::types::{JsonObject, RpcError};
use mcp_sdk::{CallError, Client, Context};
use tokio::time::{Instant, timeout};

use super::caller;
use super::catalog::{CachedList, ListEntry};
use super::connection::Connection;
use super::upstream::Upstream;

const MAX_LIST_ENTRIES: usize = 100_000;
const MAX_LIST_PAGES: usize = 100_000;
const MAX_LIST_BYTES: usize = 64 << 20;
/// After an optional list has timed out, lookups do without it for this long.
const TIMEOUT_COOLDOWN: Duration = Duration::from_secs(30);

/// Reads the pages of one list, and counts them against the limits.
pub(super) struct ListReader<'a> {
    upstream: &'a Upstream,
    cx: &'a Context,
    connection: &'a Connection,
    client: &'a Client,
    kind: ListKind,
    /// Tools that the source's filter rejects are omitted.
    pub(super) entries: Vec<ListEntry>,
    pub(super) reservation: MemoryReservation,
}

impl<'a> ListReader<'a> {
    pub(super) fn new(
        upstream: &'a Upstream,
        cx: &'a Context,
        (connection, client): &'a (Arc<Connection>, Client),
        kind: ListKind,
    ) -> Result<Self, RpcError> {
        Ok(Self {
            upstream,
            cx,
            connection,
            client,
            kind,
            entries: Vec::new(),
            reservation: caller::reserve_memory(cx, 0)?,
        })
    }

    fn reserve_bytes(&mut self, bytes: usize) -> Result<(), RpcError> {
        let total = self.reservation.bytes() + bytes;
        if total > MAX_LIST_BYTES || self.entries.len() > MAX_LIST_ENTRIES {
            return Err(self.describe_excess(&format!(
                "{MAX_LIST_ENTRIES} entries or {MAX_LIST_BYTES} bytes"
            )));
        }
        (self.reservation.try_grow_to(total)).map_err(|error| RpcError::internal(error.to_string()))
    }

    fn describe_excess(&self, limit: &str) -> RpcError {
        let (method, name) = (self.kind.method().name(), self.upstream.name());
        RpcError::internal(format!(
            "`{method}` of upstream server `{name}` exceeds {limit}"
        ))
    }

    /// Appends one page to `entries`. Returns its cursor, and the other members of its result. A
    /// list that the upstream does not declare is not requested.
    pub(super) async fn read_page(
        &mut self,
        params: &Payload,
    ) -> Result<(Option<String>, Payload), RpcError> {
        let (kind, connection) = (self.kind, self.client.connection());
        let capabilities = connection.capabilities();
        let is_declared = match kind {
            ListKind::Tools => capabilities.tools.is_some(),
            ListKind::Prompts => capabilities.prompts.is_some(),
            ListKind::Resources | ListKind::Templates => capabilities.resources.is_some(),
        };
        if !is_declared {
            return Ok(Default::default());
        }
        let request = connection.raw(&Message::new(kind.method().name(), params.clone()));
        let mut events = request.quota_key(caller::get_quota_key(self.cx)).send();
        let mut result = loop {
            match events.next().await.unwrap_or(Err(CallError::Cancelled)) {
                Ok(RawEvent::Result(result)) => break result,
                Ok(_) => {}
                // Many servers with resources have no method for templates.
                Err(CallError::Rpc(error)) if error.code == RpcError::METHOD_NOT_FOUND => {
                    return Ok(Default::default());
                }
                Err(error) => {
                    return Err(self.upstream.handle_error(self.cx, self.connection, error));
                }
            }
        };
        let entries = json::find_member(result.as_str(), kind.result_member()).unwrap_or_default();
        for text in json::elements(entries) {
            let Some(key) = json::find_member(text, kind.key_member()).and_then(json::parse_string)
            else {
                continue;
            };
            let key = match kind {
                ListKind::Tools if !self.upstream.allows_tool(&key) => continue,
                ListKind::Tools | ListKind::Prompts => self.upstream.qualify_name(key.into_owned()),
                ListKind::Resources | ListKind::Templates => key.into_owned(),
            };
            let entry = ListEntry::new(key, payload::from_valid_json(text.to_owned()));
            let bytes = entry.estimate_bytes();
            self.entries.push(entry);
            self.reserve_bytes(bytes)?;
        }
        result.remove(kind.result_member());
        // Some servers end a list by repeating its cursor.
        let cursor = result.get::<String>("nextCursor");
        let cursor = cursor.filter(|next| params.get::<String>("cursor").as_ref() != Some(next));
        result.remove("nextCursor");
        // The copy frees the capacity that the entries took.
        Ok((cursor, result.clone()))
    }

    /// Reads every page, and stores the list in the connection's catalog.
    pub(super) async fn read_all(
        mut self,
        mut params: Payload,
    ) -> Result<Arc<CachedList>, RpcError> {
        let (generation, mut cursors) = (self.connection.catalog.generation(), HashSet::new());
        params.remove("cursor");
        while let (Some(cursor), _) = self.read_page(&params).await?
            && !cursors.contains(&cursor)
        {
            if cursors.len() >= MAX_LIST_PAGES {
                return Err(self.describe_excess(&format!("{MAX_LIST_PAGES} pages")));
            }
            self.reserve_bytes(64 + cursor.len())?;
            params.insert("cursor", cursor.as_str());
            cursors.insert(cursor);
        }
        let list = self
            .upstream
            .lists
            .intern(self.kind, self.entries, self.reservation);
        self.connection
            .catalog
            .set_list(self.kind, generation, &list);
        Ok(list)
    }
}

/// Whether a lookup can do without an upstream that is down or slow.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dependency {
    Required,
    Optional,
}

/// Returns a list that is fresh enough for a lookup, which `is_hit` in a cached list or not.
///
/// An upstream that is down keeps its last list, so that a call to it gets the real error.
pub(super) async fn load_list(
    upstream: &Upstream,
    cx: &Context,
    kind: ListKind,
    dependency: Dependency,
    is_hit: &(dyn Fn(&CachedList) -> bool + Sync),
) -> Result<Option<Arc<CachedList>>, RpcError> {
    let connection = upstream.pool.get_connection(cx)?;
    let (catalog, now) = (&connection.catalog, connection.catalog.generation());
    let get_fresh = || {
        let (fetched, list) = catalog.get_list(kind)?;
        now.accepts(fetched, is_hit(&list)).then_some(list)
    };
    if let Some(list) = get_fresh() {
        return Ok(Some(list));
    }
    let refreshed = Box::pin(async {
        let is_optional = dependency == Dependency::Optional;
        if is_optional
            && connection
                .wait_for_client_up_to(upstream.startup_wait)
                .await
                .is_none()
        {
            return Ok(None);
        }
        let lock = catalog.fetch_locks[kind as usize].lock();
        let mut timed_out_at = match is_optional {
            true => match timeout(upstream.startup_wait, lock).await {
                Ok(guard) => guard,
                Err(_) => return Ok(None),
            },
            false => lock.await,
        };
        if let Some(list) = get_fresh() {
            return Ok(Some(list));
        }
        if !is_optional {
            return fetch_list(upstream, cx, kind).await.map(Some);
        }
        if timed_out_at.is_some_and(|time| time.elapsed() < TIMEOUT_COOLDOWN) {
            return Ok(None);
        }
        let fetched = timeout(upstream.startup_wait, fetch_list(upstream, cx, kind)).await;
        *timed_out_at = fetched.is_err().then(Instant::now);
        Ok(fetched.ok().and_then(Result::ok))
    });
    let get_stale = || catalog.get_list(kind).map(|(_, list)| list);
    match refreshed.await {
        Ok(list) => Ok(list.or_else(get_stale)),
        Err(error) => get_stale()
            .filter(|list| is_hit(list))
            .map(Some)
            .ok_or(error),
    }
}

async fn fetch_list(
    upstream: &Upstream,
    cx: &Context,
    kind: ListKind,
) -> Result<Arc<CachedList>, RpcError> {
    let connected = upstream.connect(cx).await?;
    let mut params = Payload::new();
    if let Some(capabilities) = cx.meta::<JsonObject>(keys::CLIENT_CAPABILITIES) {
        params.insert_meta(keys::CLIENT_CAPABILITIES, capabilities);
    }
    ListReader::new(upstream, cx, &connected, kind)?
        .read_all(params)
        .await
}
