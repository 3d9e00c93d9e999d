//! A server of its own, which knows nothing of the shop that mounts it.

use futures::{Stream, stream};
use mcp_sdk::{AskError, Context, Server, mcp_tool};

/// The warehouse's server.
pub fn server() -> Server {
    Server::new("warehouse", "1.0.0")
        .tool(CountTool)
        .tool(ShelvesTool)
        .tool(DiscardTool)
        .tool(UnlockTool)
}

/// Counts the stock.
#[mcp_tool(read_only)]
fn count(cx: &Context) -> u32 {
    cx.progress_with_message(1.0, 2.0, "halfway");
    12
}

/// Gives the number of each shelf.
#[mcp_tool(read_only)]
fn shelves() -> impl Stream<Item = u32> {
    stream::iter(1..=3)
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Reason {
    /// Why it cannot be sold.
    reason: String,
}

/// Discards an item, after asking why.
#[mcp_tool]
async fn discard(cx: &Context) -> Result<String, AskError> {
    let Reason { reason } = cx.elicit("why", "What is wrong with it?").await?;
    Ok(format!("discarded: {reason}"))
}

/// Unlocks the doors.
#[mcp_tool]
fn unlock() {}
