//! Validation of a tool's results, and of arguments that arrive outside a tool call.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use mcp_types::JsonObject;
use schemars::JsonSchema;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::arguments::input::{DecodeOptions, Input, SchemaOptions};
use super::error::{ArgumentError, Path, SchemaError};
use super::portable::output::derive_output_schema;
use super::text::value::JsonDocument;
use super::type_schema::InputType;
use super::validate::check::Checker;
use super::validate::compile::{Origin, compile};
use super::validate::fast_path;
use super::validate::node::{Graph, ROOT};
use super::validate::plan::Plan;
use mcp_protocol::header::{self, Param};
use mcp_protocol::json;

/// Decodes a `T` from JSON text as a tool decodes its arguments: with the same coercions, constraints
/// and error messages. Creating one compiles the schema, so reuse it.
///
/// ```
/// # mod mcp_sdk { pub use mcp_schema as schema; pub use {mcp_types as types, serde_json, schemars}; }
/// use mcp_sdk::schema::Validator;
///
/// #[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
/// struct Filter {
///     #[schemars(range(max = 5))]
///     severity: u8,
/// }
///
/// let validator = Validator::<Filter>::new()?;
/// assert_eq!(validator.schema()["properties"]["severity"]["maximum"], 5);
/// assert_eq!(validator.decode(r#"{"severity": "3"}"#)?.severity, 3);
/// let error = validator.decode(r#"{"severity": 9}"#).unwrap_err();
/// assert_eq!(error.to_string(), "`severity`: expected at most 5, got 9");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Validator<T> {
    input: Input,
    header_params: Vec<Param>,
    decoded: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned + JsonSchema> Validator<T> {
    /// Fails if `T` is not read from a JSON object, its schema cannot be enforced, or it has an
    /// invalid `x-mcp-header`.
    pub fn new() -> Result<Self, SchemaError> {
        let input = Input::from_type(InputType::of::<T>(), SchemaOptions::default())?;
        Ok(Self {
            header_params: header::collect_params(input.published_schema())
                .map_err(SchemaError::new)?,
            input,
            decoded: PhantomData,
        })
    }

    /// The [portable](super::Portable) input schema of `T`, as a tool would publish it.
    pub fn schema(&self) -> &JsonObject {
        self.input.published_schema()
    }

    /// Validates and deserializes any text. `null` counts as `{}`.
    pub fn decode(&self, json: &str) -> Result<T, DecodeError> {
        let json = normalize_arguments(json).map_err(DecodeError)?;
        self.input
            .decode(&json, DecodeOptions::TOOL)
            .map_err(DecodeError)
    }
}

/// Returns a validator's compiled schema and its `x-mcp-header` parameters.
pub fn get_validator_parts<T>(validator: &Validator<T>) -> (&Input, &[Param]) {
    (&validator.input, &validator.header_params)
}

/// Validates a tool's structured results against its `outputSchema`.
pub struct OutputValidator {
    graph: Graph,
    plan: Plan,
}

impl OutputValidator {
    /// Fails if `schema` cannot be enforced.
    pub fn new(schema: &JsonObject) -> Result<Self, SchemaError> {
        let graph = compile(&schema.clone().into(), Origin::Document)?;
        Ok(Self {
            plan: Plan::new(&graph),
            graph,
        })
    }

    /// Validates well-formed `json`. The error has one line for each invalid field, up to five.
    /// A value that is nested too deeply to validate passes.
    pub fn validate(&self, json: &str) -> Result<(), String> {
        if !fast_path::is_valid_as_is(&self.graph, &self.plan, json)
            && let Ok(document) = JsonDocument::new(json)
        {
            let root = document.root();
            let errors = Checker::new(&self.graph, root).explain(ROOT, root, &Path::Root);
            if !errors.is_empty() {
                return Err(errors.format_lines("the result"));
            }
        }
        Ok(())
    }
}

/// The [portable](super::Portable) schema of what `T` serialises to, as a tool would publish it.
pub fn output_schema<T: JsonSchema + ?Sized>() -> JsonObject {
    derive_output_schema(T::json_schema, true)
}

/// Checks syntax and depth, replaces lone surrogates, and converts `null` to `{}`.
pub fn normalize_arguments(json: &str) -> Result<Cow<'_, str>, ArgumentError> {
    if json::exceeds_depth(json, 127) {
        let reason = "recursion limit exceeded: nested deeper than 127 levels";
        return Err(ArgumentError::at("", reason));
    }
    serde_json::from_str::<IgnoredAny>(json)
        .map_err(|cause| ArgumentError::at("", format_args!("not JSON: {cause}")))?;
    Ok(match json.trim_ascii() {
        "null" => "{}".into(),
        json if json.contains("\\u") => {
            let mut bytes = json.as_bytes().to_vec();
            json::replace_lone_surrogates(&mut bytes);
            String::from_utf8(bytes).map_or(json.into(), Cow::Owned)
        }
        json => json.into(),
    })
}

impl<T> fmt::Debug for Validator<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Validator")
            .field(self.input.published_schema())
            .finish()
    }
}

/// Text that a [`Validator`] rejects. The message has a line for each of up to five errors, and
/// is meant for the sender.
#[derive(Clone, Debug)]
pub struct DecodeError(ArgumentError);

impl fmt::Display for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for DecodeError {}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, serde::Deserialize, JsonSchema)]
    struct Filter {
        label: Option<String>,
    }

    #[test]
    fn any_text_gives_a_value_or_the_cause() {
        let validator = Validator::<Filter>::new().unwrap();
        let label = |json| validator.decode(json).unwrap().label;
        assert_eq!([" null\n", "{}", "[]"].map(label), [None, None, None]);
        assert_eq!(label(r#"{"label":"a\ud83d"}"#).unwrap(), "a\u{fffd}");
        for (json, cause) in [
            ("", "not JSON"),
            (r#"{"label":["#, "not JSON"),
            ("{} {}", "not JSON"),
            ("7", "expected an object, got 7"),
            (r#"{"lable":"a"}"#, "did you mean `label`?"),
            (&"[".repeat(200), "nested deeper"),
        ] {
            let error = validator.decode(json).unwrap_err().to_string();
            assert!(error.contains(cause), "{json}: {error}");
        }
    }

    #[test]
    fn a_type_that_is_no_object_is_rejected() {
        let error = Validator::<u8>::new().unwrap_err();
        assert!(error.to_string().contains("use a struct"));
    }
}
