//! One upstream connection, and the task that keeps it open until it is dropped.
//!
//! ```text
//! Connecting -> Up <-> Down
//! ```
//!
//! `Up` is published again for each new upstream session: after a lost session, a child's exit, or
//! `ProxyHandle::reconnect`.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use mcp_protocol::list::ListKind;
use mcp_protocol::method::Method;
use mcp_protocol::revision::Revision;
use mcp_sdk::client::ClientBuilder;
use mcp_sdk::message::Message;
use mcp_sdk::server::MemoryReservation;
use mcp_sdk::{CallError, Client};
use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit, mpsc, oneshot, watch};
use tokio::time::{Instant, timeout, timeout_at};

use super::caller::CallerProfile;
use super::catalog::Catalog;
use super::connector::{Command, Connector, ExitGuard};
use super::inbox::Inbox;
use super::messages;
use super::session_settings::SessionSettings;
use crate::supervisor::{Backoff, Status, Supervised, check_health, supervise};

/// A request for an upstream that is down ends the back-off, but at most this often.
const MIN_RETRY_INTERVAL: Duration = Duration::from_millis(250);
/// How long a new client waits for the session's log level and subscriptions to be restored.
const RESTORE_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_OUTGOING_NOTIFICATIONS: usize = 256;
/// The status notification of the experimental tasks in 2025-11-25.
const TASK_STATUS: &str = "notifications/tasks/status";

#[derive(Clone)]
pub(super) enum ConnectionState {
    Connecting,
    Up(Client),
    Down(CallError, Instant),
}

struct OutgoingNotification {
    message: Message,
    /// It comes from an isolated caller, and must not enter an upstream session.
    is_isolated: bool,
    _reservation: MemoryReservation,
}

/// Dropping it closes the connection.
pub(super) struct Connection {
    shared: Arc<SharedState>,
    pub(super) catalog: Arc<Catalog>,
    pub(super) inbox: Arc<Inbox>,
    pub(super) settings: Arc<SessionSettings>,
    /// The 2025-11-25 tasks that were created over this connection.
    pub(super) task_ids: Mutex<BTreeSet<String>>,
    /// The caller has read one of the upstream's Apps views, or called a tool that has one.
    pub(super) has_used_view: AtomicBool,
    outgoing: mpsc::Sender<OutgoingNotification>,
    _pool_slot: Box<dyn Send + Sync>,
    _drop_signal: oneshot::Sender<Infallible>,
}

/// What a connection shares with its task.
struct SharedState {
    connector: Arc<Connector>,
    state: watch::Sender<ConnectionState>,
    retry: Notify,
    check_health: Notify,
    /// The caller's lists omit this upstream, or come from an earlier session of it.
    are_lists_stale: AtomicBool,
    /// A tool has run in the upstream session, and may have left state there.
    has_state: AtomicBool,
    /// That state is gone, and the caller has not been told.
    has_lost_state: AtomicBool,
    /// A tool call has completed since the client last reported a lost session.
    has_completed_call: AtomicBool,
    outgoing_count: watch::Sender<usize>,
}

impl Connection {
    /// Starts to connect. `pool_slot` is dropped with the connection.
    pub(super) fn open(
        connector: &Arc<Connector>,
        caller: CallerProfile,
        pool_slot: Box<dyn Send + Sync>,
        forwards_all_updates: bool,
    ) -> Arc<Self> {
        let (inbox, catalog) = (Inbox::new(caller), Arc::<Catalog>::default());
        let settings = Arc::new(SessionSettings::new(
            Arc::clone(&inbox),
            Arc::clone(&catalog),
        ));
        let shared = Arc::new(SharedState {
            connector: Arc::clone(connector),
            state: watch::Sender::new(ConnectionState::Connecting),
            retry: Notify::new(),
            check_health: Notify::new(),
            are_lists_stale: AtomicBool::new(false),
            has_state: AtomicBool::new(false),
            has_lost_state: AtomicBool::new(false),
            has_completed_call: AtomicBool::new(false),
            outgoing_count: watch::Sender::new(0),
        });
        let (drop_signal, dropped) = oneshot::channel();
        let (outgoing, queue) = mpsc::channel(MAX_OUTGOING_NOTIFICATIONS);
        let task = ConnectionTask {
            shared: Arc::clone(&shared),
            inbox: Arc::clone(&inbox),
            catalog: Arc::clone(&catalog),
            settings: Arc::clone(&settings),
            commands: connector.commands.subscribe(),
            process_permit: None,
            forwards_all_updates,
        };
        tokio::spawn(task.run(queue, dropped));
        Arc::new(Self {
            shared,
            catalog,
            inbox,
            settings,
            task_ids: Mutex::default(),
            has_used_view: AtomicBool::new(false),
            outgoing,
            _pool_slot: pool_slot,
            _drop_signal: drop_signal,
        })
    }

