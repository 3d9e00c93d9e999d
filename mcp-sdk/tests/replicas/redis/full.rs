//! Tasks on a Redis that has reached `maxmemory`.

use mcp_sdk::mcp_tool;
use mcp_sdk::types::TaskStatus;
use test_support::{RedisServer, wait_until, with_timeout};

use super::deployment::start_replicas;
use crate::test_cluster::*;

#[mcp_tool(task)]
fn export(size: usize) -> String {
    "x".repeat(size)
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_task_is_cancelled_on_a_full_redis() {
    let redis = RedisServer::start().await;
    let cluster = start_replicas(redis.url(), 2, |server| server).await;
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
    wait_until(async || cluster.gate.get_started_count() == 1).await;
    redis.run_command::<()>("CONFIG SET maxmemory 1").await;
    with_timeout(other.tasks().cancel(id)).await.unwrap();
    assert_eq!(
        other.tasks().get(id).await.unwrap().status,
        TaskStatus::Cancelled
    );
    wait_until(async || cluster.gate.get_ended_count() == 1).await;
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn only_fetched_results_are_evicted_for_a_new_task_or_session() {
    const SIZE: usize = 4 << 20;
    let redis = RedisServer::start().await;
    let cluster = start_replicas(redis.url(), 1, |server| server.tool(ExportTool)).await;
    let client = connect(cluster.url(0), STATELESS_VERSION).await;
    let unfetched = client.export(SIZE).start().await.unwrap();
    let key = format!("mcp:v1:task:{}", unfetched.id().unwrap());
    wait_until(async || redis.run_command::<usize>(&format!("STRLEN {key}")).await > SIZE).await;
    for is_session in [false, true] {
        redis.run_command::<()>("CONFIG SET maxmemory 0").await;
        let fetched = client.export(SIZE).start().await.unwrap();
        let fetched_id = fetched.id().unwrap().to_owned();
        with_timeout(fetched).await.unwrap();
        // Two results occupy 10 MiB. Redis takes a moment to shrink its buffers.
        let get_used_bytes = async || {
            let info: redis::InfoDict = redis.run_command("INFO memory").await;
            info.get::<usize>("used_memory").unwrap()
        };
        wait_until(async || get_used_bytes().await < 13 << 20).await;
        redis.run_command::<()>("CONFIG SET maxmemory 9mb").await;
        match is_session {
            true => drop(RawSession::open(cluster.url(0)).await),
            false => assert_eq!(with_timeout(client.export(1)).await.unwrap(), "x"),
        }
        assert!(client.tasks().get(&fetched_id).await.is_err());
    }
    assert_eq!(with_timeout(unfetched).await.unwrap().len(), SIZE);
}
