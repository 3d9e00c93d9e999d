//! JSON schemas that hosts accept.
//!
//! The server applies [`Portable`] to every schema that it derives from a Rust type. [`lint`] finds
//! the same problems in the tools of any server. A [`Validator`] reads JSON as a tool reads its
//! arguments.

pub use mcp_schema::{
    DecodeError, Finding, Portable, Rule, SchemaError, Validator, lint, lint_all, output_schema,
};
