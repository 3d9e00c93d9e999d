//! Any replica takes any request.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use mcp_sdk::Server;
use mcp_sdk::client::Change;
use mcp_sdk::server::{KeyRing, Limits};
use mcp_sdk::store::{Kind, MemoryStore, Store};
use mcp_sdk::types::{ProtocolVersion, SubscriptionFilter};
use reqwest::Method;
use serde_json::json;
use test_support::with_timeout;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::faulty_store::FaultyStore;
use crate::proxy::Proxy;
use crate::test_cluster::*;

#[tokio::test]
async fn every_revision_calls_streams_and_answers_behind_round_robin() {
    let cluster = TestCluster::start(3).await;
    let proxy = Proxy::start(&cluster).await;
    for &version in ProtocolVersion::ALL {
        let (client, mut places) = (connect(&proxy.url, version).await, BTreeSet::new());
        for _ in 0..9 {
            places.insert(with_timeout(client.replica_index()).await.unwrap());
            if version >= ProtocolVersion::V2025_06_18 {
                assert_eq!(with_timeout(client.greet()).await.unwrap(), "Ada and Grace");
            }
        }
        assert_eq!(places.len(), 3, "{version}");
        // Over HTTP+SSE this takes several windows, whose acknowledgements land anywhere.
        cluster.gate.open(1000);
        let items = client
            .gated_items(1000)
            .await
            .unwrap()
            .try_collect::<Vec<_>>();
        assert!(with_timeout(items).await.unwrap().into_iter().eq(0..1000));
    }
}

#[tokio::test]
async fn a_plain_stateless_call_never_touches_the_store() {
    let cluster = TestCluster::start(1).await;
    let client = connect(cluster.url(0), STATELESS_VERSION).await;
    cluster.gate.open(3);
    client.tools().list().await.unwrap();
    client.wait_at_gate().await.unwrap();
    client.greet().await.unwrap();
    assert_eq!(client.gated_items(2).await.unwrap().count().await, 2);
    assert_eq!(cluster.replicas[0].store.get_operation_count(), 0);
}

#[tokio::test]
async fn a_cancellation_reaches_the_replica_that_runs_the_call() {
    let cluster = TestCluster::start(3).await;
    let proxy = Proxy::start(&cluster).await;
    for (done, version) in [SSE_VERSION, SESSION_VERSION, STATELESS_VERSION]
        .into_iter()
        .enumerate()
    {
        proxy.route(&cluster, [0]);
        let client = connect(&proxy.url, version).await;
        proxy.route(&cluster, [1]);
        let call = tokio::spawn(client.wait_at_gate().into_future());
        wait_until(async || cluster.gate.get_started_count() > done).await;
        proxy.route(&cluster, [2]);
        call.abort();
        wait_until(async || cluster.gate.get_ended_count() > done).await;
    }
}

#[tokio::test]
async fn delete_ends_a_session_and_its_work_on_every_replica() {
    let cluster = TestCluster::start(3).await;
    let session = RawSession::open(cluster.url(0)).await;
    let mut standing = EventStream::from_response(session.get(cluster.url(0), "").await);
    let mut call = session
        .call(cluster.url(1), "gated_items", json!({"count": 1}))
        .await;
    call.message().await.unwrap();
    let deleted = session.request(Method::DELETE, cluster.url(2)).send().await;
    assert_eq!(deleted.unwrap().status(), 200);
    assert_eq!(
        call.message().await.unwrap()["error"]["message"],
        "the session has ended"
    );
    assert_eq!(standing.message().await, None);
    for replica in &cluster.replicas {
        assert_eq!(session.ping(&replica.url).await.status(), 404);
    }
}

#[tokio::test]
async fn closing_an_sse_stream_stops_its_calls_on_other_replicas() {
    let cluster = TestCluster::start(2).await;
    let mut stream = reqwest::Client::get(
        &build_unpooled_client(),
        get_url_for_version(cluster.url(0), SSE_VERSION),
    );
    stream = stream.header("accept", "text/event-stream");
    let mut stream = stream.send().await.unwrap();
    let first = String::from_utf8(stream.chunk().await.unwrap().unwrap().into()).unwrap();
    let path = first.split("data: ").nth(1).unwrap().trim();
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "wait_at_gate"}});
    for message in [initialize(), call] {
        let post = build_unpooled_client().post(cluster.url(1).replace("/mcp", path));
        assert_eq!(post.json(&message).send().await.unwrap().status(), 202);
        // The next request needs the session to be initialized.
        if message["id"] == 0 {
            with_timeout(stream.chunk()).await.unwrap();
        }
    }
    wait_until(async || cluster.gate.get_started_count() == 1).await;
    drop(stream);
    wait_until(async || cluster.gate.get_ended_count() == 1).await;
}

#[tokio::test]
async fn a_change_on_any_replica_reaches_listeners_of_every_revision() {
    let cluster = TestCluster::start(3).await;
    let proxy = Proxy::start(&cluster).await;
    for &version in ProtocolVersion::ALL {
        let client = connect(&proxy.url, version).await;
        let filter = SubscriptionFilter::new()
            .with_tools_list_changed(true)
            .with_resource_subscriptions(["note://a".to_owned()]);
        let mut changes = client.connection().listen(filter).await.unwrap();
        for replica in &cluster.replicas {
            replica.handle.resource_updated("note://other");
            replica.handle.resource_updated("note://a");
            let change = with_timeout(changes.try_next()).await.unwrap();
            assert_eq!(
                change,
                Some(Change::Resource("note://a".into())),
                "{version}"
            );
            replica.handle.add_tool(ReplicaIndexTool);
            let change = with_timeout(changes.try_next()).await.unwrap();
            assert_eq!(change, Some(Change::Tools), "{version}");
        }
    }
}

