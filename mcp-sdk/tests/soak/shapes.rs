//! For a large value of any kind at any position in a message, the server's peak heap is under five
//! times the message, which itself counts.

use axum::body::Body;
use mcp_sdk::{AskError, Context, mcp_prompt, mcp_resource, mcp_tool};
use serde_json::{Value, json};

use crate::callers::{discard, is_full_size, replace_placeholder, tools, with_tasks};
use crate::http_peer::{CAPABILITIES, Peer, Post, VERSION, message, read_chunk_containing};
use crate::measurements::{heap, run_exclusively, take_peak};

const SIZE: usize = 100_000;

#[mcp_tool]
async fn ask(cx: &Context) -> Result<usize, AskError> {
    Ok(cx.roots("roots").await?.len())
}

#[mcp_prompt]
fn greet(name: String) -> String {
    name.len().to_string()
}

#[mcp_resource(uri = "note://{id}")]
fn note(id: String) -> String {
    id.len().to_string()
}

/// JSON values of about `size` bytes.
fn generate_large_values(size: usize) -> [(&'static str, String); 4] {
    let members: String = (0..size / 10)
        .map(|n| format!(r#""{n:x}":{{}},"#))
        .collect();
    [
        (
            "objects",
            format!("[{}0]", r#"{"a":{"b":{}}},"#.repeat(size / 15)),
        ),
        ("strings", format!(r#"[{}""]"#, r#""","#.repeat(size / 3))),
        ("members", format!(r#"{{{members}"z":{{}}}}"#)),
        ("text", format!(r#""note://{}""#, "x".repeat(size))),
    ]
}

/// Requests with the placeholder `"here"` at each position.
fn list_positions(session: &str) -> Vec<(String, Post)> {
    let asking =
        Post::call("ask", json!({})).set(&["params", "_meta", CAPABILITIES], json!({"roots": {}}));
    let within = |message: Value| Post::bare(message).header("mcp-session-id", session);
    let complete = json!({"ref": {"type": "ref/prompt", "name": "greet"}, "argument": {"name": "name", "value": ""}});
    let error = json!({"jsonrpc": "2.0", "id": "a", "error": {"code": 1, "message": ""}});
    let notice =
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}});
    let groups: [(Post, &[&[&str]]); 10] = [
        (
            Post::hello(),
            &[
                &["id"],
                &["method"],
                &["other"],
                &["params"],
                &["params", "name"],
                &["params", "arguments", "other"],
                &["params", "_meta"],
                &["params", "_meta", "other"],
                &["params", "_meta", "progressToken"],
                &["params", "_meta", VERSION],
            ],
        ),
        (
            asking,
            &[
                &["params", "arguments", "other"],
                &["params", "_meta", CAPABILITIES, "experimental"],
                &["params", "_meta", "io.modelcontextprotocol/clientInfo"],
                &["params", "inputResponses"],
                &["params", "inputResponses", "roots", "other"],
                &["params", "requestState"],
            ],
        ),
        (
            with_tasks(Post::call("job", json!({"size": 1}))),
            &[&["params", "_meta", CAPABILITIES, "extensions", "other"]],
        ),
        (
            Post::initialize("2025-11-25"),
            &[
                &["params", "capabilities", "experimental"],
                &["params", "clientInfo", "icons"],
                &["params", "clientInfo", "other"],
            ],
        ),
        (
            Post::request("subscriptions/listen", json!({"notifications": {}})),
            &[&["params", "notifications", "resourceSubscriptions"]],
        ),
        (
            within(message("completion/complete", complete)),
            &[&["params", "context", "arguments"]],
        ),
        (
            within(message("resources/read", json!({}))),
            &[&["params", "uri"]],
        ),
        (within(json!({"jsonrpc": "2.0", "id": "a"})), &[&["result"]]),
        (within(error), &[&["error", "data"], &["error", "message"]]),
        (within(notice), &[&["params", "reason"]]),
    ];
    let positions = groups.into_iter().flat_map(|(post, paths)| {
        let method = post.json()["method"].to_string();
        (paths.iter()).map(move |path| {
            (
                format!("{method} {path:?}"),
                post.clone().set(path, json!("here")),
            )
        })
    });
    positions.collect()
}

/// The peak as a multiple of the message. It comes in pieces, as from a socket.
async fn measure_peak_factor(peer: &Peer, mut post: Post, after: impl Future) -> f64 {
    let body = axum::body::Bytes::from(std::mem::take(&mut post.body));
    let (size, kept) = (body.len(), body.clone());
    let pieces = (0..size)
        .step_by(16 * 1024)
        .map(move |at| Ok::<_, std::convert::Infallible>(body.slice(at..size.min(at + 16 * 1024))));
    let request = post
        .header("content-length", size.to_string())
        .into_request();
    let request = request.map(|_| Body::from_stream(futures::stream::iter(pieces)));
    let start = heap();
    take_peak();
    drop(peer.respond(request).await);
    after.await;
    let peak = take_peak() - start;
    drop(kept);
    peak as f64 / size as f64
}

#[test]
#[ignore = "a resource check"]
fn a_message_of_any_shape_takes_under_five_times_its_size() {
    run_exclusively(async {
        let peer = Peer::new(
            tools()
                .tool(AskTool)
                .prompt(GreetPrompt)
                .resource(NoteResource),
        );
        let session = peer.session("2025-11-25").await;
        let mut too_large = Vec::new();
        for size in [SIZE, 10 * SIZE] {
            let mut worst = (0.0, String::new());
            let mut note = |factor: f64, name: String| {
                too_large.extend((factor >= 5.0).then(|| format!("{factor:.1}: {name}, {size}")));
                if factor > worst.0 {
                    worst = (factor, name);
                }
            };
            // At the larger size, each position gets one kind of value.
            let step = if size == SIZE || is_full_size() { 1 } else { 4 };
            for (run_random_caller, (kind, bulk)) in
                generate_large_values(size).into_iter().enumerate()
            {
                for (position, post) in list_positions(&session)
                    .into_iter()
                    .skip(run_random_caller % step)
                    .step_by(step)
                {
                    let factor =
                        measure_peak_factor(&peer, replace_placeholder(post, &bulk), async {})
                            .await;
                    note(factor, format!("{kind} at {position}"));
                }
                let mut events = peer
                    .events(Post::call("ask", json!({})).in_session(&session))
                    .await;
                let asked = read_chunk_containing(&mut events, "roots/list").await;
                let question = (asked.lines())
                    .find_map(|line| line.strip_prefix("data: {"))
                    .unwrap();
                let id =
                    serde_json::from_str::<Value>(&format!("{{{question}")).unwrap()["id"].take();
                let answer =
                    json!({"jsonrpc": "2.0", "id": id, "result": {"roots": [], "other": "here"}});
                let answer = replace_placeholder(Post::bare(answer), &bulk)
                    .header("mcp-session-id", &session);
                let taken = read_chunk_containing(&mut events, r#""text":"0""#);
                note(
                    measure_peak_factor(&peer, answer, taken).await,
                    format!("{kind} in an awaited answer"),
                );

                let line = replace_placeholder(
                    Post::hello().set(&["params", "other"], json!("here")),
                    &bulk,
                )
                .body;
                let (mut reader, writer) = tokio::io::duplex(4096);
                let start = heap();
                take_peak();
                let (served, _) = tokio::join!(
                    tools().serve_io(&line[..], writer),
                    discard(&mut reader, usize::MAX)
                );
                served.unwrap();
                note(
                    (take_peak() - start) as f64 / line.len() as f64,
                    format!("{kind} on a line"),
                );
            }
            println!(
                "{size} bytes: at most {:.1} times, for {}",
                worst.0, worst.1
            );
        }
        assert!(too_large.is_empty(), "{too_large:#?}");
    });
}
