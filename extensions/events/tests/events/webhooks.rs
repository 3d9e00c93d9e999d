//! The requests that a server posts to a webhook endpoint.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use axum::body::Bytes;
use axum::http::{HeaderMap, Response};
use mcp_events::Webhooks;
use mcp_sdk::Client;
use mcp_sdk::store::MemoryStore;
use mcp_sdk::types::RpcError;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::endpoint::{self, Endpoint};
use crate::test_server::*;

pub(crate) const SECRET: &str = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYX";
const OTHER_SECRET: &str = "whsec_FxYVFBMSERAPDg0MCwoJCAcGBQQDAgEA";

pub(crate) struct Post {
    headers: HeaderMap,
    bytes: Bytes,
    pub(crate) body: Value,
}

impl Post {
    fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }

    pub(crate) fn is_signed_with(&self, secret: &str) -> bool {
        let verifier = standardwebhooks::Webhook::new(secret).unwrap();
        verifier.verify(&self.bytes, &self.headers).is_ok()
    }
}

pub(crate) struct RecordingEndpoint {
    pub(crate) url: String,
    posts: mpsc::UnboundedReceiver<Post>,
}

impl RecordingEndpoint {
    /// Echoes challenges, and responds to each body with the status that `status` returns.
    pub(crate) async fn start(
        status: impl Fn(&Value) -> u16 + Clone + Send + Sync + 'static,
    ) -> Self {
        let (endpoint, (sender, posts)) = (Endpoint::bind().await, mpsc::unbounded_channel());
        let url = endpoint.url.clone();
        endpoint.serve(move |headers, bytes| {
            let body: Value = serde_json::from_slice(&bytes).unwrap();
            let response = Response::builder()
                .status(status(&body))
                .header("location", "/hooks");
            let response = response.body(json!({"challenge": body["challenge"]}).to_string());
            _ = sender.send(Post {
                headers,
                bytes,
                body,
            });
            std::future::ready(response.unwrap())
        });
        Self { url, posts }
    }

    pub(crate) async fn next_post(&mut self) -> Post {
        with_timeout(self.posts.recv()).await.unwrap()
    }

    pub(crate) async fn wait_for_ticket(&mut self, title: &str) -> Post {
        loop {
            let post = self.next_post().await;
            if post.body["data"]["title"] == title {
                return post;
            }
        }
    }

    pub(crate) fn build_params(&self, overrides: Value) -> Value {
        let mut params = json!({"name": "ticket.opened", "delivery": {"mode": "webhook", "url": self.url, "secret": SECRET}});
        params
            .as_object_mut()
            .unwrap()
            .extend(overrides.as_object().unwrap().clone());
        params
    }

    pub(crate) async fn subscribe(
        &self,
        client: &Client,
        overrides: Value,
    ) -> Result<Value, RpcError> {
        call_method(client, "events/subscribe", self.build_params(overrides)).await
    }
}

async fn start_server(webhooks: Webhooks) -> (TestServer, Client) {
    let test_server = TestServer::start(create_events().webhooks(webhooks)).await;
    let client = test_server.connect_as("ada").await;
    (test_server, client)
}

async fn list_replayed_titles(client: &Client, cursor: &Value) -> Vec<Value> {
    let polled = call_method(
        client,
        "events/poll",
        json!({"name": "ticket.opened", "cursor": cursor}),
    )
    .await
    .unwrap();
    let events = polled["events"].as_array().unwrap();
    events
        .iter()
        .map(|value| value["data"]["title"].clone())
        .collect()
}

