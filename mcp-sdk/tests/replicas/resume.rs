//! Calls that survive a disconnect.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use futures::{StreamExt, TryStreamExt};
use mcp_sdk::server::Limits;
use mcp_sdk::types::ProtocolVersion;
use mcp_sdk::{CallError, Context, Server, State, Stream, mcp_tool};
use serde_json::json;
use test_support::with_timeout;

use crate::proxy::{Disconnect, Proxy};
use crate::test_cluster::*;

/// Yields `0..count`, each padded to `width`, and pauses after every `burst`.
#[mcp_tool]
fn padded(count: usize, width: usize, burst: usize) -> impl Stream<Item = String> {
    futures::stream::iter(0..count).then(move |item| async move {
        if item % burst == 0 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        format!("{item}{}", " ".repeat(width))
    })
}

#[mcp_tool(read_only)]
async fn look(gate: &State<Arc<Gate>>) -> u32 {
    gate.pass().await;
    7
}

#[mcp_tool(idempotent)]
fn replay(gate: &State<Arc<Gate>>) -> impl Stream<Item = u32> + use<> {
    gated_items(2, gate)
}

#[mcp_tool]
async fn polled(cx: &Context, gate: &State<Arc<Gate>>) -> u32 {
    cx.release_connection();
    gate.pass().await;
    7
}

#[mcp_tool]
async fn flood(cx: &Context) -> impl Stream<Item = String> + use<> {
    cx.release_connection();
    tokio::task::yield_now().await;
    padded(200, 4000, usize::MAX)
}

fn tools(server: Server) -> Server {
    let server = server.tool(PaddedTool).tool(LookTool);
    server.tool(ReplayTool).tool(PolledTool).tool(FloodTool)
}

/// Reads one stream across `disconnects`, checks every item, and returns the number of disconnects.
async fn read_with_disconnects(
    cluster: &TestCluster,
    version: ProtocolVersion,
    disconnects: Vec<Disconnect>,
    (count, width, burst): (usize, usize, usize),
) -> usize {
    let proxy = Proxy::start(cluster).await;
    let client = builder(version).connect(&proxy.url).await.unwrap();
    proxy.schedule_disconnects(disconnects);
    let mut items = with_timeout(client.padded(count, width, burst))
        .await
        .unwrap();
    for expected in 0..count {
        let item = with_timeout(items.try_next()).await.unwrap().unwrap();
        assert_eq!(item.split(' ').next(), Some(&*expected.to_string()));
    }
    assert!(with_timeout(items.next()).await.is_none());
    proxy.close_connections();
    proxy.get_disconnect_count()
}

fn generate_disconnects(seed: u64, count: usize, within: usize) -> Vec<Disconnect> {
    let mut random = fastrand::Rng::with_seed(seed);
    let disconnect = |_| Disconnect {
        after: random.usize(..within),
        half_open: random.bool(),
    };
    (0..count).map(disconnect).collect()
}

#[tokio::test]
async fn two_hundred_random_disconnects_lose_and_repeat_no_item() {
    let cluster = TestCluster::start_with(3, tools).await;
    let versions = [
        SESSION_VERSION,
        ProtocolVersion::V2025_06_18,
        ProtocolVersion::V2025_03_26,
    ];
    let streams = (0..25).map(|seed| {
        let (disconnects, burst) = (
            generate_disconnects(seed as u64, 8, 4000),
            [1, 7, 1000, 2][seed % 4],
        );
        read_with_disconnects(&cluster, versions[seed % 3], disconnects, (300, 0, burst))
    });
    assert_eq!(join_all(streams).await.iter().sum::<usize>(), 200);
    // Only the tasks of the message bus and of the deployment lease remain.
    for replica in &cluster.replicas {
        wait_until(async || replica.runtime.metrics().num_alive_tasks() == 2).await;
    }
}

#[tokio::test]
async fn a_stream_longer_than_its_log_survives_disconnects_that_lose_full_buffers() {
    let limits = Limits::default().resume_bytes(8 << 20);
    let cluster = TestCluster::start_with(2, |server| tools(server).limits(limits.clone())).await;
    let shape = (1000, 16_000, usize::MAX);
    let disconnect_count = read_with_disconnects(
        &cluster,
        SESSION_VERSION,
        generate_disconnects(1, 6, 2 << 20),
        shape,
    )
    .await;
    assert_eq!(disconnect_count, 6);
}

