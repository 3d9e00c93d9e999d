//! The server's side of each plan in `shape`: how a return value becomes an outcome.

use std::convert::Infallible;
use std::future::ready;

use futures_util::Stream;

use super::context::Context;
use super::definition::OutputSchema;
use super::inject::FromContext;
use super::inject::Inject;
use super::outcome::Outcome;
use super::output::error::ErrorReport;
use super::output::failure;
use super::output::method::{self, IntoPayload};
use super::output::prompt::IntoPrompt;
use super::output::resource::{self, Contents, DirectContents};
use super::output::stream::{self, StreamItem};
use super::output::tool::{Direct, Output};
use super::parameter::Argument;
use super::shape::{IntoOption, IntoResult, NotifierPlan, Probe, ResourcePlan, ToolPlan};

impl<T: Direct> Probe<T> {
    pub const DIRECT: bool = true;
}

impl<T: DirectContents> Probe<T> {
    pub const CONTENTS: bool = true;
}

impl<T: Argument> Probe<T> {
    pub const ARGUMENT: bool = true;
}

impl<T: Inject> Probe<T> {
    pub const INJECTED: u8 = 1;
}

impl<T: FromContext> Probe<T> {
    pub const EXTRACTED: u8 = 1;
}

impl<T: Inject> Probe<Option<T>> {
    pub const MAYBE_INJECTED: u8 = 2;
}

impl<T: FromContext> Probe<Option<T>> {
    pub const MAYBE_EXTRACTED: u8 = 2;
}

/// Removes the outer `Result` of a return value, if it has one, and converts its error.
pub fn unwrap_result<R: IntoResult<RESULT>, const RESULT: bool>(
    returned: R,
    describe: fn(R::Err) -> ErrorReport,
    cx: &Context,
) -> Result<R::Ok, Outcome> {
    (returned.into_result()).map_err(|error| failure::from_error(cx, describe(error)))
}

/// The server's side of a tool that returns `T`.
pub trait Serve<T> {
    const OUTPUT: OutputSchema;
    type ItemError;

    fn deliver(
        value: T,
        describe: fn(Self::ItemError) -> ErrorReport,
        cx: &Context,
    ) -> impl Future<Output = Outcome>;
}

impl<T: Output<DIRECT>, const DIRECT: bool> Serve<T> for ToolPlan<false, DIRECT, false, false> {
    const OUTPUT: OutputSchema = OutputSchema {
        generate: T::SCHEMA,
        streams: false,
    };
    type ItemError = Infallible;

    fn deliver(
        value: T,
        _: fn(Infallible) -> ErrorReport,
        cx: &Context,
    ) -> impl Future<Output = Outcome> {
        ready(value.write(cx))
    }
}

impl<S, const RESULT: bool, const TYPED: bool> Serve<S> for ToolPlan<true, false, RESULT, TYPED>
where
    S: Stream<Item: IntoResult<RESULT, Ok: StreamItem>>,
{
    const OUTPUT: OutputSchema = OutputSchema {
        generate: Some(<<S::Item as IntoResult<RESULT>>::Ok as StreamItem>::SCHEMA),
        streams: true,
    };
    type ItemError = <S::Item as IntoResult<RESULT>>::Err;

    fn deliver(
        items: S,
        describe: fn(Self::ItemError) -> ErrorReport,
        cx: &Context,
    ) -> impl Future<Output = Outcome> {
        stream::deliver(cx, items, IntoResult::into_result, describe)
    }
}

impl<const OPTION: bool, const DIRECT: bool> ResourcePlan<OPTION, DIRECT> {
    pub fn mime_type<T: IntoOption<OPTION, Value: Contents<DIRECT>>>() -> Option<&'static str> {
        T::Value::MIME_TYPE
    }

    pub fn deliver<T: IntoOption<OPTION, Value: Contents<DIRECT>>>(
        value: T,
        cx: &Context,
    ) -> Outcome {
        match value.into_option() {
            Some(value) => value.write(cx),
            None => resource::not_found(cx.protocol_version(), cx.name(), None).into(),
        }
    }
}

impl<const RESULT: bool> NotifierPlan<RESULT> {
    pub fn deliver<S: Stream<Item: IntoResult<RESULT, Ok: IntoPayload>>>(
        items: S,
        describe: fn(<S::Item as IntoResult<RESULT>>::Err) -> ErrorReport,
        name: &str,
        cx: &Context,
    ) -> impl Future<Output = Outcome> {
        method::notify_each(cx, name, items, IntoResult::into_result, describe)
    }
}

pub fn deliver_prompt<T: IntoPrompt>(value: T, cx: &Context) -> Outcome {
    value.write(cx)
}
