//! Rewrites combinators as the plain object, enum or nullable type that they amount to.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Definitions, is_required, members, properties, remove, resolve, strings, walk};

/// Flattens every combinator inside `schema` that has a plain form.
pub(crate) fn flatten(schema: &mut Value, definitions: &Definitions) {
    walk(schema, &mut |schema| {
        // Every key is a string, and typify panics on being told so.
        if schema["propertyNames"] == json!({ "type": "string" }) {
            remove(schema, &["propertyNames"]);
        }
        constants_to_enum(schema);
        null_member_to_type(schema);
        inline_all_of(schema, definitions);
    });
}

fn constants_to_enum(schema: &mut Value) {
    let Some(members) = members(schema) else {
        return;
    };
    let values: Option<Vec<_>> = members
        .iter()
        .map(|member| member["const"].as_str())
        .collect();
    if let Some(values) = values {
        schema["enum"] = json!(values);
        schema["type"] = json!("string");
        remove(schema, &["anyOf", "oneOf"]);
    }
}

fn null_member_to_type(schema: &mut Value) {
    let Some([first, second]) = members(schema).map(Vec::as_slice) else {
        return;
    };
    if second["type"] == "null" && first["type"].is_string() {
        let mut nullable = first.clone();
        nullable["type"] = json!([first["type"], "null"]);
        *schema = nullable;
    }
}

/// Merges the objects of an `allOf`, where typify panics. A later part refines an earlier one.
fn inline_all_of(schema: &mut Value, definitions: &Definitions) {
    let Some(parts) = schema["allOf"].as_array() else {
        return;
    };
    let mut merged = json!({ "type": "object", "properties": {} });
    let mut required = BTreeSet::new();
    for part in parts {
        let part = resolve(part, definitions);
        let part = members(part).map_or_else(|| part.clone(), |m| widest_object(m, definitions));
        if part["type"] != "object" {
            return;
        }
        for (name, property) in properties(&part) {
            merged["properties"][name] = property.clone();
        }
        required.extend(strings(&part["required"]).into_iter().map(String::from));
    }
    merged["required"] = json!(required);
    *schema = merged;
}

/// One object that accepts what any of `members` accepts, or null unless they are all objects.
fn widest_object(members: &[Value], definitions: &Definitions) -> Value {
    let members: Vec<_> = members
        .iter()
        .map(|member| resolve(member, definitions))
        .collect();
    if members.iter().any(|member| member["type"] != "object") {
        return Value::Null;
    }
    let mut widest = json!({ "type": "object", "properties": {} });
    let mut required = BTreeSet::new();
    for (name, property) in members.iter().flat_map(|member| properties(member)) {
        let constants: Option<BTreeSet<_>> = members
            .iter()
            .map(|member| member["properties"][name]["const"].as_str())
            .collect();
        widest["properties"][name] = match constants {
            Some(values) if values.len() > 1 => json!({ "type": "string", "enum": values }),
            _ => property.clone(),
        };
        if members.iter().all(|member| is_required(member, name)) {
            required.insert(name);
        }
    }
    widest["required"] = json!(required);
    widest
}
