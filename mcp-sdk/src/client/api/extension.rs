//! A protocol extension, as one value.

use std::fmt;

use futures_util::future::BoxFuture;
use mcp_types::{ProtocolVersion, RpcError};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::client::Client;
use crate::client::engine::incoming::handlers::CustomHandler;
use crate::client::engine::middleware::{Middleware, MiddlewareStack};
use crate::client::engine::settings::ClientSettings;

pub(super) type BackgroundWork = Box<dyn FnOnce(Client) -> BoxFuture<'static, ()> + Send + Sync>;

/// What an extension adds to a client: a capability, handlers, middleware and background work.
/// Pass it to [`ClientBuilder::extension`](crate::client::ClientBuilder::extension).
///
/// An id or a method that is taken, or a requirement that is not met, fails the connection before
/// anything is sent. What the server declares is in
/// [`Connection::extension`](crate::client::Connection::extension).
///
/// ```
/// use mcp_sdk::client::{Client, Extension};
/// use mcp_sdk::message::Payload;
///
/// let search = Extension::new("com.example/search")
///     .setting("highlights", true)
///     .on_notification("com.example/indexed", |params: Payload| eprintln!("{params:?}"));
/// let builder = Client::builder().extension(search);
/// ```
#[must_use = "an extension does nothing until a client has it"]
pub struct Extension {
    id: String,
    settings: Result<Value, String>,
    handlers: Vec<(String, CustomHandler)>,
    middleware: MiddlewareStack,
    background: Vec<BackgroundWork>,
    /// Each is a path in the client's capabilities, and its description for errors.
    requirements: Vec<(Vec<String>, String)>,
}

impl Extension {
    /// An extension that declares `id`, such as `com.example/search`, with no settings.
    pub fn new(id: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            settings: Ok(Value::Object(Default::default())),
            handlers: Vec::new(),
            middleware: MiddlewareStack::default(),
            background: Vec::new(),
            requirements: Vec::new(),
        }
    }

    /// Declares a setting under its id, in every revision.
    pub fn setting(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        if let Ok(Value::Object(settings)) = &mut self.settings {
            settings.insert(key.into(), value.into());
        }
        self
    }

    /// Declares all its settings at once, in place of any earlier ones. They must serialize as a
    /// JSON object.
    pub fn settings(mut self, settings: impl Serialize) -> Self {
        self.settings = match serde_json::to_value(settings) {
            Ok(object @ Value::Object(_)) => Ok(object),
            Ok(_) => Err("they must serialize as a JSON object".to_owned()),
            Err(error) => Err(error.to_string()),
        };
        self
    }

    /// Needs the client to have the extension `id` too, added before or after this one.
    pub fn require_extension(mut self, id: impl Into<String>) -> Self {
        let id = id.into();
        let name = format!("the extension {id:?}");
        self.requirements
            .push((vec!["extensions".to_owned(), id], name));
        self
    }

    /// Needs the client to declare a core capability, such as `roots` or `elicitation.url`.
    pub fn require_capability(mut self, path: &str) -> Self {
        let name = format!("the capability `{path}`");
        self.requirements
            .push((path.split('.').map(str::to_owned).collect(), name));
        self
    }

    /// As [`ClientBuilder::on_request`](crate::client::ClientBuilder::on_request).
    pub fn on_request<P: DeserializeOwned, R: Serialize, F>(
        mut self,
        method: impl Into<String>,
        handler: impl Fn(P) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<R, RpcError>> + Send + 'static,
    {
        self.handlers
            .push((method.into(), CustomHandler::request(handler)));
        self
    }

    /// As [`ClientBuilder::on_notification`](crate::client::ClientBuilder::on_notification).
    pub fn on_notification<P: DeserializeOwned>(
        mut self,
        method: impl Into<String>,
        handler: impl Fn(P) + Send + Sync + 'static,
    ) -> Self {
        self.handlers
            .push((method.into(), CustomHandler::notification(handler)));
        self
    }

    /// Adds middleware. It keeps its order, at the position where the extension is added.
    pub fn middleware(mut self, middleware: impl Middleware) -> Self {
        self.middleware.push(middleware);
        self
    }

    /// Runs `work` on a task once the client has connected. It is stopped when the client is
    /// closed, or when the last clone but its own is dropped.
    pub fn background<F>(mut self, work: impl FnOnce(Client) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.background
            .push(Box::new(|client| Box::pin(work(client))));
        self
    }
}

impl fmt::Debug for Extension {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Extension").field(&self.id).finish()
    }
}

/// The parts of a builder's extensions that are used when it connects.
#[derive(Default)]
pub(super) struct InstalledExtensions {
    /// The id of each, and the source location where it was added.
    added: Vec<(String, String)>,
    requirements: Vec<(String, Vec<String>, String)>,
    pub(super) background: Vec<BackgroundWork>,
}

impl InstalledExtensions {
    pub(super) fn add(
        &mut self,
        extension: Extension,
        location: String,
        to: &mut ClientSettings,
    ) -> Result<(), String> {
        let id = extension.id;
        if let Some((_, first)) = self.added.iter().find(|(other, _)| *other == id) {
            return Err(format!(
                "the extension {id:?} is added at {first}, and again at {location}"
            ));
        }
        if id == mcp_protocol::keys::TASKS_EXTENSION {
            return Err(format!(
                "the extension {id:?} is built into the client, and added again at {location}; set value \
                 with `ClientBuilder::tasks`"
            ));
        }
        let settings = (extension.settings).map_err(|reason| {
            format!("the settings of the extension {id:?} are not valid: {reason}")
        })?;
        for (method, handler) in extension.handlers {
            to.handlers
                .custom
                .add(method, handler, format!("the extension {id:?}"))?;
        }
        to.extensions.insert(id.clone(), settings);
        to.middleware.append(extension.middleware);
        self.background.extend(extension.background);
        let requirements = extension.requirements.into_iter();
        self.requirements
            .extend(requirements.map(|(path, name)| (id.clone(), path, name)));
        self.added.push((id, location));
        Ok(())
    }

    /// Checks the requirements against the final settings, so that order does not matter.
    pub(super) fn check(&self, settings: &ClientSettings) -> Result<(), String> {
        let declared = settings.capabilities(settings.version.unwrap_or(ProtocolVersion::LATEST));
        for (id, path, name) in &self.requirements {
            let found = path.iter().fold(&declared, |value, key| &value[key]);
            if matches!(found, Value::Null | Value::Bool(false)) {
                return Err(format!(
                    "the extension {id:?} needs {name}, which this client lacks"
                ));
            }
        }
        Ok(())
    }
}
