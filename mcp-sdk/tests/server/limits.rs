//! Each limit's error names its setter, and the next call succeeds. The limits on sessions are
//! tested in `sessions.rs`, and those of a connection in `stdio.rs`.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use futures::{StreamExt, stream};
use mcp_sdk::server::Limits;
use mcp_sdk::{AskError, Context, Server, State, Stream, mcp_resource, mcp_tool};
use serde_json::{Value, json};
use test_support::with_timeout;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use crate::support::http_peer::{
    CAPABILITIES, Peer, Post, Reply, chunk, connect_and_write, listen, message, read_to_end, server,
};

const SECOND: Duration = Duration::from_secs(1);

#[mcp_tool]
async fn sleep_for(seconds: u32) -> String {
    sleep(SECOND * seconds).await;
    "rested".to_owned()
}

#[mcp_tool]
fn count(to: u64) -> impl Stream<Item = u64> {
    stream::iter(0..to)
}

#[mcp_tool]
async fn ask(cx: &Context) -> Result<usize, AskError> {
    Ok(cx.roots("roots").await?.len())
}

#[mcp_tool(task)]
fn job() {}

#[mcp_resource(uri = "note://{id}")]
fn note(id: String) -> String {
    id
}

fn build_server(limits: Limits) -> Server {
    let server = server()
        .tool(SleepForTool)
        .tool(CountTool)
        .tool(AskTool)
        .tool(JobTool);
    server.resource(NoteResource).limits(limits)
}

fn build_sleep_call(seconds: u32) -> Post {
    Post::call("sleep_for", json!({"seconds": seconds}))
}

fn build_listen_request() -> Post {
    Post::request(
        "subscriptions/listen",
        json!({"notifications": {"toolsListChanged": true}}),
    )
}

/// Sends `post` with a body that arrives in chunks.
async fn send_slowly(
    peer: &Peer,
    post: Post,
    pieces: impl Stream<Item = &'static str> + Send + 'static,
) -> Reply {
    let body = Body::from_stream(pieces.map(|piece| Ok::<_, Infallible>(Bytes::from(piece))));
    Reply::from_response(peer.respond(post.into_request().map(|_| body)).await).await
}

#[tokio::test(start_paused = true)]
async fn message_bytes_is_exact_and_rejects_a_declared_length_unread() {
    let exact = Post::hello().body;
    let peer = Peer::new(build_server(Limits::default().message_bytes(exact.len())));
    let longer = Post::hello().body([&exact[..], b" "].concat());
    let (declared, start) = (
        Post::hello().header("content-length", "1000000"),
        Instant::now(),
    );
    for reply in [
        peer.send(longer.clone()).await,
        peer.send(longer.to("POST", "/sse/message?sessionId=a"))
            .await,
        send_slowly(&peer, declared, stream::pending()).await,
        send_slowly(&peer, Post::hello(), stream::repeat("  ")).await,
    ] {
        reply.assert_error(413, -32600, "`Limits::message_bytes`");
    }
    assert_eq!(start.elapsed(), Duration::ZERO);
    peer.assert_healthy().await;
}

#[tokio::test]
async fn a_client_that_is_still_sending_receives_the_rejection() {
    let address = listen(build_server(Limits::default().message_bytes(1000))).await;
    let reply = Post::hello()
        .body(vec![b' '; 8 << 20])
        .send_to(address)
        .await;
    assert!(reply.starts_with("HTTP/1.1 413") && reply.contains("`Limits::message_bytes`"));
    assert!(Post::hello().send_to(address).await.contains("hello"));
}

#[tokio::test]
async fn nesting_is_exact_and_no_setting_lets_the_stack_overflow() {
    let nested = |depth: usize, key: &str| {
        let post = Post::hello().set(&["params", "arguments", key], json!("here"));
        let text = post
            .json()
            .to_string()
            .replace("\"here\"", &("[".repeat(depth) + &"]".repeat(depth)));
        post.body(text)
    };
    let peer = Peer::new(build_server(Limits::default().nesting(10)));
    assert_eq!(peer.send(nested(7, "toolCallId")).await.text(), "hello");
    let reply = peer.send(nested(8, "toolCallId")).await;
    reply.assert_error(400, -32600, "`Limits::nesting`");
    assert_eq!(reply.last()["id"], 1);
    let brackets = "[{".repeat(100);
    assert_eq!(
        peer.send(Post::call("echo", json!({"text": brackets})))
            .await
            .text(),
        brackets
    );

    let unlimited = Peer::new(build_server(Limits::default().nesting(usize::MAX)));
    unlimited
        .send(nested(100_000, "text"))
        .await
        .assert_tool_error("deeper than 127");
    unlimited.assert_healthy().await;
}

