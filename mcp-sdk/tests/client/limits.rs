//! No server can make the client wait for ever, or build a tree of any size.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use mcp_sdk::__private::typed::{self, Arguments};
use mcp_sdk::client::{Call, CallError, Change, Client, ClientBuilder};
use mcp_sdk::message::{Message, Payload};
use mcp_sdk::types::{ProtocolVersion, SubscriptionFilter};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use test_support::with_timeout;
use tokio::time::Instant;

use crate::mock::{Mock, PLAIN, ProtocolMode, notification, sse_stream, text};
use crate::peer::Peer;

const LIMIT: Duration = Duration::from_secs(10);

async fn stateless(builder: ClientBuilder) -> (Client, Peer) {
    Peer::connect(builder, ProtocolVersion::LATEST).await
}

fn timed_out<T>(result: Result<T, CallError>) -> bool {
    matches!(result, Err(CallError::Timeout(_)))
}

#[tokio::test]
async fn keep_alives_do_not_keep_a_request_waiting_that_takes_no_deadline() {
    let mock = Mock::start(ProtocolMode::Stateless, |recorded| {
        let beats = futures::stream::repeat(()).then(|()| async {
            tokio::time::sleep(Duration::from_millis(20)).await;
            ":\n".to_owned()
        });
        sse_stream(beats).filter(|_| recorded.method != "server/discover" || recorded.nth > 0)
    })
    .await;
    let client = Client::builder().timeout(Duration::from_secs(3));
    let client = client.connect(&mock.url).await.unwrap();
    let results = with_timeout(async {
        tokio::join!(
            async { timed_out(client.tools().list().await) },
            async { timed_out(client.prompts().page(None).await) },
            async { timed_out(client.connection().ping().await) },
            async { timed_out(client.tasks().get("k").await) },
            async { timed_out(client.tasks().cancel("k").await) },
            async { timed_out(client.tasks().attach("k").await) },
        )
    });
    assert_eq!(results.await, (true, true, true, true, true, true));
}

#[tokio::test(start_paused = true)]
async fn a_huge_poll_interval_is_limited_to_the_timeout() {
    let (client, mut peer) = stateless(Client::builder().timeout(LIMIT)).await;
    let start = Instant::now();
    let (result, ()) = tokio::join!(client.tools().call("t", ()).into_future(), async {
        let call = peer.next().await;
        let mut task = json!({"taskId": "k", "status": "working", "pollIntervalMs": 1e300});
        task["resultType"] = "task".into();
        peer.answer(&call, task);
        let poll = peer.next().await;
        peer.answer(
            &poll,
            json!({"taskId": "k", "status": "completed", "result": text("done")}),
        );
    });
    assert_eq!(
        (result.unwrap().text(), start.elapsed()),
        ("done".to_owned(), LIMIT)
    );
}

#[tokio::test(start_paused = true)]
async fn the_default_deadline_holds_for_whatever_has_none_and_is_no_subscription() {
    let (client, _peer) = stateless(Client::builder().deadline(LIMIT)).await;
    let (tools, start) = (client.tools(), Instant::now());
    let raw = || {
        client
            .connection()
            .raw(&Message::new("x/y", Payload::new()))
    };
    assert!(timed_out(tools.call("t", ()).await));
    assert!(timed_out(tools.call("t", ()).start().await));
    assert!(timed_out(tools.stream("t", ()).await));
    assert!(timed_out(tools.list().await));
    assert!(timed_out(client.tasks().attach("k").await));
    assert!(timed_out(raw().send().try_next().await));
    assert!(timed_out(tools.call("t", ()).timeout(3 * LIMIT).await));
    assert_eq!(start.elapsed(), 9 * LIMIT);
    let mut watch = raw().long_lived().send();
    tokio::time::timeout(99 * LIMIT, watch.next())
        .await
        .unwrap_err();
}

