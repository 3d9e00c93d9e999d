//! An MCP Bundle: a zip file of the binary and a manifest, in version 0.3 of that format.

use std::io::{self, Cursor, Write};

use mcp_sdk::types::Tool;
use serde_json::{Map, Value, json};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::manifest::Manifest;

/// What the running server reports.
pub(super) struct ServerCatalog {
    pub(super) title: Option<String>,
    pub(super) tools: Vec<Tool>,
    pub(super) has_prompts: bool,
}

/// It has no timestamps, so one binary always produces the digest that `server.json` has.
pub(super) fn pack(
    package: &Manifest,
    catalog: &ServerCatalog,
    program: &[u8],
) -> io::Result<Vec<u8>> {
    let entry_point = format!("server/{}{}", package.name, std::env::consts::EXE_SUFFIX);
    let manifest = format!("{:#}\n", build_manifest(package, catalog, &entry_point));
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, mode, contents) in [
        ("manifest.json", 0o644, manifest.as_bytes()),
        (&entry_point, 0o755, program),
    ] {
        zip.start_file(name, SimpleFileOptions::DEFAULT.unix_permissions(mode))?;
        zip.write_all(contents)?;
    }
    Ok(zip.finish()?.into_inner())
}

fn build_manifest(package: &Manifest, catalog: &ServerCatalog, entry_point: &str) -> Value {
    let (mut env, mut user_config) = (Map::new(), Map::new());
    for (name, variable) in &package.settings.env {
        env.insert(name.clone(), format!("${{user_config.{name}}}").into());
        // A host leaves the placeholder in where a setting has no value at all.
        let default = variable
            .default
            .as_deref()
            .or((!variable.required).then_some(""));
        let setting = json!({
            "type": "string",
            "title": name,
            "description": variable.description,
            "required": variable.required,
            "sensitive": variable.secret,
            "default": default,
        });
        user_config.insert(name.clone(), setting);
    }
    let platform = match std::env::consts::OS {
        "macos" => "darwin",
        "windows" => "win32",
        _ => "linux",
    };
    let tools = catalog
        .tools
        .iter()
        .map(|tool| json!({"name": tool.name, "description": tool.description}));
    remove_nulls(json!({
        "manifest_version": "0.3",
        "name": package.name,
        "display_name": catalog.title,
        "version": package.version,
        "description": package.description(),
        "author": parse_author(package),
        "repository": package.repository.as_ref().map(|url| json!({"type": "git", "url": url})),
        "homepage": package.homepage,
        "documentation": package.documentation,
        "license": package.license,
        "keywords": package.keywords,
        "server": {
            "type": "binary",
            "entry_point": entry_point,
            "mcp_config": {"command": format!("${{__dirname}}/{entry_point}"), "args": package.settings.args, "env": env},
        },
        "tools": Vec::from_iter(tools),
        // A listed prompt needs its text as a template, and the server's are functions.
        "prompts_generated": catalog.has_prompts,
        "compatibility": {"platforms": [platform]},
        "user_config": user_config,
    }))
}

/// Cargo's form is `Name <email>`.
fn parse_author(package: &Manifest) -> Value {
    let Some(author) = package.authors.first() else {
        return json!({"name": format!("The {} authors", package.name)});
    };
    let (name, email) = author.split_once('<').unwrap_or((author, ""));
    let email = email.trim_end().strip_suffix('>');
    let email = email.filter(|email| {
        email
            .split_once('@')
            .is_some_and(|(_, domain)| domain.contains('.'))
    });
    json!({"name": Some(name.trim()).filter(|name| !name.is_empty()).or(email).unwrap_or(author), "email": email})
}

/// Neither format accepts `null` for an omitted member.
pub(super) fn remove_nulls(value: Value) -> Value {
    match value {
        Value::Object(members) => {
            let present = members.into_iter().filter(|(_, value)| !value.is_null());
            present
                .map(|(key, value)| (key, remove_nulls(value)))
                .collect()
        }
        Value::Array(items) => items.into_iter().map(remove_nulls).collect(),
        other => other,
    }
}
