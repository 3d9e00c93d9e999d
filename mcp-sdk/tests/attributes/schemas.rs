//! Schemas that hosts refuse and arguments as models send them, from the attribute to the wire.

use std::collections::BTreeMap;

use mcp_sdk::types::Tool;
use mcp_sdk::{Server, mcp_prompt, mcp_tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::http_peer::{Peer, Post, server};

#[derive(Deserialize, JsonSchema, Serialize)]
struct Address {
    city: String,
    post_code: Option<u32>,
}

#[derive(Deserialize, JsonSchema, Serialize)]
struct Tree {
    children: Vec<Tree>,
}

#[derive(Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "lowercase")]
enum Speed {
    /// Within a week.
    Slow,
    /// Overnight.
    Fast,
}

#[derive(Deserialize, JsonSchema, Serialize)]
#[serde(tag = "by", rename_all = "lowercase")]
enum Lookup {
    Id { id: u32 },
    Name { name: String },
}

#[mcp_tool]
fn ship(
    to: Address,
    via: Vec<Address>,
    tags: Option<Vec<String>>,
    count: u64,
    format: Speed,
    extra: Value,
    more: BTreeMap<String, Vec<Value>>,
) -> Address {
    let _ = (via, tags, count, format, extra, more);
    to
}

#[mcp_tool]
fn climb(tree: Tree) -> Value {
    json!(tree)
}

#[mcp_tool]
fn rows() -> Vec<Address> {
    vec![Address {
        city: "Oslo".to_owned(),
        post_code: None,
    }]
}

#[mcp_tool]
fn find(#[mcp(flatten)] lookup: Lookup) -> String {
    json!(lookup).to_string()
}

/// Returns the arguments that it was given.
#[mcp_tool]
fn show(
    n: Option<u32>,
    text: Option<String>,
    flag: Option<bool>,
    ids: Option<Vec<u32>>,
    to: Option<Address>,
    #[mcp(default = 20)] page_size: u8,
) -> String {
    json!({"n": n, "text": text, "flag": flag, "ids": ids, "to": to, "page_size": page_size})
        .to_string()
}

#[mcp_tool]
fn bounded(
    #[schemars(range(min = 1, max = 5))] stars: Option<u8>,
    #[schemars(length(max = 2), inner(regex(pattern = "^[a-z]+$")))] words: Option<Vec<String>>,
) -> String {
    panic!("it ran with {stars:?} and {words:?}")
}

#[mcp_tool]
fn insist(#[schemars(required)] reason: Option<String>) -> String {
    reason.unwrap()
}

#[mcp_prompt]
fn repeat(times: u8) -> String {
    times.to_string()
}

fn tools() -> Server {
    let server = server()
        .tool(ShipTool)
        .tool(ClimbTool)
        .tool(RowsTool)
        .tool(FindTool);
    server
        .tool(ShowTool)
        .tool(BoundedTool)
        .tool(InsistTool)
        .prompt(RepeatPrompt)
}

async fn listed(peer: &Peer, list: Post) -> BTreeMap<String, Value> {
    let tools: Vec<Value> =
        serde_json::from_value(peer.send(list).await.result()["tools"].take()).unwrap();
    tools
        .into_iter()
        .map(|tool| (tool["name"].as_str().unwrap().to_owned(), tool))
        .collect()
}

fn list() -> Post {
    Post::request("tools/list", json!({}))
}

#[tokio::test]
async fn every_revision_is_given_schemas_that_hosts_accept() {
    let peer = Peer::new(tools());
    let mut lists = vec![list()];
    for version in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"] {
        lists.push(list().in_session(&peer.session(version).await));
    }
    for list in lists {
        let tools = listed(&peer, list).await;
        let (ship, input) = (
            &tools["ship"]["inputSchema"],
            |name: &str| &tools[name]["inputSchema"],
        );
        let of = |name: &str| &ship["properties"][name];
        assert!(!ship.to_string().contains("$ref") && !ship.to_string().contains("$defs"));
        assert_eq!(of("to")["properties"]["city"], json!({"type": "string"}));
        assert_eq!(&of("via")["items"], of("to"));
        assert!(input("climb").to_string().contains("$ref"));
        assert_eq!(
            *of("tags"),
            json!({"type": "array", "items": {"type": "string"}})
        );
        assert!(
            !ship["required"]
                .as_array()
                .unwrap()
                .contains(&json!("tags"))
        );
        assert_eq!(*of("count"), json!({"type": "integer", "minimum": 0}));
        assert_eq!(*of("extra"), json!({}));
        assert_eq!(of("more")["additionalProperties"]["items"], json!({}));
        assert_eq!(input("rows")["properties"], json!({}));
        assert_eq!(
            (&of("format")["type"], &of("format")["enum"]),
            (&json!("string"), &json!(["slow", "fast"]))
        );
        assert!(
            of("format")["description"]
                .as_str()
                .unwrap()
                .contains("Overnight.")
        );
        assert_eq!(
            (&input("find")["type"], input("find").get("oneOf")),
            (&json!("object"), None)
        );
        assert_eq!(
            input("find")["properties"]["by"]["enum"],
            json!(["id", "name"])
        );
        for tool in tools.into_values() {
            let tool: Tool = serde_json::from_value(tool).unwrap();
            assert_eq!(mcp_sdk::schema::lint(&tool), [], "{}", tool.name);
        }
    }
}

