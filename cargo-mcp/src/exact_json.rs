//! Parses JSON that a user typed, and rejects a number that parsing would change.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use serde_json::{Number, Value};

/// Parses a JSON document or file. A syntax error has its line and column.
pub(crate) fn parse_exact(bytes: &[u8]) -> Result<Value, String> {
    // This pass also bounds the nesting depth.
    mcp_codegen::input::json(bytes).map_err(|error| error.to_string())?;
    convert(
        mcp_codegen::input::text(bytes)
            .map_err(|error| error.to_string())?
            .trim(),
    )
}

fn convert(json: &str) -> Result<Value, String> {
    let to_message = |error: serde_json::Error| error.to_string();
    match json.as_bytes().first() {
        Some(b'[') => {
            let items: Vec<&RawValue> = serde_json::from_str(json).map_err(to_message)?;
            items.into_iter().map(|item| convert(item.get())).collect()
        }
        Some(b'{') => {
            let members: BTreeMap<String, &RawValue> =
                serde_json::from_str(json).map_err(to_message)?;
            members
                .into_iter()
                .map(|(key, value)| Ok((key, convert(value.get())?)))
                .collect()
        }
        Some(b'-' | b'0'..=b'9') => parse_number(json).map(Value::Number).ok_or_else(|| {
            format!(
                "the number {json} has more digits than a 64-bit number holds; pass it as a string"
            )
        }),
        _ => serde_json::from_str(json).map_err(to_message),
    }
}

/// The number in `text`, unless it would be sent with a different value.
pub(crate) fn parse_number(text: &str) -> Option<Number> {
    if let Ok(integer) = text
        .parse::<i64>()
        .map(Number::from)
        .or(text.parse::<u64>().map(Number::from))
    {
        return Some(integer);
    }
    // The standard library rounds correctly. serde_json may be off in the last digit.
    let float = text.parse::<f64>().ok()?;
    let digits = significant_digits(text);
    // Programs also print a float with all 17 digits, as in 0.10000000000000001.
    let is_exact = [format!("{float:e}"), format!("{float:.16e}")]
        .iter()
        .any(|printed| significant_digits(printed) == digits);
    Number::from_f64(float).filter(|_| is_exact)
}

fn significant_digits(number: &str) -> String {
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    mantissa
        .replace(['+', '-', '.'], "")
        .trim_matches('0')
        .to_owned()
}
