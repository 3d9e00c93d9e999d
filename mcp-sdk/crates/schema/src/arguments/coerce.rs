//! Rewrites argument text, coercing each value that has exactly one interpretation under the schema.
//!
//! It is one pass with no backtracking: each value is visited with all the schema nodes that may
//! apply to it, and is changed only if none of them accepts its type.

use std::borrow::Cow;
use std::fmt::Write;

use mcp_protocol::json;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::aliases::{Aliases, BudgetExhausted, MAX_ISOLATED_BYTES, UndeclaredKey};
use super::buffering::estimate_buffer_bytes;
use crate::error::{ArgumentError, Path};
use crate::number::parse_exact_integer;
use crate::text::value::{JsonDocument, JsonRef, Kind, Member, Members, OffsetSet};
use crate::validate::check;
use crate::validate::node::{Graph, Node, NodeId, ROOT, Types};

/// The size to which short arguments may grow. Longer ones may grow by half.
const MIN_OUTPUT_LIMIT: usize = 64 * 1024;
/// serde quotes a mistyped string in its error. From this length on, that copy is estimated.
const LONG_STRING_BYTES: usize = 1024;

/// Whether a host adds the root-level `key` to its calls, whatever the tool's schema.
pub(super) fn is_host_key(key: &str, members: &Members<'_>, applied: &AppliedNodes<'_>) -> bool {
    match key {
        // n8n: https://github.com/n8n-io/n8n/issues/21500
        "toolCallId" => true,
        // n8n: https://github.com/sansan0/TrendRadar/issues/768. A model could also mean these names
        // as arguments, so they count only in a call from n8n.
        "action" | "chatInput" | "sessionId" | "tool" => members.has("toolCallId"),
        // Gemini CLI: https://github.com/google-gemini/gemini-cli/issues/27403
        "wait_for_previous" => true,
        // Cline: https://github.com/cline/cline/pull/9876
        "task_progress" => true,
        // Cursor's placeholder for a tool that has no parameters.
        "random_string" => applied.property_names().next().is_none(),
        _ => false,
    }
}

/// The result of one pass. All offsets refer to `json`.
#[derive(Default)]
pub(super) struct Coerced {
    pub(super) json: String,
    /// Whether a value was converted or a member was removed.
    pub(super) is_changed: bool,
    /// Whether `json` is truncated because it reached the output limit.
    pub(super) has_overflowed: bool,
    pub(super) errors: ArgumentError,
    /// The keys that are validated under another name, by field. serde sees the original key.
    pub(super) renamed: Vec<(&'static str, OffsetSet)>,
    /// The undeclared keys that the Rust type reads: aliases, and fields that its schema omits.
    pub(super) aliases: OffsetSet,
    /// The other undeclared keys.
    pub(super) undeclared_keys: OffsetSet,
    /// The first of those at or after [`Coercion::locate_from`].
    pub(super) located_key: Option<UndeclaredKey>,
    /// The keys of maps whose Rust key type is an integer.
    pub(super) integer_keys: OffsetSet,
    /// The memory that serde needs to buffer the values of unknown keys.
    pub(super) unknown_buffer_bytes: usize,
    /// The memory that serde needs to buffer the values of a wrong type.
    pub(super) mistyped_buffer_bytes: usize,
}

impl Coerced {
    pub(super) fn parse(&self) -> Result<JsonDocument<'_>, ArgumentError> {
        Ok(JsonDocument::new(&self.json)?.with_key_metadata(&self.renamed, &self.integer_keys))
    }
}

/// The settings of one pass.
pub(super) struct Coercion<'a, 'b> {
    pub(super) graph: &'a Graph,
    /// If false, the only conversion is of `7.0` to `7`, which JSON Schema defines as equal.
    pub(super) may_coerce: bool,
    pub(super) text_can_be_absent: bool,
    /// Whether the original arguments are valid. Then only the values of aliases are coerced.
    pub(super) is_valid: bool,
    /// `None` for a schema that has no Rust type.
    pub(super) aliases: Option<&'a mut Aliases<'b>>,
    pub(super) locate_from: Option<usize>,
}