#[tokio::test]
async fn the_standing_stream_resumes_elsewhere_with_the_notices_that_it_missed() {
    let cluster = TestCluster::start(2).await;
    let session = RawSession::open(cluster.url(0)).await;
    let subscribe =
        json!({"id": 1, "method": "resources/subscribe", "params": {"uri": "note://a"}});
    assert_eq!(session.post(cluster.url(1), subscribe).await.status(), 200);
    let mut first = EventStream::from_response(session.get(cluster.url(0), "").await);
    cluster.replicas[0].handle.add_tool(ReplicaIndexTool);
    first.message().await.unwrap();
    let id = first.last_id.clone();
    cluster.replicas[0].handle.resource_updated("note://a");
    first.message().await.unwrap();

    let mut second = EventStream::from_response(session.get(cluster.url(1), &id).await);
    assert_eq!(second.message().await.unwrap()["params"]["uri"], "note://a");
    assert_eq!(first.message().await, None);
}

#[tokio::test]
async fn sealed_state_opens_on_any_replica_through_a_key_rotation() {
    let ring = |seals: u8, opens: u8| KeyRing::new([seals; 32]).unwrap().also_open([opens; 32]);
    let mut cluster = TestCluster::start(0).await;
    for (seals, opens) in [(1, 1), (1, 2), (2, 1), (2, 2)] {
        let keys = ring(seals, opens).unwrap();
        cluster.add(|server| server.key_ring(keys)).await;
    }
    let proxy = Proxy::start(&cluster).await;
    let client = connect(&proxy.url, STATELESS_VERSION).await;
    // Each step of the rotation runs beside the one before. Two calls take both orders.
    for pair in [[0, 1], [1, 2], [2, 3]] {
        proxy.route(&cluster, pair);
        for _ in 0..2 {
            assert_eq!(client.greet().await.unwrap(), "Ada and Grace");
        }
    }
    proxy.route(&cluster, [0, 3]);
    let error = client.greet().await.unwrap_err().to_string();
    assert!(error.contains("Server::key_ring"), "{error}");
}

#[tokio::test]
async fn a_shared_store_without_a_key_refuses_to_start() {
    let server = Server::new("test", "1").store(FaultyStore::new(MemoryStore::new()));
    let error = server.bind("127.0.0.1:0").await.unwrap_err();
    assert!(error.to_string().contains("Server::key_ring"), "{error}");
}

#[tokio::test]
async fn a_session_with_a_live_call_outlasts_its_idle_time() {
    let idle = Duration::from_secs(2);
    let cluster = TestCluster::start_with_limits(2, Limits::default().session_idle(idle)).await;
    let (busy, unused) = (
        RawSession::open(cluster.url(0)).await,
        RawSession::open(cluster.url(0)).await,
    );
    let _call = busy
        .call(cluster.url(1), "gated_items", json!({"count": 1}))
        .await;
    tokio::time::sleep(idle + idle / 4).await;
    assert_eq!(busy.ping(cluster.url(0)).await.status(), 200);
    assert_eq!(unused.ping(cluster.url(0)).await.status(), 404);
}

#[tokio::test]
async fn a_session_with_a_call_on_another_replica_is_not_evicted() {
    let cluster = TestCluster::start_with_limits(2, Limits::default().sessions(2)).await;
    let (busy, unused) = (
        RawSession::open(cluster.url(0)).await,
        RawSession::open(cluster.url(0)).await,
    );
    let _call = busy
        .call(cluster.url(1), "gated_items", json!({"count": 1}))
        .await;
    with_timeout(async {
        while cluster
            .memory
            .get(Kind::Lease, &busy.id, None)
            .await
            .unwrap()
            .is_none()
        {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    })
    .await;
    for _ in 0..5 {
        RawSession::open(cluster.url(0)).await;
    }
    assert_eq!(busy.ping(cluster.url(0)).await.status(), 200);
    assert_eq!(unused.ping(cluster.url(0)).await.status(), 404);
}

#[tokio::test]
async fn ten_thousand_idle_sessions_hold_no_connection_and_no_task() {
    let cluster = TestCluster::start(1).await;
    let (url, metrics) = (cluster.url(0), cluster.replicas[0].runtime.metrics());
    let first = RawSession::open(url).await;
    // The requests are pipelined, because an HTTP client is slow in a debug build.
    let body = initialize().to_string();
    let request = format!(
        "POST /mcp HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\ncontent-length: {}\r\n",
        body.len()
    );
    let requests = format!("{request}\r\n{body}").repeat(9_998)
        + &format!("{request}connection: close\r\n\r\n{body}");
    let address = url.split('/').nth(2).unwrap();
    let (mut reader, mut writer) = TcpStream::connect(address).await.unwrap().into_split();
    let mut responses = String::new();
    let (write, read) = (
        writer.write_all(requests.as_bytes()),
        reader.read_to_string(&mut responses),
    );
    tokio::try_join!(write, read).unwrap();
    assert_eq!(responses.matches("mcp-session-id").count(), 9_999);
    drop((reader, writer));
    // Each connection is a task. Only the message bus and the deployment lease remain.
    wait_until(async || metrics.num_alive_tasks() == 2).await;
    let surplus = cluster.memory.surplus(Kind::Session, 9_999).await.unwrap();
    assert_eq!(surplus, std::slice::from_ref(&first.id));
    assert_eq!(first.ping(url).await.status(), 200);
}
