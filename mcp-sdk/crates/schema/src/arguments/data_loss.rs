//! Rejects arguments that satisfy the derived schema, but that serde would not deliver as sent.
//!
//! serde loses data without an error in three ways. A struct ignores unknown keys. An untagged enum
//! takes the first variant that deserializes, whatever that variant's constraints. A flattened
//! `Option` turns any error into `None`.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use super::coerce::{AppliedNodes, is_host_key};
use super::probe::{self, Mode, ProbeFn, Report};
use super::serde_error::find_path_at;
use crate::error::{ArgumentError, Path};
use crate::text::value::{JsonRef, Kind, Member, OffsetSet};
use crate::validate::check::Checker;
use crate::validate::node::{Graph, NodeId, ROOT, Types, join_alternatives};

/// Longer keys are never treated as misspellings, which bounds the cost of each comparison.
const MAX_NAME_BYTES: usize = 128;
/// The probe runs that locate one discarded key among the objects that have it.
const MAX_LOCATING_RUNS: usize = 64;

/// The result of one traversal of the coerced arguments.
#[derive(Default)]
pub(super) struct Audit {
    pub(super) has_untagged_value: bool,
    /// The variants that match a value's structure but not its constraints, and precede the first
    /// valid variant. serde selects them unless their `Deserialize` enforces those constraints.
    invalid_variant_count: usize,
    first_invalid_variant: Option<ArgumentError>,
    /// The offsets of the supplied struct fields, by property schema, in ascending order.
    field_offsets: BTreeMap<NodeId, Vec<u32>>,
}

impl Audit {
    /// Reports unknown and misspelled keys to `errors`. `aliases` has the offsets of the undeclared
    /// keys that the Rust type reads.
    pub(super) fn run(
        graph: &Graph,
        root: JsonRef<'_>,
        aliases: &OffsetSet,
        rejects_unknown_keys: bool,
        errors: &mut ArgumentError,
    ) -> Self {
        let mut auditor = Auditor {
            graph,
            checker: Checker::new(graph, root),
            structure_checker: Checker::new(graph, root).ignoring_constraints(),
            aliases,
            rejects_unknown_keys,
            errors,
            audit: Self::default(),
        };
        auditor.visit(&[ROOT], root, &Path::Root);
        auditor.audit
    }
}

struct Auditor<'a> {
    graph: &'a Graph,
    checker: Checker<'a>,
    structure_checker: Checker<'a>,
    aliases: &'a OffsetSet,
    rejects_unknown_keys: bool,
    errors: &'a mut ArgumentError,
    audit: Audit,
}

impl<'a> Auditor<'a> {
    fn visit(&mut self, ids: &[NodeId], value: JsonRef<'_>, path: &Path<'_>) {
        let graph = self.graph;
        let is_leaf = |id: &NodeId| {
            !value.is_container() && graph[*id].same_value_subschemas().next().is_none()
        };
        if ids.iter().all(is_leaf) || self.errors.is_full() {
            return;
        }
        let members = value.members().in_text_order();
        let applied = AppliedNodes::new(graph, ids, |branches, is_untagged| {
            let selected = is_untagged.then(|| self.select_variant(branches, value, path));
            match selected.flatten() {
                Some(variant) => vec![variant],
                None => graph.find_closest_branches(branches, Types::of(value), &members),
            }
        });
        let mut item_ids = Vec::new();
        for (index, item) in value.items().enumerate() {
            applied.collect_item_schemas(index, &mut item_ids);
            self.visit(&item_ids, item, &Path::Index(path, index));
        }
        // Computed once for each object, since a lookup in `members` is linear.
        let absent_names = LazyCell::new(|| {
            Vec::from_iter(applied.property_names().filter(|name| !members.has(name)))
        });
        for member in members.iter() {
            let name = member.name.decode();
            let (member_ids, member_path) =
                (applied.find_member_schemas(&name), Path::Key(path, &name));
            let is_covered = applied.nodes().any(|node| {
                node.member(&name)
                    .next()
                    .or(node.unevaluated_properties)
                    .is_some()
            });
            let is_from_host =
                || matches!(path, Path::Root) && is_host_key(&name, &members, &applied);
            if is_covered {
                self.record_field(&applied, &name, member);
                self.visit(&member_ids, member.value, &member_path);
            } else if !self.errors.is_full()
                && !is_from_host()
                && let Some(reason) =
                    self.describe_unknown_key(ids, &applied, &absent_names, member)
            {
                self.errors.report(member_path, reason);
            }
        }
    }

