//! Names that a type takes and its schema does not show.

use std::collections::BTreeMap;

use super::*;
use mcp_protocol::header::Param;

#[derive(Deserialize, JsonSchema)]
struct Aliased {
    #[serde(alias = "pageSize", alias = "n")]
    #[schemars(range(max = 9))]
    page_size: Option<u32>,
    #[serde(alias = "from")]
    start: Option<u32>,
}

#[test]
fn an_alias_meets_its_constraint_wherever_its_struct_is() {
    #[derive(Deserialize, JsonSchema)]
    struct Open {
        #[serde(flatten)]
        known: Aliased,
        #[serde(flatten)]
        rest: BTreeMap<String, Value>,
    }
    #[derive(Deserialize, JsonSchema)]
    #[serde(untagged)]
    enum Either {
        Number(u8),
        Struct(Flat<Aliased>),
    }
    let too_large = |path: &str| format!("`{path}`: expected at most 9, got 50");
    for alias in ["n", "pageSize"] {
        let call = format!(r#"{{"a":1,"from":2,"{alias}":50,"query":"","z":[]}}"#);
        assert_rejected::<Flat<Aliased>>(&call, &too_large("page_size"));
        assert_rejected::<Open>(&call, &too_large("page_size"));
        assert_rejected::<Flat<One<Aliased>>>(
            &format!(r#"{{"query":"","x":{call}}}"#),
            &too_large("x.page_size"),
        );
        assert_rejected::<One<(u8, Aliased)>>(
            &format!(r#"{{"x":[1,{call}]}}"#),
            &too_large("x[1].page_size"),
        );
        assert_rejected::<One<Either>>(&format!(r#"{{"x":{call}}}"#), &too_large("x.page_size"));
        assert!(decode::<One<Either>>(&format!(r#"{{"x":{}}}"#, call.replace("50", "5"))).is_ok());
        assert_rejected::<Flat<Option<Aliased>>>(&call, &too_large("page_size"));

        let inner = decode::<Flat<Aliased>>(&call.replace("50", "5"))
            .unwrap()
            .inner;
        assert_eq!((inner.page_size, inner.start), (Some(5), Some(2)));
    }
}

#[test]
fn a_field_that_the_schema_hides_still_arrives() {
    #[derive(Deserialize, JsonSchema)]
    struct Hiding {
        #[schemars(range(max = 9))]
        n: Option<u32>,
        #[schemars(skip)]
        #[serde(alias = "verbose")]
        debug: Option<bool>,
    }
    for call in [r#"{"debug":true}"#, r#"{"verbose":true}"#] {
        assert_eq!(decode::<Hiding>(call).unwrap().debug, Some(true));
    }
}

#[test]
fn no_other_argument_hides_an_alias() {
    #[derive(Deserialize, JsonSchema)]
    enum Source {
        Range { from: u8 },
        Pair(u8, u8),
        Nothing,
    }
    #[derive(Deserialize, JsonSchema)]
    struct Odd {
        #[schemars(with = "Value")]
        a: Box<serde_json::value::RawValue>,
        b: BTreeMap<i32, (char, u128, ())>,
        c: Vec<Source>,
        d: BTreeMap<String, std::net::IpAddr>,
        z: Flat<Option<Aliased>>,
    }
    let call = r#"{"a":{"k":[1]},"b":{"-1":["é",340282366920938463463374607431768211455,null]},
        "c":[{"Range":{"from":1,"other":2}},{"Pair":[1,2]},"Nothing",{"Nothing":null}],
        "d":{"\n":"::1"},"z":{"query":"","n":50}}"#;
    let error = decode::<Odd>(call).err().unwrap();
    assert!(
        error.ends_with("`z.page_size`: expected at most 9, got 50"),
        "{error}"
    );
}

#[test]
fn a_field_under_two_names_cannot_hide_another_alias() {
    let call = r#"{"x":[{"query":"","start":1,"from":2},{"query":"","n":50}]}"#;
    assert_rejected::<One<Vec<Flat<Option<Aliased>>>>>(
        call,
        "the arguments: duplicate field `start`",
    );
}

#[test]
fn an_empty_value_under_one_name_lets_no_other_name_through() {
    for call in [
        r#"{"n":50,"page_size":""}"#,
        r#"{"n":"","pageSize":50}"#,
        r#"{"n":50,"pageSize":""}"#,
        r#"{"n":50,"page_size":null}"#,
    ] {
        assert!(decode::<Aliased>(call).is_err(), "{call}");
    }
}

#[test]
fn a_value_under_an_alias_is_coerced() {
    assert_eq!(
        decode::<Aliased>(r#"{"n":"5"}"#).unwrap().page_size,
        Some(5)
    );
    let flat = decode::<Flat<Aliased>>(r#"{"query":"7","n":"5"}"#).unwrap();
    assert_eq!(flat.inner.page_size, Some(5));
    assert_rejected::<Aliased>(r#"{"n":"50"}"#, "`page_size`: expected at most 9, got 50");
}

#[test]
fn each_row_is_checked_under_its_alias() {
    let mut rows = vec![
        json!({"n": null}),
        json!({"n": 1, "other": 1}),
        json!({"from": 1}),
    ];
    rows = rows.into_iter().cycle().take(3000).collect();
    assert!(decode::<One<Vec<Aliased>>>(&json!({"x": rows}).to_string()).is_ok());
    rows[2900] = json!({"n": 10});
    let message = "`x[2900].page_size`: expected at most 9, got 10";
    assert_rejected::<One<Vec<Aliased>>>(&json!({"x": rows}).to_string(), message);
}

#[test]
fn a_mirrored_argument_cannot_arrive_under_an_alias() {
    #[derive(Deserialize, JsonSchema)]
    struct Location {
        #[serde(alias = "zone")]
        region: Option<String>,
    }
    #[derive(Deserialize, JsonSchema)]
    struct Nested {
        #[serde(alias = "at")]
        place: Option<Location>,
    }
    fn mirrored<T: DeserializeOwned + JsonSchema>(path: &str, raw: &str) -> Result<(), String> {
        let param = Param::new(path.split('.').map(String::from).collect(), "Region").unwrap();
        let decoded = input::<T>().decode::<T>(
            raw,
            DecodeOptions {
                header_params: &[param],
                ..DecodeOptions::FORM
            },
        );
        decoded.map(drop).map_err(|error| error.to_string())
    }
    for outcome in [
        mirrored::<Location>("region", r#"{"zone":"eu"}"#),
        mirrored::<Flat<Option<Location>>>("region", r#"{"query":"","zone":"eu"}"#),
        mirrored::<Nested>("place.region", r#"{"at":{"region":"eu"}}"#),
        mirrored::<Nested>("place.region", r#"{"place":"{\"region\":\"eu\"}"}"#),
    ] {
        assert!(outcome.unwrap_err().contains("mirrored in a header"));
    }
    for raw in [
        r#"{"region":"eu"}"#,
        r#"{"other":"eu"}"#,
        r#"{"zone":null}"#,
        "{}",
    ] {
        assert_eq!(mirrored::<Location>("region", raw), Ok(()));
    }
}

#[test]
fn serde_json_s_own_keys_bypass_no_check() {
    let schema = json!({"properties": {"a": {"not": {"type": "integer"}}}});
    let input = Input::from_schema(into_object(schema)).unwrap();
    for key in ["$serde_json", r"\u0024serde_json"] {
        let call = format!(r#"{{"a":{{"{key}::private::RawValue":"5"}}}}"#);
        assert!(input.decode::<Value>(&call, DecodeOptions::FORM).is_err());
    }
}
