//! Compiles the release's packages.
//!
//! It runs rustc on the libraries that cargo built for the workspace. As packages, they would select
//! other features, and so compile their dependencies again.

use std::collections::BTreeMap;
use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;
use toml::Table;

use crate::support::process::succeed;
use crate::support::workspace;

fn read_manifest(package: &Path) -> Result<Table> {
    Ok(workspace::read(&package.join("Cargo.toml"))?.parse()?)
}

#[derive(Clone, Copy)]
pub(super) enum Output {
    /// Metadata only, which is enough to check a dependent crate.
    Check,
    Library,
    Macros,
    Program,
}

#[derive(Clone)]
struct Library {
    crate_name: String,
    file: PathBuf,
}

pub(super) struct Compiler<'a> {
    /// cargo's messages about the workspace's build.
    messages: &'a [Value],
    /// The released root manifest.
    workspace: Table,
    /// The released libraries that have been compiled, by package. They take precedence over today's.
    libraries: BTreeMap<String, Library>,
}

impl<'a> Compiler<'a> {
    pub(super) fn new(messages: &'a [Value], release: &Path) -> Result<Self> {
        Ok(Self {
            messages,
            workspace: read_manifest(release)?,
            libraries: BTreeMap::new(),
        })
    }

    /// Compiles the crate whose first file is `root`, and returns the file that this makes.
    pub(super) fn compile(
        &mut self,
        package: &Path,
        root: &Path,
        output: Output,
        features: &[&str],
    ) -> Result<PathBuf> {
        let manifest = read_manifest(package)?;
        let name = manifest["package"]["name"].as_str().context("no name")?;
        let library_name = manifest.get("lib").and_then(|library| library.get("name"));
        let crate_name = to_crate_name(library_name.and_then(toml::Value::as_str).unwrap_or(name));
        let is_library = root.ends_with("lib.rs");
        let (emit, kind, file) = match output {
            Output::Check if is_library => ("metadata", "lib", format!("lib{crate_name}.rmeta")),
            Output::Check => ("metadata", "bin", "libmain.rmeta".into()),
            Output::Library => ("link", "lib", format!("lib{crate_name}.rlib")),
            Output::Macros => (
                "link",
                "proc-macro",
                format!("{DLL_PREFIX}{crate_name}{DLL_SUFFIX}"),
            ),
            Output::Program => ("link", "bin", crate_name.clone()),
        };
        let file = root.with_file_name(file);
        let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
        // A new warning, such as a deprecation, breaks no program.
        rustc
            .args(["--edition=2024", "--cap-lints=allow", "-Cembed-bitcode=no"])
            .args(["--emit", emit, "--crate-type", kind])
            .args(
                features
                    .iter()
                    .map(|name| format!("--cfg=feature={name:?}")),
            )
            .arg(root)
            .arg("-o")
            .arg(&file)
            .env("CARGO_MANIFEST_DIR", package)
            .env("CARGO_PKG_NAME", name)
            .env("CARGO_PKG_VERSION", "1.0.0");
        if is_library {
            rustc.args(["--crate-name", &crate_name]);
        }
        if matches!(output, Output::Macros) {
            rustc.arg("--extern=proc_macro");
        }
        // A binary depends on the library of its own package.
        let mut libraries = Vec::from_iter(self.libraries.get(name).cloned());
        for (name, entry) in manifest["dependencies"].as_table().into_iter().flatten() {
            let is_enabled_by = |feature: &&str| {
                let listed = manifest["features"][feature].as_array();
                listed.is_some_and(|listed| listed.contains(&format!("dep:{name}").into()))
            };
            if entry.get("optional").is_none() || features.iter().any(is_enabled_by) {
                libraries.push(self.find_library(name, entry)?);
            }
        }
        for Library { crate_name, file } in &libraries {
            rustc.arg(format!("--extern={crate_name}={}", file.display()));
        }
        for Library { file, .. } in libraries.iter().chain(self.libraries.values()) {
            rustc.arg(format!(
                "-Ldependency={}",
                file.with_file_name("").display()
            ));
        }
        succeed(&mut rustc)?;
        if is_library {
            let library = Library {
                crate_name,
                file: file.clone(),
            };
            self.libraries.insert(name.to_owned(), library);
        }
        Ok(file)
    }

    /// The compiled library for an entry of a manifest's `dependencies`.
    fn find_library(&self, name: &str, entry: &toml::Value) -> Result<Library> {
        if let Some(released) = self.libraries.get(name) {
            return Ok(released.clone());
        }
        let entry = match entry.get("workspace") {
            Some(_) => &self.workspace["workspace"]["dependencies"][name],
            None => entry,
        };
        let version = entry.get("version").unwrap_or(entry).as_str();
        let series = get_series(version.context("no version")?.trim_start_matches('='));
        let candidates = self.messages.iter().filter_map(|message| {
            let (package, version) = parse_package_id(message["package_id"].as_str()?)?;
            let mut files = message["filenames"]
                .as_array()?
                .iter()
                .filter_map(Value::as_str);
            let library = Library {
                crate_name: message["target"]["name"].as_str()?.to_owned(),
                file: files.find(|file| file.ends_with(".rlib"))?.into(),
            };
            let feature_count = message["features"].as_array()?.len();
            (package == name && get_series(version) == series).then_some((library, feature_count))
        });
        // A copy with fewer features was built for a macro.
        let library = candidates.max_by_key(|(_, feature_count)| *feature_count);
        library
            .map(|(library, _)| library)
            .with_context(|| format!("no binary of the workspace depends on {name} {series}"))
    }
}

/// The name and version in `SOURCE#NAME@VERSION`, or in `DIRECTORY/NAME#VERSION`.
fn parse_package_id(id: &str) -> Option<(&str, &str)> {
    let (source, fragment) = id.rsplit_once('#')?;
    fragment
        .split_once('@')
        .or_else(|| Some((source.rsplit('/').next()?, fragment)))
}

fn to_crate_name(package: &str) -> String {
    package.replace('-', "_")
}

/// What compatible versions share: `1` of `1.4.2`, and `0.8` of `0.8.1`.
fn get_series(version: &str) -> &str {
    let mut dots = version.match_indices('.');
    let end = dots.nth(usize::from(version.starts_with("0.")));
    end.map_or(version, |(end, _)| &version[..end])
}
