use mcp_types::ProtocolVersion::{self, *};
use serde_json::{Value, json};

fn pruned(version: ProtocolVersion, name: &str, mut value: Value) -> Value {
    version.prune(name, &mut value);
    value
}

#[test]
fn versions_are_ordered_and_parse_from_their_names() {
    assert!(ProtocolVersion::ALL.is_sorted_by(|a, b| a < b && a.as_str() < b.as_str()));
    assert_eq!(ProtocolVersion::ALL.last(), Some(&ProtocolVersion::LATEST));
    for version in ProtocolVersion::ALL {
        assert_eq!(version.to_string().parse(), Ok(*version));
        assert_eq!(
            serde_json::from_value::<ProtocolVersion>(json!(version)).unwrap(),
            *version
        );
    }
    let error = "2020-01-01"
        .parse::<ProtocolVersion>()
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("2020-01-01") && error.contains("2026-07-28"),
        "{error}"
    );
}

#[test]
fn a_revision_knows_its_methods_types_and_fields() {
    assert!(V2025_11_25.has_method("ping") && !V2026_07_28.has_method("ping"));
    assert!(V2026_07_28.has_method("tasks/get") && !V2025_11_25.has_method("tasks/get"));
    assert!(V2025_03_26.has_type("AudioContent") && !V2024_11_05.has_type("AudioContent"));
    assert!(V2025_11_25.has_type("ElicitRequestURLParams"));
    assert!(V2025_06_18.has_field("Tool", "title") && !V2025_03_26.has_field("Tool", "title"));
    assert!(!V2025_11_25.has_field("DiscoverResult", "_meta"));
    assert!(!V2026_07_28.has_type("Nothing") && !V2026_07_28.has_field("Tool", "nothing"));
}

#[test]
fn pruning_goes_through_arrays_and_unions() {
    let result = json!({
        "resultType": "complete",
        "structuredContent": 1,
        "content": [{
            "type": "resource",
            "resource": {"uri": "u", "text": "", "_meta": {}},
            "annotations": {"priority": 1, "lastModified": "now"},
        }],
    });
    let block = json!({"type": "resource", "resource": {"uri": "u", "text": ""}, "annotations": {"priority": 1}});
    assert_eq!(
        pruned(V2024_11_05, "CallToolResult", result.clone()),
        json!({"content": [block]})
    );
    assert_eq!(
        pruned(V2026_07_28, "CallToolResult", result.clone()),
        result
    );
}

#[test]
fn pruning_goes_through_maps() {
    let asking = |params| json!({"inputRequests": {"a": {"method": "elicitation/create", "params": params}}});
    let old = asking(json!({"mode": "url", "url": "u", "elicitationId": "1"}));
    assert_eq!(
        pruned(V2026_07_28, "InputRequiredResult", old),
        asking(json!({"mode": "url", "url": "u"}))
    );
}

#[test]
fn pruning_reaches_what_an_old_schema_defines_inline() {
    let progress = json!({"progress": 1, "message": "m", "_meta": {}});
    assert_eq!(
        pruned(V2024_11_05, "ProgressNotificationParams", progress),
        json!({"progress": 1, "_meta": {}})
    );
    let form = json!({"mode": "form", "message": "m"});
    assert_eq!(
        pruned(V2025_06_18, "ElicitRequestParams", form),
        json!({"message": "m"})
    );
    let capabilities = json!({"sampling": {"tools": {}}, "elicitation": {}, "extensions": {}});
    assert_eq!(
        pruned(V2025_03_26, "ClientCapabilities", capabilities),
        json!({"sampling": {}})
    );
    let sampling = json!({"tools": [], "messages": [{"content": {"type": "text", "_meta": {}}}]});
    let expected = json!({"messages": [{"content": {"type": "text"}}]});
    assert_eq!(
        pruned(V2025_03_26, "CreateMessageRequestParams", sampling),
        expected
    );
}

#[test]
fn pruning_leaves_what_is_not_the_protocols() {
    let tool =
        json!({"name": "t", "vendor": {"title": 1}, "inputSchema": {"title": "T", "_meta": {}}});
    assert_eq!(pruned(V2024_11_05, "Tool", tool.clone()), tool);
    let blocks = json!([{"type": "audio", "data": ""}, {"type": "video", "_meta": {}}, 7, null]);
    assert_eq!(pruned(V2024_11_05, "ContentBlock", blocks.clone()), blocks);
}
