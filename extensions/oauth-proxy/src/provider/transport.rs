//! HTTP requests to the provider, and the classification of their failures.

use std::fmt;
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::StatusCode;
use http::header::ACCEPT;
use http_body_util::{BodyExt, Limited};
use serde::de::DeserializeOwned;
use url::Url;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_RESPONSE_BYTES: usize = 256 * 1024;

/// Why a request to the provider failed. The text contains no token.
#[derive(Debug)]
pub(crate) enum ProviderError {
    /// The provider stated that the user's code or token is not valid.
    Revoked,
    /// Any other failure, which must not sign the user out.
    Unavailable(String),
}

impl fmt::Display for ProviderError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Revoked => f.write_str("the provider rejected the user's code or token"),
            Self::Unavailable(reason) => f.write_str(reason),
        }
    }
}

impl std::error::Error for ProviderError {}

pub(super) struct Transport(reqwest::Client);

impl Transport {
    pub(super) fn new() -> Result<Self, String> {
        // A redirect would carry the client secret to another URL. GitHub requires a user agent.
        let builder = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .user_agent("mcp-sdk-oauth-proxy")
            .timeout(REQUEST_TIMEOUT);
        let client = builder.build();
        client
            .map(Self)
            .map_err(|error| format!("cannot create an HTTP client: {error}"))
    }

    /// Returns `None` for the status 404.
    pub(super) async fn get_json<T: DeserializeOwned>(
        &self,
        url: &Url,
        token: Option<&str>,
    ) -> Result<Option<T>, ProviderError> {
        let mut request = self.0.get(url.clone()).header(ACCEPT, "application/json");
        if let Some(token) = token {
            request = request.bearer_auth(token);
        }
        let response = read_response(request.send().await, MAX_RESPONSE_BYTES).await;
        let failure = |reason| ProviderError::Unavailable(format!("GET {url} failed: {reason}"));
        let response = response.map_err(failure)?;
        match response.status() {
            StatusCode::UNAUTHORIZED if token.is_some() => Err(ProviderError::Revoked),
            StatusCode::NOT_FOUND => Ok(None),
            StatusCode::OK => serde_json::from_slice(response.body())
                .map_err(|error| failure(format!("unexpected JSON: {error}"))),
            status => Err(failure(format!("status {status}"))),
        }
    }

    /// Sends a request of the `oauth2` crate, and turns an error response into an error.
    async fn send_token_request(
        &self,
        request: oauth2::HttpRequest,
    ) -> Result<oauth2::HttpResponse, ProviderError> {
        #[derive(serde::Deserialize)]
        struct ErrorBody {
            error: String,
        }
        let failure =
            |reason| ProviderError::Unavailable(format!("the token request failed: {reason}"));
        let request = request
            .try_into()
            .map_err(|_| failure("invalid URL".into()))?;
        let response = read_response(self.0.execute(request).await, MAX_RESPONSE_BYTES).await;
        let response = response.map_err(failure)?;
        let status = response.status();
        // GitHub reports errors with the status 200 and its own codes.
        match serde_json::from_slice(response.body()) {
            Ok(ErrorBody { error }) => Err(match error.as_str() {
                "invalid_grant"
                | "interaction_required"
                | "bad_refresh_token"
                | "bad_verification_code"
                    if !status.is_server_error() =>
                {
                    ProviderError::Revoked
                }
                _ => failure(format!("status {status}, error {error:?}")),
            }),
            Err(_) if status == StatusCode::OK => Ok(response),
            Err(_) => Err(failure(format!("status {status}"))),
        }
    }
}

impl<'a> oauth2::AsyncHttpClient<'a> for Transport {
    type Error = ProviderError;
    type Future = BoxFuture<'a, Result<oauth2::HttpResponse, ProviderError>>;

    fn call(&'a self, request: oauth2::HttpRequest) -> Self::Future {
        Box::pin(self.send_token_request(request))
    }
}

/// Reads a body of at most `max_bytes`.
pub(crate) async fn read_response(
    response: reqwest::Result<reqwest::Response>,
    max_bytes: usize,
) -> Result<http::Response<Vec<u8>>, String> {
    let response = response.map_err(|error| format!("{:?}", error.without_url()))?;
    let (head, body) = http::Response::from(response).into_parts();
    let body = Limited::new(body, max_bytes).collect().await;
    let body =
        body.map_err(|error| format!("cannot read a body of at most {max_bytes} bytes: {error}"))?;
    Ok(http::Response::from_parts(head, body.to_bytes().into()))
}
