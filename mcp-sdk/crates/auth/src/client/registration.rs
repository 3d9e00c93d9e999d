//! Gets a client id for the authorization-code flow, in the specification's order of preference.

use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method};
use reqwest::{Request, Url};
use serde_json::{Value, json};

use super::clock::unix_millis;
use super::credentials::Credentials;
use super::identity::{ClientIdentity, ClientRegistration, PUBLIC};
use super::oauth::OAuth;
use super::token;
use crate::error::AuthErrorKind::{Denied, Invalid, Unsupported};
use crate::error::{AuthError, quote};
use crate::http_client;
use crate::issuer::{BASIC, Metadata, POST, is_listed};

/// `existing` holds this issuer's earlier registration, if any, and the scopes to request.
pub(super) async fn get_or_register_client(
    settings: &OAuth,
    issuer: &Metadata,
    existing: &Credentials,
    redirect_uri: &str,
) -> Result<ClientRegistration, AuthError> {
    if let Some(ClientIdentity(client)) = &settings.client {
        return Ok(client.clone());
    }
    if let Some(document) = &settings.metadata_document {
        if !Url::parse(document).is_ok_and(|url| url.scheme() == "https" && url.path() != "/") {
            return Err(Invalid
                .with_message("a client's metadata document must be at an HTTPS URL with a path"));
        }
        if issuer.client_id_metadata_document_supported == Some(true) {
            return Ok(ClientIdentity::new(document).0);
        }
    }
    let is_usable = |client: &&ClientRegistration| {
        let is_unexpired = client
            .client_secret_expires_at
            .is_none_or(|end| end == 0 || end > unix_millis() / 1000 + 60);
        // An issuer may deny a client the scopes that it did not register.
        let covers = (client.registered_scopes.as_ref())
            .is_none_or(|scopes| existing.scopes.iter().all(|scope| scopes.contains(scope)));
        is_unexpired && covers && client.registered_redirect_uri.as_deref() == Some(redirect_uri)
    };
    match existing.client.as_ref().filter(is_usable) {
        Some(client) => Ok(client.clone()),
        None => register(settings, issuer, redirect_uri, &existing.scopes).await,
    }
}

/// RFC 7591.
async fn register(
    settings: &OAuth,
    issuer: &Metadata,
    redirect_uri: &str,
    scopes: &[String],
) -> Result<ClientRegistration, AuthError> {
    if issuer.registration_endpoint.is_none() {
        let issuer = quote(&issuer.issuer);
        return Err(Unsupported.with_message(format!("the issuer {issuer} has no registration endpoint: register a client there, and configure its client id")));
    }
    let url = issuer.endpoint(
        "registration endpoint",
        issuer.registration_endpoint.as_deref(),
    )?;
    let offered = |method: &&str| is_listed(&issuer.token_endpoint_auth_methods_supported, method);
    let is_web = Url::parse(redirect_uri)
        .is_ok_and(|url| url.scheme() == "https" && !http_client::is_loopback(&url));
    let refreshes = issuer.grant_types_supported.is_none()
        || is_listed(&issuer.grant_types_supported, "refresh_token");
    let grants: &[&str] = if refreshes {
        &["authorization_code", "refresh_token"]
    } else {
        &["authorization_code"]
    };
    let chosen = settings.secret_method.map(|method| method.name());
    let method = chosen.or_else(|| [PUBLIC, POST, BASIC].into_iter().find(offered));
    let description = json!({
        "client_name": settings.client_name.as_deref().unwrap_or(env!("CARGO_PKG_NAME")),
        "redirect_uris": [redirect_uri],
        "grant_types": grants,
        "response_types": ["code"],
        "application_type": if is_web { "web" } else { "native" },
        "token_endpoint_auth_method": method.unwrap_or(PUBLIC),
    });
    let mut scoped = description.clone();
    if !scopes.is_empty() {
        scoped["scope"] = scopes.join(" ").into();
    }
    let response = match post(settings, &url, &scoped, redirect_uri).await {
        // Some issuers accept only their own scopes at registration, but grant a server's scopes
        // later.
        Err(error) if error.kind() == Denied && !scopes.is_empty() => {
            tracing::debug!(%error, "registering again, with no scopes");
            post(settings, &url, &description, redirect_uri).await?
        }
        response => response?,
    };
    // The response echoes everything registered, so a missing `scope` means that the issuer stores
    // none.
    let registered_scopes = match response["scope"].as_str() {
        Some(listed) => Some(listed.split_whitespace().map(str::to_owned).collect()),
        None => scopes.is_empty().then(Vec::new),
    };
    let text = |name: &str| {
        response[name]
            .as_str()
            .filter(|text| !text.is_empty())
            .map(str::to_owned)
    };
    Ok(ClientRegistration {
        client_id: text("client_id").ok_or_else(|| {
            Unsupported.with_message("the issuer's registration has no `client_id`")
        })?,
        client_secret: text("client_secret"),
        client_secret_expires_at: response["client_secret_expires_at"].as_u64(),
        token_endpoint_auth_method: text("token_endpoint_auth_method")
            .or(chosen.map(str::to_owned)),
        registered_redirect_uri: Some(redirect_uri.to_owned()),
        registered_scopes,
        ..ClientRegistration::default()
    })
}

async fn post(
    settings: &OAuth,
    url: &Url,
    description: &Value,
    redirect_uri: &str,
) -> Result<Value, AuthError> {
    let mut request = Request::new(Method::POST, url.clone());
    request
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    *request.body_mut() = Some(description.to_string().into());
    let what = format!("to register a client that redirects to {redirect_uri},");
    let response = settings.http_client.send(request).await?;
    Ok(token::parse_response(&response, &what, std::iter::empty())?)
}
