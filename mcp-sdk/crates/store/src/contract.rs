//! The tests that every [`Store`] must pass.

use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::join_all;
use tokio::time::{sleep, timeout};

use super::{BoxStream, Bytes, Kind, SURPLUS_BATCH, Store, StoreError};

const LONG_TTL: Duration = Duration::from_secs(600);
const SHORT_TTL: Duration = Duration::from_secs(2);
const TIMEOUT: Duration = Duration::from_secs(10);
const KINDS: [Kind; 4] = [Kind::Session, Kind::Task, Kind::Lease, Kind::Extension];

type CheckResult = Result<(), StoreError>;

/// Checks an empty store against the contract of [`Store`]. It waits about three seconds of
/// tokio's time for records to expire, and leaves some behind that expire within minutes.
///
/// ```no_run
/// # mod mcp_sdk { pub use mcp_store as store; }
/// use mcp_sdk::store::{MemoryStore, contract};
///
/// #[tokio::main]
/// async fn main() {
///     contract::check(MemoryStore::new()).await;
/// }
/// ```
///
/// # Panics
///
/// At the first rule that the store breaks or the first operation that fails, with a message that names it.
pub async fn check(store: impl Store) {
    let store: &dyn Store = &store;
    let assert_passed = |part: &str, result: CheckResult| {
        result.unwrap_or_else(|error| panic!("the store failed in the checks of {part}: {error}"));
    };
    assert_passed("records", check_records(store).await);
    assert_passed("replace", check_replace(store).await);
    assert_passed("put_if_absent", check_put_if_absent(store).await);
    assert_passed("surplus", check_surplus(store).await);
    assert_passed("logs", check_logs(store).await);
    assert_passed("messages", check_messages(store).await);
    assert_passed("expiry", check_expiry(store).await);
}

fn list_all_bytes() -> Bytes {
    (0..=u8::MAX).collect()
}

async fn check_records(store: &dyn Store) -> CheckResult {
    for key in ["a", "", "a:b {c} *\r\n\0é"] {
        let actual = store.get(Kind::Session, key, Some(LONG_TTL)).await?;
        assert_eq!(actual, None, "a record that was never put is absent");
        for kind in KINDS {
            store.put(kind, key, kind.as_str().into(), LONG_TTL).await?;
        }
        for kind in KINDS {
            let actual = store.get(kind, key, None).await?;
            assert_eq!(
                actual,
                Some(kind.as_str().into()),
                "each kind has its own keys"
            );
            for (value, ttl) in [(list_all_bytes(), LONG_TTL), (Bytes::new(), Duration::MAX)] {
                store.put(kind, key, value.clone(), ttl).await?;
                let actual = store.get(kind, key, Some(ttl)).await?;
                assert_eq!(
                    actual,
                    Some(value),
                    "put overwrites, with any bytes and any TTL"
                );
            }
            store.delete(kind, key).await?;
            store.delete(kind, key).await?;
            assert_eq!(
                store.get(kind, key, None).await?,
                None,
                "delete removes the record"
            );
        }
    }
    Ok(())
}

async fn check_replace(store: &dyn Store) -> CheckResult {
    let swap = |old, new| store.replace(Kind::Task, "swap", old, new, LONG_TTL);
    assert!(
        !swap(Bytes::new(), "x".into()).await?,
        "replace creates no record"
    );
    store
        .put(Kind::Task, "swap", list_all_bytes(), LONG_TTL)
        .await?;
    assert!(
        !swap("other".into(), "x".into()).await?,
        "replace compares the value"
    );
    let mut winners = Vec::new();
    let writers = (0..16).map(|writer| swap(list_all_bytes(), vec![writer].into()));
    for (writer, is_written) in (0..).zip(join_all(writers).await) {
        winners.extend(is_written?.then(|| Bytes::from(vec![writer])));
    }
    let actual = store.get(Kind::Task, "swap", None).await?;
    assert_eq!(
        winners,
        actual.as_slice(),
        "one of concurrent replacements wins"
    );
    store.delete(Kind::Task, "swap").await
}

