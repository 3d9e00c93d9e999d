//! The release's examples against today's libraries.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::compiler::{Compiler, Output};
use crate::support::workspace;

/// The steps of `CHANGELOG.md` that the examples need: a file, its old text and the replacement.
const UPGRADE_STEPS: &[(&str, &str, &str)] = &[];

/// `file_names` are the files that were extracted to `release`.
pub(super) fn check(
    mut compiler: Compiler<'_>,
    release: &Path,
    file_names: &[String],
) -> Result<()> {
    for (name, old, new) in UPGRADE_STEPS {
        let path = release.join(name);
        let source = workspace::read(&path)?;
        ensure!(
            source.contains(old),
            "the released {name} does not contain {old:?}"
        );
        fs::write(path, source.replace(old, new))?;
    }
    let examples = file_names
        .iter()
        .filter(|name| name.starts_with("examples/"));
    // The libraries come first, because the binaries depend on them.
    for root in ["/lib.rs", "/main.rs"] {
        for name in examples.clone().filter(|name| name.ends_with(root)) {
            if let Some((package, _)) = name.split_once("/src/") {
                compiler
                    .compile(
                        &release.join(package),
                        &release.join(name),
                        Output::Check,
                        &[],
                    )
                    .with_context(|| format!("the released {name} does not compile"))?;
                println!("ok {name}");
            }
        }
    }
    Ok(())
}
