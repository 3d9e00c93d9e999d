//! A result, kept as text.
//!
//! The members that the client acts on are located in the same pass as the envelope, and stored as
//! spans.

use std::borrow::Cow;
use std::ops::Range;
use std::time::Duration;

use mcp_protocol::envelope::{Envelope, Field};
use mcp_protocol::json::{find_member, for_each_member, span_of};
use mcp_protocol::message::Payload;
use mcp_protocol::method::Method;
use mcp_protocol::{json, payload};
use mcp_types::CacheScope;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::memory;
use super::parse::{check_reserved_keys, deserialize_present, parse, parse_unchecked};
use crate::client::error::{ClientError, DecodeError, excerpt};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ResultKind {
    Complete,
    InputRequired,
    Task,
}

/// A result, in the text of the object whose `result` member it is.
#[derive(Clone)]
pub(crate) struct Reply {
    text: String,
    content: Option<Range<usize>>,
    structured: Option<Range<usize>>,
    payload: Option<Range<usize>>,
    pub(crate) kind: ResultKind,
    pub(crate) is_error: bool,
    pub(crate) wrapped: bool,
    pub(crate) count: Option<u64>,
    pub(crate) ttl: Duration,
    deferred_error: Option<Box<ClientError>>,
    /// A tolerated protocol violation in the result.
    pub(crate) violation: Option<&'static str>,
    /// The cache hints that do not have their specified type.
    invalid_cache_hints: [bool; 2],
    has_contents: bool,
    has_messages: bool,
    /// A required array that the server omitted or wrote as null.
    absent_array: Option<&'static str>,
    /// The memory limit for decoding it as the protocol's own types.
    max_decoded_bytes: usize,
}

impl Reply {
    pub(crate) fn size(&self) -> usize {
        self.text.len()
    }

    fn slice(&self, span: &Option<Range<usize>>) -> Option<&str> {
        span.clone().map(|span| &self.text[span])
    }

    pub(crate) fn content(&self) -> Option<&str> {
        self.slice(&self.content)
    }

    pub(crate) fn structured(&self) -> Option<&str> {
        self.slice(&self.structured)
    }

    /// The JSON of a tool's typed error.
    pub(crate) fn payload(&self) -> Option<&str> {
        self.slice(&self.payload)
    }

    /// The whole result as `T`.
    pub(crate) fn decode<T: DeserializeOwned>(&self) -> Result<T, DecodeError> {
        if self.absent_array.is_some() {
            return parse(&self.to_normalized_json()?);
        }
        check_reserved_keys(&self.text)?;
        match serde_json::from_str::<ResultWrapper<T>>(&self.text) {
            Ok(holder) => Ok(holder.result),
            Err(_) => parse(self.json()?),
        }
    }

