//! The requests that a receiver accepts, from a sender that signs with an independent library.

use std::time::{SystemTime, UNIX_EPOCH};

use axum::http::HeaderMap;
use futures::TryStreamExt;
use mcp_events::{Received, Subscribe, WebhookReceiver};
use mcp_sdk::message::Payload;
use mcp_sdk::server::{Extension, MethodHandler};
use mcp_sdk::{Client, Server};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::test_server::{Excerpt, with_timeout};

fn create_signed_headers(secret: &str, subscription: &str, age: i64, body: &str) -> HeaderMap {
    let at = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap()
        .as_secs() as i64
        - age;
    let signature =
        standardwebhooks::Webhook::new(secret)
            .unwrap()
            .sign("msg_1", at, body.as_bytes());
    let headers = [
        ("webhook-id", "msg_1".to_owned()),
        ("webhook-timestamp", at.to_string()),
        (
            "webhook-signature",
            format!("v1a,AAAA v1,AAAA {}", signature.unwrap()),
        ),
        ("x-mcp-subscription-id", subscription.to_owned()),
    ];
    headers
        .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
        .into_iter()
        .collect()
}

#[tokio::test]
async fn only_a_fresh_body_with_the_signature_of_a_subscription_is_accepted() {
    let (requests, mut received_requests) = mpsc::unbounded_channel();
    let list = MethodHandler::request("events/list", async |_, _| {
        Ok(Payload::new().with("events", json!([{"name": "tick", "delivery": ["webhook"]}])))
    });
    let subscribe = MethodHandler::request("events/subscribe", move |_, params: Payload| {
        _ = requests.send(params.decode::<Value>().unwrap());
        async {
            Ok(Payload::new()
                .with("id", "sub_1")
                .with("refreshBefore", "2001-01-01T00:00:00Z"))
        }
    });
    let extension = Extension::new("io.modelcontextprotocol/events")
        .method(list)
        .method(subscribe);
    let client = Client::in_process(Server::new("other", "1").extension(extension))
        .await
        .unwrap();
    let receiver = WebhookReceiver::new("https://agent.example/hooks");
    let mut ticks = Subscribe::<Excerpt>::new(&client, "tick", json!({}))
        .webhook(&receiver)
        .await
        .unwrap();
    let secret = received_requests.recv().await.unwrap()["delivery"]["secret"].take();
    let (secret, wrong) = (
        secret.as_str().unwrap(),
        "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYX",
    );

    let challenge = r#"{"type":"verification","challenge":"a \"nonce\""}"#;
    let response = receiver
        .receive(
            &create_signed_headers(secret, "sub_1", 0, challenge),
            challenge.as_bytes(),
        )
        .await;
    assert_eq!(response.body(), r#"{"challenge":"a \"nonce\""}"#);
    let event = |text| {
        json!({"eventId": text, "timestamp": "2026-01-01T00:00:00Z", "data": {"text": text}, "cursor": text}).to_string()
    };
    let (forged, real) = (event("forged"), event("real"));
    for (headers, body, status) in [
        (
            create_signed_headers(wrong, "sub_1", 0, challenge),
            challenge,
            401,
        ),
        (
            create_signed_headers(secret, "sub_1", 0, &real),
            &*forged,
            401,
        ),
        (
            create_signed_headers(secret, "sub_1", 400, &forged),
            &forged,
            401,
        ),
        (
            create_signed_headers(secret, "sub_1", -400, &forged),
            &forged,
            401,
        ),
        (
            create_signed_headers(secret, "sub_2", 0, &forged),
            &forged,
            503,
        ),
        (HeaderMap::new(), &forged, 400),
        (create_signed_headers(secret, "sub_1", 0, "[]"), "[]", 400),
        (create_signed_headers(secret, "sub_1", 0, &real), &real, 200),
    ] {
        assert_eq!(
            receiver.receive(&headers, body.as_bytes()).await.status(),
            status,
            "{body}"
        );
    }
    let Some(Received::Event(event)) = with_timeout(ticks.try_next()).await.unwrap() else {
        panic!()
    };
    assert_eq!(
        (&*event.payload.text, ticks.cursor()),
        ("real", Some("real"))
    );
    // A grant that has already expired is refreshed immediately, from the latest cursor.
    while with_timeout(received_requests.recv()).await.unwrap()["cursor"] != "real" {}
}
