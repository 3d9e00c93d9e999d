//! Keeps two deployments from using the same names in one shared store, where each would receive
//! the other's events.
//!
//! Replicas belong to one deployment if their key rings have a key id in common. Every replica
//! rewrites one lease with its key ids. A starting replica that finds only unknown ids waits: if
//! the lease is rewritten, another deployment is running, and if it expires, the key was replaced.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::runtime;
use mcp_protocol::json;
use mcp_store::{BoxStream, Kind, Store, StoreError, StoreFuture};

const LEASE_KEY: &str = "deployment";
const LEASE_TTL: Duration = Duration::from_secs(10);
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(100);
const FORMAT: u8 = 1;

/// The stored form of the lease, as JSON. A later format keeps `keyIds`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct DeploymentLease {
    format: u8,
    key_ids: Vec<String>,
    /// Differs in each write, which shows that the writer is alive.
    nonce: String,
}

#[derive(Clone, PartialEq)]
enum ClaimState {
    /// The first check has not ended. Operations wait for it.
    Pending,
    /// The store failed during the check, which is repeated. Operations fail meanwhile.
    Unreachable(String),
    Granted,
    /// Another deployment is running. This state is final.
    Conflict(String),
}

/// A shared store that performs no operation until this replica has claimed it for its deployment.
pub(crate) struct ClaimedStore {
    claim: Arc<Claim>,
    /// The task that checks and then renews the claim. It is aborted on drop.
    task: Mutex<JoinSet<()>>,
}

struct Claim {
    store: Arc<dyn Store>,
    key_ids: Vec<String>,
    state: watch::Sender<ClaimState>,
}

impl ClaimedStore {
    pub(crate) fn new(store: Arc<dyn Store>, key_ids: Vec<String>) -> Self {
        let state = watch::Sender::new(ClaimState::Pending);
        Self {
            claim: Arc::new(Claim {
                store,
                key_ids,
                state,
            }),
            task: Mutex::default(),
        }
    }

    /// Starts the check, unless it has started or there is no runtime yet.
    pub(crate) fn start_claim(&self) {
        let mut task = self.task.lock();
        if let (true, Ok(runtime)) = (task.is_empty(), Handle::try_current()) {
            task.spawn_on(runtime::boxed(Arc::clone(&self.claim).run()), &runtime);
        }
    }

    /// Stops renewing the lease, so that it expires after the deployment's last replica.
    pub(crate) fn release_claim(&self) {
        if *self.claim.state.borrow() == ClaimState::Granted {
            self.task.lock().abort_all();
        }
    }

    pub(crate) fn has_conflict(&self) -> bool {
        matches!(*self.claim.state.borrow(), ClaimState::Conflict(_))
    }

    /// Waits for the check. An unreachable store is no error, since stateless calls do not need it.
    pub(crate) async fn check_conflict(&self) -> io::Result<()> {
        match self.wait_for_state().await {
            ClaimState::Conflict(message) => {
                Err(io::Error::new(io::ErrorKind::InvalidInput, message))
            }
            _ => Ok(()),
        }
    }

    async fn wait_for_state(&self) -> ClaimState {
        self.start_claim();
        let mut receiver = self.claim.state.subscribe();
        let state = receiver
            .wait_for(|state| *state != ClaimState::Pending)
            .await;
        state.map_or(ClaimState::Pending, |state| state.clone())
    }

    fn run_if_granted<'a, T: 'a>(
        &'a self,
        operation: impl FnOnce(&'a dyn Store) -> StoreFuture<'a, T> + Send + 'a,
    ) -> StoreFuture<'a, T> {
        if *self.claim.state.borrow() == ClaimState::Granted {
            return operation(&*self.claim.store);
        }
        Box::pin(async move {
            match self.wait_for_state().await {
                ClaimState::Unreachable(message) | ClaimState::Conflict(message) => {
                    Err(StoreError::new(message))
                }
                _ => operation(&*self.claim.store).await,
            }
        })
    }
}

impl Claim {
    async fn run(self: Arc<Self>) {
        loop {
            match self.find_conflict().await {
                Ok(None) => break,
                Ok(Some(key_id)) => {
                    let message = format!(
                        "another deployment, with the key id {key_id}, is running on this store under the same prefix: give each deployment its own `RedisStore::prefix`. To replace that key in a rolling deployment, add `KeyRing::replaces({key_id:?})`"
                    );
                    tracing::error!("{message}");
                    self.state.send_replace(ClaimState::Conflict(message));
                    return;
                }
                Err(error) => {
                    _ = self
                        .state
                        .send_replace(ClaimState::Unreachable(error.to_string()))
                }
            }
            sleep(POLL_INTERVAL).await;
        }
        self.state.send_replace(ClaimState::Granted);
        let mut has_reported_conflict = false;
        loop {
            sleep(HEARTBEAT_INTERVAL).await;
            // The read renews the lease even if the store is too full for the write.
            let lease = self
                .store
                .get(Kind::Lease, LEASE_KEY, Some(LEASE_TTL))
                .await;
            if let Some(key_id) = lease
                .ok()
                .flatten()
                .and_then(|lease| self.find_foreign_key(&lease))
                && !std::mem::replace(&mut has_reported_conflict, true)
            {
                tracing::error!(
                    key_id,
                    "another deployment claimed this store while its lease was lost: give each deployment its own `RedisStore::prefix`"
                );
            }
            let _ = (self
                .store
                .put(Kind::Lease, LEASE_KEY, self.encode_lease(), LEASE_TTL))
            .await;
        }
    }

