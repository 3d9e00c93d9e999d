//! Calls that the server runs as tasks.

use mcp_sdk::__private::typed::{self, Arguments};
use mcp_sdk::client::{Call, CallError, Client};
use mcp_sdk::types::{Root, TaskStatus};
use serde_json::{Value, json};
use test_support::with_timeout;

use crate::mock::{
    Mock, OpenStreams, PLAIN, ProtocolMode, advance_clock, build_handshake_result,
    pending_response, status,
};

fn task(status: &str, mut rest: Value) -> Value {
    let time = "2026-01-01T00:00:00Z";
    for (key, value) in [
        ("taskId", "k1"),
        ("status", status),
        ("createdAt", time),
        ("lastUpdatedAt", time),
    ] {
        rest[key] = value.into();
    }
    (rest["ttlMs"], rest["pollIntervalMs"]) = (Value::Null, 10.into());
    rest
}

/// A server whose task returns each of `polls` in turn, and then repeats the last. Null is an
/// outage.
async fn start_task_server(polls: Vec<Value>) -> Mock {
    Mock::start(ProtocolMode::Stateless, move |recorded| {
        match recorded.method.as_str() {
            "tools/call" => recorded.ok(task("working", json!({"resultType": "task"}))),
            "tasks/get" => match &polls[recorded.nth.min(polls.len() - 1)] {
                Value::Null => status(502, &[]),
                poll => recorded.ok(poll.clone()),
            },
            _ => None,
        }
    })
    .await
}

fn slow(client: &Client) -> Call<u32> {
    typed::tool(client, &PLAIN, Arguments::new(), typed::structured, |_| {
        None
    })
}

fn completed() -> Value {
    task(
        "completed",
        json!({"result": {"content": [], "structuredContent": 42}}),
    )
}

#[tokio::test]
async fn a_call_awaits_its_task_through_input_requests_and_outages() {
    let asking = task(
        "input_required",
        json!({"inputRequests": {"r": {"method": "roots/list"}}}),
    );
    let outage = vec![Value::Null; 4];
    let mock =
        start_task_server([vec![asking.clone(), asking], outage, vec![completed()]].concat()).await;
    let client = Client::builder().on_roots(|| async { vec![Root::new("file:///a")] });
    assert_eq!(
        slow(&client.connect(&mock.url).await.unwrap())
            .await
            .unwrap(),
        42
    );
    let updates = mock.all("tasks/update");
    assert_eq!(updates.len(), 1);
    assert_eq!(updates[0].header("mcp-name"), Some("k1"));
    assert_eq!(
        updates[0].params()["inputResponses"]["r"]["roots"][0]["uri"],
        "file:///a"
    );
    assert!(mock.all("tasks/cancel").is_empty());
}

#[tokio::test]
async fn another_client_attaches_to_a_task_by_its_id() {
    let mock = start_task_server(vec![completed()]).await;
    let id = slow(&mock.client().await)
        .start()
        .await
        .unwrap()
        .id()
        .unwrap()
        .to_owned();
    let other = mock.client().await;
    assert_eq!(slow(&other).resume(&id).await.unwrap(), 42);
    assert_eq!(
        other.tasks().attach(&id).await.unwrap().structured_content,
        Some(json!(42))
    );
    assert_eq!(
        other.tasks().get(&id).await.unwrap().status,
        TaskStatus::Completed
    );
    assert_eq!(
        (mock.all("tools/call").len(), mock.all("tasks/cancel").len()),
        (1, 0)
    );
}

#[tokio::test]
async fn a_handle_holds_the_result_if_the_server_made_no_task() {
    let mock = Mock::start(ProtocolMode::Stateless, |_| None).await;
    let client = Client::builder()
        .tasks(false)
        .connect(&mock.url)
        .await
        .unwrap();
    let handle = client.tools().call("t", ()).start().await.unwrap();
    assert_eq!(handle.id(), None);
    assert_eq!(handle.await.unwrap().text(), "done");
    let meta = mock.first("tools/call").await.params()["_meta"].clone();
    assert_eq!(
        meta["io.modelcontextprotocol/clientCapabilities"],
        json!({})
    );
}

