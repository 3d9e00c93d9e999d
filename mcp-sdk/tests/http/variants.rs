//! Equivalent forms of a request from clients, proxies and shells, and responses that work for all.

use std::time::Duration;

use futures::StreamExt;
use mcp_sdk::{Context, Stream, mcp_tool};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::support::http_peer::{
    Peer, Post, Reply, chunk, connect_and_write, listen, read_to_end, server,
};

#[mcp_tool]
async fn sleep_for(seconds: u64) -> String {
    sleep(Duration::from_secs(seconds)).await;
    "done".to_owned()
}

#[mcp_tool]
fn repeat_text(text: String, cx: &Context) -> impl Stream<Item = String> + use<> {
    cx.progress_with_message(0.5, None, text.clone());
    futures::stream::iter([text])
}

fn peer() -> Peer {
    Peer::new(server().tool(SleepForTool).tool(RepeatTextTool))
}

#[tokio::test(start_paused = true)]
async fn the_response_has_a_media_type_that_the_caller_accepts() {
    let (peer, json, events) = (peer(), "application/json", "text/event-stream");
    let session = peer.session("2025-11-25").await;
    for (accept, for_value, for_stream) in [
        (None, json, events),
        (Some(""), json, events),
        (Some("*/*"), json, events),
        (
            Some("Text/Event-Stream;q=0.9,APPLICATION/JSON; charset=utf-8"),
            json,
            events,
        ),
        (Some(json), json, json),
        (Some("application/*"), json, json),
        (Some("*/*, text/event-stream; q=0"), json, json),
        (Some(events), events, events),
        (Some("text/*"), events, events),
    ] {
        for (post, kind, text) in [
            (Post::hello(), for_value, "hello"),
            (
                Post::call("repeat_text", json!({"text": "a"})),
                for_stream,
                r#"["a"]"#,
            ),
            (
                Post::call("sleep_for", json!({"seconds": 90})),
                for_stream,
                "done",
            ),
        ] {
            let post = accept
                .into_iter()
                .fold(post.without("accept"), |post, accept| {
                    post.header("accept", accept)
                });
            for post in [post.clone(), post.in_session(&session)] {
                let reply = peer.send(post).await;
                assert_eq!(
                    (reply.header("content-type"), &*reply.text()),
                    (Some(kind), text),
                    "{accept:?}"
                );
            }
        }
    }
    for accept in ["text/html", "application/xml, image/*", "*/*;q=0"] {
        peer.send(Post::hello().header("accept", accept))
            .await
            .assert_error(406, -32600, json);
    }
}

#[tokio::test]
async fn an_equivalent_request_gets_the_same_response() {
    let (peer, hello) = (peer(), Post::hello);
    let (clean, text) = (peer.send(hello()).await.body, hello().json().to_string());
    let pretty = serde_json::to_string_pretty(&hello().json()).unwrap();
    for post in [
        hello().to("POST", "/mcp/"),
        hello().to("POST", "/mcp?key=1"),
        hello()
            .to("POST", "http://localhost:80/mcp")
            .without("host"),
        hello().header("content-type", "Application/JSON ; charset=UTF-8"),
        hello().header("content-type", "application/json, application/json"),
        hello().without("content-type"),
        hello().header("content-encoding", "Identity"),
        hello()
            .header("accept", "text/html")
            .append_header("accept", "application/json"),
        hello().header("mcp-protocol-version", "2026-07-28, 2026-07-28"),
        hello().append_header("mcp-method", " tools/call "),
        hello().header("last-event-id", "7"),
        hello().body(format!("\u{feff}{text}")),
        hello().body(format!("\r\n {}\r\n", pretty.replace('\n', "\r\n"))),
        hello().body(
            text.replace('/', "\\/")
                .replace("echo", "\\u0065cho")
                .replace("\"text", "\"\\u0074ext"),
        ),
        hello()
            .set(&["error"], Value::Null)
            .set(&["trace"], json!([1])),
        hello()
            .set(&["params", "requestState"], Value::Null)
            .set(&["params", "_meta", "progressToken"], Value::Null),
    ] {
        assert_eq!(peer.send(post.clone()).await.body, clean, "{post:?}");
    }
    for id in [
        json!(0),
        json!(-1),
        json!(""),
        json!("1"),
        json!("\"é\n"),
        json!(i64::MAX),
    ] {
        assert_eq!(
            peer.send(hello().set(&["id"], id.clone())).await.last()["id"],
            id
        );
    }
}

