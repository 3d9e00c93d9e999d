//! Estimates the memory that JSON text needs once decoded.
//!
//! The protocol's types hold `Value` trees, which can be over a hundred times the size of their
//! text. The message size limit does not bound that, so it is estimated before decoding.

use mcp_protocol::json;
use mcp_protocol::json::Token;
use serde::Deserialize;

use super::parse::parse;
use crate::client::error::DecodeError;

/// The first node of a `BTreeMap<String, Value>`, with capacity for eleven members.
const OBJECT: usize = 640;
/// The minimum allocation of a `Vec<Value>`.
const ARRAY: usize = 128;
/// A key or an additional value, including its container's spare capacity.
const ENTRY: usize = 64;

/// An upper estimate of the bytes that a `Value` tree of `json` needs.
pub(crate) fn estimate_decoded_bytes(json: &str) -> usize {
    let bytes = json.as_bytes();
    json::tokens(bytes).fold(json.len(), |total, (token, after)| {
        total.saturating_add(match token {
            Token::Open if bytes[after - 1] == b'{' => OBJECT,
            Token::Open => ARRAY,
            Token::Key(_) | Token::Comma => ENTRY,
            Token::Close => 0,
        })
    })
}

/// Whether a tree of `json` needs at most `limit` bytes. Short texts are not scanned.
pub(crate) fn is_within_limit(json: &str, limit: usize) -> bool {
    json.len().saturating_mul(OBJECT) <= limit || estimate_decoded_bytes(json) <= limit
}

/// Applies the fixed limit for JSON that no caller requested, such as a log message.
pub(crate) fn is_within_default_limit(json: &str) -> bool {
    is_within_limit(json, json.len().saturating_mul(2).max(16 << 20))
}

/// Parses JSON that no caller requested, within the limit of [`is_within_default_limit`].
pub(crate) fn parse_bounded<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, DecodeError> {
    if !is_within_default_limit(json) {
        return Err(DecodeError::new(format!(
            "the decoded JSON would need about {} bytes of memory",
            estimate_decoded_bytes(json)
        )));
    }
    parse(json)
}
