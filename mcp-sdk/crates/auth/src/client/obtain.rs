//! Obtains a new token with the configured grant.

use std::time::Duration;

use super::authorization_code::AuthorizationRequest;
use super::authorization_code::Observer;
use super::credentials::Credentials;
use super::discovery::DiscoveredIssuer;
use super::grant::{Grant, scope};
use super::identity::ClientIdentity;
use super::key::SigningKey;
use super::oauth::OAuth;
use super::registration;
use super::token::{Form, TokenClient};
use crate::error::AuthError;
use crate::error::AuthErrorKind::{Denied, SignInRequired};
use crate::issuer::{Metadata, is_listed};

const JWT_BEARER: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";
const OFFLINE_ACCESS: &str = "offline_access";
const SIGN_IN_TIMEOUT: Duration = Duration::from_secs(15 * 60);

/// Adds a token for its scopes to `requested`. `user` is `None` if the user may not be prompted.
pub(super) async fn obtain_token(
    settings: &OAuth,
    target: &DiscoveredIssuer,
    mut requested: Credentials,
    user: Option<&dyn Observer>,
) -> Result<Credentials, AuthError> {
    let issuer = &target.issuer;
    let mut client = settings.client.as_ref().map(|client| client.0.clone());
    requested.omits_resource = settings.omits_resource;
    let assertion = |assertion| {
        [
            vec![
                ("grant_type", JWT_BEARER.to_owned()),
                ("assertion", assertion),
            ],
            request(settings, &requested),
        ]
        .concat()
    };
    let mut form = match (&settings.grant, user) {
        (Grant::ClientCredentials, _) => [
            vec![("grant_type", "client_credentials".to_owned())],
            request(settings, &requested),
        ]
        .concat(),
        (Grant::Workload(source), _) => assertion(source.next("the workload's token").await?),
        (Grant::Enterprise(provider), _) => {
            assertion(provider.exchange(&settings.http_client, &requested).await?)
        }
        (Grant::Code(agent), Some(user)) => {
            let authorization =
                AuthorizationRequest::new(issuer, agent.redirect_uri(), settings.assumes_pkce)?;
            // As the only scope, `offline_access` would replace the issuer's default scopes.
            if is_listed(&issuer.scopes_supported, OFFLINE_ACCESS)
                && !requested.scopes.is_empty()
                && !settings.has_fixed_scopes
            {
                requested.add_scopes([&OFFLINE_ACCESS.to_owned()]);
            }
            let client = client.insert(
                registration::get_or_register_client(
                    settings,
                    issuer,
                    &requested,
                    agent.redirect_uri(),
                )
                .await?,
            );
            let mut request = request(settings, &requested);
            request.extend(prompt(settings, issuer, &requested).map(|prompt| ("prompt", prompt)));
            request.extend(requested.resource_parameter());
            let url = authorization.url(&client.client_id, &request);
            let redirect = user.wait_for_user(Box::pin(async {
                let redirect =
                    tokio::time::timeout(SIGN_IN_TIMEOUT, agent.authorize(url.as_str())).await;
                redirect.map_err(|_| {
                    Denied.with_message("the sign-in was not finished within 15 minutes")
                })?
            }));
            authorization.finish(&redirect.await?)?
        }
        (Grant::Code(_) | Grant::Saved, _) => return Err(sign_in_required(&requested)),
    };
    form.extend(requested.resource_parameter());
    let was_bound = requested.token.as_ref().is_some_and(|token| token.is_bound);
    let dpop_key = (settings.dpop || target.needs_dpop || was_bound)
        .then(SigningKey::generate)
        .transpose()?;
    let token_client = TokenClient {
        http_client: &settings.http_client,
        issuer,
        client: client.as_ref(),
        dpop_key,
    };
    let (token, mut granted) = token_client.request_token(form).await?;
    // Slack and GitHub join the granted scopes with commas. That list is not a new scope.
    granted.retain(|scope| {
        !requested.covers(&scope.split(',').map(str::to_owned).collect::<Vec<_>>())
    });
    requested.add_scopes(&granted);
    requested.token = Some(token);
    // A later run may refresh from the store alone. A service is always configured with its secret,
    // so that is not saved.
    requested.client = match settings.grant {
        Grant::Code(_) => client,
        _ => client.map(|client| ClientIdentity::new(client.client_id).0),
    };
    Ok(requested)
}

/// The `scope` and `audience` parameters.
fn request(settings: &OAuth, requested: &Credentials) -> Form {
    let mut form = scope(requested);
    form.extend(
        settings
            .audience
            .clone()
            .map(|audience| ("audience", audience)),
    );
    form
}

/// An issuer ignores `offline_access` without `prompt=consent` (OpenID Connect Core, section 11).
fn prompt(settings: &OAuth, issuer: &Metadata, requested: &Credentials) -> Option<String> {
    let is_openid = issuer.id_token_signing_alg_values_supported.is_some()
        || is_listed(&issuer.scopes_supported, "openid");
    let is_offline = requested.scopes.iter().any(|scope| scope == OFFLINE_ACCESS);
    (settings.prompt.clone()).or_else(|| (is_openid && is_offline).then(|| "consent".to_owned()))
}

pub(super) fn sign_in_required(requested: &Credentials) -> AuthError {
    let scopes = match requested.scopes.join(" ") {
        none if none.is_empty() => none,
        scopes => format!(", with the scopes {}", crate::error::quote(&scopes)),
    };
    SignInRequired.with_message(format!("{} needs a new sign-in{scopes}", requested.server))
}
