//! One signed POST to a subscriber's endpoint.

use std::collections::HashMap;
use std::error::Error;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use mcp_sdk::types::RpcError;
use parking_lot::Mutex;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Certificate, Response, StatusCode, Url, redirect};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::time::Instant;

use super::address;
use super::settings::{AddressRule, Webhooks};
use crate::signature::{self, Secret};
use crate::{random, timestamp, wire};

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_RESPONSE_BYTES: usize = 4096;
/// The failed challenges per host and minute, so that callers cannot flood a third party.
const MAX_FAILED_CHALLENGES: u32 = 20;
const MAX_CHALLENGED_HOSTS: usize = 10_000;
const CHALLENGE_WINDOW: Duration = Duration::from_secs(60);

/// The only detail of a failure that a subscriber receives, so that it cannot read other servers
/// through this one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum FailureKind {
    ConnectionRefused,
    Timeout,
    TlsError,
    #[serde(rename = "http_4xx")]
    Http4xx,
    #[serde(rename = "http_5xx")]
    Http5xx,
    ChallengeFailed,
}

pub(super) enum DeliveryOutcome {
    Acknowledged,
    /// The endpoint declined the message permanently.
    Rejected,
    /// The endpoint, or a proxy before it, cannot accept this body. It must not be retried.
    TooLarge,
    Failed(FailureKind),
}

pub(super) struct Endpoint<'a> {
    pub(super) subscription: &'a str,
    pub(super) url: &'a str,
    pub(super) secrets: Vec<Secret>,
}

pub(in crate::server) struct Sender {
    pub(super) settings: Webhooks,
    is_allowed: AddressRule,
    http: reqwest::Client,
    /// The start of the current minute, and each host's unanswered challenges in it.
    challenges: Mutex<(Instant, HashMap<String, u32>)>,
}

impl Sender {
    pub(in crate::server) fn new(settings: Webhooks) -> Result<Self, String> {
        let also_allowed = settings.also_allowed.clone();
        let is_allowed: AddressRule = Arc::new(move |address| {
            mcp_sdk::server::is_public_address(address)
                || also_allowed.as_ref().is_some_and(|rule| rule(address))
        });
        let mut roots = Vec::new();
        for pem in &settings.root_certificates {
            let certificates = Certificate::from_pem_bundle(pem)
                .ok()
                .filter(|certificates| !certificates.is_empty());
            roots
                .extend(certificates.ok_or(
                    "`Webhooks::root_certificates` received no certificate in PEM format",
                )?);
        }
        // A proxy or a redirect would reach an address that was never checked.
        let http = reqwest::Client::builder()
            .no_proxy()
            .redirect(redirect::Policy::none())
            .dns_resolver(CheckedResolver(Arc::clone(&is_allowed)))
            .tls_certs_merge(roots)
            .timeout(TIMEOUT)
            .build()
            .map_err(|error| format!("webhooks cannot be sent: {error:?}"))?;
        Ok(Self {
            settings,
            is_allowed,
            http,
            challenges: Mutex::new((Instant::now(), HashMap::new())),
        })
    }

    pub(super) fn check_url(&self, url: &str) -> Result<Url, RpcError> {
        address::parse_url(url, &*self.is_allowed)
            .map_err(|reason| RpcError::invalid_params(format!("`delivery.url` {reason}")))
    }

    pub(super) async fn deliver_message(
        &self,
        endpoint: &Endpoint<'_>,
        id: &str,
        body: String,
    ) -> DeliveryOutcome {
        match self
            .post_signed(endpoint, id, body)
            .await
            .map(|response| response.status())
        {
            Ok(status) if status.is_success() => DeliveryOutcome::Acknowledged,
            Ok(StatusCode::GONE) => DeliveryOutcome::Rejected,
            Ok(StatusCode::PAYLOAD_TOO_LARGE) => DeliveryOutcome::TooLarge,
            Ok(status) if status.is_server_error() => DeliveryOutcome::Failed(FailureKind::Http5xx),
            Ok(_) => DeliveryOutcome::Failed(FailureKind::Http4xx),
            Err(failure) => DeliveryOutcome::Failed(failure),
        }
    }

    /// Requires the endpoint to confirm the subscription by echoing a challenge.
    pub(super) async fn verify_endpoint(&self, endpoint: &Endpoint<'_>) -> Result<(), RpcError> {
        let host = self
            .check_url(endpoint.url)?
            .host_str()
            .unwrap_or_default()
            .trim_end_matches('.')
            .to_owned();
        if !self.count_challenge(&host, true) {
            let message =
                "too many verifications at this host are unanswered: try again in a minute";
            return Err(RpcError::new(wire::RESOURCE_EXHAUSTED, message)
                .with_data(json!({"limit": "verifications", "max": MAX_FAILED_CHALLENGES})));
        }
        self.send_challenge(endpoint).await.map_err(|reason| {
            let message = format!("the webhook's endpoint is not verified: {}", json!(reason));
            RpcError::new(wire::CALLBACK_ENDPOINT_ERROR, message)
                .with_data(json!({"reason": reason}))
        })?;
        self.count_challenge(&host, false);
        Ok(())
    }

