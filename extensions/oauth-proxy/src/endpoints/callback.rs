//! The provider's redirect back to this server, which creates the grant.

use std::time::Duration;

use bytes::Bytes;
use http::Request;

use super::authorize::{AuthorizationRequest, PendingSignIn};
use super::cookies::{SIGN_IN_COOKIES, SIGN_IN_SECONDS, set_cookie};
use super::message::{EndpointResult, OAuthError, Parameters};
use crate::crypto::{Key, generate_id, get_unix_time, hash_text};
use crate::grant::{
    AuthorizationCode, Grant, TokenEntry, TokenKind, get_grant_key, seal_provider_tokens,
};
use crate::provider::{Attempt, ProviderError};
use crate::service::Service;

/// How long a client has to redeem its code.
const CODE_SECONDS: u64 = 120;

pub(super) async fn finish_sign_in(service: &Service, request: &Request<Bytes>) -> EndpointResult {
    let parameters = Parameters::parse(request.uri().query().unwrap_or_default().as_bytes());
    let state_hash = hash_text(parameters.require("state")?);
    let find_sign_in = |name| {
        let sign_in = PendingSignIn::from_cookie(service, request, name)?;
        (sign_in.state_hash == state_hash).then_some((name, sign_in))
    };
    let (
        cookie_name,
        PendingSignIn {
            request: authorization,
            attempt,
            ..
        },
    ) = SIGN_IN_COOKIES
        .into_iter()
        .find_map(find_sign_in)
        .ok_or_else(reject_state)?;
    let state_key = format!("state:{state_hash}");
    if service.storage.get::<bool>(&state_key).await?.is_some() {
        return Err(reject_state());
    }
    let result = create_grant(service, &parameters, &authorization, attempt, &state_key).await;
    let mut response = authorization.redirect.build_response(service, result);
    set_cookie(service, &mut response, cookie_name, "");
    Ok(response)
}

fn reject_state() -> OAuthError {
    OAuthError::invalid_request(
        "`state` has expired, was used already, or belongs to a sign-in in another browser",
    )
}

/// Returns the authorization code for the client.
async fn create_grant(
    service: &Service,
    parameters: &Parameters<'_>,
    authorization: &AuthorizationRequest,
    attempt: Attempt,
    state_key: &str,
) -> Result<String, OAuthError> {
    match parameters.get("error")? {
        None => {}
        Some("access_denied") => {
            return Err(OAuthError::new(
                "access_denied",
                "the user or the provider denied the request",
            ));
        }
        Some(error) => {
            return Err(OAuthError::unavailable(&format!(
                "the provider returned the error {error:.64?}"
            )));
        }
    }
    let describe = |error: ProviderError| OAuthError::unavailable(&error.to_string());
    let tokens = service
        .provider
        .finish_sign_in(parameters.require("code")?, attempt)
        .await
        .map_err(describe)?;
    let user = service
        .provider
        .fetch_user(&tokens, &service.access)
        .await
        .map_err(describe)?;
    let allowed_scopes = service
        .access
        .evaluate(&user)
        .await
        .map_err(|reason| OAuthError::unavailable(&reason))?;
    let Some(allowed_scopes) = allowed_scopes else {
        tracing::info!(user = user.id, "no access rule admits the user");
        return Err(OAuthError::new(
            "access_denied",
            "this account may not use this server",
        ));
    };
    if !service
        .storage
        .replace(state_key, None, &true, Duration::from_secs(SIGN_IN_SECONDS))
        .await?
    {
        return Err(reject_state());
    }

    let (grant_id, key, now) = (generate_id(), Key::generate(), get_unix_time());
    let (code, entry) = TokenEntry::issue(TokenKind::Code, &grant_id, &key);
    let grant = Grant {
        client_id_hash: authorization.client_id_hash.clone(),
        user,
        scopes: &authorization.scopes & &allowed_scopes,
        verified_at: now,
        expires_at: now + CODE_SECONDS,
        code: AuthorizationCode {
            entry,
            redirect_uri: authorization.redirect.uri.clone(),
            code_challenge: authorization.code_challenge.clone(),
            is_redeemed: false,
        },
        access_tokens: Vec::new(),
        used_refresh_token: None,
        unused_refresh_tokens: Vec::new(),
        provider_tokens: seal_provider_tokens(&key, &tokens),
        refresh_locked_until: 0,
    };
    service
        .create_grant(&get_grant_key(&grant_id), &grant)
        .await?;
    Ok(code)
}
