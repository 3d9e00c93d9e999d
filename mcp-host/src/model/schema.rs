//! A tool's input schema, in the form that each API accepts.
//!
//! Every API accepts JSON Schema 2020-12 with a few restrictions, so a valid schema changes only
//! where it violates one.

use std::collections::HashMap;

use mcp_sdk::schema::Portable;
use mcp_sdk::schemars::Schema;
use mcp_sdk::schemars::transform::Transform;
use mcp_sdk::types::JsonObject;
use serde_json::{Value, json};

use super::dialect::{self, InvalidKeyword, Moves};
use super::format::Format;
use super::loss::{LossReporter, join_pointer};
use crate::names;

const ROOT_POINTER: &str = "/inputSchema";

/// Root keywords that are merged into the root's `properties`, because the APIs reject them there.
const MERGED_ROOT_KEYWORDS: [&str; 4] = ["anyOf", "oneOf", "allOf", "$ref"];
/// Root keywords that the APIs reject and that cannot be merged.
const REMOVED_ROOT_KEYWORDS: [&str; 3] = ["not", "enum", "const"];

pub(super) struct ConvertedSchema {
    pub(super) schema: JsonObject,
    /// The original name of each renamed argument, by the name that the model sees.
    pub(super) original_argument_names: HashMap<String, String>,
}

pub(super) fn convert_schema(
    format: Format,
    input_schema: &JsonObject,
    reporter: &mut LossReporter<'_>,
) -> Result<ConvertedSchema, InvalidKeyword> {
    let mut schema = input_schema.clone();
    dialect::convert_to_2020_12(&mut schema);
    dialect::validate(&mut schema, ROOT_POINTER)?;
    let mut schema = flatten_root(schema, reporter);
    dialect::remove_dangling_references(&mut schema, ROOT_POINTER, reporter);
    let mut original_argument_names = HashMap::new();
    match format {
        Format::Anthropic => original_argument_names = rename_arguments(&mut schema, reporter),
        Format::OpenAiChat | Format::OpenAiResponses => add_missing_items(&mut schema),
        Format::Gemini => {}
    }
    Ok(ConvertedSchema {
        schema,
        original_argument_names,
    })
}

/// Converts the root to one object schema with `properties`.
fn flatten_root(mut schema: JsonObject, reporter: &mut LossReporter<'_>) -> JsonObject {
    let merged_keywords = Vec::from_iter(
        MERGED_ROOT_KEYWORDS
            .into_iter()
            .filter(|keyword| schema.contains_key(*keyword)),
    );
    if !merged_keywords.is_empty() {
        let mut flattened = Schema::from(schema);
        Portable::input().transform(&mut flattened);
        schema = std::mem::take(flattened.ensure_object());
    }
    for keyword in MERGED_ROOT_KEYWORDS
        .into_iter()
        .chain(REMOVED_ROOT_KEYWORDS)
    {
        let pointer = join_pointer(ROOT_POINTER, keyword);
        if schema.remove(keyword).is_some() {
            reporter.report(
                &pointer,
                format!("`{keyword}` is omitted: the API rejects it at the root"),
            );
        } else if keyword != "$ref" && merged_keywords.contains(&keyword) {
            reporter.report(
                &pointer,
                format!("`{keyword}` is merged into one object: the API rejects it at the root"),
            );
        }
    }
    schema.insert("type".into(), "object".into());
    schema.entry("properties").or_insert(json!({}));
    schema
}

/// Renames the arguments whose names Anthropic rejects. Returns the original names by the new ones.
fn rename_arguments(
    schema: &mut JsonObject,
    reporter: &mut LossReporter<'_>,
) -> HashMap<String, String> {
    let (mut new_names, mut moves) = (HashMap::new(), Moves::new());
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        for (name, property) in std::mem::take(properties) {
            if names::is_valid(&name, ".-") {
                properties.insert(name, property);
                continue;
            }
            let (new_name, pointer) = (
                names::sanitize(&name, ".-"),
                join_pointer("/properties", &name),
            );
            reporter.report(
                &format!("{ROOT_POINTER}{pointer}"),
                format!("the argument is renamed to `{new_name}`"),
            );
            moves.insert(pointer, join_pointer("/properties", &new_name));
            properties.insert(new_name.clone(), property);
            new_names.insert(name, new_name);
        }
    }
    let rename_all = |names: &mut Value| {
        for name in names.as_array_mut().into_iter().flatten() {
            if let Some(new_name) = name.as_str().and_then(|name| new_names.get(name)) {
                *name = new_name.as_str().into();
            }
        }
    };
    schema.get_mut("required").into_iter().for_each(rename_all);
    if let Some(Value::Object(dependencies)) = schema.get_mut("dependentRequired") {
        for (name, mut required) in std::mem::take(dependencies) {
            rename_all(&mut required);
            dependencies.insert(new_names.get(&name).cloned().unwrap_or(name), required);
        }
    }
    dialect::rewrite_references(schema, &moves);
    new_names
        .into_iter()
        .map(|(name, new_name)| (new_name, name))
        .collect()
}

/// OpenAI rejects an array schema without `items`.
fn add_missing_items(schema: &mut JsonObject) {
    dialect::visit_schemas(schema, "", &mut |schema, _| {
        let is_array = match schema.get("type") {
            Some(Value::Array(types)) => types.iter().any(|name| name == "array"),
            name => name.is_some_and(|name| name == "array"),
        };
        if is_array {
            schema.entry("items").or_insert(json!({}));
        }
    });
}
