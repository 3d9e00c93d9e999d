//! Decodes input files and reads schemas. Shared with `cargo mcp`; not a stable interface.

use encoding_rs::UTF_8;
use serde_json::Value;

use crate::Error;
use crate::schema::forms::Reader;
use crate::schema::merge::Kind;

/// Decodes a file as UTF-8, or as the encoding that its byte order mark names.
pub fn text(bytes: &[u8]) -> Result<String, Error> {
    let (text, encoding, has_errors) = UTF_8.decode(bytes);
    match text.find(|c| c == '\0' || (has_errors && c == char::REPLACEMENT_CHARACTER)) {
        Some(offset) => Err(Error::new(format!(
            "{}: this is not {}; save the file as UTF-8",
            format_end_position(&text[..offset]),
            encoding.name()
        ))),
        None => Ok(text.into_owned()),
    }
}

/// The JSON in a file. An error has the line and the column.
pub fn json(bytes: &[u8]) -> Result<Value, Error> {
    let text = text(bytes)?;
    if text.trim().is_empty() {
        return Err(Error::new("it is empty; expected JSON"));
    }
    serde_json::from_str(&text).map_err(|error| {
        let (line, column) = (error.line(), error.column());
        let message = error.to_string();
        let message = message.trim_end_matches(&format!(" at line {line} column {column}"));
        let source = text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
        let start = (0..column.max(1))
            .rev()
            .find(|index| source.is_char_boundary(*index));
        let excerpt: String = source[start.unwrap_or(0)..].chars().take(20).collect();
        let excerpt = match error.is_eof() {
            true => "; the file is cut short".to_owned(),
            false => format!(", at {excerpt:?}"),
        };
        Error::new(format!(
            "line {line}, column {column}: not valid JSON: {message}{excerpt}"
        ))
    })
}

fn format_end_position(text: &str) -> String {
    let last = text.rsplit('\n').next().unwrap_or_default();
    format!(
        "line {}, column {}",
        text.matches('\n').count() + 1,
        last.chars().count() + 1
    )
}

/// The alternatives of `schema`, a part of `document`: each one's type and its other keywords.
/// The type is `any value` where the schema names none or cannot be read.
pub fn alternatives(document: &Value, schema: &Value) -> Vec<(&'static str, Value)> {
    match Reader::new(document).forms(schema) {
        Ok(forms) => forms
            .list
            .into_iter()
            .map(|form| (form.kind.name(), form.keywords))
            .collect(),
        Err(_) => vec![(Kind::Any.name(), Value::Null)],
    }
}
