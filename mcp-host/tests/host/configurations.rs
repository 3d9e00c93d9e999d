//! Each host's files, by its own rules.

mod approvals;

use std::path::Path;
use std::time::Duration;

use mcp_host::config::{App, Config, Entry, Environment, Transport};
use serde_json::json;

use crate::create_directory;

const REMOTE: &str = "remote: https://example.com/mcp Authorization=Bearer t0ken";

pub(crate) fn get_sample(app: App) -> &'static str {
    match app {
        App::ClaudeDesktop => include_str!("../files/claude_desktop_config.json"),
        App::ClaudeCode => include_str!("../files/claude-code.json"),
        App::Cursor => include_str!("../files/cursor.json"),
        App::VsCode => include_str!("../files/vscode.json"),
        App::Windsurf => include_str!("../files/windsurf.json"),
        App::Zed => include_str!("../files/zed.json"),
        App::GeminiCli => include_str!("../files/gemini.json"),
        App::Codex => include_str!("../files/codex.toml"),
        App::Opencode => include_str!("../files/opencode.jsonc"),
        _ => panic!("{app} needs a sample"),
    }
}

pub(crate) fn create_environment(root: &Path) -> Environment {
    let environment = Environment::new(root.join("app")).home(root);
    environment.var("TOKEN", "t0ken").input("key", "typed")
}

pub(crate) fn describe_entry(entry: &Entry, root: &Path) -> String {
    let pairs = |pairs: Vec<(String, String)>| {
        pairs
            .into_iter()
            .filter(|(name, _)| !name.starts_with("CLAUDE_"))
            .map(|(name, value)| format!("{name}={value}"))
    };
    let words: Vec<String> = match entry.transport() {
        _ if !entry.is_enabled() => vec!["disabled".into()],
        Ok(Transport::Http { url, headers, .. }) => {
            [url].into_iter().chain(pairs(headers)).collect()
        }
        Ok(Transport::Stdio {
            program,
            args,
            env,
            cwd,
            ..
        }) => {
            let cwd = cwd.map(|cwd| format!("in {}", cwd.strip_prefix(root).unwrap().display()));
            [program]
                .into_iter()
                .chain(args)
                .chain(pairs(env))
                .chain(cwd)
                .collect()
        }
        Ok(other) => panic!("{other:?}"),
        Err(error) => vec![error.to_string()],
    };
    format!("{}: {}", entry.name(), words.join(" ").replace('\\', "/"))
}

pub(crate) fn describe_all(config: &Config, root: &Path) -> Vec<String> {
    config
        .entries()
        .map(|entry| describe_entry(entry, root))
        .collect()
}

/// Reads the host's sample from its standard path, as each editor may have saved it.
#[track_caller]
fn assert_reads(app: App, expected: &[&str]) -> Config {
    let dotenv = "# Local\r\nexport FROM_FILE = two words # why\r\n";
    let root = create_directory(
        app.name(),
        &[("app/.env", dotenv), ("key.txt", "k3y\n"), ("app/.git", "")],
    );
    let environment = create_environment(&root).var("GEMINI_CLI_TRUST_WORKSPACE", "true");
    let project_file = app.project_files(&root.join("app")).into_iter().next();
    let is_user_file = project_file.is_none();
    let file = project_file.or(app.user_file(&environment)).unwrap();
    std::fs::create_dir_all(file.parent().unwrap()).unwrap();
    let text = get_sample(app);
    let comment = if app == App::Codex {
        "# é\n"
    } else {
        "/* é */ // note\n"
    };
    let utf16 = format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let variants: [Vec<u8>; 6] = [
        text.replace('\n', "\r\n").into(),
        format!("\u{feff}{text}").into(),
        format!("{comment}{text}\n\n").into(),
        text.replace("  ", "\t").trim_end().into(),
        utf16,
        text.into(),
    ];
    for bytes in variants {
        std::fs::write(&file, bytes).unwrap();
        // The other hosts' project files need an approval; see the module `approvals`.
        let by_host =
            (is_user_file || app == App::GeminiCli).then(|| Config::of_in(app, &environment));
        for config in by_host
            .into_iter()
            .chain([Config::read_in(&file, &environment)])
        {
            let config = config.unwrap();
            assert_eq!(config.app(), Some(app));
            assert_eq!(describe_all(&config, &root), expected);
        }
    }
    Config::read_in(&file, &environment).unwrap()
}

