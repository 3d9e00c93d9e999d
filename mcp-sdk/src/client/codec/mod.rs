//! Parses and serializes messages. Nothing here is asynchronous or stateful.

pub(crate) mod arguments;
pub(crate) mod decode;
pub(crate) mod envelope;
#[cfg(fuzzing)]
pub(crate) mod fuzzing;
pub(crate) mod memory;
pub(crate) mod method_name;
pub(crate) mod notification;
pub(crate) mod parse;
pub(crate) mod reply;
