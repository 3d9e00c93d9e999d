//! One caller tries to exhaust a server that has the default limits, in a process capped at 1.5 GiB.
//! A second caller's small calls are answered during each attempt and after it.
//!
//! The three that fill the budget with results run at an eighth of their size and of the budget, unless
//! `MCP_FULL_SIZE` is set.

use std::any::Any;
use std::net::SocketAddr;
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use futures::future::join_all;
use mcp_sdk::server::Limits;
use mcp_sdk::{Stream, mcp_tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::Command;
use tokio::time::{sleep, timeout};

use crate::callers::{
    batch, call, discard, is_full_size, open_legacy_session, pad, read_until, replace_placeholder,
    session, tools, with_tasks,
};
use crate::http_peer::{Post, connect_and_write, listen, read_to_end};
use crate::measurements::{MIB, run_exclusively, take_peak};

const CHILD: &str = "MCP_TEST_EXHAUSTED_CHILD";
const CAP: usize = 1536 * MIB;
const BUDGET: usize = 512 * MIB;
/// What `docs/limits.md` allows beside the budget, for two workers and messages of 8 MiB.
const WORKERS: usize = 2 * 5 * 8 * MIB;

static PEAK: AtomicUsize = AtomicUsize::new(0);
static STARTED: AtomicUsize = AtomicUsize::new(0);
static RELEASED: std::sync::RwLock<()> = std::sync::RwLock::new(());

#[mcp_tool]
fn ticks(count: u64) -> impl Stream<Item = u64> {
    futures::stream::iter(0..count)
}

#[mcp_tool(blocking, timeout = "1s")]
fn block_forever() {
    STARTED.fetch_add(1, SeqCst);
    drop(RELEASED.read());
}

#[mcp_tool]
fn peak() -> String {
    PEAK.fetch_max(take_peak(), SeqCst);
    format!(
        "peak {} started {} end",
        PEAK.load(SeqCst),
        STARTED.load(SeqCst)
    )
}

#[derive(Deserialize, JsonSchema, Serialize)]
#[serde(untagged)]
enum Chain {
    Left { next: Box<Chain>, left: u8 },
    Right { next: Box<Chain>, right: u8 },
    End(u8),
}

#[derive(Deserialize, JsonSchema, Serialize)]
#[serde(untagged)]
enum Tree {
    Leaf(u8),
    Branch(Vec<Tree>),
}

#[mcp_tool]
fn decode_enums(chain: Option<Chain>, tree: Option<Tree>) -> bool {
    chain.is_some() || tree.is_some()
}

fn serve(scale: usize) {
    let limits = std::fs::read_to_string("/proc/self/limits").unwrap();
    assert!(limits.contains(&CAP.to_string()), "there is no cap");
    let _stuck = RELEASED.write();
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.worker_threads(2).max_blocking_threads(64);
    let runtime = runtime.enable_all().build().unwrap();
    let mut server = tools()
        .tool(TicksTool)
        .tool(BlockForeverTool)
        .tool(DecodeEnumsTool);
    if scale > 1 {
        server = server.limits(Limits::default().memory_bytes(BUDGET / scale));
    }
    let address = runtime.block_on(listen(server.tool(PeakTool)));
    println!("\nlistening on {address}");
    // The input ends when the test does.
    let _ = std::io::stdin().read_line(&mut String::new());
    std::process::exit(0);
}

/// The peak heap, and how many blocking functions have started.
async fn fetch_measurements(address: SocketAddr) -> (usize, usize) {
    let reply = Post::call("peak", json!({})).send_to(address).await;
    let expected_text: Vec<_> = reply
        .split_once("peak ")
        .expect(&reply)
        .1
        .split(' ')
        .collect();
    (
        expected_text[0].parse().unwrap(),
        expected_text[2].parse().unwrap(),
    )
}

/// `attempt` returns the connections that stay open afterwards.
async fn run_attempt<T: Any>(
    name: &str,
    descriptors: usize,
    scale: usize,
    attempt: impl AsyncFnOnce(SocketAddr) -> T,
) {
    let mut child = Command::new("prlimit")
        .args([format!("--as={CAP}"), format!("--nofile={descriptors}")])
        .arg(std::env::current_exe().unwrap())
        .args(["no_caller_exhausts", "--ignored", "--nocapture"])
        .env(CHILD, scale.to_string())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let address: SocketAddr = loop {
        let line = lines.next_line().await.unwrap().expect("the server died");
        if let Some(address) = line.strip_prefix("listening on ") {
            break address.parse().unwrap();
        }
    };
    let hello = async || {
        let reply = Post::hello().send_to(address).await;
        assert!(reply.contains("\"hello\""), "{name}: {reply}");
    };
    let meanwhile = async {
        loop {
            hello().await;
            sleep(Duration::from_millis(200)).await;
        }
    };
    let _open = tokio::select! {
        open = attempt(address) => open,
        () = meanwhile => unreachable!(),
    };
    hello().await;
    let peak = fetch_measurements(address).await.0;
    println!("{name}: a peak of {} MiB", peak / MIB);
    assert!(peak < (BUDGET + BUDGET / 16) / scale + WORKERS, "{name}");
}

fn scale() -> usize {
    if is_full_size() { 1 } else { 8 }
}

async fn a_batch_of_aggregated_streams(address: SocketAddr) {
    let calls = match is_full_size() {
        true => batch(0..30, "ticks", &json!({"count": 1_500_000})),
        false => batch(0..30, "blobs", &json!({"count": 137, "size": 10_000})),
    };
    let calls = calls.header("mcp-session-id", session(address, "2025-03-26").await);
    let mut reply = String::new();
    let mut socket = calls.connect_and_send(address).await;
    socket.read_to_string(&mut reply).await.unwrap();
    assert_eq!(reply.matches(r#"{"jsonrpc":"2.0","id":"#).count(), 30);
    assert!(reply.len() > 50 * MIB / scale() && reply.contains("`Limits::memory_bytes`"));
}

async fn tiny_objects(address: SocketAddr) {
    let objects = format!("[{}0]", r#"{"a":{"b":{}}},"#.repeat(8 * MIB / 15));
    let wrong = replace_placeholder(Post::call("echo", json!({"text": "here"})), &objects);
    assert!(wrong.send_to(address).await.contains(r#""isError":true"#));
    let session = session(address, "2025-11-25").await;
    for response in [
        json!({"jsonrpc": "2.0", "id": "a", "result": {"roots": "here"}}),
        json!({"jsonrpc": "2.0", "id": "a", "error": {"code": 1, "message": "", "data": "here"}}),
    ] {
        let post =
            replace_placeholder(Post::bare(response), &objects).header("mcp-session-id", &session);
        assert!(post.send_to(address).await.starts_with("HTTP/1.1 202"));
    }
    assert!(fetch_measurements(address).await.0 < 5 * 8 * MIB);
}

async fn unfinished_bodies(address: SocketAddr) -> impl Any {
    let head = Post::hello().head(&format!("content-length: {}", 32 * MIB));
    join_all((0..50).map(async |_| {
        let mut socket = connect_and_write(address, head.as_bytes()).await;
        pad(&mut socket, 31 * MIB).await;
        socket
    }))
    .await
}

async fn abandoned_calls(address: SocketAddr) {
    let session = session(address, "2025-03-26").await;
    let calls = (0..42).map(|n| {
        batch(
            n * 256..(n + 1) * 256,
            "sleep_for",
            &json!({"ms": 86_400_000}),
        )
    });
    join_all(calls.map(async |calls| {
        let mut socket = calls
            .header("mcp-session-id", &session)
            .connect_and_send(address)
            .await;
        read_until(&mut socket, "HTTP/1.1 200").await;
    }))
    .await;
}

async fn stuck_threads(address: SocketAddr) {
    let post = Post::call("block_forever", json!({}));
    for _ in 0..2 {
        for reply in join_all((0..100).map(|_| post.send_to(address))).await {
            assert!(reply.contains("exceeded its timeout"), "{reply}");
        }
    }
    assert!(fetch_measurements(address).await.1 <= 64);
}

async fn a_large_result_on_http_sse(address: SocketAddr) {
    let (mut stream, target) = open_legacy_session(address).await;
    for id in 2..4 {
        let post = Post::bare(call(id, "blobs", &json!({"count": 2, "size": 4 * MIB})));
        post.to("POST", &target).send_to(address).await;
        let post = Post::bare(call(id + 2, "blob", &json!({"size": 20 * MIB})));
        post.to("POST", &target).send_to(address).await;
    }
    assert!(discard(&mut stream, 56 * MIB).await >= 56 * MIB);
}

async fn unread_results(address: SocketAddr) -> impl Any {
    let (post, mut open) = (Post::call("blob", json!({"size": 8 * MIB})), Vec::new());
    for _ in 0..(200 / scale()).min(100) {
        let mut socket = post.connect_and_send(address).await;
        read_until(&mut socket, "HTTP/1.1 200").await;
        open.push(socket);
    }
    open
}

async fn finished_tasks(address: SocketAddr) {
    for _ in 0..160 {
        let post = with_tasks(Post::call("job", json!({"size": 2 * MIB / scale()})));
        let reply = post.send_to(address).await;
        assert!(
            reply.contains("taskId") || reply.contains("`Limits::"),
            "{reply}"
        );
    }
}

async fn a_long_id(address: SocketAddr) {
    let post = Post::call("ticks", json!({"count": 100})).live();
    let post = post.in_session(&session(address, "2025-11-25").await);
    let reply = post
        .set(&["id"], json!("i".repeat(MIB)))
        .send_to(address)
        .await;
    assert!(reply.starts_with("HTTP/1.1 400") && reply.contains("`Limits::id_bytes`"));
    assert!(fetch_measurements(address).await.0 < 6 * MIB);
}

async fn untagged_enums(address: SocketAddr) {
    let chain = (0..40).fold(json!(0), |next, _| json!({"next": next, "right": 1}));
    let tree = (0..90).fold(json!(vec![0; 300_000]), |inner: Value, _| json!([inner]));
    let posts = [
        json!({"chain": chain}),
        json!({"chain": chain}),
        json!({"tree": tree}),
    ];
    let posts = posts.map(|arguments| Post::call("decode_enums", arguments));
    for reply in join_all(posts.iter().map(|post| post.send_to(address))).await {
        assert!(reply.contains(r#""result""#), "{reply:.300}");
    }
    assert!(fetch_measurements(address).await.0 < 64 * MIB);
}

async fn silent_sockets(address: SocketAddr) -> impl Any {
    let mut open = Vec::new();
    for _ in 0..150 {
        open.push(connect_and_write(address, b"").await);
    }
    // `Limits::header_time` would close it only after 75 s.
    let closed = timeout(Duration::from_secs(50), read_to_end(&mut open[0])).await;
    assert_eq!(closed.unwrap(), "");
    open
}

/// The test runs itself again as each server.
#[test]
#[ignore = "a resource check"]
fn no_caller_exhausts_a_server_with_the_default_limits() {
    if let Ok(scale) = std::env::var(CHILD) {
        return serve(scale.parse().unwrap());
    }
    run_exclusively(async {
        // Those that mostly wait run beside those that mostly compute.
        let waiting = async {
            run_attempt("unfinished bodies", 1024, 1, unfinished_bodies).await;
            run_attempt("abandoned naps", 1024, 1, abandoned_calls).await;
            run_attempt("stuck threads", 1024, 1, stuck_threads).await;
            run_attempt("silent sockets", 128, 1, silent_sockets).await;
            run_attempt("a long id", 1024, 1, a_long_id).await;
            run_attempt("untagged enums", 1024, 1, untagged_enums).await;
            run_attempt("tiny objects", 1024, 1, tiny_objects).await;
            run_attempt("HTTP+SSE", 1024, 1, a_large_result_on_http_sse).await;
            run_attempt("unread results", 1024, scale(), unread_results).await;
        };
        let computing = async {
            run_attempt("a batch", 1024, scale(), a_batch_of_aggregated_streams).await;
            run_attempt("finished tasks", 1024, scale(), finished_tasks).await;
        };
        tokio::join!(waiting, computing);
    });
}
