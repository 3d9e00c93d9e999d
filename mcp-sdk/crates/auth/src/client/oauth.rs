//! A client's OAuth settings.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use super::authorization_code::UserAgent;
use super::credentials::{CredentialStore, Credentials, ErasedCredentialStore};
use super::discovery::IssuerPolicy;
use super::grant::{AssertionSource, Grant, IdentityProvider};
use super::identity::{ClientIdentity, ClientRegistration, SecretMethod};
use crate::error::AuthError;
use crate::error::AuthErrorKind::Unavailable;
use crate::http_client::OAuthHttpClient;
use crate::issuer;

/// How a client gets tokens. Pass it to `ClientBuilder::auth`.
///
/// The client discovers the issuer from the server's first challenge, signs in, refreshes, and
/// requests more scopes when a call needs them. Concurrent calls share each of those steps.
///
/// ```no_run
/// # mod mcp_sdk { pub use mcp_auth::{self as auth, Principal}; }
/// use mcp_sdk::auth::{FileStore, Loopback, OAuth};
///
/// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
/// let browser = Loopback::bind(0, |url| eprintln!("Sign in at {url}")).await?;
/// let oauth = OAuth::authorization_code(browser).store(FileStore::new("credentials.json"));
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use = "give the settings to `ClientBuilder::auth`"]
pub struct OAuth {
    pub(super) grant: Grant,
    pub(super) client: Option<ClientIdentity>,
    pub(super) client_name: Option<String>,
    pub(super) metadata_document: Option<String>,
    pub(super) issuer: Option<String>,
    trusts_discovered_issuer: bool,
    pub(super) scopes: Vec<String>,
    pub(super) has_fixed_scopes: bool,
    pub(super) secret_method: Option<SecretMethod>,
    pub(super) assumes_pkce: bool,
    pub(super) omits_resource: bool,
    pub(super) audience: Option<String>,
    pub(super) prompt: Option<String>,
    pub(super) dpop: bool,
    pub(super) store: Option<Arc<dyn ErasedCredentialStore>>,
    pub(super) http_client: OAuthHttpClient,
}

impl OAuth {
    fn new(grant: Grant) -> Self {
        Self {
            grant,
            client: None,
            client_name: None,
            metadata_document: None,
            issuer: None,
            trusts_discovered_issuer: false,
            scopes: Vec::new(),
            has_fixed_scopes: false,
            secret_method: None,
            assumes_pkce: false,
            omits_resource: false,
            audience: None,
            prompt: None,
            dpop: false,
            store: None,
            http_client: OAuthHttpClient::new(Duration::from_secs(20)),
        }
    }

    /// Acts for a user, who signs in through `agent`, with PKCE. They have 15 minutes.
    ///
    /// The client's id is the one given to [`client`](Self::client), or else its
    /// [metadata document](Self::metadata_document), or else one that it registers for itself.
    pub fn authorization_code(agent: impl UserAgent) -> Self {
        Self::new(Grant::Code(Arc::new(agent)))
    }

    /// Uses and refreshes the credentials in `store`, and never prompts the user. If they are
    /// insufficient, a call fails with [`SignInRequired`](crate::AuthErrorKind::SignInRequired).
    pub fn saved(store: impl CredentialStore) -> Self {
        Self::new(Grant::Saved).store(store)
    }

    /// Authenticates as a service, with the secret or the key of `client`. Requires
    /// [`issuer`](Self::issuer).
    pub fn client_credentials(client: ClientIdentity) -> Self {
        Self::new(Grant::ClientCredentials).client(client)
    }

    /// Acts for a user who has signed in to their organization's identity provider, with no browser
    /// step (enterprise-managed authorization). `client` is the identity at the server's issuer.
    /// Requires [`issuer`](Self::issuer).
    pub fn enterprise(client: ClientIdentity, provider: IdentityProvider) -> Self {
        Self::new(Grant::Enterprise(Box::new(provider))).client(client)
    }

