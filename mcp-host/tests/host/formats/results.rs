//! Tool results in each model API's JSON.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use mcp_host::model::{Format, Toolset};
use mcp_sdk::types::CallToolResult;
use serde_json::{Value, json};

use super::{create_reply, create_tool};

fn convert_result(format: Format, result: Value) -> Value {
    let tools = Toolset::new(format, &[create_tool("t", json!({}))]);
    let result: CallToolResult = serde_json::from_value(result).unwrap();
    json!(tools.results([(
        &tools.calls(&create_reply(format, "t", json!({})))[0],
        &result
    )]))
}

#[test]
fn an_image_reaches_each_model() {
    let result = json!({"content": [{"type": "text", "text": "A dot."}, {"type": "image", "mimeType": "image/png", "data": "AA=="}]});
    let url = "data:image/png;base64,AA==";
    let expected = [
        json!([
            {"role": "tool", "tool_call_id": "c1", "content": "A dot.\n[The next user message has this call's images and files.]"},
            {"role": "user", "content": [{"type": "text", "text": "From the tool call c1:"}, {"type": "image_url", "image_url": {"url": url}}]},
        ]),
        json!([{"type": "function_call_output", "call_id": "c1", "output": [{"type": "input_text", "text": "A dot."}, {"type": "input_image", "image_url": url}]}]),
        json!([{"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "is_error": false, "content": [
            {"type": "text", "text": "A dot."}, {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA=="}}]}]}]),
        json!([{"role": "user", "parts": [{"functionResponse": {"id": "c1", "name": "t", "response": {"output": "A dot."},
            "parts": [{"inlineData": {"mimeType": "image/png", "data": "AA=="}}]}}]}]),
    ];
    for (format, expected) in Format::ALL.iter().zip(expected) {
        assert_eq!(convert_result(*format, result.clone()), expected);
    }
}

#[test]
fn an_error_is_flagged_in_each_apis_format() {
    let failed = |format| {
        convert_result(
            format,
            json!({"isError": true, "content": [{"type": "text", "text": "No."}]}),
        )
    };
    assert_eq!(failed(Format::OpenAiChat)[0]["content"], "Error:\nNo.");
    assert_eq!(failed(Format::OpenAiResponses)[0]["output"], "Error:\nNo.");
    assert_eq!(failed(Format::Anthropic)[0]["content"][0]["is_error"], true);
    assert_eq!(
        failed(Format::Gemini)[0]["parts"][0]["functionResponse"]["response"],
        json!({"error": "No."})
    );
}

fn convert_to_text(result: Value) -> String {
    convert_result(Format::OpenAiChat, result)[0]["content"]
        .as_str()
        .unwrap()
        .to_owned()
}

fn create_text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

#[test]
fn other_content_becomes_text() {
    for (block, expected) in [
        (
            json!({"type": "text", "text": "Yours.", "annotations": {"audience": ["user"]}}),
            "[The tool returned no output.]",
        ),
        (
            json!({"type": "image", "mimeType": "image/svg+xml", "data": "AA=="}),
            "[An image (image/svg+xml) is omitted",
        ),
        (
            json!({"type": "image", "mimeType": "image/png", "data": ""}),
            "[An image (image/png) is omitted: it is empty",
        ),
        (
            json!({"type": "resource", "resource": {"uri": "a://b", "text": "Hi."}}),
            "[Resource a://b]\nHi.",
        ),
    ] {
        let text = convert_to_text(json!({"content": [block]}));
        assert!(text.starts_with(expected), "{text}");
    }
}

#[test]
fn audio_reaches_the_responses_api() {
    let result = json!({"content": [{"type": "audio", "mimeType": "audio/x-wav", "data": "AA=="}]});
    assert_eq!(
        convert_result(Format::OpenAiResponses, result.clone())[0]["output"],
        json!([{"type": "input_audio", "audio_url": "data:audio/wav;base64,AA=="}])
    );
    assert!(convert_to_text(result).starts_with("[Audio (audio/x-wav) is omitted"));
}

#[test]
fn structured_content_is_omitted_only_where_it_repeats_the_content() {
    let long_text = "A line.\n".repeat(100);
    let long_expected = format!(
        "{long_text}\n{}",
        json!({"body": "[The same as the text above.]", "size": 800})
    );
    for (texts, structured, expected) in [
        (&[][..], json!({"n": 1}), r#"{"n":1}"#),
        (&[r#"{ "n": 1 }"#], json!({"n": 1}), r#"{ "n": 1 }"#),
        (&["Hi."], json!({"content": "Hi."}), "Hi."),
        (
            &["Hi."],
            json!({"content": [create_text_block("Hi.")]}),
            "Hi.",
        ),
        (&["[1]"], json!({"data": {"rows": [1]}}), "[1]"),
        (&["a", "b"], json!({"result": ["a", "b"]}), "a\nb"),
        (
            &["a", "b"],
            json!({"from": "a", "to": "b"}),
            "a\nb\n{\"from\":\"a\",\"to\":\"b\"}",
        ),
        (&["Done."], json!({"rows": []}), "Done.\n{\"rows\":[]}"),
        (
            &[&long_text],
            json!({"body": long_text, "size": 800}),
            &long_expected,
        ),
    ] {
        let content = Vec::from_iter(texts.iter().map(|text| create_text_block(text)));
        assert_eq!(
            convert_to_text(json!({"content": content, "structuredContent": structured})),
            expected
        );
    }
}

#[test]
fn binary_data_is_never_sent_as_text() {
    let mut random = fastrand::Rng::with_seed(25);
    let data = BASE64_STANDARD.encode(Vec::from_iter((0..197_000).map(|_| random.u8(..))));
    let image = json!({"type": "image", "mimeType": "image/png", "data": data});
    let described = json!({"png": data, "width": 640});
    for (content, structured, image_count) in [
        // The official filesystem server's `read_media_file`.
        (json!([image]), json!({"content": [image]}), 1),
        (json!([image]), described.clone(), 1),
        (
            json!([image, create_text_block(&described.to_string())]),
            described.clone(),
            1,
        ),
        (
            json!([create_text_block(&described.to_string())]),
            described.clone(),
            0,
        ),
        (
            json!([]),
            json!({"url": format!("data:image/png;base64,{data}")}),
            0,
        ),
        (
            json!([]),
            json!({"files": [{"uri": "a://b", "blob": data}]}),
            0,
        ),
    ] {
        for &format in Format::ALL {
            let messages = convert_result(
                format,
                json!({"content": content, "structuredContent": structured}),
            )
            .to_string();
            assert_eq!(messages.matches(&data[..100]).count(), image_count);
            assert!(
                messages.len() < image_count * data.len() + 500,
                "{messages:.500}"
            );
            assert_eq!(messages.contains("width"), structured == described);
        }
    }
    let sequence = "ACGT".repeat(5000);
    let text = convert_to_text(json!({"content": [], "structuredContent": {"sequence": sequence}}));
    assert!(text.contains(&sequence));
}

#[test]
fn a_result_over_a_size_limit_is_truncated_with_a_marker() {
    let text = convert_to_text(
        json!({"content": [create_text_block(&"€".repeat(40_000)), create_text_block("more")]}),
    );
    let marker = "[Truncated: 20005 more bytes of text are omitted. The limit is 100000 bytes.]";
    assert_eq!(text, format!("{}\n{marker}", "€".repeat(33_333)));

    let tools = Toolset::new(Format::Anthropic, &[create_tool("t", json!({}))])
        .max_text_bytes(2)
        .max_media_bytes(6);
    let image = json!({"type": "image", "mimeType": "image/png", "data": "AA=="});
    let result =
        serde_json::from_value(json!({"content": [create_text_block("abc"), image, image]}))
            .unwrap();
    let call = tools
        .calls(&create_reply(Format::Anthropic, "t", json!({})))
        .remove(0);
    let parts = &tools.results([(&call, &result)])[0]["content"][0]["content"];
    assert_eq!(
        (&parts[0]["text"], &parts[1]["type"]),
        (&json!("ab"), &json!("image"))
    );
    assert!(
        parts[3]["text"]
            .as_str()
            .unwrap()
            .starts_with("[Truncated: 1 of the attachments")
    );
}
