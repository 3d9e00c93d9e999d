//! Splits a message into its top-level members, and writes one.

use mcp_types::{RequestId, RpcError};
use serde_json::Value;

use crate::message::Message;
use crate::{json, payload};

/// The JSON text of each top-level member of a message. A `null` is `Some("null")`.
///
/// No rule of JSON-RPC is applied here, because the server is strict and the client is tolerant.
#[derive(Debug, Default)]
pub struct Envelope<'a> {
    pub jsonrpc: Option<&'a str>,
    pub id: Option<&'a str>,
    pub method: Option<&'a str>,
    pub params: Option<&'a str>,
    pub result: Option<&'a str>,
    pub error: Option<&'a str>,
    /// The first of these members that is repeated. Its field has the last value.
    pub duplicate: Option<&'static str>,
}

/// A member that the caller of [`Envelope::parse_with`] scans itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Params,
    Result,
}

impl<'a> Envelope<'a> {
    /// Returns `None` unless `text` is exactly one valid JSON object. Unknown members are ignored.
    pub fn parse(text: &'a str) -> Option<Self> {
        Self::parse_with(text, usize::MAX, |_, offset| {
            json::skip_value(text.as_bytes(), offset)
        })
    }

    /// Like [`parse`](Self::parse), but `scan_field` reads `params` and `result` in the same pass.
    ///
    /// `scan_field` receives the offset of the value and returns the offset after it. `max_depth`
    /// applies to the other members, and counts the envelope as one level.
    #[inline]
    pub fn parse_with(
        text: &'a str,
        max_depth: usize,
        mut scan_field: impl FnMut(Field, usize) -> Option<usize>,
    ) -> Option<Self> {
        let (bytes, member_depth) = (text.as_bytes(), max_depth.checked_sub(1)?);
        let mut envelope = Self::default();
        let end = json::visit_members(text, json::skip_whitespace(bytes, 0)?, |key, offset| {
            let skip = || json::skip_value_within(bytes, offset, member_depth);
            let (name, slot, field) = match &*json::unescape(key) {
                "jsonrpc" => ("jsonrpc", &mut envelope.jsonrpc, None),
                "id" => ("id", &mut envelope.id, None),
                "method" => ("method", &mut envelope.method, None),
                "params" => ("params", &mut envelope.params, Some(Field::Params)),
                "result" => ("result", &mut envelope.result, Some(Field::Result)),
                "error" => ("error", &mut envelope.error, None),
                _ => return skip(),
            };
            let end = field.map_or_else(skip, |field| scan_field(field, offset))?;
            if slot.replace(text.get(offset..end)?).is_some() {
                envelope.duplicate.get_or_insert(name);
            }
            Some(end)
        })?;
        json::skip_whitespace(bytes, end)
            .is_none()
            .then_some(envelope)
    }
}

/// Parses a request id or a progress token: a string or a signed 64-bit integer.
#[inline]
pub fn parse_id(value: &str) -> Option<RequestId> {
    match json::parse_string(value) {
        Some(text) => Some(RequestId::String(text.into_owned())),
        // `-0` is a float, and a response with the id `0` might not be matched to it.
        None if value == "-0" => None,
        None => value.parse().ok().map(RequestId::Number),
    }
}

/// Parses the `error` member of a response, or returns the rule that it violates.
///
/// A tree of values can be a hundred times the size of its text. So if `can_decode_data` rejects
/// the text of `data`, `data` becomes a string that contains that text.
pub fn parse_error_object(
    object: &str,
    can_decode_data: fn(&str) -> bool,
) -> Result<RpcError, &'static str> {
    let (mut code, mut message, mut data) = (None, None, None);
    for (key, value) in json::members(object) {
        let slot = match &*key {
            "code" => &mut code,
            "message" => &mut message,
            "data" => &mut data,
            _ => continue,
        };
        if slot.replace(value).is_some() {
            return Err("`error` has a duplicate field");
        }
    }
    let code = code.and_then(|code| code.parse().ok());
    let code = code.ok_or("`error` must be an object with an integer `code`")?;
    let message = message.and_then(json::parse_string);
    let mut error = RpcError::new(code, message.ok_or("`error.message` must be a string")?);
    error.data = data.map(|data| {
        let is_decodable = data.starts_with('"') || can_decode_data(data);
        let decoded = is_decodable.then(|| serde_json::from_str(data).ok());
        decoded.flatten().unwrap_or_else(|| Value::from(data))
    });
    Ok(error)
}

/// Returns the JSON text of the `params` of the message `body`; `{}` if it is absent or `null`.
pub fn find_params(body: &str) -> &str {
    let params = json::find_member(body, "params");
    params.filter(|params| *params != "null").unwrap_or("{}")
}

/// Appends `message` and a newline: a request if `id` is given, otherwise a notification.
pub fn write_message(out: &mut Vec<u8>, message: &Message, id: Option<&RequestId>) {
    let (method, params) = (message.method(), message.params().as_str());
    out.reserve(method.len() + params.len() + 64);
    out.extend_from_slice(br#"{"jsonrpc":"2.0","#);
    if let Some(id) = id {
        json::write_key(out, "id");
        json::write_value(out, id);
        out.push(b',');
    }
    json::write_key(out, "method");
    json::write_short_string(out, method);
    out.extend_from_slice(br#","params":"#);
    out.extend_from_slice(params.as_bytes());
    out.extend_from_slice(b"}\n");
}

/// The inverse of [`write_message`]. Returns `None` for a response.
pub fn parse_message(line: &[u8]) -> Option<(Option<RequestId>, Message)> {
    let envelope = Envelope::parse(str::from_utf8(line).ok()?)?;
    let method = json::parse_string(envelope.method?)?;
    let params = payload::from_json(envelope.params.unwrap_or("{}").to_owned()).ok()?;
    Some((envelope.id.and_then(parse_id), Message::new(method, params)))
}
