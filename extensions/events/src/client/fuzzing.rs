//! Fuzzing invariants of the webhook receiver.

use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use mcp_sdk::message::Payload;

use super::message::{self, Update};
use super::receiver::WebhookReceiver;
use crate::signature::{self, Secret};
use crate::timestamp;

/// Uses `body` as a request body, and then as the value of each header in turn.
///
/// Only what the subscription's secret signed is queued, and only its white space may change.
pub(crate) async fn check_webhook_receiver(body: &[u8]) {
    let receiver = WebhookReceiver::new("https://agent.example/hooks");
    let mut registration = receiver.register("key").await.unwrap();
    let now = (timestamp::now() / 1000).to_string();
    let secret = Secret::parse(registration.secret()).unwrap();
    let signed = [
        (signature::ID_HEADER, "id"),
        (signature::TIMESTAMP_HEADER, &now),
        (signature::SIGNATURE_HEADER, &secret.sign("id", &now, body)),
        (signature::SUBSCRIPTION_HEADER, "subscription"),
    ]
    .map(|(name, value)| (HeaderName::from_static(name), value.parse().unwrap()));
    let headers = HeaderMap::from_iter(signed.clone());

    let response = receiver.receive(&headers, body).await;
    match (response.status(), registration.inbox.try_recv()) {
        (StatusCode::OK, Ok(queued)) => {
            // A payload is kept on one line.
            let compact = |json: &str| json.replace([' ', '\t', '\r', '\n'], "");
            let sent = str::from_utf8(body).unwrap();
            assert_eq!(compact(queued.as_str()), compact(sent));
            let _ = (
                Update::from_occurrence(&queued),
                message::decode_error(&queued),
            );
        }
        (StatusCode::OK, Err(_)) => {
            let challenge = |json| {
                let payload: Payload = serde_json::from_slice(json).unwrap();
                payload.get::<String>("challenge")
            };
            assert_eq!(challenge(response.body().as_bytes()), challenge(body));
        }
        (status, queued) => assert!(status == StatusCode::BAD_REQUEST && queued.is_err()),
    }

    let mut forgeries = vec![(headers.clone(), [body, b" "].concat())];
    for (name, genuine) in signed {
        if let Ok(value) = HeaderValue::from_bytes(body)
            && value != genuine
        {
            let mut headers = headers.clone();
            headers.insert(name, value);
            forgeries.push((headers, body.to_vec()));
        }
    }
    for (headers, body) in forgeries {
        let response = receiver.receive(&headers, &body).await;
        assert!(!response.status().is_success() && !response.body().contains("JSON object"));
        assert!(registration.inbox.is_empty());
    }
}
