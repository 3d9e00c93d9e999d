//! Lists: their pages, their cache hints, their changes, and what a hook makes of them.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::StreamExt;
use mcp_sdk::client::Change;
use mcp_sdk::server::{
    Hook, Item, Limits, Next, Outcome, PromptHandler, ResourceHandler, ServerHandle, ToolHandler,
};
use mcp_sdk::types::{
    CacheScope, CallToolResult, GetPromptResult, JsonObject, Prompt, PromptArgument, PromptMessage,
    ReadResourceResult, ResourceTemplate, RpcError, SubscriptionFilter, TextResourceContents, Tool,
};
use mcp_sdk::{CallError, Client, Context, Principal, Server, State, mcp_resource, mcp_tool};
use serde_json::{Value, json};

use crate::support::peers::connect_all_clients;

fn object(value: Value) -> JsonObject {
    serde_json::from_value(value).unwrap()
}

fn doubler(name: &str) -> ToolHandler {
    let input = object(
        json!({"type": "object", "properties": {"n": {"type": "integer", "maximum": 9}}, "required": ["n"]}),
    );
    let tool = Tool::new(name, input).with_output_schema(object(json!({"type": "integer"})));
    let double = |_, arguments: JsonObject| async move {
        Ok::<_, RpcError>(
            CallToolResult::new(Vec::new())
                .with_structured_content(json!(arguments["n"].as_i64().unwrap() * 2)),
        )
    };
    ToolHandler::new(tool, double).unwrap()
}

#[mcp_tool]
fn toggle(server: &ServerHandle) {
    if !server.remove_tool("double") {
        server.add_tool(doubler("double"));
    }
}

#[mcp_tool]
fn touch(server: &ServerHandle, uri: String) {
    server.resource_updated(uri);
}

#[mcp_tool(client_only)]
trait Added {
    fn double(&self, n: i64) -> i64;
}

#[tokio::test]
async fn one_api_announces_changes_to_every_revision() {
    for client in connect_all_clients(
        || Server::new("s", "1").tool(ToggleTool).tool(TouchTool),
        Client::builder,
    )
    .await
    {
        let filter = SubscriptionFilter::new()
            .with_tools_list_changed(true)
            .with_resource_subscriptions(vec!["a://1".to_owned()]);
        let mut changes = client.connection().listen(filter).await.unwrap();
        let added = AddedClient::from(client.clone());

        client.toggle().await.unwrap();
        assert!(matches!(changes.next().await, Some(Ok(Change::Tools))));
        assert_eq!(added.double(4).await.unwrap(), 8);
        assert!(
            added
                .double(10)
                .await
                .unwrap_err()
                .to_string()
                .contains('9')
        );

        client.touch("a://other".into()).await.unwrap();
        client.touch("a://1".into()).await.unwrap();
        let change = changes.next().await.unwrap().unwrap();
        assert!(format!("{change:?}").contains("a://1"), "{change:?}");

        client.toggle().await.unwrap();
        assert!(matches!(changes.next().await, Some(Ok(Change::Tools))));
        assert!(
            matches!(added.double(4).await, Err(CallError::Rpc(error)) if error.code == -32602)
        );
    }
}

#[tokio::test]
async fn prompts_and_templates_can_be_built_at_run_time() {
    let server = Server::new("s", "1");
    let handle = server.handle();
    let client = Client::in_process(server).await.unwrap();
    let prompt =
        Prompt::new("hi").with_arguments(vec![PromptArgument::new("who").with_required(true)]);
    let fill = |_, arguments: JsonObject| async move {
        Ok::<_, RpcError>(GetPromptResult::new(vec![PromptMessage::user(
            arguments["who"].to_string(),
        )]))
    };
    handle.add_prompt(
        PromptHandler::new(prompt, fill)
            .unwrap()
            .complete("who", |_| async { vec!["Ada".to_owned()] }),
    );
    let read = |cx: Context, variables: JsonObject| async move {
        Ok::<_, RpcError>(ReadResourceResult::new(vec![
            TextResourceContents::new(cx.name(), variables["id"].to_string()).into(),
        ]))
    };
    handle.add_resource(
        ResourceHandler::template(ResourceTemplate::new("n://{id}", "n"), read).unwrap(),
    );

    assert_eq!(
        client
            .prompts()
            .get("hi", json!({"who": "Ada"}))
            .await
            .unwrap()
            .messages
            .len(),
        1
    );
    assert!(
        client
            .prompts()
            .get("hi", json!({}))
            .await
            .unwrap_err()
            .to_string()
            .contains("who")
    );
    assert_eq!(
        client
            .prompts()
            .complete("hi", "who", "", &[])
            .await
            .unwrap()
            .completion
            .values,
        ["Ada"]
    );
    assert_eq!(
        json!(client.resources().read("n://7").await.unwrap().contents),
        json!([{"uri": "n://7", "text": "\"7\""}])
    );
    assert!(
        handle.remove_resource("n://{id}")
            && handle.remove_prompt("hi")
            && !handle.remove_prompt("hi")
    );
    assert!(client.resources().read("n://7").await.is_err());
    assert!(ResourceHandler::template(ResourceTemplate::new("n://{id", "n"), read).is_err());
}

