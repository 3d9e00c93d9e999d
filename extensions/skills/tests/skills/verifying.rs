//! A client's verification of an untrusted server's responses.

use std::future::ready;
use std::sync::{Arc, Mutex};

use mcp_sdk::Server;
use mcp_sdk::message::{Message, Payload};
use mcp_sdk::server::{Extension, MethodHandler, ResourceHandler};
use mcp_sdk::types::Resource;
use mcp_skills::{Skill, SkillError, Skills, SkillsClient};
use serde_json::{Value, json};

use crate::{connect, create_skill};

const URI: &str = "skill://a/SKILL.md";

/// The server's scripted responses, and the requests that it received.
struct Script {
    entry: Value,
    /// Of `SKILL.md` and `x/note.md`.
    texts: [String; 2],
    next_cursor: fn(usize) -> Option<String>,
    seen: Vec<String>,
}

fn create_entry(skill: &str, note: &str) -> Value {
    let files = [("a/SKILL.md", skill), ("a/x/note.md", note)];
    let skills = Skills::from_files(files.map(|(path, text)| (path, text.as_bytes().to_vec())));
    json!(skills.unwrap().entries().next())
}

async fn start_scripted_server(reads_directories: bool) -> (Arc<Mutex<Script>>, SkillsClient) {
    let texts = [
        String::from_utf8(create_skill("a")).unwrap(),
        "note".to_owned(),
    ];
    let script = Arc::new(Mutex::new(Script {
        entry: create_entry(&texts[0], &texts[1]),
        texts,
        next_cursor: |_| None,
        seen: Vec::new(),
    }));
    let respond = |name: &'static str, result: fn(&Script) -> Value| {
        let script = Arc::clone(&script);
        move || {
            let mut script = script.lock().unwrap();
            script.seen.push(name.to_owned());
            ready(Ok(Payload::encode(&result(&script)).unwrap()))
        }
    };
    let method = |name, result| {
        let respond = respond(name, result);
        MethodHandler::request(name, move |_, _| respond())
    };
    let file = |name, result| {
        let respond = respond(name, result);
        ResourceHandler::raw(
            Resource::new(format!("skill://a/{name}"), name),
            move |_, _: Message| respond(),
        )
    };
    fn contents(text: &str) -> Value {
        json!({"contents": [{"uri": URI, "text": text}], "ttlMs": 600_000, "cacheScope": "public"})
    }
    let extension = Extension::new("io.modelcontextprotocol/skills")
        .setting("directoryRead", reads_directories)
        .method(method("skills/list", |value| json!({"skills": [value.entry], "nextCursor": (value.next_cursor)(value.seen.len())})))
        .method(method("skills/get", |value| json!({"skill": value.entry})))
        .method(method("resources/directory/read", |_| {
            let child = |uri| json!({"uri": uri, "name": "n"});
            json!({"resources": [child("skill://a/x/note.md"), child("skill://a/x/new.md"), child("skill://b/x")]})
        }));
    let server = (Server::new("scripted", "1.0.0").extension(extension))
        .resource(file("SKILL.md", |value| contents(&value.texts[0])))
        .resource(file("x/note.md", |value| contents(&value.texts[1])));
    (Arc::clone(&script), connect(server).await.1)
}

fn take_requests(script: &Mutex<Script>) -> Vec<String> {
    std::mem::take(&mut script.lock().unwrap().seen)
}

fn format_error<T: std::fmt::Debug>(outcome: Result<T, SkillError>) -> String {
    match outcome {
        Err(SkillError::Verification(message)) => message,
        other => panic!("not a failed verification: {other:?}"),
    }
}

#[tokio::test]
async fn a_file_is_fetched_when_it_is_needed_and_only_once() {
    let (script, skills) = start_scripted_server(true).await;
    let skill = skills.list().await.unwrap().skills.remove(0);
    assert_eq!(take_requests(&script), ["skills/list"]);
    let loaded = skill.load().await.unwrap();
    assert_eq!(loaded.list("./x/").await.unwrap(), ["note.md"]);
    assert_eq!(take_requests(&script), ["SKILL.md"]);
    for reference in [
        "x/note.md",
        "./x/../x/note.md",
        "x/n%6Fte.md#top",
        "skill://a/x/note.md",
    ] {
        assert_eq!(loaded.read(reference).await.unwrap(), b"note");
    }
    skill.load().await.unwrap();
    assert_eq!(take_requests(&script), ["x/note.md"]);
}

