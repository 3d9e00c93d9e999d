//! The functions that macro-generated client methods call. Not a stable interface.

use mcp_types::GetPromptResult;
use serde::de::DeserializeOwned;

use crate::client::codec::decode::ResultDecoder;
use crate::client::engine::call::request::{OutgoingRequest, RetryPolicy};
use crate::client::{Call, Client, StreamCall};

pub use crate::client::DecodeError;
pub use crate::client::codec::arguments::Arguments;
pub use crate::client::codec::decode::{
    Decode, DecodeToolError, RawResult, structured, text, whole,
};

/// What a macro knows about a tool.
#[derive(Debug)]
pub struct ToolSpec {
    /// The name on the wire.
    pub name: &'static str,
    /// The tool is read-only or idempotent.
    pub repeatable: bool,
    /// The tool is read-only.
    pub read_only: bool,
    /// The arguments that are also sent as headers, and their `x-mcp-header` names.
    pub headers: &'static [(&'static str, &'static str)],
}

impl ToolSpec {
    fn request(&'static self, arguments: Arguments) -> OutgoingRequest {
        let retry_policy = if self.repeatable {
            RetryPolicy::Safe
        } else {
            RetryPolicy::Never
        };
        OutgoingRequest {
            headers: self.headers,
            is_read_only: self.read_only,
            ..OutgoingRequest::tool(self.name.into(), arguments, retry_policy)
        }
    }
}

/// A call of a tool that returns one value.
pub fn tool<T, E>(
    client: &Client,
    spec: &'static ToolSpec,
    arguments: Arguments,
    decode: Decode<T>,
    error: DecodeToolError<E>,
) -> Call<T, E> {
    let decoder = ResultDecoder {
        value: decode,
        error: Some(error),
    };
    Call::new(&client.connection, spec.request(arguments), decoder)
}

/// A call of a streaming tool.
pub fn stream<T: DeserializeOwned, E, I>(
    client: &Client,
    spec: &'static ToolSpec,
    arguments: Arguments,
    error: DecodeToolError<E>,
    item_error: DecodeToolError<I>,
) -> StreamCall<T, E, I> {
    StreamCall::new(
        &client.connection,
        spec.request(arguments),
        error,
        item_error,
    )
}

/// A request for a prompt. Values other than strings go as their JSON text; nulls are omitted.
pub fn prompt(client: &Client, name: &'static str, arguments: Arguments) -> Call<GetPromptResult> {
    Call::new(
        &client.connection,
        OutgoingRequest::prompt(name.into(), arguments),
        ResultDecoder::plain(whole),
    )
}

/// A read of the resource that `template` names with these variables.
pub fn resource<T>(
    client: &Client,
    template: &'static str,
    variables: Arguments,
    decode: Decode<T>,
) -> Call<T> {
    let request = OutgoingRequest::template(template, &variables);
    Call::new(&client.connection, request, ResultDecoder::plain(decode))
}

/// Parses JSON text as `T`. An error includes the path of the invalid value.
pub fn parse<T: DeserializeOwned>(json: &str) -> Result<T, DecodeError> {
    crate::client::codec::parse::parse(json)
}
