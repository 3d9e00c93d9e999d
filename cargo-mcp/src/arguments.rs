//! Converts command-line arguments to the JSON types that a schema declares.

use std::collections::BTreeMap;
use std::path::Path;

use mcp_codegen::input::alternatives;
use serde_json::{Map, Value};

use crate::exact_json::{parse_exact, parse_number};
use crate::failure::{Failure, Outcome, find_similar};
use crate::input_file;

/// The `--args` option.
#[derive(clap::Args)]
pub(crate) struct JsonArguments {
    /// The arguments as a JSON object, @FILE, or @- for standard input. NAME=VALUE overrides it
    #[arg(long, value_name = "JSON")]
    args: Option<String>,
}

impl JsonArguments {
    pub(crate) fn read(&self) -> Outcome<Map<String, Value>> {
        let Some(text) = &self.args else {
            return Ok(Map::new());
        };
        let bytes = match text.strip_prefix('@') {
            Some(path) => input_file::read(Path::new(path))?,
            None => text.clone().into_bytes(),
        };
        match parse_exact(&bytes).map_err(|error| Failure::usage(format!("--args: {error}")))? {
            Value::Object(arguments) => Ok(arguments),
            _ => Err(Failure::usage(
                r#"--args is not a JSON object, such as {"a": 1}"#,
            )),
        }
    }
}

/// Adds each `name=text` or `name:=JSON` in `pairs` to `arguments`, typed by the input `schema`.
pub(crate) fn parse_arguments(
    mut arguments: Map<String, Value>,
    pairs: &[String],
    schema: &Value,
) -> Outcome<Map<String, Value>> {
    let roots: Vec<_> = alternatives(schema, schema)
        .into_iter()
        .map(|(_, keywords)| keywords)
        .collect();
    let mut declared = BTreeMap::<&str, Vec<&Value>>::new();
    for (name, property) in roots
        .iter()
        .filter_map(|root| root["properties"].as_object())
        .flatten()
    {
        declared.entry(name).or_default().push(property);
    }
    let additional = roots
        .iter()
        .map(|root| &root["additionalProperties"])
        .find(|additional| !additional.is_null());
    let is_conditional = roots.iter().any(|root| {
        ["patternProperties", "then", "else"]
            .iter()
            .any(|keyword| root.get(keyword).is_some())
    });
    let is_open =
        is_conditional || additional.map_or(declared.is_empty(), |additional| *additional != false);

    for (name, value) in &arguments {
        let is_overridden = |pair: &String| {
            (pair.split_once('=')).is_some_and(|(other, _)| other.trim_end_matches(':') == name)
        };
        if let Some(members) = declared
            .get(&**name)
            .filter(|_| !pairs.iter().any(is_overridden))
        {
            check_choice(
                name,
                value,
                &serde_json::json!({ "anyOf": members }),
                schema,
            )?;
        }
    }
    let mut texts = BTreeMap::<&str, Vec<&str>>::new();
    for pair in pairs {
        let Some((name, text)) = pair.split_once('=') else {
            return Err(Failure::usage(format!(
                "`{pair}` is not an argument; write NAME=VALUE"
            )));
        };
        match name.strip_suffix(':') {
            Some(name) => {
                let value = parse_exact(text.as_bytes())
                    .map_err(|error| Failure::usage(format!("the argument `{name}`: {error}")))?;
                arguments.insert(name.to_owned(), value);
            }
            None if is_open || declared.contains_key(name) => {
                texts.entry(name).or_default().push(text)
            }
            None => return Err(Failure::unknown("argument", name, declared.keys().copied())),
        }
    }
    for (name, texts) in texts {
        let property = match declared.get(name) {
            Some(members) => serde_json::json!({ "anyOf": members }),
            None => additional
                .filter(|additional| additional.is_object())
                .cloned()
                .unwrap_or_default(),
        };
        let value = parse_values(&texts, &property, schema)
            .map_err(|error| Failure::usage(format!("the argument `{name}` {error}")))?;
        arguments.insert(name.to_owned(), value);
    }

    // JSON may hold a key that the schema does not list, unless that looks like one which is absent.
    let absent = declared.keys().copied();
    let absent = Vec::from_iter(absent.filter(|name| !is_open && !arguments.contains_key(*name)));
    let is_misspelt =
        |name: &&String| !declared.contains_key(&***name) && find_similar(name, &absent).is_some();
    if let Some(name) = arguments.keys().find(is_misspelt) {
        return Err(Failure::unknown("argument", name, absent.iter().copied()));
    }

    let find_missing = |root: &Value| {
        let required = root["required"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str);
        required
            .filter(|name| !arguments.contains_key(*name))
            .map(|name| format!("{name}=..."))
            .collect::<Vec<_>>()
    };
    match roots.iter().map(find_missing).min_by_key(Vec::len) {
        Some(missing) if !missing.is_empty() => Err(Failure::usage(format!(
            "a required argument is missing; add {}",
            missing.join(" ")
        ))),
        _ => Ok(arguments),
    }
}

