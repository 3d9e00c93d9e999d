//! A resource's contents as the type that its function returns.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use mcp_types::{ReadResourceResult, ResourceContents};
use serde::de::DeserializeOwned;

use super::calls;
use super::calls::{DecodeError, RawResult};

/// The type that the client's method resolves to.
pub trait ReturnedContents<const DIRECT: bool> {
    type Value;
}

impl<T> ReturnedContents<false> for T {
    type Value = T;
}

impl<T: ReadContents> ReturnedContents<true> for T {
    type Value = T::Value;
}

#[diagnostic::on_unimplemented(
    message = "the client cannot read a `{Self}`",
    note = "derive `serde::Deserialize` for it"
)]
pub trait DecodeContents<const DIRECT: bool>: ReturnedContents<DIRECT> {
    fn decode(result: &RawResult<'_>) -> Result<Self::Value, DecodeError>;
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned> DecodeContents<false> for T {
    fn decode(result: &RawResult<'_>) -> Result<T, DecodeError> {
        calls::parse(&String::read(result)?)
    }
}

#[diagnostic::do_not_recommend]
impl<T: ReadContents> DecodeContents<true> for T {
    fn decode(result: &RawResult<'_>) -> Result<T::Value, DecodeError> {
        T::read(result)
    }
}

/// Reads back a value that was sent as text, as bytes or as a protocol type.
pub trait ReadContents {
    type Value;

    fn read(result: &RawResult<'_>) -> Result<Self::Value, DecodeError>;
}

macro_rules! read {
    ($($($type:ty),* => $value:ty: $read:expr;)*) => {$($(
        impl ReadContents for $type {
            type Value = $value;

            fn read(result: &RawResult<'_>) -> Result<$value, DecodeError> {
                $read(result)
            }
        }
    )*)*};
}

read! {
    ReadResourceResult => Self: calls::whole;
    Vec<ResourceContents> => Self: |result| Ok(ReadResourceResult::read(result)?.contents);
    ResourceContents => Self: first;
    String, &str, Box<str>, Cow<'_, str> => String: text;
    Vec<u8>, &[u8], Bytes => Vec<u8>: |result| binary(first(result)?);
}

fn first(result: &RawResult<'_>) -> Result<ResourceContents, DecodeError> {
    let first = Vec::<ResourceContents>::read(result)?.into_iter().next();
    first.ok_or_else(|| DecodeError::new("the resource has no contents"))
}

fn text(result: &RawResult<'_>) -> Result<String, DecodeError> {
    let bytes = binary(first(result)?)?;
    String::from_utf8(bytes).map_err(|_| DecodeError::new("the resource is not text"))
}

fn binary(contents: ResourceContents) -> Result<Vec<u8>, DecodeError> {
    match contents {
        ResourceContents::Text(contents) => Ok(contents.text.into_bytes()),
        ResourceContents::Blob(contents) => STANDARD
            .decode(contents.blob)
            .map_err(|error| DecodeError::new(format!("the blob is not Base64: {error}"))),
        _ => Err(DecodeError::new("the resource is neither text nor a blob")),
    }
}
