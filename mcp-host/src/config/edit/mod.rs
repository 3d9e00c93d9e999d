//! Adds, updates and removes an entry in a host's file, and preserves every other byte.

mod json;
mod toml;

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use serde_json::{Map, Value, json};

use super::app::App;
use super::document::{Document, ROOT_TABLE};
use super::environment::Environment;
use super::error::ConfigError;
use super::rules::HostRules;
use super::text;
use super::variables::Scope;

/// One file of a host, to edit. Nothing is written: save [`bytes`](Self::bytes) yourself.
///
/// Comments, order, commas, line endings and the encoding are preserved. Removing an entry that was
/// just inserted restores the original bytes. An edit is rejected if it would change anything else.
#[derive(Clone)]
pub struct ConfigFile {
    document: Document,
    environment: Environment,
    /// `None` while there is no file.
    text: Option<String>,
    bom: Option<&'static Encoding>,
}

impl ConfigFile {
    /// Reads a file, which need not exist. Without `app`, its path or its keys determine the host.
    pub fn open(
        path: impl AsRef<Path>,
        app: Option<App>,
        environment: &Environment,
    ) -> Result<Self, ConfigError> {
        let path = path.as_ref();
        let (text, bom) = match text::read_with_bom(&environment.directory().join(path)) {
            Ok((text, bom)) => (Some(text), bom),
            Err(error) if error.kind() == ErrorKind::NotFound => (None, None),
            Err(error) => return Err(ConfigError::unreadable(path, error)),
        };
        let document =
            Document::parse(text.as_deref().unwrap_or_default(), path, app, environment)?;
        document.read_servers()?;
        Ok(Self {
            document,
            environment: environment.clone(),
            text,
            bom,
        })
    }

    /// The current text. `None` if there is no file, or if [`insert_stdio`](Self::insert_stdio)
    /// created the file for an entry that has been removed.
    pub fn text(&self) -> Option<&str> {
        self.text.as_deref()
    }

    /// The [`text`](Self::text), in the file's own encoding.
    pub fn bytes(&self) -> Option<Vec<u8>> {
        let text = self.bom.map_or("", |_| "\u{feff}").to_owned() + self.text()?;
        Some(match self.bom {
            Some(bom) if bom == UTF_16LE => {
                text.encode_utf16().flat_map(u16::to_le_bytes).collect()
            }
            Some(bom) if bom == UTF_16BE => {
                text.encode_utf16().flat_map(u16::to_be_bytes).collect()
            }
            _ => text.into_bytes(),
        })
    }

    /// The entry called `name`, as it is written in the file.
    pub fn get_entry(&self, name: &str) -> Option<Value> {
        self.document.read_servers().ok()?.remove(name)
    }

    /// The executable of the stdio entry called `name`, as it is written in the file.
    pub fn get_program(&self, name: &str) -> Option<String> {
        let command = &self.get_entry(name)?["command"];
        let program = [command, &command[0], &command["path"]]
            .into_iter()
            .find_map(Value::as_str);
        program.map(str::to_owned)
    }

    /// Adds a stdio server, and returns whether the file changed. It is an error if a different
    /// entry has the name. An entry with the same command and additional keys is not different.
    pub fn insert_stdio(
        &mut self,
        name: &str,
        program: &str,
        args: &[String],
        env: &[(String, String)],
    ) -> Result<bool, ConfigError> {
        let fields = self.build_fields(program, args, env);
        let Some(existing) = self.get_entry(name) else {
            self.check_program(program)?;
            return self
                .insert_entry(self.select_table(), name, fields)
                .map(|()| true);
        };
        let is_present = |(key, value): &(String, Value)| match value {
            Value::Object(env) => env
                .iter()
                .all(|(name, value)| existing[key][name] == *value),
            _ => {
                existing[key] == *value
                    || existing[key].is_null() && (key == "type" || *value == json!([]))
            }
        };
        match fields.iter().all(is_present) {
            true => Ok(false),
            false => Err(self
                .document
                .to_error(format!("it has a different entry called {name:?}"))),
        }
    }

