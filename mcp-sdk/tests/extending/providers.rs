//! Lists that are computed for each request.

use mcp_sdk::message::{Message, Payload};
use mcp_sdk::server::{
    Hook, Item, Limits, Page, PromptHandler, PromptProvider, ResourceHandler, ResourceProvider,
    ToolHandler, ToolProvider,
};
use mcp_sdk::types::{
    JsonObject, Prompt, ReadResourceResult, Resource, ResourceContents, ResourceTemplate, RpcError,
    TextResourceContents, Tool,
};
use mcp_sdk::{Context, Server};
use serde_json::{Value, json};

use crate::fixture::AddTool;
use crate::support::http_peer::{self, Peer, Post};

fn tool(name: &str) -> Tool {
    Tool::new(
        name,
        JsonObject::from_iter([("type".into(), "object".into())]),
    )
}

/// Two to a page. The header `x-tenant: none` has none.
pub(crate) struct Names(pub(crate) &'static [&'static str]);

impl Names {
    fn of(&self, cx: &Context) -> &[&str] {
        if cx.headers().contains_key("x-tenant") {
            &[]
        } else {
            self.0
        }
    }
}

impl ToolProvider for Names {
    async fn list(&self, cx: &Context, cursor: Option<&str>) -> Result<Page<Tool>, RpcError> {
        tokio::task::yield_now().await;
        let (names, start) = (self.of(cx), cursor.map_or(0, |it| it.len()));
        let page = Page::new(names.iter().skip(start).take(2).map(|name| tool(name)));
        Ok(page.next_cursor((start + 2 < names.len()).then(|| " ".repeat(start + 2))))
    }

    async fn get(&self, cx: &Context, name: &str) -> Result<Option<ToolHandler>, RpcError> {
        tokio::task::yield_now().await;
        match name {
            "broken" => Err(RpcError::internal("the database is away")),
            "panics" => panic!("on purpose"),
            _ => Ok(self.of(cx).contains(&name).then(|| AddTool.into())),
        }
    }
}

/// The names on each page of `tools/list`.
pub(crate) async fn pages(peer: &Peer) -> Vec<String> {
    let (mut pages, mut params) = (Vec::new(), json!({}));
    loop {
        let result = peer
            .send(Post::request("tools/list", params))
            .await
            .result();
        let names = result["tools"].as_array().unwrap().iter();
        pages.push(Vec::from_iter(names.map(|it| it["name"].as_str().unwrap())).join(" "));
        match &result["nextCursor"] {
            Value::Null => return pages,
            cursor => params = json!({"cursor": cursor}),
        }
    }
}

#[tokio::test]
async fn a_page_goes_on_through_the_sources_and_has_each_name_once() {
    let server = || {
        let server = http_peer::server().tool_provider(Names(&["echo", "a"]));
        server
            .tool_provider(Names(&["a", "b", "c"]))
            .tool_provider(Names(&["d"]))
    };
    assert_eq!(pages(&Peer::new(server())).await, ["echo a b", "c d"]);
    let peer = Peer::new(server().limits(Limits::default().page_size(1)));
    assert_eq!(pages(&peer).await, ["echo", "a", "a b", "c", "d"]);
    let forged = Post::request("tools/list", json!({"cursor": "aW4gOQ"}));
    peer.send(forged)
        .await
        .assert_error(200, -32602, "invalid `cursor`");
}

#[tokio::test]
async fn a_provider_serves_what_it_lists_to_that_caller_alone() {
    let limits = Limits::default().concurrent_calls(1);
    let peer = Peer::new(
        Server::new("s", "1")
            .tool_provider(Names(&["sum"]))
            .limits(limits),
    );
    let (list, call) = (
        Post::request("tools/list", json!({})),
        Post::call("sum", json!({"a": 1, "b": 2})),
    );
    assert_eq!(
        peer.send(list.clone()).await.result()["cacheScope"],
        "private"
    );
    assert_eq!(peer.send(call.clone()).await.text(), "3");
    assert_eq!(
        peer.send(list.header("x-tenant", "none")).await.result()["tools"],
        json!([])
    );
    peer.send(call.header("x-tenant", "none"))
        .await
        .assert_error(200, -32602, "no tool \"sum\"");
    peer.send(Post::call("sum", json!({"a": 1})))
        .await
        .assert_tool_error("invalid arguments");
    peer.send(Post::call("broken", json!({})))
        .await
        .assert_error(200, -32603, "database is away");
    peer.send(Post::call("panics", json!({})))
        .await
        .assert_error(200, -32603, "failed unexpectedly");
    peer.send(Post::request("prompts/list", json!({})))
        .await
        .assert_error(404, -32601, "no method");
}

