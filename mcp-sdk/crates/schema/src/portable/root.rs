//! Makes the root of an input schema one plain object.
//!
//! The result accepts every object that the original does, and more: a property is required only
//! if every branch requires it. Arguments are still checked against the original.

use mcp_types::JsonObject;
use serde_json::{Value, json};

use crate::tree;
use mcp_protocol::json;

/// The keywords that hosts reject at the root.
pub(crate) const COMBINATORS: [&str; 8] = [
    "$ref", "allOf", "anyOf", "oneOf", "not", "if", "then", "else",
];

/// Bounds the work on references that branch or loop without reaching a property.
const MAX_REFERENCES: usize = 512;
const MAX_DEPTH: usize = 64;

/// What some objects have in common.
#[derive(Default)]
struct Shape {
    /// For each property, a list of the schemas that it may have.
    properties: JsonObject,
    required: Vec<Value>,
    /// Whether a branch accepts keys that it does not list, as a flattened map does.
    open: bool,
}

impl Shape {
    fn allow(&mut self, name: String, schemas: Vec<Value>) {
        if let Value::Array(existing) = self.properties.entry(name).or_insert(json!([])) {
            for schema in schemas {
                if !existing.contains(&schema) {
                    existing.push(schema);
                }
            }
        }
    }

    /// Adds the properties of `other`, and returns its required names.
    fn merge(&mut self, other: Shape) -> Vec<Value> {
        for (name, schemas) in other.properties {
            if let Value::Array(schemas) = schemas {
                self.allow(name, schemas);
            }
        }
        self.open |= other.open;
        other.required
    }
}

/// Returns `false`, and changes nothing, if the schema accepts no object.
pub(crate) fn flatten(root: &mut JsonObject) -> bool {
    let document = Value::Object(root.clone());
    let mut references = MAX_REFERENCES;
    let Some(shape) = shape(&document, &document, 0, &mut references) else {
        return false;
    };
    root.insert("type".into(), "object".into());
    tree::object_entry(root, "properties");
    if !COMBINATORS
        .iter()
        .any(|keyword| root.contains_key(*keyword))
    {
        return true;
    }
    root.retain(|keyword, _| !COMBINATORS.contains(&keyword.as_str()));
    let rest = tree::take(root, "unevaluatedProperties");
    if let Some(rest) = rest.filter(|_| !shape.open) {
        root.entry("additionalProperties").or_insert(rest);
    }
    let properties =
        shape
            .properties
            .into_iter()
            .map(|(name, mut schemas)| match schemas.as_array_mut() {
                Some(only) if only.len() == 1 => (name, only.remove(0)),
                _ => (name, json!({"anyOf": schemas})),
            });
    root.insert("properties".into(), json::collect_object(properties).into());
    if !shape.required.is_empty() {
        root.insert("required".into(), shape.required.into());
    }
    true
}

fn shape(document: &Value, schema: &Value, depth: usize, references: &mut usize) -> Option<Shape> {
    let Value::Object(schema) = schema else {
        return (*schema == true).then(Shape::default);
    };
    if schema.contains_key("type") && !tree::has_type(schema, "object") {
        return None;
    }
    let mut own = Shape::default();
    let mut required = tree::list(schema, "required").to_vec();
    let accepts_other_keys = |keyword| schema.get(keyword).is_some_and(|rest| *rest != false);
    own.open = depth > 0
        && [
            "additionalProperties",
            "patternProperties",
            "unevaluatedProperties",
        ]
        .into_iter()
        .any(accepts_other_keys);
    for (name, property) in schema
        .get("properties")
        .and_then(Value::as_object)
        .into_iter()
        .flatten()
    {
        own.allow(name.clone(), vec![property.clone()]);
    }
    let mut target = tree::target(schema).and_then(|pointer| document.pointer(&pointer));
    if target.is_some() {
        if *references == 0 || depth > MAX_DEPTH {
            (target, own.open) = (None, true);
        }
        *references = references.saturating_sub(1);
    }
    for part in tree::list(schema, "allOf").iter().chain(target) {
        required.extend(own.merge(shape(document, part, depth + 1, references)?));
    }
    for branches in tree::UNIONS.map(|union| tree::list(schema, union)) {
        if !branches.is_empty() {
            let shapes = branches.iter().filter_map(|branch| {
                let mut shape = shape(document, branch, depth + 1, references)?;
                describe_branch(&mut shape, branch);
                Some(shape)
            });
            required.extend(own.merge(merge_branches(shapes.collect())?));
        }
    }
    for name in required {
        if !own.required.contains(&name) {
            own.required.push(name);
        }
    }
    Some(own)
}

fn merge_branches(branches: Vec<Shape>) -> Option<Shape> {
    let mut required = branches.first()?.required.clone();
    let mut union = Shape::default();
    let open: Vec<JsonObject> = branches
        .iter()
        .filter(|branch| branch.open)
        .map(|branch| branch.properties.clone())
        .collect();
    for branch in branches {
        let branch_required = union.merge(branch);
        required.retain(|name| branch_required.contains(name));
    }
    // A branch with a catch-all can hold anything under another branch's name.
    let names: Vec<String> = union.properties.keys().cloned().collect();
    for name in names {
        if open.iter().any(|listed| !listed.contains_key(&name)) {
            union.allow(name, vec![json!({})]);
        }
    }
    Some(Shape { required, ..union })
}

/// Moves what flattening would lose of a branch, its description and what it requires, to the
/// property that selects the branch.
fn describe_branch(shape: &mut Shape, branch: &Value) {
    let is_tag = |name: &&str| {
        shape
            .properties
            .get(*name)
            .is_some_and(|schemas| schemas[0]["const"].is_string())
    };
    let required = || shape.required.iter().filter_map(Value::as_str);
    let only = required().next().filter(|_| shape.properties.len() == 1);
    let Some(selector) = required().find(is_tag).or(only) else {
        return;
    };
    let others: Vec<String> = required()
        .filter(|name| *name != selector)
        .map(|name| format!("`{name}`"))
        .collect();
    let requirements = (!others.is_empty()).then(|| format!("Requires {}.", others.join(", ")));
    let sentences: Vec<&str> = branch["description"]
        .as_str()
        .into_iter()
        .chain(requirements.as_deref())
        .collect();
    let schema = shape
        .properties
        .get_mut(selector)
        .and_then(|schemas| schemas.get_mut(0));
    if let Some(Value::Object(schema)) = schema {
        tree::describe(schema, &sentences.join(" "));
    }
}
