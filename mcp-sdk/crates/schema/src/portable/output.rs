//! Output schemas, and their nesting in an array or a wrapper object.

use mcp_types::JsonObject;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::rewrite::Portable;
use crate::tree;
use crate::type_schema::{Generate, generate_document};

/// The schema of what a type serialises to.
pub fn derive_output_schema(generate: Generate, portable: bool) -> JsonObject {
    let exact = generate_document(generate, SchemaSettings::draft2020_12().for_serialize());
    if portable {
        Portable::output().apply(exact)
    } else {
        exact
    }
}

/// The schema of a list of `item`.
pub fn wrap_in_array(item: JsonObject) -> JsonObject {
    nest(
        item,
        "/items",
        |item| json!({"type": "array", "items": item}),
    )
}

/// The schema of `{"result": ..}`, unless the root is an object already.
pub fn wrap_in_object(schema: &JsonObject) -> Option<JsonObject> {
    (tree::text(schema, "type") != Some("object")).then(|| {
        nest(schema.clone(), "/properties/result", |inner| {
            json!({"type": "object", "properties": {"result": inner}, "required": ["result"]})
        })
    })
}

/// Puts `inner` at `pointer` in a new root, which takes over the definitions.
fn nest(mut inner: JsonObject, pointer: &str, outer: fn(JsonObject) -> Value) -> JsonObject {
    let own_id = tree::text(&inner, "$id")
        .unwrap_or_default()
        .trim_end_matches('#')
        .to_owned();
    repoint(&mut inner, &own_id, pointer);
    let hoisted = ["$schema", "$id", "$defs", "definitions"]
        .map(|keyword| Some((keyword.to_owned(), tree::take(&mut inner, keyword)?)));
    let mut root = tree::into_object(outer(inner));
    root.extend(hoisted.into_iter().flatten());
    root
}

fn repoint(schema: &mut JsonObject, own_id: &str, prefix: &str) {
    if let Some(Value::String(reference)) = schema.get_mut("$ref") {
        let (base, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        if base == own_id {
            *reference = format!("#{fragment}");
        }
    }
    let moves = tree::target(schema).is_some_and(|target| {
        !target
            .split('/')
            .nth(1)
            .is_some_and(|first| tree::DEFINITIONS.contains(&first))
    });
    if moves && let Some(Value::String(reference)) = schema.get_mut("$ref") {
        reference.insert_str(1, prefix);
    }
    for (_, child) in tree::children_mut(schema) {
        if let Value::Object(child) = child {
            repoint(child, own_id, prefix);
        }
    }
}