#[tokio::test]
async fn what_is_not_in_the_entry_is_never_asked_for() {
    let (script, skills) = start_scripted_server(true).await;
    let loaded = skills.get(URI).await.unwrap().load().await.unwrap();
    take_requests(&script);
    for reference in [
        "x/new.md",
        "../a/x/note.md",
        "/x/note.md",
        "skill://b/x/note.md",
        "skill://a/../a/x/note.md",
        "x",
        "",
    ] {
        assert!(format_error(loaded.read(reference).await).contains("is not among the files"));
    }
    format_error(loaded.list("y").await);
    assert_eq!(take_requests(&script), [""; 0]);
}

#[tokio::test]
async fn a_changed_file_fails_until_the_entry_is_refreshed() {
    let (script, skills) = start_scripted_server(true).await;
    let skill = skills.get(URI).await.unwrap();
    let loaded = skill.load().await.unwrap();
    for (text, expected) in [
        ("longer", "has 6 bytes, and its entry says 4"),
        ("NOTE", "does not have the digest"),
    ] {
        script.lock().unwrap().texts[1] = text.to_owned();
        assert!(format_error(loaded.read("x/note.md").await).contains(expected));
    }
    assert_eq!(
        skill.refresh().await.unwrap().fingerprint(),
        skill.fingerprint()
    );
    script.lock().unwrap().entry = create_entry(loaded.text(), "NOTE");
    let current = skill.refresh().await.unwrap();
    assert_ne!(current.fingerprint(), skill.fingerprint());
    assert_eq!(
        current
            .load()
            .await
            .unwrap()
            .read("x/note.md")
            .await
            .unwrap(),
        b"NOTE"
    );
}

#[tokio::test]
async fn the_frontmatter_must_be_that_of_the_entry_in_every_field() {
    let (script, skills) = start_scripted_server(true).await;
    let text = "---\nname: a\ndescription: Does a\nmetadata: {version: 1.0}\n---\n";
    let load = async |changes: Value| {
        let mut entry = create_entry(text, "note");
        let fields = entry["frontmatter"].as_object_mut().unwrap();
        fields.extend(changes.as_object().unwrap().clone());
        fields.retain(|_, value| !value.is_null());
        script.lock().unwrap().entry = entry;
        script.lock().unwrap().texts[0] = text.to_owned();
        skills.get(URI).await.unwrap().load().await
    };
    load(json!({"metadata": {"version": 1}})).await.unwrap();
    for (key, value) in [
        ("description", json!("Other")),
        ("metadata", json!({"version": "1.0"})),
        ("metadata", Value::Null),
        ("license", json!("MIT")),
    ] {
        assert!(
            format_error(load(json!({key: value})).await)
                .contains(&format!("frontmatter's {key:?}"))
        );
    }
}

#[tokio::test]
async fn an_invalid_entry_is_skipped_with_the_cause() {
    let (script, skills) = start_scripted_server(true).await;
    let good = script.lock().unwrap().entry.clone();
    for (pointer, value, expected) in [
        ("/resources", Value::Null, "must be an array or \"dynamic\""),
        ("/resources", json!([]), "lack SKILL.md"),
        ("/resources/1/uri", json!(URI), "is listed twice"),
        (
            "/resources/1/uri",
            json!("skill://ab/x"),
            "is not a file in the skill's directory",
        ),
        (
            "/resources/1/uri",
            json!("skill://a/%2E%2E/b"),
            "is not a file in the skill's directory",
        ),
        (
            "/resources/1/digest",
            json!("md5:00"),
            "has no SHA-256 digest",
        ),
        ("/resources/1/size", json!(-1), "in `resources`"),
        ("/frontmatter/name", json!("b"), "must end in /b/SKILL.md"),
        (
            "/frontmatter/description",
            json!(""),
            "`description` is empty",
        ),
    ] {
        let mut entry = good.clone();
        *entry.pointer_mut(pointer).unwrap() = value;
        script.lock().unwrap().entry = entry;
        let list = skills.list().await.unwrap();
        let message = list.skipped[0].to_string();
        assert!(
            list.skills.is_empty() && message.contains(URI) && message.contains(expected),
            "{message}"
        );
        assert!(matches!(skills.get(URI).await, Err(SkillError::Invalid(_))));
    }
    script.lock().unwrap().entry = good;
    assert!(matches!(
        skills.get("skill://b/SKILL.md").await,
        Err(SkillError::Invalid(_))
    ));
}

