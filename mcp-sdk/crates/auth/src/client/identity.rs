//! The client's identity and its authentication methods.

use std::fmt;

use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::clock::unix_millis;
use super::key::SigningKey;
use crate::error::AuthError;
use crate::http_client;
use crate::issuer::{BASIC, Metadata, POST, is_listed};

pub(super) const PUBLIC: &str = "none";

/// Where a client puts its secret in a request to the issuer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SecretMethod {
    /// In the `Authorization` header: `client_secret_basic`.
    Basic,
    /// In the form: `client_secret_post`.
    Post,
}

impl SecretMethod {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Basic => BASIC,
            Self::Post => POST,
        }
    }
}

/// A client that is already registered with an issuer.
#[derive(Clone)]
pub struct ClientIdentity(pub(super) ClientRegistration);

/// The serialised members are part of the stored credentials.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct ClientRegistration {
    pub(super) client_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) client_secret: Option<String>,
    /// Seconds since the Unix epoch, or zero for never.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) client_secret_expires_at: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) token_endpoint_auth_method: Option<String>,
    /// Set if the client was registered dynamically, and so can be registered again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) registered_redirect_uri: Option<String>,
    /// The registered scopes, if the issuer recorded any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) registered_scopes: Option<Vec<String>>,
    #[serde(skip)]
    pub(super) key: Option<SigningKey>,
    #[serde(skip)]
    pub(super) asserts_to_endpoint: bool,
}

impl ClientIdentity {
    /// A public client, which has an id and no credential.
    pub fn new(client_id: impl Into<String>) -> Self {
        Self(ClientRegistration {
            client_id: client_id.into(),
            ..ClientRegistration::default()
        })
    }

    /// Authenticates with a secret, in the header or the body, according to the issuer's metadata
    /// or [`OAuth::secret_method`](super::OAuth::secret_method).
    #[must_use]
    pub fn secret(mut self, secret: impl Into<String>) -> Self {
        (self.0.client_secret, self.0.key) = (Some(secret.into()), None);
        self
    }

    /// Authenticates with a short-lived JWT that `key` signs for each token request.
    #[must_use]
    pub fn key(mut self, key: SigningKey) -> Self {
        (self.0.client_secret, self.0.key) = (None, Some(key));
        self
    }

    /// Uses the endpoint's URL as the `aud` of those JWTs, as Okta requires. The default is the
    /// issuer.
    #[must_use]
    pub fn assert_to_endpoint(mut self) -> Self {
        self.0.asserts_to_endpoint = true;
        self
    }
}

impl fmt::Debug for ClientIdentity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientIdentity")
            .field("client_id", &self.0.client_id)
            .finish_non_exhaustive()
    }
}

impl ClientRegistration {
    /// Adds the client's authentication for `endpoint` to `form`, or returns it as an
    /// `Authorization` value.
    pub(super) fn authenticate(
        &self,
        issuer: &Metadata,
        endpoint: &Url,
        method: &str,
        form: &mut Vec<(&'static str, String)>,
    ) -> Result<Option<String>, AuthError> {
        let id = &self.client_id;
        match (&self.key, &self.client_secret, method) {
            (Some(key), ..) => {
                let now = unix_millis() / 1000;
                // An issuer can name another's token endpoint as its own, so the only safe URL is
                // the one that this very request goes to.
                let audience = match self.asserts_to_endpoint {
                    true => endpoint.as_str(),
                    false => &issuer.issuer,
                };
                let claims = json!({"iss": id, "sub": id, "aud": audience, "iat": now, "exp": now + 60, "jti": mcp_protocol::random::generate_id()});
                let accepted = &issuer.token_endpoint_auth_signing_alg_values_supported;
                form.push((
                    "client_assertion",
                    key.sign(json!({"typ": "JWT"}), &claims, accepted)?,
                ));
                form.push((
                    "client_assertion_type",
                    "urn:ietf:params:oauth:client-assertion-type:jwt-bearer".into(),
                ));
            }
            (None, Some(secret), BASIC) => {
                return Ok(Some(http_client::encode_basic_auth(id, secret)));
            }
            (None, Some(secret), POST) => form.push(("client_secret", secret.clone())),
            _ => {}
        }
        form.push(("client_id", id.clone()));
        Ok(None)
    }

    /// The authentication method to use, and a fallback for when the issuer rejects it.
    ///
    /// `client_secret_post` is preferred, because some issuers list both methods but read the id
    /// only from the form. Others enforce the registered method. RFC 8414 makes Basic the default.
    pub(super) fn methods(&self, issuer: &Metadata) -> (&str, Option<&'static str>) {
        if let Some(chosen) = &self.token_endpoint_auth_method {
            return (chosen, None);
        }
        let offered =
            |method: &&str| is_listed(&issuer.token_endpoint_auth_methods_supported, method);
        let first = [POST, BASIC, PUBLIC].into_iter().find(offered);
        let has_second = first == Some(POST) && self.client_secret.is_some() && offered(&BASIC);
        (first.unwrap_or(BASIC), has_second.then_some(BASIC))
    }
}
