//! Loads all the files of a host, and merges their entries by precedence.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Map, Value};

use super::app::App;
use super::document::{Document, is_server};
use super::entry::Entry;
use super::environment::Environment;
use super::error::ConfigError;
use super::policy::{Policy, find_project_record, read_project_trust};
use super::syntax::{iter_members, iter_strings};
use super::text;
use super::variables::Scope;

/// The files of one configuration, in ascending precedence.
pub(super) struct Layers {
    pub(super) app: Option<App>,
    pub(super) documents: Vec<Document>,
    /// For each document, whether it is trusted. `None` if the host's record cannot be read.
    trust: Vec<Option<bool>>,
    is_project_trusted: bool,
    policy: Policy,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Entries {
    pub(super) active: BTreeMap<String, Entry>,
    /// The project's entries for which the host has no approval on record.
    pub(super) unapproved: BTreeMap<String, Entry>,
    /// Claude Code's entries for other projects.
    pub(super) other_projects: BTreeMap<String, Entry>,
}

impl Layers {
    /// A file that the caller named explicitly, which counts as approval.
    pub(super) fn from_document(
        document: Document,
        environment: &Environment,
    ) -> Result<Self, ConfigError> {
        let (app, documents) = (document.app, vec![document]);
        Ok(Self {
            app,
            policy: Policy::read(app, &documents, true, environment)?,
            documents,
            trust: vec![Some(true)],
            is_project_trusted: true,
        })
    }

    /// The files of `app` that exist.
    pub(super) fn load(app: App, environment: &Environment) -> Result<Self, ConfigError> {
        let has_file = |directory: &&Path| {
            app.project_files(directory)
                .iter()
                .any(|file| file.exists())
        };
        // Codex merges every project file up to the repository root. The others use the nearest.
        let max_directories = if app == App::Codex { usize::MAX } else { 1 };
        let directories = Vec::from_iter(
            environment
                .project_directories()
                .filter(has_file)
                .take(max_directories),
        );
        let workspace = directories
            .first()
            .copied()
            .unwrap_or(environment.directory());
        let load_files = |paths: &[PathBuf], workspace: &Path| {
            let mut documents = Vec::new();
            for path in paths {
                if let Some(text) = text::read_optional(path)? {
                    let document = Document::parse(&text, path, Some(app), environment)?;
                    document.read_servers()?;
                    documents.push(Document {
                        workspace: workspace.to_owned(),
                        ..document
                    });
                }
            }
            Ok::<_, ConfigError>(documents)
        };

        let (system_defaults, system_overrides) = app.system_files(environment);
        let mut user_paths = app.user_files(environment);
        user_paths.extend(
            environment
                .get_path("OPENCODE_CONFIG")
                .filter(|_| app == App::Opencode),
        );
        let mut documents = load_files(&[&system_defaults[..], &user_paths].concat(), workspace)?;
        let project_index = documents.len();
        documents.extend(load_files(&system_overrides, workspace)?);
        let mut trust = vec![Some(true); documents.len()];
        let is_project_trusted =
            read_project_trust(app, workspace, &documents, environment)? == Some(true);

        let mut project_layers = Vec::new();
        for directory in directories {
            let is_trusted = read_project_trust(app, directory, &documents, environment)?;
            match load_files(&app.project_files(directory), directory) {
                Ok(loaded) => project_layers.extend(
                    loaded
                        .into_iter()
                        .rev()
                        .map(|document| (document, is_trusted)),
                ),
                // These hosts do not read an untrusted project's file, so its errors do not matter.
                Err(error) if is_trusted == Some(false) && app != App::ClaudeCode => {
                    tracing::warn!(%error, "skipped the configuration of an untrusted project");
                }
                Err(error) => return Err(error),
            }
        }
        // The layers are in descending precedence, and each is inserted before the previous one.
        for (document, is_trusted) in project_layers {
            documents.insert(
                project_index,
                Document {
                    is_project_scoped: true,
                    ..document
                },
            );
            trust.insert(project_index, is_trusted);
        }
        if documents.is_empty() {
            user_paths.extend(app.project_file(workspace));
            let paths = Vec::from_iter(user_paths.iter().map(|path| path.display().to_string()));
            return Err(ConfigError::new(match paths.is_empty() {
                true => format!("{app} has no configuration, because there is no home directory"),
                false => format!("{app} has no configuration at {}", paths.join(" or ")),
            }));
        }

        let mut policy = Policy::read(Some(app), &documents, is_project_trusted, environment)?;
        if app == App::ClaudeCode {
            let default_directory = environment
                .home_directory()
                .map(|home| home.join(".claude"));
            if let Some(directory) = environment
                .get_path("CLAUDE_CONFIG_DIR")
                .or(default_directory)
            {
                policy.add_claude_directory(&directory, true)?;
            }
            // A project can have settings without having an `.mcp.json`.
            for directory in environment.project_directories() {
                policy.add_claude_directory(&directory.join(".claude"), false)?;
            }
        }
        Ok(Self {
            app: Some(app),
            documents,
            trust,
            is_project_trusted,
            policy,
        })
    }

