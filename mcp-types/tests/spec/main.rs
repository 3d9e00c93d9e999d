//! Runs the cases that `cargo xtask spec` makes from the official schemas and examples.

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::Debug;

use mcp_types::ProtocolVersion;
use mcp_types::jsonrpc::Message;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

type Outcome<T> = Result<T, Box<dyn Error>>;

#[derive(Deserialize)]
struct Case {
    group: String,
    origin: String,
    value: Value,
    /// The type of the value or, if that is a message, of its params, result or error.
    #[serde(rename = "type")]
    name: String,
    /// The kind of message that the value is.
    message: Option<String>,
    method: Option<String>,
    /// The variant that the value has to decode as.
    variant: Option<String>,
    /// A revision in which the value is valid.
    revision: Option<ProtocolVersion>,
    #[serde(default)]
    rejected: bool,
}

/// Decodes `text` as `T`, and returns its `Debug` form and its JSON.
fn recode<T: DeserializeOwned + Serialize + Debug>(text: &str) -> Outcome<(String, Value)> {
    let decoded: T = serde_json::from_str(text)?;
    Ok((
        format!("{decoded:?}"),
        serde_json::from_str(&serde_json::to_string(&decoded)?)?,
    ))
}

macro_rules! codecs {
    ($($name:ident,)*) => {
        pub(crate) fn recode(name: &str, text: &str) -> crate::Outcome<(String, serde_json::Value)> {
            match name {
                $(stringify!($name) => crate::recode::<mcp_types::$name>(text),)*
                _ => panic!("there is no type {name}; run `cargo xtask codegen`"),
            }
        }
    };
}

mod types;

fn same(what: &str, expected: &Value, actual: &Value) -> Outcome<()> {
    if expected == actual {
        Ok(())
    } else {
        Err(format!("{what} turned {expected} into {actual}").into())
    }
}

/// Checks the envelope of `case`, and returns the text of what it carries.
fn open(case: &Case, kind: &str, text: &str) -> Outcome<Option<String>> {
    let message: Message = Message::parse(text)?;
    same(
        "the envelope",
        &case.value,
        &serde_json::from_str(&serde_json::to_string(&message)?)?,
    )?;
    let (found, method, contents) = match &message {
        Message::Request { method, params, .. } => {
            ("Request", Some(&**method), params.map(|p| p.to_string()))
        }
        Message::Notification { method, params } => (
            "Notification",
            Some(&**method),
            params.map(|p| p.to_string()),
        ),
        Message::Response { result, .. } => ("Response", None, Some(result.to_string())),
        Message::Error { error, .. } => ("Error", None, Some(serde_json::to_string(error)?)),
    };
    if (found, method) != (kind, case.method.as_deref()) {
        return Err(format!("it was read as {found} {method:?}").into());
    }
    Ok(contents)
}

fn check(case: &Case) -> Outcome<()> {
    let mut text = case.value.to_string();
    if let Some(kind) = &case.message {
        let Some(contents) = open(case, kind, &text)? else {
            return Ok(());
        };
        text = contents;
    }
    let recoded = types::recode(&case.name, &text);
    if case.rejected {
        return recoded.map_or(Ok(()), |(debug, _)| {
            Err(format!("it was accepted as {debug}").into())
        });
    }
    let (debug, json) = recoded?;
    same("the round trip", &serde_json::from_str(&text)?, &json)?;
    if let Some(variant) = &case.variant
        && !debug.starts_with(&format!("{variant}("))
    {
        return Err(format!("expected the variant {variant}, found {debug}").into());
    }
    if let Some(revision) = case.revision {
        if debug.contains("Unknown({") || !revision.has_type(&case.name) {
            return Err(format!("it is not known in {revision}: {debug}").into());
        }
        let mut pruned = json;
        revision.prune(&case.name, &mut pruned);
        same("pruning", &case.value, &pruned)?;
    }
    Ok(())
}

#[test]
#[ignore = "needs the cases that `cargo xtask spec` makes"]
fn the_types_agree_with_the_official_schemas_and_examples() {
    let path = std::env::var("MCP_SPEC_CASES").expect("run this through `cargo xtask spec`");
    let cases: Vec<Case> = serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
    let mut tally = BTreeMap::<_, (u32, u32)>::new();
    let mut first_failures = BTreeMap::new();
    for case in &cases {
        let (passed, all) = tally.entry(&case.group).or_default();
        *all += 1;
        match check(case) {
            Ok(()) => *passed += 1,
            Err(error) => {
                first_failures
                    .entry(&case.name)
                    .or_insert(format!("{}: {error}", case.origin));
            }
        }
    }
    for (group, (passed, all)) in tally {
        println!("{passed} of {all} {group}");
    }
    for (name, failure) in &first_failures {
        eprintln!("{name} fails on {failure}");
    }
    assert!(!cases.is_empty() && first_failures.is_empty());
}
