use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt::Debug;

use super::*;

fn one<T: DeserializeOwned + JsonSchema>(raw: &str) -> Result<T, String> {
    decode::<One<T>>(&format!(r#"{{"x":{raw}}}"#)).map(|one| one.x)
}

#[track_caller]
fn assert_rejected<T: Debug>(result: Result<T, String>, message: &str) {
    assert_eq!(result.unwrap_err(), message);
}

#[derive(Debug, Default, Deserialize, JsonSchema, PartialEq)]
struct Paging {
    #[serde(default)]
    page: u32,
    page_size: Option<u32>,
}

#[test]
fn quoted_scalars_are_read_by_the_schema() {
    assert_eq!(one::<u32>(r#""7""#), Ok(7));
    assert_eq!(one::<Option<i8>>(r#"" -7 ""#), Ok(Some(-7)));
    assert_eq!(one::<u64>(r#""18446744073709551615""#), Ok(u64::MAX));
    assert_eq!(one::<f64>(r#""4.5""#), Ok(4.5));
    assert_eq!(
        one::<Vec<bool>>(r#"["true","False"]"#),
        Ok(vec![true, false])
    );
    assert_eq!(one::<(u8, String)>(r#"["7","007"]"#), Ok((7, "007".into())));
    assert_eq!(one::<BTreeMap<u8, u8>>(r#"{"1":"2"}"#), Ok([(1, 2)].into()));
    assert_eq!(one::<Vec<u8>>(r#"[7.0,1e2,"7.0"]"#), Ok(vec![7, 100, 7]));
}

#[test]
fn nothing_is_coerced_that_has_two_readings_or_would_lose_something() {
    #[derive(Debug, Deserialize, JsonSchema, PartialEq)]
    #[serde(untagged)]
    enum Id {
        Number(u32),
        Text(String),
    }
    assert_eq!(
        one::<(Id, Value, u8)>(r#"["7","[1]","7"]"#),
        Ok((Id::Text("7".into()), json!("[1]"), 7))
    );
    assert_rejected(
        one::<u32>(r#""007""#),
        r#"`x`: expected an integer, got "007""#,
    );
    assert_rejected(one::<u32>(r#""""#), r#"`x`: expected an integer, got """#);
    assert_rejected(one::<bool>("1"), "`x`: expected a boolean, got 1");
    assert_rejected(one::<String>("7"), "`x`: expected a string, got 7");
    assert_rejected(
        one::<Vec<u8>>(r#""7""#),
        r#"`x`: expected an array, got "7""#,
    );
    assert!(one::<u64>("9007199254740993.0").is_err());
}

#[test]
fn quoted_structures_are_parsed_once_and_then_validated() {
    assert_eq!(one::<Vec<u32>>(r#""[1,2]""#), Ok(vec![1, 2]));
    assert_eq!(
        one::<Option<One<u8>>>(r#""{\"x\":1}""#),
        Ok(Some(One { x: 1 }))
    );
    assert_eq!(decode(r#""{\"x\":1}""#), Ok(One { x: 1 }));
    assert_rejected(
        one::<Vec<u32>>(r#""[1,-2]""#),
        "`x[1]`: expected at least 0, got -2",
    );
    assert!(one::<Vec<u32>>(r#""\"[1]\"""#).is_err());
    assert!(one::<Vec<Vec<u32>>>(r#""[\"[1]\"]""#).is_err());
}

#[test]
fn an_error_has_the_path_what_was_expected_and_the_actual_value() {
    assert_rejected(one::<u32>("4.5"), "`x`: expected an integer, got 4.5");
    assert_rejected(
        one::<u32>("4294967296"),
        "`x`: expected at most 4294967295, got 4294967296",
    );
    assert_rejected(
        one::<Vec<One<Option<Order>>>>(r#"[{"x":"up"}]"#),
        r#"`x[0].x`: expected "any", "asc" or "desc", got "up""#,
    );
    assert_rejected(
        one::<BTreeMap<String, u8>>(r#"{"a b":[],"c":{}}"#),
        "`x[\"a b\"]`: expected an integer, got []\n`x.c`: expected an integer, got {}",
    );
    assert_rejected(
        decode::<One<u8>>("{}"),
        "`x`: required but missing; expected an integer",
    );
    assert_rejected(
        decode::<One<u8>>("[1]"),
        "the arguments: expected an object, got [1]",
    );
}

#[test]
fn a_rejection_by_the_type_itself_has_a_path_too() {
    assert_rejected(
        one::<Vec<std::net::SocketAddr>>("[\n\"127.0.0.1:1\",\n\"nope\"]"),
        "`x[1]`: invalid socket address syntax",
    );
}

#[test]
fn errors_are_short_whatever_came() {
    let long = "é".repeat(100_000);
    assert!(
        one::<Vec<u8>>(&json!(vec![&long; 20]).to_string())
            .unwrap_err()
            .len()
            < 1000
    );
    assert!(
        one::<BTreeMap<String, u8>>(&json!({&long: &long}).to_string())
            .unwrap_err()
            .len()
            < 1000
    );
}

#[test]
fn null_for_an_optional_or_defaulted_argument_is_absent() {
    assert_eq!(decode("{}"), Ok(Paging::default()));
    assert_eq!(
        decode(r#"{"page":null,"page_size":null}"#),
        Ok(Paging::default())
    );
    assert_eq!(one(r#"[{"page":null}]"#), Ok(vec![Paging::default()]));
    assert_rejected(one::<u8>("null"), "`x`: expected an integer, got null");
}

#[test]
fn an_empty_string_is_absent_where_it_is_optional_and_no_text_is_taken() {
    #[derive(Debug, Default, Deserialize, JsonSchema, PartialEq)]
    struct Form {
        urgent: Option<bool>,
        #[serde(default)]
        ids: Vec<u8>,
        order: Option<Order>,
        paging: Option<Paging>,
        note: Option<String>,
        #[schemars(length(min = 1))]
        title: Option<String>,
    }
    let blank = r#"{"urgent":"","ids":"","order":"","paging":"","note":""}"#;
    let note = Some(String::new());
    assert_eq!(
        decode(blank),
        Ok(Form {
            note,
            ..Form::default()
        })
    );
    assert_eq!(
        one(r#"[{"page":"","page_size":""}]"#),
        Ok(vec![Paging::default()])
    );
    assert!(decode::<Form>(r#"{"title":""}"#).is_err());
    assert!(decode::<Form>(r#"{"ids":[""]}"#).is_err());
    assert!(
        input::<Form>()
            .decode::<Form>(r#"{"urgent":""}"#, STRICT)
            .is_err()
    );
}

#[test]
fn an_empty_list_is_an_empty_object_where_no_list_is_taken() {
    for options in [DecodeOptions::TOOL, STRICT] {
        let decoded = input::<Paging>().decode::<Paging>("[ ]", options);
        assert_eq!(decoded.unwrap(), Paging::default());
    }
    assert_rejected(
        decode::<One<u8>>("[]"),
        "`x`: required but missing; expected an integer",
    );
    assert_eq!(one::<BTreeMap<String, u8>>("[]"), Ok(BTreeMap::new()));
    assert_eq!(one::<(Value, u8)>(r#"[[],"1"]"#), Ok((json!([]), 1)));
}

#[test]
fn coercion_keeps_the_digits_of_other_numbers_and_reads_half_an_emoji() {
    let wide = one::<(u128, u8)>(r#"[18446744073709551617,"1"]"#);
    assert_eq!(wide, Ok((18446744073709551617, 1)));
    let cut = one::<Vec<String>>(r#""[\"cut \\ud83d\"]""#);
    assert_eq!(cut, Ok(vec!["cut \u{fffd}".into()]));
}

#[test]
fn a_misspelled_name_gets_a_suggestion_at_any_depth() {
    #[derive(Debug, Deserialize, JsonSchema)]
    struct Flat {
        #[serde(flatten)]
        paging: Paging,
    }
    let suggestion = |path| {
        format!("`{path}`: unknown key; did you mean `page_size`? Expected `page` or `page_size`")
    };
    for name in [
        "pageSize",
        "PAGE-SIZE",
        "pagesize",
        "page_sizes",
        "page_szie",
        "page_sise",
    ] {
        assert_rejected(
            decode::<Paging>(&json!({name: 5}).to_string()),
            &suggestion(name),
        );
    }
    assert_rejected(
        decode::<Paging>(r#"{"page\u0053ize" : 5}"#),
        &suggestion("pageSize"),
    );
    assert_rejected(decode::<Flat>(r#"{"pageSize":5}"#), &suggestion("pageSize"));
    assert_rejected(
        one::<Vec<Paging>>(r#"[{"pageSize":5}]"#),
        &suggestion("x[0].pageSize"),
    );
    assert_rejected(
        decode::<Shape>(r#"{"kind":"circle","radius":1,"lineWidth":2}"#),
        "`lineWidth`: unknown key; did you mean `line_width`? Expected `kind`, `line_width` or `radius`",
    );
    assert!(
        decode::<One<u8>>(r#"{"X":1}"#)
            .unwrap_err()
            .contains("did you mean `x`?")
    );
}

#[test]
fn allowed_unknown_keys_are_ignored_unless_the_type_denies_them() {
    #[derive(Debug, Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields)]
    struct Closed {
        a: Option<u8>,
    }
    assert_eq!(
        decode(r#"{"toolCallId":"a","wage":1,"_meta":{"pageSize":1}}"#),
        Ok(Paging::default())
    );
    assert_eq!(
        decode(r#"{"pageSize":1,"page_size":2}"#),
        Ok(Paging {
            page: 0,
            page_size: Some(2)
        })
    );
    assert_rejected(
        decode::<Closed>(r#"{"b":1}"#),
        "`b`: unknown key; expected `a`",
    );
}

#[test]
fn an_alias_is_not_a_misspelling_and_bypasses_no_constraint() {
    #[derive(Debug, Deserialize, JsonSchema, PartialEq)]
    struct Aliased {
        #[serde(alias = "pageSize", alias = "n")]
        #[schemars(range(max = 9))]
        page_size: Option<u32>,
    }
    assert_eq!(
        decode(r#"{"pageSize":5}"#),
        Ok(Aliased { page_size: Some(5) })
    );
    assert_rejected(
        one::<Vec<Aliased>>(r#"[{"n":50}]"#),
        "`x[0].page_size`: expected at most 9, got 50",
    );
}

#[test]
fn declared_constraints_are_enforced() {
    #[derive(Debug, Deserialize, JsonSchema)]
    struct Ranged(#[schemars(range(min = 1, max = 5))] u8);
    #[derive(Debug, Deserialize, JsonSchema)]
    struct Short(#[schemars(length(max = 2))] String);
    #[derive(Debug, Deserialize, JsonSchema)]
    struct Code(#[schemars(regex(pattern = "^[A-Z]+$"))] String);
    #[derive(Debug, Deserialize, JsonSchema)]
    struct Few(#[schemars(length(min = 1))] Vec<u8>);
    #[derive(Debug, Deserialize, JsonSchema)]
    struct Email(#[schemars(email)] String);
    #[derive(Debug, Deserialize, JsonSchema)]
    struct Listed {
        #[schemars(extend("enum" = ["a"]))]
        y: String,
    }
    assert_rejected(
        one::<Option<Ranged>>(r#""6""#),
        "`x`: expected at most 5, got 6",
    );
    assert_rejected(
        one::<Vec<Ranged>>("[1,0]"),
        "`x[1]`: expected at least 1, got 0",
    );
    assert_rejected(
        one::<Short>(r#""abc""#),
        r#"`x`: expected at most 2 characters, got 3: "abc""#,
    );
    assert_rejected(
        one::<Code>(r#""a""#),
        r#"`x`: expected a string that matches `^[A-Z]+$`, got "a""#,
    );
    assert_rejected(one::<Few>("[]"), "`x`: expected at least 1 item, got 0");
    assert_rejected(
        one::<Email>(r#""a""#),
        r#"`x`: expected an email address, got "a""#,
    );
    assert_rejected(
        decode::<Listed>(r#"{"y":"b"}"#),
        r#"`y`: expected "a", got "b""#,
    );
    assert!(one::<Short>(r#""🦀🦀""#).is_ok());
}

#[test]
fn a_union_is_checked_and_coerced_by_its_exact_branch() {
    assert_eq!(
        decode(r#"{"kind":"circle","radius":"2","text":"7"}"#),
        Ok(Shape::Circle {
            radius: 2,
            line_width: None
        })
    );
    assert_eq!(
        decode(r#"{"kind":"nested","x":"2"}"#),
        Ok(Shape::Nested(One { x: 2 }))
    );
    assert_rejected(
        decode::<Shape>(r#"{"kind":"label"}"#),
        "`text`: required but missing; expected a string",
    );
    assert_rejected(
        one::<Option<Shape>>(r#"{"kind":"star"}"#),
        r#"`x.kind`: expected "circle", "label", "group", "nested" or "empty", got "star""#,
    );
}

#[test]
fn strict_mode_coerces_nothing() {
    let strict = |raw| {
        input::<Paging>()
            .decode::<Paging>(raw, STRICT)
            .map_err(|error| error.to_string())
    };
    assert_rejected(
        strict(r#"{"page":"7"}"#),
        r#"`page`: expected an integer, got "7""#,
    );
    assert_rejected(
        strict(r#"{"page":null}"#),
        "`page`: expected an integer, got null",
    );
    assert_eq!(strict(r#"{"page":7.0}"#).unwrap().page, 7);
}

#[test]
fn a_valid_call_is_deserialized_once() {
    thread_local!(static CALLS: Cell<u32> = const { Cell::new(0) });
    struct Counted;
    impl<'de> Deserialize<'de> for Counted {
        fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
            CALLS.set(CALLS.get() + 1);
            Plain::deserialize(from).map(|_| Self)
        }
    }
    #[derive(Deserialize, JsonSchema)]
    #[serde(untagged)]
    enum Loose {
        Order(Order),
        Text(String),
        Paging(Paging),
    }
    #[derive(Deserialize, JsonSchema)]
    enum Source {
        File(String),
        Range { from: i16, to: Option<u64> },
        Nothing,
    }
    #[derive(Deserialize, JsonSchema)]
    struct Plain {
        n: u8,
        #[serde(flatten)]
        shape: Shape,
        tuple: Option<(f32, Option<Order>, bool, ())>,
        lists: Option<(Vec<Paging>, Vec<Loose>, Vec<Source>)>,
        map: Option<BTreeMap<String, Value>>,
    }
    let input = input::<Plain>();
    let call = r#"{"n":0,"kind":"empty","lists":[[{"page":1}],[],["Nothing"]]}"#;
    assert!(input.decode::<Counted>(call, DecodeOptions::TOOL).is_ok());
    assert_eq!(CALLS.get(), 1);
}

#[test]
fn a_tool_made_at_run_time_is_coerced_and_validated() {
    let schema = into_object(
        json!({"type": "object", "properties": {"n": {"type": ["integer", "null"], "maximum": 9}}}),
    );
    let input = Input::from_schema(schema.clone()).unwrap();
    assert_eq!(input.published_schema(), &schema);
    assert_eq!(
        input
            .decode::<Value>(r#"{"n":"7","more":"7"}"#, DecodeOptions::FORM)
            .unwrap(),
        json!({"n": 7, "more": "7"})
    );
    assert!(
        input
            .decode::<JsonObject>(r#"{"n":10}"#, DecodeOptions::FORM)
            .is_err()
    );
}
