//! Resolves the fields of an entry, in any host's keys, to a URL or a command.

use std::fmt;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use super::app::App;
use super::syntax::{check_windows_path, iter_members};
use super::text;
use super::variables::Scope;

/// The variables that every configured stdio server inherits: those of the official TypeScript SDK
/// (0033f57838, `packages/client/src/client/stdio.ts`), and `PATHEXT`, which batch files need.
const INHERITED_VARIABLES: &[&str] = if cfg!(windows) {
    &[
        "APPDATA",
        "HOMEDRIVE",
        "HOMEPATH",
        "LOCALAPPDATA",
        "PATH",
        "PATHEXT",
        "PROCESSOR_ARCHITECTURE",
        "PROGRAMFILES",
        "SYSTEMDRIVE",
        "SYSTEMROOT",
        "TEMP",
        "USERNAME",
        "USERPROFILE",
    ]
} else {
    &["HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER"]
};

/// How to connect to a server, with every variable expanded. Its `Debug` output omits the values.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Transport {
    /// Streamable HTTP or HTTP+SSE. The client detects which.
    #[non_exhaustive]
    Http {
        /// The endpoint.
        url: String,
        /// The headers of every request.
        headers: Vec<(String, String)>,
    },
    /// A child process.
    #[non_exhaustive]
    Stdio {
        /// The executable.
        program: String,
        /// Its arguments.
        args: Vec<String>,
        /// The variables that the entry and its host's rules set. A later one overrides an earlier one.
        env: Vec<(String, String)>,
        /// Its working directory.
        cwd: Option<PathBuf>,
    },
}

impl Transport {
    /// The command that starts a stdio server, or `None` for HTTP.
    ///
    /// It has `env`, and inherits only a short allowlist of variables, such as `PATH` and `HOME`.
    pub fn to_command(&self) -> Option<Command> {
        let Self::Stdio {
            program,
            args,
            env,
            cwd,
        } = self
        else {
            return None;
        };
        let inherited = (INHERITED_VARIABLES.iter())
            .filter_map(|name| Some((name, std::env::var_os(name)?)))
            // Bash would import such a value as a function.
            .filter(|(_, value)| !value.as_encoded_bytes().starts_with(b"()"));
        let mut command = Command::new(program);
        command
            .args(args)
            .env_clear()
            .envs(inherited)
            .envs(env.iter().cloned());
        if let Some(directory) = cwd {
            command.current_dir(directory);
        }
        Some(command)
    }
}

impl fmt::Debug for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Http { .. } => f.debug_struct("Http").finish_non_exhaustive(),
            Self::Stdio { program, .. } => f
                .debug_struct("Stdio")
                .field("program", program)
                .finish_non_exhaustive(),
        }
    }
}

pub(super) fn resolve(fields: &Value, scope: &Scope) -> Result<Transport, String> {
    let reader = FieldReader { fields, scope };
    let is_stdio_type = fields["type"] == "stdio" || fields["type"] == "local";
    if !is_stdio_type || fields["command"].is_null() {
        for key in ["httpUrl", "url", "serverUrl"] {
            if let Some(url) = reader.read_string(key)? {
                return Ok(Transport::Http {
                    url,
                    headers: reader.read_headers()?,
                });
            }
        }
    }
    reader.read_stdio()
}

/// Reads the fields of one object, and expands their variables.
#[derive(Clone, Copy)]
struct FieldReader<'a> {
    fields: &'a Value,
    scope: &'a Scope,
}

