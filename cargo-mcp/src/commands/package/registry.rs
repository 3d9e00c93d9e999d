//! `server.json`, in the MCP Registry's schema of 2025-12-11.
//!
//! The rules and their names are those of modelcontextprotocol/registry a9005f1f4a,
//! `internal/validators`.

use std::path::Path;

use regex_lite::Regex;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::bundle::remove_nulls;
use super::manifest::Manifest;
use crate::failure::{Failure, Outcome};
use crate::input_file::{self, in_file};
use crate::terminal;

const SCHEMA: &str = "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json";
const MAX_DESCRIPTION_LENGTH: usize = 100;
const MAX_NAME_LENGTH: usize = 200;

struct Rule {
    name: &'static str,
    pattern: &'static str,
    requirement: &'static str,
}

const SERVER_NAME: Rule = Rule {
    name: "invalid-server-name",
    pattern: r"^[a-zA-Z0-9][a-zA-Z0-9.-]*[a-zA-Z0-9]/[a-zA-Z0-9][\w.-]*[a-zA-Z0-9]$",
    requirement: "a name such as io.github.USER/notes, of at most 200 characters, whose two parts start and end with a letter or digit",
};
const RELEASE_ASSET: Rule = Rule {
    name: "ValidateMCPBURL",
    pattern: r"^https://(?i:www\.)?((?i:github\.com)/[a-zA-Z0-9-]{1,39}/[\w.-]+/releases/download/[^/\s]+/[^/\s]+|(?i:gitlab\.com)(/[\w.-]+)+/-/(releases/[^/\s]+/downloads/[^/\s]+|package_files/\d+/download))$",
    requirement: "the https:// URL of a GitHub or GitLab release asset",
};
const URL_MENTIONS_MCP: Rule = Rule {
    name: "ValidateMCPB",
    pattern: "(?i)mcp",
    requirement: "a bundle URL that contains `mcp`",
};
const WEBSITE_SCHEME: Rule = Rule {
    name: "website-url-invalid-scheme",
    pattern: "^(?i:https)://[^/]",
    requirement: "an https:// URL",
};
const WEBSITE_CHARACTERS: Rule = Rule {
    name: "website-url-invalid-characters",
    pattern: r#"^[^"'<>\s]*$"#,
    requirement: "a URL without quotes, angle brackets or spaces",
};
/// Captures the root of the repository, since a monorepo's link continues to a directory.
const REPOSITORY: Rule = Rule {
    name: "invalid-repository-url",
    pattern: r"^(?i)https?://(?:www\.)?(?:github\.com/(?<github>[\w.-]+/[\w.-]+?)(?:\.git)?(?:[/#?].*)?|gitlab\.com/(?<gitlab>[\w.-]+(?:/[\w.-]+?)+?)(?:\.git)?(?:/-/.*|/?(?:[#?].*)?))$",
    requirement: "the URL of a GitHub or GitLab repository",
};

impl Rule {
    fn to_regex(&self) -> Regex {
        Regex::new(self.pattern).expect("the pattern is valid")
    }

    fn check(&self, key: &str, value: &str) -> Result<(), String> {
        match self.to_regex().is_match(value) {
            true => Ok(()),
            false => Err(self.describe_violation(key, value)),
        }
    }

    fn describe_violation(&self, key: &str, value: &str) -> String {
        format!(
            "{key} is {value:?}, but the registry requires {} (rule {})",
            self.requirement, self.name
        )
    }
}

pub(super) struct RegistryEntry {
    name: String,
    bundle_url: String,
    repository: Option<Value>,
    website_url: Option<String>,
}

impl RegistryEntry {
    pub(super) fn new(manifest: &Manifest, bundle_name: &str) -> Outcome<Self> {
        let (package_name, version) = (&manifest.name, &manifest.version);
        let repository = manifest.repository.as_deref().and_then(|url| {
            let violation = || REPOSITORY.describe_violation("`repository` in Cargo.toml", url);
            omit_if_invalid(parse_repository(url).ok_or_else(violation))
        });
        let github_path = repository
            .filter(|(source, _)| *source == "github")
            .map(|(_, path)| path);
        let owner = github_path.and_then(|path| path.split('/').next());

        let default_name = owner.map(|owner| format!("io.github.{owner}/{package_name}"));
        let name = (manifest.settings.name.clone().or(default_name))
            .unwrap_or_else(|| use_placeholder("name", format!("com.example/{package_name}")));
        let name_key = "`name` in [package.metadata.mcp]";
        SERVER_NAME.check(name_key, &name).map_err(Failure::usage)?;
        if name.len() > MAX_NAME_LENGTH {
            return Err(Failure::usage(
                SERVER_NAME.describe_violation(name_key, &name),
            ));
        }

        let configured_url = (manifest.settings.url.as_ref()).map(|url| {
            url.replace("{version}", version)
                .replace("{file}", bundle_name)
        });
        let default_url = github_path.map(|path| {
            format!("https://github.com/{path}/releases/download/v{version}/{bundle_name}")
        });
        let bundle_url = match configured_url.or(default_url) {
            Some(url) => {
                for rule in [RELEASE_ASSET, URL_MENTIONS_MCP] {
                    rule.check("`url` in [package.metadata.mcp]", &url)
                        .map_err(Failure::usage)?;
                }
                url
            }
            None => use_placeholder("url", format!("https://example.com/{bundle_name}")),
        };

        let website_url = manifest.homepage.clone().and_then(|url| {
            let check = |rule: &Rule| rule.check("`homepage` in Cargo.toml", &url);
            omit_if_invalid(
                [WEBSITE_SCHEME, WEBSITE_CHARACTERS]
                    .iter()
                    .try_for_each(check),
            )
            .map(|()| url)
        });
        let repository = repository.map(|(source, path)| json!({"url": format!("https://{source}.com/{path}"), "source": source}));
        Ok(Self {
            name,
            bundle_url,
            repository,
            website_url,
        })
    }

