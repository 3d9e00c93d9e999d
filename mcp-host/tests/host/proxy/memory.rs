//! A proxy with the default limits, in a process whose address space the kernel caps.

use std::process::Stdio;
use std::time::Duration;

use futures_util::future::join_all;
use mcp_host::{Proxy, Source};
use mcp_sdk::Client;
use serde_json::{Value, json};
use test_support::with_timeout;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::process::{Child, Command};

use super::scripted::{
    Lines, create_scripted_source, format_notification, format_result, format_text, send_lines,
};
use super::{SESSIONS, STATELESS, call_text, client_builder, expect_rpc_error, serve_http};

const CHILD_VARIABLE: &str = "MCP_TEST_CAPPED_PROXY";
const MIB: usize = 1 << 20;
const ADDRESS_SPACE_LIMIT: usize = 1024 * MIB;

fn respond(request: &Value) -> Option<Lines> {
    let params = &request["params"];
    let get_argument = |name: &str| params["arguments"][name].as_u64().unwrap_or_default() as usize;
    match (request["method"].as_str()?, params["name"].as_str()) {
        ("tools/list", _) => {
            let tool = |index| json!({"name": format!("tool_{index}"), "description": "x".repeat(2000), "inputSchema": {"type": "object"}});
            send_lines([format_result(
                request,
                &json!({"tools": Vec::from_iter((0..300).map(tool))}).to_string(),
            )])
        }
        ("resources/list", _) => {
            let (id, name) = (&request["id"], "x".repeat(MIB / 2));
            let page = format!(
                r#"{{"resources":[{{"uri":"a://{id}","name":"{name}"}}],"nextCursor":"{id}"}}"#
            );
            send_lines([format_result(request, &page)])
        }
        ("tools/call", Some("large")) => {
            send_lines([format_text(request, &"x".repeat(get_argument("bytes")))])
        }
        ("tools/call", Some("flood")) => {
            let progress = json!({"progressToken": params["_meta"]["progressToken"], "progress": 1, "message": "x".repeat(MIB / 16)});
            let line = format_notification("notifications/progress", progress);
            Some(Box::new(std::iter::repeat_n(
                line,
                get_argument("bytes") / (MIB / 16),
            )))
        }
        ("tools/call", Some("hang")) => send_lines([]),
        ("tools/call", Some("die")) => send_lines([String::new()]),
        ("tools/call", _) => send_lines([format_text(request, "pong")]),
        _ => None,
    }
}

struct CappedProxy {
    process: Child,
    url: String,
}

impl CappedProxy {
    /// Runs the test `test_name` again as the proxy, in which this function never returns.
    async fn start(
        test_name: &str,
        variables: &[(&str, &str)],
        source: impl FnOnce() -> Source,
    ) -> Self {
        if std::env::var_os(CHILD_VARIABLE).is_some() {
            assert!(
                Vec::<u8>::new()
                    .try_reserve_exact(ADDRESS_SPACE_LIMIT)
                    .is_err(),
                "there is no cap"
            );
            let proxy = Proxy::new("upstream", source()).max_connections(1000);
            println!("\nlistening on {}", serve_http(proxy.into_server()).await);
            let _ = tokio::io::stdin().read_u8().await;
            std::process::exit(0);
        }
        let mut process = Command::new("sh")
            .args([
                "-c",
                &format!(
                    r#"ulimit -v {} && exec "$0" "$@""#,
                    ADDRESS_SPACE_LIMIT / 1024
                ),
            ])
            .arg(std::env::current_exe().unwrap())
            .args([test_name, "--ignored", "--nocapture"])
            // glibc would reserve 64 MiB of address space for each thread.
            .envs([(CHILD_VARIABLE, "1"), ("MALLOC_ARENA_MAX", "1")])
            .envs(variables.iter().copied())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(process.stdout.as_mut().unwrap()).lines();
        let url = loop {
            let line = lines
                .next_line()
                .await
                .unwrap()
                .expect("the proxy has exited");
            if let Some(url) = line.strip_prefix("listening on ") {
                break url.to_owned();
            }
        };
        Self { process, url }
    }