    /// Returns the key id of another deployment that is running. Otherwise, the lease is ours.
    async fn find_conflict(&self) -> Result<Option<String>, StoreError> {
        let mut first_seen: Option<(Bytes, Instant)> = None;
        loop {
            let Some(lease) = self.store.get(Kind::Lease, LEASE_KEY, None).await? else {
                let lease = self.encode_lease();
                match (self
                    .store
                    .put_if_absent(Kind::Lease, LEASE_KEY, lease, LEASE_TTL))
                .await
                {
                    Ok(false) => continue,
                    Err(error) if !error.is_full() => return Err(error),
                    _ => return Ok(None),
                }
            };
            let Some(key_id) = self.find_foreign_key(&lease) else {
                self.store
                    .get(Kind::Lease, LEASE_KEY, Some(LEASE_TTL))
                    .await?;
                return Ok(None);
            };
            let (first_lease, seen_at) = first_seen.get_or_insert((lease.clone(), Instant::now()));
            if *first_lease != lease || seen_at.elapsed() > LEASE_TTL + HEARTBEAT_INTERVAL {
                return Ok(Some(key_id));
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    /// The id of the sealing key in `lease`, if none of its keys is in this replica's key ring.
    fn find_foreign_key(&self, lease: &[u8]) -> Option<String> {
        let DeploymentLease { key_ids, .. } = json::parse(lease)?;
        let is_foreign = !key_ids.iter().any(|id| self.key_ids.contains(id));
        key_ids.into_iter().next().filter(|_| is_foreign)
    }

    fn encode_lease(&self) -> Bytes {
        let lease = DeploymentLease {
            format: FORMAT,
            key_ids: self.key_ids.clone(),
            nonce: mcp_protocol::random::generate_id(),
        };
        json::to_vec(&lease).into()
    }
}

macro_rules! delegate_if_granted {
    ($($name:ident($($parameter:ident: $type:ty),*) -> $output:ty;)*) => {$(
        fn $name<'a>(&'a self, $($parameter: $type),*) -> StoreFuture<'a, $output> {
            self.run_if_granted(move |store| store.$name($($parameter),*))
        }
    )*};
}

impl Store for ClaimedStore {
    delegate_if_granted! {
        get(kind: Kind, key: &'a str, renew: Option<Duration>) -> Option<Bytes>;
        put(kind: Kind, key: &'a str, value: Bytes, ttl: Duration) -> ();
        put_if_absent(kind: Kind, key: &'a str, value: Bytes, ttl: Duration) -> bool;
        replace(kind: Kind, key: &'a str, old: Bytes, new: Bytes, ttl: Duration) -> bool;
        delete(kind: Kind, key: &'a str) -> ();
        surplus(kind: Kind, keep: usize) -> Vec<String>;
        count(kind: Kind) -> Option<usize>;
        append(log: &'a str, index: u64, entry: Bytes, max_bytes: usize, ttl: Duration) -> ();
        append_all(log: &'a str, entries: Vec<(u64, Bytes)>, max_bytes: usize, ttl: Duration) -> ();
        read(log: &'a str, from: u64, limit: usize) -> Vec<(u64, Bytes)>;
        publish(channel: &'a str, message: Bytes) -> bool;
        subscribe(channels: &'a [String]) -> BoxStream<'static, Bytes>;
    }
}

#[cfg(test)]
mod tests {
    use mcp_store::MemoryStore;

    use super::*;

    async fn claim_store(store: &MemoryStore, key_ids: &[&str]) -> io::Result<ClaimedStore> {
        let key_ids = key_ids.iter().map(|id| (*id).to_owned()).collect();
        let store = ClaimedStore::new(Arc::new(store.clone()), key_ids);
        store.check_conflict().await.map(|()| store)
    }

    #[tokio::test(start_paused = true)]
    async fn a_lease_of_format_1_that_is_not_renewed_delays_only_another_key() {
        let (store, started_at) = (MemoryStore::new(), Instant::now());
        let lease = r#"{"format":1,"keyIds":["0a0a0a0a"],"nonce":"1"}"#;
        let write = store.put(Kind::Lease, "deployment", lease.into(), LEASE_TTL);
        write.await.unwrap();
        claim_store(&store, &["0a0a0a0a"]).await.unwrap();
        assert_eq!(started_at.elapsed(), Duration::ZERO);
        claim_store(&store, &["0b0b0b0b"]).await.unwrap();
        assert_eq!(started_at.elapsed().as_secs(), LEASE_TTL.as_secs());
    }

    #[tokio::test(start_paused = true)]
    async fn only_one_of_two_deployments_that_start_together_is_granted() {
        let store = MemoryStore::new();
        let (first, second) =
            tokio::join!(claim_store(&store, &["a"]), claim_store(&store, &["b"]));
        assert_ne!(first.is_ok(), second.is_ok());
    }
}