    /// Returns the first variant of an untagged enum that `value` is valid for.
    fn select_variant(
        &mut self,
        variants: &[NodeId],
        value: JsonRef<'_>,
        path: &Path<'_>,
    ) -> Option<NodeId> {
        let index = (variants.iter()).position(|id| self.checker.accepts(*id, value))?;
        self.audit.has_untagged_value = true;
        for id in &variants[..index] {
            if self.structure_checker.accepts(*id, value) {
                self.audit.invalid_variant_count += 1;
                if self.audit.first_invalid_variant.is_none() {
                    self.audit.first_invalid_variant = Some(self.checker.explain(*id, value, path));
                }
            }
        }
        Some(variants[index])
    }

    fn record_field(&mut self, applied: &AppliedNodes<'_>, name: &str, member: Member<'_>) {
        // Maps and tags do not report a duplicate key as struct fields do, so they cannot be probed.
        let structs = applied
            .nodes()
            .filter(|node| node.is_struct && node.additional.is_none());
        let id = structs.filter_map(|node| node.properties.get(name)).next();
        if let Some(id) = id.filter(|id| self.graph[**id].tag().is_none())
            && member.value.kind() != Kind::Null
        {
            let offsets = self.audit.field_offsets.entry(*id).or_default();
            offsets.push(member.key.offset() as u32);
        }
    }

    /// Returns why a key that no applied schema covers is an error, or `None` if it is ignored.
    fn describe_unknown_key(
        &self,
        ids: &[NodeId],
        applied: &AppliedNodes<'_>,
        absent_names: &[&String],
        member: Member<'_>,
    ) -> Option<String> {
        let (name, is_null) = (member.name.decode(), member.value.kind() == Kind::Null);
        let all_variants = AppliedNodes::new(self.graph, ids, |branches, _| branches.to_vec());
        let is_of_other_variant = all_variants.declares(&name);
        // A root enum is published as one object, so models send null for other variants' fields.
        let is_ignored = match is_of_other_variant {
            true => is_null,
            false => self.aliases.contains(member.key.offset()),
        };
        if is_ignored {
            return None;
        }

        let suggestion =
            find_similar_name(&name, absent_names.iter().copied()).filter(|_| !is_null);
        let is_struct = applied.nodes().any(|node| node.is_struct);
        if suggestion.is_none() && !(self.rejects_unknown_keys && is_struct) {
            return None;
        }
        let names = BTreeSet::from_iter(applied.property_names());
        let names = Vec::from_iter(names.into_iter().map(|name| format!("`{name}`")));
        let reason = match is_of_other_variant {
            true => "belongs to a variant that the other keys do not select",
            false => "unknown key",
        };
        Some(match (suggestion, join_alternatives(names)) {
            (Some(similar), Some(names)) => {
                format!("{reason}; did you mean `{similar}`? Expected {names}")
            }
            (None, Some(names)) => format!("{reason}; expected {names}"),
            (_, None) => format!("{reason}; omit it"),
        })
    }
}

/// Fails if serde may have selected a variant whose constraints the value violates.
///
/// A type that enforces its own constraint, as `Uuid` does, raises a value error and serde tries the
/// next variant. A constraint that exists only in the schema raises none.
pub(super) fn check_selected_variants(audit: &Audit, report: &Report) -> Result<(), ArgumentError> {
    match &audit.first_invalid_variant {
        Some(error) if report.value_error_count < audit.invalid_variant_count => Err(error.clone()),
        _ => Ok(()),
    }
}

