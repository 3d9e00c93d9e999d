//! The `.d` file in which Cargo lists what a build read.

use std::path::PathBuf;

/// The files after the colon of a make rule, in which a space of a name has a backslash before it.
pub(super) fn parse_prerequisites(rule: &str) -> Vec<PathBuf> {
    let files = rule
        .split_once(": ")
        .unwrap_or_default()
        .1
        .replace("\\ ", "\0");
    // Cargo escapes no other white space, so any other is a part of a name.
    files
        .split([' ', '\r', '\n'])
        .filter(|file| !file.is_empty())
        .map(|file| file.replace('\0', " ").into())
        .collect()
}

#[test]
fn a_rule_names_files_with_spaces_and_drives() {
    let rule = "C:\\my\\ app\\notes.exe: C:\\my\\ app\\main.rs /srv/page.html\r\n";
    assert_eq!(
        parse_prerequisites(rule),
        ["C:\\my app\\main.rs", "/srv/page.html"].map(PathBuf::from)
    );
}

#[test]
fn a_tab_or_a_wide_space_is_a_part_of_a_name() {
    let names = ["/a\tb.rs", "/a\u{3000}b.rs", "/a\u{a0}b.rs"];
    let rule = format!("/notes: {}\n", names.join(" "));
    assert_eq!(parse_prerequisites(&rule), names.map(PathBuf::from));
}