#[tokio::test]
async fn a_fast_producer_does_not_outrun_the_log_while_its_client_is_away() {
    let limits = Limits::default().resume_bytes(128 << 10);
    let cluster = TestCluster::start_with(2, |server| tools(server).limits(limits.clone())).await;
    let session = RawSession::open(cluster.url(0)).await;
    let mut first = session.call(cluster.url(0), "flood", json!({})).await;
    assert_eq!(first.message().await, None);
    tokio::time::sleep(Duration::from_secs(1)).await;
    let mut rest = EventStream::from_response(session.get(cluster.url(1), &first.last_id).await);
    rest.message().await.unwrap();
    for seq in 0..200 {
        assert_eq!(rest.message().await.unwrap()["params"]["seq"], seq);
    }
}

#[tokio::test]
async fn a_server_with_no_set_up_resumes_too() {
    let mut cluster = TestCluster::start(0).await;
    let alone = tools(cluster.server());
    cluster.add(|_| alone).await;
    let disconnect_count = read_with_disconnects(
        &cluster,
        SESSION_VERSION,
        generate_disconnects(2, 5, 4000),
        (300, 0, 3),
    )
    .await;
    assert_eq!(disconnect_count, 5);
}

#[tokio::test]
async fn a_resume_takes_the_stream_from_connections_that_still_look_open() {
    let (cluster, mut ids) = (TestCluster::start(3).await, Vec::new());
    let session = RawSession::open(cluster.url(0)).await;
    let mut stream = session
        .call(cluster.url(0), "gated_items", json!({"count": 2}))
        .await;
    stream.message().await.unwrap();
    let mut replaced = Vec::new();
    for replica in [1, 2, 2] {
        ids.push(stream.last_id.clone());
        let resumed =
            EventStream::from_response(session.get(cluster.url(replica), &stream.last_id).await);
        replaced.push(std::mem::replace(&mut stream, resumed));
        // A new id comes at once, since some clients forget the one that they resumed from.
        assert_eq!(stream.event().await, Some(json!(null)));
        assert!(!ids.contains(&stream.last_id));
    }
    for earlier in &mut replaced[1..] {
        assert_eq!(earlier.message().await, None);
    }
    for item in 0..2 {
        cluster.gate.open(1);
        assert_eq!(stream.message().await.unwrap()["params"]["item"], item);
    }
    assert!(stream.message().await.unwrap()["result"].is_object());
    assert_eq!(
        session.get(cluster.url(0), &stream.last_id).await.status(),
        410
    );
}

#[tokio::test]
async fn a_released_connection_is_followed_by_the_result() {
    let cluster = TestCluster::start_with(2, tools).await;
    let session = RawSession::open(cluster.url(0)).await;
    let mut first = session.call(cluster.url(0), "polled", json!({})).await;
    assert_eq!(first.message().await, None);
    cluster.gate.open(1);
    let mut rest = EventStream::from_response(session.get(cluster.url(1), &first.last_id).await);
    assert_eq!(
        rest.message().await.unwrap()["result"]["content"][0]["text"],
        "7"
    );
}

#[tokio::test]
async fn a_resume_past_the_kept_bytes_answers_the_call_with_an_error() {
    let limits = Limits::default().resume_bytes(4096);
    let cluster = TestCluster::start_with(2, |server| tools(server).limits(limits.clone())).await;
    let session = RawSession::open(cluster.url(0)).await;
    let arguments = json!({"count": 20, "width": 1000, "burst": 1});
    let mut stream = session.call(cluster.url(0), "padded", arguments).await;
    stream.event().await.unwrap();
    let early = stream.last_id.clone();
    while stream.message().await.is_some() {}

    let mut resumed = EventStream::from_response(session.get(cluster.url(1), &early).await);
    let response = resumed.message().await.unwrap();
    assert_eq!(response["id"], 1);
    assert!(
        response["error"]
            .to_string()
            .contains("Limits::resume_bytes")
    );
    assert_eq!(
        session.get(cluster.url(1), &resumed.last_id).await.status(),
        410
    );
}

