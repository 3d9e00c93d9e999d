//! The command connection: a timeout for each operation, and reconnection.
//!
//! The `redis` crate's own manager makes callers wait through all of its attempts, and keeps a
//! connection that is unresponsive or whose node has been demoted.

use std::sync::{Arc, Weak};
use std::time::Duration;

use redis::{FromRedisValue, RedisError, RedisResult, Value};
use tokio::sync::Mutex;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout, timeout_at};

use super::address::Address;
use super::command::Command;
use super::sentinel;
use super::topology::{Connection, Topology};
use crate::StoreError;

/// The timeout of one operation, including its wait for a connection.
pub(super) const OPERATION_TIMEOUT: Duration = Duration::from_secs(2);
/// The timeout for connecting through several nodes, some of which may be unresponsive.
const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(5);
const MIN_BACKOFF: Duration = Duration::from_millis(25);
const MAX_BACKOFF: Duration = Duration::from_secs(1);
/// A connection that was unused for this long may have been closed unnoticed.
const IDLE_THRESHOLD: Duration = Duration::from_millis(500);

pub(super) struct ConnectionManager {
    pub(super) address: Address,
    pub(super) topology: Topology,
    state: parking_lot::Mutex<State>,
    /// Held while connecting, so that waiting operations share one attempt.
    connect_lock: Arc<Mutex<()>>,
    sentinel_watchers: parking_lot::Mutex<JoinSet<std::convert::Infallible>>,
}

struct State {
    connection: Option<Arc<Connection>>,
    last_reply_at: Instant,
    backoff: Duration,
    /// During a backoff: the time until which operations fail immediately, and their error.
    outage: Option<(Instant, String)>,
}

impl State {
    fn back_off(&mut self, cause: &StoreError) {
        let jittered = self.backoff.mul_f64(0.5 + fastrand::f64() / 2.0);
        self.outage = Some((Instant::now() + jittered, cause.to_string()));
        self.backoff = (self.backoff * 2).min(MAX_BACKOFF);
    }
}

/// Applies the timeout `limit` to `future`, and adds the address to its error.
pub(super) async fn run_with_timeout<T>(
    limit: Duration,
    address: &Address,
    future: impl Future<Output = RedisResult<T>>,
) -> Result<T, StoreError> {
    match timeout(limit, future).await {
        Ok(result) => result.map_err(|error| StoreError::new(address.format_error(error))),
        Err(_) => Err(build_timeout_error(address, limit)),
    }
}

fn build_timeout_error(address: &Address, limit: Duration) -> StoreError {
    StoreError::new(address.format_error(format_args!("no reply within {limit:?}")))
}

impl ConnectionManager {
    pub(super) async fn open(address: Address) -> Result<Arc<Self>, StoreError> {
        if address.is_tls() {
            // With two providers compiled in, rustls panics unless one is the default. An error
            // means that the application has chosen already.
            let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        }
        let manager = Arc::new(Self {
            topology: run_with_timeout(OPERATION_TIMEOUT, &address, Topology::discover(&address))
                .await?,
            address,
            state: parking_lot::Mutex::new(State {
                connection: None,
                last_reply_at: Instant::now(),
                backoff: MIN_BACKOFF,
                outage: None,
            }),
            connect_lock: Arc::default(),
            sentinel_watchers: parking_lot::Mutex::default(),
        });
        if let Topology::Sentinel(service) = &manager.topology {
            for node in &manager.address.nodes {
                let weak = Arc::downgrade(&manager);
                let on_failover = move || Self::reset_connection(weak.clone());
                let watcher = sentinel::watch_failovers(node.clone(), service.clone(), on_failover);
                manager.sentinel_watchers.lock().spawn(watcher);
            }
        }
        manager.connect().await?;
        Ok(manager)
    }

    async fn reset_connection(manager: Weak<Self>) {
        let Some(manager) = manager.upgrade() else {
            return;
        };
        // An attempt in progress may be connecting to the former primary.
        let _guard = manager.connect_lock.lock().await;
        let mut state = manager.state.lock();
        (state.connection, state.outage) = (None, None);
    }

    pub(super) fn is_cluster(&self) -> bool {
        matches!(self.topology, Topology::Cluster(_))
    }

    pub(super) fn get_connect_timeout(&self) -> Duration {
        match self.topology {
            Topology::Primary => OPERATION_TIMEOUT,
            _ => DISCOVERY_TIMEOUT,
        }
    }

