//! Resources and Apps views in a many-server proxy.

use futures_util::StreamExt;
use mcp_host::{Proxy, Source};
use mcp_sdk::client::Change;
use mcp_sdk::message::{Message, Payload};
use mcp_sdk::server::{Forward, Middleware};
use mcp_sdk::types::{RpcError, SubscriptionFilter};
use mcp_sdk::{Client, Context, Server};
use serde_json::{Value, json};
use test_support::with_timeout;

use super::scripted::{
    create_scripted_source, format_notification, format_result, format_text, send_lines,
};
use super::{SESSIONS, STATELESS, call_text, client_builder, expect_rpc_error};

/// Lists `db://schema` and a template, has only its own `page`, and does not list its view.
fn create_source(name: &'static str, page: u32) -> Source {
    create_scripted_source(SESSIONS, move |request| {
        let (params, page_uri) = (&request["params"], format!("notes://page/{page}"));
        let tool = |name: &str, ui: Value| json!({"name": name, "inputSchema": {"type": "object"}, "_meta": {"ui": ui}});
        let result = match (request["method"].as_str()?, params["name"].as_str()) {
            ("resources/list", _) => json!({"resources": [
                {"uri": "db://schema", "name": "schema"}, {"uri": format!("only://{name}"), "name": "own"},
            ]}),
            ("resources/templates/list", _) => {
                json!({"resourceTemplates": [{"uriTemplate": "notes://page/{id}", "name": "page"}]})
            }
            ("tools/list", _) => json!({"tools": [
                tool("show", json!({"resourceUri": "ui://view"})), tool("link", json!({})), tool("update", json!({})),
                tool("refresh", json!({"visibility": ["app"]})), tool(&format!("only_{name}"), json!({})),
                tool("model_only", json!({"visibility": ["model"]})),
            ]}),
            ("resources/read", _)
                if params["uri"].as_str()?.starts_with("notes:") && params["uri"] != *page_uri =>
            {
                let error = json!({"code": -32002, "message": "not found"});
                return send_lines([
                    json!({"jsonrpc": "2.0", "id": request["id"], "error": error}).to_string(),
                ]);
            }
            ("resources/read", _) => json!({"contents": [{"uri": params["uri"], "text": name}]}),
            ("completion/complete", _) => {
                json!({"completion": {"values": [name, params["ref"]["uri"]]}})
            }
            ("tools/call", Some("link")) => json!({"content": [
                {"type": "resource_link", "name": "schema", "uri": "db://schema"},
                {"type": "resource", "resource": {"uri": page_uri, "text": name}},
            ]}),
            ("tools/call", Some("update")) => {
                let update = format_notification(
                    "notifications/resources/updated",
                    json!({"uri": "db://schema"}),
                );
                return send_lines([update, format_text(request, name)]);
            }
            ("tools/call", _) => return send_lines([format_text(request, name)]),
            _ => return None,
        };
        send_lines([format_result(request, &result.to_string())])
    })
}

fn create_gateway() -> Proxy {
    Proxy::many([("a", create_source("a", 1)), ("b", create_source("b", 7))])
}

async fn assert_read(client: &Client, uri: &str, expected_server: &str) {
    let result = with_timeout(client.resources().read(uri)).await;
    let result = json!(result.unwrap_or_else(|error| panic!("{uri}: {error}")));
    assert_eq!(
        result["contents"],
        json!([{"uri": uri, "text": expected_server}])
    );
}