#[tokio::test]
async fn a_skill_past_the_limits_is_declined_before_any_read() {
    let (script, skills) = start_scripted_server(true).await;
    script.lock().unwrap().entry["resources"][1]["size"] = u64::MAX.into();
    let error = skills.get(URI).await.unwrap().load().await.unwrap_err();
    assert!(
        matches!(&error, SkillError::Declined(reason) if reason.contains("16 MiB")),
        "{error}"
    );
    assert_eq!(take_requests(&script), ["skills/get"]);
}

#[tokio::test]
async fn a_dynamic_skill_needs_the_setting_and_stays_in_its_directory() {
    let (script, skills) = start_scripted_server(true).await;
    script.lock().unwrap().entry["resources"] = "dynamic".into();
    let error = skills.get(URI).await.unwrap().load().await.unwrap_err();
    assert!(matches!(&error, SkillError::Declined(reason) if reason.contains("allow_dynamic")));

    let skill = skills.allow_dynamic().get(URI).await.unwrap();
    assert_eq!((skill.files(), skill.fingerprint()), (None, None));
    let loaded = skill.load().await.unwrap();
    assert_eq!(loaded.list("x").await.unwrap(), ["new.md", "note.md"]);
    assert_eq!(loaded.read("x/note.md").await.unwrap(), b"note");
    format_error(loaded.read("../b/x").await);
    script.lock().unwrap().texts[0] = loaded.text().replace("Does", "Undoes");
    format_error(skill.load().await);
    script.lock().unwrap().texts[1] = "x".repeat(16 << 20);
    assert!(matches!(
        loaded.read("x/note.md").await,
        Err(SkillError::Declined(_))
    ));
}

#[tokio::test]
async fn nothing_is_asked_that_the_server_has_not_declared() {
    let (script, skills) = start_scripted_server(false).await;
    assert!(matches!(
        skills.read_directory("skill://a").await,
        Err(SkillError::Unsupported(_))
    ));
    assert_eq!(take_requests(&script), [""; 0]);
    let (_, none) = connect(Server::new("plain", "1.0.0")).await;
    assert!(none.list().await.unwrap().skills.is_empty());
    assert!(matches!(
        none.get(URI).await,
        Err(SkillError::Unsupported(_))
    ));
}

#[tokio::test]
async fn a_list_ends_at_a_repeated_cursor_or_at_the_limit() {
    let (script, skills) = start_scripted_server(true).await;
    script.lock().unwrap().next_cursor = |_| Some(String::new());
    assert_eq!(skills.list().await.unwrap().skills.len(), 1);
    script.lock().unwrap().next_cursor = |count| Some(count.to_string());
    let error = skills.max_list_bytes(50_000).list().await.unwrap_err();
    assert!(matches!(&error, SkillError::Declined(reason) if reason.contains("max_list_bytes")));
}

/// Hosts keep fingerprints with their users' approvals.
#[test]
fn the_fingerprint_is_fixed_and_ignores_the_order_from_files() {
    let file = |uri, digit: &str| json!({"uri": uri, "digest": format!("sha256:{}", digit.repeat(64)), "size": 1});
    let (skill, note) = (file(URI, "b"), file("skill://a/note.md", "a"));
    for files in [[&skill, &note], [&note, &skill]] {
        let entry = json!({"uri": URI, "frontmatter": {"name": "a", "description": "d"}, "resources": files});
        let skill: Skill = serde_json::from_value(entry).unwrap();
        assert_eq!(
            skill.fingerprint().unwrap(),
            "sha256:eed217093e1510c439c9ca10113165517954a9f475418952211005d98c651425"
        );
    }
}
