//! Many servers as one.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::StreamExt;
use mcp_host::config::Environment;
use mcp_host::host::{HostError, Status};
use mcp_host::model::{Format, Toolset};
use mcp_host::{Config, Host, Source};
use mcp_sdk::message::{Message, Payload};
use mcp_sdk::server::{Forward, Middleware, ServerHandle};
use mcp_sdk::types::RpcError;
use mcp_sdk::{CallError, Context, Server, State, mcp_tool};
use serde_json::{Value, json};
use test_support::with_timeout;
use tokio::time::Instant;

/// Returns the server's name.
#[mcp_tool(name = "who.is")]
fn who(name: &State<&'static str>) -> String {
    name.to_string()
}

/// Adds a tool.
#[mcp_tool]
fn grow(server: &ServerHandle) {
    server.add_tool(WhoTool);
}

fn create_server(name: &'static str) -> Server {
    Server::new(name, "1").state(name).tool(GrowTool)
}

fn create_source(name: &'static str) -> Source {
    Source::new(move |client| client.in_process(create_server(name).tool(WhoTool)))
}

async fn list_tool_names(host: &Host) -> Vec<String> {
    host.tools()
        .await
        .into_iter()
        .map(|tool| tool.name)
        .collect()
}

async fn wait_for_status(host: &Host, name: &str, predicate: fn(&Status) -> bool) {
    let mut changes = host.changes();
    while !predicate(&host.status()[name]) {
        with_timeout(changes.next()).await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_reaches_the_server_whose_tool_it_names() {
    let host = Host::builder()
        .server("a b", create_source("first"))
        .server("a_b", create_source("second"));
    let host = host.filter(|_, tool| tool.name != "grow").start();
    let mut results = Vec::new();
    for name in list_tool_names(&host).await {
        results.push(host.call(&name, Value::Null).await.unwrap().text());
    }
    assert_eq!(results, ["first", "second"]);
    assert!(matches!(
        host.call("a_b__grow", Value::Null).await,
        Err(HostError::UnknownTool(_))
    ));
    host.close().await;
    assert!(matches!(
        host.call("a_b__grow", Value::Null).await,
        Err(HostError::Off(_))
    ));
}

#[tokio::test(start_paused = true)]
async fn a_server_that_hangs_delays_one_list_and_no_call() {
    let host = Host::builder().server("good", create_source("good"));
    let host = host
        .server("hung", Source::new(|_| std::future::pending()))
        .start();
    let started_at = Instant::now();
    host.call("good__grow", Value::Null).await.unwrap();
    assert!(started_at.elapsed() < Duration::from_secs(1));
    for _ in 0..2 {
        assert_eq!(list_tool_names(&host).await.len(), 2);
        assert_eq!(started_at.elapsed().as_secs(), 5);
    }
    assert!(matches!(host.status()["hung"], Status::Connecting));
}

#[tokio::test]
async fn each_servers_failure_is_reported_in_its_status() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    let locked = axum::Router::new().fallback(async || axum::http::StatusCode::UNAUTHORIZED);
    tokio::spawn(axum::serve(listener, locked).into_future());
    let text = json!({"mcpServers": {
        "dead": {"command": "/no/such/server"},
        "locked": {"url": url},
        "off": {"command": "/no/such/server", "disabled": true},
        "unset": {"command": "${GONE}"},
    }});
    let config = Config::parse(&text.to_string(), "mcp.json", &Environment::new("/")).unwrap();
    let host = Host::builder()
        .config(&config)
        .server("good", create_source("good"));
    let host = host.startup_wait(Duration::MAX).start();
    assert_eq!(with_timeout(list_tool_names(&host)).await.len(), 2);
    let expected = [
        "failed: cannot start",
        "ready",
        "needs a sign-in",
        "disabled",
        "${GONE}, which is not set",
    ];
    for (status, expected) in host.status().values().zip(expected) {
        assert!(status.to_string().contains(expected), "{status}");
    }
    let error = host
        .call("dead__any", Value::Null)
        .await
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("\"dead\" is unavailable: cannot start"),
        "{error}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_failed_server_is_retried_with_backoff_until_it_connects() {
    let attempts = Arc::new(Mutex::new(Vec::new()));
    let recorded_attempts = Arc::clone(&attempts);
    let flaky = Source::new(move |client| {
        recorded_attempts.lock().unwrap().push(Instant::now());
        let is_up = recorded_attempts.lock().unwrap().len() > 5;
        async move {
            match is_up {
                true => client.in_process(create_server("late")).await,
                false => Err(CallError::Protocol("down".into())),
            }
        }
    });
    let host = Host::builder().server("late", flaky).start();
    assert!(list_tool_names(&host).await.is_empty());
    wait_for_status(&host, "late", |status| matches!(status, Status::Ready)).await;
    assert_eq!(list_tool_names(&host).await, ["late__grow"]);
    let attempts = attempts.lock().unwrap();
    let delays = Vec::from_iter(attempts.windows(2).map(|pair| pair[1] - pair[0]));
    assert_eq!(delays.len(), 5);
    // The base delay doubles, and the jitter adds up to as much again. Timers round up to 1 ms.
    for (delay, base_millis) in delays.iter().zip([125, 250, 500, 1000, 2000]) {
        let expected = base_millis..=2 * base_millis + 1;
        assert!(expected.contains(&delay.as_millis()), "{delays:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_disconnected_server_is_detected_and_reconnected() {
    let host = Host::builder().server("s", create_source("s")).start();
    host.client("s").await.unwrap().connection().close().await;
    wait_for_status(&host, "s", |status| matches!(status, Status::Failed(_))).await;
    assert!(list_tool_names(&host).await.is_empty());
    wait_for_status(&host, "s", |status| matches!(status, Status::Ready)).await;
    host.call("s__grow", Value::Null).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn the_list_follows_a_servers_change_notifications() {
    let host = Host::builder()
        .server(
            "s",
            Source::new(|client| client.in_process(create_server("s"))),
        )
        .start();
    assert_eq!(list_tool_names(&host).await, ["s__grow"]);
    let (mut changes, started_at) = (host.changes(), Instant::now());
    host.call("s__grow", Value::Null).await.unwrap();
    with_timeout(changes.next()).await.unwrap();
    assert_eq!(
        (
            list_tool_names(&host).await.len(),
            started_at.elapsed().as_secs()
        ),
        (2, 0)
    );
}

#[tokio::test(start_paused = true)]
async fn on_demand_a_call_starts_only_its_own_server() {
    let starts = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&starts);
    let host = Host::builder()
        .on_demand()
        .server("a", create_source("a"))
        .server("b", create_source("b"));
    let host = host.client(move |_, client| {
        counter.fetch_add(1, SeqCst);
        client
    });
    let host = host.start();
    host.call("a__grow", Value::Null).await.unwrap();
    assert!(starts.load(SeqCst) == 1 && matches!(host.status()["b"], Status::Idle));
    host.reconnect("a").unwrap();
    host.call("a__grow", Value::Null).await.unwrap();
    assert_eq!(starts.load(SeqCst), 2);
}

#[tokio::test(start_paused = true)]
async fn a_rejected_call_does_not_run_and_the_model_reads_the_reason() {
    let host = Host::builder().server(
        "s",
        Source::new(|client| client.in_process(create_server("s"))),
    );
    let host = host
        .approve(async |call| Err(format!("not {} of {}", call.tool.name, call.server)))
        .start();
    let tools = Toolset::new(Format::Anthropic, &host.tools().await);
    let reply = json!([{"type": "tool_use", "id": "1", "name": "s__grow", "input": {}}]);
    let result = &host.answer(&tools, &reply).await[0]["content"][0];
    assert_eq!(result["is_error"], true);
    assert_eq!(
        result["content"][0]["text"],
        "the call was refused: not grow of s"
    );
    assert_eq!(
        host.client("s")
            .await
            .unwrap()
            .tools()
            .list()
            .await
            .unwrap()
            .len(),
        1
    );
}

/// Declares no capabilities, and accepts only the handshake methods.
struct NoCapabilities;

impl Middleware for NoCapabilities {
    async fn request(
        &self,
        cx: &Context,
        request: Message,
        next: Forward<'_>,
    ) -> Result<Payload, RpcError> {
        assert!(
            ["initialize", "server/discover"].contains(&cx.method()),
            "{}",
            cx.method()
        );
        Ok(next.run(request).await?.with("capabilities", json!({})))
    }
}

#[tokio::test(start_paused = true)]
async fn a_server_that_declares_no_tools_is_ready_with_none() {
    let bare =
        Source::new(|client| client.in_process(create_server("bare").middleware(NoCapabilities)));
    let host = Host::builder().server("bare", bare).start();
    assert!(list_tool_names(&host).await.is_empty());
    assert!(matches!(host.status()["bare"], Status::Ready));
}

type Journal = Arc<Mutex<Vec<u64>>>;

/// Appends `delay_seconds` to the journal after that delay.
#[mcp_tool]
async fn write_later(journal: &State<Journal>, delay_seconds: u64) {
    tokio::time::sleep(Duration::from_secs(delay_seconds)).await;
    journal.lock().unwrap().push(delay_seconds);
}

/// Returns the journal's length after a delay.
#[mcp_tool(read_only)]
async fn read_later(journal: &State<Journal>, delay_seconds: u64) -> usize {
    tokio::time::sleep(Duration::from_secs(delay_seconds)).await;
    journal.lock().unwrap().len()
}

#[tokio::test(start_paused = true)]
async fn a_models_calls_run_in_order_unless_all_are_read_only() {
    for (names, expected_journal, expected_seconds) in [
        (["a__write_later", "a__write_later"], &[3, 1][..], 4),
        (["a__write_later", "b__write_later"], &[3, 1], 4),
        (["a__write_later", "a__read_later"], &[3], 4),
        (["a__read_later", "a__write_later"], &[1], 4),
        (["a__read_later", "b__read_later"], &[], 3),
    ] {
        let journal = Journal::default();
        let create_source = || {
            let journal = Arc::clone(&journal);
            Source::new(move |client| {
                let server = Server::new("journal", "1").state(Arc::clone(&journal));
                client.in_process(server.tool(WriteLaterTool).tool(ReadLaterTool))
            })
        };
        let host = Host::builder()
            .server("a", create_source())
            .server("b", create_source())
            .start();
        let tools = Toolset::new(Format::Anthropic, &host.tools().await);
        let calls = names.into_iter().zip([3, 1]).map(|(name, delay)| {
            json!({"type": "tool_use", "id": delay.to_string(), "name": name, "input": {"delay_seconds": delay}})
        });
        let started_at = Instant::now();
        let messages = host.answer(&tools, &calls.collect()).await;
        assert_eq!(
            started_at.elapsed().as_secs(),
            expected_seconds,
            "{names:?}"
        );
        assert_eq!(*journal.lock().unwrap(), expected_journal, "{names:?}");
        assert_eq!(messages[0]["content"][0]["tool_use_id"], "3");
    }
}