/// Rejects a string, alone or in a list, that looks like one of the choices and is none.
fn check_choice(name: &str, value: &Value, property: &Value, document: &Value) -> Outcome {
    let forms = alternatives(document, property);
    let of_kind = |expected| forms.iter().filter(move |(kind, _)| *kind == expected);
    match value {
        Value::String(text) => {
            let mut choices = Vec::new();
            for (_, keywords) in of_kind("string").chain(of_kind("any value")) {
                let Some(listed) = keywords["enum"].as_array() else {
                    return Ok(());
                };
                choices.extend(listed.iter().filter_map(Value::as_str));
            }
            match find_similar(text, &choices).filter(|_| !choices.contains(&&**text)) {
                Some(choice) => Err(Failure::usage(format!(
                    "the argument `{name}` accepts {}, not `{text}`; did you mean `{choice}`?",
                    describe_expected(&forms)
                ))),
                None => Ok(()),
            }
        }
        Value::Array(items) => match Vec::from_iter(of_kind("array"))[..] {
            [(_, list)] if list["items"].is_object() && list["prefixItems"].is_null() => (items
                .iter())
            .try_for_each(|item| check_choice(name, item, &list["items"], document)),
            _ => Ok(()),
        },
        _ => Ok(()),
    }
}

/// One value, or an array of an item for each text. An error continues "the argument".
pub(crate) fn parse_values(
    texts: &[&str],
    schema: &Value,
    document: &Value,
) -> Result<Value, String> {
    let forms = alternatives(document, schema);
    let items = forms
        .iter()
        .find(|(kind, _)| *kind == "array")
        .map(|(_, keywords)| &keywords["items"]);
    match (texts, items) {
        ([text], None) => parse_typed(text, &forms),
        ([text], Some(_)) if text.starts_with('[') || parse_typed(text, &forms).is_ok() => {
            parse_typed(text, &forms)
        }
        (_, Some(items)) => {
            let items = if items.is_object() {
                alternatives(document, items)
            } else {
                alternatives(document, &Value::Null)
            };
            texts.iter().map(|text| parse_typed(text, &items)).collect()
        }
        (_, None) => Err("is given twice, but is not a list".into()),
    }
}

