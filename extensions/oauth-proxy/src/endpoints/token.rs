//! The token endpoint (RFC 6749) and the revocation endpoint (RFC 7009).

use std::collections::BTreeSet;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use http::header::AUTHORIZATION;
use http::{Request, StatusCode};
use percent_encoding::percent_decode_str;
use serde_json::json;

use super::message::{EndpointResult, OAuthError, Parameters, build_json_response};
use crate::client::metadata_document::is_document_url;
use crate::client::registration::Registration;
use crate::crypto::{Key, get_unix_time, hash_text};
use crate::grant::{Grant, TokenKind, get_grant_key};
use crate::provider::ProviderError;
use crate::service::{GrantError, Service};
use crate::storage::Stored;
use crate::user::User;

/// How long refreshes succeed while the provider cannot confirm the user. After that they get 503,
/// and the grant stays.
const MAX_OUTAGE_SECONDS: u64 = 24 * 3600;

/// A code or token, and the client that presents it.
struct Presented<'a> {
    service: &'a Arc<Service>,
    token: &'a str,
    grant_id: &'a str,
    grant_key: String,
    client_id_hash: String,
}

impl<'a> Presented<'a> {
    fn parse(
        service: &'a Arc<Service>,
        kind: TokenKind,
        token: &'a str,
        client_id: &str,
    ) -> Result<Self, GrantError> {
        let grant_id = kind.parse_grant_id(token).ok_or(GrantError::Revoked)?;
        Ok(Self {
            service,
            token,
            grant_id,
            grant_key: get_grant_key(grant_id),
            client_id_hash: hash_text(client_id),
        })
    }

    /// Another client's grant is reported as unknown.
    async fn load_grant(&self) -> Result<Stored<Grant>, GrantError> {
        let grant = self.service.load_grant(&self.grant_key).await?;
        (grant.value.client_id_hash == self.client_id_hash)
            .then_some(grant)
            .ok_or(GrantError::Revoked)
    }

    async fn end_grant(&self, reason: &str) -> OAuthError {
        match self.service.storage.delete(&self.grant_key).await {
            Ok(()) => OAuthError::invalid_grant(format!(
                "{reason}, so the grant is revoked: sign in again"
            )),
            Err(error) => error.into(),
        }
    }

    /// Adds new tokens to `grant` and saves it. Returns `None` if another request has changed it.
    async fn save_new_tokens(
        &self,
        mut grant: Stored<Grant>,
        key: &Key,
        scopes: BTreeSet<String>,
    ) -> Result<Option<http::Response<Bytes>>, OAuthError> {
        let (now, lifetime) = (
            get_unix_time(),
            self.service.access_token_lifetime.as_secs(),
        );
        let scope = Vec::from_iter(scopes.iter().map(String::as_str)).join(" ");
        let (access_token, refresh_token) =
            grant
                .value
                .issue_tokens(self.grant_id, key, scopes, now + lifetime);
        grant.value.expires_at = now + lifetime.max(self.service.grant_idle_timeout.as_secs());
        let mut body = json!({"access_token": access_token, "token_type": "Bearer", "expires_in": lifetime, "refresh_token": refresh_token});
        if !scope.is_empty() {
            body["scope"] = scope.into();
        }
        let is_saved = self.service.save_grant(&self.grant_key, &grant).await?;
        Ok(is_saved.then(|| build_json_response(StatusCode::OK, &body)))
    }
}

pub(super) async fn issue_tokens(
    service: &Arc<Service>,
    request: &Request<Bytes>,
) -> EndpointResult {
    let parameters = Parameters::parse(request.body());
    let (kind, name) = match parameters.require("grant_type")? {
        "authorization_code" => (TokenKind::Code, "code"),
        "refresh_token" => (TokenKind::Refresh, "refresh_token"),
        _ => {
            return Err(OAuthError::new(
                "unsupported_grant_type",
                "`grant_type` must be `authorization_code` or `refresh_token`",
            ));
        }
    };
    let client_id = authenticate_client(request, &parameters)?;
    parameters.check_resources(&service.resource)?;
    let presented = Presented::parse(service, kind, parameters.require(name)?, &client_id)?;
    match kind {
        TokenKind::Code => redeem_code(&presented, &parameters).await,
        _ => refresh_tokens(&presented, &parameters).await,
    }
}

async fn redeem_code(presented: &Presented<'_>, parameters: &Parameters<'_>) -> EndpointResult {
    let mut grant = presented.load_grant().await?;
    let code = &mut grant.value.code;
    let key = code
        .entry
        .unlock(presented.token)
        .ok_or(GrantError::Revoked)?;
    if hash_text(parameters.require("code_verifier")?) != code.code_challenge {
        return Err(OAuthError::invalid_grant(
            "`code_verifier` does not match the `code_challenge`",
        ));
    }
    // OAuth 2.1 lets a client omit this parameter, because PKCE binds the code.
    if parameters
        .get("redirect_uri")?
        .is_some_and(|uri| uri != code.redirect_uri)
    {
        return Err(OAuthError::invalid_grant(
            "`redirect_uri` differs from that of the authorization request",
        ));
    }
    const REASON: &str = "the code was redeemed already";
    if std::mem::replace(&mut code.is_redeemed, true) {
        return Err(presented.end_grant(REASON).await);
    }
    let scopes = grant.value.scopes.clone();
    let response = presented.save_new_tokens(grant, &key, scopes).await?;
    response.ok_or_else(|| OAuthError::invalid_grant(REASON))
}

