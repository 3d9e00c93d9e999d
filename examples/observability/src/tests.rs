//! Spans and metrics follow the OpenTelemetry conventions for MCP.

use std::sync::LazyLock;
use std::time::SystemTime;

use mcp_sdk::server::Completion;
use mcp_sdk::types::{LoggingLevel, Root, RpcError};
use mcp_sdk::{AskError, Context, mcp_prompt};
use opentelemetry::baggage::BaggageExt;
use opentelemetry::propagation::text_map_propagator::FieldIter;
use opentelemetry::propagation::{Extractor, Injector, TextMapPropagator};
use opentelemetry::trace::SpanKind::{Client as Sent, Internal, Server as Received};
use opentelemetry::trace::{SpanKind, Status};
use opentelemetry::{KeyValue, global};
use opentelemetry_sdk::propagation::BaggagePropagator;
use test_support::with_timeout;
use tokio::sync::{Mutex, MutexGuard};
use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::*;

/// The subscriber and the recorder are global, so this guard serializes the tests.
struct Recording {
    installed: MutexGuard<'static, (mpsc::UnboundedReceiver<SpanData>, Snapshotter)>,
    /// Excludes an earlier test's spans, which can end later, when its runtime drops their tasks.
    since: SystemTime,
    spans: Vec<SpanData>,
}

impl Recording {
    async fn start() -> Self {
        static INSTALLED: LazyLock<Mutex<(mpsc::UnboundedReceiver<SpanData>, Snapshotter)>> =
            LazyLock::new(|| Mutex::new(install_telemetry().unwrap()));
        let mut installed = INSTALLED.lock().await;
        while installed.0.try_recv().is_ok() {}
        installed.1.snapshot();
        Self {
            installed,
            since: SystemTime::now(),
            spans: Vec::new(),
        }
    }

    /// Waits until a span with this name and kind has ended, and returns the first.
    async fn wait_for_span(&mut self, name: &str, kind: SpanKind) -> SpanData {
        let is_match = |span: &SpanData| span.name == name && span.span_kind == kind;
        // Shown if the test fails.
        println!("waiting for the {kind:?} span {name:?}");
        while !self.spans.iter().any(is_match) {
            let span = with_timeout(self.installed.0.recv()).await.unwrap();
            self.spans
                .extend((span.start_time >= self.since).then_some(span));
        }
        self.spans
            .iter()
            .find(|span| is_match(span))
            .unwrap()
            .clone()
    }

    /// Each of the spans is the parent of the next.
    async fn assert_chain(&mut self, chain: &[(&str, SpanKind)]) {
        for pair in chain.windows(2) {
            let parent = self
                .wait_for_span(pair[0].0, pair[0].1.clone())
                .await
                .span_context;
            let child = self.wait_for_span(pair[1].0, pair[1].1.clone()).await;
            assert_eq!(child.span_context.trace_id(), parent.trace_id(), "{pair:?}");
            assert_eq!(child.parent_span_id, parent.span_id(), "{pair:?}");
        }
    }

    fn assert_metrics(&self, expected: &[String]) {
        let metrics = self.installed.1.snapshot().into_vec().into_iter();
        let metrics: Vec<_> = (metrics.map(|(key, unit, _, value)| {
            let labels = key.key().labels();
            let labels: Vec<_> = labels
                .map(|label| format!("{}={}", label.key(), label.value()))
                .collect();
            format!(
                "{} {} {unit:?} {value:?}",
                key.key().name(),
                labels.join(" ")
            )
        }))
        .filter(|metric| !metric.ends_with("Histogram([])"))
        .collect();
        for expected in expected {
            assert!(
                metrics.iter().any(|metric| metric.starts_with(expected)),
                "{expected} is not in {metrics:#?}"
            );
        }
    }
}