#[tokio::test]
async fn a_log_expires_after_its_stream_but_not_while_that_is_idle() {
    let kept = Duration::from_secs(2);
    let cluster = TestCluster::start_with_limits(2, Limits::default().resume_time(kept)).await;
    let session = RawSession::open(cluster.url(0)).await;
    let mut first = session
        .call(cluster.url(0), "gated_items", json!({"count": 1}))
        .await;
    first.message().await.unwrap();
    let id = first.last_id.clone();
    drop(first);
    tokio::time::sleep(kept + kept / 4).await;
    let mut resumed = EventStream::from_response(session.get(cluster.url(1), &id).await);
    cluster.gate.open(1);
    assert_eq!(resumed.message().await.unwrap()["params"]["item"], 0);
    while resumed.message().await.is_some() {}

    tokio::time::sleep(kept).await;
    let rejection = session.get(cluster.url(1), &id).await;
    assert_eq!(rejection.status(), 410);
    assert!(
        rejection
            .text()
            .await
            .unwrap()
            .contains("Limits::resume_time")
    );
}

#[tokio::test]
async fn a_producer_whose_client_never_returns_is_stopped() {
    let limits = Limits::default().resume_bytes(4096);
    let cluster =
        TestCluster::start_with_limits(1, limits.resume_time(Duration::from_millis(500))).await;
    let session = RawSession::open(cluster.url(0)).await;
    drop(
        session
            .call(cluster.url(0), "gated_items", json!({"count": u32::MAX}))
            .await,
    );
    // The stream has a clone of the gate for as long as it runs.
    let with_stream = Arc::strong_count(&cluster.gate);
    wait_until(async || {
        cluster.gate.open(1);
        Arc::strong_count(&cluster.gate) < with_stream - 1
    })
    .await;
}

#[tokio::test]
async fn an_id_resumes_only_in_its_own_session() {
    let cluster = TestCluster::start(1).await;
    let url = cluster.url(0);
    let (session, other) = (RawSession::open(url).await, RawSession::open(url).await);
    let mut stream = session.call(url, "gated_items", json!({"count": 1})).await;
    stream.event().await.unwrap();
    assert_eq!(other.get(url, &stream.last_id).await.status(), 410);
    for id in ["7", "a.b.c.d", "0123456789abcdef.1.0.0", "~"] {
        assert_eq!(session.get(url, id).await.status(), 400, "{id}");
    }
}

#[tokio::test]
async fn a_stateless_call_is_issued_again_only_if_safe_and_undelivered() {
    let cluster = TestCluster::start_with(2, tools).await;
    let (proxy, gate) = (Proxy::start(&cluster).await, &cluster.gate);
    let client = connect(&proxy.url, STATELESS_VERSION).await;

    let read_only = tokio::spawn(client.look().into_future());
    wait_until(async || gate.get_started_count() == 1).await;
    proxy.close_connections();
    wait_until(async || (gate.get_started_count(), gate.get_ended_count()) == (2, 1)).await;
    gate.open(1);
    assert_eq!(with_timeout(read_only).await.unwrap().unwrap(), 7);

    let unmarked = tokio::spawn(client.wait_at_gate().into_future());
    wait_until(async || gate.get_started_count() == 3).await;
    proxy.close_connections();
    let outcome = with_timeout(unmarked).await.unwrap();
    assert!(matches!(outcome, Err(CallError::Transport(_))));
    wait_until(async || gate.get_ended_count() == 3).await;

    let mut items = client.replay().await.unwrap();
    gate.open(1);
    assert_eq!(with_timeout(items.try_next()).await.unwrap(), Some(0));
    proxy.close_connections();
    let outcome = with_timeout(items.try_next()).await;
    assert!(matches!(outcome, Err(CallError::Transport(_))));
    wait_until(async || gate.get_ended_count() == 5).await;
    assert_eq!(gate.get_started_count(), 5);
}
