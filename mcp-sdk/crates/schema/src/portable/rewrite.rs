//! The rewrite of a schema into the subset that hosts accept.

use mcp_types::JsonObject;
use schemars::Schema;
use schemars::transform::Transform;
use serde_json::{Value, json};

use super::inline::inline;
use super::root;
use crate::validate::format::describe_rust_format;
use crate::{number, tree};
use mcp_protocol::json;

/// A schemars transform that rewrites a root schema into forms that MCP hosts accept.
///
/// Both variants inline every definition that is not recursive, write `true` as `{}`, drop Rust's
/// numeric formats and turn an enum of documented unit variants into a plain `enum`. The server
/// applies the transform by itself; it is public for schemas that you publish some other way.
///
/// ```
/// # mod mcp_sdk { pub use mcp_schema as schema; pub use {mcp_types as types, serde_json, schemars}; }
/// use mcp_sdk::schema::Portable;
/// use schemars::{JsonSchema, generate::SchemaSettings};
///
/// #[derive(JsonSchema)]
/// struct Search {
///     limit: Option<u32>,
/// }
///
/// let settings = SchemaSettings::draft2020_12().with_transform(Portable::input());
/// let schema = settings.into_generator().into_root_schema_for::<Search>();
/// assert_eq!(
///     schema.to_value(),
///     serde_json::json!({
///         "type": "object",
///         "properties": {"limit": {"type": "integer", "minimum": 0}},
///     }),
/// );
/// ```
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Portable {
    input: bool,
}

impl Portable {
    /// For arguments. An optional property is omitted rather than null, `type` is never a list,
    /// and a root that describes objects is one plain object, with no union.
    pub const fn input() -> Self {
        Self { input: true }
    }

    /// For results. Null stays wherever it is sent, and the root keeps its shape.
    pub const fn output() -> Self {
        Self { input: false }
    }

    pub(crate) fn apply(self, schema: JsonObject) -> JsonObject {
        let mut schema = inline(schema);
        schema.retain(|keyword, _| keyword != "$schema" && keyword != "title");
        if self.input && root::flatten(&mut schema) {
            tree::take(&mut schema, "description");
            // Flattening may have used up a definition.
            schema = inline(schema);
        }
        self.rewrite(&mut schema);
        schema
    }

    fn rewrite(self, schema: &mut JsonObject) {
        unwrap_single(schema);
        if let Some(choices) = choices(schema) {
            collapse(schema, &choices);
        }
        shorten_f32_values(schema);
        // `duration` is a standard format, but jiff also writes signs and fractions, which it forbids.
        if !(self.input && tree::text(schema, "format") == Some("duration")) {
            move_format_to_description(schema);
        }
        tree::take(schema, tree::NULLABLE);
        if has_rust_format(schema) {
            tree::take(schema, "format");
        }
        if self.input {
            split_types(schema);
            if tree::has_type(schema, "array") {
                schema.entry("items").or_insert(json!({}));
            }
            let required = tree::list(schema, "required").to_vec();
            let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
            for (name, property) in properties.into_iter().flatten() {
                if let Value::Object(property) = property
                    && !required.iter().any(|required| required == name)
                    && !property.contains_key(tree::NULLABLE)
                {
                    strip_null(property);
                }
            }
        }
        for (keyword, child) in tree::children_mut(schema) {
            if !is_closing_keyword(keyword, child) {
                let mut object = tree::into_object(child.take());
                self.rewrite(&mut object);
                *child = object.into();
            }
        }
        // Rewritten branches can be choices where the originals were not.
        if let Some(choices) = choices(schema) {
            collapse(schema, &choices);
        }
    }
}

impl Transform for Portable {
    fn transform(&mut self, schema: &mut Schema) {
        *schema = self
            .apply(tree::into_object(std::mem::take(schema).to_value()))
            .into();
    }
}

/// The one boolean schema that every host knows.
pub(crate) fn is_closing_keyword(keyword: &str, schema: &Value) -> bool {
    *schema == false && matches!(keyword, "additionalProperties" | "unevaluatedProperties")
}

