//! The grant types and their inputs.

use std::sync::Arc;
use std::{fmt, io};

use futures_util::future::BoxFuture;

use super::authorization_code::ErasedUserAgent;
use super::credentials::Credentials;
use super::identity::{ClientIdentity, ClientRegistration};
use super::token::{Form, TokenClient};
use crate::error::AuthError;
use crate::error::AuthErrorKind::{Unavailable, Unsupported};
use crate::http_client::OAuthHttpClient;
use crate::issuer::Metadata;

const ID_JAG: &str = "urn:ietf:params:oauth:token-type:id-jag";

#[derive(Clone)]
pub(super) enum Grant {
    Code(Arc<dyn ErasedUserAgent>),
    /// Only the credentials in the store.
    Saved,
    ClientCredentials,
    Enterprise(Box<IdentityProvider>),
    Workload(AssertionSource),
}

/// A callback that returns assertions signed by another party.
#[derive(Clone)]
pub(super) struct AssertionSource(
    Arc<dyn Fn() -> BoxFuture<'static, io::Result<String>> + Send + Sync>,
);

impl AssertionSource {
    pub(super) fn new<F>(source: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = io::Result<String>> + Send + 'static,
    {
        Self(Arc::new(move || Box::pin(source())))
    }

    pub(super) async fn next(&self, what: &str) -> Result<String, AuthError> {
        let token = (self.0)()
            .await
            .map_err(|error| Unavailable.with_message(format!("cannot get {what}: {error}")))?;
        Ok(token.trim().to_owned())
    }
}

/// The organisation's identity provider, to which the user has already signed in.
#[derive(Clone)]
pub struct IdentityProvider {
    issuer: String,
    client: ClientRegistration,
    id_tokens: AssertionSource,
}

impl IdentityProvider {
    /// `client` is this program's identity at `issuer`. `id_token` is called for the user's current
    /// OpenID Connect ID token, each time that an access token is needed.
    pub fn new<F>(
        issuer: impl Into<String>,
        client: ClientIdentity,
        id_token: impl Fn() -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = io::Result<String>> + Send + 'static,
    {
        Self {
            issuer: issuer.into(),
            client: client.0,
            id_tokens: AssertionSource::new(id_token),
        }
    }

    /// Exchanges the ID token for a grant that the server's issuer accepts (RFC 8693).
    pub(super) async fn exchange(
        &self,
        http_client: &OAuthHttpClient,
        requested: &Credentials,
    ) -> Result<String, AuthError> {
        let issuer = Metadata::require(http_client, &self.issuer).await?;
        let mut form = vec![
            (
                "grant_type",
                "urn:ietf:params:oauth:grant-type:token-exchange".to_owned(),
            ),
            ("requested_token_type", ID_JAG.to_owned()),
            (
                "subject_token",
                self.id_tokens.next("the user's ID token").await?,
            ),
            (
                "subject_token_type",
                "urn:ietf:params:oauth:token-type:id_token".to_owned(),
            ),
            ("audience", requested.issuer.clone()),
            ("resource", requested.resource.clone()),
        ];
        form.extend(scope(requested));
        let token_client = TokenClient {
            http_client,
            issuer: &issuer,
            client: Some(&self.client),
            dpop_key: None,
        };
        let response = token_client.request_json(form).await?;
        // Any other token type is meant for the provider only, and must not be forwarded.
        let grant = response["access_token"]
            .as_str()
            .filter(|_| response["issued_token_type"] == ID_JAG);
        grant.map(str::to_owned).ok_or_else(|| {
            Unsupported
                .with_message("the identity provider returned no identity assertion grant (ID-JAG)")
        })
    }
}

impl fmt::Debug for IdentityProvider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IdentityProvider")
            .field("issuer", &self.issuer)
            .finish_non_exhaustive()
    }
}

impl Grant {
    pub(super) fn needs_user(&self) -> bool {
        matches!(self, Self::Code(_) | Self::Saved)
    }
}

pub(super) fn scope(requested: &Credentials) -> Form {
    Vec::from_iter((!requested.scopes.is_empty()).then(|| ("scope", requested.scopes.join(" "))))
}
