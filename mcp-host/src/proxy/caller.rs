//! The identity of a caller, which selects its upstream connection and its share of the limits.

use mcp_protocol::keys;
use mcp_protocol::revision::Revision;
use mcp_sdk::Context;
use mcp_sdk::message::Payload;
use mcp_sdk::server::{MemoryBudget, MemoryReservation, QuotaKey, Session};
use mcp_sdk::types::{ClientCapabilities, Implementation, ProtocolVersion, RpcError};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum CallerId {
    Session(String),
    /// A stateless caller with a connection of its own, as on stdio.
    Connection(String),
    /// A stateless caller on HTTP: its principal or token, or `None` if it is anonymous.
    Http(Option<String>),
}

impl CallerId {
    pub(super) fn from_context(cx: &Context) -> Self {
        // The token is unverified, but only its holder can send it.
        let hash_token = || {
            Some(format!(
                "{:?}",
                Sha256::digest(cx.headers().get("authorization")?)
            ))
        };
        match cx.connection_id() {
            Some(id) if cx.protocol_version().has_sessions() => Self::Session(id.to_owned()),
            Some(id) => Self::Connection(id.to_owned()),
            None => Self::Http(
                cx.principal()
                    .map(|_| format_principal(cx))
                    .or_else(hash_token),
            ),
        }
    }
}

/// Returns the key of the caller's share of memory, connections and suspended calls.
pub(super) fn get_quota_key(cx: &Context) -> QuotaKey {
    let from_token = || cx.headers().get("authorization").map(QuotaKey::new);
    cx.quota_key()
        .or_else(from_token)
        .unwrap_or(QuotaKey::ANONYMOUS)
}

/// Reserves `bytes` of the server's memory budget, from the caller's share.
pub(super) fn reserve_memory(cx: &Context, bytes: usize) -> Result<MemoryReservation, RpcError> {
    let reservation = cx
        .memory_budget()
        .try_reserve(Some(get_quota_key(cx)), bytes);
    reservation.map_err(|error| RpcError::internal(error.to_string()))
}

/// Returns the client capabilities of this request as JSON with sorted keys.
pub(super) fn format_capabilities(cx: &Context) -> String {
    let mut capabilities: Value = cx.meta(keys::CLIENT_CAPABILITIES).unwrap_or_default();
    capabilities.sort_all_objects();
    capabilities.to_string()
}

/// Whether nothing distinguishes this caller from others.
pub(super) fn is_anonymous(cx: &Context) -> bool {
    cx.connection_id().is_none()
        && cx.principal().is_none()
        && !cx.headers().contains_key("authorization")
}

/// Returns the owner of a sealed value. This text is part of a stored format.
pub(super) fn format_principal(cx: &Context) -> String {
    json!(
        cx.principal()
            .map(|principal| (principal.issuer(), principal.subject()))
    )
    .to_string()
}

/// What an upstream connection needs to know about the caller that it is opened for.
#[derive(Clone)]
pub(super) struct CallerProfile {
    /// The revision to request first. `None` negotiates the upstream's newest.
    pub(super) version: Option<ProtocolVersion>,
    pub(super) info: Option<Implementation>,
    pub(super) capabilities: ClientCapabilities,
    pub(super) session: Option<Session>,
    /// Other callers use the connection too, if the upstream turns out to be stateless.
    pub(super) is_shareable: bool,
    pub(super) budget: MemoryBudget,
    pub(super) quota_key: QuotaKey,
}

impl CallerProfile {
    pub(super) fn from_context(cx: &Context) -> Self {
        let (version, mut capabilities) = (cx.protocol_version(), cx.client_capabilities());
        // Each request that may become a task declares this extension itself.
        if let Some(extensions) = &mut capabilities.extensions {
            extensions.remove(keys::TASKS_EXTENSION);
        }
        Self {
            version: version.has_sessions().then_some(version),
            // A connection that others may share must not carry this caller's name.
            info: cx.connection_id().and_then(|_| cx.client_info()),
            capabilities,
            session: cx.session(),
            is_shareable: cx.connection_id().is_none(),
            budget: cx.memory_budget(),
            quota_key: get_quota_key(cx),
        }
    }

    /// During `initialize`, the context does not have the caller's description yet.
    pub(super) fn from_initialize(cx: &Context, params: &Payload, result: &Payload) -> Self {
        Self {
            version: result.get("protocolVersion"),
            info: cx.connection_id().and_then(|_| params.get("clientInfo")),
            capabilities: params.get("capabilities").unwrap_or_default(),
            ..Self::from_context(cx)
        }
    }

    /// Reserves `bytes` from this caller's share, if they fit.
    pub(super) fn reserve_memory(&self, bytes: usize) -> Option<MemoryReservation> {
        self.budget.try_reserve(Some(self.quota_key), bytes).ok()
    }
}
