//! A client's session, for code that outlives a call.

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use mcp_types::{RequestId, RpcError};
use serde_json::json;
use tokio::sync::Notify;

use crate::handler::ask_error::AskError;
use crate::handler::call::input_requests;
use crate::handler::caller::Channel;
use crate::handler::context::Context;
use crate::handler::input;
use crate::handler::observe;
use crate::handler::request_error::RequestError;
use crate::handler::send::to_result_payload;
use crate::runtime;
use crate::server::handle::ServerHandle;
use crate::server::state::cluster::{Cluster, PushedMessage, Signal};
use crate::telemetry::{Peer, SpanStatus};
use mcp_protocol::json::JsonText;
use mcp_protocol::message::{Message, Payload};
use mcp_protocol::method::Method;
use mcp_protocol::revision::Revision;

/// How often [`Session::closed`] polls the store, since an expiry sends no signal.
const POLL_INTERVAL: Duration = Duration::from_secs(30);

/// A client's session, to reach that client outside any call. Get it from [`Context::session`].
///
/// It works from any replica. Messages are sent on the session's standalone SSE stream, which a
/// client on Streamable HTTP need not open.
#[derive(Clone)]
pub struct Session {
    pub(super) cluster: Arc<Cluster>,
    pub(super) channel: Channel,
    peer: Option<Peer>,
}

impl Context {
    /// The caller's session. `None` under 2026-07-28, which has none.
    pub fn session(&self) -> Option<Session> {
        let handle: &ServerHandle = self.environment().shared.get()?;
        let channel = self.caller().channel.clone()?;
        let cluster = Arc::clone(handle.0.cluster.get()?);
        self.protocol_version().has_sessions().then_some(Session {
            cluster,
            channel,
            peer: self.caller().peer(),
        })
    }

    /// An id that distinguishes this caller, authenticated or not: that of its session, or of its
    /// dedicated connection, as on stdio. `None` on Streamable HTTP with no session, as under
    /// 2026-07-28. A session id gives access to the session, so do not log it.
    pub fn connection_id(&self) -> Option<&str> {
        self.caller().channel.as_ref().map(|channel| &*channel.id)
    }
}

impl Session {
    /// The session's id, which is the same on every replica. On HTTP it gives access to the
    /// session, so do not log it.
    pub fn id(&self) -> &str {
        &self.channel.id
    }

    /// Sends a notification. It is lost if the client has no stream open.
    pub async fn notify(&self, mut notification: Message) -> Result<(), RpcError> {
        let mut observation = observe::outgoing(self.peer.as_ref(), &mut notification);
        let sent = self.push(notification, None).await;
        observation.end(SpanStatus::from_result(&sent));
        sent
    }

    /// Sends a request, and waits for its result up to
    /// [`Limits::answer_time`](crate::server::Limits::answer_time). Until then it is resent on each
    /// stream that the client opens. If the wait ends with no response, the client gets a
    /// cancellation.
    pub async fn request(&self, mut request: Message) -> Result<Payload, AskError> {
        let id = input_requests::new_request_id(&self.cluster.replica);
        let mut observation = observe::outgoing(self.peer.as_ref(), &mut request);
        observation.record_request_id(&id);
        let (ended, reopened) = (Arc::new(OnceLock::new()), Arc::new(Notify::new()));
        let _watch = self.cluster.watch(Arc::clone(&self.channel.id), {
            let (id, ended, wake) = (id.clone(), Arc::clone(&ended), Arc::clone(&reopened));
            move |signal| {
                match signal {
                    Signal::ClientResponse(response_id, response) if *response_id == id => {
                        _ = ended.set(response.clone())
                    }
                    Signal::Ended | Signal::Lost | Signal::Shutdown => {
                        _ = ended.set(Err(build_ended_error()))
                    }
                    Signal::Listening(_) => {}
                    _ => return false,
                }
                wake.notify_one();
                true
            }
        });
        let (id, limit) = (RequestId::String(id), self.cluster.limits.answer_time);
        let _cancel_guard = RequestCancelGuard {
            session: self,
            id: &id,
            ended: &ended,
        };
        let wait_for_response = async {
            if !self.exists().await {
                return Err(build_ended_error());
            }
            loop {
                self.push(request.clone(), Some(id.clone())).await?;
                reopened.notified().await;
                if let Some(response) = ended.get() {
                    return to_result_payload(response.as_ref().map_err(RpcError::clone)?);
                }
            }
        };
        let response = tokio::time::timeout(limit, wait_for_response).await;
        let response = response.map_or(Err(AskError::Timeout(limit)), |result| {
            result.map_err(AskError::Failed)
        });
        observation.end(input::to_span_status(&response));
        response
    }

    /// Whether the client has a stream open or a call running on this replica. It always has on
    /// stdio.
    pub fn is_connected(&self) -> bool {
        self.channel.local.is_some() || self.cluster.is_held_locally(&self.channel.id)
    }

    /// Ends a session on HTTP, with its calls and streams. The client's next request gets 404, on
    /// which it initializes again. Returns `false` for a session that ends only with its
    /// connection, as on stdio.
    pub async fn end(&self) -> Result<bool, RpcError> {
        if self.channel.local.is_some() {
            return Ok(false);
        }
        let ended = crate::server::state::session::end(&self.cluster, &self.channel.id).await;
        ended.map_err(|error| RequestError::from(error).error)?;
        Ok(true)
    }

    /// Resolves when the session ends: terminated by its client, disconnected, or expired.
    pub async fn closed(&self) {
        let ended = Arc::new(Notify::new());
        let _watch = self.cluster.watch(Arc::clone(&self.channel.id), {
            let ended = Arc::clone(&ended);
            move |signal| {
                if matches!(signal, Signal::Ended | Signal::Lost) {
                    ended.notify_one();
                }
                false
            }
        });
        let interval = POLL_INTERVAL.min(self.cluster.limits.session_idle);
        while self.exists().await
            && tokio::time::timeout(interval, ended.notified())
                .await
                .is_err()
        {}
    }

    /// A store error is not evidence that the session has ended.
    async fn exists(&self) -> bool {
        !matches!(
            crate::server::state::session::load(&self.cluster, &self.channel).await,
            Ok(None)
        )
    }

    async fn push(&self, message: Message, id: Option<RequestId>) -> Result<(), RpcError> {
        let signal = Signal::Push(PushedMessage::Local(message, id));
        let sent =
            crate::server::state::session::send_signal(&self.cluster, &self.channel, signal).await;
        sent.map_err(|error| RequestError::from(error).error)
    }
}

/// Cancels a pending request on drop, so that the client can close its dialog.
struct RequestCancelGuard<'a> {
    session: &'a Session,
    id: &'a RequestId,
    ended: &'a OnceLock<Result<JsonText, RpcError>>,
}

impl Drop for RequestCancelGuard<'_> {
    fn drop(&mut self) {
        if let (None, Ok(runtime)) = (self.ended.get(), tokio::runtime::Handle::try_current()) {
            let params = Payload::new().with("requestId", json!(self.id));
            let (session, notification) = (
                self.session.clone(),
                Message::new(Method::Cancelled.name(), params),
            );
            runtime.spawn(runtime::boxed(async move {
                let _ = session.notify(notification).await;
            }));
        }
    }
}

fn build_ended_error() -> RpcError {
    RpcError::invalid_request("the session has ended")
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").finish_non_exhaustive()
    }
}
