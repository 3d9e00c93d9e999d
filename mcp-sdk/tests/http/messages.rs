//! The status and the error of each malformed request, mirrored headers, and batches.

use mcp_sdk::mcp_tool;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::http_peer::{CAPABILITIES, Peer, Post, VERSION, message, server};

#[derive(Deserialize, JsonSchema, Serialize)]
struct Location {
    #[schemars(extend("x-mcp-header" = "Zone"))]
    zone: String,
}

#[mcp_tool]
fn route(
    #[mcp(header = "Region")] region: Option<String>,
    #[mcp(header = "Shard")] shard: Option<i64>,
    #[mcp(header = "Dry")] dry: Option<bool>,
    location: Option<Location>,
) -> String {
    let _ = (region, shard, dry, location);
    "routed".to_owned()
}

#[tokio::test]
async fn text_that_is_not_json_is_a_parse_error() {
    let peer = Peer::new(server());
    let trailing = [&Post::hello().body[..], b" x"].concat();
    for body in [
        &b""[..],
        b" ",
        b"{",
        b"[",
        b"[1,]",
        b"hello",
        b"{'id':1}",
        b"\"\xff\"",
        b"\xff\xfe{\0",
        &trailing,
    ] {
        let reply = peer.send(Post::hello().body(body)).await;
        reply.assert_error(400, -32700, "the message is not");
        assert_eq!(reply.last().get("id"), None);
    }
    peer.assert_healthy().await;
}

