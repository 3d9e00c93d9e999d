//! Schemas that are stricter than their types' `Deserialize`.

use std::collections::BTreeMap;

use super::*;

#[test]
fn an_option_that_is_declared_required_is_required_at_any_depth() {
    #[derive(Deserialize, JsonSchema)]
    struct Required {
        #[schemars(required)]
        n: Option<u8>,
    }
    #[derive(Deserialize, JsonSchema)]
    #[serde(tag = "t")]
    enum Tagged {
        Other { next: Box<Tagged> },
        Last(Required),
    }
    let missing = |path: &str| format!("`{path}`: required but missing; expected an integer");
    assert_rejected::<Required>("{}", &missing("n"));
    assert_rejected::<Required>(r#"{"n":null}"#, "`n`: expected an integer, got null");
    assert_rejected::<Flat<Required>>(r#"{"query":""}"#, &missing("n"));
    assert_rejected::<One<Option<Vec<Required>>>>(r#"{"x":[{}]}"#, &missing("x[0].n"));
    assert_rejected::<One<(u8, Required)>>(r#"{"x":[1,{}]}"#, &missing("x[1].n"));
    assert_rejected::<One<BTreeMap<String, Required>>>(r#"{"x":{"k":{}}}"#, &missing("x.k.n"));
    assert_rejected::<Tagged>(r#"{"t":"Last"}"#, &missing("n"));
    assert_eq!(decode::<Required>(r#"{"n":"1"}"#).unwrap().n, Some(1));
}

#[test]
fn values_that_a_named_type_lists_by_hand_are_enforced() {
    #[derive(Deserialize, JsonSchema)]
    #[schemars(extend("enum" = ["red", "green"]))]
    struct Colour(String);
    #[derive(Deserialize, JsonSchema)]
    #[schemars(extend("enum" = [0, 90]))]
    struct Angle(u16);
    assert_rejected::<One<Colour>>(
        r#"{"x":"blue"}"#,
        r#"`x`: expected "red" or "green", got "blue""#,
    );
    assert_rejected::<One<Vec<Angle>>>(r#"{"x":[45]}"#, "`x[0]`: expected 0 or 90, got 45");
    assert!(decode::<One<Colour>>(r#"{"x":"green"}"#).is_ok());
}