impl Coercion<'_, '_> {
    pub(super) fn run(self, root: JsonRef<'_>) -> Coerced {
        let capacity = root.raw().len() / 2 * 3;
        let location = Location {
            path: Path::Root,
            parent: None,
            coerces: self.may_coerce && !self.is_valid,
            is_unquoted: false,
        };
        let mut rewriter = Rewriter {
            settings: self,
            output_limit: capacity.max(MIN_OUTPUT_LIMIT),
            output: Coerced {
                json: String::with_capacity(capacity),
                ..Coerced::default()
            },
        };
        rewriter.write_value(&[ROOT], root, &location);
        rewriter.output.json.shrink_to_fit();
        rewriter.output
    }
}

#[derive(Clone, Copy)]
struct Location<'a> {
    path: Path<'a>,
    /// The enclosing container and its enum tag members, which serde reads before any other member.
    parent: Option<(&'a Location<'a>, &'a str)>,
    coerces: bool,
    /// Whether this is inside an array or object that was sent as a string.
    is_unquoted: bool,
}

impl<'a> Location<'a> {
    fn child(&'a self, path: Path<'a>, tags: &'a str) -> Self {
        Self {
            path,
            parent: Some((self, tags)),
            ..*self
        }
    }

    /// Builds arguments that contain only `member` at this location. Also returns its key's offset.
    fn isolate_member(&self, tags: &str, member: Member<'_>) -> Option<(String, usize)> {
        let (key, value) = (member.key.raw(), member.value.raw());
        let mut remaining_bytes = MAX_ISOLATED_BYTES.checked_sub(key.len() + value.len())?;
        let (mut prefixes, mut suffix) = (vec![format!("{{{tags}")], String::from("}"));
        let mut location = self;
        while let Some((parent, tags)) = location.parent {
            if let Path::Key(_, key) = location.path {
                remaining_bytes = remaining_bytes.checked_sub(tags.len() + key.len())?;
                prefixes.push(format!("{{{tags}{}:", Value::from(key)));
                suffix.push('}');
            } else {
                prefixes.push("[".into());
                suffix.push(']');
            }
            location = parent;
        }
        let prefix = String::from_iter(prefixes.into_iter().rev());
        Some((format!("{prefix}{key}:{value}{suffix}"), prefix.len()))
    }
}

/// The schema nodes that may apply to one value.
pub(super) struct AppliedNodes<'a> {
    graph: &'a Graph,
    ids: Vec<NodeId>,
}

impl<'a> AppliedNodes<'a> {
    /// `select` receives a union's branches and whether it is an untagged enum, and returns the
    /// branches that apply.
    pub(super) fn new(
        graph: &'a Graph,
        ids: &[NodeId],
        mut select: impl FnMut(&[NodeId], bool) -> Vec<NodeId>,
    ) -> Self {
        let ids = graph.closure(ids, |node, next| {
            next.extend(node.all.iter().chain(&node.then).chain(&node.otherwise));
            next.extend(node.dependent_schemas.iter().map(|(_, id)| id));
            next.extend(select(&node.any, node.is_untagged));
            next.extend(select(&node.one, false));
        });
        Self { graph, ids }
    }

    fn find_closest(graph: &'a Graph, ids: &[NodeId], kind: Types, members: &Members<'_>) -> Self {
        Self::new(graph, ids, |branches, _| {
            graph.find_closest_branches(branches, kind, members)
        })
    }

    pub(super) fn nodes(&self) -> impl Iterator<Item = &'a Node> {
        self.ids.iter().map(|id| &self.graph[*id])
    }

    pub(super) fn property_names(&self) -> impl Iterator<Item = &'a String> {
        self.nodes().flat_map(|node| node.properties.keys())
    }

    pub(super) fn declares(&self, key: &str) -> bool {
        self.nodes().any(|node| node.properties.contains_key(key))
    }

    fn requires(&self, key: &str) -> bool {
        self.nodes()
            .any(|node| node.required.iter().any(|name| name == key))
    }

    /// Whether an undeclared key is an error, by the schema or because the Rust type ignores it.
    fn is_closed(&self) -> bool {
        self.nodes()
            .any(|node| node.is_struct || node.additional.or(node.unevaluated_properties).is_some())
    }

    /// The schemas of the member `key`, except for the schema `false`.
    pub(super) fn find_member_schemas(&self, key: &str) -> Vec<NodeId> {
        let mut ids: Vec<NodeId> = self.nodes().flat_map(|node| node.member(key)).collect();
        if ids.is_empty() {
            ids.extend(self.nodes().filter_map(|node| node.unevaluated_properties));
        }
        ids.retain(|id| self.graph[*id].types != Types::NONE);
        ids
    }

    /// Replaces the contents of `ids` with the schemas of the item at `index`.
    pub(super) fn collect_item_schemas(&self, index: usize, ids: &mut Vec<NodeId>) {
        ids.clear();
        ids.extend(self.nodes().filter_map(|node| node.item(index)));
        if ids.is_empty() {
            ids.extend(self.nodes().filter_map(|node| node.unevaluated_items));
        }
    }

    /// Formats the members that are enum tags as JSON, each followed by a comma.
    fn format_tags(&self, members: &Members<'_>) -> String {
        let properties = self.nodes().flat_map(|node| &node.properties);
        let tagged = properties.filter(|(_, id)| self.graph[**id].tag().is_some());
        let mut names = Vec::from_iter(tagged.map(|(name, _)| name.as_str()));
        names.sort_unstable();
        names.dedup();
        let mut tags = String::new();
        for name in names {
            let tag = members.get(name).filter(|tag| tag.kind() == Kind::String);
            if let Some(tag) = tag
                .map(JsonRef::raw)
                .filter(|tag| tag.len() < LONG_STRING_BYTES)
            {
                let _ = write!(tags, "{}:{tag},", Value::from(name));
            }
        }
        tags
    }
}