    /// The text of the result, with an empty array for an absent one.
    pub(crate) fn to_normalized_json(&self) -> Result<Cow<'_, str>, DecodeError> {
        let json = self.json()?;
        let Some(name) = self.absent_array else {
            return Ok(json.into());
        };
        let mut result = payload::from_json(json.to_owned()).unwrap_or_default();
        match result
            .get::<Payload>("completion")
            .filter(|_| name == "values")
        {
            Some(mut completion) => {
                payload::set_raw_member(&mut completion, name, Some("[]"));
                payload::set_raw_member(&mut result, "completion", Some(completion.as_str()));
            }
            None => payload::set_raw_member(&mut result, name, Some("[]")),
        }
        Ok(result.as_str().to_owned().into())
    }

    /// Fails if the result would take too much memory in the protocol's own types.
    pub(crate) fn check_decoded_size(&self) -> Result<(), DecodeError> {
        if memory::is_within_limit(&self.text, self.max_decoded_bytes) {
            return Ok(());
        }
        Err(DecodeError::decoded_size_exceeded(self.max_decoded_bytes))
    }

    /// About how much memory the result takes in the protocol's own types.
    pub(crate) fn estimate_decoded_size(&self) -> usize {
        memory::estimate_decoded_bytes(&self.text)
    }

    /// The text of the result.
    pub(crate) fn json(&self) -> Result<&str, DecodeError> {
        find_member(&self.text, "result").ok_or_else(|| DecodeError::new("there is no result"))
    }

    /// The unmodified result.
    pub(crate) fn to_payload(&self) -> Result<Payload, ClientError> {
        let not_an_object = |_| DecodeError::new("the result is not a JSON object").into();
        payload::from_json(self.json()?.to_owned()).map_err(not_an_object)
    }

    pub(crate) fn from_payload(result: &Payload) -> Result<Self, ClientError> {
        Self::read(format!(r#"{{"result":{}}}"#, result.as_str()))
    }

    /// The result inside this one, as a completed task holds it.
    pub(crate) fn inner(&self) -> Result<Self, ClientError> {
        Self::read(self.json()?.to_owned())?.validate_for(Method::CallTool, self.max_decoded_bytes)
    }

    fn read(text: String) -> Result<Self, ClientError> {
        let view = scan_message(&text).and_then(|(_, view)| view);
        let view =
            view.ok_or_else(|| DecodeError::new("expected an object").prepend_path("result"))?;
        let reply = Self::locate(&text, view);
        Ok(reply.with_text(text))
    }

    /// Fails if a member that core methods define is invalid. Parsing defers that error, because a
    /// custom method may use the same name differently.
    pub(crate) fn checked(mut self) -> Result<Self, ClientError> {
        self.deferred_error
            .take()
            .map_or(Ok(self), |error| Err(*error))
    }

    /// Validates the reply as the result of the core `method`.
    pub(crate) fn validate_for(
        self,
        method: Method,
        max_decoded_bytes: usize,
    ) -> Result<Self, ClientError> {
        let mut reply = self.checked()?;
        if reply.invalid_cache_hints != [false; 2] && method != Method::CallTool {
            reply = reply.remove_invalid_cache_hints()?;
        }
        reply.max_decoded_bytes = max_decoded_bytes;
        if reply.kind != ResultKind::Complete {
            return Ok(reply);
        }
        reply.absent_array = match method {
            Method::CallTool if reply.content.is_none() => Some("content"),
            Method::ReadResource if !reply.has_contents => Some("contents"),
            Method::GetPrompt if !reply.has_messages => Some("messages"),
            Method::Complete => {
                let completion = find_member(reply.json()?, "completion");
                let values = completion.map(|value| find_member(value, "values").unwrap_or("null"));
                (values == Some("null")).then_some("values")
            }
            _ => None,
        };
        if let Some(name) = reply.absent_array {
            if name == "values"
                || reply.structured.is_some()
                || is_empty_array_implied(reply.json()?, name)
            {
                reply.violation = Some(ABSENT_ARRAY);
            } else {
                reply.absent_array = None;
            }
        }
        Ok(reply)
    }

    #[cold]
    fn remove_invalid_cache_hints(&self) -> Result<Self, ClientError> {
        let mut result = self.to_payload()?;
        for (name, is_invalid) in ["ttlMs", "cacheScope"]
            .into_iter()
            .zip(self.invalid_cache_hints)
        {
            if is_invalid {
                result.remove(name);
            }
        }
        Ok(Self {
            violation: Some("sends an invalid `ttlMs` or `cacheScope`"),
            ..Self::from_payload(&result)?
        })
    }

    pub(super) fn with_text(self, text: String) -> Self {
        Self { text, ..self }
    }

    /// The reply without its text, which `view` still borrows.
    pub(super) fn locate(text: &str, view: ResultView<'_>) -> Self {
        let mut deferred_error = (view.has_duplicate).then(|| {
            Box::new(
                DecodeError::new("a field is duplicated")
                    .prepend_path("result")
                    .into(),
            )
        });
        let result_type = view.result_type.and_then(json::parse_string);
        let result_type = result_type.or_else(|| {
            optional::<String>(view.result_type, "resultType", &mut deferred_error).map(Cow::Owned)
        });
        let kind = match result_type.as_deref() {
            None | Some("complete") => ResultKind::Complete,
            Some("input_required") => ResultKind::InputRequired,
            Some("task") => ResultKind::Task,
            Some(other) => {
                let message = format!("the server sent the unknown result type {}", excerpt(other));
                deferred_error = Some(Box::new(ClientError::Protocol(message)));
                ResultKind::Complete
            }
        };
        let meta: MetaView<'_> =
            optional(view.meta, "_meta", &mut deferred_error).unwrap_or_default();
        let ttl = view.ttl_ms.and_then(|ttl| ttl.parse::<f64>().ok());
        Self {
            text: String::new(),
            content: view.content.map(|value| span_of(text, value)),
            structured: view.structured_content.map(|value| span_of(text, value)),
            payload: meta.error.map(|raw| span_of(text, raw.get())),
            kind,
            is_error: optional(view.is_error, "isError", &mut deferred_error) == Some(true),
            wrapped: meta.wrapped == Some(true),
            count: meta.count,
            // The cast saturates, so a negative time is zero.
            ttl: Duration::from_millis(ttl.map_or(0, |ttl| ttl as u64)),
            deferred_error,
            violation: None,
            invalid_cache_hints: [
                view.ttl_ms.is_some_and(|ttl| ttl.parse::<u64>().is_err()),
                view.cache_scope
                    .is_some_and(|scope| serde_json::from_str::<CacheScope>(scope).is_err()),
            ],
            has_contents: view.contents.is_some(),
            has_messages: view.messages.is_some(),
            absent_array: None,
            max_decoded_bytes: usize::MAX,
        }
    }
}

pub(crate) const ABSENT_ARRAY: &str = "omits a required array, or writes it as null";

/// Whether the missing array `name` means an empty one, as Go servers write it. If `result` has an
/// unknown member, the entries may be there and would be lost.
pub(crate) fn is_empty_array_implied(result: &str, name: &str) -> bool {
    let (mut is_null, mut has_unknown) = (false, false);
    for_each_member(result, &mut |key, value| match key {
        "_meta" | "resultType" | "isError" | "description" | "nextCursor" | "ttlMs"
        | "cacheScope" => {}
        _ if key == name => is_null = value == "null",
        _ => has_unknown = true,
    });
    is_null || !has_unknown
}

/// Parses the member `name` of a result. An invalid one counts as absent, and its error is stored
/// in `deferred_error`.
fn optional<'a, T: Deserialize<'a>>(
    member: Option<&'a str>,
    name: &str,
    deferred_error: &mut Option<Box<ClientError>>,
) -> Option<T> {
    let note = |error: DecodeError| {
        *deferred_error = Some(Box::new(
            error.prepend_path(name).prepend_path("result").into(),
        ))
    };
    parse_unchecked(member?).map_err(note).ok()
}

#[derive(Deserialize)]
struct ResultWrapper<T> {
    result: T,
}

/// The JSON text of the members of a result that the client acts on.
#[derive(Default)]
pub(super) struct ResultView<'a> {
    result_type: Option<&'a str>,
    content: Option<&'a str>,
    contents: Option<&'a str>,
    messages: Option<&'a str>,
    /// The only member whose `null` is a value. Any other `null` counts as absent.
    structured_content: Option<&'a str>,
    is_error: Option<&'a str>,
    ttl_ms: Option<&'a str>,
    cache_scope: Option<&'a str>,
    meta: Option<&'a str>,
    has_duplicate: bool,
}

