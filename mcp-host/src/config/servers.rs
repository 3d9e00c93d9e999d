//! A parsed configuration.

use std::path::{Path, PathBuf};

use super::app::App;
use super::document::Document;
use super::entry::Entry;
use super::environment::Environment;
use super::error::ConfigError;
use super::layers::{Entries, Layers};
use super::text;

/// The servers in one file, or in all the files of one host.
///
/// An error in one entry, such as an unset variable, does not affect the others. It is reported
/// when that entry is used.
///
/// ```
/// use mcp_host::config::{Config, Environment, Transport};
///
/// let text = "[mcp_servers.docs]\nurl = 'https://example.com/mcp'\nbearer_token_env_var = 'TOKEN'";
/// let environment = Environment::new("/srv/project").var("TOKEN", "secret");
/// let config = Config::parse(text, "config.toml", &environment)?;
/// let Transport::Http { headers, .. } = config.get("docs").unwrap().transport()? else { panic!() };
/// assert_eq!(headers[0].1, "Bearer secret");
/// # Ok::<(), mcp_host::config::ConfigError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Config {
    app: Option<App>,
    files: Vec<PathBuf>,
    entries: Entries,
}

impl Config {
    /// Reads one file. Its path, or else its keys, determine which host's rules apply.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        Self::read_in(path, &Environment::current())
    }

    /// Like [`read`](Self::read), with other variables or another directory than the process's.
    pub fn read_in(path: impl AsRef<Path>, environment: &Environment) -> Result<Self, ConfigError> {
        let path = path.as_ref();
        let text = text::read_text(&environment.directory().join(path))
            .map_err(|cause| ConfigError::unreadable(path, cause))?;
        Self::parse(&text, path, environment)
    }

    /// Parses `text` as the content of the file `path`.
    pub fn parse(
        text: &str,
        path: impl AsRef<Path>,
        environment: &Environment,
    ) -> Result<Self, ConfigError> {
        let document = Document::parse(text, path.as_ref(), None, environment)?;
        document.require_servers()?;
        Self::from_layers(Layers::from_document(document, environment)?, environment)
    }

    /// Reads what `app` would if it were started here: the user's files, then the project's.
    ///
    /// A project's entry is used only if the host's own records approve it. The others are
    /// [`unapproved`](Self::unapproved).
    pub fn of(app: App) -> Result<Self, ConfigError> {
        Self::of_in(app, &Environment::current())
    }

    /// Like [`of`](Self::of), with other variables or another directory than the process's.
    pub fn of_in(app: App, environment: &Environment) -> Result<Self, ConfigError> {
        Self::from_layers(Layers::load(app, environment)?, environment)
    }

    fn from_layers(layers: Layers, environment: &Environment) -> Result<Self, ConfigError> {
        let entries = layers.merge(environment)?;
        for entry in entries.unapproved.values() {
            let (server, file) = (entry.name(), entry.file().display());
            tracing::warn!(server, %file, "skipped a project's server that the host has not approved");
        }
        Ok(Self {
            app: layers.app,
            entries,
            files: layers
                .documents
                .into_iter()
                .map(|document| document.path)
                .collect(),
        })
    }

    /// The host whose rules were applied. `None` is a plain `mcpServers` file of no known host.
    pub fn app(&self) -> Option<App> {
        self.app
    }

    /// The files that were read. A later one overrides an earlier one.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// Every server in name order, including disabled ones.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.active.values()
    }

    /// The project's entries that [`of`](Self::of) skipped, because it found no approval in the
    /// host's records. Their [`transport`](Entry::transport) is an error. To use them, review the
    /// file and pass it to [`read`](Self::read).
    pub fn unapproved(&self) -> impl Iterator<Item = &Entry> {
        self.entries.unapproved.values()
    }

    /// The server called `name`. This also finds an [unapproved](Self::unapproved) entry, and one
    /// that Claude Code stores for another project.
    pub fn get(&self, name: &str) -> Option<&Entry> {
        let Entries {
            active,
            unapproved,
            other_projects,
        } = &self.entries;
        [active, unapproved, other_projects]
            .into_iter()
            .find_map(|entries| entries.get(name))
    }
}