    /// Counts a challenge when it starts, and uncounts it when it succeeds. Returns whether the host
    /// is within the limit.
    fn count_challenge(&self, host: &str, is_starting: bool) -> bool {
        let (window_started_at, hosts) = &mut *self.challenges.lock();
        if window_started_at.elapsed() > CHALLENGE_WINDOW {
            (*window_started_at, *hosts) = (Instant::now(), HashMap::new());
        }
        let failed_count = hosts.remove(host).unwrap_or_default();
        let is_within_limit =
            failed_count < MAX_FAILED_CHALLENGES && hosts.len() < MAX_CHALLENGED_HOSTS;
        let failed_count = if is_starting {
            failed_count + u32::from(is_within_limit)
        } else {
            failed_count.saturating_sub(1)
        };
        if failed_count > 0 {
            hosts.insert(host.to_owned(), failed_count);
        }
        is_within_limit
    }

    async fn send_challenge(&self, endpoint: &Endpoint<'_>) -> Result<(), FailureKind> {
        #[derive(Deserialize)]
        struct Echo {
            challenge: String,
        }
        let (challenge, id) = (
            random::generate_token(),
            format!("msg_verification_{}", random::generate_token()),
        );
        let body = json!({"type": "verification", "challenge": challenge}).to_string();
        let mut response = self.post_signed(endpoint, &id, body).await?;
        let mut response_body = Vec::new();
        while response.status().is_success()
            && response_body.len() <= MAX_RESPONSE_BYTES
            && let Some(chunk) = response
                .chunk()
                .await
                .map_err(|error| classify_error(&error))?
        {
            response_body.extend_from_slice(&chunk);
        }
        // Digests are compared, so that the timing does not reveal the challenge.
        match serde_json::from_slice::<Echo>(&response_body) {
            Ok(echo) if Sha256::digest(&echo.challenge) == Sha256::digest(&challenge) => Ok(()),
            _ => Err(FailureKind::ChallengeFailed),
        }
    }

    async fn post_signed(
        &self,
        endpoint: &Endpoint<'_>,
        id: &str,
        body: String,
    ) -> Result<Response, FailureKind> {
        // An address in the URL is never resolved, and the rule may have changed since it was stored.
        let url = self
            .check_url(endpoint.url)
            .map_err(|_| FailureKind::ConnectionRefused)?;
        let now = (timestamp::now() / 1000).to_string();
        let signatures: Vec<String> = endpoint
            .secrets
            .iter()
            .map(|secret| secret.sign(id, &now, body.as_bytes()))
            .collect();
        let request = self
            .http
            .post(url)
            .header("content-type", "application/json")
            .header(signature::ID_HEADER, id)
            .header(signature::TIMESTAMP_HEADER, now)
            .header(signature::SIGNATURE_HEADER, signatures.join(" "))
            .header(signature::SUBSCRIPTION_HEADER, endpoint.subscription);
        request.body(body).send().await.map_err(|error| {
            let error = error.without_url();
            tracing::debug!(
                subscription = endpoint.subscription,
                ?error,
                "a webhook was not delivered"
            );
            classify_error(&error)
        })
    }
}

fn classify_error(error: &reqwest::Error) -> FailureKind {
    if error.is_timeout() {
        return FailureKind::Timeout;
    }
    // rustls fails with `InvalidData`, and an I/O error's `source` skips the error that it wraps.
    let mut cause = error.source();
    while let Some(error) = cause {
        cause = match error.downcast_ref::<io::Error>() {
            Some(error) if error.kind() == io::ErrorKind::InvalidData => {
                return FailureKind::TlsError;
            }
            Some(error) => error.get_ref().map(|inner| inner as &(dyn Error + 'static)),
            None => error.source(),
        };
    }
    FailureKind::ConnectionRefused
}

/// The connection uses exactly the addresses that are checked here, which prevents DNS rebinding.
struct CheckedResolver(AddressRule);

impl Resolve for CheckedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let is_allowed = Arc::clone(&self.0);
        Box::pin(async move {
            let addresses = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let allowed: Vec<_> = addresses
                .filter(|address| is_allowed(address.ip()))
                .collect();
            if allowed.is_empty() {
                return Err("the host has no address that is globally routable".into());
            }
            Ok(Box::new(allowed.into_iter()) as Addrs)
        })
    }
}
