//! Makes an operation of each tool, prompt, resource and template in a list.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};

use super::lower::Lowering;
use super::scope::Scope;
use super::{Family, Model, Operation, Shape, Target, Type, share};
use crate::normal::names::Case;
use crate::normal::prose;
use crate::options::Rules;
use crate::tools::Tool;
use crate::{ToolList, Warning};
use mcp_uri_template::{Part, parse_lenient};

/// Methods that every client has, and modules that the generated code needs.
#[rustfmt::skip]
const RESERVED: &[&str] = &[
    "as_ref", "call", "clone", "clone_from", "fake", "from", "into", "to_owned", "try_from", "try_into",
    "clippy", "generated", "missing", "prelude", "prompts", "resources", "rustdoc", "rustfmt", "support",
];

/// An entry of the list, with the key that distinguishes it from the others of its family.
struct Entry<'a> {
    label: String,
    definition: &'a Value,
    target: Target,
}

impl Model {
    pub(crate) fn new(list: &ToolList, rules: &Rules<'_>) -> Self {
        let mut model = Self::default();
        let families = [
            (Family::Tool, "", tools(list)),
            (
                Family::Prompt,
                "prompts/",
                prompts(list, &mut model.warnings),
            ),
            (
                Family::Resource,
                "resources/",
                resources(list, &mut model.warnings),
            ),
        ];
        for (family, prefix, entries) in families {
            let labels: Vec<_> = (entries.iter())
                .map(|entry| (format!("{prefix}{}", entry.label), entry.label.as_str()))
                .collect();
            let idents = rules.identifiers(Case::Snake, &labels, RESERVED);
            let paths: Vec<_> = labels.into_iter().map(|(path, _)| path).collect();
            for ((entry, ident), path) in entries.into_iter().zip(idents).zip(paths) {
                let name = entry.definition["name"]
                    .as_str()
                    .unwrap_or_default()
                    .to_owned();
                let is_wanted =
                    (rules.options.only.as_ref()).is_none_or(|only| only.contains(&name));
                let operation = Operation {
                    family,
                    name,
                    path,
                    target: entry.target,
                    ident,
                    docs: docs(entry.definition),
                    types: 0..0,
                    output: None,
                };
                // A setting for what `only` omits has still matched something.
                let mut discarded = Self::default();
                let home = if is_wanted {
                    &mut model
                } else {
                    &mut discarded
                };
                home.add(operation, entry.definition, rules);
            }
        }
        let originals = share::originals(&model, true);
        for (declaration, original) in model.types.iter_mut().zip(originals) {
            declaration.original = original;
        }
        model.warnings.sort();
        model.warnings.dedup();
        model
    }

    fn add(&mut self, mut operation: Operation, definition: &Value, rules: &Rules<'_>) {
        let (start, mut scope) = (self.types.len(), Scope::default());
        let texts = text_arguments(&operation.target, definition);
        let input = texts.as_ref().unwrap_or(&definition["inputSchema"]);
        let path = format!("{}/inputSchema", operation.path);
        Lowering::new(self, &mut scope, rules, input, path, true).arguments(input);
        if let (Some(_), Shape::Record(record)) = (&texts, &mut self.types[start].shape) {
            for field in &mut record.fields {
                match &mut field.ty {
                    Type::List(item) => **item = Type::Text,
                    ty @ Type::String => *ty = Type::Text,
                    _ => {}
                }
            }
        } else {
            // The user's choice is kept when the server gains a schema, so that no caller breaks.
            let output = match rules.result(&operation.name) {
                Some(chosen) => Some((chosen, chosen)),
                None => Tool(definition)
                    .output()
                    .map(|schema| (&definition["outputSchema"], schema)),
            };
            let path = format!("{}/outputSchema", operation.path);
            operation.output = output.map(|(document, schema)| match schema.as_str() {
                Some(rust) if std::ptr::eq(document, schema) => Type::Custom(rust.to_owned()),
                _ => Lowering::new(self, &mut scope, rules, document, path, false).output(schema),
            });
        }
        operation.types = start..self.types.len();
        self.operations.push(operation);
    }
}

