//! The repository's files, and keeping the generated ones among them up to date.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::support::arguments::has_flag;

/// The root of the repository.
pub(crate) fn root() -> PathBuf {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask).to_owned()
}

/// The directory that cargo builds in.
pub(crate) fn target() -> PathBuf {
    root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// cargo, at the root of the repository.
pub(crate) fn cargo() -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    // `cargo run` sets these for xtask, and build scripts that watch them would run again.
    for (key, _) in std::env::vars_os() {
        let text = key.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(key);
        }
    }
    cargo.current_dir(root());
    cargo
}

/// The directories of the libraries and of `cargo-mcp`.
pub(crate) fn products() -> Result<Vec<PathBuf>> {
    const OTHERS: [&str; 4] = ["checks/", "docs/", "examples/", "xtask"];
    let manifest: toml::Table = read(&root().join("Cargo.toml"))?.parse()?;
    let members = manifest["workspace"]["members"].as_array();
    let members = members.context("the workspace lists no members")?.iter();
    Ok(members
        .filter_map(toml::Value::as_str)
        .filter(|member| !OTHERS.iter().any(|start| member.starts_with(start)))
        .map(|member| root().join(member))
        .collect())
}

/// Builds `targets` of the workspace, and returns cargo's messages about all that they are built from.
///
/// Naming a test too selects the features of `cargo test --workspace`, so that nothing compiles twice.
pub(crate) fn build_targets(targets: &[&str]) -> Result<Vec<Value>> {
    let built = cargo()
        .args(["build", "--quiet", "--workspace", "--test", "ui"])
        .args(targets)
        .arg("--message-format=json-render-diagnostics")
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run cargo")?;
    ensure!(built.status.success(), "cannot build {}", targets.join(" "));
    let messages = serde_json::Deserializer::from_slice(&built.stdout).into_iter();
    Ok(messages.collect::<Result<_, _>>()?)
}

/// Builds the binary `name`, and returns its path and cargo's messages.
pub(crate) fn build(name: &str) -> Result<(PathBuf, Vec<Value>)> {
    let messages = build_targets(&["--bin", name])?;
    let mut named = messages
        .iter()
        .filter(|message| message["target"]["name"] == name);
    let path = named.find_map(|message| message["executable"].as_str().map(PathBuf::from));
    Ok((
        path.with_context(|| format!("cargo built no executable for {name}"))?,
        messages,
    ))
}

pub(crate) fn read(path: &Path) -> Result<String> {
    fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}

/// The paths in `directory`, sorted.
pub(crate) fn list(directory: &Path) -> Result<Vec<PathBuf>> {
    let entries =
        fs::read_dir(directory).with_context(|| format!("cannot list {}", directory.display()))?;
    let mut paths = entries
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

/// What to do about a generated file that is out of date.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Write,
    Check,
}

impl Mode {
    pub(crate) fn from_arguments(arguments: &[String]) -> Result<Self> {
        let is_check = has_flag(arguments, "--check")?;
        Ok(if is_check { Self::Check } else { Self::Write })
    }

    /// Returns each file its contents, or removes it for `None`. `Check` fails instead, naming
    /// every file that would change and the `command` that changes it.
    pub(crate) fn apply(self, files: &[(PathBuf, Option<String>)], command: &str) -> Result<()> {
        let mut stale = Vec::new();
        for (path, expected) in files {
            // Git may have checked the file out with CRLF.
            if fs::read_to_string(path)
                .ok()
                .map(|text| text.replace("\r\n", "\n"))
                == *expected
            {
                continue;
            }
            let name = path
                .strip_prefix(root())
                .unwrap_or(path)
                .display()
                .to_string();
            if self == Self::Write {
                match expected {
                    Some(contents) => fs::write(path, contents),
                    None => fs::remove_file(path),
                }
                .with_context(|| format!("cannot update {name}"))?;
                eprintln!("updated {name}");
            }
            stale.push(name);
        }
        if self == Self::Check && !stale.is_empty() {
            bail!(
                "out of date: {}; run `cargo xtask {command}`",
                stale.join(", ")
            );
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_check_names_each_stale_file_and_changes_none() {
        let directory = std::env::temp_dir().join(format!("xtask-drift-{}", std::process::id()));
        fs::create_dir_all(&directory).unwrap();
        for name in ["current.rs", "edited.rs", "left_over.rs"] {
            fs::write(directory.join(name), "old").unwrap();
        }
        let expected = [
            ("current.rs", Some("old")),
            ("edited.rs", Some("new")),
            ("left_over.rs", None),
        ];
        let files =
            expected.map(|(name, contents)| (directory.join(name), contents.map(String::from)));

        let error = Mode::Check
            .apply(&files, "codegen")
            .unwrap_err()
            .to_string();
        assert!(
            error.contains("edited.rs") && error.contains("left_over.rs"),
            "{error}"
        );
        assert!(!error.contains("current.rs"), "{error}");
        assert_eq!(read(&directory.join("edited.rs")).unwrap(), "old");

        Mode::Write.apply(&files, "codegen").unwrap();
        Mode::Check.apply(&files, "codegen").unwrap();
        fs::remove_dir_all(directory).unwrap();
    }
}
