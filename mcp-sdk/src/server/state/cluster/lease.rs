//! Leases, which show that a replica or some work on it is alive.

use std::time::Duration;

use bytes::Bytes;

use mcp_store::{Kind, Store, StoreError};

pub(super) const HEARTBEAT: Duration = Duration::from_secs(2);

/// How long a replica, or its claim on a session, outlives its last heartbeat.
const LEASE_TTL: Duration = Duration::from_secs(10);

/// A lease holds nothing but its format version.
const LEASE_RECORD: Bytes = Bytes::from_static(b"1");

pub(super) async fn renew(store: &dyn Store, key: &str) -> Result<(), StoreError> {
    match grant(store, key, LEASE_TTL).await {
        Err(error) if error.is_full() && extend(store, key).await? => Ok(()),
        written => written,
    }
}

pub(super) async fn grant(store: &dyn Store, key: &str, ttl: Duration) -> Result<(), StoreError> {
    store.put(Kind::Lease, key, LEASE_RECORD, ttl).await
}

/// Renews an existing lease, which needs no memory in the store. Returns whether it existed.
pub(super) async fn extend(store: &dyn Store, key: &str) -> Result<bool, StoreError> {
    Ok(store
        .get(Kind::Lease, key, Some(LEASE_TTL))
        .await?
        .is_some())
}
