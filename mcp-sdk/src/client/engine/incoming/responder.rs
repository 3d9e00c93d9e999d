//! Responds to the requests that a server sends in a session.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use mcp_protocol::json;
use mcp_protocol::message::{Message, Payload};
use mcp_protocol::method::Method;
use mcp_types::{ProtocolVersion, RequestId, RpcError};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, Span};

use super::input;
use super::input::InputRequestSender;
use crate::client::clock::ActivityClock;
use crate::client::codec::envelope::ServerRequest;
use crate::client::codec::memory;
use crate::client::engine::observe::ClientObserver;
use crate::client::engine::settings::ClientSettings;
use crate::client::transport::interface::{MessageSender, deliver};
use crate::runtime;
use crate::telemetry::SpanStatus;

/// The maximum number of concurrent requests from the server, if each is at most [`BYTES_PER_PERMIT`].
const MAX_PENDING_REQUESTS: usize = 1024;
const BYTES_PER_PERMIT: usize = 128 << 10;

pub(crate) struct Responder {
    settings: Arc<ClientSettings>,
    clock: Arc<ActivityClock>,
    observer: ClientObserver,
    /// The revision of the newest session.
    version: Mutex<ProtocolVersion>,
    /// The cancellation token of each running handler.
    running: Mutex<HashMap<RequestId, CancellationToken>>,
    permits: Arc<Semaphore>,
    has_overflowed: AtomicBool,
    /// The calls that handle the server's requests themselves, by request id.
    input_routes: Arc<Mutex<HashMap<u64, InputRequestSender>>>,
}

impl Responder {
    pub(crate) fn new(
        settings: Arc<ClientSettings>,
        clock: Arc<ActivityClock>,
        observer: ClientObserver,
    ) -> Self {
        Self {
            settings,
            clock,
            observer,
            version: Mutex::new(ProtocolVersion::LATEST),
            running: Mutex::default(),
            permits: Arc::new(Semaphore::new(MAX_PENDING_REQUESTS)),
            has_overflowed: AtomicBool::new(false),
            input_routes: Arc::default(),
        }
    }

    pub(crate) fn version(&self) -> ProtocolVersion {
        *self.version.lock()
    }

    pub(crate) fn set_version(&self, version: ProtocolVersion) {
        *self.version.lock() = version;
    }

    /// Stops the handler of a request that the server has cancelled.
    pub(crate) fn cancel_handler(&self, id: &RequestId) {
        if let Some(handler) = self.running.lock().remove(id) {
            handler.cancel();
        }
    }

    pub(crate) fn cancel_all_handlers(&self) {
        let running = std::mem::take(&mut *self.running.lock());
        running.values().for_each(CancellationToken::cancel);
    }

    /// Routes the server's requests on behalf of request `id` to `caller`, until the guard is
    /// dropped.
    pub(crate) fn route_input_requests(
        &self,
        id: u64,
        caller: InputRequestSender,
    ) -> InputRouteGuard {
        self.input_routes.lock().insert(id, caller);
        InputRouteGuard(self.input_routes.clone(), id)
    }

    /// Spawns the handler, so that a slow one blocks no stream. The returned token stops that task,
    /// and is cancelled when it ends.
    pub(crate) fn spawn_handler(
        &self,
        ServerRequest { id, message }: ServerRequest,
        origin: Option<u64>,
        to: Arc<dyn MessageSender>,
    ) -> Option<CancellationToken> {
        let Ok(permit) = self
            .permits
            .clone()
            .try_acquire_many_owned(count_permits(&id, &message))
        else {
            if !self.has_overflowed.swap(true, Ordering::Relaxed) {
                tracing::warn!(
                    "ignoring requests: the server's pending requests exceed the count or size limit"
                );
            }
            return None;
        };
        let token = CancellationToken::new();
        let mut running = self.running.lock();
        running.retain(|_, handler| !handler.is_cancelled());
        running.insert(id.clone(), token.clone());
        drop(running);

        let caller = origin.and_then(|id| self.input_routes.lock().get(&id).cloned());
        let (settings, clock, version) =
            (self.settings.clone(), self.clock.clone(), self.version());
        let mut observation = (self.observer).received(message.method(), message.params().as_str());
        observation.record_request_id(&id);
        let work = async move {
            // The idle timeout is suspended while a handler runs, but pings must not keep a stalled
            // call alive.
            let paused = (message.method() != Method::Ping.name()).then(|| clock.pause());
            let result = input::handle_request(&settings, version, message, caller)
                .instrument(observation.span().cloned().unwrap_or_else(Span::none))
                .await;
            observation.end(SpanStatus::from_result(&result));
            drop(paused);
            // Retry persistently: the server's call waits for this response, and its keep-alives
            // would hide the loss.
            let sent = deliver(to, encode_response(&id, result), settings.timeout, true);
            if let Ok(Err(error)) | Err(error) = clock.deadline(settings.timeout, sent).await {
                tracing::warn!(%error, "cannot send the response to a request from the server");
            }
        };
        let stop = token.clone();
        tokio::spawn(runtime::boxed(async move {
            stop.run_until_cancelled(work).await;
            stop.cancel();
            drop(permit);
        }));
        Some(token)
    }
}

/// Guard that ends the routing of the server's requests to a call.
pub(crate) struct InputRouteGuard(Arc<Mutex<HashMap<u64, InputRequestSender>>>, u64);

impl Drop for InputRouteGuard {
    fn drop(&mut self) {
        self.0.lock().remove(&self.1);
    }
}

/// The permits for a request, by its estimated memory. A request of any size is accepted if it is
/// the only one.
fn count_permits(id: &RequestId, message: &Message) -> u32 {
    let params = memory::estimate_decoded_bytes(message.params().as_str());
    let size = id.to_string().len() + message.method().len() + params;
    size.div_ceil(BYTES_PER_PERMIT).min(MAX_PENDING_REQUESTS) as u32
}

fn encode_response(id: &RequestId, result: Result<Payload, RpcError>) -> Vec<u8> {
    let mut out = br#"{"jsonrpc":"2.0","id":"#.to_vec();
    json::write_value(&mut out, id);
    out.push(b',');
    match result {
        Ok(result) => {
            json::write_key(&mut out, "result");
            out.extend_from_slice(result.as_str().as_bytes());
        }
        Err(error) => {
            json::write_key(&mut out, "error");
            json::write_value(&mut out, &error);
        }
    }
    out.push(b'}');
    out
}
