//! The HTTP endpoints of the authorization server.

mod authorize;
mod callback;
mod cookies;
mod discovery;
mod message;
mod token;

use std::sync::Arc;

use bytes::Bytes;
use http::header::ALLOW;
use http::{HeaderValue, Method, Request, Response, StatusCode};

use self::message::OAuthError;
use crate::page::CONSENT_PATH;
use crate::service::Service;

pub(crate) const CALLBACK_PATH: &str = "/oauth/callback";
const MAX_REQUEST_BYTES: usize = 16 * 1024;

#[derive(Clone, Copy)]
pub(crate) enum Endpoint {
    Metadata,
    Register,
    Authorize,
    Consent,
    Callback,
    Token,
    Revoke,
}

/// Clients of revision 2025-03-26 assume `/register`, `/authorize` and `/token`.
pub(crate) const ENDPOINTS: [(&str, Endpoint); 7] = [
    (
        "/.well-known/oauth-authorization-server",
        Endpoint::Metadata,
    ),
    ("/register", Endpoint::Register),
    ("/authorize", Endpoint::Authorize),
    (CONSENT_PATH, Endpoint::Consent),
    (CALLBACK_PATH, Endpoint::Callback),
    ("/token", Endpoint::Token),
    ("/revoke", Endpoint::Revoke),
];

pub(crate) async fn handle_request(
    service: Arc<Service>,
    endpoint: Endpoint,
    request: Request<Bytes>,
) -> Response<Bytes> {
    let (method, is_page) = match endpoint {
        Endpoint::Metadata => ("GET", false),
        Endpoint::Authorize | Endpoint::Callback => ("GET", true),
        Endpoint::Consent => ("POST", true),
        Endpoint::Register | Endpoint::Token | Endpoint::Revoke => ("POST", false),
    };
    let is_allowed_method = request.method() == method;
    let request_bytes = request.body().len() + request.uri().query().map_or(0, str::len);
    let result = match endpoint {
        _ if !is_allowed_method => Err(reject_method(request.method(), method)),
        _ if request_bytes > MAX_REQUEST_BYTES => {
            let reason =
                format!("the request has {request_bytes} bytes; the limit is {MAX_REQUEST_BYTES}");
            Err(OAuthError::invalid_request(reason).with_status(StatusCode::PAYLOAD_TOO_LARGE))
        }
        Endpoint::Metadata => Ok(discovery::get_metadata(&service)),
        Endpoint::Register => discovery::register_client(&request),
        Endpoint::Authorize => authorize::show_consent(&service, &request).await,
        Endpoint::Consent => authorize::submit_consent(&service, &request).await,
        Endpoint::Callback => callback::finish_sign_in(&service, &request).await,
        Endpoint::Token => token::issue_tokens(&service, &request).await,
        Endpoint::Revoke => token::revoke_token(&service, &request).await,
    };
    let mut response = result.unwrap_or_else(|error| {
        tracing::debug!(
            path = request.uri().path(),
            error = error.code,
            reason = error.description,
            "rejected an OAuth request"
        );
        match is_page {
            true => service
                .branding
                .render_error(error.status, error.code, &error.description),
            false => error.into_response(),
        }
    });
    if !is_allowed_method {
        response
            .headers_mut()
            .insert(ALLOW, HeaderValue::from_static(method));
    }
    response
}

fn reject_method(actual: &Method, expected: &str) -> OAuthError {
    OAuthError::invalid_request(format!("this endpoint accepts {expected}, not {actual}"))
        .with_status(StatusCode::METHOD_NOT_ALLOWED)
}
