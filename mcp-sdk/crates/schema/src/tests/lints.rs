//! What hosts reject.

use super::*;

#[test]
fn the_lint_names_each_problem_with_its_path() {
    let tool = json!({
        "name": "bad",
        "inputSchema": {
            "oneOf": [{"properties": {
                "a/b": true,
                "count": {"type": "integer", "format": "uint64"},
                "far": {"$ref": "other.json"},
                "list": {"type": "array"},
                "maybe": {"anyOf": [{"type": "string"}, {"type": "null"}]},
                "near": {"$ref": "#/$defs/Near"},
                "order": {"oneOf": [{"const": "a"}, {"const": "b"}]},
                "types\u{1b}": {"type": ["string", "number"]},
            }}],
            "$defs": {"Near": {"type": "string"}},
        },
        "outputSchema": {"type": ["object", "null"], "properties": {"any": true}},
    });
    let findings = lint(&serde_json::from_value(tool).unwrap());
    let mut expected = ["", "", "/oneOf"]
        .map(|path| format!("/inputSchema{path}"))
        .to_vec();
    let names = [
        "a~1b",
        "count",
        "far",
        "list",
        "near",
        "order",
        "types\u{1b}",
    ];
    expected.extend(names.map(|name| format!("/inputSchema/oneOf/0/properties/{name}")));
    expected.push("/outputSchema/properties/any".into());
    assert_eq!(Vec::from_iter(findings.iter().map(Finding::path)), expected);
    assert!(
        findings
            .iter()
            .all(|finding| !finding.to_string().contains(char::is_control))
    );
}

/// Each finding as `rule: hosts`, for a clean tool with these members.
fn list_findings(members: Value) -> Vec<String> {
    let mut tool = json!({
        "name": "read_notes",
        "description": "Reads.",
        "inputSchema": {"type": "object", "properties": {}},
    });
    tool.as_object_mut().unwrap().extend(into_object(members));
    let tool = serde_json::from_value(tool).unwrap();
    let mut findings = lint_all(&tool);
    let lines = Vec::from_iter(findings.iter().map(|finding| {
        let hosts = Vec::from_iter(finding.hosts().map(|(host, _)| host));
        format!("{}: {}", finding.rule().name(), hosts.join(" "))
    }));
    findings.retain(|finding| !finding.rule().is_warning());
    assert_eq!(lint(&tool), findings);
    lines
}

fn lint_property(name: &str, schema: Value) -> Vec<String> {
    list_findings(json!({"inputSchema": {"type": "object", "properties": {name: schema}}}))
}

#[test]
fn a_name_is_reported_with_the_hosts_that_reject_it() {
    let all = "name-characters: anthropic bedrock gemini mcp openai vscode";
    for (name, expected) in [
        ("read notes", all),
        ("läs", all),
        ("notes/read", all),
        (
            "notes.read",
            "name-characters: anthropic bedrock openai vscode",
        ),
        (
            "notes:read",
            "name-characters: anthropic bedrock mcp openai vscode",
        ),
        ("2fa", "name-characters: gemini"),
        (
            "",
            "name-length: anthropic bedrock claude-code gemini mcp openai",
        ),
        (
            &"a".repeat(70),
            "name-length: anthropic bedrock claude-code openai",
        ),
        (
            &"a".repeat(129),
            "name-length: anthropic bedrock claude-code gemini mcp openai",
        ),
    ] {
        assert_eq!(list_findings(json!({"name": name})), [expected], "{name}");
    }
    assert_eq!(list_findings(json!({"name": "A-_9".repeat(16)})), [""; 0]);
}

#[test]
fn a_property_name_is_reported_where_hosts_check_it() {
    let all = "property-name: anthropic claude-code gemini";
    for (name, expected) in [
        ("$top", all),
        ("filter[id]", all),
        ("", all),
        (&"a".repeat(65), all),
        ("page-size", "property-name: gemini"),
        ("a.b", "property-name: gemini"),
        ("1st", "property-name: gemini"),
    ] {
        assert_eq!(lint_property(name, json!({})), [expected], "{name}");
    }
    assert_eq!(
        lint_property("_a1", json!({"properties": {"$top": {}}})),
        [""; 0]
    );
}

#[test]
fn look_around_is_told_from_what_resembles_it() {
    for pattern in ["^(?!a)", "(?<=a)b", r"(.)\1(?=a)", r"[a]\\(?<!b)"] {
        let schema = json!({"type": "array", "items": {"pattern": pattern}});
        assert_eq!(
            lint_property("a", schema),
            ["look-around: openai"],
            "{pattern}"
        );
    }
    for pattern in [r"\(?=a", "[(?=]", r"[\](?=]", "(?<name>a)"] {
        assert_eq!(
            lint_property("a", json!({"pattern": pattern})),
            [""; 0],
            "{pattern}"
        );
    }
}

#[test]
fn a_tool_needs_a_description() {
    assert_eq!(
        list_findings(json!({"description": null})),
        ["description: gemini vscode"]
    );
    assert_eq!(
        list_findings(json!({"description": ""})),
        ["description: bedrock gemini vscode"]
    );
}

#[test]
fn each_spelling_of_null_has_its_own_hosts() {
    let listed = json!({"type": ["string", "null"]});
    assert_eq!(lint_property("a", listed), ["optional-null: cursor gemini"]);
    let union = json!({"anyOf": [{"type": "string"}, {"type": "null"}]});
    assert_eq!(lint_property("a", union), ["optional-null: claude-code"]);
}

#[test]
fn what_no_host_is_known_to_reject_is_no_finding() {
    let output = json!({
        "properties": {
            "rows": {"type": "array", "items": {"$ref": "#/$defs/Row"}},
            "order": {"oneOf": [{"const": "a"}, {"const": "b"}]},
        },
        "$defs": {"Row": {"properties": {"any": true}}},
    });
    assert_eq!(list_findings(json!({"outputSchema": output})), [""; 0]);
    for schema in [
        json!({"type": "object", "additionalProperties": true}),
        json!({"type": "integer", "format": "int64"}),
        json!({"anyOf": [{"enum": ["a"]}, {"enum": ["b"]}]}),
    ] {
        assert_eq!(lint_property("a", schema), [""; 0]);
    }
}

#[test]
fn a_schema_that_is_not_valid_2020_12_is_an_error() {
    let invalid = "invalid-schema: anthropic claude-code mcp";
    assert_eq!(
        lint_property("a", json!({"type": "int", "required": true})),
        [invalid; 2]
    );
    for schema in [
        json!("string"),
        json!({"minimum": "1"}),
        json!({"exclusiveMinimum": true}),
        json!({"anyOf": []}),
        json!({"required": ["a", "a"]}),
        json!({"description": null}),
    ] {
        assert_eq!(lint_property("a", schema.clone()), [invalid], "{schema}");
    }
    let tuple = json!({"type": "array", "items": [{"type": "number"}]});
    assert_eq!(
        lint_property("a", tuple),
        ["tuple-items: anthropic claude-code"]
    );
}

#[test]
fn a_root_union_is_no_finding_for_claude_code() {
    let schema = json!({"type": "object", "properties": {}, "anyOf": [{"required": ["a"]}]});
    assert_eq!(
        list_findings(json!({"inputSchema": schema})),
        ["root-combinator: anthropic vscode"]
    );
}