pub(crate) fn has_rust_format(schema: &JsonObject) -> bool {
    (tree::has_type(schema, "integer") || tree::has_type(schema, "number"))
        && tree::text(schema, "format").is_some_and(|format| {
            matches!(format, "float" | "double") || number::get_integer_range(format).is_some()
        })
}

/// Replaces a format that clients do not know with a sentence in the description.
pub(crate) fn move_format_to_description(schema: &mut JsonObject) {
    if let Some(description) = tree::text(schema, "format").and_then(describe_rust_format) {
        tree::take(schema, "format");
        tree::describe(schema, &format!("Format: {description}."));
    }
}

/// Writes each `f32` in the schema's own keywords in its shortest form. schemars widens them to
/// `f64`, which turns 0.3 into 0.30000001192092896.
pub(crate) fn shorten_f32_values(schema: &mut JsonObject) {
    for keyword in [
        "default",
        "const",
        "minimum",
        "maximum",
        "exclusiveMinimum",
        "exclusiveMaximum",
        "multipleOf",
        "enum",
        "examples",
    ] {
        if let Some(mut value) = schema.get_mut(keyword).map(Value::take) {
            match (&mut value, keyword) {
                (Value::Array(values), "enum" | "examples") => values
                    .iter_mut()
                    .for_each(|value| shorten_f32(value, schema)),
                (value, _) => shorten_f32(value, schema),
            }
            schema.insert(keyword.into(), value);
        }
    }
}

/// Shortens the numbers in `value` that `schema` describes as `f32`.
fn shorten_f32(value: &mut Value, schema: &JsonObject) {
    if tree::text(schema, "format") == Some("float")
        && value.is_f64()
        && let Some(number) = value
            .as_f64()
            .filter(|number| f64::from(*number as f32) == *number)
        && let Ok(shortest) = (number as f32).to_string().parse::<f64>()
    {
        *value = shortest.into();
    }
    for child in tree::children(schema) {
        let Value::Object(subschema) = child.schema else {
            continue;
        };
        let name = child.name.as_deref().unwrap_or_default();
        let values = match (child.keyword, &mut *value) {
            ("allOf" | "anyOf" | "oneOf", value) => vec![value],
            ("properties", Value::Object(members)) => Vec::from_iter(members.get_mut(name)),
            ("additionalProperties" | "patternProperties", Value::Object(members)) => {
                members.values_mut().collect()
            }
            ("prefixItems", Value::Array(items)) => Vec::from_iter(
                name.parse()
                    .ok()
                    .and_then(|index: usize| items.get_mut(index)),
            ),
            ("items", Value::Array(items)) => items.iter_mut().collect(),
            _ => continue,
        };
        values
            .into_iter()
            .for_each(|value| shorten_f32(value, subschema));
    }
}

fn is_null(schema: &Value) -> bool {
    schema.get("type").is_some_and(|kind| kind == "null")
}

/// Whether a union has a null branch beside others.
pub(crate) fn has_null_branch(schema: &JsonObject, union: &str) -> bool {
    let branches = tree::list(schema, union);
    branches.iter().any(is_null) && !branches.iter().all(is_null)
}

/// Removes null from what a schema accepts, unless it accepts nothing else.
pub(crate) fn strip_null(schema: &mut JsonObject) {
    unwrap_single(schema);
    for union in tree::UNIONS {
        let has_null = has_null_branch(schema, union);
        if let Some(Value::Array(branches)) = schema.get_mut(union) {
            branches.retain(|branch| !(has_null && is_null(branch)));
            branches
                .iter_mut()
                .filter_map(Value::as_object_mut)
                .for_each(strip_null);
        }
    }
    for (keyword, null) in [("type", json!("null")), ("enum", Value::Null)] {
        if let Some(Value::Array(options)) = schema.get_mut(keyword)
            && options.iter().any(|option| *option != null)
        {
            options.retain(|option| *option != null);
        }
    }
    if schema.get("default") == Some(&Value::Null) {
        tree::take(schema, "default");
    }
    if unwrap_single(schema) {
        strip_null(schema);
    }
}

