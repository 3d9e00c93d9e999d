//! Decodes argument text into a Rust value. The entry point is `input`.

mod aliases;
mod buffering;
mod coerce;
mod data_loss;
pub(crate) mod escaped;
pub(crate) mod input;
pub(crate) mod probe;
pub(crate) mod serde_error;
