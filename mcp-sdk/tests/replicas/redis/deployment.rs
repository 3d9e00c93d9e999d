//! The three topologies, as processes of the test's own, each with passwords.

use std::time::Duration;

use futures::future::join_all;
use mcp_sdk::Server;
use mcp_sdk::store::RedisStore;
use test_support::{RedisServer, find_free_port, wait_until};

use super::endpoint::RedisEndpoint;
use crate::test_cluster::TestCluster;

pub(crate) const REDIS: &str = "redis-server";
pub(crate) const PASSWORD: &str = RedisServer::PASSWORD;
const SENTINEL_PASSWORD: &str = "sentinel-secret";

pub(crate) async fn connect(url: &str) -> RedisStore {
    // On a loaded machine an attempt can pass its deadline.
    for _ in 0..10 {
        if let Ok(store) = RedisStore::connect(url).await {
            return store;
        }
    }
    RedisStore::connect(url).await.unwrap()
}

/// Replicas with a connection each.
pub(crate) async fn start_replicas(
    url: &str,
    size: usize,
    configure: impl Fn(Server) -> Server,
) -> TestCluster {
    let mut cluster = TestCluster::start(0).await;
    for _ in 0..size {
        let store = connect(url).await;
        cluster.add(|server| configure(server.store(store))).await;
    }
    cluster
}

pub(crate) struct ReplicatedPair {
    pub(crate) primary: RedisServer,
    pub(crate) standby: RedisServer,
    pub(crate) name: RedisEndpoint,
}

impl ReplicatedPair {
    pub(crate) async fn start(program: &str, settings: &str) -> Self {
        let primary = RedisServer::start_with(program, PASSWORD, settings).await;
        let follow = format!("{settings}\nreplicaof 127.0.0.1 {}", primary.port());
        let standby = RedisServer::start_with(program, PASSWORD, &follow).await;
        standby
            .wait_for_reply("INFO replication", "master_link_status:up")
            .await;
        primary
            .wait_for_reply("INFO replication", "state=online")
            .await;
        Self {
            name: RedisEndpoint::start(&primary, Duration::ZERO).await,
            primary,
            standby,
        }
    }
}

pub(crate) struct Sentinels {
    pub(crate) url: String,
    pub(crate) pair: ReplicatedPair,
    pub(crate) sentinels: Vec<RedisServer>,
}

impl Sentinels {
    pub(crate) async fn start(program: &str, settings: &str) -> Self {
        let pair = ReplicatedPair::start(program, settings).await;
        let watch = format!(
            "{settings}\nsentinel monitor main 127.0.0.1 {} 2\nsentinel auth-pass main {PASSWORD}\n\
             sentinel down-after-milliseconds main 3000\nsentinel failover-timeout main 5000",
            pair.primary.port()
        );
        let sentinels =
            join_all([0; 3].map(|_| RedisServer::start_with(program, SENTINEL_PASSWORD, &watch)))
                .await;
        let hosts: Vec<_> = sentinels
            .iter()
            .map(|value| format!("127.0.0.1:{}", value.port()))
            .collect();
        let scheme = pair.primary.url().split(':').next().unwrap();
        let url = format!(
            "{scheme}+sentinel://:{PASSWORD}@{}/main/2?sentinel_password={SENTINEL_PASSWORD}",
            hosts.join(",")
        );
        Self {
            url,
            pair,
            sentinels,
        }
    }

    /// Waits until they know each other and the standby, and so can fail over.
    pub(crate) async fn wait_for_discovery(&self) {
        for sentinel in &self.sentinels {
            sentinel
                .wait_for_reply("INFO sentinel", "slaves=1,sentinels=3")
                .await;
        }
    }
}

pub(crate) struct Shards {
    pub(crate) primaries: Vec<RedisServer>,
    pub(crate) standbys: Vec<RedisServer>,
}

impl Shards {
    /// The channels are in slot 13907, which is among the first of the last shard.
    const SLOTS: [&str; 3] = ["0 6999", "7000 13799", "13800 16383"];

    /// Three shards, of which the first `standbys` have one.
    pub(crate) async fn start(program: &str, settings: &str, standbys: usize) -> Self {
        let buses: Vec<_> = (0..3 + standbys).map(|_| find_free_port()).collect();
        let start = async |bus| {
            let own = format!("cluster-enabled yes\ncluster-node-timeout 3000\ncluster-port {bus}");
            RedisServer::start_with(program, PASSWORD, &format!("{settings}\n{own}")).await
        };
        let mut primaries = join_all(buses.iter().map(start)).await;
        for (index, node) in primaries.iter().enumerate() {
            node.run_command::<()>(&format!("CLUSTER SET-CONFIG-EPOCH {}", index + 1))
                .await;
            if let Some(slots) = Self::SLOTS.get(index) {
                node.run_command::<()>(&format!("CLUSTER ADDSLOTSRANGE {slots}"))
                    .await;
            }
            for (other, bus) in primaries[..index].iter().zip(&buses) {
                node.run_command::<()>(&format!("CLUSTER MEET 127.0.0.1 {} {bus}", other.port()))
                    .await;
            }
        }
        for node in &primaries {
            node.wait_for_reply("CLUSTER INFO", "cluster_state:ok")
                .await;
        }
        let standbys = primaries.split_off(3);
        for (standby, primary) in standbys.iter().zip(&primaries) {
            let id: String = primary.run_command("CLUSTER MYID").await;
            standby
                .run_command::<()>(&format!("CLUSTER REPLICATE {id}"))
                .await;
        }
        for standby in &standbys {
            standby
                .wait_for_reply("INFO replication", "master_link_status:up")
                .await;
        }
        for node in &primaries {
            let known = async || {
                node.run_command::<String>("CLUSTER NODES")
                    .await
                    .matches("slave")
                    .count()
            };
            wait_until(async || known().await == standbys.len()).await;
        }
        Self {
            primaries,
            standbys,
        }
    }

    /// A plain URL of the first node.
    pub(crate) fn url(&self) -> &str {
        self.primaries[0].url()
    }

    /// Moves the first `slots` of the last shard to the first shard.
    pub(crate) async fn reshard(&self, slots: u16) {
        let id = async |shard: usize| {
            self.primaries[shard]
                .run_command::<String>("CLUSTER MYID")
                .await
        };
        let arguments = format!(
            "--cluster reshard 127.0.0.1:{} --cluster-from {} --cluster-to {} --cluster-slots {slots} --cluster-yes",
            self.primaries[0].port(),
            id(2).await,
            id(0).await
        );
        let mut cli = tokio::process::Command::new("redis-cli");
        cli.args(arguments.split(' '))
            .env("REDISCLI_AUTH", PASSWORD);
        let output = cli.kill_on_drop(true).output().await.unwrap();
        assert!(output.status.success(), "{output:?}");
    }
}
