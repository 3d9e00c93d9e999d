//! A retry whose request state names a suspended handler. It pulls the output of the next round from
//! the replica that runs the handler (`suspend.rs`), which may be this one.

use std::sync::Arc;
use std::time::Duration;

use mcp_types::RpcError;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout};

use crate::handler::binding::compute_suspension_binding;
use crate::handler::call::control::{Flag, Stop};
use crate::handler::caller::Caller;
use crate::handler::context::Context;
use crate::handler::endpoint::CallFuture;
use crate::handler::outcome::{Outcome, Reply};
use crate::handler::params::RetryParams;
use crate::handler::request_error::RequestError;
use crate::runtime;
use crate::server::catalog::access;
use crate::server::core::Core;
use crate::server::state::cluster::{Chunk, ChunkEnd, Cluster, Pull, ResumeRequest, Signal, Watch};
use crate::server::state::lifecycle::Permit;
use crate::server::state::seal::{self, SuspensionState};
use mcp_protocol::envelope::Request;
use mcp_protocol::json::{self, find_member};
use mcp_protocol::revision::Revision;

/// A pull is repeated at this interval until its chunk arrives, since signals can be lost.
const PULL_INTERVAL: Duration = Duration::from_secs(1);
/// How long the handler's replica may be unreachable, as while it reconnects to the store.
const UNREACHABLE_TIMEOUT: Duration = Duration::from_secs(3);
/// The same once the handler has been resumed, when giving up would lose its result.
const OUTAGE_TIMEOUT: Duration = Duration::from_secs(30);
/// The interval at which a replica that is subscribed but silent is checked for its lease.
const LIVENESS_INTERVAL: Duration = Duration::from_secs(10);

/// Opens the `requestState` of `request`. Returns `None` unless this server sealed it for a
/// suspended handler of this request: it may be of version 1, or belong to a raw handler.
pub(super) fn open_state(
    core: &Core,
    request: &Request,
    caller: &Caller,
) -> Option<Result<SuspensionState, RpcError>> {
    let sealed: String =
        json::parse(find_member(request.raw_params(), "requestState")?.as_bytes())?;
    if !caller.version.has_input_required_results() || !seal::is_suspension(&sealed) {
        return None;
    }
    let binding = compute_suspension_binding(&core.info.name, request, caller);
    core.keys.open_suspension(&binding, &sealed)
}

pub(super) fn start(
    core: &Arc<Core>,
    cx: &Context,
    state: Result<SuspensionState, RpcError>,
) -> Result<(CallFuture, Option<Permit>), RequestError> {
    let (state, caller) = (state?, cx.caller());
    access::check_scope_list(cx.name(), &state.scopes, cx.principal())?;
    let request = ResumeRequest {
        round: state.round,
        id: cx.request_id().clone(),
        progress_token: cx.progress_token(),
        connection: caller
            .channel
            .as_ref()
            .map(|channel| channel.id.to_string()),
        responses: RetryParams::decode(cx.incoming_request())?.answers,
    };
    // On the handler's own replica, the slot that the handler holds covers its retry.
    let is_local = *state.replica == *core.cluster.replica;
    let permit = (!is_local).then(|| core.admit_call(caller)).transpose()?;
    let (cluster, cx) = (Arc::clone(&core.cluster), cx.clone());
    let future = async move {
        if !is_local {
            if cluster.is_alone() {
                return Err(handler_gone().into());
            }
            cluster.join().await?;
        }
        HandlerConnection::open(cluster, state, request)
            .relay(&cx)
            .await
    };
    Ok((Box::pin(async { Outcome(future.await) }), permit))
}

fn handler_gone() -> RpcError {
    RpcError::invalid_params(
        "the call that `requestState` refers to has ended, was evicted, or is on an unreachable replica, and is not executed again. Replicas must share a `Server::store`, unless the tool is marked `replay`",
    )
}

/// The retry's end of the exchange of signals. Dropping it detaches from the handler.
struct HandlerConnection {
    cluster: Arc<Cluster>,
    handler: SuspensionState,
    /// The next pull. It has the responses until the handler has sent a chunk.
    pull: Pull,
    /// `None` says that no handler is at that address.
    chunks: mpsc::Receiver<Option<(u64, Chunk)>>,
    _watch: Watch,
}

