//! Reads parts of a message's text.

use mcp_protocol::json::Token;
use mcp_protocol::message::Payload;
use mcp_protocol::{json, payload};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::client::error::DecodeError;

/// Parses JSON text as `T`. An error includes the path of the invalid value.
pub(crate) fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, DecodeError> {
    check_reserved_keys(json)?;
    parse_unchecked(json)
}

/// [`parse`] without [`check_reserved_keys`], for a `T` that contains no `Value`.
pub(crate) fn parse_unchecked<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, DecodeError> {
    serde_json::from_str(json).map_err(|error| {
        // Tracking the path is slow, so it is done only after a failure.
        let mut again = serde_json::Deserializer::from_str(json);
        let path = match serde_path_to_error::deserialize::<_, T>(&mut again) {
            Err(located) if located.path().iter().len() > 0 => located.path().to_string(),
            _ => String::new(),
        };
        let message = error.to_string();
        let position = format!(" at line {} column {}", error.line(), error.column());
        let message = message.strip_suffix(&position).unwrap_or(&message);
        DecodeError::new(message)
            .prepend_path(&path)
            .with_source(error)
    })
}

/// Distinguishes a `null` member from an absent one.
pub(super) fn deserialize_present<'de: 'a, 'a, D: Deserializer<'de>>(
    value: D,
) -> Result<Option<&'a RawValue>, D::Error> {
    Deserialize::deserialize(value).map(Some)
}

/// Parses a request id or a sequence number.
pub(super) fn parse_unsigned(json: &str) -> Option<u64> {
    parse_integer(json)?.try_into().ok()
}

/// Parses an integer. Servers also write 7 as `"7"` or `7.0`.
pub(super) fn parse_integer(json: &str) -> Option<i64> {
    json.parse().ok().or_else(|| {
        let number: f64 = json::parse_string(json)
            .as_deref()
            .unwrap_or(json)
            .parse()
            .ok()?;
        // Above 2^53, one float represents several integers.
        (number.fract() == 0.0 && number.abs() < 9e15).then_some(number as i64)
    })
}

/// Rejects an object key that serde_json reserves. `Value` would replace such an object with the
/// JSON in its string.
pub(crate) fn check_reserved_keys(json: &str) -> Result<(), DecodeError> {
    const PREFIX: &str = "$serde_json::private::";
    // The key may be written with `\u` escapes.
    if json.len() < PREFIX.len() || !(json.contains(PREFIX) || json.contains("\\u00")) {
        return Ok(());
    }
    let is_reserved = |(token, _)| matches!(token, Token::Key(key) if json::unescape(&json[key.clone()]).starts_with(PREFIX));
    if json::tokens(json.as_bytes()).any(is_reserved) {
        return Err(DecodeError::new(format!(
            "object keys that start with `{PREFIX}` are reserved"
        )));
    }
    Ok(())
}

/// An offset in the text of a JSON array. Unlike `json::elements`, it can be stored beside the
/// text.
#[derive(Default)]
pub(crate) struct ElementCursor(usize);

impl ElementCursor {
    /// The next element of `array`, which is valid JSON.
    pub(crate) fn next<'a>(&mut self, array: &'a str) -> Option<&'a str> {
        let bytes = array.as_bytes();
        let delimiter = json::skip_whitespace(bytes, self.0)?;
        matches!(bytes[delimiter], b'[' | b',').then_some(())?;
        let start = json::skip_whitespace(bytes, delimiter + 1)?;
        self.0 = json::skip_value(bytes, start)?;
        array.get(start..self.0)
    }
}

/// Converts a message's `params`. MCP allows only objects, so any other value becomes `{}`.
pub(crate) fn payload(params: &str) -> Payload {
    payload::from_json(params.to_owned()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_elements_of_an_array_are_found_however_it_is_spaced() {
        let found = |array| {
            let mut cursor = ElementCursor::default();
            std::iter::from_fn(|| cursor.next(array)).collect::<Vec<_>>()
        };
        assert_eq!(
            found(" [ 1 ,[2,[]],\n\"],\",{} ] "),
            ["1", "[2,[]]", "\"],\"", "{}"]
        );
        for none in ["[]", "[ ]", "{}", "null", "\"[1]\"", ""] {
            assert!(found(none).is_empty(), "{none}");
        }
    }
}
