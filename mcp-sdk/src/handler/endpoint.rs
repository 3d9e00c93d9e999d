//! What tools, prompts, resources and custom methods share: a function with its limits.

use std::fmt::Display;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use mcp_types::{JsonObject, RpcError};
use serde_json::Value;

use super::arguments::arguments;
use super::completion::{Completer, Completion};
use super::context::{Context, Role};
use super::descriptor::Descriptor;
use super::listing::Listing;
use super::outcome::Outcome;
use super::output::error::ErrorReport;
use super::output::failure;
use super::rate_limit::RateLimit;
use super::request_error::RequestError;
use mcp_protocol::json;
use mcp_protocol::message::{Message, Payload};
use mcp_schema::Input;

pub type CallFuture = Pin<Box<dyn Future<Output = Outcome> + Send>>;
pub type Run = Box<dyn Fn(Context) -> CallFuture + Send + Sync>;

/// Whether a call becomes a task, for a caller that supports tasks.
#[derive(Clone, Copy)]
pub struct TaskMode {
    /// Callers that do not support tasks are rejected.
    pub required: bool,
    /// It starts as an ordinary call, until `Context::start_task`.
    pub deferred: bool,
}

impl Listing {
    /// Whether the entry is a prompt, a resource, or a `read_only` or `idempotent` tool.
    pub(crate) fn is_safe_to_repeat(&self) -> bool {
        match self {
            Self::Tool(tool) => (tool.annotations.as_ref()).is_some_and(|hints| {
                hints.read_only_hint == Some(true) || hints.idempotent_hint == Some(true)
            }),
            Self::Prompt(_) | Self::Resource(_) | Self::Template(_) => true,
            Self::Method { .. } => false,
        }
    }
}

/// A clone shares the function and the rate limit.
#[derive(Clone)]
pub(crate) struct Endpoint {
    pub(crate) descriptor: Arc<Descriptor>,
    function: Arc<dyn Fn(Context) -> CallFuture + Send + Sync>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) rate_limit: Option<Arc<RateLimit>>,
    pub(crate) task: Option<TaskMode>,
    /// The author allows the function to be re-executed for each round of input requests.
    pub(crate) replay: bool,
    /// The function receives the entire message: the server validates no argument and leaves
    /// `requestState` to it.
    pub(crate) is_raw: bool,
    /// It counts as a stream and not as a call, and is ended when the server closes.
    pub(crate) is_long_lived: bool,
    /// The member of a custom method's `params` that the `Mcp-Name` header repeats.
    pub(crate) subject: Option<String>,
    /// The first revision that has this method of an extension.
    pub(crate) since: Option<mcp_types::ProtocolVersion>,
    /// The resources that are registered along with a tool.
    pub(crate) resources: Vec<Endpoint>,
    completers: Vec<(String, Completer)>,
}

impl Endpoint {
    pub(crate) fn new(listing: Listing, input: Input, run: Run) -> Self {
        Self {
            descriptor: Arc::new(Descriptor::new(listing, input)),
            function: run.into(),
            timeout: None,
            rate_limit: None,
            task: None,
            replay: false,
            is_raw: false,
            is_long_lived: false,
            subject: None,
            since: None,
            resources: Vec::new(),
            completers: Vec::new(),
        }
    }

