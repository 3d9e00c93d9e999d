//! Cases from seeded instances of every type in every official schema.

use mcp_codegen::protocol::{Rules, Source};
use serde_json::{Value, json};

use crate::support::instances::Instances;

const INSTANCES_PER_TYPE: u64 = 50;

pub(super) fn cases(sources: &[Source], model: &Value, rules: &Rules) -> Vec<Value> {
    let mut cases = Vec::new();
    for Source { revision, document } in sources {
        let document = restrict_document(document, revision, rules);
        let definitions = document.get("$defs").unwrap_or(&document["definitions"]);
        for (official, definition) in definitions.as_object().into_iter().flatten() {
            if rules.omits(revision, official) {
                continue;
            }
            let name = rules.name(revision, official);
            for seed in 0..INSTANCES_PER_TYPE {
                let value = Instances::new(&document, seed).generate(definition);
                let method = value["method"].as_str().unwrap_or_default();
                let (name, value) = match (
                    model["x-methods"][method]["params"].as_str(),
                    value.get("params"),
                ) {
                    _ if model["$defs"].get(name).is_some() => (name, &value),
                    (Some(name), Some(params)) => (name, params),
                    _ => continue,
                };
                cases.push(json!({
                    "group": "seeded instances round-trip, and pruning to their revision keeps them",
                    "origin": format!("{revision} {official}, seed {seed}"),
                    "type": name,
                    "revision": revision,
                    "value": value,
                }));
            }
        }
    }
    cases
}

/// `document` without what the types omit or normalise on purpose.
fn restrict_document(document: &Value, revision: &str, rules: &Rules) -> Value {
    let mut document = document.clone();
    let keyword = if document.get("$defs").is_some() {
        "$defs"
    } else {
        "definitions"
    };
    for (name, definition) in document[keyword].as_object_mut().into_iter().flatten() {
        let is_kept = |property: &str| !rules.omits(revision, &format!("{name}.{property}"));
        if let Some(Value::Object(properties)) = definition.get_mut("properties") {
            properties.retain(|property, _| is_kept(property));
        }
        if let Some(Value::Array(required)) = definition.get_mut("required") {
            required.retain(|property| property.as_str().is_some_and(is_kept));
        }
        // The schema allows any string here, but the specification only this one.
        if name == "InputRequiredResult" {
            definition["properties"]["resultType"] = json!({ "const": "input_required" });
        }
        forbid_negative_durations(definition, false);
    }
    document
}

/// A negative duration reads as zero, so it would not come back as it went in.
fn forbid_negative_durations(schema: &mut Value, is_duration: bool) {
    match schema {
        Value::Object(object) => {
            for (key, inner) in object {
                if is_duration && key == "minimum" {
                    *inner = json!(0);
                }
                forbid_negative_durations(inner, is_duration || key.ends_with("Ms"));
            }
        }
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| forbid_negative_durations(item, is_duration)),
        _ => {}
    }
}
