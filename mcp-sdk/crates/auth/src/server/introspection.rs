//! Verifies opaque tokens by introspection (RFC 7662).

use std::fmt;
use std::time::Duration;

use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, Method};
use mcp_types::JsonObject;
use reqwest::{Request, Url};
use serde_json::Value;
use tokio::sync::{OnceCell, Semaphore};

use super::claims::ClaimRules;
use super::token_cache::TokenCache;
use super::verifier::{Verifier, VerifyError};
use crate::error::AuthError;
use crate::error::AuthErrorKind::{Denied, Unavailable, Unsupported};
use crate::http_client::{self, OAuthHttpClient};
use crate::issuer::{self, BASIC, Metadata, POST, is_listed};
use crate::principal::Principal;

/// The timeout for a request to the issuer, and for waiting for a permit to send one.
const TIMEOUT: Duration = Duration::from_secs(4);
/// Limits concurrency, because each invalid token costs a request to the issuer.
const MAX_REQUESTS: usize = 32;

/// A [`Verifier`] for opaque tokens, which it introspects at the issuer.
///
/// The response must report that the token is active, and name this server in `aud`. The [`Principal`]
/// has its `sub`, its scopes and all its members. While the issuer cannot be reached, tokens that
/// are not in the [cache](Self::cache) get 503.
///
/// ```
/// # mod mcp_sdk { pub use mcp_auth::{self as auth, Principal}; }
/// use mcp_sdk::auth::{IntrospectionVerifier, Protection};
///
/// # let secret = "long and random";
/// let verifier = IntrospectionVerifier::new("https://login.example.com", "notes-server", secret);
/// let protection = Protection::new("https://notes.example.com/mcp", verifier);
/// ```
#[must_use = "give the verifier to `Protection::new`"]
pub struct IntrospectionVerifier {
    issuer: String,
    client_id: String,
    secret: String,
    address: Option<String>,
    endpoint: OnceCell<Endpoint>,
    rules: ClaimRules,
    cache: TokenCache<Principal>,
    requests: Semaphore,
    http_client: OAuthHttpClient,
}

struct Endpoint {
    url: Url,
    uses_basic_auth: bool,
}

impl IntrospectionVerifier {
    /// Introspects at `issuer`, where this server is the client `client_id`.
    pub fn new(
        issuer: impl Into<String>,
        client_id: impl Into<String>,
        secret: impl Into<String>,
    ) -> Self {
        Self {
            issuer: issuer.into(),
            client_id: client_id.into(),
            secret: secret.into(),
            address: None,
            endpoint: OnceCell::new(),
            rules: ClaimRules::default(),
            cache: TokenCache::new(Duration::from_secs(60), 10_000),
            requests: Semaphore::new(MAX_REQUESTS),
            http_client: OAuthHttpClient::new(TIMEOUT),
        }
    }

    /// The introspection endpoint, if the issuer's metadata does not name it.
    pub fn endpoint(mut self, url: impl Into<String>) -> Self {
        self.address = Some(url.into());
        self
    }

    /// Accepts this `aud` in addition to the server's URL, for an issuer with its own identifier
    /// for the server.
    pub fn audience(mut self, audience: impl Into<String>) -> Self {
        self.rules.audiences.push(audience.into());
        self
    }

    /// As [`JwtVerifier::trust_client`](super::JwtVerifier::trust_client).
    pub fn trust_client(mut self, client_id: impl Into<String>) -> Self {
        let client = (self.issuer.clone(), client_id.into());
        self.rules.trusted_clients.push(client);
        self
    }

