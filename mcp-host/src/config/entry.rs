//! One server of a configuration.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::error::ConfigError;
use super::filter::ToolFilter;
use super::keys;
use super::syntax::{iter_members, read_number};
use super::transport::{self, Transport};
use super::variables::Scope;

/// One server of a [`Config`](super::Config).
#[derive(Clone)]
pub struct Entry {
    name: String,
    pub(super) fields: Value,
    pub(super) scope: Arc<Scope>,
    pub(super) is_enabled: bool,
    tools: ToolFilter,
    /// Why the entry cannot be used. [`transport`](Self::transport) returns it.
    pub(super) error: Option<String>,
}

impl Entry {
    pub(super) fn new(name: &str, fields: Value, scope: &Arc<Scope>) -> Self {
        let tools =
            (scope.rules.check_server_name(name)).and_then(|()| keys::read_restrictions(&fields));
        Self {
            name: name.to_owned(),
            scope: Arc::clone(scope),
            is_enabled: !keys::is_disabled(&fields),
            error: tools.as_ref().err().cloned(),
            tools: tools.unwrap_or_default(),
            fields,
        }
    }

    pub(super) fn restrict_tools(&mut self, filter: ToolFilter) {
        self.tools = std::mem::take(&mut self.tools).intersect(filter);
    }

    /// Its name in the file.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The file that defines it.
    pub fn file(&self) -> &Path {
        &self.scope.path
    }

    /// Whether the host would start it.
    pub fn is_enabled(&self) -> bool {
        self.is_enabled
    }

    /// The tools that the entry and its host's settings allow.
    pub fn tools(&self) -> &ToolFilter {
        &self.tools
    }

    /// The entry's call timeout, in Claude Code, Codex, Gemini CLI, opencode and Zed.
    pub fn timeout(&self) -> Option<Duration> {
        let rules = self.scope.rules;
        let (key, units_per_second) = rules.timeout_key?;
        // opencode 2 has an object with a timeout for each phase.
        let value = self.fields[key]
            .get("execution")
            .unwrap_or(&self.fields[key]);
        let seconds = read_number(value)? / units_per_second;
        let timeout = Duration::try_from_secs_f64(seconds).ok()?;
        (seconds >= rules.min_timeout_seconds && !timeout.is_zero()).then_some(timeout)
    }

    /// Its keys that have no effect in this library, such as `oauth`.
    pub fn ignored_keys(&self) -> impl Iterator<Item = &str> {
        let timeout_key = self
            .timeout()
            .and(self.scope.rules.timeout_key)
            .map(|(key, _)| key);
        iter_members(&self.fields)
            .filter(move |(key, value)| {
                keys::is_ignored(key, value) && Some(key.as_str()) != timeout_key
            })
            .map(|(key, _)| key.as_str())
    }

    /// How to connect to it. This expands its variables and reads its env file, and starts nothing.
    pub fn transport(&self) -> Result<Transport, ConfigError> {
        let transport = match &self.error {
            Some(reason) => Err(reason.clone()),
            None => transport::resolve(&self.fields, &self.scope),
        };
        transport.map_err(|reason| {
            let name = self.name.escape_debug();
            ConfigError::in_file(self.file(), format!("in the server `{name}`, {reason}"))
        })
    }
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entry")
            .field("name", &self.name)
            .field("file", &self.file())
            .field("is_enabled", &self.is_enabled)
            .finish_non_exhaustive()
    }
}
