//! Owns the current session, and replaces it when it is lost.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures_util::future::BoxFuture;
use mcp_protocol::message::Message;
use mcp_protocol::revision::Revision;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::handshake;
use super::state::ClientSession;
use crate::client::change::Change;
use crate::client::cleanup::detach;
use crate::client::engine::services::ClientServices;
use crate::client::error::{CallError, ClientError, FailureKind, SessionLostError, TransportError};
use crate::client::transport::interface::{Connector, ServerLocation};

/// How long `close` waits for tasks to be cancelled.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(5);

/// Cancels a task. A function pointer, because cancelling is an operation and operations depend on
/// the connection.
pub(crate) type CancelTask = fn(&Arc<ClientConnection>, &str) -> BoxFuture<'static, ()>;

/// The state shared by the clones of a client.
pub(crate) struct ClientConnection {
    pub(crate) services: Arc<ClientServices>,
    pub(crate) closed: CancellationToken,
    /// Orders `resources/subscribe` and `resources/unsubscribe`.
    pub(crate) subscribing: tokio::sync::Mutex<()>,
    /// The ids of the tasks that have an [`AwaitedTask`] guard.
    pub(crate) awaited_tasks: parking_lot::Mutex<HashSet<String>>,
    pub(crate) cancel_task: CancelTask,
    cleanups: TaskTracker,
    connector: Box<dyn Connector>,
    session: parking_lot::Mutex<Arc<ClientSession>>,
    /// Held during a renewal. Contains the error of the latest one, if it failed.
    renewing: tokio::sync::Mutex<Option<ClientError>>,
    renewals: AtomicU64,
    /// The newest session that was lost after a completed tool call, or 0.
    lost_generation: AtomicU64,
    /// The newest such loss that a caller has received as [`CallError::SessionLost`].
    reported_generation: AtomicU64,
}

impl ClientConnection {
    pub(crate) async fn open(
        services: Arc<ClientServices>,
        connector: Box<dyn Connector>,
        cancel_task: CancelTask,
    ) -> Result<Self, ClientError> {
        let session = handshake::open(&services, &*connector, None).await?;
        Ok(Self {
            services,
            closed: CancellationToken::new(),
            subscribing: Default::default(),
            awaited_tasks: parking_lot::Mutex::default(),
            cancel_task,
            cleanups: TaskTracker::new(),
            connector,
            session: parking_lot::Mutex::new(Arc::new(session)),
            renewing: Default::default(),
            renewals: AtomicU64::new(0),
            lost_generation: AtomicU64::new(0),
            reported_generation: AtomicU64::new(0),
        })
    }

    /// The newest session, which may have been lost.
    pub(crate) fn latest_session(&self) -> Arc<ClientSession> {
        self.session.lock().clone()
    }

    /// Returns the current session, after replacing it if it is known to be lost.
    pub(crate) async fn session(&self) -> Result<Arc<ClientSession>, ClientError> {
        let renewals = self.renewals.load(Ordering::Acquire);
        let session = self.latest_session();
        if !session.is_lost() {
            return Ok(session);
        }
        Box::pin(self.renew(renewals)).await
    }

    /// Opens a new session. Callers that wait for the same renewal share its result.
    async fn renew(&self, seen: u64) -> Result<Arc<ClientSession>, ClientError> {
        let closed =
            || ClientError::transport(FailureKind::Permanent, "the client has been closed");
        let mut failure = self.renewing.lock().await;
        if self.closed.is_cancelled() {
            return Err(closed());
        }
        // Another caller renewed while this one waited for the lock.
        if self.renewals.load(Ordering::Acquire) != seen {
            return failure
                .clone()
                .map_or_else(|| Ok(self.latest_session()), Err);
        }
        let lost = self.latest_session();
        lost.timer.end(true);
        self.record_state_loss(&lost);
        let previous = Some(lost.version);
        let opened = tokio::select! {
            opened = handshake::open(&self.services, &*self.connector, previous) => opened,
            () = self.closed.cancelled() => Err(closed()),
        };
        *failure = match opened {
            Ok(mut session) => {
                session.generation = lost.generation + 1;
                // The server may have been replaced, and change notifications may have been missed.
                self.services.invalidate(&Change::Unknown);
                *self.session.lock() = Arc::new(session);
                None
            }
            Err(mut error) => {
                // The handshake failed, so the caller's own request was not sent.
                if let ClientError::Transport(error) = &mut error
                    && matches!(
                        error.kind,
                        FailureKind::Interrupted | FailureKind::SessionLost
                    )
                {
                    let remote = self.connector.location() == ServerLocation::Remote;
                    error.kind = if remote {
                        FailureKind::NotExecuted
                    } else {
                        FailureKind::Permanent
                    };
                }
                Some(error)
            }
        };
        self.renewals.fetch_add(1, Ordering::AcqRel);
        failure
            .clone()
            .map_or_else(|| Ok(self.latest_session()), Err)
    }