    /// Sets the program and arguments of the entry `name` and adds `env`. Its other variables and
    /// keys are kept. Returns whether the file changed.
    pub fn update_stdio(
        &mut self,
        name: &str,
        program: &str,
        args: &[String],
        env: &[(String, String)],
    ) -> Result<bool, ConfigError> {
        self.check_program(program)?;
        let fields = self.build_fields(program, args, env);
        self.update_entry(name, |entry| {
            // Zed's earlier format nests `env` under `command`, which is about to be replaced.
            if let Some(env) = entry
                .get("command")
                .and_then(|command| command.get("env"))
                .cloned()
            {
                entry.insert("env".into(), env);
            }
            for (key, value) in fields {
                match (entry.get_mut(&key), value) {
                    (Some(Value::Object(existing)), Value::Object(added)) => existing.extend(added),
                    (_, value) => _ = entry.insert(key, value),
                }
            }
        })
    }

    /// Makes the host pass its own `variable` to the server `name`, so that the value is not in the
    /// file. Returns whether the file changed. Fails for a host that has no variable references.
    pub fn forward_variable(&mut self, name: &str, variable: &str) -> Result<bool, ConfigError> {
        let reference = match self.document.app {
            Some(App::Codex) => None,
            Some(App::Opencode) => Some(format!("{{env:{variable}}}")),
            Some(app @ (App::ClaudeDesktop | App::Zed)) => {
                return Err(self.document.to_error(format!(
                    "{app} has no variable references, so the value of {variable} would have to be in this file"
                )));
            }
            Some(App::Cursor | App::Windsurf) => Some(format!("${{env:{variable}}}")),
            Some(App::VsCode) if self.select_table() != "/mcpServers" => {
                Some(format!("${{env:{variable}}}"))
            }
            _ => Some(format!("${{{variable}}}")),
        };
        let env_key = self.env_key();
        self.update_entry(name, |entry| match reference {
            Some(reference) => match entry.get_mut(env_key) {
                Some(Value::Object(env)) => _ = env.insert(variable.into(), reference.into()),
                _ => _ = entry.insert(env_key.into(), json!({ variable: reference })),
            },
            None => match entry.get_mut("env_vars") {
                Some(Value::Array(names)) if names.contains(&variable.into()) => {}
                Some(Value::Array(names)) => names.push(variable.into()),
                _ => _ = entry.insert("env_vars".into(), json!([variable])),
            },
        })
    }

    /// Removes a server, and returns whether it existed.
    pub fn remove(&mut self, name: &str) -> Result<bool, ConfigError> {
        let mut servers = self.document.read_servers()?;
        let (Some(entry), Some(text)) = (servers.remove(name), self.text()) else {
            return Ok(false);
        };
        let (edited, is_generated) = match self.document.is_toml {
            true => (toml::remove(text, name), toml::is_generated(text)),
            false => {
                let keys = to_key_path(self.find_table_with(name), name);
                (
                    json::remove(text, &keys),
                    text == json::create_file(&keys, entry),
                )
            }
        };
        let document = self.verify(edited.as_deref(), &servers)?;
        let is_deleted = is_generated
            && self.bom.is_none()
            && (!document.is_toml || edited.as_deref() == Some(""));
        (self.document, self.text) = (document, edited.filter(|_| !is_deleted));
        Ok(true)
    }

    fn insert_entry(
        &mut self,
        table: &str,
        name: &str,
        fields: Vec<(String, Value)>,
    ) -> Result<(), ConfigError> {
        let rules = HostRules::for_app(self.document.app);
        rules
            .check_server_name(name)
            .map_err(|reason| self.document.to_error(reason))?;
        let text = match self.document.is_toml {
            true => Some(toml::insert(self.text(), name, &fields)),
            false => json::insert(self.text(), &to_key_path(table, name), &fields),
        };
        let mut servers = self.document.read_servers()?;
        servers.insert(name.to_owned(), Value::from_iter(fields));
        self.document = self.verify(text.as_deref(), &servers)?;
        self.text = text;
        Ok(())
    }

    fn update_entry(
        &mut self,
        name: &str,
        update: impl FnOnce(&mut Map<String, Value>),
    ) -> Result<bool, ConfigError> {
        let Some(Value::Object(existing)) = self.get_entry(name) else {
            return Err(self
                .document
                .to_error(format!("it has no entry called {name:?}")));
        };
        let mut entry = existing.clone();
        update(&mut entry);
        if entry == existing {
            return Ok(false);
        }
        let mut edited = self.clone();
        edited.remove(name)?;
        edited.insert_entry(
            self.find_table_with(name),
            name,
            entry.into_iter().collect(),
        )?;
        *self = edited;
        Ok(true)
    }