async fn check_put_if_absent(store: &dyn Store) -> CheckResult {
    let create =
        |writer| store.put_if_absent(Kind::Extension, "new", vec![writer].into(), LONG_TTL);
    for _ in 0..2 {
        let mut winners = Vec::new();
        for (writer, is_written) in (0..).zip(join_all((0..16).map(create)).await) {
            winners.extend(is_written?.then(|| Bytes::from(vec![writer])));
        }
        let actual = store.get(Kind::Extension, "new", None).await?;
        assert!(
            winners.len() == 1 && winners == actual.as_slice(),
            "exactly one of concurrent creations succeeds, also after a delete"
        );
        store.delete(Kind::Extension, "new").await?;
    }
    Ok(())
}

async fn check_surplus(store: &dyn Store) -> CheckResult {
    let keys: Vec<String> = (0..70).rev().map(|n| format!("k{n}")).collect();
    for (minutes, key) in (0..).zip(&keys) {
        store
            .put(
                Kind::Session,
                key,
                "x".into(),
                LONG_TTL + Duration::from_secs(60) * minutes,
            )
            .await?;
    }
    let count = store.count(Kind::Session).await?;
    assert_eq!(count.unwrap_or(70), 70, "the count is of live records");
    for (keep, excess, rule) in [
        (usize::MAX, 0, "there is no surplus below the cap"),
        (70, 0, "there is no surplus at the cap"),
        (67, 3, "the surplus is the records nearest to expiry"),
        (0, SURPLUS_BATCH, "the surplus is at most 64 keys"),
    ] {
        assert_eq!(
            store.surplus(Kind::Session, keep).await?,
            keys[..excess],
            "{rule}"
        );
    }
    assert!(
        store.surplus(Kind::Task, 0).await?.is_empty(),
        "each kind has its own surplus"
    );
    store
        .get(Kind::Session, &keys[0], Some(LONG_TTL * 100))
        .await?;
    store
        .replace(
            Kind::Session,
            &keys[1],
            "x".into(),
            "y".into(),
            LONG_TTL * 100,
        )
        .await?;
    store.delete(Kind::Session, &keys[2]).await?;
    store
        .get(Kind::Session, &keys[9], Some(LONG_TTL / 2))
        .await?;
    let excess = store.surplus(Kind::Session, 67).await?;
    assert_eq!(
        excess,
        [&*keys[9], &*keys[3]],
        "the surplus follows renewals and deletions"
    );
    for key in &keys {
        store.delete(Kind::Session, key).await?;
    }
    Ok(())
}

async fn check_logs(store: &dyn Store) -> CheckResult {
    let entry = |index: u64| (index, Bytes::from(format!("{index:010}")));
    let entries = |first, last| (first..=last).map(entry).collect::<Vec<_>>();
    assert_eq!(
        store.read("log", 0, 9).await?,
        [],
        "an unknown log is empty"
    );
    for (index, bytes) in entries(1, 12) {
        store.append("log", index, bytes, 120, LONG_TTL).await?;
    }
    for index in [12, 3] {
        store
            .append("log", index, "again".into(), 0, LONG_TTL)
            .await?;
    }
    for (from, limit, expected, rule) in [
        (
            0,
            usize::MAX,
            entries(1, 12),
            "a repeated index changes nothing",
        ),
        (
            9,
            3,
            entries(9, 11),
            "read starts at `from` and stops at `limit`",
        ),
        (1, 0, vec![], "a limit of zero reads nothing"),
        (13, 9, vec![], "there is nothing past the newest entry"),
        (u64::MAX, 9, vec![], "any index is valid"),
    ] {
        assert_eq!(store.read("log", from, limit).await?, expected, "{rule}");
    }
    store.append("log", 13, entry(13).1, 35, LONG_TTL).await?;
    let retained = store.read("log", 1, 99).await?;
    assert_eq!(
        retained,
        entries(11, 13),
        "the oldest entries are dropped past `max_bytes`"
    );
    store
        .append("log", 14, list_all_bytes(), 35, LONG_TTL)
        .await?;
    store
        .append("log", 1, "again".into(), usize::MAX, LONG_TTL)
        .await?;
    let retained = store.read("log", 1, 99).await?;
    assert_eq!(
        retained,
        [(14, list_all_bytes())],
        "the newest entry stays, whatever its size"
    );
    store
        .append("late", 7, Bytes::new(), usize::MAX, LONG_TTL)
        .await?;
    let retained = store.read("late", 1, 99).await?;
    assert_eq!(
        retained,
        [(7, Bytes::new())],
        "a log that has expired restarts at any index"
    );
    store
        .append_all("many", entries(1, 9), 50, LONG_TTL)
        .await?;
    store
        .append_all("many", entries(8, 11), 50, LONG_TTL)
        .await?;
    let retained = store.read("many", 1, 99).await?;
    assert_eq!(
        retained,
        entries(7, 11),
        "append_all is append for each entry"
    );
    Ok(())
}

