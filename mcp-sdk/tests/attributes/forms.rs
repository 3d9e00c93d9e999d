//! Where the attributes go, and their options.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, mpsc};

use futures::{Stream, TryStreamExt, stream};
use mcp_sdk::server::Completion;
use mcp_sdk::types::PromptMessage;
use mcp_sdk::{CallError, Client, Context, Server, State, mcp_prompt, mcp_resource, mcp_tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::support::peers::connect_all_clients;

/// Finds things.
///
/// At length.
#[mcp_tool(name = "find.things", title = "Find", read_only, destructive = false, icons = ["https://example.com/i.png"], meta = { "com.example/cost": 2 })]
async fn find(
    /// What to look for.
    #[schemars(length(min = 1))]
    query: String,
    #[mcp(default = 10, rename = "pageSize")]
    #[schemars(range(max = 50))]
    page_size: u8,
    #[mcp(default = "any")] r#type: String,
    #[mcp(header = "Region")] region: Option<String>,
) -> String {
    format!("{query} {page_size} {type} {region:?}")
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Point {
    x: i32,
    y: i32,
}

#[mcp_tool]
fn sum(#[mcp(flatten)] Point { x, y }: Point) -> i32 {
    x + y
}

/// Its parameters have the names of the expansion's own locals.
#[mcp_tool(method = "call_tools")]
fn tools(cx: u32, arguments: u32, mut this: u32, counter: &State<AtomicU32>) -> u32 {
    this += counter.fetch_add(1, Ordering::Relaxed);
    cx + arguments + this
}

mod renamed {
    pub(super) use mcp_sdk as sdk;

    #[sdk::mcp_tool(crate = sdk)]
    pub(super) fn double(n: u8) -> u16 {
        u16::from(n) * 2
    }
}

macro_rules! constant {
    ($name:ident, $type:ty, $context:ty) => {
        #[mcp_tool]
        fn $name(_cx: $context, value: $type) -> $type {
            value
        }
    };
}

constant!(same, Option<u8>, &Context);

#[tokio::test]
async fn options_and_doc_comments_become_the_definition() {
    let client = Client::in_process(Server::new("s", "1").tool(FindTool))
        .await
        .unwrap();
    let expected = json!([{
        "name": "find.things",
        "title": "Find",
        "description": "Finds things.\n\nAt length.",
        "icons": [{"src": "https://example.com/i.png"}],
        "_meta": {"com.example/cost": 2},
        "annotations": {"readOnlyHint": true, "destructiveHint": false},
        "inputSchema": {
            "type": "object",
            "properties": {
                "query": {"type": "string", "description": "What to look for.", "minLength": 1},
                "pageSize": {"type": "integer", "default": 10, "minimum": 0, "maximum": 50},
                "type": {"type": "string", "default": "any"},
                "region": {"type": "string", "x-mcp-header": "Region"},
            },
            "required": ["query"],
    "additionalProperties": false,
        },
    }]);
    assert_eq!(json!(client.tools().list().await.unwrap()), expected);
}

#[tokio::test]
async fn parameters_take_defaults_and_are_checked_before_the_function_runs() {
    for client in
        connect_all_clients(|| Server::new("s", "1").tool(FindTool), Client::builder).await
    {
        assert_eq!(
            client
                .find("a".into(), 5, "b".into(), Some(" 世界".into()))
                .await
                .unwrap(),
            "a 5 b Some(\" 世界\")"
        );
        assert_eq!(
            client
                .tools()
                .call("find.things", json!({"query": "a"}))
                .await
                .unwrap()
                .text(),
            "a 10 any None"
        );
        let refusal = client
            .find("a".into(), 51, "b".into(), None)
            .await
            .unwrap_err();
        assert!(refusal.to_string().contains("pageSize"), "{refusal}");
        let is_for_the_model = crate::support::peers::version(&client).as_str() >= "2025-11-25";
        assert_eq!(matches!(refusal, CallError::Failed(_)), is_for_the_model);
    }
}

#[tokio::test]
async fn free_functions_stay_callable_in_all_their_forms() {
    use renamed::DoubleCall;
    let server = Server::new("s", "1")
        .state(AtomicU32::new(100))
        .tool(SumTool)
        .tool(ToolsTool)
        .tool(renamed::DoubleTool)
        .tool(SameTool);
    let client = Client::in_process(server).await.unwrap();
    assert_eq!(client.sum(Point { x: 1, y: 2 }).await.unwrap(), 3);
    assert_eq!(
        client
            .tools()
            .call("sum", json!({"x": 1, "y": 2}))
            .await
            .unwrap()
            .text(),
        "3"
    );
    assert_eq!(client.call_tools(1, 2, 3).await.unwrap(), 106);
    assert_eq!(client.double(200).await.unwrap(), 400);
    assert_eq!(client.same(None).await.unwrap(), None);
    assert_eq!(tools(1, 2, 3, &State::new(AtomicU32::new(0))), 6);
    assert_eq!(same(&Context::detached(), Some(1)), Some(1));
}

#[tokio::test]
async fn a_blocking_function_leaves_the_runtime_free() {
    #[mcp_tool(blocking)]
    fn wait(gate: &State<Mutex<mpsc::Receiver<u8>>>) -> u8 {
        gate.lock().unwrap().recv().unwrap()
    }
    let (open, gate) = mpsc::channel::<u8>();
    let client = Client::in_process(
        Server::new("s", "1")
            .state(Mutex::new(gate))
            .tool(WaitTool)
            .tool(SumTool),
    )
    .await
    .unwrap();
    let other = async {
        open.send(client.sum(Point { x: 1, y: 2 }).await.unwrap() as u8)
            .unwrap()
    };
    assert_eq!(
        tokio::join!(client.wait().into_future(), other).0.unwrap(),
        3
    );
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Tone {
    Formal,
    Friendly,
    Terse,
}

async fn names(request: Completion) -> Vec<String> {
    (0..150)
        .map(|n| {
            format!(
                "{}{}{n}",
                request.argument("tone").unwrap_or_default(),
                request.value()
            )
        })
        .collect()
}

#[mcp_tool]
trait Library {
    /// Counts the books.
    async fn count(&self, cx: &Context) -> usize;

    #[mcp_tool(read_only)]
    fn titles(&self, prefix: String) -> impl Stream<Item = String>;

    async fn checked_titles(&self) -> Result<impl Stream<Item = String>, String>;

    #[mcp_tool]
    async fn is_empty(&self, cx: &Context) -> bool {
        self.count(cx).await == 0
    }

    fn not_a_tool(&self) -> u8 {
        0
    }

    #[mcp_resource("books://{index}{?upper}")]
    fn book(&self, index: usize, upper: Option<bool>) -> Option<String>;

    #[mcp_prompt]
    fn recommend(
        &self,
        tone: Tone,
        #[mcp(complete = names)] reader: String,
        most: Option<u8>,
    ) -> Vec<PromptMessage> {
        vec![PromptMessage::user(format!("{tone:?} {reader} {most:?}"))]
    }

    #[cfg(any())]
    fn absent(&self, missing: NoSuchType);
}

struct Shelf(Vec<&'static str>);

impl Library for Shelf {
    async fn count(&self, _: &Context) -> usize {
        self.0.len()
    }

    fn titles(&self, prefix: String) -> impl Stream<Item = String> {
        stream::iter(
            self.0
                .iter()
                .filter(move |title| title.starts_with(&prefix))
                .map(|title| title.to_string()),
        )
    }

    async fn checked_titles(&self) -> Result<impl Stream<Item = String>, String> {
        Ok(self.titles(String::new()))
    }

    fn book(&self, index: usize, upper: Option<bool>) -> Option<String> {
        self.0.get(index).map(|title| {
            if upper == Some(true) {
                title.to_uppercase()
            } else {
                title.to_string()
            }
        })
    }
}

fn library() -> Server {
    Server::new("s", "1").tools(LibraryServer(Shelf(vec!["Emma", "Ulysses"])))
}

#[tokio::test]
async fn a_trait_serves_its_required_and_its_marked_methods() {
    for client in connect_all_clients(library, Client::builder).await {
        let names: Vec<_> = client
            .tools()
            .list()
            .await
            .unwrap()
            .into_iter()
            .map(|tool| tool.name)
            .collect();
        assert_eq!(names, ["checked_titles", "count", "is_empty", "titles"]);
        let library = LibraryClient::from(client);
        assert_eq!(library.count().await.unwrap(), 2);
        assert!(!library.is_empty().await.unwrap());
        assert_eq!(
            library
                .titles("E".into())
                .await
                .unwrap()
                .try_collect::<Vec<_>>()
                .await
                .unwrap(),
            ["Emma"]
        );
        assert_eq!(
            library
                .checked_titles()
                .await
                .unwrap()
                .try_collect::<Vec<_>>()
                .await
                .unwrap()
                .len(),
            2
        );
    }
}

#[tokio::test]
async fn prompt_arguments_are_strings_on_the_wire_and_typed_at_both_ends() {
    for client in connect_all_clients(library, Client::builder).await {
        let arguments = json!(client.prompts().list().await.unwrap()[0].arguments);
        assert_eq!(
            arguments,
            json!([{"name": "tone", "required": true}, {"name": "reader", "required": true}, {"name": "most", "required": false}])
        );
        let bad = client
            .prompts()
            .get(
                "recommend",
                json!({"tone": "terse", "reader": "a", "most": "many"}),
            )
            .await;
        assert!(
            matches!(bad, Err(CallError::Rpc(error)) if error.code == -32602 && error.message.contains("most"))
        );
        let prompt = LibraryClient::from(client)
            .recommend(Tone::Terse, "007".into(), Some(3))
            .await
            .unwrap();
        assert_eq!(
            prompt.messages[0].content.as_text(),
            Some("Terse 007 Some(3)")
        );
    }
}

#[tokio::test]
async fn enums_complete_by_themselves_and_other_arguments_by_their_function() {
    for client in connect_all_clients(library, Client::builder).await {
        let tones = client
            .prompts()
            .complete("recommend", "tone", "F", &[])
            .await
            .unwrap()
            .completion;
        assert_eq!(tones.values, ["formal", "friendly"]);
        let readers = client
            .prompts()
            .complete("recommend", "reader", "a", &[])
            .await
            .unwrap()
            .completion;
        assert_eq!(
            (readers.values.len(), readers.total, readers.has_more),
            (100, Some(150), Some(true))
        );
        let upper = client
            .resources()
            .complete("books://{index}{?upper}", "upper", "", &[])
            .await
            .unwrap()
            .completion;
        assert_eq!(upper.values, ["false", "true"]);
    }
}

#[tokio::test]
async fn resources_are_text_binary_or_json_and_may_be_absent() {
    #[mcp_resource(uri = "app://logo", mime_type = "image/png")]
    fn logo() -> Vec<u8> {
        vec![0, 255]
    }
    #[mcp_resource(uri = "app://points/{+path}")]
    async fn point(path: String) -> Result<Point, String> {
        Ok(Point {
            x: path.len() as i32,
            y: 0,
        })
    }
    #[mcp_prompt]
    fn hello() -> &'static str {
        "Hello."
    }
    for client in connect_all_clients(
        || {
            library()
                .resource(LogoResource)
                .resource(PointResource)
                .prompt(HelloPrompt)
        },
        Client::builder,
    )
    .await
    {
        assert_eq!(client.logo().await.unwrap(), [0, 255]);
        assert_eq!(client.point("a/b c".into()).await.unwrap().x, 5);
        assert_eq!(client.hello().await.unwrap().messages.len(), 1);
        assert_eq!(
            client.resources().list().await.unwrap()[0]
                .mime_type
                .as_deref(),
            Some("image/png")
        );
        let not_found = if crate::support::peers::version(&client).as_str() == "2026-07-28" {
            -32602
        } else {
            -32002
        };
        for uri in ["books://9", "books://first", "other://"] {
            assert!(
                matches!(client.resources().read(uri).await, Err(CallError::Rpc(error)) if error.code == not_found),
                "{uri}"
            );
        }
        assert_eq!(
            LibraryClient::from(client)
                .book(0, Some(true))
                .await
                .unwrap(),
            "EMMA"
        );
    }
}

#[tokio::test]
async fn a_generic_block_can_be_shared_with_the_rest_of_the_program() {
    struct Counter<T>(T);
    #[mcp_tool]
    impl<T: AsRef<str>> Counter<T> {
        #[mcp_tool]
        fn length(&self) -> usize {
            self.0.as_ref().len()
        }
    }
    let counter = Arc::new(Counter("four"));
    let client = Client::in_process(Server::new("s", "1").tools(Arc::clone(&counter)))
        .await
        .unwrap();
    assert_eq!(
        CounterClient::from(client).length().await.unwrap(),
        counter.length()
    );
}

#[test]
#[should_panic(expected = "`sum` is registered twice")]
fn a_duplicate_name_panics_at_registration() {
    let _ = Server::new("s", "1").tool(SumTool).tool(SumTool);
}

#[tokio::test]
async fn a_missing_state_stops_the_start_and_names_the_type() {
    let error = Server::new("s", "1")
        .tool(ToolsTool)
        .bind("127.0.0.1:0")
        .await
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("`tools` takes `&State<") && error.contains("Server::state"),
        "{error}"
    );
}
