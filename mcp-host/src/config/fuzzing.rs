//! The entry point for `cargo fuzz`. It takes any bytes, and panics if an invariant breaks.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::app::App;
use super::document::Document;
use super::edit::ConfigFile;
use super::environment::Environment;
use super::servers::Config;
use super::text;
use super::transport::Transport;
use super::variables::Scope;

/// A file of each host, and one whose keys must determine its host.
const FILES: [&str; 11] = [
    "claude_desktop_config.json",
    ".claude.json",
    ".cursor/mcp.json",
    ".vscode/mcp.json",
    ".vscode/settings.json",
    "mcp_config.json",
    ".zed/settings.json",
    ".gemini/settings.json",
    "config.toml",
    "opencode.jsonc",
    "any.json",
];

/// The value of the variable `A`, which looks like a variable to each host.
const VALUE: &str = "${B}{env:B}$B";

/// Accepts a line of tab-separated words, and then the content of a file.
///
/// The words are the file's name, and a server's name, program and arguments, with `\n` for a line
/// end. `directory` is an empty one, and nothing outside it is read or written.
pub fn host_config(directory: &Path, bytes: &[u8]) {
    let mut parts = bytes.splitn(2, |byte| *byte == b'\n');
    let line = String::from_utf8_lossy(parts.next().unwrap_or_default()).replace("\\n", "\n");
    let content = parts.next().unwrap_or_default();
    let words = Vec::from_iter(line.split('\t').map(str::to_owned));
    // With a home here, no search for a project's files goes further up.
    let environment = Environment::new(directory).home(directory);
    let environment = environment.var("A", VALUE).var("B", "b").input("id", "c");
    match &words[..] {
        [file] if file == ".env" => check_env_file(&directory.join(file), content),
        [file, name, program, args @ ..]
            if FILES.contains(&&**file) && reads_only_env_file(&line) =>
        {
            let path = directory.join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            check_variables(&path, program, &environment);
            let server = Server {
                name,
                program,
                args,
            };
            if content.is_empty() {
                check_install(&path, None, &server, &environment);
            }
            std::fs::write(&path, content).unwrap();
            check_removal(&path, &environment);
            check_install(&path, Some(content), &server, &environment);
        }
        _ => {}
    }
}

