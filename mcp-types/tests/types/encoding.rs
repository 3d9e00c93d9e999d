use mcp_types::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, from_value, json, to_value};

/// Decodes `value` from text and from a `Value`, and checks that it is written back unchanged.
fn round_trip<T: DeserializeOwned + Serialize>(value: Value) -> T {
    let from_text: T = serde_json::from_str(&value.to_string()).unwrap();
    assert_eq!(to_value(&from_text).unwrap(), value);
    assert_eq!(
        to_value(from_value::<T>(value.clone()).unwrap()).unwrap(),
        value
    );
    from_text
}

#[test]
fn audio_is_not_taken_for_an_image() {
    let block = round_trip(json!({"type": "audio", "data": "AA==", "mimeType": "audio/wav"}));
    assert!(matches!(block, ContentBlock::Audio(_)));
}

#[test]
fn an_unknown_kind_of_content_survives() {
    let video = json!({"type": "video", "frames": [0.5]});
    assert!(matches!(
        round_trip(video.clone()),
        ContentBlock::Unknown(_)
    ));
    assert!(matches!(
        round_trip(video),
        SamplingMessageContentBlock::Unknown(_)
    ));
}

#[test]
fn a_malformed_block_is_an_error_that_names_the_cause() {
    let error = |value| from_value::<ContentBlock>(value).unwrap_err().to_string();
    assert!(error(json!({"type": "image", "data": ""})).contains("`mimeType`"));
    assert!(error(json!({"text": "untagged"})).contains("`type: text`"));
    assert!(error(json!("text")).contains("ContentBlock"));
}

#[test]
fn a_number_keeps_its_kind_also_inside_a_union() {
    for (priority, expected) in [(json!(0.25), 0.25), (json!(1), 1.0), (json!(1.0), 1.0)] {
        let block =
            round_trip(json!({"type": "text", "text": "", "annotations": {"priority": priority}}));
        let ContentBlock::Text(text) = block else {
            panic!("{block:?}")
        };
        assert_eq!(
            text.annotations.unwrap().priority.unwrap().as_f64(),
            expected
        );
    }
    round_trip::<ServerCapabilities>(json!({"vendor": {"ratio": 0.25}}));
}

#[test]
fn every_float_makes_a_finite_number() {
    assert_eq!(Number::from(f64::NAN).as_f64(), 0.0);
    assert_eq!(Number::from(f64::NEG_INFINITY).as_f64(), f64::MIN);
    assert_eq!(Number::from(0.7_f32).to_string(), "0.7");
    assert_ne!(Number::from(u64::MAX), Number::from(u64::MAX - 1));
}

#[test]
fn empty_collections_and_a_null_result_are_kept() {
    round_trip::<CallToolRequestParams>(json!({"name": "now", "arguments": {}, "_meta": {}}));
    round_trip::<Prompt>(json!({"name": "p", "arguments": []}));
    let result: CallToolResult = round_trip(json!({"content": [], "structuredContent": null}));
    assert_eq!(result.structured_content, Some(Value::Null));
}

#[test]
fn null_in_an_optional_field_is_absent() {
    let tool = json!({"name": "t", "inputSchema": {}, "title": null, "icons": null, "outputSchema": null, "_meta": null});
    assert_eq!(
        from_value::<Tool>(tool).unwrap(),
        Tool::new("t", JsonObject::new())
    );
    let contents = json!({"uri": "u", "text": null, "blob": "AA=="});
    assert!(matches!(
        from_value(contents).unwrap(),
        ResourceContents::Blob(_)
    ));
    let list: ListToolsResult = from_value(json!({"tools": [], "ttlMs": null})).unwrap();
    assert_eq!(list.ttl_ms, None);
}

#[test]
fn a_negative_lifetime_reads_as_zero() {
    let list: ListToolsResult = from_value(json!({"tools": [], "ttlMs": -5})).unwrap();
    assert_eq!(list.ttl_ms, Some(0));
}

#[test]
fn a_task_without_a_limit_says_so_with_null() {
    let task = to_value(CreateTaskResult::new(
        "t",
        TaskStatus::Working,
        "then",
        "now",
    ))
    .unwrap();
    assert_eq!(
        (task.get("ttlMs"), &task["resultType"]),
        (Some(&Value::Null), &json!("task"))
    );
}

#[test]
fn a_finished_result_is_not_a_request_for_input() {
    assert!(from_value::<InputRequiredResult>(json!({"resultType": "complete"})).is_err());
    assert!(from_value::<InputRequiredResult>(json!({})).is_err());
    assert_eq!(
        to_value(InputRequiredResult::default()).unwrap(),
        json!({"resultType": "input_required"})
    );
}

#[test]
fn an_elicitation_without_a_mode_is_a_form() {
    let form = json!({"message": "?", "requestedSchema": {"type": "object", "properties": {}}});
    assert!(matches!(round_trip(form), ElicitRequestParams::Form(_)));
    let other = json!({"mode": "voice", "message": "?", "requestedSchema": {}});
    assert!(from_value::<ElicitRequestParams>(other).is_err());
}

#[test]
fn only_a_choice_with_names_is_a_legacy_one() {
    let named = round_trip(json!({"type": "string", "enum": ["a"], "enumNames": ["A"]}));
    assert!(matches!(named, PrimitiveSchemaDefinition::LegacyTitled(_)));
    let plain = round_trip(json!({"type": "string", "enum": ["a"]}));
    assert!(matches!(
        plain,
        PrimitiveSchemaDefinition::UntitledSingleSelect(_)
    ));
}

#[test]
fn log_levels_compare_by_severity() {
    use LoggingLevel::*;
    assert!(
        [
            Debug, Info, Notice, Warning, Error, Critical, Alert, Emergency
        ]
        .is_sorted()
    );
}

#[test]
fn text_becomes_a_block_and_blocks_become_text() {
    let expected = json!({"role": "user", "content": {"type": "text", "text": "hi"}});
    assert_eq!(to_value(PromptMessage::user("hi")).unwrap(), expected);
    assert_eq!(to_value(SamplingMessage::user("hi")).unwrap(), expected);

    let result = CallToolResult::new([
        "a".into(),
        ImageContent::new("", "image/png").into(),
        "b".into(),
    ]);
    assert_eq!(result.text(), "a\nb");
    let blocks: Vec<SamplingMessageContentBlock> = vec!["a".into(), "b".into()];
    assert_eq!(
        CreateMessageResult::new(Role::Assistant, blocks, "model").text(),
        "a\nb"
    );
}
