//! Injects a view's script into its page.

use serde_json::Value;

/// Defines `start`, which connects to the host and runs the script.
const RUNTIME: &str = include_str!("../view/runtime.js");

/// `html` with a script at the end of its body that calls `start(settings)`.
///
/// The user's script is among the settings, as a string. HTML has no escape that is safe for every
/// `</script` and `<!--` in code, and JSON has.
pub(crate) fn inject_runtime(html: &str, settings: &Value) -> String {
    let settings = settings.to_string().replace('<', "\\u003c");
    let body = strip_end_tag(strip_end_tag(html, "</html>"), "</body>");
    let end = &html[body.len()..];
    format!("{body}<script type=\"module\">\n{RUNTIME}\nstart({settings});\n</script>{end}")
}

fn strip_end_tag<'a>(html: &'a str, tag: &str) -> &'a str {
    let trimmed = html.trim_end();
    match trimmed.split_at_checked(trimmed.len().saturating_sub(tag.len())) {
        Some((before, last)) if last.eq_ignore_ascii_case(tag) => before,
        _ => html,
    }
}
