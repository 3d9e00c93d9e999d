//! Expands variable references in string values, in each host's syntax.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::app::App;
use super::document::{Document, ROOT_TABLE};
use super::environment::Environment;
use super::rules::{HostRules, VariableSyntax};
use super::text;

/// The maximum nesting of defaults, as in `${A:-${B:-c}}`.
const MAX_DEPTH: usize = 16;

/// The context in which the entries of one file are resolved.
pub(super) struct Scope {
    pub(super) app: Option<App>,
    pub(super) rules: &'static HostRules,
    pub(super) path: PathBuf,
    directory: PathBuf,
    pub(super) workspace: PathBuf,
    /// The working directory of a stdio server without `cwd`.
    pub(super) default_cwd: Option<PathBuf>,
    /// The variables that the host defines for references and for stdio servers.
    pub(super) host_variables: Vec<(String, String)>,
    pub(super) environment: Arc<Environment>,
    /// The `default` of each of VS Code's `inputs`.
    input_defaults: HashMap<String, String>,
    /// Whether Gemini CLI would load a `.env` file from the project.
    is_workspace_trusted: bool,
    /// Gemini CLI's `.env`, loaded when a variable is first missing from the environment.
    dotenv: OnceLock<Result<HashMap<String, String>, String>>,
}

/// A reference at the start of a string: its length in bytes, and its value or an error.
type Reference = (usize, Result<String, String>);

impl Scope {
    pub(super) fn new(
        document: &Document,
        environment: &Arc<Environment>,
        is_workspace_trusted: bool,
    ) -> Self {
        let root = &document.root;
        let inputs = [&root["inputs"], &root["mcp"]["inputs"]];
        let inputs = inputs.into_iter().filter_map(Value::as_array).flatten();
        let input_defaults = inputs.filter_map(|input| {
            Some((
                input["id"].as_str()?.into(),
                input["default"].as_str()?.into(),
            ))
        });
        // VS Code starts a workspace's servers in the workspace.
        let starts_in_workspace = document.directory.ends_with(".vscode")
            || (document.app == Some(App::VsCode) && document.is_project_scoped);
        Self {
            app: document.app,
            rules: HostRules::for_app(document.app),
            path: document.path.clone(),
            directory: document.directory.clone(),
            workspace: document.workspace.clone(),
            default_cwd: starts_in_workspace.then(|| document.workspace.clone()),
            host_variables: define_host_variables(document, environment),
            environment: Arc::clone(environment),
            input_defaults: input_defaults.collect(),
            is_workspace_trusted,
            dotenv: OnceLock::new(),
        }
    }

    /// `text` with each reference replaced. A variable's value is not expanded again.
    pub(super) fn expand(&self, text: &str) -> Result<String, String> {
        self.expand_nested(text, 0)
    }

    fn expand_nested(&self, text: &str, depth: usize) -> Result<String, String> {
        if depth > MAX_DEPTH {
            return Err(format!("nests more than {MAX_DEPTH} defaults"));
        }
        let (mut rest, mut expanded) = (text, String::new());
        // No reference can close after the last brace. Searching each time would be quadratic.
        let tail_length = text
            .rfind('}')
            .map_or(text.len(), |index| text.len() - index - 1);
        while let Some(index) = rest.find(['$', '{', '%']) {
            expanded += &rest[..index];
            rest = &rest[index..];
            let can_close = rest.len() > tail_length;
            let reference = match self.rules.variable_syntax {
                VariableSyntax::Opencode if can_close => self.parse_opencode(rest),
                VariableSyntax::None | VariableSyntax::Opencode => None,
                _ if can_close && rest.starts_with("${") => Some(self.parse_braced(rest, depth)?),
                VariableSyntax::Gemini => self.parse_bare(rest),
                VariableSyntax::Braced => None,
            };
            let (length, value) = reference.unwrap_or_else(|| (1, Ok(rest[..1].to_owned())));
            expanded += &value.map_err(|reason| format!("uses {}, {reason}", &rest[..length]))?;
            rest = &rest[length..];
        }
        Ok(expanded + rest)
    }

