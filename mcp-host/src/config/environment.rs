//! The process state that a configuration is resolved against.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};

/// The current directory, the environment variables, and the values of VS Code's `${input:..}`.
///
/// Variable references resolve against these. A stdio server does not inherit them.
#[derive(Clone)]
pub struct Environment {
    directory: PathBuf,
    home: Option<PathBuf>,
    variables: HashMap<String, String>,
    inputs: HashMap<String, String>,
}

impl Environment {
    /// The environment of this process.
    pub fn current() -> Self {
        let mut environment = Self::new(std::env::current_dir().unwrap_or_default());
        environment.home = std::env::home_dir();
        for (name, value) in std::env::vars_os() {
            if let (Some(name), Ok(value)) = (name.to_str(), value.into_string()) {
                environment.variables.insert(normalize_name(name), value);
            }
        }
        environment
    }

    /// An environment with this current directory, no variables and no home directory.
    pub fn new(directory: impl Into<PathBuf>) -> Self {
        Self {
            directory: directory.into(),
            home: None,
            variables: HashMap::new(),
            inputs: HashMap::new(),
        }
    }

    /// Sets the user's home directory.
    #[must_use]
    pub fn home(mut self, directory: impl Into<PathBuf>) -> Self {
        self.home = Some(directory.into());
        self
    }

    /// Sets a variable.
    #[must_use]
    pub fn var(mut self, name: &str, value: impl Into<String>) -> Self {
        self.variables.insert(normalize_name(name), value.into());
        self
    }

    /// Sets the value of `${input:id}`.
    #[must_use]
    pub fn input(mut self, id: impl Into<String>, value: impl Into<String>) -> Self {
        self.inputs.insert(id.into(), value.into());
        self
    }

    pub(super) fn directory(&self) -> &Path {
        &self.directory
    }

    pub(super) fn home_directory(&self) -> Option<&Path> {
        self.home.as_deref()
    }

    pub(super) fn get_variable(&self, name: &str) -> Option<&str> {
        self.variables
            .get(&normalize_name(name))
            .map(String::as_str)
    }

    pub(super) fn get_input(&self, id: &str) -> Option<&str> {
        self.inputs.get(id).map(String::as_str)
    }

    /// The path in a variable, unless that is empty.
    pub(super) fn get_path(&self, name: &str) -> Option<PathBuf> {
        let value = self.get_variable(name).filter(|value| !value.is_empty());
        value.map(|value| self.directory.join(value))
    }

    /// `path` relative to `base`, or to the home directory after `~/`.
    pub(super) fn resolve_path(&self, base: &Path, path: &str) -> PathBuf {
        match (Path::new(path).strip_prefix("~"), &self.home) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => base.join(path),
        }
    }

    /// The current directory and its ancestors, up to the repository root and excluding the home
    /// directory, whose files are the user's and not a project's.
    pub(super) fn project_directories(&self) -> impl Iterator<Item = &Path> {
        let mut is_in_project = true;
        self.directory.ancestors().take_while(move |directory| {
            std::mem::replace(&mut is_in_project, !directory.join(".git").exists())
                && Some(*directory) != self.home_directory()
        })
    }
}

fn normalize_name(name: &str) -> String {
    match cfg!(windows) {
        true => name.to_uppercase(),
        false => name.to_owned(),
    }
}

/// Omits the values, which may be secrets.
impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Environment")
            .field("directory", &self.directory)
            .field("home", &self.home)
            .finish_non_exhaustive()
    }
}
