//! `SKILL.md` as people write and save it.

use mcp_skills::Skills;
use serde_json::{Value, json};

fn parse_frontmatter(text: impl Into<Vec<u8>>) -> Result<Value, String> {
    let skills =
        Skills::from_files([("a/SKILL.md", text.into())]).map_err(|value| value.to_string())?;
    Ok(skills
        .entries()
        .next()
        .unwrap()
        .frontmatter()
        .clone()
        .into())
}

fn create_skill_file(fields: &str) -> String {
    format!("---\nname: a\ndescription: Does a\n{fields}\n---\nBody\n")
}

#[test]
fn every_field_passes_unchanged() {
    let fields = r#"allowed-tools: Bash(git:*) Read
future: {list: &l [1, 2.5, true, ~, "3", !!str 4], again: *l, 5: no}
metadata:
  date: 2026-01-02 # a comment
  folded: >-
    one
    two
  rule: |
    ---"#;
    let list = json!([1, 2.5, true, null, "3", "4"]);
    let expected = json!({
        "name": "a", "description": "Does a", "allowed-tools": "Bash(git:*) Read",
        "future": {"list": list, "again": list, "5": "no"},
        "metadata": {"date": "2026-01-02", "folded": "one two", "rule": "---\n"},
    });
    assert_eq!(parse_frontmatter(create_skill_file(fields)), Ok(expected));
}

#[test]
fn each_ordinary_way_to_save_it_reads_the_same() {
    let clean = create_skill_file("notes: |\n  größe\n  two");
    let expected = parse_frontmatter(clean.clone()).unwrap();
    assert_eq!(expected["notes"], "größe\ntwo\n");
    for text in [
        clean.replace('\n', "\r\n"),
        format!("\u{feff}{clean}"),
        clean.replace("---\n", "--- \t\n"),
        clean.replace("\nBody\n", ""),
        clean.replace("name: a", "# about a\n\n'name':   \"a\""),
    ] {
        assert_eq!(
            parse_frontmatter(text.clone()).as_ref(),
            Ok(&expected),
            "{text:?}"
        );
    }
}

#[test]
fn an_error_is_reported_with_its_line() {
    let utf16 = "\u{feff}---\n".encode_utf16().flat_map(u16::to_le_bytes);
    for (text, expected) in [
        (utf16.collect(), "line 1 is not UTF-8"),
        (b"---\nname: gr\xf6\xdfe".to_vec(), "line 2 is not UTF-8"),
        (
            format!("\n{}", create_skill_file("")).into(),
            "the first line must be `---`",
        ),
        (Vec::new(), "the file is empty"),
        (
            create_skill_file("").replace('\n', "\r").into(),
            "its lines end with CR alone",
        ),
        (
            create_skill_file("x: y\0\nallowed-tools: Bash").into(),
            "line 4 has a control character",
        ),
        (
            create_skill_file("x:\u{a0}y\nz: 1").into(),
            "line 5, column 1: simple key expect ':'; line 4 has a no-break space",
        ),
        ("---\nname: a\n".into(), "no line of `---` closes"),
        ("---\n---\n".into(), "the frontmatter must have fields"),
        (
            create_skill_file("use: when: asked").into(),
            "line 4, column 10: mapping values are not allowed in this context; put",
        ),
        (
            create_skill_file("name: a").into(),
            "line 4, column 1: the key \"name\" is there twice",
        ),
        (
            create_skill_file("size: .inf").into(),
            "line 4, column 7: JSON has no such number",
        ),
        (
            create_skill_file("").replace("name", "Name").into(),
            "the frontmatter has `Name`, which must be spelled `name`",
        ),
        (
            create_skill_file("").replace("Does a", "").into(),
            "`description` is empty",
        ),
        (
            create_skill_file("").replace("Does a", "12").into(),
            "`description` must be text",
        ),
        (
            create_skill_file("")
                .replace("Does a", &"é".repeat(1025))
                .into(),
            "`description` has 1025 characters",
        ),
        (
            create_skill_file(&format!("compatibility: {}", "x".repeat(501))).into(),
            "`compatibility` has 501",
        ),
    ] {
        let error = parse_frontmatter(Vec::<u8>::clone(&text)).unwrap_err();
        assert!(
            error.starts_with(&format!("a/SKILL.md: {expected}")),
            "{error}"
        );
    }
    for name in ["A", "-a", "a-", "a--b", "a_b", "ä", &"a".repeat(65)] {
        let error =
            parse_frontmatter(create_skill_file("").replace("name: a", &format!("name: {name}")))
                .unwrap_err();
        assert!(error.contains("lower-case letters and digits"), "{error}");
    }
}

#[test]
fn depth_and_aliases_are_bounded() {
    let levels = (1..30).map(|n| format!("l{n}: &l{n} [{}]\n", format!("*l{}, ", n - 1).repeat(8)));
    let doubling = format!("l0: &l0 x\n{}", levels.collect::<String>());
    assert!(
        parse_frontmatter(create_skill_file(&doubling))
            .unwrap_err()
            .contains("expands to more than 16 MiB")
    );
    let chained = (1..99).map(|n| format!("l{n}: &l{n} [*l{}]\n", n - 1));
    let chained = format!("l0: &l0 x\n{}", chained.collect::<String>());
    for deep in [format!("deep:\n{}x", "- ".repeat(100_000)), chained] {
        assert!(
            parse_frontmatter(create_skill_file(&deep))
                .unwrap_err()
                .contains("deeper than 64 levels")
        );
    }
    assert!(
        parse_frontmatter(create_skill_file("own: &a [*a]"))
            .unwrap_err()
            .contains("inside what it names")
    );
}
