//! Determines which undeclared keys are a `#[serde(alias)]`, which a derived schema does not list.
//!
//! Otherwise an alias would be rejected as unknown, or would bypass its field's constraints.

use std::collections::{BTreeMap, BTreeSet};

use super::buffering::RecursiveUnions;
use super::probe::{self, Mode, ProbeFn};
use crate::text::value::{JsonDocument, JsonRef, OffsetSet};
use crate::validate::node::{Graph, NodeId};

/// The largest input for [`Aliases::probe_isolated`]. [`Aliases::search`] handles larger members.
pub(super) const MAX_ISOLATED_BYTES: usize = 16 * 1024;
/// Bounds the cache of keys that were probed and are not aliases.
const MAX_CACHED_UNKNOWN_KEYS: usize = 256;

/// The nodes that apply to an object, and a key that none of them declares.
pub(super) type UndeclaredKey = (Vec<NodeId>, String);

/// The aliases that were resolved during one call.
pub(super) struct Aliases<'a> {
    deserialize: ProbeFn<'a>,
    graph: &'a Graph,
    recursive_unions: Option<&'a RecursiveUnions>,
    fields: BTreeMap<UndeclaredKey, &'static str>,
    unknown_keys: BTreeSet<UndeclaredKey>,
    /// The bytes that [`Self::probe_isolated`] may still deserialize.
    budget: usize,
}

pub(super) struct BudgetExhausted;

pub(super) enum SearchResult {
    NoAlias,
    /// The first marked key at or after this offset is an alias of this field.
    Alias(usize, &'static str),
    /// This field is present under two keys, so its error masks the result for other keys.
    DuplicateField(&'static str),
}

impl<'a> Aliases<'a> {
    pub(super) fn new(
        deserialize: ProbeFn<'a>,
        graph: &'a Graph,
        recursive_unions: Option<&'a RecursiveUnions>,
    ) -> Self {
        Self {
            deserialize,
            graph,
            recursive_unions,
            fields: BTreeMap::new(),
            unknown_keys: BTreeSet::new(),
            budget: 0,
        }
    }

    pub(super) fn reset_budget(&mut self, argument_bytes: usize) {
        self.budget = argument_bytes.saturating_mul(32).saturating_add(1 << 20);
    }

    pub(super) fn count(&self) -> usize {
        self.fields.len()
    }

    /// The field that `key` was resolved to.
    pub(super) fn get_field(&self, nodes: &[NodeId], key: &str) -> Option<&'static str> {
        // A linear search needs no owned key, and the type bounds the number of entries.
        let mut entries = self.fields.iter();
        let entry = entries.find(|((ids, name), _)| name == key && ids == nodes);
        entry.map(|(_, field)| *field)
    }

    pub(super) fn insert(&mut self, key: UndeclaredKey, field: &'static str) {
        self.fields.insert(key, field);
    }

    /// Probes one key without its siblings. This works when other arguments are invalid, but not
    /// where serde needs them first: in a flattened struct, a tuple or an untagged enum.
    ///
    /// `isolate` returns arguments that contain only the member, and the offset of its key.
    pub(super) fn probe_isolated(
        &mut self,
        key: UndeclaredKey,
        isolate: impl FnOnce() -> Option<(String, usize)>,
    ) -> Result<Option<&'static str>, BudgetExhausted> {
        if self.unknown_keys.contains(&key) {
            return Ok(None);
        }
        let isolated = isolate();
        let cost = isolated.as_ref().map_or(0, |(json, _)| json.len());
        self.budget = self.budget.checked_sub(cost).ok_or(BudgetExhausted)?;
        let field = isolated.and_then(|(json, key_offset)| {
            let document = JsonDocument::new(&json).ok()?;
            let (root, graph) = (document.root(), self.graph);
            // All probes of one call share the budget for untagged enums.
            let work = (self.recursive_unions)
                .map_or(Some(0), |unions| unions.estimate_work(graph, root))?;
            self.budget = self.budget.checked_sub(work)?;
            let mut modes = [Mode::Duplicate, Mode::DuplicateUnquoted].into_iter();
            let field = modes.find_map(|mode| {
                self.find_duplicate_field(root, mode, &|offset| offset == key_offset)
            })?;
            let baseline = probe::run_unmodified(self.deserialize, root);
            baseline.duplicate_field.is_none().then_some(field)
        });
        match field {
            Some(field) => self.insert(key, field),
            None if self.unknown_keys.len() < MAX_CACHED_UNKNOWN_KEYS => {
                self.unknown_keys.insert(key);
            }
            None => {}
        }
        Ok(field)
    }

    /// Bisects the `marked` keys of the complete arguments for the first one that the type reads.
    pub(super) fn search(&self, root: JsonRef<'_>, marked: &OffsetSet) -> SearchResult {
        let duplicate_first = |mode, count| {
            let end = marked.offset_after(count);
            self.find_duplicate_field(root, mode, &|offset| {
                offset < end && marked.contains(offset)
            })
        };
        for mode in [Mode::Duplicate, Mode::DuplicateUnquoted] {
            // Duplicating an ignored key causes no error, so one run can rule out all of them.
            let (mut low, mut high) = (0, marked.len());
            let Some(mut field) = duplicate_first(mode, high) else {
                continue;
            };
            if let Some(field) = duplicate_first(mode, 0) {
                return SearchResult::DuplicateField(field);
            }
            while high - low > 1 {
                let middle = low.midpoint(high);
                match duplicate_first(mode, middle) {
                    Some(earlier) => (high, field) = (middle, earlier),
                    None => low = middle,
                }
            }
            return SearchResult::Alias(marked.offset_after(low), field);
        }
        SearchResult::NoAlias
    }

    /// Whether serde would buffer the value of a marked key, as it does for a flattened struct or a
    /// tagged enum.
    pub(super) fn would_buffer(&self, root: JsonRef<'_>, marked: &OffsetSet) -> bool {
        let is_marked = |offset| marked.contains(offset);
        probe::run(self.deserialize, root, Mode::ForbidBuffering, &is_marked).is_buffered
    }

    fn find_duplicate_field(
        &self,
        root: JsonRef<'_>,
        mode: Mode,
        is_marked: &dyn Fn(usize) -> bool,
    ) -> Option<&'static str> {
        probe::run(self.deserialize, root, mode, is_marked).duplicate_field
    }
}
