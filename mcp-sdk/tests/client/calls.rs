//! Calls that return one value: decoding, errors, limits, input requests and timeouts.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use futures::StreamExt;
use mcp_sdk::__private::typed::{self, Arguments, ToolSpec};
use mcp_sdk::client::{Call, CallError, Client, Streaming};
use mcp_sdk::types::{ElicitAction, ElicitResult, RpcError};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use test_support::with_timeout;

use crate::mock::{
    Mock, OpenStreams, PLAIN, ProtocolMode, event, notification, sse, sse_stream, text,
};

#[derive(Debug, Deserialize, PartialEq)]
struct Row {
    id: u32,
}

/// A server whose result is the call's argument `result`.
async fn echo() -> Client {
    let script = Mock::on(ProtocolMode::Stateless, "tools/call", |recorded| {
        recorded.ok(recorded.params()["arguments"]["result"].clone())
    });
    script.await.client().await
}

fn decode_result<T: DeserializeOwned>(client: &Client, result: Value) -> Call<T, Row> {
    let arguments = Arguments::new().arg("result", &result);
    typed::tool(client, &PLAIN, arguments, typed::structured, |json| {
        typed::parse(json).ok()
    })
}

#[test]
fn the_public_types_can_cross_threads() {
    fn shared<T: Clone + Send + Sync + 'static>() {}
    fn error<T: std::error::Error + Send + Sync + 'static>() {}
    fn stream<T: futures::Stream + Unpin + Send + 'static>() {}
    fn call<T: IntoFuture<IntoFuture: Send + 'static> + Send>() {}
    fn future(_: impl Future + Send) {}
    shared::<Client>();
    error::<CallError<String>>();
    stream::<Streaming<std::marker::PhantomPinned>>();
    call::<Call<u8>>();
    future(async {
        let client = Client::connect("").await?;
        client.tools().call("t", ()).start().await?.cancel().await?;
        client
            .connection()
            .listen(Default::default())
            .await?
            .next()
            .await;
        client.tools().list().await
    });
}

#[tokio::test]
async fn a_typed_value_is_found_wherever_a_revision_or_sdk_puts_it() {
    let client = echo().await;
    for result in [
        json!({"structuredContent": [{"id": 1, "new": true}]}),
        json!({"structuredContent": {"result": [{"id": 1}]}, "_meta": {"rs.mcp-sdk/wrapped": true}}),
        json!({"structuredContent": {"result": [{"id": 1}]}}),
        json!({"structuredContent": null, "isError": null, "content": text("[{\"id\":1}]")["content"]}),
        text("[{\"id\":1}]"),
    ] {
        assert_eq!(
            decode_result::<Vec<Row>>(&client, result).await.unwrap(),
            [Row { id: 1 }]
        );
    }
    let own = json!({"structuredContent": {"result": 1}});
    assert_eq!(
        decode_result::<Value>(&client, own).await.unwrap(),
        json!({"result": 1})
    );
    let null = json!({"structuredContent": null, "content": text("7")["content"]});
    assert_eq!(
        decode_result::<Option<u8>>(&client, null).await.unwrap(),
        None
    );
    decode_result::<()>(&client, json!({"content": []}))
        .await
        .unwrap();
}

#[tokio::test]
async fn a_result_that_does_not_decode_names_the_path() {
    let client = echo().await;
    let rows = json!({"structuredContent": {"rows": [{"id": 1}, {"id": "two"}]}});
    let error = decode_result::<BTreeMap<String, Vec<Row>>>(&client, rows)
        .await
        .unwrap_err();
    assert!(
        matches!(&error, CallError::Decode(e) if e.path() == "rows[1].id"),
        "{error:?}"
    );
    for (result, path) in [
        (json!({"content": 5}), "content"),
        (json!({"isError": 1}), "result.isError"),
    ] {
        let error = client
            .tools()
            .call("t", json!({"result": result}))
            .await
            .unwrap_err();
        assert!(
            matches!(&error, CallError::Decode(e) if e.path() == path),
            "{error:?}"
        );
    }
    for result in [json!(null), json!(3), json!({"resultType": "novel"})] {
        assert!(
            with_timeout(client.tools().call("t", json!({"result": result})))
                .await
                .is_err()
        );
    }
}