struct Rewriter<'a, 'b> {
    settings: Coercion<'a, 'b>,
    output_limit: usize,
    output: Coerced,
}

impl Rewriter<'_, '_> {
    fn write(&mut self, json: &str) {
        self.output.has_overflowed |= self.output.json.len() + json.len() > self.output_limit;
        if !self.output.has_overflowed {
            self.output.json += json;
        }
    }

    fn write_replacement(&mut self, json: &str) {
        self.output.is_changed = true;
        self.write(json);
    }

    fn get_possible_types(&self, ids: &[NodeId]) -> Types {
        let graph = self.settings.graph;
        ids.iter()
            .fold(Types::NONE, |types, id| types.or(graph[*id].possible_types))
    }

    fn write_value(&mut self, ids: &[NodeId], value: JsonRef<'_>, location: &Location<'_>) {
        if ids.is_empty() {
            return self.write(value.raw());
        }
        let (graph, possible) = (self.settings.graph, self.get_possible_types(ids));
        if location.coerces
            && !possible.has(Types::STRING)
            && let Some(string) = value.as_str()
            && let Some(json) = unquote(string.decode(), location.is_unquoted)
            && (json != "null" || self.settings.text_can_be_absent)
            && let Ok(document) = JsonDocument::new(&json)
            && possible.has(Types::of(document.root()))
        {
            self.output.is_changed = true;
            let location = Location {
                is_unquoted: true,
                ..*location
            };
            return self.write_value(ids, document.root(), &location);
        }
        match value.kind() {
            // PHP has one type for lists and maps, and encodes an empty one as an array.
            Kind::Array
                if location.coerces
                    && possible.has(Types::OBJECT)
                    && !possible.has(Types::ARRAY)
                    && value.items().next().is_none() =>
            {
                self.write_replacement("{}");
            }
            Kind::Number if possible.has(Types::INTEGER) && !possible.has(Types::FRACTION) => {
                let is_float = value.raw().contains(['.', 'e', 'E']) || value.raw() == "-0";
                match is_float.then(|| parse_exact_integer(value.raw())).flatten() {
                    Some(integer) => self.write_replacement(&integer.to_string()),
                    None => self.write(value.raw()),
                }
            }
            Kind::Array => self.write_array(ids, value, location),
            Kind::Object => self.write_object(ids, value, location),
            Kind::String if !ids.iter().any(|id| graph[*id].accepts_free_text) => {
                self.output.mistyped_buffer_bytes += estimate_quoting_bytes(value);
                self.write(value.raw());
            }
            _ => self.write(value.raw()),
        }
        if !possible.has(Types::of(value)) {
            self.output.mistyped_buffer_bytes += 48 + estimate_buffer_bytes(value.raw());
        }
    }

    fn write_array(&mut self, ids: &[NodeId], value: JsonRef<'_>, location: &Location<'_>) {
        let applied =
            AppliedNodes::find_closest(self.settings.graph, ids, Types::ARRAY, &value.members());
        let is_tuple = applied.nodes().any(|node| !node.prefix.is_empty());
        let mut ids = Vec::new();
        self.write("[");
        for (index, item) in value.items().enumerate() {
            applied.collect_item_schemas(index, &mut ids);
            if ids.is_empty() && is_tuple {
                self.output.mistyped_buffer_bytes += 48 + estimate_buffer_bytes(item.raw());
            }
            self.write(if index > 0 { "," } else { "" });
            self.write_value(
                &ids,
                item,
                &location.child(Path::Index(&location.path, index), ""),
            );
        }
        self.write("]");
    }

