//! Handles the extension's three methods, and reads of the files.

use std::convert::Infallible;
use std::future::ready;
use std::ops::Bound;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use mcp_sdk::Context;
use mcp_sdk::message::Payload;
use mcp_sdk::server::{Page, ResourceHandler, ResourceProvider};
use mcp_sdk::types::{
    BlobResourceContents, ReadResourceResult, Resource, ResourceContents, RpcError,
    TextResourceContents,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::catalog::{Catalog, Node, NodeKind, as_text, parse_key};
use super::source::{list_ancestors, list_descendants};
use crate::entry::Skill;
use crate::protocol::{SKILL_FILE, quote};

pub(super) type VisibilityFilter = Box<dyn Fn(&Context, &Skill) -> bool + Send + Sync>;
pub(super) type ListFilter = Box<dyn Fn(&Skill) -> bool + Send + Sync>;

/// A cursor is this prefix and the last key of its page, so it is valid on any replica.
const CURSOR_PREFIX: &str = "after:";

pub(super) struct SkillService {
    pub(super) catalog: Catalog,
    pub(super) listed: Option<ListFilter>,
    pub(super) visible: Option<VisibilityFilter>,
    pub(super) scopes: Vec<String>,
    pub(super) page_size: usize,
    pub(super) cache: Duration,
}

#[derive(Deserialize)]
pub(super) struct Params {
    uri: Option<String>,
    cursor: Option<String>,
}

impl Params {
    pub(super) fn decode(params: &Payload) -> Result<Self, RpcError> {
        let expected = |_| RpcError::invalid_params("`uri` and `cursor` must be strings");
        params.decode().map_err(expected)
    }

    fn uri(&self) -> Result<&str, RpcError> {
        (self.uri.as_deref()).ok_or_else(|| RpcError::invalid_params("`uri` is required"))
    }
}

impl SkillService {
    pub(super) fn list(&self, cx: &Context, params: &Params) -> Result<Value, RpcError> {
        let (skills, cursor) = self.list_page(cx, params.cursor.as_deref())?;
        let skills = Vec::from_iter(skills.into_iter().map(|(_, skill)| skill));
        Ok(self.with_cache_hints(cx, with_cursor(json!({"skills": skills}), cursor)))
    }

    pub(super) fn get(&self, cx: &Context, params: &Params) -> Result<Value, RpcError> {
        let uri = params.uri()?;
        let key = parse_key(uri).unwrap_or_default();
        let directory = key.rsplit_once('/').filter(|(_, name)| *name == SKILL_FILE);
        let skill = directory.and_then(|(directory, _)| self.catalog.skills.get(directory));
        let skill = skill
            .filter(|skill| self.is_skill_visible(cx, skill))
            .ok_or_else(|| {
                let uri = quote(uri);
                RpcError::invalid_params(format!(
                    "{uri} is not the {SKILL_FILE} of a skill on this server"
                ))
            })?;
        Ok(self.with_cache_hints(cx, json!({"skill": skill})))
    }

    pub(super) fn read_directory(&self, cx: &Context, params: &Params) -> Result<Value, RpcError> {
        let (uri, nodes) = (params.uri()?, &self.catalog.nodes);
        let Some(NodeKind::Directory(children)) = self.find_node(cx, uri).map(|node| &node.kind)
        else {
            let uri = quote(uri);
            return Err(RpcError::invalid_params(format!(
                "{uri} is not a directory on this server"
            )));
        };
        let children = (children.range::<str, _>(parse_cursor(params.cursor.as_deref())?))
            .filter(|key| self.is_node_visible(cx, key))
            .filter_map(|key| nodes.get_key_value(key));
        let (children, cursor) = self.take_page(children);
        let resources = Vec::from_iter(children.into_iter().map(|(_, node)| &node.resource));
        Ok(with_cursor(json!({"resources": resources}), cursor))
    }

    fn list_page(&self, cx: &Context, cursor: Option<&str>) -> Result<Paged<'_, Skill>, RpcError> {
        let skills = self.catalog.skills.range::<str, _>(parse_cursor(cursor)?);
        let is_listed = |skill| self.listed.as_ref().is_none_or(|listed| listed(skill));
        Ok(self.take_page(
            skills.filter(|(_, skill)| is_listed(skill) && self.is_skill_visible(cx, skill)),
        ))
    }

    fn take_page<'a, T>(
        &self,
        mut entries: impl Iterator<Item = (&'a String, &'a T)>,
    ) -> Paged<'a, T> {
        let page: Vec<_> = entries.by_ref().take(self.page_size).collect();
        let last = page.last().filter(|_| entries.next().is_some());
        let cursor = last.map(|(key, _)| format!("{CURSOR_PREFIX}{key}"));
        (page, cursor)
    }

    fn find_node(&self, cx: &Context, uri: &str) -> Option<&Node> {
        let (key, node) = self.catalog.nodes.get_key_value(&parse_key(uri)?)?;
        self.is_node_visible(cx, key).then_some(node)
    }

    fn is_skill_visible(&self, cx: &Context, skill: &Skill) -> bool {
        (self.visible.as_ref()).is_none_or(|visible| visible(cx, skill))
    }

    /// A manifest is complete, so every file of a visible skill is visible, including nested skills.
    fn is_node_visible(&self, cx: &Context, key: &str) -> bool {
        let skills = &self.catalog.skills;
        let enclosing = list_ancestors(key)
            .chain([key])
            .filter_map(|path| skills.get(path));
        let enclosed = list_descendants(skills, key).map(|(_, skill)| skill);
        enclosing
            .chain(enclosed)
            .any(|skill| self.is_skill_visible(cx, skill))
    }

    /// A result that depends on the caller, or requires a token, must not be in a shared cache.
    fn with_cache_hints(&self, cx: &Context, mut result: Value) -> Value {
        let is_public = cx.principal().is_none() && self.visible.is_none();
        result["ttlMs"] = u64::try_from(self.cache.as_millis())
            .unwrap_or(u64::MAX)
            .into();
        result["cacheScope"] = if is_public { "public" } else { "private" }.into();
        result
    }
}