#[tokio::test]
async fn a_tree_that_would_take_too_much_memory_is_not_built() {
    let data = Value::from(vec![json!({"a": {}}); 20_000]);
    let bushy = data.clone();
    let mock = Mock::on(ProtocolMode::Stateless, "tools/call", move |recorded| {
        let is_error = recorded.params()["arguments"]["fail"] == true;
        match recorded.params()["name"].as_str()? {
            "t" => recorded
                .ok(json!({"content": [], "structuredContent": [bushy], "isError": is_error})),
            _ => recorded.error(200, 7, bushy.clone()),
        }
    })
    .await;
    let client = Client::builder()
        .max_decoded_bytes(1 << 20)
        .connect(&mock.url);
    let client = client.await.unwrap();
    let refused =
        |error| matches!(error, CallError::Limit(e) if e.setting() == "max_decoded_bytes");
    assert!(refused(client.tools().call("t", ()).await.unwrap_err()));
    let mut items = client.tools().stream("t", ()).await.unwrap();
    assert!(refused(items.try_next().await.unwrap_err()));

    let own = |fail: bool| -> Call<IgnoredAny> {
        let arguments = Arguments::new().arg("fail", &fail);
        typed::tool(&client, &PLAIN, arguments, typed::structured, |_| None)
    };
    own(false).await.unwrap();
    assert!(refused(own(true).await.unwrap_err()));

    let Err(CallError::Rpc(error)) = client.tools().call("other", ()).await else {
        panic!("the error is lost");
    };
    assert_eq!((error.code, error.data), (7, Some(data.to_string().into())));
}

#[tokio::test]
async fn unread_changes_with_long_uris_merge_into_one() {
    let (client, mut peer) = Peer::connect(Client::builder(), ProtocolVersion::V2025_11_25).await;
    let connection = client.connection();
    let filter = SubscriptionFilter::new().with_resource_subscriptions(["a://b".to_owned()]);
    let (changes, ()) = tokio::join!(connection.listen(filter), async {
        let subscribe = peer.next().await;
        peer.answer(&subscribe, "{}");
    });
    for number in 0..5 {
        let uri = format!("a://b/{number}/{}", "x".repeat(1 << 20));
        peer.send(notification(
            "notifications/resources/updated",
            json!({"uri": uri}),
        ));
    }
    // Its response arrives after the changes.
    let (pong, ()) = tokio::join!(connection.ping(), async {
        let ping = peer.next().await;
        peer.answer(&ping, "{}");
    });
    pong.unwrap();
    assert!(changes.unwrap().try_next().await.unwrap() == Some(Change::Unknown));
}

#[tokio::test(start_paused = true)]
async fn every_request_ends_whatever_becomes_of_its_response() {
    const RESULTS: [&str; 4] = [
        r#"{"content":[{"type":"text","text":"[1]"},{"type":"image"}],"isError":false}"#,
        r#"{"structuredContent":{"result":[1,"\ud83d",[]]},"_meta":{"rs.mcp-sdk/wrapped":true}}"#,
        r#"{"tools":[{"name":"t","inputSchema":{}},{"name":7}],"nextCursor":null,"ttlMs":0}"#,
        r#"{"resultType":"task","taskId":"k","status":"working","pollIntervalMs":5}"#,
    ];
    const PARTS: [&str; 12] = [
        "", "null", "[", "]", "{", "}", ",", ":", "\"", "\\", "-1e999", "é",
    ];
    let mut random = fastrand::Rng::with_seed(13);
    let mut results = [0; 2];
    for _ in 0..1500 {
        let (client, mut peer) =
            stateless(Client::builder().timeout(LIMIT).max_cache_bytes(0)).await;
        let (tools, way) = (client.tools(), random.u8(..4));
        let asking = async {
            match way {
                0 => tools.call("t", ()).await.map(drop),
                1 => tools.call("t", ()).typed::<Vec<Value>>().await.map(drop),
                2 => tools
                    .stream("t", ())
                    .await?
                    .try_collect::<Vec<_>>()
                    .await
                    .map(drop),
                _ => tools.listing().await.map(drop),
            }
        };
        let start_fixed_result_server = async {
            let (id, result) = (&peer.next().await["id"], RESULTS[random.usize(..4)]);
            let mut answer = format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#);
            let start = random.usize(..answer.len());
            let end = answer.len().min(start + random.usize(..6));
            answer.replace_range(start..end, PARTS[random.usize(..PARTS.len())]);
            peer.send(if random.bool() {
                format!("[{answer}]")
            } else {
                answer
            });
        };
        let (result, ()) = tokio::join!(with_timeout(asking), start_fixed_result_server);
        // A panic of the reader would end the connection.
        assert!(
            !matches!(result, Err(CallError::Transport(_))),
            "{result:?}"
        );
        results[usize::from(result.is_ok())] += 1;
    }
    assert!(results.iter().all(|count| *count > 50), "{results:?}");
}
