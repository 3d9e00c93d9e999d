//! The three topologies of Redis, and how to connect to each.

use futures_util::future::select_ok;
use redis::aio::MultiplexedConnection;
use redis::cluster_async::ClusterConnection;
use redis::{AsyncConnectionConfig, Client, ConnectionInfo, ErrorKind, RedisResult, Value};

use super::address::Address;
use super::cluster::{self, ClusterNodes, NodeConnection};
use super::command::Command;
use super::sentinel;

pub(super) enum Topology {
    /// One host name, which a failover points at another node.
    Primary,
    /// The name of the service that the Sentinels monitor.
    Sentinel(String),
    Cluster(ClusterNodes),
}

pub(super) enum Connection {
    /// The client connects to the same node, for a subscription.
    Primary(MultiplexedConnection, Box<Client>),
    Cluster(ClusterConnection<NodeConnection>),
}

impl Connection {
    pub(super) async fn run(&self, command: &Command) -> RedisResult<Value> {
        match self {
            Self::Primary(connection, _) => command.run(&mut connection.clone()).await,
            Self::Cluster(connection) => command.run(&mut connection.clone()).await,
        }
    }
}

impl Topology {
    /// Determines from the first node that replies whether it is part of a cluster.
    pub(super) async fn discover(address: &Address) -> RedisResult<Self> {
        if let Some(service) = &address.service {
            return Ok(Self::Sentinel(service.clone()));
        }
        let probe_node = |node: &ConnectionInfo| {
            let node = node.clone();
            Box::pin(async move {
                let mut connection = open_connection(&Client::open(node)?).await?;
                // A node that is loading or needs a password rejects every command, which must not
                // be mistaken for a node that is not in a cluster.
                redis::cmd("PING").exec_async(&mut connection).await?;
                match cluster::fetch_slot_ranges(&mut connection).await {
                    Err(error) if error.is_io_error() => Err(error),
                    ranges => Ok(ranges.ok()),
                }
            })
        };
        match select_ok(address.nodes.iter().map(probe_node)).await?.0 {
            Some(ranges) => {
                let nodes = ClusterNodes::new(address.nodes.clone());
                nodes.update_announced(&ranges);
                Ok(Self::Cluster(nodes))
            }
            None if address.nodes.len() > 1 => Err(build_config_error(
                "the URL has several nodes, but they are not in a cluster",
            )),
            None => Ok(Self::Primary),
        }
    }

    pub(super) async fn connect(&self, address: &Address) -> RedisResult<Connection> {
        let client = match self {
            Self::Cluster(nodes) => return nodes.connect().await.map(Connection::Cluster),
            Self::Sentinel(service) => sentinel::find_primary(address, service).await?,
            Self::Primary => Client::open(address.nodes[0].clone())?,
        };
        let mut connection = open_connection(&client).await?;
        // A standby serves reads that may be stale. If an ACL forbids ROLE, the first write detects
        // a standby.
        let role: Vec<Value> = match redis::cmd("ROLE").query_async(&mut connection).await {
            Err(error) if error.is_io_error() => return Err(error),
            role => role.unwrap_or_default(),
        };
        match role.first() {
            Some(Value::BulkString(role)) if role == b"slave" => Err(build_config_error(
                "this node is a read-only standby; the host name must resolve to the primary",
            )),
            Some(Value::BulkString(role)) if role == b"sentinel" => Err(build_config_error(
                "this node is a Sentinel; write redis+sentinel://HOST:PORT,../SERVICE",
            )),
            _ => Ok(Connection::Primary(connection, Box::new(client))),
        }
    }
}

fn build_config_error(cause: &'static str) -> redis::RedisError {
    (ErrorKind::InvalidClientConfig, cause).into()
}

/// The caller applies the timeouts.
async fn open_connection(client: &Client) -> RedisResult<MultiplexedConnection> {
    let config = AsyncConnectionConfig::new()
        .set_connection_timeout(None)
        .set_response_timeout(None);
    client
        .get_multiplexed_async_connection_with_config(&config)
        .await
}
