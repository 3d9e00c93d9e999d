//! The failure of a replica, and outages of the store.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use mcp_sdk::client::Change;
use mcp_sdk::store::{Kind, Store};
use mcp_sdk::types::SubscriptionFilter;
use serde_json::json;
use test_support::with_timeout;
use tokio::time::timeout;

use crate::proxy::Proxy;
use crate::tasks::{InterviewCall, InterviewTool};
use crate::test_cluster::*;

#[tokio::test]
async fn every_kind_of_work_on_a_dead_replica_ends_with_an_error() {
    let mut cluster = TestCluster::start(2).await;
    let proxy = Proxy::start(&cluster).await;
    proxy.route(&cluster, [1]);
    let (sse, old) = (
        connect(&proxy.url, SSE_VERSION).await,
        connect(&proxy.url, SESSION_VERSION).await,
    );
    let new = connect(&proxy.url, STATELESS_VERSION).await;
    proxy.route(&cluster, [0]);
    let (mut over_sse, mut resumed) = (
        sse.gated_items(1).await.unwrap(),
        old.gated_items(1).await.unwrap(),
    );
    let task = new.job().start().await.unwrap();
    // This lets the POST of the HTTP+SSE call be answered.
    sse.replica_index().await.unwrap();
    proxy.route(&cluster, [1]);
    cluster.kill(0).await;

    let all = async { tokio::join!(over_sse.try_next(), resumed.try_next(), task.into_future()) };
    let (over_sse, resumed, task) = timeout(Duration::from_secs(30), all).await.unwrap();
    for error in [
        over_sse.unwrap_err(),
        resumed.unwrap_err(),
        task.unwrap_err(),
    ] {
        assert!(error.to_string().contains("has died"), "{error}");
    }
    for client in [sse, old, new] {
        assert_eq!(client.replica_index().await.unwrap(), 1);
    }
}

#[tokio::test]
async fn an_outage_is_503_for_sessions_and_nothing_to_stateless_calls() {
    let cluster = TestCluster::start(1).await;
    let url = cluster.url(0);
    let (session, stateless) = (
        RawSession::open(url).await,
        connect(url, STATELESS_VERSION).await,
    );
    cluster.set_store_down(true);
    let delete = session.request(reqwest::Method::DELETE, url);
    for rejection in [
        session.ping(url).await,
        session.get(url, "").await,
        delete.send().await.unwrap(),
        build_unpooled_client()
            .post(url)
            .json(&initialize())
            .send()
            .await
            .unwrap(),
        build_unpooled_client()
            .get(get_url_for_version(url, SSE_VERSION))
            .send()
            .await
            .unwrap(),
    ] {
        assert_eq!(rejection.status(), 503);
        assert!(rejection.headers().contains_key("retry-after"));
        assert_eq!(rejection.headers()["mcp-sdk-not-executed"], "true");
    }
    assert_eq!(stateless.replica_index().await.unwrap(), 0);
    cluster.set_store_down(false);
    with_timeout(async { while session.ping(url).await.status() != 200 {} }).await;
}

#[tokio::test]
async fn what_was_sent_during_an_outage_can_be_resumed_after_it() {
    let cluster = TestCluster::start(2).await;
    let proxy = Proxy::start(&cluster).await;
    let client = builder(SESSION_VERSION).connect(&proxy.url).await.unwrap();
    let mut items = client.gated_items(6).await.unwrap();
    cluster.set_store_down(true);
    for item in 0..3 {
        cluster.gate.open(1);
        assert_eq!(with_timeout(items.try_next()).await.unwrap(), Some(item));
    }
    proxy.close_connections();
    cluster.gate.open(3);
    wait_until(async || cluster.gate.get_ended_count() == 6).await;
    cluster.set_store_down(false);
    assert_eq!(
        with_timeout(items.try_collect::<Vec<_>>()).await.unwrap(),
        [3, 4, 5]
    );
}

#[tokio::test]
async fn a_change_on_a_disconnected_replica_is_not_lost() {
    let cluster = TestCluster::start(2).await;
    let client = connect(cluster.url(0), STATELESS_VERSION).await;
    let filter = SubscriptionFilter::new().with_tools_list_changed(true);
    let mut changes = client.connection().listen(filter).await.unwrap();
    let other = &cluster.replicas[1];
    other.store.set_down(true);
    other.handle.add_tool(ReplicaIndexTool);
    wait_until(async || other.store.get_operation_count() > 3).await;
    other.store.set_down(false);
    assert_eq!(
        with_timeout(changes.try_next()).await.unwrap(),
        Some(Change::Tools)
    );
}

#[tokio::test]
async fn an_sse_stream_that_may_have_missed_a_response_ends() {
    let cluster = TestCluster::start(2).await;
    let proxy = Proxy::start(&cluster).await;
    proxy.route(&cluster, [0]);
    let client = connect(&proxy.url, SSE_VERSION).await;
    proxy.route(&cluster, [1]);
    let mut items = client.gated_items(1).await.unwrap();
    cluster.set_store_down(true);
    assert!(with_timeout(items.next()).await.unwrap().is_err());
    cluster.set_store_down(false);
    wait_until(async || cluster.gate.get_ended_count() == 1).await;
}