    /// Reads a field of `/proc/PID/status`.
    fn read_memory_bytes(&self, field: &str) -> usize {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", self.process.id().unwrap()))
                .unwrap();
        let line = status
            .lines()
            .find(|line| line.starts_with(field))
            .expect("the proxy has exited");
        line.split_whitespace()
            .nth(1)
            .unwrap()
            .parse::<usize>()
            .unwrap()
            * 1024
    }

    /// Sends a call whose response is never read.
    async fn start_stalled_call(&self, tool: &str, bytes: usize) -> TcpStream {
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {
            "name": tool, "arguments": {"bytes": bytes},
            "_meta": {"progressToken": 1, "io.modelcontextprotocol/protocolVersion": STATELESS, "io.modelcontextprotocol/clientCapabilities": {}},
        }}).to_string();
        let address = self.url.split('/').nth(2).unwrap();
        let request = format!(
            "POST /mcp HTTP/1.1\r\nhost: {address}\r\ncontent-type: application/json\r\naccept: application/json, text/event-stream\r\n\
             mcp-protocol-version: {STATELESS}\r\nmcp-method: tools/call\r\nmcp-name: {tool}\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        let mut stream = TcpStream::connect(address).await.unwrap();
        stream.write_all(request.as_bytes()).await.unwrap();
        stream
    }

    async fn assert_second_caller_is_served(&self) {
        let client = client_builder(STATELESS)
            .bearer_token("second")
            .connect(&self.url)
            .await
            .unwrap();
        assert_eq!(call_text(&client, "ping").await, "pong");
    }

    /// Starts calls for stalled callers, and checks a second caller during and after them.
    async fn assert_survives_stalled_calls(&self, call_count: usize, tool: &str, bytes: usize) {
        let streams = join_all((0..call_count).map(|_| self.start_stalled_call(tool, bytes))).await;
        for stream in &streams {
            with_timeout(stream.readable()).await.unwrap();
        }
        self.assert_second_caller_is_served().await;
        drop(streams);
        self.assert_second_caller_is_served().await;
        println!(
            "{call_count} stalled `{tool}` calls: peak {} MiB",
            self.read_memory_bytes("VmHWM") / MIB
        );
    }
}

#[tokio::test]
#[ignore = "a resource check"]
async fn progress_for_stalled_callers_stays_within_the_budget() {
    let source = || create_scripted_source(STATELESS, respond);
    let proxy = CappedProxy::start("progress_for_stalled_callers", &[], source).await;
    proxy
        .assert_survives_stalled_calls(20, "flood", 24 * MIB)
        .await;
    assert!(proxy.read_memory_bytes("VmHWM") < 128 * MIB);
}

