//! Identifies the caller of a message: its revision, session and principal. A transport only
//! supplies the facts.

use std::sync::Arc;

use http::{Extensions, HeaderMap};
use mcp_types::{ProtocolVersion, RpcError};

use crate::handler::caller::{Caller, Channel};
use crate::handler::request_error::RequestError;
use crate::server::core::Core;
use crate::server::state::session::SessionView;
use mcp_auth::Principal;
use mcp_protocol::envelope::Request;
#[cfg(feature = "http-server")]
use mcp_protocol::header;
use mcp_protocol::keys;
use mcp_protocol::method::Method;
use mcp_protocol::revision::{self, LATEST_WITH_SESSIONS, Revision};
use mcp_store::budget::MemoryReservation;

/// What a transport knows about the source of a message.
#[derive(Clone)]
pub(super) struct MessageOrigin {
    pub(super) session_source: SessionSource,
    pub(super) principal: Option<Principal>,
    pub(super) headers: HeaderMap,
    pub(super) extensions: Extensions,
    /// The transport can send messages ahead of the response.
    pub(super) can_stream: bool,
    /// The memory reservation of a large message.
    pub(super) reservation: Option<Arc<MemoryReservation>>,
}

/// How the session of a message is determined.
#[derive(Clone)]
pub(super) enum SessionSource {
    /// By its connection, which also holds the session record.
    Connection(Channel),
    /// Streamable HTTP: by the session header, unless the request is stateless.
    #[cfg(feature = "http-server")]
    Header,
    /// Streamable HTTP on a sessionless server, which ignores the session header.
    #[cfg(feature = "http-server")]
    Sessionless { shares_store: bool },
    /// HTTP+SSE: by its URL, which the transport has looked up to find the stream.
    #[cfg(feature = "http-server")]
    Url(SessionView),
}

impl MessageOrigin {
    /// The sender of `request`.
    #[cfg_attr(not(feature = "http-server"), expect(unused_variables))]
    pub(super) async fn identify_caller(
        self,
        core: &Core,
        request: &Request,
    ) -> Result<Caller, RequestError> {
        let is_ping = request.method == Method::Ping.name();
        let caller = match &self.session_source {
            SessionSource::Connection(channel) => match self.get_local_session(channel) {
                _ if request.claims_stateless() => identify_stateless_caller(request)?,
                Some(_) if request.opens_session() => {
                    let message = "this connection is initialized already";
                    return Err(RpcError::invalid_request(message).into());
                }
                Some(session) => session.caller(),
                None if request.opens_session() || is_ping => Caller::new(LATEST_WITH_SESSIONS),
                None => identify_stateless_caller(request)?,
            },
            #[cfg(feature = "http-server")]
            SessionSource::Header if request.opens_session() => Caller {
                channel: Some(Channel {
                    id: mcp_protocol::random::generate_id().into(),
                    local: None,
                }),
                ..Caller::new(LATEST_WITH_SESSIONS)
            },
            #[cfg(feature = "http-server")]
            SessionSource::Sessionless { .. } if request.opens_session() => {
                Caller::new(LATEST_WITH_SESSIONS)
            }
            #[cfg(feature = "http-server")]
            SessionSource::Header | SessionSource::Sessionless { .. } => {
                let is_probe =
                    request.method == Method::Discover.name() && !self.has_session_header();
                if request.claims_stateless() || header::claims_stateless(&self.headers) || is_probe
                {
                    header::check_standard(&self.headers, request)
                        .map_err(RequestError::malformed)?;
                    let mut caller = identify_stateless_caller(request)?;
                    caller.has_header_params = caller.version.mirrors_headers();
                    caller
                } else if matches!(self.session_source, SessionSource::Sessionless { .. }) {
                    self.identify_sessionless_caller()?
                } else {
                    header::parse_version(&self.headers).map_err(RequestError::malformed)?;
                    self.load_session(core).await?.caller()
                }
            }
            #[cfg(feature = "http-server")]
            SessionSource::Url(session) => {
                let is_allowed = session.version.is_some() || request.opens_session() || is_ping;
                if request.claims_stateless() || !is_allowed {
                    let message = "on HTTP+SSE, send `initialize` first";
                    return Err(RequestError::malformed(RpcError::invalid_request(message)));
                }
                session.clone().caller()
            }
        };
        Ok(self.complete_caller(caller))
    }

    /// The sender of a notification or a response, which does not state its revision.
    #[cfg_attr(not(feature = "http-server"), expect(unused_variables))]
    pub(super) async fn identify_sender(self, core: &Core) -> Result<Caller, RequestError> {
        let session = match &self.session_source {
            SessionSource::Connection(channel) => self.get_local_session(channel),
            #[cfg(feature = "http-server")]
            SessionSource::Header if header::claims_stateless(&self.headers) => None,
            #[cfg(feature = "http-server")]
            SessionSource::Header => Some(self.load_session(core).await?),
            #[cfg(feature = "http-server")]
            SessionSource::Sessionless { .. } => {
                let caller = self.identify_sessionless_caller()?;
                return Ok(self.complete_caller(caller));
            }
            #[cfg(feature = "http-server")]
            SessionSource::Url(session) => Some(session.clone()),
        };
        let build_stateless_caller = || Caller::new(ProtocolVersion::LATEST);
        Ok(self.complete_caller(session.map_or_else(build_stateless_caller, SessionView::caller)))
    }