#[tokio::test]
async fn a_fractional_priority_and_unknown_content_decode() {
    let content = json!([
        {"type": "text", "text": "a", "annotations": {"priority": 0.25}},
        {"type": "hologram", "depth": 1.5},
    ]);
    let result = echo()
        .await
        .tools()
        .call("t", json!({"result": {"content": content}}))
        .await;
    assert_eq!(json!(result.unwrap().content), content);
}

#[tokio::test]
async fn an_error_result_is_typed_only_if_its_payload_decodes() {
    let client = echo().await;
    let failing = |payload: Value| {
        let meta = json!({"rs.mcp-sdk/error": payload});
        json!({"isError": true, "content": text("no")["content"], "_meta": meta})
    };
    let typed = decode_result::<u8>(&client, failing(json!({"id": 4}))).await;
    assert!(matches!(typed, Err(CallError::Tool(Row { id: 4 }))));
    let other = decode_result::<u8>(&client, failing(json!("other"))).await;
    assert!(matches!(other, Err(CallError::Failed(failure)) if failure.text() == "no"));
    let untyped = client
        .tools()
        .call("t", json!({"result": failing(json!(1))}))
        .await;
    assert_eq!(untyped.unwrap().is_error, Some(true));
}

#[tokio::test]
async fn arguments_that_cannot_be_sent_fail_the_call_and_send_nothing() {
    let mock = Mock::start(ProtocolMode::Stateless, |_| None).await;
    let client = mock.client().await;
    let arguments = Arguments::new().arg("grid", &BTreeMap::from([((1, 2), 3)]));
    let call = typed::tool::<_, Infallible>(&client, &PLAIN, arguments, typed::text, |_| None);
    assert!(matches!(call.await, Err(CallError::Invalid(why)) if why.contains("`grid`")));
    assert!(matches!(
        client.tools().call("t", [1]).await,
        Err(CallError::Invalid(_))
    ));
    let reserved = client.tools().call("t", ()).meta("progressToken", 1);
    assert!(matches!(reserved.await, Err(CallError::Invalid(_))));
    assert_eq!(mock.order(), ["server/discover"]);
}

#[tokio::test]
async fn prompts_take_strings_and_resources_expand_their_template() {
    let mock = Mock::start(ProtocolMode::Stateless, |recorded| {
        match recorded.method.as_str() {
            "server/discover" => None,
            _ => recorded
                .ok(json!({"messages": [], "contents": [], "completion": {"values": ["x"]}})),
        }
    })
    .await;
    let client = mock.client().await;
    let arguments = Arguments::whole(&json!({"a": "x", "b": [1], "c": null}));
    typed::prompt(&client, "p", arguments).await.unwrap();
    let sent = mock.first("prompts/get").await;
    assert_eq!(sent.params()["arguments"], json!({"a": "x", "b": "[1]"}));

    let (resources, variables) = (client.resources(), json!({"name": "a b"}));
    let unclosed = resources.read_template("note://{name", &variables).await;
    assert!(matches!(unclosed, Err(CallError::Invalid(_))));
    let read = resources.read_template("note://{name}{?page}", &variables);
    read.await.unwrap();
    assert_eq!(
        mock.first("resources/read").await.header("mcp-name"),
        Some("note://a%20b")
    );

    let found = client
        .prompts()
        .complete("p", "a", "", &[("b", "1")])
        .await
        .unwrap();
    assert_eq!(found.completion.values, ["x"]);
    let sent = mock.first("completion/complete").await;
    assert_eq!(sent.params()["context"], json!({"arguments": {"b": "1"}}));
}