#[tokio::test]
#[ignore = "a resource check"]
async fn concurrent_large_results_over_http_stay_within_the_budget() {
    const URL_VARIABLE: &str = "MCP_TEST_UPSTREAM_URL";
    if let Ok(url) = std::env::var(URL_VARIABLE) {
        CappedProxy::start("", &[], || Source::url(url)).await;
    }
    // The body is one shared buffer between two small chunks.
    let text = axum::body::Bytes::from("x".repeat(30 * MIB));
    let handler = async move |axum::Json(request): axum::Json<Value>| {
        let is_large = request["params"]["name"] == "large";
        let line = match request["method"].as_str() {
            Some("server/discover") => format_result(
                &request,
                &json!({"supportedVersions": [STATELESS], "capabilities": {"tools": {}}})
                    .to_string(),
            ),
            Some("tools/list") => format_result(&request, r#"{"tools":[]}"#),
            _ => format_text(&request, "pong"),
        };
        let chunks = match line.split_once("pong").filter(|_| is_large) {
            Some((start, end)) => vec![start.to_owned().into(), text, end.to_owned().into()],
            None => vec![line.into()],
        };
        let body = futures_util::stream::iter(chunks.into_iter().map(Ok::<_, std::io::Error>));
        (
            [("content-type", "application/json")],
            axum::body::Body::from_stream(body),
        )
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    tokio::spawn(
        axum::serve(
            listener,
            axum::Router::new().route("/mcp", axum::routing::post(handler)),
        )
        .into_future(),
    );
    let proxy = CappedProxy::start(
        "concurrent_large_results_over_http",
        &[(URL_VARIABLE, &url)],
        || unreachable!(),
    )
    .await;
    proxy
        .assert_survives_stalled_calls(60, "large", 30 * MIB)
        .await;
}

#[tokio::test]
#[ignore = "a resource check"]
async fn equal_catalogs_are_stored_once_and_an_endless_list_is_an_error() {
    let source = || create_scripted_source(SESSIONS, respond);
    let proxy = CappedProxy::start("equal_catalogs_are_stored_once", &[], source).await;
    let (mut clients, mut baseline) = (Vec::new(), 0);
    for index in 0..60 {
        let client = client_builder(SESSIONS).connect(&proxy.url).await.unwrap();
        call_text(&client, "tool_0").await;
        clients.push(client);
        if index == 9 {
            baseline = proxy.read_memory_bytes("VmRSS");
        }
    }
    // This includes the scripted upstream's pipe, and the 64 KiB read buffer of its stream.
    let session_bytes = proxy.read_memory_bytes("VmRSS").saturating_sub(baseline) / 50;
    println!("each session: {} KiB", session_bytes / 1024);
    assert!(
        session_bytes < 600 << 10,
        "a catalog alone has over 600 KiB"
    );

    let reads = join_all(
        clients[..12]
            .iter()
            .map(|client| client.resources().read("a://none").into_future()),
    );
    let (results, ()) = tokio::join!(reads, proxy.assert_second_caller_is_served());
    for result in results {
        let message = expect_rpc_error(result).message;
        assert!(
            message.contains("exceeds") || message.contains("memory_bytes"),
            "{message}"
        );
    }
    proxy.assert_second_caller_is_served().await;
    println!(
        "12 endless lists: peak {} MiB",
        proxy.read_memory_bytes("VmHWM") / MIB
    );
}

/// `MCP_SEED` selects another sequence.
#[tokio::test]
#[ignore = "a resource check"]
async fn a_seeded_mix_of_stalled_callers_and_failing_upstreams_is_survived() {
    let source = || create_scripted_source(STATELESS, respond);
    let proxy = CappedProxy::start("a_seeded_mix_of_stalled_callers", &[], source).await;
    let seed = std::env::var("MCP_SEED").map_or(25, |seed| seed.parse().unwrap());
    let (mut random, mut stalled) = (fastrand::Rng::with_seed(seed), Vec::new());
    for _ in 0..150 {
        let (tool, bytes) = (
            ["large", "flood", "hang", "die", "ping"][random.usize(..5)],
            random.usize(..4 * MIB),
        );
        if tool != "die" && random.bool() {
            stalled.push(proxy.start_stalled_call(tool, bytes).await);
        } else {
            let client = client_builder([SESSIONS, STATELESS][random.usize(..2)])
                .connect(&proxy.url)
                .await
                .unwrap();
            let call = client.tools().call(tool, json!({"bytes": bytes}));
            if let Ok(Ok(result)) = tokio::time::timeout(Duration::from_millis(100), call).await {
                assert_eq!(
                    result.text().len(),
                    if tool == "large" { bytes } else { 4 },
                    "{tool}"
                );
            }
        }
        if stalled.len() > 20 {
            stalled.swap_remove(random.usize(..stalled.len()));
        }
    }
    // The first call after an upstream has died may report that.
    let client = Client::connect(&proxy.url).await.unwrap();
    test_support::wait_until(async || client.tools().call("ping", ()).await.is_ok()).await;
    proxy.assert_second_caller_is_served().await;
    let peak = proxy.read_memory_bytes("VmHWM");
    println!("seed {seed}: peak {} MiB", peak / MIB);
    assert!(peak < 512 * MIB);
}