async fn receive_message(messages: &mut BoxStream<'static, Bytes>) -> Option<Bytes> {
    timeout(TIMEOUT, messages.next()).await.ok().flatten()
}

async fn check_messages(store: &dyn Store) -> CheckResult {
    assert!(
        !store.publish("a", "early".into()).await?,
        "an unused channel has no subscriber"
    );
    let mut both = store
        .subscribe(&["a".into(), "b*".into(), "a".into()])
        .await?;
    let mut one = store.subscribe(&["a".into()]).await?;
    assert!(
        !store.publish("bc", "unmatched".into()).await?,
        "a channel's name is not a pattern"
    );
    for number in 0..100 {
        let channel = if number % 2 == 0 { "a" } else { "b*" };
        let has_subscriber = store.publish(channel, vec![number, 0xff].into()).await?;
        assert!(has_subscriber, "a subscription is active on return");
    }
    for number in 0..100 {
        let expected = Some(vec![number, 0xff].into());
        assert_eq!(
            receive_message(&mut both).await,
            expected,
            "messages arrive once and in order"
        );
        if number % 2 == 0 {
            assert_eq!(
                receive_message(&mut one).await,
                expected,
                "every subscriber gets the message"
            );
        }
    }
    drop(both);
    let unsubscribed = timeout(TIMEOUT, async {
        while store.publish("b*", Bytes::new()).await? {
            sleep(Duration::from_millis(10)).await;
        }
        CheckResult::Ok(())
    });
    unsubscribed
        .await
        .expect("dropping the stream unsubscribes")?;
    store.publish("a", Bytes::new()).await?;
    assert_eq!(
        receive_message(&mut one).await,
        Some(Bytes::new()),
        "other subscriptions continue"
    );
    Ok(())
}

async fn check_expiry(store: &dyn Store) -> CheckResult {
    let (kind, value) = (Kind::Lease, || Bytes::from("x"));
    store.put(kind, "renewed", value(), SHORT_TTL).await?;
    store.get(kind, "renewed", Some(LONG_TTL)).await?;
    store.put(kind, "replaced", value(), SHORT_TTL).await?;
    store
        .replace(kind, "replaced", value(), value(), LONG_TTL)
        .await?;
    store.put(kind, "read", value(), SHORT_TTL).await?;
    store.get(kind, "read", None).await?;
    store.put(kind, "shortened", value(), LONG_TTL).await?;
    store.get(kind, "shortened", Some(SHORT_TTL)).await?;
    store.put(kind, "instant", value(), Duration::ZERO).await?;
    store.append("idle", 1, value(), 99, SHORT_TTL).await?;
    store.append("busy", 1, value(), 99, SHORT_TTL).await?;
    store.append("busy", 2, value(), 99, LONG_TTL).await?;
    sleep(SHORT_TTL + SHORT_TTL / 4).await;

    assert!(
        store.surplus(kind, 2).await?.is_empty(),
        "expired records are not in the surplus"
    );
    for key in ["renewed", "replaced"] {
        assert!(
            store.get(kind, key, None).await?.is_some(),
            "a {key} record has a new TTL"
        );
    }
    for key in ["read", "shortened", "instant"] {
        let revived = store.replace(kind, key, value(), value(), LONG_TTL).await?
            || store.get(kind, key, Some(LONG_TTL)).await?.is_some();
        assert!(!revived, "the record `{key}` expires permanently");
    }
    assert_eq!(store.read("idle", 1, 9).await?, [], "a log expires");
    assert_eq!(
        store.read("busy", 1, 9).await?.len(),
        2,
        "append renews the whole log"
    );
    Ok(())
}
