//! This server as an OAuth client of the provider.

use oauth2::basic::{
    BasicErrorResponse, BasicRevocationErrorResponse, BasicTokenIntrospectionResponse,
    BasicTokenType,
};
use oauth2::{
    AuthType, AuthUrl, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointNotSet,
    EndpointSet, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, RefreshToken, RequestTokenError,
    Scope, StandardRevocableToken, StandardTokenResponse, TokenResponse, TokenUrl,
};
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;
use url::Url;

use super::identity::{self, IdentitySource};
use super::settings::{EndpointSource, Provider, ProviderKind};
use super::transport::{ProviderError, Transport};
use crate::access::Access;
use crate::client::redirect_uri::parse_secure_url;
use crate::crypto::{generate_id, generate_secret, get_unix_time};
use crate::user::User;

#[derive(Debug, Serialize, Deserialize)]
struct OpenIdFields {
    id_token: Option<String>,
}

impl oauth2::ExtraTokenFields for OpenIdFields {}

type TokenReply = StandardTokenResponse<OpenIdFields, BasicTokenType>;
type OAuthClient<Endpoint = EndpointSet> = oauth2::Client<
    BasicErrorResponse,
    TokenReply,
    BasicTokenIntrospectionResponse,
    StandardRevocableToken,
    BasicRevocationErrorResponse,
    Endpoint,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    Endpoint,
>;

/// The fields of an OpenID discovery document that the proxy uses.
#[derive(Clone, Deserialize)]
struct Endpoints {
    issuer: Option<String>,
    authorization_endpoint: Url,
    token_endpoint: Url,
    userinfo_endpoint: Option<Url>,
    #[serde(default)]
    scopes_supported: Vec<String>,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
}

/// A user's tokens at the provider. Part of the stored grant, in encrypted form.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ProviderTokens {
    pub(crate) access_token: String,
    pub(crate) refresh_token: Option<String>,
    pub(crate) expires_at: Option<u64>,
    /// The latest ID token, which describes the user.
    pub(crate) id_token: Option<String>,
}

/// The secrets of one authorization request to the provider.
#[derive(Serialize, Deserialize)]
pub(crate) struct Attempt {
    code_verifier: String,
    nonce: String,
}

pub(crate) struct ProviderClient {
    pub(crate) settings: Provider,
    callback_url: Url,
    transport: Transport,
    /// A failed discovery leaves this empty, so that the next sign-in retries it.
    endpoints: OnceCell<Endpoints>,
}

impl ProviderClient {
    pub(crate) fn new(
        settings: Provider,
        access: &Access,
        callback_url: Url,
    ) -> Result<Self, String> {
        if settings.client_id.is_empty() || settings.client_secret.is_empty() {
            return Err("the provider's `client_id` and `client_secret` must not be empty".into());
        }
        let endpoints = match &settings.source {
            EndpointSource::Discovery { issuer } => {
                parse_secure_url("issuer", issuer).map(|_| None)?
            }
            EndpointSource::Fixed {
                authorization,
                token,
                user,
            } => Some(Endpoints {
                issuer: None,
                authorization_endpoint: parse_secure_url("authorization_url", authorization)?,
                token_endpoint: parse_secure_url("token_url", token)?,
                userinfo_endpoint: Some(parse_secure_url("user_url", user)?),
                scopes_supported: Vec::new(),
                token_endpoint_auth_methods_supported: Some(Vec::new()),
            }),
        };
        Ok(Self {
            settings: settings.adapt_to_access(access)?,
            callback_url,
            transport: Transport::new()?,
            endpoints: OnceCell::new_with(endpoints),
        })
    }

    async fn get_endpoints(&self) -> Result<&Endpoints, ProviderError> {
        self.endpoints
            .get_or_try_init(|| self.discover_endpoints())
            .await
    }

    async fn discover_endpoints(&self) -> Result<Endpoints, ProviderError> {
        let issuer = self.settings.identifying_url().trim_end_matches('/');
        let url = format!("{issuer}/.well-known/openid-configuration");
        let url = parse_secure_url("issuer", &url).map_err(ProviderError::Unavailable)?;
        let endpoints: Option<Endpoints> = self.transport.get_json(&url, None).await?;
        let endpoints =
            endpoints.ok_or_else(|| ProviderError::Unavailable(format!("{url} was not found")))?;
        let declared_issuer = endpoints.issuer.as_deref().unwrap_or_default();
        // Entra's issuer contains the tenant's id, or `{tenantid}`, whichever name the URL has.
        let is_entra = self.settings.kind == ProviderKind::Entra && !declared_issuer.is_empty();
        if declared_issuer.trim_end_matches('/') != issuer && !is_entra {
            let reason =
                format!("{url} declares the issuer {declared_issuer:?}; expected {issuer:?}");
            return Err(ProviderError::Unavailable(reason));
        }
        let urls = [&endpoints.authorization_endpoint, &endpoints.token_endpoint];
        for url in urls.into_iter().chain(&endpoints.userinfo_endpoint) {
            parse_secure_url("discovered endpoint", url.as_str())
                .map_err(ProviderError::Unavailable)?;
        }
        Ok(endpoints)
    }

