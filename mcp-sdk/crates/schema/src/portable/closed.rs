//! Publishes that a struct accepts no keys other than its fields.

use mcp_types::JsonObject;
use serde_json::Value;

use crate::tree;

const OTHER_KEYS: [&str; 3] = [
    "additionalProperties",
    "patternProperties",
    "unevaluatedProperties",
];
const COMPOSITION: [&str; 4] = ["$ref", "allOf", "anyOf", "oneOf"];

/// Closes every struct in the portable input schema of a Rust type.
///
/// The root always has `properties`, so `is_root_closed` says whether it is a struct.
pub(crate) fn close_structs(root: &mut JsonObject, is_root_closed: bool) {
    let mut definitions = root.get_mut("$defs").map(Value::take);
    let mut has_partial_reference = close_schema(root, !is_root_closed);
    if let Some(Value::Object(definitions)) = &mut definitions {
        // A definition that is extended with more properties anywhere has to stay open.
        let mut closed = definitions.clone();
        for definition in closed.values_mut().filter_map(Value::as_object_mut) {
            has_partial_reference |= close_schema(definition, false);
        }
        if !has_partial_reference {
            *definitions = closed;
        }
    }
    root.extend(definitions.map(|definitions| ("$defs".to_owned(), definitions)));
}

/// `is_partial` means that `schema` describes only some keys of its object, as a flattened enum's
/// variant does. Returns whether a `$ref` is used in such a position.
fn close_schema(schema: &mut JsonObject, is_partial: bool) -> bool {
    let has_properties = schema.contains_key("properties");
    let has_other_keys = OTHER_KEYS
        .iter()
        .any(|keyword| schema.contains_key(*keyword));
    let part_count = COMPOSITION
        .iter()
        .filter(|keyword| schema.contains_key(**keyword))
        .count();
    if has_properties && !has_other_keys && !is_partial {
        // `additionalProperties` does not see the properties of subschemas.
        let keyword = if part_count > 0 {
            "unevaluatedProperties"
        } else {
            "additionalProperties"
        };
        schema.insert(keyword.into(), false.into());
    }
    let has_partial_parts = is_partial || has_properties || has_other_keys || part_count > 1;
    let mut has_partial_reference = has_partial_parts && schema.contains_key("$ref");
    for (keyword, child) in tree::children_mut(schema) {
        let is_partial = match keyword {
            "anyOf" | "oneOf" => has_partial_parts,
            "properties" | "items" | "prefixItems" => false,
            _ => !OTHER_KEYS.contains(&keyword),
        };
        if let Value::Object(child) = child {
            has_partial_reference |= close_schema(child, is_partial);
        }
    }
    has_partial_reference
}
