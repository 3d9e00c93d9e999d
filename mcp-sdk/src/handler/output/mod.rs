//! Converts a function's value or error to a result.

// Typed clients and the signatures of traits need these without the feature `server`.
pub(crate) mod content;
pub(crate) mod error_traits;

#[cfg(feature = "server")]
pub(crate) mod error;
#[cfg(feature = "server")]
pub(crate) mod failure;
#[cfg(feature = "server")]
pub(crate) mod method;
#[cfg(feature = "server")]
pub(crate) mod prompt;
#[cfg(feature = "server")]
mod redact;
#[cfg(feature = "server")]
pub(crate) mod resource;
#[cfg(feature = "server")]
pub(crate) mod stream;
#[cfg(feature = "server")]
pub(crate) mod tool;
