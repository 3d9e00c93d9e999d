//! The client's side of each plan in `handler::shape`: what a typed method returns, and how.

use std::convert::Infallible;

use futures_util::Stream;
use mcp_types::GetPromptResult;
use serde::de::DeserializeOwned;

use super::calls;
use super::calls::{Arguments, ToolSpec};
use super::resource_result::{DecodeContents, ReturnedContents};
use super::tool_result::{Decode, Returned};
use crate::client::{Call, Client, StreamCall};
use crate::handler::output::error_traits::ClientError;
use crate::handler::shape::{IntoOption, IntoResult, ResourcePlan, ToolPlan};

// With `server`, `handler::deliver` defines these two constants for the same types.
#[cfg(not(feature = "server"))]
impl<T: Returned<true>> crate::handler::shape::Probe<T> {
    pub const DIRECT: bool = true;
}

#[cfg(not(feature = "server"))]
impl<T: ReturnedContents<true>> crate::handler::shape::Probe<T> {
    pub const CONTENTS: bool = true;
}

/// What the client's method returns for a tool that returns `T` or fails with `E`.
pub trait Signature<T, E> {
    type Call;
}

/// The client's side of a tool. It is apart from [`Signature`] so that only a program that calls
/// the tool needs `Deserialize`.
pub trait Invoke<T, E>: Signature<T, E> {
    fn invoke(
        client: &Client,
        spec: &'static ToolSpec,
        arguments: Arguments,
        error: fn(&str) -> Option<E>,
    ) -> Self::Call;
}

impl<T: Returned<DIRECT>, E, const DIRECT: bool> Signature<T, E>
    for ToolPlan<false, DIRECT, false, false>
{
    type Call = Call<T::Value, E>;
}

impl<T: Decode<DIRECT>, E, const DIRECT: bool> Invoke<T, E>
    for ToolPlan<false, DIRECT, false, false>
{
    fn invoke(
        client: &Client,
        spec: &'static ToolSpec,
        arguments: Arguments,
        error: fn(&str) -> Option<E>,
    ) -> Self::Call {
        calls::tool(client, spec, arguments, T::decode, error)
    }
}

type ItemOk<S, const RESULT: bool> = <<S as Stream>::Item as IntoResult<RESULT>>::Ok;

type ItemErr<S, const RESULT: bool> = <<S as Stream>::Item as IntoResult<RESULT>>::Err;

impl<S, E, const RESULT: bool, const TYPED: bool> Signature<S, E>
    for ToolPlan<true, false, RESULT, TYPED>
where
    S: Stream<Item: IntoResult<RESULT, Err: ClientError<TYPED>>>,
{
    type Call = StreamCall<ItemOk<S, RESULT>, E, <ItemErr<S, RESULT> as ClientError<TYPED>>::Error>;
}

impl<S, E, const RESULT: bool, const TYPED: bool> Invoke<S, E>
    for ToolPlan<true, false, RESULT, TYPED>
where
    S: Stream<Item: IntoResult<RESULT, Ok: DeserializeOwned, Err: ClientError<TYPED>>>,
{
    fn invoke(
        client: &Client,
        spec: &'static ToolSpec,
        arguments: Arguments,
        error: fn(&str) -> Option<E>,
    ) -> Self::Call {
        calls::stream(
            client,
            spec,
            arguments,
            error,
            <ItemErr<S, RESULT> as ClientError<TYPED>>::decode,
        )
    }
}

impl<T, const OPTION: bool, const DIRECT: bool> Signature<T, Infallible>
    for ResourcePlan<OPTION, DIRECT>
where
    T: IntoOption<OPTION, Value: ReturnedContents<DIRECT>>,
{
    type Call = Call<<T::Value as ReturnedContents<DIRECT>>::Value>;
}

/// The client's side of a resource.
pub trait Read<T>: Signature<T, Infallible> {
    fn read(client: &Client, template: &'static str, variables: Arguments) -> Self::Call;
}

impl<T, const OPTION: bool, const DIRECT: bool> Read<T> for ResourcePlan<OPTION, DIRECT>
where
    T: IntoOption<OPTION, Value: DecodeContents<DIRECT>>,
{
    fn read(client: &Client, template: &'static str, variables: Arguments) -> Self::Call {
        calls::resource(
            client,
            template,
            variables,
            <T::Value as DecodeContents<DIRECT>>::decode,
        )
    }
}

pub type PromptCall = Call<GetPromptResult>;
