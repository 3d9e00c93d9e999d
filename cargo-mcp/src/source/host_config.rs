//! Finds a server in the configuration of an editor or another MCP host.

use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use mcp_host::config::{App, Config, Entry, Environment};

use super::{Endpoint, Server};
use crate::failure::{Failure, Outcome};
use crate::input_file::{in_file, read};
use crate::terminal;

/// The options that name a configuration.
#[derive(Default, clap::Args)]
pub(crate) struct ConfigOptions {
    /// Interpret SOURCE as a server's name in this configuration file of a host
    #[arg(long, value_name = "FILE", help_heading = "Connection")]
    config: Option<PathBuf>,
    /// Interpret SOURCE as a server's name in this host's own files, the user's and the project's
    #[arg(id = "source_host", long = "host", value_name = "HOST", value_parser = host_parser(), ignore_case = true, conflicts_with = "config", help_heading = "Connection")]
    host: Option<App>,
    /// The long name of that option in the current command.
    #[arg(skip = "host")]
    pub(crate) host_option: &'static str,
}

pub(crate) fn host_parser() -> impl TypedValueParser<Value = App> {
    let names = App::ALL.iter().map(|app| app.name());
    PossibleValuesParser::new(names).try_map(|name| name.parse::<App>())
}

impl ConfigOptions {
    pub(crate) fn read(&self) -> Outcome<Option<Config>> {
        match (&self.config, self.host) {
            (Some(path), _) => parse_config(&read(path)?, path).map(Some),
            (None, Some(app)) => Config::of(app)
                .inspect(warn_of_unapproved)
                .map(Some)
                .map_err(Failure::usage),
            (None, None) => Ok(None),
        }
    }

    /// The error for a configuration with no server's name.
    pub(super) fn missing_name_error(&self, config: &Config) -> Failure {
        let (label, option) = match (&self.config, self.host) {
            (None, Some(app)) => (app.to_string(), format!("--{} {app}", self.host_option)),
            (path, _) => describe_file(path.as_deref().unwrap_or(Path::new(""))),
        };
        suggest_server(config, &label, &option)
            .unwrap_or_else(|| Failure::usage(format!("{label}: it has no servers")))
    }
}

fn parse_config(bytes: &[u8], path: &Path) -> Outcome<Config> {
    let text = mcp_codegen::input::text(bytes).map_err(|error| in_file(path, error))?;
    let path = if path == Path::new("-") {
        Path::new("standard input")
    } else {
        path
    };
    Config::parse(&text, path, &Environment::current()).map_err(Failure::usage)
}

/// The error for a name that the configuration does not have.
pub(crate) fn unknown_server_error(config: &Config, name: &str) -> Failure {
    Failure::unknown("server", name, config.entries().map(Entry::name))
}

pub(crate) fn server(entry: &Entry) -> Outcome<Server> {
    let name = terminal::text::escape_line(entry.name());
    if !entry.is_enabled() {
        let reason = format!("the server `{name}` is disabled; enable it in its host first");
        return Err(in_file(entry.file(), reason));
    }
    for key in entry.ignored_keys() {
        terminal::warning(&format!(
            "`{key}` of the server `{name}` has no effect here"
        ));
    }
    let endpoint = Endpoint::from_transport(entry.transport().map_err(Failure::usage)?)
        .ok_or_else(|| {
            in_file(
                entry.file(),
                format!("the server `{name}` has an unsupported transport"),
            )
        })?;
    Ok(Server {
        endpoint,
        tool_filter: entry.tools().clone(),
        timeout: entry.timeout(),
    })
}

/// Reports the project's entries that the host has not approved.
fn warn_of_unapproved(config: &Config) {
    for entry in config.unapproved() {
        terminal::warning(&format!(
            "`{}` in {file} is not used, because its host has no approval on record; to use it, pass --config {file}",
            terminal::text::escape_line(entry.name()),
            file = entry.file().display()
        ));
    }
}

/// The error for a configuration that was given as a SOURCE. Nothing in one runs unless it is named.
pub(crate) fn mistaken(bytes: &[u8], path: &Path) -> Option<Failure> {
    let (label, option) = describe_file(path);
    suggest_server(&parse_config(bytes, path).ok()?, &label, &option)
}

fn describe_file(path: &Path) -> (String, String) {
    (
        path.display().to_string(),
        format!("--config {}", path.display()),
    )
}

fn suggest_server(config: &Config, label: &str, option: &str) -> Option<Failure> {
    let names: Vec<_> = config.entries().map(Entry::name).collect();
    let message = format!(
        "{label} is a host's configuration; name one of its servers ({}), as in {option} {}",
        names.join(", "),
        names.first()?
    );
    Some(Failure::usage(terminal::text::escape_line(&message)))
}