fn parse_error(text: impl ToString, name: &str) -> String {
    let config = Config::parse(&text.to_string(), name, &Environment::new("/nowhere"));
    let transport = config.and_then(|config| config.entries().next().unwrap().transport());
    transport.unwrap_err().to_string()
}

#[test]
fn claude_desktop_passes_values_literally() {
    assert_reads(
        App::ClaudeDesktop,
        &["local: npx mcp-remote --header Authorization:${AUTH} AUTH=Bearer $ecret"],
    );
}

#[test]
fn claude_code_has_braced_variables_with_defaults() {
    assert_reads(
        App::ClaudeCode,
        &["local: notes info $TOKEN KEY=t0ken", REMOTE],
    );
}

#[test]
fn cursor_has_env_files_and_workspace_variables() {
    assert_reads(
        App::Cursor,
        &["local: notes app FROM_FILE=two words KEY=t0ken", REMOTE],
    );
}

#[test]
fn vs_code_has_inputs_and_starts_in_the_workspace() {
    assert_reads(
        App::VsCode,
        &[
            "local: notes info 7 FROM_FILE=two words FROM_FILE=typed in app",
            REMOTE,
        ],
    );
}

#[test]
fn windsurf_has_file_variables_and_disabled_tools() {
    let config = assert_reads(
        App::Windsurf,
        &["local: notes KEY=k3y", "off: disabled", REMOTE],
    );
    let tools = config.get("local").unwrap().tools();
    assert_eq!((tools.allows("read"), tools.allows("drop")), (true, false));
}

#[test]
fn zed_has_two_forms_of_command() {
    let config = assert_reads(
        App::Zed,
        &[
            "earlier: notes old KEY=k",
            "local: notes ${HOME}",
            "off: disabled",
            REMOTE,
        ],
    );
    assert_eq!(
        config.get("local").unwrap().timeout(),
        Some(Duration::from_secs(30))
    );
}

#[test]
fn gemini_cli_has_bare_variables_and_a_dotenv() {
    let local = "local: notes $1 5$ KEY=t0ken/two words in app/./server";
    let config = assert_reads(App::GeminiCli, &[local, "off: disabled", REMOTE]);
    let local = config.get("local").unwrap();
    assert_eq!(
        ["read", "drop", "other"].map(|tool| local.tools().allows(tool)),
        [true, false, false]
    );
    assert_eq!(local.timeout(), Some(Duration::from_secs(30)));
}

#[test]
fn codex_names_variables_in_keys_of_their_own() {
    let remote =
        "remote: https://example.com/mcp X-Region=eu X-Key=t0ken Authorization=Bearer t0ken";
    assert_reads(
        App::Codex,
        &["local: notes ${HOME} KEY=k", "off: disabled", remote],
    );
}

#[test]
fn opencode_has_one_list_for_the_command() {
    assert_reads(
        App::Opencode,
        &["local: notes {\"a\":1} KEY=k3y", "off: disabled", REMOTE],
    );
}

#[test]
fn a_file_under_another_name_is_known_by_its_keys() {
    for app in [
        App::VsCode,
        App::Windsurf,
        App::Zed,
        App::GeminiCli,
        App::Codex,
        App::Opencode,
    ] {
        let config = Config::parse(get_sample(app), "copy", &Environment::new("/nowhere")).unwrap();
        assert_eq!(config.app(), Some(app));
    }
}

#[test]
fn a_variable_that_is_not_set_is_named() {
    let entry = |value: &str| json!({"s": {"command": "x", "env": {"KEY": value}}});
    for (text, file, named) in [
        (
            json!({"mcpServers": entry("${GONE}")}),
            ".mcp.json",
            "${GONE}",
        ),
        (
            json!({"servers": entry("${env:GONE}")}),
            "mcp.json",
            "${env:GONE}",
        ),
        (
            json!({"mcp": entry("{env:GONE}")}),
            "opencode.json",
            "{env:GONE}",
        ),
    ] {
        let expected = format!(
            "{file}: in the server `s`, `env` uses {named}, which is not set in the environment"
        );
        assert_eq!(parse_error(text, file), expected);
    }
    let codex = "[mcp_servers.s]\nurl = 'http://h'\nbearer_token_env_var = 'GONE'";
    assert!(parse_error(codex, "config.toml").contains("names GONE, which is not set"));
}

