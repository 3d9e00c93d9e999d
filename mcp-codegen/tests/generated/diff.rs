use mcp_codegen::{Diff, ToolList, diff};
use serde_json::{Value, json};

fn tools(old: Value, new: Value) -> Diff {
    let list = |mut tool: Value| {
        tool["name"] = json!("t");
        if tool["inputSchema"].is_null() {
            tool["inputSchema"] = json!({});
        }
        ToolList::new([tool]).unwrap()
    };
    diff(&list(old), &list(new))
}

/// The change of one property, in an input and in an output.
fn property(old: &Value, new: &Value) -> [Diff; 2] {
    ["inputSchema", "outputSchema"].map(|side| {
        let tool = |schema| json!({ side: { "type": "object", "properties": { "p": schema } } });
        tools(tool(old), tool(new))
    })
}

fn tagged(tags: &[&str]) -> Value {
    let members = tags
        .iter()
        .map(|tag| json!({ "properties": { "is": { "const": tag } }, "required": ["is"] }));
    json!({ "oneOf": members.collect::<Vec<_>>() })
}

#[test]
fn inputs_may_widen_and_outputs_may_narrow() {
    let text = json!({ "type": "string" });
    let narrow_and_wide = [
        (json!({ "type": "integer" }), json!({ "type": "number" })),
        (text.clone(), json!({ "type": ["string", "null"] })),
        (
            text.clone(),
            json!({ "anyOf": [text, { "type": "array" }] }),
        ),
        (text.clone(), json!({})),
        (json!({ "enum": ["a"] }), json!({ "enum": ["b", "a"] })),
        (json!({ "const": "a" }), text.clone()),
        (
            json!({ "type": "string", "maxLength": 5 }),
            json!({ "type": "string", "maxLength": 6 }),
        ),
        (json!({ "type": "string", "pattern": "^a" }), text.clone()),
        (
            json!({ "type": "number", "exclusiveMinimum": 0 }),
            json!({ "type": "number", "minimum": 0 }),
        ),
        (
            json!({ "type": "integer", "maximum": 9 }),
            json!({ "type": "integer" }),
        ),
        (
            json!({ "type": "integer", "multipleOf": 4 }),
            json!({ "type": "integer", "multipleOf": 2 }),
        ),
        (json!({ "items": text }), json!({ "items": {} })),
        (
            json!({ "type": "array", "uniqueItems": true }),
            json!({ "type": "array" }),
        ),
        (
            json!({ "additionalProperties": text }),
            json!({ "type": "object" }),
        ),
        (
            json!({ "properties": { "q": text }, "required": ["q"] }),
            json!({ "properties": { "q": text } }),
        ),
        (tagged(&["a"]), tagged(&["b", "a"])),
        (tagged(&["a", "c"]), tagged(&["a", "b", "c"])),
    ];
    for (narrow, wide) in &narrow_and_wide {
        let (widened, narrowed) = (property(narrow, wide), property(wide, narrow));
        assert_eq!(
            widened.each_ref().map(Diff::is_breaking),
            [false, true],
            "{narrow} to {wide}: {widened:?}"
        );
        assert_eq!(
            narrowed.each_ref().map(Diff::is_breaking),
            [true, false],
            "{wide} to {narrow}: {narrowed:?}"
        );
        assert!(
            widened
                .iter()
                .chain(&narrowed)
                .all(|diff| !diff.changes().is_empty()),
            "{narrow} and {wide}"
        );
    }
}

