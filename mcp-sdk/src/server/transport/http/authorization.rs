//! Authorization on the HTTP routes: rejections with their challenges, and the public metadata.

use std::io;
use std::time::Duration;

use axum::body::Body;
use futures_util::StreamExt;
use http::header::{
    ACCESS_CONTROL_ALLOW_ORIGIN, ALLOW, AUTHORIZATION, CACHE_CONTROL, CONTENT_TYPE,
    WWW_AUTHENTICATE,
};
use http::request::Parts;
use http::{HeaderValue, Method, StatusCode};

use super::guard;
use super::response::{self, HttpResponse, Rejection, RequiredScopes};
use super::service::{Route, Service};
use crate::auth::Protection;
use crate::handler::request_error::RequestError;
use crate::server::builder::Server;
use crate::server::http_settings::HttpSettings;
use mcp_auth::server::authenticator::{AuthRejection, Authenticator, Surface};

/// How long the body of a rejected request is read and discarded.
const DISCARD_TIMEOUT: Duration = Duration::from_secs(2);

impl Server {
    /// Requires a bearer token on every HTTP route but the readiness check, and publishes where to
    /// get one. Functions take the caller as [`&Principal`](crate::Principal).
    ///
    /// A missing or invalid token gets 401, and one that lacks a scope 403, each with its
    /// challenge. If the verifier is unavailable, the status is 503. Stdio has no tokens: see
    /// [`local_principal`](Self::local_principal).
    ///
    /// The server refuses to start if a URL or a scope in `protection` is not valid.
    pub fn auth(mut self, protection: impl Into<Protection>) -> Self {
        self.http.protection = Some(protection.into());
        self
    }
}

/// If the server is protected, creates its authenticator and adds its host and metadata routes.
pub(super) fn add_protection(
    mut settings: HttpSettings,
    routes: &mut Vec<(String, Route)>,
) -> io::Result<(HttpSettings, Option<Box<Authenticator>>)> {
    let Some(protection) = settings.protection.take() else {
        return Ok((settings, None));
    };
    let legacy_path = routes
        .iter()
        .find(|(_, route)| *route == Route::LegacyStream)
        .map(|(path, _)| path.as_str());
    let gate = Authenticator::new(protection, &settings.path, legacy_path)
        .map_err(|message| io::Error::new(io::ErrorKind::InvalidInput, message))?;
    settings.hosts.extend(gate.host.clone());
    routes.extend(
        gate.paths
            .iter()
            .map(|(path, surface)| (path.clone(), Route::Metadata(*surface))),
    );
    Ok((settings, Some(Box::new(gate))))
}

fn get_surface(route: Route) -> Surface {
    match route {
        Route::LegacyStream | Route::LegacyMessages => Surface::Legacy,
        _ => Surface::Endpoint,
    }
}

/// The metadata is the same for everyone, so a page of any origin may read it.
pub(super) fn serve_metadata(
    gate: &Authenticator,
    surface: Surface,
    request: &Parts,
) -> HttpResponse {
    let mut response = match request.method {
        Method::GET | Method::HEAD => {
            let mut response = response::with_status(StatusCode::OK, gate.document(surface).into());
            response
                .headers_mut()
                .insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
            response
                .headers_mut()
                .insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
            response
        }
        Method::OPTIONS => guard::build_preflight(&request.headers),
        _ => {
            let mut response = response::with_status(StatusCode::METHOD_NOT_ALLOWED, Body::empty());
            response
                .headers_mut()
                .insert(ALLOW, HeaderValue::from_static("GET, HEAD"));
            response
        }
    };
    response
        .headers_mut()
        .insert(ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*"));
    response
}

impl Service {
    /// Adds the principal to the request's extensions, or returns the rejection.
    pub(super) async fn authenticate(
        &self,
        gate: &Authenticator,
        route: Route,
        request: &mut Parts,
        body: &mut Body,
    ) -> Option<HttpResponse> {
        let denial = match gate.authenticate(&request.headers).await {
            Ok(principal) => {
                request.extensions.insert(principal);
                // This keeps the token out of the log of a handler that prints its headers.
                if let Some(token) = request.headers.get_mut(AUTHORIZATION) {
                    token.set_sensitive(true);
                }
                return None;
            }
            Err(denial) => denial,
        };
        let unauthorized = |message: String| Rejection::new(StatusCode::UNAUTHORIZED, message);
        let rejection = match &denial {
            AuthRejection::NoToken => unauthorized(
                "this server needs a token: send `Authorization: Bearer <token>`".into(),
            ),
            AuthRejection::Invalid(reason) => unauthorized(reason.clone()),
            AuthRejection::Malformed => Rejection::new(
                StatusCode::BAD_REQUEST,
                "send one Authorization header, in ASCII",
            ),
            AuthRejection::Scopes(required_scopes) => Rejection::new(
                StatusCode::FORBIDDEN,
                format!(
                    "this server needs the scopes: {}",
                    gate.scopes(required_scopes)
                ),
            ),
            AuthRejection::Unavailable => {
                RequestError::busy("the server cannot check tokens now: try again shortly").into()
            }
        };
        let mut response = rejection.into_response();
        response.headers_mut().extend(
            gate.challenge(get_surface(route), &denial)
                .map(|value| (WWW_AUTHENTICATE, value)),
        );
        discard_body(std::mem::take(body), self.core.limits().message_bytes).await;
        Some(response)
    }

    /// Adds the challenge to the rejection of a call that needs more scopes or a new sign-in.
    pub(super) fn add_call_challenge(&self, route: Option<Route>, response: &mut HttpResponse) {
        let (Some(gate), Some(route)) = (&self.gate, route) else {
            return;
        };
        let needs_sign_in = response.status() == StatusCode::UNAUTHORIZED
            && !response.headers().contains_key(WWW_AUTHENTICATE);
        let rejection = match response.extensions_mut().remove() {
            Some(RequiredScopes(scopes)) => AuthRejection::Scopes(scopes),
            None if needs_sign_in => AuthRejection::Invalid("the caller must sign in again".into()),
            None => return,
        };
        let challenge = gate.challenge(get_surface(route), &rejection);
        (response.headers_mut()).extend(challenge.map(|value| (WWW_AUTHENTICATE, value)));
    }
}

/// Closing the socket while the client is sending resets the connection. The client would then miss
/// the challenge, and could not tell whether its call ran.
async fn discard_body(body: Body, mut remaining_bytes: usize) {
    let mut chunks = body.into_data_stream();
    let reading = async {
        while let Some(Ok(chunk)) = chunks.next().await
            && let Some(rest) = remaining_bytes.checked_sub(chunk.len())
        {
            remaining_bytes = rest;
        }
    };
    let _ = tokio::time::timeout(DISCARD_TIMEOUT, reading).await;
}