/// Fails if a supplied field belongs to a struct whose error serde discarded.
///
/// `baseline` is the report for the unmodified arguments. Duplicating a field of a struct that
/// deserializes adds an error. Duplicating a field of a struct that already fails adds none.
pub(super) fn check_discarded_keys(
    audit: &Audit,
    baseline: &Report,
    deserialize: ProbeFn<'_>,
    root: JsonRef<'_>,
) -> Result<(), ArgumentError> {
    let probe_if_discarded = |offsets: &[u32]| {
        let is_marked = |offset| offsets.binary_search(&(offset as u32)).is_ok();
        let report = probe::run(deserialize, root, Mode::DuplicateAtEnd, &is_marked);
        let is_discarded = report.succeeded
            && report.error_count < baseline.error_count + offsets.len()
            && (report.duplicate_field.is_some() || baseline.value_error_count > 0);
        is_discarded.then_some(report)
    };
    for offsets in audit.field_offsets.values() {
        // One duplicate can end the struct that contains the others, so only a run with a single
        // duplicate is conclusive. Bisect to find it.
        let (mut pending, mut run_count) = (vec![&offsets[..]], 0);
        while let Some(offsets) = pending.pop() {
            let Some(report) = probe_if_discarded(offsets) else {
                continue;
            };
            run_count += 1;
            if offsets.len() > 1 && run_count < MAX_LOCATING_RUNS {
                let (first, second) = offsets.split_at(offsets.len() / 2);
                pending.extend([second, first]);
                continue;
            }
            return Err(describe_discarded_key(
                root.with_offset(offsets[0] as usize),
                root,
                baseline,
                &report,
            ));
        }
    }
    Ok(())
}

fn describe_discarded_key(
    key: JsonRef<'_>,
    root: JsonRef<'_>,
    baseline: &Report,
    report: &Report,
) -> ArgumentError {
    // The duplicate replaced this error.
    let missing = (baseline.missing_fields.iter()).find(|(field, count)| {
        report
            .missing_fields
            .get(*field)
            .is_none_or(|other| other < count)
    });
    let reason = match (missing, &baseline.first_value_error) {
        (Some((field, _)), _) => format!("requires `{field}`, which is missing"),
        (None, Some(error)) => format!("it or an argument of the same group is invalid: {error}"),
        (None, None) => "it or an argument of the same group is invalid".to_owned(),
    };
    let value_offset = key.offset() + key.raw().len() + 1;
    ArgumentError::at(find_path_at(root.raw(), value_offset), reason)
}

/// Returns the name that `key` is probably a misspelling of.
fn find_similar_name<'a>(key: &str, names: impl Iterator<Item = &'a String>) -> Option<&'a String> {
    let key = normalize_name(key);
    let similar = names.map(|name| (normalize_name(name), name));
    let similar = similar.filter(|(normalized, _)| is_similar(&key, normalized));
    similar
        .min_by_key(|(normalized, _)| *normalized != key)
        .map(|(_, name)| name)
}

/// Lowercases a name and removes its word separators.
fn normalize_name(name: &str) -> Vec<char> {
    if name.len() > MAX_NAME_BYTES || name == "_meta" {
        return Vec::new();
    }
    let characters = name
        .chars()
        .filter(|character| !"_- .".contains(*character));
    characters.flat_map(char::to_lowercase).collect()
}

/// Whether two normalized names are equal or one edit apart. Short names allow fewer kinds of edit,
/// since `date` is not a misspelling of `data`.
fn is_similar(left: &[char], right: &[char]) -> bool {
    let (short, long) = if left.len() <= right.len() {
        (left, right)
    } else {
        (right, left)
    };
    if short.is_empty() || long.len() - short.len() > 1 {
        return false;
    }
    let prefix_length = short
        .iter()
        .zip(long)
        .take_while(|(left, right)| left == right)
        .count();
    match (&short[prefix_length..], &long[prefix_length..]) {
        ([], []) => true,
        ([], ['s']) => prefix_length >= 2,
        // `line1` and `line2` are distinct names.
        (_, [edited, ..]) if edited.is_ascii_digit() => false,
        (rest, [_, after @ ..]) if rest == after => long.len() >= 5,
        ([_, rest @ ..], [_, after @ ..]) if rest == after => long.len() >= 6,
        ([a, b, rest @ ..], [c, d, after @ ..]) => (a, b, rest) == (d, c, after) && long.len() >= 4,
        _ => false,
    }
}