    /// Authenticates as a workload with a JWT from its platform (RFC 7523). `jwt` is called for
    /// each new access token, so it can read a file that the platform rotates. Requires
    /// [`issuer`](Self::issuer).
    pub fn workload<F>(jwt: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = io::Result<String>> + Send + 'static,
    {
        Self::new(Grant::Workload(AssertionSource::new(jwt)))
    }

    /// Uses a pre-registered client. One with a secret or a key requires [`issuer`](Self::issuer).
    pub fn client(mut self, client: ClientIdentity) -> Self {
        self.client = Some(client);
        match self.secret_method {
            Some(method) => self.secret_method(method),
            None => self,
        }
    }

    /// The HTTPS URL of the client ID metadata document that you host. It is the client's id at
    /// each issuer that accepts such documents.
    pub fn metadata_document(mut self, url: impl Into<String>) -> Self {
        self.metadata_document = Some(url.into());
        self
    }

    /// The name under which the client registers, and which the user sees. The default is the name
    /// in `ClientBuilder::info`.
    pub fn client_name(mut self, name: impl Into<String>) -> Self {
        self.client_name = Some(name.into());
        self
    }

    /// Uses only this issuer, and sends its saved token with the first request.
    ///
    /// It is required with a client secret or key, a workload JWT or an enterprise grant, because
    /// the MCP server would otherwise choose who receives that credential.
    pub fn issuer(mut self, issuer: impl Into<String>) -> Self {
        self.issuer = Some(issuer.into());
        self
    }

    /// Sends the client's credentials to the first issuer that the MCP server names, if
    /// [`issuer`](Self::issuer) is not set. Use it only for a server that may see those credentials.
    pub fn trust_discovered_issuer(mut self) -> Self {
        self.trusts_discovered_issuer = true;
        self
    }

    /// Scopes to request in addition to those in the server's challenge, and instead of those in
    /// its metadata.
    pub fn scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.scopes = scopes.into_iter().map(Into::into).collect();
        self
    }

    /// Requests exactly these scopes, whatever the server names. A service needs this with Entra
    /// ID, which accepts only `api://ID/.default` from it.
    pub fn only_scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.has_fixed_scopes = true;
        self.scopes(scopes)
    }

    /// How the client secret is sent, including that of a dynamically registered client. The
    /// default is the form if the issuer lists it, and the header if it does not or rejects the
    /// form.
    pub fn secret_method(mut self, method: SecretMethod) -> Self {
        if let Some(ClientIdentity(client)) = &mut self.client {
            client.token_endpoint_auth_method = Some(method.name().to_owned());
        }
        self.secret_method = Some(method);
        self
    }

    /// Signs in at an issuer whose metadata does not list PKCE, such as Entra ID or Cognito.
    ///
    /// Use it only with an [`issuer`](Self::issuer) that you know to check S256. One that lists
    /// other methods alone is still rejected.
    pub fn assume_pkce(mut self) -> Self {
        self.assumes_pkce = true;
        self
    }

    /// Omits `resource`, for an issuer that rejects it, as Entra ID can.
    ///
    /// The scopes alone then determine the token's audience, and the server names those. Use this
    /// only with a server that you trust, or with [`only_scopes`](Self::only_scopes).
    pub fn omit_resource(mut self) -> Self {
        self.omits_resource = true;
        self
    }

    /// Sends this `audience` parameter, which selects the API at Auth0.
    pub fn audience(mut self, audience: impl Into<String>) -> Self {
        self.audience = Some(audience.into());
        self
    }

    /// The `prompt` of the sign-in page, such as `select_account`. The default is `consent` when
    /// requesting `offline_access` from an OpenID issuer, which would otherwise ignore it.
    pub fn prompt(mut self, prompt: impl Into<String>) -> Self {
        self.prompt = Some(prompt.into());
        self
    }

    /// Requests key-bound (DPoP) tokens even if the server does not require them. An issuer without
    /// DPoP returns a bearer token, which is used.
    pub fn dpop(mut self) -> Self {
        self.dpop = true;
        self
    }

    /// Keeps credentials in `store`. The default keeps them in memory, for the life of the client.
    pub fn store(mut self, store: impl CredentialStore) -> Self {
        self.store = Some(Arc::new(store));
        self
    }

    /// Uses this reqwest client for metadata and issuers, for a proxy or certificates. It should
    /// follow no redirects. The client of the MCP connection is never used for them.
    pub fn http_client(mut self, client: reqwest::Client) -> Self {
        self.http_client.use_client(client);
        self
    }
}

