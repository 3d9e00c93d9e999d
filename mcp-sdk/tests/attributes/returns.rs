//! What a tool can return, and what its client then gets.

use std::convert::Infallible;
use std::fmt;

use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};
use mcp_sdk::types::{
    AudioContent, CallToolResult, ContentBlock, ImageContent, ProtocolVersion, RpcError,
};
use mcp_sdk::{CallError, Client, Server, Streaming, ToolError, mcp_tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::peers::{connect_all_clients, version};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Row {
    result: u32,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct TooBig(u32);

impl fmt::Display for TooBig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is too big", self.0)
    }
}

impl ToolError for TooBig {}

type Checked<T> = Result<T, TooBig>;
type Numbers = BoxStream<'static, u32>;

fn check(n: u32) -> Checked<u32> {
    if n < 3 { Ok(n) } else { Err(TooBig(n)) }
}

#[derive(Serialize, JsonSchema)]
struct WriteOnly;

#[derive(Deserialize, JsonSchema)]
struct ReadOnly {}

struct Shapes {
    words: Vec<String>,
}

#[mcp_tool]
impl Shapes {
    #[mcp_tool]
    fn value(n: u32) -> u32 {
        n
    }

    #[mcp_tool]
    async fn result(&self, n: u32) -> Checked<u32> {
        check(n)
    }

    #[mcp_tool]
    fn values(n: u32) -> impl Stream<Item = u32> {
        stream::iter(0..n)
    }

    #[mcp_tool]
    fn results(n: u32) -> impl Stream<Item = Checked<u32>> {
        stream::iter(0..n).map(check)
    }

    #[mcp_tool]
    async fn result_of_values(n: u32) -> Checked<Numbers> {
        Ok(stream::iter(0..check(n)?).boxed())
    }

    #[mcp_tool]
    async fn result_of_results(n: u32) -> Result<impl Stream<Item = Checked<u32>>, String> {
        if n == 0 {
            Err("ask for some".to_owned())
        } else {
            Ok(stream::iter(0..n).map(check))
        }
    }

    #[mcp_tool]
    fn borrowed(&self) -> impl Stream<Item = String> + '_ {
        stream::iter(self.words.iter().cloned())
    }

    #[mcp_tool]
    fn word(&self, index: usize) -> Result<&str, &'static str> {
        self.words
            .get(index)
            .map(String::as_str)
            .ok_or("no such word")
    }

    #[mcp_tool]
    fn future(n: u32) -> impl Future<Output = Option<u32>> {
        std::future::ready(n.checked_sub(1))
    }

    #[mcp_tool]
    fn nothing() {}

    #[mcp_tool]
    fn row() -> Row {
        Row { result: 1 }
    }

    #[mcp_tool]
    fn rows() -> Vec<Row> {
        vec![Row { result: 1 }]
    }

    #[mcp_tool]
    fn any(value: Value) -> Value {
        value
    }

    #[mcp_tool]
    fn image() -> ImageContent {
        ImageContent::new("AAAA", "image/png")
    }

    #[mcp_tool]
    fn sound() -> Vec<ContentBlock> {
        vec![AudioContent::new("AAAA", "audio/wav").into()]
    }

    #[mcp_tool]
    fn raw() -> CallToolResult {
        CallToolResult::new(vec![ContentBlock::text("raw")])
            .with_structured_content(json!({"a": 1}))
    }

    #[mcp_tool]
    fn protocol_error() -> Result<u32, RpcError> {
        Err(RpcError::new(7, "seven"))
    }

    #[mcp_tool]
    fn boxed_error() -> Result<u32, Box<dyn std::error::Error>> {
        Ok("x".parse()?)
    }

    #[mcp_tool]
    fn server_only(_input: ReadOnly) -> WriteOnly {
        WriteOnly
    }
}

fn create_server() -> Server {
    Server::new("shapes", "1").tools(Shapes {
        words: vec!["a".into(), "b\n\u{2028}\"".into()],
    })
}

async fn connect_clients() -> Vec<ShapesClient> {
    connect_all_clients(create_server, Client::builder)
        .await
        .into_iter()
        .map(ShapesClient::from)
        .collect()
}