#[test]
fn an_error_names_its_cause_and_no_secret() {
    let one = |entry| json!({"mcpServers": {"s": entry}}).to_string();
    for (text, file, cause) in [
        (
            one(json!({"command": "x", "Disabled": true})),
            "a.json",
            "write `disabled`",
        ),
        (
            one(json!({"command": "x", "disabled": "true"})),
            "a.json",
            "not true or false",
        ),
        (
            one(json!({"command": "x", "args": "a s3cret"})),
            "a.json",
            "`args` is not an array",
        ),
        (
            one(json!({"command": "${input:key}"})),
            "a.json",
            "only the editor can prompt",
        ),
        (
            one(json!({"command": "x", "envFile": "gone"})),
            "a.json",
            "`envFile`: cannot read",
        ),
        (one(json!("x")), "a.json", "not an object"),
        (
            r#"{"mcpservers": {}}"#.into(),
            "a.json",
            "write `mcpServers`",
        ),
        (
            r#"{"mcpServers": []}"#.into(),
            "a.json",
            "`mcpServers` is not an object",
        ),
        (
            r#"{"context_servers": {"s": {"settings": {}}}}"#.into(),
            "a.json",
            "only Zed",
        ),
        ("{\n\"mcpServers\": {".into(), "a.json", "line 2"),
        ("[".repeat(100_000), "a.json", "not valid JSON"),
        (String::new(), "a.json", "it is empty"),
        ("[1]".into(), "a.json", "not a host's configuration"),
        (
            "[mcp_servers.s]\nkey = s3cret".into(),
            "a.toml",
            "on line 2",
        ),
    ] {
        let message = parse_error(text, file);
        assert!(
            message.contains(cause) && !message.contains("s3cret"),
            "{message}"
        );
    }
}

#[test]
fn an_env_file_keeps_its_values_as_text() {
    let dotenv = "\u{feff}A=pa$$word\nB='x # y' # note\nC=\"one\\ntwo\"\nD=\"first\r\nsecond\"\nE=\nF=\"{\"a\":1}\"";
    let root = create_directory("dotenv", &[("good", dotenv), ("bad", "A=1\n\nB='s3cret")]);
    let read = |file| {
        let text = json!({"mcpServers": {"s": {"command": "x", "envFile": file}}}).to_string();
        describe_all(
            &Config::parse(&text, "mcp.json", &Environment::new(&root)).unwrap(),
            &root,
        )
        .remove(0)
    };
    assert_eq!(
        read("good"),
        "s: x A=pa$$word B=x # y C=one\ntwo D=first\nsecond E= F={\"a\":1}"
    );
    assert!(read("bad").contains("line 3 of") && !read("bad").contains("s3cret"));
}

fn parse_entry(text: impl ToString, path: &str) -> Entry {
    let environment = Environment::new("/work").home("/home/ada");
    let environment = environment
        .var("DATA", "/srv/data")
        .var("HOME", "/home/ada")
        .var("BLANK", " ");
    let config = Config::parse(&text.to_string(), path, &environment).unwrap();
    config.get("s").unwrap().clone()
}

#[track_caller]
fn assert_resolves(text: impl ToString, path: &str, expected: &str) {
    assert_eq!(
        describe_entry(&parse_entry(text, path), Path::new("/work")),
        format!("s: {expected}")
    );
}

#[test]
fn scalars_keep_their_source_text() {
    let json = r#"{"mcpServers": {"s": {"command": "x", "args": [1e3, -0, 12345678901234567890123], "env": {"V": 3.10}}}}"#;
    assert_resolves(json, "a.json", "x 1e3 -0 12345678901234567890123 V=3.10");
    let toml = "[mcp_servers.s]\ncommand = 'x'\nargs = [1_000, 0x10, 2027-01-08]\nenv.V = 3.10\ntool_timeout_sec = 1.50";
    assert_resolves(toml, "a.toml", "x 1_000 0x10 2027-01-08 V=3.10");
    assert_eq!(
        parse_entry(toml, "a.toml").timeout(),
        Some(Duration::from_millis(1500))
    );
}