/// `text` as the first of `forms` that accepts it. It is a string only if nothing else fits, and
/// null only if a string does not.
fn parse_typed(text: &str, forms: &[(&str, Value)]) -> Result<Value, String> {
    let parsed = parse_exact(text.as_bytes());
    // A scalar that would be sent with another spelling, such as `1.10` or `1e3`.
    let is_respelled = |value: &Value| {
        !value.is_array() && !value.is_object() && !value.is_string() && *value.to_string() != *text
    };
    let read = |kind: &str| match (kind, parsed.as_ref().ok().cloned()) {
        ("string", _) => Some(Value::from(text)),
        ("any value", json) => match json.filter(|value| !is_respelled(value)) {
            // Valid JSON with a number that cannot be sent exactly.
            None if text.starts_with(['[', '{']) && serde_json::from_str::<Value>(text).is_ok() => {
                None
            }
            json => Some(json.unwrap_or_else(|| text.into())),
        },
        ("boolean", _) => match text.to_ascii_lowercase().as_str() {
            "true" | "yes" | "y" => Some(true.into()),
            "false" | "no" | "n" => Some(false.into()),
            _ => None,
        },
        ("integer", _) => text
            .parse::<i64>()
            .map(Value::from)
            .or(text.parse::<u64>().map(Value::from))
            .ok(),
        ("number", _) => parse_number(text).map(Value::Number),
        ("array", json @ Some(Value::Array(_)))
        | ("object", json @ Some(Value::Object(_)))
        | ("null", json @ Some(Value::Null)) => json,
        _ => None,
    };
    let accepts_any_string = forms
        .iter()
        .any(|(kind, keywords)| *kind == "string" && keywords["enum"].is_null());
    let mut ordered: Vec<_> = forms.iter().collect();
    ordered.sort_by_key(|(kind, _)| (*kind == "null", *kind == "string"));
    for (kind, keywords) in ordered {
        // Beside a string, `007`, `1.10` and `yes` are strings.
        let prefers_string = accepts_any_string
            && *kind != "string"
            && parsed.as_ref().ok().is_none_or(is_respelled);
        if let Some(value) = read(kind).filter(|_| !prefers_string)
            && keywords["enum"]
                .as_array()
                .is_none_or(|values| values.contains(&value))
        {
            return Ok(value);
        }
    }
    let choices = forms
        .iter()
        .filter_map(|(_, keywords)| keywords["enum"].as_array())
        .flatten();
    let choices: Vec<_> = choices.filter_map(Value::as_str).collect();
    let hint = match (find_similar(text, &choices), &parsed) {
        (Some(choice), _) => format!("; did you mean `{choice}`?"),
        (None, Err(error))
            if text.starts_with(['[', '{']) || serde_json::from_str::<Value>(text).is_ok() =>
        {
            format!(" ({error})")
        }
        _ => String::new(),
    };
    Err(format!(
        "accepts {}, not `{text}`{hint}",
        describe_expected(forms)
    ))
}

