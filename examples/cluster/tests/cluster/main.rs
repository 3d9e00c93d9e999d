//! The example as it is deployed. Run these with `cargo test -p cluster -- --include-ignored`.
#![cfg(unix)]

mod deployment;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use cluster::*;
use deployment::{Deployment, KEY, kill, send_signal};
use futures::TryStreamExt;
use futures::future::{BoxFuture, FutureExt, join_all};
use mcp_sdk::client::{Change, Changes};
use mcp_sdk::types::{ElicitAction, ElicitResult, JsonObject, ProtocolVersion, SubscriptionFilter};
use mcp_sdk::{CallError, Client};
use serde_json::{Value, json};
use test_support::{wait_until, with_timeout};
use tokio::time::{sleep, timeout};

const SSE: ProtocolVersion = ProtocolVersion::V2024_11_05;
const OLD: ProtocolVersion = ProtocolVersion::V2025_11_25;
const NEW: ProtocolVersion = ProtocolVersion::V2026_07_28;
const ONE_HOUR_MS: u64 = 3_600_000;
/// The time within which a caller must learn that its replica is dead or frozen.
const FAILURE_DEADLINE: Duration = Duration::from_secs(30);

async fn connect(deployment: &Deployment, version: ProtocolVersion) -> Client {
    let path = if version == SSE { "/sse" } else { "/mcp" };
    let client = Client::builder()
        .protocol_version(version)
        .on_elicit(async |_| {
            let content = JsonObject::from_iter([("name".to_owned(), "Ada".into())]);
            ElicitResult::new(ElicitAction::Accept).with_content(content)
        });
    let connecting = client.connect(deployment.url.replace("/mcp", path));
    with_timeout(connecting).await.unwrap()
}

async fn listen(client: &Client) -> Changes {
    let bell = ["cluster://bell".to_owned()];
    let filter = SubscriptionFilter::new().with_resource_subscriptions(bell);
    with_timeout(client.connection().listen(filter))
        .await
        .unwrap()
}

async fn count_ticks(client: &Client, count: u32, every_ms: u64) {
    let ticks = client.ticks(count, every_ms).await.unwrap();
    let ticks: Vec<_> = ticks.try_collect().await.unwrap();
    assert!(ticks.into_iter().eq(0..count));
}

#[test]
fn a_missing_or_malformed_setting_is_named() {
    for (port, key, name) in [("1", "", "MCP_STATE_KEY"), ("x", KEY, "PORT")] {
        let output = std::process::Command::new(env!("CARGO_BIN_EXE_cluster"))
            .envs([("PORT", port), ("MCP_STATE_KEY", key), ("REDIS_URL", "")])
            .output()
            .unwrap();
        assert!(!output.status.success());
        assert!(String::from_utf8_lossy(&output.stderr).contains(name));
    }
}

#[tokio::test]
#[ignore = "needs redis-server and nginx"]
async fn three_replicas_behind_round_robin_serve_every_revision() {
    let deployment = Deployment::start(3).await;
    for version in [SSE, OLD, NEW] {
        let client = connect(&deployment, version).await;
        let (mut changes, mut replicas) = (listen(&client).await, BTreeSet::new());
        with_timeout(async {
            for _ in 0..9 {
                replicas.insert(client.replica().await.unwrap());
            }
            for _ in 0..3 {
                client.ring().await.unwrap();
                let change = changes.try_next().await.unwrap();
                assert_eq!(change, Some(Change::Resource("cluster://bell".into())));
            }
            for _ in (0..3).filter(|_| version != SSE) {
                assert_eq!(client.greet().await.unwrap(), "Hello, Ada.");
            }
            assert!(replicas.contains(&client.report(100).await.unwrap()));
            count_ticks(&client, 5000, 0).await;
        })
        .await;
        assert_eq!(replicas.len(), 3, "{version}");
    }
}

