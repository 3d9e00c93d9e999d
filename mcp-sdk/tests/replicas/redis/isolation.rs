//! Several deployments on one Redis.

use std::io;

use mcp_sdk::Server;
use mcp_sdk::server::{HttpServer, KeyRing};
use test_support::{RedisServer, with_timeout};

use super::deployment::connect;
use crate::support::http_peer::{Peer, Post};

fn build_keys(sealing: u8, others: &[u8]) -> KeyRing {
    let keys = KeyRing::new([sealing; 32]).unwrap();
    (others.iter()).fold(keys, |keys, other| keys.also_open([*other; 32]).unwrap())
}

async fn build_server(redis: &RedisServer, prefix: &str, keys: KeyRing) -> Server {
    let store = connect(redis.url()).await.prefix(prefix);
    Server::new("billing", "1").store(store).key_ring(keys)
}

async fn bind(redis: &RedisServer, prefix: &str, keys: KeyRing) -> io::Result<HttpServer> {
    with_timeout(build_server(redis, prefix, keys).await.bind("127.0.0.1:0")).await
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_second_deployment_needs_its_own_prefix_or_a_declared_replacement() {
    let redis = RedisServer::start().await;
    let _first = bind(&redis, "mcp", build_keys(1, &[])).await.unwrap();
    let error = bind(&redis, "mcp", build_keys(2, &[]))
        .await
        .unwrap_err()
        .to_string();
    assert!(error.contains("`RedisStore::prefix`"), "{error}");
    let _separate = bind(&redis, "other", build_keys(2, &[])).await.unwrap();

    // A router cannot fail to start, so it stays unready and does not use the store.
    let router = Peer::new(build_server(&redis, "mcp", build_keys(2, &[])).await);
    assert_eq!(
        router.send(Post::initialize("2025-11-25")).await.status,
        503
    );
    assert_eq!(
        router
            .send(Post::bare("").to("GET", "/mcp/ready"))
            .await
            .status,
        503
    );

    let lost_key_id = error.split('"').nth(1).unwrap();
    let replacement = build_keys(2, &[]).replaces(lost_key_id);
    let _replacement = bind(&redis, "mcp", replacement).await.unwrap();
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn each_step_of_a_key_rotation_starts_beside_the_previous_step() {
    let redis = RedisServer::start().await;
    let mut _running = None;
    for keys in [
        build_keys(1, &[]),
        build_keys(1, &[2]),
        build_keys(2, &[1]),
        build_keys(2, &[]),
    ] {
        _running = Some(bind(&redis, "mcp", keys).await.unwrap());
    }
}
