//! What the project adds to the official schemas. `schema/overlay` explains each setting.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

/// The contents of `schema/overlay`.
#[derive(Debug)]
pub struct Overlay {
    /// How to merge.
    pub rules: Rules,
    /// The modules to generate, by name.
    pub topics: BTreeMap<String, Topic>,
}

/// Repairs and names that apply while merging.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    pub(super) latest: Option<String>,
    pub(super) omit: Vec<String>,
    pub(super) optional: Vec<String>,
    pub(super) rename: BTreeMap<String, String>,
    pub(super) names: BTreeMap<String, String>,
    pub(super) inline: BTreeMap<String, Value>,
    pub(super) replace: BTreeMap<String, Value>,
    pub(super) define: BTreeMap<String, Value>,
    pub(super) patch: BTreeMap<String, Value>,
    pub(super) fields: BTreeMap<String, String>,
}

impl Rules {
    /// Whether the model omits `location`, a type or `Type.property`, of `revision`.
    pub fn omits(&self, revision: &str, location: &str) -> bool {
        self.omit
            .iter()
            .any(|pattern| matches(pattern, revision, location))
    }

    /// The model's name for the official type `name` of `revision`.
    pub fn name<'a>(&'a self, revision: &str, name: &'a str) -> &'a str {
        lookup(&self.rename, revision, name).map_or(name, String::as_str)
    }
}

/// The value of the most specific pattern in `table` that matches.
pub(super) fn lookup<'a, T>(
    table: &'a BTreeMap<String, T>,
    revision: &str,
    location: &str,
) -> Option<&'a T> {
    let matching = table
        .iter()
        .filter(|(pattern, _)| matches(pattern, revision, location));
    matching
        .max_by_key(|(pattern, _)| pattern.len())
        .map(|(_, value)| value)
}

/// A pattern is a location, with an optional `revision/` before it and at most one `*` in it.
fn matches(pattern: &str, revision: &str, location: &str) -> bool {
    let pattern = match pattern.split_once('/') {
        Some((only, _)) if only != revision => return false,
        Some((_, pattern)) => pattern,
        None => pattern,
    };
    match pattern.split_once('*') {
        Some((start, end)) => {
            location.contains('.') == pattern.contains('.')
                && location
                    .strip_prefix(start)
                    .is_some_and(|rest| rest.ends_with(end))
        }
        None => pattern == location,
    }
}

/// One module of `mcp-types`.
#[derive(Debug, Deserialize)]
pub struct Topic {
    pub(super) doc: String,
    #[serde(flatten)]
    pub(super) types: BTreeMap<String, Description>,
}

/// The names and descriptions for one type.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Description {
    pub(super) doc: String,
    /// The order of the constructor's parameters.
    pub(super) new: Vec<String>,
    pub(super) fields: BTreeMap<String, String>,
    /// An enum's values in order, each with its description.
    pub(super) values: Vec<(String, String)>,
    /// The name of a union's variant for each member.
    pub(super) variants: BTreeMap<String, String>,
}
