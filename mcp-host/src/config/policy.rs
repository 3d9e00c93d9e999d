//! A host's settings outside the entries: project trust, server approvals, and access lists.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::app::App;
use super::document::Document;
use super::entry::Entry;
use super::environment::Environment;
use super::error::ConfigError;
use super::filter::{ToolFilter, matches_wildcard};
use super::syntax::{self, iter_members, iter_strings};
use super::text;
use super::transport::Transport;

/// Whether the user trusts the project in `directory`, according to the host's own records.
/// `user_documents` are the system's and the user's files: a project cannot trust itself.
///
/// `None` if the host has no such record that can be read.
pub(super) fn read_project_trust(
    app: App,
    directory: &Path,
    user_documents: &[Document],
    environment: &Environment,
) -> Result<Option<bool>, ConfigError> {
    let find_record = |key: &str| {
        let directories = environment
            .project_directories()
            .skip_while(|other| *other != directory);
        let mut directories = std::iter::once(directory).chain(directories);
        directories.find_map(|directory| {
            let records = user_documents
                .iter()
                .rev()
                .flat_map(|user| iter_members(&user.root["projects"]));
            let mut records =
                records.filter(|(path, _)| is_same_directory(Path::new(path), directory));
            records.find_map(|(_, record)| record.get(key))
        })
    };
    Ok(match app {
        // openai/codex cfbdbdcc4a, `codex-rs/config/src/loader/mod.rs`.
        App::Codex => Some(find_record("trust_level").is_some_and(|level| level == "trusted")),
        App::ClaudeCode => {
            Some(find_record("hasTrustDialogAccepted").is_some_and(|value| value == true))
        }
        App::GeminiCli => Some(read_gemini_trust(directory, user_documents, environment)?),
        _ => None,
    })
}

/// google-gemini/gemini-cli 4b0312ccb8, `packages/core/src/utils/trust.ts`.
fn read_gemini_trust(
    directory: &Path,
    user_documents: &[Document],
    environment: &Environment,
) -> Result<bool, ConfigError> {
    let is_restricted = environment.get_variable("GEMINI_RESTRICTED_MODE") == Some("true");
    let mut settings = user_documents
        .iter()
        .rev()
        .map(|user| &user.root["security"]["folderTrust"]);
    let is_trust_enabled = settings.find_map(|setting| setting["enabled"].as_bool());
    match (
        environment.get_variable("GEMINI_CLI_TRUST_WORKSPACE"),
        is_trust_enabled,
    ) {
        _ if is_restricted => return Ok(false),
        (Some("false"), _) => return Ok(false),
        (Some("true"), _) | (_, Some(false)) => return Ok(true),
        _ => {}
    }
    let default_path = || {
        Some(
            App::GeminiCli
                .user_file(environment)?
                .with_file_name("trustedFolders.json"),
        )
    };
    let rules = read_settings(
        environment
            .get_path("GEMINI_CLI_TRUSTED_FOLDERS_PATH")
            .or_else(default_path),
    )?;
    let directory = canonicalize(directory);
    let matching = iter_members(&rules).filter(|(path, level)| {
        let path = Path::new(path);
        let root = path
            .parent()
            .filter(|_| *level == "TRUST_PARENT")
            .unwrap_or(path);
        root.is_absolute() && directory.starts_with(canonicalize(root))
    });
    let longest = matching.max_by_key(|(path, _)| path.len());
    Ok(longest.is_some_and(|(_, level)| level == "TRUST_FOLDER" || level == "TRUST_PARENT"))
}

/// The member of Claude Code's `projects` for the innermost directory of the current project.
pub(super) fn find_project_record<'a>(
    user: &'a Document,
    environment: &Environment,
) -> Option<(&'a String, &'a Value)> {
    let mut directories =
        std::iter::once(environment.directory()).chain(environment.project_directories());
    directories.find_map(|directory| {
        iter_members(&user.root["projects"])
            .find(|(path, _)| is_same_directory(Path::new(path), directory))
    })
}

fn is_same_directory(recorded: &Path, directory: &Path) -> bool {
    recorded == directory || recorded == canonicalize(directory)
}

