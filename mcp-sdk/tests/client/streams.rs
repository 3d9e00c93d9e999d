//! Calls that return a stream.

use futures::{StreamExt, TryStreamExt};
use mcp_sdk::__private::typed::{self, Arguments};
use mcp_sdk::client::{CallError, Client, StreamCall};
use serde_json::{Value, json};
use test_support::with_timeout;

use crate::mock::{
    Mock, OpenStreams, PLAIN, ProtocolMode, RecordedRequest, event, notification, sse, sse_stream,
    text,
};

fn numbers(client: &Client) -> StreamCall<u64, String, u8> {
    let (error, item_error) = (
        |e: &str| typed::parse(e).ok(),
        |e: &str| typed::parse(e).ok(),
    );
    typed::stream(client, &PLAIN, Arguments::new(), error, item_error)
}

/// What the caller reads when the server sends these messages.
async fn read(messages: fn(&RecordedRequest) -> Vec<Value>) -> Vec<Result<u64, CallError<u8>>> {
    let script =
        move |recorded: &RecordedRequest| sse(messages(recorded).iter().map(event).collect());
    let mock = Mock::on(ProtocolMode::Stateless, "tools/call", script).await;
    with_timeout(numbers(&mock.client().await).await.unwrap().collect()).await
}

fn failed(recorded: &RecordedRequest, meta: Value) -> Value {
    recorded.result(json!({"isError": true, "content": [], "_meta": meta}))
}

#[tokio::test]
async fn a_stream_opens_before_its_first_item_and_is_cancelled_by_the_rule_of_its_revision() {
    for mode in [ProtocolMode::Stateless, ProtocolMode::Sessions] {
        let open = OpenStreams::default();
        let stream = open.clone();
        let mock = Mock::on(mode, "tools/call", move |recorded| {
            let params = json!({"requestId": recorded.body["id"]});
            stream.start(event(&notification(
                "notifications/rs.mcp-sdk/open",
                params,
            )))
        })
        .await;
        let client = mock.client().await;
        let mut items = with_timeout(numbers(&client)).await.unwrap();
        let call = mock.first("tools/call").await;
        assert_eq!(call.params()["_meta"]["rs.mcp-sdk/stream"], json!({}));
        open.send(&call.item(0, 7));
        assert_eq!(with_timeout(items.next()).await.unwrap().unwrap(), 7);
        drop(items);
        open.wait_for_disconnect().await;
        if mode == ProtocolMode::Sessions {
            let cancelled = mock.first("notifications/cancelled").await;
            assert_eq!(cancelled.params()["requestId"], call.body["id"]);
        } else {
            assert!(mock.all("notifications/cancelled").is_empty());
        }
    }
}

#[tokio::test]
async fn many_items_arrive_in_order() {
    const COUNT: u64 = 50_000;
    let mock = Mock::on(ProtocolMode::Stateless, "tools/call", |recorded| {
        let (recorded, end) = (recorded.clone(), event(&recorded.result_with_count(COUNT)));
        let items = (0..COUNT)
            .map(move |n| event(&recorded.item(n, n)))
            .chain([end]);
        sse_stream(
            futures::stream::iter(items)
                .chunks(100)
                .map(|events| events.concat()),
        )
    })
    .await;
    let items = numbers(&mock.client().await).await.unwrap();
    assert!(
        items
            .try_collect::<Vec<_>>()
            .await
            .unwrap()
            .into_iter()
            .eq(0..COUNT)
    );
}

#[tokio::test]
async fn a_lost_or_repeated_item_is_an_error_and_never_a_short_success() {
    let cases: [fn(&RecordedRequest) -> Vec<Value>; 4] = [
        |s| vec![s.item(0, 0), s.item(2, 2), s.result_with_count(3)],
        |s| vec![s.item(0, 0), s.item(0, 0), s.result_with_count(1)],
        |s| vec![s.item(0, 0), s.result_with_count(2)],
        |s| vec![s.item(0, 0), s.result(json!({"structuredContent": []}))],
    ];
    for case in cases {
        let items = read(case).await;
        assert!(
            matches!(items[..], [Ok(0), Err(CallError::Protocol(_))]),
            "{items:?}"
        );
    }
    let mock = Mock::on(ProtocolMode::Stateless, "tools/call", |s| {
        sse(event(&s.result_with_count(2)))
    })
    .await;
    assert!(matches!(
        numbers(&mock.client().await).await,
        Err(CallError::Protocol(_))
    ));
}

#[tokio::test]
async fn a_server_without_the_extension_streams_its_array() {
    let items = read(|s| vec![s.result(json!({"structuredContent": {"result": [1, 2]}}))]).await;
    assert!(matches!(items[..], [Ok(1), Ok(2)]));
    assert!(matches!(
        read(|s| vec![s.result(text("[3]"))]).await[..],
        [Ok(3)]
    ));
    assert!(read(|s| vec![s.result_with_count(0)]).await.is_empty());
}

#[tokio::test]
async fn the_count_tells_an_items_error_from_the_functions_own() {
    let items = read(|s| {
        vec![failed(
            s,
            json!({"rs.mcp-sdk/count": 0, "rs.mcp-sdk/error": 9}),
        )]
    });
    assert!(matches!(items.await[..], [Err(CallError::Tool(9))]));
    let script = |s: &RecordedRequest| sse(event(&failed(s, json!({"rs.mcp-sdk/error": "early"}))));
    let mock = Mock::on(ProtocolMode::Stateless, "tools/call", script).await;
    let result = numbers(&mock.client().await).await;
    assert!(matches!(result, Err(CallError::Tool(error)) if error == "early"));
}

#[tokio::test]
async fn an_item_that_does_not_decode_ends_the_stream_with_its_index() {
    let items = read(|s| vec![s.item(0, 0), s.item(1, Value::Null), s.item(2, 2)]).await;
    assert!(matches!(&items[..], [Ok(0), Err(CallError::Decode(e))] if e.path() == "[1]"));
}
