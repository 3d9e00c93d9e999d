//! The structure of a schema document: where its subschemas are, and what its references name.

use mcp_types::JsonObject;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use mcp_protocol::json;

pub(super) const DEFINITIONS: [&str; 2] = ["$defs", "definitions"];
/// Marks an optional property whose null differs from its absence, and so is published.
pub(super) const NULLABLE: &str = "x-mcp-nullable";
/// Marks an `anyOf` that only lists alternative constraints on one Rust type.
pub(super) const CONSTRAINT_UNION: &str = "x-mcp-constraint-union";
pub(super) const UNIONS: [&str; 2] = ["anyOf", "oneOf"];

/// Whether the keyword holds a schema or a list of them.
pub(super) fn holds_schemas(keyword: &str) -> bool {
    matches!(
        keyword,
        "additionalItems"
            | "additionalProperties"
            | "allOf"
            | "anyOf"
            | "contains"
            | "contentSchema"
            | "else"
            | "if"
            | "items"
            | "not"
            | "oneOf"
            | "prefixItems"
            | "propertyNames"
            | "then"
            | "unevaluatedItems"
            | "unevaluatedProperties"
    )
}

/// Whether the keyword holds schemas by name.
pub(super) fn names_schemas(keyword: &str) -> bool {
    matches!(
        keyword,
        "$defs"
            | "definitions"
            | "dependencies"
            | "dependentSchemas"
            | "patternProperties"
            | "properties"
    )
}

/// Whether the keyword is an annotation, which does not affect validation.
pub(super) fn is_annotation(keyword: &str) -> bool {
    keyword.starts_with("x-")
        || matches!(
            keyword,
            "$comment"
                | "default"
                | "deprecated"
                | "description"
                | "examples"
                | "readOnly"
                | "title"
                | "writeOnly"
        )
}

pub(super) fn is_schema(value: &Value) -> bool {
    value.is_object() || value.is_boolean()
}

/// A direct subschema.
pub(super) struct Child<'a> {
    pub(super) keyword: &'a str,
    /// Its name or index under the keyword.
    pub(super) name: Option<String>,
    pub(super) schema: &'a Value,
}

impl Child<'_> {
    pub(super) fn pointer(&self, parent: &str) -> String {
        let under = join(parent, self.keyword);
        self.name
            .as_ref()
            .map(|name| join(&under, name))
            .unwrap_or(under)
    }
}

pub(super) fn children(schema: &JsonObject) -> Vec<Child<'_>> {
    let mut children = Vec::new();
    for (keyword, value) in schema {
        let child = |name, schema| Child {
            keyword,
            name,
            schema,
        };
        match value {
            Value::Object(named) if names_schemas(keyword) => {
                children.extend(
                    named
                        .iter()
                        .map(|(name, schema)| child(Some(name.clone()), schema)),
                );
            }
            Value::Array(list) if holds_schemas(keyword) => {
                children.extend(
                    list.iter()
                        .enumerate()
                        .map(|(index, schema)| child(Some(index.to_string()), schema)),
                );
            }
            _ if holds_schemas(keyword) => children.push(child(None, value)),
            _ => {}
        }
    }
    children.retain(|child| is_schema(child.schema));
    children
}

/// The direct subschemas, each with its keyword.
pub(super) fn children_mut(schema: &mut JsonObject) -> Vec<(&str, &mut Value)> {
    let mut children = Vec::new();
    for (keyword, value) in schema {
        let child = |schema| (keyword.as_str(), schema);
        if names_schemas(keyword) {
            children.extend(
                value
                    .as_object_mut()
                    .into_iter()
                    .flat_map(|named| named.values_mut())
                    .map(child),
            );
        } else if holds_schemas(keyword) {
            match value {
                Value::Array(list) => children.extend(list.iter_mut().map(child)),
                single => children.push(child(single)),
            }
        }
    }
    children.retain(|(_, schema)| is_schema(schema));
    children
}

/// Extends a JSON pointer by one step.
pub(super) fn join(pointer: &str, step: &str) -> String {
    format!("{pointer}/{}", step.replace('~', "~0").replace('/', "~1"))
}