    /// An endpoint whose function receives the message and returns the result unchanged.
    pub(crate) fn raw<F>(
        listing: Listing,
        function: impl Fn(Context, Message) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Payload, RpcError>> + Send + 'static,
    {
        let function = Arc::new(function);
        let run: Run = Box::new(move |cx| {
            let function = Arc::clone(&function);
            Box::pin(async move {
                let result = function(cx.clone(), cx.incoming_request().to_message()).await;
                Outcome(
                    result
                        .map(|result| cx.replier().payload(&result))
                        .map_err(RequestError::from),
                )
            })
        });
        Self {
            is_raw: true,
            ..Self::new(listing, any_object(), run)
        }
    }

    pub(crate) fn key(&self) -> &str {
        self.descriptor.listing.key()
    }

    /// Whether the function has no side effect that a second execution would repeat.
    pub(crate) fn is_safe_to_repeat(&self) -> bool {
        self.descriptor.listing.is_safe_to_repeat()
    }

    pub(crate) fn is_notification(&self) -> bool {
        matches!(
            self.descriptor.listing,
            Listing::Method {
                is_notification: true,
                ..
            }
        )
    }

    /// The role of a context in which the function runs.
    pub(crate) fn to_role(&self) -> Role {
        Role::Handler {
            descriptor: Arc::clone(&self.descriptor),
            // A raw function owns `requestState`, so the server cannot keep a replay log in it.
            is_replayable: !self.is_raw && (self.replay || self.is_safe_to_repeat()),
        }
    }

    pub(crate) fn descriptor_mut(&mut self) -> &mut Descriptor {
        Arc::make_mut(&mut self.descriptor)
    }

    /// The function, under its rate limit and timeout.
    pub(crate) fn run(&self, cx: &Context) -> CallFuture {
        if let Some(Err(rejection)) = self.rate_limit.as_ref().map(|limit| limit.admit()) {
            return Box::pin(std::future::ready(failure::from_message(cx, &rejection)));
        }
        let running = (self.function)(cx.clone());
        let Some(limit) = self.timeout else {
            return running;
        };
        let cx = cx.clone();
        Box::pin(async move {
            tokio::time::timeout(limit, running)
                .await
                .unwrap_or_else(|_| {
                    cx.abandon();
                    let message = format!("`{}` exceeded its timeout of {limit:?}", cx.label());
                    failure::from_message(&cx, &message)
                })
        })
    }

    pub(crate) fn add_completer<F>(
        &mut self,
        argument: String,
        complete: impl Fn(Completion) -> F + Send + Sync + 'static,
    ) where
        F: Future<Output = Vec<String>> + Send + 'static,
    {
        self.completers.retain(|(name, _)| *name != argument);
        self.completers.push((
            argument,
            Arc::new(move |request| Box::pin(complete(request))),
        ));
    }

    pub(crate) async fn complete(&self, argument: &str, request: Completion) -> Vec<String> {
        if let Some((_, complete)) = self.completers.iter().find(|(name, _)| name == argument) {
            if request.escapes_directory(argument) {
                return Vec::new();
            }
            return complete(request).await;
        }
        let schema = self
            .descriptor
            .input
            .published_schema()
            .get("properties")
            .map_or(&Value::Null, |properties| &properties[argument]);
        let choices = match &schema["enum"] {
            Value::Array(values) => values.iter().filter_map(Value::as_str).collect(),
            _ if schema["type"] == "boolean" => vec!["false", "true"],
            _ => Vec::new(),
        };
        let prefix = request.value.to_lowercase();
        choices
            .into_iter()
            .filter(|choice| choice.to_lowercase().starts_with(&prefix))
            .map(str::to_owned)
            .collect()
    }
}

/// The input of a function that accepts any arguments.
pub(crate) fn any_object() -> Input {
    let schema = json::collect_object([("type".to_owned(), "object".into())]);
    Input::from_schema(schema).expect("this schema has nothing that cannot be enforced")
}

/// Runs a closure on the validated arguments, and serializes its value with `write`.
pub(crate) fn dynamic<F, T, E>(
    function: impl Fn(Context, JsonObject) -> F + Send + Sync + 'static,
    write: fn(T, &Context) -> Outcome,
) -> Run
where
    F: Future<Output = Result<T, E>> + Send + 'static,
    T: 'static,
    E: Display + 'static,
{
    let function = Arc::new(function);
    Box::new(move |cx| {
        let function = Arc::clone(&function);
        Box::pin(async move {
            let arguments = match arguments(&cx) {
                Ok(arguments) => arguments,
                Err(rejection) => return rejection,
            };
            match function(cx.clone(), arguments).await {
                Ok(value) => write(value, &cx),
                Err(error) => failure::from_error(&cx, ErrorReport::from_any(&error)),
            }
        })
    })
}
