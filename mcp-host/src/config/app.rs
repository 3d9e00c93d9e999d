//! The supported hosts, and the paths of their files.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::environment::Environment;
use super::error::ConfigError;
use super::syntax::normalize_key;

const CLAUDE_DESKTOP_FILE: &str = "Claude/claude_desktop_config.json";

/// A host whose configuration can be read. It parses from, and displays as, a name like `claude-code`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum App {
    /// `claude_desktop_config.json`
    ClaudeDesktop,
    /// `~/.claude.json` and `.mcp.json`
    ClaudeCode,
    /// `.cursor/mcp.json`
    Cursor,
    /// `~/.copilot/mcp-config.json` and `.mcp.json`, and the deprecated `mcp.json` files
    VsCode,
    /// `~/.codeium/windsurf/mcp_config.json`
    Windsurf,
    /// Zed's `settings.json`
    Zed,
    /// `.gemini/settings.json`
    GeminiCli,
    /// `.codex/config.toml`
    Codex,
    /// `opencode.json` or `opencode.jsonc`
    Opencode,
}

impl App {
    /// Every host.
    pub const ALL: &[Self] = &[
        Self::ClaudeDesktop,
        Self::ClaudeCode,
        Self::Cursor,
        Self::VsCode,
        Self::Windsurf,
        Self::Zed,
        Self::GeminiCli,
        Self::Codex,
        Self::Opencode,
    ];

    /// Its name on a command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::ClaudeDesktop => "claude-desktop",
            Self::ClaudeCode => "claude-code",
            Self::Cursor => "cursor",
            Self::VsCode => "vscode",
            Self::Windsurf => "windsurf",
            Self::Zed => "zed",
            Self::GeminiCli => "gemini-cli",
            Self::Codex => "codex",
            Self::Opencode => "opencode",
        }
    }

    /// The file to which the user's own servers are added, whether or not it exists. `None` without
    /// a home directory.
    pub fn user_file(self, environment: &Environment) -> Option<PathBuf> {
        self.user_files(environment).pop()
    }

    /// The file to which the servers of the project in `directory` are added, if the host has one.
    pub fn project_file(self, directory: &Path) -> Option<PathBuf> {
        self.project_files(directory).pop()
    }

    /// Every user file that the host reads, in ascending precedence.
    pub fn user_files(self, environment: &Environment) -> Vec<PathBuf> {
        let Some(home) = environment.home_directory() else {
            return Vec::new();
        };
        let or_home =
            |variable, default| environment.get_path(variable).unwrap_or(home.join(default));
        let xdg = or_home("XDG_CONFIG_HOME", ".config");
        let settings = match std::env::consts::OS {
            "windows" => or_home("APPDATA", "AppData/Roaming"),
            "macos" => home.join("Library/Application Support"),
            _ => xdg.clone(),
        };
        vec![match self {
            Self::ClaudeDesktop => find_claude_package(environment)
                .unwrap_or(settings)
                .join(CLAUDE_DESKTOP_FILE),
            Self::ClaudeCode => or_home("CLAUDE_CONFIG_DIR", "").join(".claude.json"),
            Self::Cursor => home.join(".cursor/mcp.json"),
            Self::VsCode => {
                let deprecated = settings.join("Code/User/mcp.json");
                return vec![
                    deprecated,
                    or_home("COPILOT_HOME", ".copilot").join("mcp-config.json"),
                ];
            }
            Self::Windsurf => home.join(".codeium/windsurf/mcp_config.json"),
            Self::Zed if cfg!(windows) => settings.join("Zed/settings.json"),
            Self::Zed if cfg!(target_os = "macos") => home.join(".config/zed/settings.json"),
            Self::Zed => xdg.join("zed/settings.json"),
            Self::GeminiCli => or_home("GEMINI_CLI_HOME", "").join(".gemini/settings.json"),
            Self::Codex => or_home("CODEX_HOME", ".codex").join("config.toml"),
            Self::Opencode => return list_opencode_files(&xdg.join("opencode")),
        }]
    }

    /// Every file in the project `directory` that the host reads, in ascending precedence.
    pub fn project_files(self, directory: &Path) -> Vec<PathBuf> {
        let paths: &[&str] = match self {
            Self::ClaudeDesktop | Self::Windsurf => &[],
            Self::ClaudeCode => &[".mcp.json"],
            Self::Cursor => &[".cursor/mcp.json"],
            Self::VsCode => &[".vscode/mcp.json", ".mcp.json"],
            Self::Zed => &[".zed/settings.json"],
            Self::GeminiCli => &[".gemini/settings.json"],
            Self::Codex => &[".codex/config.toml"],
            Self::Opencode => return list_opencode_files(directory),
        };
        paths.iter().map(|path| directory.join(path)).collect()
    }

    /// The administrator's files: those below the user's in precedence, and those above the project's.
    pub(super) fn system_files(self, environment: &Environment) -> (Vec<PathBuf>, Vec<PathBuf>) {
        match self {
            Self::GeminiCli => {
                let standard_path = match std::env::consts::OS {
                    "windows" => r"C:\ProgramData\gemini-cli\settings.json",
                    "macos" => "/Library/Application Support/GeminiCli/settings.json",
                    _ => "/etc/gemini-cli/settings.json",
                };
                let overrides = (environment.get_path("GEMINI_CLI_SYSTEM_SETTINGS_PATH"))
                    .unwrap_or(standard_path.into());
                let defaults = (environment.get_path("GEMINI_CLI_SYSTEM_DEFAULTS_PATH"))
                    .unwrap_or(overrides.with_file_name("system-defaults.json"));
                (vec![defaults], vec![overrides])
            }
            Self::Codex if cfg!(unix) => (vec!["/etc/codex/config.toml".into()], Vec::new()),
            _ => (Vec::new(), Vec::new()),
        }
    }

    /// The host that keeps a file under this name, or in this directory.
    pub(super) fn from_path(path: &Path) -> Option<Self> {
        let name = |path: &Path| Some(path.file_name()?.to_str()?.to_lowercase());
        let (file, directory) = (name(path)?, path.parent().and_then(name));
        Some(match (directory.as_deref().unwrap_or_default(), &*file) {
            (_, "claude_desktop_config.json") => Self::ClaudeDesktop,
            (_, ".claude.json" | ".mcp.json") => Self::ClaudeCode,
            (_, "opencode.json" | "opencode.jsonc") => Self::Opencode,
            (_, file) if file.ends_with(".toml") => Self::Codex,
            (".cursor", _) => Self::Cursor,
            (".vscode", _) | (_, "mcp-config.json") => Self::VsCode,
            (".gemini", _) => Self::GeminiCli,
            (_, "mcp_config.json") => Self::Windsurf,
            (".zed" | "zed", "settings.json") => Self::Zed,
            _ => return None,
        })
    }
}