#[tokio::test]
async fn marked_arguments_are_sent_as_headers_and_relearned_once_after_a_mismatch() {
    static STALE: ToolSpec = ToolSpec {
        name: "t",
        repeatable: false,
        read_only: false,
        headers: &[("zone", "Old")],
    };
    let mock = Mock::start(ProtocolMode::Stateless, |recorded| match recorded.method.as_str() {
        "tools/list" => {
            let tool = |name, kind| {
                let zone = json!({"type": kind, "x-mcp-header": "Zone"});
                json!({"name": name, "inputSchema": {"type": "object", "properties": {"zone": zone}}})
            };
            recorded.ok(json!({"tools": [tool("t", "string"), tool("bad", "number")], "ttlMs": 60_000}))
        }
        "tools/call" if recorded.header("mcp-param-zone") != Some("eu") => {
            recorded.error(400, RpcError::HEADER_MISMATCH, Value::Null)
        }
        _ => None,
    })
    .await;
    let client = mock.client().await;
    let arguments = Arguments::new().arg("zone", &"eu");
    let call = typed::tool::<_, Infallible>(&client, &STALE, arguments, typed::text, |_| None);
    assert_eq!(call.await.unwrap(), "done");
    assert_eq!(
        mock.first("tools/call").await.header("mcp-param-old"),
        Some("eu")
    );
    client
        .tools()
        .call("t", json!({"zone": "eu"}))
        .await
        .unwrap();
    assert_eq!(
        mock.order()[1..],
        ["tools/call", "tools/list", "tools/call", "tools/call"]
    );
    assert_eq!(client.tools().list().await.unwrap().len(), 1);
    let refused = client.tools().call("t", json!({"zone": "us"})).await;
    assert!(matches!(refused, Err(CallError::Rpc(_))));
    assert_eq!(mock.all("tools/call").len(), 5);
}

#[tokio::test]
async fn a_large_message_is_read_and_one_past_the_limit_names_the_limit() {
    let mock = Mock::on(ProtocolMode::Stateless, "tools/call", |recorded| {
        let result = text(&"x".repeat(3 << 20));
        match recorded.params()["name"].as_str() {
            Some("event") => sse(event(&recorded.result(result))),
            Some("json") => recorded.ok(result),
            _ => None,
        }
    })
    .await;
    let roomy = mock.client().await;
    let strict = Client::builder()
        .max_message_bytes(1 << 20)
        .connect(&mock.url)
        .await
        .unwrap();
    for name in ["event", "json"] {
        assert_eq!(
            roomy.tools().call(name, ()).await.unwrap().text().len(),
            3 << 20
        );
        let error = strict.tools().call(name, ()).await.unwrap_err();
        assert!(matches!(error, CallError::Limit(_)));
        assert!(error.to_string().contains("max_message_bytes"), "{error}");
        strict.tools().call("small", ()).await.unwrap();
    }
}

#[tokio::test]
async fn an_event_stream_in_any_valid_format_returns_its_progress_and_result() {
    let mock = Mock::on(ProtocolMode::Stateless, "tools/call", |recorded| {
        let token = &recorded.params()["_meta"]["progressToken"];
        let progress = json!({"progressToken": token, "progress": 0.5, "total": 2});
        let progress = notification("notifications/progress", progress);
        let result = recorded.result(text("世\u{2028}界"));
        sse(format!(
            ": hi\r\rdata:\r\n\r\ndata: noise\n\ndata: [{progress}]\r\rdata: {result}\r\r"
        ))
    })
    .await;
    let (sender, reports) = std::sync::mpsc::channel();
    let call = mock.client().await.tools().call("t", ());
    let call =
        call.on_progress(move |report| sender.send((report.progress, report.total)).unwrap());
    assert_eq!(call.await.unwrap().text(), "世\u{2028}界");
    assert_eq!(reports.try_iter().collect::<Vec<_>>(), [(0.5, Some(2.0))]);
}

