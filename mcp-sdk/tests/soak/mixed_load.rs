//! Valid calls beside every way in which a client can abandon a resource.

use std::net::SocketAddr;
use std::time::Duration;

use futures::StreamExt;
use futures::future::join_all;
use mcp_sdk::server::Limits;
use mcp_sdk::types::ProtocolVersion;
use mcp_sdk::{AskError, Client, Context, Stream, mcp_tool};
use serde_json::json;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep};

use crate::callers::session;
use crate::http_peer::{CAPABILITIES, EchoCall, Post, connect_and_write, listen, server};
use crate::measurements::{descriptors, heap, run_exclusively, tasks};

const SECOND: Duration = Duration::from_secs(1);
const WAVES: usize = 3;
const ROUNDS: usize = 3;

#[mcp_tool]
fn flood(size: usize) -> impl Stream<Item = String> {
    futures::stream::repeat("x".repeat(size))
}

#[mcp_tool]
async fn ask(cx: &Context) -> Result<usize, AskError> {
    Ok(cx.roots("roots").await?.len())
}

#[mcp_tool(task)]
fn job() -> String {
    "x".repeat(1000)
}

/// A connection whose reply has begun.
async fn await_response_start(post: Post, address: SocketAddr) -> TcpStream {
    let mut socket = post.connect_and_send(address).await;
    let mut status = [0; 12];
    socket.read_exact(&mut status).await.unwrap();
    assert_eq!(&status, b"HTTP/1.1 200", "{post:?}");
    socket
}

fn build_flood_call(size: usize) -> Post {
    Post::call("flood", json!({"size": size})).live()
}

async fn typed_calls(address: SocketAddr, version: ProtocolVersion, path: &str) {
    let builder = Client::builder().protocol_version(version);
    let client = builder
        .connect(format!("http://{address}{path}"))
        .await
        .unwrap();
    for _ in 0..WAVES {
        let calls = (0..10).map(|n| client.echo(n.to_string()).into_future());
        for (n, text) in join_all(calls).await.into_iter().enumerate() {
            assert_eq!(text.unwrap(), n.to_string());
        }
        let mut dropped = client.flood(1000).await.unwrap();
        assert_eq!(dropped.next().await.unwrap().unwrap().len(), 1000);
    }
}

async fn make_abandoned_calls(address: SocketAddr) {
    let extension = json!({"extensions": {"io.modelcontextprotocol/tasks": {}}});
    let job = Post::call("job", json!({})).set(&["params", "_meta", CAPABILITIES], extension);
    let listen = Post::request(
        "subscriptions/listen",
        json!({"notifications": {"toolsListChanged": true}}),
    );
    for _ in 0..WAVES {
        for _ in 0..70 {
            session(address, "2025-11-25").await;
        }
        for dropped in [
            listen.clone(),
            Post::bare("").to("GET", "/sse"),
            build_flood_call(1000),
            job.clone(),
        ] {
            await_response_start(dropped, address).await;
        }
        for dropped in [
            build_flood_call(1000),
            Post::call("ask", json!({})),
            Post::hello().to("GET", "/mcp"),
        ] {
            await_response_start(
                dropped.in_session(&session(address, "2025-11-25").await),
                address,
            )
            .await;
        }
        assert!(
            Post::hello()
                .body("{")
                .send_to(address)
                .await
                .contains("-32700")
        );
    }
}

/// Returns the connections that stall, which the server has to end by itself.
async fn round(address: SocketAddr) -> Vec<TcpStream> {
    let mut stalled = Vec::new();
    for _ in 0..2 {
        stalled.push(await_response_start(build_flood_call(50_000), address).await);
        stalled.push(
            await_response_start(
                build_flood_call(50_000).in_session(&session(address, "2025-11-25").await),
                address,
            )
            .await,
        );
        stalled.push(connect_and_write(address, b"POST /mcp HT").await);
        stalled.push(
            connect_and_write(
                address,
                Post::hello().head("content-length: 1000000").as_bytes(),
            )
            .await,
        );
    }
    tokio::join!(
        typed_calls(address, ProtocolVersion::V2026_07_28, "/mcp"),
        typed_calls(address, ProtocolVersion::V2025_11_25, "/mcp"),
        typed_calls(address, ProtocolVersion::V2024_11_05, "/sse"),
        make_abandoned_calls(address),
    );
    stalled
}

/// Waits for tasks, descriptors and heap to come down to `level`.
async fn wait_for_baseline(address: SocketAddr, level: [usize; 3]) {
    let deadline = Instant::now() + SECOND * 60;
    loop {
        // The memory store frees what has expired when it is next used.
        Post::hello()
            .in_session(&"0".repeat(32))
            .send_to(address)
            .await;
        sleep(SECOND / 4).await;
        let now = [tasks(), descriptors(), heap()];
        if now.iter().zip(level).all(|(now, level)| *now <= level) {
            return;
        }
        assert!(
            Instant::now() < deadline,
            "tasks, descriptors and heap are {now:?}, not {level:?}"
        );
    }
}

#[test]
#[ignore = "a resource check"]
fn a_mixed_load_leaves_no_task_descriptor_or_memory_behind() {
    /// Tables keep the capacity of their busiest moment.
    const TABLES: usize = 512 * 1024;
    /// Less than the sessions of the later rounds would take, were they kept.
    const DRIFT: usize = 96 * 1024;
    run_exclusively(async {
        let limits = Limits::default()
            .session_idle(SECOND * 4)
            .header_time(SECOND * 4)
            .body_time(SECOND * 4);
        let limits = limits
            .stall_time(SECOND * 4)
            .resume_time(SECOND)
            .answer_time(SECOND)
            .task_retention(SECOND);
        let address = listen(
            server()
                .tool(FloodTool)
                .tool(AskTool)
                .tool(JobTool)
                .limits(limits),
        )
        .await;
        let start = [tasks(), descriptors(), heap()];
        let mut first: Option<usize> = None;
        for rounds in [1, ROUNDS] {
            let mut stalled = Vec::new();
            for _ in 0..rounds {
                stalled.extend(round(address).await);
            }
            let busy = [tasks(), descriptors(), heap()];
            let bytes = first.map_or(start[2] + TABLES, |first| first + DRIFT);
            wait_for_baseline(address, [start[0], start[1] + stalled.len(), bytes]).await;
            drop(stalled);
            let end = [tasks(), descriptors(), heap()];
            println!(
                "tasks, descriptors and heap: {start:?} at the start, {busy:?} under load, {end:?} after"
            );
            assert_eq!(end[..2], start[..2]);
            first = Some(end[2]);
        }
    });
}
