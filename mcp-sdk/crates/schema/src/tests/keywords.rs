use super::*;

/// A schema, a value that it accepts and one that it refuses, on each line.
const CASES: &str = r##"
{"type":"integer"} 1.0 1.5
{"type":["string","null"]} null 1
{"enum":[1,{"a":[1],"b":2}]} {"b":2.0,"a":[1]} "1"
{"const":9007199254740993} 9007199254740993 9007199254740992
{"minimum":1.5} 2 1
{"maximum":18446744073709551614} 18446744073709551614 18446744073709551615
{"exclusiveMinimum":1} 1.1 1
{"exclusiveMaximum":1} "text" 1.0
{"multipleOf":0.01} 0.07 0.075
{"multipleOf":3} -9 10
{"minLength":2} "ab" "🦀"
{"pattern":"b+"} "abc" "ac"
{"format":"date"} "2024-02-29" "2023-02-29"
{"format":"date-time"} "2024-01-01T23:59:60.5+01:00" "2024-01-01T10:00:00"
{"format":"uri"} "urn:a" "/a"
{"format":"uuid"} "00000000-0000-0000-0000-00000000000a" "0"
{"format":"unknown","type":"string"} "" 1
{"prefixItems":[{"type":"string"}],"items":{"type":"null"}} ["",null] ["",""]
{"items":[{"type":"string"}],"additionalItems":false} [""] ["",""]
{"uniqueItems":true} [1,"1",[1],true] [{"a":1,"b":2},{"b":2,"a":1.0}]
{"contains":{"const":1}} [0,1] [0]
{"contains":{"const":1},"minContains":0,"maxContains":1} [] [1,1]
{"maxItems":1} [1] [1,2]
{"patternProperties":{"^a":{"type":"null"}},"additionalProperties":{"type":"string"}} {"ab":null,"b":""} {"ab":""}
{"propertyNames":{"maxLength":1}} {"a":1} {"a":1,"bb":1}
{"minProperties":1} {"a":1} {}
{"properties":{"a":false}} {} {"a":1}
{"dependentRequired":{"a":["b"]}} {"b":1} {"a":1}
{"dependentSchemas":{"a":{"required":["b"]}}} {"a":1,"b":1} {"a":1}
{"dependencies":{"a":["b"],"b":{"maxProperties":1}}} {"b":1} {"a":1,"b":1}
{"allOf":[{"minimum":1},{"maximum":2}]} 2 3
{"anyOf":[{"minimum":5},{"maximum":1}]} 0 3
{"oneOf":[{"minimum":1},{"maximum":2}]} 3 2
{"not":{"type":"string"}} 1 ""
{"if":{"minimum":5},"then":{"multipleOf":2},"else":{"const":1}} 6 2
{"anyOf":[{"properties":{"a":{"const":1}}},{"properties":{"b":true}}],"unevaluatedProperties":false} {"a":1,"b":1} {"a":2,"b":1}
{"if":{"required":["a"],"properties":{"a":true}},"then":{"properties":{"b":true}},"unevaluatedProperties":false} {"a":1,"b":1} {"b":1}
{"allOf":[{"prefixItems":[true]}],"contains":{"const":2},"unevaluatedItems":false} [1,2] [1,2,3]
{"type":"array","items":{"$ref":"#"}} [[[]]] [[1]]
{"$ref":"#/$defs/a~1b%20c","maximum":1,"$defs":{"a/b c":{"minimum":1}}} 1 2
{"$ref":"#name","$defs":{"a":{"$anchor":"name","type":"null"}}} null 1
{"$id":"urn:own","items":{"$ref":"urn:own#/$defs/a"},"$defs":{"a":{"type":"null"}}} [null] [1]
{"$id":"urn:own","type":"array","items":{"$ref":"urn:own"},"maxItems":1} [[]] [[[],[]]]
{"$schema":"http://json-schema.org/draft-07/schema#","items":{"$ref":"#/definitions/a","maximum":1},"definitions":{"a":{"minimum":1}}} [2] [0]
"##;

