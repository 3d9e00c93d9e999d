//! Arguments that serde alone would drop, or deliver to the wrong variant.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use super::*;

#[derive(Debug, Deserialize, JsonSchema, PartialEq)]
struct Page {
    offset: u32,
    limit: u32,
    proxy: Option<SocketAddr>,
}

#[test]
fn a_flattened_option_is_complete_or_absent() {
    let decode_page =
        |raw| decode_tool::<Flat<Option<Page>>>(raw).map(|flat| flat.inner.map(|page| page.limit));
    assert_eq!(decode_page(r#"{"query":""}"#), Ok(None));
    assert_eq!(
        decode_page(r#"{"query":"","offset":0,"limit":"5"}"#),
        Ok(Some(5))
    );
    assert_eq!(
        decode_page(r#"{"query":"","limit":5}"#).unwrap_err(),
        "`limit`: requires `offset`, which is missing"
    );
    let error = decode_page(r#"{"query":"","offset":0,"limit":5,"proxy":"x"}"#).unwrap_err();
    assert!(error.contains("invalid socket address"), "{error}");
}

#[test]
fn a_discarded_key_is_located_among_many_rows() {
    let rows = [
        json!({"query": ""}),
        json!({"query": "", "offset": 1, "limit": 2}),
    ];
    let mut rows = Vec::from_iter(rows.into_iter().cycle().take(500));
    let decode_rows = |rows: &[Value]| {
        decode_tool::<One<Vec<Flat<Option<Page>>>>>(&json!({"x": rows}).to_string()).err()
    };
    assert_eq!(decode_rows(&rows), None);
    rows[401] = json!({"query": "", "limit": 2});
    assert_eq!(
        decode_rows(&rows).unwrap(),
        "`x[401].limit`: requires `offset`, which is missing"
    );
}

#[test]
fn a_flattened_optional_enum_is_valid_or_absent() {
    let decode_shape = |raw| decode_tool::<Flat<Option<Shape>>>(raw).map(|flat| flat.inner);
    assert_eq!(decode_shape(r#"{"query":""}"#), Ok(None));
    assert_eq!(
        decode_shape(r#"{"query":"","kind":"empty"}"#),
        Ok(Some(Shape::Empty))
    );
    assert!(decode_shape(r#"{"query":"","kind":"circle"}"#).is_err());
    assert!(decode_shape(r#"{"query":"","radius":1}"#).is_err());
}

#[test]
fn an_untagged_enum_falls_through_only_where_the_type_rejects_the_value() {
    #[derive(Debug, Deserialize, JsonSchema, PartialEq)]
    #[serde(untagged)]
    enum Id {
        Uuid(uuid::Uuid),
        Name(String),
        Small(u8),
        Large(u64),
    }
    #[derive(Debug, Deserialize, JsonSchema, PartialEq)]
    #[serde(untagged)]
    enum Contact {
        Email(#[schemars(email)] String),
        Name(String),
    }
    let ids = decode_tool::<Flat<One<Vec<Id>>>>(r#"{"query":"","x":["ada",300,3]}"#).unwrap();
    assert_eq!(
        ids.inner.x,
        [Id::Name("ada".into()), Id::Large(300), Id::Small(3)]
    );
    assert_eq!(
        decode_tool::<One<Contact>>(r#"{"x":"ada"}"#).unwrap_err(),
        r#"`x`: expected an email address, got "ada""#
    );
}

#[test]
fn an_earlier_variant_cannot_drop_the_keys_of_a_later_one() {
    #[derive(Debug, Deserialize, JsonSchema, PartialEq)]
    #[serde(untagged)]
    enum Filter {
        All { limit: Option<u8> },
        Named { name: String },
    }
    let error = decode_tool::<One<Filter>>(r#"{"x":{"name":"a"}}"#).unwrap_err();
    assert!(
        error.starts_with("`x.name`: belongs to a variant"),
        "{error}"
    );
}

#[test]
fn alternative_constraints_on_one_type_are_not_an_untagged_enum() {
    #[derive(Debug, Deserialize, JsonSchema)]
    struct Port(#[schemars(extend("anyOf" = [{"maximum": 80}, {"minimum": 8000}]))] u16);
    assert!(decode_tool::<One<Vec<Port>>>(r#"{"x":[80,8080]}"#).is_ok());
    assert!(decode_tool::<One<Port>>(r#"{"x":100}"#).is_err());
}

#[test]
fn integer_map_keys_are_parsed_where_serde_buffers() {
    type Names = BTreeMap<i32, String>;
    let expected = Names::from([(-3, "a".into())]);
    let nested = decode_tool::<Flat<One<Names>>>(r#"{"query":"","x":{"-3":"a"}}"#);
    assert_eq!(nested.unwrap().inner.x, expected);
    let flattened = decode_tool::<Flat<Names>>(r#"{"query":"","-3":"a"}"#);
    assert_eq!(flattened.unwrap().inner, expected);
}

#[test]
fn an_empty_struct_is_closed_and_a_free_form_object_is_not() {
    #[derive(Deserialize, JsonSchema)]
    struct Empty {}
    #[derive(Deserialize, JsonSchema)]
    struct Free(#[schemars(schema_with = "any_object")] JsonObject);
    fn any_object(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "object"})
    }
    let raw = r#"{"x":{"a":1}}"#;
    assert_eq!(
        decode_tool::<One<Empty>>(raw).err().unwrap(),
        "`x.a`: unknown key; omit it"
    );
    assert_eq!(decode_tool::<One<Free>>(raw).unwrap().x.0["a"], 1);
    assert_eq!(
        published::<One<Free>>()["properties"]["x"],
        json!({"type": "object"})
    );
}

#[test]
fn a_number_is_an_integer_only_if_no_digit_is_lost() {
    let decode_integer = |text: &str| {
        decode_tool::<One<i64>>(&format!(r#"{{"x":{text}}}"#))
            .map(|one| one.x)
            .ok()
    };
    assert_eq!(
        ["7.0", "1.5e1", "100e-2", "-0.0"].map(decode_integer),
        [7, 15, 1, 0].map(Some)
    );
    assert_eq!(
        ["7.0000000000000000001", "1e-400", "1e16"].map(decode_integer),
        [None; 3]
    );

    #[derive(Deserialize, JsonSchema)]
    struct Wide(#[schemars(range(max = 18446744073709551615u64))] u128);
    assert!(decode_tool::<One<Wide>>(r#"{"x":18446744073709551616}"#).is_err());
}
