//! `cargo xtask import`: the official schemas and the overlay become the model.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use mcp_codegen::protocol::{self, Overlay};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::support::official;
use crate::support::workspace::{self, Mode};

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    import(Mode::from_arguments(arguments)?)
}

pub(crate) fn import(mode: Mode) -> Result<()> {
    let model = protocol::import(&official::schemas()?, &overlay()?)?;
    let text = render_json(&protocol::to_file(&model), 0) + "\n";
    mode.apply(&[(model_path(), Some(text))], "import")
}

fn model_path() -> PathBuf {
    workspace::root().join("schema/mcp.schema.json")
}

/// The committed model.
pub(crate) fn model() -> Result<Value> {
    let file = serde_json::from_str(&workspace::read(&model_path())?);
    Ok(protocol::from_file(
        file.context("schema/mcp.schema.json is not JSON")?,
    )?)
}

pub(crate) fn overlay() -> Result<Overlay> {
    let directory = workspace::root().join("schema/overlay");
    let mut topics = BTreeMap::new();
    for path in workspace::list(&directory.join("topics"))? {
        if let (Some(name), Some("toml")) =
            (path.file_stem(), path.extension().and_then(|e| e.to_str()))
        {
            topics.insert(name.to_string_lossy().into_owned(), read_toml(&path)?);
        }
    }
    Ok(Overlay {
        rules: read_toml(&directory.join("rules.toml"))?,
        topics,
    })
}

fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<T> {
    toml::from_str(&workspace::read(path)?)
        .with_context(|| format!("{} is malformed", path.display()))
}

/// Indented JSON in which a property, a union's member or a method takes one line, so that a new
/// revision makes a diff that can be read.
fn render_json(value: &Value, depth: usize) -> String {
    let (open, close, lines): (_, _, Vec<_>) = match value {
        Value::Object(object)
            if depth < 4 && !object.is_empty() && !object.contains_key("revisions") =>
        {
            let line = |(key, value): (&String, _)| {
                format!(
                    "{}: {}",
                    Value::from(key.as_str()),
                    render_json(value, depth + 1)
                )
            };
            ('{', '}', object.iter().map(line).collect())
        }
        Value::Array(items) if items.iter().any(Value::is_object) => {
            ('[', ']', items.iter().map(Value::to_string).collect())
        }
        _ => return value.to_string(),
    };
    let indent = "  ".repeat(depth);
    format!(
        "{open}\n{indent}  {}\n{indent}{close}",
        lines.join(&format!(",\n{indent}  "))
    )
}
