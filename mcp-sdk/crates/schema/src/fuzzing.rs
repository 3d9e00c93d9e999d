//! Entry points for `cargo fuzz`. Each takes any bytes, and panics if an invariant breaks.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use mcp_types::JsonObject;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

#[cfg(fuzzing)]
pub use super::arguments::escaped::agrees_with_serde as escaped_agrees_with_serde;
use super::arguments::input::{DecodeOptions, Input, SchemaOptions};
use super::lint::check::lint_schema;
use super::pattern::matcher::Pattern;
use super::portable::form::downgrade_form;
use super::portable::output::{wrap_in_array, wrap_in_object};
use super::portable::rewrite::{Portable, has_rust_format, is_closing_keyword};
use super::text::equality::equals;
use super::text::value::JsonDocument;
use super::tree;
use super::type_schema::InputType;
use super::validate::compile::{Origin, compile};
use super::validate::node::{Graph, ROOT};
use super::validate::plan::Plan;
use super::validate::{check, fast_path};

const MAX_ERROR_BYTES: usize = 5000;

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "only decoded")]
struct Arguments {
    #[serde(default, alias = "n")]
    page_size: u32,
    ratio: Option<f64>,
    ids: Option<Vec<i8>>,
    flags: Option<BTreeMap<String, bool>>,
    tree: Option<Tree>,
    term: Option<Term>,
    #[serde(flatten)]
    bounded: Option<Bounded>,
}

#[derive(Deserialize, JsonSchema)]
struct Bounded {
    #[serde(alias = "m", default)]
    #[schemars(range(max = 9))]
    max: u8,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "only decoded")]
enum Term {
    Add { of: Box<Term>, plus: u8 },
    Scale { of: Box<Term>, times: u8 },
    List(Vec<Term>),
    Number(u8),
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "t")]
#[expect(dead_code, reason = "only decoded")]
enum Tree {
    Leaf {
        text: String,
    },
    Pair {
        left: Box<Tree>,
        right: Option<Box<Tree>>,
    },
}

/// The JSON values that `bytes` starts with.
fn values(bytes: &[u8]) -> impl Iterator<Item = Value> {
    serde_json::Deserializer::from_slice(bytes)
        .into_iter()
        .map_while(Result::ok)
}

/// The same, each with its text.
fn texts(bytes: &[u8]) -> impl Iterator<Item = (&str, Value)> {
    let texts =
        serde_json::Deserializer::from_slice(bytes).into_iter::<&serde_json::value::RawValue>();
    texts
        .map_while(Result::ok)
        .map_while(|raw| Some((raw.get(), serde_json::from_str(raw.get()).ok()?)))
}

/// The validator's result, which the fast path must never contradict.
pub(super) fn accepts(graph: &Graph, value: &Value) -> bool {
    accepts_text(graph, &value.to_string())
}

pub(super) fn accepts_text(graph: &Graph, json: &str) -> bool {
    let is_valid =
        JsonDocument::new(json).is_ok_and(|text| check::accepts(graph, ROOT, text.root()));
    assert!(is_valid || !fast_path::is_valid_as_is(graph, &Plan::new(graph), json));
    is_valid
}

/// Takes a pattern and then texts, each on a line. Both matchers give the same result.
pub fn pattern(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let mut lines = text.lines();
    if let Some(Ok(pattern)) = lines.next().map(Pattern::new) {
        lines.for_each(|line| assert_eq!(pattern.is_match(line), pattern.regex_matches(line)));
    }
}

/// Takes a schema and then arguments, as consecutive JSON values.
///
/// A text validates as its `Value` does. Coercion leaves a valid value alone, yields
/// only valid ones, and its errors are short. No alias bypasses a constraint.
pub fn coercion(bytes: &[u8]) {
    static TYPED: LazyLock<Input> = LazyLock::new(|| {
        Input::from_type(InputType::of::<Arguments>(), SchemaOptions::default())
            .expect("the schema compiles")
    });
    for (raw, _) in texts(bytes) {
        match TYPED.decode::<Arguments>(raw, DecodeOptions::FORM) {
            Ok(arguments) => assert!(arguments.bounded.is_none_or(|it| it.max <= 9)),
            Err(error) => assert!((1..MAX_ERROR_BYTES).contains(&error.to_string().len())),
        }
    }
    let mut texts = texts(bytes);
    let Some((_, Value::Object(schema))) = texts.next() else {
        return;
    };
    let (Ok(graph), Ok(input)) = (
        compile(&schema.clone().into(), Origin::Document),
        Input::from_schema(schema),
    ) else {
        return;
    };
    for (raw, value) in texts.filter(|(raw, _)| !raw.contains("serde_json")) {
        // A `Value` rounds integers beyond 64 bits, and the validator does not.
        let stable = !raw
            .split(|character: char| !character.is_ascii_digit())
            .any(|digits| digits.len() > 18);
        let graph = &graph;
        assert!(accepts_text(graph, raw) == accepts(graph, &value) || !stable);
        let strict = input.decode::<JsonObject>(
            raw,
            DecodeOptions {
                coerces: false,
                ..DecodeOptions::FORM
            },
        );
        match input
            .decode::<JsonObject>(raw, DecodeOptions::FORM)
            .map(Value::Object)
        {
            Ok(_) if !stable || value == serde_json::json!([]) => {}
            Ok(coerced) if strict.is_ok() => {
                // A closed schema's host keys are removed.
                let is_smaller = coerced.as_object().map(JsonObject::len)
                    < value.as_object().map(JsonObject::len);
                assert!(
                    is_smaller
                        || JsonDocument::new(raw).is_ok_and(|text| equals(text.root(), &coerced))
                )
            }
            Ok(coerced) => {
                // Coercion may bring a misspelt key to light, but never an invalid value.
                assert!(accepts(graph, &coerced));
            }
            Err(error) => {
                assert!(strict.is_err(), "coercion refused a valid value: {error}");
                assert!((1..MAX_ERROR_BYTES).contains(&error.to_string().len()));
            }
        }
    }
}

fn assert_portable(schema: &JsonObject) {
    assert!(!has_rust_format(schema), "{schema:?}");
    for child in tree::children(schema) {
        match child.schema {
            Value::Object(inner) => assert_portable(inner),
            other => assert!(is_closing_keyword(child.keyword, other), "{schema:?}"),
        }
    }
}

/// Takes a schema and then instances, as consecutive JSON values.
///
/// No rewrite panics, the portable forms hold no boolean schema and no Rust format, and nesting a
/// schema in an array or a wrapper does not change what it accepts.
pub fn normalisation(bytes: &[u8]) {
    let mut values = values(bytes);
    let Some(Value::Object(schema)) = values.next() else {
        return;
    };
    let _ = downgrade_form(&schema);
    lint_schema(&schema.clone().into(), true);
    let (listed, wrapped) = (wrap_in_array(schema.clone()), wrap_in_object(&schema));
    for portable in [Portable::input(), Portable::output()] {
        assert_portable(&portable.apply(schema.clone()));
    }
    let graph = |schema: JsonObject| compile(&schema.into(), Origin::Document).ok();
    let (Some(original), Some(listed), wrapped) =
        (graph(schema), graph(listed), wrapped.and_then(graph))
    else {
        return;
    };
    for value in values {
        let valid = accepts(&original, &value);
        if let Some(wrapped) = &wrapped {
            assert_eq!(
                accepts(wrapped, &serde_json::json!({"result": value})),
                valid
            );
        }
        assert_eq!(accepts(&listed, &vec![value].into()), valid);
    }
}