    pub(super) fn merge(&self, environment: &Environment) -> Result<Entries, ConfigError> {
        let environment = Arc::new(environment.clone());
        let create_scope =
            |document| Arc::new(Scope::new(document, &environment, self.is_project_trusted));
        let mut entries = Entries::default();
        let mut restricting_entries = Vec::new();
        for (document, trust) in self.documents.iter().zip(&self.trust) {
            let scope = create_scope(document);
            for (name, fields) in document.read_servers()? {
                let is_approved = match self.app {
                    Some(App::ClaudeCode) if document.is_project_scoped => {
                        self.policy.is_approved(&name)
                    }
                    _ => *trust == Some(true),
                };
                let mut entry = Entry::new(&name, fields, &scope);
                if !is_approved {
                    // The host may be using this entry, so its restrictions still apply.
                    restricting_entries.extend(trust.is_none().then(|| entry.clone()));
                    entry.error = Some(format!(
                        "there is no record that the host trusts this project's entry; review the file, then name it explicitly, as in `--config {}`",
                        document.path.display()
                    ));
                    entries.unapproved.insert(name, entry);
                    continue;
                }
                if let Some(base) = entries.active.remove(&name) {
                    entry = merge_entry(document, base, entry, &scope);
                }
                entries.active.insert(name, entry);
            }
        }
        for restricting in restricting_entries {
            if let Some(entry) = entries.active.get_mut(restricting.name()) {
                entry.is_enabled &= restricting.is_enabled;
                entry.restrict_tools(restricting.tools().clone());
            }
        }
        let user = self
            .documents
            .first()
            .filter(|document| !document.is_project_scoped);
        if let (Some(App::ClaudeCode), Some(user)) = (self.app, user) {
            add_claude_project_entries(&mut entries, user, &create_scope(user));
        }
        for entry in entries
            .active
            .values_mut()
            .chain(entries.unapproved.values_mut())
        {
            self.policy.apply(entry);
        }
        Ok(entries)
    }
}

/// Codex and opencode 1 merge entries key by key, so a project can only disable a server, for
/// example. The other hosts replace the whole entry.
fn merge_entry(document: &Document, base: Entry, overriding: Entry, scope: &Arc<Scope>) -> Entry {
    let merges_keys = document.app == Some(App::Codex)
        || (document.app == Some(App::Opencode) && !document.has_table("/mcp/servers"));
    match (base.fields.clone(), &overriding.fields) {
        (Value::Object(mut fields), Value::Object(overrides)) if merges_keys => {
            merge_objects(&mut fields, overrides.clone());
            let scope = if is_server(&overriding.fields) {
                scope
            } else {
                &base.scope
            };
            Entry::new(base.name(), fields.into(), scope)
        }
        _ => overriding,
    }
}

fn merge_objects(base: &mut Map<String, Value>, overrides: Map<String, Value>) {
    for (key, value) in overrides {
        match (base.get_mut(&key), value) {
            (Some(Value::Object(base)), Value::Object(overrides)) => merge_objects(base, overrides),
            (_, value) => _ = base.insert(key, value),
        }
    }
}

/// Adds the entries under `projects` in `~/.claude.json`, which have the highest precedence.
fn add_claude_project_entries(entries: &mut Entries, user: &Document, scope: &Arc<Scope>) {
    let current_project =
        find_project_record(user, &scope.environment).map(|(directory, _)| directory);
    for (directory, record) in iter_members(&user.root["projects"]) {
        for (name, fields) in iter_members(&record["mcpServers"]) {
            let mut entry = Entry::new(name, fields.clone(), scope);
            if current_project == Some(directory) {
                entries.active.insert(name.clone(), entry);
            } else if let Some(existing) = entries.other_projects.get_mut(name) {
                existing.error = Some(
                    "several projects define this name; run this in the directory of one of them"
                        .into(),
                );
            } else {
                entry.is_enabled &=
                    !iter_strings(&record["disabledMcpServers"]).any(|disabled| disabled == name);
                entries.other_projects.insert(name.clone(), entry);
            }
        }
    }
}
