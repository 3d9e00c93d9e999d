//! The sender of a message.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Extensions, HeaderMap};
use mcp_types::{LoggingLevel, ProtocolVersion, RpcError};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::limits::Bounded;
use crate::runtime;
use mcp_auth::Principal;
use mcp_protocol::revision::Revision;
use mcp_store::budget::{CallGroup, MemoryReservation, QuotaKey};

pub(crate) const NEEDS_SESSION: &str =
    "needs a session, and this server keeps none (`Server::sessionless`)";

/// The sender of a request, as its transport and session know it.
#[derive(Clone)]
pub(crate) struct Caller {
    pub(crate) version: ProtocolVersion,
    /// The session or connection whose later messages can refer to the request.
    pub(crate) channel: Option<Channel>,
    /// The session's record, which holds `capabilities` and `client`.
    pub(crate) record: Option<Bytes>,
    pub(crate) log_level: Option<LoggingLevel>,
    pub(crate) principal: Option<Principal>,
    /// Shared, since each middleware, provider and mount clones the caller.
    pub(crate) parts: Arc<RequestParts>,
    /// The transport can send messages ahead of the response.
    pub(crate) can_stream: bool,
    /// The transport has header parameters, which must match the arguments.
    pub(crate) has_header_params: bool,
    /// The server is sessionless and has no shared store, so the next request may reach an
    /// unrelated instance.
    pub(crate) lacks_shared_store: bool,
    /// There is no client: a test calls the function directly.
    pub(crate) is_detached: bool,
    /// The memory reserved for a large message, held until all work on it has ended.
    pub(crate) reservation: Option<Arc<MemoryReservation>>,
    /// Set if the message's calls continue after their client disconnects.
    pub(crate) call_group: Option<Arc<CallGroup>>,
}

/// The transport's data about a message. Only HTTP has headers.
#[derive(Clone, Default)]
pub(crate) struct RequestParts {
    pub(crate) headers: HeaderMap,
    pub(crate) extensions: Extensions,
}

impl Caller {
    pub(crate) fn new(version: ProtocolVersion) -> Self {
        Self {
            version,
            channel: None,
            record: None,
            log_level: None,
            principal: None,
            parts: Arc::default(),
            can_stream: true,
            has_header_params: false,
            lacks_shared_store: false,
            is_detached: false,
            reservation: None,
            call_group: None,
        }
    }

    /// The key of the caller's share of the budget. `None` if nothing distinguishes it from others.
    pub(crate) fn quota_key(&self) -> Option<QuotaKey> {
        let session = || Some(QuotaKey::new(&*self.channel.as_ref()?.id));
        (self.principal.as_ref().map(get_quota_key)).or_else(session)
    }

    /// When the caller's token expires, which ends its streams. A dedicated connection has no
    /// token.
    pub(crate) fn expiry(&self) -> Option<Instant> {
        /// A verifier tolerates clock skew. A token within that margin must not make its client
        /// reconnect in a tight loop.
        const MIN_LIFETIME: Duration = Duration::from_secs(5);
        let principal = self
            .principal
            .as_ref()
            .filter(|_| !self.has_dedicated_connection())?;
        let remaining = principal.claim("exp")?.as_f64()? - runtime::unix_millis() as f64 / 1000.0;
        let remaining = match remaining > 0.0 {
            true => Duration::try_from_secs_f64(remaining).ok()?,
            false => MIN_LIFETIME,
        };
        Some(Instant::now() + remaining.bounded())
    }

    pub(crate) fn channel(&self) -> Result<&Channel, RpcError> {
        self.channel
            .as_ref()
            .ok_or_else(|| match self.lacks_session() {
                true => RpcError::invalid_request(format!("this request {NEEDS_SESSION}")),
                false => RpcError::invalid_request("this request needs a session"),
            })
    }

    /// Whether the caller's revision has sessions, but the server is sessionless.
    pub(crate) fn lacks_session(&self) -> bool {
        self.version.has_sessions() && self.channel.is_none() && !self.is_detached
    }

    pub(crate) fn can_have_tasks(&self) -> bool {
        self.version.has_tasks() && !self.lacks_shared_store
    }

    /// Whether all of the caller's messages arrive on one connection to this process, as on stdio.
    pub(crate) fn has_dedicated_connection(&self) -> bool {
        (self.channel.as_ref()).is_some_and(|channel| channel.local.is_some())
    }
}

#[derive(Clone)]
pub(crate) struct Channel {
    pub(crate) id: Arc<str>,
    /// The record of a session that lives in its connection. Without it, the record is stored.
    pub(crate) local: Option<Arc<Mutex<Option<Bytes>>>>,
}

/// The key under which the budget counts the share of `principal`.
pub(crate) fn get_quota_key(principal: &Principal) -> QuotaKey {
    QuotaKey::new((principal.issuer(), principal.subject()))
}

/// The owner that stored records name: empty for an anonymous caller. The length prefix separates
/// the issuer from the subject. This is part of the stored formats.
pub(crate) fn format_owner(principal: Option<&Principal>) -> String {
    principal.map_or_else(String::new, |principal| {
        let issuer = principal.issuer().unwrap_or_default();
        format!("{}:{issuer}:{}", issuer.len(), principal.subject())
    })
}
