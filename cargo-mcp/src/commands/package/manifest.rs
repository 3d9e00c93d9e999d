//! The server's metadata in `Cargo.toml`.

use std::collections::BTreeMap;

use cargo_metadata::Package;
use serde::Deserialize;

use crate::failure::{Failure, Outcome};

pub(super) struct Manifest {
    pub(super) name: String,
    pub(super) version: String,
    description: Option<String>,
    pub(super) authors: Vec<String>,
    pub(super) license: Option<String>,
    pub(super) keywords: Vec<String>,
    pub(super) repository: Option<String>,
    pub(super) homepage: Option<String>,
    pub(super) documentation: Option<String>,
    pub(super) settings: Settings,
}

/// The table `[package.metadata.mcp]`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Settings {
    pub(super) name: Option<String>,
    pub(super) url: Option<String>,
    pub(super) args: Vec<String>,
    pub(super) env: BTreeMap<String, Variable>,
}

/// A variable that a host asks its user for.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Variable {
    pub(super) description: String,
    #[serde(default)]
    pub(super) required: bool,
    #[serde(default)]
    pub(super) secret: bool,
    pub(super) default: Option<String>,
}

impl Manifest {
    pub(super) fn from_package(package: &Package) -> Outcome<Self> {
        let settings =
            Option::<Settings>::deserialize(&package.metadata["mcp"]).map_err(|error| {
                Failure::usage(format!(
                    "[package.metadata.mcp] in Cargo.toml is not valid: {error}"
                ))
            })?;
        let links = [
            ("repository", &package.repository),
            ("homepage", &package.homepage),
            ("documentation", &package.documentation),
        ];
        for (key, link) in links {
            if link
                .as_ref()
                .is_some_and(|link| !link.contains("://") || link.contains(char::is_whitespace))
            {
                return Err(Failure::usage(format!(
                    "`{key}` in Cargo.toml must be a URL, such as https://HOST/PATH"
                )));
            }
        }
        Ok(Self {
            name: package.name.to_string(),
            version: package.version.to_string(),
            description: package.description.clone(),
            authors: package.authors.clone(),
            license: package.license.clone(),
            keywords: package.keywords.clone(),
            repository: package.repository.clone(),
            homepage: package.homepage.clone(),
            documentation: package.documentation.clone(),
            settings: settings.unwrap_or_default(),
        })
    }

    /// The description on one line. Both output formats require one.
    pub(super) fn description(&self) -> String {
        let words = Vec::from_iter(
            self.description
                .iter()
                .flat_map(|text| text.split_whitespace()),
        );
        match words.is_empty() {
            true => format!("The {} MCP server", self.name),
            false => words.join(" "),
        }
    }
}
