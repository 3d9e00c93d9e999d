//! The files that are read from a directory, and the skills that are rejected.

use std::fs;

use mcp_skills::{Skill, Skills};
use tempfile::TempDir;

use crate::{connect, create_server, create_skill, load_fixtures};

fn create_directory(files: &[(&str, &[u8])]) -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    for (path, bytes) in files {
        let path = directory.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    directory
}

fn list_file_uris(skills: &Skills) -> Vec<&str> {
    let files = skills.entries().flat_map(|skill| skill.files().unwrap());
    files.map(|file| file.uri()).collect()
}

/// The file within `directory`, and the cause.
fn load_error(directory: &TempDir) -> String {
    let error = Skills::from_dir(directory.path()).unwrap_err();
    assert!(error.path().starts_with(directory.path()));
    let message = error.to_string();
    message[directory.path().as_os_str().len()..].replace('\\', "/")
}

#[test]
fn an_embedded_directory_is_the_same_as_one_on_disk() {
    let embedded = Skills::from_files(mcp_skills::embed!("tests/fixtures")).unwrap();
    assert_eq!(
        Vec::from_iter(embedded.entries()),
        Vec::from_iter(load_fixtures().entries())
    );
    assert_eq!(embedded.entries().count(), 3);
}

#[test]
fn hidden_files_and_those_in_no_skill_are_left_out() {
    let directory = create_directory(&[
        ("README.md", b"About"),
        (".git/a/SKILL.md", b"not one"),
        ("a/SKILL.md", &create_skill("a")),
        ("a/.env", b"KEY=1"),
        ("a/notes/skill.md", b"a supporting file"),
        ("a-b/notes.md", b"beside the skill"),
    ]);
    let skills = Skills::from_dir(directory.path()).unwrap();
    assert_eq!(
        list_file_uris(&skills),
        ["skill://a/SKILL.md", "skill://a/notes/skill.md"]
    );
}

#[test]
fn a_directory_that_is_one_skill_is_served_under_its_name() {
    let directory = create_directory(&[("SKILL.md", &create_skill("solo")), ("x/y.md", b"y")]);
    let skills = Skills::from_dir(directory.path()).unwrap();
    assert_eq!(
        list_file_uris(&skills),
        ["skill://solo/SKILL.md", "skill://solo/x/y.md"]
    );
}

#[test]
fn a_directory_with_no_valid_skill_fails_with_its_file_and_the_cause() {
    let a = create_skill("a");
    for (files, expected) in [
        (
            &[("b/SKILL.md", &a[..])][..],
            r#"/b/SKILL.md: the `name` is "a", and must be that of its directory, "b""#,
        ),
        (
            &[("a/skill.md", &a)],
            "/a/skill.md: name this file SKILL.md",
        ),
        (&[("notes.md", b"")], ": there is no skill here"),
    ] {
        let load_error = load_error(&create_directory(files));
        assert!(load_error.starts_with(expected), "{load_error}");
    }
    let missing = Skills::from_dir("no/such/directory").unwrap_err();
    assert!(missing.to_string().starts_with("no/such/directory: "));
}

#[tokio::test]
async fn an_invalid_skill_is_skipped_and_the_others_are_served() {
    let long_description = format!("---\nname: long\ndescription: {}\n---\n", "x".repeat(1068));
    let valid = Vec::from_iter((0..18).map(|index| {
        (
            format!("s{index}/SKILL.md"),
            create_skill(&format!("s{index}")),
        )
    }));
    let mut files = Vec::from_iter(valid.iter().map(|(path, bytes)| (&**path, &**bytes)));
    files.extend([
        ("long/SKILL.md", long_description.as_bytes()),
        ("long/notes.md", b"not served"),
        ("miscased/skill.md", b""),
        ("s0/empty/SKILL.md", b""),
    ]);
    let directory = create_directory(&files);
    #[cfg(unix)]
    std::os::unix::fs::symlink(env!("CARGO_MANIFEST_DIR"), directory.path().join("s1/link"))
        .unwrap();
    let skills = Skills::from_dir(directory.path()).unwrap();
    let expected = [
        "long/SKILL.md: `description` has 1068 characters; the limit is 1024",
        "s0/empty/SKILL.md: the file is empty",
        #[cfg(unix)]
        "s1/link: this link leads out",
        "miscased/skill.md: name this file SKILL.md",
    ];
    assert_eq!(skills.skipped().len(), expected.len());
    for (error, expected) in skills.skipped().iter().zip(expected) {
        assert!(
            error.to_string().replace('\\', "/").contains(expected),
            "{error}"
        );
    }
    let (client, skills) = connect(create_server(skills)).await;
    assert_eq!(
        skills.list().await.unwrap().skills.len(),
        18 - usize::from(cfg!(unix))
    );
    assert!(
        client
            .resources()
            .read("skill://s0/empty/SKILL.md")
            .await
            .is_ok()
    );
    assert!(
        client
            .resources()
            .read("skill://long/notes.md")
            .await
            .is_err()
    );
}

