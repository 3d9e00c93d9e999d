//! Template expansion (RFC 6570, section 3).

use std::fmt::Write;

use mcp_types::JsonObject;
use mcp_uri_template::{Operator, Part, Variable, starts_with_escape};
use serde_json::Value;

use crate::uri::is_allowed;

pub(super) fn expand(parts: &[Part], values: &JsonObject) -> String {
    let mut uri = String::new();
    for part in parts {
        match part {
            Part::Literal(text) => uri += &percent_encode(text, true),
            Part::Expression(operator, variables) => {
                let mut delimiter = operator.first;
                for variable in variables {
                    let value = values.get(&variable.name).unwrap_or(&Value::Null);
                    for item in expand_variable(*operator, variable, value) {
                        uri.extend([delimiter, &item]);
                        delimiter = operator.separator;
                    }
                }
            }
        }
    }
    uri
}

/// Returns the items that one variable adds to an expression, without separators.
fn expand_variable(operator: Operator, variable: &Variable, value: &Value) -> Vec<String> {
    let encode = |text: &str| percent_encode(text, operator.allows_reserved);
    let to_text = |value: &Value| match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    };
    let format_pair = |name: &str, value: String| match operator.separator {
        ";" if value.is_empty() => name.to_owned(),
        _ => format!("{name}={value}"),
    };
    let mut items: Vec<String> = match value {
        Value::Array(items) => items
            .iter()
            .filter_map(to_text)
            .map(|item| encode(&item))
            .collect(),
        Value::Object(members) => {
            let members = members
                .iter()
                .filter_map(|(key, value)| Some((encode(key), encode(&to_text(value)?))));
            if variable.explodes {
                return members
                    .map(|(key, value)| format_pair(&key, value))
                    .collect();
            }
            members.flat_map(<[String; 2]>::from).collect()
        }
        scalar => {
            let length = variable.prefix.map_or(usize::MAX, usize::from);
            let prefix = to_text(scalar).map(|text| String::from_iter(text.chars().take(length)));
            prefix.iter().map(|text| encode(text)).collect()
        }
    };
    if !variable.explodes && !items.is_empty() {
        items = vec![items.join(",")];
    }
    match operator.is_named {
        true => items
            .into_iter()
            .map(|item| format_pair(&variable.name, item))
            .collect(),
        false => items,
    }
}

/// With `allows_reserved`, delimiters and existing escapes are kept.
pub(super) fn percent_encode(text: &str, allows_reserved: bool) -> String {
    let mut encoded = String::with_capacity(text.len());
    for (offset, byte) in text.bytes().enumerate() {
        let is_escape = allows_reserved && starts_with_escape(&text.as_bytes()[offset..]);
        if is_escape || is_allowed(byte, allows_reserved) {
            encoded.push(byte.into());
        } else {
            let _ = write!(encoded, "%{byte:02X}");
        }
    }
    encoded
}
