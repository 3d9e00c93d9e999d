//! Tool definitions and calls in each model API's JSON.

mod results;

use mcp_host::model::{Format, Toolset};
use mcp_sdk::types::Tool;
use serde_json::{Value, json};

fn create_tool(name: &str, schema: Value) -> Tool {
    serde_json::from_value(json!({"name": name, "description": "Does it.", "inputSchema": schema}))
        .unwrap()
}

/// The name and the schema of each definition.
fn list_declarations(tools: &Toolset) -> Vec<(&str, &Value)> {
    let all = match tools.format() {
        Format::Gemini if !tools.definitions().is_empty() => {
            tools.definitions()[0]["functionDeclarations"]
                .as_array()
                .unwrap()
        }
        _ => tools.definitions(),
    };
    let all = all.iter().map(|tool| tool.get("function").unwrap_or(tool));
    all.map(|tool| {
        (
            tool["name"].as_str().unwrap(),
            tool.get("input_schema")
                .or(tool.get("parametersJsonSchema"))
                .unwrap_or(&tool["parameters"]),
        )
    })
    .collect()
}

fn create_reply(format: Format, name: &str, arguments: Value) -> Value {
    let text = arguments
        .as_str()
        .map_or_else(|| arguments.to_string(), str::to_owned);
    match format {
        Format::OpenAiChat => json!({"choices": [{"message": {"content": null, "tool_calls": [
            {"id": "c1", "type": "function", "function": {"name": name, "arguments": text}}]}}]}),
        Format::OpenAiResponses => json!({"output": [{"type": "reasoning"},
            {"type": "function_call", "id": "item", "call_id": "c1", "name": name, "arguments": text}]}),
        Format::Anthropic => json!({"content": [{"type": "text", "text": "So."},
            {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}},
            {"type": "tool_use", "id": "c1", "name": name, "input": arguments}]}),
        _ => json!({"candidates": [{"content": {"parts": [{"text": "So."},
            {"functionCall": {"id": "c1", "name": name, "args": arguments}}]}}]}),
    }
}

#[test]
fn a_plain_tool_has_each_apis_shape_and_loses_nothing() {
    let schema =
        json!({"type": "object", "properties": {"q": {"type": "string"}}, "required": ["q"]});
    let expected = [
        json!({"type": "function", "function": {"name": "find", "description": "Does it.", "parameters": schema}}),
        json!({"type": "function", "name": "find", "description": "Does it.", "parameters": schema, "strict": false}),
        json!({"name": "find", "description": "Does it.", "input_schema": schema}),
        json!({"functionDeclarations": [{"name": "find", "description": "Does it.", "parametersJsonSchema": schema}]}),
    ];
    for (format, expected) in Format::ALL.iter().zip(expected) {
        let tools = Toolset::new(*format, &[create_tool("find", schema.clone())]);
        assert_eq!(
            (tools.definitions(), tools.losses()),
            (&[expected][..], &[][..])
        );
    }
}

#[test]
fn an_app_only_tool_is_neither_declared_nor_callable() {
    let create_app_tool = |name, audiences: Value| {
        let meta = json!({"ui": {"visibility": audiences}});
        create_tool(name, json!({})).with_meta(meta.as_object().unwrap().clone())
    };
    for &format in Format::ALL {
        let tools = Toolset::new(
            format,
            &[
                create_app_tool("hidden", json!(["app"])),
                create_app_tool("both", json!(["model", "app"])),
            ],
        );
        assert_eq!(
            Vec::from_iter(list_declarations(&tools).iter().map(|tool| tool.0)),
            ["both"]
        );
        assert_eq!(tools.losses()[0].tool(), "hidden");
        let calls = tools.calls(&create_reply(format, "hidden", json!({})));
        assert_eq!(calls[0].arguments(), Err("there is no tool \"hidden\""));
    }
}

#[test]
fn names_that_an_api_rejects_are_mapped_in_both_directions() {
    let schema =
        json!({"properties": {"filter[id]": {"type": "integer"}}, "required": ["filter[id]"]});
    for &format in Format::ALL {
        let tools = Toolset::new(format, &[create_tool("notes.read all", schema.clone())]);
        let (name, schema) = list_declarations(&tools)[0];
        let argument = schema["required"][0].as_str().unwrap();
        assert!(name.starts_with("notes_read_all_") && schema["properties"][argument].is_object());
        assert_eq!(argument.contains('['), format != Format::Anthropic);
        let calls = tools.calls(&create_reply(format, name, json!({argument: 7})));
        assert_eq!(
            (calls.len(), calls[0].id(), calls[0].name()),
            (1, Some("c1"), "notes.read all")
        );
        assert_eq!(
            json!(calls[0].arguments().unwrap()),
            json!({"filter[id]": 7})
        );
    }
}