fn tools(list: &ToolList) -> Vec<Entry<'_>> {
    let entries = list.sorted().into_iter().map(|tool| Entry {
        label: tool.name().to_owned(),
        definition: tool.0,
        target: Target::Tool {
            is_repeatable: ["readOnlyHint", "idempotentHint"]
                .iter()
                .any(|hint| tool.hint(hint) == Some(true)),
            streams: tool.streams(),
        },
    });
    entries.collect()
}

fn prompts<'a>(list: &'a ToolList, warnings: &mut Vec<Warning>) -> Vec<Entry<'a>> {
    let mut entries = BTreeMap::new();
    for (index, definition) in list.prompts().iter().enumerate() {
        match definition["name"].as_str() {
            Some(name) if !entries.contains_key(name) => {
                let (label, target) = (name.to_owned(), Target::Prompt);
                entries.insert(
                    name,
                    Entry {
                        label,
                        definition,
                        target,
                    },
                );
            }
            _ => warnings.push(Warning::omitted(
                &format!("prompts/{index}"),
                "it has no `name` of its own",
            )),
        }
    }
    entries.into_values().collect()
}

fn resources<'a>(list: &'a ToolList, warnings: &mut Vec<Warning>) -> Vec<Entry<'a>> {
    let mut found = BTreeMap::new();
    let lists = [
        ("resources", "uri", list.resources()),
        (
            "resourceTemplates",
            "uriTemplate",
            list.resource_templates(),
        ),
    ];
    for (member, key, definitions) in lists {
        for (index, definition) in definitions.iter().enumerate() {
            let read = || {
                let (name, uri) = (definition["name"].as_str()?, definition[key].as_str()?);
                let target = match key {
                    "uri" => Target::Uri(uri.to_owned()),
                    _ => Target::Template(uri.to_owned(), parse_lenient(uri).ok()?),
                };
                Some(((name, uri), (definition, target)))
            };
            match read() {
                Some((key, entry)) => drop(found.insert(key, entry)),
                None => warnings.push(Warning::omitted(
                    &format!("{member}/{index}"),
                    &format!("it has no `name`, or no valid `{key}`"),
                )),
            }
        }
    }
    // Only a URI has to be unique.
    let mut counts = HashMap::new();
    for (name, _) in found.keys() {
        *counts.entry(*name).or_insert(0) += 1;
    }
    let entries = found
        .into_iter()
        .map(|((name, uri), (definition, target))| Entry {
            label: match counts[name] {
                1 => name.to_owned(),
                _ => format!("{name} {uri}"),
            },
            definition,
            target,
        });
    entries.collect()
}

/// The arguments of a prompt, or the variables of a resource, as a schema of strings.
fn text_arguments(target: &Target, definition: &Value) -> Option<Value> {
    let (mut properties, mut required) = (json!({}), Vec::new());
    match target {
        Target::Tool { .. } => return None,
        Target::Uri(_) => {}
        Target::Prompt => {
            for argument in definition["arguments"].as_array().into_iter().flatten() {
                let Some(name) = argument["name"].as_str() else {
                    continue;
                };
                properties[name] =
                    json!({ "type": "string", "description": argument["description"] });
                required.extend((argument["required"] == true).then_some(name));
            }
        }
        Target::Template(_, parts) => {
            for part in parts {
                let Part::Expression(operator, variables) = part else {
                    continue;
                };
                for variable in variables {
                    properties[&variable.name] = match variable.explodes {
                        true => json!({ "type": "array", "items": { "type": "string" } }),
                        false => json!({ "type": "string" }),
                    };
                    // A URI is complete without its parameters and its fragment.
                    let is_needed = !operator.symbol.starts_with(['?', '&', ';', '#']);
                    required.extend(is_needed.then_some(variable.name.as_str()));
                }
            }
        }
    }
    Some(json!({ "type": "object", "properties": properties, "required": required }))
}

fn docs(definition: &Value) -> String {
    let summary = Tool(definition).summary();
    prose::markdown(if definition["name"] == summary {
        ""
    } else {
        summary
    })
}
