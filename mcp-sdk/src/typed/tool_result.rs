//! A tool's result as the type that its function returns.

use std::borrow::Cow;

use mcp_types::{CallToolResult, ContentBlock};
use serde::de::DeserializeOwned;

use super::calls;
use super::calls::{DecodeError, RawResult};
use crate::handler::output::content::{Content, WithContent};

/// The type that the client's method resolves to.
pub trait Returned<const DIRECT: bool> {
    type Value;
}

impl<T> Returned<false> for T {
    type Value = T;
}

impl<T: ReadDirect> Returned<true> for T {
    type Value = T::Value;
}

impl<T> Returned<true> for WithContent<T> {
    type Value = Self;
}

#[diagnostic::on_unimplemented(
    message = "the client cannot read a `{Self}`",
    note = "derive `serde::Deserialize` for it"
)]
pub trait Decode<const DIRECT: bool>: Returned<DIRECT> {
    fn decode(result: &RawResult<'_>) -> Result<Self::Value, DecodeError>;
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned> Decode<false> for T {
    fn decode(result: &RawResult<'_>) -> Result<T, DecodeError> {
        calls::structured(result)
    }
}

#[diagnostic::do_not_recommend]
impl<T: ReadDirect> Decode<true> for T {
    fn decode(result: &RawResult<'_>) -> Result<T::Value, DecodeError> {
        T::read(result)
    }
}

/// Reads back a value that was sent as content.
pub trait ReadDirect {
    type Value;

    fn read(result: &RawResult<'_>) -> Result<Self::Value, DecodeError>;
}

macro_rules! read {
    ($($($type:ty),* => $value:ty: $read:expr;)*) => {$($(
        impl ReadDirect for $type {
            type Value = $value;

            fn read(result: &RawResult<'_>) -> Result<$value, DecodeError> {
                $read(result)
            }
        }
    )*)*};
}

read! {
    String, &str, Box<str>, Cow<'_, str> => String: calls::text;
    () => (): |_| Ok(());
    CallToolResult => Self: calls::whole;
}

impl<T: Content> ReadDirect for T {
    type Value = T;

    fn read(result: &RawResult<'_>) -> Result<T, DecodeError> {
        T::read_from(&mut CallToolResult::read(result)?.content.into_iter())
            .map_err(|kind| DecodeError::new(format!("the result's content has no {kind}")))
    }
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned> Decode<true> for WithContent<T> {
    fn decode(result: &RawResult<'_>) -> Result<Self, DecodeError> {
        let value = WithContent::new(calls::structured(result)?);
        Ok(own_content(result)?
            .into_iter()
            .fold(value, WithContent::with))
    }
}

/// The blocks of a result, without the one that repeats its value as JSON text.
fn own_content(result: &RawResult<'_>) -> Result<Vec<ContentBlock>, DecodeError> {
    let mut content = CallToolResult::read(result)?.content;
    if let Some(ContentBlock::Text(first)) = content.first()
        && let Ok(copy) = serde_json::from_str::<serde_json::Value>(&first.text)
        && calls::structured(result).is_ok_and(|value: serde_json::Value| value == copy)
    {
        content.remove(0);
    }
    Ok(content)
}
