//! Makes untrusted text safe for a terminal.

use serde_json::Value;

/// Whether a terminal would act on `c`, or reorder the text around it.
fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape(text: &str, preserved: &[char], write: fn(char) -> String) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unsafe(c) && !preserved.contains(&c) {
            safe += &write(c);
        } else {
            safe.push(c);
        }
    }
    safe
}

/// `text` with its line breaks and tabs, and escapes for the other controls.
pub(crate) fn escape_block(text: &str) -> String {
    escape(&text.replace("\r\n", "\n"), &['\n', '\t'], |c| {
        c.escape_default().to_string()
    })
}

/// `text` on one line.
pub(crate) fn escape_line(text: &str) -> String {
    escape(text, &[], |c| c.escape_default().to_string())
}

/// Indented JSON that reads back as `value`. JSON itself escapes only the first 32 controls.
pub(crate) fn format_json(value: &Value) -> String {
    escape_json(&format!("{value:#}"))
}

/// Like [`format_json`], on one line.
pub(crate) fn format_json_line(value: &Value) -> String {
    escape_json(&value.to_string())
}

fn escape_json(json: &str) -> String {
    escape(json, &['\n'], |c| format!("\\u{:04x}", u32::from(c)))
}

/// "1 tool" or "2 tools".
pub(crate) fn pluralize(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
