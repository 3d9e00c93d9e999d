//! Replaces references with what they name, except recursive ones.

use std::collections::{HashMap, HashSet};

use mcp_types::JsonObject;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::tree;

/// Shared definitions can double a schema at each level. Past these bounds, references stay.
const MAX_SUBSCHEMAS: usize = 20_000;
const MAX_DEPTH: usize = 48;

const FRAGMENT: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'_')
    .remove(b'-')
    .remove(b'.')
    .remove(b'~')
    .remove(b'/')
    .remove(b'$');

/// Which references of a document lead back to themselves.
pub(crate) struct Cycles<'a> {
    document: &'a Value,
    /// For each target, the targets that it refers to.
    edges: HashMap<String, Vec<String>>,
    cache: HashMap<String, bool>,
}

impl<'a> Cycles<'a> {
    pub(crate) fn new(document: &'a Value) -> Self {
        Self {
            document,
            edges: HashMap::new(),
            cache: HashMap::new(),
        }
    }

    pub(crate) fn is_recursive(&mut self, pointer: &str) -> bool {
        if let Some(cache) = self.cache.get(pointer) {
            return *cache;
        }
        let (mut seen, mut pending) = (HashSet::new(), vec![pointer.to_owned()]);
        while !seen.contains(pointer) {
            let Some(next) = pending.pop() else { break };
            let schema = self.document.pointer(&next);
            let edges = self.edges.entry(next).or_insert_with(|| targets(schema));
            pending.extend(
                edges
                    .iter()
                    .filter(|edge| seen.insert((*edge).clone()))
                    .cloned(),
            );
        }
        self.cache.insert(pointer.into(), seen.contains(pointer));
        seen.contains(pointer)
    }
}

/// What a schema refers to, leaving out its definitions.
fn targets(schema: Option<&Value>) -> Vec<String> {
    let (mut pointers, mut pending) = (Vec::new(), Vec::from_iter(schema));
    while let Some(schema) = pending.pop() {
        let Some(schema) = schema.as_object() else {
            continue;
        };
        pointers.extend(tree::target(schema));
        let children = tree::children(schema).into_iter();
        let applied = children.filter(|child| !tree::DEFINITIONS.contains(&child.keyword));
        pending.extend(applied.map(|child| child.schema));
    }
    pointers
}

/// Inlines local references. Those that stay point into `$defs`, which holds nothing else.
pub(crate) fn inline(root: JsonObject) -> JsonObject {
    if refers_by_name(&root, tree::text(&root, "$id")) {
        return root;
    }
    let document = Value::Object(root.clone());
    let mut inliner = Inliner {
        cycles: Cycles::new(&document),
        retained: Vec::new(),
        visited: 0,
    };
    let mut root = inliner.expand(root, 0);
    let mut definitions = JsonObject::new();
    while let Some((pointer, name)) = inliner.retained.get(definitions.len()).cloned() {
        let schema = inliner.copy(&pointer);
        definitions.insert(name, inliner.expand(schema, 0).into());
    }
    if !definitions.is_empty() {
        root.insert("$defs".into(), definitions.into());
    }
    root
}

/// Whether a reference uses an anchor or the document's `$id`, which moving its target would break.
fn refers_by_name(schema: &JsonObject, own_id: Option<&str>) -> bool {
    let by_name = |reference: &str| {
        let base = reference.split('#').next().unwrap_or_default();
        tree::local_pointer(reference).is_none() && (base.is_empty() || Some(base) == own_id)
    };
    tree::text(schema, "$ref").is_some_and(by_name)
        || tree::children(schema)
            .iter()
            .filter_map(|child| child.schema.as_object())
            .any(|child| refers_by_name(child, own_id))
}

struct Inliner<'a> {
    cycles: Cycles<'a>,
    /// The pointer and the new name of each target that stays a reference.
    retained: Vec<(String, String)>,
    visited: usize,
}

impl Inliner<'_> {
    fn copy(&self, pointer: &str) -> JsonObject {
        let mut schema = tree::into_object(
            self.cycles
                .document
                .pointer(pointer)
                .cloned()
                .unwrap_or_default(),
        );
        schema.retain(|keyword, _| keyword != "$schema" && keyword != "$id");
        schema
    }

    fn expand(&mut self, mut schema: JsonObject, depth: usize) -> JsonObject {
        self.visited += 1;
        schema.retain(|keyword, _| !tree::DEFINITIONS.contains(&keyword.as_str()));
        for (_, child) in tree::children_mut(&mut schema) {
            if let Value::Object(child) = child {
                *child = self.expand(std::mem::take(child), depth + 1);
            }
        }
        let resolves = |pointer: &String| {
            self.cycles
                .document
                .pointer(pointer)
                .is_some_and(|target| target.is_object() || target.is_boolean())
        };
        let Some(pointer) = tree::target(&schema).filter(resolves) else {
            return schema;
        };
        if self.visited > MAX_SUBSCHEMAS || depth > MAX_DEPTH || self.cycles.is_recursive(&pointer)
        {
            let pointer = tree::join("/$defs", &self.name(pointer));
            schema.insert(
                "$ref".into(),
                format!("#{}", utf8_percent_encode(&pointer, FRAGMENT)).into(),
            );
        } else {
            tree::take(&mut schema, "$ref");
            let target = self.copy(&pointer);
            tree::merge(&mut schema, self.expand(target, depth + 1));
        }
        schema
    }

    fn name(&mut self, pointer: String) -> String {
        if let Some((_, name)) = self
            .retained
            .iter()
            .find(|(retained, _)| *retained == pointer)
        {
            return name.clone();
        }
        let last = pointer.rsplit_once('/').map_or("Root", |(_, last)| last);
        let mut name = last.replace("~1", "/").replace("~0", "~");
        while self.retained.iter().any(|(_, taken)| *taken == name) {
            name.push('_');
        }
        self.retained.push((pointer, name.clone()));
        name
    }
}
