//! Requests and notifications of the user's own.

use std::time::Duration;

use mcp_sdk::message::{Message, Payload};
use mcp_sdk::server::{Hook, Limits, MethodHandler, Next, Outcome};
use mcp_sdk::types::RpcError;
use mcp_sdk::{Context, Server};
use serde_json::json;
use test_support::with_timeout;
use tokio::sync::mpsc;

use crate::line_peer::LinePeer;
use crate::support::http_peer::{self, Peer, Post, chunk};

pub(crate) fn mirror(name: &str) -> MethodHandler {
    MethodHandler::request(name, |cx, _| async move {
        Ok(cx.raw_arguments().parse().unwrap())
    })
}

#[tokio::test]
async fn a_custom_method_gives_core_member_names_its_own_types() {
    let peer = Peer::new(http_peer::server().method(mirror("x.y/mirror")));
    let session = peer.session("2025-11-25").await;
    let params = json!({"name": 7, "uri": [1], "taskId": {}, "arguments": 2});
    let post = Post::request("x.y/mirror", params.clone());
    assert_eq!(
        peer.send(post.clone().in_session(&session)).await.result(),
        params
    );
    let result = peer.send(post).await.result();
    assert_eq!(
        (&result["name"], &result["resultType"]),
        (&json!(7), &json!("complete"))
    );
    let core = Post::request("tools/call", json!({"name": 7}));
    peer.send(core)
        .await
        .assert_error(400, -32602, "must be a string");
}

#[tokio::test]
async fn a_method_has_scopes_a_timeout_and_a_rate_as_a_tool_does() {
    let stuck = MethodHandler::request("x.y/stuck", |_, _| std::future::pending());
    let server = Server::new("s", "1")
        .method(mirror("x.y/admin").scopes(["admin"]))
        .method(mirror("x.y/rare").rate_limit(1, Duration::from_secs(3600)))
        .method(stuck.timeout(Duration::from_millis(1)));
    let peer = Peer::new(server);
    let send = async |method| peer.send(Post::request(method, json!({}))).await;
    send("x.y/admin")
        .await
        .assert_error(403, -32600, "authenticated");
    send("x.y/rare").await.result();
    send("x.y/rare")
        .await
        .assert_error(200, -32603, "rate limit");
    send("x.y/stuck")
        .await
        .assert_error(200, -32603, "`x.y/stuck` exceeded its timeout");
    send("x.y/none")
        .await
        .assert_error(404, -32601, "no method");
}

#[tokio::test]
async fn a_hook_sees_no_custom_method() {
    struct Closed;
    impl Hook for Closed {
        async fn call(&self, _: &Context, next: Next<'_>) -> Outcome {
            next.refuse("closed")
        }
    }
    let peer = Peer::new(http_peer::server().hook(Closed).method(mirror("x.y/m")));
    peer.send(Post::hello()).await.assert_tool_error("closed");
    assert_eq!(
        peer.send(Post::request("x.y/m", json!({"a": 1})))
            .await
            .result()["a"],
        1
    );
}

#[tokio::test]
async fn a_method_asks_in_rounds_and_its_state_fits_no_other_params() {
    let ask = MethodHandler::request("x.y/ask", |cx, _| async move {
        Ok(Payload::new().with("roots", cx.roots("where").await.unwrap().len()))
    });
    let peer = Peer::new(Server::new("s", "1").method(ask));
    let post = |params| {
        let capabilities = [
            "params",
            "_meta",
            "io.modelcontextprotocol/clientCapabilities",
        ];
        Post::request("x.y/ask", params).set(&capabilities, json!({"roots": {}}))
    };
    let state = peer.send(post(json!({"n": 1}))).await.result()["requestState"].take();
    let retry = |n| {
        post(json!({"n": n, "requestState": state, "inputResponses": {"where": {"roots": []}}}))
    };
    assert_eq!(peer.send(retry(1)).await.result()["roots"], 0);
    peer.send(retry(2))
        .await
        .assert_error(200, -32602, "another request");
}

#[tokio::test]
async fn the_subject_of_a_method_must_be_mirrored() {
    let peer = Peer::new(Server::new("s", "1").method(mirror("x.y/get").subject("key")));
    let post = Post::request("x.y/get", json!({"key": "a"}));
    peer.send(post.clone().header("mcp-name", "a"))
        .await
        .result();
    peer.send(post.header("mcp-name", "b")).await.assert_error(
        400,
        RpcError::HEADER_MISMATCH,
        "mcp-name",
    );
}