fn get_attribute(span: &SpanData, key: &str) -> String {
    let attribute = span.attributes.iter().find(|pair| pair.key.as_str() == key);
    attribute
        .map(|pair| pair.value.to_string())
        .unwrap_or_default()
}

/// Returns the caller's baggage and tenant, and whether `traceparent` and `baggage` were sent.
#[mcp_tool]
fn context(cx: &Context) -> String {
    let current = opentelemetry::Context::current();
    let user = current.baggage().get("user").map(ToString::to_string);
    let tenant = current.get::<Tenant>();
    format!(
        "{user:?} {:?} {} {}",
        tenant.map(|tenant| &tenant.0),
        cx.meta::<String>("traceparent").is_some(),
        cx.meta::<String>("baggage").is_some()
    )
}

/// Sends a progress notification, a log message and a request to the client.
#[mcp_tool]
async fn chat(cx: &Context) -> Result<usize, AskError> {
    cx.progress(1.0, None);
    cx.log(LoggingLevel::Error, "hello");
    Ok(cx.roots("roots").await?.len())
}

async fn suggest_tones(_: Completion) -> Vec<String> {
    tracing::info_span!("suggesting").in_scope(Vec::new)
}

/// Greets.
#[mcp_prompt]
fn greet(#[mcp(complete = suggest_tones)] tone: String) -> String {
    tone
}

/// Connects a client over a pair of pipes, whose server runs inside the span `socket`.
async fn connect_over_pipes(server: Server, client: mcp_sdk::client::ClientBuilder) -> Client {
    let (client_end, server_end) = tokio::io::duplex(4096);
    let ((reader, writer), client_end) =
        (tokio::io::split(server_end), tokio::io::split(client_end));
    let serving = server.serve_io(reader, writer);
    tokio::spawn(serving.instrument(tracing::info_span!("socket")));
    client.connect_io(client_end.0, client_end.1).await.unwrap()
}

fn create_session_builder() -> mcp_sdk::client::ClientBuilder {
    Client::builder().protocol_version(ProtocolVersion::V2025_06_18)
}

