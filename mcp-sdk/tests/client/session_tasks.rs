//! Tools that a 2025-11-25 server runs only as tasks.

use axum::response::Response;
use futures::{StreamExt, TryStreamExt};
use mcp_sdk::client::{CallError, RawEvent};
use mcp_sdk::message::{Message, Payload};
use serde_json::{Value, json};
use test_support::with_timeout;

use crate::mock::{
    Mock, ProtocolMode, RecordedRequest, build_handshake_result, event, notification,
    pending_response, sse, text,
};

/// A server with the tools `research`, which requires a task, and `echo`. `research` is missing
/// from the first `stale_list_count` lists.
async fn start_server(
    stale_list_count: usize,
    respond_with_result: impl Fn(&RecordedRequest) -> Option<Response> + Send + Sync + 'static,
) -> Mock {
    Mock::start(ProtocolMode::Sessions, move |request| match request.method.as_str() {
        "initialize" => {
            let mut result = build_handshake_result(&json!("2025-11-25"));
            result["capabilities"]["tasks"] = json!({"cancel": {}, "requests": {"tools": {"call": {}}}});
            request.ok(result)
        }
        "tools/list" if request.nth < stale_list_count => request.ok(json!({"tools": []})),
        "tools/list" => request.ok(json!({"tools": [
            {"name": "research", "inputSchema": {"type": "object"}, "execution": {"taskSupport": "required"}},
            {"name": "echo", "inputSchema": {"type": "object"}, "execution": {"taskSupport": "optional"}},
        ]})),
        "tools/call" if request.params()["task"].is_object() => {
            request.ok(json!({"task": {"taskId": "t1", "status": "working"}}))
        }
        "tools/call" if request.params()["name"] != "echo" => request.error(200, -32601, Value::Null),
        "tasks/result" => respond_with_result(request),
        _ => None,
    })
    .await
}

#[tokio::test]
async fn a_tool_that_requires_a_task_returns_its_result_without_an_explicit_list() {
    let mock = start_server(0, |request| request.ok(text("report"))).await;
    let client = mock.client().await;
    for (tool, expected) in [
        ("research", "report"),
        ("echo", "done"),
        ("research", "report"),
    ] {
        assert_eq!(
            client.tools().call(tool, ()).await.unwrap().text(),
            expected
        );
    }
    assert_eq!(
        mock.all("tasks/result")[0].params(),
        &json!({"taskId": "t1"})
    );
    assert_eq!(
        (mock.all("tools/list").len(), mock.all("tools/call").len()),
        (1, 3)
    );
    client.connection().close().await;
    assert!(mock.all("tasks/cancel").is_empty());
}

#[tokio::test]
async fn a_tool_added_after_the_list_is_found_and_an_unknown_tool_is_not_resent() {
    let mock = start_server(1, |request| request.ok(text("report"))).await;
    let client = mock.client().await;
    assert_eq!(
        client.tools().call("research", ()).await.unwrap().text(),
        "report"
    );
    assert!(matches!(
        client.tools().call("unknown", ()).await,
        Err(CallError::Rpc(_))
    ));
    assert_eq!(mock.all("tools/call").len(), 3);
}

#[tokio::test]
async fn an_interrupted_wait_requests_the_result_again_and_does_not_repeat_the_call() {
    let mock = start_server(0, |request| match request.nth {
        0 => sse(":\n".into()),
        _ => request.ok(text("report")),
    })
    .await;
    let result = mock.client().await.tools().call("research", ()).await;
    assert_eq!(result.unwrap().text(), "report");
    assert_eq!(mock.all("tools/call").len(), 1);
}

#[tokio::test]
async fn a_raw_call_receives_the_progress_and_result_of_the_task() {
    let mock = start_server(0, |request| {
        // Request ids are consecutive, and the call's id is its progress token.
        let token = request.body["id"].as_u64().unwrap() - 1;
        let progress = notification(
            "notifications/progress",
            json!({"progressToken": token, "progress": 1}),
        );
        sse(event(&progress) + &event(&request.result(text("report"))))
    })
    .await;
    let client = mock.client().await;
    let mut params = Payload::new().with("name", "research");
    params.insert_meta("progressToken", "mine");
    let call = client.connection().raw(&Message::new("tools/call", params));
    let events: Vec<_> = call.send().try_collect().await.unwrap();
    let [RawEvent::Notification(progress), RawEvent::Result(result)] = &events[..] else {
        panic!("{events:?}");
    };
    assert_eq!(progress.params().get("progressToken"), Some("mine"));
    assert!(result.as_str().contains("report"));
}

#[tokio::test]
async fn a_raw_call_that_requests_a_task_itself_receives_the_task() {
    let mock = start_server(0, |_| None).await;
    let params = Payload::new()
        .with("name", "research")
        .with("task", json!({"ttl": 5}));
    let call = mock
        .client()
        .await
        .connection()
        .raw(&Message::new("tools/call", params));
    let event = call.send().next().await.unwrap().unwrap();
    assert!(matches!(event, RawEvent::Result(result) if result.as_str().contains("t1")));
    assert!(mock.all("tasks/result").is_empty());
}

#[tokio::test]
async fn dropping_the_call_cancels_the_task() {
    let mock = start_server(0, |_| pending_response()).await;
    let client = mock.client().await;
    tokio::select! {
        result = with_timeout(client.tools().call("research", ())) => panic!("{result:?}"),
        _ = mock.first("tasks/result") => {}
    }
    assert_eq!(mock.first("tasks/cancel").await.params()["taskId"], "t1");
}
