//! Middleware on a server.

use std::sync::{Arc, Mutex};

use mcp_sdk::message::{Message, Payload};
use mcp_sdk::server::{Forward, Limits, MethodHandler, Middleware};
use mcp_sdk::types::RpcError;
use mcp_sdk::{Context, Server};
use serde_json::json;

use crate::fixture::{self, CallEvents};
use crate::line_peer::LinePeer;
use crate::methods::mirror;
use crate::support::http_peer::{self, Peer, Post};
use crate::support::peers::connect_all_clients;

type MethodResult = Result<Payload, RpcError>;

/// Records each message under its name, after a wait.
#[derive(Clone, Default)]
pub(crate) struct Log(pub(crate) &'static str, pub(crate) Arc<Mutex<Vec<String>>>);

impl Log {
    fn record(&self, what: &str, message: &Message) {
        let name = message.params().get::<String>("name").unwrap_or_default();
        let line = format!("{} {what} {} {name}", self.0, message.method());
        self.1.lock().unwrap().push(line.trim().to_owned());
    }

    pub(crate) fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.1.lock().unwrap())
    }
}

impl Middleware for Log {
    async fn request(&self, _: &Context, request: Message, next: Forward<'_>) -> MethodResult {
        tokio::task::yield_now().await;
        self.record("request", &request);
        let result = next.run(request.clone()).await;
        self.record("result", &request);
        result
    }

    async fn ask(&self, _: &Context, request: Message, next: Forward<'_>) -> MethodResult {
        self.record("ask", &request);
        next.run(request).await
    }

    fn incoming(&self, _: &Context, notification: Message) -> Option<Message> {
        self.record("incoming", &notification);
        Some(notification)
    }

    fn outgoing(&self, _: &Context, notification: Message) -> Option<Message> {
        self.record("outgoing", &notification);
        Some(notification)
    }
}

#[tokio::test]
async fn all_that_a_call_does_passes_through_on_each_transport_and_revision() {
    let events = CallEvents::new();
    let server = || {
        fixture::server(&events)
            .middleware(Log::default())
            .middleware(Log::default())
    };
    for client in connect_all_clients(server, fixture::client).await {
        fixture::assert_features_work(&client, "", &events).await;
    }
}

#[tokio::test]
async fn the_first_middleware_is_the_outermost_in_both_directions() {
    let a = Log("a", Arc::default());
    let server = fixture::server(&CallEvents::new())
        .middleware(a.clone())
        .middleware(Log("b", a.1.clone()));
    let handle = server.handle();
    let mut peer = LinePeer::in_session(server).await;
    assert_eq!(a.take()[0], "a request initialize");
    peer.send(json!({"method": "notifications/initialized"}))
        .await;
    let params = json!({"name": "locate", "_meta": {"progressToken": 1}});
    assert_eq!(
        peer.request("tools/call", params).await["method"],
        "notifications/progress"
    );
    let id = peer.next().await["id"].take();
    peer.send(json!({"id": id, "result": {"roots": [{"uri": "file:///a"}]}}))
        .await;
    assert_eq!(
        peer.next().await["result"]["content"][0]["text"],
        "file:///a"
    );
    handle.tools_changed();
    peer.next().await;
    let seen = a.take();
    let of = |what| {
        Vec::from_iter(
            seen.iter()
                .filter(|it| it.contains(what))
                .map(|it| &it[..1]),
        )
        .concat()
    };
    let order = [
        "incoming",
        "request",
        "progress",
        "ask",
        "result",
        "list_changed",
    ]
    .map(of);
    assert_eq!(order, ["ab", "ab", "ba", "ba", "ba", "ba"]);
}

struct Editor;

impl Middleware for Editor {
    async fn request(&self, cx: &Context, mut request: Message, next: Forward<'_>) -> MethodResult {
        match request.method() {
            "x.y/cached" => return Ok(Payload::new().with("hit", true)),
            "x.y/panic" => panic!("on purpose"),
            "tools/call" if cx.name() == "echo" => request
                .params_mut()
                .insert("arguments", json!({"text": "edited"})),
            _ => {}
        }
        let mut result = next.with_extension(5_u8).run(request).await?;
        result.insert_meta("x.y/stamp", 1);
        Ok(result)
    }

    async fn ask(&self, _: &Context, _: Message, _: Forward<'_>) -> MethodResult {
        Ok(Payload::new().with("roots", json!([{"uri": "file:///given"}])))
    }

    fn incoming(&self, _: &Context, _: Message) -> Option<Message> {
        None
    }

    fn outgoing(&self, _: &Context, mut notification: Message) -> Option<Message> {
        let item = notification.params().get::<u32>("item")?;
        assert_ne!(item, 2, "on purpose");
        notification.params_mut().insert("item", item + 100);
        Some(notification)
    }
}

