//! Determines how to distinguish the members of a union without decoding each in turn.
//!
//! Trying the members in turn reads audio as an image, turns a malformed member into some other
//! one, and can only report that nothing matched.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde_json::Value;

use super::{Definitions, is_required, properties, resolve, strings};

/// How far to look into required objects for a property that only one member has.
const DEPTH: usize = 2;

/// Something that is true of every instance of a member.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Test {
    /// The instance has this JSON type.
    Type(String),
    /// The property holds this string.
    Tag { property: String, value: String },
    /// The path leads to a value other than null.
    Has(Vec<String>),
}

/// Each member's index with the tests that select it, most demanding member first.
pub(crate) fn tests(members: &[Value], definitions: &Definitions) -> Vec<(usize, Vec<Test>)> {
    let members: Vec<_> = members
        .iter()
        .map(|member| resolve(member, definitions))
        .collect();
    let marks: Vec<_> = members.iter().map(|member| marks(member)).collect();
    let paths: Vec<_> = members
        .iter()
        .map(|member| required_paths(member, definitions, DEPTH))
        .collect();
    let mut selected = Vec::new();
    for index in 0..members.len() {
        let rivals: Vec<_> = (0..members.len())
            .filter(|&other| marks[other] == marks[index])
            .collect();
        let telling = paths[index]
            .iter()
            .filter(|path| !rivals.iter().all(|&rival| paths[rival].contains(*path)));
        let tests: Vec<_> = marks[index]
            .iter()
            .cloned()
            .chain(telling.cloned().map(Test::Has))
            .collect();
        selected.push((index, tests));
    }
    selected.sort_by_key(|(index, tests)| Reverse((marks[*index].len(), tests.len())));
    selected
}

/// What identifies a member by itself: its required constants, or a type other than object.
pub(crate) fn marks(member: &Value) -> Vec<Test> {
    if let Some(kind) = member["type"].as_str().filter(|kind| *kind != "object") {
        return vec![Test::Type(kind.into())];
    }
    let required = properties(member)
        .into_iter()
        .filter(|(name, _)| is_required(member, name));
    required
        .filter_map(|(name, property)| {
            Some(Test::Tag {
                property: property["x-name"].as_str().unwrap_or(name).into(),
                value: property["const"]
                    .as_str()
                    .or(property["x-tag"].as_str())?
                    .into(),
            })
        })
        .collect()
}

fn required_paths(
    schema: &Value,
    definitions: &Definitions,
    depth: usize,
) -> BTreeSet<Vec<String>> {
    let selected_by = strings(&schema["x-selected-by"]);
    let mut paths = BTreeSet::new();
    for (name, property) in properties(schema) {
        if depth > 0 && (is_required(schema, name) || selected_by.contains(&name)) {
            paths.insert(vec![name.to_owned()]);
            for mut path in required_paths(resolve(property, definitions), definitions, depth - 1) {
                path.insert(0, name.to_owned());
                paths.insert(path);
            }
        }
    }
    paths
}
