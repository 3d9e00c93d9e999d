//! The authorization request, and the user's consent to it.
//!
//! The provider knows this server as one client, and may skip its own consent page. So this page is
//! shown for every request, before the redirect to the provider. Nothing is stored until the user
//! has signed in there: the request is sealed in the form, and then in a cookie.

use std::collections::BTreeSet;

use bytes::Bytes;
use http::header::ORIGIN;
use http::{Request, Response, StatusCode};
use serde::{Deserialize, Serialize};
use url::Url;

use super::cookies::{BROWSER_COOKIE, SIGN_IN_COOKIES, SIGN_IN_SECONDS, get_cookie, set_cookie};
use super::message::{EndpointResult, OAuthError, Parameters, build_redirect};
use crate::client::metadata_document::is_document_url;
use crate::client::redirect_uri::{is_loopback, is_same_redirect_uri, validate_redirect_uri};
use crate::client::registration::{ClientMetadata, Registration};
use crate::crypto::{decode_base64, generate_secret, get_unix_time, hash_text};
use crate::page::Consent;
use crate::provider::Attempt;
use crate::service::Service;

/// Browsers drop a cookie of more than 4,096 bytes.
const MAX_COOKIE_BYTES: usize = 4000;
const MAX_STATE_BYTES: usize = 1536;
const SIGN_IN_CONTEXT: &str = "sign-in";

/// Where the result of an authorization request goes.
#[derive(Serialize, Deserialize)]
pub(super) struct ClientRedirect {
    /// As the client wrote it, and validated.
    pub(super) uri: String,
    state: Option<String>,
}

/// A validated authorization request.
#[derive(Serialize, Deserialize)]
pub(super) struct AuthorizationRequest {
    pub(super) client_id_hash: String,
    pub(super) redirect: ClientRedirect,
    pub(super) code_challenge: String,
    pub(super) scopes: BTreeSet<String>,
    expires_at: u64,
}

/// A request that the user has approved, and for which they are at the provider.
#[derive(Serialize, Deserialize)]
pub(super) struct PendingSignIn {
    pub(super) request: AuthorizationRequest,
    pub(super) state_hash: String,
    pub(super) attempt: Attempt,
}

impl ClientRedirect {
    pub(super) fn build_response(
        &self,
        service: &Service,
        result: Result<String, OAuthError>,
    ) -> Response<Bytes> {
        let mut url = Url::parse(&self.uri).expect("the redirect URI was validated");
        let mut query = url.query_pairs_mut();
        match result {
            Ok(code) => query.append_pair("code", &code),
            Err(error) => query
                .append_pair("error", error.code)
                .append_pair("error_description", &error.description),
        };
        query.extend_pairs(self.state.iter().map(|state| ("state", state)));
        query.append_pair("iss", &service.issuer);
        drop(query);
        build_redirect(StatusCode::SEE_OTHER, &url)
    }
}

impl PendingSignIn {
    /// Opens the cookie `name`, unless it is absent, altered or expired.
    pub(super) fn from_cookie(
        service: &Service,
        request: &Request<Bytes>,
        name: &str,
    ) -> Option<Self> {
        let sealed = get_cookie(service, request.headers(), name)?;
        let sign_in: Self = service.browser_key.open(SIGN_IN_CONTEXT, &sealed)?;
        sign_in.request.is_live(get_unix_time()).then_some(sign_in)
    }
}

impl AuthorizationRequest {
    fn is_live(&self, now: u64) -> bool {
        now < self.expires_at
    }
}

pub(super) async fn show_consent(service: &Service, request: &Request<Bytes>) -> EndpointResult {
    let parameters = Parameters::parse(request.uri().query().unwrap_or_default().as_bytes());
    let client_id = parameters.require("client_id")?;
    let client = find_client(service, client_id).await?;
    let uri = select_redirect_uri(&client, parameters.get("redirect_uri")?)?;
    let redirect_url = validate_redirect_uri(uri).map_err(OAuthError::invalid_request)?;
    let state = parameters.get("state")?;
    if state.is_some_and(|state| state.len() > MAX_STATE_BYTES) {
        return Err(OAuthError::invalid_request(format!(
            "`state` exceeds {MAX_STATE_BYTES} bytes"
        )));
    }
    let redirect = ClientRedirect {
        uri: uri.to_owned(),
        state: state.map(str::to_owned),
    };
    let code_challenge = match validate_parameters(service, &parameters) {
        Ok(code_challenge) => code_challenge.to_owned(),
        Err(error) if is_loopback(&redirect_url) => {
            return Ok(redirect.build_response(service, Err(error)));
        }
        // Anyone can register a URI, so a redirect with no user action would be an open redirect.
        Err(error) => return Err(error),
    };
    let authorization = AuthorizationRequest {
        client_id_hash: hash_text(client_id),
        redirect,
        code_challenge,
        scopes: parameters.select_scopes(service.access.list_scopes())?,
        expires_at: get_unix_time() + SIGN_IN_SECONDS,
    };

    // The existing value is kept, so that consent pages in other tabs stay valid.
    let browser_secret = get_cookie(service, request.headers(), BROWSER_COOKIE);
    let browser_secret = browser_secret
        .filter(|secret| is_256_bits(secret))
        .unwrap_or_else(generate_secret);
    let provider = &service.provider.settings;
    let mut response = service.branding.render_consent(&Consent {
        client_name: client
            .client_name
            .as_deref()
            .filter(|name| !name.trim().is_empty()),
        document_url: is_document_url(client_id).then_some(client_id),
        redirect_uri: &redirect_url,
        scopes: &authorization.scopes,
        provider_name: &provider.name,
        provider_scopes: &provider.scopes,
        sealed_request: &service
            .browser_key
            .seal(&format!("consent {browser_secret}"), &authorization),
    });
    set_cookie(service, &mut response, BROWSER_COOKIE, &browser_secret);
    Ok(response)
}

