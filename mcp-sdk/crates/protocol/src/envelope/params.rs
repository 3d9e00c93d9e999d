//! The members of `params` and `_meta` that the server reads for every request.

use std::borrow::Cow;

use mcp_types::{LoggingLevel, RequestId};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::parser::parse_id;
use crate::excerpt::truncate_for_error;
use crate::{json, keys};

/// A longer version, log level or stream option is rejected without being decoded.
const MAX_OPTION_BYTES: usize = 8 * 1024;

/// The client's request to receive the items of a stream as they are produced.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct LiveItems {
    /// The maximum number of unacknowledged items.
    pub window: Option<u64>,
}

/// The JSON text of each member that dispatch needs. A `null` is `Some("null")`.
#[derive(Default)]
pub(super) struct RawParams<'a> {
    pub(super) name: Option<&'a str>,
    pub(super) uri: Option<&'a str>,
    pub(super) task_id: Option<&'a str>,
    pub(super) cursor: Option<&'a str>,
    pub(super) arguments: Option<&'a str>,
    pub(super) input_responses: Option<&'a str>,
    pub(super) request_state: Option<&'a str>,
    meta: Option<&'a str>,
    version: Option<&'a str>,
    pub(super) capabilities: Option<&'a str>,
    log_level: Option<&'a str>,
    progress_token: Option<&'a str>,
    live: Option<&'a str>,
    /// A repeated member that has the same meaning for every method.
    duplicate: Option<&'a str>,
    /// A repeated member that only core methods define.
    core_duplicate: Option<&'a str>,
}

/// The decoded members of `_meta`.
#[derive(Default)]
pub(super) struct RequestMeta<'a> {
    pub(super) version: Option<Cow<'a, str>>,
    pub(super) log_level: Option<LoggingLevel>,
    pub(super) progress_token: Option<RequestId>,
    pub(super) live: Option<LiveItems>,
}

/// Treats `null` as absent.
#[inline]
pub(super) fn non_null(value: Option<&str>) -> Option<&str> {
    value.filter(|value| *value != "null")
}

impl<'a> RawParams<'a> {
    /// Scans the value of `params` at `offset`, and returns the offset after it.
    pub(super) fn scan(&mut self, text: &'a str, offset: usize, max_depth: usize) -> Option<usize> {
        let bytes = text.as_bytes();
        if bytes.get(offset) != Some(&b'{') {
            return json::skip_value_within(bytes, offset, max_depth);
        }
        let member_depth = max_depth.checked_sub(1)?;
        json::visit_members(text, offset, |key, offset| {
            let name = json::unescape(key);
            let end = match name == "_meta" && bytes[offset] == b'{' {
                true => self.scan_meta(text, offset, member_depth.checked_sub(1)?)?,
                false => json::skip_value_within(bytes, offset, member_depth)?,
            };
            let (slot, duplicate) = match &*name {
                "name" => (&mut self.name, &mut self.core_duplicate),
                "uri" => (&mut self.uri, &mut self.core_duplicate),
                "taskId" => (&mut self.task_id, &mut self.core_duplicate),
                "cursor" => (&mut self.cursor, &mut self.core_duplicate),
                "arguments" => (&mut self.arguments, &mut self.core_duplicate),
                "inputResponses" => (&mut self.input_responses, &mut self.duplicate),
                "requestState" => (&mut self.request_state, &mut self.duplicate),
                "_meta" => (&mut self.meta, &mut self.duplicate),
                _ => return Some(end),
            };
            if slot.replace(text.get(offset..end)?).is_some() {
                *duplicate = Some(key);
            }
            Some(end)
        })
    }

    fn scan_meta(&mut self, text: &'a str, offset: usize, member_depth: usize) -> Option<usize> {
        json::visit_members(text, offset, |key, offset| {
            let end = json::skip_value_within(text.as_bytes(), offset, member_depth)?;
            let slot = match &*json::unescape(key) {
                keys::PROTOCOL_VERSION => &mut self.version,
                keys::CLIENT_CAPABILITIES => &mut self.capabilities,
                keys::LOG_LEVEL => &mut self.log_level,
                keys::STREAM => &mut self.live,
                "progressToken" => &mut self.progress_token,
                _ => return Some(end),
            };
            if slot.replace(text.get(offset..end)?).is_some() {
                self.duplicate = Some(key);
            }
            Some(end)
        })
    }

    /// Checks the types of the members, and decodes those of `_meta`.
    ///
    /// A custom method may give `name`, `uri` and `taskId` any type. A repeated member is rejected,
    /// because a gateway and this server could each act on a different value.
    #[inline]
    pub(super) fn validate(&self, is_core_method: bool) -> Result<RequestMeta<'a>, String> {
        if let Some(key) = self
            .duplicate
            .or(self.core_duplicate.filter(|_| is_core_method))
        {
            return Err(format!("duplicate field `{}`", json::unescape(key)));
        }
        if is_core_method {
            for (key, value) in [
                ("name", self.name),
                ("uri", self.uri),
                ("taskId", self.task_id),
            ] {
                decode(key, value, "a string", |value| {
                    value.starts_with('"').then_some(())
                })?;
            }
        }
        decode("_meta", self.meta, "an object", |value| {
            value.starts_with('{').then_some(())
        })?;
        Ok(RequestMeta {
            version: decode(
                keys::PROTOCOL_VERSION,
                self.version,
                "a protocol version",
                |value| json::parse_string(limit_length(value)?),
            )?,
            log_level: decode(
                keys::LOG_LEVEL,
                self.log_level,
                "a log level, such as \"info\"",
                parse_option,
            )?,
            progress_token: decode(
                "progressToken",
                self.progress_token,
                "a string or a signed 64-bit integer",
                parse_id,
            )?,
            live: decode(
                keys::STREAM,
                self.live,
                "an object with an optional integer `window`",
                parse_option,
            )?,
        })
    }
}

/// Decodes the optional member `key` with `parse`, or returns an error that says what is `expected`.
#[inline(always)]
fn decode<'a, T>(
    key: &str,
    value: Option<&'a str>,
    expected: &str,
    parse: impl FnOnce(&'a str) -> Option<T>,
) -> Result<Option<T>, String> {
    #[cold]
    fn describe_error(key: &str, expected: &str, value: &str) -> String {
        let value = truncate_for_error(value);
        format!("`{key}` must be {expected}, got {value}")
    }
    let decode = |value| parse(value).ok_or_else(|| describe_error(key, expected, value));
    non_null(value).map(decode).transpose()
}

fn limit_length(value: &str) -> Option<&str> {
    (value.len() <= MAX_OPTION_BYTES).then_some(value)
}

fn parse_option<T: DeserializeOwned>(value: &str) -> Option<T> {
    serde_json::from_str(limit_length(value)?).ok()
}