impl FieldReader<'_> {
    fn read_headers(self) -> Result<Vec<(String, String)>, String> {
        let mut headers = self.read_table("headers")?;
        headers.extend(self.read_table("http_headers")?);
        for (header, name) in self.read_table("env_http_headers")? {
            // Codex omits the header if the variable is unset or blank.
            let value = self.scope.environment.get_variable(&name);
            if let Some(value) = value.filter(|value| !value.trim().is_empty()) {
                headers.retain(|(existing, _)| !existing.eq_ignore_ascii_case(&header));
                headers.push((header, value.to_owned()));
            }
        }
        if let Some(name) = self.read_string("bearer_token_env_var")? {
            let token = (self.scope.require_variable(&name))
                .map_err(|reason| format!("`bearer_token_env_var` names {name}, {reason}"))?;
            headers.push(("Authorization".into(), format!("Bearer {token}")));
        }
        Ok(headers)
    }

    fn read_stdio(self) -> Result<Transport, String> {
        let scope = self.scope;
        let (mut argv, launch) = match &self.fields["command"] {
            // opencode has the program and its arguments in one array.
            Value::Array(_) => (self.read_array("command")?, self),
            // Zed's earlier format nests `path`, `args` and `env` under `command`.
            fields @ Value::Object(_) => {
                let nested = FieldReader { fields, scope };
                (Vec::from_iter(nested.read_string("path")?), nested)
            }
            _ => (Vec::from_iter(self.read_string("command")?), self),
        };
        if argv.is_empty() {
            return Err(match scope.app {
                Some(App::Zed) => "there is neither a `command` nor a `url`; only Zed can start the server of an extension",
                _ => "there is neither a `command` nor a `url`",
            }
            .into());
        }
        argv.extend(launch.read_array("args")?);
        if let Some(home) = scope
            .environment
            .home_directory()
            .filter(|_| scope.rules.expands_tilde)
        {
            for argument in &mut argv {
                if argument == "~" || argument.starts_with("~/") || argument.starts_with("~\\") {
                    argument.replace_range(..1, &home.to_string_lossy());
                }
            }
        }
        let resolve_path = |path: String| scope.environment.resolve_path(&scope.workspace, &path);
        let mut env = self.read_host_variables()?;
        if let Some(file) = self.read_string("envFile")? {
            let variables = text::read_env_file(&resolve_path(file));
            env.extend(variables.map_err(|reason| format!("`envFile`: {reason}"))?);
        }
        // In VS Code, null unsets a variable.
        env.retain(|(name, _)| launch.fields["env"].get(name) != Some(&Value::Null));
        env.extend(launch.read_table("env")?);
        env.extend(self.read_table("environment")?);
        Ok(Transport::Stdio {
            program: argv.remove(0),
            args: argv,
            env,
            cwd: (self.read_string("cwd")?.map(resolve_path)).or_else(|| scope.default_cwd.clone()),
        })
    }

    /// The variables that the host passes on, those in Codex's `env_vars`, and those that it sets.
    fn read_host_variables(self) -> Result<Vec<(String, String)>, String> {
        let mut names = self.scope.rules.inherited_variables.to_vec();
        let invalid = "`env_vars` is not an array of local variable names";
        if !self.fields["env_vars"].is_null() {
            for item in self.fields["env_vars"].as_array().ok_or(invalid)? {
                let name = item.as_str().or(item["name"].as_str());
                names.push(name.filter(|_| item["source"] != "remote").ok_or(invalid)?);
            }
        }
        let environment = &self.scope.environment;
        let inherited = (names.into_iter())
            .filter_map(|name| Some((name.to_owned(), environment.get_variable(name)?.to_owned())));
        Ok(inherited
            .chain(self.scope.host_variables.iter().cloned())
            .collect())
    }

    fn read_string(self, key: &str) -> Result<Option<String>, String> {
        let value = Some(&self.fields[key]).filter(|value| !value.is_null() && *value != "");
        value
            .map(|value| self.expand_scalar(key, value))
            .transpose()
    }

    fn read_array(self, key: &str) -> Result<Vec<String>, String> {
        match &self.fields[key] {
            Value::Null => Ok(Vec::new()),
            Value::Array(items) => items
                .iter()
                .map(|item| self.expand_scalar(key, item))
                .collect(),
            _ => Err(format!(
                "`{key}` is not an array; write one string for each argument"
            )),
        }
    }

    fn read_table(self, key: &str) -> Result<Vec<(String, String)>, String> {
        match &self.fields[key] {
            table @ (Value::Null | Value::Object(_)) => iter_members(table)
                .filter(|(_, value)| !value.is_null())
                .map(|(name, value)| Ok((name.clone(), self.expand_scalar(key, value)?)))
                .collect(),
            _ => Err(format!("`{key}` is not an object of names and values")),
        }
    }

    fn expand_scalar(self, key: &str, value: &Value) -> Result<String, String> {
        let expanded = match value {
            Value::String(text) => (check_windows_path(text).map_err(str::to_owned))
                .and_then(|()| self.scope.expand(text)),
            Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
            _ => Err("has a value that is not a string".into()),
        };
        expanded.map_err(|reason| format!("`{key}` {reason}"))
    }
}
