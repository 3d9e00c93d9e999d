//! The tools and the raw callers that the checks of the budget share.

use std::net::SocketAddr;
use std::time::Duration;

use mcp_sdk::{Server, Stream, mcp_tool};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::sleep;

use crate::http_peer::{CAPABILITIES, Post, server};

#[mcp_tool]
async fn sleep_for(ms: u64) {
    sleep(Duration::from_millis(ms)).await;
}

#[mcp_tool]
fn blob(size: usize) -> String {
    "x".repeat(size)
}

#[mcp_tool]
fn blobs(count: usize, size: usize) -> impl Stream<Item = String> {
    futures::stream::iter(std::iter::repeat_n("x".repeat(size), count))
}

#[mcp_tool(task)]
fn job(size: usize) -> String {
    "x".repeat(size)
}

/// Whether to run in full what is otherwise sampled, which takes minutes in the dev profile.
pub(crate) fn is_full_size() -> bool {
    std::env::var_os("MCP_FULL_SIZE").is_some()
}

pub(crate) fn tools() -> Server {
    server()
        .tool(SleepForTool)
        .tool(BlobTool)
        .tool(BlobsTool)
        .tool(JobTool)
}

pub(crate) fn with_tasks(post: Post) -> Post {
    let extension = json!({"extensions": {"io.modelcontextprotocol/tasks": {}}});
    post.set(&["params", "_meta", CAPABILITIES], extension)
}

/// `post`, with its JSON string `"here"` replaced by `text`.
pub(crate) fn replace_placeholder(post: Post, text: &str) -> Post {
    let body = String::from_utf8_lossy(&post.body).replace("\"here\"", text);
    post.body(body)
}

pub(crate) fn call(id: usize, name: &str, arguments: &Value) -> Value {
    let params = json!({"name": name, "arguments": arguments});
    json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params})
}

pub(crate) fn batch(ids: std::ops::Range<usize>, name: &str, arguments: &Value) -> Post {
    Post::bare(Value::from_iter(ids.map(|id| call(id, name, arguments))))
}

pub(crate) async fn session(address: SocketAddr, version: &str) -> String {
    let reply = Post::initialize(version).send_to(address).await;
    let id = (reply.lines()).find_map(|line| line.strip_prefix("mcp-session-id: "));
    id.expect(&reply).to_owned()
}

/// The stream of a new HTTP+SSE session, and where to post to it.
pub(crate) async fn open_legacy_session(address: SocketAddr) -> (TcpStream, String) {
    let mut stream = Post::bare("")
        .to("GET", "/sse")
        .connect_and_send(address)
        .await;
    read_until(&mut stream, "sessionId=").await;
    let id = read_until(&mut stream, "\n").await;
    let target = format!("/sse/message?sessionId={}", id.trim_end());
    let opening = Post::initialize("2024-11-05").to("POST", &target);
    assert!(opening.send_to(address).await.starts_with("HTTP/1.1 202"));
    read_until(&mut stream, "protocolVersion").await;
    (stream, target)
}

pub(crate) async fn read_until(socket: &mut TcpStream, end: &str) -> String {
    let mut text = Vec::new();
    while !text.ends_with(end.as_bytes()) {
        text.push(socket.read_u8().await.unwrap());
    }
    String::from_utf8(text).unwrap()
}

/// Reads and discards up to `max_bytes`, or until the server closes. Returns the number read.
pub(crate) async fn discard(reader: &mut (impl AsyncReadExt + Unpin), max_bytes: usize) -> usize {
    let (mut buffer, mut total) = (vec![0; 64 * 1024], 0);
    while total < max_bytes
        && let Ok(length @ 1..) = reader.read(&mut buffer).await
    {
        total += length;
    }
    total
}

/// Sends `count` spaces, which JSON allows around a message, or fewer if the server closes.
pub(crate) async fn pad(writer: &mut (impl AsyncWriteExt + Unpin), mut count: usize) {
    static SPACES: [u8; 64 * 1024] = [b' '; 64 * 1024];
    while count > 0
        && let Ok(length) = writer.write(&SPACES[..count.min(SPACES.len())]).await
    {
        count -= length;
    }
}
