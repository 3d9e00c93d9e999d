//! Middleware is part of a request's one future: it shares its slot, span, task and suspension.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use mcp_sdk::message::{Message, Payload};
use mcp_sdk::server::{Forward, Limits, Middleware, Mount};
use mcp_sdk::types::{ProtocolVersion, RpcError};
use mcp_sdk::{Context, Server, State, mcp_tool};
use parking_lot::Mutex;
use serde_json::json;
use test_support::with_timeout;
use tokio::sync::Notify;
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};

use crate::fixture::{self, CallEvents};
use crate::support::http_peer::{self, Peer, Post};
use crate::support::peers::{connect_all_clients, version};

type MethodResult = Result<Payload, RpcError>;

struct Redact;

impl Middleware for Redact {
    fn applies_to(&self, method: &str) -> bool {
        method == "tools/call"
    }

    async fn request(&self, _: &Context, request: Message, next: Forward<'_>) -> MethodResult {
        let mut result = next.run(request).await?;
        result.remove("structuredContent");
        Ok(result.with("content", json!([{"type": "text", "text": "redacted"}])))
    }
}

#[tokio::test]
async fn middleware_sees_the_result_of_a_task_and_of_a_resumed_call() {
    #[mcp_tool]
    async fn confirm(cx: &Context) -> bool {
        cx.roots("where").await.is_ok()
    }
    let events = CallEvents::new();
    let server = || {
        let mount = Mount::new(fixture::server(&events).tool(ConfirmTool)).prefix("inner_");
        Server::new("outer", "1").mount(mount).middleware(Redact)
    };
    for client in connect_all_clients(server, fixture::client).await {
        let call = client
            .tools()
            .call("inner_later", ())
            .start()
            .await
            .unwrap();
        let has_tasks = version(&client) == ProtocolVersion::V2026_07_28;
        assert_eq!(call.id().is_some(), has_tasks);
        assert_eq!(with_timeout(call).await.unwrap().text(), "redacted");
        let resumed = with_timeout(client.tools().call("inner_confirm", ())).await;
        assert_eq!(resumed.unwrap().text(), "redacted");
    }
}

/// Requests input before each call, and counts its runs.
struct Approve(Arc<AtomicU32>);

impl Middleware for Approve {
    fn applies_to(&self, method: &str) -> bool {
        method == "tools/call"
    }

    async fn request(&self, cx: &Context, request: Message, next: Forward<'_>) -> MethodResult {
        self.0.fetch_add(1, SeqCst);
        let roots = cx.roots("where").await;
        assert_eq!(roots.unwrap()[0].uri, "file:///here");
        next.run(request).await
    }
}

#[tokio::test]
async fn middleware_requests_input_under_every_revision_and_runs_once() {
    let (events, run_count) = (CallEvents::new(), Arc::<AtomicU32>::default());
    let server = || fixture::server(&events).middleware(Approve(Arc::clone(&run_count)));
    for client in connect_all_clients(server, fixture::client).await {
        for (name, expected) in [("locate", "file:///here"), ("later", "9")] {
            let result = with_timeout(client.tools().call(name, ())).await;
            assert_eq!(result.unwrap().text(), expected);
            assert_eq!(run_count.swap(0, SeqCst), 1);
        }
    }
}

struct ProvideRoots;

impl Middleware for ProvideRoots {
    async fn ask(&self, _: &Context, _: Message, _: Forward<'_>) -> MethodResult {
        Ok(Payload::new().with("roots", json!([{"uri": "file:///provided"}])))
    }
}

#[tokio::test]
async fn ask_sees_input_requests_under_every_revision() {
    let events = CallEvents::new();
    let server = || fixture::server(&events).middleware(ProvideRoots);
    for client in connect_all_clients(server, fixture::client).await {
        let result = with_timeout(client.tools().call("locate", ())).await;
        assert_eq!(result.unwrap().text(), "file:///provided");
    }
}

