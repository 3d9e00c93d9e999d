//! The handshake: negotiates the server's transport and protocol revision.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::future::BoxFuture;
use mcp_protocol::json::{find_member, has_object};
use mcp_protocol::keys;
use mcp_protocol::message::{Message, Payload};
use mcp_protocol::method::Method;
use mcp_protocol::revision::{LATEST_WITH_SESSIONS, Revision, find_latest_supported};
use mcp_types::{ProtocolVersion, RpcError};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::timeout;

use super::state::ClientSession;
use crate::client::backoff::Backoff;
use crate::client::codec::memory::parse_bounded;
use crate::client::engine::call::attempt::{AttemptOptions, RequestAttempt};
use crate::client::engine::call::request::{OutgoingRequest, RetryPolicy};
use crate::client::engine::services::ClientServices;
use crate::client::error::{ClientError, FailureKind, RejectionKind, excerpt};
use crate::client::transport::interface::{
    Connector, RequestEvent, ServerLocation, SessionId, Transport,
};
use crate::middleware::Destination;

/// Long enough for a launcher such as `npx` to download the server first.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(120);
/// How long a server may ignore `server/discover` before `initialize` is tried. Also the timeout of
/// `notifications/initialized`.
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

/// Opens a session. `previous` is the revision of the one that was lost, if any.
pub(crate) async fn open(
    services: &ClientServices,
    connector: &dyn Connector,
    previous: Option<ProtocolVersion>,
) -> Result<ClientSession, ClientError> {
    let limit = services.settings.timeout.min(HANDSHAKE_TIMEOUT);
    let handshake = Handshake {
        services,
        connector,
    };
    let negotiating = Box::pin(handshake.negotiate(previous));
    let mut session = services.clock.deadline(limit, negotiating).await??;
    // Two revisions may have been tried concurrently.
    services.responder.set_version(session.version);
    let extensions = session.capabilities.extensions.as_ref();
    session.has_tasks = services.settings.tasks
        && session.version.has_tasks()
        && extensions.is_some_and(|all| all.contains_key(keys::TASKS_EXTENSION));
    let path = ["capabilities", "tasks", "requests", "tools", "call"];
    session.has_session_tasks =
        session.version.has_sessions() && has_object(session.description.as_str(), &path);
    (services.has_session_tasks).store(session.has_session_tasks, Ordering::Relaxed);
    Ok(session)
}

enum ProbeOutcome {
    Stateless(Box<ClientSession>),
    /// The server requires `initialize`, with this revision or an older one.
    Older(ProtocolVersion),
}

struct Handshake<'a> {
    services: &'a ClientServices,
    connector: &'a dyn Connector,
}

