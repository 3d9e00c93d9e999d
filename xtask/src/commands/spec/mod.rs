//! `cargo xtask spec`: checks `mcp-types`, and what the SDK sends, against the official schemas
//! and examples.
//!
//! This side makes the cases and `mcp-types/tests/spec` runs them. So xtask still builds when the
//! generated code does not, and the same cases run under each feature of serde_json.

mod examples;
mod seeded;
mod wire;

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::commands::import;
use crate::support::official;
use crate::support::workspace::{self, Mode};

/// Any crate in a user's build can turn these on, and they change how numbers and maps decode.
const SERDE_JSON_FEATURES: &str = "serde_json/arbitrary_precision,serde_json/preserve_order";

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    ensure!(arguments.is_empty(), "`spec` accepts no arguments");
    let directory = official::get_spec_directory().context(
        "set MCP_SPEC_DIR to a directory with the official schemas and examples; see docs/types.md",
    )?;

    import::import(Mode::Check)?;
    println!("import reproduces schema/mcp.schema.json");

    let (model, rules, sources) = (
        import::model()?,
        import::overlay()?.rules,
        official::schemas()?,
    );
    let mut cases = examples::cases(&directory, &sources, &model, &rules)?;
    cases.extend(seeded::cases(&sources, &model, &rules));
    // The name of a revision that is not served yet does not parse.
    for case in &mut cases {
        if case["revision"].as_str() > model["x-latest"].as_str() {
            case["revision"] = Value::Null;
        }
    }

    let path = workspace::root().join("target/spec-cases.json");
    fs::create_dir_all(workspace::root().join("target"))?;
    fs::write(&path, Value::Array(cases).to_string())?;
    run_type_tests(&path, "").context("the types disagree with the specification")?;
    println!("again with {SERDE_JSON_FEATURES}:");
    run_type_tests(&path, SERDE_JSON_FEATURES)
        .with_context(|| format!("the types fail with {SERDE_JSON_FEATURES}"))?;

    wire::check(&sources).context("what the SDK sends disagrees with the specification")
}

fn run_type_tests(cases: &Path, features: &str) -> Result<()> {
    let status = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()))
        .args([
            "test",
            "--quiet",
            "--package",
            "mcp-types",
            "--features",
            features,
        ])
        .args([
            "--test",
            "spec",
            "--test",
            "types",
            "--",
            "--include-ignored",
            "--nocapture",
        ])
        .env("MCP_SPEC_CASES", cases)
        .current_dir(workspace::root())
        .status()
        .context("cannot run cargo")?;
    ensure!(status.success(), "the tests above failed");
    Ok(())
}

/// The last segment of the `$ref` in `schema`.
fn get_ref_name(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str()?.rsplit('/').next()
}