/// The id of the extension that a client declares for the grant of `oauth`.
pub fn get_extension_id(oauth: &OAuth) -> Option<&'static str> {
    match oauth.grant {
        Grant::ClientCredentials => Some("io.modelcontextprotocol/oauth-client-credentials"),
        Grant::Enterprise(_) => Some("io.modelcontextprotocol/enterprise-managed-authorization"),
        _ => None,
    }
}

pub(super) fn to_store_error(error: io::Error) -> AuthError {
    Unavailable.with_message(format!("cannot use the credential store: {error}"))
}

impl OAuth {
    /// Which issuers discovery may select. `first_issuer` has already received the client's
    /// identity.
    pub(super) fn issuer_policy<'a>(
        &'a self,
        first_issuer: Option<&'a String>,
    ) -> IssuerPolicy<'a> {
        let sends_credential = matches!(self.grant, Grant::Workload(_) | Grant::Enterprise(_))
            || (self.client.as_ref()).is_some_and(|ClientIdentity(client)| {
                client.client_secret.is_some() || client.key.is_some()
            });
        match self.issuer.as_ref().or(first_issuer) {
            Some(issuer) => IssuerPolicy::Only(issuer),
            None if sends_credential && !self.trusts_discovered_issuer => IssuerPolicy::None,
            None => IssuerPolicy::Any,
        }
    }

    /// Loads the credentials for this issuer and server, unless they belong to another client id.
    pub(super) async fn load(
        &self,
        issuer: &str,
        server: &str,
    ) -> Result<Option<Credentials>, AuthError> {
        let Some(store) = &self.store else {
            return Ok(None);
        };
        let saved = store.load(issuer, server).await.map_err(to_store_error)?;
        Ok(saved.filter(|saved| {
            let is_match = self.client.as_ref().is_none_or(|configured| {
                saved
                    .client
                    .as_ref()
                    .is_some_and(|client| client.client_id == configured.0.client_id)
            });
            is_match && saved.issuer == issuer && saved.server == server
        }))
    }

    pub(super) async fn save(&self, credentials: &Credentials) -> Result<(), AuthError> {
        match &self.store {
            Some(store) => store.save(credentials).await.map_err(to_store_error),
            None => Ok(()),
        }
    }

    /// The client that `credentials` were issued to, with its current secret or key.
    pub(super) fn select_client<'a>(
        &'a self,
        credentials: &'a Credentials,
    ) -> Option<&'a ClientRegistration> {
        let saved = credentials.client.as_ref()?;
        // Another issuer may have assigned the same id, and must not receive the secret.
        let is_same_issuer = (self.issuer.as_ref())
            .is_none_or(|issuer| issuer::is_same_issuer(issuer, &credentials.issuer));
        let configured = self
            .client
            .as_ref()
            .filter(|_| is_same_issuer)
            .map(|client| &client.0);
        Some(
            configured
                .filter(|configured| configured.client_id == saved.client_id)
                .unwrap_or(saved),
        )
    }
}

impl fmt::Debug for OAuth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OAuth")
            .field("client", &self.client)
            .field("issuer", &self.issuer)
            .field("scopes", &self.scopes)
            .finish_non_exhaustive()
    }
}
