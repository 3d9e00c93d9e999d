//! What is forwarded, between session-based and stateless peers on each transport.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, TryStreamExt};
use mcp_host::Source;
use mcp_sdk::client::Change;
use mcp_sdk::message::{Message, Payload};
use mcp_sdk::server::{Forward, Middleware};
use mcp_sdk::types::{LoggingLevel, ProtocolVersion, RpcError, SubscriptionFilter};
use mcp_sdk::{Client, Context, Server};
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::fixture::{self, Probe};
use super::{
    SESSIONS, STATELESS, call_text, client_builder, create_http_source, create_proxy,
    create_stdio_source, expect_rpc_error, serve_http,
};
use test_support::with_timeout;

struct Route {
    client: Client,
    probe: Arc<Probe>,
    logs: UnboundedReceiver<Value>,
    /// The revisions and the transports, for a failure's message.
    label: String,
}

/// Runs `check` on each route from a caller through a proxy to a server, concurrently.
async fn on_each_route(check: impl AsyncFn(Route)) {
    let mut routes = Vec::new();
    for upstream in [SESSIONS, STATELESS] {
        for caller in [ProtocolVersion::V2025_06_18, SESSIONS, STATELESS] {
            for (is_remote, is_on_http) in
                [(false, false), (false, true), (true, false), (true, true)]
            {
                routes.push((upstream, caller, is_remote, is_on_http));
            }
        }
    }
    let check = &check;
    join_all(
        routes
            .into_iter()
            .map(|(upstream, caller, is_remote, is_on_http)| async move {
                let probe = fixture::create_probe();
                let server_probe = Arc::clone(&probe);
                let source = match is_remote {
                    true => create_http_source(upstream, fixture::create_server(&probe)).await,
                    false => {
                        create_stdio_source(upstream, move || fixture::create_server(&server_probe))
                    }
                };
                let server = create_proxy(source).share_session().into_server();
                let (log, logs) = unbounded_channel();
                let client = fixture::add_input_handlers(client_builder(caller), "Ada");
                let client =
                    client.on_log(LoggingLevel::Info, move |value| _ = log.send(value.data));
                let client = match is_on_http {
                    true => client.connect(serve_http(server).await).await,
                    false => client.in_process(server).await,
                };
                let label =
                    format!("{caller} (HTTP: {is_on_http}) to {upstream} (HTTP: {is_remote})");
                let route = Route {
                    client: client.unwrap(),
                    probe,
                    logs,
                    label: label.clone(),
                };
                let checked = tokio::time::timeout(Duration::from_secs(100), check(route)).await;
                checked.unwrap_or_else(|_| panic!("{label}: it hangs"));
            }),
    )
    .await;
}

#[tokio::test]
async fn the_server_its_lists_its_results_and_its_errors_pass() {
    on_each_route(async |Route { client, label, .. }| {
        let (connection, tools) = (client.connection(), client.tools());
        assert_eq!(connection.server_info().unwrap().version, "3.1", "{label}");
        assert_eq!(connection.instructions().unwrap(), "Test instructions.", "{label}");
        assert_eq!(tools.list().await.unwrap().len(), 10, "{label}");
        assert_eq!(client.prompts().list().await.unwrap()[0].name, "greet", "{label}");
        assert_eq!(client.resources().templates().await.unwrap().len(), 1, "{label}");

        let sum = tools.call("add", json!({"a": 1, "b": "2"})).await.unwrap();
        assert_eq!(sum.text(), "3", "{label}");
        if connection.protocol_version() != STATELESS {
            assert_eq!(json!(sum)["structuredContent"], json!({"result": 3}), "{label}");
        }
        let greeting = client.prompts().get("greet", json!({"loudly": "true"})).await;
        assert_eq!(json!(greeting.unwrap())["messages"][0]["content"]["text"], "hello true");
        let reference = json!({"ref": {"type": "ref/prompt", "name": "greet"}, "argument": {"name": "loudly", "value": "t"}});
        let completed: Value = connection.request("completion/complete", reference).await.unwrap();
        assert_eq!(completed["completion"]["values"], json!(["true"]), "{label}");
        let note = client.resources().read("note://4").await.unwrap();
        assert_eq!(json!(note)["contents"][0]["text"], "note 4", "{label}");

        let error = expect_rpc_error(tools.call("refuse", ()).await);
        assert_eq!((error.code, &*error.message, error.data), (4711, "no", Some(json!({"why": [1]}))));
        let not_found = if connection.protocol_version() == STATELESS { -32602 } else { -32002 };
        assert_eq!(expect_rpc_error(client.resources().read("none://x").await).code, not_found, "{label}");
        assert_eq!(expect_rpc_error(tools.call("none", ()).await).code, -32602, "{label}");
        assert_eq!(expect_rpc_error(connection.request::<Value>("x.y/none", ()).await).code, -32601, "{label}");
    })
    .await;
}