/// Replaces lists of one type or one subschema with their member. Returns whether it merged one.
pub(crate) fn unwrap_single(schema: &mut JsonObject) -> bool {
    let mut merged = false;
    while let Some(keyword) = ["anyOf", "oneOf"]
        .into_iter()
        .find(|union| tree::list(schema, union).len() == 1)
    {
        if let Some(Value::Array(mut branches)) = tree::take(schema, keyword) {
            tree::merge(schema, tree::into_object(branches.remove(0)));
            merged = true;
        }
    }
    if let [only] = tree::list(schema, "type") {
        schema.insert("type".into(), only.clone());
    }
    merged
}

/// Writes `"type": [a, b]` as a union, with each keyword in the branch that it applies to.
fn split_types(schema: &mut JsonObject) {
    let Some(Value::Array(types)) = schema.get("type").cloned() else {
        return;
    };
    tree::take(schema, "type");
    let applies = |keyword: &str, kind: &Value| {
        let kinds: &[&str] = match keyword {
            "items" | "prefixItems" | "minItems" | "maxItems" | "uniqueItems" => &["array"],
            "properties" | "patternProperties" | "additionalProperties" | "required" => &["object"],
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => {
                &["integer", "number"]
            }
            "minLength" | "maxLength" | "pattern" => &["string"],
            "format" => &["string", "integer", "number"],
            _ => &[],
        };
        kinds.iter().any(|name| kind == name)
    };
    let branch = |kind: &Value| {
        let own = schema.iter().filter(|(keyword, _)| applies(keyword, kind));
        let own = own.map(|(keyword, value)| (keyword.clone(), value.clone()));
        let kind = std::iter::once(("type".to_owned(), kind.clone()));
        Value::Object(json::collect_object(kind.chain(own)))
    };
    let branches: Vec<Value> = types.iter().map(branch).collect();
    schema.retain(|keyword, _| !types.iter().any(|kind| applies(keyword, kind)));
    if !branches.is_empty() {
        tree::merge(schema, tree::into_object(json!({"anyOf": branches})));
    }
}

/// One value of an enum.
pub(crate) struct Choice {
    pub value: String,
    pub title: Option<String>,
    pub description: Option<String>,
}

/// The values of a union whose branches are all fixed strings.
pub(crate) fn choices(schema: &JsonObject) -> Option<Vec<Choice>> {
    let branches = match tree::UNIONS.map(|union| tree::list(schema, union)) {
        [[], []] => return None,
        [branches, []] | [[], branches] => branches,
        _ => return None,
    };
    if schema.contains_key("enum") || schema.get("type").is_some_and(|kind| kind != "string") {
        return None;
    }
    let mut choices = Vec::new();
    for branch in branches {
        let branch = branch.as_object()?;
        let plain = |keyword: &String| {
            matches!(&**keyword, "type" | "const" | "enum") || tree::is_annotation(keyword)
        };
        let values = branch
            .get("const")
            .map_or(tree::list(branch, "enum"), std::slice::from_ref);
        if values.is_empty() || !branch.keys().all(plain) {
            return None;
        }
        for value in values {
            choices.push(Choice {
                value: value.as_str()?.into(),
                title: tree::text(branch, "title").map(String::from),
                description: tree::text(branch, "description").map(String::from),
            });
        }
    }
    Some(choices)
}

/// Replaces the union with `enum`, and moves its branches' documentation into the description.
pub(crate) fn collapse(schema: &mut JsonObject, choices: &[Choice]) {
    schema.retain(|keyword, _| !tree::UNIONS.contains(&keyword.as_str()));
    let (mut values, mut lines) = (Vec::new(), Vec::new());
    for Choice {
        value,
        title,
        description,
    } in choices
    {
        if !values.contains(&value.as_str()) {
            values.push(value);
        }
        let sentences: Vec<&str> = [title, description]
            .into_iter()
            .flatten()
            .map(String::as_str)
            .collect();
        if !sentences.is_empty() {
            lines.push(format!(
                "- `{value}`: {}",
                sentences.join(". ").replace('\n', "\n  ")
            ));
        }
    }
    schema.insert("type".into(), "string".into());
    schema.insert("enum".into(), values.into());
    tree::describe(schema, &lines.join("\n"));
}
