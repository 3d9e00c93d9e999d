//! Custom methods in both directions, and raw calls.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use mcp_sdk::client::{CallError, Client, RawEvent, RawEvents};
use mcp_sdk::message::{Message, Payload};
use mcp_sdk::types::{ProtocolVersion, RpcError};
use serde::Deserialize;
use serde_json::{Value, json};
use test_support::with_timeout;
use tokio::sync::mpsc;

use crate::mock::{Mock, OpenStreams, ProtocolMode, event, notification, sse, text};
use crate::peer::Peer;

const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";

fn message(method: &str, params: Value) -> Message {
    Message::new(method, Payload::encode(&params).unwrap())
}

async fn next(events: &mut RawEvents) -> RawEvent {
    with_timeout(events.next()).await.unwrap().unwrap()
}

#[tokio::test]
async fn a_custom_request_is_typed_or_raw_with_and_without_a_session() {
    #[derive(Deserialize)]
    struct Hits {
        titles: Vec<String>,
    }
    for mode in [ProtocolMode::Stateless, ProtocolMode::Sessions] {
        // Members that mean something else in a core result.
        let result = json!({"titles": ["lamp"], "isError": "no", "resultType": "hits"});
        let answer = result.clone();
        let mock = Mock::on(mode, "x/search", move |recorded| {
            recorded.ok(answer.clone())
        })
        .await;
        let client = mock.client().await;
        let params = json!({"name": 7, "_meta": {"x/tenant": "a"}});
        let hits: Hits = client
            .connection()
            .request("x/search", &params)
            .await
            .unwrap();
        assert_eq!(hits.titles, ["lamp"]);
        let raw: Payload = client.connection().request("x/search", ()).await.unwrap();
        assert_eq!(raw.as_str(), result.to_string());

        let sent = mock.first("x/search").await;
        assert_eq!(sent.params()["name"], 7);
        assert_eq!(sent.params()["_meta"]["x/tenant"], "a");
        assert_eq!(
            sent.header("mcp-method"),
            (mode == ProtocolMode::Stateless).then_some("x/search")
        );
        let listed = client
            .connection()
            .request::<Payload>("x/search", [1])
            .await;
        assert!(matches!(listed, Err(CallError::Invalid(_))));

        client
            .connection()
            .notify("x/seen", json!({"n": 1}))
            .await
            .unwrap();
        assert_eq!(
            mock.first("x/seen").await.body,
            notification("x/seen", json!({"n": 1}))
        );
    }
}

#[tokio::test]
async fn a_custom_request_that_may_have_run_is_not_repeated_unless_it_says_so() {
    let mock = Mock::on(ProtocolMode::Stateless, "x/pay", |recorded| {
        sse(":\n".into()).filter(|_| recorded.nth < 2)
    })
    .await;
    let client = mock.client().await;
    let cut = client.connection().request::<Payload>("x/pay", ()).await;
    assert!(matches!(cut, Err(CallError::Transport(_))));
    assert_eq!(mock.all("x/pay").len(), 1);
    let call = client.connection().raw(&message("x/pay", json!({})));
    assert!(matches!(
        next(&mut call.repeatable().send()).await,
        RawEvent::Result(_)
    ));
    assert_eq!(mock.all("x/pay").len(), 3);
}

#[tokio::test]
async fn notifications_of_any_shape_reach_their_call_and_their_handler() {
    let odd = json!({"seq": "x", "requestId": [], "progressToken": {}, "_meta": {"rs.mcp-sdk/count": "x"}});
    let params = odd.clone();
    let mock = Mock::on(ProtocolMode::Stateless, "x/scan", move |recorded| {
        sse(event(&notification("x/found", params.clone())) + &event(&recorded.result(json!({}))))
    })
    .await;
    let (sender, heard) = std::sync::mpsc::channel();
    let handler = sender.clone();
    let client = Client::builder()
        .on_notification("x/found", move |params: Value| {
            handler.send(params).unwrap()
        })
        .connect(&mock.url);
    let call = client
        .await
        .unwrap()
        .connection()
        .request::<Payload>("x/scan", ());
    let call = call.on_notification(move |it| sender.send(it.params().decode().unwrap()).unwrap());
    call.await.unwrap();
    assert_eq!(heard.try_iter().collect::<Vec<_>>(), [odd.clone(), odd]);
}