    pub(super) fn watch_state(&self) -> watch::Receiver<ConnectionState> {
        self.shared.state.subscribe()
    }

    /// The client, if the connection is up.
    pub(super) fn client(&self) -> Option<Client> {
        match &*self.shared.state.borrow() {
            ConnectionState::Up(client) => Some(client.clone()),
            _ => None,
        }
    }

    /// Waits for the running connection attempt, or for a new one.
    pub(super) async fn wait_for_client(&self) -> Result<Client, CallError> {
        if let Some(client) = self.client() {
            return Ok(client);
        }
        let (started_at, mut states) = (Instant::now(), self.watch_state());
        loop {
            match &*states.borrow_and_update() {
                ConnectionState::Up(client) => return Ok(client.clone()),
                ConnectionState::Down(error, failed_at)
                    if *failed_at + MIN_RETRY_INTERVAL > started_at
                        || self.outgoing.is_closed() =>
                {
                    return Err(error.clone());
                }
                ConnectionState::Down(..) => self.shared.retry.notify_one(),
                ConnectionState::Connecting => {}
            }
            let _ = states.changed().await;
        }
    }

    /// For a request that can do without this upstream. Once the upstream has been connecting for
    /// `startup_wait`, it delays no further request.
    pub(super) async fn wait_for_client_up_to(&self, startup_wait: Duration) -> Option<Client> {
        if let Some(client) = self.client() {
            return Some(client);
        }
        let since = self
            .shared
            .connector
            .connecting_since()
            .unwrap_or_else(Instant::now);
        let client = timeout_at(since + startup_wait, self.wait_for_client()).await;
        let client = client.ok().and_then(Result::ok);
        if client.is_none() {
            self.shared.are_lists_stale.store(true, SeqCst);
        }
        client.or_else(|| self.client())
    }

    pub(super) fn request_health_check(&self) {
        self.shared.check_health.notify_one();
    }

    /// Whether closing the connection would discard something that its caller set up.
    pub(super) fn has_state(&self) -> bool {
        self.shared.has_state.load(SeqCst)
            || self.shared.has_lost_state.load(SeqCst)
            || !self.settings.is_empty()
    }

    pub(super) fn record_tool_call(&self) {
        self.shared.has_state.store(true, SeqCst);
    }

    pub(super) fn record_tool_result(&self) {
        self.shared.has_completed_call.store(true, SeqCst);
    }

    pub(super) fn mark_state_lost(&self) {
        self.shared.has_lost_state.store(true, SeqCst);
    }

    /// Returns `true` once after each loss of upstream state.
    pub(super) fn take_state_loss(&self) -> bool {
        self.shared.has_lost_state.swap(false, SeqCst)
    }

    /// The client has reported the loss to a caller, so the proxy need not. A session on HTTP must
    /// still be ended.
    pub(super) fn acknowledge_state_loss(&self) {
        self.take_state_loss();
        self.shared.has_completed_call.store(false, SeqCst);
        if self.inbox.caller.session.is_none() {
            self.shared.has_state.store(false, SeqCst);
        }
    }

    /// Queues a caller's notification, or drops it if the queue or the memory budget is full.
    pub(super) fn send_notification(&self, message: &Message, is_isolated: bool) {
        let reservation = self
            .inbox
            .caller
            .reserve_memory(messages::estimate_bytes(message));
        if let (Ok(permit), Some(_reservation)) = (self.outgoing.try_reserve(), reservation) {
            self.shared.outgoing_count.send_modify(|count| *count += 1);
            permit.send(OutgoingNotification {
                message: message.clone(),
                is_isolated,
                _reservation,
            });
        }
    }

