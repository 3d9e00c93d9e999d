//! `cargo mcp install` and `cargo mcp uninstall`.

use std::path::{Path, PathBuf};

use mcp_host::config::{App, ConfigFile, Environment};
use serde_json::Value;

use crate::directory_lock::DirectoryLock;
use crate::failure::{Failure, Outcome};
use crate::file_writer::{self, Access, write_failure};
use crate::project::{Project, Selection};
use crate::source::host_config;
use crate::terminal::{self, text};

/// Build this project's server, and add it to a host
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  cargo mcp install --host claude-desktop --env API_KEY=KEY
  cargo mcp install --host vscode --project --env API_KEY -- --read-only
  cargo mcp install --config team/mcp.json --dry-run")]
pub(crate) struct Install {
    #[command(flatten)]
    target: Target,
    /// Set this variable for the server. NAME alone, or --project, writes a reference to the host's variable instead of a value
    #[arg(long, value_name = "NAME[=VALUE]", value_parser = parse_variable)]
    env: Vec<(String, Option<String>)>,
    /// Build with the dev profile instead of the release profile
    #[arg(long)]
    debug: bool,
    /// Update this server's entry and keep its other settings, or replace another server that has the name
    #[arg(long)]
    force: bool,
    /// The server's own arguments
    #[arg(last = true, value_name = "ARGUMENT")]
    arguments: Vec<String>,
    #[command(flatten)]
    selection: Selection,
}

/// Remove this project's server from a host
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  cargo mcp uninstall --host claude-desktop
  cargo mcp uninstall --config .mcp.json --name notes")]
pub(crate) struct Uninstall {
    #[command(flatten)]
    target: Target,
    /// Remove the entry even if it does not run this project's binary
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    selection: Selection,
}

/// The options that select a file and an entry in it.
#[derive(clap::Args)]
struct Target {
    /// The host. Alone, it selects the user's own file
    #[arg(long, value_parser = host_config::host_parser(), ignore_case = true, required_unless_present = "config")]
    host: Option<App>,
    /// Edit the host's file for the project in the current directory
    #[arg(long, requires = "host", conflicts_with = "config")]
    project: bool,
    /// Edit this file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The server's name in the host [default: the package's]
    #[arg(long)]
    name: Option<String>,
    /// Print the entry, and neither build nor write
    #[arg(long)]
    dry_run: bool,
}

impl Install {
    pub(crate) async fn run(self) -> Outcome {
        let project = self.selection.find_project().await?;
        let name = self.target.name.as_deref().unwrap_or(project.name());
        // This also finds an unreadable file before the build.
        let path = self.target.find_files(name)?.remove(0);
        let binary = match self.target.dry_run {
            true => project.expected_binary_path(!self.debug)?,
            false => project.build(!self.debug, None).await?,
        };
        let program = (binary.to_str())
            .ok_or_else(|| Failure::usage(format!("the path {} is not UTF-8", binary.display())))?;

        let _lock = self.target.lock(&path).await?;
        let original = self.target.open(&path)?;
        let mut file = original.clone();
        let (values, forwarded) = self.partition_variables();
        let has_entry = file.get_entry(name).is_some();
        let result = match self.force && has_entry {
            true if runs_project_binary(&file, name, &project) => {
                file.update_stdio(name, program, &self.arguments, &values)
            }
            true => (file.remove(name))
                .and_then(|_| file.insert_stdio(name, program, &self.arguments, &values)),
            false => file.insert_stdio(name, program, &self.arguments, &values),
        };
        result.map_err(|error| match has_entry && !self.force {
            true => Failure::usage(format!("{error}; replace it with --force, or pass --name")),
            false => Failure::usage(error),
        })?;
        for variable in forwarded {
            // A reference must not silently overwrite a value that may be stored nowhere else.
            let entry = file.get_entry(name).unwrap_or_default();
            let existing = entry["env"][variable]
                .as_str()
                .or(entry["environment"][variable].as_str());
            if !self.force && existing.is_some_and(|value| !is_reference(value)) {
                return Err(Failure::usage(format!(
                    "`{name}` in {} already has a value for {variable}; replace it with --force",
                    path.display()
                )));
            }
            file.forward_variable(name, variable)
                .map_err(Failure::usage)?;
            terminal::note(&format!(
                "the entry refers to {variable} and has no value for it; set it in the host's environment"
            ));
        }
        if file.text() == original.text() {
            terminal::note(&format!("{} has `{name}` already", path.display()));
            return Ok(());
        }
        if self.target.dry_run {
            return print_entry(&path, '+', name, &file);
        }
        let has_values = values.iter().any(|(_, value)| !is_reference(value));
        save(
            &path,
            &file,
            if has_values {
                Access::OwnerOnly
            } else {
                Access::Unchanged
            },
        )?;
        terminal::note(&format!(
            "added `{name}` to {}; restart the host if it does not appear",
            path.display()
        ));
        Ok(())
    }

    /// The variables to write with their values, and the names to write as references.
    /// A project's file is usually committed, so it gets no value that is not itself a reference.
    fn partition_variables(&self) -> (Vec<(String, String)>, Vec<&str>) {
        let (mut values, mut forwarded) = (Vec::new(), Vec::new());
        for (name, value) in &self.env {
            match value {
                Some(value) if !self.target.project || is_reference(value) => {
                    values.push((name.clone(), value.clone()))
                }
                _ => forwarded.push(name.as_str()),
            }
        }
        (values, forwarded)
    }
}

