//! A Redis that is flushed, full, far away or frozen, and a replica that is blocked or frozen.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::TryStreamExt;
use futures::future::join_all;
use mcp_sdk::client::Change;
use mcp_sdk::server::KeyRing;
use mcp_sdk::types::{SubscriptionFilter, TaskStatus};
use mcp_sdk::{Client, Server, State, Stream, mcp_tool};
use test_support::{RedisServer, wait_until, with_timeout};
use tokio::time::sleep;

use super::deployment::{self, start_replicas};
use super::endpoint::RedisEndpoint;
use crate::proxy::Proxy;
use crate::test_cluster::*;

#[mcp_tool(task)]
async fn bulky(gate: &State<Arc<Gate>>) -> String {
    gate.pass().await;
    "x".repeat(4 << 20)
}

#[mcp_tool]
fn pages(count: usize) -> impl Stream<Item = String> {
    futures::stream::iter(std::iter::repeat_n("x".repeat(64 << 10), count))
}

#[mcp_tool(task)]
async fn crunch() -> u32 {
    tokio::task::block_in_place(|| std::thread::sleep(Duration::from_secs(16)));
    7
}

async fn redis() -> RedisServer {
    RedisServer::start().await
}

async fn waiting_clients_get_their_results_after_flushall() {
    let redis = redis().await;
    let cluster = start_replicas(redis.url(), 2, |server| server).await;
    let client = connect(&Proxy::start(&cluster).await.url, STATELESS_VERSION).await;
    let tasks = join_all((0..10).map(|_| client.job().start())).await;
    let tasks = tasks
        .into_iter()
        .map(|task| tokio::spawn(task.unwrap().into_future()));
    let tasks: Vec<_> = tasks.collect();
    // By then the replicas trust the store, and judge each other by their leases.
    sleep(Duration::from_secs(6)).await;
    for _ in 0..3 {
        redis.run_command::<()>("FLUSHALL").await;
        sleep(Duration::from_millis(1300)).await;
    }
    cluster.gate.open(10);
    wait_until(async || cluster.gate.get_ended_count() == 10).await;
    sleep(Duration::from_millis(50)).await;
    redis.run_command::<()>("FLUSHALL").await;
    for task in tasks {
        assert_eq!(with_timeout(task).await.unwrap().unwrap(), 7);
    }
}

async fn a_result_waits_for_capacity() {
    let redis = redis().await;
    let cluster = start_replicas(redis.url(), 2, |server| server.tool(BulkyTool)).await;
    let client = connect(&Proxy::start(&cluster).await.url, STATELESS_VERSION).await;
    let task = client.bulky().start().await.unwrap();
    redis.run_command::<()>("CONFIG SET maxmemory 4mb").await;
    cluster.gate.open(1);
    let status = async || client.tasks().get(task.id().unwrap()).await.unwrap();
    wait_until(async || {
        status()
            .await
            .status_message
            .is_some_and(|value| value.contains("store"))
    })
    .await;
    // Past the time of a lease.
    sleep(Duration::from_secs(11)).await;
    assert_eq!(status().await.status, TaskStatus::Working);
    redis.run_command::<()>("CONFIG SET maxmemory 0").await;
    assert_eq!(with_timeout(task).await.unwrap().len(), 4 << 20);
}

async fn a_full_redis_serves_reads_and_rejects_writes_with_the_cause() {
    let redis = redis().await;
    let mut cluster = start_replicas(redis.url(), 1, |server| server.tool(PagesTool)).await;
    let proxy = Proxy::start(&cluster).await;
    let (old, new) = (
        connect(&proxy.url, SESSION_VERSION).await,
        connect(&proxy.url, STATELESS_VERSION).await,
    );
    let (finished, session) = (
        new.job().start().await.unwrap(),
        RawSession::open(&proxy.url).await,
    );
    let id = finished.id().unwrap().to_owned();
    cluster.gate.open(1);
    with_timeout(finished).await.unwrap();

    redis.run_command::<()>("CONFIG SET maxmemory 1").await;
    let store = deployment::connect(redis.url()).await;
    cluster
        .add(|server| server.store(store).tool(PagesTool))
        .await;
    proxy.route(&cluster, [0, 1]);
    // Past the time of a lease.
    for _ in 0..12 {
        assert_eq!(session.ping(&proxy.url).await.status(), 200);
        assert_eq!(with_timeout(new.job().resume(&id)).await.unwrap(), 7);
        assert_eq!(with_timeout(old.greet()).await.unwrap(), "Ada and Grace");
        sleep(Duration::from_secs(1)).await;
    }
    let pages = old.pages(40).await.unwrap().try_collect::<Vec<_>>();
    assert_eq!(with_timeout(pages).await.unwrap().len(), 40);
    let rejection = build_unpooled_client()
        .post(&proxy.url)
        .json(&initialize())
        .send()
        .await
        .unwrap();
    assert_eq!(rejection.status(), 503);
    assert!(rejection.text().await.unwrap().contains("store is full"));
    let rejection = new.job().start().await.unwrap_err().to_string();
    assert!(rejection.contains("store is full"), "{rejection}");
}