async fn refresh_tokens(presented: &Presented<'_>, parameters: &Parameters<'_>) -> EndpointResult {
    let mut confirmation = None;
    loop {
        let mut grant = presented.load_grant().await?;
        // Only a holder of one of the grant's tokens knows its id, so this token was replaced or stolen.
        let Some(key) = grant.value.use_refresh_token(presented.token) else {
            return Err(presented
                .end_grant("the refresh token was replaced by a newer one")
                .await);
        };
        match &confirmation {
            // Confirming may refresh the provider's tokens, so the grant is then loaded again.
            None => {
                confirmation = Some(confirm_user(presented, &grant.value.user, &key).await);
                continue;
            }
            Some(Ok((user, allowed_scopes))) => {
                grant.value.user.clone_from(user);
                grant.value.scopes = &grant.value.scopes & allowed_scopes;
                grant.value.verified_at = get_unix_time();
            }
            Some(Err(GrantError::Revoked)) => {
                return Err(presented
                    .end_grant("the provider or the access rules no longer admit the user")
                    .await);
            }
            Some(Err(GrantError::Unavailable(reason))) => {
                if get_unix_time() > grant.value.verified_at + MAX_OUTAGE_SECONDS {
                    return Err(OAuthError::unavailable(reason));
                }
                tracing::warn!(
                    reason,
                    "refreshing a token without the provider's confirmation"
                );
            }
        }
        let scopes = parameters.select_scopes(grant.value.scopes.clone())?;
        if let Some(response) = presented.save_new_tokens(grant, &key, scopes).await? {
            return Ok(response);
        }
    }
}

/// Returns the user as the provider now describes them, and the scopes that they are now allowed.
async fn confirm_user(
    presented: &Presented<'_>,
    stored_user: &User,
    key: &Key,
) -> Result<(User, BTreeSet<String>), GrantError> {
    let service = presented.service;
    let tokens = service
        .get_provider_tokens(&presented.grant_key, key)
        .await?;
    let user = match service.provider.fetch_user(&tokens, &service.access).await {
        // At some providers, a concurrent refresh invalidates the token that was just sent.
        Err(ProviderError::Revoked) => {
            let tokens = service
                .get_provider_tokens(&presented.grant_key, key)
                .await?;
            service
                .provider
                .fetch_user(&tokens, &service.access)
                .await?
        }
        result => result?,
    };
    let allowed_scopes = service
        .access
        .evaluate(&user)
        .await
        .map_err(GrantError::Unavailable)?;
    let allowed_scopes = allowed_scopes.filter(|_| user.id == stored_user.id);
    Ok((user, allowed_scopes.ok_or(GrantError::Revoked)?))
}

/// A refresh token ends its grant, and an access token only itself. An unknown token succeeds.
pub(super) async fn revoke_token(
    service: &Arc<Service>,
    request: &Request<Bytes>,
) -> EndpointResult {
    let parameters = Parameters::parse(request.body());
    let client_id = authenticate_client(request, &parameters)?;
    let token = parameters.require("token")?;
    let revoke = async {
        if let Ok(presented) = Presented::parse(service, TokenKind::Refresh, token, &client_id) {
            presented.load_grant().await?;
            return Ok(service.storage.delete(&presented.grant_key).await?);
        }
        let presented = Presented::parse(service, TokenKind::Access, token, &client_id)?;
        loop {
            let mut grant = presented.load_grant().await?;
            (grant.value.access_tokens)
                .retain(|access_token| access_token.entry.unlock(token).is_none());
            if service.save_grant(&presented.grant_key, &grant).await? {
                return Ok(());
            }
        }
    };
    match revoke.await {
        Ok(()) | Err(GrantError::Revoked) => Ok(build_json_response(StatusCode::OK, &json!({}))),
        Err(error) => Err(error.into()),
    }
}

/// Returns the `client_id`. A client with a secret may send it in the header or in the body.
fn authenticate_client(
    request: &Request<Bytes>,
    parameters: &Parameters<'_>,
) -> Result<String, OAuthError> {
    let reject =
        |reason| OAuthError::new("invalid_client", reason).with_status(StatusCode::UNAUTHORIZED);
    let (client_id, secret) = match parse_basic_credentials(request) {
        Some((client_id, secret)) => (client_id, Some(secret)),
        None => (
            parameters
                .get("client_id")?
                .ok_or_else(|| reject("`client_id` is missing"))?
                .to_owned(),
            parameters.get("client_secret")?.map(str::to_owned),
        ),
    };
    if is_document_url(&client_id) {
        return Ok(client_id);
    }
    let registration = Registration::from_client_id(&client_id)
        .ok_or_else(|| reject("`client_id` is not registered with this server"))?;
    match registration.secret_hash {
        Some(hash) if secret.is_none_or(|secret| hash_text(&secret) != hash) => {
            Err(reject("`client_secret` is missing or incorrect"))
        }
        _ => Ok(client_id),
    }
}

fn parse_basic_credentials(request: &Request<Bytes>) -> Option<(String, String)> {
    let (scheme, encoded) = request
        .headers()
        .get(AUTHORIZATION)?
        .to_str()
        .ok()?
        .split_once(' ')?;
    let decoded = STANDARD
        .decode(encoded)
        .ok()
        .filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
    let (client_id, secret) = str::from_utf8(&decoded).ok()?.rsplit_once(':')?;
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    Some((decode(client_id), decode(secret)))
}
