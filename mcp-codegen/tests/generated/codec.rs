//! A positional client's types read and write as they would with serde's derives.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::awkward::{move_, search_issues_9796 as search};

#[derive(Serialize, Deserialize)]
enum Mode {
    #[serde(rename = "rail")]
    Rail,
}

#[derive(Serialize, Deserialize)]
struct ByRail {
    mode: Mode,
    #[serde(skip_serializing_if = "Option::is_none")]
    class: Option<i64>,
}

#[derive(Serialize, Deserialize)]
struct Page {
    next: Option<i64>,
}

#[derive(Serialize, Deserialize)]
enum Reaction {
    #[serde(rename = "+1")]
    Plus1,
    #[serde(rename = "-1")]
    Minus1,
}

/// What `text` is written back as, or the error up to its list of what was expected.
fn round_trip<T: Serialize + DeserializeOwned>(text: &str) -> Result<String, String> {
    let read = serde_json::from_str::<T>(text).map_err(|error| error.to_string());
    let read = read.map_err(|error| error.split(", expected").next().unwrap().to_owned());
    read.map(|value| serde_json::to_string(&value).unwrap())
}

#[test]
fn a_struct_agrees_with_the_derives() {
    #[rustfmt::skip]
    let texts = [
        r#"{"class": 2, "mode": "rail", "next": 5, "other": [{}]}"#, r#"{"mode": "rail", "class": null}"#,
        r#"{"mode": "rail", "mode": "rail", "next": null, "next": null}"#, r#"{"mode": null, "next": "n"}"#,
        r#"{"m\u006fde": "rail"}"#, "{}", r#"["rail", 1]"#, r#"["rail"]"#, "[]", "null", "7",
    ];
    for text in texts {
        assert_eq!(
            round_trip::<move_::ByRail>(text),
            round_trip::<ByRail>(text),
            "{text}"
        );
        assert_eq!(
            round_trip::<search::Page>(text),
            round_trip::<Page>(text),
            "{text}"
        );
    }
}

#[test]
fn an_enum_agrees_with_the_derives() {
    for text in [
        r#""+1""#,
        r#""-1""#,
        r#""Plus1""#,
        r#"{"-1": null}"#,
        r#"{"-1": 1}"#,
        "0",
        "null",
    ] {
        assert_eq!(
            round_trip::<search::Reaction>(text),
            round_trip::<Reaction>(text),
            "{text}"
        );
    }
}

#[test]
fn null_is_not_absence_where_any_value_may_stand() {
    let arguments: move_::Arguments = serde_json::from_str(r#"{"remote": null}"#).unwrap();
    assert_eq!(
        (arguments.remote, arguments.invalid),
        (Some(Value::Null), None)
    );
}
