//! Compiles a schema and validates values against it.
//!
//! `check` is the validator: it implements every keyword and reports errors. `fast_path` accepts
//! common valid values in one pass, and defers everything else to `check`.

pub(crate) mod check;
pub(crate) mod compile;
pub(crate) mod fast_path;
pub(crate) mod format;
pub(crate) mod node;
pub(crate) mod plan;