async fn find_client(service: &Service, client_id: &str) -> Result<ClientMetadata, OAuthError> {
    let metadata = match is_document_url(client_id) {
        true => service.documents.get_metadata(client_id).await,
        false => Registration::from_client_id(client_id)
            .map(|registration| registration.metadata)
            .ok_or_else(|| "`client_id` is not registered with this server".to_owned()),
    };
    metadata.map_err(|reason| OAuthError::new("invalid_client", reason))
}

fn select_redirect_uri<'a>(
    client: &'a ClientMetadata,
    requested: Option<&'a str>,
) -> Result<&'a str, OAuthError> {
    match (requested, &client.redirect_uris[..]) {
        (None, [only]) => Ok(only),
        (Some(requested), uris) if uris.iter().any(|uri| is_same_redirect_uri(uri, requested)) => {
            Ok(requested)
        }
        _ => Err(OAuthError::invalid_request(
            "`redirect_uri` must be one that the client registered",
        )),
    }
}

/// Returns the PKCE challenge.
fn validate_parameters<'a>(
    service: &Service,
    parameters: &'a Parameters<'_>,
) -> Result<&'a str, OAuthError> {
    if parameters.require("response_type")? != "code" {
        return Err(OAuthError::new(
            "unsupported_response_type",
            "`response_type` must be `code`",
        ));
    }
    let code_challenge = parameters.require("code_challenge")?;
    if parameters.get("code_challenge_method")? != Some("S256") || !is_256_bits(code_challenge) {
        let reason = "`code_challenge` must be a SHA-256 hash in URL-safe Base64, with the `code_challenge_method` `S256`";
        return Err(OAuthError::invalid_request(reason));
    }
    parameters.check_resources(&service.resource)?;
    Ok(code_challenge)
}

fn is_256_bits(base64: &str) -> bool {
    decode_base64(base64).is_some_and(|bytes| bytes.len() == 32)
}

pub(super) async fn submit_consent(service: &Service, request: &Request<Bytes>) -> EndpointResult {
    let parameters = Parameters::parse(request.body());
    let sealed = parameters.require("request")?;
    // `SameSite` does not separate sibling domains or loopback ports, and the origin does.
    let is_same_origin = request
        .headers()
        .get(ORIGIN)
        .is_none_or(|origin| *origin == *service.issuer);
    let mut authorization = get_cookie(service, request.headers(), BROWSER_COOKIE)
        .and_then(|secret| service.browser_key.open::<AuthorizationRequest>(&format!("consent {secret}"), sealed))
        .filter(|authorization| is_same_origin && authorization.is_live(get_unix_time()))
        .ok_or_else(|| {
            OAuthError::invalid_request("the consent form has expired, or this browser did not load it from this server with cookies enabled")
                .with_status(StatusCode::FORBIDDEN)
        })?;
    if parameters.get("action")? != Some("approve") {
        let error = OAuthError::new("access_denied", "the user denied the request");
        return Ok(authorization.redirect.build_response(service, Err(error)));
    }

    let state = generate_secret();
    let started = service.provider.start_sign_in(&state).await;
    let (provider_url, attempt) =
        started.map_err(|error| OAuthError::unavailable(&error.to_string()))?;
    authorization.expires_at = get_unix_time() + SIGN_IN_SECONDS;
    let sign_in = PendingSignIn {
        request: authorization,
        state_hash: hash_text(&state),
        attempt,
    };
    let sealed = service.browser_key.seal(SIGN_IN_CONTEXT, &sign_in);
    if sealed.len() > MAX_COOKIE_BYTES {
        let reason = format!(
            "`state`, `scope` and `redirect_uri` need {} bytes in a cookie; the limit is {MAX_COOKIE_BYTES}",
            sealed.len()
        );
        return Err(OAuthError::invalid_request(reason));
    }
    // An unused cookie sorts first, and then the oldest.
    let get_expiry = |name: &&str| {
        Some(
            PendingSignIn::from_cookie(service, request, name)?
                .request
                .expires_at,
        )
    };
    let name = SIGN_IN_COOKIES
        .into_iter()
        .min_by_key(get_expiry)
        .unwrap_or_default();
    let mut response = build_redirect(StatusCode::SEE_OTHER, &provider_url);
    set_cookie(service, &mut response, name, &sealed);
    Ok(response)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pending_sign_in_of_version_1_opens_and_expires() {
        let json = r#"{"request":{"client_id_hash":"c","redirect":{"uri":"https://host.test/cb","state":"s"},
            "code_challenge":"p","scopes":["read"],"expires_at":600},"state_hash":"h","attempt":{"code_verifier":"v","nonce":"n"}}"#;
        let PendingSignIn { request, .. } = serde_json::from_str(json).unwrap();
        assert_eq!(request.redirect.state.as_deref(), Some("s"));
        assert!(request.is_live(599) && !request.is_live(600));
    }
}