#[tokio::test]
async fn a_call_has_one_trace_and_metrics_on_both_sides() {
    let mut recording = Recording::start().await;
    let client = make_failing_call().await.unwrap();
    let name = "tools/call parse";
    let chain = [
        ("checkout", Internal),
        (name, Sent),
        (name, Received),
        ("parsing", Internal),
    ];
    recording.assert_chain(&chain).await;
    let (sent, received) = (
        recording.wait_for_span(name, Sent).await,
        recording.wait_for_span(name, Received).await,
    );
    for (key, value) in [
        ("mcp.method.name", "tools/call"),
        ("gen_ai.tool.name", "parse"),
        ("gen_ai.operation.name", "execute_tool"),
        ("mcp.protocol.version", "2025-11-25"),
        ("jsonrpc.request.id", "2"),
        ("network.transport", "tcp"),
        ("network.protocol.name", "http"),
        ("network.protocol.version", "1.1"),
        ("error.type", "_OTHER"),
    ] {
        assert_eq!(
            [&sent, &received].map(|span| get_attribute(span, key)),
            [value; 2],
            "{key}"
        );
    }
    let session = get_attribute(&sent, "mcp.session.id");
    assert_eq!(
        (session.len(), session),
        (32, get_attribute(&received, "mcp.session.id"))
    );
    assert_eq!(get_attribute(&sent, "server.address"), "127.0.0.1");
    assert_eq!(get_attribute(&received, "client.address"), "127.0.0.1");
    assert!(
        get_attribute(&received, "client.port")
            .parse::<u16>()
            .is_ok()
    );
    assert!(!format!("{:?}", recording.spans).contains("a secret"));

    client.tools().call("unregistered", ()).await.unwrap_err();
    let unknown = recording.wait_for_span("tools/call", Received).await;
    assert_eq!(get_attribute(&unknown, "rpc.status_code"), "-32602");
    assert_eq!(
        (
            get_attribute(&unknown, "error.type").as_str(),
            &unknown.status
        ),
        ("", &Status::Unset)
    );
    let unknown = recording
        .wait_for_span("tools/call unregistered", Sent)
        .await;
    assert!(
        matches!(&unknown.status, Status::Error { description } if description.contains("unregistered"))
    );

    client.connection().close().await;
    let tool =
        "mcp.method.name=tools/call gen_ai.tool.name=parse gen_ai.operation.name=execute_tool";
    let http = "mcp.protocol.version=2025-11-25 network.protocol.name=http";
    let http1 = "mcp.protocol.version=2025-11-25 network.transport=tcp network.protocol.name=http network.protocol.version=1.1";
    let server = format!(
        "server.address=127.0.0.1 server.port={}",
        get_attribute(&sent, "server.port")
    );
    recording.assert_metrics(&[
        format!("mcp.server.operations {tool} {http1} error.type=_OTHER None Counter(1)"),
        format!("mcp.client.operations {tool} {http1} {server} error.type=_OTHER None Counter(1)"),
        format!("mcp.server.operations mcp.method.name=tools/call gen_ai.operation.name=execute_tool {http1} rpc.status_code=-32602 None Counter(1)"),
        format!("mcp.client.operations mcp.method.name=tools/call gen_ai.tool.name=unregistered gen_ai.operation.name=execute_tool {http1} {server} error.type=-32602 rpc.status_code=-32602 None Counter(1)"),
        format!("mcp.server.operation.duration mcp.method.name=initialize {http1} Some(Seconds) Histogram"),
        format!("mcp.server.session.duration {http} Some(Seconds) Histogram"),
        format!("mcp.client.session.duration {http} {server} Some(Seconds) Histogram"),
        "mcp.server.running_calls  None Gauge(0.0)".to_owned(),
        "mcp.server.sessions  None Gauge(".to_owned(),
    ]);
}

#[tokio::test]
async fn messages_in_both_directions_have_a_span_at_each_end() {
    let mut recording = Recording::start().await;
    let server = Server::new("chat", "1.0.0")
        .tool(ChatTool)
        .prompt(GreetPrompt);
    let handle = server.handle();
    let roots = || async { tracing::info_span!("browsing").in_scope(Vec::<Root>::new) };
    let client = connect_over_pipes(server, create_session_builder().on_roots(roots)).await;
    assert_eq!(client.chat().on_progress(drop).await.unwrap(), 0);
    client
        .prompts()
        .complete("greet", "tone", "", &[])
        .await
        .unwrap();
    handle.tools_changed();

    for name in [
        "initialize",
        "notifications/initialized",
        "notifications/tools/list_changed",
    ] {
        recording
            .assert_chain(&[(name, Sent), (name, Received)])
            .await;
    }
    for name in [
        "notifications/progress",
        "notifications/message",
        "roots/list",
    ] {
        let chain = [
            ("tools/call chat", Received),
            (name, Sent),
            (name, Received),
        ];
        recording.assert_chain(&chain).await;
    }
    recording
        .assert_chain(&[("roots/list", Received), ("browsing", Internal)])
        .await;
    let completion = [
        ("completion/complete greet", Received),
        ("suggesting", Internal),
    ];
    recording.assert_chain(&completion).await;
    let initialize = recording.wait_for_span("initialize", Received).await;
    assert_eq!(
        get_attribute(&initialize, "mcp.protocol.version"),
        "2025-06-18"
    );

    client.connection().close().await;
    let socket = recording
        .wait_for_span("socket", Internal)
        .await
        .span_context;
    let call = recording.wait_for_span("tools/call chat", Received).await;
    assert_eq!(
        Vec::from_iter(call.links.iter().map(|link| &link.span_context)),
        [&socket]
    );
    let session_duration =
        "mcp.server.session.duration mcp.protocol.version=2025-06-18 Some(Seconds)";
    recording.assert_metrics(&[session_duration.to_owned()]);
}

