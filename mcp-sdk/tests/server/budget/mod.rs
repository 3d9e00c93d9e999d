//! The memory budget, and each caller's share of the calls, tasks and streams.

mod slow_peers;
mod task_results;

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use axum::body::{Body, Bytes};
use axum::http::Response;
use futures::future::join_all;
use futures::{StreamExt, stream};
use mcp_sdk::message::{Message, Payload};
use mcp_sdk::server::{CapacityError, Forward, Limits, Middleware};
use mcp_sdk::store::{Kind, MemoryStore, Store};
use mcp_sdk::types::{ProtocolVersion, RpcError};
use mcp_sdk::{AskError, Client, Context, Principal, Server, State, Stream, mcp_tool};
use serde_json::{Value, json};
use test_support::with_timeout;
use tokio::io::AsyncReadExt;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use crate::support::http_peer::{
    CAPABILITIES, Peer, Post, Reply, listen, read_chunk_containing, server,
};

const SECOND: Duration = Duration::from_secs(1);
const MIB: usize = 1 << 20;

#[mcp_tool]
async fn long_sleep() {
    sleep(SECOND * 1000).await;
}

#[mcp_tool(task)]
async fn sized_task(size: Option<usize>) -> String {
    match size {
        Some(size) => "x".repeat(size),
        None => std::future::pending().await,
    }
}

#[mcp_tool]
fn blob(size: usize) -> String {
    "x".repeat(size)
}

#[mcp_tool(read_only)]
fn view(size: usize) -> String {
    "x".repeat(size)
}

#[mcp_tool]
fn blobs(count: usize) -> impl Stream<Item = String> {
    stream::iter(std::iter::repeat_n("x".repeat(10_000), count))
}

fn build_server(limits: Limits) -> Server {
    let server = server()
        .tool(LongSleepTool)
        .tool(SizedTaskTool)
        .tool(BlobTool);
    server.tool(ViewTool).tool(BlobsTool).limits(limits)
}

fn build_sized_call(name: &str, size: usize) -> Post {
    Post::call(name, json!({"size": size}))
}

fn with_tasks(post: Post) -> Post {
    let extension = json!({"extensions": {"io.modelcontextprotocol/tasks": {}}});
    post.set(&["params", "_meta", CAPABILITIES], extension)
}

fn build_listen_request() -> Post {
    let params = json!({"notifications": {"toolsListChanged": true}});
    Post::request("subscriptions/listen", params)
}

async fn respond_as(peer: &Peer, principal: &Principal, post: Post) -> Response<Body> {
    let mut request = post.into_request();
    request.extensions_mut().insert(principal.clone());
    peer.respond(request).await
}

fn build_padded_call(size: usize) -> Post {
    Post::hello().body([Post::hello().body, vec![b' '; size]].concat())
}

#[tokio::test(start_paused = true)]
async fn an_unread_response_delays_or_rejects_large_work_but_not_small_calls() {
    let peer = Peer::new(build_server(Limits::default().memory_bytes(4 * MIB)));
    let unread = peer
        .respond(build_sized_call("blob", 3 * MIB).into_request())
        .await;
    let name = "`Limits::memory_bytes`";
    peer.send(build_padded_call(MIB))
        .await
        .assert_error(503, -32603, name);
    peer.send(build_sized_call("view", MIB))
        .await
        .assert_error(503, -32603, name);
    // This call may have had an effect, so it does not get a retryable status.
    peer.send(build_sized_call("blob", MIB))
        .await
        .assert_error(200, -32603, name);
    peer.send(Post::call("blobs", json!({"count": 100})))
        .await
        .assert_tool_error(name);
    assert_eq!(
        peer.send(build_sized_call("blob", 100_000))
            .await
            .text()
            .len(),
        100_000
    );
    peer.assert_healthy().await;

    let (waited, ()) = tokio::join!(peer.send(build_padded_call(MIB)), async {
        sleep(SECOND).await;
        drop(unread);
    });
    assert_eq!(waited.text(), "hello");
    peer.send(build_padded_call(2 * MIB))
        .await
        .assert_error(413, -32600, name);
}