fn canonicalize(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// The JSON in a file, or null if there is no such file.
fn read_settings(path: Option<PathBuf>) -> Result<Value, ConfigError> {
    let Some(path) = path else {
        return Ok(Value::Null);
    };
    let text = text::read_optional(&path)?.unwrap_or_default();
    syntax::parse_json(&text).map_err(|reason| ConfigError::in_file(&path, reason))
}

/// The restrictions and approvals in all of a host's settings. Allowlists intersect.
#[derive(Default)]
pub(super) struct Policy {
    app: Option<App>,
    /// Matchers in Claude Code's format: `serverName`, `serverCommand` or `serverUrl`.
    denied_servers: Vec<Value>,
    server_allowlists: Vec<Vec<Value>>,
    /// Patterns for the names of the project's servers that the user has approved.
    approved_servers: Vec<String>,
    /// Patterns for the host's qualified tool names, each with whether it allows.
    tool_rules: Vec<(String, bool)>,
}

impl Policy {
    pub(super) fn read(
        app: Option<App>,
        documents: &[Document],
        is_project_trusted: bool,
        environment: &Environment,
    ) -> Result<Self, ConfigError> {
        let mut policy = Self {
            app,
            ..Self::default()
        };
        for document in documents {
            // An untrusted project can restrict access, and cannot grant it.
            let can_grant = is_project_trusted || !document.is_project_scoped;
            match app {
                Some(App::GeminiCli) => policy.add_gemini_settings(document)?,
                Some(App::Opencode) => policy.add_opencode_settings(&document.root, can_grant),
                Some(App::ClaudeCode) => {
                    if let Some((_, record)) = find_project_record(document, environment) {
                        policy.add_claude_settings(record, can_grant);
                    }
                    policy.add_claude_directory(&document.directory.join(".claude"), can_grant)?;
                }
                _ => {}
            }
        }
        Ok(policy)
    }

    /// Reads the settings files in a `.claude` directory.
    pub(super) fn add_claude_directory(
        &mut self,
        directory: &Path,
        can_grant: bool,
    ) -> Result<(), ConfigError> {
        for file_name in ["settings.json", "settings.local.json"] {
            self.add_claude_settings(&read_settings(Some(directory.join(file_name)))?, can_grant);
        }
        Ok(())
    }

    /// See <https://code.claude.com/docs/en/mcp>, "Project server approvals and workspace trust".
    fn add_claude_settings(&mut self, settings: &Value, can_grant: bool) {
        for key in ["disabledMcpServers", "disabledMcpjsonServers"] {
            self.denied_servers
                .extend(iter_strings(&settings[key]).map(to_name_matcher));
        }
        self.denied_servers.extend(
            settings["deniedMcpServers"]
                .as_array()
                .into_iter()
                .flatten()
                .cloned(),
        );
        self.server_allowlists
            .extend(settings["allowedMcpServers"].as_array().cloned());
        for rule in iter_strings(&settings["permissions"]["deny"]) {
            // `mcp__github` denies every tool of that server.
            self.tool_rules
                .extend([(rule.to_owned(), false), (format!("{rule}__*"), false)]);
        }
        if can_grant {
            let all = (settings["enableAllProjectMcpServers"] == true).then_some("*");
            let approved = iter_strings(&settings["enabledMcpjsonServers"]).chain(all);
            self.approved_servers.extend(approved.map(str::to_owned));
        }
    }

    fn add_gemini_settings(&mut self, document: &Document) -> Result<(), ConfigError> {
        let settings = &document.root["mcp"];
        let states = read_settings(Some(document.directory.join("mcp-server-enablement.json")))?;
        let disabled = iter_members(&states).filter(|(_, state)| state["enabled"] == false);
        let denied =
            iter_strings(&settings["excluded"]).chain(disabled.map(|(name, _)| name.as_str()));
        self.denied_servers.extend(denied.map(to_name_matcher));
        if settings["allowed"].is_array() {
            self.server_allowlists.push(
                iter_strings(&settings["allowed"])
                    .map(to_name_matcher)
                    .collect(),
            );
        }
        Ok(())
    }

    /// `tools` and `permission` are the keys of version 1, and `permissions` that of version 2.
    fn add_opencode_settings(&mut self, settings: &Value, can_grant: bool) {
        let by_pattern =
            iter_members(&settings["tools"]).chain(iter_members(&settings["permission"]));
        let listed = settings["permissions"].as_array().into_iter().flatten();
        let rules = (by_pattern.map(|(pattern, effect)| (pattern.as_str(), effect)))
            .chain(listed.filter_map(|rule| Some((rule["action"].as_str()?, &rule["effect"]))))
            .map(|(pattern, effect)| (pattern.to_owned(), effect != false && effect != "deny"));
        self.tool_rules
            .extend(rules.filter(|(_, is_allowed)| can_grant || !is_allowed));
    }

    /// Whether Claude Code's records approve the project's server `name`.
    pub(super) fn is_approved(&self, name: &str) -> bool {
        self.approved_servers
            .iter()
            .any(|approved| approved == name || approved == "*")
    }

    /// Disables `entry` or restricts its tools, as the settings require.
    pub(super) fn apply(&self, entry: &mut Entry) {
        let is_listed = |matchers: &[Value]| {
            matchers
                .iter()
                .any(|matcher| matches_server(matcher, entry))
        };
        let is_allowed = !is_listed(&self.denied_servers)
            && self
                .server_allowlists
                .iter()
                .all(|allowlist| is_listed(allowlist));
        entry.is_enabled &= is_allowed;
        let name = entry
            .name()
            .replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        let prefix = match self.app {
            Some(App::ClaudeCode) => format!("mcp__{name}__"),
            _ => format!("{name}_"),
        };
        entry.restrict_tools(
            ToolFilter::default().with_rules(prefix, self.tool_rules.iter().cloned()),
        );
    }
}

fn to_name_matcher(name: &str) -> Value {
    serde_json::json!({ "serverName": name })
}

fn matches_server(matcher: &Value, entry: &Entry) -> bool {
    if let Some(name) = matcher["serverName"].as_str() {
        return name.to_lowercase() == entry.name().to_lowercase();
    }
    match entry.transport() {
        Ok(Transport::Http { url, .. }) => matcher["serverUrl"]
            .as_str()
            .is_some_and(|pattern| matches_wildcard(pattern, &url)),
        Ok(Transport::Stdio { program, args, .. }) => {
            iter_strings(&matcher["serverCommand"]).eq(std::iter::once(&program).chain(&args))
        }
        Err(_) => false,
    }
}