    /// `${..}`, in the forms of Claude Code, Cursor, VS Code, Windsurf and Gemini CLI. The forms do
    /// not conflict, and users copy entries between these hosts, so each host accepts all of them.
    fn parse_braced(&self, text: &str, depth: usize) -> Result<Reference, String> {
        let mut open_count = 0;
        let end = text.bytes().position(|byte| {
            open_count += isize::from(byte == b'{') - isize::from(byte == b'}');
            byte == b'}' && open_count == 0
        });
        let end = end.ok_or("has a `${` without a matching `}`")?;
        let inner = &text[2..end];
        let to_string = |path: &Path| path.display().to_string();
        let value = match inner.split_once(':').unwrap_or((inner, "")) {
            ("workspaceFolder" | "workspaceRoot", "") => Ok(to_string(&self.workspace)),
            ("workspaceFolderBasename", "") => Ok(to_string(
                self.workspace.file_name().unwrap_or_default().as_ref(),
            )),
            ("cwd", "") => Ok(to_string(self.environment.directory())),
            ("userHome", "") => (self.environment.home_directory().map(to_string))
                .ok_or_else(|| "but there is no home directory".into()),
            ("pathSeparator" | "/", "") => Ok(std::path::MAIN_SEPARATOR_STR.into()),
            ("input", id) if !id.is_empty() => {
                let default = self.input_defaults.get(id).map(String::as_str);
                let value = self
                    .environment
                    .get_input(id)
                    .or(default)
                    .map(str::to_owned);
                value.ok_or_else(|| "which only the editor can prompt for; use ${env:NAME}".into())
            }
            ("config" | "command" | "workspaceFolder", rest) if !rest.is_empty() => {
                Err("which only the editor can resolve; use ${env:NAME}".into())
            }
            ("file", path) if !path.is_empty() => self.read_file(path),
            _ => {
                let name = inner.strip_prefix("env:").unwrap_or(inner);
                match name.split_once(":-") {
                    Some((name, default)) => match self.find_variable(name) {
                        Ok(None | Some("")) => Ok(self.expand_nested(default, depth + 1)?),
                        Ok(Some(value)) => Ok(value.to_owned()),
                        Err(reason) => Err(reason),
                    },
                    None => self.resolve_reference(name, &text[..=end]),
                }
            }
        };
        Ok((end + 1, value))
    }

    /// Gemini CLI's `$NAME`, and on Windows its `%NAME%`.
    fn parse_bare(&self, text: &str) -> Option<Reference> {
        let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let name = text[1..].split(|c| !is_word(c)).next()?;
        let length = match &text[..1] {
            _ if name.is_empty() => return None,
            "$" => name.len() + 1,
            "%" if cfg!(windows) && text[name.len() + 1..].starts_with('%') => name.len() + 2,
            _ => return None,
        };
        Some((length, self.resolve_reference(name, &text[..length])))
    }

    /// `{env:NAME}` and `{file:PATH}`.
    fn parse_opencode(&self, text: &str) -> Option<Reference> {
        let prefix = ["{env:", "{file:"]
            .into_iter()
            .find(|prefix| text.starts_with(prefix))?;
        let (inner, _) = text[prefix.len()..].split_once('}')?;
        let value = match prefix {
            "{env:" => self.require_variable(inner),
            _ => self.read_file(inner),
        };
        Some((prefix.len() + inner.len() + 1, value))
    }

    fn resolve_reference(&self, name: &str, source_text: &str) -> Result<String, String> {
        match self.rules.variable_syntax {
            VariableSyntax::Gemini => {
                Ok(self.find_variable(name)?.unwrap_or(source_text).to_owned())
            }
            _ => self.require_variable(name),
        }
    }

    pub(super) fn require_variable(&self, name: &str) -> Result<String, String> {
        let value = self.find_variable(name)?.map(str::to_owned);
        value.ok_or_else(|| "which is not set in the environment".into())
    }

    fn find_variable(&self, name: &str) -> Result<Option<&str>, String> {
        let defined = self
            .host_variables
            .iter()
            .find(|variable| variable.0 == name);
        let value =
            (defined.map(|variable| variable.1.as_str())).or(self.environment.get_variable(name));
        if value.is_some() || self.app != Some(App::GeminiCli) {
            return Ok(value);
        }
        match self.dotenv.get_or_init(|| self.load_gemini_dotenv()) {
            Ok(variables) => Ok(variables.get(name).map(String::as_str)),
            Err(reason) => Err(format!("which is not set in the environment, and {reason}")),
        }
    }

    /// Gemini CLI loads one file: the first from the project upwards, or else in the home directory.
    fn load_gemini_dotenv(&self) -> Result<HashMap<String, String>, String> {
        let directories = std::iter::once(&*self.workspace)
            .chain(self.environment.project_directories())
            .filter(|_| self.is_workspace_trusted)
            .chain(self.environment.home_directory());
        let mut files = directories
            .flat_map(|directory| [directory.join(".gemini/.env"), directory.join(".env")]);
        (files.find(|file| file.is_file()))
            .map_or(Ok(Vec::new()), |file| text::read_env_file(&file))
            .map(HashMap::from_iter)
    }

    fn read_file(&self, path: &str) -> Result<String, String> {
        let path = self.environment.resolve_path(&self.directory, path);
        match text::read_text(&path) {
            Ok(text) => Ok(text.trim().to_owned()),
            Err(error) => Err(format!("but cannot read {}: {error}", path.display())),
        }
    }
}

/// Claude Code defines the project directory and, for a plugin, the plugin directory.
fn define_host_variables(document: &Document, environment: &Environment) -> Vec<(String, String)> {
    let is_plugin =
        document.has_table(ROOT_TABLE) || document.directory.join(".claude-plugin").is_dir();
    let variables = match document.app {
        None | Some(App::ClaudeCode) if is_plugin => vec![
            ("CLAUDE_PROJECT_DIR", environment.directory()),
            ("CLAUDE_PLUGIN_ROOT", &*document.directory),
        ],
        Some(App::ClaudeCode) => vec![("CLAUDE_PROJECT_DIR", &*document.workspace)],
        _ => Vec::new(),
    };
    (variables.into_iter())
        .map(|(name, path)| (name.to_owned(), path.display().to_string()))
        .collect()
}
