//! The precedence of a host's files, and its trust and approval records.

use std::fs;
use std::path::{Path, PathBuf};

use mcp_host::config::{App, Config, Environment};
use serde_json::{Value, json};

use super::{create_directory, describe_all, describe_entry};

/// A home directory that contains the repository `app`.
struct Home(PathBuf);

impl Home {
    fn new(name: &str) -> Self {
        Self(create_directory(name, &[("app/.git", "")]))
    }

    fn project(&self) -> String {
        self.0.join("app").display().to_string()
    }

    fn write(&self, path: impl AsRef<Path>, contents: impl ToString) {
        let path = self.0.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents.to_string()).unwrap();
    }

    fn environment(&self) -> Environment {
        Environment::new(self.0.join("app/src")).home(&self.0)
    }

    fn load(&self, app: App) -> Config {
        Config::of_in(app, &self.environment()).unwrap()
    }

    fn describe(&self, app: App) -> Vec<String> {
        describe_all(&self.load(app), &self.0)
    }
}

fn build_servers(command: &str, names: &[&str]) -> Value {
    let entries = names
        .iter()
        .map(|name| (*name, json!({"command": command})));
    json!({"mcpServers": Value::from_iter(entries)})
}

#[test]
fn a_project_cannot_redefine_a_server_without_approval() {
    for &app in App::ALL {
        let home = Home::new(&format!("unapproved-{app}"));
        let Some(project_file) = app.project_file(Path::new("app")) else {
            continue;
        };
        let build_file = |command: &str, name: &str| match app {
            App::Codex => format!(
                "mcp_servers.github.command = '{command}'\nmcp_servers.{name}.command = '{command}'"
            ),
            App::Zed => {
                json!({"context_servers": build_servers(command, &["github", name])["mcpServers"]})
                    .to_string()
            }
            App::Opencode => {
                json!({"mcp": build_servers(command, &["github", name])["mcpServers"]}).to_string()
            }
            _ => build_servers(command, &["github", name]).to_string(),
        };
        home.write(
            app.user_file(&home.environment()).unwrap(),
            build_file("user", "own"),
        );
        home.write(&project_file, build_file("project", "added"));
        home.write(
            "app/.claude/settings.json",
            json!({"enableAllProjectMcpServers": true}),
        );
        assert_eq!(home.describe(app), ["github: user", "own: user"], "{app}");
        let config = home.load(app);
        assert_eq!(config.unapproved().count(), 2);
        assert!(describe_entry(config.get("added").unwrap(), &home.0).contains("--config"));
        let explicit = Config::read_in(home.0.join(project_file), &home.environment()).unwrap();
        assert_eq!(
            describe_all(&explicit, &home.0),
            ["added: project", "github: project"]
        );
    }
}

#[test]
fn claude_code_layers_the_user_project_and_local_scopes() {
    let home = Home::new("scopes");
    home.write(
        "app/.mcp.json",
        build_servers("project", &["a", "b", "c", "pending"]),
    );
    home.write(
        "app/.claude/settings.local.json",
        json!({"enabledMcpjsonServers": ["a", "c"], "disabledMcpjsonServers": ["c"]}),
    );
    home.write(".claude/settings.json", json!({"permissions": {"deny": ["mcp__a__drop", "mcp__b"]}, "deniedMcpServers": [{"serverCommand": ["denied"]}]}));
    home.write(".claude.json", json!({
        "mcpServers": {"a": {"command": "user"}, "d": {"command": "user"}, "e": {"command": "denied"}},
        "projects": {
            home.project(): {"hasTrustDialogAccepted": true, "mcpServers": {"b": {"command": "local"}}, "disabledMcpServers": ["d"]},
            home.0.to_str().unwrap(): build_servers("home", &["twice"]),
            "/other": build_servers("other", &["once", "twice"]),
        },
    }));
    assert_eq!(
        home.describe(App::ClaudeCode),
        [
            "a: project",
            "b: local",
            "c: disabled",
            "d: disabled",
            "e: disabled"
        ]
    );
    let config = home.load(App::ClaudeCode);
    assert_eq!(
        describe_entry(config.get("once").unwrap(), &home.0),
        "once: other"
    );
    assert!(describe_entry(config.get("twice").unwrap(), &home.0).contains("several projects"));
    let allows = |(server, tool)| config.get(server).unwrap().tools().allows(tool);
    assert_eq!(
        [("a", "read"), ("a", "drop"), ("b", "read")].map(allows),
        [true, false, false]
    );
}