    pub(super) async fn send<T: FromRedisValue>(
        self: &Arc<Self>,
        command: &Command,
    ) -> Result<T, StoreError> {
        let deadline = Instant::now() + OPERATION_TIMEOUT;
        let is_idle = || self.state.lock().last_reply_at.elapsed() > IDLE_THRESHOLD;
        // In a cluster a PING goes to every shard, so it would fail while any is down.
        if !command.is_idempotent() && !self.is_cluster() && is_idle() {
            self.send_with_deadline(deadline, &Command::new("PING"))
                .await?;
        }
        T::from_redis_value(self.send_with_deadline(deadline, command).await?)
            .map_err(|error| StoreError::new(self.address.format_error(error)))
    }

    async fn send_with_deadline(
        self: &Arc<Self>,
        deadline: Instant,
        command: &Command,
    ) -> Result<Value, StoreError> {
        let mut is_first_attempt = true;
        loop {
            let connection = self.get_connection(deadline).await?;
            let error = match timeout_at(deadline, connection.run(command)).await {
                Ok(Ok(reply)) => {
                    let mut state = self.state.lock();
                    (state.last_reply_at, state.backoff) = (Instant::now(), MIN_BACKOFF);
                    return Ok(reply);
                }
                Ok(Err(error)) => error,
                Err(_) => {
                    self.discard_connection(&connection, None);
                    return Err(build_timeout_error(&self.address, OPERATION_TIMEOUT));
                }
            };
            let store_error = self.address.format_error(&error);
            if has_code(&error, "OOM") {
                return Err(StoreError::full(store_error));
            }
            let (store_error, is_demoted) =
                (StoreError::new(store_error), has_code(&error, "READONLY"));
            if !is_demoted && !error.is_io_error() && !error.is_unrecoverable_error() {
                return Err(store_error);
            }
            // A demoted node has executed nothing, and DNS or the Sentinels give the new primary.
            if std::mem::take(&mut is_first_attempt) && (is_demoted || command.is_idempotent()) {
                self.discard_connection(&connection, None);
            } else {
                self.discard_connection(&connection, is_demoted.then_some(&store_error));
                return Err(store_error);
            }
        }
    }

    /// `backoff_cause` is set if an immediate reconnection would fail in the same way.
    fn discard_connection(&self, broken: &Arc<Connection>, backoff_cause: Option<&StoreError>) {
        let mut state = self.state.lock();
        let discarded = state
            .connection
            .take_if(|current| Arc::ptr_eq(current, broken));
        if let (Some(_), Some(cause)) = (discarded, backoff_cause) {
            state.back_off(cause);
        }
    }

    /// The open connection, or the error of the current backoff, if there is either.
    fn get_cached_connection(&self) -> Option<Result<Arc<Connection>, StoreError>> {
        let state = self.state.lock();
        if let Some(connection) = &state.connection {
            return Some(Ok(Arc::clone(connection)));
        }
        let (retry_at, cause) = state.outage.as_ref()?;
        (Instant::now() < *retry_at).then(|| Err(StoreError::new(cause.clone())))
    }

    pub(super) async fn get_connection(
        self: &Arc<Self>,
        deadline: Instant,
    ) -> Result<Arc<Connection>, StoreError> {
        if let Some(cached) = self.get_cached_connection() {
            return cached;
        }
        let connecting = async {
            let guard = Arc::clone(&self.connect_lock).lock_owned().await;
            if let Some(cached) = self.get_cached_connection() {
                return cached;
            }
            // A task, since the attempt may need more time than this operation has left.
            let manager = Arc::clone(self);
            let attempt = tokio::spawn(async move {
                let _guard = guard;
                manager.connect().await
            });
            attempt.await.map_err(StoreError::new)?
        };
        timeout_at(deadline, connecting)
            .await
            .map_err(|_| build_timeout_error(&self.address, OPERATION_TIMEOUT))?
    }

    async fn connect(&self) -> Result<Arc<Connection>, StoreError> {
        let connecting = self.topology.connect(&self.address);
        let result = run_with_timeout(self.get_connect_timeout(), &self.address, connecting).await;
        let mut state = self.state.lock();
        let connection = result.inspect_err(|error| state.back_off(error))?;
        Ok(Arc::clone(state.connection.insert(Arc::new(connection))))
    }
}

/// Before version 7, Redis wraps the error of a command in a script in a plain `ERR`.
fn has_code(error: &RedisError, code: &str) -> bool {
    let is_wrapped = |detail: &str| detail.contains(&format!("-{code} "));
    error.code() == Some(code) || error.detail().is_some_and(is_wrapped)
}
