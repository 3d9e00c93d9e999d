//! The client against this SDK's server, over every transport and revision.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use mcp_sdk::client::Change;
use mcp_sdk::server::{Limits, ServerHandle};
use mcp_sdk::types::{ProtocolVersion, SubscriptionFilter};
use mcp_sdk::{CallError, Client, Context, Server, State, Stream, mcp_tool};
use test_support::with_timeout;
use tokio::sync::{Semaphore, mpsc};

use crate::support::peers::{connect_all_clients, serve, version};

#[mcp_tool]
fn count(to: u64) -> impl Stream<Item = u64> {
    futures::stream::iter(0..to)
}

#[mcp_tool]
fn produce(made: &State<Arc<AtomicU64>>) -> impl Stream<Item = u64> {
    let made = Arc::clone(made);
    futures::stream::repeat_with(move || made.fetch_add(1, Ordering::SeqCst))
}

struct DropNotifier(mpsc::UnboundedSender<&'static str>);

impl Drop for DropNotifier {
    fn drop(&mut self) {
        let _ = self.0.send("ended");
    }
}

#[mcp_tool]
async fn hang(events: &State<mpsc::UnboundedSender<&'static str>>) {
    let _ended = DropNotifier(mpsc::UnboundedSender::clone(events));
    events.send("began").unwrap();
    std::future::pending::<()>().await;
}

#[mcp_tool]
fn touch(server: &ServerHandle) {
    server.resource_updated("note://a");
}

#[mcp_tool(task)]
async fn gated(value: u32, gate: &State<Arc<Semaphore>>) -> u32 {
    drop(gate.acquire().await);
    value
}

#[mcp_tool]
async fn steady(cx: &Context) -> u32 {
    for step in 0..10 {
        tokio::time::sleep(Duration::from_secs(6)).await;
        cx.progress(step.into(), None);
    }
    10
}

#[tokio::test]
async fn a_stream_many_windows_long_arrives_in_order() {
    let server = || Server::new("test", "1").tool(CountTool);
    for client in connect_all_clients(server, || Client::builder().stream_window(16)).await {
        let items: Vec<u64> = with_timeout(client.count(2000).await.unwrap().try_collect())
            .await
            .unwrap();
        assert!(items.into_iter().eq(0..2000), "{client:?}");
    }
}

#[tokio::test]
async fn a_call_that_the_server_rejects_at_capacity_is_resent_though_it_is_not_idempotent() {
    let (sender, mut events) = mpsc::unbounded_channel::<&'static str>();
    let (rejection_sender, mut rejections) = mpsc::unbounded_channel();
    let record_rejection = move |response: axum::response::Response| {
        if response.status() == 503 {
            rejection_sender.send(()).unwrap();
        }
        std::future::ready(response)
    };
    let server = Server::new("test", "1")
        .tool(HangTool)
        .tool(TouchTool)
        .state(sender);
    let router = server
        .limits(Limits::default().concurrent_calls(1))
        .into_router();
    let router = router.layer(axum::middleware::map_response(record_rejection));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());

    let client = Client::connect(url).await.unwrap();
    let blocker = tokio::spawn(client.hang().into_future());
    with_timeout(events.recv()).await;
    let call = tokio::spawn(client.touch().into_future());
    with_timeout(rejections.recv()).await;
    blocker.abort();
    with_timeout(call).await.unwrap().unwrap();
}

#[tokio::test]
async fn an_unread_stream_pauses_its_tool_and_no_other() {
    let made = Arc::new(AtomicU64::new(0));
    let server = Server::new("test", "1")
        .state(made.clone())
        .tool(ProduceTool)
        .tool(CountTool);
    let client = Client::builder()
        .stream_window(8)
        .in_process(server)
        .await
        .unwrap();
    let mut unread = client.produce().await.unwrap();
    assert_eq!(
        with_timeout(client.count(1000).await.unwrap().count()).await,
        1000
    );
    assert!(made.load(Ordering::SeqCst) < 100, "{made:?}");
    assert_eq!(unread.next().await.unwrap().unwrap(), 0);
}