impl Handshake<'_> {
    async fn negotiate(
        &self,
        previous: Option<ProtocolVersion>,
    ) -> Result<ClientSession, ClientError> {
        let transport = self.connector.connect()?;
        let pinned = self.services.settings.version;
        // A revision with sessions that is pinned, or was agreed before, needs no probe.
        if let Some(version) = pinned.or(previous).filter(|known| known.has_sessions()) {
            match self.initialize_or_fall_back(&transport, version).await {
                // The server may have been replaced by one that has no sessions.
                Err(ClientError::Rpc(_)) if pinned.is_none() => {}
                result => return result,
            }
        }
        if self.connector.location() == ServerLocation::Child && pinned.is_none() {
            return self.open_child(transport).await;
        }
        if self.is_remote() && pinned.is_none() {
            return self.open_remote(&transport).await;
        }
        if self.connector.location() == ServerLocation::External && pinned.is_none() {
            return self.open_stream(&transport).await;
        }
        self.finish_probe(self.probe(&transport).await?, &transport)
            .await
    }

    async fn finish_probe(
        &self,
        result: ProbeOutcome,
        transport: &Arc<dyn Transport>,
    ) -> Result<ClientSession, ClientError> {
        match result {
            ProbeOutcome::Stateless(session) => Ok(*session),
            ProbeOutcome::Older(version) => self.initialize_or_fall_back(transport, version).await,
        }
    }

    fn probe_timeout(&self) -> Duration {
        PROBE_TIMEOUT.min(self.services.settings.timeout / 2)
    }

    /// An older server may never respond to the probe, but a slow one still can, so `initialize`
    /// runs concurrently with it.
    async fn open_remote(
        &self,
        transport: &Arc<dyn Transport>,
    ) -> Result<ClientSession, ClientError> {
        let mut probe = Box::pin(self.probe(transport));
        if let Ok(probed) = self
            .services
            .clock
            .deadline(self.probe_timeout(), &mut probe)
            .await
        {
            return match probed {
                // The probe itself may crash the server behind a gateway.
                Err(error) if error.kind() == FailureKind::Interrupted => self
                    .initialize(transport, LATEST_WITH_SESSIONS)
                    .await
                    .map_err(|_| error),
                probed => self.finish_probe(probed?, transport).await,
            };
        }
        let mut older = Box::pin(self.initialize_or_fall_back(transport, LATEST_WITH_SESSIONS));
        tokio::select! {
            biased;
            probed = &mut probe => match probed {
                Ok(ProbeOutcome::Stateless(session)) => Ok(*session),
                Ok(ProbeOutcome::Older(_)) => older.await,
                Err(error) => older.await.map_err(|_| error),
            },
            opened = &mut older => match opened {
                Ok(session) => {
                    let method = Method::Discover.name();
                    self.services.violations.log_once("does not respond to a request", &method);
                    Ok(session)
                }
                // The server may not support `initialize`.
                Err(error) if self.suggests_older_server(&error) || matches!(error, ClientError::Rpc(_)) => {
                    match probe.await {
                        Ok(ProbeOutcome::Stateless(session)) => Ok(*session),
                        _ => Err(error),
                    }
                }
                Err(error) => Err(error),
            },
        }
    }

    /// An older server may reject the probe or ignore it.
    async fn open_stream(
        &self,
        transport: &Arc<dyn Transport>,
    ) -> Result<ClientSession, ClientError> {
        let mut probe = Box::pin(self.probe(transport));
        match timeout(self.probe_timeout(), &mut probe).await {
            Ok(probed) => self.finish_probe(probed?, transport).await,
            // The server may be slow to start, and not support `initialize`.
            Err(_) => match self.initialize(transport, LATEST_WITH_SESSIONS).await {
                Err(ClientError::Rpc(error)) => match timeout(self.probe_timeout(), probe).await {
                    Ok(Ok(ProbeOutcome::Stateless(session))) => Ok(*session),
                    _ => Err(ClientError::Rpc(error)),
                },
                result => result,
            },
        }
    }

    /// An older child may also exit on the probe.
    async fn open_child(
        &self,
        transport: Arc<dyn Transport>,
    ) -> Result<ClientSession, ClientError> {
        match self.open_stream(&transport).await {
            // The probe has killed it, so a new process gets `initialize` first.
            Err(error)
                if transport.lost().is_cancelled() && error.kind() != FailureKind::Permanent =>
            {
                transport.close().await;
                let transport = self.connector.connect()?;
                self.initialize(&transport, LATEST_WITH_SESSIONS).await
            }
            result => result,
        }
    }

    /// Sends `server/discover`, which only a stateless server supports.
    async fn probe(&self, transport: &Arc<dyn Transport>) -> Result<ProbeOutcome, ClientError> {
        let pinned = self.services.settings.version;
        let mut version = pinned.unwrap_or(ProtocolVersion::LATEST);
        let mut was_rejected = false;
        loop {
            let mut session = self.session(version, transport, None);
            let request = OutgoingRequest::new(Method::Discover, RetryPolicy::Safe);
            let (offered, result) = match self.send_request(&session, &request).await {
                Ok((result, _)) if get_member(&result, "supportedVersions").is_array() => {
                    (get_member(&result, "supportedVersions"), Some(result))
                }
                Err(ClientError::Rpc(error)) if error.code == RpcError::UNSUPPORTED_VERSION => {
                    (error.data.unwrap_or_default()["supported"].clone(), None)
                }
                Err(error) if pinned.is_some() || !self.suggests_older_server(&error) => {
                    return Err(error);
                }
                Ok(_) if pinned.is_some() => {
                    return Err(no_common_revision_error(pinned, &Value::Null));
                }
                Ok(_) | Err(_) => return Ok(ProbeOutcome::Older(LATEST_WITH_SESSIONS)),
            };
            let is_offered = |pinned: &ProtocolVersion| {
                (offered.as_array().into_iter().flatten()).any(|name| name == pinned.as_str())
            };
            let best = pinned.map_or_else(
                || find_latest_supported(&offered),
                |p| Some(p).filter(is_offered),
            );
            match (best, result) {
                (Some(best), _) if best.has_sessions() => return Ok(ProbeOutcome::Older(best)),
                (Some(best), Some(result)) if best == version => {
                    store_server_description(&mut session, result)?;
                    return Ok(ProbeOutcome::Stateless(Box::new(session)));
                }
                // It prefers another stateless revision. That gets one more probe.
                (Some(best), _) if !std::mem::replace(&mut was_rejected, true) => version = best,
                _ => return Err(no_common_revision_error(pinned, &offered)),
            }
        }
    }

    /// An older server can reject the probe with any error. But an error that is unrelated to the
    /// revision must not cause a downgrade.
    fn suggests_older_server(&self, error: &ClientError) -> bool {
        match error {
            ClientError::Rpc(error) => {
                ![RpcError::HEADER_MISMATCH, RpcError::MISSING_CAPABILITY].contains(&error.code)
            }
            ClientError::Transport(error) => match error.rejection {
                Some(rejection) => matches!(
                    rejection,
                    RejectionKind::Unsupported | RejectionKind::ServerError
                ),
                None if self.is_remote() => error.kind == FailureKind::Interrupted,
                None => error.kind != FailureKind::Permanent,
            },
            ClientError::Protocol(_) | ClientError::Decode(_) => true,
            _ => false,
        }
    }

    /// Initializes, and falls back to an older transport if the server rejects this one.
    async fn initialize_or_fall_back(
        &self,
        transport: &Arc<dyn Transport>,
        version: ProtocolVersion,
    ) -> Result<ClientSession, ClientError> {
        let result = self.initialize(transport, version).await;
        if let Err(error) = &result
            && let Some(older) = self.connector.fall_back(error).await?
        {
            return self.initialize(&older, version).await;
        }
        result
    }

    async fn initialize(
        &self,
        transport: &Arc<dyn Transport>,
        version: ProtocolVersion,
    ) -> Result<ClientSession, ClientError> {
        let settings = &self.services.settings;
        let request = OutgoingRequest::new(Method::Initialize, RetryPolicy::Never)
            .with("protocolVersion", &version)
            .with("capabilities", &settings.capabilities(version))
            .with("clientInfo", &settings.info(version));
        // No version header yet: none is negotiated, and servers reject a version that they do not
        // know.
        self.services.responder.set_version(version);
        let unbound = ClientSession::new(self.services, version, transport.clone());
        let (result, id) = self.send_request(&unbound, &request).await?;
        let offered = Value::Array(vec![get_member(&result, "protocolVersion")]);
        let agreed = find_latest_supported(&offered).filter(|agreed| {
            agreed.has_sessions() && settings.version.is_none_or(|pinned| pinned == *agreed)
        });
        // Created before the check, so that dropping it deletes an unusable session.
        let mut session = self.session(agreed.unwrap_or(version), transport, id.clone());
        agreed.ok_or_else(|| no_common_revision_error(settings.version, &offered))?;
        store_server_description(&mut session, result)?;
        session.timer.start(&session.observer.0.lock());
        self.send_initialized(&session).await?;
        if session.is_lost() && self.is_remote() && !session.transport.is_multiplexed() {
            // The rejection looked like a lost session. If it was one, the next request will detect
            // that.
            session.transport = transport.clone().bind(session.version, id);
        }
        if settings.handlers.has_any() {
            // A server may send requests and logs outside a call, but need not offer a stream for
            // them.
            session.listening = session.transport.clone().listen().await.ok();
        }
        if let (Some(level), Some(_)) = (&settings.log_level, &session.capabilities.logging) {
            let request =
                OutgoingRequest::new(Method::SetLogLevel, RetryPolicy::Safe).with("level", level);
            if let Err(error) = self.send_request(&session, &request).await {
                tracing::warn!(%error, "the server rejected `logging/setLevel`");
            }
        }
        Ok(session)
    }

    /// Many servers do not need this notification, and some of those reject or ignore it.
    async fn send_initialized(&self, session: &ClientSession) -> Result<(), ClientError> {
        let ready = Message::new(Method::Initialized.name(), Payload::new());
        let sending = session.notify(&self.services.settings, ready);
        let error = match self
            .services
            .clock
            .deadline(self.probe_timeout(), sending)
            .await
        {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(error)) | Err(error) => error,
        };
        let is_rejection = matches!(
            error.rejection(),
            Some(RejectionKind::Unsupported | RejectionKind::ServerError)
        );
        if !is_rejection && !matches!(error, ClientError::Rpc(_) | ClientError::Timeout(_)) {
            return Err(error);
        }
        self.services
            .violations
            .log_once("does not accept `notifications/initialized`", &error);
        Ok(())
    }

    fn session(
        &self,
        version: ProtocolVersion,
        transport: &Arc<dyn Transport>,
        id: Option<SessionId>,
    ) -> ClientSession {
        self.services.responder.set_version(version);
        let mut server = self.services.observer.0.lock();
        server.version = version;
        server.set_session(id.as_ref().map(|id| &id.0[..]));
        drop(server);
        let transport = transport.clone().bind(version, id);
        ClientSession::new(self.services, version, transport)
    }

    /// Returns the result of one request, and the session id of its response.
    async fn send_request(
        &self,
        session: &ClientSession,
        request: &OutgoingRequest,
    ) -> Result<(Payload, Option<SessionId>), ClientError> {
        send_handshake_request(self.services, session, request, self.is_remote()).await
    }

    fn is_remote(&self) -> bool {
        self.connector.location() == ServerLocation::Remote
    }
}

