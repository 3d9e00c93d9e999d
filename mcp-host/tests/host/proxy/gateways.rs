//! Proxies that are mounted, and many servers as one.

use std::time::Duration;

use futures_util::StreamExt;
use mcp_host::config::{Environment, ToolFilter};
use mcp_host::{Config, Proxy, Source};
use mcp_sdk::client::Change;
use mcp_sdk::message::{Message, Payload};
use mcp_sdk::server::{Forward, Middleware, Mount, Page, ResourceHandler, ResourceProvider};
use mcp_sdk::types::{Resource, RpcError, SubscriptionFilter};
use mcp_sdk::{CallError, Client, Context, Server};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::fixture::{self, HeadersTool};
use super::{
    SESSIONS, STATELESS, call_text, client_builder, create_stdio_source, expect_rpc_error,
    extend_startup_wait, serve_http,
};
use test_support::with_timeout;

async fn list_tool_names(client: &Client) -> Vec<String> {
    let tools = with_timeout(client.tools().list()).await.unwrap();
    tools.into_iter().map(|tool| tool.name).collect()
}

struct NoTally;

impl Middleware for NoTally {
    async fn request(
        &self,
        cx: &Context,
        request: Message,
        next: Forward<'_>,
    ) -> Result<Payload, RpcError> {
        match cx.name() {
            "a_tally" => Err(RpcError::invalid_request("not here")),
            _ => next.run(request).await,
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_remote_server_mounts_like_a_local_one() {
    for caller in [SESSIONS, STATELESS] {
        let mount = |name: &str, version| {
            Mount::from(Proxy::new(
                name,
                create_stdio_source(version, fixture::create_default_server),
            ))
            .prefix(format!("{name}_"))
        };
        let first = mount("a", SESSIONS).filter(|item| !["refuse", "note"].contains(&item.name()));
        let gateway = Server::new("gateway", "1")
            .tool(HeadersTool)
            .middleware(NoTally);
        let gateway = gateway
            .mount(first)
            .mount(mount("b", STATELESS).rename("meet", "hello"));
        let client = fixture::add_input_handlers(client_builder(caller), "Ada")
            .in_process(gateway)
            .await
            .unwrap();
        assert_eq!(client.connection().server_info().unwrap().name, "gateway");

        let all = list_tool_names(&client).await;
        assert_eq!(
            (all.len(), &*all[0], &*all[1]),
            (1 + 9 + 10, "headers", "a_add")
        );
        for (tool, expected) in [
            ("a_meet", "Ada"),
            ("hello", "Ada"),
            ("b_tally", "1"),
            ("b_later", "9"),
        ] {
            assert_eq!(call_text(&client, tool).await, expected);
        }
        assert_eq!(
            expect_rpc_error(client.tools().call("a_tally", ()).await).message,
            "not here"
        );
        assert_eq!(
            expect_rpc_error(client.tools().call("a_refuse", ()).await).code,
            -32602
        );
        assert_eq!(
            expect_rpc_error(client.tools().call("b_refuse", ()).await).code,
            4711
        );

        let filter = SubscriptionFilter::new().with_tools_list_changed(true);
        let mut changes = client.connection().listen(filter).await.unwrap();
        for tool in ["a_change", "b_change"] {
            call_text(&client, tool).await;
            assert_eq!(
                with_timeout(changes.next()).await.unwrap().unwrap(),
                Change::Tools
            );
        }
        assert_eq!(call_text(&client, "b_headers").await, "[]");
    }
}

#[tokio::test(start_paused = true)]
async fn a_filtered_resource_can_be_neither_read_nor_subscribed_to() {
    let mount = Mount::from(Proxy::new(
        "a",
        create_stdio_source(SESSIONS, fixture::create_default_server),
    ))
    .filter(|item| item.name() == "change");
    let client = client_builder(STATELESS)
        .in_process(Server::new("gateway", "1").mount(mount))
        .await
        .unwrap();
    assert_eq!(
        expect_rpc_error(client.resources().read("note://1").await).code,
        -32602
    );
    let filter = SubscriptionFilter::new().with_tools_list_changed(true);
    let filter = filter.with_resource_subscriptions(vec!["note://1".to_owned()]);
    let mut changes = client.connection().listen(filter).await.unwrap();
    call_text(&client, "change").await;
    assert_eq!(
        with_timeout(changes.next()).await.unwrap().unwrap(),
        Change::Tools
    );
}

/// Reads one URI, and lists none.
struct Unlisted;

impl ResourceProvider for Unlisted {
    async fn list(&self, _: &Context, _: Option<&str>) -> Result<Page<Resource>, RpcError> {
        Ok(Page::new([]))
    }

    async fn get(&self, _: &Context, uri: &str) -> Result<Option<ResourceHandler>, RpcError> {
        let read = |_, request: Message| async move {
            assert_eq!(request.params().meta::<Value>("rs.mcp-sdk/unlisted"), None);
            Ok(Payload::new().with("contents", json!([{"uri": "ui://view", "text": "<p>"}])))
        };
        Ok((uri == "ui://view").then(|| ResourceHandler::raw(Resource::new(uri, "view"), read)))
    }
}

#[tokio::test(start_paused = true)]
async fn many_servers_are_one_and_each_request_finds_its_own() {
    let only = ToolFilter::default().only(["tally"]);
    let views = create_stdio_source(SESSIONS, || {
        Server::new("views", "1").resource_provider(Unlisted)
    });
    let many = Proxy::many([
        (
            "a",
            create_stdio_source(STATELESS, fixture::create_default_server).tools(only),
        ),
        (
            "b",
            create_stdio_source(SESSIONS, fixture::create_default_server),
        ),
        ("c", views),
    ]);
    let client = client_builder(STATELESS)
        .in_process(extend_startup_wait(many).into_server())
        .await
        .unwrap();
    assert!(
        client
            .connection()
            .instructions()
            .unwrap()
            .contains("b__:\nTest instructions.")
    );
    assert_eq!(list_tool_names(&client).await[..2], ["a__tally", "b__add"]);
    for (tool, expected) in [("a__tally", "1"), ("a__tally", "2"), ("b__tally", "1")] {
        assert_eq!(call_text(&client, tool).await, expected);
    }
    for tool in ["a__add", "tally", "d__tally"] {
        assert_eq!(
            expect_rpc_error(client.tools().call(tool, ()).await).code,
            -32602
        );
    }
    let reference = json!({"ref": {"type": "ref/prompt", "name": "b__greet"}, "argument": {"name": "loudly", "value": "f"}});
    let completed: Value = client
        .connection()
        .request("completion/complete", reference)
        .await
        .unwrap();
    assert_eq!(completed["completion"]["values"], json!(["false"]));
    for (uri, expected) in [("note://2", "note 2"), ("ui://view", "<p>")] {
        assert_eq!(
            json!(client.resources().read(uri).await.unwrap())["contents"][0]["text"],
            expected
        );
    }
    assert_eq!(
        expect_rpc_error(client.resources().read("ui://none").await).code,
        -32602
    );
    let echoed: Value = client
        .connection()
        .request("x.y/echo", json!({"n": 1}))
        .await
        .unwrap();
    assert_eq!(echoed["got"]["n"], 1);
}

#[tokio::test(start_paused = true)]
async fn a_dead_or_slow_server_delays_no_other_and_is_announced_when_it_comes() {
    for caller in [SESSIONS, STATELESS] {
        let dead = Source::new(|_| async { Err(CallError::Invalid("no such program".into())) });
        let slow = Source::new(|client| async {
            sleep(Duration::from_secs(60)).await;
            client
                .in_process(Server::new("slow", "1").tool(HeadersTool))
                .await
        });
        let good = create_stdio_source(caller, || Server::new("good", "1").tool(HeadersTool));
        let (many, started_at) = (
            Proxy::many([("dead", dead), ("good", good), ("slow", slow)]),
            Instant::now(),
        );
        let client = client_builder(caller)
            .in_process(many.into_server())
            .await
            .unwrap();
        let filter = SubscriptionFilter::new().with_tools_list_changed(true);
        let mut changes = client.connection().listen(filter).await.unwrap();
        assert_eq!(list_tool_names(&client).await, ["good__headers"]);
        assert_eq!(call_text(&client, "good__headers").await, "[]");
        assert!(
            expect_rpc_error(client.tools().call("dead__any", ()).await)
                .message
                .contains("no such program")
        );
        assert!(
            started_at.elapsed() < Duration::from_secs(6),
            "{:?}",
            started_at.elapsed()
        );

        assert_eq!(
            with_timeout(changes.next()).await.unwrap().unwrap(),
            Change::Tools
        );
        assert_eq!(
            list_tool_names(&client).await,
            ["good__headers", "slow__headers"]
        );
    }
}

#[tokio::test]
async fn a_configuration_gives_its_enabled_servers() {
    let url = serve_http(Server::new("s", "1").tool(HeadersTool)).await;
    let servers = json!({"on": {"url": url}, "off": {"url": url, "disabled": true}});
    let text = json!({"mcpServers": servers}).to_string();
    let config = Config::parse(&text, "mcp.json", &Environment::new(".")).unwrap();
    let proxy = extend_startup_wait(Proxy::from_config(&config));
    let client = Client::builder().in_process(proxy.into_server());
    assert_eq!(
        list_tool_names(&with_timeout(client).await.unwrap()).await,
        ["on__headers"]
    );
}
