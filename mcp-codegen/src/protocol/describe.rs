//! Completes the merged definitions with the overlay's patches, topics, names and descriptions.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::merge::Merged;
use super::overlay::{Description, Overlay};
use crate::{Error, schema};

pub(super) fn describe(merged: Merged, overlay: &Overlay) -> Result<Value, Error> {
    let Merged {
        revisions,
        mut definitions,
        methods,
    } = merged;
    let mut errors = Vec::new();
    for (name, changes) in &overlay.rules.patch {
        match definitions.get_mut(name) {
            Some(definition) => patch(definition, changes),
            None => errors.push(format!("`{name}` is patched, but no schema has it")),
        }
    }

    let latest = overlay.rules.latest.as_ref().or(revisions.last());
    if let Some(latest) = latest.filter(|latest| !revisions.contains(*latest)) {
        errors.push(format!(
            "`latest` is {latest}, but no schema is pinned for it"
        ));
    }

    let mut method_facts = json!({});
    for (method, name) in &methods {
        let envelope = &definitions[name];
        let params = schema::referent(&envelope["properties"]["params"]);
        method_facts[method] = json!({ "params": params, "revisions": envelope["x-revisions"] });
    }

    let mut topics = json!({});
    for (topic, contents) in &overlay.topics {
        topics[topic] = json!(contents.doc);
        for (name, description) in &contents.types {
            let Some(definition) = definitions.get_mut(name) else {
                errors.push(format!(
                    "`{name}` is described in {topic}.toml, but no schema has it"
                ));
                continue;
            };
            definition["x-topic"] = json!(topic);
            let faults = apply(definition, description, overlay);
            errors.extend(faults.into_iter().map(|fault| format!("`{name}`: {fault}")));
        }
    }

    // The hand-written envelope replaces the request and notification types.
    definitions.retain(|name, definition| {
        definition["x-topic"].is_string() || !methods.values().any(|n| n == name)
    });
    let names: BTreeSet<_> = definitions.keys().cloned().collect();
    for (name, definition) in &mut definitions {
        if definition["x-topic"].is_null() && definition["x-external"].is_null() {
            errors.push(format!(
                "`{name}` is new: describe it in a topic, or omit it"
            ));
        }
        schema::walk(definition, &mut |schema| {
            if let Some(target) = schema::referent(schema).filter(|target| !names.contains(*target))
            {
                errors.push(format!("`{name}` refers to `{target}`, which is omitted"));
            }
        });
    }
    if !errors.is_empty() {
        return Err(Error::new(format!(
            "the overlay does not fit the schemas:\n  {}",
            errors.join("\n  ")
        )));
    }
    Ok(json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$comment": "Written by `cargo xtask import`. Edit schema/overlay instead.",
        "x-format": 1,
        "x-latest": latest,
        "x-revisions": revisions,
        "x-topics": topics,
        "x-methods": method_facts,
        "$defs": definitions,
    }))
}

/// Merges objects member by member, and replaces anything else.
fn patch(target: &mut Value, changes: &Value) {
    match changes.as_object() {
        Some(changes) if target.is_object() => {
            changes
                .iter()
                .for_each(|(key, change)| patch(&mut target[key], change));
        }
        _ => *target = changes.clone(),
    }
}

/// Applies `description`, and returns whatever is missing from it or unused.
fn apply(definition: &mut Value, description: &Description, overlay: &Overlay) -> Vec<String> {
    let mut faults = Vec::new();
    definition["description"] = json!(description.doc);
    if !description.new.is_empty() {
        definition["x-new"] = json!(description.new);
    }

    let declared = schema::properties(definition);
    let strays = description
        .fields
        .keys()
        .filter(|field| !declared.contains_key(field.as_str()));
    faults.extend(strays.map(|field| format!("there is no field `{field}` to describe")));
    let properties = definition
        .get_mut("properties")
        .and_then(Value::as_object_mut);
    for (name, property) in properties.into_iter().flatten() {
        match description
            .fields
            .get(name)
            .or(overlay.rules.fields.get(name))
        {
            _ if property.get("const").is_some() => {}
            Some(doc) => property["description"] = json!(doc),
            None => faults.push(format!("describe the field `{name}`")),
        }
    }

    if definition["enum"].is_array() {
        let ordered: Vec<_> = description
            .values
            .iter()
            .map(|(value, _)| value.as_str())
            .collect();
        let official = BTreeSet::from_iter(schema::strings(&definition["enum"]));
        if official != ordered.iter().copied().collect() {
            faults.push(format!("`values` must list exactly {official:?}"));
        }
        definition["enum"] = json!(ordered);
        definition["x-descriptions"] = description.values.iter().cloned().collect();
    }

    let members = definition.get_mut("anyOf").and_then(Value::as_array_mut);
    for member in members
        .into_iter()
        .flatten()
        .filter(|member| member["title"].is_null())
    {
        let name = schema::referent(member).unwrap_or("an anonymous member");
        match description.variants.get(name) {
            Some(variant) => member["title"] = json!(variant),
            None => faults.push(format!("name the variant for `{name}`")),
        }
    }
    faults
}