/// A member of a handshake result, or null.
fn get_member(result: &Payload, name: &str) -> Value {
    let value = find_member(result.as_str(), name).and_then(|value| parse_bounded(value).ok());
    value.unwrap_or_default()
}

/// Stores the server's info, capabilities and instructions in `session`.
fn store_server_description(
    session: &mut ClientSession,
    result: Payload,
) -> Result<(), ClientError> {
    let text = result.as_str();
    let info = find_member(text, "_meta").and_then(|meta| find_member(meta, keys::SERVER_INFO));
    // The info is only for display, so an invalid one does not fail the handshake.
    session.info = (info.or_else(|| find_member(text, "serverInfo")))
        .and_then(|value| parse_bounded(value).ok());
    let capabilities =
        parse_bounded::<Option<_>>(find_member(text, "capabilities").unwrap_or("null"));
    session.capabilities = capabilities
        .map_err(|error| error.prepend_path("capabilities"))?
        .unwrap_or_default();
    session.instructions = result.get("instructions");
    session.description = result;
    Ok(())
}

fn no_common_revision_error(pinned: Option<ProtocolVersion>, offered: &Value) -> ClientError {
    let names = offered
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    let offered = match names.collect::<Vec<_>>().join(", ") {
        names if names.is_empty() => "names no protocol revision".to_owned(),
        names => format!("offers the protocol revisions {}", excerpt(&names)),
    };
    ClientError::Protocol(match pinned {
        Some(pinned) => format!("the server {offered}, but `protocol_version` is set to {pinned}"),
        None => format!("the server {offered}, none of which this client supports"),
    })
}

