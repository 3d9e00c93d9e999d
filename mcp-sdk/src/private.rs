//! The items that the macros' expansions refer to. None of it is public API.

pub use std::boxed::Box;
pub use std::sync::Arc;
pub use std::vec::Vec;

pub use futures_util::stream::BoxStream;
#[cfg(feature = "server")]
pub use mcp_schema::InputType;
pub use schemars::JsonSchema;

pub use crate::handler::output::error_traits::ClientError;
pub use crate::handler::prefixed_name::PrefixedName;
pub use crate::handler::shape::{
    Fallback, GenericPlaceholder, IntoOption, IntoResult, MaybeStream, Notifier, NotifierPlan,
    Probe, ResourcePlan, ToolPlan,
};
#[cfg(feature = "server")]
pub use crate::handler::{
    arguments::arguments,
    blocking::run_blocking,
    completion::{Suggest, box_completer},
    definition::{Definition, NoArguments},
    deliver::{Serve, deliver_prompt, unwrap_result},
    endpoint::TaskMode,
    inject::{Extract, Provide},
    output::error::{Inspect, InspectDeref, InspectFallback, describe_error},
    output::method::{deliver_nothing, deliver_result},
    parameter::{Constant, Fit, Owned, Parameter, deserialize_present, without_docs},
    renamed::{Renamed, Renames},
    resource::allow_path_escape_in_fields,
    set::{Registration, collect_group, unwrap_server},
    setting::{ToDuration, ToIcon, ToRate, ToScope, concat, to_text},
};
#[cfg(feature = "client")]
pub use crate::typed::calls::{Arguments, ToolSpec, prompt};
#[cfg(feature = "client")]
pub use crate::typed::methods::{
    MethodSpec, Notifications, Notify, notifications, notify, request,
};
#[cfg(feature = "client")]
pub use crate::typed::plan::{Invoke, PromptCall, Read, Signature};

/// The calls behind typed methods, which this crate's own tests also make by hand.
#[cfg(feature = "client")]
pub mod typed {
    pub use crate::typed::calls::*;
}

/// Expands to `items` only if this crate has the feature `client`. A `cfg` in a macro's expansion
/// would test the features of the user's crate.
#[cfg(feature = "client")]
#[doc(hidden)]
#[macro_export]
macro_rules! __with_client {
    ($($items:tt)*) => { $($items)* };
}

#[cfg(not(feature = "client"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __with_client {
    ($($items:tt)*) => {};
}

/// Expands to `items` only if this crate has the feature `server`.
#[cfg(feature = "server")]
#[doc(hidden)]
#[macro_export]
macro_rules! __with_server {
    ($($items:tt)*) => { $($items)* };
}

#[cfg(not(feature = "server"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __with_server {
    ($($items:tt)*) => {};
}
