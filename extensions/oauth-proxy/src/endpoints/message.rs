//! The parameters, responses and errors of RFC 6749.

use std::borrow::Cow;
use std::collections::BTreeSet;

use bytes::Bytes;
use http::header::{
    CACHE_CONTROL, CONTENT_TYPE, LOCATION, REFERRER_POLICY, RETRY_AFTER, WWW_AUTHENTICATE,
};
use http::{HeaderValue, Response, StatusCode};
use mcp_sdk::store::StoreError;
use serde_json::{Value, json};
use url::Url;

use crate::crypto::encode_json;
use crate::service::GrantError;

pub(super) type EndpointResult = Result<Response<Bytes>, OAuthError>;

pub(super) struct OAuthError {
    pub(super) status: StatusCode,
    pub(super) code: &'static str,
    pub(super) description: String,
}

impl OAuthError {
    pub(super) fn new(code: &'static str, description: impl Into<String>) -> Self {
        Self {
            status: StatusCode::BAD_REQUEST,
            code,
            description: description.into(),
        }
    }

    pub(super) fn invalid_request(description: impl Into<String>) -> Self {
        Self::new("invalid_request", description)
    }

    pub(super) fn invalid_grant(description: impl Into<String>) -> Self {
        Self::new("invalid_grant", description)
    }

    /// A failure after which the client keeps its tokens. `reason` is logged and not sent.
    pub(super) fn unavailable(reason: &str) -> Self {
        tracing::warn!(reason, "an OAuth request failed");
        Self::new("temporarily_unavailable", "the provider or the server's storage failed, and the server's log has the cause: try again shortly")
            .with_status(StatusCode::SERVICE_UNAVAILABLE)
    }

    pub(super) fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    pub(super) fn into_response(self) -> Response<Bytes> {
        let body = json!({"error": self.code, "error_description": self.description});
        let mut response = build_json_response(self.status, &body);
        let header = match self.status {
            StatusCode::SERVICE_UNAVAILABLE => Some((RETRY_AFTER, "1")),
            StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, "Basic realm=\"oauth\"")),
            _ => None,
        };
        response
            .headers_mut()
            .extend(header.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}

impl From<GrantError> for OAuthError {
    fn from(error: GrantError) -> Self {
        match error {
            GrantError::Revoked => {
                Self::invalid_grant("the grant is unknown, expired or revoked: sign in again")
            }
            GrantError::Unavailable(reason) => Self::unavailable(&reason),
        }
    }
}

impl From<StoreError> for OAuthError {
    fn from(error: StoreError) -> Self {
        GrantError::from(error).into()
    }
}

/// The parameters of a query or a form. One with an empty value counts as omitted.
pub(super) struct Parameters<'a>(Vec<(Cow<'a, str>, Cow<'a, str>)>);

impl<'a> Parameters<'a> {
    pub(super) fn parse(encoded: &'a [u8]) -> Self {
        Self(
            url::form_urlencoded::parse(encoded)
                .filter(|(_, value)| !value.is_empty())
                .collect(),
        )
    }

    fn get_all(&self, name: &'static str) -> impl Iterator<Item = &str> {
        let pairs = self.0.iter().filter(move |(key, _)| key == name);
        pairs.map(|(_, value)| value.as_ref())
    }

    pub(super) fn get(&self, name: &'static str) -> Result<Option<&str>, OAuthError> {
        let mut values = self.get_all(name);
        match (values.next(), values.next()) {
            (value, None) => Ok(value),
            _ => Err(OAuthError::invalid_request(format!(
                "the parameter `{name}` is repeated"
            ))),
        }
    }

    pub(super) fn require(&self, name: &'static str) -> Result<&str, OAuthError> {
        self.get(name)?.ok_or_else(|| {
            OAuthError::invalid_request(format!("the parameter `{name}` is missing"))
        })
    }

    /// Returns those of `available` that `scope` names, or all of them if it names none. Hosts add
    /// scopes such as `openid` to every request, so an unknown one is ignored.
    pub(super) fn select_scopes(
        &self,
        available: BTreeSet<String>,
    ) -> Result<BTreeSet<String>, OAuthError> {
        let requested = self.get("scope")?.unwrap_or_default().split(' ');
        let selected: BTreeSet<_> = requested
            .filter_map(|scope| available.get(scope).cloned())
            .collect();
        Ok(if selected.is_empty() {
            available
        } else {
            selected
        })
    }

    /// Each `resource` (RFC 8707) must be the MCP endpoint, its HTTP+SSE route or its origin.
    pub(super) fn check_resources(&self, endpoint: &Url) -> Result<(), OAuthError> {
        let endpoint_path = endpoint.path().trim_end_matches('/');
        let is_this_server = |url: Url| {
            let path = url.path().trim_end_matches('/');
            let path = path
                .strip_suffix("/sse")
                .filter(|_| path != endpoint_path)
                .unwrap_or(path);
            url.origin() == endpoint.origin()
                && url.fragment().is_none()
                && [endpoint_path, ""].contains(&path)
        };
        match self
            .get_all("resource")
            .all(|resource| Url::parse(resource).is_ok_and(is_this_server))
        {
            true => Ok(()),
            false => Err(OAuthError::new(
                "invalid_target",
                format!("`resource` must be {endpoint}"),
            )),
        }
    }
}

pub(super) fn build_json_response(status: StatusCode, body: &Value) -> Response<Bytes> {
    Response::builder()
        .status(status)
        .header(CONTENT_TYPE, "application/json")
        .header(CACHE_CONTROL, "no-store")
        .body(encode_json(body).into())
        .expect("the headers are constant")
}

pub(super) fn build_redirect(status: StatusCode, location: &Url) -> Response<Bytes> {
    Response::builder()
        .status(status)
        .header(LOCATION, location.as_str())
        .header(CACHE_CONTROL, "no-store")
        .header(REFERRER_POLICY, "no-referrer")
        .body(Bytes::new())
        .expect("a serialized URL is a valid header value")
}
