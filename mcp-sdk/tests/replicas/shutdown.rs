//! Draining a server.

use std::time::Duration;

use futures::TryStreamExt;
use futures::future::join_all;
use mcp_sdk::client::Change;
use mcp_sdk::server::Limits;
use mcp_sdk::types::SubscriptionFilter;
use serde_json::json;
use test_support::with_timeout;
use tokio::time::Instant;

use crate::proxy::Proxy;
use crate::test_cluster::*;

async fn get_readiness_status(url: &str) -> Option<u16> {
    let response = build_unpooled_client()
        .get(format!("{url}/ready"))
        .send()
        .await;
    response.ok().map(|response| response.status().as_u16())
}

async fn begin_shutdown(cluster: &TestCluster, replica: usize) {
    let handle = cluster.replicas[replica].handle.clone();
    tokio::spawn(async move { handle.shutdown().await });
    wait_until(async || !cluster.replicas[replica].handle.is_ready()).await;
}

#[tokio::test]
async fn a_drain_fails_readiness_and_serves_until_the_running_calls_end() {
    let mut cluster = TestCluster::start(2).await;
    let url = cluster.url(0).to_owned();
    let clients = join_all(
        [SSE_VERSION, SESSION_VERSION, STATELESS_VERSION].map(|version| connect(&url, version)),
    )
    .await;
    let call = |client: &mcp_sdk::Client| tokio::spawn(client.wait_at_gate().into_future());
    let calls: Vec<_> = clients.iter().map(call).collect();
    let task = clients[2].job().start().await.unwrap();
    wait_until(async || cluster.gate.get_started_count() == 4).await;
    assert_eq!(get_readiness_status(&url).await, Some(200));

    begin_shutdown(&cluster, 0).await;
    assert_eq!(get_readiness_status(&url).await, Some(503));
    for client in &clients[1..] {
        assert_eq!(client.greet().await.unwrap(), "Ada and Grace");
    }
    cluster.gate.open(4);
    for call in calls {
        assert_eq!(with_timeout(call).await.unwrap().unwrap(), 7);
    }
    with_timeout(&mut cluster.replicas[0].stopped)
        .await
        .unwrap();
    let other = connect(cluster.url(1), STATELESS_VERSION).await;
    assert_eq!(other.job().resume(task.id().unwrap()).await.unwrap(), 7);
}

#[tokio::test]
async fn a_call_past_the_drain_deadline_gets_an_error_that_names_it() {
    let limits = Limits::default().drain_time(Duration::from_millis(300));
    let mut cluster = TestCluster::start_with_limits(2, limits).await;
    let (old, new) = (
        connect(cluster.url(0), SESSION_VERSION).await,
        connect(cluster.url(0), STATELESS_VERSION).await,
    );
    let sse = connect(cluster.url(0), SSE_VERSION).await;
    let calls = [&old, &new, &sse].map(|client| tokio::spawn(client.wait_at_gate().into_future()));
    let mut streams = [
        old.gated_items(1).await.unwrap(),
        new.gated_items(1).await.unwrap(),
    ];
    let task = new.job().start().await.unwrap();
    wait_until(async || cluster.gate.get_started_count() == 6).await;

    begin_shutdown(&cluster, 0).await;
    with_timeout(&mut cluster.replicas[0].stopped)
        .await
        .unwrap();
    let other = connect(cluster.url(1), STATELESS_VERSION).await;
    let mut errors = vec![other.job().resume(task.id().unwrap()).await.unwrap_err()];
    for call in calls {
        errors.push(with_timeout(call).await.unwrap().unwrap_err());
    }
    for stream in &mut streams {
        errors.push(with_timeout(stream.try_next()).await.unwrap_err());
    }
    for error in errors {
        assert!(error.to_string().contains("Limits::drain_time"), "{error}");
    }
}

#[tokio::test]
async fn an_sse_stream_stays_for_its_calls_on_other_replicas() {
    let mut cluster = TestCluster::start(2).await;
    let proxy = Proxy::start(&cluster).await;
    proxy.route(&cluster, [0]);
    let client = connect(&proxy.url, SSE_VERSION).await;
    proxy.route(&cluster, [1]);
    let items = client.gated_items(1).await.unwrap();
    with_timeout(cluster.replicas[0].handle.shutdown()).await;
    while get_readiness_status(cluster.url(0)).await.is_some() {}
    cluster.gate.open(1);
    assert_eq!(
        with_timeout(items.try_collect::<Vec<_>>()).await.unwrap(),
        [0]
    );
    with_timeout(&mut cluster.replicas[0].stopped)
        .await
        .unwrap();
}