#[tokio::test(start_paused = true)]
async fn long_lived_streams_on_one_connection_are_distinguished_and_outlast_the_timeout() {
    let (sender, mut others) = mpsc::unbounded_channel();
    let builder = Client::builder().on_other_notification(move |it| sender.send(it).unwrap());
    let (client, mut peer) = Peer::connect(builder, ProtocolVersion::LATEST).await;
    let mut streams = Vec::new();
    for _ in 0..2 {
        let watch = client.connection().raw(&message("x/watch", json!({})));
        let mut events = watch.long_lived().send();
        assert!(
            tokio::time::timeout(Duration::from_secs(3600), events.next())
                .await
                .is_err()
        );
        streams.push((events, peer.next().await["id"].clone()));
    }
    peer.send(notification("x/changed", json!({"for": "nobody"})));
    for (_, id) in streams.iter().rev() {
        peer.send(notification(
            "x/changed",
            json!({"for": id, "_meta": {SUBSCRIPTION_ID: id}}),
        ));
    }
    for (mut events, id) in streams {
        let RawEvent::Notification(it) = next(&mut events).await else {
            panic!()
        };
        assert_eq!(it.params().get::<Value>("for"), Some(id.clone()));
        drop(events);
        assert_eq!(
            peer.next().await,
            notification("notifications/cancelled", json!({"requestId": id}))
        );
    }
    assert_eq!(
        others.recv().await,
        Some(message("x/changed", json!({"for": "nobody"})))
    );
    assert!(others.is_empty());
}

#[tokio::test]
async fn a_raw_call_is_one_round_with_the_callers_own_meta() {
    const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
    let mock = Mock::on(ProtocolMode::Stateless, "tools/call", |recorded| {
        let progress =
            json!({"progressToken": recorded.params()["_meta"]["progressToken"], "progress": 1});
        let result = recorded.result(json!({"resultType": "input_required", "requestState": "s"}));
        let messages = [
            notification("notifications/progress", progress),
            recorded.item(0, "a"),
            result,
        ];
        sse(messages.iter().map(event).collect())
    })
    .await;
    let meta = json!({
        "progressToken": "mine",
        "rs.mcp-sdk/stream": {"window": 1},
        "io.modelcontextprotocol/protocolVersion": "2099-01-01",
        CAPABILITIES: {"sampling": {}},
    });
    let request = message("tools/call", json!({"name": "t", "new": 1, "_meta": meta}));
    let events = mock.client().await.connection().raw(&request).send();
    let events: Vec<_> = with_timeout(events.try_collect()).await.unwrap();
    let [
        RawEvent::Notification(progress),
        RawEvent::Notification(item),
        RawEvent::Result(result),
    ] = &events[..]
    else {
        panic!("{events:?}")
    };
    assert_eq!(progress.params().get("progressToken"), Some("mine"));
    assert_eq!(item.params().get("item"), Some("a"));
    assert_eq!(result.get("requestState"), Some("s"));

    let [sent] = &mock.all("tools/call")[..] else {
        panic!()
    };
    let meta = &sent.params()["_meta"];
    assert_eq!(
        (sent.header("mcp-name"), &sent.params()["new"]),
        (Some("t"), &json!(1))
    );
    assert_eq!(meta[CAPABILITIES], json!({"sampling": {}}));
    assert_eq!(
        meta["io.modelcontextprotocol/protocolVersion"],
        "2026-07-28"
    );
    assert_eq!(meta["rs.mcp-sdk/stream"], json!({}));
}

#[tokio::test]
async fn a_raw_call_mirrors_its_subject_and_keeps_its_deadline() {
    let open = OpenStreams::default();
    let mock = Mock::on(ProtocolMode::Stateless, "x/watch", move |_| {
        open.start(":\n".into())
    })
    .await;
    let call = mock
        .client()
        .await
        .connection()
        .raw(&message("x/watch", json!({})));
    let events = call.subject("größe").timeout(Duration::from_secs(2)).send();
    let events: Vec<_> = with_timeout(events.collect()).await;
    assert!(matches!(events[..], [Err(CallError::Timeout(_))]));
    assert_eq!(
        mock.first("x/watch").await.header("mcp-name"),
        Some("=?base64?Z3LDtsOfZQ==?=")
    );
}

#[tokio::test]
async fn a_raw_call_mirrors_the_arguments_that_a_given_schema_marks() {
    let mock = Mock::start(ProtocolMode::Stateless, |_| None).await;
    let client = mock.client().await;
    let call = async |kind: &str| {
        let schema = json!({"properties": {"zone": {"type": kind, "x-mcp-header": "Zone"}}});
        let request = message(
            "tools/call",
            json!({"name": "t", "arguments": {"zone": "eu"}}),
        );
        let call = client.connection().raw(&request);
        with_timeout(call.mirror(schema.as_object().unwrap()).send().next()).await
    };
    assert!(matches!(
        call("string").await,
        Some(Ok(RawEvent::Result(_)))
    ));
    assert!(matches!(
        call("array").await,
        Some(Err(CallError::Invalid(_)))
    ));
    let sent = mock.all("tools/call");
    assert_eq!(
        (sent.len(), sent[0].header("mcp-param-zone")),
        (1, Some("eu"))
    );
    assert_eq!(mock.all("tools/list").len(), 0);
}