#[test]
fn a_changed_default_breaks_callers_that_omit_the_argument() {
    let with_default =
        |value: Value| json!({ "type": ["boolean", "number", "null"], "default": value });
    let without_default = json!({ "type": ["boolean", "number", "null"] });
    for (old, new, is_breaking) in [
        (with_default(json!(true)), with_default(json!(false)), true),
        (with_default(json!(null)), with_default(json!(10)), true),
        (with_default(json!(true)), without_default.clone(), true),
        (without_default, with_default(json!(true)), false),
        (with_default(json!(1)), with_default(json!(1.0)), false),
    ] {
        let actual = property(&old, &new).each_ref().map(Diff::is_breaking);
        assert_eq!(actual, [is_breaking, false], "{old} to {new}");
    }
    let referring = |default: bool, required: &[&str]| {
        json!({ "inputSchema": {
            "properties": { "dry_run": { "$ref": "#/$defs/Flag" } },
            "required": required,
            "$defs": { "Flag": { "type": "boolean", "default": default } },
        } })
    };
    assert_eq!(
        tools(referring(true, &[]), referring(false, &[])).to_string(),
        "breaking: t/inputSchema/properties/dry_run: `default` changed from true to false\n"
    );
    assert!(
        !tools(
            referring(true, &["dry_run"]),
            referring(false, &["dry_run"])
        )
        .is_breaking()
    );
}

#[test]
fn another_spelling_is_no_change() {
    let alike = [
        (
            json!({ "type": ["null", "string"] }),
            json!({ "anyOf": [{ "type": "string" }, { "type": "null" }] }),
        ),
        (
            json!({ "enum": ["a", "b"] }),
            json!({ "oneOf": [{ "const": "b" }, { "const": "a" }] }),
        ),
        (
            json!({ "type": "integer", "minimum": 1 }),
            json!({ "type": "integer", "exclusiveMinimum": 0 }),
        ),
        (
            json!({ "type": "string" }),
            json!({ "allOf": [{ "type": "string" }] }),
        ),
        (tagged(&["a", "b"]), tagged(&["b", "a"])),
    ];
    for (old, new) in &alike {
        assert_eq!(
            property(old, new).map(|diff| diff.to_string()),
            ["", ""],
            "{old}"
        );
    }
}

#[test]
fn properties_come_and_go_by_who_reads_them() {
    let object = |names: &[&str], required: &[&str]| {
        let properties: Value = names
            .iter()
            .map(|name| (*name, json!({ "type": "string" })))
            .collect();
        json!({ "type": "object", "properties": properties, "required": required })
    };
    let verdicts = |old, new| property(&old, &new).each_ref().map(Diff::is_breaking);
    assert_eq!(
        verdicts(object(&[], &[]), object(&["q"], &[])),
        [false, false]
    );
    assert_eq!(
        verdicts(object(&[], &[]), object(&["q"], &["q"])),
        [true, false]
    );
    assert_eq!(
        verdicts(object(&["q"], &["q"]), object(&[], &[])),
        [true, true]
    );
    assert_eq!(
        verdicts(object(&["q"], &[]), object(&[], &[])),
        [true, false]
    );
}

#[test]
fn a_change_behind_a_recursive_reference_has_the_path_of_its_use() {
    let tool = |kind: &str| {
        let node =
            json!({ "properties": { "id": { "type": kind }, "next": { "$ref": "#/$defs/Node" } } });
        json!({ "inputSchema": { "properties": { "head": { "$ref": "#/$defs/Node" } }, "$defs": { "Node": node } } })
    };
    assert_eq!(
        tools(tool("string"), tool("integer")).to_string(),
        "breaking: t/inputSchema/properties/head/properties/id: the type changed from string to integer\n"
    );
}

#[test]
fn a_wrapped_result_is_the_same_result() {
    let wrapped = json!({
        "_meta": { "rs.mcp-sdk/wrapped": true },
        "outputSchema": { "type": "object", "properties": { "result": { "type": "integer" } }, "required": ["result"] },
    });
    assert_eq!(
        tools(wrapped, json!({ "outputSchema": { "type": "integer" } })).changes(),
        []
    );
}

#[test]
fn a_promise_that_is_withdrawn_is_breaking() {
    for promise in [
        json!({ "annotations": { "readOnlyHint": true } }),
        json!({ "annotations": { "idempotentHint": true } }),
        json!({ "outputSchema": { "type": "object" } }),
        json!({ "_meta": { "rs.mcp-sdk/stream": true } }),
    ] {
        assert!(tools(promise.clone(), json!({})).is_breaking(), "{promise}");
        assert!(
            !tools(json!({}), promise.clone()).is_breaking(),
            "{promise}"
        );
    }
}
