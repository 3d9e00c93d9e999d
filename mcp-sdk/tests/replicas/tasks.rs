//! Calls that outlive their connection.

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use mcp_sdk::server::Limits;
use mcp_sdk::types::{RpcError, TaskStatus};
use mcp_sdk::{AskError, CallError, Client, Context, Server, State, Stream, ToolError, mcp_tool};
use test_support::with_timeout;

use crate::proxy::Proxy;
use crate::test_cluster::*;

#[mcp_tool(task)]
pub(crate) async fn interview(cx: &Context) -> Result<String, AskError> {
    let (first, second) = tokio::join!(
        cx.elicit::<Guest>("guest", "a"),
        cx.elicit::<Guest>("guest", "b")
    );
    let third: Guest = cx.elicit("guest", "c").await?;
    Ok(first?.name + &second?.name + &third.name)
}

#[mcp_tool(task(deferred))]
async fn confirmed(cx: &Context, gate: &State<Arc<Gate>>) -> Result<String, AskError> {
    let get_loss_window: Guest = cx.elicit("guest", "before").await?;
    cx.start_task().await;
    gate.pass().await;
    let after: Guest = cx.elicit("guest", "after").await?;
    Ok(format!("{} {}", get_loss_window.name, after.name))
}

#[mcp_tool(task(required))]
fn demanding() -> u32 {
    7
}

#[mcp_tool(task)]
fn harvest(count: u32) -> impl Stream<Item = u32> {
    futures::stream::iter(0..count)
}

#[mcp_tool(task(deferred))]
fn too_late(cx: &Context) -> impl Stream<Item = u32> + use<> {
    let cx = cx.clone();
    futures::stream::iter(0..3).then(move |item| {
        let cx = cx.clone();
        async move {
            cx.start_task().await;
            item
        }
    })
}

#[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
struct Full(u32);

impl std::fmt::Display for Full {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "full at {}", self.0)
    }
}

impl ToolError for Full {}

#[mcp_tool(task)]
fn overflow(panics: bool) -> Result<u32, Full> {
    assert!(!panics, "a secret");
    Err(Full(3))
}

fn tools(server: Server) -> Server {
    let server = server
        .tool(InterviewTool)
        .tool(ConfirmedTool)
        .tool(DemandingTool);
    server
        .tool(HarvestTool)
        .tool(TooLateTool)
        .tool(OverflowTool)
}

async fn round_robin() -> (TestCluster, Proxy, Client) {
    let cluster = TestCluster::start_with(3, tools).await;
    let proxy = Proxy::start(&cluster).await;
    let client = connect(&proxy.url, STATELESS_VERSION).await;
    (cluster, proxy, client)
}

#[tokio::test]
async fn an_awaited_task_survives_disconnects_and_runs_once() {
    let (cluster, proxy, client) = round_robin().await;
    let task = tokio::spawn(client.job().start().await.unwrap().into_future());
    for _ in 0..5 {
        let count = proxy.get_connection_count();
        wait_until(async || proxy.get_connection_count() > count).await;
        proxy.close_connections();
    }
    cluster.gate.open(1);
    assert_eq!(with_timeout(task).await.unwrap().unwrap(), 7);
    assert_eq!(cluster.gate.get_started_count(), 1);
}

#[tokio::test]
async fn another_client_on_another_replica_sees_the_status_and_takes_the_result() {
    let cluster = TestCluster::start(2).await;
    let first = connect(cluster.url(0), STATELESS_VERSION).await;
    let id = first.job().start().await.unwrap().id().unwrap().to_owned();
    first.connection().close().await;
    let second = connect(cluster.url(1), STATELESS_VERSION).await;
    let status = async || second.tasks().get(&id).await.unwrap().status_message;
    wait_until(async || status().await.as_deref() == Some("at the gate")).await;
    cluster.gate.open(1);
    for _ in 0..2 {
        assert_eq!(with_timeout(second.job().resume(&id)).await.unwrap(), 7);
    }
    second.tasks().cancel(&id).await.unwrap();
    let task = second.tasks().get(&id).await.unwrap();
    assert_eq!(task.status, TaskStatus::Completed);
}

#[tokio::test]
async fn input_requests_of_a_task_work_through_any_replica() {
    let (_fleet, _proxy, client) = round_robin().await;
    let task = client.interview().start().await.unwrap();
    assert!(task.id().is_some());
    assert_eq!(with_timeout(task).await.unwrap(), "abc");
}

#[tokio::test]
async fn a_deferred_task_requests_input_before_and_after_it_starts() {
    let (cluster, _proxy, client) = round_robin().await;
    let task = with_timeout(client.confirmed().start()).await.unwrap();
    cluster.gate.open(1);
    assert_eq!(with_timeout(task).await.unwrap(), "before after");
    assert_eq!(cluster.gate.get_started_count(), 1);
}

#[tokio::test]
async fn a_cancel_on_another_replica_stops_the_function() {
    let cluster = TestCluster::start(2).await;
    let task = connect(cluster.url(0), STATELESS_VERSION)
        .await
        .job()
        .start()
        .await
        .unwrap();
    wait_until(async || cluster.gate.get_started_count() == 1).await;
    let other = connect(cluster.url(1), STATELESS_VERSION).await;
    other.tasks().cancel(task.id().unwrap()).await.unwrap();
    assert!(matches!(
        with_timeout(task).await,
        Err(CallError::Cancelled)
    ));
    wait_until(async || cluster.gate.get_ended_count() == 1).await;
}