#[tokio::test(start_paused = true)]
async fn a_503_is_marked_as_not_executed_only_if_no_handler_ran() {
    let limits = Limits::default().memory_bytes(4 * MIB).concurrent_calls(1);
    let peer = Peer::new(build_server(limits));
    let _unread = peer
        .respond(build_sized_call("blob", 3 * MIB).into_request())
        .await;
    let dropped_result = peer.send(build_sized_call("view", MIB)).await;
    let rejected_body = peer.send(build_padded_call(MIB)).await;
    let _running = peer.events(Post::call("long_sleep", json!({}))).await;
    let rejected_call = peer.send(Post::hello()).await;
    for (reply, expected) in [
        (dropped_result, None),
        (rejected_body, Some("true")),
        (rejected_call, Some("true")),
    ] {
        assert_eq!(
            (reply.status, reply.header("mcp-sdk-not-executed")),
            (503, expected)
        );
    }
}

/// Forwards a call, and then a request that the server has no capacity for.
struct CallThenListen;

impl Middleware for CallThenListen {
    async fn request(
        &self,
        _: &Context,
        request: Message,
        next: Forward<'_>,
    ) -> Result<Payload, RpcError> {
        next.clone().run(request.clone()).await?;
        let params = request
            .into_params()
            .with("notifications", json!({"toolsListChanged": true}));
        next.run(Message::new("subscriptions/listen", params)).await
    }
}

#[tokio::test]
async fn a_rejection_after_middleware_has_run_a_handler_is_not_retryable() {
    let server = build_server(Limits::default().open_streams(0)).middleware(CallThenListen);
    let reply = Peer::new(server).send(Post::hello()).await;
    reply.assert_error(200, -32603, "`Limits::open_streams`");
}

#[mcp_tool]
fn reserve(cx: &Context, size: usize) -> Result<usize, CapacityError> {
    Ok(cx
        .memory_budget()
        .try_reserve(cx.quota_key(), size)?
        .bytes())
}

#[tokio::test]
async fn an_extension_and_a_handler_share_the_budget_of_the_server() {
    let server = build_server(Limits::default().memory_bytes(4 * MIB)).tool(ReserveTool);
    let (handle, peer) = (server.handle(), Peer::new(server));
    let reservation = handle
        .memory_budget()
        .unwrap()
        .try_reserve(None, 3 * MIB)
        .unwrap();
    peer.send(build_sized_call("reserve", MIB))
        .await
        .assert_tool_error("`Limits::memory_bytes`");
    assert_eq!(peer.send(build_sized_call("view", MIB)).await.status, 503);
    drop(reservation);
    assert_eq!(
        peer.send(build_sized_call("reserve", MIB)).await.text(),
        MIB.to_string()
    );
}

#[tokio::test]
async fn event_logs_are_evicted_for_requests() {
    let peer = Peer::new(build_server(Limits::default().memory_bytes(4 * MIB)));
    let session = peer.session("2025-11-25").await;
    for _ in 0..3 {
        let post = Post::call("blobs", json!({"count": 60})).live();
        peer.send(post.in_session(&session)).await.result();
    }
    assert_eq!(
        peer.send(build_padded_call(3 * MIB / 2)).await.text(),
        "hello"
    );
}

#[tokio::test]
async fn each_batch_member_whose_result_does_not_fit_gets_an_error() {
    let peer = Peer::new(build_server(Limits::default().memory_bytes(4 * MIB)));
    let session = peer.session("2025-03-26").await;
    let member = |id| {
        build_sized_call("blob", 300_000)
            .in_session(&session)
            .set(&["id"], json!(id))
            .json()
    };
    let batch = Post::bare(Value::from_iter((0..8).map(member)));
    let reply = peer
        .send(batch.header("mcp-session-id", &session))
        .await
        .last();
    let (results, errors): (Vec<_>, Vec<_>) =
        (reply.as_array().unwrap().iter()).partition(|value| value["result"].is_object());
    assert_eq!((results.len(), errors.len()), (3, 5));
    assert!(
        errors
            .iter()
            .all(|value| value["id"].is_u64() && value.to_string().contains("memory_bytes"))
    );
}