    /// Waits until the caller's notifications are sent, so that a request does not overtake them.
    pub(super) async fn flush_notifications(&self) {
        if *self.shared.outgoing_count.borrow() > 0 {
            let mut count = self.shared.outgoing_count.subscribe();
            let _ = count.wait_for(|count| *count == 0).await;
        }
    }
}

struct ConnectionTask {
    shared: Arc<SharedState>,
    inbox: Arc<Inbox>,
    catalog: Arc<Catalog>,
    settings: Arc<SessionSettings>,
    commands: watch::Receiver<Command>,
    process_permit: Option<Arc<OwnedSemaphorePermit>>,
    /// `resources/updated` without a subscription is forwarded too. Among several upstreams, its URI
    /// could be another's.
    forwards_all_updates: bool,
}

impl ConnectionTask {
    async fn run(
        mut self,
        mut queue: mpsc::Receiver<OutgoingNotification>,
        dropped: oneshot::Receiver<Infallible>,
    ) {
        let (shared, mut commands) = (Arc::clone(&self.shared), self.commands.clone());
        tokio::select! {
            biased;
            _ = dropped => {}
            _ = commands.wait_for(|command| *command == Command::Close) => {}
            never = supervise(&mut self) => match never {},
            () = send_notifications(&shared, &mut queue) => {}
        }
        drop(queue);
        shared.outgoing_count.send_replace(0);
        let closed = CallError::Invalid("the proxy is closed".to_owned());
        let previous = shared
            .state
            .send_replace(ConnectionState::Down(closed, Instant::now()));
        if let ConnectionState::Up(client) = previous {
            client.connection().close().await;
        }
    }

    async fn publish_client(&self, client: &Client) {
        if self.inbox.caller.is_shareable && !client.connection().protocol_version().has_sessions()
        {
            self.inbox.mark_shared();
        }
        let _ = timeout(RESTORE_TIMEOUT, Box::pin(self.settings.restore(client))).await;
        self.catalog.invalidate();
        self.shared
            .state
            .send_replace(ConnectionState::Up(client.clone()));
        if self.shared.are_lists_stale.swap(false, SeqCst) {
            for kind in ListKind::WITH_CAPABILITY {
                self.inbox
                    .notify_session(messages::build_list_changed(kind));
            }
            for uri in self.settings.list_subscriptions() {
                self.inbox
                    .notify_session(messages::build_resource_updated(&uri.public));
            }
        }
    }

    /// Ends the caller's session if its upstream state is gone, so that it gets 404 and starts
    /// over. Only a session on HTTP can be ended; the task then waits for the pool to drop it.
    async fn end_session_with_state(&self) {
        if self.shared.has_state.load(SeqCst)
            && let Some(session) = &self.inbox.caller.session
            && let Ok(true) = Box::pin(session.end()).await
        {
            let error = CallError::Invalid("the session has ended".to_owned());
            self.shared
                .state
                .send_replace(ConnectionState::Down(error, Instant::now()));
            std::future::pending().await
        }
    }

    async fn check_upstream(&self, client: &Client) -> Result<(), CallError> {
        Box::pin(check_health(client)).await?;
        self.shared.connector.report_status(&Status::Ready);
        Ok(())
    }

    fn add_handlers(&self, builder: ClientBuilder, exit_guard: ExitGuard) -> ClientBuilder {
        let (inbox, catalog) = (Arc::clone(&self.inbox), Arc::clone(&self.catalog));
        // The settings own tasks that hold the client.
        let settings = Arc::downgrade(&self.settings);
        let forwards_all_updates = self.forwards_all_updates;
        let builder =
            builder.on_other_notification(move |notification| match notification.method() {
                method if messages::is_list_changed(method) => {
                    catalog.invalidate();
                    inbox.notify_session(notification);
                }
                method if method == Method::ResourceUpdated.name() => {
                    let unmatched = settings
                        .upgrade()
                        .and_then(|settings| settings.forward_update(notification));
                    if let Some(notification) = unmatched.filter(|_| forwards_all_updates) {
                        inbox.notify_session(notification);
                    }
                }
                TASK_STATUS => inbox.notify_session(notification),
                _ => inbox.deliver_notification(notification),
            });
        // The transport holds the handlers until its child process has exited.
        let (inbox, guards) = (
            Arc::clone(&self.inbox),
            (self.process_permit.clone(), exit_guard),
        );
        builder.on_other_request(move |request| {
            let _ = &guards;
            inbox.deliver_request(request)
        })
    }
}