#[tokio::test]
async fn a_client_without_the_extension_gets_an_ordinary_call() {
    let cluster = TestCluster::start_with(1, tools).await;
    let plain = builder(STATELESS_VERSION)
        .tasks(false)
        .connect(cluster.url(0))
        .await
        .unwrap();
    let old = connect(cluster.url(0), SESSION_VERSION).await;
    cluster.gate.open(2);
    for client in [&plain, &old] {
        let call = client.job().start().await.unwrap();
        assert_eq!(call.id(), None);
        assert_eq!(call.await.unwrap(), 7);
    }
    assert_eq!(old.demanding().await.unwrap(), 7);
    let rejected = plain.demanding().await;
    assert!(matches!(rejected, Err(CallError::Rpc(e)) if e.code == RpcError::MISSING_CAPABILITY));
}

#[tokio::test]
async fn a_stream_in_a_task_gives_all_its_items() {
    let (_fleet, _proxy, client) = round_robin().await;
    let items = with_timeout(client.harvest(5000))
        .await
        .unwrap()
        .try_collect::<Vec<_>>();
    assert!(with_timeout(items).await.unwrap().into_iter().eq(0..5000));
    let items = with_timeout(client.too_late())
        .await
        .unwrap()
        .try_collect::<Vec<_>>();
    assert_eq!(with_timeout(items).await.unwrap(), [0, 1, 2]);
}

#[tokio::test]
async fn a_task_keeps_a_typed_error_and_hides_a_panic() {
    let (_fleet, _proxy, client) = round_robin().await;
    assert!(matches!(
        with_timeout(client.overflow(false)).await,
        Err(CallError::Tool(Full(3)))
    ));
    let panicked = with_timeout(client.overflow(true)).await;
    assert!(matches!(panicked, Err(CallError::Rpc(e)) if !e.message.contains("secret")));
}

#[tokio::test(start_paused = true)]
async fn retention_starts_when_the_task_ends_and_the_cap_names_its_setting() {
    let (cluster, minute) = (TestCluster::start(0).await, Duration::from_secs(60));
    let limits = Limits::default().task_retention(minute).tasks(1);
    let client = Client::in_process(cluster.server().limits(limits))
        .await
        .unwrap();
    let task = client.job().start().await.unwrap();
    let id = task.id().unwrap().to_owned();
    let rejection = client.job().start().await.unwrap_err().to_string();
    assert!(rejection.contains("Limits::tasks"), "{rejection}");
    tokio::time::sleep(minute * 5).await;
    cluster.gate.open(1);
    assert_eq!(task.await.unwrap(), 7);
    tokio::time::sleep(minute / 2).await;
    client.tasks().get(&id).await.unwrap();
    tokio::time::sleep(minute).await;
    let error = client.tasks().get(&id).await.unwrap_err();
    assert!(matches!(error, CallError::Rpc(e) if e.code == RpcError::INVALID_PARAMS));
    assert!(client.job().start().await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn fetched_tasks_are_evicted_oldest_first_and_running_ones_never() {
    let cluster = TestCluster::start(0).await;
    let server = tools(cluster.server()).limits(Limits::default().tasks(3));
    let client = Client::in_process(server).await.unwrap();
    let running = client.job().start().await.unwrap();
    let mut finished = Vec::new();
    for _ in 0..10 {
        let task = client.demanding().start().await.unwrap();
        finished.push(task.id().unwrap().to_owned());
        task.await.unwrap();
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    for (index, id) in finished.iter().enumerate() {
        assert_eq!(client.tasks().get(id).await.is_ok(), index >= 8, "{index}");
    }
    cluster.gate.open(1);
    assert_eq!(running.await.unwrap(), 7);
}

#[tokio::test(start_paused = true)]
async fn an_unfetched_result_is_kept_until_it_expires() {
    let server = tools(Server::new("small", "1")).limits(Limits::default().tasks(1));
    let client = Client::in_process(server.state(TestCluster::start(0).await.gate));
    let client = client.await.unwrap();
    let _unfetched = client.demanding().start().await.unwrap();
    tokio::time::sleep(Duration::from_secs(3500)).await;
    let error = client.demanding().await.unwrap_err().to_string();
    assert!(error.contains("Limits::tasks"), "{error}");
    tokio::time::sleep(Duration::from_secs(101)).await;
    assert_eq!(client.demanding().await.unwrap(), 7);
}

#[tokio::test(start_paused = true)]
async fn a_fetched_result_is_evicted_from_behind_many_pinned_ones() {
    let cluster = TestCluster::start(0).await;
    let server = tools(cluster.server()).limits(Limits::default().tasks(150).caller_share(100));
    let client = Client::in_process(server).await.unwrap();
    let mut unfetched = Vec::new();
    for _ in 0..149 {
        unfetched.push(client.demanding().start().await.unwrap());
    }
    for _ in 0..5 {
        tokio::time::sleep(Duration::from_secs(1)).await;
        assert_eq!(client.demanding().await.unwrap(), 7);
    }
    for task in unfetched {
        assert_eq!(task.await.unwrap(), 7);
    }
}
