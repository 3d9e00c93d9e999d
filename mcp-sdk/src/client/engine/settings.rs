//! A client's settings, and the capabilities that they imply.

use std::time::Duration;

use mcp_protocol::keys;
use mcp_protocol::revision::Revision;
use mcp_types::{Implementation, JsonObject, LoggingLevel, ProtocolVersion};
use serde_json::{Value, json};

use super::incoming::handlers::ClientHandlers;
use super::middleware::MiddlewareStack;

pub(crate) struct ClientSettings {
    pub(crate) info: Implementation,
    pub(crate) capabilities: JsonObject,
    pub(crate) version: Option<ProtocolVersion>,
    pub(crate) handlers: ClientHandlers,
    pub(crate) middleware: MiddlewareStack,
    /// The id and the settings of each extension.
    pub(crate) extensions: JsonObject,
    pub(crate) log_level: Option<LoggingLevel>,
    pub(crate) tasks: bool,
    /// The extension that the OAuth grant belongs to.
    pub(crate) auth_extension: Option<&'static str>,
    pub(crate) timeout: Duration,
    /// The default for calls without their own deadline.
    pub(crate) deadline: Option<Duration>,
    pub(crate) max_message_bytes: usize,
    pub(crate) memory_budget: Option<crate::client::transport::meter::BudgetShare>,
    pub(crate) max_decoded_bytes: usize,
    pub(crate) max_list_bytes: usize,
    pub(crate) max_list_items: usize,
    pub(crate) max_input_rounds: usize,
    pub(crate) max_cache_bytes: usize,
    pub(crate) stream_window: u64,
}

impl Default for ClientSettings {
    fn default() -> Self {
        Self {
            info: Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION")),
            capabilities: JsonObject::new(),
            version: None,
            handlers: ClientHandlers::default(),
            middleware: MiddlewareStack::default(),
            extensions: JsonObject::new(),
            log_level: None,
            tasks: true,
            auth_extension: None,
            timeout: Duration::from_secs(300),
            deadline: None,
            max_message_bytes: 64 << 20,
            memory_budget: None,
            max_decoded_bytes: 512 << 20,
            max_list_bytes: 256 << 20,
            max_list_items: 100_000,
            max_input_rounds: 32,
            max_cache_bytes: 16 << 20,
            stream_window: 256,
        }
    }
}

impl ClientSettings {
    /// The client's info, with only the members that `version` defines.
    pub(crate) fn info(&self, version: ProtocolVersion) -> Value {
        let mut info = json!(self.info);
        version.prune("Implementation", &mut info);
        info
    }

    /// The client's capabilities, with only the members that `version` defines.
    pub(crate) fn capabilities(&self, version: ProtocolVersion) -> Value {
        let handlers = &self.handlers;
        let mut all = Value::Object(self.capabilities.clone());
        let mut declare = |path: &[&str]| {
            let value = path.iter().fold(&mut all, |value, key| &mut value[key]);
            if value.is_null() {
                *value = json!({});
            }
        };
        if handlers.form.is_some() && version.has_elicitation() {
            declare(&["elicitation"]);
        }
        if handlers.form.is_some() && version.has_elicitation_modes() {
            declare(&["elicitation", "form"]);
        }
        if handlers.url.is_some() && version.has_elicitation_modes() {
            declare(&["elicitation", "url"]);
        }
        if handlers.sampling.is_some() {
            declare(&["sampling"]);
        }
        if self.tasks && version.has_tasks() {
            declare(&["extensions", keys::TASKS_EXTENSION]);
        }
        if let Some(extension) = self
            .auth_extension
            .filter(|_| version.has_extension_capabilities())
        {
            declare(&["extensions", extension]);
        }
        if handlers.roots.is_some() {
            declare(&["roots"]);
            if version.has_sessions() {
                all["roots"]["listChanged"] = true.into();
            }
        }
        // Older schemas do not name `extensions`, but allow it, and their extensions rely on it.
        let mut extensions = all["extensions"].as_object().cloned().unwrap_or_default();
        extensions.extend(self.extensions.clone());
        version.prune("ClientCapabilities", &mut all);
        if !extensions.is_empty() {
            all["extensions"] = extensions.into();
        }
        all
    }
}