#[tokio::test]
async fn an_endpoint_is_verified_once_for_each_principal_and_then_gets_signed_events() {
    let ((test_server, ada), mut recorder) = (
        start_server(create_webhooks()).await,
        RecordingEndpoint::start(|_| 200).await,
    );
    let granted = recorder
        .subscribe(&ada, json!({"ttlMs": null}))
        .await
        .unwrap();
    assert!(granted["refreshBefore"].is_string() && granted["deliveryStatus"].is_null());
    let challenge = recorder.next_post().await;
    assert_eq!(challenge.body["type"], "verification");
    assert!(
        challenge.is_signed_with(SECRET)
            && challenge
                .header("webhook-id")
                .starts_with("msg_verification_")
    );

    let low = recorder
        .subscribe(&ada, json!({"arguments": {"priority": "low"}}))
        .await
        .unwrap();
    assert_ne!(low["id"], granted["id"]);
    test_server
        .events
        .emit(OpenedEvent, &create_ticket("a\r\nb", Priority::High))
        .id("up stream")
        .await
        .unwrap();
    let post = recorder.next_post().await;
    assert_eq!(
        (&post.body["eventId"], &post.body["data"]["title"]),
        (&json!("up stream"), &json!("a\r\nb"))
    );
    assert!(post.is_signed_with(SECRET) && !post.is_signed_with(OTHER_SECRET));
    assert_eq!(
        (
            post.header("x-mcp-subscription-id"),
            post.header("content-type")
        ),
        (granted["id"].as_str().unwrap(), "application/json")
    );
    assert!(
        post.header("webhook-id")
            .bytes()
            .all(|value| value.is_ascii_alphanumeric() || b"_-".contains(&value))
    );
    assert!(
        list_replayed_titles(&ada, &post.body["cursor"])
            .await
            .is_empty()
    );

    let bob = test_server.connect_as("bob").await;
    let missing = call_method(&bob, "events/unsubscribe", recorder.build_params(json!({})))
        .await
        .unwrap_err();
    assert_eq!(
        (missing.code, missing.data),
        (-32023, Some(json!({"kind": "subscription"})))
    );
    assert_ne!(
        recorder.subscribe(&bob, json!({})).await.unwrap()["id"],
        granted["id"]
    );
    assert_eq!(recorder.next_post().await.body["type"], "verification");
}

