//! The result of a handshake.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use mcp_protocol::keys;
use mcp_protocol::message::{Message, Payload};
use mcp_protocol::method::Method;
use mcp_protocol::revision::Revision;
use mcp_types::{Implementation, ProtocolVersion, ServerCapabilities};

use crate::client::codec::arguments::Arguments;
use crate::client::engine::observe;
use crate::client::engine::observe::ClientObserver;
use crate::client::engine::services::ClientServices;
use crate::client::engine::settings::ClientSettings;
use crate::client::error::ClientError;
use crate::client::transport::interface::{
    Listening, NOTIFICATION_RETRY_BUDGET, Transport, deliver,
};
use crate::telemetry::{SessionTimer, SpanStatus};

/// One revision on one transport. Under a stateless revision it exists only on the client.
pub(crate) struct ClientSession {
    pub(crate) version: ProtocolVersion,
    pub(crate) transport: Arc<dyn Transport>,
    /// The `_meta` of every request, except for entries that a request has itself.
    pub(crate) meta: Payload,
    /// The flow-control window in items, for a transport with no per-request backpressure.
    pub(crate) window: Option<u64>,
    /// The unmodified result of `initialize` or `server/discover`.
    pub(crate) description: Payload,
    pub(crate) info: Option<Implementation>,
    pub(crate) capabilities: ServerCapabilities,
    pub(crate) instructions: Option<String>,
    /// Both sides have declared tasks.
    pub(crate) has_tasks: bool,
    /// The server accepts the task-augmented `tools/call` of 2025-11-25.
    pub(crate) has_session_tasks: bool,
    /// The 1-based position of this session among those of its connection.
    pub(crate) generation: u64,
    pub(crate) has_completed_tool_call: AtomicBool,
    /// Keeps the standalone stream open, so that the server can reach the handlers outside a call.
    pub(crate) listening: Option<Listening>,
    pub(crate) observer: ClientObserver,
    pub(crate) timer: SessionTimer,
}

impl ClientSession {
    pub(crate) fn new(
        services: &ClientServices,
        version: ProtocolVersion,
        transport: Arc<dyn Transport>,
    ) -> Self {
        let settings = &services.settings;
        let mut meta = Arguments::new();
        if !version.has_sessions() {
            meta = meta
                .arg(keys::PROTOCOL_VERSION, &version)
                .arg(keys::CLIENT_INFO, &settings.info(version))
                .arg(keys::CLIENT_CAPABILITIES, &settings.capabilities(version))
                .optional(keys::LOG_LEVEL, &settings.log_level);
        }
        Self {
            version,
            meta: meta.into_payload().unwrap_or_default(),
            description: Payload::new(),
            window: transport.is_multiplexed().then_some(settings.stream_window),
            transport,
            info: None,
            capabilities: ServerCapabilities::default(),
            instructions: None,
            has_tasks: false,
            has_session_tasks: false,
            generation: 1,
            has_completed_tool_call: AtomicBool::new(false),
            listening: None,
            observer: services.observer.clone(),
            timer: SessionTimer::default(),
        }
    }

    /// Whether requests repeat their method, name and marked arguments in headers.
    pub(crate) fn uses_routing_headers(&self) -> bool {
        self.version.mirrors_headers() && !self.transport.is_multiplexed()
    }

    /// Sends a notification, unless middleware drops it.
    pub(crate) async fn notify(
        &self,
        settings: &ClientSettings,
        mut message: Message,
    ) -> Result<(), ClientError> {
        let mut observation = self.observer.notification(&mut message);
        // A custom notification may have side effects.
        let is_idempotent = Method::parse(message.method()).is_some();
        let Some(text) = settings.middleware.outgoing(message) else {
            return Ok(());
        };
        let sent = deliver(
            self.transport.clone().message_sender(),
            text,
            NOTIFICATION_RETRY_BUDGET,
            is_idempotent,
        )
        .await;
        observation.end(
            sent.as_ref()
                .err()
                .map_or(SpanStatus::Ok, observe::to_span_status),
        );
        sent
    }

    pub(crate) fn is_lost(&self) -> bool {
        self.transport.lost().is_cancelled()
    }
}
