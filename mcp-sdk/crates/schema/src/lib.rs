//! JSON Schema validation, argument decoding, portable schemas and lint for `mcp-sdk`.
//!
//! Only the items that `mcp_sdk::schema` re-exports are public API.

mod arguments;
mod error;
#[cfg(any(fuzzing, test))]
#[allow(unreachable_pub, reason = "a fuzzing build exports it")]
pub mod fuzzing;
mod lint;
mod number;
mod pattern;
mod portable;
#[cfg(test)]
mod tests;
mod text;
mod tree;
mod type_schema;
mod validate;
mod validator;

pub use self::arguments::input::{DecodeOptions, Input, SchemaOptions};
pub use self::arguments::serde_error::describe_serde_error;
pub use self::error::SchemaError;
pub use self::lint::check::{lint, lint_all};
pub use self::lint::rule::{Finding, Rule};
pub use self::portable::form::{derive_form, downgrade_form, serialize_form};
pub use self::portable::output::{derive_output_schema, wrap_in_array, wrap_in_object};
pub use self::portable::rewrite::Portable;
pub use self::text::equality::write_canonical;
pub use self::type_schema::{Generate, InputType};
pub use self::validator::{
    DecodeError, OutputValidator, Validator, get_validator_parts, normalize_arguments,
    output_schema,
};
