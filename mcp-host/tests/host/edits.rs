//! Adding a server to a host's file, updating it and removing it.

use std::path::Path;

use mcp_host::config::{App, Config, ConfigFile, Environment, Transport};

use crate::configurations::get_sample;
use crate::create_directory;

const PROGRAM: &str = "C:\\my \"tools\"\\né.exe";

fn open(path: &Path, app: App) -> ConfigFile {
    ConfigFile::open(path, Some(app), &Environment::new("/")).unwrap()
}

fn insert(file: &mut ConfigFile) -> bool {
    let env = [("A B".to_owned(), "1".to_owned())];
    file.insert_stdio("my.notes", PROGRAM, &["--flag".into()], &env)
        .unwrap()
}

#[track_caller]
fn assert_round_trips(path: &Path, app: App, original: Option<Vec<u8>>) {
    match &original {
        Some(bytes) => std::fs::write(path, bytes).unwrap(),
        None => drop(std::fs::remove_file(path)),
    }
    let mut file = open(path, app);
    assert!(insert(&mut file));
    std::fs::write(path, file.bytes().unwrap()).unwrap();
    let config = Config::read(path).unwrap();
    let transport = config.get("my.notes").unwrap().transport().unwrap();
    assert!(
        matches!(transport, Transport::Stdio { program, args, env, .. }
        if program == PROGRAM && args == ["--flag"] && env.last() == Some(&("A B".into(), "1".into())))
    );

    let mut file = open(path, app);
    assert!(
        !insert(&mut file) && file.remove("my.notes").unwrap() && !file.remove("my.notes").unwrap()
    );
    assert_eq!(file.bytes(), original, "{app}: {:?}", file.text());
}

#[test]
fn each_hosts_file_is_restored_exactly() {
    let root = create_directory("edits", &[]);
    for &app in App::ALL {
        let path = app.user_file(&Environment::new(&root).home(&root)).unwrap();
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        let text = get_sample(app);
        let others: &[&str] = match app {
            App::Codex => &["", "\n", "# Nothing yet", "a = 1\n\n", "[mcp_servers]\n"],
            _ => &[
                "",
                "\n",
                "// Nothing yet",
                "{}",
                "{ }",
                "{\n}\n",
                "{ \"a\": 1 }",
                "{ // Mine\n\t\"a\": 1,\n}",
            ],
        };
        for text in others.iter().chain([&text, &text.trim_end()]) {
            for text in [
                text.to_string(),
                text.replace('\n', "\r\n"),
                format!("\u{feff}{text}"),
            ] {
                assert_round_trips(&path, app, Some(text.into()));
            }
        }
        let utf16 = format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_be_bytes)
            .collect();
        assert_round_trips(&path, app, Some(utf16));
        assert_round_trips(&path, app, None);
    }
}

#[test]
fn a_table_that_was_there_and_empty_stays() {
    let path = create_directory("empty-table", &[]).join("mcp.json");
    for table in ["{}", "{ }", "{\n  }", "{ /* none */ }", "{ // none\n  }"] {
        for text in [
            format!("{{\n  \"mcpServers\": {table}\n}}\n"),
            format!("{{ \"mcpServers\": {table} }}"),
        ] {
            assert_round_trips(&path, App::Cursor, Some(text.into()));
        }
    }
}

#[test]
fn a_server_that_another_program_wrote_is_removed_without_other_changes() {
    let json =
        "{\"mcpServers\": {\n  \"a\": {}, // First\n  \"b\": {\n    \"command\": \"x\"\n  }\n}}";
    let toml = "[mcp_servers.b]\nargs = [\n  'x',\n]\n\n# Mine\n[mcp_servers.a]\nurl = 'u'\n\n[mcp_servers.b.env]\nK = 'v'\n";
    let root = create_directory("remove", &[("mcp.json", json), ("config.toml", toml)]);
    for (name, app, expected) in [
        (
            "mcp.json",
            App::Cursor,
            "{\"mcpServers\": {\n  \"a\": {} // First\n}}",
        ),
        (
            "config.toml",
            App::Codex,
            "\n# Mine\n[mcp_servers.a]\nurl = 'u'\n",
        ),
    ] {
        let mut file = open(&root.join(name), app);
        assert!(file.remove("b").unwrap());
        assert_eq!(file.text(), Some(expected));
    }
}

