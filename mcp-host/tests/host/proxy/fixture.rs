//! An upstream server that uses every feature that a proxy must forward.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use futures_util::{Stream, StreamExt};
use mcp_sdk::client::ClientBuilder;
use mcp_sdk::message::{Message, Payload};
use mcp_sdk::server::{MethodHandler, ServerHandle};
use mcp_sdk::types::{CreateMessageRequestParams, LoggingLevel, Root, RpcError, SamplingMessage};
use mcp_sdk::{AskError, Context, Server, State, mcp_prompt, mcp_resource, mcp_tool};
use serde_json::{from_value, json};
use tokio::sync::Semaphore;

/// What a test can see of all instances of the server.
pub(super) struct Probe {
    pub(super) started: Semaphore,
    pub(super) cancelled: Semaphore,
    pub(super) notified: Semaphore,
    pub(super) produced: AtomicU32,
}

pub(super) fn create_probe() -> Arc<Probe> {
    let none = || Semaphore::new(0);
    Arc::new(Probe {
        started: none(),
        cancelled: none(),
        notified: none(),
        produced: AtomicU32::new(0),
    })
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Person {
    name: String,
}

/// Adds.
#[mcp_tool]
fn add(#[mcp(header = "A")] a: i64, b: i64) -> i64 {
    a + b
}

/// Counts.
#[mcp_tool]
fn count(probe: &State<Arc<Probe>>, to: u32) -> impl Stream<Item = u32> + use<> {
    let probe = Arc::clone(probe);
    futures_util::stream::iter(0..to).inspect(move |_| _ = probe.produced.fetch_add(1, SeqCst))
}

/// Reports progress, and logs its argument.
#[mcp_tool]
fn report(cx: &Context, #[mcp(default)] words: String) {
    cx.progress(1.0, 2.0);
    cx.log(LoggingLevel::Debug, "too fine");
    cx.log(LoggingLevel::Error, words);
}

/// Asks for a name.
#[mcp_tool]
async fn meet(cx: &Context) -> Result<String, AskError> {
    Ok(cx.elicit::<Person>("who", "Who is there?").await?.name)
}

/// Asks two things together, and then a third.
#[mcp_tool]
async fn interview(cx: &Context) -> Result<String, AskError> {
    let (person, roots) = tokio::try_join!(cx.elicit::<Person>("who", "Who?"), cx.roots("where"))?;
    let request = CreateMessageRequestParams::new([SamplingMessage::user("Why?")], 10);
    let thought = cx.sample("why", request).await?.text();
    Ok(format!("{} {} {thought}", person.name, roots[0].uri))
}

/// Runs as a task.
#[mcp_tool(task)]
async fn later() -> u8 {
    9
}

/// Waits to be cancelled.
#[mcp_tool]
async fn wait(cx: &Context, probe: &State<Arc<Probe>>) {
    let (cx, probe) = (cx.clone(), Arc::clone(probe));
    tokio::spawn(async move {
        probe.started.add_permits(1);
        cx.cancelled().await;
        probe.cancelled.add_permits(1);
    });
    std::future::pending::<()>().await;
}

/// Counts its calls on this instance.
#[mcp_tool]
fn tally(calls: &State<AtomicU32>) -> u32 {
    calls.fetch_add(1, SeqCst) + 1
}

/// Changes a note, and then the tools.
#[mcp_tool]
fn change(server: &ServerHandle) {
    server.resource_updated("note://1");
    server.add_tool(HeadersTool);
}

/// Shows the request's headers.
#[mcp_tool]
pub(super) fn headers(cx: &Context) -> String {
    format!(
        "{:?}",
        Vec::from_iter(
            cx.headers()
                .iter()
                .map(|(_, value)| String::from_utf8_lossy(value.as_bytes()))
        )
    )
}

/// Refuses.
#[mcp_tool]
fn refuse() -> Result<(), RpcError> {
    Err(RpcError::new(4711, "no").with_data(json!({"why": [1]})))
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

pub(super) fn create_default_server() -> Server {
    create_server(&create_probe())
}

pub(super) fn create_server(probe: &Arc<Probe>) -> Server {
    let echo = MethodHandler::request("x.y/echo", |cx, params| async move {
        cx.notify(Message::new("x.y/echoing", Payload::new().with("step", 1)))
            .await?;
        let mut result = Payload::new();
        result.try_insert("got", &params).unwrap();
        result.insert_meta("x.y/stamp", 7);
        Ok(result)
    });
    let notified_probe = Arc::clone(probe);
    let notify = MethodHandler::notification("x.y/tell", move |_, _| {
        notified_probe.notified.add_permits(1);
        async {}
    });
    let server = Server::new("fixture", "3.1").instructions("Test instructions.");
    let server = server.state(Arc::clone(probe)).state(AtomicU32::new(0));
    let server = server
        .tool(AddTool)
        .tool(CountTool)
        .tool(ReportTool)
        .tool(MeetTool);
    let server = server
        .tool(InterviewTool)
        .tool(LaterTool)
        .tool(WaitTool)
        .tool(TallyTool);
    let server = server
        .tool(ChangeTool)
        .tool(RefuseTool)
        .method(echo)
        .method(notify);
    server.prompt(GreetPrompt).resource(NoteResource)
}

/// Responds to each kind of input request, as the user `name`.
pub(super) fn add_input_handlers(client: ClientBuilder, name: &str) -> ClientBuilder {
    let form = json!({"action": "accept", "content": {"name": name}});
    let thought =
        json!({"role": "assistant", "model": "m", "content": {"type": "text", "text": "so"}});
    client
        .on_elicit(move |_| std::future::ready(from_value(form.clone()).unwrap()))
        .on_sample(move |_| std::future::ready(Ok(from_value(thought.clone()).unwrap())))
        .on_roots(|| async { vec![Root::new("file:///here")] })
}
