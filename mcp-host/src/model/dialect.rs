//! Conversion of older JSON Schema dialects to 2020-12, and validation of the result.
//!
//! A model API rejects a whole request if one tool's schema is not valid 2020-12, whichever dialect
//! its `$schema` names. Each older form is recognized by its syntax, which 2020-12 either forbids or
//! ignores, so the conversion does not depend on `$schema`.

use std::collections::{HashMap, HashSet};

use mcp_sdk::types::JsonObject;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use serde_json::{Value, json};

use super::loss::{LossReporter, join_pointer};

const TYPE_NAMES: [&str; 7] = [
    "array", "boolean", "integer", "null", "number", "object", "string",
];

/// The ASCII characters that a URI fragment cannot contain.
const FRAGMENT_ESCAPES: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'%')
    .add(b'<')
    .add(b'>')
    .add(b'[')
    .add(b'\\')
    .add(b']')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

/// The value that the 2020-12 meta-schema requires of a keyword.
#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    Schema,
    SchemaList,
    SchemaMap,
    Types,
    Names,
    NamesMap,
    Anchor,
    String,
    Boolean,
    Array,
    Number,
    PositiveNumber,
    Count,
    Any,
}

impl Syntax {
    fn from_keyword(keyword: &str) -> Self {
        match keyword {
            "additionalProperties"
            | "contains"
            | "contentSchema"
            | "else"
            | "if"
            | "items"
            | "not"
            | "propertyNames"
            | "then"
            | "unevaluatedItems"
            | "unevaluatedProperties" => Self::Schema,
            "allOf" | "anyOf" | "oneOf" | "prefixItems" => Self::SchemaList,
            "$defs" | "definitions" | "dependencies" | "dependentSchemas" | "patternProperties"
            | "properties" => Self::SchemaMap,
            "type" => Self::Types,
            "required" => Self::Names,
            "dependentRequired" => Self::NamesMap,
            "$anchor" | "$dynamicAnchor" => Self::Anchor,
            "$comment" | "$dynamicRef" | "$id" | "$ref" | "contentEncoding"
            | "contentMediaType" | "description" | "format" | "pattern" | "title" => Self::String,
            "deprecated" | "readOnly" | "uniqueItems" | "writeOnly" => Self::Boolean,
            "enum" | "examples" => Self::Array,
            "exclusiveMaximum" | "exclusiveMinimum" | "maximum" | "minimum" => Self::Number,
            "multipleOf" => Self::PositiveNumber,
            "maxContains" | "maxItems" | "maxLength" | "maxProperties" | "minContains"
            | "minItems" | "minLength" | "minProperties" => Self::Count,
            _ => Self::Any,
        }
    }

    /// Describes the expected value if `value` does not have this syntax.
    fn find_mismatch(self, value: &Value) -> Option<&'static str> {
        let is_schema = |value: &Value| value.is_object() || value.is_boolean();
        let is_type = |value: &Value| TYPE_NAMES.iter().any(|name| value == name);
        let is_list = |is_item: &dyn Fn(&Value) -> bool| {
            value
                .as_array()
                .is_some_and(|items| !items.is_empty() && items.iter().all(is_item))
        };
        let is_map = |is_entry: &dyn Fn(&Value) -> bool| {
            value
                .as_object()
                .is_some_and(|entries| entries.values().all(is_entry))
        };
        let is_names = |value: &Value| {
            value
                .as_array()
                .is_some_and(|names| names.iter().all(Value::is_string))
        };
        let (is_valid, expected) = match self {
            Self::Schema => (is_schema(value), "a schema"),
            Self::SchemaList => (is_list(&is_schema), "a non-empty array of schemas"),
            Self::SchemaMap => (is_map(&is_schema), "an object of schemas"),
            Self::Types => (
                is_type(value) || is_list(&is_type),
                "a JSON Schema type name, or an array of them",
            ),
            Self::Names => (is_names(value), "an array of strings"),
            Self::NamesMap => (is_map(&is_names), "an object of string arrays"),
            Self::Anchor => (value.as_str().is_some_and(is_anchor), "an anchor name"),
            Self::String => (value.is_string(), "a string"),
            Self::Boolean => (value.is_boolean(), "a boolean"),
            Self::Array => (value.is_array(), "an array"),
            Self::Number => (value.is_number(), "a number"),
            Self::PositiveNumber => (
                value.as_f64().is_some_and(|number| number > 0.0),
                "a positive number",
            ),
            Self::Count => (
                value
                    .as_f64()
                    .is_some_and(|number| number >= 0.0 && number.fract() == 0.0),
                "a non-negative integer",
            ),
            Self::Any => return None,
        };
        (!is_valid).then_some(expected)
    }
}