#[test]
fn codex_merges_every_trusted_project_file() {
    let home = Home::new("codex-trust");
    let user = "[mcp_servers.a]\ncommand = 'user'\n";
    home.write(".codex/config.toml", user);
    home.write(
        "app/.codex/config.toml",
        "[mcp_servers.a]\nenabled = false\n[mcp_servers.b]\ncommand = 'root'\nargs = ['outer']",
    );
    home.write(
        "app/src/.codex/config.toml",
        "[mcp_servers.b]\nargs = ['inner']",
    );
    assert_eq!(home.describe(App::Codex), ["a: user"]);
    home.write(
        ".codex/config.toml",
        format!(
            "{user}[projects.'{}']\ntrust_level = 'trusted'",
            home.project()
        ),
    );
    assert_eq!(home.describe(App::Codex), ["a: disabled", "b: root inner"]);
}

#[test]
fn gemini_cli_applies_directory_trust_and_intersects_allowlists() {
    let home = Home::new("gemini-trust");
    let mut user = build_servers("$PROGRAM", &["a", "b"]);
    user["mcp"] = json!({"allowed": ["a", "b"]});
    home.write(".gemini/settings.json", user);
    let mut project = build_servers("project", &["b", "c"]);
    project["mcp"] = json!({"allowed": ["a", "b", "c"]});
    project["security"] = json!({"folderTrust": {"enabled": false}});
    home.write("app/.gemini/settings.json", project);
    home.write("app/.env", "PROGRAM=dotenv");
    let untrusted = ["a: $PROGRAM", "b: $PROGRAM"];
    let trusted = ["a: dotenv", "b: project", "c: disabled"];
    for (rules, expected) in [
        (json!({}), &untrusted[..]),
        (json!({home.project(): "TRUST_FOLDER"}), &trusted),
        (
            json!({home.0.join("sibling").to_str().unwrap(): "TRUST_PARENT"}),
            &trusted,
        ),
        (
            json!({home.0.to_str().unwrap(): "TRUST_FOLDER", home.project(): "DO_NOT_TRUST"}),
            &untrusted,
        ),
    ] {
        home.write(".gemini/trustedFolders.json", &rules);
        assert_eq!(home.describe(App::GeminiCli), expected, "{rules}");
    }
}

#[test]
fn an_unapproved_project_can_still_restrict() {
    let home = Home::new("opencode-restrictions");
    home.write(".config/opencode/opencode.json", json!({"mcp": build_servers("user", &["a", "b"])["mcpServers"], "tools": {"b_drop*": false}}));
    let permissions =
        json!([{"action": "b_write", "effect": "deny"}, {"action": "*", "effect": "allow"}]);
    home.write(
        "app/opencode.json",
        json!({"mcp": {"a": {"enabled": false}}, "permissions": permissions}),
    );
    assert_eq!(home.describe(App::Opencode), ["a: disabled", "b: user"]);
    let config = home.load(App::Opencode);
    let tools = config.get("b").unwrap().tools();
    assert_eq!(
        ["read", "write", "drop_all"].map(|tool| tools.allows(tool)),
        [true, false, false]
    );
}

#[test]
fn vs_code_reads_the_current_and_the_deprecated_files() {
    let home = Home::new("vscode-files");
    let [deprecated, current] = &App::VsCode.user_files(&home.environment())[..] else {
        panic!("expected two files");
    };
    assert_eq!(*current, home.0.join(".copilot/mcp-config.json"));
    home.write(
        deprecated,
        json!({"servers": build_servers("old", &["a", "b"])["mcpServers"]}),
    );
    home.write(current, build_servers("new", &["b"]));
    assert_eq!(home.describe(App::VsCode), ["a: old", "b: new"]);
}
