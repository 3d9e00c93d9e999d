//! Converts a prompt's value to a result.

use mcp_types::{GetPromptResult, PromptMessage};

use crate::handler::context::Context;
use crate::handler::outcome::Outcome;
use mcp_protocol::downgrade;

#[diagnostic::on_unimplemented(
    message = "a prompt cannot return `{Self}`",
    note = "return a `String`, a `PromptMessage`, a `Vec<PromptMessage>` or a `GetPromptResult`"
)]
pub trait IntoPrompt: Sized {
    fn into_prompt(self) -> GetPromptResult;

    fn write(self, cx: &Context) -> Outcome {
        let result = downgrade::to_value(
            cx.protocol_version(),
            "GetPromptResult",
            &self.into_prompt(),
        );
        Outcome(Ok(cx.replier().object(&result)))
    }
}

impl IntoPrompt for GetPromptResult {
    fn into_prompt(self) -> GetPromptResult {
        self
    }
}

impl IntoPrompt for Vec<PromptMessage> {
    fn into_prompt(self) -> GetPromptResult {
        GetPromptResult::new(self)
    }
}

impl IntoPrompt for PromptMessage {
    fn into_prompt(self) -> GetPromptResult {
        vec![self].into_prompt()
    }
}

impl IntoPrompt for String {
    fn into_prompt(self) -> GetPromptResult {
        PromptMessage::user(self).into_prompt()
    }
}

impl IntoPrompt for &str {
    fn into_prompt(self) -> GetPromptResult {
        self.to_owned().into_prompt()
    }
}