#[tokio::test]
async fn json_that_is_no_message_is_an_invalid_request_with_its_id_if_it_has_one() {
    let (peer, hello) = (Peer::new(server()), Post::hello);
    for (post, id) in [
        (hello().body("7"), None),
        (hello().body("null"), None),
        (hello().body("{}"), None),
        (hello().set(&["id"], Value::Null), None),
        (hello().set(&["id"], json!(1.5)), None),
        (hello().set(&["id"], json!({})), None),
        (hello().set(&["jsonrpc"], json!("1.0")), Some(1)),
        (hello().unset(&["jsonrpc"]), Some(1)),
        (hello().unset(&["method"]), Some(1)),
        (hello().set(&["method"], json!(7)), Some(1)),
        (hello().set(&["result"], json!({})), Some(1)),
        (
            hello().body(r#"{"jsonrpc":"2.0","id":1,"method":"a","method":"b"}"#),
            Some(1),
        ),
        (
            hello().body(r#"{"jsonrpc":"2.0","id":1,"result":{}}"#),
            None,
        ),
    ] {
        let reply = peer.send(post).await;
        reply.assert_error(400, -32600, "");
        assert_eq!(reply.last()["id"].as_i64(), id, "{reply:?}");
    }
}

#[tokio::test]
async fn malformed_parameters_and_missing_metadata_are_invalid_params() {
    let (peer, hello) = (Peer::new(server()), Post::hello);
    let meta = &hello().json()["params"]["_meta"];
    for (post, expected_text) in [
        (hello().unset(&["params"]), VERSION),
        (hello().unset(&["params", "_meta"]), VERSION),
        (hello().unset(&["params", "_meta", VERSION]), VERSION),
        (
            hello().unset(&["params", "_meta", CAPABILITIES]),
            CAPABILITIES,
        ),
        (
            hello().set(&["params", "_meta", CAPABILITIES], json!([])),
            CAPABILITIES,
        ),
        (
            hello().set(&["params", "_meta", "progressToken"], json!({})),
            "`progressToken`",
        ),
        (hello().set(&["params", "name"], json!(7)), "a string"),
        (
            hello().set(
                &["params", "_meta"],
                json!(["2026-07-28", {}, null, null, null]),
            ),
            "an object",
        ),
        (
            hello().set(
                &["params"],
                json!(["echo", null, null, {"text": ""}, null, null, meta]),
            ),
            "an object",
        ),
    ] {
        let reply = peer.send(post).await;
        reply.assert_error(400, -32602, expected_text);
        assert_eq!(reply.last()["id"], 1);
    }
    let nameless = Post::request("tools/call", json!({}));
    peer.send(nameless)
        .await
        .assert_error(200, -32602, "`params.name`");
    let unknown = Post::call("nothing", json!({}));
    peer.send(unknown)
        .await
        .assert_error(200, -32602, "no tool");
    let cursor = Post::request("tools/list", json!({"cursor": "?"}));
    peer.send(cursor).await.assert_error(200, -32602, "cursor");
}

#[tokio::test]
async fn an_unknown_method_is_404_except_where_that_would_end_a_session() {
    let peer = Peer::new(server());
    for method in [
        "tools/dance",
        "ping",
        "initialize",
        "logging/setLevel",
        "prompts/list",
    ] {
        peer.send(Post::request(method, json!({})))
            .await
            .assert_error(404, -32601, method);
    }
    let session = peer.session("2025-11-25").await;
    for method in ["tools/dance", "subscriptions/listen"] {
        let post = Post::request(method, json!({})).in_session(&session);
        peer.send(post).await.assert_error(200, -32601, method);
    }
}

#[tokio::test]
async fn an_unknown_version_is_rejected_with_those_that_are_supported() {
    let peer = Peer::new(server());
    let session = peer.session("2025-06-18").await;
    for post in [
        Post::hello().set(&["params", "_meta", VERSION], json!("2999-01-01")),
        Post::hello().in_session(&session),
    ] {
        let reply = peer
            .send(post.header("mcp-protocol-version", "2999-01-01"))
            .await;
        reply.assert_error(400, -32022, "2999-01-01");
        let data = &reply.last()["error"]["data"];
        assert_eq!(data["requested"], "2999-01-01");
        assert_eq!(data["supported"][0], "2026-07-28");
    }
    let offer = peer.send(Post::initialize("2999-01-01")).await;
    assert_eq!(offer.result()["protocolVersion"], "2025-11-25");
}

#[tokio::test]
async fn a_session_is_needed_known_and_can_be_ended() {
    let peer = Peer::new(server());
    let session = peer.session("2025-11-25").await;
    let hello = || Post::hello().in_session(&session);
    peer.send(hello().without("mcp-session-id"))
        .await
        .assert_error(400, -32600, "Mcp-Session-Id");
    for unknown in ["", "x", "../a", &"0".repeat(session.len())] {
        peer.send(Post::hello().in_session(unknown))
            .await
            .assert_error(404, -32600, "`initialize`");
    }
    let notice = hello()
        .unset(&["id"])
        .set(&["method"], json!("notifications/initialized"));
    let accepted = peer.send(notice).await;
    assert_eq!((accepted.status, &*accepted.body), (202, ""));
    assert_eq!(peer.send(hello()).await.text(), "hello");
    assert_eq!(peer.send(hello().to("DELETE", "/mcp")).await.status, 200);
    assert_eq!(peer.send(hello()).await.status, 404);

    let stateless = peer
        .send(Post::hello().header("mcp-session-id", &session))
        .await;
    assert_eq!(
        (&*stateless.text(), stateless.header("mcp-session-id")),
        ("hello", None)
    );
}

#[tokio::test]
async fn other_methods_and_media_types_are_rejected() {
    let peer = Peer::new(server());
    for method in ["GET", "DELETE", "PUT", "PATCH"] {
        let reply = peer.send(Post::hello().to(method, "/mcp")).await;
        reply.assert_error(405, -32600, "POST");
        assert_eq!(reply.header("allow"), Some("POST"));
    }
    for kind in [
        "text/plain",
        "text/plain; application/json",
        "application/x-www-form-urlencoded",
    ] {
        peer.send(Post::hello().header("content-type", kind))
            .await
            .assert_error(415, -32600, "application/json");
    }
    let zipped = Post::hello().header("content-encoding", "gzip");
    peer.send(zipped)
        .await
        .assert_error(415, -32600, "Content-Encoding");
}

#[tokio::test]
async fn the_standard_headers_must_be_there_and_agree() {
    let peer = Peer::new(server());
    for (name, other) in [
        ("mcp-protocol-version", "2025-11-25"),
        ("mcp-method", "Tools/Call"),
        ("mcp-name", "other"),
    ] {
        for post in [
            Post::hello().without(name),
            Post::hello().header(name, other),
            Post::hello().append_header(name, other),
            Post::hello().header(name, b"caf\xe9"),
            Post::hello().header(name, "=?base64?!?="),
        ] {
            let reply = peer.send(post).await;
            reply.assert_error(400, -32020, name);
            assert_eq!(reply.last()["id"], 1);
        }
    }
    let joined = Post::hello().header("mcp-protocol-version", "2026-07-28, 2025-11-25");
    peer.send(joined)
        .await
        .assert_error(400, -32020, "mcp-protocol-version");
    let encoded = Post::hello().header("mcp-name", "=?base64?ZWNobw==?=");
    assert_eq!(peer.send(encoded).await.text(), "hello");
}

#[tokio::test]
async fn a_header_parameter_needs_a_matching_header() {
    let peer = Peer::new(server().tool(RouteTool));
    let call = |arguments| Post::call("route", arguments);
    for (arguments, name, right, wrong) in [
        (json!({"region": "eu"}), "mcp-param-region", "eu", "EU"),
        (
            json!({"region": " 世"}),
            "mcp-param-region",
            "=?base64?IOS4lg==?=",
            "=?base64?5LiW?=",
        ),
        (json!({"shard": 42}), "mcp-param-shard", "42.0", "43"),
        (json!({"shard": "42"}), "mcp-param-shard", "42", "4"),
        (
            json!({"shard": 9007199254740993_i64}),
            "mcp-param-shard",
            "9007199254740993",
            "9007199254740992",
        ),
        (json!({"dry": true}), "mcp-param-dry", "true", "false"),
        (
            json!({"location": {"zone": "a"}}),
            "mcp-param-zone",
            "a",
            "b",
        ),
    ] {
        let post = call(arguments);
        assert_eq!(
            peer.send(post.clone().header(name, right)).await.text(),
            "routed"
        );
        for rejected in [
            post.clone(),
            post.header(name, wrong),
            call(json!({})).header(name, right),
        ] {
            peer.send(rejected).await.assert_error(400, -32020, name);
        }
    }
    let absent = call(json!({"region": null})).header("mcp-param-unknown", "x");
    assert_eq!(peer.send(absent).await.text(), "routed");
    let session = peer.session("2025-11-25").await;
    assert_eq!(
        peer.send(call(json!({"region": "eu"})).in_session(&session))
            .await
            .text(),
        "routed"
    );
}

#[tokio::test]
async fn no_encoding_of_a_header_parameter_bypasses_its_header() {
    let peer = Peer::new(server().tool(RouteTool));
    for arguments in [
        json!(r#"{"region":"eu"}"#),
        json!({"location": r#"{"zone":"a"}"#}),
        json!({"location": ["a"]}),
    ] {
        peer.send(Post::call("route", arguments))
            .await
            .assert_error(400, -32020, "inside an object");
    }
}

fn batch(session: &str, members: Value) -> Post {
    Post::bare(members).header("mcp-session-id", session)
}

#[tokio::test]
async fn a_batch_gets_one_response_for_each_request() {
    let peer = Peer::new(server());
    let session = peer.session("2025-03-26").await;
    let notice = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
    let with_id = |post: Post, id: i64| post.set(&["id"], json!(id)).json();
    let members = json!([
        Post::hello().in_session(&session).json(),
        notice,
        with_id(Post::initialize("2025-03-26"), 2),
        with_id(Post::bare(message("dance", json!({}))), 3),
        7
    ]);
    let reply = peer.send(batch(&session, members)).await.last();
    let summary = |one: &Value| (one["id"].as_i64(), one["error"]["code"].as_i64());
    let mut got: Vec<_> = reply.as_array().unwrap().iter().map(summary).collect();
    got.sort();
    assert_eq!(
        got,
        [
            (None, Some(-32600)),
            (Some(1), None),
            (Some(2), Some(-32600)),
            (Some(3), Some(-32601))
        ]
    );
    assert_eq!(
        peer.send(batch(&session, json!([notice]))).await.status,
        202
    );
    peer.send(batch(&session, json!([])))
        .await
        .assert_error(400, -32600, "empty");
}

#[tokio::test]
async fn a_batch_is_rejected_under_a_revision_that_has_none() {
    let peer = Peer::new(server());
    let (old, new) = (
        peer.session("2025-03-26").await,
        peer.session("2025-06-18").await,
    );
    let members = json!([message("ping", json!({}))]);
    let under_mirrored_headers = Post::hello().body(members.to_string());
    for post in [
        batch(&new, members),
        under_mirrored_headers.clone(),
        under_mirrored_headers.header("mcp-session-id", old),
    ] {
        peer.send(post)
            .await
            .assert_error(400, -32600, "2025-03-26");
    }
}
