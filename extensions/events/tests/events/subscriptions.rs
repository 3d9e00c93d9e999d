//! The typed stream, by each delivery.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::TryStreamExt;
use mcp_events::{Delivery, Received, Subscribe, WebhookReceiver};
use mcp_sdk::message::{Message, Payload};
use mcp_sdk::server::{Extension, MethodHandler};
use mcp_sdk::{CallError, Client, Server};
use serde_json::{Value, json};

use crate::endpoint::Endpoint;
use crate::test_server::*;

pub(crate) const DELIVERIES: [Delivery; 3] = [Delivery::Poll, Delivery::Push, Delivery::Webhook];

pub(crate) async fn start_receiver() -> WebhookReceiver {
    let endpoint = Endpoint::bind().await;
    let receiver = WebhookReceiver::new(&endpoint.url);
    let hooks = receiver.clone();
    endpoint.serve(move |headers, body| {
        let hooks = hooks.clone();
        async move { hooks.receive(&headers, &body).await }
    });
    receiver
}

pub(crate) fn select_delivery<P>(
    delivery: Delivery,
    receiver: &WebhookReceiver,
    subscribe: Subscribe<P>,
) -> Subscribe<P> {
    match delivery {
        Delivery::Poll => subscribe.poll().min_poll_interval(Duration::ZERO),
        Delivery::Push => subscribe.push(),
        _ => subscribe.webhook(receiver),
    }
}

#[tokio::test]
async fn each_delivery_filters_drops_a_duplicate_and_resumes_from_its_cursor() {
    let test_server = TestServer::start(create_events().webhooks(create_webhooks())).await;
    let (client, receiver) = (test_server.connect_as("ada").await, start_receiver().await);
    for delivery in DELIVERIES {
        let subscribe =
            || select_delivery(delivery, &receiver, client.opened(Some(Priority::High)));
        let mut tickets = subscribe().await.unwrap();
        for (title, priority) in [
            ("a", Priority::High),
            ("a", Priority::High),
            ("x", Priority::Low),
            ("b", Priority::High),
        ] {
            test_server
                .events
                .emit(OpenedEvent, &create_ticket(title, priority))
                .id(title)
                .await
                .unwrap();
        }
        assert_eq!(
            [
                read_title(&mut tickets).await,
                read_title(&mut tickets).await
            ],
            ["a", "b"],
            "{delivery:?}"
        );
        let cursor = tickets.cursor().map(str::to_owned);
        test_server.emit_ticket("unread").await;
        drop(tickets);
        test_server.emit_ticket("meanwhile").await;
        let mut tickets = subscribe().cursor(cursor).await.unwrap();
        assert_eq!(
            [
                read_title(&mut tickets).await,
                read_title(&mut tickets).await
            ],
            ["unread", "meanwhile"],
            "{delivery:?}"
        );
        with_timeout(tickets.close()).await;
    }
}

#[tokio::test]
async fn each_delivery_reports_a_gap_and_its_termination() {
    let (receiver, expired) = (start_receiver().await, "1.1.1".to_owned());
    for delivery in DELIVERIES {
        let test_server = TestServer::start(create_events().webhooks(create_webhooks())).await;
        let subscribe = select_delivery(
            delivery,
            &receiver,
            test_server.connect_as("ada").await.opened(None),
        );
        let mut tickets = subscribe.cursor(expired.clone()).await.unwrap();
        assert_eq!(read_title(&mut tickets).await, "(gap)");
        test_server.emit_ticket("a").await;
        assert_eq!(read_title(&mut tickets).await, "a");
        test_server.events.remove("ticket.opened");
        let end = with_timeout(tickets.try_next()).await;
        assert!(
            matches!(&end, Err(CallError::Rpc(value)) if value.code == -32023),
            "{delivery:?}: {end:?}"
        );
        assert!(tickets.try_next().await.unwrap().is_none());
    }
}

#[tokio::test]
async fn a_function_can_make_a_payload_for_its_subscriber() {
    let test_server = TestServer::start(create_events()).await;
    let client = test_server.connect_as("ada").await;
    let mut excerpts = client.mentioned(7).await.unwrap();
    for title in ["for bob only", "for ada only"] {
        test_server
            .events
            .emit(MentionedEvent, &create_ticket(title, Priority::Low))
            .await
            .unwrap();
    }
    let Some(Received::Event(event)) = with_timeout(excerpts.try_next()).await.unwrap() else {
        panic!()
    };
    assert_eq!(event.payload.text, "for ada");
    let error = client.mentioned(7).poll().await.unwrap_err();
    assert!(error.to_string().contains("by poll"), "{error}");
}

