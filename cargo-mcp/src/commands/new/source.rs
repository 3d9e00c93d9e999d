//! Where a new project gets the SDK. That is never the registry, whose crates of our names are
//! other people's.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::failure::{Failure, Outcome};

#[derive(Debug, PartialEq)]
pub(super) enum SdkSource {
    Git {
        url: String,
        commit: Option<String>,
    },
    /// The directory of the package `mcp-sdk`.
    Path(PathBuf),
}

impl SdkSource {
    pub(super) fn git(url: String) -> Outcome<Self> {
        match url.contains("://") {
            true => Ok(Self::Git { url, commit: None }),
            false => Err(Failure::usage(
                "--git takes a URL, such as https://HOST/PATH, ssh://git@HOST/PATH or file:///PATH; pass a directory to --path",
            )),
        }
    }

    /// `directory` is a checkout, or the SDK's own directory in one.
    pub(super) fn checkout(directory: &Path) -> Outcome<Self> {
        let directory = std::path::absolute(directory).map_err(Failure::usage)?;
        let is_sdk = |directory: &PathBuf| {
            let manifest =
                std::fs::read_to_string(directory.join("Cargo.toml")).unwrap_or_default();
            manifest
                .lines()
                .any(|line| line.trim() == r#"name = "mcp-sdk""#)
        };
        let found = [directory.join("mcp-sdk"), directory.clone()]
            .into_iter()
            .find(is_sdk);
        found.map(Self::Path).ok_or_else(|| {
            Failure::usage(format!(
                "{} is not a checkout of mcp-sdk",
                directory.display()
            ))
        })
    }

    /// The source of this program, at its exact commit, so that the template fits the SDK.
    pub(super) fn installed() -> Outcome<Self> {
        if let Some(source) = read_install_record().as_ref().and_then(installed_from_git) {
            return Ok(source);
        }
        // Cargo marks the checkouts that it makes for itself, and may delete them at any time.
        let built_in = Path::new(env!("CARGO_MANIFEST_DIR")).parent();
        let checkout = built_in.filter(|root| !root.join(".cargo-ok").exists());
        checkout.and_then(|root| Self::checkout(root).ok()).ok_or_else(|| {
            Failure::usage("the source that this program was built from is not known, or is gone; give --git URL or --path DIR")
        })
    }

    /// The TOML keys of a dependency on this source.
    pub(super) fn to_dependency_keys(&self) -> Outcome<String> {
        let key = |name: &str, text: &str| format!("{name} = {}", toml::Value::from(text));
        match self {
            Self::Git { url, commit: None } => Ok(key("git", url)),
            Self::Git {
                url,
                commit: Some(commit),
            } => Ok(format!("{}, {}", key("git", url), key("rev", commit))),
            Self::Path(directory) => (directory.to_str().map(|directory| key("path", directory)))
                .ok_or_else(|| {
                    Failure::usage(format!("the path {} is not UTF-8", directory.display()))
                }),
        }
    }
}

/// The record that `cargo install` keeps beside the `bin` directory that this program is in.
fn read_install_record() -> Option<Value> {
    let program = std::env::current_exe().ok()?.canonicalize().ok()?;
    let record = std::fs::read(program.parent()?.parent()?.join(".crates2.json")).ok()?;
    serde_json::from_slice(&record).ok()
}

/// A package is recorded as `NAME VERSION (git+URL?branch=BRANCH#COMMIT)`.
fn installed_from_git(record: &Value) -> Option<SdkSource> {
    let mut packages = record["installs"].as_object()?.keys();
    let own_package = packages.find_map(|package| {
        package.strip_prefix(concat!("cargo-mcp ", env!("CARGO_PKG_VERSION"), " (git+"))
    })?;
    let (url, commit) = own_package.strip_suffix(')')?.rsplit_once('#')?;
    Some(SdkSource::Git {
        url: url.split('?').next()?.to_owned(),
        commit: Some(commit.to_owned()),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_git_install_has_a_url_and_a_commit() {
        let keys = |source: &str| {
            let own_package = format!("cargo-mcp {} ({source})", env!("CARGO_PKG_VERSION"));
            let record = json!({"installs": {"a 1.0.0 (git+https://other.example/a#00)": {}, own_package: {}}});
            installed_from_git(&record).map(|source| source.to_dependency_keys().unwrap())
        };
        let expected = r#"git = "https://git.example/sdk", rev = "1f2e""#;
        assert_eq!(keys("git+https://git.example/sdk#1f2e").unwrap(), expected);
        assert_eq!(
            keys("git+https://git.example/sdk?branch=next#1f2e").unwrap(),
            expected
        );
        assert_eq!(keys("path+file:///src/sdk/cargo-mcp"), None);
        assert_eq!(keys("registry+https://registry.example/index"), None);
    }
}
