//! `#[mcp_tool(with = ..)]`, and the resources that a tool brings.

use mcp_sdk::server::{ResourceHandler, ToolDecorator, ToolHandler};
use mcp_sdk::types::{ReadResourceResult, Resource};
use mcp_sdk::{Client, Server, mcp_tool};
use serde_json::json;

/// Brings the resource `doc://manual` under this name.
struct Manual(&'static str);

impl ToolDecorator for Manual {
    fn decorate(&self, tool: ToolHandler) -> ToolHandler {
        let read = |_| async { Ok::<_, String>(ReadResourceResult::new(Vec::new())) };
        let resource = ResourceHandler::new(Resource::new("doc://manual", self.0), read);
        tool.meta("x.y/manual", self.0).resource(resource.unwrap())
    }
}

struct Count;

impl ToolDecorator for Count {
    fn decorate(&self, tool: ToolHandler) -> ToolHandler {
        let before = tool.definition().meta.as_ref().map_or(0, |meta| meta.len());
        tool.meta("x.y/before", before)
    }
}

#[mcp_tool(meta = { "x.y/own": true }, with = [Manual("a"), Count])]
fn first() {}

#[mcp_tool(with = Manual("a"))]
fn second() {}

#[mcp_tool(with = Manual("b"))]
fn third() {}

#[tokio::test]
async fn decorators_apply_in_order_and_tools_share_the_resource_that_they_bring() {
    let server = Server::new("s", "1").tool(FirstTool).tool(SecondTool);
    let client = Client::in_process(server).await.unwrap();
    assert_eq!(
        json!(client.tools().list().await.unwrap()[0].meta),
        json!({ "x.y/own": true, "x.y/manual": "a", "x.y/before": 2 })
    );
    assert_eq!(client.resources().list().await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_tool_that_is_added_later_brings_its_resource_too() {
    let server = Server::new("s", "1");
    let handle = server.handle();
    let client = Client::in_process(server).await.unwrap();
    handle.add_tool(SecondTool);
    client.resources().read("doc://manual").await.unwrap();
}

#[test]
#[should_panic(expected = "`doc://manual` is registered twice")]
fn two_resources_with_one_uri_are_refused() {
    drop(Server::new("s", "1").tool(FirstTool).tool(ThirdTool));
}
