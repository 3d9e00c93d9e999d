//! Any text goes to each parser of a one-line format: those of `mcp_sdk::fuzzing::short_text`, a
//! view's origin, and Cargo's dep-info.
#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;

use regex_lite::Regex;

// `cargo-mcp` has no library to call.
#[path = "../../../cargo-mcp/src/commands/dev/dep_info.rs"]
mod dep_info;

/// CSP's `host-source`, without a bare `*` and with fewer characters in a path.
static HOST_SOURCE: LazyLock<Regex> = LazyLock::new(|| {
    let (scheme, label) = ("[a-z][a-z0-9+.-]*", "[a-z0-9-]+");
    let (port, path) = (r"\*|([0-9]+)", "[a-z0-9/._~%@+=:-]*");
    let source = format!(r"(?i)^(?:{scheme}://)?(?:\*\.)?{label}(?:\.{label})*");
    Regex::new(&format!("{source}(?::(?:{port}))?(?:/{path})?$")).unwrap()
});

fn check_origin(text: &str) {
    let is_source = HOST_SOURCE.captures(text).is_some_and(|parts| {
        (parts.get(1)).is_none_or(|port| port.as_str().parse::<u16>().is_ok())
    });
    // The check is stricter than the grammar here: the first `://` must end a scheme.
    let is_plain = (text.split_once("://")).is_none_or(|(scheme, _)| !scheme.contains('/'));
    let is_accepted = mcp_apps::client::fuzzing::origin(text);
    assert_eq!(is_accepted, is_source && is_plain);
}

/// Each line is a file name, and round-trips through the rule that Cargo writes for the files.
fn check_dep_info_rule(text: &str) {
    dep_info::parse_prerequisites(text);
    // The format has no way to write the others.
    let is_name = |name: &&str| !name.is_empty() && !name.ends_with('\\') && !name.contains('\0');
    let names = Vec::from_iter(text.split(['\r', '\n']).filter(is_name));
    let escaped = Vec::from_iter(names.iter().map(|name| name.replace(' ', "\\ ")));
    if let Some(binary) = escaped.first().filter(|name| !name.ends_with(':')) {
        let rule = format!("{binary}: {}\n", escaped.join(" "));
        let files = Vec::from_iter(names.iter().map(PathBuf::from));
        assert_eq!(dep_info::parse_prerequisites(&rule), files);
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    mcp_sdk::fuzzing::short_text(&text);
    check_origin(&text);
    check_dep_info_rule(&text);
});
