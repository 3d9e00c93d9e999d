//! Listing, poll and push, as they are on the wire.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use mcp_events::{EventType, Events, mcp_event};
use mcp_sdk::message::Payload;
use mcp_sdk::server::Limits;
use mcp_sdk::types::{ProtocolVersion, RpcError};
use mcp_sdk::{CallError, Client, Server};
use serde_json::{Value, json};

use crate::test_server::*;

fn list_titles(polled: &Value) -> Vec<&str> {
    let events = polled["events"].as_array().unwrap();
    events
        .iter()
        .map(|value| value["data"]["title"].as_str().unwrap())
        .collect()
}

async fn poll_events(client: &Client, cursor: &Value, overrides: Value) -> Value {
    let mut params = json!({"name": "ticket.opened", "cursor": cursor});
    params
        .as_object_mut()
        .unwrap()
        .extend(overrides.as_object().unwrap().clone());
    call_method(client, "events/poll", params).await.unwrap()
}

async fn get_current_cursor(client: &Client) -> Value {
    poll_events(client, &Value::Null, json!({})).await["cursor"].take()
}

#[tokio::test]
async fn the_list_describes_each_event_and_offers_webhooks_only_to_a_principal() {
    let test_server = TestServer::start(create_events().webhooks(create_webhooks())).await;
    let client = test_server.connect_as("ada").await;
    let settings = client
        .connection()
        .extension("io.modelcontextprotocol/events");
    assert_eq!(settings.unwrap().as_str(), r#"{"listChanged":true}"#);
    let list = call_method(&client, "events/list", json!({}))
        .await
        .unwrap();
    assert_eq!(list["resultType"], "complete");
    let [mentioned, opened] = &list["events"].as_array().unwrap()[..] else {
        panic!("{list}")
    };
    assert_eq!(
        opened["description"],
        "A ticket was opened.\n\nIt is not assigned yet."
    );
    assert_eq!(
        (&opened["title"], mentioned.get("title")),
        (&json!("Ticket opened"), None)
    );
    let listed = mcp_events::list(&client).await.unwrap();
    assert_eq!(
        (listed[0].title(), listed[1].title()),
        (None, Some("Ticket opened"))
    );
    assert_eq!(opened["delivery"], json!(["poll", "push", "webhook"]));
    let priority = &opened["inputSchema"]["properties"]["priority"];
    assert_eq!(priority["enum"], json!(["low", "high"]));
    assert_eq!(priority["description"], "Only tickets of this priority.");
    assert_eq!(
        opened["payloadSchema"]["required"],
        json!(["title", "priority"])
    );
    assert_eq!(
        (&mentioned["name"], &mentioned["delivery"]),
        (&json!("mentioned"), &json!(["push"]))
    );
    assert_eq!(
        mentioned["inputSchema"]["properties"]["maxLength"]["default"],
        5
    );
    assert_eq!(mentioned["payloadSchema"]["required"], json!(["text"]));

    let open = Server::new("desk", "1").extension(create_events().webhooks(create_webhooks()));
    let anonymous = Client::in_process(open).await.unwrap();
    let list = call_method(&anonymous, "events/list", json!({}))
        .await
        .unwrap();
    assert_eq!(list["events"][1]["delivery"], json!(["poll", "push"]));
    for method in ["events/subscribe", "events/unsubscribe"] {
        let error = call_method(&anonymous, method, json!({"name": "ticket.opened"})).await;
        assert_eq!(error.unwrap_err().code, -32024);
    }
}

#[tokio::test]
async fn an_older_revision_has_no_events() {
    let server = Server::new("desk", "1").extension(create_events());
    let builder = Client::builder().protocol_version(ProtocolVersion::V2025_11_25);
    let client = builder.in_process(server).await.unwrap();
    assert!(mcp_events::list(&client).await.unwrap().is_empty());
    let error = call_method(&client, "events/list", json!({}))
        .await
        .unwrap_err();
    assert_eq!(error.code, RpcError::METHOD_NOT_FOUND);
    let error = client.opened(None).await.unwrap_err().to_string();
    assert!(
        error.contains("does not offer") && error.contains("2025-11-25"),
        "{error}"
    );
}

#[tokio::test]
async fn a_poll_starts_from_now_and_pages_through_what_matches() {
    let test_server = TestServer::start(create_events()).await;
    let client = test_server.connect_as("ada").await;
    test_server.emit_ticket("before").await;
    let first = poll_events(&client, &Value::Null, json!({})).await;
    assert!(list_titles(&first).is_empty());
    assert_eq!(
        (&first["truncated"], &first["hasMore"], &first["nextPollMs"]),
        (&json!(false), &json!(false), &json!(10))
    );

    let then = UNIX_EPOCH + Duration::from_secs(86_400);
    let upstream = test_server
        .events
        .emit(OpenedEvent, &create_ticket("a", Priority::High));
    upstream.id("upstream-1").timestamp(then).await.unwrap();
    for title in ["b", "c"] {
        test_server.emit_ticket(title).await;
        for _ in 0..100 {
            test_server
                .events
                .emit(OpenedEvent, &create_ticket("low", Priority::Low))
                .await
                .unwrap();
        }
    }
    let high = json!({"arguments": {"priority": "high"}, "maxEvents": 2});
    let page = poll_events(&client, &first["cursor"], high.clone()).await;
    let expected = json!({
        "eventId": "upstream-1", "name": "ticket.opened", "timestamp": "1970-01-02T00:00:00Z",
        "data": {"title": "a", "priority": "high"},
    });
    assert_eq!(
        (&page["events"][0], &page["hasMore"]),
        (&expected, &json!(true))
    );
    assert_eq!(list_titles(&page), ["a", "b"]);
    let page = poll_events(&client, &page["cursor"], high).await;
    assert_eq!(
        (list_titles(&page), &page["hasMore"]),
        (vec!["c"], &json!(false))
    );
    assert_eq!(page["cursor"], get_current_cursor(&client).await);
}

#[tokio::test]
async fn skipped_events_are_truncated_and_never_an_error() {
    let test_server = TestServer::start(create_events().history_bytes(1000)).await;
    let client = test_server.connect_as("ada").await;
    let start = get_current_cursor(&client).await;
    let old = test_server
        .events
        .emit(OpenedEvent, &create_ticket("old", Priority::High));
    old.timestamp(SystemTime::now() - Duration::from_secs(7200))
        .await
        .unwrap();
    test_server.emit_ticket("new").await;
    let recent = poll_events(&client, &start, json!({"maxAgeMs": 3_600_000})).await;
    assert_eq!(
        (list_titles(&recent), &recent["truncated"]),
        (vec!["new"], &json!(true))
    );
    let all = poll_events(&client, &start, json!({"maxAgeMs": u64::MAX})).await;
    assert_eq!(
        (list_titles(&all), &all["truncated"]),
        (vec!["old", "new"], &json!(false))
    );

    for number in 0..20 {
        test_server.emit_ticket(&number.to_string()).await;
    }
    let rest = poll_events(&client, &start, json!({})).await;
    assert_eq!(
        (list_titles(&rest).pop(), &rest["truncated"]),
        (Some("19"), &json!(true))
    );
    assert!(!list_titles(&rest).contains(&"0"));
    assert_eq!(
        poll_events(&client, &rest["cursor"], json!({})).await["truncated"],
        false
    );
    for foreign in [
        "",
        "nonsense",
        "1.ffffffffffffffff.0",
        "1.7fffffffffffffff.1",
    ] {
        let fresh = poll_events(&client, &json!(foreign), json!({})).await;
        assert_eq!(
            (&fresh["truncated"], &fresh["cursor"]),
            (&json!(true), &rest["cursor"])
        );
    }

    let restarted = TestServer::start(create_events()).await;
    let client = restarted.connect_as("ada").await;
    assert_eq!(
        poll_events(&client, &rest["cursor"], json!({})).await["truncated"],
        true
    );
}

#[tokio::test]
async fn history_that_has_expired_is_truncated() {
    let test_server = TestServer::start(create_events().history_time(Duration::from_secs(1))).await;
    let client = test_server.connect_as("ada").await;
    let start = get_current_cursor(&client).await;
    test_server.emit_ticket("old").await;
    tokio::time::sleep(Duration::from_millis(1100)).await;
    let page = poll_events(&client, &start, json!({})).await;
    assert_eq!(
        (list_titles(&page), &page["truncated"]),
        (vec![], &json!(true))
    );
}

#[tokio::test]
async fn a_request_that_cannot_be_served_gets_the_code_for_its_cause() {
    let test_server = TestServer::start(create_events()).await;
    let (ada, bob) = (
        test_server.connect_as("ada").await,
        test_server.connect_as("bob").await,
    );
    let long = "x".repeat(20_000);
    for (client, method, params, code, cause) in [
        (
            &ada,
            "events/poll",
            json!({"name": "nothing"}),
            -32023,
            r#""kind":"event""#,
        ),
        (&ada, "events/poll", json!({}), -32602, "name"),
        (
            &ada,
            "events/poll",
            json!({"name": "ticket.opened", "maxEvents": -1}),
            -32602,
            "-1",
        ),
        (
            &ada,
            "events/poll",
            json!({"name": "ticket.opened", "arguments": {"priority": "mid"}}),
            -32602,
            "priority",
        ),
        (
            &ada,
            "events/poll",
            json!({"name": "ticket.opened", "arguments": {"a": long}}),
            -32602,
            "limited",
        ),
        (
            &ada,
            "events/poll",
            json!({"name": "mentioned"}),
            -32026,
            r#""value":"poll""#,
        ),
        (
            &ada,
            "events/subscribe",
            json!({"name": "ticket.opened"}),
            -32026,
            r#""value":"webhook""#,
        ),
        (
            &ada,
            "events/stream",
            json!({"name": "mentioned", "arguments": {"maxLength": 81}}),
            -32602,
            "80",
        ),
        (
            &bob,
            "events/stream",
            json!({"name": "mentioned"}),
            -32024,
            "tickets",
        ),
        (
            &ada,
            "events/list",
            json!({"cursor": "x"}),
            -32602,
            "cursor",
        ),
    ] {
        let error = call_method(client, method, params).await.unwrap_err();
        assert_eq!(error.code, code, "{error:?}");
        assert!(json!(error).to_string().contains(cause), "{error:?}");
    }
}

#[tokio::test]
async fn the_name_and_marked_arguments_must_be_mirrored_in_headers() {
    let test_server = TestServer::start(create_events()).await;
    let client = test_server.connect_as("ada").await;
    let params = json!({"name": "ticket.opened", "arguments": {"priority": "high"}});
    let request = mcp_sdk::message::Message::new("events/poll", Payload::encode(&params).unwrap());
    let raw = || client.connection().raw(&request);
    for (call, header) in [
        (raw(), "mcp-name"),
        (raw().subject("ticket.opened"), "mcp-param-priority"),
    ] {
        let error = read_message(&mut call.send()).await.unwrap_err();
        assert_eq!(error.code, RpcError::HEADER_MISMATCH);
        assert!(error.message.contains(header), "{error:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_confirms_then_delivers_and_its_heartbeat_carries_the_cursor() {
    let events = create_events();
    let handle = events.handle();
    let server = Server::new("desk", "1").limits(Limits::default().concurrent_calls(1));
    let client = Client::in_process(server.extension(events)).await.unwrap();
    let params =
        json!({"name": "ticket.opened", "arguments": {"priority": "high"}, "heartbeatMs": 1});
    let mut stream = send_raw(&client, "events/stream", &params);
    let (method, active) = read_message(&mut stream).await.unwrap();
    assert_eq!(
        (&*method, &active["truncated"], &active["heartbeatMs"]),
        ("active", &json!(false), &json!(1000))
    );
    assert!(!active["_meta"]["io.modelcontextprotocol/subscriptionId"].is_null());

    handle
        .emit(OpenedEvent, &create_ticket("a", Priority::High))
        .await
        .unwrap();
    let (method, event) = read_message(&mut stream).await.unwrap();
    assert_eq!(
        (&*method, &event["data"]["title"], &event["_meta"]),
        ("event", &json!("a"), &active["_meta"])
    );
    // The stream takes no call slot, so the only one is free for this.
    assert_eq!(event["cursor"], get_current_cursor(&client).await);

    handle
        .emit(OpenedEvent, &create_ticket("b", Priority::Low))
        .await
        .unwrap();
    let (method, heartbeat) = read_message(&mut stream).await.unwrap();
    assert_eq!(
        (&*method, &heartbeat["cursor"]),
        ("heartbeat", &get_current_cursor(&client).await)
    );
    assert_ne!(heartbeat["cursor"], event["cursor"]);

    handle
        .emit(OpenedEvent, &create_ticket("panic", Priority::High))
        .await
        .unwrap();
    let (method, gap) = read_message(&mut stream).await.unwrap();
    assert_eq!((&*method, &gap["truncated"]), ("active", &json!(true)));
}

#[tokio::test]
async fn a_stream_delays_no_shutdown_and_ends_with_a_result() {
    let test_server = TestServer::start(create_events()).await;
    let mut stream = send_raw(
        &test_server.connect_as("ada").await,
        "events/stream",
        &json!({"name": "ticket.opened"}),
    );
    let (_, active) = read_message(&mut stream).await.unwrap();
    test_server.stop().await;
    let (method, result) = read_message(&mut stream).await.unwrap();
    let id = "io.modelcontextprotocol/subscriptionId";
    assert_eq!(
        (&*method, &result["_meta"][id]),
        ("result", &active["_meta"][id])
    );
}

#[tokio::test]
async fn a_guard_rejects_pauses_and_terminates_a_subscription() {
    let verdict = Arc::new(AtomicU8::new(0));
    let current = Arc::clone(&verdict);
    let guarded = EventType::guarded(OpenedEvent, move |who, arguments: OpenedArguments| {
        let is_allowed =
            who.is_some_and(|value| value.subject() == "ada") && arguments.priority.is_none();
        std::future::ready(match current.load(SeqCst) {
            0 => Ok(is_allowed),
            1 => Err(RpcError::internal("the directory is down")),
            _ => Ok(false),
        })
    });
    let test_server = TestServer::start(
        Events::new()
            .event(guarded)
            .recheck_interval(Duration::ZERO),
    )
    .await;
    let (ada, params) = (
        test_server.connect_as("ada").await,
        json!({"name": "ticket.opened"}),
    );
    let failed_post = call_method(
        &test_server.connect_as("bob").await,
        "events/stream",
        params.clone(),
    )
    .await;
    assert_eq!(failed_post.unwrap_err().code, -32024);
    assert!(
        matches!(ada.opened(Some(Priority::Low)).await, Err(CallError::Rpc(value)) if value.code == -32024)
    );

    let mut stream = send_raw(&ada, "events/stream", &params);
    assert_eq!(read_message(&mut stream).await.unwrap().0, "active");
    verdict.store(1, SeqCst);
    let (method, failure) = read_message(&mut stream).await.unwrap();
    assert_eq!(
        (&*method, &failure["error"]["message"]),
        ("error", &json!("the directory is down"))
    );
    test_server.emit_ticket("secret").await;
    verdict.store(2, SeqCst);
    let (method, end) = loop {
        match read_message(&mut stream).await.unwrap() {
            (method, _) if method == "error" => {}
            other => break other,
        }
    };
    assert_eq!(
        (&*method, &end["error"]["code"]),
        ("terminated", &json!(-32024))
    );
    assert_eq!(read_message(&mut stream).await.unwrap().0, "result");
    assert_eq!(
        call_method(&ada, "events/poll", params)
            .await
            .unwrap_err()
            .code,
        -32024
    );
}

#[mcp_event(name = "ticket.opened")]
fn with_more_arguments(_: &Ticket, priority: Option<Priority>, _team: Option<String>) -> bool {
    priority.is_none()
}

#[mcp_event(name = "ticket.opened")]
fn with_a_required_argument(_: &Ticket, team: String) -> bool {
    team.is_empty()
}

#[mcp_event(name = "ticket.opened")]
fn with_another_payload(_: &Ticket) -> Option<Excerpt> {
    None
}

#[tokio::test]
async fn only_a_breaking_change_or_a_removal_terminates_a_stream() {
    let changed = |schema| json!({"feature": schema, "reason": "schema_changed"});
    for (change, expected) in [
        (
            Some(EventType::from(WithARequiredArgumentEvent)),
            changed("inputSchema"),
        ),
        (
            Some(WithAnotherPayloadEvent.into()),
            changed("payloadSchema"),
        ),
        (None, json!({"kind": "event"})),
    ] {
        let test_server = TestServer::start(create_events()).await;
        let mut stream = send_raw(
            &test_server.connect_as("ada").await,
            "events/stream",
            &json!({"name": "ticket.opened"}),
        );
        read_message(&mut stream).await.unwrap();
        test_server.events.add(WithMoreArgumentsEvent).unwrap();
        test_server.emit_ticket("still here").await;
        assert_eq!(read_message(&mut stream).await.unwrap().0, "event");
        match change {
            Some(event) => test_server.events.add(event).unwrap(),
            None => assert!(test_server.events.remove("ticket.opened")),
        }
        let (method, end) = read_message(&mut stream).await.unwrap();
        assert_eq!((&*method, &end["error"]["data"]), ("terminated", &expected));
    }
}

#[mcp_event]
fn counted(_: &u32) -> bool {
    true
}

#[tokio::test]
async fn a_configuration_or_emit_error_names_its_cause() {
    for (events, cause) in [
        (
            create_events().event(OpenedEvent),
            "`ticket.opened` is added twice",
        ),
        (
            create_events().event(CountedEvent),
            "`counted` is not valid: its payload must be a JSON object",
        ),
        (
            create_events().webhooks(create_webhooks().root_certificates("text")),
            "no certificate",
        ),
    ] {
        let error = Server::new("desk", "1")
            .extension(events)
            .start()
            .unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
    let handle = create_events().handle();
    for (emit, cause) in [
        (
            handle.emit(OpenedEvent, &create_ticket("a", Priority::Low)),
            "has not started",
        ),
        (handle.emit(CountedEvent, &1), "Events::event"),
        (
            handle.emit(
                OpenedEvent,
                &create_ticket(&"a".repeat(1 << 18), Priority::Low),
            ),
            "limit",
        ),
    ] {
        let error = emit.await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
