//! The HTTP+SSE transport of 2024-11-05, in which one stream carries all of the server's messages.
//!
//! A message runs on the replica that its POST reaches, with that request's headers and caller. Its
//! output is sent to the replica that holds the stream.

mod endpoint;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, stream};
use http::StatusCode;
use mcp_types::RequestId;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until};

use super::backlog::{Backlog, Backlogs};
use super::response::{self, HttpResponse, Rejection};
use super::resumable::reader;
use super::service::Service;
use super::{body, sse};
use crate::handler::caller::Channel;
use crate::handler::request_error::RequestError;
use crate::runtime;
use crate::server::core::Core;
use crate::server::engine::{batch, dispatch, incoming, notification};
use crate::server::methods::subscription::Subscription;
use crate::server::state::changes;
use crate::server::state::cluster::{Cluster, Signal, Watch};
use crate::server::state::session::hooks::EndHooks;
use crate::server::state::session::{self, SessionRecord, SessionView};
use crate::server::step::{DispatchResult, Running, Step};
use crate::server::transport::identify::{MessageOrigin, SessionSource};
use mcp_protocol::envelope::Incoming;
use mcp_store::Kind;

/// How often a stream checks that the replicas which run its requests are alive.
const LIVENESS_INTERVAL: Duration = Duration::from_secs(2);

pub(super) async fn open_stream(
    service: &Service,
    origin: MessageOrigin,
    uri: &http::Uri,
    version: http::Version,
) -> Result<HttpResponse, Rejection> {
    let (core, cluster) = (&service.core, &service.core.cluster);
    // The path as the client wrote it, also inside a nested router.
    let original = origin.extensions.get::<axum::extract::OriginalUri>();
    let path = original.map_or(uri, |original| &original.0).path();
    let endpoint =
        endpoint::format_endpoint_url(path, &origin.headers, version, service.port.get().copied());
    let channel = Channel {
        id: mcp_protocol::random::generate_id().into(),
        local: None,
    };
    cluster.join().await?;
    let disconnected = cluster.disconnected().boxed();
    let caller = origin.identify_stream_opener(channel.clone());
    let subscription = Subscription::open_for_session(core, &caller, None).await?;
    let mut record = SessionRecord::new(caller.principal.as_ref());
    record.stream_at = Some(cluster.replica.to_string());
    session::create(cluster, &channel, &record).await?;

    let (sender, updates) = mpsc::unbounded_channel();
    let backlog = Arc::new(Backlog::new(core.budget(), caller.quota_key()));
    (service.backlogs.lock()).insert(Arc::clone(&channel.id), Arc::clone(&backlog));
    let watch = cluster.watch(Arc::clone(&channel.id), {
        let backlog = Arc::clone(&backlog);
        move |signal| {
            let update = match signal {
                Signal::Deliver(lines) => StreamUpdate::Lines(lines.clone().into_bytes()),
                Signal::Running(token, replica, ids) => {
                    StreamUpdate::Running(*token, replica.clone(), ids.clone())
                }
                Signal::Finished(token) => StreamUpdate::Finished(*token),
                _ => return false,
            };
            backlog.add(update.size()) && sender.send(update).is_ok()
        }
    });
    let endpoint = format!(
        "event: endpoint\ndata: {endpoint}?sessionId={}\n\n",
        channel.id
    );
    let open = OpenStream {
        core: Arc::clone(core),
        id: channel.id,
        subscription,
        updates,
        backlog,
        backlogs: Arc::clone(&service.backlogs),
        running: HashMap::new(),
        next_check: Instant::now(),
        closes_at: None,
        disconnected,
        _watch: watch,
    };
    let messages = stream::unfold(open, |mut open| async {
        let lines = open.next_lines().await?;
        let mut events = Vec::with_capacity(lines.len() + 32);
        sse::frame_with(&mut events, &lines, |out| {
            out.extend_from_slice(b"event: message\n")
        });
        Some(((events.into(), false), open))
    });
    Ok(sse::from_chunks(
        stream::iter([(endpoint.into(), false)]).chain(messages.boxed()),
    ))
}

/// A message to the stream from a replica that runs one of its requests.
enum StreamUpdate {
    Lines(Vec<u8>),
    Running(u64, String, Vec<RequestId>),
    Finished(u64),
}

impl StreamUpdate {
    fn size(&self) -> usize {
        size_of::<Self>()
            + if let Self::Lines(lines) = self {
                lines.len()
            } else {
                0
            }
    }
}

