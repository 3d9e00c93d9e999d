//! Compares two schemas by what they accept, however they are written.

use std::collections::{BTreeSet, HashSet};

use serde_json::{Value, json};

use super::Change;
use super::constraints::{self, Effect};
use crate::schema;
use crate::schema::forms::{Form, Reader};
use crate::schema::merge::Kind;

/// The maximum nesting depth that is compared.
const MAX_DEPTH: usize = 64;

pub(super) const REORDERED: &str = "`required` has another order, so a client that is regenerated from scratch has its positional parameters swapped";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Input,
    Output,
}

pub(super) struct Comparison<'a> {
    side: Side,
    old: Reader<'a>,
    new: Reader<'a>,
    /// The pairs of referring schemas that have been compared. A repeated pair ends the recursion.
    seen: HashSet<String>,
    depth: usize,
    is_same_document: bool,
    changes: Vec<Change>,
}

impl<'a> Comparison<'a> {
    /// `old` and `new` are the documents that `$ref`s point into.
    pub(super) fn new(side: Side, old: &'a Value, new: &'a Value) -> Self {
        Self {
            side,
            old: Reader::new(old),
            new: Reader::new(new),
            seen: HashSet::new(),
            depth: 0,
            is_same_document: old == new,
            changes: Vec::new(),
        }
    }

    pub(super) fn run(mut self, old: &Value, new: &Value, path: &str) -> Vec<Change> {
        if !(self.is_same_document && old == new) {
            self.compare_schemas(old, new, path);
        }
        self.changes
    }

    fn record(&mut self, effect: Effect, path: &str, description: impl AsRef<str>) {
        let is_breaking = matches!(
            (effect, self.side),
            (Effect::Shifts, _) | (Effect::Narrows, Side::Input) | (Effect::Widens, Side::Output)
        );
        self.changes
            .push(Change::new(is_breaking, path, description));
    }

    fn compare_schemas(&mut self, old: &Value, new: &Value, path: &str) {
        let texts = format!("{old} {new}");
        let refers = texts.contains("\"$ref\"");
        if (!refers && old == new) || (refers && !self.seen.insert(texts)) {
            return;
        }
        let (before, after) = match (self.old.forms(old), self.new.forms(new)) {
            _ if self.depth > MAX_DEPTH => {
                return self.record(Effect::Shifts, path, "it is too deep to compare");
            }
            (Ok(before), Ok(after)) => (before, after),
            // Such as the same remote `$ref`.
            (Err(_), Err(_)) if old == new => return,
            (Err(cause), _) | (_, Err(cause)) => {
                return self.record(
                    Effect::Shifts,
                    path,
                    format!("it cannot be compared, because {cause}"),
                );
            }
        };
        if self.depth > 0 && before.description != after.description {
            self.record(Effect::None, path, "the description changed");
        }
        self.depth += 1;
        self.compare_alternatives(&merge_enums(before.list), &merge_enums(after.list), path);
        self.depth -= 1;
    }

    fn compare_alternatives(&mut self, old: &[Form], new: &[Form], path: &str) {
        let covers = |wide: &[Form], narrow: &[Form]| {
            narrow
                .iter()
                .all(|form| wide.iter().any(|wide| wide.kind.contains(form.kind)))
        };
        let effect = match (covers(new, old), covers(old, new)) {
            (true, true) => None,
            (true, false) => Some(Effect::Widens),
            (false, true) => Some(Effect::Narrows),
            (false, false) => Some(Effect::Shifts),
        };
        if let Some(effect) = effect {
            self.record(
                effect,
                path,
                format!(
                    "the type changed from {} to {}",
                    describe_kinds(old),
                    describe_kinds(new)
                ),
            );
        }
        // Every old argument needs a new form that accepts it, and every new result an old one.
        let is_input = self.side == Side::Input;
        let (sent, accepted) = if is_input { (old, new) } else { (new, old) };
        let mut unused: BTreeSet<_> = (0..accepted.len()).collect();
        for form in sent {
            let receivers = accepted.iter().enumerate().filter(|(_, receiver)| {
                receiver.kind != Kind::Any && receiver.kind.contains(form.kind)
            });
            let receivers: Vec<_> = receivers.collect();
            // An identical form or one with the same tag is the counterpart. Trying every pair is slow.
            let identical = receivers
                .iter()
                .find(|(_, receiver)| receiver.keywords == form.keywords);
            let tagged: Vec<_> = receivers
                .iter()
                .filter(|(_, receiver)| !tags_differ(form, receiver))
                .collect();
            if tagged.is_empty() && receivers.len() + sent.len() > 2 && !receivers.is_empty() {
                let (effect, verb) = if is_input {
                    (Effect::Narrows, "removed")
                } else {
                    (Effect::Widens, "added")
                };
                self.record(
                    effect,
                    path,
                    format!("the alternative {} was {verb}", describe_form(form)),
                );
                continue;
            }
            let candidates = match identical {
                Some(identical) => vec![identical],
                None if tagged.is_empty() => receivers.iter().collect(),
                None => tagged,
            };
            let trials = candidates.iter().map(|(index, receiver)| {
                let (old, new) = if is_input {
                    (form, *receiver)
                } else {
                    (*receiver, form)
                };
                let (seen, start) = (
                    (candidates.len() > 1).then(|| self.seen.clone()),
                    self.changes.len(),
                );
                self.compare_forms(old, new, path);
                if let Some(seen) = seen {
                    self.seen = seen;
                }
                (*index, self.changes.split_off(start))
            });
            let cost = |changes: &[Change]| {
                (
                    changes.iter().filter(|change| change.is_breaking).count(),
                    changes.len(),
                )
            };
            if let Some((index, changes)) = trials.min_by_key(|(_, changes)| cost(changes)) {
                unused.remove(&index);
                self.changes.extend(changes);
            }
        }
        for form in unused.into_iter().map(|index| &accepted[index]) {
            if form.kind != Kind::Any && sent.iter().any(|other| other.kind == form.kind) {
                let verb = if is_input { "added" } else { "removed" };
                self.record(
                    Effect::None,
                    path,
                    format!("the alternative {} was {verb}", describe_form(form)),
                );
            }
        }
    }