#[tokio::test]
async fn a_reader_that_is_far_behind_misses_nothing() {
    let test_server = TestServer::start(create_events().webhooks(create_webhooks())).await;
    let (client, receiver) = (test_server.connect_as("ada").await, start_receiver().await);
    let mut all = Vec::new();
    for delivery in DELIVERIES {
        all.push(
            select_delivery(delivery, &receiver, client.opened(None))
                .await
                .unwrap(),
        );
    }
    let mut expected: Vec<String> = (0..300).map(|number| number.to_string()).collect();
    for title in &expected {
        test_server.emit_ticket(title).await;
    }
    expected.sort();
    for tickets in &mut all {
        let mut titles = Vec::new();
        while titles.len() < expected.len() {
            titles.push(read_title(tickets).await);
        }
        titles.sort();
        assert_eq!(titles, expected);
    }
}

#[tokio::test]
async fn a_client_is_notified_of_changes_to_the_list() {
    let test_server = TestServer::start(create_events()).await;
    let client = test_server.connect_as("ada").await;
    let mut changes = mcp_events::list_changes(&client).await.unwrap();
    assert!(test_server.events.remove("mentioned") && !test_server.events.remove("mentioned"));
    assert_eq!(with_timeout(changes.try_next()).await.unwrap(), Some(()));
    let listed = mcp_events::list(&client).await.unwrap();
    assert_eq!(
        listed.iter().map(|value| value.name()).collect::<Vec<_>>(),
        ["ticket.opened"]
    );
    assert!(listed[0].offers(Delivery::Push) && !listed[0].offers(Delivery::Webhook));
}

/// Another implementation: it keeps no promise of heartbeats, and lists an event that is not valid.
#[tokio::test(start_paused = true)]
async fn an_idle_stream_is_reopened_from_its_cursor() {
    let list = MethodHandler::request("events/list", async |_, params: Payload| {
        let bad = json!({"properties": {"a": {"type": "object", "x-mcp-header": "A"}}});
        Ok(match params.get::<String>("cursor") {
            None => Payload::new()
                .with(
                    "events",
                    json!([{"name": "bad", "delivery": ["push"], "inputSchema": bad}]),
                )
                .with("nextCursor", "2"),
            Some(_) => Payload::new().with(
                "events",
                json!([{"name": "tick", "delivery": ["carrier pigeon", "push"]}]),
            ),
        })
    });
    let cursors = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&cursors);
    let stream = MethodHandler::request("events/stream", move |cx, params: Payload| {
        seen.lock().unwrap().push(params.get::<String>("cursor"));
        let id = seen.lock().unwrap().len().to_string();
        async move {
            let event = |id: &str, data: Value| json!({"eventId": id, "timestamp": "2026-01-01T02:00:00+02:00", "data": data});
            for (method, params) in [
                ("active", json!({"heartbeatMs": 1000})),
                (
                    "error",
                    json!({"error": {"code": -32603, "message": "passing"}}),
                ),
                ("event", event("odd", json!({"text": 7}))),
                ("event", event(&id, json!({"text": id}))),
                ("heartbeat", json!({"cursor": format!("after {id}")})),
            ] {
                let message = Message::new(
                    format!("notifications/events/{method}"),
                    Payload::encode(&params).unwrap(),
                );
                cx.notify(message).await?;
            }
            std::future::pending().await
        }
    });
    let extension = Extension::new("io.modelcontextprotocol/events")
        .method(list)
        .method(stream.long_lived());
    let client = Client::in_process(Server::new("other", "1").extension(extension))
        .await
        .unwrap();
    assert_eq!(mcp_events::list(&client).await.unwrap().len(), 1);

    let mut ticks = Subscribe::<Excerpt>::new(&client, "tick", json!({}))
        .await
        .unwrap();
    assert!(matches!(ticks.try_next().await, Err(CallError::Decode(_))));
    for expected in ["1", "2"] {
        let Some(Received::Event(event)) = ticks.try_next().await.unwrap() else {
            panic!()
        };
        assert_eq!(event.payload.text, expected);
        assert_eq!(
            event.timestamp,
            std::time::UNIX_EPOCH + Duration::from_secs(1_767_225_600)
        );
    }
    assert_eq!(*cursors.lock().unwrap(), [None, Some("after 1".to_owned())]);
    client.connection().close().await;
    assert!(with_timeout(ticks.try_next()).await.is_err());
}
