//! Requests to an issuer's token and revocation endpoints.

use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, Method};
use reqwest::{Request, Url};
use serde_json::Value;

use super::challenge::warn_once;
use super::clock::unix_millis;
use super::credentials::Token;
use super::dpop::{self, DpopSigner};
use super::identity::ClientRegistration;
use crate::error::AuthErrorKind::{Denied, Unavailable, Unsupported};
use crate::error::{AuthError, quote};
use crate::http_client::{self, HttpResponse, OAuthHttpClient};
use crate::issuer::Metadata;

pub(super) type Form = Vec<(&'static str, String)>;

/// The form parameters that need no redaction in error messages.
const PUBLIC_PARAMETERS: [&str; 6] = [
    "grant_type",
    "client_id",
    "scope",
    "resource",
    "audience",
    "redirect_uri",
];

/// Sends one client's requests to one issuer.
pub(super) struct TokenClient<'a> {
    pub(super) http_client: &'a OAuthHttpClient,
    pub(super) issuer: &'a Metadata,
    pub(super) client: Option<&'a ClientRegistration>,
    pub(super) dpop_key: Option<String>,
}

/// A failure, with the issuer's `error` code if it gave one.
pub(super) struct TokenError {
    pub(super) code: String,
    pub(super) error: AuthError,
}

impl From<AuthError> for TokenError {
    fn from(error: AuthError) -> Self {
        Self {
            code: String::new(),
            error,
        }
    }
}

impl From<TokenError> for AuthError {
    fn from(rejection: TokenError) -> Self {
        rejection.error
    }
}

impl TokenClient<'_> {
    /// Requests an access token. Also returns the scopes that the issuer reports.
    pub(super) async fn request_token(
        &self,
        form: Form,
    ) -> Result<(Token, Vec<String>), TokenError> {
        let asked_at = unix_millis();
        let response = self.request_json(form).await?;
        let text = |name: &str| {
            response[name]
                .as_str()
                .filter(|text| !text.is_empty())
                .map(str::to_owned)
        };
        let is_bound = match text("token_type")
            .map(|kind| kind.to_ascii_lowercase())
            .as_deref()
        {
            Some("bearer") | None => false,
            Some("dpop") if self.dpop_key.is_some() => true,
            // These registered types need a proof that this client cannot make.
            Some(other @ ("dpop" | "mac" | "pop" | "n_a")) => {
                return Err(Unsupported
                    .with_message(format!(
                        "the issuer returned the unsupported `token_type` {}",
                        quote(other)
                    ))
                    .into());
            }
            // Slack reports whose token it is: `user` or `bot`.
            Some(other) => {
                warn_once!(token_type = %quote(other), "the issuer's `token_type` is unknown; using `Bearer`");
                false
            }
        };
        let seconds = response["expires_in"]
            .as_f64()
            .or_else(|| text("expires_in")?.parse().ok());
        let lifetime = seconds
            .map(|seconds| (seconds * 1000.0) as u64)
            .filter(|&millis| millis > 0);
        let token = Token {
            access: text("access_token").unwrap_or_default(),
            refresh: text("refresh_token"),
            renew_at: lifetime
                .map(|millis| asked_at.saturating_add(millis - (millis / 4).min(30_000))),
            dpop_key: self.dpop_key.clone(),
            is_bound,
        };
        Ok((
            token,
            text("scope")
                .unwrap_or_default()
                .split_whitespace()
                .map(str::to_owned)
                .collect(),
        ))
    }

    /// Returns the token endpoint's response, which has an `access_token`.
    pub(super) async fn request_json(&self, form: Form) -> Result<Value, TokenError> {
        let url = self
            .issuer
            .endpoint("token endpoint", self.issuer.token_endpoint.as_deref())?;
        let response = self.post(url, form).await?;
        if response["access_token"].as_str().is_none_or(str::is_empty) {
            return Err(Unsupported
                .with_message("the issuer's response is not JSON with an `access_token`")
                .into());
        }
        Ok(response)
    }

    pub(super) async fn post(&self, url: Url, form: Form) -> Result<Value, TokenError> {
        let dpop_signer = self.dpop_key.as_deref().map(DpopSigner::new).transpose()?;
        let mut may_repeat = true;
        let (mut method, mut next_method) =
            (self.client.map(|client| client.methods(self.issuer))).unwrap_or_default();
        loop {
            // Assertions and DPoP proofs are single-use, so each attempt creates new ones.
            let (mut form, mut request) = (form.clone(), Request::new(Method::POST, url.clone()));
            let basic = self
                .client
                .map(|client| client.authenticate(self.issuer, &url, method, &mut form))
                .transpose()?
                .flatten();
            if let Some(basic) = &basic {
                request
                    .headers_mut()
                    .insert(AUTHORIZATION, http_client::to_sensitive_header(basic)?);
            }
            if let Some(dpop_signer) = &dpop_signer {
                dpop_signer.add_proof(&mut request, None)?;
            }
            request
                .headers_mut()
                .insert(CONTENT_TYPE, HeaderValue::from_static(http_client::FORM));
            *request.body_mut() = Some(http_client::encode_form(&form).into());
            let response = self.http_client.send(request).await?;
            let secrets = form
                .iter()
                .filter(|(name, _)| !PUBLIC_PARAMETERS.contains(name))
                .map(|(_, value)| value);
            let secrets = secrets
                .chain(&basic)
                .chain(self.client.and_then(|client| client.client_secret.as_ref()));
            match parse_response(&response, "the request", secrets) {
                Err(rejection)
                    if rejection.code == dpop::USE_NONCE
                        && dpop_signer.as_ref().is_some_and(|dpop_signer| {
                            dpop_signer.store_nonce(&response.headers)
                        })
                        && std::mem::take(&mut may_repeat) => {}
                Err(rejection) if response.status == 401 || rejection.code == "invalid_client" => {
                    method = next_method.take().ok_or(rejection)?;
                }
                outcome => return outcome,
            }
        }
    }
}

/// Parses a successful response. Some issuers send errors with status 200, and some echo the
/// request in them, so `secrets` are redacted.
pub(super) fn parse_response<'a>(
    response: &HttpResponse,
    what: &str,
    secrets: impl Iterator<Item = &'a String>,
) -> Result<Value, TokenError> {
    let body: Value = serde_json::from_str(&response.text()).unwrap_or_default();
    let code = body["error"].as_str().unwrap_or_default().to_owned();
    if response.status.is_success() && code.is_empty() {
        return Ok(body);
    }
    let reason = secrets.filter(|secret| !secret.is_empty()).fold(
        format_error(&code, body["error_description"].as_str()),
        |text, secret| text.replace(secret, "…"),
    );
    let kind = if response.is_transient_failure() {
        Unavailable
    } else {
        Denied
    };
    let reason = if reason.is_empty() {
        reason
    } else {
        format!(": {}", quote(&reason))
    };
    Err(TokenError {
        code,
        error: kind.with_message(format!(
            "the issuer rejected {what} with HTTP {}{reason}",
            response.status
        )),
    })
}

pub(super) fn format_error(code: &str, description: Option<&str>) -> String {
    description.map_or_else(
        || code.to_owned(),
        |description| format!("{code}: {description}"),
    )
}
