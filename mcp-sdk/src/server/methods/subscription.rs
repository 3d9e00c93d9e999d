//! An open stream of change notifications.

use std::sync::Arc;

use mcp_types::RequestId;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::handler::caller::Caller;
use crate::handler::context::Context;
use crate::handler::request_error::RequestError;
use crate::runtime;
use crate::server::catalog::registry::List;
use crate::server::core::Core;
use crate::server::state::changes::{Change, Filter, Listener};
use crate::server::state::cluster::{PushedMessage, SessionGuard, Signal, StreamClaim, Watch};
use crate::server::state::lifecycle::{Permit, Phase};
use crate::server::state::session::{self, SessionRecord};
use crate::telemetry::Peer;
use mcp_protocol::envelope::{self, Request};
use mcp_protocol::keys;
use mcp_protocol::message::Message;

/// The state that only a session's standalone stream has.
struct SessionStream {
    /// For the middleware, if there is any.
    cx: Option<Context>,
    pushed: Mutex<PushQueue>,
    has_pushed: Notify,
}

/// The messages that a `Session` has sent and the stream has not yet written.
#[derive(Default)]
struct PushQueue {
    messages: Vec<PushedMessage>,
    byte_count: usize,
}

impl SessionStream {
    /// Other replicas have no backpressure from this reader, so messages beyond `limit` are
    /// dropped.
    fn push(&self, message: &PushedMessage, limit: usize) {
        let mut pushed = self.pushed.lock();
        if pushed.byte_count > limit {
            return tracing::warn!(
                "a message to a session is dropped: its client is too far behind (`Limits::resume_bytes`)"
            );
        }
        pushed.byte_count += message.estimate_bytes();
        pushed.messages.push(message.clone());
        self.has_pushed.notify_one();
    }
}

/// An open stream of changes.
pub(crate) struct Subscription {
    pub(crate) core: Arc<Core>,
    listener: Listener,
    /// The id of the change at which the stream starts.
    #[cfg_attr(
        not(feature = "http-server"),
        expect(dead_code, reason = "only HTTP streams resume")
    )]
    pub(crate) start: u64,
    ended: Arc<Notify>,
    /// When the caller's token expires. The client then subscribes again with a new one.
    pub(crate) expiry: Option<Instant>,
    session: Option<Arc<SessionStream>>,
    peer: Option<Peer>,
    _guards: (Permit, Option<Watch>, Option<SessionGuard>),
}

impl Subscription {
    /// Opens a session's standalone stream, after the change `after` if it resumes. It replaces any
    /// other, since a notification must be sent on one stream only.
    pub(crate) async fn open_for_session(
        core: &Arc<Core>,
        caller: &Caller,
        after: Option<u64>,
    ) -> Result<Self, RequestError> {
        let (permit, cluster, channel) =
            (core.admit_stream(caller)?, &core.cluster, caller.channel()?);
        let offered = [
            (List::Tools, Change::Tools),
            (List::Prompts, Change::Prompts),
            (List::Resources, Change::Resources),
        ];
        let lists = offered
            .into_iter()
            .filter(|(list, _)| core.offers(*list))
            .map(|(_, change)| change);
        let filter = Arc::new(Mutex::new(Filter {
            lists: lists.collect(),
            ..Filter::default()
        }));
        let (ended, claim) = (Arc::new(Notify::new()), StreamClaim::new());
        let (token, limit) = (claim.token, core.limits().resume_bytes);
        let cx =
            || Context::without_stream(&core.environment, Request::placeholder(), caller.clone());
        let stream = Arc::new(SessionStream {
            cx: (!core.middleware.is_empty()).then(cx),
            pushed: Mutex::default(),
            has_pushed: Notify::new(),
        });
        let watch = cluster.watch(Arc::clone(&channel.id), {
            let (filter, ended, stream) =
                (Arc::clone(&filter), Arc::clone(&ended), Arc::clone(&stream));
            move |signal| {
                match signal {
                    Signal::Subscribed(uri, true) => _ = filter.lock().uris.insert(uri.clone()),
                    Signal::Subscribed(uri, false) => _ = filter.lock().uris.remove(uri),
                    Signal::Listening(other) if claim.is_ended_by(*other) => ended.notify_one(),
                    Signal::Ended => ended.notify_one(),
                    Signal::Push(message) => stream.push(message, limit),
                    _ => {}
                }
                false
            }
        });
        let (listener, start) = core.live.changes.listen(Arc::clone(&filter), after);
        // The record is read after the watch is registered, so that no subscription is missed.
        if let Some(record) = session::load(cluster, channel).await? {
            filter
                .lock()
                .uris
                .extend(SessionRecord::decode(&record)?.subscriptions);
        }
        session::send_signal(cluster, channel, Signal::Listening(token)).await?;
        let session_guard = channel
            .local
            .is_none()
            .then(|| cluster.hold(Arc::clone(&channel.id), false));
        Ok(Self {
            core: Arc::clone(core),
            listener,
            start,
            ended,
            expiry: caller.expiry(),
            session: Some(stream),
            peer: caller.peer(),
            _guards: (permit, Some(watch), session_guard),
        })
    }