#[tokio::test]
async fn progress_logs_input_requests_tasks_live_items_and_cancellation_pass() {
    on_each_route(
        async |Route {
                   client,
                   probe,
                   mut logs,
                   label,
               }| {
            let (sender, mut progress) = unbounded_channel();
            let report = client.tools().call("report", json!({"words": "careful"}));
            report
                .on_progress(move |value| _ = sender.send((value.progress, value.total)))
                .await
                .unwrap();
            assert_eq!(progress.try_recv(), Ok((1.0, Some(2.0))), "{label}");
            assert_eq!(logs.try_recv(), Ok(json!("careful")), "{label}");

            assert_eq!(
                call_text(&client, "interview").await,
                "Ada file:///here so",
                "{label}"
            );
            assert_eq!(call_text(&client, "later").await, "9", "{label}");

            // More than a window, so that acknowledgements must get through.
            let items = client
                .tools()
                .stream("count", json!({"to": 600}))
                .await
                .unwrap();
            let items: Vec<Value> = items.try_collect().await.unwrap();
            assert_eq!(items, Vec::from_iter((0..600).map(Value::from)), "{label}");

            tokio::select! {
                result = client.tools().call("wait", ()).into_future() => panic!("{label}: {result:?}"),
                _ = probe.started.acquire() => {}
            }
            let _ = probe.cancelled.acquire().await;
        },
    )
    .await;
}

#[tokio::test]
async fn subscriptions_pass() {
    on_each_route(async |Route { client, label, .. }| {
        let filter = SubscriptionFilter::new().with_tools_list_changed(true);
        let filter = filter.with_resource_subscriptions(vec!["note://1".to_owned()]);
        let mut changes = client.connection().listen(filter).await.unwrap();
        call_text(&client, "change").await;
        let mut awaited = vec![Change::Resource("note://1".into()), Change::Tools];
        while !awaited.is_empty() {
            let change = changes.next().await.unwrap().unwrap();
            assert_ne!(change, Change::Unknown, "{label}");
            awaited.retain(|value| *value != change);
        }
        assert_eq!(client.tools().list().await.unwrap().len(), 11, "{label}");
    })
    .await;
}

#[tokio::test]
async fn unknown_methods_and_meta_pass_as_text() {
    on_each_route(
        async |Route {
                   client,
                   probe,
                   label,
                   ..
               }| {
            let params: Payload =
                r#"{"big":123456789012345678901234567890,"_meta":{"x.y/trace":1.10}}"#
                    .parse()
                    .unwrap();
            let (sender, mut notified) = unbounded_channel();
            let echo = client.connection().request::<Payload>("x.y/echo", &params);
            let result = echo
                .on_notification(move |value| _ = sender.send(value))
                .await
                .unwrap();
            for part in [
                r#""big":123456789012345678901234567890"#,
                r#""x.y/trace":1.10"#,
                r#""x.y/stamp":7"#,
            ] {
                assert!(result.as_str().contains(part), "{label}: {result:?}");
            }
            assert_eq!(
                notified.try_recv().unwrap().params().get("step"),
                Some(1),
                "{label}"
            );
            client.connection().notify("x.y/tell", ()).await.unwrap();
            let _ = probe.notified.acquire().await;
        },
    )
    .await;
}

/// Adds a member that no revision has to each result, and to each tool.
struct AddUnknownMembers;

impl Middleware for AddUnknownMembers {
    async fn request(
        &self,
        _: &Context,
        request: Message,
        next: Forward<'_>,
    ) -> Result<Payload, RpcError> {
        let trace = request.params().meta::<Value>("x.y/trace");
        let mut result = next.run(request).await?;
        if let Some(mut tools) = result.get::<Vec<Value>>("tools") {
            tools
                .iter_mut()
                .for_each(|tool| tool["securitySchemes"] = json!(["noauth"]));
            result.insert("tools", tools);
        }
        result.insert_meta("x.y/trace", trace);
        Ok(result.with("novel", 1))
    }
}

#[tokio::test]
async fn unknown_members_of_the_handshake_of_lists_and_of_results_pass() {
    for (upstream, caller) in [
        (SESSIONS, SESSIONS),
        (SESSIONS, STATELESS),
        (STATELESS, SESSIONS),
        (STATELESS, STATELESS),
    ] {
        let source = create_stdio_source(upstream, || {
            fixture::create_default_server().middleware(AddUnknownMembers)
        });
        let client = client_builder(caller)
            .in_process(create_proxy(source).into_server())
            .await
            .unwrap();
        assert_eq!(client.connection().description().get("novel"), Some(1));
        let params = json!({"name": "tally", "_meta": {"x.y/trace": 5}});
        for method in ["tools/call", "tools/list"] {
            let result: Value = client.connection().request(method, &params).await.unwrap();
            assert_eq!(
                (&result["novel"], &result["_meta"]["x.y/trace"]),
                (&json!(1), &json!(5)),
                "{result}"
            );
            assert!(method == "tools/call" || result["tools"][0]["securitySchemes"][0] == "noauth");
        }
    }
}

