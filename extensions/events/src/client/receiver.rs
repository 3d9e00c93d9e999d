//! The endpoint that webhooks are posted to.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, Response, StatusCode};
use mcp_sdk::CallError;
use mcp_sdk::message::Payload;
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc};
use tokio::time::timeout;

use crate::signature::{self, Secret};
use crate::timestamp;

const MAX_BODY_BYTES: usize = 1 << 20;
const MAX_CLOCK_SKEW_SECONDS: u64 = 5 * 60;
const INBOX_CAPACITY: usize = 64;
/// Well below a server's delivery timeout.
const ENQUEUE_TIMEOUT: Duration = Duration::from_secs(2);
/// The time for a dropped subscription with the same key to finish unsubscribing.
const REGISTER_TIMEOUT: Duration = Duration::from_secs(5);

/// Receives the webhooks of any number of subscriptions at one URL. It generates their secrets,
/// responds to the server's challenge, and verifies each signature. A clone is the same receiver.
///
/// It serves no HTTP itself: call [`receive`](Self::receive) from a route of your own.
///
/// ```
/// use axum::{Router, body::Bytes, http::HeaderMap, routing::post};
/// use mcp_events::WebhookReceiver;
///
/// let receiver = WebhookReceiver::new("https://agent.example/hooks");
/// let hooks = receiver.clone();
/// let route = post(async move |headers: HeaderMap, body: Bytes| hooks.receive(&headers, &body).await);
/// let app: Router = Router::new().route("/hooks", route);
/// ```
#[derive(Clone)]
pub struct WebhookReceiver(Arc<ReceiverState>);

struct ReceiverState {
    url: String,
    /// By an event's name and arguments, which with the URL identify a subscription at a server.
    routes: Mutex<HashMap<String, Route>>,
    route_removed: Notify,
}

struct Route {
    secret: Secret,
    /// The server's subscription id, from the first message with a valid signature.
    id: Option<String>,
    inbox: mpsc::Sender<Payload>,
}

/// One subscription's route in a receiver.
pub(super) struct Registration {
    receiver: Arc<ReceiverState>,
    key: String,
    secret: String,
    pub(super) inbox: mpsc::Receiver<Payload>,
}

impl WebhookReceiver {
    /// A receiver that servers reach at `url`, which must be `https`.
    pub fn new(url: impl Into<String>) -> Self {
        Self(Arc::new(ReceiverState {
            url: url.into(),
            routes: Mutex::default(),
            route_removed: Notify::new(),
        }))
    }

    /// Handles a POST to the URL. `body` must be the unmodified request body.
    ///
    /// An event is acknowledged once it is queued for its stream. While that stream's buffer is
    /// full, the response is 503 and the server retries later.
    pub async fn receive(&self, headers: &HeaderMap, body: &[u8]) -> Response<String> {
        let (status, response_body) = match self.accept_delivery(headers, body).await {
            Ok(response_body) => (StatusCode::OK, response_body),
            Err((status, reason)) => (status, Payload::new().with("error", reason)),
        };
        let mut response = Response::new(response_body.as_str().to_owned());
        *response.status_mut() = status;
        let json = http::HeaderValue::from_static("application/json");
        response
            .headers_mut()
            .insert(http::header::CONTENT_TYPE, json);
        response
    }

    async fn accept_delivery(
        &self,
        headers: &HeaderMap,
        body: &[u8],
    ) -> Result<Payload, (StatusCode, &'static str)> {
        if body.len() > MAX_BODY_BYTES {
            return Err((StatusCode::PAYLOAD_TOO_LARGE, "the body is over 1 MiB"));
        }
        let inbox = self.authenticate(headers, body)?;
        let body: Payload = serde_json::from_slice(body)
            .map_err(|_| (StatusCode::BAD_REQUEST, "the body is not a JSON object"))?;
        if body.get::<String>("type").as_deref() == Some("verification") {
            return Ok(Payload::new().with("challenge", body.get::<String>("challenge")));
        }
        match inbox.send_timeout(body, ENQUEUE_TIMEOUT).await {
            Ok(()) => Ok(Payload::new()),
            Err(_) => Err((StatusCode::SERVICE_UNAVAILABLE, "the subscriber is behind")),
        }
    }

    /// The inbox of the subscription whose secret signed this.
    fn authenticate(
        &self,
        headers: &HeaderMap,
        body: &[u8],
    ) -> Result<mpsc::Sender<Payload>, (StatusCode, &'static str)> {
        let header = |name| {
            let value = headers.get(name).and_then(|value| value.to_str().ok());
            value.ok_or((
                StatusCode::BAD_REQUEST,
                "a header of an MCP webhook is missing",
            ))
        };
        let (id, sent_at) = (
            header(signature::ID_HEADER)?,
            header(signature::TIMESTAMP_HEADER)?,
        );
        let (signatures, subscription) = (
            header(signature::SIGNATURE_HEADER)?,
            header(signature::SUBSCRIPTION_HEADER)?,
        );
        if !sent_at.parse().is_ok_and(|seconds: u64| {
            seconds.abs_diff(timestamp::now() / 1000) <= MAX_CLOCK_SKEW_SECONDS
        }) {
            return Err((
                StatusCode::UNAUTHORIZED,
                "the timestamp is more than 5 minutes off",
            ));
        }
        let mut is_known = false;
        for route in self
            .0
            .routes
            .lock()
            .values_mut()
            .filter(|route| route.id.as_ref().is_none_or(|id| id == subscription))
        {
            if route.secret.verifies(id, sent_at, body, signatures) {
                route.id = Some(subscription.to_owned());
                return Ok(route.inbox.clone());
            }
            is_known |= route.id.is_some();
        }
        Err(match is_known {
            true => (StatusCode::UNAUTHORIZED, "the signature is not valid"),
            false => (
                StatusCode::SERVICE_UNAVAILABLE,
                "the subscription is not known here",
            ),
        })
    }

    pub(super) async fn register(&self, key: &str) -> Result<Registration, CallError> {
        let registering = async {
            loop {
                let removed = self.0.route_removed.notified();
                if let Some(registration) = self.try_register(key) {
                    return registration;
                }
                removed.await;
            }
        };
        timeout(REGISTER_TIMEOUT, registering).await.map_err(|_| {
            CallError::Invalid("this receiver has a subscription with the same name and arguments: use one with another URL".to_owned())
        })
    }

    fn try_register(&self, key: &str) -> Option<Registration> {
        let mut routes = self.0.routes.lock();
        if routes.contains_key(key) {
            return None;
        }
        let (secret, (sender, inbox)) = (Secret::generate(), mpsc::channel(INBOX_CAPACITY));
        let registration = Registration {
            receiver: Arc::clone(&self.0),
            key: key.to_owned(),
            secret: secret.expose(),
            inbox,
        };
        routes.insert(
            key.to_owned(),
            Route {
                secret,
                id: None,
                inbox: sender,
            },
        );
        Some(registration)
    }
}

impl fmt::Debug for WebhookReceiver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("WebhookReceiver").field(&self.0.url).finish()
    }
}

impl Registration {
    pub(super) fn url(&self) -> &str {
        &self.receiver.url
    }

    pub(super) fn secret(&self) -> &str {
        &self.secret
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.receiver.routes.lock().remove(&self.key);
        self.receiver.route_removed.notify_waiters();
    }
}