#[tokio::test]
async fn middleware_changes_or_answers_requests_lists_and_results() {
    let tenant = MethodHandler::request("x.y/tenant", |cx, _| async move {
        Ok(Payload::new().with("tenant", *cx.extensions().get::<u8>().unwrap()))
    });
    let peer = Peer::new(http_peer::server().method(tenant).middleware(Editor));
    let send = async |method| peer.send(Post::request(method, json!({}))).await;
    assert_eq!(peer.send(Post::hello()).await.text(), "edited");
    assert_eq!(send("x.y/cached").await.result()["hit"], true);
    assert_eq!(send("x.y/tenant").await.result()["tenant"], 5);
    send("x.y/panic")
        .await
        .assert_error(200, -32603, "failed unexpectedly");
    let list = send("tools/list").await;
    assert_eq!(list.body.matches("serverInfo").count(), 1, "{list:?}");
    assert_eq!(list.result()["_meta"]["x.y/stamp"], 1);
    assert_eq!(list.result()["cacheScope"], "private");
    let opened = peer.send(Post::initialize("2025-11-25")).await;
    assert!(opened.header("mcp-session-id").is_some());
    assert_eq!(opened.result()["_meta"], json!({"x.y/stamp": 1}));
}

#[tokio::test]
async fn middleware_changes_or_drops_each_streamed_message_and_responds_to_input_requests() {
    let dropped =
        MethodHandler::notification("x.y/dropped", |_, _| async { std::process::abort() });
    let mut peer = LinePeer::in_session(
        fixture::server(&CallEvents::new())
            .method(dropped)
            .middleware(Editor),
    )
    .await;
    peer.send(json!({"method": "x.y/dropped"})).await;
    let count =
        json!({"name": "count", "arguments": {"to": 4}, "_meta": {"rs.mcp-sdk/stream": {}}});
    assert_eq!(
        peer.request("tools/call", count).await["params"]["item"],
        100
    );
    assert_eq!(peer.next().await["params"]["item"], 101);
    assert_eq!(peer.next().await["params"]["item"], 103);
    assert_eq!(peer.next().await["result"]["_meta"]["rs.mcp-sdk/count"], 4);
    let located = peer.request("tools/call", json!({"name": "locate"})).await;
    assert_eq!(located["result"]["content"][0]["text"], "file:///given");
}

#[tokio::test]
async fn an_error_keeps_its_status_and_a_call_takes_one_slot() {
    let server = |calls| {
        let limits = Limits::default().concurrent_calls(calls);
        let server = http_peer::server().method(mirror("x.y/admin").scopes(["admin"]));
        Peer::new(server.middleware(Log::default()).limits(limits))
    };
    server(1).assert_healthy().await;
    server(0)
        .send(Post::hello())
        .await
        .assert_error(503, -32603, "concurrent_calls");
    let send = async |method| server(1).send(Post::request(method, json!({}))).await;
    send("x.y/admin")
        .await
        .assert_error(403, -32600, "authenticated");
    send("x.y/none")
        .await
        .assert_error(404, -32601, "no method");
}

#[tokio::test]
async fn a_request_sent_right_behind_initialize_finds_its_session() {
    let server = Server::new("s", "1").middleware(Log::default());
    let mut peer = LinePeer::new(server.start().unwrap());
    peer.send(Post::initialize("2025-11-25").json()).await;
    assert!(peer.request("tools/list", json!({})).await["result"]["serverInfo"].is_object());
    assert_eq!(peer.next().await["result"], json!({"tools": []}));
}

/// Takes part in the calls of tools alone, and numbers the notifications of each.
struct Numbering;

impl Middleware for Numbering {
    fn applies_to(&self, method: &str) -> bool {
        method == "tools/call"
    }

    async fn request(&self, _: &Context, request: Message, next: Forward<'_>) -> MethodResult {
        let count = std::sync::atomic::AtomicU8::new(0);
        let next = next.map_notifications(move |mut notification| {
            let place = count.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
            notification.params_mut().insert("place", place);
            (place > 0).then_some(notification)
        });
        Ok(next.run(request).await?.with("numbered", true))
    }
}

#[tokio::test]
async fn a_mounted_servers_root_middleware_maps_the_notifications_of_the_methods_that_it_chooses() {
    let inner = Server::new("inner", "1").root_middleware(Numbering);
    let server = fixture::server(&CallEvents::new()).middleware(Editor);
    let mut peer = LinePeer::in_session(server.mount(inner)).await;
    for _ in 0..2 {
        let count =
            json!({"name": "count", "arguments": {"to": 1}, "_meta": {"rs.mcp-sdk/stream": {}}});
        assert_eq!(
            peer.request("tools/call", count).await["params"]["place"],
            1
        );
        assert_eq!(peer.next().await["result"]["numbered"], true);
    }
    let listed = peer.request("tools/list", json!({})).await;
    assert_eq!(listed["result"].get("numbered"), None);
}