/// Starts every kind of work on the one replica that runs, then two more replicas, and returns the
/// futures of the errors that the work ends with.
async fn start_work_on_first_replica(
    deployment: &mut Deployment,
) -> Vec<BoxFuture<'static, String>> {
    let mut errors = Vec::new();
    for version in [SSE, OLD, NEW] {
        let client = connect(deployment, version).await;
        let (progress_sender, mut progress) = tokio::sync::mpsc::unbounded_channel();
        let call = client
            .work(ONE_HOUR_MS)
            .on_progress(move |_| _ = progress_sender.send(()));
        let call = tokio::spawn(call.into_future());
        with_timeout(progress.recv()).await;
        errors.push(async { call.await.unwrap().unwrap_err().to_string() }.boxed());

        let ticks = client.ticks(u32::MAX, 50).await.unwrap();
        let ticks = tokio::spawn(ticks.try_collect::<Vec<_>>());
        errors.push(async { ticks.await.unwrap().unwrap_err().to_string() }.boxed());
        if version == NEW {
            let task = client.report(ONE_HOUR_MS).start().await.unwrap();
            errors.push(async { task.await.unwrap_err().to_string() }.boxed());
        }
    }
    deployment.start_replica(1).await;
    deployment.start_replica(2).await;
    errors
}

#[tokio::test]
#[ignore = "needs redis-server and nginx"]
async fn work_on_a_killed_replica_fails_within_thirty_seconds() {
    let mut deployment = Deployment::start(1).await;
    let session = connect(&deployment, OLD).await;
    let errors = start_work_on_first_replica(&mut deployment).await;
    kill(&mut deployment.replicas[0]).await;
    let killed_at = Instant::now();
    let errors = timeout(FAILURE_DEADLINE, join_all(errors)).await.unwrap();
    println!("after {:.1?}: {errors:#?}", killed_at.elapsed());
    // The call and the stream in a session, and the task. The others end with their connection.
    assert_eq!(
        errors
            .iter()
            .filter(|error| error.contains("has died"))
            .count(),
        3
    );
    session.work(0).await.unwrap();
}

#[tokio::test]
#[ignore = "needs redis-server and nginx"]
async fn the_proxy_ends_a_stream_from_a_frozen_replica() {
    let mut deployment = Deployment::start(1).await;
    let client = connect(&deployment, NEW).await;
    let ticks = client.ticks(u32::MAX, 50).await.unwrap();
    send_signal(&deployment.replicas[0], "STOP").await;
    assert!(
        timeout(FAILURE_DEADLINE, ticks.try_collect::<Vec<_>>())
            .await
            .unwrap()
            .is_err()
    );
    kill(&mut deployment.replicas[0]).await;
}

async fn post(url: &str, session: Option<&str>, method: &str, params: Value) -> reqwest::Response {
    let http = reqwest::Client::builder().no_proxy().tls_certs_only([]);
    let mut request = http.build().unwrap().post(url);
    if let Some(session) = session {
        request = request.header("mcp-session-id", session);
    }
    let message = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
    with_timeout(request.json(&message).send()).await.unwrap()
}

/// Pings until every replica has responded with `status`, with nothing but 503 before that.
async fn wait_for_status(url: &str, session: &str, status: u16) {
    with_timeout(async {
        let mut consecutive_count = 0;
        while consecutive_count < 9 {
            let actual = post(url, Some(session), "ping", json!({})).await.status();
            assert!(actual == status || actual == 503, "{actual}");
            consecutive_count = if actual == status {
                consecutive_count + 1
            } else {
                0
            };
            sleep(Duration::from_millis(10)).await;
        }
    })
    .await;
}

async fn open_session(url: &str) -> String {
    let params = json!({"protocolVersion": "2025-11-25", "capabilities": {}});
    let opened = post(url, None, "initialize", params).await;
    opened.headers()["mcp-session-id"]
        .to_str()
        .unwrap()
        .to_owned()
}