    fn write_object(&mut self, ids: &[NodeId], value: JsonRef<'_>, location: &Location<'_>) {
        let (graph, mut members) = (self.settings.graph, value.members());
        // Aliases are cached under the nodes that apply before any key is renamed.
        let initial = AppliedNodes::find_closest(graph, ids, Types::OBJECT, &members);
        let tags = match self.settings.aliases {
            Some(_) => initial.format_tags(&members),
            None => String::new(),
        };
        let (renamed, has_duplicate_field) =
            self.resolve_aliases(&initial, &members, &tags, location);
        let updated = (!renamed.is_empty()).then(|| {
            members.rename(&renamed);
            AppliedNodes::find_closest(graph, ids, Types::OBJECT, &members)
        });
        let applied = updated.as_ref().unwrap_or(&initial);
        let is_struct = applied.nodes().any(|node| node.is_struct);
        let has_absent_property = applied.property_names().any(|name| !members.has(name));
        let has_integer_keys = applied.nodes().any(|node| node.has_integer_keys);
        if is_struct
            && let Some(name) = applied
                .property_names()
                .find(|name| members.is_duplicated(value, name))
        {
            self.output
                .errors
                .report(Path::Key(&location.path, name), "duplicate key");
        }

        let (members, mut separator) = (members.in_text_order(), "");
        self.write("{");
        for member in members.iter() {
            let name = member.name.decode();
            let (ids, is_declared) = (applied.find_member_schemas(&name), applied.declares(&name));
            let field = renamed
                .iter()
                .find(|(key, _)| key.offset() == member.key.offset());
            let mut child = location.child(Path::Key(&location.path, &name), &tags);
            child.coerces |= field.is_some() && self.settings.may_coerce;
            let is_from_host = location.parent.is_none()
                && ids.is_empty()
                && field.is_none()
                && applied.is_closed()
                && is_host_key(&name, &members, applied);
            // If one of a field's two keys were removed, the other would reach serde unvalidated.
            let is_optional = is_declared && !has_duplicate_field && !applied.requires(&name);
            if is_from_host
                || (child.coerces && is_optional && self.is_absent(&ids, member.value, &child))
            {
                self.output.is_changed = true;
                continue;
            }
            self.write(std::mem::replace(&mut separator, ","));
            let is_unknown = is_struct && ids.is_empty();
            if is_unknown {
                self.output.unknown_buffer_bytes += 96
                    + estimate_quoting_bytes(member.key)
                    + estimate_buffer_bytes(member.value.raw());
            }
            match field {
                Some((_, field)) => self.mark_renamed(field),
                None if is_unknown || (has_absent_property && !is_declared) => {
                    self.mark_undeclared(&initial, &name)
                }
                None => {}
            }
            if has_integer_keys && !is_declared && name.parse::<i128>().is_ok() {
                self.output.integer_keys.insert(self.output.json.len());
            }
            self.write(member.key.raw());
            self.write(":");
            self.write_value(&ids, member.value, &child);
        }
        self.write("}");
    }

