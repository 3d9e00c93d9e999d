//! The builder's methods for custom handlers, middleware and extensions.

use std::panic::Location;

use mcp_protocol::message::{Message, Payload};
use mcp_types::RpcError;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::builder::ClientBuilder;
use super::extension::Extension;
use crate::client::engine::incoming::handlers::CustomHandler;
use crate::client::engine::middleware::Middleware;
use crate::client::error::ClientError;

impl ClientBuilder {
    /// Handles the server's requests for a custom `method`, in a session or in an `input_required`
    /// result. Parameters that do not decode as `P` get -32602, and `R` must serialize as a JSON
    /// object. Either can be a [`Payload`].
    ///
    /// A core method, or one that has a handler already, fails the connection.
    #[track_caller]
    pub fn on_request<P: DeserializeOwned, R: Serialize, F>(
        self,
        method: impl Into<String>,
        handler: impl Fn(P) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<R, RpcError>> + Send + 'static,
    {
        self.handle(method.into(), CustomHandler::request(handler))
    }

    /// Handles each notification of a custom `method`, in order. One whose parameters do not decode
    /// as `P` is logged and skipped. The handler must not block.
    ///
    /// A core method, or one that has a handler already, fails the connection.
    #[track_caller]
    pub fn on_notification<P: DeserializeOwned>(
        self,
        method: impl Into<String>,
        handler: impl Fn(P) + Send + Sync + 'static,
    ) -> Self {
        self.handle(method.into(), CustomHandler::notification(handler))
    }

    /// Handles each request that has no other handler, including core ones except `ping`. It
    /// declares no capability: use [`capabilities`](Self::capabilities).
    pub fn on_other_request<F>(
        mut self,
        handler: impl Fn(Message) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Payload, RpcError>> + Send + 'static,
    {
        self.settings.handlers.other_request =
            Some(Box::new(move |message| Box::pin(handler(message))));
        self
    }

    /// Handles each notification that has no other handler and that no call consumes, such as a
    /// session's changes and log messages. The handler must not block.
    pub fn on_other_notification(
        mut self,
        handler: impl Fn(Message) + Send + Sync + 'static,
    ) -> Self {
        self.settings.handlers.other_notification = Some(Box::new(handler));
        self
    }

    /// Wraps every message. Middleware that is added later runs inside this.
    pub fn middleware(mut self, middleware: impl Middleware) -> Self {
        self.settings.middleware.push(middleware);
        self
    }

    /// Adds an extension, with all its parts.
    #[track_caller]
    pub fn extension(mut self, extension: Extension) -> Self {
        let location = Location::caller().to_string();
        let added = self.extensions.add(extension, location, &mut self.settings);
        self.record_error(added)
    }

    #[track_caller]
    fn handle(mut self, method: String, handler: CustomHandler) -> Self {
        let owner = format!("the handler at {}", Location::caller());
        let added = self.settings.handlers.custom.add(method, handler, owner);
        self.record_error(added)
    }

    fn record_error(mut self, result: Result<(), String>) -> Self {
        self.error = self.error.or(result.err().map(ClientError::Invalid));
        self
    }
}
