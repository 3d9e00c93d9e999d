use super::*;

#[derive(JsonSchema, Serialize)]
enum Colour {
    #[schemars(title = "Bright red")]
    Red,
    Blue,
}

#[derive(JsonSchema)]
enum Size {
    S,
    L,
}

fn legacy(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "string", "enum": ["a"], "enumNames": ["A"]})
}

#[derive(JsonSchema)]
struct Survey {
    /// Where to write.
    #[schemars(email)]
    email: String,
    #[serde(default)]
    age: u8,
    #[serde(default)]
    agreed: bool,
    #[serde(default)]
    size: Option<Size>,
    sizes: Option<std::collections::BTreeSet<Size>>,
    colour: Option<Colour>,
    colours: Option<Vec<Colour>>,
    #[schemars(schema_with = "legacy")]
    legacy: String,
}

#[test]
fn a_form_has_primitives_defaults_and_every_kind_of_choice() {
    let titled =
        json!([{"const": "Blue", "title": "Blue"}, {"const": "Red", "title": "Bright red"}]);
    assert_eq!(
        Value::from(derive_form(Survey::json_schema).unwrap()),
        json!({"type": "object", "required": ["email", "legacy"], "properties": {
            "email": {"type": "string", "format": "email", "description": "Where to write."},
            "age": {"type": "integer", "minimum": 0, "maximum": 255, "default": 0},
            "agreed": {"type": "boolean", "default": false},
            "size": {"type": "string", "enum": ["S", "L"]},
            "sizes": {"type": "array", "items": {"type": "string", "enum": ["S", "L"]}},
            "colour": {"type": "string", "oneOf": titled},
            "colours": {"type": "array", "items": {"anyOf": titled}},
            "legacy": {"type": "string", "enum": ["a"], "enumNames": ["A"]},
        }})
    );
}

#[test]
fn a_field_that_a_form_cannot_hold_is_named() {
    let fields: [Generate; 4] = [
        One::<One<u8>>::json_schema,
        One::<Vec<String>>::json_schema,
        One::<Value>::json_schema,
        One::<Shape>::json_schema,
    ];
    for generate in fields {
        assert!(
            derive_form(generate)
                .unwrap_err()
                .to_string()
                .contains("the field `x`")
        );
    }
    assert!(
        derive_form(bool::json_schema).is_err() && derive_form(JsonObject::json_schema).is_err()
    );
}

#[test]
fn a_form_has_a_stand_in_for_2025_06_18() {
    let older = downgrade_form(&derive_form(Survey::json_schema).unwrap()).unwrap();
    let fields = &older["properties"];
    assert_eq!(
        fields["colour"],
        json!({"type": "string", "enum": ["Blue", "Red"], "enumNames": ["Blue", "Bright red"]})
    );
    assert_eq!(
        fields["age"],
        json!({"type": "integer", "minimum": 0, "maximum": 255, "description": "Default: 0"})
    );
    assert_eq!(
        (&fields["agreed"]["default"], fields.get("colours")),
        (&json!(false), None)
    );
    let required = derive_form(One::<Vec<Size>>::json_schema).unwrap();
    assert!(
        downgrade_form(&required)
            .unwrap_err()
            .to_string()
            .contains("the field `x`")
    );
}
