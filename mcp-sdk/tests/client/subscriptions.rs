//! Lists, their cache, and the changes that invalidate it.

use futures::StreamExt;
use mcp_sdk::client::{CallError, Change, Changes, Client};
use mcp_sdk::types::SubscriptionFilter;
use serde_json::{Value, json};
use test_support::with_timeout;

use crate::mock::{Mock, OpenStreams, ProtocolMode, RecordedRequest, event, notification, status};

fn page(name: &str, next: Option<&str>, ttl: i64) -> Value {
    let tools = json!([{"name": name, "inputSchema": {"type": "object"}}]);
    json!({"tools": tools, "nextCursor": next, "ttlMs": ttl})
}

async fn names(client: &Client) -> Result<Vec<String>, CallError> {
    Ok(client
        .tools()
        .list()
        .await?
        .into_iter()
        .map(|tool| tool.name)
        .collect())
}

async fn next(changes: &mut Changes) -> Change {
    with_timeout(changes.next()).await.unwrap().unwrap()
}

fn filter() -> SubscriptionFilter {
    let filter = SubscriptionFilter::new().with_tools_list_changed(true);
    filter.with_resource_subscriptions(["note://a".to_owned()])
}

#[tokio::test]
async fn each_page_is_cached_for_as_long_as_its_hint_says() {
    let mock = Mock::on(ProtocolMode::Stateless, "tools/list", |recorded| {
        recorded.ok(match recorded.params()["cursor"].as_str() {
            None => page("a", Some(""), 60_000),
            Some("") => page("b", Some("c"), -1),
            Some(_) => page("c", None, i64::MAX),
        })
    })
    .await;
    let client = mock.client().await;
    for requests in [3, 4] {
        assert_eq!(names(&client).await.unwrap(), ["a", "b", "c"]);
        assert_eq!(mock.all("tools/list").len(), requests);
    }
    tokio::time::pause();
    tokio::time::advance(std::time::Duration::from_secs(61)).await;
    tokio::time::resume();
    names(&client).await.unwrap();
    assert_eq!(mock.all("tools/list").len(), 6);
}

#[tokio::test]
async fn the_cache_drops_its_oldest_entries_at_its_limit() {
    let mock = Mock::on(ProtocolMode::Stateless, "resources/read", |recorded| {
        let contents = json!([{"uri": "note://x", "text": "x".repeat(10_000)}]);
        recorded.ok(json!({"contents": contents, "ttlMs": 600_000}))
    })
    .await;
    let client = Client::builder()
        .max_cache_bytes(25_000)
        .connect(&mock.url)
        .await
        .unwrap();
    for uri in ["a", "b", "a", "c", "b", "a"] {
        client.resources().read(uri).await.unwrap();
    }
    client
        .resources()
        .read("a")
        .meta("app/tenant", 2)
        .await
        .unwrap();
    let asked = mock.all("resources/read").into_iter();
    assert_eq!(
        asked
            .map(|recorded| recorded.params()["uri"].clone())
            .collect::<Vec<_>>(),
        ["a", "b", "c", "a", "a"]
    );
}

#[tokio::test]
async fn a_list_that_never_ends_is_an_error() {
    let circle = |s: &RecordedRequest| s.ok(page("a", Some(["x", "y"][s.nth % 2]), 0));
    let mock = Mock::on(ProtocolMode::Stateless, "tools/list", circle).await;
    assert!(matches!(
        names(&mock.client().await).await,
        Err(CallError::Protocol(_))
    ));

    let endless = |s: &RecordedRequest| s.ok(json!({"tools": [], "nextCursor": s.nth.to_string()}));
    let mock = Mock::on(ProtocolMode::Stateless, "tools/list", endless).await;
    let client = Client::builder()
        .max_list_items(5)
        .connect(&mock.url)
        .await
        .unwrap();
    assert!(matches!(names(&client).await, Err(CallError::Limit(e)) if e.limit() == 5));
}

#[tokio::test]
async fn an_expired_cursor_starts_the_list_over() {
    let mock = Mock::on(
        ProtocolMode::Stateless,
        "tools/list",
        |recorded| match recorded.nth {
            0 => recorded.ok(page("old", Some("x"), 60_000)),
            1 => recorded.error(200, -32602, Value::Null),
            _ => recorded.ok(page("new", None, 0)),
        },
    )
    .await;
    assert_eq!(names(&mock.client().await).await.unwrap(), ["new"]);
}