    /// The stream of the `subscriptions/listen` request `id`.
    pub(crate) fn open_for_request(
        core: &Arc<Core>,
        id: &RequestId,
        caller: &Caller,
        filter: Filter,
    ) -> Result<Self, RequestError> {
        let (permit, ended) = (core.admit_stream(caller)?, Arc::new(Notify::new()));
        let watch = caller.channel.clone().map(|channel| {
            let (id, ended) = (id.clone(), Arc::clone(&ended));
            core.cluster.watch(channel.id, move |signal| {
                let is_end = matches!(signal, Signal::Cancel(cancelled) if *cancelled == id)
                    || matches!(signal, Signal::Ended);
                is_end.then(|| ended.notify_one()).is_some()
            })
        });
        let (listener, start) = core.live.changes.listen(Arc::new(Mutex::new(filter)), None);
        Ok(Self {
            core: Arc::clone(core),
            listener,
            start,
            ended,
            expiry: caller.expiry(),
            session: None,
            peer: caller.peer(),
            _guards: (permit, watch, None),
        })
    }

    /// The next changes, or `None` once the stream must close. Cancel-safe.
    async fn wait_for_changes(&mut self) -> Option<Vec<(Option<u64>, Change)>> {
        tokio::select! {
            biased;
            () = self.ended.notified() => None,
            () = runtime::sleep_until(self.expiry) => None,
            () = self.core.live.lifecycle().wait_for_phase(Phase::Closing) => None,
            changes = self.listener.next() => Some(changes.into_iter().collect()),
        }
    }

    /// The next notifications for the `subscriptions/listen` request `id`.
    pub(crate) async fn next_changes(&mut self, id: &RequestId) -> Option<Vec<Message>> {
        let (changes, meta) = (self.wait_for_changes().await?, subscription_meta(id));
        let to_message =
            |(_, change): (_, Change)| change.to_message(Some(&meta), self.peer.as_ref());
        Some(changes.into_iter().map(to_message).collect())
    }

    /// The next lines of a session's stream, or `None` once it must close. A client can resume from
    /// those that have an id. Cancel-safe.
    pub(crate) async fn next(&mut self) -> Option<Vec<(Option<u64>, Vec<u8>)>> {
        let session = self.session.clone()?;
        let changes = tokio::select! {
            biased;
            changes = self.wait_for_changes() => changes?,
            () = session.has_pushed.notified() => {
                let queue = std::mem::take(&mut *session.pushed.lock());
                return Some(vec![(None, self.write_pushed(&session, queue))]);
            }
        };
        let to_line = |(id, change): (_, Change)| {
            let (notification, mut line) =
                (change.to_message(None, self.peer.as_ref()), Vec::new());
            self.write_filtered(&session, notification, &mut line);
            (id, line)
        };
        Some(changes.into_iter().map(to_line).collect())
    }

    /// Like [`next`](Self::next), for a stream that cannot resume.
    pub(crate) async fn next_lines(&mut self) -> Option<Vec<u8>> {
        let lines = self.next().await?;
        Some(lines.into_iter().flat_map(|(_, line)| line).collect())
    }

    /// Serializes `queue`, after applying the middleware to its notifications.
    fn write_pushed(&self, session: &SessionStream, queue: PushQueue) -> Vec<u8> {
        let mut out = Vec::with_capacity(queue.byte_count);
        for message in queue.messages {
            match message {
                PushedMessage::Local(notification, None) => {
                    self.write_filtered(session, notification, &mut out)
                }
                PushedMessage::Local(request, Some(id)) => {
                    envelope::write_message(&mut out, &request, Some(&id))
                }
                PushedMessage::Line(line) => {
                    let parse_line = |_| envelope::parse_message(line.as_bytes());
                    match session.cx.as_ref().and_then(parse_line) {
                        Some((None, notification)) => {
                            self.write_filtered(session, notification, &mut out)
                        }
                        _ => out.extend_from_slice(line.as_bytes()),
                    }
                }
            }
        }
        out
    }

    fn write_filtered(&self, session: &SessionStream, notification: Message, out: &mut Vec<u8>) {
        let filtered = match &session.cx {
            Some(cx) => self.core.middleware.filter_outgoing(cx, notification),
            None => Some(notification),
        };
        filtered.inspect(|notification| envelope::write_message(out, notification, None));
    }
}

pub(crate) fn subscription_meta(id: &RequestId) -> Value {
    json!({keys::SUBSCRIPTION_ID: id})
}
