#![allow(dead_code, reason = "many types here exist only for their schemas")]

mod aliases;
mod arguments;
mod constraints;
mod data_loss;
mod forms;
mod keywords;
mod lints;
mod memory;
mod portable;
mod properties;
mod round_trip;
mod suite;
mod untagged;

use mcp_types::JsonObject;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::error::ArgumentError;
use super::lint::check::lint_schema;
use super::text::value::JsonDocument;
use super::tree::into_object;
use super::validate::check;
use super::validate::compile::{Origin, compile};
use super::*;

const STRICT: DecodeOptions<'_> = DecodeOptions {
    coerces: false,
    ..DecodeOptions::TOOL
};

fn input<T: DeserializeOwned + JsonSchema>() -> Input {
    Input::from_type(InputType::of::<T>(), SchemaOptions::default()).unwrap()
}

/// The portable input schema, which must pass the lint.
fn published<T: DeserializeOwned + JsonSchema>() -> Value {
    let schema = input::<T>().published_schema().clone().into();
    let mut findings = lint_schema(&schema, true);
    findings.retain(|finding| !finding.rule().is_warning());
    assert_eq!(findings, [], "{schema}");
    schema
}

/// Decodes with the defaults of a tool that is not `read_only`.
fn decode_tool<T: DeserializeOwned + JsonSchema>(raw: &str) -> Result<T, String> {
    input::<T>()
        .decode(raw, DecodeOptions::TOOL)
        .map_err(|error| error.to_string())
}

/// Decodes with unknown keys ignored, and empty strings treated as absent.
fn decode<T: DeserializeOwned + JsonSchema>(raw: &str) -> Result<T, String> {
    let decoded = input::<T>().decode(raw, DecodeOptions::FORM);
    decoded.map_err(|error| error.to_string())
}

#[track_caller]
fn assert_rejected<T: DeserializeOwned + JsonSchema>(raw: &str, message: &str) {
    assert_eq!(decode::<T>(raw).err().as_deref(), Some(message), "{raw}");
}

fn accepts(schema: &Value, value: &Value) -> bool {
    fuzzing::accepts(&compile(schema, Origin::Document).unwrap(), value)
}

#[derive(Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
struct One<T> {
    x: T,
}

#[derive(Deserialize, JsonSchema, Serialize)]
struct Flat<T> {
    query: String,
    #[serde(flatten)]
    inner: T,
}

/// A direction.
#[derive(Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Order {
    /// Oldest first.
    Asc,
    /// Newest first.
    Desc,
    Any,
}

#[derive(Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Shape {
    /// A round one.
    Circle {
        radius: u32,
        line_width: Option<u8>,
    },
    Label {
        text: String,
    },
    Group {
        left: Box<Shape>,
        right: Option<Box<Shape>>,
    },
    Nested(One<i8>),
    Empty,
}