#[test]
fn a_windows_path_with_single_backslashes_is_an_error() {
    for path in [
        r#""C:\Users\Ada""#,
        r"'C:\Users\Ada'",
        r#""C:\tools\new""#,
        r#""--root=D:\\a\bin""#,
        r#"".\venv""#,
    ] {
        let message = parse_error(
            format!(r#"{{"mcpServers": {{"s": {{"command": {path}}}}}}}"#),
            "a.json",
        );
        assert!(message.contains("backslash"), "{path}: {message}");
    }
    assert!(
        parse_error("[mcp_servers.s]\ncommand = \"C:\\tools\"", "a.toml").contains("backslash")
    );
}

#[test]
fn an_env_file_value_never_absorbs_later_lines() {
    let files = [
        ("trailing", "A=\"Main\" shop # note\nB=\"x\"\nC='it's'\n"),
        ("unclosed", "A=\"Main\nB=\"x\"\n"),
    ];
    let root = create_directory("dotenv-quotes", &files);
    let read = |file: &str| {
        let entry = json!({"mcpServers": {"s": {"command": "x", "envFile": root.join(file)}}});
        describe_entry(&parse_entry(entry, "a.json"), &root)
    };
    assert_eq!(read("trailing"), "s: x A=\"Main\" shop B=x C=it's");
    assert!(read("unclosed").contains("line 1 of"));
}

#[test]
fn defaults_nest() {
    let config = |value: &str| json!({"mcpServers": {"s": {"command": value}}});
    for (value, expected) in [
        ("${DATA:-${HOME}/data}", "/srv/data"),
        ("${DATA:-${UNSET}}/a", "/srv/data/a"),
        ("${UNSET:-${HOME}/data}", "/home/ada/data"),
        ("${UNSET:-${UNSET:-${DATA}}}${DATA}", "/srv/data/srv/data"),
        (r#"${UNSET:-{"a":1}}"#, r#"{"a":1}"#),
    ] {
        assert_resolves(config(value), ".mcp.json", expected);
    }
    assert!(parse_error(config("${A:-${B}"), ".mcp.json").contains("without a matching"));
    let deep = "${A:-".repeat(10_000) + &"}".repeat(10_000);
    assert!(parse_error(config(&deep), ".mcp.json").contains("nests more than"));
}

#[test]
fn a_plugin_file_needs_no_wrapper() {
    let plugin = json!({"s": {"command": "${CLAUDE_PLUGIN_ROOT}/run"}});
    assert_resolves(plugin, "plugin/.mcp.json", "/work/plugin/run");
}

#[test]
fn only_vs_code_expands_a_leading_tilde() {
    let entry = json!({"s": {"command": "~/bin/x", "args": ["~/notes", "~", "~ada", "a/~/b"]}});
    let expected = "/home/ada/bin/x /home/ada/notes /home/ada ~ada a/~/b in ";
    assert_resolves(json!({"servers": entry}), ".vscode/mcp.json", expected);
    assert_resolves(
        json!({"mcpServers": entry}),
        ".mcp.json",
        "~/bin/x ~/notes ~ ~ada a/~/b",
    );
}

#[test]
fn claude_desktop_prefers_its_windows_package() {
    let packaged = "Local/Packages/Claude_a/LocalCache/Roaming/Claude/claude_desktop_config.json";
    let root = create_directory(
        "msix",
        &[(packaged, "{}"), ("Local/Packages/Claude_b/other", "")],
    );
    let environment =
        create_environment(&root).var("LOCALAPPDATA", root.join("Local").to_str().unwrap());
    assert_eq!(
        App::ClaudeDesktop.user_file(&environment),
        Some(root.join(packaged))
    );
}

#[test]
fn opencode_has_two_table_formats() {
    let entry =
        json!({"type": "local", "command": ["x", "{env:DATA}"], "timeout": {"execution": 2000}});
    let text = json!({"mcp": {"timeout": {"startup": 1}, "servers": {"s": entry}, "v1": entry}})
        .to_string();
    for path in ["opencode.json", "copy.json"] {
        assert_resolves(&text, path, "x /srv/data");
        assert_eq!(
            parse_entry(&text, path).timeout(),
            Some(Duration::from_secs(2))
        );
        let config = Config::parse(&text, path, &Environment::new("/work")).unwrap();
        assert_eq!(
            Vec::from_iter(config.entries().map(Entry::name)),
            ["s", "v1"]
        );
    }
}

#[test]
fn codex_skips_unset_variables_restricts_names_and_reports_ignored_keys() {
    let http = "[mcp_servers.s]\nurl = 'http://h'\nenv_http_headers = { A = 'UNSET', B = 'BLANK', C = 'DATA' }";
    assert_resolves(http, "a.toml", "http://h C=/srv/data");
    let stdio = "[mcp_servers.s]\ncommand = 'x'\nenv_vars = ['DATA', 'UNSET', { name = 'HOME' }]\n\
        required = true\nstartup_timeout_sec = 5\ntool_timeout_sec = 5\ntools.drop.approval_mode = 'prompt'";
    assert_resolves(stdio, "a.toml", "x DATA=/srv/data HOME=/home/ada");
    let entry = parse_entry(stdio, "a.toml");
    assert_eq!(
        Vec::from_iter(entry.ignored_keys()),
        ["required", "startup_timeout_sec", "tools"]
    );
    assert!(
        parse_error("[mcp_servers.'my notes']\ncommand = 'x'", "a.toml")
            .contains("rejects the server name")
    );
}

#[test]
fn gemini_cli_leaves_an_unset_variable_as_written() {
    let config =
        json!({"mcpServers": {"s": {"command": "x", "args": ["pa$sword", "${UNSET}", "$DATA"]}}});
    assert_resolves(
        config,
        ".gemini/settings.json",
        "x pa$sword ${UNSET} /srv/data",
    );
}

#[test]
fn claude_code_has_a_timeout_of_at_least_one_second() {
    let read = |milliseconds: u32| {
        parse_entry(
            json!({"mcpServers": {"s": {"command": "x", "timeout": milliseconds}}}),
            ".mcp.json",
        )
        .timeout()
    };
    assert_eq!(
        [read(600_000), read(500)],
        [Some(Duration::from_secs(600)), None]
    );
}

#[test]
fn every_key_that_restricts_access_is_applied_or_rejected() {
    let config = |key: &str, value| json!({"mcpServers": {"s": {"command": "x", key: value}}});
    for (key, value, expected) in [
        ("tools", json!(["read"]), [true, false]),
        ("tools", json!(["*"]), [true, true]),
        ("tools", json!([]), [false, false]),
        ("tools", json!({"exclude": ["write"]}), [true, false]),
        ("tools", json!({"write": {"enabled": false}}), [true, false]),
        ("allowedTools", json!(["read"]), [true, false]),
        ("allowed_tools", json!(["r*d"]), [true, false]),
        ("includeTools", json!(["read(path)"]), [true, false]),
        ("DisallowedTools", json!(["wr*"]), [true, false]),
    ] {
        let entry = parse_entry(config(key, value), "a.json");
        assert_eq!(
            ["read", "write"].map(|tool| entry.tools().allows(tool)),
            expected,
            "{key}"
        );
        assert_eq!(entry.ignored_keys().count(), 0);
    }
    for (key, value, expected) in [
        ("allowedTools", json!("read"), "not an array"),
        ("sandboxEnabled", json!(true), "only its host can enforce"),
        (
            "sandbox",
            json!({"network": {}}),
            "only its host can enforce",
        ),
        (
            "environment_id",
            json!("remote"),
            "only its host can enforce",
        ),
    ] {
        assert!(
            parse_error(config(key, value), "a.json").contains(expected),
            "{key}"
        );
    }
    assert_resolves(config("sandboxEnabled", json!(false)), "a.json", "x");
    let filter = mcp_host::config::ToolFilter::default()
        .only(["a", "b"])
        .only(["b", "c"]);
    assert_eq!(
        ["a", "b", "c"].map(|tool| filter.allows(tool)),
        [false, true, false]
    );
}

/// Cargo sets `CARGO_MANIFEST_DIR` for a test, so it stands for a secret of this process.
#[cfg(unix)]
#[tokio::test]
async fn only_a_configured_server_has_a_restricted_environment() {
    use mcp_host::Source;

    let output = create_directory("inherited", &[]).join("env");
    let args = ["-c", "env > \"$0\"", output.to_str().unwrap()];
    let entry = parse_entry(
        json!({"mcpServers": {"s": {"command": "sh", "args": args, "env": {"OWN": "1"}}}}),
        "a.json",
    );
    for (source, expected) in [
        (Source::from(&entry), [true, true, false]),
        (Source::command("sh", args), [true, false, true]),
    ] {
        source
            .connect(mcp_sdk::Client::builder())
            .await
            .unwrap_err();
        let variables = std::fs::read_to_string(&output).unwrap();
        let is_set = |name| variables.lines().any(|line| line.starts_with(name));
        assert_eq!(
            ["PATH=", "OWN=", "CARGO_MANIFEST_DIR="].map(is_set),
            expected
        );
    }
}