fn input_request(id: &str, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

#[tokio::test]
async fn an_input_request_on_a_calls_stream_goes_to_that_call() {
    let open = OpenStreams::default();
    let stream = open.clone();
    let mock = Mock::on(ProtocolMode::Sessions, "tools/call", move |_| {
        stream.start(event(&input_request("q", "roots/list", json!({}))))
    })
    .await;
    let client = mock.client().await;
    let call = client
        .connection()
        .raw(&message("tools/call", json!({"name": "t"})));
    let mut events = call.take_questions().send();
    let RawEvent::Question(asked) = next(&mut events).await else {
        panic!()
    };
    assert_eq!(asked.message().method(), "roots/list");
    asked.answer(Ok(Payload::new().with("roots", json!([]))));
    assert_eq!(
        mock.first("answer").await.body["result"],
        json!({"roots": []})
    );

    open.send(&input_request("r", "x/confirm", json!({})));
    let RawEvent::Question(mut asked) = next(&mut events).await else {
        panic!()
    };
    open.send(&notification(
        "notifications/cancelled",
        json!({"requestId": "r"}),
    ));
    let reading = tokio::spawn(async move { next(&mut events).await });
    with_timeout(asked.cancelled()).await;
    open.send(&mock.first("tools/call").await.result(text("done")));
    assert!(matches!(reading.await.unwrap(), RawEvent::Result(_)));
}

#[tokio::test(start_paused = true)]
async fn on_a_shared_stream_an_input_request_goes_to_a_call_only_if_no_other_is_open() {
    let builder =
        Client::builder().on_other_request(async |_| Ok(Payload::new().with("by", "client")));
    let (client, mut peer) = Peer::connect(builder, ProtocolVersion::V2025_11_25).await;
    let mut calls = Vec::new();
    for by in ["call", "client"] {
        let call = client.connection().raw(&message("x/work", json!({})));
        calls.push(tokio::spawn(call.take_questions().send().for_each(
            async |event| {
                if let Ok(RawEvent::Question(asked)) = event {
                    asked.answer(Ok(Payload::new().with("by", "call")));
                }
            },
        )));
        peer.next().await;
        peer.send(input_request("q", "x/who", json!({})));
        assert_eq!(peer.next().await["result"]["by"], by);
    }
}

#[tokio::test]
async fn a_custom_request_from_the_server_is_handled_with_and_without_a_session() {
    #[derive(Deserialize)]
    struct Double {
        n: u32,
    }
    let builder =
        || Client::builder().on_request("x/double", async |it: Double| Ok(json!({"n": it.n * 2})));
    let (_client, mut peer) = Peer::connect(builder(), ProtocolVersion::V2025_11_25).await;
    peer.send(input_request("a", "x/double", json!({"n": 2})));
    assert_eq!(peer.next().await["result"], json!({"n": 4}));
    peer.send(input_request("b", "x/double", json!({"n": "two"})));
    assert_eq!(peer.next().await["error"]["code"], RpcError::INVALID_PARAMS);
    peer.send(input_request("c", "x/triple", json!({})));
    assert_eq!(
        peer.next().await["error"]["code"],
        RpcError::METHOD_NOT_FOUND
    );

    let mock = Mock::on(ProtocolMode::Stateless, "x/ask", |recorded| match recorded.nth {
        0 => recorded.ok(json!({"resultType": "input_required", "inputRequests": {"q": {"method": "x/double", "params": {"n": 3}}}})),
        _ => recorded.ok(recorded.params()["inputResponses"].clone()),
    })
    .await;
    let client = builder().connect(&mock.url).await.unwrap();
    let answers: Value = client.connection().request("x/ask", ()).await.unwrap();
    assert_eq!(answers, json!({"q": {"n": 6}}));
}

#[tokio::test]
async fn the_loss_of_a_connection_can_be_awaited() {
    let (client, peer) = Peer::connect(Client::builder(), ProtocolVersion::LATEST).await;
    let mut lost = Box::pin(client.connection().lost());
    assert!(futures::poll!(&mut lost).is_pending());
    drop(peer);
    with_timeout(lost).await;
    let error = client.connection().ping().await.unwrap_err();
    assert!(error.to_string().contains("has stopped"), "{error}");
}