fn input_request() -> Value {
    let fields = json!({"count": {"type": "integer", "default": 3}});
    let form = json!({"message": "?", "requestedSchema": {"type": "object", "properties": fields}});
    json!({"method": "elicitation/create", "params": form})
}

#[tokio::test]
async fn input_requests_are_handled_with_their_state_for_a_bounded_number_of_rounds() {
    let mock = Mock::on(ProtocolMode::Stateless, "tools/call", |recorded| {
        let (input_requests, state) = (json!({"q": input_request()}), format!("state {}", recorded.nth));
        recorded.ok(json!({"resultType": "input_required", "inputRequests": input_requests, "requestState": state}))
    })
    .await;
    let accept = |_| async { ElicitResult::new(ElicitAction::Accept) };
    let client = Client::builder()
        .on_elicit(accept)
        .max_input_rounds(2)
        .connect(&mock.url);
    let error = client
        .await
        .unwrap()
        .tools()
        .call("t", ())
        .await
        .unwrap_err();
    assert!(matches!(error, CallError::Limit(e) if e.setting() == "max_input_rounds"));
    let calls = mock.all("tools/call");
    assert_eq!(calls.len(), 3);
    assert_eq!(calls[2].params()["requestState"], "state 1");
    let answer = json!({"q": {"action": "accept", "content": {"count": 3}}});
    assert_eq!(calls[2].params()["inputResponses"], answer);

    let error = mock.client().await.tools().call("t", ()).await.unwrap_err();
    assert!(error.to_string().contains("on_elicit"), "{error}");
}

#[tokio::test]
async fn a_request_on_the_stream_is_handled_even_if_the_handler_panics() {
    let open = OpenStreams::default();
    let stream = open.clone();
    let mock = Mock::on(ProtocolMode::Sessions, "tools/call", move |_| {
        let mut request = input_request();
        (request["jsonrpc"], request["id"]) = ("2.0".into(), "q1".into());
        stream.start(event(&request))
    })
    .await;
    let client = Client::builder().on_elicit(|_| async { panic!("private") });
    let client = client.connect(&mock.url).await.unwrap();
    let call = tokio::spawn(client.tools().call("t", ()).into_future());
    let answer = mock.first("answer").await.body;
    assert_eq!(
        (&answer["id"], &answer["error"]["code"]),
        (&json!("q1"), &json!(-32603))
    );
    assert!(!answer.to_string().contains("private"));
    open.send(&mock.first("tools/call").await.result(text("went on")));
    assert_eq!(call.await.unwrap().unwrap().text(), "went on");
}

#[tokio::test]
async fn keep_alives_restart_the_timeout_but_not_a_deadline() {
    let mock = Mock::on(ProtocolMode::Stateless, "tools/call", |recorded| {
        let beats = futures::stream::iter(0..30).then(|_| async {
            tokio::time::sleep(Duration::from_millis(100)).await;
            ":\n".to_owned()
        });
        match recorded.params()["name"] == "silent" {
            true => sse_stream(futures::stream::pending()),
            false => sse_stream(
                beats.chain(futures::stream::iter([event(&recorded.result(text("ok")))])),
            ),
        }
    })
    .await;
    let limit = Duration::from_secs(2);
    let client = Client::builder()
        .timeout(limit)
        .connect(&mock.url)
        .await
        .unwrap();
    let (alive, bounded, silent) = tokio::join!(
        client.tools().call("t", ()).into_future(),
        client.tools().call("t", ()).timeout(limit).into_future(),
        client.tools().call("silent", ()).into_future(),
    );
    assert_eq!(alive.unwrap().text(), "ok");
    assert!(matches!(
        (bounded, silent),
        (Err(CallError::Timeout(_)), Err(CallError::Timeout(_)))
    ));
}
