//! The store's contract in each topology, on Redis and on Valkey, and over TLS.

use std::path::{Path, PathBuf};
use std::time::Duration;

use mcp_sdk::store::{Kind, RedisStore, Store, contract};
use test_support::{RedisServer, with_timeout};
use tokio::process::Command;

use super::deployment::{REDIS, ReplicatedPair, Sentinels, Shards, connect};

const HOUR: Duration = Duration::from_secs(3600);

async fn get_connect_error(url: &str) -> String {
    RedisStore::connect(url).await.unwrap_err().to_string()
}

async fn check_primary(program: &str, settings: &str) {
    let pair = ReplicatedPair::start(program, settings).await;
    contract::check(connect(pair.primary.url()).await).await;
    let error = get_connect_error(pair.standby.url()).await;
    assert!(error.contains("standby"), "{error}");
}

async fn check_sentinels(program: &str, settings: &str) {
    let mut deployment = Sentinels::start(program, settings).await;
    let error = get_connect_error(deployment.sentinels[0].url()).await;
    assert!(error.contains("redis+sentinel://"), "{error}");
    // The first in the URL is down.
    deployment.sentinels.remove(0);
    contract::check(connect(&deployment.url).await).await;
    deployment
        .pair
        .primary
        .wait_for_reply("INFO keyspace", "db2:")
        .await;
    for (right, wrong) in [("/main/", "/other/"), ("data-", "x-"), ("sentinel-", "x-")] {
        let error = get_connect_error(&deployment.url.replace(right, wrong)).await;
        assert!(!error.contains("secret"), "{error}");
    }
}

async fn check_cluster(program: &str, settings: &str) {
    let shards = Shards::start(program, settings, 0).await;
    let store = connect(shards.url()).await;
    contract::check(store.clone()).await;

    let store = store.prefix("app");
    for key in (0..100).map(|key| key.to_string()) {
        for kind in [Kind::Session, Kind::Task] {
            store.put(kind, &key, "x".into(), HOUR).await.unwrap();
        }
        store.append(&key, 1, "x".into(), 99, HOUR).await.unwrap();
    }
    let _messages = store.subscribe(&["c".into()]).await.unwrap();
    let mut part = Vec::new();
    for shard in &shards.primaries {
        for space in ["session", "task", "log"] {
            let keys: Vec<String> = shard.run_command(&format!("KEYS app:v1:{space}:*")).await;
            assert!(!keys.is_empty(), "every shard has a share of each {space}");
        }
        for index in shard
            .run_command::<Vec<String>>("KEYS app:v1:index:task:7")
            .await
        {
            part = shard
                .run_command::<Vec<String>>(&format!("ZRANGE {index} 0 -1"))
                .await;
        }
    }
    // These names are version 1 of a cluster's layout.
    part.sort();
    assert_eq!(part, ["16", "25", "34", "43", "52", "61", "7", "70"]);
    let channels: Vec<String> = shards.primaries[2]
        .run_command("PUBSUB SHARDCHANNELS *:c")
        .await;
    assert_eq!(channels, ["app:v1:channel:{0}:c"]);
}

