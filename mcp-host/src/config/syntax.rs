//! Parses JSON with comments, and TOML, into one value tree without altering any scalar.
//!
//! A number that would not be written back as it was typed, such as `3.10`, is stored as the string
//! of its source text, because `args` and `env` pass it to a server as text.

use jsonc_parser::{CollectOptions, ParseOptions, ast, parse_to_ast};
use serde_json::{Number, Value};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// Editors allow comments and trailing commas in these files. An empty file is null.
pub(super) fn parse_json(text: &str) -> Result<Value, String> {
    let options = ParseOptions {
        // JSON5 would read "C:\Users" as "C:Users".
        allow_extended_string_escapes: false,
        ..ParseOptions::default()
    };
    match parse_to_ast(text, &CollectOptions::default(), &options) {
        Ok(parsed) => Ok(parsed.value.map_or(Value::Null, convert_json)),
        Err(error) if error.to_string().contains("escape") => Err(format!(
            "not valid JSON: {error}; write each backslash of a path as `\\\\`"
        )),
        Err(error) => Err(format!("not valid JSON: {error}")),
    }
}

fn convert_json(value: ast::Value<'_>) -> Value {
    match value {
        ast::Value::NullKeyword(_) => Value::Null,
        ast::Value::BooleanLit(literal) => literal.value.into(),
        ast::Value::NumberLit(literal) => convert_number(literal.value),
        ast::Value::StringLit(literal) => literal.value.into(),
        ast::Value::Array(array) => array.elements.into_iter().map(convert_json).collect(),
        ast::Value::Object(object) => (object.properties.into_iter())
            .map(|property| (property.name.into_string(), convert_json(property.value)))
            .collect(),
    }
}

pub(super) fn parse_toml(text: &str) -> Result<Value, String> {
    match DeTable::parse(text) {
        Ok(root) => Ok(convert_table(root.get_ref(), text)),
        // The error's `Display` output quotes the line, which may contain a secret.
        Err(error) => {
            let prefix = error.span().and_then(|span| text.get(..span.start));
            let line = prefix.unwrap_or_default().matches('\n').count() + 1;
            Err(format!(
                "not valid TOML: {} on line {line}",
                error.message()
            ))
        }
    }
}

fn convert_table(table: &DeTable<'_>, text: &str) -> Value {
    (table.iter())
        .map(|(key, value)| (key.get_ref().to_string(), convert_toml(value, text)))
        .collect()
}

fn convert_toml(value: &Spanned<DeValue<'_>>, text: &str) -> Value {
    match value.get_ref() {
        DeValue::String(string) => string.to_string().into(),
        DeValue::Boolean(boolean) => (*boolean).into(),
        DeValue::Array(items) => items.iter().map(|item| convert_toml(item, text)).collect(),
        DeValue::Table(table) => convert_table(table, text),
        DeValue::Integer(_) | DeValue::Float(_) | DeValue::Datetime(_) => {
            convert_number(text.get(value.span()).unwrap_or_default())
        }
    }
}

fn convert_number(literal: &str) -> Value {
    let number = literal.parse::<Number>().ok();
    (number.filter(|number| number.to_string() == literal))
        .map_or_else(|| literal.into(), Value::Number)
}

/// The value of a number, also of one that is stored as its source text.
pub(super) fn read_number(value: &Value) -> Option<f64> {
    (value.as_f64()).or_else(|| value.as_str()?.replace('_', "").parse().ok())
}

/// The strings of an array. Any other value has none.
pub(super) fn iter_strings(array: &Value) -> impl Iterator<Item = &str> {
    array
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
}

/// The members of an object. Any other value has none.
pub(super) fn iter_members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// `key` in lower case and without separators, to compare the spellings of one key.
pub(super) fn normalize_key(key: &str) -> String {
    key.to_lowercase().replace(['_', '-', ' '], "")
}

/// Rejects a Windows path whose backslashes were read as escapes, as in `"C:\tools\new"`.
pub(super) fn check_windows_path(value: &str) -> Result<(), &'static str> {
    let is_escape = |byte: &u8| b"\x08\x0c\n\r\t".contains(byte);
    let is_corrupted = value.split([' ', '=', ';']).any(|word| {
        matches!(word.as_bytes(), [drive, b':', path @ ..]
            if drive.is_ascii_alphabetic()
                && path.first().is_some_and(|first| is_escape(first) || *first == b'\\')
                && path.iter().any(is_escape))
    });
    match is_corrupted {
        true => Err(
            "has a Windows path in which a backslash is read as an escape, such as `\\n` or `\\t`; use forward slashes",
        ),
        false => Ok(()),
    }
}