#[tokio::test(start_paused = true)]
async fn a_principal_cannot_take_all_calls_tasks_streams_or_bytes() {
    let limits = || Limits::default().caller_share(50);
    for (limits, post) in [
        (
            limits().concurrent_calls(4),
            Post::call("long_sleep", json!({})),
        ),
        (
            limits().tasks(4),
            with_tasks(Post::call("sized_task", json!({}))),
        ),
        (limits().open_streams(4), build_listen_request()),
        (
            limits().memory_bytes(450_000),
            build_sized_call("view", 100_000),
        ),
    ] {
        let (peer, mut held) = (Peer::new(build_server(limits)), Vec::new());
        let (ada, bob) = (Principal::new("ada"), Principal::new("bob"));
        for _ in 0..2 {
            held.push(respond_as(&peer, &ada, post.clone()).await);
        }
        let rejected = Reply::from_response(respond_as(&peer, &ada, post.clone()).await).await;
        rejected.assert_error(503, -32603, "`Limits::caller_share`");
        held.push(respond_as(&peer, &bob, post.clone()).await);
        assert!(held.iter().all(|value| value.status() == 200), "{post:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_detached_call_is_preempted_and_a_resume_reports_it() {
    let peer = Peer::new(build_server(Limits::default().concurrent_calls(2)));
    let session = peer.session("2025-11-25").await;
    let long_sleep = || Post::call("long_sleep", json!({})).in_session(&session);
    let (_connected, mut left) = (
        peer.events(long_sleep()).await,
        peer.events(long_sleep()).await,
    );
    let first = read_chunk_containing(&mut left, "id: ").await;
    let full = peer.send(Post::hello()).await;
    full.assert_error(503, -32603, "`Limits::concurrent_calls`");

    let id = first
        .lines()
        .find_map(|line| line.strip_prefix("id: "))
        .unwrap();
    let resume = || long_sleep().to("GET", "/mcp").header("last-event-id", id);
    drop(left);
    let resumed = tokio::spawn(peer.events(resume()).await.count());
    sleep(SECOND * 10).await;
    assert_eq!(peer.send(Post::hello()).await.status, 503);

    resumed.abort();
    sleep(SECOND * 10).await;
    peer.assert_healthy().await;
    peer.send(resume())
        .await
        .assert_error(200, -32603, "client was disconnected");
}

struct Gate {
    started: AtomicUsize,
    open: Semaphore,
}

#[mcp_tool(blocking, timeout = "300ms")]
fn blocking_wait(gate: &State<Arc<Gate>>) {
    gate.started.fetch_add(1, SeqCst);
    drop(futures::executor::block_on(gate.open.acquire()));
}

#[test]
fn a_blocking_call_keeps_its_slot_to_the_end_and_never_starts_late() {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime
        .max_blocking_threads(1)
        .enable_all()
        .build()
        .unwrap();
    let gate = Arc::new(Gate {
        started: AtomicUsize::new(0),
        open: Semaphore::new(0),
    });
    let blocking_wait = || Post::call("blocking_wait", json!({}));
    let rejection = runtime.block_on(async {
        let server = build_server(Limits::default().concurrent_calls(2)).tool(BlockingWaitTool);
        let peer = Peer::new(server.state(Arc::clone(&gate)));
        while gate.started.load(SeqCst) == 0 {
            peer.send(blocking_wait()).await;
        }
        // These wait behind the first: one times out, and one is cancelled.
        peer.send(blocking_wait()).await;
        let _ = tokio::time::timeout(SECOND / 100, peer.send(blocking_wait())).await;
        let _streaming = peer
            .events(Post::call("blobs", json!({"count": 1000})).live())
            .await;
        let rejection = peer.send(Post::hello()).await;

        gate.open.add_permits(1);
        tokio::task::spawn_blocking(|| ()).await.unwrap();
        peer.assert_healthy().await;
        rejection
    });
    rejection.assert_error(503, -32603, "`Limits::concurrent_calls`");
    assert_eq!(gate.started.load(SeqCst), 1);
}

#[tokio::test]
async fn id_bytes_is_exact_for_an_id_and_a_progress_token() {
    let peer = Peer::new(build_server(Limits::default().id_bytes(4)));
    for path in [&["id"][..], &["params", "_meta", "progressToken"]] {
        assert_eq!(
            peer.send(Post::hello().set(path, json!("four")))
                .await
                .text(),
            "hello"
        );
        let long = Post::hello().set(path, json!("seven"));
        let reply = peer.send(long.clone()).await;
        reply.assert_error(400, -32600, "`Limits::id_bytes`");
        assert_eq!(reply.last()["id"], long.json()["id"]);
    }
}

#[tokio::test]
async fn name_bytes_is_exact() {
    let peer = Peer::new(build_server(Limits::default().name_bytes(4)));
    peer.assert_healthy().await;
    let reply = peer.send(Post::call("blobs", json!({"count": 1}))).await;
    reply.assert_error(400, -32600, "`Limits::name_bytes`");
}

#[tokio::test]
async fn http_sse_carries_results_and_streams_larger_than_a_log() {
    let address = listen(build_server(Limits::default().resume_bytes(10_000))).await;
    let client = Client::builder().protocol_version(ProtocolVersion::V2024_11_05);
    let client = client
        .connect(format!("http://{address}/sse"))
        .await
        .unwrap();
    let (first, second) = tokio::join!(client.blob(MIB), client.blob(MIB));
    assert_eq!(first.unwrap().len() + second.unwrap().len(), 2 * MIB);
    let items = client.blobs(200).await.unwrap();
    assert_eq!(items.map(Result::unwrap).count().await, 200);
}

#[tokio::test]
async fn the_longest_idle_session_is_evicted_from_the_memory_store() {
    let store = MemoryStore::new().max_record_bytes(100_000);
    let peer = Peer::new(build_server(Limits::default()).store(store.clone()));
    let first = peer.session("2025-11-25").await;
    let heavy = Post::initialize("2025-11-25")
        .set(&["params", "clientInfo", "name"], json!("n".repeat(30_000)));
    for _ in 0..10 {
        peer.send(heavy.clone()).await.result();
    }
    assert_eq!(store.count(Kind::Session).await.unwrap(), Some(3));
    let gone = peer.send(Post::hello().in_session(&first)).await;
    gone.assert_error(404, -32600, "`Limits::sessions`");
}

#[tokio::test(start_paused = true)]
async fn a_listening_stream_ends_with_its_token() {
    let peer = Peer::new(build_server(Limits::default()));
    let now = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap()
        .as_secs();
    let claims = json!({"exp": now + 3600}).as_object().unwrap().clone();
    let ada = Principal::new("ada").with_claims(claims);
    let opened = respond_as(&peer, &ada, Post::initialize("2025-11-25")).await;
    let session = opened.headers()["mcp-session-id"].to_str().unwrap();
    let standing = Post::hello().in_session(session).to("GET", "/mcp");
    for post in [
        build_listen_request(),
        standing,
        Post::bare("").to("GET", "/sse"),
    ] {
        let start = Instant::now();
        let ended = tokio::time::timeout(
            SECOND * 3601,
            Reply::from_response(respond_as(&peer, &ada, post).await),
        );
        assert_eq!(ended.await.unwrap().status, 200);
        assert!(start.elapsed() > SECOND * 3400);
    }
}

#[mcp_tool]
async fn roots_error(cx: &Context) -> String {
    match cx.roots("roots").await {
        Err(AskError::Failed(error)) => error.data.unwrap_or_default().to_string(),
        other => format!("{other:?}"),
    }
}

#[tokio::test]
async fn large_data_in_an_error_from_a_client_arrives_whole_as_text() {
    let peer = Peer::new(server().tool(RootsErrorTool));
    let session = peer.session("2025-11-25").await;
    let (small, large) = (json!([{"a": "\""}]), json!(vec![json!({"a": "\""}); 2000]));
    for (data, seen) in [(&small, small.clone()), (&large, large.to_string().into())] {
        let mut events = peer
            .events(Post::call("roots_error", json!({})).in_session(&session))
            .await;
        let mut next = async |expected_text| {
            let chunk = read_chunk_containing(&mut events, expected_text).await;
            serde_json::from_str::<Value>(&chunk[chunk.find('{').unwrap()..]).unwrap()
        };
        let error = json!({"code": 1, "message": "no", "data": data});
        let answer =
            json!({"jsonrpc": "2.0", "error": error, "id": next("roots/list").await["id"]});
        let answer = Post::bare(answer).header("mcp-session-id", &session);
        assert_eq!(peer.send(answer).await.status, 202);
        assert_eq!(
            next("content").await["result"]["content"][0]["text"],
            seen.to_string()
        );
    }
}

#[mcp_sdk::mcp_resource(uri = "tree://root{/path*}")]
fn depth(path: Vec<String>) -> String {
    path.len().to_string()
}

#[tokio::test]
async fn a_uri_has_a_bounded_number_of_items_for_one_variable() {
    let peer = Peer::new(server().resource(DepthResource));
    let session = peer.session("2025-11-25").await;
    let read = |items| {
        let uri = format!("tree://root{}", "/a".repeat(items));
        peer.send(Post::request("resources/read", json!({"uri": uri})).in_session(&session))
    };
    assert_eq!(read(4096).await.result()["contents"][0]["text"], "4096");
    assert_eq!(read(4097).await.last()["error"]["code"], -32002);
}