#[tokio::test]
async fn a_long_lived_method_streams_without_a_call_slot_and_delays_no_shutdown() {
    let watch = MethodHandler::request("x.y/watch", |cx, _| async move {
        cx.notify(Message::new("x.y/\"tick\"\n", Payload::new()))
            .await?;
        std::future::pending().await
    });
    let limits = Limits::default()
        .concurrent_calls(1)
        .drain_time(Duration::from_secs(3600));
    let server = http_peer::server()
        .method(watch.long_lived())
        .limits(limits);
    let (handle, peer) = (server.handle(), Peer::new(server));
    let mut events = peer.events(Post::request("x.y/watch", json!({}))).await;
    let tick = chunk(&mut events).await;
    assert!(
        tick.contains(r#""x.y/\"tick\"\n""#) && tick.contains("subscriptionId"),
        "{tick}"
    );
    peer.assert_healthy().await;
    with_timeout(handle.shutdown()).await;
    assert!(chunk(&mut events).await.contains(r#""result""#));
}

#[tokio::test(start_paused = true)]
async fn a_notifier_waits_for_its_reader_and_fails_once_the_call_is_over() {
    let (sender, mut sent) = mpsc::unbounded_channel();
    let flood = MethodHandler::request("x.y/flood", move |cx, _| {
        let sender = sender.clone();
        tokio::spawn(async move {
            let tick = Message::new("x.y/tick", Payload::new().with("text", "x".repeat(1000)));
            while cx.notify(tick.clone()).await.is_ok() {
                sender.send(()).unwrap();
            }
        });
        std::future::pending()
    });
    let mut events = Peer::new(Server::new("s", "1").method(flood))
        .events(Post::request("x.y/flood", json!({})))
        .await;
    chunk(&mut events).await;
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert!((1..200).contains(&sent.len()), "{}", sent.len());
    drop(events);
    while with_timeout(sent.recv()).await.is_some() {}
}

#[tokio::test]
async fn notifications_reach_their_function_in_order_on_each_transport() {
    let (sender, mut heard) = mpsc::unbounded_channel();
    let server = || {
        let sender = sender.clone();
        Server::new("s", "1").method(MethodHandler::notification("x.y/seen", move |_, params| {
            sender.send(params.get::<u8>("name").unwrap()).unwrap();
            async {}
        }))
    };
    let mut lines = LinePeer::in_session(server()).await;
    for name in 0..20 {
        lines
            .send(json!({"method": "x.y/seen", "params": {"name": name}}))
            .await;
    }
    assert_eq!(
        lines.request("x.y/seen", json!({})).await["error"]["code"],
        -32601
    );
    let peer = Peer::new(server());
    let post = |name| Post::request("x.y/seen", json!({"name": name})).unset(&["id"]);
    assert_eq!(peer.send(post(20)).await.status, 202);
    let session = peer.session("2025-11-25").await;
    assert_eq!(peer.send(post(21).in_session(&session)).await.status, 202);
    for name in 0..22 {
        assert_eq!(heard.try_recv(), Ok(name));
    }
}

#[tokio::test]
async fn a_function_sends_a_request_of_its_own_in_a_session_and_is_told_why_not_outside() {
    let relay = MethodHandler::request("x.y/relay", |cx, _| async move {
        let answer = cx
            .request(Message::new("x.y/question", Payload::new().with("q", 1)))
            .await;
        answer.map_err(|error| RpcError::internal(error.to_string()))
    });
    let server = || Server::new("s", "1").method(relay.clone());
    let mut lines = LinePeer::in_session(server()).await;
    let question = lines.request("x.y/relay", json!({})).await;
    assert_eq!(
        (&question["method"], &question["params"]),
        (&json!("x.y/question"), &json!({"q": 1}))
    );
    lines
        .send(json!({"id": question["id"], "result": {"a": 2}}))
        .await;
    assert_eq!(lines.next().await["result"], json!({"a": 2}));
    let outside = Peer::new(server())
        .send(Post::request("x.y/relay", json!({})))
        .await;
    outside.assert_error(200, -32603, "does not support requests from the server");
}

#[tokio::test]
async fn the_fallback_gets_what_nothing_else_serves_and_its_result_is_sent_as_it_is() {
    let server = http_peer::server().fallback(|_, request: Message| async move {
        let result: Payload = r#"{"z":1e400,"resultType":"odd","_meta":{"k":1}}"#.parse().unwrap();
        Ok(result.with("method", request.method()))
    });
    let peer = Peer::new(server);
    for method in ["x.y/any", "prompts/list"] {
        let body = peer.send(Post::request(method, json!({}))).await.body;
        let expected = format!(
            r#""result":{{"z":1e400,"method":"{method}","resultType":"odd","_meta":{{"k":1,"#
        );
        assert!(body.contains(&expected), "{body}");
    }
    peer.assert_healthy().await;
}
