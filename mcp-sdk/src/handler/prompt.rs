//! Prompts, as a server holds them.

use std::fmt;
use std::fmt::Display;

use mcp_types::{GetPromptResult, JsonObject, Prompt, RpcError};
use serde_json::json;

use super::completion::Completion;
use super::context::Context;
use super::descriptor::DefinitionError;
use super::endpoint::{Endpoint, dynamic};
use super::listing::Listing;
use super::output::prompt::IntoPrompt;
use mcp_protocol::json;
use mcp_protocol::message::{Message, Payload};
use mcp_schema::Input;

/// A prompt's definition with the function that fills it in.
///
/// [`#[mcp_prompt]`](crate::mcp_prompt) makes a value that converts into one.
#[derive(Clone)]
pub struct PromptHandler(pub(crate) Endpoint);

impl PromptHandler {
    /// A prompt that is defined at run time. `function` gets the arguments, which are strings, once
    /// the required ones are there.
    pub fn new<F, E>(
        prompt: Prompt,
        function: impl Fn(Context, JsonObject) -> F + Send + Sync + 'static,
    ) -> Result<Self, DefinitionError>
    where
        F: Future<Output = Result<GetPromptResult, E>> + Send + 'static,
        E: Display + 'static,
    {
        let arguments = || prompt.arguments.iter().flatten();
        let properties: JsonObject = arguments()
            .map(|argument| (argument.name.clone(), json!({"type": "string"})))
            .collect();
        let required: Vec<_> = arguments()
            .filter(|argument| argument.required == Some(true))
            .map(|argument| &argument.name)
            .collect();
        let schema = json::collect_object([
            ("type".to_owned(), json!("object")),
            ("properties".to_owned(), json!(properties)),
            ("required".to_owned(), json!(required)),
        ]);
        let input = Input::from_schema(schema)
            .map_err(|error| DefinitionError::new(&prompt.name, error))?;
        Ok(Self(Endpoint::new(
            Listing::Prompt(prompt),
            input,
            dynamic(function, IntoPrompt::write),
        )))
    }

    /// A prompt whose `function` gets each `prompts/get` and `completion/complete` for it as a
    /// whole message, as [`ToolHandler::raw`](crate::server::ToolHandler::raw) does.
    pub fn raw<F>(
        prompt: Prompt,
        function: impl Fn(Context, Message) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Payload, RpcError>> + Send + 'static,
    {
        Self(Endpoint::raw(Listing::Prompt(prompt), function))
    }

    /// Requires these scopes of the caller.
    #[must_use]
    pub fn scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.0.descriptor_mut().scopes = scopes.into_iter().map(Into::into).collect();
        self
    }

    /// Suggests values for `argument`.
    #[must_use]
    pub fn complete<F>(
        mut self,
        argument: impl Into<String>,
        function: impl Fn(Completion) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Vec<String>> + Send + 'static,
    {
        self.0.add_completer(argument.into(), function);
        self
    }
}

impl fmt::Debug for PromptHandler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PromptHandler").field(&self.0.key()).finish()
    }
}
