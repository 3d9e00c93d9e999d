//! JSON values that are read directly from their text.
//!
//! A `serde_json::Value` takes up to 129 times the size of its text, so none is built from a peer's
//! input. These types behave as a `Value` parsed from the same text would.

pub(crate) mod equality;
pub(crate) mod string;
pub(crate) mod value;
