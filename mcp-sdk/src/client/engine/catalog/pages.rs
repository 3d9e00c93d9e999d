//! Reads paginated lists.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures_util::future::BoxFuture;
use mcp_protocol::json::{elements, find_member};
use mcp_protocol::method::Method;
use mcp_protocol::payload;
use mcp_types::{
    ListPromptsResult, ListResourceTemplatesResult, ListResourcesResult, ListToolsResult, Prompt,
    Resource, ResourceTemplate, RpcError, Tool,
};
use serde::de::DeserializeOwned;

use crate::client::codec::parse::parse;
use crate::client::codec::reply::{ABSENT_ARRAY, Reply, is_empty_array_implied};
use crate::client::engine::call::request::{OutgoingRequest, RetryPolicy};
use crate::client::engine::session::connection::ClientConnection;
use crate::client::error::ClientError;
use crate::client::listing::{Listing, SkippedEntry};

/// Fetches one page. A function pointer, because an operation may itself need a list.
type Fetch =
    fn(&Arc<ClientConnection>, OutgoingRequest) -> BoxFuture<'static, Result<Reply, ClientError>>;

async fn fetch_page(
    connection: &Arc<ClientConnection>,
    fetch: Fetch,
    method: Method,
    cursor: Option<&str>,
) -> Result<Reply, ClientError> {
    let mut request = OutgoingRequest::new(method, RetryPolicy::Safe);
    request.params = request.params.optional("cursor", &cursor);
    request.cacheable = true;
    fetch(connection, request).await.inspect_err(|error| {
        // The cursor may have come from a cached page.
        if cursor.is_some() && matches!(error, ClientError::Rpc(_)) {
            connection.services.cache.invalidate_method(method);
        }
    })
}

pub(crate) async fn page<P: ListPage>(
    connection: &Arc<ClientConnection>,
    fetch: Fetch,
    cursor: Option<&str>,
) -> Result<P, ClientError> {
    let reply = connection
        .with_deadline(None, fetch_page(connection, fetch, P::METHOD, cursor))
        .await?;
    reply.check_decoded_size()?;
    Ok(decode_page(connection, &reply)?.0)
}

/// The entries of every page.
pub(crate) async fn all<P: ListPage>(
    connection: &Arc<ClientConnection>,
    fetch: Fetch,
) -> Result<Listing<P::Entry>, ClientError> {
    let listing = connection
        .with_deadline(None, read_all_pages::<P>(connection, fetch))
        .await?;
    if P::METHOD == Method::ListTools {
        (connection.services.tool_hints.is_complete).store(true, Ordering::Relaxed);
    }
    Ok(listing)
}

async fn read_all_pages<P: ListPage>(
    connection: &Arc<ClientConnection>,
    fetch: Fetch,
) -> Result<Listing<P::Entry>, ClientError> {
    let (settings, violations) = (
        &connection.services.settings,
        &connection.services.violations,
    );
    let (mut list, mut cursor, mut restarted) = (PartialList::<P>::new(), None::<String>, false);
    let ended = |list: PartialList<P>| {
        violations.log_once(
            "returns a cursor after the last page of a list",
            &P::METHOD.name(),
        );
        Ok(list.listing)
    };
    loop {
        // Some servers write `""` for no cursor. It is also a valid cursor, so only requesting it
        // can tell.
        let is_blank = cursor.as_deref() == Some("");
        let reply = match fetch_page(connection, fetch, P::METHOD, cursor.as_deref()).await {
            Ok(reply) => reply,
            Err(error) if !error.has_code(RpcError::INVALID_PARAMS) => return Err(error),
            Err(_) if is_blank => return ended(list),
            // The cursor has expired, so the list starts over, once.
            Err(_) if cursor.is_some() && !restarted => {
                (list, cursor, restarted) = (PartialList::new(), None, true);
                continue;
            }
            Err(error) => return Err(error),
        };
        list.bytes = list.bytes.saturating_add(reply.estimate_decoded_size());
        if list.bytes > settings.max_list_bytes {
            let what = "bytes of decoded entries in one list";
            return Err(ClientError::limit(
                what,
                "max_list_bytes",
                settings.max_list_bytes,
            ));
        }
        let (mut page, skipped) = decode_page::<P>(connection, &reply)?;
        let next = page.take_cursor();
        // A server may keep its position under one constant cursor, so a repeated cursor is
        // followed while it yields new entries.
        let may_repeat = is_blank || (cursor.is_some() && next == cursor);
        let has_grown = list.add(std::mem::take(page.entries()), skipped, may_repeat);
        if list.length().max(list.pages) > settings.max_list_items {
            return Err(list_limit_error(settings.max_list_items));
        }
        let Some(next) = next else {
            return Ok(list.listing);
        };
        let is_new = list.cursors.insert(list.hasher.hash_one(&next));
        match (is_new, may_repeat) {
            (false, true) if !has_grown => return ended(list),
            (false, false) => {
                return Err(ClientError::Protocol(format!(
                    "the pages of {} never end: the server repeats a cursor",
                    P::METHOD.name()
                )));
            }
            _ => cursor = Some(next),
        }
    }
}