#[tokio::test]
async fn an_output_keeps_its_nulls_and_is_an_object_for_a_2025_client() {
    let peer = Peer::new(tools());
    let (rows, call) = (
        json!([{"city": "Oslo", "post_code": null}]),
        Post::call("rows", json!({})),
    );
    let schema = listed(&peer, list()).await["rows"]["outputSchema"].clone();
    assert!(
        schema["items"]["properties"]["post_code"]
            .to_string()
            .contains("null")
    );
    assert_eq!(
        peer.send(call.clone()).await.result()["structuredContent"],
        rows
    );
    for version in ["2025-06-18", "2025-11-25"] {
        let session = peer.session(version).await;
        let tools = listed(&peer, list().in_session(&session)).await;
        assert_eq!(
            tools["rows"]["outputSchema"]["properties"]["result"],
            schema
        );
        assert_eq!(tools["climb"]["outputSchema"]["type"], "object");
        let result = peer.send(call.clone().in_session(&session)).await.result();
        assert_eq!(result["structuredContent"], json!({"result": rows}));
    }
}

#[tokio::test]
async fn an_argument_with_one_reading_is_read() {
    let peer = Peer::new(tools());
    for (name, sent, read) in [
        ("n", json!("7"), json!(7)),
        ("n", json!(7.0), json!(7)),
        ("n", json!(null), json!(null)),
        ("text", json!("007"), json!("007")),
        ("text", json!("[1]"), json!("[1]")),
        ("text", json!("null"), json!("null")),
        ("flag", json!("False"), json!(false)),
        ("ids", json!("[1,2]"), json!([1, 2])),
        ("ids", json!(["1", 2]), json!([1, 2])),
        (
            "to",
            json!(r#"{"city":"1","post_code":"2"}"#),
            json!({"city": "1", "post_code": 2}),
        ),
        ("page_size", json!(null), json!(20)),
    ] {
        let reply = peer
            .send(Post::call("show", json!({name: sent, "toolCallId": "a"})))
            .await;
        assert_eq!(
            serde_json::from_str::<Value>(&reply.text()).unwrap()[name],
            read,
            "{sent}"
        );
    }
    let found = peer
        .send(Post::call("find", json!({"by": "id", "id": "3"})))
        .await;
    assert_eq!(found.text(), r#"{"by":"id","id":3}"#);
}

#[tokio::test]
async fn null_or_absent_arguments_are_an_empty_object() {
    let peer = Peer::new(tools());
    for name in ["show", "rows", "echo"] {
        let empty = peer.send(Post::call(name, json!({}))).await.body;
        for post in [
            Post::call(name, json!(null)),
            Post::call(name, json!("{}")),
            Post::request("tools/call", json!({"name": name})),
        ] {
            assert_eq!(peer.send(post).await.body, empty);
        }
    }
}

#[tokio::test]
async fn a_wrong_argument_is_refused_before_the_function_with_what_would_mend_it() {
    let peer = Peer::new(tools());
    let (older, newer) = (
        peer.session("2025-06-18").await,
        peer.session("2025-11-25").await,
    );
    for (name, arguments, words) in [
        (
            "show",
            json!({"n": 4.5}),
            "`n`: expected an integer, got 4.5",
        ),
        ("show", json!({"n": -1}), "`n`: expected at least 0, got -1"),
        (
            "show",
            json!({"page_size": 256}),
            "`page_size`: expected at most 255, got 256",
        ),
        (
            "show",
            json!({"ids": "[1,\"x\"]"}),
            "`ids[1]`: expected an integer, got \"x\"",
        ),
        ("show", json!({"text": 7}), "got 7"),
        ("show", json!([1]), "expected an object"),
        ("show", json!({"pageSize": 5}), "did you mean `page_size`?"),
        (
            "show",
            json!({"to": {"city": "", "postCode": 1}}),
            "did you mean `post_code`?",
        ),
        (
            "find",
            json!({"by": "name"}),
            "`name`: required but missing",
        ),
        ("insist", json!({}), "`reason`: required but missing"),
        (
            "bounded",
            json!({"stars": "6"}),
            "`stars`: expected at most 5, got 6",
        ),
        (
            "bounded",
            json!({"words": ["a", "b", "c"]}),
            "`words`: expected at most 2 items",
        ),
        (
            "bounded",
            json!({"words": ["a", "B"]}),
            "`words[1]`: expected a string that matches",
        ),
    ] {
        let post = Post::call(name, arguments);
        peer.send(post.clone()).await.assert_tool_error(words);
        peer.send(post.clone().in_session(&newer))
            .await
            .assert_tool_error(words);
        peer.send(post.in_session(&older))
            .await
            .assert_error(200, -32602, words);
    }
}

#[tokio::test]
async fn strict_arguments_refuses_coercion_for_tools_alone() {
    let peer = Peer::new(tools().strict_arguments());
    for arguments in [
        json!({"n": "7"}),
        json!({"ids": "[1]"}),
        json!({"page_size": null}),
    ] {
        peer.send(Post::call("show", arguments))
            .await
            .assert_tool_error("expected");
    }
    assert!(
        peer.send(Post::call("show", json!({"n": 7})))
            .await
            .text()
            .contains(r#""n":7"#)
    );
    let prompt = Post::request(
        "prompts/get",
        json!({"name": "repeat", "arguments": {"times": "3"}}),
    );
    assert_eq!(
        peer.send(prompt).await.result()["messages"][0]["content"]["text"],
        "3"
    );
}
