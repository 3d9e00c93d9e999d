//! What a client does before a sign-in: it reads the metadata (RFC 8414) and registers (RFC 7591).

use bytes::Bytes;
use http::{Request, Response, StatusCode};
use serde::Deserialize;
use serde_json::json;

use super::message::{EndpointResult, OAuthError, build_json_response};
use crate::client::registration::{ClientMetadata, Registration};
use crate::crypto::{generate_secret, get_unix_time, hash_text};
use crate::service::Service;

const AUTH_METHODS: [&str; 3] = ["none", "client_secret_post", "client_secret_basic"];
const GRANT_TYPES: [&str; 2] = ["authorization_code", "refresh_token"];

pub(super) fn get_metadata(service: &Service) -> Response<Bytes> {
    let issuer = &service.issuer;
    let mut metadata = json!({
        "issuer": issuer,
        "authorization_endpoint": format!("{issuer}/authorize"),
        "token_endpoint": format!("{issuer}/token"),
        "registration_endpoint": format!("{issuer}/register"),
        "revocation_endpoint": format!("{issuer}/revoke"),
        "response_types_supported": ["code"],
        "response_modes_supported": ["query"],
        "grant_types_supported": GRANT_TYPES,
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": AUTH_METHODS,
        "revocation_endpoint_auth_methods_supported": AUTH_METHODS,
        "client_id_metadata_document_supported": true,
        "authorization_response_iss_parameter_supported": true,
    });
    let scopes = service.access.list_scopes();
    if !scopes.is_empty() {
        metadata["scopes_supported"] = json!(scopes);
    }
    build_json_response(StatusCode::OK, &metadata)
}

pub(super) fn register_client(request: &Request<Bytes>) -> EndpointResult {
    #[derive(Deserialize)]
    struct RegistrationRequest {
        #[serde(flatten)]
        metadata: ClientMetadata,
        token_endpoint_auth_method: Option<String>,
    }
    let reject = |reason| OAuthError::new("invalid_client_metadata", reason);
    let RegistrationRequest {
        metadata,
        token_endpoint_auth_method,
    } = serde_json::from_slice(request.body()).map_err(|error| reject(error.to_string()))?;
    metadata
        .validate()
        .map_err(|(code, reason)| OAuthError::new(code, reason))?;
    let auth_method = token_endpoint_auth_method
        .as_deref()
        .unwrap_or("client_secret_basic");
    if !AUTH_METHODS.contains(&auth_method) {
        return Err(reject(format!(
            "`token_endpoint_auth_method` must be one of {AUTH_METHODS:?}"
        )));
    }
    let secret = (auth_method != "none").then(generate_secret);
    let registration = Registration::new(metadata, secret.as_deref().map(hash_text));

    let mut response = json!(registration.metadata);
    response["client_id"] = registration.to_client_id().map_err(reject)?.into();
    response["client_id_issued_at"] = get_unix_time().into();
    response["token_endpoint_auth_method"] = auth_method.into();
    response["grant_types"] = json!(GRANT_TYPES);
    response["response_types"] = json!(["code"]);
    if let Some(secret) = secret {
        response["client_secret"] = secret.into();
        response["client_secret_expires_at"] = 0.into();
    }
    Ok(build_json_response(StatusCode::CREATED, &response))
}