/// The virtualized `%APPDATA%` of Claude Desktop's MSIX package on Windows, if that is installed
/// (anthropics/claude-code#26073). Of several packages, one that has a configuration is preferred.
fn find_claude_package(environment: &Environment) -> Option<PathBuf> {
    let packages = environment
        .get_path("LOCALAPPDATA")?
        .join("Packages")
        .read_dir()
        .ok()?;
    (packages.flatten())
        .filter(|package| package.file_name().to_string_lossy().starts_with("Claude_"))
        .map(|package| package.path().join("LocalCache/Roaming"))
        .max_by_key(|roaming| (roaming.join(CLAUDE_DESKTOP_FILE).exists(), roaming.clone()))
}

fn list_opencode_files(directory: &Path) -> Vec<PathBuf> {
    let jsonc = Some(directory.join("opencode.jsonc")).filter(|file| file.exists());
    std::iter::once(directory.join("opencode.json"))
        .chain(jsonc)
        .collect()
}

impl fmt::Display for App {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for App {
    type Err = ConfigError;

    fn from_str(name: &str) -> Result<Self, ConfigError> {
        let (normalized, all) = (normalize_key(name), Self::ALL.iter().copied());
        let found = all
            .clone()
            .find(|app| normalize_key(app.name()) == normalized);
        found
            .or((normalized == "gemini").then_some(Self::GeminiCli))
            .ok_or_else(|| {
                let names = Vec::from_iter(all.map(Self::name)).join(", ");
                ConfigError::new(format!("there is no host {name:?}; the hosts are {names}"))
            })
    }
}