impl HandlerConnection {
    fn open(cluster: Arc<Cluster>, handler: SuspensionState, request: ResumeRequest) -> Self {
        let address = mcp_protocol::random::generate_id();
        let (sender, chunks) = mpsc::channel(4);
        let watch = cluster.watch(address.as_str().into(), move |signal| {
            // A signal that does not fit is a duplicate, or is sent again after the next pull.
            let _ = sender.try_send(match signal {
                Signal::Chunk(sequence, chunk) => Some((*sequence, chunk.clone())),
                Signal::NoHandler => None,
                _ => return false,
            });
            true
        });
        Self {
            pull: Pull {
                replica: cluster.replica.to_string(),
                address,
                sequence: 0,
                request: Some(request),
            },
            cluster,
            handler,
            chunks,
            _watch: watch,
        }
    }

    /// Copies the handler's notifications to the outbox of `cx`, and returns its result.
    async fn relay(mut self, cx: &Context) -> Result<Reply, RequestError> {
        let mut text = String::new();
        loop {
            let chunk = self.pull_chunk().await?;
            text.push_str(&chunk.text);
            match chunk.end {
                None => {}
                Some(ChunkEnd::Messages) => {
                    cx.outbox().push_lines(std::mem::take(&mut text).as_bytes());
                    cx.control().raise(Flag::StreamOpened);
                    cx.outbox().wait_until_below(1).await;
                }
                Some(ChunkEnd::Result { is_error }) => {
                    return Ok(Reply::from_result(cx.request_id(), &text, is_error));
                }
                Some(ChunkEnd::Error(error)) => return Err(error.into()),
                Some(ChunkEnd::Cancelled) => {
                    cx.control().stop(Stop::Cancelled);
                    return std::future::pending().await;
                }
            }
        }
    }

    async fn pull_chunk(&mut self) -> Result<Chunk, RpcError> {
        let (mut reached_at, mut checked_at) = (Instant::now(), Instant::now());
        let mut max_outage = match self.pull.request {
            Some(_) => UNREACHABLE_TIMEOUT,
            None => OUTAGE_TIMEOUT,
        };
        let (cluster, handler) = (&self.cluster, &self.handler);
        loop {
            let signal = Signal::Pull(Box::new(self.pull.clone()));
            if *handler.replica == *cluster.replica {
                if !cluster.deliver(&handler.address, &signal) && self.chunks.is_empty() {
                    return Err(handler_gone());
                }
            } else if let Ok(true) = cluster
                .send(&handler.replica, &handler.address, signal)
                .await
            {
                (reached_at, max_outage) = (Instant::now(), OUTAGE_TIMEOUT);
                if checked_at.elapsed() >= LIVENESS_INTERVAL {
                    checked_at = Instant::now();
                    if cluster.is_dead(&handler.replica).await.unwrap_or(false) {
                        return Err(handler_gone());
                    }
                }
            } else if reached_at.elapsed() >= max_outage {
                return Err(handler_gone());
            }
            while let Ok(received) = timeout(PULL_INTERVAL, self.chunks.recv()).await {
                let (sequence, chunk) = received.flatten().ok_or_else(handler_gone)?;
                if sequence == self.pull.sequence {
                    (self.pull.sequence, self.pull.request) = (sequence + 1, None);
                    return Ok(chunk);
                }
            }
        }
    }
}

impl Drop for HandlerConnection {
    fn drop(&mut self) {
        let signal = Signal::Detach(std::mem::take(&mut self.pull.address));
        let (cluster, handler) = (Arc::clone(&self.cluster), self.handler.clone());
        if *handler.replica == *cluster.replica {
            cluster.deliver(&handler.address, &signal);
        } else if let Ok(runtime) = Handle::try_current() {
            runtime.spawn(runtime::boxed(async move {
                // If this is lost, the handler's task ends after `Limits::answer_time`.
                let _ = cluster
                    .send(&handler.replica, &handler.address, signal)
                    .await;
            }));
        }
    }
}
