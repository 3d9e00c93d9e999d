//! The credentials that a client persists, and the trait that stores them.

use std::{fmt, io};

use futures_util::future::BoxFuture;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::identity::ClientRegistration;

const VERSION: u32 = 1;

/// A client's registration and tokens from one issuer, for one server.
///
/// Serialise it to store it. That form has a version, holds the secrets in the clear, and needs a
/// self-describing format such as JSON. `Debug` shows no secret.
#[derive(Clone, Serialize, Deserialize)]
pub struct Credentials {
    #[serde(deserialize_with = "known_version")]
    version: u32,
    pub(super) issuer: String,
    pub(super) server: String,
    /// The server's resource identifier (RFC 8707), which is the tokens' audience.
    pub(super) resource: String,
    /// Whether requests to the issuer omit `resource`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) omits_resource: bool,
    /// Every scope that was requested or granted.
    pub(super) scopes: Vec<String>,
    /// Milliseconds since the Unix epoch. Of two copies, the later one is used.
    pub(super) changed_at: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) client: Option<ClientRegistration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) token: Option<Token>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Token {
    pub(super) access: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) refresh: Option<String>,
    /// When to renew the token, shortly before its expiry, in milliseconds since the Unix epoch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) renew_at: Option<u64>,
    /// The DPoP key of the token requests. The refresh token may be bound to it even if the access
    /// token is not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) dpop_key: Option<String>,
    /// Whether the access token is bound to that key.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_bound: bool,
}

fn known_version<'de, D: Deserializer<'de>>(input: D) -> Result<u32, D::Error> {
    match u32::deserialize(input)? {
        VERSION => Ok(VERSION),
        other => Err(de::Error::custom(format!(
            "credentials of version {other} need a newer program"
        ))),
    }
}

impl Credentials {
    pub(super) fn new(issuer: &str, server: &str, resource: &str) -> Self {
        Self {
            version: VERSION,
            issuer: issuer.to_owned(),
            server: server.to_owned(),
            resource: resource.to_owned(),
            omits_resource: false,
            scopes: Vec::new(),
            changed_at: 0,
            client: None,
            token: None,
        }
    }

    /// The identifier of the authorization server that issued them.
    pub fn issuer(&self) -> &str {
        &self.issuer
    }

    /// The MCP server's URL, with no query and no slash at its end.
    pub fn server(&self) -> &str {
        &self.server
    }

    /// The scopes that were requested or granted.
    pub fn scopes(&self) -> &[String] {
        &self.scopes
    }

    /// The `resource` parameter (RFC 8707), unless it is omitted.
    pub(super) fn resource_parameter(&self) -> Option<(&'static str, String)> {
        (!self.omits_resource).then(|| ("resource", self.resource.clone()))
    }

    pub(super) fn access_token(&self) -> Option<&str> {
        self.token.as_ref().map(|token| token.access.as_str())
    }

    pub(super) fn covers(&self, scopes: &[String]) -> bool {
        scopes.iter().all(|scope| self.scopes.contains(scope))
    }

    pub(super) fn add_scopes<'a>(&mut self, scopes: impl IntoIterator<Item = &'a String>) {
        let mut existing: std::collections::HashSet<_> = self.scopes.iter().cloned().collect();
        self.scopes.extend(
            scopes
                .into_iter()
                .filter(|scope| existing.insert((*scope).clone()))
                .cloned(),
        );
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials")
            .field("issuer", &self.issuer)
            .field("server", &self.server)
            .field("scopes", &self.scopes)
            .finish_non_exhaustive()
    }
}

/// Keeps one user's credentials between runs, by issuer and then by server.
///
/// [`FileStore`](super::FileStore) is included. Implement this for a keychain or a database.
pub trait CredentialStore: Send + Sync + 'static {
    /// Loads the credentials last saved for this issuer and server.
    fn load(
        &self,
        issuer: &str,
        server: &str,
    ) -> impl Future<Output = io::Result<Option<Credentials>>> + Send;

    /// Replaces the entry for the [issuer](Credentials::issuer) and [server](Credentials::server)
    /// of `credentials`.
    fn save(&self, credentials: &Credentials) -> impl Future<Output = io::Result<()>> + Send;

    /// Keeps the store's other clients from refreshing until the guard is dropped. `load` and
    /// `save` are called while it is held.
    ///
    /// An issuer may revoke the grant when a refresh token is used twice, so a shared store should
    /// implement this. The default does not lock.
    fn lock(&self) -> impl Future<Output = io::Result<impl Send + 'static>> + Send {
        async { Ok(()) }
    }
}

pub(super) trait ErasedCredentialStore: Send + Sync {
    fn load<'a>(
        &'a self,
        issuer: &'a str,
        server: &'a str,
    ) -> BoxFuture<'a, io::Result<Option<Credentials>>>;
    fn save<'a>(&'a self, credentials: &'a Credentials) -> BoxFuture<'a, io::Result<()>>;
    fn lock(&self) -> BoxFuture<'_, io::Result<Box<dyn Send>>>;
}

impl<S: CredentialStore> ErasedCredentialStore for S {
    fn load<'a>(
        &'a self,
        issuer: &'a str,
        server: &'a str,
    ) -> BoxFuture<'a, io::Result<Option<Credentials>>> {
        Box::pin(CredentialStore::load(self, issuer, server))
    }

    fn save<'a>(&'a self, credentials: &'a Credentials) -> BoxFuture<'a, io::Result<()>> {
        Box::pin(CredentialStore::save(self, credentials))
    }

    fn lock(&self) -> BoxFuture<'_, io::Result<Box<dyn Send>>> {
        Box::pin(async { Ok(Box::new(CredentialStore::lock(self).await?) as Box<dyn Send>) })
    }
}
