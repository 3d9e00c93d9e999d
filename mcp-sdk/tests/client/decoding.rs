//! Results reach the caller with the values that the server sent.

use axum::response::Response;
use mcp_sdk::client::{CallError, Client};
use serde_json::{Value, json};

use crate::mock::{Mock, ProtocolMode, RecordedRequest, body};

/// Responds with `member`, which is JSON text such as `"result":{}`.
fn respond_with(request: &RecordedRequest, member: &str) -> Option<Response> {
    body(
        200,
        format!(
            r#"{{"jsonrpc":"2.0","id":{},{member}}}"#,
            request.body["id"]
        ),
    )
}

async fn connect(method: &'static str, member: String) -> Client {
    let mock = Mock::on(ProtocolMode::Stateless, method, move |request| {
        respond_with(request, &member)
    });
    mock.await.client().await
}

#[tokio::test]
async fn doubles_parse_exactly() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut expected: Vec<f64> = (0..3000).map(|_| random.f64() * 100.0).collect();
    expected.push(97.45424510282939);
    let client = connect(
        "tools/call",
        format!(r#""result":{{"content":[],"structuredContent":{expected:?}}}"#),
    )
    .await;
    let output = client
        .tools()
        .call("t", ())
        .typed::<Vec<f64>>()
        .await
        .unwrap();
    assert!(*output == expected);
    assert!(output.result().structured_content == Some(json!(expected)));
}

#[tokio::test]
async fn an_object_with_a_reserved_key_is_rejected_instead_of_replaced() {
    for object in [
        r#"{"$serde_json::private::RawValue":"[1]"}"#,
        r#"{"a":[{"\u0024serde_json::private::RawValue" : "[1]"}]}"#,
    ] {
        let as_text = json!([{"type": "text", "text": object}]);
        for result in [
            format!(r#"{{"content":[],"structuredContent":{object}}}"#),
            format!(r#"{{"content":[],"isError":true,"structuredContent":{object}}}"#),
            format!(r#"{{"content":{as_text}}}"#),
        ] {
            let client = connect("tools/call", format!(r#""result":{result}"#)).await;
            let error = client
                .tools()
                .call("t", ())
                .typed::<Value>()
                .await
                .unwrap_err();
            assert!(matches!(error, CallError::Decode(_)), "{result}: {error:?}");
            assert!(error.to_string().contains("reserved"), "{error}");
        }
        let client = connect(
            "tools/call",
            format!(r#""error":{{"code":1,"message":"m","data":{object}}}"#),
        )
        .await;
        let error = client.tools().call("t", ()).await.unwrap_err();
        assert!(
            matches!(&error, CallError::Rpc(error) if error.data == Some(json!(object))),
            "{error:?}"
        );

        // Inside a string it is ordinary text.
        let client = connect("tools/call", format!(r#""result":{{"content":{as_text}}}"#)).await;
        assert_eq!(client.tools().call("t", ()).await.unwrap().text(), object);
    }
}

#[tokio::test]
async fn an_error_code_may_be_any_spelling_of_an_integer() {
    for code in ["-32000.0", "-3.2e4", r#""-32000""#] {
        let client = connect(
            "tools/call",
            format!(r#""error":{{"code":{code},"message":"quota exceeded"}}"#),
        )
        .await;
        match client.tools().call("t", ()).await {
            Err(CallError::Rpc(error)) => {
                assert_eq!((error.code, &*error.message), (-32000, "quota exceeded"))
            }
            other => panic!("{code}: {other:?}"),
        }
    }
    let client = connect("tools/call", r#""error":{"code":1.5,"message":"m"}"#.into()).await;
    let error = client.tools().call("t", ()).await.unwrap_err();
    assert!(
        matches!(&error, CallError::Decode(error) if error.to_string().contains("integer `code`")),
        "{error:?}"
    );
}

#[tokio::test]
async fn an_invalid_cache_hint_is_ignored() {
    for hint in [
        r#""cacheScope":"""#,
        r#""cacheScope":7"#,
        r#""ttlMs":-1"#,
        r#""ttlMs":0.5"#,
        r#""ttlMs":"soon""#,
    ] {
        let tools = r#""tools":[{"name":"t","inputSchema":{"type":"object"}}]"#;
        let client = connect("tools/list", format!(r#""result":{{{tools},{hint}}}"#)).await;
        assert_eq!(client.tools().list().await.unwrap()[0].name, "t", "{hint}");
        assert_eq!(client.tools().page(None).await.unwrap().cache_scope, None);

        let contents = r#""contents":[{"uri":"a://b","text":"c"}]"#;
        let client = connect(
            "resources/read",
            format!(r#""result":{{{contents},{hint}}}"#),
        )
        .await;
        assert_eq!(
            client
                .resources()
                .read("a://b")
                .await
                .unwrap()
                .contents
                .len(),
            1,
            "{hint}"
        );
    }
}