#[test]
fn arguments_that_are_not_an_object_are_the_models_error() {
    let tools = Toolset::new(Format::OpenAiChat, &[create_tool("t", json!({}))]);
    let call = |text: &str| {
        tools
            .calls(&create_reply(Format::OpenAiChat, "t", text.into()))
            .remove(0)
    };
    assert!(call("").arguments().unwrap().is_empty());
    assert!(
        call("{\"a\":")
            .arguments()
            .unwrap_err()
            .contains("not valid JSON")
    );
    assert!(
        call("[1]")
            .arguments()
            .unwrap_err()
            .contains("a JSON object")
    );
    assert_eq!(
        tools.calls(&json!({"role": "assistant", "content": "Done."})),
        []
    );
}

#[test]
fn a_union_at_the_root_becomes_one_object() {
    let part = |name: &str| json!({"type": "object", "properties": {name: {"type": "array"}}, "required": [name]});
    for &format in Format::ALL {
        let tools = Toolset::new(
            format,
            &[create_tool("t", json!({"oneOf": [part("a"), part("b")]}))],
        );
        let schema = list_declarations(&tools)[0].1;
        assert!(
            schema["oneOf"].is_null() && schema["required"][0].is_null(),
            "{schema}"
        );
        assert!(
            ["a", "b"]
                .iter()
                .all(|name| schema["properties"][name]["type"] == "array")
        );
        assert_eq!(tools.losses()[0].path(), "/inputSchema/oneOf");
    }
}

#[test]
fn a_valid_schema_reaches_every_api_unchanged() {
    let schema = json!({
        "type": "object",
        "additionalProperties": false,
        "$defs": {"Node": {"type": "object", "properties": {"next": {"$ref": "#/$defs/Node"}}}},
        "properties": {
            "id": {"const": null},
            "definitions": {"type": "integer", "enum": [1, 2], "default": {"items": [], "id": "a"}},
            "list": {"$ref": "#/$defs/Node", "description": "A list."},
            "note": {"anyOf": [{"type": "string"}, {"type": "null"}], "description": "A note.", "default": null},
        },
    });
    for &format in Format::ALL {
        let tools = Toolset::new(format, &[create_tool("t", schema.clone())]);
        assert_eq!(
            (list_declarations(&tools), tools.losses()),
            (vec![("t", &schema)], &[][..])
        );
    }
}

#[test]
fn older_dialects_are_converted_to_2020_12() {
    let number = json!({"type": "number"});
    for (original, expected) in [
        (
            json!({"items": [number, number], "additionalItems": false}),
            json!({"prefixItems": [number, number], "items": false}),
        ),
        (
            json!({"items": number, "additionalItems": false}),
            json!({"items": number}),
        ),
        (json!({"items": []}), json!({})),
        (
            json!({"minimum": 0, "exclusiveMinimum": true, "maximum": 9, "exclusiveMaximum": false}),
            json!({"exclusiveMinimum": 0, "maximum": 9}),
        ),
        (
            json!({"dependencies": {"a": ["b"], "c": {"items": [number]}}}),
            json!({"dependentRequired": {"a": ["b"]}, "dependentSchemas": {"c": {"prefixItems": [number]}}}),
        ),
        (
            json!({"properties": {"a": {"required": true}, "b": {"required": false}}}),
            json!({"properties": {"a": {}, "b": {}}, "required": ["a"]}),
        ),
        (json!({"$id": "#point"}), json!({"$anchor": "point"})),
        (json!({"id": "#point"}), json!({"$anchor": "point"})),
        (
            json!({"$id": "#/properties/p", "$schema": "http://json-schema.org/draft-07/schema#"}),
            json!({}),
        ),
        (
            json!({"$recursiveRef": "#", "$recursiveAnchor": true}),
            json!({"$ref": "#"}),
        ),
        (
            json!({"description": null, "properties": [], "required": ["a", "a"], "examples": 1}),
            json!({"properties": {}, "required": ["a"], "examples": [1]}),
        ),
    ] {
        for &format in Format::ALL {
            let tools = Toolset::new(
                format,
                &[create_tool("t", json!({"properties": {"p": original}}))],
            );
            assert_eq!(
                list_declarations(&tools)[0].1["properties"]["p"],
                expected,
                "{original}"
            );
            assert_eq!(tools.losses(), []);
        }
    }
}

#[test]
fn references_follow_the_subschemas_that_move() {
    let schema = json!({
        "definitions": {"a pair": {"items": [{"title": "first"}], "additionalItems": {"title": "rest"}}},
        "properties": {
            "filter[id]": {"title": "renamed"},
            "first": {"$ref": "#/definitions/a%20pair/items/0"},
            "rest": {"$ref": "#/definitions/a pair/additionalItems"},
            "renamed": {"$ref": "#/properties/filter%5Bid%5D"},
            "dangling": {"$ref": "#/definitions/missing"},
        },
    });
    let tools = Toolset::new(Format::Anthropic, &[create_tool("t", schema)]);
    let schema = list_declarations(&tools)[0].1;
    for name in ["first", "rest", "renamed"] {
        let pointer = schema["properties"][name]["$ref"].as_str().unwrap()[1..].replace("%20", " ");
        assert_eq!(schema.pointer(&pointer), Some(&json!({"title": name})));
    }
    assert_eq!(schema["properties"]["dangling"], json!({}));
    assert_eq!(
        tools.losses()[0].path(),
        "/inputSchema/properties/dangling/$ref"
    );
}

