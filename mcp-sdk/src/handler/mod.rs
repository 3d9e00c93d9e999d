//! The model of tools, prompts and resources: what a user's function is given, and how what it
//! returns becomes a result. Nothing here knows a transport.

// Typed clients and the signatures of traits need these without the feature `server`.
pub(crate) mod ask_error;
pub(crate) mod output;
pub(crate) mod prefixed_name;
pub(crate) mod shape;
pub(crate) mod state;

#[cfg(feature = "server")]
pub(crate) mod arguments;
#[cfg(feature = "server")]
pub(crate) mod binding;
#[cfg(feature = "server")]
pub(crate) mod blocking;
#[cfg(feature = "server")]
pub(crate) mod call;
#[cfg(feature = "server")]
pub(crate) mod caller;
#[cfg(feature = "server")]
pub(crate) mod completion;
#[cfg(feature = "server")]
pub(crate) mod context;
#[cfg(feature = "server")]
pub(crate) mod definition;
#[cfg(feature = "server")]
pub(crate) mod deliver;
#[cfg(feature = "server")]
pub(crate) mod descriptor;
#[cfg(feature = "server")]
mod downgrade;
#[cfg(feature = "server")]
pub(crate) mod endpoint;
#[cfg(feature = "server")]
pub(crate) mod inject;
#[cfg(feature = "server")]
pub(crate) mod input;
#[cfg(feature = "server")]
pub(crate) mod listing;
#[cfg(feature = "server")]
pub(crate) mod method;
#[cfg(feature = "server")]
pub(crate) mod observe;
#[cfg(feature = "server")]
pub(crate) mod outcome;
#[cfg(feature = "server")]
pub(crate) mod parameter;
#[cfg(feature = "server")]
pub(crate) mod params;
#[cfg(feature = "server")]
pub(crate) mod prompt;
#[cfg(feature = "server")]
pub(crate) mod rate_limit;
#[cfg(feature = "server")]
pub(crate) mod renamed;
#[cfg(feature = "server")]
pub(crate) mod request_error;
#[cfg(feature = "server")]
pub(crate) mod resource;
#[cfg(feature = "server")]
pub(crate) mod send;
#[cfg(feature = "server")]
pub(crate) mod set;
#[cfg(feature = "server")]
pub(crate) mod setting;
#[cfg(feature = "server")]
pub(crate) mod tool;