async fn store_latency_does_not_limit_a_stream() {
    const ITEMS: u32 = 300;
    let (redis, delay) = (redis().await, Duration::from_millis(100));
    let cluster = start_replicas(
        &RedisEndpoint::start(&redis, delay).await.url,
        1,
        |server| server,
    )
    .await;
    let client = connect(cluster.url(0), SESSION_VERSION).await;
    let (started_at, mut items) = (Instant::now(), client.gated_items(ITEMS).await.unwrap());
    // Each item is made only when the one before has arrived, so no two share an entry.
    for item in 0..ITEMS {
        cluster.gate.open(1);
        assert_eq!(with_timeout(items.try_next()).await.unwrap(), Some(item));
    }
    println!(
        "{ITEMS} items, with Redis {delay:?} away: {:.1?}",
        started_at.elapsed()
    );
    let logs: Vec<String> = redis.run_command("KEYS mcp:v1:log:*").await;
    let length = async || redis.run_command::<u32>(&format!("XLEN {}", logs[0])).await;
    wait_until(async || length().await > ITEMS).await;
    assert!(
        started_at.elapsed() < delay * ITEMS,
        "{:?}",
        started_at.elapsed()
    );
}

async fn tasks_and_streams_survive_a_frozen_redis() {
    let redis = redis().await;
    let cluster = start_replicas(redis.url(), 2, |server| server).await;
    let disconnecting_proxy = Proxy::start(&cluster).await;
    let mut items = connect(&disconnecting_proxy.url, SESSION_VERSION)
        .await
        .gated_items(101)
        .await
        .unwrap();
    let tasks = deployment::start_replicas(redis.url(), 2, |server| server).await;
    let proxy = Proxy::start(&tasks).await;
    let task = connect(&proxy.url, STATELESS_VERSION)
        .await
        .job()
        .start()
        .await
        .unwrap();
    let task = tokio::spawn(task.into_future());

    redis.send_signal("STOP");
    let (frozen, mut stalls) = (Instant::now(), 0);
    tasks.gate.open(1);
    for item in 0..100 {
        let asked = Instant::now();
        cluster.gate.open(1);
        assert_eq!(with_timeout(items.try_next()).await.unwrap(), Some(item));
        stalls += usize::from(asked.elapsed() >= Duration::from_secs(2));
        sleep((frozen + Duration::from_millis(200) * (item + 1)) - Instant::now()).await;
    }
    // A stream that waited for Redis would stall at every attempt. One may be this machine's doing.
    assert!(stalls <= 1, "{stalls}");
    redis.send_signal("CONT");
    disconnecting_proxy.close_connections();
    cluster.gate.open(1);
    assert_eq!(
        with_timeout(items.try_collect::<Vec<_>>()).await.unwrap(),
        [100]
    );
    assert_eq!(with_timeout(task).await.unwrap().unwrap(), 7);
}

async fn a_task_that_blocks_keeps_its_lease() {
    let redis = redis().await;
    let server = Server::new("busy", "1")
        .store(deployment::connect(redis.url()).await)
        .key_ring(KeyRing::new([1; 32]).unwrap());
    let client = Client::in_process(server.tool(CrunchTool)).await.unwrap();
    let task = client.crunch().start().await.unwrap();
    let lease = format!("PTTL mcp:v1:lease:{}", task.id().unwrap());
    let task = tokio::spawn(task.into_future());
    sleep(Duration::from_secs(11)).await;
    assert!(task.is_finished() || redis.run_command::<i64>(&lease).await > 0);
    assert_eq!(with_timeout(task).await.unwrap().unwrap(), 7);
}

async fn clients_leave_a_frozen_replica() {
    let redis = redis().await;
    let cluster = start_replicas(redis.url(), 2, |server| server).await;
    let proxy = Proxy::start(&cluster).await;
    proxy.route(&cluster, [0]);
    let (old, new) = (
        connect(&proxy.url, SESSION_VERSION).await,
        connect(&proxy.url, STATELESS_VERSION).await,
    );
    let filter = || SubscriptionFilter::new().with_tools_list_changed(true);
    let listeners = [&old, &new].map(|client| client.connection().listen(filter()));
    let listeners = join_all(listeners).await;
    let mut failing_stream = old.gated_items(1).await.unwrap();
    // The clients have seen a keep-alive by then.
    sleep(Duration::from_secs(11)).await;

    let (_thaw, frozen) = std::sync::mpsc::channel::<()>();
    let (sender, has_frozen) = tokio::sync::oneshot::channel();
    cluster.replicas[0]
        .runtime
        .spawn(async move { (sender.send(()), frozen.recv()) });
    has_frozen.await.unwrap();
    let since = Instant::now();
    proxy.route(&cluster, [1]);
    cluster.replicas[1].handle.add_tool(ReplicaIndexTool);
    let expect_change = async |listener: Result<mcp_sdk::client::Changes, _>| {
        // A stream that resumes brings the change. A new one says that some may have been missed.
        let change = listener.unwrap().try_next().await.unwrap();
        assert!(matches!(change, Some(Change::Tools | Change::Unknown)));
    };
    let all = async {
        tokio::join!(
            failing_stream.try_next(),
            join_all(listeners.into_iter().map(expect_change))
        )
    };
    let error = with_timeout(all).await.0.unwrap_err().to_string();
    assert!(error.contains("has died"), "{error}");
    println!(
        "the clients have left a frozen replica after {:.1?}",
        since.elapsed()
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs redis-server"]
async fn each_fault_has_its_documented_result() {
    tokio::join!(
        Box::pin(waiting_clients_get_their_results_after_flushall()),
        Box::pin(a_result_waits_for_capacity()),
        Box::pin(a_full_redis_serves_reads_and_rejects_writes_with_the_cause()),
        Box::pin(store_latency_does_not_limit_a_stream()),
        Box::pin(tasks_and_streams_survive_a_frozen_redis()),
        Box::pin(a_task_that_blocks_keeps_its_lease()),
        Box::pin(clients_leave_a_frozen_replica()),
    );
}