#[tokio::test]
async fn batch_length_is_exact() {
    let peer = Peer::new(build_server(Limits::default().batch_length(3)));
    let session = peer.session("2025-03-26").await;
    let pings = |count| {
        Post::bare(json!(vec![message("ping", json!({})); count]))
            .header("mcp-session-id", &session)
    };
    peer.send(pings(4))
        .await
        .assert_error(400, -32600, "`Limits::batch_length`");
    assert_eq!(
        peer.send(pings(3)).await.last().as_array().unwrap().len(),
        3
    );
}

#[tokio::test]
async fn page_size_splits_a_list_and_loses_nothing() {
    let peer = Peer::new(build_server(Limits::default().page_size(2)));
    let (mut pages, mut cursor) = (Vec::new(), Value::Null);
    while pages.is_empty() || !cursor.is_null() {
        let mut page = peer
            .send(Post::request("tools/list", json!({"cursor": cursor})))
            .await
            .result();
        cursor = page["nextCursor"].take();
        pages.push(Value::from_iter(
            page["tools"]
                .as_array()
                .unwrap()
                .iter()
                .map(|tool| tool["name"].clone()),
        ));
    }
    assert_eq!(
        json!(pages),
        json!([["ask", "count"], ["echo", "job"], ["sleep_for"]])
    );
}

#[tokio::test]
async fn session_bytes_bounds_all_that_a_session_stores() {
    let peer = Peer::new(build_server(Limits::default().session_bytes(500)));
    let (session, long) = (
        peer.session("2025-11-25").await,
        format!("note://{}", "a".repeat(500)),
    );
    let initialize = || Post::initialize("2025-11-25");
    for post in [
        initialize().set(
            &["params", "capabilities", "experimental"],
            json!({"a": long}),
        ),
        initialize().set(&["params", "clientInfo", "name"], json!(long)),
        Post::request("resources/subscribe", json!({"uri": long})).in_session(&session),
        build_listen_request().set(
            &["params", "notifications", "resourceSubscriptions"],
            json!([long]),
        ),
    ] {
        peer.send(post)
            .await
            .assert_error(200, -32602, "`Limits::session_bytes`");
    }
    peer.send(
        Post::request("resources/subscribe", json!({"uri": "note://a"})).in_session(&session),
    )
    .await
    .result();
    peer.send(initialize().set(&["params", "clientInfo", "icons"], json!([{"src": long}])))
        .await
        .result();
}

#[tokio::test]
async fn open_streams_counts_every_kind_and_frees_a_slot_on_disconnect() {
    let peer = Peer::new(build_server(Limits::default().open_streams(1)));
    let standing = Post::hello()
        .in_session(&peer.session("2025-11-25").await)
        .to("GET", "/mcp");
    let kinds = [
        build_listen_request(),
        standing,
        Post::bare("").to("GET", "/sse"),
    ];
    for kind in &kinds {
        let _open = peer.events(kind.clone()).await;
        for other in &kinds {
            peer.send(other.clone())
                .await
                .assert_error(503, -32603, "`Limits::open_streams`");
        }
        peer.assert_healthy().await;
    }
}

#[tokio::test(start_paused = true)]
async fn concurrent_calls_asks_for_a_retry_and_leaves_lists_alone() {
    let peer = Peer::new(build_server(Limits::default().concurrent_calls(2)));
    let session = peer.session("2025-11-25").await;
    let (_first, second) = (
        peer.events(build_sleep_call(90).in_session(&session)).await,
        peer.events(build_sleep_call(90)).await,
    );
    for post in [Post::hello(), Post::hello().in_session(&session)] {
        let reply = peer.send(post).await;
        reply.assert_error(503, -32603, "`Limits::concurrent_calls`");
        assert_eq!(
            (reply.header("retry-after"), &reply.last()["id"]),
            (Some("1"), &json!(1))
        );
    }
    peer.send(Post::request("tools/list", json!({})))
        .await
        .result();
    drop(second);
    peer.assert_healthy().await;
}

#[tokio::test]
async fn aggregated_bytes_ends_an_aggregated_stream_and_not_a_live_one() {
    let peer = Peer::new(build_server(Limits::default().aggregated_bytes(100)));
    let count = |to: u64| Post::call("count", json!({"to": to}));
    for post in [
        count(u64::MAX),
        count(u64::MAX).live().header("accept", "application/json"),
    ] {
        let reply = peer.send(post).await;
        reply.assert_tool_error("`Limits::aggregated_bytes`");
        assert_eq!(reply.result().get("structuredContent"), None);
    }
    assert_eq!(peer.send(count(3)).await.text(), "[0,1,2]");
    assert_eq!(
        peer.send(count(1000).live()).await.result()["_meta"]["rs.mcp-sdk/count"],
        1000
    );
}

