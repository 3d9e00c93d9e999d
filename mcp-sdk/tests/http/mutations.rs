//! For any mutation of a message, the server responds within the protocol and keeps serving.

use fastrand::Rng;
use mcp_sdk::{AskError, Context, Server, Stream, mcp_prompt, mcp_resource, mcp_tool};
use serde_json::{Value, json};

use crate::support::http_peer::{Peer, Post, server};

#[mcp_tool]
fn pick(
    #[mcp(header = "To")]
    #[schemars(range(max = 9))]
    to: Option<u8>,
    tags: Vec<String>,
) -> impl Stream<Item = String> {
    futures::stream::iter(tags.into_iter().take(to.unwrap_or(1).into()))
}

#[mcp_tool]
async fn ask(cx: &Context) -> Result<usize, AskError> {
    Ok(cx.roots("roots").await?.len())
}

#[mcp_prompt]
fn greet(times: u8) -> String {
    "hello".repeat(times.into())
}

#[mcp_resource(uri = "note://{id}")]
fn note(id: u32) -> String {
    id.to_string()
}

fn full_server() -> Server {
    server()
        .tool(PickTool)
        .tool(AskTool)
        .prompt(GreetPrompt)
        .resource(NoteResource)
}

fn list_valid_requests() -> Vec<Post> {
    let reference = json!({"type": "ref/prompt", "name": "greet"});
    vec![
        Post::hello(),
        Post::initialize("2025-03-26").set(&["params", "_meta"], json!({})),
        Post::call("pick", json!({"to": 2, "tags": ["a", "é"]}))
            .live()
            .header("mcp-param-to", "2"),
        Post::request(
            "tools/call",
            json!({"name": "ask", "inputResponses": {"roots": {"roots": []}}, "requestState": "AQ"}),
        ),
        Post::request(
            "tools/list",
            json!({"cursor": "YWZ0ZXIgYQ", "_meta": {"progressToken": 1}}),
        ),
        Post::request(
            "prompts/get",
            json!({"name": "greet", "arguments": {"times": "2"}}),
        ),
        Post::request("resources/read", json!({"uri": "note://7"})).header("mcp-name", "note://7"),
        Post::request("resources/subscribe", json!({"uri": "note://7"})),
        Post::request(
            "completion/complete",
            json!({"ref": reference, "argument": {"name": "times", "value": ""}}),
        ),
        Post::request("logging/setLevel", json!({"level": "debug"})),
        Post::request("tasks/get", json!({"taskId": "a"})).header("mcp-name", "a"),
        Post::request("notifications/cancelled", json!({"requestId": 1})).unset(&["id"]),
    ]
}

fn mutate_value(value: &mut Value, random: &mut Rng) {
    let children: Vec<_> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(members) => members.values_mut().collect(),
        _ => Vec::new(),
    };
    if let Some(child) = random.choice(children).filter(|_| random.u8(..6) > 0) {
        return mutate_value(child, random);
    }
    let odd = json!([null, true, -1, 1e300, u64::MAX, "", "é".repeat(300), "\0\u{2028}%", {}, [], [value], value.to_string(), {"$serde_json::private::RawValue": "["}]);
    *value = random.choice(odd.as_array().unwrap()).unwrap().clone();
}

fn mutate(post: Post, random: &mut Rng) -> Post {
    let (mut body, mut json) = (post.body.clone(), post.json());
    let at = random.usize(..body.len());
    match random.u8(..10) {
        0 => body.truncate(at),
        1 => body[at] = random.u8(..),
        2 => body.insert(at, *random.choice(b"\"\\{}[],:").unwrap()),
        3 => {
            let names = [
                "accept",
                "content-length",
                "host",
                "mcp-name",
                "mcp-protocol-version",
                "mcp-session-id",
                "origin",
            ];
            let parts: [&[u8]; 10] = [
                b"",
                b":",
                b"[",
                b",",
                b";q=",
                b"://",
                b"=?base64?",
                b"?=",
                b"\xff",
                b"9",
            ];
            let value = [(); 3].map(|()| random.choice(parts).unwrap()).concat();
            return post.header(random.choice(names).unwrap(), value);
        }
        _ => {
            mutate_value(&mut json, random);
            body = json.to_string().into();
        }
    }
    post.body(body)
}