pub(super) fn cases() -> impl Iterator<Item = Vec<Value>> {
    CASES.trim().lines().map(|line| {
        serde_json::Deserializer::from_str(line)
            .into_iter()
            .map(Result::unwrap)
            .collect()
    })
}

#[test]
fn each_keyword_accepts_and_rejects_with_a_reason() {
    for case in cases() {
        assert!(
            accepts(&case[0], &case[1]) && !accepts(&case[0], &case[2]),
            "{case:?}"
        );
        let mut error = ArgumentError::default();
        check::report_errors(
            &compile(&case[0], Origin::Document).unwrap(),
            JsonDocument::new(&case[2].to_string()).unwrap().root(),
            &mut error,
        );
        assert!(!error.is_empty(), "{case:?}");
    }
}

#[test]
fn the_output_flavour_changes_no_result() {
    for case in cases().filter(|case| case[0].get("$schema").is_none()) {
        let portable = Portable::output()
            .apply(into_object(case[0].clone()))
            .into();
        assert!(
            accepts(&portable, &case[1]) && !accepts(&portable, &case[2]),
            "{portable}"
        );
    }
}

#[test]
fn what_cannot_be_enforced_is_rejected_up_front() {
    for (schema, cause) in [
        (
            json!({"properties": {"a": {"$ref": "other.json#/a"}}}),
            "`#/properties/a` cannot be enforced: `$ref` \"other.json#/a\" names another",
        ),
        (json!({"$ref": "#/$defs/none"}), "names nothing"),
        (json!({"anyOf": [{"$ref": "#"}]}), "references loop"),
        (json!({"pattern": "(?=a)"}), "look-around"),
        (json!({"patternProperties": {"(": {}}}), "the pattern"),
        (
            json!({"$schema": "http://json-schema.org/draft-04/schema#"}),
            "dialect",
        ),
        (
            json!({"$dynamicRef": "#a"}),
            "`$dynamicRef` is not supported",
        ),
        (
            json!({"items": {"$id": "urn:a", "items": {"$ref": "#"}}}),
            "nested `$id`",
        ),
        (
            json!({"exclusiveMinimum": true}),
            "`exclusiveMinimum` cannot be true",
        ),
        (json!({"type": "text"}), "`type` cannot be"),
        (
            json!({"properties": {"a": "string"}}),
            "an object or a boolean",
        ),
        (json!({"type": "array"}), "accepts none"),
    ] {
        let error = Input::from_schema(into_object(schema))
            .unwrap_err()
            .to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_pattern_that_cannot_be_enforced_passes_unchecked_on_request() {
    let field = json!({"type": "string", "pattern": "^(?!a)", "x-unchecked-patterns": true});
    assert!(accepts(&field, &json!("a")) && !accepts(&field, &json!(1)));
    let mut schema = json!({
        "properties": {"a": {"pattern": "(.)\\1"}, "b": {"pattern": "^b"}},
        "patternProperties": {"^(?=c)": {"type": "null"}},
        "additionalProperties": false,
    });
    let error = Input::from_schema(into_object(schema.clone())).unwrap_err();
    assert!(error.to_string().contains("x-unchecked-patterns"));
    schema["x-unchecked-patterns"] = true.into();
    assert!(accepts(&schema, &json!({"a": "xy", "c": 1})));
    assert!(!accepts(&schema, &json!({"b": "a"})));
}

#[test]
fn the_fast_path_accepts_common_shapes() {
    #[derive(JsonSchema)]
    enum Source {
        File(String),
        Range { from: i16 },
        Nothing,
    }
    #[derive(JsonSchema)]
    #[serde(untagged)]
    enum Filter {
        All { all: Vec<Filter> },
        Not { not: Box<Filter> },
        Word(String),
    }
    #[derive(JsonSchema)]
    struct Usual {
        #[schemars(length(min = 2, max = 4), regex(pattern = "^[a-zé]+$"))]
        a_long_name: String,
        #[schemars(range(min = 0.5, max = 2))]
        ratio: f64,
        id: u64,
        orders: Vec<Option<Order>>,
        tags: std::collections::BTreeSet<String>,
        map: std::collections::BTreeMap<String, Value>,
        rest: Option<(Vec<Source>, Filter, bool)>,
        #[serde(flatten)]
        shape: Shape,
    }
    let exact = type_schema::generate_document(Usual::json_schema, Default::default());
    let graph = compile(&exact.into(), Origin::Type).unwrap();
    let call = json!({
        "a_long_name": "éé", "ratio": 1.5, "id": u64::MAX, "orders": ["asc", "any", null],
        "tags": ["a", "b"], "map": {"k": [{"\n": 1}]}, "kind": "group", "left": {"kind": "empty"},
        "rest": [["Nothing", {"Range": {"from": -1}}], {"not": {"all": ["a"]}}, true],
    });
    let plan = validate::plan::Plan::new(&graph);
    for json in [call.to_string(), format!("{call:#}")] {
        assert!(validate::fast_path::is_valid_as_is(&graph, &plan, &json));
    }
}

#[test]
fn a_schema_that_doubles_at_each_level_is_checked_at_once() {
    for combinator in ["allOf", "anyOf", "oneOf"] {
        let level = |n: usize| {
            (
                n.to_string(),
                json!({combinator: vec![json!({"$ref": format!("#/$defs/{}", n + 1)}); 2]}),
            )
        };
        let mut definitions: JsonObject = (0..30).map(level).collect();
        definitions.insert("30".into(), json!({"minimum": 1, "required": ["a"]}));
        let schema = json!({"additionalProperties": {"$ref": "#/$defs/0"}, "$defs": definitions});
        let input = Input::from_schema(into_object(schema)).unwrap();
        assert_eq!(
            input
                .decode::<Value>(r#"{"a":1,"b":{"a":1}}"#, DecodeOptions::FORM)
                .is_ok(),
            combinator != "oneOf"
        );
        assert!(
            input
                .decode::<Value>(r#"{"a":0,"b":{}}"#, DecodeOptions::FORM)
                .is_err()
        );
    }
}

#[test]
fn the_deepest_value_that_parses_is_coerced_and_explained() {
    let deep = |radius| {
        let opening = r#"{"kind":"group","left":{"kind":"empty"},"right":"#.repeat(120);
        format!(
            r#"{opening}{{"kind":"circle","radius":{radius}}}{}"#,
            "}".repeat(120)
        )
    };
    assert!(
        input::<Shape>()
            .decode::<Shape>(&deep(r#""1""#), DecodeOptions::FORM)
            .is_ok()
    );
    assert!(
        input::<Shape>()
            .decode::<Shape>(&deep("-1"), DecodeOptions::FORM)
            .unwrap_err()
            .to_string()
            .ends_with("got -1")
    );
}

#[test]
fn running_out_of_depth_is_a_rejection_also_under_not() {
    let chain = (0..20).fold(
        json!({"additionalProperties": {"$ref": "#/$defs/a"}}),
        |inner, _| json!({"allOf": [inner]}),
    );
    let input = Input::from_schema(into_object(
        json!({"not": {"$ref": "#/$defs/a"}, "$defs": {"a": chain}}),
    ))
    .unwrap();
    let deep = (0..100).fold(json!({}), |inner, _| json!({"a": inner}));
    assert!(
        input
            .decode::<Value>(&deep.to_string(), DecodeOptions::FORM)
            .unwrap_err()
            .to_string()
            .contains("too deeply")
    );
}

#[test]
fn a_long_list_is_checked_for_duplicates_without_comparing_pairs() {
    assert!(accepts(
        &json!({"uniqueItems": true}),
        &(0..50_000).collect()
    ));
}
