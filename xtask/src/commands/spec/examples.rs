//! Cases from the official examples, which are in `<revision>/examples/<Type>/`.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use mcp_codegen::protocol::{Rules, Source};
use serde_json::{Value, json};

use super::get_ref_name;
use crate::support::{official, workspace};

const INPUT_REQUIRED: &str = "InputRequiredResult";

pub(super) fn cases(
    directory: &Path,
    sources: &[Source],
    model: &Value,
    rules: &Rules,
) -> Result<Vec<Value>> {
    let mut cases = Vec::new();
    let mut revisions: Vec<_> = sources.iter().collect();
    // An extension follows its revision and has no examples.
    revisions.dedup_by_key(|source| &source.revision);
    for Source { revision, document } in revisions {
        let examples = directory.join(official::get_examples_directory(revision)?);
        if !examples.is_dir() {
            continue;
        }
        for type_directory in workspace::list(&examples)? {
            let official = type_directory
                .file_name()
                .unwrap_or_default()
                .to_string_lossy();
            for path in workspace::list(&type_directory)? {
                let origin = path.strip_prefix(directory)?.display().to_string();
                let value = serde_json::from_str(&workspace::read(&path)?)
                    .with_context(|| format!("{origin} is not JSON"))?;
                let example = Example {
                    official: &official,
                    name: rules.name(revision, &official),
                    document,
                    model,
                    value: &value,
                };
                for (group, mut case) in example.cases().with_context(|| origin.clone())? {
                    case["group"] = json!(group);
                    case["origin"] = json!(origin);
                    case["value"] = value.clone();
                    cases.push(case);
                }
            }
        }
    }
    ensure!(
        !cases.is_empty(),
        "{} has no <revision>/examples directory with examples",
        directory.display()
    );
    Ok(cases)
}

struct Example<'a> {
    /// The name of its type in the official schema.
    official: &'a str,
    /// The name of its type in the model.
    name: &'a str,
    document: &'a Value,
    model: &'a Value,
    value: &'a Value,
}

impl Example<'_> {
    fn cases(&self) -> Result<Vec<(&'static str, Value)>> {
        let mut cases = vec![(
            "official examples round-trip exactly",
            self.get_round_trip_case()?,
        )];
        for (union, definition) in self.model["$defs"].as_object().into_iter().flatten() {
            let members = definition["anyOf"].as_array().into_iter().flatten();
            for member in members.filter(|member| get_ref_name(member) == Some(self.name)) {
                let case = json!({ "type": union, "variant": member["title"] });
                cases.push(("examples pick their variant of a parent union", case));
            }
        }
        for alternative in self.get_alternative_results() {
            cases.push((
                "results are rejected as the other `resultType`",
                json!({ "type": alternative, "rejected": true }),
            ));
        }
        Ok(cases)
    }

    fn get_round_trip_case(&self) -> Result<Value> {
        let properties = &self.document["$defs"][self.official]["properties"];
        if self.model["$defs"].get(self.name).is_some() {
            Ok(json!({ "type": self.name }))
        } else if properties.get("code").is_some() {
            Ok(json!({ "type": "RpcError" }))
        } else if let Some(method) = properties["method"]["const"].as_str() {
            let kind = if properties.get("id").is_some() {
                "Request"
            } else {
                "Notification"
            };
            Ok(
                json!({ "type": self.model["x-methods"][method]["params"], "message": kind, "method": method }),
            )
        } else if properties.get("error").is_some() {
            Ok(json!({ "type": "RpcError", "message": "Error" }))
        } else if let Some(result) = properties.get("result") {
            let requires_input = self.value["result"]["resultType"] == "input_required";
            let name = list_alternatives(result)
                .into_iter()
                .find(|name| (*name == INPUT_REQUIRED) == requires_input);
            Ok(json!({ "type": name, "message": "Response" }))
        } else {
            bail!("no type represents `{}`", self.official)
        }
    }

    /// The results that may arrive in place of this one, and so must not accept it.
    fn get_alternative_results(&self) -> Vec<&str> {
        let definitions = &self.document["$defs"];
        if self.official == INPUT_REQUIRED {
            let all = definitions
                .as_object()
                .into_iter()
                .flat_map(|definitions| definitions.values());
            let results =
                all.map(|definition| list_alternatives(&definition["properties"]["result"]));
            let interruptible = results.filter(|names| names.contains(&INPUT_REQUIRED));
            interruptible
                .flatten()
                .filter(|name| *name != INPUT_REQUIRED)
                .collect()
        } else if list_alternatives(&definitions["ServerResult"]).contains(&self.official) {
            vec![INPUT_REQUIRED]
        } else {
            Vec::new()
        }
    }
}

/// The names of the types that `schema` allows.
fn list_alternatives(schema: &Value) -> Vec<&str> {
    schema["anyOf"]
        .as_array()
        .into_iter()
        .flatten()
        .chain([schema])
        .filter_map(get_ref_name)
        .collect()
}