struct Remote;

async fn echo(_: Context, request: Message) -> Result<Payload, RpcError> {
    let result = Payload::new().with("method", request.method());
    Ok(result.with("got", request.params().decode::<Value>().unwrap()))
}

impl ToolProvider for Remote {
    async fn list(&self, _: &Context, _: Option<&str>) -> Result<Page<Tool>, RpcError> {
        let entry = |name| Payload::encode(&tool(name)).unwrap().with("odd", 1);
        Ok(Page::raw([entry("open"), entry("secret")]))
    }

    async fn get(&self, _: &Context, name: &str) -> Result<Option<ToolHandler>, RpcError> {
        Ok(ToolHandler::raw(tool(name), echo).ok())
    }
}

impl PromptProvider for Remote {
    async fn list(&self, _: &Context, _: Option<&str>) -> Result<Page<Prompt>, RpcError> {
        Ok(Page::new([Prompt::new("p")]))
    }

    async fn get(&self, _: &Context, name: &str) -> Result<Option<PromptHandler>, RpcError> {
        Ok(Some(PromptHandler::raw(Prompt::new(name), echo)))
    }
}

impl ResourceProvider for Remote {
    async fn list(&self, _: &Context, _: Option<&str>) -> Result<Page<Resource>, RpcError> {
        Ok(Page::new([]))
    }

    async fn get(&self, _: &Context, _: &str) -> Result<Option<ResourceHandler>, RpcError> {
        let template = ResourceTemplate::new("row://{id}", "row");
        let handler = ResourceHandler::template(template, |cx, variables| async move {
            let text = TextResourceContents::new(cx.name(), variables["id"].as_str().unwrap());
            Ok::<_, RpcError>(ReadResourceResult::new(vec![ResourceContents::Text(text)]))
        });
        Ok(handler.ok())
    }
}

pub(crate) fn remote() -> Server {
    Server::new("remote", "1")
        .tool_provider(Remote)
        .prompt_provider(Remote)
        .resource_provider(Remote)
}

#[tokio::test]
async fn raw_entries_and_raw_handlers_lose_nothing_and_hooks_still_hide_them() {
    struct NoSecrets;
    impl Hook for NoSecrets {
        fn is_visible(&self, _: &Context, item: Item<'_>) -> bool {
            item.name() != "secret"
        }
    }
    let peer = Peer::new(remote().hook(NoSecrets));
    let listed = peer
        .send(Post::request("tools/list", json!({})))
        .await
        .result();
    assert_eq!(
        listed["tools"],
        json!([{"name": "open", "inputSchema": {"type": "object"}, "odd": 1}])
    );
    let call = Post::call("open", json!("any")).set(&["params", "requestState"], json!("theirs"));
    assert_eq!(
        peer.send(call.clone()).await.result()["got"],
        call.json()["params"]
    );
    peer.send(Post::call("secret", json!({})))
        .await
        .assert_error(200, -32602, "no tool");
    let complete =
        json!({"ref": {"type": "ref/prompt", "name": "p"}, "argument": {"name": "a", "value": ""}});
    let completed = peer
        .send(Post::request("completion/complete", complete))
        .await
        .result();
    assert_eq!(completed["method"], "completion/complete");
}

#[tokio::test]
async fn a_resource_can_be_read_without_being_listed_but_only_at_a_uri_that_fits() {
    let peer = Peer::new(remote());
    let read = async |uri| {
        peer.send(Post::request("resources/read", json!({"uri": uri})).header("mcp-name", uri))
            .await
    };
    assert_eq!(
        peer.send(Post::request("resources/list", json!({})))
            .await
            .result()["resources"],
        json!([])
    );
    assert_eq!(read("row://5").await.result()["contents"][0]["text"], "5");
    read("other://5")
        .await
        .assert_error(200, -32602, "no resource");
}
