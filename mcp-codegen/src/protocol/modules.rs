//! Lays the generated items out as the modules of `mcp-types`.

use std::collections::BTreeMap;

use proc_macro2::TokenStream;
use serde_json::Value;

use super::facts;
use crate::rust::paths::{Rule, Shortener};
use crate::{Error, rust, schema};

const HEADER: &str =
    "// Written by `cargo xtask codegen` from schema/mcp.schema.json. Do not edit.\n\n";

/// Absolute paths, their short forms, and the imports that those need. No name in the model can
/// shadow a short form, and people read these files.
const SHORT_PATHS: &[Rule] = &[
    (
        "::serde_json::Map<::std::string::String, ::serde_json::Value>",
        "JsonObject",
        "",
    ),
    (
        "::std::collections::BTreeMap",
        "BTreeMap",
        "use std::collections::BTreeMap;\n",
    ),
    ("::std::fmt::", "fmt::", "use std::fmt;\n"),
    (
        "::serde::Deserializer",
        "Deserializer",
        "use serde::Deserializer;\n",
    ),
    (
        "::serde::Deserialize",
        "Deserialize",
        "use serde::Deserialize;\n",
    ),
    ("::serde::Serialize", "Serialize", "use serde::Serialize;\n"),
    ("::serde::de::", "de::", "use serde::de;\n"),
    ("::serde_json::Value", "Value", "use serde_json::Value;\n"),
    ("::serde_json::", "serde_json::", ""),
];

/// The files of `mcp-types/src/generated` for `model`, by name. They still need `rustfmt`.
///
/// # Errors
///
/// If the model is of another format, or has a schema that no Rust type is known for.
pub fn modules(model: &Value) -> Result<BTreeMap<String, String>, Error> {
    if model["x-format"] != 1 {
        return Err(Error::new(
            "the model is not of format 1; run `cargo xtask import`",
        ));
    }
    let definitions = schema::definitions(model);
    let mut support = rust::Support::default();
    let types = rust::generate(&definitions, "Number", &mut support)?;
    let topics: BTreeMap<_, _> = model["x-topics"]
        .as_object()
        .into_iter()
        .flatten()
        .collect();

    let mut files = BTreeMap::new();
    let mut index = String::from("pub(crate) mod facts;\nmod support;\nmod version;\n\n");
    let mut exports = String::from("pub use version::ProtocolVersion;\n");
    for (topic, doc) in topics {
        let in_topic = types
            .iter()
            .filter(|(name, _)| definitions[*name]["x-topic"] == **topic);
        let items = in_topic.map(|(_, items)| items.clone()).collect();
        let (mut imports, body) = shorten(items)?;
        imports += "\n";
        if body.contains("support::") {
            imports += "use super::support;\n";
        }
        let doc: String = doc
            .as_str()
            .unwrap_or_default()
            .lines()
            .map(|line| format!("//! {line}\n"))
            .collect();
        files.insert(
            format!("{topic}.rs"),
            format!("{doc}\n{imports}use crate::*;\n\n{body}"),
        );
        index += &format!("pub mod {topic};\n");
        exports += &format!("pub use {topic}::*;\n");
    }
    let (imports, body) = shorten(support.into_items())?;
    files.insert("support.rs".into(), format!("{imports}\n{body}"));
    files.insert("version.rs".into(), facts::versions(model));
    files.insert("facts.rs".into(), facts::tables(model, &definitions));
    files.insert("mod.rs".into(), format!("{index}\n{exports}"));
    files
        .values_mut()
        .for_each(|source| source.insert_str(0, HEADER));
    Ok(files)
}

/// The imports that `items` need with short paths, and their source with those paths.
fn shorten(items: TokenStream) -> Result<(String, String), Error> {
    let (items, imports) = Shortener::new(SHORT_PATHS).shorten(items);
    let (standard, others): (Vec<_>, Vec<_>) = imports
        .into_iter()
        .partition(|import| import.starts_with("use std"));
    let imports = format!("{}\n{}", standard.concat(), others.concat());
    Ok((imports, rust::print(items)?))
}