/// Sends a handshake request, which cannot wait for a session as other requests do. Returns its
/// result and the session id of the response.
async fn send_handshake_request(
    services: &ClientServices,
    session: &ClientSession,
    request: &OutgoingRequest,
    is_remote: bool,
) -> Result<(Payload, Option<SessionId>), ClientError> {
    let server = HandshakeDestination {
        services,
        session,
        request,
        is_remote,
        opened: Mutex::default(),
    };
    let next = services.settings.middleware.to_server(&server);
    let result = next.run(request.to_message()).await?;
    Ok((result, server.opened.lock().take()))
}

struct HandshakeDestination<'a> {
    services: &'a ClientServices,
    session: &'a ClientSession,
    request: &'a OutgoingRequest,
    is_remote: bool,
    opened: Mutex<Option<SessionId>>,
}

impl HandshakeDestination<'_> {
    async fn attempt(&self, request: &OutgoingRequest) -> Result<Payload, ClientError> {
        let mut attempt = RequestAttempt::start(
            self.services,
            self.session,
            request,
            AttemptOptions::default(),
        )?;
        loop {
            match attempt.next().await {
                RequestEvent::Reply(reply) => {
                    *self.opened.lock() = attempt.take_session();
                    return reply.checked()?.to_payload();
                }
                RequestEvent::Failed(error) => return Err(error),
                RequestEvent::Notification(notification) => self
                    .services
                    .settings
                    .handlers
                    .handle_unclaimed(&notification),
            }
        }
    }
}

impl Destination<ClientError> for HandshakeDestination<'_> {
    fn send(&self, message: Message, (): ()) -> BoxFuture<'_, Result<Payload, ClientError>> {
        Box::pin(async move {
            let request = self.request.clone_options().with_message(&message);
            let mut backoff = Backoff::new(request.retry_budget);
            loop {
                let error = match self.attempt(&request).await {
                    Ok(result) => return Ok(result),
                    Err(error) => error,
                };
                // Retry if the server is unavailable or the connection was interrupted. A closed
                // port fails at once.
                let interrupted = error.kind() == FailureKind::Interrupted && self.is_remote;
                let is_rate_limited = error.kind() == FailureKind::NotExecuted
                    && error.rejection() == Some(RejectionKind::Other);
                if !(is_rate_limited
                    || error.rejection() == Some(RejectionKind::Unavailable)
                    || (interrupted && backoff.attempts() < 2))
                {
                    return Err(error);
                }
                backoff.wait_for_retry(error, Duration::ZERO).await?;
            }
        })
    }
}