/// Parses a message's envelope and, in the same pass, its `result` if that is an object.
pub(super) fn scan_message(text: &str) -> Option<(Envelope<'_>, Option<ResultView<'_>>)> {
    let (bytes, mut result) = (text.as_bytes(), None);
    let envelope = Envelope::parse_with(text, usize::MAX, |field, offset| {
        if field != Field::Result || bytes.get(offset) != Some(&b'{') {
            return json::skip_value(bytes, offset);
        }
        let view: &mut ResultView<'_> = result.insert(ResultView::default());
        json::visit_members(text, offset, |key, start| {
            let end = json::skip_value(bytes, start)?;
            let value = text.get(start..end)?;
            let slot = match &*json::unescape(key) {
                "structuredContent" => &mut view.structured_content,
                _ if value == "null" => return Some(end),
                "resultType" => &mut view.result_type,
                "content" => &mut view.content,
                "contents" => &mut view.contents,
                "messages" => &mut view.messages,
                "isError" => &mut view.is_error,
                "ttlMs" => &mut view.ttl_ms,
                "cacheScope" => &mut view.cache_scope,
                "_meta" => &mut view.meta,
                _ => return Some(end),
            };
            view.has_duplicate |= slot.replace(value).is_some();
            Some(end)
        })
    })?;
    Some((envelope, result))
}

#[derive(Default, Deserialize)]
#[serde(expecting = "an object")]
struct MetaView<'a> {
    #[serde(rename = "rs.mcp-sdk/wrapped")]
    wrapped: Option<bool>,
    #[serde(rename = "rs.mcp-sdk/count")]
    count: Option<u64>,
    #[serde(borrow, default, deserialize_with = "deserialize_present")]
    #[serde(rename = "rs.mcp-sdk/error")]
    error: Option<&'a RawValue>,
}