async fn check_each_topology(program: &str, settings: &str) {
    tokio::join!(
        check_primary(program, settings),
        check_sentinels(program, settings),
        check_cluster(program, settings)
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs redis-server and valkey-server"]
async fn the_contract_holds_in_each_topology_of_redis_and_valkey() {
    tokio::join!(
        check_each_topology(REDIS, ""),
        check_each_topology("valkey-server", "")
    );
}

/// Creates a self-signed certificate for `subject` in `directory`, and returns its Redis settings.
async fn create_certificate(directory: &Path, name: &str, subject: &str) -> String {
    let request = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -keyout {name}.key -out {name}.pem \
         -subj /CN={name} -addext subjectAltName={subject} -addext basicConstraints=critical,CA:FALSE"
    );
    let mut openssl = Command::new("openssl");
    openssl
        .args(request.split_whitespace())
        .current_dir(directory);
    assert!(
        with_timeout(openssl.output())
            .await
            .unwrap()
            .status
            .success()
    );
    let (certificate, key) = (
        directory.join(format!("{name}.pem")),
        directory.join(format!("{name}.key")),
    );
    format!(
        "port 0\ntls-port $PORT\ntls-cert-file {certificate:?}\ntls-key-file {key:?}\n\
         tls-ca-cert-file {:?}\ntls-auth-clients no\ntls-replication yes\ntls-cluster yes",
        directory.join("trusted.pem")
    )
}

/// Nodes announce 127.0.0.1, and then get a certificate for `localhost` only, as on Azure.
async fn check_cluster_with_host_name(directory: &Path, settings: &str) {
    let shards = Shards::start(REDIS, settings, 0).await;
    let url = shards.url().replace("127.0.0.1", "localhost");
    let switch_certificate = async |shard: usize, name: &str| {
        let path = directory.join(name).display().to_string();
        let command = format!("CONFIG SET tls-cert-file {path}.pem tls-key-file {path}.key");
        shards.primaries[shard].run_command::<()>(&command).await;
    };
    switch_certificate(0, "host").await;
    switch_certificate(2, "host").await;
    // The second node still has a certificate for its address.
    contract::check(connect(&url).await).await;

    let evicting = "CONFIG SET maxmemory 64mb maxmemory-policy volatile-lru";
    shards.primaries[1].run_command::<()>(evicting).await;
    let error = get_connect_error(&url).await;
    assert!(error.contains("volatile-lru"), "{error}");

    switch_certificate(1, "other").await;
    let error = get_connect_error(&url).await;
    let node = format!("127.0.0.1:{}", shards.primaries[1].port());
    assert!(
        error.contains(&node) && error.contains("certificate"),
        "{error}"
    );
}

async fn check_untrusted_certificate(directory: &Path, settings: &str) {
    let redis = RedisServer::start_with(REDIS, RedisServer::PASSWORD, settings).await;
    let path = directory.join("untrusted").display().to_string();
    let command = format!("CONFIG SET tls-cert-file {path}.pem tls-key-file {path}.key");
    redis.run_command::<()>(&command).await;
    let error = get_connect_error(redis.url()).await;
    assert!(error.contains("certificate"), "{error}");
}

/// The trusted certificates come from the environment, so this test runs itself in a child process.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs redis-server and openssl"]
async fn the_contract_holds_in_each_topology_over_tls() {
    if let Ok(settings) = std::env::var("REDIS_TLS_SETTINGS") {
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        let trusted = PathBuf::from(std::env::var_os("SSL_CERT_FILE").unwrap());
        let directory = trusted.parent().unwrap();
        tokio::join!(
            check_each_topology(REDIS, &settings),
            check_cluster_with_host_name(directory, &settings),
            check_untrusted_certificate(directory, &settings)
        );
        return;
    }
    let directory = tempfile::tempdir().unwrap();
    let directory = directory.path();
    let settings = create_certificate(directory, "address", "IP:127.0.0.1").await;
    create_certificate(directory, "host", "DNS:localhost").await;
    create_certificate(directory, "other", "DNS:other.test").await;
    create_certificate(directory, "untrusted", "IP:127.0.0.1").await;
    let trusted = ["address.pem", "host.pem", "other.pem"]
        .map(|name| std::fs::read(directory.join(name)).unwrap());
    std::fs::write(directory.join("trusted.pem"), trusted.concat()).unwrap();

    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--ignored", "the_contract_holds_in_each_topology_over_tls"])
        .env("REDIS_TLS_SETTINGS", settings)
        .env("SSL_CERT_FILE", directory.join("trusted.pem"))
        .env_remove("SSL_CERT_DIR")
        .output();
    let stdout = String::from_utf8(output.await.unwrap().stdout).unwrap();
    assert!(stdout.contains("ok. 1 passed"), "{stdout}");
}