    /// The new `server.json`. It keeps what `existing` has for this server and this run does not
    /// generate: other members, other kinds of package, and other platforms' bundles of this version.
    pub(super) fn merge_into(&self, existing: Value, manifest: &Manifest, bundle: &[u8]) -> Value {
        let get_file_name = |url: &str| url.rsplit('/').next().map(str::to_owned);
        let is_same_release =
            existing["name"] == *self.name && existing["version"] == *manifest.version;
        let is_kept = |package: &&Value| {
            let url = package["identifier"].as_str().unwrap_or_default();
            let is_replaced = url == self.bundle_url
                || (url.ends_with(".mcpb")
                    && get_file_name(url) == get_file_name(&self.bundle_url));
            package["registryType"] != "mcpb" || (is_same_release && !is_replaced)
        };
        let mut packages = Vec::from_iter(
            existing["packages"]
                .as_array()
                .into_iter()
                .flatten()
                .filter(is_kept)
                .cloned(),
        );
        packages.push(self.describe_package(manifest, bundle));
        packages.sort_by_key(|package| package["identifier"].to_string());
        let generated = [
            ("$schema", json!(SCHEMA)),
            ("name", json!(self.name)),
            (
                "description",
                json!(truncate_description(manifest.description())),
            ),
            ("version", json!(manifest.version)),
            ("websiteUrl", json!(self.website_url)),
            ("repository", json!(self.repository)),
            ("packages", json!(packages)),
        ];
        let mut members = existing.as_object().cloned().unwrap_or_default();
        members.extend(generated.map(|(key, value)| (key.to_owned(), value)));
        remove_nulls(members.into())
    }

    fn describe_package(&self, manifest: &Manifest, bundle: &[u8]) -> Value {
        let variables = Vec::from_iter(manifest.settings.env.iter().map(|(name, variable)| {
            json!({
                "name": name,
                "description": variable.description,
                "isRequired": variable.required,
                "isSecret": variable.secret,
                "default": variable.default,
            })
        }));
        let digest = String::from_iter(
            Sha256::digest(bundle)
                .iter()
                .map(|byte| format!("{byte:02x}")),
        );
        json!({
            "registryType": "mcpb",
            "identifier": self.bundle_url,
            "fileSha256": digest,
            "transport": {"type": "stdio"},
            "environmentVariables": (!variables.is_empty()).then_some(variables),
        })
    }
}

/// The `server.json` of an earlier run, or null.
pub(super) fn read_existing(path: &Path) -> Outcome<Value> {
    match path.exists() {
        true => {
            mcp_codegen::input::json(&input_file::read(path)?).map_err(|error| in_file(path, error))
        }
        false => Ok(Value::Null),
    }
}

/// The hosting service, and the path of the repository's root on it.
fn parse_repository(url: &str) -> Option<(&'static str, &str)> {
    let captures = REPOSITORY.to_regex().captures(url)?;
    ["github", "gitlab"]
        .into_iter()
        .find_map(|source| Some((source, captures.name(source)?.as_str())))
}

/// For an optional member, whose value in Cargo.toml also serves other purposes.
fn omit_if_invalid<T>(result: Result<T, String>) -> Option<T> {
    result
        .inspect_err(|violation| terminal::warning(&format!("{violation}; server.json omits it")))
        .ok()
}

fn truncate_description(description: String) -> String {
    if description.chars().count() <= MAX_DESCRIPTION_LENGTH {
        return description;
    }
    terminal::warning(&format!(
        "the registry limits a description to {MAX_DESCRIPTION_LENGTH} characters, so server.json truncates it"
    ));
    description
        .chars()
        .take(MAX_DESCRIPTION_LENGTH - 1)
        .chain(['…'])
        .collect()
}

fn use_placeholder(key: &str, placeholder: String) -> String {
    terminal::warning(&format!(
        "server.json has the placeholder {placeholder}; before you publish, set `repository` in Cargo.toml to a GitHub URL, or `{key}` in [package.metadata.mcp]"
    ));
    placeholder
}

#[test]
fn a_repository_url_is_reduced_to_its_root() {
    for (url, expected) in [
        (
            "https://GitHub.com/acme/tools.git",
            Some(("github", "acme/tools")),
        ),
        (
            "http://www.github.com/acme/tools.rs/tree/main/notes",
            Some(("github", "acme/tools.rs")),
        ),
        (
            "https://github.com/acme/tools#readme",
            Some(("github", "acme/tools")),
        ),
        (
            "https://gitlab.com/acme/team/tools.git/",
            Some(("gitlab", "acme/team/tools")),
        ),
        (
            "https://gitlab.com/acme/tools/-/tree/main/notes",
            Some(("gitlab", "acme/tools")),
        ),
        ("https://github.com/acme", None),
        ("https://git.example/acme/tools", None),
    ] {
        assert_eq!(parse_repository(url), expected, "{url}");
    }
}