    /// Whether `value` is a placeholder for an omitted optional property: a null, `""` or `"null"`
    /// that the property's schema rejects. Reports an error if text may not stand for absence.
    fn is_absent(&mut self, ids: &[NodeId], value: JsonRef<'_>, location: &Location<'_>) -> bool {
        let graph = self.settings.graph;
        if value.kind() == Kind::Null {
            return !self.get_possible_types(ids).has(Types::NULL);
        }
        let is_absent = matches!(value.raw(), r#""""# | r#""null""#)
            && !ids
                .iter()
                .any(|id| graph.accepts_unformatted_text(*id) || check::accepts(graph, *id, value));
        if is_absent && !self.settings.text_can_be_absent {
            let (text, expected) = (value.raw(), graph.describe_expected(ids));
            let reason =
                format!("expected {expected}, got {text}; omit the argument to leave it unset");
            self.output.errors.report(location.path, reason);
        }
        is_absent
    }

    /// Records that the next key written is an alias of `field`.
    fn mark_renamed(&mut self, field: &'static str) {
        let (renamed, offset) = (&mut self.output.renamed, self.output.json.len());
        let index = renamed.iter().position(|(name, _)| *name == field);
        let index = index.unwrap_or_else(|| {
            renamed.push((field, OffsetSet::default()));
            renamed.len() - 1
        });
        renamed[index].1.insert(offset);
        self.output.aliases.insert(offset);
    }

    /// Records that the next key written is not declared by the schema.
    fn mark_undeclared(&mut self, applied: &AppliedNodes<'_>, key: &str) {
        let (Some(aliases), offset) = (&self.settings.aliases, self.output.json.len()) else {
            return;
        };
        if aliases.get_field(&applied.ids, key).is_some() {
            return self.output.aliases.insert(offset);
        }
        self.output.undeclared_keys.insert(offset);
        if self
            .settings
            .locate_from
            .take_if(|start| *start <= offset)
            .is_some()
        {
            self.output.located_key = Some((applied.ids.clone(), key.into()));
        }
    }

    /// Returns the undeclared keys that are aliases of absent properties, and whether a field is
    /// present under two keys.
    fn resolve_aliases<'t>(
        &mut self,
        applied: &AppliedNodes<'_>,
        members: &Members<'t>,
        tags: &str,
        location: &Location<'_>,
    ) -> (Vec<(JsonRef<'t>, &'static str)>, bool) {
        let (mut renamed, mut has_duplicate_field) = (Vec::new(), false);
        let Some(aliases) = &mut self.settings.aliases else {
            return (renamed, has_duplicate_field);
        };
        let has_absent_property = applied.property_names().any(|name| !members.has(name));
        for member in members.iter() {
            let key = member.name.decode();
            if applied.declares(&key) {
                continue;
            }
            let mut field = aliases.get_field(&applied.ids, &key);
            if field.is_none()
                && has_absent_property
                && key.len() < LONG_STRING_BYTES
                && member.value.kind() != Kind::Null
                && applied.find_member_schemas(&key).is_empty()
            {
                let key = (applied.ids.clone(), key.to_string());
                match aliases.probe_isolated(key, || location.isolate_member(tags, member)) {
                    Ok(resolved) => field = resolved,
                    Err(BudgetExhausted) => {
                        self.output
                            .errors
                            .report(location.path, "too many unknown keys");
                        break;
                    }
                }
            }
            match field {
                // serde itself rejects a field that is present under two keys.
                Some(field)
                    if members.has(field) || renamed.iter().any(|(_, name)| *name == field) =>
                {
                    has_duplicate_field = true;
                }
                Some(field) => renamed.push((member.key, field)),
                None => {}
            }
        }
        (renamed, has_duplicate_field)
    }
}

fn estimate_quoting_bytes(string: JsonRef<'_>) -> usize {
    let length = string.raw().len();
    if length > LONG_STRING_BYTES {
        length.saturating_mul(16)
    } else {
        0
    }
}

/// Returns the well-formed JSON that a string contains, unless parsing it would lose digits.
fn unquote(text: Cow<'_, str>, is_scalar_only: bool) -> Option<Cow<'_, str>> {
    let trimmed = text.trim();
    if let Some(boolean) = ["true", "false"]
        .into_iter()
        .find(|literal| trimmed.eq_ignore_ascii_case(literal))
    {
        return Some(boolean.into());
    }
    let is_parsable = match trimmed.as_bytes() {
        [b'[' | b'{', ..] => !is_scalar_only,
        [b'-' | b'0'..=b'9', rest @ ..] if rest.iter().all(u8::is_ascii_digit) => {
            trimmed.parse::<i64>().is_ok() || trimmed.parse::<u64>().is_ok()
        }
        _ => trimmed == "null" || trimmed.parse::<serde_json::Number>().is_ok(),
    };
    // serde_json allocates a byte for each open bracket, so limit the depth first.
    if !is_parsable || json::exceeds_depth(trimmed, 127) {
        return None;
    }
    serde_json::from_str::<IgnoredAny>(trimmed).ok()?;
    let start = text.len() - text.trim_start().len();
    let range = start..start + trimmed.len();
    match text {
        Cow::Borrowed(text) => Some(text[range].into()),
        Cow::Owned(text) => {
            let mut bytes = text.into_bytes();
            bytes.truncate(range.end);
            bytes.drain(..range.start);
            json::replace_lone_surrogates(&mut bytes);
            String::from_utf8(bytes).ok().map(Cow::Owned)
        }
    }
}
