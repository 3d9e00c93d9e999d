//! How hosts differ in reading an entry, as data, with the source of each rule.

use super::app::App;

/// The syntax of variable references in string values.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum VariableSyntax {
    None,
    /// `${NAME}`, `${NAME:-default}`, `${env:NAME}` and the editors' predefined variables.
    Braced,
    /// As `Braced`, plus `$NAME` and, on Windows, `%NAME%`. An unset variable stays as written.
    Gemini,
    /// `{env:NAME}` and `{file:PATH}`.
    Opencode,
}

pub(super) struct HostRules {
    pub(super) variable_syntax: VariableSyntax,
    /// The JSON pointers of the server tables, in ascending precedence.
    pub(super) table_pointers: &'static [&'static str],
    /// The key of an entry's call timeout, and the number of its units in a second.
    pub(super) timeout_key: Option<(&'static str, f64)>,
    /// The host ignores a timeout below this number of seconds.
    pub(super) min_timeout_seconds: f64,
    /// Whether a leading `~` in the command or in an argument is the home directory.
    pub(super) expands_tilde: bool,
    /// Variables that a stdio server inherits, in addition to the official SDKs' allowlist.
    pub(super) inherited_variables: &'static [&'static str],
    /// The characters that a server name may have besides ASCII letters and digits, if limited.
    pub(super) name_punctuation: Option<&'static str>,
}

/// VS Code also keeps servers in its settings, in a workspace file and in `devcontainer.json`.
const COMMON_TABLES: &[&str] = &[
    "/customizations/vscode/mcp/servers",
    "/settings/mcp/servers",
    "/mcp/servers",
    "/servers",
    "/mcpServers",
];

/// Cursor, Windsurf, and an `mcpServers` file of no known host.
const DEFAULT: HostRules = HostRules {
    variable_syntax: VariableSyntax::Braced,
    table_pointers: COMMON_TABLES,
    timeout_key: None,
    min_timeout_seconds: 0.0,
    expands_tilde: false,
    inherited_variables: &[],
    name_punctuation: None,
};

const CLAUDE_DESKTOP: HostRules = HostRules {
    variable_syntax: VariableSyntax::None,
    ..DEFAULT
};

/// Claude Code is closed source; see <https://code.claude.com/docs/en/mcp>.
const CLAUDE_CODE: HostRules = HostRules {
    timeout_key: Some(("timeout", 1000.0)),
    min_timeout_seconds: 1.0,
    ..DEFAULT
};

/// microsoft/vscode-docs 9635b8f853, `docs/agents/reference/mcp-configuration.md`, and
/// microsoft/vscode 0bc38f76d4, `src/vs/workbench/api/node/extHostMcpNode.ts`.
const VS_CODE: HostRules = HostRules {
    expands_tilde: true,
    ..DEFAULT
};

const ZED: HostRules = HostRules {
    variable_syntax: VariableSyntax::None,
    table_pointers: &["/context_servers"],
    timeout_key: Some(("timeout", 1.0)),
    ..DEFAULT
};

/// google-gemini/gemini-cli 4b0312ccb8, `packages/cli/src/utils/envVarResolver.ts`.
const GEMINI_CLI: HostRules = HostRules {
    variable_syntax: VariableSyntax::Gemini,
    timeout_key: Some(("timeout", 1000.0)),
    ..DEFAULT
};

/// openai/codex cfbdbdcc4a, `codex-rs/{config/src/mcp_types,rmcp-client/src/utils}.rs` and
/// `codex-rs/codex-mcp/src/rmcp_client.rs`.
const CODEX: HostRules = HostRules {
    variable_syntax: VariableSyntax::None,
    table_pointers: &["/mcp_servers"],
    timeout_key: Some(("tool_timeout_sec", 1.0)),
    inherited_variables: &[
        "LANG",
        "LC_ALL",
        "TMPDIR",
        "TZ",
        "__CF_USER_TEXT_ENCODING",
        "BUNDLE_SSL_CA_CERT",
        "CARGO_HTTP_CAINFO",
        "CODEX_CA_CERTIFICATE",
        "CURL_CA_BUNDLE",
        "GIT_SSL_CAINFO",
        "NODE_EXTRA_CA_CERTS",
        "NPM_CONFIG_CAFILE",
        "PIP_CERT",
        "REQUESTS_CA_BUNDLE",
        "SSL_CERT_FILE",
        "npm_config_cafile",
    ],
    name_punctuation: Some("-_:@/."),
    ..DEFAULT
};

/// anomalyco/opencode 8c173a8f38, `packages/core/src/config/normalize.ts` and
/// `packages/schema/src/mcp.ts`. Version 1 has `mcp.NAME`; version 2 also reads `mcp.servers.NAME`.
const OPENCODE: HostRules = HostRules {
    variable_syntax: VariableSyntax::Opencode,
    table_pointers: &["/mcp", "/mcp/servers"],
    timeout_key: Some(("timeout", 1000.0)),
    ..DEFAULT
};

impl HostRules {
    pub(super) fn for_app(app: Option<App>) -> &'static Self {
        match app {
            None | Some(App::Cursor | App::Windsurf) => &DEFAULT,
            Some(App::ClaudeDesktop) => &CLAUDE_DESKTOP,
            Some(App::ClaudeCode) => &CLAUDE_CODE,
            Some(App::VsCode) => &VS_CODE,
            Some(App::Zed) => &ZED,
            Some(App::GeminiCli) => &GEMINI_CLI,
            Some(App::Codex) => &CODEX,
            Some(App::Opencode) => &OPENCODE,
        }
    }

    pub(super) fn check_server_name(&self, name: &str) -> Result<(), String> {
        let Some(punctuation) = self.name_punctuation else {
            return Ok(());
        };
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || punctuation.contains(c);
        match !name.is_empty() && name.chars().all(is_allowed) {
            true => Ok(()),
            false => Err(format!(
                "the host rejects the server name {name:?}; use ASCII letters, digits and `{punctuation}`"
            )),
        }
    }
}