/// The pages read so far. It stores hashes, because a cursor or a name can be as long as a message.
struct PartialList<P: ListPage> {
    listing: Listing<P::Entry>,
    bytes: usize,
    pages: usize,
    hasher: RandomState,
    cursors: HashSet<u64>,
    keys: HashSet<u64>,
}

impl<P: ListPage> PartialList<P> {
    fn new() -> Self {
        Self {
            listing: Listing::default(),
            bytes: 0,
            pages: 0,
            hasher: RandomState::new(),
            cursors: HashSet::new(),
            keys: HashSet::new(),
        }
    }

    fn length(&self) -> usize {
        self.listing.entries.len() + self.listing.skipped.len()
    }

    /// Adds a page, without duplicates if it `may_repeat`. Returns whether the list grew.
    fn add(
        &mut self,
        entries: Vec<P::Entry>,
        skipped: Vec<SkippedEntry>,
        may_repeat: bool,
    ) -> bool {
        let before = self.length();
        let mut keeps = |key: &str| self.keys.insert(self.hasher.hash_one(key)) || !may_repeat;
        (self.listing.entries).extend(entries.into_iter().filter(|entry| keeps(P::key(entry))));
        (self.listing.skipped).extend(skipped.into_iter().filter(|entry| keeps(entry.json())));
        self.pages += 1;
        self.length() > before
    }
}

/// One page of a list.
pub(crate) trait ListPage: DeserializeOwned {
    const METHOD: Method;
    /// The member that contains the entries.
    const ARRAY: &str;
    type Entry: DeserializeOwned;

    fn entries(&mut self) -> &mut Vec<Self::Entry>;

    fn take_cursor(&mut self) -> Option<String>;

    /// The entry's unique key.
    fn key(entry: &Self::Entry) -> &str;

    /// Processes a page before the caller receives it, and returns the entries that it removed.
    fn inspect(&mut self, _connection: &ClientConnection) -> Vec<SkippedEntry> {
        Vec::new()
    }
}

/// Decodes a page. An invalid entry is returned separately and does not affect the others.
fn decode_page<P: ListPage>(
    connection: &ClientConnection,
    reply: &Reply,
) -> Result<(P, Vec<SkippedEntry>), ClientError> {
    let services = &connection.services;
    let mut skipped = Vec::new();
    let mut page: P = match reply.decode() {
        Ok(page) => page,
        Err(error) => {
            let json = reply.json()?;
            let array = match find_member(json, P::ARRAY) {
                Some(array) if array.starts_with('[') => array,
                None | Some("null") if is_empty_array_implied(json, P::ARRAY) => {
                    services
                        .violations
                        .log_once(ABSENT_ARRAY, &P::METHOD.name());
                    "[]"
                }
                _ => return Err(error.into()),
            };
            let mut rest = reply.to_payload()?;
            payload::set_raw_member(&mut rest, P::ARRAY, Some("[]"));
            let mut page: P = parse(rest.as_str())?;
            for entry in elements(array) {
                match parse(entry) {
                    Ok(entry) => page.entries().push(entry),
                    Err(error) => skipped.push(SkippedEntry::new(entry.into(), error.summary())),
                }
                if skipped.len() > services.settings.max_list_items {
                    return Err(list_limit_error(services.settings.max_list_items));
                }
            }
            page
        }
    };
    skipped.extend(page.inspect(connection));
    if let Some(first) = skipped.first() {
        let violation = "lists invalid entries, which are omitted; `listing` returns them";
        services.violations.log_once(violation, first);
    }
    Ok((page, skipped))
}

fn list_limit_error(limit: usize) -> ClientError {
    ClientError::limit("entries or pages in one list", "max_list_items", limit)
}

macro_rules! list_page {
    ($page:ty, $method:ident, $array:literal, $field:ident: $entry:ty, $key:ident $(, $more:item)?) => {
        impl ListPage for $page {
            const METHOD: Method = Method::$method;
            const ARRAY: &str = $array;
            type Entry = $entry;

            fn entries(&mut self) -> &mut Vec<$entry> {
                &mut self.$field
            }

            fn take_cursor(&mut self) -> Option<String> {
                self.next_cursor.take()
            }

            fn key(entry: &$entry) -> &str {
                &entry.$key
            }

            $($more)?
        }
    };
}

list_page!(ListPromptsResult, ListPrompts, "prompts", prompts: Prompt, name);
list_page!(ListResourcesResult, ListResources, "resources", resources: Resource, uri);
list_page!(
    ListResourceTemplatesResult, ListTemplates, "resourceTemplates",
    resource_templates: ResourceTemplate, uri_template
);
list_page!(
    ListToolsResult, ListTools, "tools", tools: Tool, name,
    fn inspect(&mut self, connection: &ClientConnection) -> Vec<SkippedEntry> {
        let routing_headers = connection.latest_session().uses_routing_headers();
        connection.services.tool_hints.record_page(&mut self.tools, routing_headers)
    }
);
