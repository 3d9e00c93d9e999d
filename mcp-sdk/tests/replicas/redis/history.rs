//! A failover in each topology under load, checked afterwards against the recorded history.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::{Duration, Instant};

use serde_json::json;
use tokio::time::sleep;

use super::deployment::{REDIS, ReplicatedPair, Sentinels, Shards};
use super::workload::{Operation, Workload};
use crate::test_cluster::{RawSession, TestCluster};

/// Redis may have dropped writes during `lossy`, and no others.
fn check_history(case: &str, history: &[Operation], lossy: Option<Range<Instant>>) {
    for operation in history {
        let rule = |holds: bool, rule: &str| assert!(holds, "{case}: {rule}: {operation:?}");
        let (expected, received) = (operation.expected(), &operation.received);
        let may_be_lost = (lossy.as_ref())
            .is_some_and(|lossy| operation.started_at < lossy.end && operation.ended > lossy.start);
        rule(operation.runs <= 1, "no call runs twice");
        rule(
            expected.starts_with(received),
            "no value is wrong, missing or repeated",
        );
        match &operation.error {
            None => rule(
                *received == expected && operation.runs == 1,
                "a success is whole",
            ),
            Some(_) => rule(
                operation.runs == 0 || may_be_lost,
                "what has begun gets its result",
            ),
        }
        match &operation.reread {
            Some(Ok(value)) => rule([*value] == expected[..], "a result never changes"),
            Some(Err(_)) => rule(may_be_lost, "an acknowledged result stays"),
            None => {}
        }
    }
    let errors: Vec<_> = history
        .iter()
        .filter_map(|value| value.error.as_ref())
        .collect();
    let (failed, causes) = (errors.len(), BTreeSet::from_iter(errors));
    println!(
        "{case}: {failed} of {} operations failed: {causes:?}",
        history.len()
    );
}

/// A standby of a primary that is killed may be a little behind.
fn get_loss_window(killed: Instant) -> Option<Range<Instant>> {
    Some(killed - Duration::from_secs(1)..Instant::now())
}

/// Starts an input request on one replica, and responds through another.
async fn respond_through_other_replica(cluster: &TestCluster, session: &RawSession) {
    while session.ping(cluster.url(0)).await.status() != 200 {
        sleep(Duration::from_millis(50)).await;
    }
    let mut call = session.call(cluster.url(0), "greet", json!({})).await;
    for _ in 0..2 {
        let id = call.message().await.unwrap()["id"].take();
        let answer = json!({"id": id, "result": {"action": "accept", "content": {"name": "Ada"}}});
        while session.post(cluster.url(1), answer.clone()).await.status() != 202 {
            sleep(Duration::from_millis(50)).await;
        }
    }
    assert!(
        call.message()
            .await
            .unwrap()
            .to_string()
            .contains("Ada and Ada")
    );
}

async fn planned_failover() {
    let pair = ReplicatedPair::start(REDIS, "").await;
    let load = Workload::start(&pair.name.url).await;
    let session = RawSession::open(load.cluster.url(0)).await;
    load.wait_until_healthy().await;
    pair.name.point_at(&pair.standby);
    pair.primary.run_command::<()>("FAILOVER").await;
    pair.standby
        .wait_for_reply("INFO replication", "role:master")
        .await;
    let promoted = Instant::now();
    respond_through_other_replica(&load.cluster, &session).await;
    let recovery_time = promoted.elapsed();
    println!("a planned failover has healed after {recovery_time:.1?}");
    assert!(recovery_time < Duration::from_secs(10));
    load.wait_until_healthy().await;
    check_history("a planned failover", &load.finish().await, None);
}

async fn failover_that_drops_writes() {
    let pair = ReplicatedPair::start(REDIS, "").await;
    let load = Workload::start(&pair.name.url).await;
    load.wait_until_healthy().await;
    let detached_at = Instant::now();
    pair.standby.run_command::<()>("REPLICAOF NO ONE").await;
    sleep(Duration::from_millis(700)).await;
    pair.name.point_at(&pair.standby);
    drop(pair.primary);
    let lossy = get_loss_window(detached_at);
    load.wait_until_healthy().await;
    check_history("dropped writes", &load.finish().await, lossy);
}

/// The primary gets `signal`. One that is stopped keeps its connections, as a lost machine does.
async fn sentinel_failover(signal: &str) {
    let deployment = Sentinels::start(REDIS, "").await;
    deployment.wait_for_discovery().await;
    let load = Workload::start(&deployment.url).await;
    load.wait_until_healthy().await;
    let killed = Instant::now();
    deployment.pair.primary.send_signal(signal);
    let lossy = get_loss_window(killed);
    load.wait_until_healthy().await;
    check_history(&format!("Sentinel, {signal}"), &load.finish().await, lossy);
}

/// The former primary keeps running, and accepts writes for as long as it receives any.
async fn manual_sentinel_failover() {
    let deployment = Sentinels::start(REDIS, "").await;
    deployment.wait_for_discovery().await;
    let load = Workload::start(&deployment.url).await;
    load.wait_until_healthy().await;
    let ordered = Instant::now();
    deployment.sentinels[0]
        .wait_for_reply("SENTINEL FAILOVER main", "Ok(ok)")
        .await;
    for sentinel in &deployment.sentinels {
        let port = deployment.pair.standby.port();
        sentinel
            .wait_for_reply("INFO sentinel", &format!("127.0.0.1:{port}"))
            .await;
    }
    let lossy = get_loss_window(ordered);
    load.wait_until_healthy().await;
    check_history("SENTINEL FAILOVER", &load.finish().await, lossy);
}

async fn resharding_and_shard_failovers(signal: &str) {
    let shards = Shards::start(REDIS, "", 2).await;
    let load = Workload::start(shards.url()).await;
    load.wait_until_healthy().await;
    shards.reshard(500).await;
    shards.standbys[1]
        .run_command::<()>("CLUSTER FAILOVER")
        .await;
    shards.standbys[1]
        .wait_for_reply("INFO replication", "role:master")
        .await;
    load.wait_until_healthy().await;
    // This one has the channels since the resharding, and is the one that the URL names.
    let killed = Instant::now();
    shards.primaries[0].send_signal(signal);
    let lossy = get_loss_window(killed);
    load.wait_until_healthy().await;
    check_history(&format!("Cluster, {signal}"), &load.finish().await, lossy);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs redis-server"]
async fn a_failover_in_each_topology_loses_repeats_and_corrupts_nothing() {
    tokio::join!(
        planned_failover(),
        failover_that_drops_writes(),
        sentinel_failover("KILL"),
        sentinel_failover("STOP"),
        manual_sentinel_failover(),
        resharding_and_shard_failovers("KILL"),
        resharding_and_shard_failovers("STOP")
    );
}