/// Entries with their keys, and the cursor of the next page.
type Paged<'a, T> = (Vec<(&'a String, &'a T)>, Option<String>);

fn parse_cursor(cursor: Option<&str>) -> Result<(Bound<&str>, Bound<&str>), RpcError> {
    let start = match cursor.unwrap_or_default() {
        "" => Some(Bound::Unbounded),
        cursor => cursor.strip_prefix(CURSOR_PREFIX).map(Bound::Excluded),
    };
    let unknown =
        || RpcError::invalid_params("invalid `cursor`: pass the `nextCursor` of the previous page");
    Ok((start.ok_or_else(unknown)?, Bound::Unbounded))
}

fn with_cursor(mut result: Value, cursor: Option<String>) -> Value {
    if let Some(cursor) = cursor {
        result["nextCursor"] = cursor.into();
    }
    result
}

/// Lists each `SKILL.md`, and reads every file.
pub(super) struct FileProvider(pub(super) Arc<SkillService>);

impl ResourceProvider for FileProvider {
    async fn list(&self, cx: &Context, cursor: Option<&str>) -> Result<Page<Resource>, RpcError> {
        // `resources/list` itself needs no scope.
        let is_missing = |scope: &String| {
            cx.principal()
                .is_none_or(|principal| !principal.has_scope(scope))
        };
        if self.0.scopes.iter().any(is_missing) {
            return Ok(Page::new([]));
        }
        let (skills, cursor) = self.0.list_page(cx, cursor)?;
        let nodes = (skills.iter())
            .filter_map(|(key, _)| self.0.catalog.nodes.get(&format!("{key}/{SKILL_FILE}")));
        Ok(Page::new(nodes.map(|node| node.resource.clone())).next_cursor(cursor))
    }

    async fn get(&self, cx: &Context, uri: &str) -> Result<Option<ResourceHandler>, RpcError> {
        let node = self.0.find_node(cx, uri);
        let Some((node, NodeKind::File(bytes, _))) = node.map(|node| (node, &node.kind)) else {
            return Ok(None);
        };
        let (resource, bytes) = (node.resource.clone(), Arc::clone(bytes));
        let read = move |_| {
            ready(Ok::<_, Infallible>(ReadResourceResult::new([
                build_contents(&resource, &bytes),
            ])))
        };
        let handler = ResourceHandler::new(node.resource.clone(), read)
            .map_err(|error| RpcError::internal(error.to_string()))?;
        Ok(Some(handler.scopes(&self.0.scopes)))
    }
}

fn build_contents(resource: &Resource, bytes: &[u8]) -> ResourceContents {
    let (uri, mime_type) = (
        &resource.uri,
        resource.mime_type.clone().unwrap_or_default(),
    );
    match as_text(bytes) {
        Some(text) => {
            ResourceContents::Text(TextResourceContents::new(uri, text).with_mime_type(mime_type))
        }
        None => ResourceContents::Blob(
            BlobResourceContents::new(uri, STANDARD.encode(bytes)).with_mime_type(mime_type),
        ),
    }
}