fn is_anchor(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
}

/// Calls `visit` with `schema` and its JSON pointer, and then with each subschema of the result.
pub(super) fn visit_schemas(
    schema: &mut JsonObject,
    pointer: &str,
    visit: &mut dyn FnMut(&mut JsonObject, &str),
) {
    visit(schema, pointer);
    for (keyword, value) in schema {
        let child_pointer = |key: &str| join_pointer(&join_pointer(pointer, keyword), key);
        match (Syntax::from_keyword(keyword), value) {
            (Syntax::Schema, Value::Object(child)) => {
                visit_schemas(child, &join_pointer(pointer, keyword), visit);
            }
            (Syntax::SchemaList, Value::Array(children)) => {
                for (index, child) in children.iter_mut().enumerate() {
                    if let Value::Object(child) = child {
                        visit_schemas(child, &child_pointer(&index.to_string()), visit);
                    }
                }
            }
            (Syntax::SchemaMap, Value::Object(children)) => {
                for (name, child) in children {
                    if let Value::Object(child) = child {
                        visit_schemas(child, &child_pointer(name), visit);
                    }
                }
            }
            _ => {}
        }
    }
}

/// The members that were moved within a schema, so that each `$ref` can follow them. A key is the
/// member's pointer after its ancestors have moved, and its value is the member's new pointer.
pub(super) type Moves = HashMap<String, String>;

/// Rewrites the forms of drafts 3 to 2019-09 as their 2020-12 equivalents.
pub(super) fn convert_to_2020_12(schema: &mut JsonObject) {
    let mut moves = Moves::new();
    visit_schemas(schema, "", &mut |schema, pointer| {
        normalize_values(schema);
        move_subschemas(schema, pointer, &mut moves);
        convert_bounds(schema);
        convert_required(schema);
        convert_identifiers(schema);
    });
    rewrite_references(schema, &moves);
}

/// Repairs serializers' artifacts that have one interpretation.
fn normalize_values(schema: &mut JsonObject) {
    schema.retain(
        |keyword, value| match (Syntax::from_keyword(keyword), &mut *value) {
            (Syntax::Any, _) => true,
            (_, Value::Null) => false,
            // PHP serializes an empty object as `[]`.
            (Syntax::SchemaMap, Value::Array(items)) if items.is_empty() => {
                *value = json!({});
                true
            }
            (Syntax::Types | Syntax::Names, Value::Array(names)) => {
                remove_duplicates(names);
                true
            }
            _ => true,
        },
    );
    if let Some(example) = schema.get_mut("examples").filter(|value| !value.is_array()) {
        *example = json!([example.take()]);
    }
}

fn remove_duplicates(names: &mut Vec<Value>) {
    let mut seen = HashSet::new();
    names.retain(|name| seen.insert(name.clone()));
}

fn move_subschemas(schema: &mut JsonObject, pointer: &str, moves: &mut Moves) {
    let mut rename = |schema: &mut JsonObject, from: &str, to: &str| {
        if !schema.contains_key(to)
            && let Some(value) = schema.remove(from)
        {
            schema.insert(to.to_owned(), value);
            moves.insert(join_pointer(pointer, from), join_pointer(pointer, to));
        }
    };
    if schema.get("items").is_some_and(Value::is_array) {
        rename(schema, "items", "prefixItems");
        rename(schema, "additionalItems", "items");
    }
    // Without a tuple, `additionalItems` has no effect in any dialect.
    schema.remove("additionalItems");
    if schema
        .get("prefixItems")
        .is_some_and(|items| *items == json!([]))
    {
        schema.remove("prefixItems");
    }
    rename(schema, "definitions", "$defs");

    if let Some(Value::Object(dependencies)) = schema.get_mut("dependencies") {
        let (mut required, subschemas): (JsonObject, JsonObject) = std::mem::take(dependencies)
            .into_iter()
            .partition(|(_, dependency)| dependency.is_array());
        required
            .values_mut()
            .filter_map(Value::as_array_mut)
            .for_each(remove_duplicates);
        if subschemas.is_empty() {
            schema.remove("dependencies");
        } else {
            *dependencies = subschemas;
            rename(schema, "dependencies", "dependentSchemas");
        }
        if !required.is_empty() {
            schema.entry("dependentRequired").or_insert(required.into());
        }
    }
}

/// In draft 4, `exclusiveMinimum` is a boolean that modifies `minimum`.
fn convert_bounds(schema: &mut JsonObject) {
    for (exclusive, inclusive) in [
        ("exclusiveMinimum", "minimum"),
        ("exclusiveMaximum", "maximum"),
    ] {
        if schema.get(exclusive).is_some_and(Value::is_boolean)
            && schema.remove(exclusive) == Some(Value::Bool(true))
            && let Some(bound) = schema.remove(inclusive)
        {
            schema.insert(exclusive.to_owned(), bound);
        }
    }
}

