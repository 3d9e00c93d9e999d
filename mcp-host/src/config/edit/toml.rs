//! Edits of Codex's TOML. A server is a table at the end of the file, after one blank line.

use std::ops::Range;

use serde_json::{Value, json};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

const TABLE: &str = "mcp_servers";

pub(super) fn insert(text: Option<&str>, name: &str, fields: &[(String, Value)]) -> String {
    let end = if text.is_some_and(|text| text.contains("\r\n")) {
        "\r\n"
    } else {
        "\n"
    };
    let mut table = format!("[{TABLE}.{}]", format_key(name));
    for (name, value) in fields {
        table += &format!("{end}{} = {}", format_key(name), format_value(value));
    }
    // A JSON string is valid TOML once this one character is escaped.
    let table = table.replace('\u{7f}', "\\u007f");
    match text {
        None => table + end,
        Some(text) if text.is_empty() || text.ends_with('\n') => format!("{text}{end}{table}{end}"),
        Some(text) => format!("{text}{end}{end}{table}"),
    }
}

/// Whether the file starts like one that [`insert`] created.
pub(super) fn is_generated(text: &str) -> bool {
    text.starts_with('[')
}

pub(super) fn remove(text: &str, name: &str) -> Option<String> {
    let root = DeTable::parse(text).ok()?;
    let (key, entry) = root
        .get_ref()
        .get(TABLE)?
        .get_ref()
        .as_table()?
        .get_key_value(name)?;
    let mut spans = vec![key.span()];
    collect_spans(entry, &mut spans);
    let (mut kept, mut start) = (Vec::<&str>::new(), 0);
    for line in text.split_inclusive('\n') {
        let end = start + line.len();
        if !spans
            .iter()
            .any(|span| span.start < end && start < span.end)
        {
            kept.push(line);
        } else if line.starts_with('[')
            && kept
                .last()
                .is_some_and(|line| ["\n", "\r\n"].contains(line))
        {
            kept.pop();
        }
        start = end;
    }
    let kept = kept.concat();
    // A file that had no line end after its last line gets none.
    let last_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let bare = kept
        .strip_suffix(last_end)
        .filter(|_| !text.ends_with('\n'));
    Some(bare.unwrap_or(&kept).to_owned())
}

fn collect_spans(value: &Spanned<DeValue<'_>>, spans: &mut Vec<Range<usize>>) {
    spans.push(value.span());
    for (key, inner) in value.get_ref().as_table().into_iter().flatten() {
        spans.push(key.span());
        collect_spans(inner, spans);
    }
}

fn format_key(key: &str) -> String {
    let is_bare = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    match !key.is_empty() && key.chars().all(is_bare) {
        true => key.to_owned(),
        false => json!(key).to_string(),
    }
}

fn format_value(value: &Value) -> String {
    match value {
        Value::Object(members) => {
            let members = (members.iter())
                .map(|(key, value)| format!("{} = {}", format_key(key), format_value(value)));
            format!("{{ {} }}", Vec::from_iter(members).join(", "))
        }
        Value::Array(items) => format!(
            "[{}]",
            Vec::from_iter(items.iter().map(format_value)).join(", ")
        ),
        scalar => scalar.to_string(),
    }
}