impl Uninstall {
    pub(crate) async fn run(self) -> Outcome {
        let project = match (&self.target.name, self.force) {
            (Some(_), true) => None,
            (Some(_), false) => Some(self.selection.find_project().await.map_err(|_| {
                Failure::usage("there is no project to check the entry against; run this in the server's project, or pass --force")
            })?),
            (None, _) => Some(self.selection.find_project().await?),
        };
        let name = (self
            .target
            .name
            .as_deref()
            .or(project.as_ref().map(Project::name)))
        .unwrap_or_default();
        for path in self.target.find_files(name)? {
            if self.target.open(&path)?.get_entry(name).is_none() {
                terminal::note(&format!("{} has no `{name}`", path.display()));
                continue;
            }
            let _lock = self.target.lock(&path).await?;
            let mut file = self.target.open(&path)?;
            let is_foreign = file.get_entry(name).is_some()
                && project
                    .as_ref()
                    .is_some_and(|project| !runs_project_binary(&file, name, project));
            if is_foreign && !self.force {
                return Err(Failure::usage(format!(
                    "`{name}` in {} does not run this project's binary; to remove it with its settings, pass --force",
                    path.display()
                )));
            }
            if self.target.dry_run {
                print_entry(&path, '-', name, &file)?;
            } else if file.remove(name).map_err(Failure::usage)? {
                save(&path, &file, Access::Unchanged)?;
                terminal::note(&format!("removed `{name}` from {}", path.display()));
            }
        }
        Ok(())
    }
}

impl Target {
    /// The files that define `name`, in descending precedence, or else the file for new entries.
    fn find_files(&self, name: &str) -> Outcome<Vec<PathBuf>> {
        let candidates = match (&self.config, self.host) {
            (None, Some(app)) if self.project => app.project_files(Path::new("")),
            (None, Some(app)) => app.user_files(&Environment::current()),
            (path, _) => Vec::from_iter(path.clone()),
        };
        let default = candidates.last().cloned().ok_or_else(|| {
            Failure::usage(match self.project {
                true => "this host has no project file; omit --project",
                false => "there is no home directory; name the file with --config",
            })
        })?;
        let mut paths = Vec::new();
        for path in candidates.into_iter().rev() {
            if self.open(&path)?.get_entry(name).is_some() {
                paths.push(path);
            }
        }
        Ok(if paths.is_empty() {
            vec![default]
        } else {
            paths
        })
    }

    fn open(&self, path: &Path) -> Outcome<ConfigFile> {
        ConfigFile::open(path, self.host, &Environment::current()).map_err(Failure::usage)
    }

    /// Excludes other `cargo mcp` processes from reading the file until this one has written it.
    async fn lock(&self, path: &Path) -> Outcome<Option<DirectoryLock>> {
        if self.dry_run {
            return Ok(None);
        }
        let acquire = async {
            let directory = file_writer::resolve_links(path)?.with_file_name("");
            std::fs::create_dir_all(&directory)?;
            DirectoryLock::acquire(&directory).await
        };
        acquire
            .await
            .map(Some)
            .map_err(|error| write_failure(path, error))
    }
}

fn runs_project_binary(file: &ConfigFile, name: &str, project: &Project) -> bool {
    file.get_program(name)
        .is_some_and(|program| project.is_own_binary(Path::new(&program)))
}

fn save(path: &Path, file: &ConfigFile, access: Access) -> Outcome {
    let result = match file.bytes() {
        Some(bytes) => file_writer::write_file(path, &bytes, access),
        None => file_writer::remove_file(path),
    };
    result.map_err(|error| write_failure(path, error))
}

/// Prints one entry and no other part of the file. Variable and header values are redacted.
fn print_entry(path: &Path, sign: char, name: &str, file: &ConfigFile) -> Outcome {
    let mut entry = file.get_entry(name).unwrap_or_default();
    for pointer in [
        "/env",
        "/environment",
        "/command/env",
        "/headers",
        "/http_headers",
    ] {
        let table = entry.pointer_mut(pointer).and_then(Value::as_object_mut);
        for (_, value) in table.into_iter().flatten() {
            if !value.as_str().is_some_and(is_reference) {
                *value = "<redacted>".into();
            }
        }
    }
    let (path, name) = (
        text::escape_line(&path.display().to_string()),
        text::escape_line(name),
    );
    terminal::print_line(&format!(
        "{path}\n{sign} {name}: {}",
        text::format_json_line(&entry)
    ))
}

/// Whether `value` is a variable reference in some host's syntax.
fn is_reference(value: &str) -> bool {
    value.ends_with('}')
        && ["${", "{env:", "{file:"]
            .iter()
            .any(|prefix| value.starts_with(prefix))
}

fn parse_variable(text: &str) -> Result<(String, Option<String>), &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok((name.to_owned(), Some(value.to_owned()))),
        None if !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') => {
            Ok((text.to_owned(), None))
        }
        _ => Err("expected NAME=VALUE or NAME"),
    }
}