#[tokio::test]
async fn an_input_request_in_a_session_that_the_store_has_lost_fails() {
    let cluster = TestCluster::start(1).await;
    let session = RawSession::open(cluster.url(0)).await;
    let mut call = session.call(cluster.url(0), "greet", json!({})).await;
    assert_eq!(
        call.message().await.unwrap()["method"],
        "elicitation/create"
    );
    cluster
        .memory
        .delete(Kind::Session, &session.id)
        .await
        .unwrap();
    let result = &call.message().await.unwrap()["result"];
    assert!(
        result.to_string().contains("has lost the session"),
        "{result}"
    );
}

#[tokio::test]
async fn a_response_sent_during_a_long_outage_arrives_after_it() {
    let cluster = TestCluster::start(1).await;
    let store = cluster.replicas[0].store.clone();
    let client = builder(SESSION_VERSION).on_elicit(move |form| {
        if form.message == "Ada" {
            let store = store.clone();
            store.set_down(true);
            tokio::spawn(async move {
                tokio::time::sleep(Duration::from_secs(6)).await;
                store.set_down(false);
            });
        }
        async { echo(form.message) }
    });
    let client = client.connect(cluster.url(0)).await.unwrap();
    assert_eq!(with_timeout(client.greet()).await.unwrap(), "Ada and Grace");
}

#[tokio::test]
async fn a_task_survives_a_store_that_comes_back_empty() {
    let cluster = TestCluster::start(2).await;
    let task = connect(cluster.url(0), STATELESS_VERSION)
        .await
        .job()
        .start()
        .await
        .unwrap();
    let (id, other) = (
        task.id().unwrap(),
        connect(cluster.url(1), STATELESS_VERSION).await,
    );
    other.tasks().get(id).await.unwrap();
    cluster.set_store_down(true);
    cluster.memory.delete(Kind::Task, id).await.unwrap();
    cluster.gate.open(1);
    wait_until(async || cluster.gate.get_ended_count() == 1).await;

    // The replica that is asked is back before the one that holds the result.
    let (owner, asked) = (
        cluster.replicas[0].store.clone(),
        &cluster.replicas[1].store,
    );
    asked.set_down(false);
    tokio::spawn(async move {
        tokio::time::sleep(Duration::from_millis(1500)).await;
        owner.set_down(false);
    });
    assert_eq!(with_timeout(other.job().resume(id)).await.unwrap(), 7);
}

#[tokio::test]
async fn a_task_restored_to_before_its_end_fails_and_does_not_hang() {
    let cluster = TestCluster::start(1).await;
    let client = connect(cluster.url(0), STATELESS_VERSION).await;
    let task = client.job().start().await.unwrap();
    let id = task.id().unwrap().to_owned();
    let snapshot = cluster.memory.get(Kind::Task, &id, None).await.unwrap();
    cluster.gate.open(1);
    with_timeout(task).await.unwrap();
    let restored = cluster
        .memory
        .put(Kind::Task, &id, snapshot.unwrap(), Duration::from_secs(600));
    restored.await.unwrap();
    cluster.memory.delete(Kind::Lease, &id).await.unwrap();
    assert!(with_timeout(client.job().resume(id)).await.is_err());
}

#[tokio::test]
async fn a_response_that_a_failing_store_accepted_and_dropped_is_resent() {
    let cluster = TestCluster::start(2).await;
    let session = RawSession::open(cluster.url(0)).await;
    let mut call = session.call(cluster.url(0), "greet", json!({})).await;
    let answer = json!({"id": call.message().await.unwrap()["id"], "result": echo("a".into())});
    let store = &cluster.replicas[1].store;
    store.set_dropping(true);
    assert_eq!(session.post(cluster.url(1), answer).await.status(), 202);
    store.set_dropping(false);
    store.set_down(true);
    store.set_down(false);
    assert_eq!(call.message().await.unwrap()["params"]["message"], "Grace");
}

#[tokio::test]
async fn a_resume_whose_end_the_store_has_dropped_fails_and_does_not_hang() {
    let cluster = TestCluster::start(2).await;
    let session = RawSession::open(cluster.url(0)).await;
    let mut call = session
        .call(cluster.url(0), "gated_items", json!({"count": 1}))
        .await;
    call.event().await.unwrap();
    let first = call.last_id.clone();
    let log = format!("{}.{}", session.id, first.rsplitn(3, '.').last().unwrap());
    with_timeout(async {
        while cluster.memory.read(&log, 1, 1).await.unwrap().is_empty() {
            tokio::task::yield_now().await
        }
    })
    .await;
    cluster.replicas[0].store.set_dropping(true);
    cluster.gate.open(1);
    while call.event().await.is_some() {}
    // The last entry goes to the store before this replica takes another request.
    session.ping(cluster.url(0)).await;
    cluster.replicas[0].store.set_dropping(false);
    for (replica, id) in [(0, &first), (1, &first), (1, &call.last_id)] {
        let mut rest = EventStream::from_response(session.get(cluster.url(replica), id).await);
        let mut error = String::new();
        while let Some(message) = rest.message().await {
            error = message["error"].to_string();
        }
        assert!(error.contains("does not have its end"), "{error}");
    }
}

#[tokio::test]
async fn a_task_gets_a_response_whose_write_the_store_has_dropped() {
    let cluster = TestCluster::start_with(2, |server| server.tool(InterviewTool)).await;
    let first = connect(cluster.url(0), STATELESS_VERSION).await;
    let task = first.interview().start().await.unwrap();
    cluster.replicas[1].store.set_dropping_replacements();
    let other = connect(cluster.url(1), STATELESS_VERSION).await;
    let result = other.interview().resume(task.id().unwrap());
    assert_eq!(with_timeout(result).await.unwrap(), "abc");
}
