//! Reaching a client outside any call.

use mcp_sdk::message::{Message, Payload};
use mcp_sdk::server::{MethodHandler, Session};
use mcp_sdk::{AskError, Server};
use serde_json::{Value, json};
use test_support::with_timeout;
use tokio::sync::mpsc;

use crate::line_peer::LinePeer;
use crate::middleware::Log;
use crate::support::http_peer::{Peer, Post, chunk};

fn server() -> (Server, mpsc::UnboundedReceiver<Option<Session>>) {
    let (sender, sessions) = mpsc::unbounded_channel();
    let hello = MethodHandler::request("x.y/hello", move |cx, _| {
        sender.send(cx.session()).unwrap();
        async { Ok(Payload::new()) }
    });
    (Server::new("s", "1").method(hello), sessions)
}

fn question() -> Message {
    Message::new("x.y/question", Payload::new())
}

#[tokio::test]
async fn a_session_on_a_connection_is_reached_until_it_closes() {
    let (server, mut sessions) = server();
    let mut peer = LinePeer::in_session(server).await;
    peer.request("x.y/hello", json!({})).await;
    let session = sessions.recv().await.unwrap().unwrap();
    session
        .notify(Message::new("x.y/news", Payload::new()))
        .await
        .unwrap();
    assert_eq!(peer.next().await["method"], "x.y/news");
    let hangs_up = async move { drop(peer.next().await) };
    let (answer, (), ()) = with_timeout(async {
        tokio::join!(session.request(question()), session.closed(), hangs_up)
    })
    .await;
    assert!(matches!(answer, Err(AskError::Failed(_))), "{answer:?}");
    with_timeout(session.closed()).await;
}

#[tokio::test]
async fn a_request_that_is_given_up_is_cancelled() {
    let (server, mut sessions) = server();
    let mut peer = LinePeer::in_session(server).await;
    peer.request("x.y/hello", json!({})).await;
    let session = sessions.recv().await.unwrap().unwrap();
    let asked = tokio::select! {
        answer = session.request(question()) => panic!("{answer:?}"),
        asked = peer.next() => asked,
    };
    let notice = peer.next().await;
    assert_eq!(notice["method"], "notifications/cancelled");
    assert_eq!(notice["params"]["requestId"], asked["id"]);
}

#[tokio::test]
async fn outgoing_middleware_sees_the_notifications_of_a_session_but_not_its_requests() {
    let ((server, mut sessions), log) = (server(), Log::default());
    let mut peer = LinePeer::in_session(server.middleware(log.clone())).await;
    peer.request("x.y/hello", json!({})).await;
    let session = sessions.recv().await.unwrap().unwrap();
    log.take();
    let notification = Message::new("x.y/news", Payload::new().with("name", "n"));
    session.notify(notification).await.unwrap();
    assert_eq!(peer.next().await["params"]["name"], "n");
    tokio::select! {
        response = session.request(question()) => panic!("{response:?}"),
        request = peer.next() => assert_eq!(request["method"], "x.y/question"),
    }
    assert_eq!(log.take(), ["outgoing x.y/news n"]);
}

#[tokio::test]
async fn a_request_waits_for_the_standing_stream_to_open() {
    let (server, mut sessions) = server();
    let (peer, hello) = (Peer::new(server), Post::request("x.y/hello", json!({})));
    peer.send(hello.clone()).await.result();
    assert!(sessions.recv().await.unwrap().is_none());
    let id = peer.session("2025-06-18").await;
    peer.send(hello.in_session(&id)).await.result();
    let session = sessions.recv().await.unwrap().unwrap();
    assert_eq!(session.id(), id);
    let in_session = |body: String| Post::bare(body).header("mcp-session-id", &id);
    let client = async {
        let mut events = peer
            .events(in_session(String::new()).to("GET", "/mcp"))
            .await;
        let asked: Value = loop {
            if let Some(data) = chunk(&mut events).await.strip_prefix("data: ") {
                break serde_json::from_str(data).unwrap();
            }
        };
        peer.send(in_session(
            json!({"jsonrpc": "2.0", "id": asked["id"], "result": {"a": 1}}).to_string(),
        ))
        .await;
    };
    let (answer, ()) =
        with_timeout(async { tokio::join!(biased; session.request(question()), client) }).await;
    assert_eq!(answer.unwrap().get("a"), Some(1));
    peer.send(in_session(String::new()).to("DELETE", "/mcp"))
        .await;
    with_timeout(session.closed()).await;
}