#[tokio::test(start_paused = true)]
async fn resume_bytes_and_resume_time_bound_what_can_be_replayed() {
    let peer = Peer::new(build_server(
        Limits::default()
            .resume_bytes(100_000)
            .resume_time(SECOND * 60),
    ));
    let session = peer.session("2025-11-25").await;
    let resume_after = async |to: u64| {
        let reply = peer
            .send(
                Post::call("count", json!({"to": to}))
                    .live()
                    .in_session(&session),
            )
            .await;
        let id = reply
            .body
            .lines()
            .find_map(|line| line.strip_prefix("id: "))
            .unwrap();
        Post::hello()
            .in_session(&session)
            .to("GET", "/mcp")
            .header("last-event-id", id)
    };
    let rejected = |reply: Reply, name| {
        assert!(
            reply.last()["error"].to_string().contains(name),
            "{reply:?}"
        )
    };
    rejected(
        peer.send(resume_after(10_000).await).await,
        "`Limits::resume_bytes`",
    );
    let short = resume_after(3).await;
    assert_eq!(
        peer.send(short.clone()).await.result()["_meta"]["rs.mcp-sdk/count"],
        3
    );
    sleep(SECOND * 61).await;
    rejected(peer.send(short).await, "`Limits::resume_time`");
}

#[tokio::test(start_paused = true)]
async fn tasks_are_capped_until_task_retention_frees_a_slot() {
    let peer = Peer::new(build_server(
        Limits::default().tasks(1).task_retention(SECOND * 60),
    ));
    let extension = json!({"extensions": {"io.modelcontextprotocol/tasks": {}}});
    let job = Post::call("job", json!({})).set(&["params", "_meta", CAPABILITIES], extension);
    assert_eq!(peer.send(job.clone()).await.result()["resultType"], "task");
    sleep(SECOND * 30).await;
    peer.send(job.clone())
        .await
        .assert_error(503, -32603, "`Limits::tasks`");
    sleep(SECOND * 31).await;
    assert_eq!(peer.send(job).await.result()["resultType"], "task");
}

#[tokio::test(start_paused = true)]
async fn answer_time_ends_an_ignored_input_request() {
    let peer = Peer::new(build_server(Limits::default().answer_time(SECOND * 60)));
    let (session, start) = (peer.session("2025-11-25").await, Instant::now());
    peer.send(Post::call("ask", json!({})).in_session(&session))
        .await
        .assert_tool_error("`Limits::answer_time`");
    assert_eq!(start.elapsed().as_secs(), 60);
    peer.assert_healthy().await;
}

#[tokio::test(start_paused = true)]
async fn body_time_applies_to_the_whole_body() {
    let (peer, start) = (
        Peer::new(build_server(Limits::default().body_time(SECOND * 5))),
        Instant::now(),
    );
    let drip = stream::repeat(" ").then(|piece| async move {
        sleep(SECOND * 2).await;
        piece
    });
    send_slowly(&peer, Post::hello(), drip)
        .await
        .assert_error(408, -32600, "`Limits::body_time`");
    assert_eq!(start.elapsed().as_secs(), 5);
    peer.assert_healthy().await;
}

#[tokio::test]
async fn header_time_rejects_slow_headers_and_closes_an_idle_connection_with_no_response() {
    let address = listen(build_server(Limits::default().header_time(SECOND * 2))).await;
    let post = Post::hello();
    let head = post
        .head(&format!("content-length: {}", post.body.len()))
        .replace("connection: close\r\n", "");
    let mut slow = connect_and_write(address, &head.as_bytes()[..30]).await;
    let mut used = connect_and_write(address, &[head.as_bytes(), &post.body].concat()).await;
    let mut unused = connect_and_write(address, b"").await;
    let reply = read_to_end(&mut slow).await;
    assert!(
        reply.starts_with("HTTP/1.1 408") && reply.contains("`Limits::header_time`"),
        "{reply}"
    );
    assert_eq!(read_to_end(&mut used).await.matches("HTTP/1.1").count(), 1);
    assert_eq!(read_to_end(&mut unused).await, "");
    assert!(post.send_to(address).await.contains("hello"));
}

struct DropNotifier(Arc<Notify>);

