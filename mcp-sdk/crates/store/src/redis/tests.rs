use futures_util::StreamExt;
use test_support::{RedisServer, wait_until, with_timeout};
use tokio::time::{sleep, timeout};

use super::*;
use crate::contract;

const MINUTE: Duration = Duration::from_secs(60);

/// Retries, since an attempt can time out on a loaded machine.
async fn connect_store(url: &str) -> RedisStore {
    retry_until_ok(async || RedisStore::connect(url).await).await
}

async fn start_store() -> (RedisServer, RedisStore) {
    let redis = RedisServer::start().await;
    let store = connect_store(redis.url()).await;
    (redis, store)
}

async fn retry_until_ok<T>(mut attempt: impl AsyncFnMut() -> Result<T, StoreError>) -> T {
    let mut value = None;
    wait_until(async || {
        value = attempt().await.ok();
        value.is_some()
    })
    .await;
    value.unwrap()
}

async fn query<T: redis::FromRedisValue>(store: &RedisStore, command: &str) -> T {
    let tokens: Vec<_> = command.split(' ').collect();
    let command = Command::new(tokens[0]).arg(&tokens[1..]);
    store.manager.send(&command).await.unwrap()
}

async fn assert_every_operation_fails(store: &RedisStore) {
    let (kind, x, channels) = (Kind::Session, || Bytes::from("x"), ["a".to_owned()]);
    let all = async {
        tokio::try_join!(
            async { store.get(kind, "a", None).await.err().ok_or("get") },
            async {
                store
                    .get(kind, "a", Some(MINUTE))
                    .await
                    .err()
                    .ok_or("renew")
            },
            async { store.put(kind, "b", x(), MINUTE).await.err().ok_or("put") },
            async {
                store
                    .replace(kind, "b", x(), x(), MINUTE)
                    .await
                    .err()
                    .ok_or("replace")
            },
            async { store.delete(kind, "b").await.err().ok_or("delete") },
            async { store.surplus(kind, 0).await.err().ok_or("surplus") },
            async {
                store
                    .append("a", 1, x(), 9, MINUTE)
                    .await
                    .err()
                    .ok_or("append")
            },
            async { store.read("a", 1, 9).await.err().ok_or("read") },
            async { store.publish("a", x()).await.err().ok_or("publish") },
            async { store.subscribe(&channels).await.err().ok_or("subscribe") },
        )
    };
    with_timeout(all).await.expect("no operation succeeds");
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn the_redis_store_passes_the_contract_and_gives_every_key_a_ttl() {
    let (_redis, store) = start_store().await;
    contract::check(store.clone()).await;
    let keys: Vec<String> = query(&store, "KEYS *").await;
    assert!(keys.len() >= 5);
    for key in keys {
        assert!(
            query::<i64>(&store, &format!("PTTL {key}")).await > 0,
            "{key}"
        );
    }
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn the_key_layout_is_version_1() {
    let (_redis, store) = start_store().await;
    let store = store.prefix("app");
    for kind in [Kind::Session, Kind::Task, Kind::Lease] {
        store.put(kind, "k", "value".into(), MINUTE).await.unwrap();
    }
    store
        .append("l", 1, "one".into(), 99, MINUTE)
        .await
        .unwrap();
    store
        .append("l", 2, "two".into(), 99, MINUTE)
        .await
        .unwrap();
    let _messages = store.subscribe(&["c".into()]).await.unwrap();

    let mut keys: Vec<String> = query(&store, "KEYS *").await;
    keys.sort();
    let names = [
        "index:lease",
        "index:session",
        "index:task",
        "lease:k",
        "log:l",
        "session:k",
        "task:k",
    ];
    assert_eq!(keys, names.map(|name| format!("app:v1:{name}")));
    assert_eq!(query::<String>(&store, "GET app:v1:task:k").await, "value");
    let (seconds, _): (u64, u64) = query(&store, "TIME").await;
    let score: u64 = query(&store, "ZSCORE app:v1:index:task k").await;
    assert!((seconds..=seconds + 60).contains(&(score / 1000)));
    let log: Vec<(String, Vec<String>)> = query(&store, "XRANGE app:v1:log:l - +").await;
    let log: Vec<_> = log
        .iter()
        .map(|(id, fields)| format!("{id} {}", fields.join(" ")))
        .collect();
    assert_eq!(log, ["1-0 offset 0 data one", "2-0 offset 3 data two"]);
    assert_eq!(
        query::<Vec<String>>(&store, "PUBSUB CHANNELS *:c").await,
        ["app:v1:channel:0:c"]
    );
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_restart_fails_operations_ends_subscriptions_and_recovers() {
    // Slow loading makes the store receive the LOADING error.
    let settings = "key-load-delay 40000\nloading-process-events-interval-bytes 1024";
    let mut redis = RedisServer::start_with("redis-server", RedisServer::PASSWORD, settings).await;
    let store = connect_store(redis.url()).await;
    store
        .put(Kind::Session, "a", "x".into(), MINUTE * 10)
        .await
        .unwrap();
    for key in 0..100 {
        let noise = std::iter::repeat_with(|| fastrand::u8(..)).take(2000);
        store
            .put(Kind::Task, &key.to_string(), noise.collect(), MINUTE * 10)
            .await
            .unwrap();
    }
    query::<()>(&store, "SAVE").await;
    let mut messages = store.subscribe(&["a".into()]).await.unwrap();
    redis.kill();
    assert_eq!(with_timeout(messages.next()).await, None);
    assert_every_operation_fails(&store).await;

    let mut saw_loading_error = false;
    let found = retry_until_ok(async || {
        let found = store.get(Kind::Session, "a", Some(MINUTE)).await;
        found.inspect_err(|error| saw_loading_error |= error.to_string().contains("loading"))
    });
    assert_eq!(tokio::join!(redis.restart(), found).1, Some("x".into()));
    assert!(saw_loading_error);
    let mut messages = store.subscribe(&["a".into()]).await.unwrap();
    assert!(store.publish("a", "again".into()).await.unwrap());
    assert_eq!(messages.next().await, Some("again".into()));
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_connection_that_closed_while_idle_fails_no_operation() {
    let (_redis, store) = start_store().await;
    query::<()>(&store, "CLIENT KILL TYPE normal SKIPME no").await;
    store
        .put(Kind::Task, "a", "x".into(), MINUTE)
        .await
        .unwrap();
    query::<()>(&store, "CLIENT KILL TYPE normal SKIPME no").await;
    sleep(Duration::from_millis(600)).await;
    assert!(
        store
            .replace(Kind::Task, "a", "x".into(), "y".into(), MINUTE)
            .await
            .unwrap()
    );
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_frozen_redis_fails_operations_ends_subscriptions_and_recovers() {
    let (redis, store) = start_store().await;
    store
        .put(Kind::Session, "a", "x".into(), MINUTE)
        .await
        .unwrap();
    let mut messages = store.subscribe(&["a".into()]).await.unwrap();
    assert!(
        timeout(Duration::from_secs(5), messages.next())
            .await
            .is_err(),
        "an idle subscription stays open"
    );
    redis.send_signal("STOP");
    assert_every_operation_fails(&store).await;
    assert_every_operation_fails(&store).await;
    assert_eq!(with_timeout(messages.next()).await, None);
    redis.send_signal("CONT");
    assert_eq!(
        retry_until_ok(async || store.get(Kind::Session, "a", None).await).await,
        Some("x".into())
    );
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn the_password_is_in_no_error_and_no_debug_output() {
    let (redis, store) = start_store().await;
    let wrong_url = redis.url().replace(RedisServer::PASSWORD, "wrong-secret");
    let rejected = RedisStore::connect(wrong_url).await.unwrap_err();
    let invalid = RedisStore::connect(format!("{}/secret", redis.url()));
    let invalid = invalid.await.unwrap_err();
    let output = format!("{store:?} {rejected} {rejected:?} {invalid} {invalid:?}");
    assert!(
        output.contains("WRONGPASS") && !output.contains("secret"),
        "{output}"
    );
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn an_evicting_policy_with_a_memory_limit_needs_consent() {
    let redis = RedisServer::start().await;
    for (limit, policy, is_safe) in [
        ("0", "volatile-lru", true),
        ("64mb", "noeviction", true),
        ("64mb", "volatile-lru", false),
        ("64mb", "volatile-ttl", false),
        ("64mb", "allkeys-lfu", false),
    ] {
        let command = format!("CONFIG SET maxmemory {limit} maxmemory-policy {policy}");
        redis.run_command::<()>(&command).await;
        if is_safe {
            connect_store(redis.url()).await;
            continue;
        }
        let error = RedisStore::connect(redis.url())
            .await
            .unwrap_err()
            .to_string();
        assert!(
            error.contains(policy) && error.contains("allow_eviction=true"),
            "{error}"
        );
        connect_store(&format!("{}?allow_eviction=true", redis.url())).await;
    }
    // A Redis that does not reveal its policy is accepted.
    redis.run_command::<()>("ACL SETUSER default -info").await;
    connect_store(redis.url()).await;
}