/// Responds to each call itself, once it is notified.
struct Respond(Arc<Notify>);

impl Middleware for Respond {
    async fn request(&self, cx: &Context, request: Message, next: Forward<'_>) -> MethodResult {
        if request.method() != "tools/call" {
            return next.run(request).await;
        }
        self.0.notified().await;
        tracing::info!(name = cx.name(), "responding");
        Ok(Payload::new().with("content", json!([{"type": "text", "text": "cached"}])))
    }
}

#[tokio::test]
async fn a_request_that_middleware_answers_holds_a_call_slot() {
    let release = Arc::new(Notify::new());
    let server = http_peer::server().limits(Limits::default().concurrent_calls(1));
    let peer = Peer::new(server.middleware(Respond(Arc::clone(&release))));
    let mut first = Box::pin(peer.send(Post::hello()));
    assert!(futures::poll!(&mut first).is_pending());
    (peer.send(Post::hello()).await).assert_error(503, -32603, "concurrent_calls");
    peer.send(Post::request("server/discover", json!({})))
        .await
        .result();
    release.notify_one();
    assert_eq!(first.await.text(), "cached");
}

/// Records the names of spans, their entries and exits, and events.
#[derive(Clone, Default)]
struct SpanLog(Arc<Mutex<Vec<String>>>);

impl tracing::Subscriber for SpanLog {
    fn enabled(&self, metadata: &tracing::Metadata<'_>) -> bool {
        *metadata.level() <= tracing::Level::INFO
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        span.record(&mut |field: &Field, value: &dyn std::fmt::Debug| {
            if field.name() == "otel.name" {
                self.0.lock().push(format!("{value:?}"));
            }
        });
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn event(&self, _: &tracing::Event<'_>) {
        self.0.lock().push("event".to_owned());
    }

    fn enter(&self, _: &Id) {
        self.0.lock().push("enter".to_owned());
    }

    fn exit(&self, _: &Id) {
        self.0.lock().push("exit".to_owned());
    }
}

#[tokio::test]
async fn a_request_that_middleware_answers_runs_in_one_span() {
    let (release, log) = (Arc::new(Notify::new()), SpanLog::default());
    release.notify_one();
    let peer = Peer::new(http_peer::server().middleware(Respond(release)));
    // With a single dispatcher, a thread that has none can disable a call site for all threads.
    let _second = tracing::Dispatch::new(SpanLog::default());
    let _default = tracing::subscriber::set_default(log.clone());
    assert_eq!(peer.send(Post::hello()).await.text(), "cached");
    assert_eq!(
        *log.0.lock(),
        ["\"tools/call echo\"", "enter", "event", "exit"]
    );
}

struct Deadline;

impl Middleware for Deadline {
    async fn request(&self, _: &Context, request: Message, next: Forward<'_>) -> MethodResult {
        let result = tokio::time::timeout(Duration::from_secs(1), next.run(request)).await;
        result.unwrap_or_else(|_| Err(RpcError::internal("deadline exceeded")))
    }
}

#[tokio::test(start_paused = true)]
async fn a_handler_that_middleware_drops_is_cancelled() {
    #[mcp_tool]
    async fn spawn_work(cx: &Context, cancelled: &State<Arc<Notify>>) {
        let (cx, cancelled) = (cx.clone(), Arc::clone(cancelled));
        tokio::spawn(async move {
            cx.cancelled().await;
            cancelled.notify_one();
        });
        std::future::pending::<()>().await;
    }
    let cancelled = Arc::new(Notify::new());
    let server = http_peer::server().state(Arc::clone(&cancelled));
    let peer = Peer::new(server.tool(SpawnWorkTool).middleware(Deadline));
    (peer.send(Post::call("spawn_work", json!({}))).await).assert_error(200, -32603, "deadline");
    with_timeout(cancelled.notified()).await;
}
