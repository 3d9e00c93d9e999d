//! Classifies a function's return value by its type, never by its syntax.
//!
//! Blanket impls for `T`, `Result<T, E>` and `impl Stream` would overlap. But an inherent constant
//! shadows a trait's constant exactly where its impl applies, so `Probe::<T>::RESULT` is true for a
//! `Result`, and the fallback's false for any other type. The constants then select one impl of a
//! plan.

use std::convert::Infallible;
use std::marker::PhantomData;

use futures_util::Stream;
use schemars::JsonSchema;
use serde::Serialize;

use super::output::error_traits::ToolError;

pub struct Probe<T>(PhantomData<T>);

pub trait Fallback {
    const RESULT: bool = false;
    const STREAM: bool = false;
    const OPTION: bool = false;
    const DIRECT: bool = false;
    const CONTENTS: bool = false;
    const TYPED: bool = false;
    const ARGUMENT: bool = false;
    const INJECTED: u8 = 0;
    const EXTRACTED: u8 = 0;
    const MAYBE_INJECTED: u8 = 0;
    const MAYBE_EXTRACTED: u8 = 0;
}

impl<T> Fallback for Probe<T> {}

impl<T, E> Probe<Result<T, E>> {
    pub const RESULT: bool = true;
}

impl<S: Stream> Probe<S> {
    pub const STREAM: bool = true;
}

impl<T> Probe<Option<T>> {
    pub const OPTION: bool = true;
}

impl<E: ToolError> Probe<E> {
    pub const TYPED: bool = true;
}

/// A placeholder for a type that depends on a block's parameters, which a constant cannot name. It
/// is classified as a structured value, or as an untyped error.
#[derive(Serialize, JsonSchema)]
pub struct GenericPlaceholder;

/// Converts any type to a `Result`. `RESULT` says whether it already is one.
pub trait IntoResult<const RESULT: bool> {
    type Ok;
    type Err;

    fn into_result(self) -> Result<Self::Ok, Self::Err>;
}

impl<T> IntoResult<false> for T {
    type Ok = T;
    type Err = Infallible;

    fn into_result(self) -> Result<T, Infallible> {
        Ok(self)
    }
}

impl<T, E> IntoResult<true> for Result<T, E> {
    type Ok = T;
    type Err = E;

    fn into_result(self) -> Self {
        self
    }
}

/// Converts any type to an `Option`. `OPTION` says whether it already is one.
pub trait IntoOption<const OPTION: bool> {
    type Value;

    fn into_option(self) -> Option<Self::Value>;
}

impl<T> IntoOption<false> for T {
    type Value = T;

    fn into_option(self) -> Option<T> {
        Some(self)
    }
}

impl<T> IntoOption<true> for Option<T> {
    type Value = T;

    fn into_option(self) -> Self {
        self
    }
}

/// The item type of a stream, or `()` for any other type.
pub trait MaybeStream<const STREAM: bool> {
    type Item;
}

impl<T> MaybeStream<false> for T {
    type Item = ();
}

impl<S: Stream> MaybeStream<true> for S {
    type Item = S::Item;
}

/// The classification of a tool's return value, without its outer `Result`.
pub struct ToolPlan<
    const STREAM: bool,
    const DIRECT: bool,
    const ITEM_RESULT: bool,
    const ITEM_ERROR_TYPED: bool,
>;

/// The classification of a resource's return value, without its outer `Result`.
pub struct ResourcePlan<const OPTION: bool, const DIRECT: bool>;

/// The classification of the items of a custom method that streams notifications.
pub struct NotifierPlan<const ITEM_RESULT: bool>;

pub trait Notifier<S> {
    type Item;
}

impl<S: Stream<Item: IntoResult<RESULT>>, const RESULT: bool> Notifier<S> for NotifierPlan<RESULT> {
    type Item = <S::Item as IntoResult<RESULT>>::Ok;
}
