//! A server whose tools use all that must pass through an extension point, and the check that it does.

use std::sync::Arc;

use futures::{Stream, TryStreamExt};
use mcp_sdk::client::ClientBuilder;
use mcp_sdk::types::Root;
use mcp_sdk::{AskError, Client, Context, Server, State, mcp_prompt, mcp_resource, mcp_tool};
use serde_json::{Value, json};
use test_support::with_timeout;
use tokio::sync::Semaphore;

use crate::support::peers::version;

/// Counts the starts of `wait`, and its cancellations.
#[derive(Clone)]
pub(crate) struct CallEvents(Arc<[Semaphore; 2]>);

impl CallEvents {
    pub(crate) fn new() -> Self {
        Self(Arc::new([Semaphore::new(0), Semaphore::new(0)]))
    }
}

/// Adds.
#[mcp_tool]
pub(crate) fn add(a: i64, b: i64) -> i64 {
    a + b
}

/// Counts.
#[mcp_tool]
fn count(to: u32) -> impl Stream<Item = u32> {
    futures::stream::iter(0..to)
}

/// Reports progress, and asks.
#[mcp_tool]
async fn locate(cx: &Context) -> Result<String, AskError> {
    cx.progress(1.0, None);
    Ok(cx.roots("where").await?.remove(0).uri)
}

/// Runs as a task.
#[mcp_tool(task)]
async fn later() -> u8 {
    9
}

/// CallEvents to be cancelled.
#[mcp_tool]
async fn wait(cx: &Context, events: &State<CallEvents>) {
    let (cx, events) = (cx.clone(), CallEvents::clone(events));
    tokio::spawn(async move {
        events.0[0].add_permits(1);
        cx.cancelled().await;
        events.0[1].add_permits(1);
    });
    std::future::pending::<()>().await;
}

/// Greets.
#[mcp_prompt]
fn greet(loudly: bool) -> String {
    format!("hello {loudly}")
}

/// A note.
#[mcp_resource(uri = "note://{id}")]
fn note(id: u32) -> String {
    format!("note {id}")
}

pub(crate) fn server(events: &CallEvents) -> Server {
    let server = Server::new("fixture", "1").state(events.clone());
    let server = server.tool(AddTool).tool(CountTool).tool(LocateTool);
    let server = server.tool(LaterTool).tool(WaitTool);
    server.prompt(GreetPrompt).resource(NoteResource)
}

pub(crate) fn client() -> ClientBuilder {
    Client::builder().on_roots(|| async { vec![Root::new("file:///here")] })
}

/// Uses each tool, under its name after `prefix`.
pub(crate) async fn assert_features_work(client: &Client, prefix: &str, events: &CallEvents) {
    let (name, at) = (|name| format!("{prefix}{name}"), version(client));
    let tools = client.tools();
    let sum = tools.call(name("add"), json!({"a": 1, "b": "2"})).await;
    assert_eq!(sum.unwrap().text(), "3", "{at}");

    // More than a window, so that acknowledgements must get through.
    let items = tools
        .stream(name("count"), json!({"to": 1000}))
        .await
        .unwrap();
    let items: Vec<Value> = with_timeout(items.try_collect()).await.unwrap();
    assert_eq!(items, Vec::from_iter((0..1000).map(Value::from)), "{at}");

    let (sender, mut progress) = tokio::sync::mpsc::unbounded_channel();
    let located = tools
        .call(name("locate"), ())
        .on_progress(move |_| sender.send(()).unwrap());
    assert_eq!(
        with_timeout(located).await.unwrap().text(),
        "file:///here",
        "{at}"
    );
    assert!(progress.try_recv().is_ok(), "{at}");

    assert_eq!(
        with_timeout(tools.call(name("later"), ()))
            .await
            .unwrap()
            .text(),
        "9",
        "{at}"
    );

    tokio::select! {
        ended = tools.call(name("wait"), ()).into_future() => panic!("{at}: {ended:?}"),
        started = with_timeout(events.0[0].acquire()) => started.unwrap().forget(),
    }
    with_timeout(events.0[1].acquire()).await.unwrap().forget();

    let greeting = client
        .prompts()
        .get(name("greet"), json!({"loudly": "true"}))
        .await;
    assert_eq!(
        json!(greeting.unwrap())["messages"][0]["content"]["text"],
        "hello true"
    );
    let note = client.resources().read("note://4").await.unwrap();
    assert_eq!(json!(note)["contents"][0]["text"], "note 4", "{at}");
}