    fn build_client(&self, endpoints: &Endpoints) -> OAuthClient {
        // OpenID Connect Discovery makes `client_secret_basic` the default.
        let methods = endpoints.token_endpoint_auth_methods_supported.as_ref();
        let uses_basic_auth = self.settings.uses_basic_auth
            || methods
                .is_none_or(|methods| methods.iter().any(|method| method == "client_secret_basic"));
        OAuthClient::<EndpointNotSet>::new(ClientId::new(self.settings.client_id.clone()))
            .set_client_secret(ClientSecret::new(self.settings.client_secret.clone()))
            .set_auth_type(if uses_basic_auth {
                AuthType::BasicAuth
            } else {
                AuthType::RequestBody
            })
            .set_auth_uri(AuthUrl::from_url(endpoints.authorization_endpoint.clone()))
            .set_token_uri(TokenUrl::from_url(endpoints.token_endpoint.clone()))
            .set_redirect_uri(RedirectUrl::from_url(self.callback_url.clone()))
    }

    /// Returns the URL at which the user signs in to the provider.
    pub(crate) async fn start_sign_in(&self, state: &str) -> Result<(Url, Attempt), ProviderError> {
        let endpoints = self.get_endpoints().await?;
        let attempt = Attempt {
            code_verifier: generate_secret(),
            nonce: generate_id(),
        };
        let verifier = PkceCodeVerifier::new(attempt.code_verifier.clone());
        let mut settings = self.settings.clone();
        if endpoints
            .scopes_supported
            .iter()
            .any(|scope| scope == "offline_access")
        {
            // OpenID Connect Core, section 11: an issuer ignores this scope without `prompt=consent`.
            // Entra does not, and that prompt would block users who depend on an administrator's consent.
            let has_prompt = settings.parameters.iter().any(|(name, _)| name == "prompt");
            if settings.kind == ProviderKind::OpenId && !has_prompt {
                settings = settings.parameter("prompt", "consent");
            }
            settings = settings.scopes(["offline_access"]);
        }
        if endpoints.issuer.is_some() {
            settings = settings.parameter("nonce", &attempt.nonce);
        }
        let client = self.build_client(endpoints);
        let mut request = client
            .authorize_url(|| CsrfToken::new(state.to_owned()))
            .add_scopes(settings.scopes.into_iter().map(Scope::new))
            .set_pkce_challenge(PkceCodeChallenge::from_code_verifier_sha256(&verifier));
        for (name, value) in settings.parameters {
            request = request.add_extra_param(name, value);
        }
        Ok((request.url().0, attempt))
    }

    /// Redeems the provider's authorization code.
    pub(crate) async fn finish_sign_in(
        &self,
        code: &str,
        attempt: Attempt,
    ) -> Result<ProviderTokens, ProviderError> {
        let endpoints = self.get_endpoints().await?;
        let client = self.build_client(endpoints);
        let reply = client
            .exchange_code(AuthorizationCode::new(code.to_owned()))
            .set_pkce_verifier(PkceCodeVerifier::new(attempt.code_verifier))
            .request_async(&self.transport)
            .await;
        let tokens = convert_reply(reply)?;
        if let Some(issuer) = &endpoints.issuer {
            identity::validate_id_token(
                &self.settings,
                issuer,
                tokens.id_token.as_deref(),
                &attempt.nonce,
            )?;
        }
        Ok(tokens)
    }

    pub(crate) async fn refresh_tokens(
        &self,
        old: &ProviderTokens,
    ) -> Result<ProviderTokens, ProviderError> {
        let refresh_token = old.refresh_token.clone().ok_or(ProviderError::Revoked)?;
        let client = self.build_client(self.get_endpoints().await?);
        let reply = client
            .exchange_refresh_token(&RefreshToken::new(refresh_token))
            .request_async(&self.transport)
            .await;
        let mut tokens = convert_reply(reply)?;
        // A provider that does not rotate its refresh tokens omits them.
        tokens.refresh_token = tokens.refresh_token.or(old.refresh_token.clone());
        tokens.id_token = tokens.id_token.or(old.id_token.clone());
        Ok(tokens)
    }

    /// Fetches what `access` needs to know about the owner of `tokens`.
    pub(crate) async fn fetch_user(
        &self,
        tokens: &ProviderTokens,
        access: &Access,
    ) -> Result<User, ProviderError> {
        let endpoints = self.get_endpoints().await?;
        let source = IdentitySource {
            settings: &self.settings,
            transport: &self.transport,
            user_url: endpoints.userinfo_endpoint.as_ref(),
            access_token: &tokens.access_token,
            id_token: endpoints.issuer.as_ref().and(tokens.id_token.as_deref()),
        };
        source.fetch_user(access).await
    }
}

fn convert_reply(
    reply: Result<TokenReply, RequestTokenError<ProviderError, BasicErrorResponse>>,
) -> Result<ProviderTokens, ProviderError> {
    let reply = reply.map_err(|error| match error {
        RequestTokenError::Request(error) => error,
        // This variant holds the body, and its message may quote a token.
        RequestTokenError::Parse(error, _) => ProviderError::Unavailable(format!(
            "the token response is invalid at `{}`",
            error.path()
        )),
        error => ProviderError::Unavailable(format!("the token request failed: {error}")),
    })?;
    // Some providers write 0 for a token that does not expire.
    let lifetime = reply.expires_in().filter(|lifetime| !lifetime.is_zero());
    Ok(ProviderTokens {
        access_token: reply.access_token().secret().clone(),
        refresh_token: reply.refresh_token().map(|token| token.secret().clone()),
        expires_at: lifetime.map(|lifetime| get_unix_time().saturating_add(lifetime.as_secs())),
        id_token: reply.extra_fields().id_token.clone(),
    })
}
