//! Tools that ask the client, in a call or in a task.

use std::time::Duration;

use mcp_sdk::types::{AudioContent, CreateMessageRequestParams, RpcError, SamplingMessage};
use mcp_sdk::{AskError, Context, mcp_tool};
use schemars::JsonSchema;
use serde::Deserialize;

/// A field of each kind.
#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "most fields are here for their schemas")]
struct Guest {
    /// The name on the booking.
    #[schemars(length(min = 1, max = 80))]
    name: String,
    #[schemars(email)]
    email: Option<String>,
    #[serde(default)]
    children: u8,
    budget: Option<f64>,
    #[serde(default)]
    smoking: bool,
    seat: Option<Seat>,
    avoid: Option<Vec<Seat>>,
}

#[derive(Deserialize, JsonSchema)]
enum Seat {
    /// # By the window
    Window,
    /// # At the bar
    Bar,
}

pub(crate) struct InputRequests;

#[mcp_tool]
impl InputRequests {
    /// Asks the user who is coming.
    #[mcp_tool]
    async fn book(&self, cx: &Context) -> Result<String, AskError> {
        let guest: Guest = cx.elicit("guest", "Who is the table for?").await?;
        Ok(format!("Booked for {}.", guest.name))
    }

    /// Sends the user to a page.
    #[mcp_tool]
    async fn pay(&self, cx: &Context) -> Result<(), AskError> {
        cx.elicit_url("pay", "Pay here.", "https://example.com/pay")
            .await
    }

    /// Asks the client's model.
    #[mcp_tool]
    async fn ponder(&self, cx: &Context) -> Result<String, AskError> {
        let sound = AudioContent::from_bytes(b"audio", "audio/wav");
        let messages = [
            SamplingMessage::user("What is this?"),
            SamplingMessage::user(sound),
        ];
        let request = CreateMessageRequestParams::new(messages, 100);
        Ok(cx.sample("thought", request).await?.text())
    }

    /// Asks for the client's roots.
    #[mcp_tool]
    async fn roots(&self, cx: &Context) -> Result<String, AskError> {
        Ok(cx
            .roots("roots")
            .await?
            .into_iter()
            .map(|root| root.uri)
            .collect())
    }

    /// Asks for the roots from inside a task.
    #[mcp_tool(task)]
    async fn survey(&self, cx: &Context) -> Result<String, AskError> {
        cx.progress_with_message(0.0, None, "Asking");
        self.roots(cx).await
    }

    /// Runs as a task until it is cancelled, or for a minute.
    #[mcp_tool(task)]
    async fn linger(&self) {
        tokio::time::sleep(Duration::from_secs(60)).await;
    }

    /// Ends its task with a protocol error.
    #[mcp_tool(task)]
    fn crash(&self) -> Result<(), RpcError> {
        Err(RpcError::internal("out of order"))
    }
}
