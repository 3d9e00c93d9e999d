//! Tools that run as tasks.

use std::time::Duration;

use mcp_sdk::types::RpcError;
use mcp_sdk::{AskError, Context, mcp_tool};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::sleep;

use crate::questions::Person;

#[derive(Deserialize, JsonSchema)]
struct Confirmation {
    confirm: bool,
}

pub(crate) struct Tasks;

#[mcp_tool]
impl Tasks {
    /// Greets at once, never as a task.
    #[mcp_tool]
    fn greet(&self, name: String) -> String {
        format!("Hello, {name}!")
    }

    /// Runs for the requested time.
    #[mcp_tool(task)]
    async fn slow_compute(&self, seconds: u16, #[mcp(default)] label: String) -> String {
        sleep(Duration::from_secs(seconds.into())).await;
        format!("Computed {label:?} in {seconds} s.")
    }

    /// Runs only as a task, and ends in a tool's error.
    #[mcp_tool(task(required))]
    async fn failing_job(&self) -> Result<(), &'static str> {
        sleep(Duration::from_secs(1)).await;
        Err("The job failed, as it always does.")
    }

    /// Ends in a protocol error.
    #[mcp_tool(task)]
    fn protocol_error_job(&self) -> Result<(), RpcError> {
        Err(RpcError::internal("The job broke, as it always does."))
    }

    /// Asks for consent from inside its task. It deletes nothing.
    #[mcp_tool(task)]
    async fn confirm_delete(&self, cx: &Context, filename: String) -> Result<String, AskError> {
        let Confirmation { confirm } = cx.elicit("delete", format!("Delete {filename}?")).await?;
        Ok(format!("Consent to delete {filename}: {confirm}"))
    }

    /// Asks for two inputs together from inside its task.
    #[mcp_tool(task)]
    async fn multi_input(&self, cx: &Context) -> Result<String, AskError> {
        let (Person { name }, Confirmation { confirm }) = tokio::try_join!(
            cx.elicit("name", "What is your name?"),
            cx.elicit("confirm", "Go ahead?"),
        )?;
        Ok(format!("{name} answered {confirm}."))
    }

    /// Asks for a name first, and only then becomes a task.
    #[mcp_tool(task(required, deferred))]
    async fn test_tool_with_task(&self, cx: &Context) -> Result<String, AskError> {
        let Person { name } = cx.elicit("user_name", "What is your name?").await?;
        cx.start_task().await;
        sleep(Duration::from_millis(100)).await;
        Ok(format!("Hello, {name}!"))
    }
}