    fn compare_forms(&mut self, old: &Form, new: &Form, path: &str) {
        for (effect, description) in constraints::compare(old, new) {
            self.record(effect, path, description);
        }
        match new.kind {
            Kind::Array => self.compare_arrays(&old.keywords, &new.keywords, path),
            Kind::Object => self.compare_objects(&old.keywords, &new.keywords, path),
            _ => {}
        }
    }

    /// A caller that omits an optional argument relies on its default, so a change to that breaks it.
    fn compare_defaults(&mut self, [old, new]: [&Value; 2], is_optional: bool, path: &str) {
        let (before, after) = (
            find_default(&mut self.old, old),
            find_default(&mut self.new, new),
        );
        let is_same_number = before.is_f64() != after.is_f64()
            && before.is_number()
            && before.as_f64() == after.as_f64();
        if before != after && !is_same_number {
            let had_default = !before.is_null() || old.get("default").is_some();
            let effect = match self.side == Side::Input && is_optional && had_default {
                true => Effect::Shifts,
                false => Effect::None,
            };
            let (before, after) = (super::format_value(&before), super::format_value(&after));
            self.record(
                effect,
                path,
                format!("`default` changed from {before} to {after}"),
            );
        }
    }

    fn compare_arrays(&mut self, old: &Value, new: &Value, path: &str) {
        let ((old_first, old_rest), (new_first, new_rest)) = (split_items(old), split_items(new));
        for index in 0..old_first.len().max(new_first.len()) {
            let (old, new) = (
                old_first.get(index).unwrap_or(old_rest),
                new_first.get(index).unwrap_or(new_rest),
            );
            self.compare_schemas(old, new, &format!("{path}/prefixItems/{index}"));
        }
        self.compare_schemas(old_rest, new_rest, &format!("{path}/items"));
    }