#[tokio::test]
async fn dropping_a_call_stops_its_tool() {
    let (sender, mut events) = mpsc::unbounded_channel::<&'static str>();
    let server = || {
        Server::new("test", "1")
            .state(sender.clone())
            .tool(HangTool)
    };
    for client in connect_all_clients(server, Client::builder).await {
        let call = tokio::spawn(client.hang().into_future());
        assert_eq!(with_timeout(events.recv()).await, Some("began"));
        call.abort();
        let ended = tokio::time::timeout(Duration::from_secs(30), events.recv()).await;
        assert_eq!(ended, Ok(Some("ended")), "{client:?}");
    }
}

#[tokio::test]
async fn a_change_right_after_listen_returns_is_delivered() {
    let server = || {
        Server::new("test", "1")
            .tool(TouchTool)
            .resource(NoteResource)
    };
    for client in connect_all_clients(server, Client::builder).await {
        let filter = SubscriptionFilter::new().with_resource_subscriptions(["note://a".to_owned()]);
        let mut changes = client.connection().listen(filter).await.unwrap();
        client.touch().await.unwrap();
        let change = with_timeout(changes.next()).await.unwrap().unwrap();
        assert_eq!(change, Change::Resource("note://a".into()), "{client:?}");
    }
}

#[mcp_sdk::mcp_resource(uri = "note://a")]
fn note() -> String {
    "a".to_owned()
}

#[tokio::test]
async fn a_task_outlives_the_client_that_started_it() {
    let gate = Arc::new(Semaphore::new(0));
    let url = serve(Server::new("test", "1").state(gate.clone()).tool(GatedTool)).await;
    let first = Client::connect(&url).await.unwrap();
    assert_eq!(version(&first), ProtocolVersion::LATEST);
    let id = with_timeout(first.gated(7).start())
        .await
        .unwrap()
        .id()
        .unwrap()
        .to_owned();
    first.connection().close().await;
    gate.add_permits(1);
    let second = Client::connect(&url).await.unwrap();
    assert_eq!(with_timeout(second.gated(0).resume(id)).await.unwrap(), 7);
}

#[tokio::test(start_paused = true)]
async fn progress_restarts_the_timeout_and_the_idle_timeout_ends_the_call() {
    let (sender, _events) = mpsc::unbounded_channel::<&'static str>();
    let server = Server::new("test", "1")
        .state(sender)
        .tool(SteadyTool)
        .tool(HangTool);
    let client = Client::builder()
        .timeout(Duration::from_secs(10))
        .in_process(server);
    let client = client.await.unwrap();
    assert_eq!(client.steady().await.unwrap(), 10);
    let bounded = client.steady().timeout(Duration::from_secs(30)).await;
    assert!(matches!(bounded, Err(CallError::Timeout(after)) if after.as_secs() == 30));
    assert!(matches!(client.hang().await, Err(CallError::Timeout(after)) if after.as_secs() == 10));
}

#[mcp_tool(task)]
async fn endless(events: &State<mpsc::UnboundedSender<&'static str>>) {
    let _ended = DropNotifier(mpsc::UnboundedSender::clone(events));
    events.send("began").unwrap();
    std::future::pending::<()>().await;
}

#[tokio::test]
async fn a_task_ends_whenever_its_call_is_dropped() {
    let (sender, mut events) = mpsc::unbounded_channel();
    let server = || {
        Server::new("test", "1")
            .tool(EndlessTool)
            .state(sender.clone())
    };
    let http = Client::connect(serve(server()).await).await.unwrap();
    for client in [http, Client::in_process(server()).await.unwrap()] {
        for turns in 0..20 {
            // It is polled no more once the task runs, so its id may be anywhere on the way.
            let mut call = client.endless().into_future();
            tokio::select! {
                biased;
                began = events.recv() => assert_eq!(began, Some("began")),
                result = &mut call => panic!("{result:?}"),
            }
            for _ in 0..turns {
                tokio::task::yield_now().await;
            }
            drop(call);
            assert_eq!(
                with_timeout(events.recv()).await,
                Some("ended"),
                "{client:?}"
            );
        }
    }
}
