//! Injected parameters: the references that the server supplies, including users' extractors.

use std::convert::Infallible;
use std::fmt::Display;
use std::future::{Ready, ready};

use futures_util::future::BoxFuture;
use mcp_auth::Principal;
use mcp_types::RpcError;

use super::context::Context;
use super::descriptor::Need;
use super::outcome::Outcome;
use super::state::State;

/// A value that a function borrows from its context.
pub trait Inject {
    const NEED: Need;

    fn inject(cx: &Context) -> Result<&Self, Outcome>;
}

impl Inject for Context {
    const NEED: Need = Need::Nothing;

    fn inject(cx: &Context) -> Result<&Self, Outcome> {
        Ok(cx)
    }
}

impl Inject for Principal {
    const NEED: Need = Need::Principal;

    fn inject(cx: &Context) -> Result<&Self, Outcome> {
        cx.principal().ok_or_else(|| {
            RpcError::invalid_request("this call needs an authenticated caller").into()
        })
    }
}

impl<T: Send + Sync + 'static> Inject for State<T> {
    const NEED: Need = Need::State {
        name: std::any::type_name::<T>,
        is_in: |shared| shared.get::<Self>().is_some(),
    };

    fn inject(cx: &Context) -> Result<&Self, Outcome> {
        cx.state().ok_or_else(|| {
            RpcError::internal(missing_state(cx.name(), std::any::type_name::<T>())).into()
        })
    }
}

pub(crate) fn missing_state(handler: &str, type_name: &str) -> String {
    format!(
        "`{handler}` takes `&State<{type_name}>`, but the server has none: add it with `Server::state`"
    )
}

/// An extractor: a type of your own that a function takes by reference, and that is created for
/// each call from its context.
///
/// Extractors run in the order of the parameters, after the arguments are checked and within the
/// function's timeout. Take one as `&T`, as `&mut T`, or as `Option<&T>` to get `None` if it fails.
/// Taking one by value is a compile error, since the caller would supply it.
///
/// ```
/// use mcp_sdk::types::RpcError;
/// use mcp_sdk::{Context, FromContext, mcp_tool};
///
/// struct Tenant(String);
///
/// impl FromContext for Tenant {
///     type Error = RpcError;
///
///     async fn from_context(cx: &Context) -> Result<Self, RpcError> {
///         let name = cx.headers().get("x-tenant").and_then(|name| name.to_str().ok());
///         let name = name.ok_or_else(|| RpcError::invalid_request("send the header X-Tenant"))?;
///         Ok(Self(name.to_owned()))
///     }
/// }
///
/// /// Returns the caller's tenant.
/// #[mcp_tool]
/// fn whoami(tenant: &Tenant) -> String {
///     tenant.0.clone()
/// }
/// ```
pub trait FromContext: Sized + Send + 'static {
    /// The reason for rejecting the call. It reaches the caller as the function's own error would.
    type Error: Display + 'static;

    /// Creates the value, or rejects the call before the function runs.
    fn from_context(cx: &Context) -> impl Future<Output = Result<Self, Self::Error>> + Send;
}

/// Creates the value that a `&mut Self` borrows.
#[diagnostic::on_unimplemented(
    message = "`&mut {Self}` cannot be injected",
    label = "only a type that implements `FromContext` is created for each call",
    note = "shared state cannot be `mut`: take `&{Self}`, and put the mutable part behind a `Mutex`"
)]
pub trait Extract {
    type Future;

    fn extract(cx: &Context) -> Self::Future;
}

#[diagnostic::do_not_recommend]
impl<T: FromContext> Extract for T {
    /// Boxed, because the compiler cannot prove that a future is `Send` while it holds an opaque one
    /// whose type has a lifetime.
    type Future = BoxFuture<'static, Result<T, T::Error>>;

    fn extract(cx: &Context) -> Self::Future {
        let cx = cx.clone();
        Box::pin(async move { T::from_context(&cx).await })
    }
}

/// Provides a `&Self` in two steps: `acquire` creates a value that lives for the call, and `borrow`
/// borrows from that value or from the context. `Marker` is inferred, and keeps the two impls from
/// overlapping.
#[diagnostic::on_unimplemented(
    message = "`&{Self}` cannot be injected",
    label = "a reference parameter is supplied by the server",
    note = "inject `&Context`, `&State<T>`, `&Principal` or `&ServerHandle`, or implement `FromContext`; for an argument from the caller, take `{Self}` by value"
)]
pub trait Provide<Marker> {
    const NEED: Need;
    type Storage;
    type Future;

    fn acquire(cx: &Context) -> Self::Future;

    fn borrow<'a>(storage: &'a Self::Storage, cx: &'a Context) -> Result<&'a Self, Outcome>;

    fn borrow_optional<'a>(
        storage: &'a Option<Self::Storage>,
        cx: &'a Context,
    ) -> Option<&'a Self> {
        Self::borrow(storage.as_ref()?, cx).ok()
    }
}

pub struct Borrowed;
pub struct Extracted;

#[diagnostic::do_not_recommend]
impl<T: Inject> Provide<Borrowed> for T {
    const NEED: Need = T::NEED;
    type Storage = ();
    type Future = Ready<Result<(), Infallible>>;

    fn acquire(_: &Context) -> Self::Future {
        ready(Ok(()))
    }

    fn borrow<'a>((): &'a (), cx: &'a Context) -> Result<&'a T, Outcome> {
        T::inject(cx)
    }
}

#[diagnostic::do_not_recommend]
impl<T: FromContext> Provide<Extracted> for T {
    const NEED: Need = Need::Nothing;
    type Storage = T;
    type Future = BoxFuture<'static, Result<T, T::Error>>;

    fn acquire(cx: &Context) -> Self::Future {
        T::extract(cx)
    }

    fn borrow<'a>(storage: &'a T, _: &'a Context) -> Result<&'a T, Outcome> {
        Ok(storage)
    }
}
