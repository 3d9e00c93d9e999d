//! The store that replicas share.

mod address;
mod cluster;
mod command;
#[cfg(fuzzing)]
pub(crate) mod fuzzing;
mod layout;
mod manager;
mod preflight;
mod records;
mod sentinel;
mod subscription;
#[cfg(test)]
mod tests;
mod topology;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use self::address::Address;
use self::command::{APPEND, Command};
use self::layout::{Layout, to_ttl_millis};
use self::manager::ConnectionManager;
use self::records::RecordTable;
use super::{BoxStream, Bytes, Kind, Store, StoreError, StoreFuture};

/// A [`Store`] in Redis or Valkey, which lets any replica of a server take any request.
///
/// It works with one primary, with Sentinel, and with a Cluster of version 7 or later, and follows a
/// failover in each. Clones share one connection to a node for commands, and each subscription has
/// another.
///
/// While Redis is down, unresponsive or loading its data, each command fails within two seconds.
/// The store reconnects automatically, with a backoff of at most a second.
///
/// ```no_run
/// # mod mcp_sdk { pub use mcp_store as store; }
/// use mcp_sdk::store::{RedisStore, StoreError};
///
/// async fn store() -> Result<RedisStore, StoreError> {
///     Ok(RedisStore::connect("redis://127.0.0.1:6379").await?.prefix("billing"))
/// }
/// ```
///
/// # Key layout
///
/// Every name starts with the prefix and the format version, `mcp:v1:` by default. Every key has a
/// TTL.
///
/// | Name | Type | Holds |
/// | --- | --- | --- |
/// | `mcp:v1:KIND:KEY` | string | A record. `KIND` is [`Kind::as_str`] |
/// | `mcp:v1:index:KIND` | sorted set | Each `KEY`, scored by its expiry in Unix milliseconds |
/// | `mcp:v1:log:NAME` | stream | Entries with the id `INDEX-0` and the fields `offset` (the bytes logged before it) and `data` |
/// | `mcp:v1:channel:DB:NAME` | channel | Messages. `DB` is the database number, which pub/sub itself ignores |
///
/// In a cluster, records and logs have the same names, and so spread over all slots. The other two
/// differ:
///
/// | Name | Type | Holds |
/// | --- | --- | --- |
/// | `mcp:v1:index:KIND:PART` | sorted set | Each `KEY` whose bytes add up to `PART`, modulo 16 |
/// | `mcp:v1:channel:{DB}:NAME` | shard channel | Messages, all through one shard |
#[derive(Clone)]
pub struct RedisStore {
    manager: Arc<ConnectionManager>,
    layout: Layout,
}

impl RedisStore {
    /// Connects to Redis.
    ///
    /// | URL | Leads to |
    /// | --- | --- |
    /// | `redis://[USER:PASSWORD@]HOST[:PORT][/DB]` | A primary, or any node of a cluster |
    /// | `redis+cluster://[USER:PASSWORD@]HOST[:PORT],..` | A cluster, if any of these nodes is up |
    /// | `redis+sentinel://[USER:PASSWORD@]HOST[:PORT],../SERVICE[/DB]` | The primary that these Sentinels name. Their own credentials are the parameters `sentinel_username` and `sentinel_password` |
    ///
    /// The URLs of the crate fred are accepted too: `redis-cluster://` and `redis-sentinel://`,
    /// with the parameters `node`, `sentinelServiceName`, `sentinelUsername` and
    /// `sentinelPassword`.
    ///
    /// With `rediss` in place of `redis`, every connection uses TLS. It trusts the platform's
    /// certificates, or those that `SSL_CERT_FILE` or `SSL_CERT_DIR` names. A cluster node that
    /// announces an IP address needs a certificate for the URL's host name or for that address. It
    /// uses the process's default rustls provider, and installs aws-lc-rs if there is none.
    ///
    /// # Errors
    ///
    /// If the URL is invalid or leads to a standby, if Redis does not reply or rejects the
    /// credentials, or if a node's certificate is invalid. Also if Redis has a memory limit and a
    /// `maxmemory-policy` other than `noeviction`, since it would then evict live sessions and
    /// tasks; the URL parameter `allow_eviction=true` accepts that. No error contains a password.
    pub async fn connect(url: impl AsRef<str>) -> Result<Self, StoreError> {
        Self::connect_to(Address::parse(url.as_ref())?).await
    }

    fn connect_to(address: Address) -> StoreFuture<'static, Self> {
        Box::pin(async {
            let manager = ConnectionManager::open(address).await?;
            preflight::check_nodes(&manager).await?;
            let layout = Layout {
                prefix: "mcp".into(),
                database: manager.address.settings.db(),
                is_cluster: manager.is_cluster(),
            };
            Ok(Self { manager, layout })
        })
    }

    /// Sets the prefix of every key and channel; the default is `mcp`. The replicas of one
    /// deployment need the same prefix. A server refuses to start if a deployment with other keys
    /// is running under its prefix.
    #[must_use]
    pub fn prefix(mut self, prefix: impl Into<String>) -> Self {
        self.layout.prefix = prefix.into().into();
        self
    }

    fn get_table(&self, kind: Kind) -> RecordTable<'_> {
        RecordTable {
            manager: &self.manager,
            layout: &self.layout,
            kind,
        }
    }
}

