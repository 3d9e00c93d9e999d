//! `cargo xtask layers`: imports point down the layers, and no files import each other in a cycle.
//!
//! A file imports another when it names an item that the other defines, in a `use` or in a path,
//! through any re-exports. Test modules do not count, and neither does a method call, since only
//! the compiler knows which `impl` it reaches.

mod imports;
mod modules;
mod rules;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use self::modules::Crate;
use self::rules::Layers;
use crate::support::workspace;

/// The generators and their output, whose files may refer to each other.
const EXEMPT: [&str; 3] = ["mcp-codegen", "mcp-macros", "mcp-types"];

/// The layers of `mcp-sdk`, as `docs/architecture.md` describes them.
#[rustfmt::skip]
const SDK: Layers = Layers {
    stacks: &[
        ("", &[
            &["__private", "fuzzing"],
            &["typed"],
            &["server", "client"],
            &["handler"],
            &["auth", "message", "middleware", "schema", "store", "telemetry"],
            &["limits", "runtime"],
        ]),
        ("server", &[
            &["transport"],
            &["extension", "mount", "session", "start"],
            &["builder"],
            &["engine"],
            &["methods", "tasks"],
            &["lookup"],
            &["running_call", "observe"],
            &["additions", "core"],
            &["handle", "http_settings", "step"],
            &["catalog"],
            &["address", "state"],
        ]),
        ("client", &[&["api"], &["engine"], &["transport"], &["codec"]]),
    ],
    independent: &[["server", "client"]],
};

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    let directories = match arguments {
        [] => (workspace::products()?.into_iter())
            .filter(|directory| !EXEMPT.iter().any(|name| directory.ends_with(name)))
            .collect::<Vec<_>>(),
        named => named.iter().map(PathBuf::from).collect(),
    };
    let mut count = 0;
    for directory in directories {
        let layers = directory.ends_with("mcp-sdk").then_some(&SDK);
        let violations = find_violations(&directory, layers)?;
        for violation in &violations {
            println!("{}: {violation}", directory.display());
        }
        count += violations.len();
    }
    ensure!(
        count == 0,
        "{count} violations; move what two files share into a file below both"
    );
    Ok(())
}

fn find_violations(directory: &Path, layers: Option<&Layers>) -> Result<Vec<String>> {
    let source = Crate::read(&directory.join("src"))?;
    let imports = imports::collect_imports(&source);
    let mut violations =
        layers.map_or_else(Vec::new, |layers| layers.find_violations(&source, &imports));
    violations.extend(rules::find_cycles(&source, &imports));
    Ok(violations)
}