#[tokio::test]
async fn a_mounted_router_ends_its_stateless_calls_at_the_deadline() {
    let cluster = TestCluster::start(0).await;
    let server = cluster
        .server()
        .limits(Limits::default().drain_time(Duration::ZERO));
    let handle = server.handle();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, server.into_router()).into_future());
    let call = tokio::spawn(
        connect(&url, STATELESS_VERSION)
            .await
            .wait_at_gate()
            .into_future(),
    );
    wait_until(async || cluster.gate.get_started_count() == 1).await;
    with_timeout(handle.shutdown()).await;
    let error = with_timeout(call).await.unwrap().unwrap_err();
    assert!(error.to_string().contains("Limits::drain_time"), "{error}");
    assert_eq!(get_readiness_status(&url).await, Some(503));
}

#[tokio::test]
async fn listeners_do_not_hold_up_a_shutdown_and_move_to_another_replica() {
    let limits = Limits::default().drain_time(Duration::from_secs(600));
    let mut cluster = TestCluster::start_with_limits(2, limits).await;
    let proxy = Proxy::start(&cluster).await;
    proxy.route(&cluster, [0]);
    let mut listeners = Vec::new();
    for version in [SSE_VERSION, SESSION_VERSION, STATELESS_VERSION] {
        let filter = SubscriptionFilter::new().with_tools_list_changed(true);
        let client = connect(&proxy.url, version).await;
        listeners.push(client.connection().listen(filter).await.unwrap());
    }
    proxy.route(&cluster, [1]);
    begin_shutdown(&cluster, 0).await;
    with_timeout(&mut cluster.replicas[0].stopped)
        .await
        .unwrap();
    cluster.replicas[1].handle.add_tool(ReplicaIndexTool);
    for changes in &mut listeners {
        let change = with_timeout(changes.try_next()).await.unwrap();
        assert!(matches!(change, Some(Change::Tools | Change::Unknown)));
    }
}

#[tokio::test]
async fn a_resumed_stream_gets_its_result_from_a_lone_server_that_is_closing() {
    let mut cluster = TestCluster::start(1).await;
    let session = RawSession::open(cluster.url(0)).await;
    let mut first = session
        .call(cluster.url(0), "gated_items", json!({"count": 1}))
        .await;
    first.message().await.unwrap();
    let mut resumed = EventStream::from_response(session.get(cluster.url(0), &first.last_id).await);
    drop(first);
    begin_shutdown(&cluster, 0).await;
    cluster.gate.open(1);
    assert_eq!(resumed.message().await.unwrap()["params"]["item"], 0);
    assert!(resumed.message().await.unwrap()["result"].is_object());
    with_timeout(&mut cluster.replicas[0].stopped)
        .await
        .unwrap();
}

#[tokio::test]
async fn changes_announced_just_before_a_shutdown_reach_the_other_replicas() {
    let cluster = TestCluster::start(1).await;
    let client = connect(cluster.url(0), STATELESS_VERSION).await;
    let filter = SubscriptionFilter::new().with_tools_list_changed(true);
    let mut changes = client.connection().listen(filter).await.unwrap();
    let store = cluster.replicas[0].store.clone();
    let keys = mcp_sdk::server::KeyRing::new([1; 32]).unwrap();
    let server = cluster.server().store(store).key_ring(keys);
    // The runtime ends with the shutdown, as a process would.
    let exit = move || {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime.enable_all().build().unwrap().block_on(async {
            let (handle, _router) = (server.handle(), server.into_router());
            (0..1000).for_each(|_| handle.resource_updated("note://a"));
            handle.add_tool(ReplicaIndexTool);
            handle.shutdown().await;
        });
    };
    tokio::task::spawn_blocking(exit).await.unwrap();
    assert_eq!(
        with_timeout(changes.try_next()).await.unwrap(),
        Some(Change::Tools)
    );
}

#[tokio::test(start_paused = true)]
async fn an_idle_server_stays_for_the_drain_delay() {
    let (cluster, delay) = (TestCluster::start(0).await, Duration::from_secs(5));
    let server = cluster
        .server()
        .limits(Limits::default().drain_delay(delay));
    let (handle, started_at) = (server.handle(), Instant::now());
    let client = mcp_sdk::Client::in_process(server).await.unwrap();
    tokio::join!(handle.shutdown(), async {
        tokio::time::sleep(delay / 2).await;
        assert!(!handle.is_ready());
        client.replica_index().await.unwrap();
    });
    assert!(started_at.elapsed() >= delay);
}