async fn start_changing_server(mode: ProtocolMode, open: &OpenStreams) -> Mock {
    let open = open.clone();
    Mock::start(mode, move |recorded| match recorded.method.as_str() {
        "subscriptions/listen" => {
            let meta = json!({"io.modelcontextprotocol/subscriptionId": recorded.body["id"]});
            let params =
                json!({"_meta": meta, "notifications": recorded.params()["notifications"]});
            open.start(event(&notification(
                "notifications/subscriptions/acknowledged",
                params,
            )))
        }
        "GET" if recorded.nth == 2 => status(404, &[]),
        "GET" => open.start(":\n".into()),
        "tools/list" => recorded.ok(page(&format!("t{}", recorded.nth), None, 600_000)),
        _ => None,
    })
    .await
}

#[tokio::test]
async fn changes_arrive_end_the_cache_and_survive_a_disconnect_with_and_without_a_session() {
    for mode in [ProtocolMode::Stateless, ProtocolMode::Sessions] {
        let open = OpenStreams::default();
        let mock = start_changing_server(mode, &open).await;
        let announce = |method: &str, mut params: Value| {
            if let Some(listen) = mock.all("subscriptions/listen").pop() {
                params["_meta"]["io.modelcontextprotocol/subscriptionId"] =
                    listen.body["id"].clone();
            }
            open.send(&notification(method, params));
        };
        let client = mock.client().await;
        let mut changes = client.connection().listen(filter()).await.unwrap();
        assert_eq!(changes.accepted(), &filter());
        assert_eq!(names(&client).await.unwrap(), ["t0"]);
        announce("notifications/tools/list_changed", json!({}));
        assert_eq!(next(&mut changes).await, Change::Tools);
        assert_eq!(names(&client).await.unwrap(), ["t1"]);

        // In a session, the second disconnect also ends the session.
        for _ in 0..2 {
            open.end();
            assert_eq!(next(&mut changes).await, Change::Unknown);
        }
        assert_eq!(names(&client).await.unwrap(), ["t2"]);
        announce(
            "notifications/resources/updated",
            json!({"uri": "note://a"}),
        );
        assert_eq!(
            next(&mut changes).await,
            Change::Resource("note://a".into())
        );
        if mode == ProtocolMode::Sessions {
            assert_eq!(
                mock.all("resources/subscribe")[1].header("mcp-session-id"),
                Some("s1")
            );
        }

        client.connection().close().await;
        assert!(with_timeout(changes.next()).await.is_none());
        open.wait_for_disconnect().await;
    }
}

#[tokio::test]
async fn listeners_of_a_session_share_its_stream_and_its_subscriptions() {
    let open = OpenStreams::default();
    let mock = start_changing_server(ProtocolMode::Sessions, &open).await;
    let client = mock.client().await;
    let first = client.connection().listen(filter()).await.unwrap();
    let mut second = client.connection().listen(filter()).await.unwrap();
    drop(first);
    open.send(&notification(
        "notifications/prompts/list_changed",
        json!({}),
    ));
    for uri in ["note://ab", "note://a/part"] {
        open.send(&notification(
            "notifications/resources/updated",
            json!({"uri": uri}),
        ));
    }
    assert_eq!(
        next(&mut second).await,
        Change::Resource("note://a/part".into())
    );
    assert_eq!(
        (
            mock.all("GET").len(),
            mock.all("resources/unsubscribe").len()
        ),
        (1, 0)
    );
    drop(second);
    assert_eq!(
        mock.first("resources/unsubscribe").await.params()["uri"],
        "note://a"
    );
    open.wait_for_disconnect().await;
}

#[tokio::test]
async fn listening_to_a_server_that_cannot_notify_is_an_error() {
    let mock = Mock::start(ProtocolMode::Sessions, |_| None).await;
    let error = mock
        .client()
        .await
        .connection()
        .listen(filter())
        .await
        .unwrap_err();
    assert!(
        error.to_string().contains("no stream of notifications"),
        "{error}"
    );
}
