//! An official schema, compiled by a validator that shares no code with the SDK.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow};
use boon::{Compiler, SchemaIndex, Schemas};
use serde_json::{Value, json};

/// Where anything may stand: users' schemas and data, and the namespaced keys of `_meta`.
const OPEN_FIELDS: [&str; 4] = ["inputSchema", "outputSchema", "_meta", "data"];

pub(crate) struct Schema {
    compiled: Schemas,
    /// Each definition as it is, and closed to the fields that it does not name.
    definitions: BTreeMap<String, [SchemaIndex; 2]>,
    /// The definition of each method's request or notification.
    pub(crate) methods: BTreeMap<String, String>,
}

impl Schema {
    pub(crate) fn new(document: &Value) -> Result<Self> {
        let keyword = if document.get("$defs").is_some() {
            "$defs"
        } else {
            "definitions"
        };
        let all = document[keyword]
            .as_object()
            .context("the schema has no definitions")?;
        let mut official = document.clone();
        official.as_object_mut().map(|root| root.remove("$id"));
        let mut closed = official.clone();
        let parts = parts_of_all_of(document);
        for name in all
            .keys()
            .filter(|name| !name.ends_with("MetaObject") && !parts.contains(name))
        {
            close(&mut closed[keyword][name]);
        }

        let mut compiler = Compiler::new();
        let describe = |error| anyhow!("{error:#}");
        compiler
            .add_resource("mem:/official", official)
            .map_err(describe)?;
        compiler
            .add_resource("mem:/closed", closed)
            .map_err(describe)?;
        let (mut compiled, mut definitions, mut methods) =
            (Schemas::new(), BTreeMap::new(), BTreeMap::new());
        for (name, definition) in all {
            let mut compile = |form| {
                compiler
                    .compile(&format!("mem:/{form}#/{keyword}/{name}"), &mut compiled)
                    .map_err(describe)
            };
            definitions.insert(name.clone(), [compile("official")?, compile("closed")?]);
            let parts = definition["allOf"].as_array().into_iter().flatten();
            let mut parts = std::iter::once(definition).chain(parts);
            if let Some(method) =
                parts.find_map(|part| part["properties"]["method"]["const"].as_str())
            {
                methods
                    .entry(method.to_owned())
                    .or_insert_with(|| name.clone());
            }
        }
        Ok(Self {
            compiled,
            definitions,
            methods,
        })
    }

    /// What is wrong with `value` as a `name`, or `None` if there is no such definition.
    ///
    /// The official schemas allow unknown fields. An old peer must get none, so with `closed` they
    /// are violations too.
    pub(crate) fn check(
        &self,
        name: &str,
        value: &Value,
        closed: bool,
    ) -> Option<Result<(), String>> {
        let forms = &self.definitions.get(name)?[..=usize::from(closed)];
        let validate = |form| {
            self.compiled
                .validate(value, form)
                .map_err(|error| format!("{error:#}"))
        };
        Some(forms.iter().copied().try_for_each(validate))
    }
}

/// The definitions that are only part of an object somewhere, and so cannot be closed.
fn parts_of_all_of(schema: &Value) -> Vec<String> {
    let members = schema["allOf"].as_array().into_iter().flatten();
    let named =
        members.filter_map(|member| Some(member["$ref"].as_str()?.rsplit('/').next()?.to_owned()));
    let children: Vec<&Value> = match schema {
        Value::Object(object) => object.values().collect(),
        Value::Array(items) => items.iter().collect(),
        _ => Vec::new(),
    };
    named
        .chain(children.into_iter().flat_map(parts_of_all_of))
        .collect()
}

fn close(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else {
        return;
    };
    schema.get_mut("items").into_iter().for_each(close);
    let members = schema.get_mut("anyOf").and_then(Value::as_array_mut);
    members.into_iter().flatten().for_each(close);
    let Some(Value::Object(fields)) = schema.get_mut("properties") else {
        return;
    };
    for (name, field) in fields.iter_mut() {
        if !OPEN_FIELDS.contains(&name.as_str()) {
            close(field);
        }
    }
    // The older schemas leave the envelope out of each message, and `_meta` out of its parameters.
    if fields.contains_key("method") {
        if let Some(Value::Object(params)) = fields
            .get_mut("params")
            .and_then(|params| params.get_mut("properties"))
        {
            params.entry("_meta").or_insert(json!({}));
        }
        for name in ["jsonrpc", "id"] {
            fields.entry(name).or_insert(json!({}));
        }
    }
    if !fields.is_empty() {
        schema.entry("additionalProperties").or_insert(false.into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_type_is_a_violation_and_so_is_an_unknown_field_when_closed() {
        let item = json!({"type": "object", "properties": {"name": {"type": "string"}}});
        let list = json!({"properties": {"items": {"items": {"$ref": "#/$defs/Item"}}}});
        let schema = Schema::new(&json!({"$defs": {"Item": item, "List": list}})).unwrap();
        let passes = |item: Value, closed| {
            let outcome = schema.check("List", &json!({"items": [item]}), closed);
            outcome.unwrap().is_ok()
        };
        assert!(passes(json!({"name": "a"}), true));
        assert!(!passes(json!({"name": 1}), false));
        assert!(passes(json!({"name": "a", "title": "A"}), false));
        assert!(!passes(json!({"name": "a", "title": "A"}), true));
        assert!(schema.check("Other", &Value::Null, false).is_none());
    }
}