#[tokio::test(start_paused = true)]
async fn equal_uris_and_overlapping_templates_reach_their_own_server() {
    for (version, is_mounted) in [
        (SESSIONS, false),
        (STATELESS, false),
        (SESSIONS, true),
        (STATELESS, true),
    ] {
        let server = match is_mounted {
            true => Server::new("gateway", "1").mount(create_gateway()),
            false => create_gateway().into_server(),
        };
        let client = client_builder(version).in_process(server).await.unwrap();
        let resources = client.resources().list().await.unwrap();
        let uris = Vec::from_iter(resources.iter().map(|resource| resource.uri.as_str()));
        assert_eq!(
            uris,
            ["db://schema", "only://a", "db://b__/schema", "only://b"]
        );
        for (uri, server) in uris.into_iter().zip(["a", "a", "b", "b"]) {
            assert_read(&client, uri, server).await;
        }
        let templates = client.resources().templates().await.unwrap();
        assert_eq!(templates[1].uri_template, "notes://b__/page/{id}");
        for (uri, server) in [
            ("notes://page/1", "a"),
            ("notes://page/7", "b"),
            ("notes://b__/page/7", "b"),
        ] {
            assert_read(&client, uri, server).await;
        }
        for uri in ["notes://page/9", "notes://b__/page/1"] {
            assert_eq!(
                expect_rpc_error(client.resources().read(uri).await).message,
                "not found"
            );
        }
        let params = json!({"ref": {"type": "ref/resource", "uri": "notes://b__/page/{id}"}, "argument": {"name": "id", "value": ""}});
        let completed: Value = client
            .connection()
            .request("completion/complete", params)
            .await
            .unwrap();
        assert_eq!(
            completed["completion"]["values"],
            json!(["b", "notes://page/{id}"])
        );

        for server in ["a", "b"] {
            let result = json!(
                client
                    .tools()
                    .call(format!("{server}__link"), ())
                    .await
                    .unwrap()
            );
            for uri in [
                &result["content"][0]["uri"],
                &result["content"][1]["resource"]["uri"],
            ] {
                assert_read(&client, uri.as_str().unwrap(), server).await;
            }
        }

        let filter = SubscriptionFilter::new()
            .with_resource_subscriptions(vec!["db://schema".into(), "db://b__/schema".into()]);
        let mut changes = client.connection().listen(filter).await.unwrap();
        for (tool, expected) in [
            ("b__update", "db://b__/schema"),
            ("a__update", "db://schema"),
        ] {
            call_text(&client, tool).await;
            assert_eq!(
                with_timeout(changes.next()).await.unwrap().unwrap(),
                Change::Resource(expected.into())
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_view_and_its_tool_calls_reach_its_own_server() {
    for version in [SESSIONS, STATELESS] {
        let client = client_builder(version)
            .in_process(create_gateway().into_server())
            .await
            .unwrap();
        assert_eq!(call_text(&client, "only_a").await, "a");
        let message = expect_rpc_error(client.tools().call("refresh", ()).await).message;
        assert!(message.contains("a__refresh, b__refresh"), "{message}");

        let tools = client.tools().list().await.unwrap();
        let tool = json!(tools.iter().find(|tool| tool.name == "b__show"));
        assert_eq!(tool["_meta"]["ui"]["resourceUri"], "ui://b__/view");
        assert_read(&client, "ui://b__/view", "b").await;
        assert_eq!(call_text(&client, "refresh").await, "b");
        assert_eq!(
            expect_rpc_error(client.tools().call("model_only", ()).await).code,
            -32602
        );
        assert_read(&client, "ui://view", "a").await;
    }
}

struct DenyList;

impl Middleware for DenyList {
    async fn request(
        &self,
        _: &Context,
        request: Message,
        next: Forward<'_>,
    ) -> Result<Payload, RpcError> {
        let params = request.params();
        match params
            .get::<String>("uri")
            .or(params.get("name"))
            .as_deref()
        {
            Some("only://b" | "a__only_a") => Err(RpcError::invalid_request("denied")),
            _ => next.run(request).await,
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_second_name_bypasses_no_middleware() {
    for server in [
        create_gateway().into_server(),
        Server::new("gateway", "1").mount(create_gateway()),
    ] {
        let client = client_builder(STATELESS)
            .in_process(server.middleware(DenyList))
            .await
            .unwrap();
        assert_read(&client, "only://a", "a").await;
        expect_rpc_error(client.resources().read("only://b__/b").await);
        expect_rpc_error(client.tools().call("only_a", ()).await);
    }
}
