//! Reports the client's messages to telemetry.

use std::sync::Arc;

use mcp_protocol::message::Message;
use mcp_types::ProtocolVersion;
use parking_lot::Mutex;

use super::call::request::OutgoingRequest;
use crate::client::error::ClientError;
use crate::telemetry::{Observation, Operation, Peer, Side, SpanStatus};

/// The server's telemetry attributes. The transport sets the address, and the handshake the rest.
#[derive(Clone)]
pub(crate) struct ClientObserver(pub(super) Arc<Mutex<Peer>>);

impl ClientObserver {
    pub(super) fn new() -> Self {
        let server = Peer::new(Side::Server, ProtocolVersion::LATEST);
        Self(Arc::new(Mutex::new(server)))
    }

    fn observe(&self, start: impl FnOnce(Peer) -> Observation) -> Observation {
        let server = Observation::is_enabled().then(|| self.0.lock().clone());
        server.map(start).unwrap_or_default()
    }

    pub(super) fn request(
        &self,
        request: &OutgoingRequest,
        id: u64,
        version: ProtocolVersion,
    ) -> Observation {
        self.observe(|mut server| {
            server.version = version;
            // A raw call may forward names chosen by another peer, which must not become metric
            // labels.
            let operation = Operation::new(request.method.as_str(), request.name(), !request.raw);
            let observation = Observation::start_outgoing(&server, &operation);
            observation.record_request_id(&id);
            observation
        })
    }

    pub(super) fn notification(&self, message: &mut Message) -> Observation {
        self.observe(|server| Observation::start_outgoing_message(&server, message))
    }

    pub(super) fn received(&self, method: &str, params: &str) -> Observation {
        self.observe(|server| Observation::start_incoming_message(&server, method, params))
    }
}

pub(super) fn to_span_status(error: &ClientError) -> SpanStatus<'_> {
    match error {
        ClientError::Rpc(error) => SpanStatus::Rpc(error),
        ClientError::Transport(error) => error
            .status()
            .map_or(SpanStatus::Failed("transport"), SpanStatus::Http),
        ClientError::Timeout(_) => SpanStatus::Failed("timeout"),
        _ => SpanStatus::Failed("_OTHER"),
    }
}
