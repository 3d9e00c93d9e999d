//! Connections to a Redis Cluster. The `redis` crate routes commands and follows redirections.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use parking_lot::Mutex;
use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::cluster::ClusterClientBuilder;
use redis::cluster_async::{ClusterConnection, Connect};
use redis::io::AsyncDNSResolver;
use redis::{
    AsyncConnectionConfig, Cmd, ConnectionAddr, ConnectionInfo, ErrorKind, IntoConnectionInfo,
    Pipeline, RedisConnectionInfo, RedisFuture, RedisResult, Value,
};

use super::command::is_idempotent;

/// A new connection to the cluster waits this long for each unresponsive node, twice.
const NODE_CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
/// [`Connect`] has no receiver, so the URL's host name reaches it as a prefix of the user name,
/// ended by this character. No Redis user name can contain it.
const SERVER_NAME_END: char = '\0';

pub(super) struct ClusterNodes {
    /// The nodes in the URL.
    seeds: Vec<ConnectionInfo>,
    /// The nodes that the cluster last announced, which are used if the seeds are down.
    announced: Mutex<Vec<ConnectionInfo>>,
}

impl ClusterNodes {
    pub(super) fn new(seeds: Vec<ConnectionInfo>) -> Self {
        Self {
            seeds,
            announced: Mutex::default(),
        }
    }

    pub(super) fn list_nodes(&self) -> Vec<ConnectionInfo> {
        [&self.seeds[..], &self.announced.lock()].concat()
    }

    /// The host name in a TLS URL, against which nodes that announce an IP address are verified.
    pub(super) fn get_server_name(&self) -> Option<&str> {
        self.seeds.iter().find_map(|seed| match seed.addr() {
            ConnectionAddr::TcpTls { host, .. } if host.parse::<IpAddr>().is_err() => Some(&**host),
            _ => None,
        })
    }

    /// The client must connect with [`NodeConnection`].
    pub(super) fn create_client_builder(&self) -> ClusterClientBuilder {
        let builder = ClusterClientBuilder::new(self.list_nodes())
            .tcp_settings(self.seeds[0].tcp_settings().clone())
            .connection_timeout(NODE_CONNECT_TIMEOUT)
            // By default the first retry is delayed by more than a second.
            .retries(6)
            .min_retry_wait(10)
            .max_retry_wait(200);
        let username = self.seeds[0]
            .redis_settings()
            .username()
            .unwrap_or_default();
        match self.get_server_name() {
            Some(name) => builder.username(format!("{name}{SERVER_NAME_END}{username}")),
            None => builder,
        }
    }

    pub(super) async fn connect(&self) -> RedisResult<ClusterConnection<NodeConnection>> {
        let client = self.create_client_builder().build()?;
        let mut connection = client.get_async_generic_connection().await?;
        if let Ok(ranges) = fetch_slot_ranges(&mut connection).await {
            self.update_announced(&ranges);
        }
        Ok(connection)
    }

    pub(super) fn update_announced(&self, ranges: &[Vec<Value>]) {
        let mut announced: Vec<ConnectionInfo> = Vec::new();
        for node in ranges
            .iter()
            .flatten()
            .filter_map(|entry| self.parse_node(entry))
        {
            let mut existing = self.seeds.iter().chain(&announced);
            if !existing.any(|other| other.addr() == node.addr()) {
                announced.push(node);
            }
        }
        *self.announced.lock() = announced;
    }

    fn parse_node(&self, entry: &Value) -> Option<ConnectionInfo> {
        let [Value::BulkString(name), Value::Int(number), ..] = entry.as_sequence()? else {
            return None;
        };
        let name = str::from_utf8(name).ok()?;
        let mut address = self.seeds[0].addr().clone();
        let (ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. }) =
            &mut address
        else {
            return None;
        };
        *port = u16::try_from(*number).ok()?;
        // An unknown endpoint stands for the host that received the command.
        if !matches!(name, "" | "?") {
            name.clone_into(host);
        }
        Some(self.seeds[0].clone().set_addr(address))
    }
}

