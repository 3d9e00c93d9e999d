//! The tools of the cluster example. None of them knows that there are replicas.

use std::time::Duration;

use futures::{Stream, StreamExt, stream};
use mcp_sdk::server::ServerHandle;
use mcp_sdk::{AskError, Context, Server, mcp_resource, mcp_tool};
use tokio::time::sleep;

/// The server, with no store yet.
pub fn server() -> Server {
    Server::new("cluster", env!("CARGO_PKG_VERSION"))
        .tool(ReplicaTool)
        .tool(TicksTool)
        .tool(WorkTool)
        .tool(ReportTool)
        .tool(GreetTool)
        .tool(RingTool)
        .resource(BellResource)
}

/// Returns the process id of the replica that handles this call.
#[mcp_tool(read_only)]
pub fn replica() -> u32 {
    std::process::id()
}

/// Counts from zero, with a pause before each number.
#[mcp_tool]
pub fn ticks(
    /// How many numbers to return.
    count: u32,
    /// The pause, in milliseconds.
    every_ms: u64,
) -> impl Stream<Item = u32> {
    stream::iter(0..count).then(move |tick| async move {
        if every_ms > 0 {
            sleep(Duration::from_millis(every_ms)).await;
        }
        tick
    })
}

/// Keeps busy for a while, and returns the process id of the replica that did so.
#[mcp_tool]
pub async fn work(
    cx: &Context,
    /// How long, in milliseconds.
    ms: u64,
) -> u32 {
    cx.progress_with_message(0.0, 1.0, "working");
    sleep(Duration::from_millis(ms)).await;
    replica()
}

/// Does the same as `work`, as a task that outlives its connection.
#[mcp_tool(task)]
pub async fn report(
    cx: &Context,
    /// How long, in milliseconds.
    ms: u64,
) -> u32 {
    work(cx, ms).await
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Guest {
    /// What to call you.
    name: String,
}

/// Asks for the user's name, and greets them.
// It has no side effect, so any replica may run it again with the response, even while Redis is down.
#[mcp_tool(replay)]
pub async fn greet(cx: &Context) -> Result<String, AskError> {
    let guest: Guest = cx.elicit("guest", "Who is there?").await?;
    Ok(format!("Hello, {}.", guest.name))
}

/// Notifies the subscribers of `cluster://bell`, on every replica.
#[mcp_tool]
pub fn ring(server: &ServerHandle) {
    server.resource_updated("cluster://bell");
}

/// Subscribe to this, and call `ring`.
#[mcp_resource(uri = "cluster://bell")]
pub fn bell() -> String {
    "ding".to_owned()
}