/// The JSON pointer of a reference such as `#` or `#/$defs/Node`.
pub(super) fn local_pointer(reference: &str) -> Option<String> {
    let pointer = percent_decode_str(reference.strip_prefix('#')?)
        .decode_utf8()
        .ok()?;
    (pointer.is_empty() || pointer.starts_with('/')).then(|| pointer.into_owned())
}

/// The JSON pointer of the schema's own `$ref`.
pub(super) fn target(schema: &JsonObject) -> Option<String> {
    local_pointer(schema.get("$ref")?.as_str()?)
}

/// A schema in its object form: `true` is `{}` and `false` is `{"not": {}}`.
pub(super) fn into_object(schema: Value) -> JsonObject {
    match schema {
        Value::Object(object) => object,
        Value::Bool(false) => json::collect_object([("not".into(), JsonObject::new().into())]),
        _ => JsonObject::new(),
    }
}

/// The object under `keyword`, made if there is none.
pub(super) fn object_entry<'a>(schema: &'a mut JsonObject, keyword: &str) -> &'a mut JsonObject {
    let entry = schema.entry(keyword).or_insert(Value::Null);
    if !entry.is_object() {
        *entry = JsonObject::new().into();
    }
    entry
        .as_object_mut()
        .expect("the entry was just made an object")
}

/// Removes a keyword and keeps the order of the rest, also under `preserve_order`.
pub(super) fn take(schema: &mut JsonObject, keyword: &str) -> Option<Value> {
    let value = schema.get_mut(keyword)?.take();
    schema.retain(|key, _| key != keyword);
    Some(value)
}

pub(super) fn list<'a>(schema: &'a JsonObject, keyword: &str) -> &'a [Value] {
    schema
        .get(keyword)
        .and_then(Value::as_array)
        .map_or(&[], Vec::as_slice)
}

pub(super) fn text<'a>(schema: &'a JsonObject, keyword: &str) -> Option<&'a str> {
    schema.get(keyword)?.as_str()
}

/// Whether `type` is or lists `name`.
pub(super) fn has_type(schema: &JsonObject, name: &str) -> bool {
    text(schema, "type") == Some(name) || list(schema, "type").iter().any(|kind| kind == name)
}

pub(super) fn requires(schema: &JsonObject, property: &str) -> bool {
    list(schema, "required").iter().any(|name| name == property)
}

/// Adds a paragraph to the description.
pub(super) fn describe(schema: &mut JsonObject, paragraph: &str) {
    if !paragraph.is_empty() {
        let before = text(schema, "description").map(|text| format!("{text}\n\n"));
        schema.insert(
            "description".into(),
            (before.unwrap_or_default() + paragraph).into(),
        );
    }
}

/// Adds the constraints of `other` to `target`, whose annotations take precedence.
pub(super) fn merge(target: &mut JsonObject, other: JsonObject) {
    let is_compatible =
        |(keyword, incoming): (&String, &Value)| match (target.get(keyword), incoming) {
            (None, _) => true,
            (Some(Value::Object(existing)), Value::Object(incoming)) if keyword == "properties" => {
                incoming
                    .iter()
                    .all(|(name, schema)| existing.get(name).is_none_or(|own| own == schema))
            }
            (Some(existing), _) => {
                existing == incoming || keyword == "required" || is_annotation(keyword)
            }
        };
    if !other.iter().all(is_compatible) {
        let mut all = list(target, "allOf").to_vec();
        all.push(other.into());
        target.insert("allOf".into(), all.into());
        return;
    }
    for (keyword, incoming) in other {
        match (target.get_mut(&keyword), incoming) {
            (None, incoming) => drop(target.insert(keyword, incoming)),
            (Some(Value::Object(existing)), Value::Object(incoming)) if keyword == "properties" => {
                existing.extend(incoming)
            }
            (Some(Value::Array(existing)), Value::Array(mut incoming)) if keyword == "required" => {
                incoming.retain(|name| !existing.contains(name));
                existing.extend(incoming);
            }
            _ => {}
        }
    }
}