    /// The sender of a batch. With no session it counts as stateless, so the error says that its
    /// revision has no batches.
    pub(super) async fn identify_batch_sender(self, core: &Core) -> Result<Caller, RequestError> {
        #[cfg(feature = "http-server")]
        if matches!(self.session_source, SessionSource::Header) && !self.has_session_header() {
            return Ok(self.complete_caller(Caller::new(ProtocolVersion::LATEST)));
        }
        self.identify_sender(core).await
    }

    fn complete_caller(self, mut caller: Caller) -> Caller {
        match self.session_source {
            SessionSource::Connection(channel) => caller.channel = Some(channel),
            #[cfg(feature = "http-server")]
            SessionSource::Sessionless { shares_store } => {
                caller.lacks_shared_store = !shares_store
            }
            #[cfg(feature = "http-server")]
            SessionSource::Header | SessionSource::Url(_) => {}
        }
        caller.principal = self.principal;
        let parts = Arc::make_mut(&mut caller.parts);
        (parts.headers, parts.extensions) = (self.headers, self.extensions);
        caller.can_stream = self.can_stream;
        caller.reservation = self.reservation;
        caller
    }

    fn get_local_session(&self, channel: &Channel) -> Option<SessionView> {
        let record = channel.local.as_ref()?.lock().clone()?;
        SessionView::from_record(channel.clone(), record, self.principal.as_ref()).ok()?
    }
}

#[cfg(feature = "http-server")]
impl MessageOrigin {
    pub(super) fn has_session_header(&self) -> bool {
        self.headers.contains_key(mcp_protocol::header::SESSION_ID)
    }

    /// The sender of the GET that opens an HTTP+SSE session, which has no revision yet.
    pub(super) fn identify_stream_opener(self, channel: Channel) -> Caller {
        let mut caller = Caller::new(LATEST_WITH_SESSIONS);
        caller.channel = Some(channel);
        self.complete_caller(caller)
    }

    /// The sender of a GET or a DELETE, which exist only in a session.
    pub(super) async fn identify_session_owner(self, core: &Core) -> Result<Caller, RequestError> {
        let caller = self.load_session(core).await?.caller();
        Ok(self.complete_caller(caller))
    }

    /// With no session, only the header gives the revision.
    fn identify_sessionless_caller(&self) -> Result<Caller, RequestError> {
        let header_version =
            header::parse_version(&self.headers).map_err(RequestError::malformed)?;
        Ok(Caller::new(
            header_version.unwrap_or(mcp_protocol::revision::DEFAULT_HTTP_VERSION),
        ))
    }

    async fn load_session(&self, core: &Core) -> Result<SessionView, RequestError> {
        let Some(id) = self.headers.get(mcp_protocol::header::SESSION_ID) else {
            let message = "send the Mcp-Session-Id header that `initialize` returned, or the `_meta` of protocol 2026-07-28";
            return Err(RequestError::malformed(RpcError::invalid_request(message)));
        };
        header::parse_version(&self.headers).map_err(RequestError::malformed)?;
        let id = id.to_str().unwrap_or_default().trim_ascii();
        let session = SessionView::open(&core.cluster, id, self.principal.as_ref()).await?;
        // The id of an HTTP+SSE session appears in URLs and thus in logs, so it is not valid here.
        let session = session.filter(|session| session.stream_at.is_none());
        session.ok_or_else(RequestError::unknown_session)
    }
}

/// The sender of a request outside any session, whose `_meta` must have its version and
/// capabilities.
fn identify_stateless_caller(request: &Request) -> Result<Caller, RequestError> {
    let build_missing_key_error = |key: &str| {
        let message = format!(
            "`params._meta` needs {key:?}, unless the request is in a session that `initialize` opened"
        );
        RequestError::malformed(RpcError::invalid_params(message))
    };
    match &request.version {
        Some(Err(unknown)) => Err(RequestError::malformed(
            revision::unsupported_version_error(unknown),
        )),
        Some(Ok(version)) if !version.has_sessions() && request.has_capabilities => {
            let mut caller = Caller::new(*version);
            caller.log_level = request.log_level;
            Ok(caller)
        }
        Some(Ok(version)) if !version.has_sessions() => {
            Err(build_missing_key_error(keys::CLIENT_CAPABILITIES))
        }
        Some(Ok(version)) => Err(RequestError::malformed(RpcError::invalid_request(format!(
            "protocol {version} needs `initialize` first"
        )))),
        None => Err(build_missing_key_error(keys::PROTOCOL_VERSION)),
    }
}