/// What `forms` accept, in prose.
pub(crate) fn describe_expected(forms: &[(&str, Value)]) -> String {
    let mut descriptions = Vec::new();
    for (kind, keywords) in forms {
        match (keywords["enum"].as_array(), *kind) {
            (_, "null") => {}
            (Some(values), _) => descriptions.extend(values.iter().map(|value| {
                value
                    .as_str()
                    .map_or_else(|| value.to_string(), str::to_owned)
            })),
            (None, "boolean") => descriptions.push("true or false".into()),
            (None, "integer") => descriptions.push("an integer".into()),
            (None, "array" | "object") => descriptions.push(format!("a JSON {kind}")),
            (None, "any value") => descriptions.push((*kind).into()),
            (None, _) => descriptions.push(format!("a {kind}")),
        }
    }
    descriptions.dedup();
    if descriptions.is_empty() {
        "no value".into()
    } else {
        descriptions.join(" or ")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(pairs: &[&str]) -> Result<Value, String> {
        read_over(json!({}), pairs)
    }

    fn read_over(provided: Value, pairs: &[&str]) -> Result<Value, String> {
        let schema = json!({
            "type": "object",
            "properties": {
                "count": { "type": "integer" },
                "ratio": { "type": "number" },
                "code": { "type": ["string", "null"] },
                "id": { "anyOf": [{ "type": "string" }, { "type": "integer" }] },
                "dry_run": { "type": "boolean" },
                "sizes": { "type": "array", "items": { "type": "integer" } },
                "state": { "$ref": "#/$defs/State" },
                "states": { "type": "array", "items": { "$ref": "#/$defs/State" } },
                "extra": {},
                "version": { "type": ["string", "number"] },
            },
            "$defs": { "State": { "enum": ["open", "closed"] } },
        });
        let pairs: Vec<_> = pairs.iter().map(ToString::to_string).collect();
        parse_arguments(serde_json::from_value(provided).unwrap(), &pairs, &schema)
            .map(Value::Object)
            .map_err(|failure| format!("{failure:?}"))
    }

    #[test]
    fn the_schema_decides_the_type() {
        let cases = [
            ("count=-7", json!({ "count": -7 })),
            ("ratio=42", json!({ "ratio": 42 })),
            ("ratio=.5", json!({ "ratio": 0.5 })),
            ("code=007", json!({ "code": "007" })),
            ("code=null", json!({ "code": "null" })),
            ("code=a=b", json!({ "code": "a=b" })),
            ("code:=null", json!({ "code": null })),
            ("id=7", json!({ "id": 7 })),
            ("id=007", json!({ "id": "007" })),
            ("dry_run=True", json!({ "dry_run": true })),
            ("sizes=1", json!({ "sizes": [1] })),
            ("sizes=[]", json!({ "sizes": [] })),
            ("state=open", json!({ "state": "open" })),
            ("extra={\"a\":1}", json!({ "extra": { "a": 1 } })),
            ("extra=words", json!({ "extra": "words" })),
        ];
        for (pair, expected) in cases {
            assert_eq!(read(&[pair]), Ok(expected), "{pair}");
        }
        assert_eq!(
            read(&["sizes=1", "sizes=2"]),
            Ok(json!({ "sizes": [1, 2] }))
        );
    }

    #[test]
    fn parsing_never_changes_a_value() {
        for text in [
            "1.10",
            "1e3",
            "-0",
            "1.",
            " 7",
            "12345678901234567890123",
            "0.1234567890123456789",
        ] {
            for name in ["version", "extra"] {
                assert_eq!(
                    read(&[&format!("{name}={text}")]),
                    Ok(json!({ name: text })),
                    "{name}={text}"
                );
            }
        }
        assert_eq!(read(&["version=1.1"]), Ok(json!({ "version": 1.1 })));
        assert_eq!(read(&["ratio=1.10"]), Ok(json!({ "ratio": 1.1 })));
        assert_eq!(
            read(&["ratio=0.10000000000000001"]),
            Ok(json!({ "ratio": 0.1 }))
        );
        for pair in [
            "ratio=12345678901234567890123",
            "ratio=1e-999",
            "ratio:=0.1234567890123456789",
            "sizes=[12345678901234567890123]",
            r#"extra={"id": 12345678901234567890123}"#,
        ] {
            let message = read(&[pair]).unwrap_err();
            assert!(message.contains("pass it as a string"), "{pair}: {message}");
        }
    }

    #[test]
    fn a_misspelling_in_json_is_not_sent() {
        for (provided, pairs, suggestion) in [
            (json!({ "dryRun": true }), &[][..], "dry_run"),
            (json!({}), &["cuont:=1"], "count"),
            (json!({ "state": "opne" }), &[], "open"),
            (json!({ "states": ["open", "Closed"] }), &[], "closed"),
        ] {
            let message = read_over(provided, pairs).unwrap_err();
            assert!(
                message.contains(&format!("did you mean `{suggestion}`?")),
                "{message}"
            );
        }
        for (provided, pairs) in [
            (json!({ "trace_token": 1 }), &[][..]),
            (json!({ "count": 1, "counts": 2 }), &[]),
            (json!({ "state": "opne" }), &["state=open"]),
            (json!({ "code": "opne" }), &[r#"state:="opne""#]),
        ] {
            read_over(provided, pairs).unwrap();
        }
    }

    #[test]
    fn an_error_names_the_argument_and_the_fix() {
        let cases = [
            (&["count=4.5"][..], "`count` accepts an integer, not `4.5`"),
            (&["ratio=NaN"], "`ratio` accepts a number"),
            (&["dryRun=true"], "did you mean `dry_run`?"),
            (&["state=opne"], "did you mean `open`?"),
            (&["sizes=[1,"], "accepts a JSON array"),
            (&["count=1", "count=2"], "given twice"),
            (&["count"], "write NAME=VALUE"),
        ];
        for (pairs, expected) in cases {
            let message = read(pairs).unwrap_err();
            assert!(message.contains(expected), "{message}");
        }
    }
}
