use std::collections::BTreeMap;

use super::*;

#[derive(Deserialize, JsonSchema)]
struct Address {
    city: String,
}

#[derive(Deserialize, JsonSchema)]
struct Node {
    address: Address,
    children: Vec<Node>,
}

fn property<T: DeserializeOwned + JsonSchema>() -> Value {
    published::<One<T>>()["properties"]["x"].take()
}

#[test]
fn structs_are_inlined_at_any_depth() {
    let address = json!({"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"], "additionalProperties": false});
    assert_eq!(
        published::<One<Address>>(),
        json!({"type": "object", "properties": {"x": address}, "required": ["x"], "additionalProperties": false})
    );
    assert_eq!(property::<Option<Address>>(), address);
    assert_eq!(
        property::<Vec<BTreeMap<String, Address>>>()["items"]["additionalProperties"],
        address
    );
}

#[test]
fn references_remain_only_for_recursion() {
    for schema in [published::<One<Node>>(), published::<Node>()] {
        assert_eq!(
            Vec::from_iter(schema["$defs"].as_object().unwrap().keys()),
            ["Node"]
        );
        let node = &schema["$defs"]["Node"]["properties"];
        assert_eq!(node["children"]["items"], json!({"$ref": "#/$defs/Node"}));
        assert_eq!(node["address"]["type"], "object");
    }
}

#[test]
fn an_optional_argument_has_one_type_and_is_not_required() {
    let tags = json!({"type": "array", "items": {"type": "string"}});
    assert_eq!(
        published::<One<Option<Vec<String>>>>(),
        json!({"type": "object", "properties": {"x": tags}, "additionalProperties": false})
    );
    assert_eq!(
        property::<Option<Option<bool>>>(),
        json!({"anyOf": [{"type": "boolean"}, {"type": "null"}]})
    );
    assert_eq!(property::<Option<Order>>(), property::<Order>());
    assert_eq!(property::<Option<Node>>(), json!({"$ref": "#/$defs/Node"}));
    assert_eq!(
        property::<Vec<One<Option<String>>>>()["items"]["properties"]["x"],
        json!({"type": "string"})
    );
}

#[test]
fn null_stays_where_it_is_sent() {
    let schema = derive_output_schema(One::<Option<String>>::json_schema, true).into();
    assert!(accepts(&schema, &json!({"x": null})) && !accepts(&schema, &json!({})));
    assert_eq!(
        property::<Vec<Option<String>>>()["items"],
        json!({"anyOf": [{"type": "string"}, {"type": "null"}]})
    );
}

#[test]
fn numeric_formats_go_but_bounds_and_a_property_named_format_stay() {
    #[derive(Deserialize, JsonSchema)]
    struct Named {
        format: u8,
        #[schemars(extend("x-mcp-header" = "Title", "default" = {"type": "integer", "format": "uint8"}))]
        title: Option<Value>,
    }
    assert_eq!(property::<u64>(), json!({"type": "integer", "minimum": 0}));
    assert_eq!(property::<Option<f32>>(), json!({"type": "number"}));
    assert_eq!(property::<std::net::Ipv4Addr>()["format"], "ipv4");
    assert_eq!(
        published::<Named>()["properties"],
        json!({
            "format": {"type": "integer", "minimum": 0, "maximum": 255},
            "title": {"x-mcp-header": "Title", "default": {"type": "integer", "format": "uint8"}},
        })
    );
}

#[test]
fn any_value_is_an_empty_object_at_any_depth() {
    assert_eq!(property::<Value>(), json!({}));
    assert_eq!(property::<Vec<Value>>()["items"], json!({}));
    assert_eq!(property::<JsonObject>()["additionalProperties"], json!({}));
    assert_eq!(property::<(u8, Value)>()["prefixItems"][1], json!({}));
    assert_eq!(
        derive_output_schema(Value::json_schema, true),
        JsonObject::new()
    );
}