#[tokio::test]
#[ignore = "needs redis-server and nginx"]
async fn a_redis_restart_loses_no_session_stream_task_or_listener() {
    let mut deployment = Deployment::start(3).await;
    let url = deployment.url.clone();
    let session = open_session(&url).await;
    let (old, new) = (
        connect(&deployment, OLD).await,
        connect(&deployment, NEW).await,
    );
    let listeners = [listen(&old).await, listen(&new).await];
    let ticks = old.ticks(100, 30).await.unwrap();
    let task = new.report(1000).start().await.unwrap();

    deployment.redis.kill();
    let killed_at = Instant::now();
    while killed_at.elapsed() < Duration::from_secs(2) {
        let rejection = post(&url, Some(&session), "ping", json!({})).await;
        assert_eq!(rejection.status(), 503);
        assert!(rejection.headers().contains_key("retry-after"));
        assert_eq!(new.greet().await.unwrap(), "Hello, Ada.");
        sleep(Duration::from_millis(50)).await;
    }
    new.ring().await.unwrap();
    deployment.redis.restart().await;

    wait_for_status(&url, &session, 200).await;
    let ticks: Vec<_> = with_timeout(ticks.try_collect()).await.unwrap();
    assert!(ticks.into_iter().eq(0..100));
    with_timeout(task).await.unwrap();
    assert_eq!(with_timeout(old.greet()).await.unwrap(), "Hello, Ada.");
    for mut changes in listeners {
        assert!(with_timeout(changes.try_next()).await.unwrap().is_some());
    }
}

#[tokio::test]
#[ignore = "needs redis-server and nginx"]
async fn a_redis_that_restarts_empty_loses_sessions_but_no_running_work() {
    let mut deployment = Deployment::start(3).await;
    let session = open_session(&deployment.url).await;
    let (old, new) = (
        connect(&deployment, OLD).await,
        connect(&deployment, NEW).await,
    );
    let ticks = old.ticks(100, 50).await.unwrap();
    let task = new.report(3000).start().await.unwrap();
    wait_for_status(&deployment.url, &session, 200).await;
    deployment.redis.kill();
    deployment.erase_redis_data();
    deployment.redis.restart().await;

    wait_for_status(&deployment.url, &session, 404).await;
    with_timeout(task).await.unwrap();
    let ticks: Vec<_> = with_timeout(ticks.try_collect()).await.unwrap();
    assert!(ticks.into_iter().eq(0..100));
    let error = with_timeout(old.greet()).await.unwrap_err();
    assert!(matches!(error, CallError::SessionLost(_)), "{error}");
    assert_eq!(with_timeout(old.greet()).await.unwrap(), "Hello, Ada.");
}

#[tokio::test]
#[ignore = "needs redis-server and nginx"]
async fn a_rolling_restart_under_load_fails_no_call() {
    let mut deployment = Deployment::start(3).await;
    let (stop, calls) = (
        Arc::new(AtomicBool::new(false)),
        Arc::new(AtomicUsize::new(0)),
    );
    let mut workers = Vec::new();
    for (version, kind) in [OLD, NEW]
        .into_iter()
        .flat_map(|version| (0..5).map(move |n| (version, n)))
    {
        let client = connect(&deployment, version).await;
        let (stop, calls) = (Arc::clone(&stop), Arc::clone(&calls));
        // None of these tools is marked safe to repeat, so the client cannot hide a broken call.
        workers.push(tokio::spawn(async move {
            while !stop.load(SeqCst) {
                match kind {
                    0 => _ = client.work(1).await.unwrap(),
                    1 => _ = client.work(300).await.unwrap(),
                    2 => _ = client.report(200).await.unwrap(),
                    3 => assert_eq!(client.greet().await.unwrap(), "Hello, Ada."),
                    _ => count_ticks(&client, 20, 20).await,
                }
                calls.fetch_add(1, SeqCst);
            }
        }));
    }
    let wait_for_more_calls = async || {
        let target_count = calls.load(SeqCst) + 200;
        wait_until(async || calls.load(SeqCst) >= target_count).await;
    };
    for replica in (0..3).chain(0..3) {
        wait_for_more_calls().await;
        send_signal(&deployment.replicas[replica], "TERM").await;
        let exit = deployment.replicas[replica].as_mut().unwrap().wait();
        assert!(
            timeout(Duration::from_secs(20), exit)
                .await
                .unwrap()
                .unwrap()
                .success()
        );
        deployment.start_replica(replica).await;
    }
    wait_for_more_calls().await;
    stop.store(true, SeqCst);
    for worker in workers {
        with_timeout(worker).await.unwrap();
    }
    println!("{calls:?} calls");
}