    fn compare_objects(&mut self, old: &Value, new: &Value, path: &str) {
        let (before, after) = (schema::properties(old), schema::properties(new));
        let orders = [old, new].map(|keywords| schema::strings(&keywords["required"]));
        let [was_required, is_required] = orders
            .each_ref()
            .map(|names| names.iter().copied().collect::<BTreeSet<_>>());
        let is_input = self.side == Side::Input;
        let [old_order, new_order] = orders.each_ref().map(|names| {
            let mut kept = &was_required & &is_required;
            names
                .iter()
                .filter(|name| kept.remove(*name))
                .collect::<Vec<_>>()
        });
        if is_input && old_order != new_order {
            self.record(Effect::Shifts, path, REORDERED);
        }
        let names: BTreeSet<_> = before
            .keys()
            .chain(after.keys())
            .chain(&was_required)
            .chain(&is_required)
            .collect();
        let (old_others, new_others) = (&old["additionalProperties"], &new["additionalProperties"]);
        for name in names {
            let path = format!("{path}/properties/{}", schema::escape(name));
            let (was, is) = (was_required.contains(name), is_required.contains(name));
            let requiredness = |required| if required { "required" } else { "optional" };
            let (old, new) = (before.get(name).copied(), after.get(name).copied());
            match (
                old.or(was.then_some(&Value::Null)),
                new.or(is.then_some(&Value::Null)),
            ) {
                (Some(old), Some(new)) => {
                    if was != is {
                        let effect = if is { Effect::Narrows } else { Effect::Widens };
                        self.record(effect, &path, format!("it is now {}", requiredness(is)));
                    }
                    self.compare_defaults([old, new], !was && !is, &path);
                    self.compare_schemas(old, new, &path);
                }
                // A removed argument is rejected or ignored, and either breaks its caller.
                (Some(old), None) => {
                    let effect = if is_input || was {
                        Effect::Shifts
                    } else {
                        Effect::None
                    };
                    self.record(
                        effect,
                        &path,
                        format!("the {} property was removed", requiredness(was)),
                    );
                    if !is_input && new_others.is_object() {
                        self.compare_schemas(old, new_others, &path);
                    }
                }
                (None, new) => {
                    let effect = if is { Effect::Narrows } else { Effect::None };
                    self.record(
                        effect,
                        &path,
                        format!("the {} property was added", requiredness(is)),
                    );
                    if let Some(new) = new.filter(|_| old_others.is_object()) {
                        self.compare_schemas(old_others, new, &path);
                    }
                }
            }
        }
        let path = format!("{path}/additionalProperties");
        match (*old_others == false, *new_others == false) {
            (false, false) => self.compare_schemas(old_others, new_others, &path),
            (false, true) => self.record(
                Effect::Narrows,
                &path,
                "other properties are no longer allowed",
            ),
            // A client ignores the fields that it does not know.
            (true, false) => self.record(Effect::None, &path, "other properties are now allowed"),
            (true, true) => {}
        }
    }
}

/// The `default` of `schema`, also behind a `$ref` or in a union member, or null.
fn find_default(reader: &mut Reader<'_>, schema: &Value) -> Value {
    schema.get("default").cloned().unwrap_or_else(|| {
        let forms = reader
            .forms(schema)
            .map(|forms| forms.list)
            .unwrap_or_default();
        forms
            .iter()
            .find_map(|form| form.keywords.get("default"))
            .cloned()
            .unwrap_or_default()
    })
}

/// The schemas of an array's first items, and that of the others, in either draft's keywords.
fn split_items(keywords: &Value) -> (&[Value], &Value) {
    match (
        keywords["prefixItems"].as_array(),
        keywords["items"].as_array(),
    ) {
        (_, Some(first)) => (first, &keywords["additionalItems"]),
        (first, None) => (first.map_or(&[], Vec::as_slice), &keywords["items"]),
    }
}

/// Makes one `enum` of a union of constants.
fn merge_enums(forms: Vec<Form>) -> Vec<Form> {
    let mut kept: Vec<Form> = Vec::new();
    for form in forms {
        let earlier = kept
            .iter_mut()
            .find(|other| other.kind == form.kind && other.keywords["enum"].is_array());
        match (
            earlier.and_then(|other| other.keywords["enum"].as_array_mut()),
            form.keywords["enum"].as_array(),
        ) {
            (Some(values), Some(more)) => values.extend_from_slice(more),
            _ => kept.push(form),
        }
    }
    kept
}

/// The required properties that have one value.
fn find_tags(form: &Form) -> impl Iterator<Item = (&str, &Value)> {
    schema::strings(&form.keywords["required"])
        .into_iter()
        .filter_map(|name| {
            let property = &form.keywords["properties"][name];
            let only = property["enum"]
                .as_array()
                .filter(|values| values.len() == 1);
            Some((
                name,
                property.get("const").or(only.map(|values| &values[0]))?,
            ))
        })
}

fn tags_differ(left: &Form, right: &Form) -> bool {
    find_tags(left)
        .any(|(name, value)| find_tags(right).any(|other| other.0 == name && other.1 != value))
}

fn describe_form(form: &Form) -> String {
    match (find_tags(form).next(), &form.keywords["required"]) {
        (Some((name, value)), _) => json!({ name: value }).to_string(),
        (None, required @ Value::Array(_)) => {
            format!("that requires {}", super::format_value(required))
        }
        _ => format!("of type {}", form.kind.name()),
    }
}

fn describe_kinds(forms: &[Form]) -> String {
    let kinds: BTreeSet<_> = forms.iter().map(|form| form.kind).collect();
    match kinds
        .into_iter()
        .map(Kind::name)
        .collect::<Vec<_>>()
        .join(" or ")
    {
        names if names.is_empty() => "nothing".into(),
        names => names,
    }
}
