//! Instances that share nothing, and give no session.

use futures::TryStreamExt;
use mcp_sdk::types::ProtocolVersion::{V2025_03_26, V2025_06_18};
use mcp_sdk::{Context, Server, mcp_tool};
use reqwest::Method;
use serde_json::{Value, json};
use test_support::with_timeout;

use crate::proxy::Proxy;
use crate::test_cluster::*;

#[mcp_tool(task(required))]
fn lengthy() -> u32 {
    7
}

#[mcp_tool]
fn revision(cx: &Context) -> String {
    assert!(cx.session().is_none());
    cx.protocol_version().to_string()
}

fn sessionless(server: Server) -> Server {
    server.tool(LengthyTool).tool(RevisionTool).sessionless()
}

async fn three_instances() -> (TestCluster, Proxy) {
    let alone = |server: Server| sessionless(server.store(mcp_sdk::store::MemoryStore::new()));
    let cluster = TestCluster::start_with(3, alone).await;
    let proxy = Proxy::start(&cluster).await;
    (cluster, proxy)
}

async fn post(url: &str, method: &str, params: Value) -> Value {
    let message = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
    // As from a client whose session began before the server gave them up.
    let request = build_unpooled_client()
        .post(url)
        .header("mcp-session-id", "stale");
    let response = with_timeout(request.json(&message).send()).await.unwrap();
    assert!(!response.headers().contains_key("mcp-session-id"));
    response.json().await.unwrap()
}

#[tokio::test]
async fn every_revision_calls_and_streams_behind_round_robin() {
    let (cluster, proxy) = three_instances().await;
    for version in [V2025_03_26, V2025_06_18, SESSION_VERSION, STATELESS_VERSION] {
        let client = connect(&proxy.url, version).await;
        let mut places = std::collections::BTreeSet::new();
        for _ in 0..9 {
            places.insert(client.replica_index().await.unwrap());
        }
        assert_eq!(places.len(), 3);
        assert_eq!(client.revision().await.unwrap(), version.to_string());
        let mut items = client.gated_items(3).await.unwrap();
        for item in 0..3 {
            cluster.gate.open(1);
            assert_eq!(with_timeout(items.try_next()).await.unwrap(), Some(item));
        }
        cluster.gate.open(1);
        let call = client.job().start().await.unwrap();
        assert_eq!(call.id(), None, "no other instance would know the task");
        assert_eq!(call.await.unwrap(), 7);
        let rejection = client.lengthy().await.unwrap_err().to_string();
        assert!(rejection.contains("Server::sessionless"), "{rejection}");
    }
}

#[tokio::test]
async fn what_needs_a_session_is_not_advertised_and_says_why_it_fails() {
    let (_fleet, proxy) = three_instances().await;
    let url = &proxy.url;
    let opened = post(url, "initialize", initialize()["params"].take()).await;
    assert_eq!(
        opened["result"]["capabilities"],
        json!({"tools": {}, "prompts": {}, "resources": {}, "completions": {}})
    );
    let mut refusals = Vec::new();
    for (method, params) in [
        ("tools/call", json!({"name": "greet"})),
        ("resources/subscribe", json!({"uri": "note://a"})),
        ("logging/setLevel", json!({"level": "debug"})),
    ] {
        refusals.push(post(url, method, params).await.to_string());
    }
    for (method, url) in [
        (Method::GET, url),
        (Method::DELETE, url),
        (Method::GET, &get_url_for_version(url, SSE_VERSION)),
    ] {
        let request = build_unpooled_client()
            .request(method, url)
            .header("mcp-session-id", "stale");
        let response = request.send().await.unwrap();
        assert_eq!(response.status(), 405);
        refusals.push(response.text().await.unwrap());
    }
    for rejection in refusals {
        assert!(
            rejection.contains("needs a session, and this server keeps none"),
            "{rejection}"
        );
    }
    let new = connect(url, STATELESS_VERSION).await;
    assert!(
        new.connection()
            .extension("io.modelcontextprotocol/tasks")
            .is_none()
    );
    assert_eq!(new.greet().await.unwrap(), "Ada and Grace");
}

#[tokio::test]
async fn a_disconnect_cancels_the_call() {
    let (cluster, proxy) = three_instances().await;
    let _items = connect(&proxy.url, SESSION_VERSION)
        .await
        .gated_items(1)
        .await
        .unwrap();
    wait_until(async || cluster.gate.get_started_count() == 1).await;
    proxy.close_connections();
    wait_until(async || cluster.gate.get_ended_count() == 1).await;
}

#[tokio::test]
async fn a_shared_store_is_used_for_tasks_alone() {
    let cluster = TestCluster::start_with(2, sessionless).await;
    let proxy = Proxy::start(&cluster).await;
    connect(&proxy.url, SESSION_VERSION)
        .await
        .replica_index()
        .await
        .unwrap();
    assert!(
        cluster
            .replicas
            .iter()
            .all(|it| it.store.get_operation_count() == 0)
    );
    assert_eq!(
        with_timeout(connect(&proxy.url, STATELESS_VERSION).await.lengthy())
            .await
            .unwrap(),
        7
    );
}