#[tokio::test]
async fn another_ordinary_framing_gets_the_same_reply() {
    let (address, post) = (listen(server()).await, Post::hello());
    let body = post.json().to_string();
    let head = |post: &Post| post.head(&format!("content-length: {}", body.len()));
    let chunks: String = body
        .chars()
        .map(|letter| format!("1\r\n{letter}\r\n"))
        .collect();
    for request in [
        format!(
            "{}{chunks}0\r\n\r\n",
            post.head("transfer-encoding: chunked")
        ),
        head(&post.clone().header("expect", "100-continue")) + &body,
        head(&post.clone().to("POST", "//mcp")) + &body,
        head(&post.clone().to("POST", "/mcp/?a")) + &body,
        head(&post).replace("HTTP/1.1", "HTTP/1.0") + &body,
        head(&post).replace("mcp-", "MCP-") + &body,
    ] {
        let reply = read_to_end(&mut connect_and_write(address, request.as_bytes()).await).await;
        assert!(
            reply.contains(" 200 OK") && reply.contains(r#""text":"hello""#),
            "{request}\n{reply}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_tool_switches_to_an_event_stream_with_keep_alives() {
    let peer = peer();
    let (session, call) = (
        peer.session("2025-06-18").await,
        Post::call("sleep_for", json!({"seconds": 90})),
    );
    for post in [call.clone(), call.in_session(&session)] {
        let mut heard = Instant::now();
        let mut events = peer.events(post).await;
        let mut last = chunk(&mut events).await;
        assert!(heard.elapsed() <= Duration::from_secs(5));
        while let Some(bytes) = events.next().await {
            assert!(!last.contains("data: {"), "{last}");
            assert!(heard.elapsed() <= Duration::from_secs(15));
            (heard, last) = (
                Instant::now(),
                String::from_utf8(bytes.unwrap().into()).unwrap(),
            );
        }
        assert!(last.contains(r#""text":"done""#), "{last}");
    }
    let quick = peer
        .send(Post::call("sleep_for", json!({"seconds": 1})))
        .await;
    assert_eq!(quick.header("content-type"), Some("application/json"));
}

#[tokio::test(start_paused = true)]
async fn an_idle_stream_starts_at_once_and_tells_proxies_not_to_buffer() {
    let peer = peer();
    let standing = |session: String| {
        Post::bare("")
            .to("GET", "/mcp")
            .header("mcp-session-id", session)
    };
    for post in [
        Post::request(
            "subscriptions/listen",
            json!({"notifications": {"toolsListChanged": true}}),
        ),
        standing(peer.session("2025-03-26").await),
        standing(peer.session("2025-11-25").await),
        Post::bare("").to("GET", "/sse"),
    ] {
        let start = Instant::now();
        let response = peer.respond(post.into_request()).await;
        assert_eq!(response.headers()["x-accel-buffering"], "no");
        assert_eq!(
            response.headers()["cache-control"],
            "no-cache, no-transform"
        );
        let mut events = response.into_body().into_data_stream();
        assert!(!chunk(&mut events).await.is_empty());
        assert_eq!(start.elapsed(), Duration::ZERO);
        assert!(chunk(&mut events).await.starts_with(':'));
        assert!(start.elapsed() <= Duration::from_secs(15));
    }
}

#[tokio::test]
async fn any_text_in_an_event_survives_a_naive_line_splitter() {
    let breaks = [
        '\r', '\u{b}', '\u{c}', '\u{1c}', '\u{1d}', '\u{1e}', '\u{85}', '\u{2028}', '\u{2029}',
    ];
    let text = String::from_iter(breaks) + "\n\ndata: x\nid: 9\n\0\u{feff}é世🦀";
    let peer = peer();
    let session = peer.session("2025-11-25").await;
    let call = Post::call("repeat_text", json!({"text": text}))
        .live()
        .set(&["params", "_meta", "progressToken"], json!(1));
    let echo = Post::call("echo", json!({"text": text})).header("accept", "text/event-stream");
    for (post, expected_count) in [(call.clone(), 2), (call.in_session(&session), 2), (echo, 1)] {
        let reply: Reply = peer.send(post).await;
        assert!(!reply.body.contains(breaks), "{reply:?}");
        let holds = |message: &&Value| message.to_string().contains(&json!(text).to_string());
        assert_eq!(
            reply.messages().iter().filter(holds).count(),
            expected_count
        );
    }
}
