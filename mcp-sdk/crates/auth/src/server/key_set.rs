//! Discovers, caches and refreshes an issuer's public keys.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Header};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

use super::verifier::VerifyError;
use crate::error::AuthError;
use crate::error::AuthErrorKind::Unsupported;
use crate::http_client::{self, OAuthHttpClient};
use crate::issuer::Metadata;

/// The minimum interval between fetches, however many unknown key ids arrive.
const MIN_FETCH_INTERVAL: Duration = Duration::from_secs(1);
/// The delay after a failed fetch, for tokens whose key is still cached.
const RETRY_INTERVAL: Duration = Duration::from_secs(30);
/// How long expired keys stay in use while the issuer is unreachable.
const STALE_KEY_PERIOD: Duration = Duration::from_secs(60 * 60);

pub(super) struct VerificationKey {
    id: Option<String>,
    algorithm: Option<String>,
    pub(super) public: DecodingKey,
}

pub(super) struct Keys {
    keys: Vec<VerificationKey>,
    fetched: Instant,
}

impl Keys {
    /// The keys that may have signed a token with this header.
    pub(super) fn for_token<'a>(
        &'a self,
        header: &'a Header,
    ) -> impl Iterator<Item = &'a VerificationKey> {
        self.keys.iter().filter(|key| {
            key.public.family() == header.alg.family()
                && key
                    .algorithm
                    .as_ref()
                    .is_none_or(|name| name.parse().ok() == Some(header.alg))
                && (header.kid.is_none() || key.id == header.kid)
        })
    }
}

pub(super) struct KeySet {
    pub(super) issuer: String,
    pub(super) address: Option<String>,
    cached: parking_lot::Mutex<Option<Arc<Keys>>>,
    /// Held during a fetch.
    fetch_state: Mutex<FetchState>,
}

#[derive(Default)]
struct FetchState {
    started_at: Option<Instant>,
    /// The start time and the result of the latest finished fetch.
    latest: Option<(Instant, Result<Arc<Keys>, VerifyError>)>,
}

impl KeySet {
    pub(super) fn new(issuer: String) -> Self {
        Self {
            issuer,
            address: None,
            cached: parking_lot::Mutex::default(),
            fetch_state: Mutex::default(),
        }
    }

    /// Returns the cached keys. After `max_age`, one caller refetches them while the others
    /// continue.
    pub(super) async fn cached(
        &self,
        http_client: &OAuthHttpClient,
        max_age: Duration,
    ) -> Option<Arc<Keys>> {
        let keys = self.cached.lock().clone()?;
        if keys.fetched.elapsed() < max_age {
            return Some(keys);
        }
        if let Ok(mut fetch_state) = self.fetch_state.try_lock()
            && fetch_state.started_at.is_none_or(|started_at| {
                started_at.elapsed()
                    >= if started_at > keys.fetched {
                        RETRY_INTERVAL
                    } else {
                        MIN_FETCH_INTERVAL
                    }
            })
            && let Ok(fresh) = self.fetch(http_client, &mut fetch_state).await
        {
            return Some(fresh);
        }
        (keys.fetched.elapsed() < max_age.saturating_add(STALE_KEY_PERIOD)).then_some(keys)
    }

    /// Returns the issuer's current keys. Callers share the next fetch, so that a token signed with
    /// a brand-new key is accepted.
    pub(super) async fn fetch_current(
        &self,
        http_client: &OAuthHttpClient,
    ) -> Result<Arc<Keys>, VerifyError> {
        let requested_at = Instant::now();
        let mut fetch_state = self.fetch_state.lock().await;
        match &fetch_state.latest {
            Some((started_at, outcome)) if *started_at >= requested_at => return outcome.clone(),
            _ => {}
        }
        if let Some(started_at) = fetch_state.started_at {
            sleep_until(started_at + MIN_FETCH_INTERVAL).await;
        }
        self.fetch(http_client, &mut fetch_state).await
    }

    async fn fetch(
        &self,
        http_client: &OAuthHttpClient,
        fetch_state: &mut FetchState,
    ) -> Result<Arc<Keys>, VerifyError> {
        let started_at = *fetch_state.started_at.insert(Instant::now());
        let outcome = match self.download(http_client).await {
            Ok(keys) => Ok(Arc::clone(self.cached.lock().insert(Arc::new(Keys {
                keys,
                fetched: started_at,
            })))),
            Err(error) => {
                tracing::warn!(issuer = self.issuer, %error, "cannot fetch the issuer's keys");
                Err(VerifyError::unavailable(error))
            }
        };
        // A failure applies to every waiting caller, so that none waits for a second fetch.
        let valid_from = if outcome.is_ok() {
            started_at
        } else {
            Instant::now()
        };
        fetch_state.latest = Some((valid_from, outcome.clone()));
        outcome
    }

    async fn download(
        &self,
        http_client: &OAuthHttpClient,
    ) -> Result<Vec<VerificationKey>, AuthError> {
        #[derive(Deserialize)]
        struct Document {
            keys: Vec<Value>,
        }
        let url = match &self.address {
            Some(address) => http_client::parse_secure_url("the key set", address)?,
            None => {
                let metadata = Metadata::require(http_client, &self.issuer).await?;
                metadata.endpoint("jwks_uri", metadata.jwks_uri.as_deref())?
            }
        };
        let missing = Unsupported.with_message(format!(
            "there is no key set at {}",
            http_client::to_canonical_url(&url)
        ));
        let document: Document = http_client.fetch_json(url).await?.ok_or(missing)?;
        Ok(document.keys.iter().filter_map(parse_jwk).collect())
    }
}

/// A set may hold keys for encryption, and of kinds that are newer than this code.
fn parse_jwk(jwk: &Value) -> Option<VerificationKey> {
    let verifies = jwk["key_ops"]
        .as_array()
        .is_none_or(|uses| uses.iter().any(|name| name == "verify"));
    let public = DecodingKey::from_jwk(&Jwk::deserialize(normalize_jwk(jwk)).ok()?).ok()?;
    let text = |name: &str| jwk[name].as_str().map(str::to_owned);
    // A published symmetric key would let anyone sign tokens.
    (verifies && jwk["use"] != "enc" && public.family() != AlgorithmFamily::Hmac).then(|| {
        VerificationKey {
            id: text("kid"),
            algorithm: text("alg"),
            public,
        }
    })
}

/// Normalizes the key's numbers to RFC 7518. Some issuers pad them, use standard Base64, or keep
/// the leading zero of Java's `BigInteger`.
fn normalize_jwk(jwk: &Value) -> Value {
    let mut jwk = jwk.clone();
    for name in ["n", "e", "x", "y"] {
        let Some(Value::String(text)) = jwk.get_mut(name) else {
            continue;
        };
        *text = text
            .trim_end_matches('=')
            .replace('+', "-")
            .replace('/', "_");
        // A coordinate has a fixed length, so its zeros stay.
        if matches!(name, "n" | "e")
            && let Ok(bytes) = URL_SAFE_NO_PAD.decode(&*text)
        {
            let zeros = bytes.iter().take_while(|byte| **byte == 0).count();
            *text = URL_SAFE_NO_PAD.encode(&bytes[zeros..]);
        }
    }
    jwk
}
