//! Tools, as a server holds them.

use std::fmt;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use mcp_types::{CallToolResult, JsonObject, RpcError, Tool};
use serde_json::Value;

use super::context::Context;
use super::descriptor::DefinitionError;
use super::endpoint::{Endpoint, Run, TaskMode, dynamic};
use super::listing::Listing;
use super::output::tool::Direct;
use super::rate_limit::RateLimit;
use super::resource::ResourceHandler;
use crate::limits::Bounded;
use mcp_protocol::header;
use mcp_protocol::message::{Message, Payload};
use mcp_schema::{self as schema, Input};

/// A tool's definition with the function that runs it.
///
/// [`#[mcp_tool]`](crate::mcp_tool) makes a value that converts into one. [`ToolHandler::new`]
/// builds one from a JSON schema at run time.
#[derive(Clone)]
pub struct ToolHandler(pub(crate) Endpoint);

impl ToolHandler {
    /// A tool that is defined at run time. Arguments are checked against `tool.input_schema` before
    /// `function` runs, and an error becomes an `isError` result.
    ///
    /// Fails if the schema is invalid or has a keyword that cannot be enforced.
    ///
    /// ```
    /// use mcp_sdk::server::ToolHandler;
    /// use mcp_sdk::types::{CallToolResult, ContentBlock, Tool};
    ///
    /// let schema: mcp_sdk::types::JsonObject =
    ///     serde_json::from_str(r#"{"type": "object", "properties": {"name": {"type": "string"}}}"#)?;
    /// let tool = ToolHandler::new(Tool::new("greet", schema), |_cx, arguments| async move {
    ///     let name = arguments.get("name").and_then(|name| name.as_str()).ok_or("no name")?;
    ///     Ok::<_, &str>(CallToolResult::new(vec![ContentBlock::text(format!("Hello, {name}"))]))
    /// })?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn new<F, E>(
        tool: Tool,
        function: impl Fn(Context, JsonObject) -> F + Send + Sync + 'static,
    ) -> Result<Self, DefinitionError>
    where
        F: Future<Output = Result<CallToolResult, E>> + Send + 'static,
        E: Display + 'static,
    {
        if tool
            .input_schema
            .get("type")
            .is_none_or(|kind| kind != "object")
        {
            return Err(DefinitionError::new(
                &tool.name,
                r#"its input schema needs `"type": "object"`"#,
            ));
        }
        let input = Input::from_schema(tool.input_schema.clone())
            .map_err(|error| DefinitionError::new(&tool.name, error))?;
        Self::assemble(
            tool,
            input,
            dynamic(function, |result, cx| result.write(cx)),
        )
    }

    /// A tool whose `function` gets the whole request and gives the whole result, as a proxy needs.
    ///
    /// Arguments are neither checked nor coerced. The result is sent as it is, with its own
    /// `resultType` and `_meta`, so it must suit [`Context::protocol_version`]; `requestState` is the
    /// function's own too. Scopes, hooks, limits and mirrored headers apply as to any tool.
    ///
    /// Fails if an `x-mcp-header` in the schema is not valid.
    pub fn raw<F>(
        tool: Tool,
        function: impl Fn(Context, Message) -> F + Send + Sync + 'static,
    ) -> Result<Self, DefinitionError>
    where
        F: Future<Output = Result<Payload, RpcError>> + Send + 'static,
    {
        let headers = header::collect_params(&tool.input_schema)
            .map_err(|error| DefinitionError::new(&tool.name, error))?;
        let mut endpoint = Endpoint::raw(Listing::Tool(tool), function);
        endpoint.descriptor_mut().headers = headers;
        Ok(Self(endpoint))
    }

    pub(crate) fn assemble(tool: Tool, input: Input, run: Run) -> Result<Self, DefinitionError> {
        let headers = header::collect_params(&tool.input_schema)
            .map_err(|error| DefinitionError::new(&tool.name, error))?;
        let wraps_output = tool
            .output_schema
            .as_ref()
            .and_then(schema::wrap_in_object)
            .is_some();
        let output_check = tool.output_schema.is_some().then(Arc::default);
        let mut endpoint = Endpoint::new(Listing::Tool(tool), input, run);
        let descriptor = endpoint.descriptor_mut();
        descriptor.headers = headers;
        descriptor.wraps_output = wraps_output;
        descriptor.output_check = output_check;
        Ok(Self(endpoint))
    }

    /// The tool as it is listed.
    pub fn definition(&self) -> &Tool {
        match &self.0.descriptor.listing {
            Listing::Tool(tool) => tool,
            _ => unreachable!("every constructor takes a tool"),
        }
    }

    /// Sets `key` in the tool's `_meta`.
    #[must_use]
    pub fn meta(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        if let Listing::Tool(tool) = self.0.descriptor_mut().listing_mut() {
            let meta = tool.meta.get_or_insert_default();
            meta.insert(key.into(), value.into());
        }
        self
    }

    /// Adds a resource that the tool needs, to each server that registers the tool. Several tools
    /// may bring the same one. A provider's tool brings none.
    #[must_use]
    pub fn resource(mut self, resource: impl Into<ResourceHandler>) -> Self {
        self.0.resources.push(resource.into().0);
        self
    }

    /// Requires these scopes of the caller.
    #[must_use]
    pub fn scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.0.descriptor_mut().scopes = scopes.into_iter().map(Into::into).collect();
        self
    }

    /// Ends a call that runs longer than this, with an `isError` result.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.0.timeout = Some(timeout.bounded());
        self
    }

    /// Allows `calls` per `period` on each replica, from all callers together. The rest get an
    /// `isError` result that says when to try again.
    #[must_use]
    pub fn rate_limit(mut self, calls: u32, period: Duration) -> Self {
        self.0.rate_limit = Some(Arc::new(RateLimit::new(calls, period)));
        self
    }

    /// Under 2026-07-28, re-executes the function from its start after each input request, instead
    /// of suspending it. Everything before the last input request must be safe to repeat.
    #[must_use]
    pub fn replay(mut self) -> Self {
        self.0.replay = true;
        self
    }

    /// Runs each call as a task, for a caller that supports tasks.
    #[must_use]
    pub fn task(mut self) -> Self {
        self.0.task.get_or_insert(TaskMode {
            required: false,
            deferred: false,
        });
        self
    }
}

/// Changes a tool that names it in `#[mcp_tool(with = ..)]`. An extension adds an option this way.
///
/// ```
/// use mcp_sdk::mcp_tool;
/// use mcp_sdk::server::{ToolDecorator, ToolHandler};
///
/// struct Price(u32);
///
/// impl ToolDecorator for Price {
///     fn decorate(&self, tool: ToolHandler) -> ToolHandler {
///         tool.meta("com.example/cents", self.0).scopes(["billing"])
///     }
/// }
///
/// /// Translates a text.
/// #[mcp_tool(with = Price(3))]
/// fn translate(text: String) -> String {
///     text
/// }
/// ```
#[diagnostic::on_unimplemented(message = "`with` cannot take a `{Self}`: it is no `ToolDecorator`")]
pub trait ToolDecorator {
    /// Returns the tool to register in place of `tool`.
    fn decorate(&self, tool: ToolHandler) -> ToolHandler;
}

impl fmt::Debug for ToolHandler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ToolHandler").field(&self.0.key()).finish()
    }
}