impl Drop for DropNotifier {
    fn drop(&mut self) {
        self.0.notify_one();
    }
}

#[mcp_tool]
fn flood(dropped: &State<Arc<Notify>>) -> impl Stream<Item = String> + use<> {
    let dropped = DropNotifier(Arc::clone(dropped));
    stream::repeat_with(move || {
        let _ = &dropped;
        "x".repeat(60_000)
    })
}

#[tokio::test]
async fn stall_time_disconnects_a_stalled_reader_and_ends_its_call() {
    let dropped = Arc::new(Notify::new());
    let limits = Limits::default().stall_time(SECOND / 4).concurrent_calls(1);
    let address = listen(build_server(limits).tool(FloodTool).state(dropped.clone())).await;
    let _stalled = Post::call("flood", json!({}))
        .live()
        .connect_and_send(address)
        .await;
    with_timeout(dropped.notified()).await;
    assert!(Post::hello().send_to(address).await.contains("hello"));
}

#[tokio::test(start_paused = true)]
async fn drain_time_ends_a_call_that_outlasts_a_shutdown() {
    let server = build_server(Limits::default().drain_time(SECOND * 5));
    let (handle, peer) = (server.handle(), Peer::new(server));
    let mut events = peer.events(build_sleep_call(90)).await;
    chunk(&mut events).await;
    let (last, ()) = tokio::join!(chunk(&mut events), handle.shutdown());
    assert!(last.contains("`Limits::drain_time`"), "{last}");
}

#[mcp_tool(timeout = "2s")]
async fn with_deadline(seconds: u32) -> String {
    sleep_for(seconds).await
}

#[mcp_tool(timeout = "2s")]
fn stream_with_deadline() -> impl Stream<Item = u8> {
    stream::iter([1]).chain(stream::pending())
}

#[tokio::test(start_paused = true)]
async fn a_tools_timeout_ends_its_call_or_its_stream() {
    let peer = Peer::new(server().tool(WithDeadlineTool).tool(StreamWithDeadlineTool));
    let stream = Post::call("stream_with_deadline", json!({}));
    for post in [
        Post::call("with_deadline", json!({"seconds": 90})),
        stream.clone(),
        stream.live(),
    ] {
        let start = Instant::now();
        peer.send(post).await.assert_tool_error("timeout of 2s");
        assert_eq!(start.elapsed().as_secs(), 2);
    }
    assert_eq!(
        peer.send(Post::call("with_deadline", json!({"seconds": 1})))
            .await
            .text(),
        "rested"
    );
}

#[mcp_tool(rate_limit = "2/s")]
fn rate_limited() -> String {
    "ran".to_owned()
}

#[tokio::test(start_paused = true)]
async fn a_rate_limit_reports_the_correct_retry_delay() {
    let (peer, call) = (Peer::new(server().tool(RateLimitedTool)), || {
        Post::call("rate_limited", json!({}))
    });
    assert_eq!(peer.send(call()).await.text(), "ran");
    for _ in 0..3 {
        assert_eq!(peer.send(call()).await.text(), "ran");
        peer.send(call())
            .await
            .assert_tool_error("rate limit of 2 calls per 1s is reached: try again in 500");
        peer.assert_healthy().await;
        sleep(SECOND / 2).await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_largest_value_of_each_limit_means_no_limit() {
    let sizes = [
        Limits::message_bytes,
        Limits::nesting,
        Limits::batch_length,
        Limits::page_size,
        Limits::sessions,
        Limits::session_bytes,
        Limits::open_streams,
        Limits::concurrent_calls,
        Limits::aggregated_bytes,
        Limits::resume_bytes,
        Limits::tasks,
        Limits::memory_bytes,
        Limits::caller_share,
        Limits::id_bytes,
        Limits::name_bytes,
    ];
    let times = [
        Limits::session_idle,
        Limits::resume_time,
        Limits::task_retention,
        Limits::answer_time,
        Limits::header_time,
        Limits::body_time,
        Limits::stall_time,
        Limits::drain_time,
    ];
    let limits = sizes
        .iter()
        .fold(Limits::default(), |limits, set| set(limits, usize::MAX));
    let peer = Peer::new(build_server(
        times
            .iter()
            .fold(limits, |limits, set| set(limits, Duration::MAX)),
    ));
    let session = peer.session("2025-11-25").await;
    assert_eq!(
        peer.send(build_sleep_call(90).in_session(&session))
            .await
            .text(),
        "rested"
    );
    assert_eq!(
        peer.send(Post::request("tools/list", json!({})))
            .await
            .result()
            .get("nextCursor"),
        None
    );
}
