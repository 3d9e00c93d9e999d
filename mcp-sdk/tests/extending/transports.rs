//! Many connections to one started server.

use futures::StreamExt;
use futures::channel::mpsc;
use mcp_sdk::message::Payload;
use mcp_sdk::server::{Limits, MethodHandler};
use mcp_sdk::{Principal, Server};
use serde_json::{Value, json};
use test_support::with_timeout;

use crate::line_peer::LinePeer;
use crate::support::http_peer::{self, Post};

#[tokio::test]
async fn each_connection_has_its_own_caller_and_session_and_all_hear_of_changes() {
    let who = MethodHandler::request("x.y/who", |cx, _| async move {
        let (subject, seat) = (
            cx.principal().unwrap().subject(),
            cx.extensions().get::<u8>(),
        );
        Ok(Payload::new().with(
            "who",
            format!("{subject} {seat:?} {}", cx.protocol_version()),
        ))
    });
    let server = Server::new("s", "1")
        .method(who)
        .local_principal(Principal::new("local"));
    let (handle, server) = (server.handle(), server.start().unwrap());
    let ada = server
        .clone()
        .with_principal(Principal::new("ada"))
        .with_extension(1_u8);
    let mut peers = [
        (LinePeer::new(ada), "2025-11-25", "ada Some(1)"),
        (LinePeer::new(server.clone()), "2025-03-26", "local None"),
    ];
    for (peer, version, _) in &mut peers {
        peer.send(Post::initialize(version).json()).await;
        peer.next().await;
    }
    handle.tools_changed();
    for (peer, version, who) in &mut peers {
        assert_eq!(
            peer.next().await["method"],
            "notifications/tools/list_changed"
        );
        assert_eq!(
            peer.request("x.y/who", json!({})).await["result"]["who"],
            format!("{who} {version}")
        );
    }
    with_timeout(async { tokio::join!(handle.shutdown(), server.closing()) }).await;
}

#[tokio::test]
async fn a_message_channel_carries_one_message_at_a_time_within_the_limit() {
    let server = http_peer::server().limits(Limits::default().message_bytes(1000));
    let server = server.bind("127.0.0.1:0").await.unwrap().started();
    let too_long = json!({"id": 9, "method": "x".repeat(1000)}).to_string();
    let incoming = [too_long, format!("{:#}", Post::hello().json())];
    let (outgoing, sent) = mpsc::channel(8);
    let serving = server.serve_channel(futures::stream::iter(incoming), outgoing);
    with_timeout(tokio::spawn(serving)).await.unwrap().unwrap();
    let mut sent = with_timeout(sent.collect::<Vec<String>>())
        .await
        .into_iter();
    let mut next = || serde_json::from_str::<Value>(&sent.next().unwrap()).unwrap();
    let refused = next();
    assert_eq!(refused["id"], 9);
    assert!(
        refused["error"]["message"]
            .as_str()
            .unwrap()
            .contains("message_bytes")
    );
    assert_eq!(next()["result"]["content"][0]["text"], "hello");
}

#[tokio::test]
async fn a_change_of_prompts_or_resources_is_announced_as_such() {
    let server = Server::new("s", "1");
    let (handle, server) = (server.handle(), server.start().unwrap());
    let mut peer = LinePeer::new(server);
    peer.send(Post::initialize("2025-11-25").json()).await;
    peer.next().await;
    handle.prompts_changed();
    assert_eq!(
        peer.next().await["method"],
        "notifications/prompts/list_changed"
    );
    handle.resources_changed();
    assert_eq!(
        peer.next().await["method"],
        "notifications/resources/list_changed"
    );
}
