//! Telemetry for the messages that the server sends to a caller.

use std::net::SocketAddr;

use serde_json::Value;

use super::caller::Caller;
use crate::telemetry::{Observation, Operation, Peer, Side, SpanStatus};
use mcp_protocol::message::Message;
use mcp_protocol::method::Method;
use mcp_protocol::revision::Revision;

impl Caller {
    /// The caller as telemetry describes it. `None` if telemetry is disabled.
    pub(crate) fn peer(&self) -> Option<Peer> {
        if !Observation::is_enabled() || self.is_detached {
            return None;
        }
        let mut peer = Peer::new(Side::Client, self.version);
        let address = self.parts.extensions.get::<SocketAddr>();
        peer.address =
            address.map(|address| (address.ip().to_canonical().to_string(), address.port()));
        peer.network = self.parts.extensions.get().copied().unwrap_or_default();
        let session = self
            .channel
            .as_ref()
            .filter(|_| self.version.has_sessions());
        peer.set_session(session.map(|channel| channel.id.as_bytes()));
        Some(peer)
    }

    /// Records a notification to the caller, and adds its trace context to `params`.
    pub(crate) fn observe_notification(&self, method: Method, params: &mut Value) {
        if let Some(peer) = self.peer() {
            let operation = Operation::new(method.name(), None, true);
            let mut observation = Observation::start_outgoing(&peer, &operation);
            observation.inject_trace_context(params);
            observation.end(SpanStatus::Ok);
        }
    }
}

/// Starts the span of a message to `peer`, and adds its trace context to `message`.
pub(crate) fn outgoing(peer: Option<&Peer>, message: &mut Message) -> Observation {
    (peer.map(|peer| Observation::start_outgoing_message(peer, message))).unwrap_or_default()
}
