//! Replicas that stop running while their connections stay open.

use std::sync::Mutex;
use std::time::Duration;

use axum::response::Response;
use futures::{FutureExt, StreamExt};
use mcp_sdk::client::{CallError, Change, Client};
use mcp_sdk::types::SubscriptionFilter;
use serde_json::json;
use test_support::with_timeout;
use tokio::sync::mpsc;

use crate::mock::{
    Mock, OpenStreams, ProtocolMode, RecordedRequest, advance_clock, event, notification,
    pending_response, sse, text,
};

fn announce_keep_alive(response: Option<Response>) -> Option<Response> {
    let mut response = response?;
    response
        .headers_mut()
        .insert("mcp-sdk-keep-alive", 10.into());
    Some(response)
}

fn progress(call: &RecordedRequest) -> String {
    let params = json!({"progressToken": call.body["id"], "progress": 1});
    event(&notification("notifications/progress", params))
}

/// Starts a call, and returns its result and its progress reports, which show how far it has read.
fn start(
    client: &Client,
) -> (
    impl Future<Output = Result<String, CallError>> + Unpin + use<>,
    mpsc::UnboundedReceiver<()>,
) {
    let (sender, reports) = mpsc::unbounded_channel();
    let call = client
        .tools()
        .call("t", ())
        .on_progress(move |_| sender.send(()).unwrap());
    let call = tokio::spawn(call.into_future());
    (call.map(|result| Ok(result.unwrap()?.text())), reports)
}

#[tokio::test]
async fn a_call_resumes_elsewhere_though_the_first_attempt_meets_the_frozen_replica() {
    let (open, call) = (OpenStreams::default(), Mutex::new(None));
    let mock = Mock::start(ProtocolMode::Sessions, move |recorded| {
        match (recorded.method.as_str(), recorded.nth) {
            ("tools/call", _) => {
                *call.lock().unwrap() = Some(recorded.clone());
                announce_keep_alive(open.start(format!("id: a\n{}", progress(recorded))))
            }
            ("GET", 0) => pending_response(),
            ("GET", _) => sse(event(
                &call.lock().unwrap().as_ref()?.result(text("resumed")),
            )),
            _ => None,
        }
    })
    .await;
    let (result, mut reports) = start(&mock.client().await);
    reports.recv().await;
    advance_clock(23).await;
    assert_eq!(mock.first("GET").await.header("last-event-id"), Some("a"));
    advance_clock(4).await;
    assert_eq!(with_timeout(result).await.unwrap(), "resumed");
    assert_eq!(mock.all("tools/call").len(), 1);
}

#[tokio::test]
async fn a_server_that_wakes_up_keeps_its_call() {
    let open = OpenStreams::default();
    let stream = open.clone();
    let mock = Mock::start(ProtocolMode::Sessions, move |recorded| {
        match recorded.method.as_str() {
            "tools/call" => {
                announce_keep_alive(stream.start(format!("id: a\n{}", progress(recorded))))
            }
            "GET" => pending_response(),
            _ => None,
        }
    })
    .await;
    let (result, mut reports) = start(&mock.client().await);
    reports.recv().await;
    for attempt in 0..3 {
        advance_clock(30).await;
        mock.nth("GET", attempt).await;
    }
    open.send(&mock.first("tools/call").await.result(text("awake")));
    assert_eq!(with_timeout(result).await.unwrap(), "awake");
}

#[tokio::test]
async fn a_call_that_cannot_resume_fails_only_once_it_has_had_keep_alives() {
    let open = OpenStreams::default();
    let stream = open.clone();
    let mock = Mock::on(ProtocolMode::Stateless, "tools/call", move |recorded| {
        announce_keep_alive(stream.start(progress(recorded)))
    })
    .await;
    let (mut result, mut reports) = start(&mock.client().await);
    reports.recv().await;
    advance_clock(100).await;
    tokio::time::timeout(Duration::from_millis(100), &mut result)
        .await
        .unwrap_err();

    open.write(": ping\r\n\r\n");
    open.write(&progress(&mock.first("tools/call").await));
    reports.recv().await;
    advance_clock(23).await;
    let error = with_timeout(result).await.unwrap_err();
    assert!(
        error.is_transient() && error.to_string().contains("keep-alives"),
        "{error}"
    );
}

#[tokio::test]
async fn a_listening_stream_reconnects_with_and_without_a_session() {
    for (mode, method) in [
        (ProtocolMode::Stateless, "subscriptions/listen"),
        (ProtocolMode::Sessions, "GET"),
    ] {
        let open = OpenStreams::default();
        let mock = Mock::on(mode, method, move |recorded| {
            let id = json!({"io.modelcontextprotocol/subscriptionId": recorded.body["id"]});
            let params = json!({"_meta": id, "notifications": {}});
            let first = ["subscriptions/acknowledged", "tools/list_changed"].map(|name| {
                event(&notification(
                    &format!("notifications/{name}"),
                    params.clone(),
                ))
            });
            match recorded.nth {
                1 => pending_response(),
                _ => announce_keep_alive(open.start(first.concat())),
            }
        })
        .await;
        let filter = SubscriptionFilter::new().with_tools_list_changed(true);
        let mut changes = mock
            .client()
            .await
            .connection()
            .listen(filter)
            .await
            .unwrap();
        assert_eq!(
            with_timeout(changes.next()).await.unwrap().unwrap(),
            Change::Tools
        );
        advance_clock(23).await;
        mock.nth(method, 1).await;
        advance_clock(5).await;
        assert_eq!(
            with_timeout(changes.next()).await.unwrap().unwrap(),
            Change::Unknown
        );
    }
}

#[tokio::test]
async fn an_idle_http_sse_stream_is_abandoned() {
    let open = OpenStreams::default();
    let mock = Mock::start(ProtocolMode::Sessions, move |recorded| {
        match (recorded.method.as_str(), recorded.path.as_str()) {
            ("GET", _) => {
                return announce_keep_alive(open.start("event: endpoint\ndata: /in\n\n".into()));
            }
            (_, "/mcp") => return crate::mock::status(405, &[]),
            ("initialize", _) => open
                .send(&recorded.result(crate::mock::build_handshake_result(&json!("2024-11-05")))),
            _ => {}
        }
        None
    })
    .await;
    let client = mock.client().await;
    advance_clock(23).await;
    with_timeout(client.connection().lost()).await;
}
