//! Interrupted streams, lost sessions and unavailable servers.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::future::join_all;
use futures::{StreamExt, TryStreamExt};
use mcp_sdk::__private::typed::{self, Arguments, ToolSpec};
use mcp_sdk::client::{Call, CallError, Client, StreamCall};
use serde_json::{Value, json};
use test_support::with_timeout;

use crate::mock::{
    Mock, PLAIN, ProtocolMode, REPEATABLE, RecordedRequest, event, sse, status, text,
};

fn call(client: &Client, spec: &'static ToolSpec) -> Call<String> {
    typed::tool(client, spec, Arguments::new(), typed::text, |_| None)
}

fn numbers(client: &Client, spec: &'static ToolSpec) -> StreamCall<u64, Infallible> {
    typed::stream(client, spec, Arguments::new(), |_| None, |_| None)
}

#[tokio::test]
async fn a_stream_interrupted_at_any_byte_loses_and_repeats_no_item() {
    const COUNT: u64 = 200;
    let state = Mutex::new((fastrand::Rng::with_seed(4), Vec::<String>::new()));
    let mock = Mock::start(ProtocolMode::Sessions, move |recorded| {
        let (random, log) = &mut *state.lock().unwrap();
        let from = match recorded.method.as_str() {
            "tools/call" => {
                let messages = (0..COUNT)
                    .map(|n| recorded.item(n, n))
                    .chain([recorded.result_with_count(COUNT)]);
                *log = (1..)
                    .zip(messages)
                    .map(|(id, m)| format!("id: {id}\n{}", event(&m)))
                    .collect();
                return sse("id: 0\ndata:\n\n".into());
            }
            "GET" => recorded.header("last-event-id")?.parse::<usize>().unwrap(),
            _ => return None,
        };
        // Now and then the server replays from too early.
        let mut rest = log[from.saturating_sub(random.usize(..2))..].concat();
        rest.truncate(random.usize(..1500));
        sse(rest)
    })
    .await;
    let items = numbers(&mock.client().await, &PLAIN).await.unwrap();
    assert!(
        with_timeout(items.try_collect::<Vec<_>>())
            .await
            .unwrap()
            .into_iter()
            .eq(0..COUNT)
    );
    assert!(mock.all("GET").len() > 20);
    assert_eq!(mock.all("tools/call").len(), 1);
}

/// A server that disconnects each call after an event id, and responds to resumptions with
/// `script`.
async fn start_interrupting_server(
    prime: &'static str,
    script: impl Fn(&RecordedRequest, &RecordedRequest) -> Option<axum::response::Response>
    + Send
    + Sync
    + 'static,
) -> Mock {
    let call = Mutex::new(None);
    Mock::start(ProtocolMode::Sessions, move |recorded| {
        match recorded.method.as_str() {
            "tools/call" => {
                *call.lock().unwrap() = Some(recorded.clone());
                sse(prime.into())
            }
            "GET" => script(recorded, call.lock().unwrap().as_ref()?),
            _ => None,
        }
    })
    .await
}

#[tokio::test]
async fn a_resume_waits_as_told_and_survives_a_gateway() {
    let mock =
        start_interrupting_server("id: a\nretry: 100\ndata:\n\n", |get, call| match get.nth {
            0 => status(502, &[]),
            1 => status(503, &[("retry-after", "1")]),
            _ => sse(event(&call.result(text("late")))),
        })
        .await;
    let (client, start) = (mock.client().await, Instant::now());
    assert_eq!(call(&client, &PLAIN).await.unwrap(), "late");
    assert!(start.elapsed() >= Duration::from_millis(1200));
}

#[tokio::test]
async fn a_resume_that_is_rejected_fails_the_call_and_does_not_repeat_it() {
    for rejection in [410, 404, 405] {
        let mock = start_interrupting_server("id: a\n\n", move |get, _| {
            get.error(rejection, -32000, Value::Null)
        })
        .await;
        let error = with_timeout(call(&mock.client().await, &REPEATABLE))
            .await
            .unwrap_err();
        assert_eq!(
            matches!(error, CallError::Rpc(_)),
            rejection == 410,
            "{error:?}"
        );
        assert!(error.to_string().contains("refused"), "{error}");
        assert_eq!(
            (mock.all("tools/call").len(), mock.all("GET").len()),
            (1, 1)
        );
    }
}

#[tokio::test]
async fn a_server_that_stays_unavailable_is_an_error_within_thirty_seconds() {
    let mock = start_interrupting_server("id: a\n\n", |_, _| status(502, &[])).await;
    let (client, start) = (mock.client().await, Instant::now());
    let error = call(&client, &PLAIN).await.unwrap_err().to_string();
    assert!(error.contains("could not be resumed"), "{error}");
    assert!((10..30).contains(&start.elapsed().as_secs()));
    assert!(mock.all("GET").len() < 20);
}