impl fmt::Debug for RedisStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RedisStore")
            .field("address", &self.manager.address.hosts())
            .field("prefix", &self.layout.prefix)
            .finish()
    }
}

impl Store for RedisStore {
    fn get<'a>(
        &'a self,
        kind: Kind,
        key: &'a str,
        renew: Option<Duration>,
    ) -> StoreFuture<'a, Option<Bytes>> {
        Box::pin(async move { self.get_table(kind).get(key, renew).await })
    }

    fn put<'a>(
        &'a self,
        kind: Kind,
        key: &'a str,
        value: Bytes,
        ttl: Duration,
    ) -> StoreFuture<'a, ()> {
        Box::pin(async move { self.get_table(kind).put(key, &value, ttl).await })
    }

    fn replace<'a>(
        &'a self,
        kind: Kind,
        key: &'a str,
        old: Bytes,
        new: Bytes,
        ttl: Duration,
    ) -> StoreFuture<'a, bool> {
        Box::pin(async move { self.get_table(kind).replace(key, &old, &new, ttl).await })
    }

    fn put_if_absent<'a>(
        &'a self,
        kind: Kind,
        key: &'a str,
        value: Bytes,
        ttl: Duration,
    ) -> StoreFuture<'a, bool> {
        Box::pin(async move { self.get_table(kind).put_if_absent(key, &value, ttl).await })
    }

    fn delete<'a>(&'a self, kind: Kind, key: &'a str) -> StoreFuture<'a, ()> {
        Box::pin(async move { self.get_table(kind).delete(key).await })
    }

    fn count(&self, kind: Kind) -> StoreFuture<'_, Option<usize>> {
        Box::pin(async move { self.get_table(kind).count().await.map(Some) })
    }

    fn surplus(&self, kind: Kind, keep: usize) -> StoreFuture<'_, Vec<String>> {
        Box::pin(async move { self.get_table(kind).surplus(keep).await })
    }

    fn append<'a>(
        &'a self,
        log: &'a str,
        index: u64,
        entry: Bytes,
        max_bytes: usize,
        ttl: Duration,
    ) -> StoreFuture<'a, ()> {
        self.append_all(log, vec![(index, entry)], max_bytes, ttl)
    }

    fn append_all<'a>(
        &'a self,
        log: &'a str,
        entries: Vec<(u64, Bytes)>,
        max_bytes: usize,
        ttl: Duration,
    ) -> StoreFuture<'a, ()> {
        let mut script = APPEND
            .with_keys(&[self.layout.format_log_key(log)])
            .arg(max_bytes)
            .arg(to_ttl_millis(ttl));
        for (index, entry) in entries {
            script = script.arg(index).arg(&entry[..]);
        }
        Box::pin(async move { self.manager.send(&script).await })
    }

    fn read<'a>(
        &'a self,
        log: &'a str,
        from: u64,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(u64, Bytes)>> {
        Box::pin(async move {
            if limit == 0 {
                return Ok(Vec::new());
            }
            let range = Command::new("XRANGE")
                .arg(self.layout.format_log_key(log))
                .arg(from)
                .arg("+")
                .arg("COUNT")
                .arg(limit.min(i32::MAX as usize));
            let entries: Vec<(String, Vec<Bytes>)> = self.manager.send(&range).await?;
            let parse = |(id, mut fields): (String, Vec<Bytes>)| {
                Some((id.strip_suffix("-0")?.parse().ok()?, fields.pop()?))
            };
            let entries: Option<_> = entries.into_iter().map(parse).collect();
            entries.ok_or_else(|| {
                StoreError::new(
                    "a log in Redis has entries from another program; set `RedisStore::prefix`",
                )
            })
        })
    }

    fn publish<'a>(&'a self, channel: &'a str, message: Bytes) -> StoreFuture<'a, bool> {
        let channel = self.layout.format_channel(channel);
        Box::pin(async move { subscription::publish(&self.manager, &channel, &message).await })
    }

    fn subscribe<'a>(
        &'a self,
        channels: &'a [String],
    ) -> StoreFuture<'a, BoxStream<'static, Bytes>> {
        let channels = channels.iter().map(|name| self.layout.format_channel(name));
        let probe = self
            .layout
            .format_channel(&format!("probe.{:032x}", fastrand::u128(..)));
        Box::pin(subscription::open(&self.manager, channels.collect(), probe))
    }
}