#[test]
fn a_path_in_memory_cannot_leave_its_directory_or_come_twice() {
    for path in [
        "a/../x",
        "/a/x",
        "a//x",
        r"a\x",
        "a/./x",
        "a/SKILL.md",
        "a/SKILL.md/x",
        "a",
    ] {
        let error = Skills::from_files([("a/SKILL.md", create_skill("a")), (path, Vec::new())])
            .unwrap_err();
        assert_eq!(error.path().to_str(), Some(path));
    }
    let twins = [
        ("Team/a/SKILL.md", create_skill("a")),
        ("team/b/SKILL.md", create_skill("b")),
    ];
    assert!(
        Skills::from_files(twins).unwrap().skipped()[0]
            .to_string()
            .contains("except for its case")
    );
}

#[test]
fn a_skill_is_served_up_to_the_limits_and_no_further() {
    let with_files = |count| {
        let others = (1..count).map(|n| (format!("a/{n}"), Vec::new()));
        Skills::from_files(others.chain([("a/SKILL.md".to_owned(), create_skill("a"))]))
    };
    assert_eq!(list_file_uris(&with_files(512).unwrap()).len(), 512);
    let expected = "a/SKILL.md: the skill has 513 files; the limit is 512";
    assert_eq!(with_files(513).unwrap_err().to_string(), expected);

    // The file has no blocks, and is rejected by its size alone.
    let directory = create_directory(&[("a/SKILL.md", &create_skill("a"))]);
    let large = fs::File::create(directory.path().join("a/large")).unwrap();
    large
        .set_len((16 << 20) + 1 - create_skill("a").len() as u64)
        .unwrap();
    assert!(load_error(&directory).starts_with("/a/SKILL.md: the skill has 16777217 bytes"));
}

#[cfg(unix)]
#[test]
fn a_link_is_followed_within_the_directory_and_never_out_of_it() {
    use std::os::unix::fs::symlink;

    let outside = create_directory(&[("secret.txt", b"secret")]);
    let linked = |target: &std::path::Path| {
        let directory = create_directory(&[
            ("a/SKILL.md", &create_skill("a")),
            ("shared/style.md", b"style"),
        ]);
        symlink(target, directory.path().join("a/link")).unwrap();
        symlink("nowhere", directory.path().join("a/.#SKILL.md")).unwrap();
        directory
    };
    let skills = Skills::from_dir(linked("../shared".as_ref()).path()).unwrap();
    assert_eq!(
        list_file_uris(&skills),
        ["skill://a/SKILL.md", "skill://a/link/style.md"]
    );
    for target in [outside.path(), &outside.path().join("secret.txt")] {
        assert_eq!(
            load_error(&linked(target)),
            "/a/link: this link leads out of the directory of skills"
        );
    }
    assert_eq!(
        load_error(&linked("..".as_ref())),
        "/a/link: this link makes a loop"
    );
    assert!(load_error(&linked("gone".as_ref())).starts_with("/a/link: "));
}

#[tokio::test]
async fn what_is_served_is_what_was_read_at_the_start() {
    let directory = create_directory(&[("a/SKILL.md", &create_skill("a"))]);
    fs::create_dir(directory.path().join("a/empty")).unwrap();
    let skills = Skills::from_dir(directory.path()).unwrap();
    let uri = skills.entries().map(Skill::uri).collect::<String>();
    fs::write(directory.path().join("a/SKILL.md"), "changed").unwrap();
    let (_, client) = connect(create_server(skills)).await;
    assert_eq!(
        client.get(&uri).await.unwrap().load().await.unwrap().body(),
        "Body\n"
    );
    assert_eq!(client.read_directory("skill://a/empty").await.unwrap(), []);
}
