//! Rewrites schemas into the forms that typify gets right.

use serde_json::{Value, json};

use crate::schema::{self, Definitions};

/// The definition that represents every `number`.
const NUMBER: &str = "JsonNumber";

/// Keywords that would make typify emit a checked newtype, another crate's type, or a default
/// that is then sent although nobody set it.
const CONSTRAINTS: &[&str] = &[
    "default",
    "exclusiveMaximum",
    "exclusiveMinimum",
    "format",
    "maxItems",
    "maxLength",
    "maximum",
    "minItems",
    "minLength",
    "minimum",
    "multipleOf",
    "pattern",
    "uniqueItems",
];

pub(super) fn for_typify(definitions: &Definitions, number: &str) -> Definitions {
    let mut prepared = definitions.clone();
    for definition in prepared.values_mut() {
        if let Some(path) = definition.get("x-external") {
            *definition = json!({ "x-external": path });
        }
        schema::walk(definition, &mut |schema| {
            drop_constraints(schema);
            preserve_number_kind(schema);
            any_of_to_one_of(schema);
            require_everything(schema);
            // Variants are named and documented afterwards, and a title would also name a type.
            schema::remove(schema, &["title", "description"]);
            if let Value::Object(keywords) = schema {
                keywords.retain(|keyword, _| !keyword.starts_with("x-") || keyword == "x-external");
            }
        });
    }
    prepared.insert(NUMBER.into(), json!({ "x-external": number }));
    prepared
}

/// typify leaves an optional array or map bare, which would lose `[]` and `{}`, and may box an
/// `Option` from the outside. So it sees no optional property, nor what else an object holds.
fn require_everything(schema: &mut Value) {
    let names: Vec<_> = schema::properties(schema).into_keys().collect();
    if !names.is_empty() {
        schema["required"] = json!(names);
        if schema["additionalProperties"].is_boolean() {
            schema::remove(schema, &["additionalProperties"]);
        }
    }
}

/// Drops every constraint but those that select `u64` over `i64`, and a tuple over a `Vec`.
fn drop_constraints(schema: &mut Value) {
    if schema["items"].is_array() {
        return;
    }
    let unsigned = schema["minimum"]
        .as_f64()
        .is_some_and(|minimum| minimum >= 0.0);
    schema::remove(schema, CONSTRAINTS);
    if unsigned {
        schema["minimum"] = json!(0);
    }
}

/// As an `f64`, 50 would be sent on as 50.0.
fn preserve_number_kind(schema: &mut Value) {
    if schema["type"] == "number" {
        *schema = schema::reference(NUMBER);
    }
}

/// typify makes an `anyOf` a struct of flattened options.
fn any_of_to_one_of(schema: &mut Value) {
    if let Some(members) = schema
        .as_object_mut()
        .and_then(|object| object.remove("anyOf"))
    {
        schema["oneOf"] = members;
    }
}