#[tokio::test]
async fn all_six_shapes_reach_the_client_as_their_own_types() {
    for shapes in connect_clients().await {
        assert_eq!(shapes.value(7).await.unwrap(), 7);
        assert_eq!(shapes.result(2).await.unwrap(), 2);
        assert!(matches!(
            shapes.result(9).await,
            Err(CallError::Tool(TooBig(9)))
        ));

        let values: Streaming<u32, Infallible> = shapes.values(3).await.unwrap();
        assert_eq!(values.try_collect::<Vec<_>>().await.unwrap(), [0, 1, 2]);
        assert_eq!(shapes.values(0).await.unwrap().count().await, 0);

        let results: Vec<_> = shapes.results(9).await.unwrap().collect().await;
        assert!(
            matches!(
                results[..],
                [Ok(0), Ok(1), Ok(2), Err(CallError::Tool(TooBig(3)))]
            ),
            "{results:?}"
        );

        assert_eq!(
            shapes
                .result_of_values(2)
                .await
                .unwrap()
                .try_collect::<Vec<_>>()
                .await
                .unwrap(),
            [0, 1]
        );
        assert!(matches!(
            shapes.result_of_values(5).await,
            Err(CallError::Tool(TooBig(5)))
        ));

        assert!(
            matches!(shapes.result_of_results(0).await, Err(CallError::Failed(failure)) if failure.text() == "ask for some")
        );
        let last = shapes
            .result_of_results(5)
            .await
            .unwrap()
            .collect::<Vec<_>>()
            .await
            .pop();
        assert!(matches!(last, Some(Err(CallError::Tool(TooBig(3))))));
    }
}

#[tokio::test]
async fn results_may_borrow_from_self() {
    for shapes in connect_clients().await {
        assert_eq!(
            shapes
                .borrowed()
                .await
                .unwrap()
                .try_collect::<Vec<_>>()
                .await
                .unwrap(),
            ["a", "b\n\u{2028}\""]
        );
        assert_eq!(shapes.word(1).await.unwrap(), "b\n\u{2028}\"");
        assert!(
            shapes
                .word(2)
                .await
                .unwrap_err()
                .to_string()
                .contains("no such word")
        );
    }
}

#[tokio::test]
async fn wrapping_for_older_revisions_is_undone_exactly_once() {
    for shapes in connect_clients().await {
        assert_eq!(shapes.row().await.unwrap(), Row { result: 1 });
        assert_eq!(shapes.rows().await.unwrap(), [Row { result: 1 }]);
        assert_eq!(shapes.future(0).await.unwrap(), None);
        assert_eq!(shapes.future(1).await.unwrap(), Some(0));
        for value in [json!({"result": 1}), json!([1]), json!("text")] {
            assert_eq!(shapes.any(value.clone()).await.unwrap(), value);
        }
    }
}

#[tokio::test]
async fn content_is_passed_through_or_downgraded() {
    for shapes in connect_clients().await {
        shapes.nothing().await.unwrap();
        assert_eq!(shapes.image().await.unwrap().mime_type, "image/png");
        assert_eq!(shapes.raw().await.unwrap().text(), "raw");
        let is_audio = matches!(shapes.sound().await.unwrap()[..], [ContentBlock::Audio(_)]);
        assert_eq!(
            is_audio,
            version(shapes.as_ref()) > ProtocolVersion::V2024_11_05
        );
    }
}

#[tokio::test]
async fn an_rpc_error_is_a_protocol_error_and_any_other_is_for_the_model() {
    for shapes in connect_clients().await {
        assert!(
            matches!(shapes.protocol_error().await, Err(CallError::Rpc(error)) if error.code == 7)
        );
        assert!(
            matches!(shapes.boxed_error().await, Err(CallError::Failed(failure)) if failure.text().contains("invalid digit"))
        );
    }
}

#[tokio::test]
async fn schema_and_value_are_wrapped_together() {
    for client in connect_all_clients(create_server, Client::builder).await {
        let tools = client.tools().list().await.unwrap();
        let schema = |name: &str| {
            json!(
                tools
                    .iter()
                    .find(|tool| tool.name == name)
                    .unwrap()
                    .output_schema
            )
        };
        let result = client
            .tools()
            .call("values", json!({"n": 2}))
            .await
            .unwrap();
        assert_eq!(result.text(), "[0,1]");
        assert_eq!(schema("word"), Value::Null);
        match version(&client).as_str() {
            "2026-07-28" => assert_eq!(
                (&schema("values")["type"], result.structured_content),
                (&json!("array"), Some(json!([0, 1])))
            ),
            "2025-11-25" | "2025-06-18" => {
                assert_eq!(schema("values")["properties"]["result"]["type"], "array");
                assert_eq!(result.structured_content, Some(json!({"result": [0, 1]})));
                assert_eq!(schema("row")["properties"]["result"]["type"], "integer");
            }
            _ => assert_eq!(
                (schema("values"), result.structured_content),
                (Value::Null, None)
            ),
        }
        assert_eq!(
            client
                .tools()
                .call("server_only", json!({"_input": {}}))
                .await
                .unwrap()
                .text(),
            "null"
        );
    }
}
