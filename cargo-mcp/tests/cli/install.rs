//! `install` and `uninstall`, on a project with no dependencies and a home directory of its own.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::{Run, command};

const SETTINGS: &str = "// Mine\r\n{\r\n  \"theme\": \"dark\",\r\n}\r\n";

pub(crate) fn project(name: &str, main: &str) -> PathBuf {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("cli-project-{name}"));
    let _ = fs::remove_dir_all(&root);
    fs::create_dir_all(root.join("src")).unwrap();
    let manifest = "[package]\nname = 'notes'\nedition = '2024'\n[workspace]\n";
    fs::write(root.join("Cargo.toml"), manifest).unwrap();
    fs::write(root.join("src/main.rs"), main).unwrap();
    root
}

pub(crate) fn command_in(root: &Path, words: &[&str]) -> std::process::Command {
    let mut command = command(words);
    // Cargo locks a build directory, so this must not be the one that the tests run from.
    for directory in ["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"] {
        command.env(directory, root.join("target"));
    }
    command
        .current_dir(root)
        .env("GEMINI_CLI_HOME", root.join("home"))
        .env("COPILOT_HOME", root.join("home"))
        .env("XDG_CONFIG_HOME", root.join("home"));
    command
}

pub(crate) fn run_in(root: &Path, words: &[&str]) -> Run {
    let output = command_in(root, words).output().unwrap();
    Run {
        status: output.status.code().unwrap(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

#[test]
fn the_installed_command_runs_and_uninstalling_restores_the_file() {
    let root = project(
        "install",
        r#"fn main() { eprintln!("ran with {:?}", std::env::args().nth(1)) }"#,
    );
    let file = root.join("home/.gemini/settings.json");
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(&file, SETTINGS).unwrap();
    let read = || fs::read_to_string(&file).unwrap();

    let preview = run_in(&root, &["install", "--host", "gemini-cli", "--dry-run"]).stdout;
    assert!(preview.contains("\n+ notes: {"), "{preview}");
    assert!(read() == SETTINGS && !root.join("target/release").exists());

    let install = ["install", "--host", "gemini-cli", "--", "flag"];
    run_in(&root, &install).fails(0, "added `notes`");
    let installed = read();
    run_in(&root, &install).fails(0, "has `notes` already");
    run_in(&root, &install[..3]).fails(2, "replace it with --force");
    assert_eq!(read(), installed);
    run_in(&root, &["list", "--host", "gemini-cli", "notes"]).fails(2, "ran with Some(\"flag\")");
    run_in(&root, &["install", "--host", "gemini-cli", "--force"]).fails(0, "added `notes`");

    run_in(&root, &["uninstall", "--host", "gemini-cli"]).fails(0, "removed `notes`");
    assert_eq!(read(), SETTINGS);
}

#[test]
fn a_broken_file_or_build_changes_nothing() {
    let root = project("broken", "fn main() { nothing }");
    fs::write(root.join("mcp.json"), "{\n\"mcpServers\": {").unwrap();
    run_in(&root, &["install", "--config", "mcp.json"]).fails(2, "mcp.json: not valid JSON");
    assert_eq!(
        fs::read_to_string(root.join("mcp.json")).unwrap(),
        "{\n\"mcpServers\": {"
    );
    run_in(&root, &["install", "--config", "new.json"]).fails(2, "the build failed");
    assert!(!root.join("new.json").exists());
}

/// Runs a command line that is split at spaces.
fn run_line(root: &Path, line: &str) -> Run {
    run_in(root, &Vec::from_iter(line.split(' ')))
}

fn read_servers(path: &Path) -> Value {
    serde_json::from_slice::<Value>(&fs::read(path).unwrap()).unwrap()["mcpServers"].take()
}

#[test]
fn another_servers_entry_is_neither_removed_nor_printed_nor_inherited() {
    let root = project("foreign", "fn main() {}");
    let path = root.join("mcp.json");
    let original =
        json!({"mcpServers": {"notes": {"command": "/usr/bin/notes", "env": {"KEY": "s3cret"}}}})
            .to_string();
    fs::write(&path, &original).unwrap();
    run_line(&root, "uninstall --config mcp.json").fails(2, "does not run this project's binary");
    for line in [
        "install --name other",
        "install --force",
        "uninstall --force",
    ] {
        let preview = run_line(&root, &format!("{line} --config mcp.json --dry-run"));
        assert!(
            preview.status == 0
                && preview.stdout.contains("command")
                && !preview.stdout.contains("s3cret")
        );
    }
    assert_eq!(fs::read_to_string(&path).unwrap(), original);
    run_line(&root, "install --debug --config mcp.json --force").fails(0, "added");
    assert_eq!(read_servers(&path)["notes"]["env"], Value::Null);
    fs::write(&path, &original).unwrap();
    run_line(&root, "uninstall --config mcp.json --force").fails(0, "removed");
}

#[test]
fn force_keeps_the_variables_and_a_project_file_gets_only_references() {
    let root = project("variables", "fn main() {}");
    run_line(&root, "install --debug --host vscode --env KEY=s3cret").fails(0, "added");
    run_line(
        &root,
        "install --debug --host vscode --force --env LOG=1 -- flag",
    )
    .fails(0, "added");
    let entry = &read_servers(&root.join("home/mcp-config.json"))["notes"];
    assert_eq!(
        (&entry["env"], &entry["args"]),
        (&json!({"KEY": "s3cret", "LOG": "1"}), &json!(["flag"]))
    );
    run_line(&root, "install --debug --host vscode --env KEY -- flag")
        .fails(2, "already has a value");

    let install = "install --debug --project --env KEY=s3cret --env LOG=${LOG:-info} --host";
    run_line(&root, &format!("{install} vscode")).fails(0, "set it in the host's environment");
    assert_eq!(
        read_servers(&root.join(".mcp.json"))["notes"]["env"],
        json!({"KEY": "${KEY}", "LOG": "${LOG:-info}"})
    );
    run_line(&root, &format!("{install} zed")).fails(2, "has no variable references");
    assert!(!root.join(".zed/settings.json").exists());
}

#[test]
fn concurrent_edits_are_all_kept() {
    let root = project("concurrent", "fn main() {}");
    fs::write(root.join("mcp.json"), r#"{"mcpServers": {}}"#).unwrap();
    for (command, expected_count) in [("install --debug", 12), ("uninstall --force", 0)] {
        std::thread::scope(|scope| {
            for index in 0..12 {
                let (root, line) = (
                    &root,
                    format!("{command} --config mcp.json --name s{index}"),
                );
                scope.spawn(move || run_line(root, &line).prints(""));
            }
        });
        assert_eq!(
            read_servers(&root.join("mcp.json"))
                .as_object()
                .unwrap()
                .len(),
            expected_count
        );
    }
}

#[cfg(unix)]
#[test]
fn a_file_keeps_its_protection_and_identity() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};

    let root = project("identity", "fn main() {}");
    let install = |options: &str| run_line(&root, &format!("install --debug --config {options}"));
    let get_metadata = |name: &str| fs::symlink_metadata(root.join(name)).unwrap();
    let create = |name: &str, mode| {
        fs::write(root.join(name), "{}").unwrap();
        fs::set_permissions(root.join(name), fs::Permissions::from_mode(mode)).unwrap();
    };

    create("public.json", 0o644);
    for name in ["public.json", "new.json"] {
        install(&format!("{name} --env KEY=s3cret")).fails(0, "added");
        assert_eq!(get_metadata(name).mode() & 0o777, 0o600);
    }

    create("read-only.json", 0o444);
    install("read-only.json").fails(2, "it is read-only");
    assert_eq!(
        fs::read_to_string(root.join("read-only.json")).unwrap(),
        "{}"
    );

    // Only root can give a file to another user. For anyone else this checks the mode alone.
    create("owned.json", 0o640);
    let _ = chown(root.join("owned.json"), Some(1234), Some(1234));
    let get_identity =
        || Some(get_metadata("owned.json")).map(|file| (file.uid(), file.gid(), file.mode()));
    let expected = get_identity();
    install("owned.json").fails(0, "added");
    assert_eq!(get_identity(), expected);

    symlink("dotfiles/mcp.json", root.join("link.json")).unwrap();
    install("link.json").fails(0, "added");
    assert!(get_metadata("link.json").is_symlink());
    fs::hard_link(root.join("dotfiles/mcp.json"), root.join("hard.json")).unwrap();
    install("hard.json --name second").fails(0, "added");
    assert_eq!(
        read_servers(&root.join("link.json"))
            .as_object()
            .unwrap()
            .len(),
        2
    );
}