struct OpenStream {
    core: Arc<Core>,
    id: Arc<str>,
    subscription: Subscription,
    updates: mpsc::UnboundedReceiver<StreamUpdate>,
    /// The bytes in `updates`.
    backlog: Arc<Backlog>,
    backlogs: Arc<Backlogs>,
    /// The pending requests and their replicas. If a replica dies, this stream reports the error.
    running: HashMap<u64, (String, Vec<RequestId>)>,
    next_check: Instant,
    /// Set at shutdown or when the token expires. Until then the stream stays open for its pending
    /// requests.
    closes_at: Option<Instant>,
    /// This transport cannot replay, so the stream ends once it may have missed a message.
    disconnected: BoxFuture<'static, ()>,
    _watch: Watch,
}

impl OpenStream {
    async fn next_lines(&mut self) -> Option<Vec<u8>> {
        loop {
            let is_idle = self.running.is_empty() && self.updates.is_empty();
            if self
                .closes_at
                .is_some_and(|last| is_idle || Instant::now() > last)
            {
                return None;
            }
            let update = tokio::select! {
                biased;
                () = self.backlog.wait_until_closed() => {
                    tracing::warn!("an HTTP+SSE client is too far behind, and is disconnected (`Limits::memory_bytes`)");
                    return None;
                }
                () = &mut self.disconnected => return None,
                () = sleep_until(self.next_check), if !self.running.is_empty() => None,
                update = self.updates.recv() => Some(update?),
                lines = self.subscription.next_lines(), if self.closes_at.is_none() => {
                    let lifecycle = self.core.live.lifecycle();
                    let expiry = self.subscription.expiry.filter(|expiry| *expiry <= Instant::now());
                    self.closes_at = Some(match expiry {
                        _ if lines.is_some() => return lines,
                        // Calls that are stopped at the deadline still send their errors.
                        _ if lifecycle.is_draining() => lifecycle.get_drain_deadline(&self.core.cluster) + LIVENESS_INTERVAL,
                        Some(expiry) => expiry + self.core.limits().drain_time,
                        None => return None,
                    });
                    continue;
                }
            };
            let size = update.as_ref().map_or(0, StreamUpdate::size);
            self.backlog.remove(size);
            match update {
                Some(StreamUpdate::Lines(lines)) => return Some(lines),
                Some(StreamUpdate::Running(token, replica, ids)) => {
                    self.running.insert(token, (replica, ids));
                }
                Some(StreamUpdate::Finished(token)) => _ = self.running.remove(&token),
                None => {
                    let errors = Box::pin(self.fail_requests_on_dead_replicas()).await;
                    if !errors.is_empty() {
                        return Some(errors);
                    }
                }
            }
        }
    }

    /// An error for each request whose replica has died.
    async fn fail_requests_on_dead_replicas(&mut self) -> Vec<u8> {
        let mut is_dead = HashMap::new();
        for (replica, _) in self.running.values() {
            if !is_dead.contains_key(replica) {
                let result = self.core.cluster.is_dead(replica).await;
                is_dead.insert(replica.clone(), result.unwrap_or(false));
            }
        }
        self.next_check = Instant::now() + LIVENESS_INTERVAL;
        self.running
            .extract_if(|_, (replica, _)| is_dead[replica])
            .flat_map(|(_, (_, ids))| reader::format_error_lines(&ids, reader::REPLICA_DIED))
            .collect()
    }
}

impl Drop for OpenStream {
    /// The session ends with its stream.
    fn drop(&mut self) {
        self.backlog.close();
        self.backlogs.lock().remove(&self.id);
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(runtime::boxed(end_session(
                Arc::clone(&self.core.cluster),
                Arc::clone(&self.id),
                self.core.session_end_hooks(),
            )));
        }
    }
}

/// Ends a session on this replica immediately, and on the others when the store is reachable.
async fn end_session(cluster: Arc<Cluster>, session: Arc<str>, hooks: EndHooks) {
    cluster.deliver(&session, &Signal::Ended);
    let record = match hooks.0.is_empty() {
        true => None,
        false => cluster
            .store
            .get(Kind::Session, &session, None)
            .await
            .unwrap_or_default(),
    };
    let deadline = Instant::now() + cluster.limits.resume_time;
    while session::end(&cluster, &session).await.is_err() && Instant::now() < deadline {
        sleep(Duration::from_millis(fastrand::u64(500..1500))).await;
    }
    hooks.run(session, record).await;
}

