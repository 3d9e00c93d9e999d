//! A typed value for each session, and the hooks for a session's start and end.

use std::time::Duration;

use futures::future::join_all;
use mcp_sdk::server::{Limits, SessionState, SessionValue};
use mcp_sdk::store::MemoryStore;
use mcp_sdk::types::{ProtocolVersion, RpcError};
use mcp_sdk::{Client, Context, FromContext, Server, mcp_tool};
use serde::{Deserialize, Serialize};
use serde_json::json;
use test_support::with_timeout;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use crate::support::http_peer::{Peer, Post};
use crate::support::peers::{connect_all_clients, version};

#[derive(Clone, Default, Serialize, Deserialize)]
struct Cart(Vec<String>);

impl SessionValue for Cart {
    const KEY: &str = "cart";
}

/// A different type under the same key, as a later deployment might have.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Total(u32);

impl SessionValue for Total {
    const KEY: &str = "cart";
}

#[mcp_tool]
async fn add(cart: &SessionState<Cart>, item: String) -> Result<usize, RpcError> {
    cart.update(|cart| cart.0.push(item.clone())).await?;
    Ok(cart.get().0.len())
}

struct Shop;

#[mcp_tool]
impl Shop {
    #[mcp_tool]
    fn items(&self, cart: Option<&SessionState<Cart>>) -> Option<Vec<String>> {
        cart.map(|cart| cart.get().0)
    }
}

#[mcp_tool]
trait Till {
    fn total(&self, total: &SessionState<Total>) -> u32;
}

impl Till for Shop {
    fn total(&self, total: &SessionState<Total>) -> u32 {
        total.get().0
    }
}

fn create_server() -> Server {
    Server::new("s", "1")
        .tool(AddTool)
        .tools(Shop)
        .tools(TillServer(Shop))
}

/// Each session starts with a gift, and reports its cart when it ends.
fn create_server_with_hooks(sender: &UnboundedSender<Vec<String>>) -> Server {
    let sender = sender.clone();
    let start = async |cx: Context| {
        if cx.headers().contains_key("x-banned") {
            return Err(RpcError::new(4003, "banned"));
        }
        let cart = SessionState::from_context(&cx).await?;
        cart.set(Cart(vec!["gift".to_owned()])).await
    };
    create_server()
        .on_session_start(start)
        .on_session_end(move |ended| {
            sender.send(ended.state::<Cart>().unwrap().0).unwrap();
            async {}
        })
}

fn create_add_request(item: &str, session: &str) -> Post {
    Post::call("add", json!({"item": item})).in_session(session)
}

#[tokio::test]
async fn each_session_has_its_own_value_and_its_hooks_on_every_transport() {
    let (sender, mut ended) = unbounded_channel();
    for client in connect_all_clients(|| create_server_with_hooks(&sender), Client::builder).await {
        let (added, shop) = (
            client.add("lamp".into()).await,
            ShopClient::from(client.clone()),
        );
        if version(&client) == ProtocolVersion::V2026_07_28 {
            let error = added.unwrap_err().to_string();
            assert!(error.contains("`add` keeps state in a session, and 2026-07-28 has none"));
            assert_eq!(shop.items().await.unwrap(), None);
            client.connection().close().await;
        } else {
            assert_eq!(added.unwrap(), 2);
            assert_eq!(shop.items().await.unwrap().unwrap(), ["gift", "lamp"]);
            client.connection().close().await;
            assert_eq!(with_timeout(ended.recv()).await.unwrap(), ["gift", "lamp"]);
        }
    }
    assert!(ended.is_empty());
}

#[tokio::test(start_paused = true)]
async fn the_value_follows_its_session_to_any_replica_and_the_end_hook_runs_once() {
    let (store, (sender, mut ended)) = (MemoryStore::new(), unbounded_channel());
    let replicas =
        [(); 2].map(|()| Peer::new(create_server_with_hooks(&sender).store(store.clone())));
    let session = replicas[0].session("2025-11-25").await;
    let adds = (0..20).map(|n| replicas[n % 2].send(create_add_request("lamp", &session)));
    join_all(adds).await;
    assert_eq!(
        replicas[1]
            .send(create_add_request("last", &session))
            .await
            .text(),
        "22"
    );
    replicas[1]
        .send(create_add_request("", &session).to("DELETE", "/mcp"))
        .await;
    assert_eq!(ended.try_recv().unwrap().len(), 22);
    tokio::time::sleep(Duration::from_secs(120)).await;
    assert!(ended.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_session_that_expires_ends_with_its_last_value() {
    let (sender, mut ended) = unbounded_channel();
    let limits = Limits::default().session_idle(Duration::from_secs(10));
    let peer = Peer::new(
        Server::new("outer", "1")
            .limits(limits)
            .mount(create_server_with_hooks(&sender)),
    );
    let session = peer.session("2025-06-18").await;
    tokio::time::sleep(Duration::from_secs(1)).await;
    peer.send(create_add_request("lamp", &session))
        .await
        .result();
    tokio::time::sleep(Duration::from_secs(60)).await;
    assert_eq!(ended.try_recv().unwrap(), ["gift", "lamp"]);
    assert!(ended.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_start_hook_can_reject_the_session() {
    let (sender, ended) = unbounded_channel();
    let peer = Peer::new(create_server_with_hooks(&sender));
    let refused = peer
        .send(Post::initialize("2025-11-25").header("x-banned", "1"))
        .await;
    assert_eq!(refused.last()["error"]["code"], 4003);
    assert_eq!(refused.header("mcp-session-id"), None);
    tokio::time::sleep(Duration::from_secs(120)).await;
    assert!(ended.is_empty());
}

#[tokio::test]
async fn an_oversized_or_mistyped_value_is_rejected_and_nothing_is_lost() {
    let peer = Peer::new(create_server().limits(Limits::default().session_bytes(1000)));
    let session = peer.session("2025-11-25").await;
    peer.send(create_add_request("lamp", &session))
        .await
        .result();
    let large = peer
        .send(create_add_request(&"x".repeat(1000), &session))
        .await;
    large.assert_error(200, -32602, "`Limits::session_bytes`");
    let total = peer
        .send(Post::call("total", json!({})).in_session(&session))
        .await;
    total.assert_error(200, -32603, "value `cart` has a format");
    assert_eq!(
        peer.send(create_add_request("desk", &session)).await.text(),
        "2"
    );

    let sessionless = Peer::new(create_server().sessionless());
    let post = create_add_request("lamp", "").without("mcp-session-id");
    let refused = sessionless
        .send(post.header("mcp-protocol-version", "2025-11-25"))
        .await;
    refused.assert_error(200, -32600, "this server keeps none");
}