    /// As [`JwtVerifier::scope_claims`](super::JwtVerifier::scope_claims).
    pub fn scope_claims(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.rules.scope_claims = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// The age and size limits of the response cache. A revoked token works for up to `max_age`,
    /// and no token past its `exp`. The default is one minute and 10,000 tokens.
    pub fn cache(mut self, max_age: Duration, capacity: usize) -> Self {
        self.cache = TokenCache::new(max_age, capacity);
        self
    }

    /// Uses this reqwest client to reach the issuer, for a proxy or certificates. It should follow
    /// no redirects.
    pub fn http_client(mut self, client: reqwest::Client) -> Self {
        self.http_client.use_client(client);
        self
    }

    async fn find_endpoint(&self) -> Result<Endpoint, AuthError> {
        if let Some(address) = &self.address {
            return Ok(Endpoint {
                url: http_client::parse_secure_url("the introspection endpoint", address)?,
                uses_basic_auth: true,
            });
        }
        let found = Metadata::require(&self.http_client, &self.issuer).await?;
        let methods = &found.introspection_endpoint_auth_methods_supported;
        Ok(Endpoint {
            url: found.endpoint(
                "introspection endpoint",
                found.introspection_endpoint.as_deref(),
            )?,
            uses_basic_auth: is_listed(methods, BASIC) || !is_listed(methods, POST),
        })
    }

    async fn introspect(&self, token: &str) -> Result<JsonObject, AuthError> {
        // Endpoint discovery is serialized, so without a timeout an outage would make each caller
        // wait for all earlier ones.
        let endpoint = self.endpoint.get_or_try_init(|| self.find_endpoint());
        let endpoint = (tokio::time::timeout(TIMEOUT, endpoint).await).map_err(|_| {
            Unavailable.with_message("the request for the issuer's metadata timed out")
        })??;
        let mut request = Request::new(Method::POST, endpoint.url.clone());
        let mut form = vec![("token", token), ("token_type_hint", "access_token")];
        let headers = request.headers_mut();
        if endpoint.uses_basic_auth {
            let basic = http_client::encode_basic_auth(&self.client_id, &self.secret);
            headers.insert(AUTHORIZATION, http_client::to_sensitive_header(&basic)?);
        } else {
            form.extend([
                ("client_id", &*self.client_id),
                ("client_secret", &*self.secret),
            ]);
        }
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(http_client::FORM));
        *request.body_mut() = Some(http_client::encode_form(&form).into());

        let response = self.http_client.send(request).await?;
        if !response.status.is_success() {
            return Err(Denied.with_message(format!(
                "token introspection as the client {:?} failed with HTTP {}",
                self.client_id, response.status
            )));
        }
        let response = serde_json::from_str(&response.text()).ok();
        response
            .filter(|response: &JsonObject| response.get("active").is_some_and(Value::is_boolean))
            .ok_or_else(|| {
                Unsupported.with_message("the issuer's response is not JSON with `active`")
            })
    }

    fn check_validity(&self, claims: &JsonObject) -> Result<(), VerifyError> {
        let now = jsonwebtoken::get_current_timestamp() as f64;
        let time = |name: &str| {
            let value = claims.get(name)?;
            value.as_f64().or_else(|| value.as_str()?.parse().ok())
        };
        let named = claims.get("iss").and_then(Value::as_str);
        let reason = if claims.get("active") != Some(&Value::Bool(true)) {
            "the token is not active"
        } else if time("exp").is_some_and(|end| end <= now) {
            "the token has expired"
        } else if named.is_some_and(|named| !issuer::is_same_issuer(named, &self.issuer)) {
            "the token is from another issuer"
        } else {
            return Ok(());
        };
        Err(VerifyError::invalid(reason))
    }
}

impl Verifier for IntrospectionVerifier {
    async fn verify(&self, token: &str, audiences: &[String]) -> Result<Principal, VerifyError> {
        if let Some(principal) = self.cache.get(token) {
            self.check_validity(principal.claims())?;
            (self.rules).check_audience(&self.issuer, audiences, principal.claims())?;
            return Ok(principal);
        }
        let _permit = (tokio::time::timeout(TIMEOUT, self.requests.acquire()).await)
            .map_err(|_| VerifyError::unavailable("too many tokens are waiting for the issuer"))?;
        let claims = self
            .introspect(token)
            .await
            .map_err(VerifyError::unavailable)?;
        self.check_validity(&claims)?;
        let principal = self.rules.principal(&self.issuer, audiences, claims)?;
        // Only valid tokens are cached, so that invalid ones cannot evict them.
        self.cache.insert(token, principal.clone());
        Ok(principal)
    }

    fn issuers(&self) -> Vec<String> {
        vec![self.issuer.clone()]
    }
}

impl fmt::Debug for IntrospectionVerifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IntrospectionVerifier")
            .field("issuer", &self.issuer)
            .field("client_id", &self.client_id)
            .finish_non_exhaustive()
    }
}