    /// Rejects a path in which the host would expand a variable.
    fn check_program(&self, program: &str) -> Result<(), ConfigError> {
        let scope = Scope::new(&self.document, &Arc::new(self.environment.clone()), true);
        match scope
            .expand(program)
            .is_ok_and(|expanded| expanded == program)
        {
            true => Ok(()),
            false => Err(self
                .document
                .to_error(format!("the host would expand a variable in {program:?}"))),
        }
    }

    /// The fields of a stdio entry, in the host's keys.
    fn build_fields(
        &self,
        program: &str,
        args: &[String],
        env: &[(String, String)],
    ) -> Vec<(String, Value)> {
        let mut fields = vec![("command", json!(program)), ("args", json!(args))];
        match self.document.app {
            Some(App::ClaudeCode | App::VsCode | App::Cursor) => {
                fields.insert(0, ("type", "stdio".into()))
            }
            Some(App::Opencode) => {
                let argv = std::iter::once(program).chain(args.iter().map(String::as_str));
                fields = vec![("type", "local".into()), ("command", argv.collect())];
            }
            _ => {}
        }
        fields.extend((!env.is_empty()).then(|| (self.env_key(), env.iter().cloned().collect())));
        fields
            .into_iter()
            .map(|(key, value)| (key.to_owned(), value))
            .collect()
    }

    fn env_key(&self) -> &'static str {
        match self.document.app {
            Some(App::Opencode) => "environment",
            _ => "env",
        }
    }

    /// The JSON pointer of the table that defines `name`.
    fn find_table_with(&self, name: &str) -> &'static str {
        let mut tables = self.document.find_tables().into_iter();
        tables
            .rfind(|(_, table)| table.get(name).is_some())
            .map_or(ROOT_TABLE, |table| table.0)
    }

    /// The JSON pointer of the table for a new entry: an existing table, or else the host's default.
    fn select_table(&self) -> &'static str {
        if let Some((pointer, _)) = self.document.find_tables().pop() {
            return pointer;
        }
        let is_named = |file_name| self.document.path.ends_with(file_name);
        match self.document.app {
            Some(App::VsCode) if is_named("settings.json") => "/mcp/servers",
            Some(App::VsCode) if !is_named(".mcp.json") && !is_named("mcp-config.json") => {
                "/servers"
            }
            // Both versions of opencode read this table.
            Some(App::Opencode) => "/mcp",
            app => HostRules::for_app(app)
                .table_pointers
                .last()
                .copied()
                .unwrap_or(ROOT_TABLE),
        }
    }

    /// Parses `text`, which must have exactly `expected_servers` and no other change.
    fn verify(
        &self,
        text: Option<&str>,
        expected_servers: &Map<String, Value>,
    ) -> Result<Document, ConfigError> {
        let old = &self.document;
        let new =
            text.and_then(|text| Document::parse(text, &old.path, old.app, &self.environment).ok());
        let pointers = HostRules::for_app(old.app).table_pointers;
        let read_other_settings = |document: &Document| {
            let mut root = document.root.as_object().cloned().unwrap_or_default();
            let is_root_table = document.has_table(ROOT_TABLE);
            root.retain(|key, _| {
                !is_root_table
                    && pointers
                        .iter()
                        .all(|pointer| pointer.split('/').nth(1) != Some(key))
            });
            root
        };
        let is_expected = |new: &Document| {
            new.read_servers()
                .is_ok_and(|servers| servers == *expected_servers)
                && read_other_settings(new) == read_other_settings(old)
        };
        new.filter(is_expected).ok_or_else(|| {
            old.to_error(
                "its servers are written in a form that cannot be edited safely; edit it by hand"
                    .into(),
            )
        })
    }
}

fn to_key_path<'a>(table_pointer: &'a str, name: &'a str) -> Vec<&'a str> {
    table_pointer.split('/').skip(1).chain([name]).collect()
}

impl std::fmt::Debug for ConfigFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("ConfigFile")
            .field(&self.document.path)
            .finish()
    }
}
