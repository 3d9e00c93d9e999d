//! Functions that panic.

use futures::StreamExt;
use mcp_sdk::server::ToolHandler;
use mcp_sdk::types::{CallToolResult, Tool};
use mcp_sdk::{CallError, Client, Stream, mcp_tool};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use crate::support::http_peer::{EchoCall, server};
use crate::support::peers::connect_all_clients;

fn explode<T>() -> T {
    panic!("secret")
}

#[derive(JsonSchema)]
struct Unwritable;

impl Serialize for Unwritable {
    fn serialize<S: serde::Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
        explode()
    }
}

struct Fragile;

#[mcp_tool]
impl Fragile {
    #[mcp_tool]
    fn at_once(&self) -> u8 {
        explode()
    }

    #[mcp_tool]
    async fn later(&self) -> u8 {
        tokio::task::yield_now().await;
        std::panic::panic_any(7)
    }

    #[mcp_tool(blocking)]
    fn on_a_thread(&self) -> u8 {
        explode()
    }

    #[mcp_tool(task)]
    fn as_a_task(&self) -> u8 {
        explode()
    }

    #[mcp_tool]
    fn in_a_stream(&self) -> impl Stream<Item = u8> {
        futures::stream::iter(0..3).map(|n| if n < 2 { n } else { explode() })
    }

    #[mcp_tool]
    fn in_the_result(&self) -> Unwritable {
        Unwritable
    }

    #[mcp_prompt]
    fn in_a_prompt(&self) -> String {
        explode()
    }

    #[mcp_resource(uri = "fragile://a")]
    fn in_a_resource(&self) -> String {
        explode()
    }
}

#[tokio::test]
async fn a_panic_anywhere_is_an_error_without_its_text_and_the_server_goes_on() {
    let fragile = || {
        let tool = Tool::new(
            "before_its_future",
            json!({"type": "object"}).as_object().unwrap().clone(),
        );
        let handler = ToolHandler::new(tool, |_, _| {
            explode::<std::future::Ready<Result<CallToolResult, String>>>()
        });
        server().tools(Fragile).tool(handler.unwrap())
    };
    let check = |error: Option<CallError>| match error {
        Some(CallError::Rpc(error)) => {
            assert!(error.code == -32603 && !error.message.contains("secret"))
        }
        other => panic!("{other:?}"),
    };
    for client in connect_all_clients(fragile, Client::builder).await {
        for name in [
            "at_once",
            "later",
            "on_a_thread",
            "as_a_task",
            "in_a_stream",
            "in_the_result",
            "before_its_future",
        ] {
            check(client.tools().call(name, ()).await.err());
        }
        let typed = FragileClient::from(client.clone());
        check(typed.in_a_prompt().await.err());
        check(typed.in_a_resource().await.err());
        let mut items = typed.in_a_stream().await.unwrap();
        assert_eq!(items.next().await.unwrap().unwrap(), 0);
        assert_eq!(items.next().await.unwrap().unwrap(), 1);
        check(items.next().await.unwrap().err());
        assert_eq!(client.echo("a".to_owned()).await.unwrap(), "a");
    }
}
