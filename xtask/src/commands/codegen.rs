//! `cargo xtask codegen`: the model becomes the modules of `mcp-types`.

use std::io::Write;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::commands::import;
use crate::support::workspace::{self, Mode};

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    let mode = Mode::from_arguments(arguments)?;
    let directory = workspace::root().join("mcp-types/src/generated");
    let model = import::model()?;
    let list = workspace::root().join("mcp-types/tests/spec/types.rs");
    let mut files = vec![(list, Some(render_type_list(&model)))];
    for (name, source) in mcp_codegen::protocol::modules(&model)? {
        let source = format_source(&source).with_context(|| format!("cannot format {name}"))?;
        files.push((directory.join(name), Some(source)));
    }
    for path in workspace::list(&directory)? {
        if !files.iter().any(|(generated, _)| *generated == path) {
            files.push((path, None));
        }
    }
    mode.apply(&files, "codegen")
}

/// Lets the checks of `cargo xtask spec` reach every type by its name.
fn render_type_list(model: &Value) -> String {
    let mut names: Vec<_> = model["$defs"]
        .as_object()
        .into_iter()
        .flat_map(|defs| defs.keys())
        .collect();
    names.sort();
    let lines: String = names.iter().map(|name| format!("    {name},\n")).collect();
    format!("// Written by `cargo xtask codegen`. Do not edit.\n\ncodecs! {{\n{lines}}}\n")
}

fn format_source(source: &str) -> Result<String> {
    let mut child = Command::new("rustfmt")
        .args(["--edition", "2024"])
        .current_dir(workspace::root())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .context("cannot run rustfmt; install it with `rustup component add rustfmt`")?;
    // rustfmt reads all of its input before it writes, so the pipes cannot both fill.
    child
        .stdin
        .take()
        .context("rustfmt has no input")?
        .write_all(source.as_bytes())?;
    let output = child.wait_with_output()?;
    ensure!(
        output.status.success(),
        "rustfmt rejected the generated code"
    );
    Ok(String::from_utf8(output.stdout)?)
}