/// Fails with the JSON-RPC error `code`.
#[mcp_tool]
fn fail(code: i64) -> Result<(), RpcError> {
    Err(RpcError::new(code, "failed"))
}

#[tokio::test]
async fn a_callers_error_is_not_an_error_of_the_receiver() {
    let caller_errors = [-32700, -32600, -32601, -32602, -32002];
    for code in caller_errors.into_iter().chain([-32603, -32000, 7]) {
        let mut recording = Recording::start().await;
        let client = connect_over_pipes(
            Server::new("s", "1").tool(FailTool),
            create_session_builder(),
        )
        .await;
        client.fail(code).await.unwrap_err();
        for (kind, is_error) in [(Sent, true), (Received, !caller_errors.contains(&code))] {
            let span = recording.wait_for_span("tools/call fail", kind).await;
            let (error_type, status) = match is_error {
                true => (code.to_string(), Status::error("failed")),
                false => (String::new(), Status::Unset),
            };
            assert_eq!(get_attribute(&span, "rpc.status_code"), code.to_string());
            assert_eq!(
                (get_attribute(&span, "error.type"), span.status),
                (error_type, status)
            );
        }
    }
}

#[derive(Debug)]
struct Tenant(String);

/// Carries a [`Tenant`], and no baggage.
#[derive(Debug)]
struct TenantPropagator([String; 1]);

impl TextMapPropagator for TenantPropagator {
    fn inject_context(&self, cx: &opentelemetry::Context, carrier: &mut dyn Injector) {
        if let Some(Tenant(name)) = cx.get() {
            carrier.set("tenant", name.clone());
        }
    }

    fn extract_with_context(
        &self,
        cx: &opentelemetry::Context,
        carrier: &dyn Extractor,
    ) -> opentelemetry::Context {
        let tenant = carrier.get("tenant").map(|name| Tenant(name.to_owned()));
        tenant.map_or_else(|| cx.clone(), |tenant| cx.with_value(tenant))
    }

    fn fields(&self) -> FieldIter<'_> {
        FieldIter::new(&self.0)
    }
}

#[tokio::test]
async fn baggage_is_sent_only_by_a_propagator_that_the_program_set() {
    let _recording = Recording::start().await;
    let client = connect_over_pipes(
        Server::new("shop", "1.0.0").tool(ContextTool),
        Client::builder(),
    )
    .await;
    let call_with_baggage = || {
        let parent = opentelemetry::Context::new().with_baggage([KeyValue::new("user", "ada l")]);
        let span = tracing::info_span!("checkout");
        span.set_parent(parent.with_value(Tenant("acme".to_owned())))
            .unwrap();
        client.context().into_future().instrument(span)
    };
    assert_eq!(call_with_baggage().await.unwrap(), "None None true false");
    global::set_text_map_propagator(BaggagePropagator::new());
    assert_eq!(
        call_with_baggage().await.unwrap(),
        r#"Some("ada l") None true true"#
    );
    global::set_text_map_propagator(TenantPropagator(["tenant".to_owned()]));
    assert_eq!(
        call_with_baggage().await.unwrap(),
        r#"None Some("acme") true false"#
    );
}

#[tokio::test]
async fn a_traceparent_that_is_not_valid_leaves_the_ambient_span_as_the_parent() {
    let mut recording = Recording::start().await;
    let client = connect_over_pipes(
        Server::new("numbers", "1.0.0").tool(ParseTool),
        Client::builder(),
    )
    .await;
    let parsed = client
        .parse("7".to_owned())
        .meta("traceparent", "00-é-0-zz");
    assert_eq!(parsed.await.unwrap(), 7);
    client.connection().close().await;
    let chain = [("socket", Internal), ("tools/call parse", Received)];
    recording.assert_chain(&chain).await;
}