impl Supervised for ConnectionTask {
    async fn connect(&mut self) -> Result<Client, CallError> {
        let connector = &self.shared.connector;
        if self.process_permit.is_none() {
            let permit = Arc::clone(&connector.process_permits).acquire_owned().await;
            self.process_permit = permit.ok().map(Arc::new);
        }
        let add_handlers = |builder, exit_guard| self.add_handlers(builder, exit_guard);
        Box::pin(connector.connect(&self.inbox.caller, &add_handlers)).await
    }

    async fn serve(&mut self, mut client: Client) -> CallError {
        let mut backoff = Backoff::new();
        loop {
            let (started_at, lost) = (Instant::now(), client.connection().lost());
            self.publish_client(&client).await;
            let mut lost = std::pin::pin!(lost);
            loop {
                tokio::select! {
                    biased;
                    () = &mut lost => {
                        if client.connection().protocol_version().has_sessions() {
                            self.end_session_with_state().await;
                        }
                        let delay = backoff.next_delay(started_at.elapsed());
                        let _ = timeout(delay, self.shared.check_health.notified()).await;
                        // The ping makes the client open a new session, unless a call already has.
                        match self.check_upstream(&client).await {
                            Ok(()) => break,
                            Err(error) => return error,
                        }
                    }
                    () = self.shared.check_health.notified() => {
                        if let Err(error) = self.check_upstream(&client).await {
                            return error;
                        }
                    }
                    // Running calls keep the old client until they end.
                    _ = self.commands.changed() => match self.connect().await {
                        Ok(replacement) => {
                            self.shared.has_state.store(false, SeqCst);
                            break client = replacement;
                        }
                        Err(error) => self.shared.connector.report_failure(&error),
                    },
                }
            }
            self.shared.are_lists_stale.store(true, SeqCst);
        }
    }

    async fn handle_failure(&mut self, error: CallError) {
        self.shared.connector.report_failure(&error);
        self.shared.are_lists_stale.store(true, SeqCst);
        let had_session = matches!(&*self.shared.state.borrow(), ConnectionState::Up(client)
            if client.connection().protocol_version().has_sessions());
        // The next client knows nothing of this one's session, and so cannot report its loss.
        if had_session {
            self.end_session_with_state().await;
            let had_state = self.shared.has_state.swap(false, SeqCst);
            let is_unreported = had_state && self.shared.has_completed_call.swap(false, SeqCst);
            self.shared.has_lost_state.fetch_or(is_unreported, SeqCst);
        }
        self.shared
            .state
            .send_replace(ConnectionState::Down(error, Instant::now()));
    }

    async fn wait_for_retry_request(&mut self) {
        tokio::select! {
            () = self.shared.retry.notified() => {}
            _ = self.commands.changed() => {}
        }
    }
}

async fn send_notifications(
    shared: &SharedState,
    queue: &mut mpsc::Receiver<OutgoingNotification>,
) {
    let mut states = shared.state.subscribe();
    while let Some(notification) = queue.recv().await {
        let state = states.wait_for(|state| !matches!(state, ConnectionState::Connecting));
        if let Ok(ConnectionState::Up(client)) = state.await.map(|state| state.clone()) {
            let (connection, method) = (client.connection(), notification.message.method());
            let version = connection.protocol_version();
            if (version.has_method(method) || !messages::is_core_method(method))
                && !(notification.is_isolated && version.has_sessions())
            {
                let _ = Box::pin(connection.notify(method, notification.message.params())).await;
            }
        }
        shared.outgoing_count.send_modify(|count| *count -= 1);
    }
}