#[test]
fn a_tool_with_an_invalid_schema_is_omitted_and_reported() {
    for (property, expected) in [
        (
            json!({"type": "int", "required": true}),
            r#"/p/type: the tool is omitted: `type` must be a JSON Schema type name, or an array of them, but is "int""#,
        ),
        (
            json!({"items": {"minLength": -1}}),
            "/p/items/minLength: the tool is omitted",
        ),
        (json!({"anyOf": []}), "/p/anyOf: the tool is omitted"),
        (json!({"enum": "a"}), "/p/enum: the tool is omitted"),
        (
            json!("string"),
            ": the tool is omitted: `properties` must be an object of schemas",
        ),
    ] {
        for &format in Format::ALL {
            let invalid = create_tool("invalid", json!({"properties": {"p": property}}));
            let tools = Toolset::new(format, &[invalid, create_tool("valid", json!({}))]);
            assert_eq!(
                Vec::from_iter(list_declarations(&tools).iter().map(|tool| tool.0)),
                ["valid"]
            );
            let loss = tools.losses()[0].to_string();
            assert!(
                loss.starts_with(&format!("invalid/inputSchema/properties{expected}")),
                "{loss}"
            );
            assert!(
                tools.calls(&create_reply(format, "invalid", json!({})))[0]
                    .arguments()
                    .is_err()
            );
        }
    }
}

#[test]
fn arbitrary_json_as_a_schema_is_converted_or_omitted() {
    fn generate_json(random: &mut fastrand::Rng, depth: u8) -> Value {
        const KEYS: [&str; 16] = [
            "type",
            "properties",
            "items",
            "anyOf",
            "oneOf",
            "allOf",
            "$ref",
            "enum",
            "const",
            "required",
            "prefixItems",
            "format",
            "minimum",
            "description",
            "not",
            "a",
        ];
        const STRINGS: [&str; 8] = [
            "string",
            "object",
            "array",
            "null",
            "#",
            "#/properties",
            "a",
            "",
        ];
        match random.u8(..if depth == 0 { 4 } else { 9 }) {
            0 => [Value::Null, true.into(), false.into(), 1.5.into()][random.usize(..4)].clone(),
            1..4 => STRINGS[random.usize(..8)].into(),
            4 | 5 => (0..random.u8(..3))
                .map(|_| generate_json(random, depth - 1))
                .collect(),
            _ => (0..random.u8(..5))
                .map(|_| (KEYS[random.usize(..16)], generate_json(random, depth - 1)))
                .collect(),
        }
    }
    let mut random = fastrand::Rng::with_seed(18);
    for _ in 0..2000 {
        let mut schema = json!({"properties": {"p": generate_json(&mut random, 4)}});
        schema.as_object_mut().unwrap().extend(
            generate_json(&mut random, 3)
                .as_object()
                .cloned()
                .unwrap_or_default(),
        );
        for &format in Format::ALL {
            assert_valid_declarations(&Toolset::new(format, &[create_tool("t", schema.clone())]));
        }
    }
}

fn assert_valid_declarations(tools: &Toolset) {
    for (name, schema) in list_declarations(tools) {
        assert!(
            name.len() <= 64
                && name
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
        );
        assert!(
            schema["type"] == "object" && schema["properties"].is_object(),
            "{schema}"
        );
        assert!(
            ["anyOf", "oneOf", "allOf", "enum", "not"]
                .iter()
                .all(|key| schema[key].is_null())
        );
    }
}

#[test]
#[ignore = "needs the tool lists in $MCP_TOOL_LISTS"]
fn real_servers_tools_convert_with_every_argument() {
    let lists = std::fs::read_dir(std::env::var("MCP_TOOL_LISTS").unwrap()).unwrap();
    let files = lists
        .map(|file| file.unwrap().path())
        .filter(|path| path.is_file());
    let lists = Vec::from_iter(files.map(|path| {
        let list: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        serde_json::from_value::<Vec<Tool>>(list["tools"].clone()).unwrap()
    }));
    assert_eq!(lists.iter().map(Vec::len).sum::<usize>(), 1264);
    for &format in Format::ALL {
        let (mut count, mut kinds) = (0, std::collections::BTreeMap::<_, usize>::new());
        for list in &lists {
            let tools = Toolset::new(format, list);
            assert_valid_declarations(&tools);
            for (name, schema) in list_declarations(&tools) {
                let original = list.iter().find(|tool| tool.name == name).unwrap();
                let arguments = |properties: Option<&Value>| {
                    properties
                        .and_then(Value::as_object)
                        .map_or(0, |all| all.len())
                };
                assert_eq!(
                    arguments(schema.get("properties")),
                    arguments(original.input_schema.get("properties"))
                );
                count += 1;
            }
            for loss in tools.losses() {
                *kinds.entry(loss.what().to_owned()).or_default() += 1;
            }
        }
        println!("{format:?}: {count} tools, and these losses: {kinds:#?}");
        assert_eq!(count, 1263, "one tool is app-only");
    }
}