    /// Records that a tool call, which may have set state on the server, completed in `session`.
    pub(crate) fn record_tool_result(&self, session: &ClientSession) {
        if !session.has_completed_tool_call.load(Ordering::Relaxed) {
            session
                .has_completed_tool_call
                .store(true, Ordering::SeqCst);
            self.record_state_loss(session);
        }
    }

    /// Records and returns whether `session` was lost with state that its replacement lacks.
    pub(crate) fn record_state_loss(&self, session: &ClientSession) -> bool {
        // A child process can keep state under any revision.
        let is_stateful = session.version.has_sessions() || session.transport.is_multiplexed();
        let is_state_lost = is_stateful
            && session.has_completed_tool_call.load(Ordering::SeqCst)
            && session.is_lost()
            && self.connector.location() != ServerLocation::External
            && !self.closed.is_cancelled();
        if is_state_lost {
            self.lost_generation
                .fetch_max(session.generation, Ordering::SeqCst);
        }
        is_state_lost
    }

    pub(crate) fn reported_generation(&self) -> u64 {
        self.reported_generation.load(Ordering::SeqCst)
    }

    /// Whether state has been lost in a session newer than `generation`.
    pub(crate) fn has_lost_state_since(&self, generation: u64) -> bool {
        self.lost_generation.load(Ordering::SeqCst) > generation
    }

    /// Builds the error for a state loss. Calls that start afterwards do not fail for that loss.
    pub(crate) fn report_state_loss(&self, interruption: Option<TransportError>) -> ClientError {
        let generation = self.lost_generation.load(Ordering::SeqCst);
        self.reported_generation
            .fetch_max(generation, Ordering::SeqCst);
        CallError::SessionLost(SessionLostError { interruption })
    }

    /// The caller's own deadline, or else the client's.
    pub(crate) fn deadline(&self, own: Option<Duration>) -> Option<Duration> {
        own.or(self.services.settings.deadline)
    }

    /// Runs `work` in the background, and makes [`Self::close`] wait for it.
    pub(crate) fn clean_up(&self, work: BoxFuture<'static, ()>) {
        detach(self.cleanups.track_future(work));
    }

    /// Runs `work` under the caller's deadline, or else the client's, if there is one.
    pub(crate) async fn with_deadline<T>(
        &self,
        deadline: Option<Duration>,
        work: impl Future<Output = Result<T, ClientError>>,
    ) -> Result<T, ClientError> {
        match self.deadline(deadline) {
            Some(limit) => self.services.clock.deadline(limit, work).await?,
            None => work.await,
        }
    }

    /// Sends a notification in the current session, or in a new one if that turns out to be lost.
    pub(crate) async fn notify(&self, message: Message) -> Result<(), ClientError> {
        let (settings, clock) = (&self.services.settings, &self.services.clock);
        let sending = async {
            match self
                .session()
                .await?
                .notify(settings, message.clone())
                .await
            {
                Err(error) if error.kind() == FailureKind::SessionLost => {
                    self.session().await?.notify(settings, message).await
                }
                result => result,
            }
        };
        clock.deadline(settings.timeout, sending).await?
    }

    pub(crate) async fn close(self: &Arc<Self>) {
        // A call that has just been aborted is dropped on the runtime's next turn.
        tokio::task::yield_now().await;
        let awaited = std::mem::take(&mut *self.awaited_tasks.lock());
        for id in awaited {
            self.clean_up((self.cancel_task)(self, &id));
        }
        self.cleanups.close();
        let _ = tokio::time::timeout(CLEANUP_TIMEOUT, self.cleanups.wait()).await;
        self.closed.cancel();
        let _no_renewal = self.renewing.lock().await;
        self.services.invalidate(&Change::Unknown);
        self.services.responder.cancel_all_handlers();
        let session = self.latest_session();
        session.timer.end(session.is_lost());
        session.transport.close().await;
    }
}

/// Guard that sends `tasks/cancel` when dropped, for a task whose id no caller has.
pub(crate) struct AwaitedTask {
    pub(crate) connection: Arc<ClientConnection>,
    id: String,
}

impl AwaitedTask {
    pub(crate) fn new(connection: &Arc<ClientConnection>, id: String) -> Self {
        connection.awaited_tasks.lock().insert(id.clone());
        let connection = connection.clone();
        Self { connection, id }
    }

    /// Records that the task has ended and needs no cancellation.
    pub(crate) fn disarm(&self) {
        self.connection.awaited_tasks.lock().remove(&self.id);
    }
}

impl Drop for AwaitedTask {
    fn drop(&mut self) {
        let Self { connection, id } = self;
        // Holding the lock ensures that `close` finds either the id or the cleanup.
        let mut awaited = connection.awaited_tasks.lock();
        if awaited.remove(id) {
            connection.clean_up((connection.cancel_task)(connection, id));
        }
    }
}

/// Uses the name of the public type.
impl std::fmt::Debug for ClientConnection {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let session = self.latest_session();
        f.debug_struct("Client")
            .field("server", &session.info.as_ref().map(|info| &info.name))
            .field("protocol_version", &session.version)
            .finish_non_exhaustive()
    }
}