#[test]
fn an_edit_that_would_lose_something_is_refused() {
    let inline = "mcp_servers = { a = { url = 'u' }, b = { url = 'u' } }\n";
    let root = create_directory(
        "refused",
        &[
            ("mcp.json", get_sample(App::Cursor)),
            ("config.toml", inline),
        ],
    );
    let mut file = open(&root.join("mcp.json"), App::Cursor);
    assert!(
        file.insert_stdio("local", "other", &[], &[])
            .unwrap_err()
            .to_string()
            .contains("different entry")
    );
    assert!(
        file.insert_stdio("new", "/${userHome}/x", &[], &[])
            .is_err()
    );
    assert_eq!(file.text(), Some(get_sample(App::Cursor)));
    let mut file = open(&root.join("config.toml"), App::Codex);
    for refused in [file.insert_stdio("c", "x", &[], &[]), file.remove("a")] {
        assert!(refused.unwrap_err().to_string().contains("edit it by hand"));
    }
}

#[test]
fn any_control_character_can_be_written_in_toml() {
    let path = create_directory("control-characters", &[]).join("config.toml");
    let text = String::from_iter(('\0'..='\u{9f}').filter(|c| c.is_control()));
    let (args, env) = ([text.clone()], [(text.clone(), text.clone())]);
    let mut file = open(&path, App::Codex);
    assert!(file.insert_stdio("notes", &text, &args, &env).unwrap());
}

#[test]
fn an_update_keeps_the_other_settings_of_the_entry() {
    let root = create_directory("updates", &[]);
    for &app in App::ALL {
        let path = root.join(app.name());
        std::fs::write(&path, get_sample(app)).unwrap();
        let mut file = open(&path, app);
        let original = file.get_entry("local").unwrap();
        assert!(
            file.update_stdio("local", "new", &["-v".into()], &[])
                .unwrap()
        );
        assert!(
            !file
                .update_stdio("local", "new", &["-v".into()], &[])
                .unwrap()
        );
        assert_eq!(file.get_program("local").unwrap(), "new");
        let updated = file.get_entry("local").unwrap();
        for (key, value) in original.as_object().unwrap() {
            assert!(
                key == "command" || key == "args" || updated[key] == *value,
                "{app}: {key}"
            );
        }
    }
}

#[test]
fn a_forwarded_variable_resolves_in_each_hosts_syntax() {
    let root = create_directory("forwarding", &[]);
    let environment = Environment::new(&root).home(&root).var("KEY", "s3cret");
    for &app in App::ALL {
        let path = app.user_file(&environment).unwrap();
        let mut file = open(&path, app);
        file.insert_stdio("notes", "x", &[], &[]).unwrap();
        let result = file.forward_variable("notes", "KEY");
        assert_eq!(
            result.is_err(),
            matches!(app, App::ClaudeDesktop | App::Zed)
        );
        let config = Config::parse(file.text().unwrap(), &path, &environment).unwrap();
        let Ok(Transport::Stdio { env, .. }) = config.get("notes").unwrap().transport() else {
            panic!("{app}: expected a stdio server");
        };
        assert_eq!(
            env.contains(&("KEY".into(), "s3cret".into())),
            result.is_ok(),
            "{app}"
        );
    }
}

#[test]
fn a_new_entry_goes_to_the_table_that_the_host_reads() {
    let root = create_directory("tables", &[]);
    let existing = r#"{"type": "local", "command": ["x"]}"#;
    for (app, file_name, text, pointer) in [
        (
            App::VsCode,
            "mcp-config.json",
            "{}".to_owned(),
            "/mcpServers",
        ),
        (App::VsCode, ".mcp.json", "{}".to_owned(), "/mcpServers"),
        (App::VsCode, "mcp.json", "{}".to_owned(), "/servers"),
        (App::Opencode, "opencode.json", "{}".to_owned(), "/mcp"),
        (
            App::Opencode,
            "opencode.json",
            format!(r#"{{"mcp": {{"servers": {{"a": {existing}}}}}}}"#),
            "/mcp/servers",
        ),
        (
            App::ClaudeCode,
            ".mcp.json",
            r#"{"a": {"command": "x"}}"#.to_owned(),
            "",
        ),
    ] {
        let path = root.join(file_name);
        assert_round_trips(&path, app, Some(text.clone().into()));
        std::fs::write(&path, text).unwrap();
        let mut file = open(&path, app);
        insert(&mut file);
        let root: serde_json::Value = serde_json::from_str(file.text().unwrap()).unwrap();
        assert!(
            root.pointer(pointer).unwrap()["my.notes"].is_object(),
            "{root}"
        );
    }
    let mut file = open(&root.join("config.toml"), App::Codex);
    assert!(file.insert_stdio("my notes", "x", &[], &[]).is_err());
}