#[tokio::test]
async fn an_endpoint_that_is_not_confirmed_or_not_allowed_gets_nothing() {
    let reason = |error: RpcError| (error.code, error.data.unwrap()["reason"].clone());
    let (_desk, client) = start_server(create_webhooks()).await;
    for status in [404, 307] {
        let mut recorder = RecordingEndpoint::start(move |_| status).await;
        assert_eq!(
            reason(recorder.subscribe(&client, json!({})).await.unwrap_err()),
            (-32027, json!("challenge_failed"))
        );
        recorder.next_post().await;
        assert!(recorder.posts.is_empty(), "a redirect was followed");
    }
    let (mut recorder, wrong_echo) = (
        RecordingEndpoint::start(|_| 200).await,
        Endpoint::bind().await,
    );
    let to = |url: &str, secret: &str| json!({"delivery": {"url": url, "secret": secret}});
    let wrong_echo_url = wrong_echo.url.clone();
    wrong_echo.serve(async |_, _| Response::new(r#"{"challenge":"a guess"}"#.to_owned()));
    let guessed = recorder
        .subscribe(&client, to(&wrong_echo_url, SECRET))
        .await;
    assert_eq!(
        reason(guessed.unwrap_err()),
        (-32027, json!("challenge_failed"))
    );
    for params in [
        to(&recorder.url.replace("https", "http"), SECRET),
        to(&recorder.url, "whsec_c2hvcnQ="),
        to(&recorder.url, &SECRET[6..]),
    ] {
        assert_eq!(
            recorder.subscribe(&client, params).await.unwrap_err().code,
            -32602
        );
    }

    let (_desk, client) =
        start_server(Webhooks::new().allow_addresses(|value| value.is_loopback())).await;
    assert_eq!(
        reason(recorder.subscribe(&client, json!({})).await.unwrap_err()),
        (-32027, json!("tls_error"))
    );

    // By default the test's own endpoint is forbidden, both by address and by name.
    let (_desk, client) =
        start_server(Webhooks::new().root_certificates(endpoint::certificate())).await;
    assert_eq!(
        recorder
            .subscribe(&client, json!({}))
            .await
            .unwrap_err()
            .code,
        -32602
    );
    recorder.url = recorder.url.replace("127.0.0.1", "localhost");
    assert_eq!(
        reason(recorder.subscribe(&client, json!({})).await.unwrap_err()),
        (-32027, json!("connection_refused"))
    );
    assert!(recorder.posts.is_empty());
    let (_desk, client) = start_server(create_webhooks()).await;
    recorder.subscribe(&client, json!({})).await.unwrap();
}

#[tokio::test]
async fn challenges_that_go_unanswered_and_subscriptions_are_limited() {
    let (test_server, ada) = start_server(
        create_webhooks()
            .subscriptions(3)
            .subscriptions_per_principal(2),
    )
    .await;
    let (bob, recorder) = (
        test_server.connect_as("bob").await,
        RecordingEndpoint::start(|_| 200).await,
    );
    for (client, arguments, setter) in [
        (&ada, json!({}), None),
        (&ada, json!({"priority": "low"}), None),
        (
            &ada,
            json!({"priority": "high"}),
            Some("`Webhooks::subscriptions_per_principal`"),
        ),
        (&bob, json!({}), None),
        (
            &bob,
            json!({"priority": "low"}),
            Some("`Webhooks::subscriptions`"),
        ),
        (&ada, json!(null), None),
    ] {
        match (
            recorder
                .subscribe(client, json!({"arguments": arguments}))
                .await,
            setter,
        ) {
            (Ok(_), None) => {}
            (Err(error), Some(setter)) => assert!(
                error.code == -32025 && error.message.contains(setter),
                "{error:?}"
            ),
            other => panic!("{other:?}"),
        }
    }
    call_method(&bob, "events/unsubscribe", recorder.build_params(json!({})))
        .await
        .unwrap();
    let third_party = RecordingEndpoint::start(|_| 404).await;
    while third_party
        .subscribe(&bob, json!({}))
        .await
        .unwrap_err()
        .code
        == -32027
    {
        assert!(third_party.posts.len() < 100);
    }
    assert!(third_party.posts.len() >= 20);
}

#[tokio::test]
async fn a_retry_keeps_its_id_and_no_cursor_passes_what_is_unacknowledged() {
    let is_failing = Arc::new(AtomicBool::new(true));
    let fails = Arc::clone(&is_failing);
    let mut recorder = RecordingEndpoint::start(move |body| {
        if body["data"]["title"] == "a" && fails.load(SeqCst) {
            500
        } else {
            200
        }
    })
    .await;
    let (test_server, client) = start_server(create_webhooks()).await;
    recorder.subscribe(&client, json!({})).await.unwrap();
    test_server.emit_ticket("a").await;
    test_server.emit_ticket("b").await;
    let (first, b, again) = (
        recorder.wait_for_ticket("a").await,
        recorder.wait_for_ticket("b").await,
        recorder.wait_for_ticket("a").await,
    );
    assert_eq!(first.header("webhook-id"), again.header("webhook-id"));
    assert_ne!(first.header("webhook-id"), b.header("webhook-id"));
    assert_eq!(
        list_replayed_titles(&client, &b.body["cursor"]).await,
        ["a", "b"]
    );

    let refresh_until = async |is_done: fn(&Value) -> bool| loop {
        let refreshed = recorder.subscribe(&client, json!({})).await.unwrap();
        if is_done(&refreshed["deliveryStatus"]) {
            break refreshed;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    };
    let failing = with_timeout(refresh_until(|value| {
        value["lastError"] == "http_5xx" && value["failedSince"].is_string()
    }))
    .await;
    assert_eq!(
        list_replayed_titles(&client, &failing["cursor"]).await,
        ["a", "b"]
    );
    is_failing.store(false, SeqCst);
    with_timeout(async {
        loop {
            let healthy = refresh_until(|value| value["lastError"].is_null()).await;
            if list_replayed_titles(&client, &healthy["cursor"])
                .await
                .is_empty()
            {
                break assert!(healthy["deliveryStatus"]["lastDeliveryAt"].is_string());
            }
        }
    })
    .await;
}

#[tokio::test]
async fn a_rejected_event_is_not_retried_and_one_that_is_abandoned_is_a_gap() {
    let status = |body: &Value| {
        body["data"]["title"]
            .as_str()
            .map_or(200, |value| value.parse().unwrap())
    };
    let mut recorder = RecordingEndpoint::start(status).await;
    let (test_server, client) =
        start_server(create_webhooks().retry_delays([Duration::from_millis(10); 2])).await;
    recorder.subscribe(&client, json!({})).await.unwrap();
    recorder.next_post().await;
    for title in ["410", "413", "503"] {
        test_server.emit_ticket(title).await;
    }
    for expected in ["410", "413", "gap", "503", "503", "503"] {
        let body = recorder.next_post().await.body;
        assert_eq!(body.get("type").unwrap_or(&body["data"]["title"]), expected);
    }
    let gap = recorder.next_post().await;
    assert!(
        gap.body["type"] == "gap"
            && gap.header("webhook-id").starts_with("msg_gap_")
            && gap.is_signed_with(SECRET)
    );
    assert!(
        list_replayed_titles(&client, &gap.body["cursor"])
            .await
            .is_empty()
    );
}

#[tokio::test]
async fn a_gap_is_retried_beyond_the_last_retry_delay() {
    let mut recorder = RecordingEndpoint::start(|body| {
        if body["type"] == "verification" {
            200
        } else {
            503
        }
    })
    .await;
    let (test_server, client) = start_server(create_webhooks().retry_delays([])).await;
    recorder.subscribe(&client, json!({})).await.unwrap();
    test_server.emit_ticket("a").await;
    recorder.wait_for_ticket("a").await;
    for _ in 0..2 {
        assert_eq!(recorder.next_post().await.body["type"], "gap");
    }
}

#[tokio::test]
async fn a_refresh_rotates_the_secret_and_expiry_or_an_unsubscribe_stops_deliveries() {
    let ((test_server, client), mut recorder) = (
        start_server(create_webhooks()).await,
        RecordingEndpoint::start(|_| 200).await,
    );
    let granted = recorder.subscribe(&client, json!({})).await.unwrap();
    let rotated =
        json!({"arguments": {}, "delivery": {"url": recorder.url, "secret": OTHER_SECRET}});
    assert_eq!(
        recorder.subscribe(&client, rotated).await.unwrap()["id"],
        granted["id"]
    );
    test_server.emit_ticket("a").await;
    let post = recorder.wait_for_ticket("a").await;
    assert!(post.is_signed_with(SECRET) && post.is_signed_with(OTHER_SECRET));

    call_method(
        &client,
        "events/unsubscribe",
        recorder.build_params(json!({})),
    )
    .await
    .unwrap();
    recorder
        .subscribe(
            &client,
            json!({"arguments": {"priority": "high"}, "ttlMs": 1}),
        )
        .await
        .unwrap();
    tokio::time::sleep(Duration::from_millis(2100)).await;
    test_server.emit_ticket("missed").await;
    let control_subscription = recorder
        .subscribe(&client, json!({"arguments": {"priority": "low"}}))
        .await
        .unwrap();
    test_server
        .events
        .emit(OpenedEvent, &create_ticket("delivered", Priority::Low))
        .await
        .unwrap();
    assert_eq!(
        recorder.next_post().await.header("x-mcp-subscription-id"),
        control_subscription["id"]
    );

    recorder
        .subscribe(
            &client,
            json!({"arguments": {"priority": "high"}, "cursor": post.body["cursor"]}),
        )
        .await
        .unwrap();
    assert_eq!(recorder.next_post().await.body["data"]["title"], "missed");
}

#[tokio::test]
async fn a_subscription_survives_a_restart_and_its_pending_message_keeps_its_id() {
    let (store, is_down) = (MemoryStore::new(), Arc::new(AtomicBool::new(true)));
    let down = Arc::clone(&is_down);
    let mut recorder = RecordingEndpoint::start(move |body| {
        if body["type"].is_null() && down.load(SeqCst) {
            503
        } else {
            200
        }
    })
    .await;
    let start = || {
        TestServer::start_on(
            &store,
            create_events().webhooks(create_webhooks()),
            "127.0.0.1:0",
        )
    };
    let first = start().await;
    recorder
        .subscribe(&first.connect_as("ada").await, json!({}))
        .await
        .unwrap();
    first.emit_ticket("a").await;
    let failed_post = recorder.wait_for_ticket("a").await;
    first.stop().await;

    let second = start().await;
    second.emit_ticket("b").await;
    recorder.wait_for_ticket("b").await;
    is_down.store(false, SeqCst);
    assert_eq!(
        recorder.wait_for_ticket("a").await.header("webhook-id"),
        failed_post.header("webhook-id")
    );
}