/// Each range of slots with its nodes. It fails on a node that is not in a cluster.
pub(super) async fn fetch_slot_ranges(
    connection: &mut impl ConnectionLike,
) -> RedisResult<Vec<Vec<Value>>> {
    let mut command = redis::cmd("CLUSTER");
    command.arg("SLOTS").query_async(connection).await
}

/// The connection to one node.
///
/// The `redis` crate resends any command after a broken connection. For a command that is not
/// idempotent, this reports an error of a kind that the crate does not retry.
#[derive(Clone)]
pub(super) struct NodeConnection(MultiplexedConnection);

impl NodeConnection {
    /// A TLS node with an IP address must have a certificate for `server_name` or for that address.
    /// Managed services announce addresses, but have only the host name in their certificate.
    pub(super) async fn open(
        node: ConnectionInfo,
        server_name: Option<&str>,
        config: AsyncConnectionConfig,
    ) -> RedisResult<Self> {
        let connect = MultiplexedConnection::connect_with_config;
        let mut address = node.addr().clone();
        if let (ConnectionAddr::TcpTls { host, .. }, Some(name)) = (&mut address, server_name)
            && let Ok(ip) = std::mem::replace(host, name.to_owned()).parse()
        {
            let named_config = config.clone().set_dns_resolver(FixedResolver(ip));
            return match connect(node.clone().set_addr(address), named_config).await {
                Err(error) if is_tls_error(&error) => connect(node, config).await.or(Err(error)),
                result => result,
            }
            .map(Self);
        }
        connect(node, config).await.map(Self)
    }
}

/// Whether the TLS handshake rejected the peer. The `redis` crate has no error kind for that.
pub(super) fn is_tls_error(error: &redis::RedisError) -> bool {
    error.is_io_error() && error.to_string().contains("certificate")
}

/// Resolves every name to one address.
struct FixedResolver(IpAddr);

impl AsyncDNSResolver for FixedResolver {
    fn resolve<'a, 'b: 'a>(
        &'a self,
        _host: &'b str,
        port: u16,
    ) -> RedisFuture<'a, Box<dyn Iterator<Item = SocketAddr> + Send + 'a>> {
        let address = SocketAddr::new(self.0, port);
        Box::pin(async move { Ok(Box::new(std::iter::once(address)) as Box<_>) })
    }
}

impl Connect for NodeConnection {
    fn connect_with_config<'a, T>(node: T, config: AsyncConnectionConfig) -> RedisFuture<'a, Self>
    where
        T: IntoConnectionInfo + Send + 'a,
    {
        Box::pin(async {
            let node = node.into_connection_info()?;
            let packed = node.redis_settings().clone();
            let username = packed.username().unwrap_or_default();
            let Some((server_name, username)) = username.split_once(SERVER_NAME_END) else {
                return Self::open(node, None, config).await;
            };
            let mut settings = (RedisConnectionInfo::default().set_db(packed.db()))
                .set_protocol(packed.protocol());
            if !username.is_empty() {
                settings = settings.set_username(username);
            }
            if let Some(password) = packed.password() {
                settings = settings.set_password(password);
            }
            Self::open(node.set_redis_settings(settings), Some(server_name), config).await
        })
    }
}

impl ConnectionLike for NodeConnection {
    fn req_packed_command<'a>(&'a mut self, command: &'a Cmd) -> RedisFuture<'a, Value> {
        Box::pin(async {
            match self.0.req_packed_command(command).await {
                Err(error) if error.code().is_none() && !is_idempotent(command) => {
                    Err((ErrorKind::Client, "no reply", error.to_string()).into())
                }
                reply => reply,
            }
        })
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        commands: &'a Pipeline,
        offset: usize,
        count: usize,
    ) -> RedisFuture<'a, Vec<Value>> {
        self.0.req_packed_commands(commands, offset, count)
    }

    fn get_db(&self) -> i64 {
        self.0.get_db()
    }
}