/// Whether each file that `text` can name is `.env`.
fn reads_only_env_file(text: &str) -> bool {
    let count = |part| text.matches(part).count();
    count("file:") == count("file:.env}") && count("envFile") == count(r#""envFile":".env""#)
}

/// Variables round-trip with any line ending, and no value absorbs a later line.
fn check_env_file(path: &Path, content: &[u8]) {
    let read = |bytes: &[u8]| {
        std::fs::write(path, bytes).unwrap();
        text::read_env_file(path)
    };
    let (Ok(mut variables), Ok(text)) = (read(content), text::read_text(path)) else {
        return;
    };
    if !variables.iter().any(|item| item.1.contains(['\'', '\r'])) {
        let lines = (variables.iter()).map(|(name, value)| format!("export {name}='{value}'\n"));
        assert_eq!(
            read(String::from_iter(lines).as_bytes()).unwrap(),
            variables
        );
    }
    let longer = format!("\u{feff}{text}\nLAST=1").replace("\r\n", "\n");
    variables.push(("LAST".into(), "1".into()));
    let with_crlf = longer.replace(['\r', '\n'], "\r\n");
    assert_eq!(read(with_crlf.as_bytes()).unwrap(), variables);
}

/// Plain text is unchanged, and a value is not expanded again and does not affect later text.
fn check_variables(path: &Path, text: &str, environment: &Environment) {
    let document = Document::parse("", path, None, environment).unwrap();
    let scope = Scope::new(&document, &Arc::new(environment.clone()), true);
    let expanded = scope.expand(text);
    let variable = match document.app {
        Some(App::ClaudeDesktop | App::Zed | App::Codex) => None,
        Some(App::Opencode) => Some("{env:A}"),
        _ => Some("${A}"),
    };
    if variable.is_none() || !text.contains(['$', '{', '%']) {
        assert_eq!(expanded.as_deref(), Ok(text));
    }
    if let Some(variable) = variable {
        let expected = expanded.map(|rest| format!("é{VALUE}{rest}"));
        assert_eq!(scope.expand(&format!("é{variable}{text}")), expected);
    }
}

/// Each entry is resolved. Removing one only deletes text, and changes no other value.
fn check_removal(path: &Path, environment: &Environment) {
    let Ok(config) = Config::read_in(path, environment) else {
        return;
    };
    let text = text::read_text(path).unwrap();
    let parse = |text| Document::parse(text, path, config.app(), environment).unwrap();
    let before = parse(&text);
    let is_safe = reads_only_env_file(&before.root.to_string());
    for entry in config.entries().take(4) {
        let _ = (entry.timeout(), is_safe.then(|| entry.transport()));
        let mut file = ConfigFile::open(path, None, environment).unwrap();
        if !file.remove(entry.name()).unwrap_or(false) {
            assert_eq!(file.text(), Some(&*text));
            continue;
        }
        let left = file.text().unwrap_or_default();
        let mut all = text.chars();
        assert!(
            left.chars().all(|kept| all.any(|item| item == kept)),
            "{left}"
        );
        let after = Document::parse(left, path, config.app(), environment).unwrap();
        let mut expected = before.root.clone();
        for (pointer, _) in before.find_tables() {
            if let Some(Value::Object(table)) = expected.pointer_mut(pointer) {
                table.remove(entry.name());
            }
        }
        assert_eq!(
            prune_empty_objects(after.root),
            prune_empty_objects(expected)
        );
        assert!(!file.remove(entry.name()).unwrap());
    }
}

/// Without empty objects, which may be removed with the last server in them.
fn prune_empty_objects(value: Value) -> Value {
    let Value::Object(members) = value else {
        return value;
    };
    let members = members
        .into_iter()
        .map(|(key, item)| (key, prune_empty_objects(item)));
    let members = serde_json::Map::from_iter(members.filter(|(_, item)| !item.is_null()));
    match members.is_empty() {
        true => Value::Null,
        false => members.into(),
    }
}

struct Server<'a> {
    name: &'a str,
    program: &'a str,
    args: &'a [String],
}

/// Installing adds one run of text, a second time adds nothing, and uninstalling restores each byte.
fn check_install(
    path: &Path,
    original: Option<&[u8]>,
    server: &Server<'_>,
    environment: &Environment,
) {
    let open = || ConfigFile::open(path, None, environment);
    let Ok(mut file) = open() else { return };
    let env = Vec::from_iter(server.args.first().map(|item| (item.clone(), item.clone())));
    let insert =
        |file: &mut ConfigFile| file.insert_stdio(server.name, server.program, server.args, &env);
    let old = file.text().unwrap_or_default().to_owned();
    let outcome = insert(&mut file);
    if !matches!(outcome, Ok(true)) {
        assert_eq!(file.bytes().as_deref(), original);
        let may_have_variable = server.program.contains(['$', '{', '%']);
        assert!(
            original.is_some() || may_have_variable || path.ends_with("config.toml"),
            "{outcome:?}"
        );
        return;
    }
    let new = file.text().unwrap().as_bytes();
    let same = old.bytes().zip(new).take_while(|(a, b)| a == *b).count();
    assert!(new[same..].ends_with(&old.as_bytes()[same..]));

    std::fs::write(path, file.bytes().unwrap()).unwrap();
    // Claude Code's entry for the project wins over the one that was added.
    if let Ok(config) = Config::read_in(path, environment)
        && !old.contains(&*environment.directory().to_string_lossy())
        && let Ok(read) = config.get(server.name).unwrap().transport()
    {
        assert!(matches!(read, Transport::Stdio { program, args, .. }
            if program == server.program && args.len() == server.args.len()));
    }
    let mut file = open().unwrap();
    assert!(!insert(&mut file).unwrap());
    assert!(file.remove(server.name).unwrap());
    assert_eq!(file.bytes().as_deref(), original, "{:?}", file.text());
}