/// In draft 3, `required` is a boolean in the property's own schema.
fn convert_required(schema: &mut JsonObject) {
    // The parent has already converted this schema's own flag, if it is a property.
    if schema.get("required").is_some_and(Value::is_boolean) {
        schema.remove("required");
    }
    let properties = schema
        .get("properties")
        .and_then(Value::as_object)
        .into_iter()
        .flatten();
    let required = properties.filter(|(_, property)| property["required"] == true);
    let required = Vec::from_iter(required.map(|(name, _)| json!(name)));
    if !required.is_empty()
        && let Value::Array(names) = schema.entry("required").or_insert(json!([]))
    {
        names.extend(required);
        remove_duplicates(names);
    }
}

/// Before 2019-09, an identifier with a fragment declares an anchor.
fn convert_identifiers(schema: &mut JsonObject) {
    for keyword in ["$schema", "$vocabulary", "$recursiveAnchor"] {
        schema.remove(keyword);
    }
    if let Some(reference) = schema.remove("$recursiveRef") {
        schema.entry("$ref").or_insert(reference);
    }
    let draft_4_id = schema.remove("id").filter(Value::is_string);
    let id = schema.get("$id").cloned().or(draft_4_id);
    let Some(id) = id.as_ref().and_then(Value::as_str) else {
        return;
    };
    let (base, fragment) = id.split_once('#').unwrap_or((id, ""));
    match base {
        "" => schema.remove("$id"),
        _ => schema.insert("$id".to_owned(), base.into()),
    };
    if is_anchor(fragment) {
        schema.entry("$anchor").or_insert(fragment.into());
    }
}

/// The JSON pointer of a `$ref` that points into its own document.
fn parse_reference(schema: &JsonObject) -> Option<String> {
    let fragment = schema.get("$ref")?.as_str()?.strip_prefix('#')?;
    fragment.starts_with('/').then(|| {
        percent_decode_str(fragment)
            .decode_utf8_lossy()
            .into_owned()
    })
}

/// Updates each `$ref` whose target is in a member that has moved.
pub(super) fn rewrite_references(schema: &mut JsonObject, moves: &Moves) {
    let Some(max_pointer_length) = moves.keys().map(String::len).max() else {
        return;
    };
    visit_schemas(schema, "", &mut |schema, _| {
        let Some(old_pointer) = parse_reference(schema) else {
            return;
        };
        let mut new_pointer = String::new();
        for segment in old_pointer.split('/').skip(1) {
            new_pointer.extend(["/", segment]);
            if new_pointer.len() <= max_pointer_length
                && let Some(moved) = moves.get(&new_pointer)
            {
                new_pointer.clone_from(moved);
            }
        }
        if new_pointer != old_pointer {
            let fragment = utf8_percent_encode(&new_pointer, FRAGMENT_ESCAPES);
            schema.insert("$ref".to_owned(), format!("#{fragment}").into());
        }
    });
}

/// Removes and reports each `$ref` whose pointer has no target, so that the value is unconstrained.
pub(super) fn remove_dangling_references(
    schema: &mut JsonObject,
    root_pointer: &str,
    reporter: &mut LossReporter<'_>,
) {
    let document = Value::Object(schema.clone());
    visit_schemas(schema, root_pointer, &mut |schema, pointer| {
        if parse_reference(schema).is_some_and(|target| document.pointer(&target).is_none()) {
            schema.remove("$ref");
            reporter.report(
                &join_pointer(pointer, "$ref"),
                "`$ref` is omitted: its target does not exist",
            );
        }
    });
}

/// A keyword whose value the 2020-12 meta-schema rejects.
pub(super) struct InvalidKeyword {
    pub(super) pointer: String,
    pub(super) reason: String,
}

/// Validates a schema that [`convert_to_2020_12`] has converted against the meta-schema.
pub(super) fn validate(schema: &mut JsonObject, root_pointer: &str) -> Result<(), InvalidKeyword> {
    let mut first_error = None;
    visit_schemas(schema, root_pointer, &mut |schema, pointer| {
        for (keyword, value) in schema {
            if let Some(expected) = Syntax::from_keyword(keyword).find_mismatch(value) {
                first_error.get_or_insert_with(|| InvalidKeyword {
                    pointer: join_pointer(pointer, keyword),
                    reason: format!(
                        "`{keyword}` must be {expected}, but is {:.80}",
                        value.to_string()
                    ),
                });
            }
        }
    });
    first_error.map_or(Ok(()), Err)
}