#[tokio::test]
async fn a_list_that_was_read_shows_each_later_change() {
    let server = || Server::new("s", "1").tool(ToggleTool);
    for client in connect_all_clients(server, Client::builder).await {
        let before = client.tools().list().await.unwrap().len();
        client.toggle().await.unwrap();
        assert_ne!(client.tools().list().await.unwrap().len(), before);
        client.toggle().await.unwrap();
        assert_eq!(client.tools().list().await.unwrap().len(), before);
    }
}

#[tokio::test]
async fn a_cursor_keeps_its_place_while_the_list_changes() {
    let server = ["e", "a", "d", "c", "b"]
        .into_iter()
        .map(doubler)
        .fold(Server::new("s", "1"), Server::tool);
    let handle = server.handle();
    let client = Client::in_process(server.limits(Limits::default().page_size(2)))
        .await
        .unwrap();
    let names = |tools: Vec<Tool>| tools.into_iter().map(|tool| tool.name).collect::<String>();
    assert_eq!(names(client.tools().list().await.unwrap()), "abcde");
    let first = client.tools().page(None).await.unwrap();
    assert!(handle.remove_tool("a") && handle.remove_tool("b"));
    assert_eq!(
        names(
            client
                .tools()
                .page(first.next_cursor.as_deref())
                .await
                .unwrap()
                .tools
        ),
        "cd"
    );
    assert!(
        matches!(client.tools().page(Some("made up")).await, Err(CallError::Rpc(error)) if error.code == -32602)
    );
}

#[tokio::test]
async fn the_client_keeps_what_the_server_says_it_may() {
    #[mcp_resource(uri = "reads://", cache = "1h", public)]
    fn reads(count: &State<Mutex<u32>>) -> u32 {
        let mut count = count.lock().unwrap();
        *count += 1;
        *count
    }
    let server = Server::new("s", "1")
        .state(Mutex::new(0u32))
        .resource(ReadsResource)
        .list_cache(Duration::from_secs(60));
    let client = Client::in_process(server).await.unwrap();
    assert_eq!(
        (client.reads().await.unwrap(), client.reads().await.unwrap()),
        (1, 1)
    );
    assert_eq!(
        client
            .resources()
            .read("reads://")
            .await
            .unwrap()
            .cache_scope,
        Some(CacheScope::Public)
    );
    let page = client.resources().page(None).await.unwrap();
    assert_eq!(
        (page.ttl_ms, page.cache_scope),
        (Some(60_000), Some(CacheScope::Public))
    );
}

struct Policy(&'static str, Arc<Mutex<Vec<String>>>);

impl Hook for Policy {
    fn is_visible(&self, cx: &Context, item: Item<'_>) -> bool {
        item.name() != "secret" || cx.principal().is_some_and(|who| who.subject() == "root")
    }

    async fn call(&self, cx: &Context, next: Next<'_>) -> Outcome {
        let outcome = if cx.raw_arguments().contains('7') {
            next.refuse("no sevens")
        } else {
            next.run().await
        };
        self.1
            .lock()
            .unwrap()
            .push(format!("{} {} {}", self.0, cx.name(), outcome.is_error()));
        outcome
    }
}

#[tokio::test]
async fn hooks_audit_refuse_and_hide_on_every_transport() {
    let audit = Arc::new(Mutex::new(Vec::new()));
    let server = || {
        let server = Server::new("s", "1")
            .tool(doubler("double"))
            .tool(doubler("secret"));
        server
            .hook(Policy("outer", Arc::clone(&audit)))
            .hook(Policy("inner", Arc::clone(&audit)))
    };
    for client in connect_all_clients(server, Client::builder).await {
        let page = client.tools().page(None).await.unwrap();
        assert_eq!(page.tools.len(), 1);
        assert_ne!(page.cache_scope, Some(CacheScope::Public));
        let hidden = client
            .tools()
            .call("secret", json!({"n": 1}))
            .await
            .unwrap_err()
            .to_string();
        assert_eq!(
            hidden.replace("secret", "absent"),
            client
                .tools()
                .call("absent", ())
                .await
                .unwrap_err()
                .to_string()
        );

        let added = AddedClient::from(client);
        assert_eq!(added.double(1).await.unwrap(), 2);
        assert!(
            matches!(added.double(7).await, Err(CallError::Failed(failure)) if failure.text() == "no sevens")
        );
        assert_eq!(
            std::mem::take(&mut *audit.lock().unwrap()),
            [
                "inner double false",
                "outer double false",
                "outer double true"
            ]
        );
    }
    let root = Client::in_process(server().local_principal(Principal::new("root")))
        .await
        .unwrap();
    assert_eq!(root.tools().list().await.unwrap().len(), 2);
}