#[test]
fn no_arguments_still_have_properties() {
    /// Noise.
    #[derive(Deserialize, JsonSchema)]
    struct Nothing {}
    assert_eq!(
        published::<Nothing>(),
        json!({"type": "object", "properties": {}, "additionalProperties": false})
    );
    assert_eq!(
        published::<Value>(),
        json!({"type": "object", "properties": {}})
    );
    assert_eq!(published::<JsonObject>()["properties"], json!({}));
    assert!(
        Input::from_type(InputType::of::<String>(), SchemaOptions::default())
            .unwrap_err()
            .to_string()
            .contains("a struct")
    );
}

#[test]
fn a_flattened_enum_makes_a_plain_root() {
    #[derive(Deserialize, JsonSchema)]
    enum Target {
        /// By number.
        Id(u32),
        Name(String),
    }
    #[derive(Deserialize, JsonSchema)]
    struct Draw {
        layer: u8,
        #[serde(flatten)]
        shape: Shape,
        #[serde(flatten)]
        target: Target,
    }
    let schema = published::<Draw>();
    assert_eq!(schema["required"], json!(["layer", "kind"]));
    let properties = &schema["properties"];
    assert_eq!(
        properties["kind"]["enum"],
        json!(["circle", "label", "group", "nested", "empty"])
    );
    assert!(
        properties["kind"]["description"]
            .as_str()
            .unwrap()
            .starts_with("- `circle`: A round one. Requires `radius`.")
    );
    assert_eq!(properties["Id"]["description"], "By number.");
    assert_eq!(properties["x"]["type"], "integer");
    assert_eq!(published::<Shape>()["required"], json!(["kind"]));
}

#[test]
fn the_docs_of_unit_variants_move_into_the_description() {
    #[derive(Deserialize, JsonSchema)]
    struct Sorted {
        /// How to sort.
        order: Option<Order>,
    }
    assert_eq!(
        published::<Sorted>()["properties"]["order"],
        json!({
            "type": "string",
            "enum": ["any", "asc", "desc"],
            "description": "How to sort.\n\n- `asc`: Oldest first.\n- `desc`: Newest first.",
        })
    );
}

#[test]
fn opting_out_keeps_what_schemars_wrote() {
    let input = Input::from_type(
        InputType::of::<One<Option<Address>>>(),
        SchemaOptions {
            is_raw: true,
            ..SchemaOptions::default()
        },
    )
    .unwrap();
    assert_eq!(
        input.published_schema()["properties"]["x"]["anyOf"][0],
        json!({"$ref": "#/$defs/Address"})
    );
    assert_eq!(
        derive_output_schema(u8::json_schema, false)["format"],
        "uint8"
    );
}

#[test]
fn wrapping_keeps_references_right() {
    assert_eq!(
        wrap_in_object(&derive_output_schema(Node::json_schema, true)),
        None
    );
    let rows = wrap_in_object(&wrap_in_array(derive_output_schema(
        Node::json_schema,
        true,
    )))
    .unwrap()
    .into();
    let node = |children| json!({"address": {"city": "Oslo"}, "children": children});
    assert!(accepts(
        &rows,
        &json!({"result": [node(json!([node(json!([]))]))]})
    ));
    assert!(!accepts(&rows, &json!({"result": [node(json!([7]))]})));

    let nested =
        into_object(json!({"type": "array", "items": {"$ref": "#"}, "default": {"$ref": "#"}}));
    let wrapped = Value::from(wrap_in_object(&wrap_in_array(nested)).unwrap());
    let inner = &wrapped["properties"]["result"]["items"];
    assert_eq!(
        (&inner["items"]["$ref"], &inner["default"]["$ref"]),
        (&json!("#/properties/result/items"), &json!("#"))
    );
}

#[test]
fn definitions_that_double_at_each_level_are_not_all_inlined() {
    let level = |n: usize| {
        (
            n.to_string(),
            json!({"prefixItems": vec![json!({"$ref": format!("#/$defs/{}", n + 1)}); 2]}),
        )
    };
    let mut definitions: JsonObject = (0..40).map(level).collect();
    definitions.insert("40".into(), json!({}));
    let schema = Portable::output().apply(into_object(
        json!({"$ref": "#/$defs/0", "$defs": definitions}),
    ));
    assert!(Value::from(schema).to_string().len() < 1 << 20);
}
