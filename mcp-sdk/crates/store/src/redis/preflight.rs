//! Checks at `connect` for configurations that would fail every request or lose data silently.

use std::sync::Arc;

use futures_util::future::try_join_all;
use redis::{AsyncConnectionConfig, ConnectionInfo, InfoDict};
use tokio::time::timeout;

use super::address::Address;
use super::cluster::{NodeConnection, is_tls_error};
use super::command::Command;
use super::manager::{ConnectionManager, OPERATION_TIMEOUT};
use super::topology::Topology;
use crate::StoreError;

/// Checks the primary, or each node of a cluster. A node that is down or that does not report its
/// configuration passes.
pub(super) async fn check_nodes(manager: &Arc<ConnectionManager>) -> Result<(), StoreError> {
    let address = &manager.address;
    let Topology::Cluster(cluster) = &manager.topology else {
        let info = manager.send(&Command::new("INFO").arg("memory")).await;
        return info.map_or(Ok(()), |info| check_eviction_policy(address, &info));
    };
    let check_node = async |node: ConnectionInfo| {
        let node_address = node.addr().to_string();
        let fetch_info = async {
            let config = AsyncConnectionConfig::new()
                .set_connection_timeout(None)
                .set_response_timeout(None);
            let mut node = NodeConnection::open(node, cluster.get_server_name(), config).await?;
            redis::cmd("INFO")
                .arg("memory")
                .query_async(&mut node)
                .await
        };
        match timeout(OPERATION_TIMEOUT, fetch_info).await {
            Ok(Ok(info)) => check_eviction_policy(address, &info),
            Ok(Err(error)) if is_tls_error(&error) => Err(StoreError::new(address.format_error(
                format_args!("TLS to the cluster node {node_address} failed: {error}"),
            ))),
            _ => Ok(()),
        }
    };
    try_join_all(cluster.list_nodes().into_iter().map(check_node)).await?;
    Ok(())
}

/// Every key of the store has a TTL, so a `volatile-*` policy evicts them as `allkeys-*` does.
/// `INFO` is used because managed services disable `CONFIG`.
fn check_eviction_policy(address: &Address, info: &InfoDict) -> Result<(), StoreError> {
    let limit = info.get::<u64>("maxmemory").unwrap_or_default();
    match info.get::<String>("maxmemory_policy") {
        Some(policy) if limit > 0 && policy != "noeviction" && !address.allows_eviction => {
            Err(StoreError::new(address.format_error(format_args!(
                "`maxmemory-policy` is `{policy}`, so at {limit} bytes Redis would silently evict live sessions and tasks: set it to `noeviction`, or accept that with `?allow_eviction=true` in the URL"
            ))))
        }
        _ => Ok(()),
    }
}