#[tokio::test]
async fn dropping_a_call_cancels_its_task() {
    let mock = start_task_server(vec![task("working", json!({}))]).await;
    let call = tokio::spawn(slow(&mock.client().await).into_future());
    mock.first("tasks/get").await;
    call.abort();
    assert_eq!(mock.first("tasks/cancel").await.params()["taskId"], "k1");
}

#[tokio::test]
async fn each_way_that_a_task_fails_is_its_own_error() {
    let ending =
        async |poll| with_timeout(slow(&start_task_server(vec![poll]).await.client().await)).await;
    let failed = task(
        "failed",
        json!({"error": {"code": -32603, "message": "died"}}),
    );
    assert!(matches!(ending(failed).await, Err(CallError::Rpc(e)) if e.message == "died"));
    assert!(matches!(
        ending(task("cancelled", json!({}))).await,
        Err(CallError::Cancelled)
    ));
    let refused = task(
        "completed",
        json!({"result": {"content": [], "isError": true}}),
    );
    assert!(matches!(ending(refused).await, Err(CallError::Failed(_))));
}

#[tokio::test]
async fn closing_cancels_the_task_of_a_call_that_is_dropped_or_still_waits() {
    for is_dropped in [true, false] {
        let mock = start_task_server(vec![task("working", json!({}))]).await;
        let client = mock.client().await;
        let mut call = Some(slow(&client).into_future());
        tokio::select! {
            result = call.as_mut().unwrap() => panic!("{result:?}"),
            _ = mock.first("tasks/get") => {}
        }
        call.take_if(|_| is_dropped);
        client.connection().close().await;
        assert_eq!(mock.all("tasks/cancel").len(), 1);
    }
}

#[tokio::test]
async fn a_call_that_is_dropped_before_its_id_comes_cancels_its_task() {
    let open = OpenStreams::default();
    let stream = open.clone();
    let mock = Mock::start(ProtocolMode::Stateless, move |recorded| {
        match recorded.method.as_str() {
            "server/discover" => {
                let mut result = build_handshake_result(&json!("2026-07-28"));
                result["capabilities"]["extensions"] = json!({"io.modelcontextprotocol/tasks": {}});
                recorded.ok(result)
            }
            "tools/call" => stream.start(":\n".into()),
            _ => None,
        }
    })
    .await;
    let client = mock.client().await;
    let sent = tokio::select! {
        result = slow(&client).start() => panic!("{result:?}"),
        sent = mock.first("tools/call") => sent,
    };
    open.send(&sent.result(task("working", json!({"resultType": "task"}))));
    client.connection().close().await;
    assert_eq!(mock.all("tasks/cancel")[0].params()["taskId"], "k1");

    // A call that becomes no task is cancelled by the disconnect.
    let client = mock.client().await;
    tokio::select! {
        result = slow(&client).start() => panic!("{result:?}"),
        _ = mock.nth("tools/call", 1) => {}
    }
    open.wait_for_disconnect().await;
}

#[tokio::test]
async fn the_wait_for_a_task_survives_a_frozen_store_and_a_frozen_replica() {
    let mock = Mock::on(
        ProtocolMode::Stateless,
        "tasks/get",
        |recorded| match recorded.nth {
            0..4 => status(503, &[("retry-after", "0")]),
            4 => pending_response(),
            _ => recorded.ok(completed()),
        },
    )
    .await;
    let waiting = tokio::spawn(slow(&mock.client().await).resume("k1").into_future());
    for (poll, seconds) in [6, 6, 6, 0, 20].into_iter().enumerate() {
        mock.nth("tasks/get", poll).await;
        advance_clock(seconds).await;
    }
    assert_eq!(with_timeout(waiting).await.unwrap().unwrap(), 42);
}
