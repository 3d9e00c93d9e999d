//! The span and the metrics of one request or notification, at its sender or its receiver.

use std::fmt::Display;

use mcp_types::{JsonObject, RpcError};
#[cfg(feature = "server")]
use serde_json::Value;
use serde_json::value::RawValue;
use tracing::field::{Empty, display};
use tracing::{Level, Span};

use super::peer::{Peer, Side};
use mcp_protocol::json::find_member;
use mcp_protocol::message::Message;
use mcp_protocol::method::Method;

/// The maximum length of a span attribute that a peer controls.
const MAX_ATTRIBUTE_CHARS: usize = 1024;

/// The codes for a request that the caller got wrong. They are errors only in the caller's span.
const CALLER_ERRORS: [i64; 5] = [
    RpcError::PARSE_ERROR,
    RpcError::INVALID_REQUEST,
    RpcError::METHOD_NOT_FOUND,
    RpcError::INVALID_PARAMS,
    RpcError::RESOURCE_NOT_FOUND,
];

/// The name or the URI that an operation addresses.
#[derive(Clone, Copy)]
pub(crate) enum OperationTarget<'a> {
    Tool(&'a str),
    Prompt(&'a str),
    Resource(&'a str),
}

pub(crate) struct Operation<'a> {
    pub(crate) method: &'a str,
    pub(crate) target: Option<OperationTarget<'a>>,
    /// Whether this program defines the method and the target. Otherwise a peer controls them, and
    /// their unbounded cardinality excludes them from labels and span names.
    pub(crate) is_registered: bool,
}

impl<'a> Operation<'a> {
    /// `name` is the `name` or the `uri` of its parameters.
    pub(crate) fn new(method: &'a str, name: Option<&'a str>, is_registered: bool) -> Self {
        let target = name.and_then(|name| match Method::parse(method)? {
            Method::CallTool => Some(OperationTarget::Tool(name)),
            Method::GetPrompt => Some(OperationTarget::Prompt(name)),
            Method::ReadResource
            | Method::Subscribe
            | Method::Unsubscribe
            | Method::ResourceUpdated => Some(OperationTarget::Resource(name)),
            _ => None,
        });
        Self {
            method,
            target,
            is_registered,
        }
    }
}

/// How an operation ended.
#[derive(Clone, Copy)]
pub(crate) enum SpanStatus<'a> {
    Ok,
    Rpc(&'a RpcError),
    /// An HTTP error status without a JSON-RPC error.
    #[cfg(feature = "client")]
    Http(u16),
    /// Any other failure, with its `error.type`.
    Failed(&'static str),
}

impl<'a> SpanStatus<'a> {
    pub(crate) fn from_result<T>(result: &'a Result<T, RpcError>) -> Self {
        (result.as_ref().err()).map_or(Self::Ok, Self::Rpc)
    }

    pub(crate) fn from_tool_result(is_error: bool) -> Self {
        if is_error {
            Self::Failed("_OTHER")
        } else {
            Self::Ok
        }
    }
}

/// One operation from its start to its end. Dropping it before [`end`](Self::end) records a
/// cancellation. It is empty and free if neither spans nor metrics are enabled.
#[derive(Default)]
pub(crate) struct Observation(Option<Box<ActiveObservation>>);

struct ActiveObservation {
    span: Span,
    side: Side,
    #[cfg(feature = "metrics")]
    timer: super::metrics::OperationTimer,
}

impl Observation {
    pub(crate) fn is_enabled() -> bool {
        cfg!(feature = "metrics") || tracing::level_enabled!(Level::INFO)
    }

    /// Starts the span of a message to `peer`.
    pub(crate) fn start_outgoing(peer: &Peer, operation: &Operation<'_>) -> Self {
        Self::start(Side::Client, peer, operation)
    }

    /// Starts the span of a message from `peer`, as a child of the trace context in `params`.
    #[cfg_attr(not(feature = "opentelemetry"), expect(unused_variables))]
    pub(crate) fn start_incoming(peer: &Peer, operation: &Operation<'_>, params: &str) -> Self {
        let observation = Self::start(Side::Server, peer, operation);
        #[cfg(feature = "opentelemetry")]
        if let Some(span) = observation.span() {
            super::trace_context::set_remote_parent(span, params);
        }
        observation
    }

    /// Like [`start_outgoing`](Self::start_outgoing), for a message that may be forwarded from
    /// another peer. Adds the trace context to `message`.
    pub(crate) fn start_outgoing_message(peer: &Peer, message: &mut Message) -> Self {
        let uri = find_uri(message.params().as_str());
        let observation = Self::start_outgoing(
            peer,
            &Operation::new(message.method(), uri.as_deref(), false),
        );
        // An explicit `traceparent` takes precedence.
        if message.params().meta::<&RawValue>("traceparent").is_none() {
            for (key, value) in observation.export_trace_context() {
                message.params_mut().insert_meta(&key, value);
            }
        }
        observation
    }

    /// Like [`start_incoming`](Self::start_incoming), for a message that names no tool or prompt.
    #[cfg(feature = "client")]
    pub(crate) fn start_incoming_message(peer: &Peer, method: &str, params: &str) -> Self {
        let uri = find_uri(params);
        Self::start_incoming(peer, &Operation::new(method, uri.as_deref(), false), params)
    }

    fn start(side: Side, peer: &Peer, operation: &Operation<'_>) -> Self {
        let method = match Method::parse(operation.method) {
            // The items of a stream are part of their call.
            Some(Method::StreamOpen | Method::StreamItem | Method::StreamAck) => return Self(None),
            None if !operation.is_registered => "_OTHER",
            _ => operation.method,
        };
        let (tool, prompt, uri) = match operation.target {
            Some(OperationTarget::Tool(name)) => (Some(name), None, None),
            Some(OperationTarget::Prompt(name)) => (None, Some(name), None),
            Some(OperationTarget::Resource(uri)) => (None, None, Some(uri)),
            None => (None, None, None),
        };
        let [registered_tool, registered_prompt] =
            [tool, prompt].map(|name| name.filter(|_| operation.is_registered));
        let gen_ai = (method == Method::CallTool.name()).then_some("execute_tool");
        let [transport, protocol, protocol_version] = peer.network.attributes();
        // The peer's address is recorded only for a message from the MCP client to the MCP server.
        let address = |role| (peer.address.as_ref()).filter(|_| peer.side == role && side != role);
        let (server, client) = (address(Side::Server), address(Side::Client));
        let span = tracing::info_span!(
            target: "mcp_sdk::telemetry",
            "mcp",
            otel.name = (registered_tool.or(registered_prompt))
                .map_or_else(|| method.to_owned(), |name| format!("{method} {name}")),
            otel.kind = if side == Side::Server { "server" } else { "client" },
            otel.status_code = Empty,
            otel.status_description = Empty,
            "mcp.method.name" = method,
            mcp.protocol.version = peer.version.as_str(),
            mcp.session.id = peer.session.as_deref(),
            mcp.resource.uri = uri.map(truncate),
            gen_ai.operation.name = gen_ai,
            gen_ai.tool.name = tool.map(truncate),
            gen_ai.prompt.name = prompt.map(truncate),
            jsonrpc.request.id = Empty,
            network.transport = transport,
            network.protocol.name = protocol,
            network.protocol.version = protocol_version,
            server.address = server.map(|(host, _)| host.as_str()),
            server.port = server.map(|(_, port)| i64::from(*port)),
            client.address = client.map(|(host, _)| host.as_str()),
            client.port = client.map(|(_, port)| i64::from(*port)),
            rpc.status_code = Empty,
            "error.type" = Empty,
        );
        #[cfg(feature = "metrics")]
        let labels = [
            ("mcp.method.name", Some(method)),
            ("gen_ai.tool.name", registered_tool),
            ("gen_ai.prompt.name", registered_prompt),
            ("gen_ai.operation.name", gen_ai),
        ];
        Self(Some(Box::new(ActiveObservation {
            span,
            side,
            #[cfg(feature = "metrics")]
            timer: super::metrics::OperationTimer::start(side, peer, labels),
        })))
    }

    /// Runs `function` inside the span.
    #[cfg(feature = "client")]
    pub(crate) fn in_scope<T>(&self, function: impl FnOnce() -> T) -> T {
        let _entered = self.span().map(Span::enter);
        function()
    }

    pub(crate) fn record_request_id(&self, id: &dyn Display) {
        if let Some(span) = self.span() {
            span.record("jsonrpc.request.id", truncate(&id.to_string()));
        }
    }

    /// Sets the tool or prompt of the request `method`, once it is known to exist.
    #[cfg(feature = "server")]
    pub(crate) fn set_target(&mut self, method: &str, name: &str) {
        let (Some(active), Some(core_method)) = (&mut self.0, Method::parse(method)) else {
            return;
        };
        let key = match core_method {
            Method::CallTool => "gen_ai.tool.name",
            Method::GetPrompt | Method::Complete => "gen_ai.prompt.name",
            _ => return,
        };
        let span_name = format!("{method} {name}");
        active.span.record("otel.name", span_name.as_str());
        #[cfg(feature = "opentelemetry")]
        super::trace_context::rename_span(&active.span, span_name);
        if core_method == Method::Complete {
            active.span.record(key, name);
        }
        #[cfg(feature = "metrics")]
        active.timer.set_label(key, name);
    }

    pub(crate) fn is_active(&self) -> bool {
        self.0.is_some()
    }

    pub(crate) fn span(&self) -> Option<&Span> {
        self.0
            .as_ref()
            .map(|active| &active.span)
            .filter(|span| !span.is_disabled())
    }

    /// Returns the `_meta` entries that carry this span's trace context.
    pub(crate) fn export_trace_context(&self) -> JsonObject {
        #[cfg(feature = "opentelemetry")]
        if self.is_active() {
            return super::trace_context::export(self.span());
        }
        JsonObject::new()
    }

    /// Adds this span's trace context to the `_meta` of `params`, which must be an object.
    #[cfg(feature = "server")]
    pub(crate) fn inject_trace_context(&self, params: &mut Value) {
        for (key, value) in self.export_trace_context() {
            params["_meta"][key] = value;
        }
    }

    pub(crate) fn end(&mut self, status: SpanStatus<'_>) {
        let Some(active) = self.0.take() else {
            return;
        };
        let (error_type, rpc_error) = match status {
            SpanStatus::Ok => (None, None),
            SpanStatus::Rpc(error) => {
                let is_failure =
                    active.side == Side::Client || !CALLER_ERRORS.contains(&error.code);
                (is_failure.then(|| error.code.to_string()), Some(error))
            }
            #[cfg(feature = "client")]
            SpanStatus::Http(status) => (Some(status.to_string()), None),
            SpanStatus::Failed(error_type) => (Some(error_type.to_owned()), None),
        };
        let code = rpc_error.map(|error| error.code);
        active.span.record("rpc.status_code", code.map(display));
        if let Some(error_type) = &error_type {
            let description = rpc_error.map(|error| truncate(&error.message));
            (active.span)
                .record("error.type", error_type.as_str())
                .record("otel.status_code", "error")
                .record("otel.status_description", description);
        }
        #[cfg(feature = "metrics")]
        active.timer.end(error_type, code);
    }
}

impl Drop for Observation {
    fn drop(&mut self) {
        self.end(SpanStatus::Failed("cancelled"));
    }
}

fn find_uri(params: &str) -> Option<String> {
    serde_json::from_str(find_member(params, "uri")?).ok()
}

fn truncate(text: &str) -> &str {
    (text.char_indices().nth(MAX_ATTRIBUTE_CHARS)).map_or(text, |(end, _)| &text[..end])
}
