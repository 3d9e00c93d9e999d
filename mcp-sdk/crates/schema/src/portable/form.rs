//! The schemas of elicitation forms: flat objects of text, numbers, booleans and choices.

use mcp_types::JsonObject;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::inline::inline;
use super::rewrite::{
    Choice, choices, collapse, move_format_to_description, shorten_f32_values, strip_null,
};
use super::root;
use crate::error::SchemaError;
use crate::tree;
use crate::type_schema::{Generate, InputType, generate_document};

const FORMATS: [&str; 4] = ["email", "uri", "date", "date-time"];

/// Derives the `requestedSchema` of a type.
pub fn derive_form(generate: Generate) -> Result<JsonObject, SchemaError> {
    let mut schema = inline(generate_document(generate, SchemaSettings::draft2020_12()));
    if !root::flatten(&mut schema) {
        return Err(SchemaError::new(
            "a form must be a struct with named fields; wrap the value in one",
        ));
    }
    let mut fields = JsonObject::new();
    for (name, property) in std::mem::take(tree::object_entry(&mut schema, "properties")) {
        let field = field(tree::into_object(property)).ok_or_else(|| {
            SchemaError::new(format!(
                "a form cannot hold the field `{name}`; use a string, a number, a boolean, an enum \
                 of unit variants or a list of such an enum"
            ))
        })?;
        fields.insert(name, field.into());
    }
    let is_map = |keyword| schema.get(keyword).is_some_and(|rest| *rest != false);
    if fields.is_empty() && (is_map("additionalProperties") || is_map("patternProperties")) {
        return Err(SchemaError::new(
            "a form cannot hold a map; use a struct with named fields",
        ));
    }
    let mut form = tree::into_object(json!({"type": "object", "properties": fields}));
    form.extend(tree::take(&mut schema, "required").map(|names| ("required".into(), names)));
    Ok(form)
}

/// Serializes `form` with its fields in declaration order, which a `JsonObject` does not keep.
///
/// serde has no field list for a struct with flattened fields, so its required fields come first.
pub fn serialize_form(input: InputType, form: &JsonObject) -> String {
    let required = tree::list(form, "required")
        .iter()
        .filter_map(Value::as_str);
    let order = Vec::from_iter(input.get_field_names().iter().copied().chain(required));
    let properties = form.get("properties").and_then(Value::as_object);
    let mut fields = Vec::from_iter(properties.into_iter().flatten());
    fields.sort_by_key(|(name, _)| {
        order
            .iter()
            .position(|other| other == name)
            .unwrap_or(usize::MAX)
    });
    let format_member = |(key, value): (&String, &Value)| format!("{}:{value}", json!(key));
    let fields = Vec::from_iter(fields.into_iter().map(format_member)).join(",");
    let mut members = vec![format!(r#""properties":{{{fields}}}"#)];
    members.extend(
        form.iter()
            .filter(|(key, _)| *key != "properties")
            .map(format_member),
    );
    format!("{{{}}}", members.join(","))
}

fn field(mut schema: JsonObject) -> Option<JsonObject> {
    strip_null(&mut schema);
    shorten_f32_values(&mut schema);
    move_format_to_description(&mut schema);
    if !tree::text(&schema, "format").is_some_and(|format| FORMATS.contains(&format)) {
        tree::take(&mut schema, "format");
    }
    if tree::has_type(&schema, "array") {
        let mut items = tree::into_object(tree::take(&mut schema, "items")?);
        strip_null(&mut items);
        tree::take(&mut items, "description");
        select(&mut items, "anyOf").then_some(())?;
        tree::describe(
            &mut schema,
            tree::text(&items, "description").unwrap_or_default(),
        );
        let items = match items.get("anyOf") {
            Some(titled) => json!({"anyOf": titled}),
            None => json!({"type": "string", "enum": items.get("enum")}),
        };
        schema.insert("items".into(), items);
        tree::take(&mut schema, "uniqueItems");
        return Some(schema);
    }
    let is_plain = |schema: &JsonObject| {
        matches!(
            tree::text(schema, "type"),
            Some("string" | "number" | "integer" | "boolean")
        ) && !tree::UNIONS.iter().any(|union| schema.contains_key(*union))
    };
    (select(&mut schema, "oneOf") || is_plain(&schema)).then_some(schema)
}

/// Writes a choice among strings as `enum`, or under `union` if it has titles. Returns whether the
/// schema is such a choice.
fn select(schema: &mut JsonObject, union: &str) -> bool {
    if let Some(mut choices) = choices(schema) {
        let titled = choices.iter().any(|choice| choice.title.is_some());
        let option = |Choice { value, title, .. }: &mut Choice| json!({"const": value, "title": title.take().unwrap_or_else(|| value.clone())});
        let options: Vec<Value> = choices.iter_mut().map(option).collect();
        collapse(schema, &choices);
        if titled {
            tree::take(schema, "enum");
            schema.insert(union.into(), options.into());
        }
        return true;
    }
    if schema.get("const").is_some_and(Value::is_string) {
        let only = tree::take(schema, "const");
        schema.insert("enum".into(), json!([only]));
    }
    let values = tree::list(schema, "enum");
    let is_choice = !values.is_empty() && values.iter().all(Value::is_string);
    if is_choice {
        schema.insert("type".into(), "string".into());
    }
    is_choice
}

/// A form in the terms of 2025-06-18, which has `enumNames` for titles, defaults only on booleans,
/// and no multiple choice. An optional multiple choice is omitted.
pub fn downgrade_form(form: &JsonObject) -> Result<JsonObject, SchemaError> {
    let mut downgraded = form.clone();
    let fields = tree::object_entry(&mut downgraded, "properties");
    for (name, field) in std::mem::take(fields) {
        let mut field = tree::into_object(field);
        if tree::has_type(&field, "array") {
            if !tree::requires(form, &name) {
                continue;
            }
            return Err(SchemaError::new(format!(
                "the client's revision, 2025-06-18, has no multiple choice for the field `{name}`; \
                 make the field optional, or ask with one boolean for each choice"
            )));
        }
        if let Some(choices) = choices(&field) {
            field.retain(|keyword, _| !tree::UNIONS.contains(&keyword.as_str()));
            let values = choices.iter().map(|choice| &*choice.value);
            let names = choices
                .iter()
                .map(|choice| choice.title.as_deref().unwrap_or(&choice.value));
            field.insert("enum".into(), values.collect());
            field.insert("enumNames".into(), names.collect());
        }
        if !tree::has_type(&field, "boolean")
            && let Some(default) = tree::take(&mut field, "default")
        {
            tree::describe(&mut field, &format!("Default: {default}"));
        }
        fields.insert(name, field.into());
    }
    Ok(downgraded)
}