#[tokio::test]
async fn a_caller_gets_its_own_revision_and_only_the_servers_capabilities() {
    let version = |cx: Context, _| async move {
        Ok(Payload::new().with("is", cx.protocol_version().as_str()))
    };
    let server = Server::new("plain", "1").method(mcp_sdk::server::MethodHandler::request(
        "x.y/version",
        version,
    ));
    let url = serve_http(create_proxy(Source::url(serve_http(server).await)).into_server()).await;
    for &version in ProtocolVersion::ALL {
        let client = client_builder(version).connect(&url).await.unwrap();
        let result: Value = client
            .connection()
            .request("x.y/version", ())
            .await
            .unwrap();
        assert_eq!(result["is"], version.as_str());
        assert!(client.connection().capabilities().prompts.is_none());
        assert_eq!(client.prompts().list().await.unwrap(), []);
        let filter = SubscriptionFilter::new().with_prompts_list_changed(true);
        let changes = client.connection().listen(filter).await.unwrap();
        assert_eq!(changes.accepted().prompts_list_changed, None);
    }
}

#[tokio::test(start_paused = true)]
async fn a_reader_that_stops_stops_the_server() {
    let probe = fixture::create_probe();
    let server_probe = Arc::clone(&probe);
    let server = create_proxy(create_stdio_source(STATELESS, move || {
        fixture::create_server(&server_probe)
    }))
    .into_server();
    let client = client_builder(STATELESS)
        .stream_window(4)
        .in_process(server)
        .await
        .unwrap();
    let mut items = with_timeout(client.tools().stream("count", json!({"to": 100_000})))
        .await
        .unwrap();
    assert_eq!(items.next().await.unwrap().unwrap(), 0);
    // The paused clock moves only when all else waits.
    tokio::time::sleep(Duration::from_secs(1)).await;
    let produced = probe.produced.load(SeqCst);
    assert!((4..=256 + 8).contains(&produced), "{produced}");
}

/// A 2025-11-25 server whose one tool requires a task. It reports each request.
struct RequiredTaskServer(tokio::sync::mpsc::UnboundedSender<String>);

impl Middleware for RequiredTaskServer {
    async fn request(
        &self,
        _: &Context,
        request: Message,
        next: Forward<'_>,
    ) -> Result<Payload, RpcError> {
        let _ = self.0.send(request.method().to_owned());
        let params: Value = request.params().decode().unwrap();
        let result = match (request.method(), &params["taskId"]) {
            ("initialize", _) => {
                let tasks = json!({"tools": {}, "tasks": {"requests": {"tools": {"call": {}}}}});
                return Ok(next.run(request).await?.with("capabilities", tasks));
            }
            ("tools/list", _) => json!({"tools": [{
                "name": "research", "inputSchema": {"type": "object"}, "execution": {"taskSupport": "required"},
            }]}),
            ("tools/call", _) if params["task"].is_object() => {
                json!({"task": {"taskId": params["arguments"]["topic"]}})
            }
            ("tasks/result", topic) if topic == "endless" => std::future::pending().await,
            ("tasks/result", topic) => json!({"content": [{"type": "text", "text": topic}]}),
            _ => return next.run(request).await,
        };
        Ok(Payload::encode(&result).unwrap())
    }
}

#[tokio::test]
async fn a_tool_that_requires_an_experimental_task_is_a_call_to_others_and_ends_with_it() {
    for caller in [ProtocolVersion::V2025_06_18, STATELESS] {
        let (sender, mut methods) = unbounded_channel();
        let source = create_stdio_source(SESSIONS, move || {
            Server::new("lab", "1").middleware(RequiredTaskServer(sender.clone()))
        });
        let client = client_builder(caller)
            .in_process(create_proxy(source).into_server())
            .await
            .unwrap();
        let research = |topic| client.tools().call("research", json!({"topic": topic}));
        assert_eq!(
            with_timeout(research("lamps")).await.unwrap().text(),
            "lamps"
        );
        while let Ok(method) = methods.try_recv() {
            assert_ne!(method, "tasks/cancel");
        }
        let mut until =
            async |awaited| while with_timeout(methods.recv()).await.unwrap() != awaited {};
        tokio::select! {
            result = research("endless").into_future() => panic!("{result:?}"),
            () = until("tasks/result") => {}
        }
        until("tasks/cancel").await;
    }
}