/// A caught panic would appear as an internal error.
fn check(message: &Value) {
    for member in message
        .as_array()
        .map_or(std::slice::from_ref(message), Vec::as_slice)
    {
        assert!(
            member["jsonrpc"] == "2.0" && member["error"]["code"] != -32603,
            "{message}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn no_mutated_request_panics_the_http_server() {
    let (peer, list_valid_requests, mut random) = (
        Peer::new(full_server()),
        list_valid_requests(),
        Rng::with_seed(7),
    );
    let (session, mut statuses) = (
        peer.session("2025-03-26").await,
        std::collections::BTreeSet::new(),
    );
    for _ in 0..4000 {
        let post = random.choice(&list_valid_requests).unwrap().clone();
        let post = match random.u8(..5) {
            0 => post.in_session(&session),
            1 => {
                let post = post.in_session(&session);
                let twice = json!([post.json(), post.json()]);
                post.body(twice.to_string())
            }
            _ => post,
        };
        let reply = peer.send(mutate(post, &mut random)).await;
        statuses.insert(reply.status);
        if reply.status != 202 {
            reply.messages().iter().for_each(check);
        }
    }
    assert_eq!(Vec::from_iter(statuses), [200, 202, 400, 403, 404, 406]);
    peer.assert_healthy().await;
}

#[tokio::test(start_paused = true)]
async fn no_mutated_line_panics_or_ends_a_connection() {
    let (list_valid_requests, mut random) = (list_valid_requests(), Rng::with_seed(8));
    let mut lines = vec![Post::initialize("2025-03-26").body];
    for _ in 0..3000 {
        let post = random.choice(&list_valid_requests).unwrap().clone();
        let post = if random.bool() {
            post.in_session("")
        } else {
            post
        };
        lines.push(mutate(post, &mut random).body);
    }
    lines.push(Post::hello().set(&["id"], json!("last")).body);
    let (input, mut output) = (lines.join(&b'\n'), Vec::new());
    full_server()
        .serve_io(&input[..], &mut output)
        .await
        .unwrap();
    let output = String::from_utf8(output).unwrap();
    let messages: Vec<Value> = output
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    messages.iter().for_each(check);
    let last = messages.iter().find(|message| message["id"] == "last");
    assert_eq!(last.unwrap()["result"]["content"][0]["text"], "hello");
}

#[tokio::test]
async fn a_malformed_parameter_is_named_by_its_path() {
    let peer = Peer::new(full_server());
    let (prompt, argument) = (
        json!({"type": "ref/prompt", "name": "greet"}),
        json!({"name": "times", "value": ""}),
    );
    for (params, expected_text) in [
        (
            json!({"ref": prompt, "argument": {"name": "times", "value": 7}}),
            "argument.value: invalid type: integer `7`",
        ),
        (
            json!({"ref": prompt, "argument": argument, "context": {"arguments": {"a b": 1}}}),
            "context.arguments[\"a b\"]: invalid type",
        ),
        (json!({"ref": prompt}), "missing field `argument`"),
        (
            json!({"ref": {"type": "ref/prompt", "uri": "note://7"}, "argument": argument}),
            "a ref/prompt with a `name`",
        ),
        (
            json!({"ref": {"type": "ref/tool", "name": "pick"}, "argument": argument}),
            "a ref/prompt with a `name`",
        ),
    ] {
        let reply = peer
            .send(Post::request("completion/complete", params))
            .await;
        reply.assert_error(200, -32602, expected_text);
    }
}
