//! Reads an envelope in one pass, and explains a failure in further ones.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::{Malformed, Message, RequestId, RpcError};

pub(super) fn message<'a, P: Deserialize<'a>>(text: &'a str) -> serde_json::Result<Message<'a, P>> {
    let mut deserializer = serde_json::Deserializer::from_str(text);
    let message = deserializer.deserialize_map(Envelope(PhantomData))?;
    deserializer.end()?;
    Ok(message)
}

/// Finds the outermost invalid layer in `text`, which failed to parse with `failure`.
#[cold]
pub(super) fn classify(text: &str, failure: &serde_json::Error) -> Malformed {
    #[derive(Deserialize)]
    struct OnlyId {
        id: RequestId,
    }

    if let Err(cause) = serde_json::from_str::<IgnoredAny>(text) {
        let error = RpcError::parse_error(format!("the message is not JSON: {cause}"));
        return Malformed { id: None, error };
    }
    // A derived struct also reads from an array, and `[1]` has no id.
    let is_object = text.trim_start().starts_with('{');
    let id = serde_json::from_str::<OnlyId>(text)
        .ok()
        .filter(|_| is_object)
        .map(|only| only.id);
    let error = match message::<IgnoredAny>(text) {
        Ok(_) => RpcError::invalid_params(format!("invalid params: {failure}")),
        Err(cause) => RpcError::invalid_request(format!("invalid JSON-RPC message: {cause}")),
    };
    Malformed { id, error }
}

#[derive(Deserialize)]
#[serde(field_identifier, rename_all = "lowercase")]
enum Member {
    Jsonrpc,
    Id,
    Method,
    Params,
    Result,
    Error,
    #[serde(other)]
    Other,
}

/// A string that is borrowed unless it has escapes. A bare `Cow` always allocates.
#[derive(Deserialize)]
#[serde(transparent)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

struct Envelope<P>(PhantomData<P>);

impl<'a, P: Deserialize<'a>> Visitor<'a> for Envelope<P> {
    type Value = Message<'a, P>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON-RPC object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut version: Option<Text<'a>> = None;
        let mut id: Option<Option<RequestId>> = None;
        let mut method: Option<Text<'a>> = None;
        let mut params: Option<Option<P>> = None;
        let mut result: Option<&'a RawValue> = None;
        let mut error: Option<Option<RpcError>> = None;
        while let Some(member) = map.next_key()? {
            match member {
                Member::Jsonrpc => read_once(&mut map, &mut version, "jsonrpc")?,
                Member::Id => read_once(&mut map, &mut id, "id")?,
                Member::Method => read_once(&mut map, &mut method, "method")?,
                Member::Params => read_once(&mut map, &mut params, "params")?,
                Member::Result => read_once(&mut map, &mut result, "result")?,
                Member::Error => read_once(&mut map, &mut error, "error")?,
                Member::Other => {
                    map.next_value::<IgnoredAny>()?;
                }
            }
        }

        let refuse = |why: &str| Err(de::Error::custom(why));
        if version.is_none_or(|version| version.0 != "2.0") {
            return refuse("`jsonrpc` must be \"2.0\"");
        }
        let params = params.flatten();
        // Some peers write every member, with null in the unused ones.
        let has_result = result.is_some_and(|result| result.get() != "null");
        match (method, result, error.flatten()) {
            (Some(Text(method)), _, None) if !has_result => match id {
                Some(Some(id)) => Ok(Message::Request { id, method, params }),
                Some(None) => refuse("`id` must not be null; leave it out of a notification"),
                None => Ok(Message::Notification { method, params }),
            },
            (None, _, Some(error)) if !has_result => Ok(Message::Error {
                id: id.flatten(),
                error,
            }),
            (None, Some(result), None) => match id.flatten() {
                Some(id) => Ok(Message::Response { id, result }),
                None => refuse("a result needs the `id` of its request"),
            },
            _ => refuse("exactly one of `method`, `result` and `error` is needed"),
        }
    }
}

/// Rejects a repeated member, since a gateway and this parser could each pick a different one.
fn read_once<'a, A: MapAccess<'a>, T: Deserialize<'a>>(
    map: &mut A,
    slot: &mut Option<T>,
    name: &'static str,
) -> Result<(), A::Error> {
    if slot.is_some() {
        return Err(de::Error::duplicate_field(name));
    }
    *slot = Some(map.next_value()?);
    Ok(())
}
