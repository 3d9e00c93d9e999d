//! `new` and `package`. `cargo xtask install` builds what `new` makes, outside the checkout.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::install::{project, run_in};

fn manifest(directory: &Path) -> toml::Table {
    fs::read_to_string(directory.join("Cargo.toml"))
        .unwrap()
        .parse()
        .unwrap()
}

#[test]
fn a_new_project_names_the_sdk_by_path_or_git_and_never_by_version() {
    let directory = tempfile::tempdir().unwrap();
    let (root, checkout) = (
        directory.path(),
        Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap(),
    );
    let (sdk, url) = (checkout.join("mcp-sdk"), r#"https://git.example/a"b\c"#);
    for (name, options, key, expected) in [
        ("plain", vec![], "path", sdk.to_str().unwrap()),
        (
            "from-root",
            vec!["--path", checkout.to_str().unwrap()],
            "path",
            sdk.to_str().unwrap(),
        ),
        (
            "deep/from_sdk",
            vec!["--path", sdk.to_str().unwrap()],
            "path",
            sdk.to_str().unwrap(),
        ),
        ("from-git", vec!["--git", url], "git", url),
    ] {
        run_in(root, &[&["new", name], &options[..]].concat()).fails(0, "cargo test");
        let manifest = manifest(&root.join(name));
        let dependency = manifest["dependencies"]["mcp-sdk"].as_table().unwrap();
        assert_eq!(
            (dependency[key].as_str(), dependency.get("version")),
            (Some(expected), None)
        );
        assert!(manifest["package"]["description"].is_str());
        assert!(
            fs::read_to_string(root.join(name).join("src/main.rs"))
                .unwrap()
                .contains("#[mcp_tool")
        );
    }
    assert!(
        fs::read_to_string(root.join("deep/from_sdk/README.md"))
            .unwrap()
            .starts_with("# from_sdk\n")
    );

    fs::write(root.join("plain/src/main.rs"), "mine").unwrap();
    run_in(root, &["new", "plain"]).fails(2, "already exists");
    assert_eq!(
        fs::read_to_string(root.join("plain/src/main.rs")).unwrap(),
        "mine"
    );
    run_in(root, &["new", "my notes"]).fails(2, "invalid character");
    run_in(root, &["new", "a", "--path", "."]).fails(2, "not a checkout");
    run_in(root, &["new", "a", "--git", "git@git.example:a"]).fails(2, "ssh://");
    assert!(!root.join("a").exists());
}

#[test]
fn a_new_member_of_a_workspace_keeps_what_it_inherits() {
    let directory = tempfile::tempdir().unwrap();
    let workspace = "[workspace]\nresolver = '3'\n[workspace.package]\ndescription = 'Ours'\n[workspace.lints.rust]\nunsafe_code = 'deny'\n";
    fs::write(directory.path().join("Cargo.toml"), workspace).unwrap();
    run_in(directory.path(), &["new", "notes"]).fails(0, "created notes");
    let manifest = manifest(&directory.path().join("notes"));
    assert!(manifest["package"]["description"].is_table() && manifest["lints"].is_table());
    assert!(manifest["dependencies"].get("tokio").is_some());
}

/// Answers each request on standard input as a server with one tool would.
const SERVER: &str = r##"fn main() {
    assert_eq!(std::env::args().nth(1).as_deref(), Some("--stdio"));
    for line in std::io::stdin().lines().map(Result::unwrap) {
        let id = line.split("\"id\":").nth(1).and_then(|rest| rest.split([',', '}']).next());
        let result = r#"{"resultType":"complete","ttlMs":0,"cacheScope":"private","supportedVersions":["2026-07-28"],"capabilities":{"tools":{}},"tools":[{"name":"add","description":"Adds a \"note\".","inputSchema":{"type":"object"}}]}"#;
        id.inspect(|id| println!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#));
    }
}"##;

fn write_manifest(root: &Path, keys: &str) {
    let manifest = format!(
        "[workspace]\n[package]\nname = 'notes'\nversion = '1.2.0'\nedition = '2024'\n{keys}"
    );
    fs::write(root.join("Cargo.toml"), manifest).unwrap();
}

/// The bundle's path and manifest, and `server.json`.
fn read_outputs(root: &Path) -> (PathBuf, Value, Value) {
    let file = format!(
        "notes-1.2.0-{}-{}.mcpb",
        std::env::consts::OS,
        std::env::consts::ARCH
    );
    let path = root.join("dist").join(file);
    let (mut zip, mut text) = (
        zip::ZipArchive::new(fs::File::open(&path).unwrap()).unwrap(),
        String::new(),
    );
    zip.by_name("manifest.json")
        .unwrap()
        .read_to_string(&mut text)
        .unwrap();
    let manifest: Value = serde_json::from_str(&text).unwrap();
    let program = zip
        .by_name(manifest["server"]["entry_point"].as_str().unwrap())
        .unwrap();
    assert_eq!(program.unix_mode().unwrap() & 0o777, 0o755);
    (
        path,
        manifest,
        serde_json::from_slice(&fs::read(root.join("dist/server.json")).unwrap()).unwrap(),
    )
}

#[test]
fn a_package_is_made_from_the_manifest_and_the_servers_own_list() {
    let root = project("package", SERVER);
    let settings = "[package.metadata.mcp]\nargs = ['--stdio']\n";
    write_manifest(&root, settings);
    run_in(&root, &["package", "--debug"]).fails(0, "placeholder com.example/notes");
    let (_, manifest, entry) = read_outputs(&root);
    assert_eq!(
        manifest["tools"],
        json!([{"name": "add", "description": "Adds a \"note\"."}])
    );
    assert_eq!(
        (&manifest["author"], &entry["description"]),
        (
            &json!({"name": "The notes authors"}),
            &json!("The notes MCP server")
        )
    );

    let keys = format!(
        "description = '{}'\nauthors = ['Notes team <team@example.com>']\nrepository = 'https://GitHub.com/acme/tools.git'\n\
         {settings}env.API_KEY = {{ description = 'Your key', required = true, secret = true }}\n",
        "é".repeat(101)
    );
    write_manifest(&root, &keys);
    run_in(&root, &["package", "--debug"]).fails(0, "100 characters");
    let (path, manifest, entry) = read_outputs(&root);
    assert_eq!(
        manifest["author"],
        json!({"name": "Notes team", "email": "team@example.com"})
    );
    assert_eq!(
        manifest["server"]["mcp_config"]["env"],
        json!({"API_KEY": "${user_config.API_KEY}"})
    );
    assert_eq!(manifest["user_config"]["API_KEY"]["sensitive"], true);
    assert_eq!(
        (
            &entry["name"],
            entry["description"].as_str().unwrap().chars().count()
        ),
        (&json!("io.github.acme/notes"), 100)
    );
    let (package, file) = (&entry["packages"][0], path.file_name().unwrap().display());
    assert_eq!(
        package["identifier"],
        format!("https://github.com/acme/tools/releases/download/v1.2.0/{file}")
    );
    let digest = <sha2::Sha256 as sha2::Digest>::digest(fs::read(&path).unwrap());
    assert_eq!(
        package["fileSha256"],
        String::from_iter(digest.iter().map(|byte| format!("{byte:02x}")))
    );
    run_in(&root, &["package", "--debug"]).fails(0, "wrote");
    assert_eq!(read_outputs(&root).2, entry);

    for (keys, cause) in [
        (
            "[package.metadata.mcp]\nnmae = 'a/b'",
            "unknown field `nmae`",
        ),
        (
            "[package.metadata.mcp]\nname = 'notes'",
            "invalid-server-name",
        ),
        (
            "[package.metadata.mcp]\nname = 'com.example/notes_'",
            "invalid-server-name",
        ),
        (
            "[package.metadata.mcp]\nurl = 'https://example.com/{file}'",
            "release asset",
        ),
        (
            "[package.metadata.mcp]\nurl = 'https://github.com/a/b/raw/main/{file}'",
            "release asset",
        ),
        (
            "[package.metadata.mcp]\nurl = 'http://example.com/{file}'",
            "https://",
        ),
        ("homepage = 'example.com'", "`homepage`"),
        ("", "assertion"),
    ] {
        write_manifest(&root, keys);
        run_in(&root, &["package", "--debug"]).fails(2, cause);
    }
    assert_eq!(read_outputs(&root).2, entry);
}

#[test]
fn server_json_follows_the_registry_and_keeps_other_platforms() {
    let root = project("registry", SERVER);
    write_manifest(
        &root,
        "homepage = 'http://example.com'\nrepository = 'https://gitlab.com/acme/tools/-/tree/main/notes'\n\
         [package.metadata.mcp]\nargs = ['--stdio']\nurl = 'https://gitlab.com/acme/tools/-/releases/v{version}/downloads/{file}'",
    );
    run_in(&root, &["package", "--debug"]).fails(0, "website-url-invalid-scheme");
    let mut entry = read_outputs(&root).2;
    assert_eq!(
        (&entry["websiteUrl"], &entry["repository"]["url"]),
        (&Value::Null, &json!("https://gitlab.com/acme/tools"))
    );

    entry["packages"][0]["identifier"] =
        "https://gitlab.com/acme/tools/-/releases/v1.2.0/downloads/other.mcpb".into();
    entry["title"] = "Notes".into();
    for (version, expected_count) in [("1.2.0", 2), ("1.1.0", 1)] {
        entry["version"] = version.into();
        fs::write(root.join("dist/server.json"), entry.to_string()).unwrap();
        run_in(&root, &["package", "--debug"]).fails(0, "wrote");
        let merged = read_outputs(&root).2;
        assert_eq!(
            (
                merged["packages"].as_array().unwrap().len(),
                &merged["title"]
            ),
            (expected_count, &json!("Notes"))
        );
    }
}
