//! One configuration file: its syntax, its host, and the location of its server tables.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::app::App;
use super::environment::Environment;
use super::error::ConfigError;
use super::rules::HostRules;
use super::syntax::{self, iter_members, normalize_key};

/// The JSON pointer of the server table in a Claude Code plugin's `.mcp.json`, which has no wrapper.
pub(super) const ROOT_TABLE: &str = "";

#[derive(Clone)]
pub(super) struct Document {
    /// As the user wrote it, for messages.
    pub(super) path: PathBuf,
    pub(super) directory: PathBuf,
    /// The root directory of the project that the file applies to.
    pub(super) workspace: PathBuf,
    pub(super) app: Option<App>,
    pub(super) is_toml: bool,
    /// Whether the host loads the file from a project, and not from the user or the system.
    pub(super) is_project_scoped: bool,
    pub(super) root: Value,
}

impl Document {
    pub(super) fn parse(
        text: &str,
        path: &Path,
        app: Option<App>,
        environment: &Environment,
    ) -> Result<Self, ConfigError> {
        let text = text.trim_start_matches('\u{feff}');
        let absolute_path = environment.directory().join(path);
        let app_by_path = App::from_path(&absolute_path);
        let is_toml = app.or(app_by_path) == Some(App::Codex) || has_toml_header(text);
        let root = match is_toml {
            true => syntax::parse_toml(text),
            false => syntax::parse_json(text),
        };
        let root = root.map_err(|reason| ConfigError::in_file(path, reason))?;
        let directory = absolute_path.parent().unwrap_or(&absolute_path).to_owned();
        let is_hidden =
            (directory.file_name()).is_some_and(|name| name.to_string_lossy().starts_with('.'));
        let workspace = directory
            .parent()
            .filter(|_| is_hidden)
            .unwrap_or(&directory);
        let mut document = Self {
            path: path.to_owned(),
            workspace: workspace.to_owned(),
            directory,
            app: app.or(app_by_path),
            is_toml,
            is_project_scoped: false,
            root,
        };
        // A file in one host's directory can have another host's keys.
        if app.is_none() && (app_by_path.is_none() || document.find_tables().is_empty()) {
            document.app = detect_app(&document.root, path).or(app_by_path);
        }
        Ok(document)
    }

    /// The server tables that exist, with their JSON pointers, in ascending precedence.
    pub(super) fn find_tables(&self) -> Vec<(&'static str, &Value)> {
        let pointers = HostRules::for_app(self.app).table_pointers.iter();
        let tables = pointers.filter_map(|pointer| Some((*pointer, self.root.pointer(pointer)?)));
        let tables =
            Vec::from_iter(tables.filter(|(_, table)| !table.is_null() && !is_server(table)));
        let values = || iter_members(&self.root).map(|(_, value)| value);
        let is_plugin_file = tables.is_empty()
            && matches!(self.app, None | Some(App::ClaudeCode | App::VsCode))
            && values().all(Value::is_object)
            && values().any(is_server);
        match is_plugin_file {
            true => vec![(ROOT_TABLE, &self.root)],
            false => tables,
        }
    }

    pub(super) fn has_table(&self, pointer: &str) -> bool {
        self.find_tables().iter().any(|table| table.0 == pointer)
    }

    /// The entries by name, without Claude Code's per-project entries.
    pub(super) fn read_servers(&self) -> Result<Map<String, Value>, ConfigError> {
        let mut servers = Map::new();
        for (pointer, table) in self.find_tables() {
            let table = table.as_object().ok_or_else(|| {
                let key = pointer[1..].replace('/', ".");
                self.to_error(format!(
                    "`{key}` is not an object with a key for each server"
                ))
            })?;
            // opencode 2 keeps these two settings beside the entries of version 1.
            let is_setting = |name: &str, value| {
                pointer == "/mcp" && matches!(name, "servers" | "timeout") && !is_server(value)
            };
            let entries = table
                .iter()
                .filter(|(name, value)| !is_setting(name, *value));
            servers.extend(entries.map(|(name, value)| (name.clone(), value.clone())));
        }
        Ok(servers)
    }

    /// Fails if the file has no server table.
    pub(super) fn require_servers(&self) -> Result<(), ConfigError> {
        let has_projects = self.app == Some(App::ClaudeCode) && self.root["projects"].is_object();
        if has_projects || !self.find_tables().is_empty() {
            return Ok(());
        }
        let pointers = HostRules::for_app(self.app).table_pointers.iter();
        let mut expected_keys = pointers.filter_map(|pointer| pointer.split('/').nth(1));
        let misspelling = expected_keys.find_map(|expected| {
            let mut keys = iter_members(&self.root).map(|(key, _)| key);
            let key =
                keys.find(|key| *key != expected && normalize_key(key) == normalize_key(expected))?;
            Some(format!("it has `{key}`; write `{expected}`"))
        });
        Err(self.to_error(match misspelling {
            Some(message) => message,
            None if self.root.is_null() || self.root == serde_json::json!({}) => "it is empty".into(),
            None => "it has none of the objects `mcpServers`, `servers`, `context_servers`, `mcp_servers` and `mcp`, so it is not a host's configuration".into(),
        }))
    }

    pub(super) fn to_error(&self, reason: String) -> ConfigError {
        ConfigError::in_file(&self.path, reason)
    }
}

/// Whether `value` is one entry, and not a table of entries.
pub(super) fn is_server(value: &Value) -> bool {
    value["command"].is_string() || value["command"].is_array() || value["url"].is_string()
}

/// The host of a file that is not at a standard path, from its keys.
fn detect_app(root: &Value, path: &Path) -> Option<App> {
    let has_entry_with = |table: &str, keys: &[&str]| {
        iter_members(&root[table]).any(|(_, entry)| keys.iter().any(|key| !entry[key].is_null()))
    };
    let file_name = path.file_name()?.to_string_lossy().to_lowercase();
    let is_opencode_entry =
        |entry: &Value| entry["command"].is_array() || entry["type"] == "remote";
    let mut editor_tables = HostRules::for_app(Some(App::VsCode)).table_pointers.iter();
    if has_entry_with("projects", &["mcpServers"]) {
        Some(App::ClaudeCode)
    } else if root["mcpServers"].is_object() {
        let is_gemini = has_entry_with(
            "mcpServers",
            &["httpUrl", "includeTools", "excludeTools", "trust"],
        ) || root["mcp"]["allowed"].is_array()
            || root["mcp"]["excluded"].is_array()
            || file_name == "settings.json"
            || file_name.contains("gemini");
        let is_windsurf = has_entry_with("mcpServers", &["serverUrl"]);
        (is_gemini.then_some(App::GeminiCli)).or(is_windsurf.then_some(App::Windsurf))
    } else if iter_members(&root["mcp"]["servers"]).any(|(_, entry)| is_opencode_entry(entry)) {
        Some(App::Opencode)
    } else if editor_tables.any(|pointer| root.pointer(pointer).is_some()) {
        Some(App::VsCode)
    } else if root["context_servers"].is_object() {
        Some(App::Zed)
    } else if root["mcp_servers"].is_object() {
        Some(App::Codex)
    } else {
        (root["mcp"].is_object() && !is_server(&root["mcp"])).then_some(App::Opencode)
    }
}

fn has_toml_header(text: &str) -> bool {
    let mut lines = text.lines().map(str::trim_start);
    !text.trim_start().starts_with(['{', '/']) && lines.any(|line| line.starts_with("[mcp_servers"))
}
