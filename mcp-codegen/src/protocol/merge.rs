//! Merges the official schemas into one set of definitions that accepts every revision.
//!
//! The newest revision goes first and decides each property's type. An older one adds the
//! properties that were dropped since, and makes optional those that it does not require.

use std::collections::{BTreeMap, BTreeSet};

use heck::ToUpperCamelCase;
use serde_json::{Value, json};

use super::Source;
use super::overlay::{Rules, lookup};
use crate::schema::{self, Definitions, flatten::flatten};

/// Definitions that hold facts only, each type and property with its `x-revisions`.
pub(super) struct Merged {
    pub(super) revisions: BTreeSet<String>,
    pub(super) definitions: Definitions,
    /// The name of the request or notification type of each method.
    pub(super) methods: BTreeMap<String, String>,
}

pub(super) fn merge(sources: &[Source], rules: &Rules) -> Merged {
    let revisions: BTreeSet<_> = sources
        .iter()
        .map(|source| source.revision.clone())
        .collect();
    let mut definitions = Definitions::new();
    let mut methods = BTreeMap::new();
    let newest_first = revisions.iter().rev().flat_map(|revision| {
        let applies = move |(index, source): &(usize, &Source)| {
            let is_extension =
                (sources[..*index].iter()).any(|core| core.revision == source.revision);
            source.revision == *revision || (is_extension && source.revision < *revision)
        };
        let mut applying: Vec<_> = sources.iter().enumerate().filter(applies).collect();
        // The sort is stable, so the revision's own schema goes before any extension.
        applying.sort_by_key(|(_, source)| source.revision != *revision);
        (applying.into_iter()).map(move |(_, source)| (revision, &source.document))
    });
    for (revision, document) in newest_first {
        let official = schema::definitions(document);
        let mut merger = Merger {
            rules,
            revision,
            model: &mut definitions,
        };
        for (name, definition) in &official {
            let is_replaced = rules.inline.contains_key(name)
                || rules.define.contains_key(rules.name(revision, name));
            if rules.omits(revision, name) || is_replaced || schema::referent(definition).is_some()
            {
                continue;
            }
            let mut definition = definition.clone();
            flatten(&mut definition, &official);
            schema::walk(&mut definition, &mut |schema| {
                schema::remove(schema, &["description", "title", "$schema"])
            });
            let name = rules.name(revision, name);
            if let Some(method) = definition["properties"]["method"]["const"].as_str() {
                methods.insert(method.to_owned(), name.to_owned());
            }
            merger.merge_definition(name, &definition);
        }
    }
    for (name, definition) in &rules.define {
        let mut definition = definition.clone();
        definition["x-revisions"] = json!(revisions);
        definitions.insert(name.clone(), definition);
    }
    Merged {
        revisions,
        definitions,
        methods,
    }
}

struct Merger<'a> {
    rules: &'a Rules,
    revision: &'a str,
    model: &'a mut Definitions,
}

impl Merger<'_> {
    /// Merges `official` into the definition `name`.
    fn merge_definition(&mut self, name: &str, official: &Value) {
        let existing = self.model.get(name).cloned();
        let mut merged = if let Some(members) = schema::members(official) {
            let mut all = existing
                .as_ref()
                .and_then(schema::members)
                .cloned()
                .unwrap_or_default();
            for member in members {
                let member = self.location(name, None, member);
                if !all.contains(&member) {
                    all.push(member);
                }
            }
            json!({ "anyOf": all })
        } else if official["enum"].is_array() {
            let both = existing.iter().chain([official]);
            let values: BTreeSet<_> = both
                .flat_map(|schema| schema::strings(&schema["enum"]))
                .collect();
            json!({ "type": "string", "enum": values })
        } else if official["properties"].is_object()
            || existing
                .as_ref()
                .is_some_and(|k| k["properties"].is_object())
        {
            self.object(name, existing.as_ref(), official)
        } else {
            self.contents(name, existing.as_ref(), official)
        };
        merged["x-revisions"] = self.with_revision(existing.as_ref());
        self.model.insert(name.to_owned(), merged);
    }

    fn object(&mut self, name: &str, existing: Option<&Value>, official: &Value) -> Value {
        let mut properties = existing.map_or(json!({}), |existing| existing["properties"].clone());
        let mut required = BTreeSet::new();
        for (property, schema) in schema::properties(official) {
            let location = format!("{name}.{property}");
            if self.rules.omits(self.revision, &location) {
                continue;
            }
            let before = properties.get(property).cloned();
            let mut merged = self.location(&location, before.as_ref(), schema);
            merged["x-revisions"] = self.with_revision(before.as_ref());
            properties[property] = merged;
            if schema::is_required(official, property)
                && existing.is_none_or(|existing| schema::is_required(existing, property))
                && !self
                    .rules
                    .optional
                    .iter()
                    .any(|optional| optional == property)
            {
                required.insert(property);
            }
        }
        json!({ "type": "object", "properties": properties, "required": required })
    }

    /// The model's schema for `official` at `location`, where a newer revision had `existing`.
    fn location(&mut self, location: &str, existing: Option<&Value>, official: &Value) -> Value {
        if let Some(replacement) = lookup(&self.rules.replace, self.revision, location) {
            return replacement.clone();
        }
        if let Some(target) = schema::referent(official) {
            let inlined = self.rules.inline.get(target);
            let renamed = || schema::reference(self.rules.name(self.revision, target));
            return existing.or(inlined).cloned().unwrap_or_else(renamed);
        }
        let needs_name = schema::members(official).is_some()
            || official["enum"].is_array()
            || !schema::properties(official).is_empty();
        // An older revision often defines inline what a newer one has named.
        let name = lookup(&self.rules.names, self.revision, location)
            .filter(|_| official["type"] != "array")
            .cloned()
            .or_else(|| Some(schema::referent(existing?)?.to_owned()))
            .or_else(|| needs_name.then(|| location.to_upper_camel_case()));
        let Some(name) = name else {
            return self.contents(location, existing, official);
        };
        if !self.rules.define.contains_key(&name) {
            self.merge_definition(&name, official);
        }
        // Where the location now holds a union, this revision had the union with one member.
        if let Some(holder) = existing.and_then(schema::referent)
            && let Some(mut definition) = self.model.remove(holder)
        {
            definition["x-revisions"] = self.with_revision(Some(&definition));
            self.model.insert(holder.to_owned(), definition);
        }
        existing
            .cloned()
            .unwrap_or_else(|| schema::reference(&name))
    }

    /// Merges what an array or a map holds. Anything else stays as the newest revision has it.
    fn contents(&mut self, location: &str, existing: Option<&Value>, official: &Value) -> Value {
        let mut merged = existing.unwrap_or(official).clone();
        for keyword in ["items", "additionalProperties"] {
            if official[keyword].is_object() && merged[keyword].is_object() {
                merged[keyword] = self.location(
                    location,
                    existing.map(|existing| &existing[keyword]),
                    &official[keyword],
                );
            }
        }
        if merged["additionalProperties"] == json!({}) {
            schema::remove(&mut merged, &["additionalProperties"]);
        }
        merged
    }

    fn with_revision(&self, existing: Option<&Value>) -> Value {
        let earlier = existing
            .into_iter()
            .flat_map(|existing| schema::strings(&existing["x-revisions"]));
        json!(earlier.chain([self.revision]).collect::<BTreeSet<_>>())
    }
}
