//! Decodes a result as the requested type.

use std::borrow::Cow;
use std::fmt;

use mcp_protocol::json;
use mcp_protocol::json::elements;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::parse::{check_reserved_keys, parse};
use super::reply::Reply;
use crate::client::error::{CallError, DecodeError, ToolFailure};

/// A result that is not decoded yet.
pub struct RawResult<'a>(pub(crate) &'a Reply);

impl fmt::Debug for RawResult<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RawResult").finish_non_exhaustive()
    }
}

/// Reads a result as `T`.
pub type Decode<T> = fn(&RawResult<'_>) -> Result<T, DecodeError>;

/// Reads the JSON of a tool's typed error, if it is an `E`.
pub type DecodeToolError<E> = fn(&str) -> Option<E>;

/// How a call reads its result.
pub(crate) struct ResultDecoder<T, E> {
    pub(crate) value: Decode<T>,
    /// If `None`, an `isError` result is passed to `value` like any other.
    pub(crate) error: Option<DecodeToolError<E>>,
}

impl<T, E> ResultDecoder<T, E> {
    pub(crate) fn plain(value: Decode<T>) -> Self {
        Self { value, error: None }
    }

    pub(crate) fn read(&self, reply: &Reply) -> Result<T, CallError<E>> {
        match self.error {
            Some(error) if reply.is_error => Err(failure(reply, error)),
            _ => Ok((self.value)(&RawResult(reply))?),
        }
    }
}

/// Converts an `isError` result to an error.
pub(crate) fn failure<E>(reply: &Reply, typed: DecodeToolError<E>) -> CallError<E> {
    if let Err(error) = reply.json().and_then(check_reserved_keys) {
        return error.into();
    }
    if let Some(error) = reply.payload().and_then(typed) {
        return CallError::Tool(error);
    }
    if let Err(error) = reply.check_decoded_size() {
        return error.into();
    }
    let text = text(&RawResult(reply)).unwrap_or_default();
    match reply.to_normalized_json() {
        Ok(json) => CallError::Failed(ToolFailure::new(text, json.into_owned())),
        Err(error) => error.into(),
    }
}

/// The text of each block of a result, or `None` for a block of another kind.
fn text_blocks(reply: &Reply) -> impl Iterator<Item = Result<Option<String>, DecodeError>> {
    #[derive(Deserialize)]
    struct Block<'a> {
        #[serde(borrow, rename = "type")]
        kind: Cow<'a, str>,
        text: Option<String>,
    }
    let text = |block: Block<'_>| block.text.filter(|_| block.kind == "text");
    let content = reply.content().unwrap_or("[]");
    // Nearly every result has one block, which is then read in one pass.
    let only = serde_json::from_str::<[Block<'_>; 1]>(content).ok();
    let rest = if only.is_some() { "[]" } else { content };
    let error = (!rest.starts_with('[')).then(|| parse::<[Block<'_>; 1]>(rest).map(|_| None));
    let blocks = elements(rest).enumerate().map(move |(index, block)| {
        parse(block)
            .map(text)
            .map_err(|error| error.prepend_path(&format!("[{index}]")))
    });
    (only
        .map(|[block]| Ok(text(block)))
        .into_iter()
        .chain(error)
        .chain(blocks))
    .map(|block| block.map_err(|error| error.prepend_path("content")))
}

/// A tool's text blocks, joined by line breaks.
pub fn text(result: &RawResult<'_>) -> Result<String, DecodeError> {
    let (mut joined, mut has_others) = (None::<String>, false);
    for block in text_blocks(result.0) {
        match (block?, &mut joined) {
            (None, _) => has_others = true,
            (text, None) => joined = text,
            (Some(text), Some(joined)) => joined.extend(["\n", &text]),
        }
    }
    match joined {
        None if has_others => Err(DecodeError::new("expected text, found other content")),
        joined => Ok(joined.unwrap_or_default()),
    }
}

/// A tool's structured content, or else the JSON in its text.
pub fn structured<T: DeserializeOwned>(result: &RawResult<'_>) -> Result<T, DecodeError> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Wrapper<'a> {
        #[serde(borrow)]
        result: &'a RawValue,
    }
    let reply = result.0;
    let Some(json) = reply.structured() else {
        return from_text(reply);
    };
    if reply.wrapped {
        return parse(parse::<Wrapper<'_>>(json)?.result.get());
    }
    check_reserved_keys(json)?;
    if let Ok(value) = serde_json::from_str(json) {
        return Ok(value);
    }
    match serde_json::from_str::<Wrapper<'_>>(json) {
        // Other SDKs wrap a value that is not an object in the same way, with no flag.
        Ok(wrapper) if json.starts_with('{') => {
            parse(wrapper.result.get()).map_err(|error| error.prepend_path("result"))
        }
        // Some servers write an absent member as null.
        _ if json == "null" => from_text(reply),
        _ => parse(json),
    }
}

fn from_text<T: DeserializeOwned>(reply: &Reply) -> Result<T, DecodeError> {
    let mut first_error = None;
    for block in text_blocks(reply) {
        let Some(text) = block? else { continue };
        // JSON inside a string has escapes of its own.
        let mut text = text.into_bytes();
        json::replace_lone_surrogates(&mut text);
        match parse(str::from_utf8(&text).unwrap_or_default()) {
            Ok(value) => return Ok(value),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    match first_error {
        Some(error) => Err(error),
        // `()` and `None` need no content.
        None => serde_json::from_str("null")
            .map_err(|_| DecodeError::new("the result has no structured content and no text")),
    }
}

/// The entire result object.
pub fn whole<T: DeserializeOwned>(result: &RawResult<'_>) -> Result<T, DecodeError> {
    result.0.check_decoded_size()?;
    result.0.decode()
}
