//! The user's handlers for the server's requests and notifications.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use futures_util::future::BoxFuture;
use mcp_protocol::downgrade;
use mcp_protocol::json::{find_member, for_each_member};
use mcp_protocol::message::{Message, Payload};
use mcp_protocol::method::Method;
use mcp_types::{
    CreateMessageRequestParams, CreateMessageResult, ElicitRequestFormParams,
    ElicitRequestUrlParams, ElicitResult, LoggingMessageNotificationParams, ProtocolVersion, Root,
    RpcError,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::client::codec::memory::parse_bounded;
use crate::client::codec::notification::Notification;
use crate::client::error::excerpt;

type InputHandler<P, R> = Option<Box<dyn Fn(P) -> BoxFuture<'static, R> + Send + Sync>>;

#[derive(Default)]
pub(crate) struct ClientHandlers {
    pub(crate) form: InputHandler<ElicitRequestFormParams, ElicitResult>,
    pub(crate) url: InputHandler<ElicitRequestUrlParams, ElicitResult>,
    pub(crate) sampling:
        InputHandler<CreateMessageRequestParams, Result<CreateMessageResult, RpcError>>,
    pub(crate) roots: InputHandler<(), Vec<Root>>,
    pub(crate) log: Option<Box<dyn Fn(LoggingMessageNotificationParams) + Send + Sync>>,
    pub(crate) custom: CustomHandlers,
    pub(crate) other_request: Option<RequestHandler>,
    pub(crate) other_notification: Option<NotificationHandler>,
}

impl ClientHandlers {
    /// Whether any handler is set, so that the server may send messages outside a call.
    pub(crate) fn has_any(&self) -> bool {
        let elicits = self.form.is_some() || self.url.is_some();
        let core = elicits || self.sampling.is_some() || self.roots.is_some() || self.log.is_some();
        let others = self.other_request.is_some() || self.other_notification.is_some();
        core || others || !self.custom.is_empty()
    }

    /// Passes a notification to the handler of its method, if there is one.
    pub(crate) fn notify(&self, notification: &Notification) {
        if let Some(handler) = self.log.as_ref().filter(|_| notification.is(Method::Log)) {
            match parse_bounded(notification.params()) {
                Ok(message) => catch_handler_panic(|| handler(message)),
                Err(error) => tracing::debug!(%error, "skipping a log message"),
            }
        } else if let Some(handler) = self.custom.notification(notification.method.as_str()) {
            catch_handler_panic(|| handler(notification.to_message()));
        }
    }

    /// Passes a notification that no call consumes to the fallback handler.
    pub(crate) fn handle_unclaimed(&self, notification: &Notification) {
        let Some(handler) = &self.other_notification else {
            return;
        };
        let was_handled = (self.log.is_some() && notification.is(Method::Log))
            || self
                .custom
                .notification(notification.method.as_str())
                .is_some();
        if !was_handled {
            catch_handler_panic(|| handler(notification.to_message()));
        }
    }

    pub(crate) async fn handle_request(
        &self,
        version: ProtocolVersion,
        message: Message,
    ) -> Result<Payload, RpcError> {
        let (method, params) = (Method::parse(message.method()), message.params());
        if let Some((name, mut result)) = self.handle_core_request(method, params).await? {
            if method == Some(Method::Sample) {
                downgrade::convert_sampling_result(version, &mut result);
            }
            version.prune(name, &mut result);
            return Payload::encode(&result).map_err(|error| RpcError::internal(error.to_string()));
        }
        match self
            .custom
            .request(message.method())
            .or(self.other_request.as_ref())
        {
            Some(handler) => handler(message).await,
            None => Err(self.unhandled_error(&message)),
        }
    }

    /// Runs the handler of a core method, if one is set. Returns the result's type name and value.
    async fn handle_core_request(
        &self,
        method: Option<Method>,
        params: &Payload,
    ) -> Result<Option<(&'static str, Value)>, RpcError> {
        let mode = (method == Some(Method::Elicit)).then(|| mode(params));
        let response = if let (Some("url"), Some(handler)) = (mode.as_deref(), &self.url) {
            ("ElicitResult", json!(handler(parse_params(params)?).await))
        } else if let (Some("form"), Some(handler)) = (mode.as_deref(), &self.form) {
            let mut result = json!(handler(parse_params(params)?).await);
            fill_defaults(&mut result, params);
            ("ElicitResult", result)
        } else if let (Some(Method::Sample), Some(handler)) = (method, &self.sampling) {
            (
                "CreateMessageResult",
                json!(handler(parse_params(params)?).await?),
            )
        } else if let (Some(Method::ListRoots), Some(handler)) = (method, &self.roots) {
            ("ListRootsResult", json!({"roots": handler(()).await}))
        } else {
            return Ok(None);
        };
        Ok(Some(response))
    }

    /// The error for a request that has no handler.
    fn unhandled_error(&self, message: &Message) -> RpcError {
        let (method, mode) = (message.method(), mode(message.params()));
        let hint = |setter: &str| format!("set one with `ClientBuilder::{setter}`");
        let setter = match Method::parse(method) {
            // Without any elicitation handler the method is unknown; otherwise only the mode is
            // unsupported.
            Some(Method::Elicit) if mode == "form" && self.url.is_none() => "on_elicit",
            Some(Method::Elicit) => {
                let mut text = format!(
                    "the client has no handler for the elicitation mode {}",
                    excerpt(&mode)
                );
                match &*mode {
                    "form" => text += &format!("; {}", hint("on_elicit")),
                    "url" => text += &format!("; {}", hint("on_elicit_url")),
                    _ => {}
                }
                return RpcError::invalid_params(text);
            }
            Some(Method::Sample) => "on_sample",
            Some(Method::ListRoots) => "on_roots",
            _ => {
                let text = format!(
                    "the client has no handler for the method {}",
                    excerpt(method)
                );
                return RpcError::method_not_found(text);
            }
        };
        RpcError::method_not_found(format!(
            "the client has no handler for {method}; {}",
            hint(setter)
        ))
    }
}

/// A handler may run on the task that reads for every call, so its panic must not propagate.
fn catch_handler_panic(handler: impl FnOnce()) {
    if catch_unwind(AssertUnwindSafe(handler)).is_err() {
        tracing::error!("a notification handler panicked");
    }
}

fn mode(params: &Payload) -> String {
    params.get("mode").unwrap_or_else(|| "form".to_owned())
}

fn parse_params<T: DeserializeOwned>(params: &Payload) -> Result<T, RpcError> {
    parse_bounded(params.as_str()).map_err(|error| RpcError::invalid_params(error.to_string()))
}

/// Fills the fields that an accepted form omits with their schema's defaults.
fn fill_defaults(result: &mut Value, params: &Payload) {
    if result["action"] != "accept" {
        return;
    }
    let content = &mut result["content"];
    if content.is_null() {
        *content = json!({});
    }
    let fields = find_member(params.as_str(), "requestedSchema")
        .and_then(|value| find_member(value, "properties"));
    for_each_member(fields.unwrap_or_default(), &mut |name, field| {
        let default = find_member(field, "default").and_then(|value| parse_bounded(value).ok());
        if let Some(default) =
            default.filter(|value: &Value| !value.is_null() && content[name].is_null())
        {
            content[name] = default;
        }
    });
}

pub(crate) type RequestHandler =
    Box<dyn Fn(Message) -> BoxFuture<'static, Result<Payload, RpcError>> + Send + Sync>;
pub(crate) type NotificationHandler = Box<dyn Fn(Message) + Send + Sync>;

pub(crate) enum CustomHandler {
    Request(RequestHandler),
    Notification(NotificationHandler),
}

impl CustomHandler {
    pub(crate) fn request<P: DeserializeOwned, R: Serialize, F>(
        handler: impl Fn(P) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<R, RpcError>> + Send + 'static,
    {
        Self::Request(Box::new(move |message| {
            let running = parse_bounded(message.params().as_str()).map(&handler);
            Box::pin(async move {
                let running =
                    running.map_err(|error| RpcError::invalid_params(error.to_string()))?;
                Payload::encode(&running.await?).map_err(|error| {
                    RpcError::internal(format!(
                        "cannot serialize the result of the client's handler: {error}"
                    ))
                })
            })
        }))
    }

    pub(crate) fn notification<P: DeserializeOwned>(
        handler: impl Fn(P) + Send + Sync + 'static,
    ) -> Self {
        Self::Notification(Box::new(move |message| {
            match parse_bounded(message.params().as_str()) {
                Ok(params) => handler(params),
                Err(error) => {
                    tracing::warn!(%error, "skipping a {} notification", message.method())
                }
            }
        }))
    }
}

/// Maps a method to its handler and a description of where it was registered.
#[derive(Default)]
pub(crate) struct CustomHandlers(HashMap<String, (CustomHandler, String)>);

impl CustomHandlers {
    /// Fails, naming both registrations, if `method` is already defined.
    pub(crate) fn add(
        &mut self,
        method: String,
        handler: CustomHandler,
        owner: String,
    ) -> Result<(), String> {
        let first = match self.0.get(&method) {
            Some((_, first)) => first,
            None if Method::parse(&method).is_some() => "the protocol itself",
            None => {
                self.0.insert(method, (handler, owner));
                return Ok(());
            }
        };
        Err(format!(
            "the method {method:?} is defined by {first}, and again by {owner}; rename one, or \
             use middleware to change what a method does"
        ))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn request(&self, method: &str) -> Option<&RequestHandler> {
        match self.0.get(method)? {
            (CustomHandler::Request(handler), _) => Some(handler),
            _ => None,
        }
    }

    pub(crate) fn notification(&self, method: &str) -> Option<&NotificationHandler> {
        match self.0.get(method)? {
            (CustomHandler::Notification(handler), _) => Some(handler),
            _ => None,
        }
    }
}