pub(super) async fn handle_post(
    service: &Service,
    mut origin: MessageOrigin,
    uri: &http::Uri,
    body: Body,
) -> Result<HttpResponse, Rejection> {
    let id = uri
        .query()
        .into_iter()
        .flat_map(|query| query.split('&'))
        .find_map(|pair| pair.strip_prefix("sessionId="));
    let id = id.ok_or_else(|| {
        Rejection::new(
            StatusCode::BAD_REQUEST,
            "post to the URL in the stream's `endpoint` event",
        )
    })?;
    let core = &service.core;
    let text = body::read(core, &mut origin, body).await?;
    let session = SessionView::open(&core.cluster, id, origin.principal.as_ref())
        .await?
        .ok_or_else(RequestError::unknown_session)?;
    let replica = session
        .stream_at
        .clone()
        .ok_or_else(RequestError::unknown_session)?;
    if core.cluster.is_dead(&replica).await? {
        return Err(RequestError::unknown_session().into());
    }
    let output = StreamSender {
        cluster: Arc::clone(&core.cluster),
        replica,
        backlog: service.backlogs.lock().get(id).cloned(),
        end_hooks: core.session_end_hooks(),
        session: Arc::clone(&session.channel.id),
    };

    origin.session_source = SessionSource::Url(session);
    let started = if batch::is_batch(&text) {
        let started = batch::start(core, &text, &origin.identify_batch_sender(core).await?).await?;
        started.map(|(running, ids)| (DispatchResult::Running(running), ids))
    } else {
        match incoming::parse(text, core.limits())? {
            Incoming::Request(request) => {
                let caller =
                    origin
                        .identify_caller(core, &request)
                        .await
                        .map_err(|request_error| {
                            Rejection::from(request_error).with_request_id(&request.id)
                        })?;
                let ids = vec![request.id.clone()];
                Some((dispatch::start_request(core, request, caller), ids))
            }
            message => {
                notification::receive(core, &origin.identify_sender(core).await?, message).await?;
                None
            }
        }
    };
    match started {
        Some((DispatchResult::Ready(response), _))
            if response::get_status(response.kind.as_ref(), false) != StatusCode::OK =>
        {
            Err(response.into())
        }
        Some((dispatch_result, ids)) => output.start(dispatch_result.into_running(), ids).await,
        None => Ok(response::build_accepted()),
    }
}

struct StreamSender {
    cluster: Arc<Cluster>,
    replica: String,
    session: Arc<str>,
    /// Set if the stream is on this replica.
    backlog: Option<Arc<Backlog>>,
    end_hooks: EndHooks,
}

impl StreamSender {
    /// Accepts the POST only once the stream has the response, or knows which replica will send it.
    async fn start(
        self,
        mut running: Running,
        ids: Vec<RequestId>,
    ) -> Result<HttpResponse, Rejection> {
        // The first poll registers the call, so that a cancellation after the 202 finds it.
        let first = running.steps.next().now_or_never().flatten();
        let local_replica = self.cluster.replica.to_string();
        let is_delivered = match first {
            Some(done @ Step::Done { .. }) => self.deliver(done.into_lines().0).await,
            first => {
                let token = changes::generate_change_id();
                let is_delivered = self.send(Signal::Running(token, local_replica, ids)).await;
                if is_delivered {
                    tokio::spawn(runtime::boxed(self.forward(first, running, token)));
                }
                is_delivered
            }
        };
        // Not 503, which would invite a retry of a request that has run.
        is_delivered.then(response::build_accepted).ok_or_else(|| {
            let message = "the replica that holds the session's stream is unreachable";
            Rejection::new(StatusCode::INTERNAL_SERVER_ERROR, message)
        })
    }

    async fn forward(self, first: Option<Step>, running: Running, token: u64) {
        let mut steps = stream::iter(first).chain(running.steps);
        while let Some((lines, is_last)) = steps.next().await.map(Step::into_lines) {
            if !self.deliver(lines).await {
                // This transport cannot replay, so a lost message must end the stream.
                drop(steps);
                return end_session(self.cluster, self.session, self.end_hooks).await;
            }
            if is_last {
                break;
            }
            if let Some(backlog) = &self.backlog {
                backlog.wait_for_capacity().await;
            }
        }
        self.send(Signal::Finished(token)).await;
    }

    async fn deliver(&self, lines: Vec<u8>) -> bool {
        lines.is_empty()
            || self
                .send(Signal::Deliver(
                    String::from_utf8(lines).unwrap_or_default(),
                ))
                .await
    }

    async fn send(&self, signal: Signal) -> bool {
        let sent = self.cluster.send(&self.replica, &self.session, signal);
        sent.await.unwrap_or(false)
    }
}