#[tokio::test]
async fn a_broken_call_is_resent_only_if_that_is_safe() {
    for (mode, spec, calls) in [
        (ProtocolMode::Stateless, &REPEATABLE, 2),
        (ProtocolMode::Stateless, &PLAIN, 1),
        (ProtocolMode::Sessions, &REPEATABLE, 1),
    ] {
        let mock = Mock::on(mode, "tools/call", |s| {
            sse(":\n".into()).filter(|_| s.nth == 0)
        })
        .await;
        let result = with_timeout(call(&mock.client().await, spec)).await;
        assert_eq!(
            (mock.all("tools/call").len(), result.is_ok()),
            (calls, calls == 2)
        );
    }
    let mock = Mock::on(ProtocolMode::Stateless, "tools/call", |s| {
        sse(event(&s.item(0, 0)))
    })
    .await;
    let items: Vec<_> = numbers(&mock.client().await, &REPEATABLE)
        .await
        .unwrap()
        .collect()
        .await;
    assert!(matches!(items[..], [Ok(0), Err(CallError::Transport(_))]));
    assert_eq!(mock.all("tools/call").len(), 1);
}

#[tokio::test]
async fn an_untyped_call_is_repeated_as_the_tool_list_allows_and_only_a_few_times() {
    let mock = Mock::start(ProtocolMode::Stateless, |recorded| {
        match recorded.method.as_str() {
        "tools/call" => status(502, &[]),
        "tools/list" => recorded.ok(json!({"tools": [
            {"name": "t", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": true}},
        ]})),
        _ => None,
    }
    })
    .await;
    let client = mock.client().await;
    client.tools().call("t", ()).await.unwrap_err();
    assert_eq!(mock.all("tools/call").len(), 1);
    client.tools().list().await.unwrap();
    client.tools().call("t", ()).await.unwrap_err();
    assert_eq!(mock.all("tools/call").len(), 1 + 4);
}

#[tokio::test]
async fn a_call_that_provably_did_not_run_is_resent() {
    let reject = |code, delay| {
        status(
            code,
            &[("retry-after", delay), ("mcp-sdk-not-executed", "true")],
        )
    };
    let mock = Mock::on(
        ProtocolMode::Stateless,
        "tools/call",
        move |recorded| match recorded.nth {
            0 => reject(429, "0"),
            1 => reject(503, "Thu, 01 Jan 2015 00:00:00 GMT"),
            2 => None,
            _ => reject(503, "3600"),
        },
    )
    .await;
    let client = mock.client().await;
    assert_eq!(call(&client, &PLAIN).await.unwrap(), "done");
    let error = with_timeout(call(&client, &PLAIN)).await.unwrap_err();
    assert!(matches!(error, CallError::Transport(e) if e.status() == Some(503)));
}

#[tokio::test]
async fn a_third_party_503_is_retried_only_for_a_repeatable_tool() {
    for mode in [ProtocolMode::Stateless, ProtocolMode::Sessions] {
        for (spec, expected_calls) in [(&PLAIN, 1), (&REPEATABLE, 2)] {
            let mock = Mock::on(mode, "tools/call", |recorded| {
                status(503, &[("retry-after", "0")]).filter(|_| recorded.nth == 0)
            })
            .await;
            let result = call(&mock.client().await, spec).await;
            assert_eq!(mock.all("tools/call").len(), expected_calls, "{mode:?}");
            assert_eq!(
                result.is_err_and(|error| error.is_transient()),
                !spec.repeatable
            );
        }
    }
}

#[tokio::test]
async fn a_third_party_503_repeats_no_custom_request_or_notification() {
    let mock = Mock::on(ProtocolMode::Stateless, "acme/pay", |_| {
        status(503, &[("retry-after", "0")])
    })
    .await;
    let client = mock.client().await;
    client
        .connection()
        .request::<Value>("acme/pay", ())
        .await
        .unwrap_err();
    client
        .connection()
        .notify("acme/pay", ())
        .await
        .unwrap_err();
    assert_eq!(mock.all("acme/pay").len(), 2);
}

#[tokio::test]
async fn concurrent_calls_share_one_new_session() {
    let expired = Arc::new(Mutex::new(vec!["s0"]));
    let expired_sessions = expired.clone();
    let mock = Mock::on(ProtocolMode::Sessions, "tools/call", move |recorded| {
        let is_expired = expired_sessions
            .lock()
            .unwrap()
            .contains(&recorded.header("mcp-session-id")?);
        recorded
            .error(404, -32001, Value::Null)
            .filter(|_| is_expired)
    })
    .await;
    let client = mock.client().await;
    let results = join_all((0..20).map(|_| call(&client, &PLAIN).into_future())).await;
    assert!(results.iter().all(Result::is_ok), "{results:?}");
    assert_eq!(
        (
            mock.all("server/discover").len(),
            mock.all("initialize").len()
        ),
        (1, 2)
    );
    assert_eq!(mock.all("initialize")[1].header("mcp-session-id"), None);

    expired.lock().unwrap().extend(["s1", "s2", "s3"]);
    let error = call(&client, &PLAIN).read_only().await.unwrap_err();
    assert!(matches!(error, CallError::Transport(e) if e.status() == Some(404)));
    assert_eq!(mock.all("initialize").len(), 3);
}

#[tokio::test]
async fn a_server_rolled_back_to_an_older_revision_is_followed() {
    let mock = Mock::start(ProtocolMode::Stateless, |recorded| {
        let first = recorded.method == "server/discover" && recorded.nth == 0;
        let stateless = recorded.header("mcp-protocol-version") == Some("2026-07-28");
        recorded
            .error(400, -32022, json!({"supported": ["2025-06-18"]}))
            .filter(|_| stateless && !first)
    })
    .await;
    let client = mock.client().await;
    assert_eq!(call(&client, &PLAIN).await.unwrap(), "done");
    assert_eq!(
        client.connection().protocol_version().as_str(),
        "2025-06-18"
    );
}
