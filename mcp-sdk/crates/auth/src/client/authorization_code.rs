//! The user's sign-in: an authorization code, protected by PKCE, `state` and `iss`.

use futures_util::future::BoxFuture;
use reqwest::Url;

use super::key::{digest, encode};
use super::token::{self, Form};
use crate::error::AuthErrorKind::{Denied, Invalid, Unsupported, Untrusted};
use crate::error::{AuthError, quote};
use crate::http_client;
use crate::issuer::{Metadata, is_listed};
use mcp_protocol::random;

/// Sends the user to the issuer's authorization page, and returns the redirect.
///
/// [`Loopback`](super::Loopback) does that for a program on the user's machine. A web application
/// implements this with a redirect route of its own.
pub trait UserAgent: Send + Sync + 'static {
    /// The redirect URI: HTTPS, loopback, or an application's own scheme.
    fn redirect_uri(&self) -> &str;

    /// Opens `url` for the user, and returns the complete URL that they were redirected to.
    ///
    /// That URL carries the `state` parameter of `url`. The client validates it and the other
    /// parameters.
    fn authorize(&self, url: &str) -> impl Future<Output = Result<String, AuthError>> + Send;
}

pub(super) trait ErasedUserAgent: Send + Sync {
    fn redirect_uri(&self) -> &str;
    fn authorize<'a>(&'a self, url: &'a str) -> BoxFuture<'a, Result<String, AuthError>>;
}

impl<A: UserAgent> ErasedUserAgent for A {
    fn redirect_uri(&self) -> &str {
        UserAgent::redirect_uri(self)
    }

    fn authorize<'a>(&'a self, url: &'a str) -> BoxFuture<'a, Result<String, AuthError>> {
        Box::pin(UserAgent::authorize(self, url))
    }
}

pub type RedirectFuture<'a> = BoxFuture<'a, Result<String, AuthError>>;

/// Callbacks from the OAuth flow to the MCP client.
pub trait Observer: Send + Sync {
    fn credentials_changed(&self);

    /// Awaits `redirect` with the client's timeouts suspended.
    fn wait_for_user<'a>(&'a self, redirect: RedirectFuture<'a>) -> RedirectFuture<'a>;
}

/// The observer for [`OAuth::sign_in`](super::OAuth::sign_in), which has no MCP client.
pub(super) struct NoopObserver;

impl Observer for NoopObserver {
    fn credentials_changed(&self) {}

    fn wait_for_user<'a>(&'a self, redirect: RedirectFuture<'a>) -> RedirectFuture<'a> {
        redirect
    }
}

/// One authorization request and its PKCE verifier.
pub(super) struct AuthorizationRequest<'a> {
    issuer: &'a Metadata,
    page: Url,
    redirect_uri: &'a str,
    state: String,
    verifier: String,
}

impl<'a> AuthorizationRequest<'a> {
    pub(super) fn new(
        issuer: &'a Metadata,
        redirect_uri: &'a str,
        assumes_pkce: bool,
    ) -> Result<Self, AuthError> {
        let methods = &issuer.code_challenge_methods_supported;
        let is_unlisted = methods.as_ref().is_none_or(Vec::is_empty);
        if !(is_listed(methods, "S256") || is_unlisted && assumes_pkce) {
            let issuer = quote(&issuer.issuer);
            let hint = match is_unlisted {
                true => {
                    "; if you know that it does, as Entra ID and Cognito do, use `OAuth::assume_pkce` or `cargo mcp login --assume-pkce`"
                }
                false => "",
            };
            return Err(Unsupported.with_message(format!(
                "the issuer {issuer} does not offer PKCE with S256, which MCP requires{hint}"
            )));
        }
        if !Url::parse(redirect_uri)
            .is_ok_and(|url| url.scheme() != "http" || http_client::is_loopback(&url))
        {
            return Err(Invalid.with_message(format!(
                "the redirect URI {} must use HTTPS or be on loopback",
                quote(redirect_uri)
            )));
        }
        // Validate the token endpoint first, so that the user does not sign in for an unusable
        // code.
        issuer.endpoint("token endpoint", issuer.token_endpoint.as_deref())?;
        let page = issuer.endpoint(
            "authorization endpoint",
            issuer.authorization_endpoint.as_deref(),
        )?;
        Ok(Self {
            issuer,
            page,
            redirect_uri,
            state: random::generate_id(),
            verifier: encode(random::generate_bytes::<32>()),
        })
    }

    /// Builds the authorization URL. `request` holds the scope, audience and resource parameters.
    pub(super) fn url(&self, client_id: &str, request: &Form) -> Url {
        let mut url = self.page.clone();
        let mut query = url.query_pairs_mut();
        query.extend_pairs([
            ("response_type", "code"),
            ("client_id", client_id),
            ("redirect_uri", self.redirect_uri),
            ("state", &self.state),
            ("code_challenge", &digest(&self.verifier)),
            ("code_challenge_method", "S256"),
        ]);
        query.extend_pairs(request);
        drop(query);
        url
    }

    /// Validates the redirect URL, and builds the token request for its code.
    pub(super) fn finish(self, redirect: &str) -> Result<Form, AuthError> {
        let redirect = Url::parse(redirect.trim())
            .map_err(|_| Invalid.with_message("`UserAgent::authorize` did not return a URL"))?;
        let one = |name: &str| {
            let mut values = redirect
                .query_pairs()
                .filter(|(key, _)| key == name)
                .map(|(_, value)| value.into_owned());
            match (values.next(), values.next()) {
                (value, None) => Ok(value),
                _ => Err(Untrusted.with_message(format!(
                    "the authorization response has more than one `{name}`"
                ))),
            }
        };
        if one("state")?.as_ref() != Some(&self.state) {
            return Err(Untrusted.with_message(
                "the authorization response is for another attempt: its `state` differs",
            ));
        }
        // RFC 9207. Checked before `error`, whose text could come from another party.
        let expected = quote(&self.issuer.issuer);
        match one("iss")? {
            Some(named) if named != self.issuer.issuer => {
                return Err(Untrusted.with_message(format!(
                    "the authorization response is from {}, not from the issuer {expected}",
                    quote(&named)
                )));
            }
            None if self.issuer.authorization_response_iss_parameter_supported == Some(true) => {
                return Err(Untrusted.with_message(format!(
                    "the authorization response lacks the `iss` that the metadata of {expected} declares"
                )));
            }
            _ => {}
        }
        if let Some(code) = one("error")? {
            let reason = token::format_error(&code, one("error_description")?.as_deref());
            return Err(Denied.with_message(format!("the sign-in was denied: {}", quote(&reason))));
        }
        Ok(vec![
            ("grant_type", "authorization_code".to_owned()),
            (
                "code",
                one("code")?.ok_or_else(|| {
                    Unsupported.with_message("the authorization response has no `code`")
                })?,
            ),
            ("redirect_uri", self.redirect_uri.to_owned()),
            ("code_verifier", self.verifier),
        ])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn issuer() -> Metadata {
        Metadata {
            issuer: "https://id.example".into(),
            authorization_endpoint: Some("https://id.example/a?tenant=1".into()),
            token_endpoint: Some("https://id.example/t".into()),
            code_challenge_methods_supported: Some(vec!["S256".into()]),
            authorization_response_iss_parameter_supported: Some(true),
            ..Metadata::default()
        }
    }

    fn finish(query: &str) -> Result<Form, AuthError> {
        let issuer = issuer();
        let authorization =
            AuthorizationRequest::new(&issuer, "http://127.0.0.1/cb", false).unwrap();
        let redirect = format!(
            "http://127.0.0.1/cb?{}",
            query.replace("STATE", &authorization.state)
        );
        authorization.finish(&redirect)
    }

    #[test]
    fn a_redirect_needs_the_expected_state_and_issuer() {
        assert!(finish("code=c&state=STATE&iss=https%3A%2F%2Fid.example").is_ok());
        for query in [
            "code=c&iss=https://id.example",
            "code=c&state=other&iss=https://id.example",
            "code=c&state=STATE",
            "code=c&state=STATE&iss=https://id.example/",
            "code=c&state=STATE&iss=https://id.example&iss=https://b.example",
        ] {
            assert_eq!(finish(query).unwrap_err().kind(), Untrusted, "{query}");
        }
    }

    #[test]
    fn an_error_is_shown_only_if_the_issuer_sent_it() {
        let shown = |iss: &str| {
            finish(&format!(
                "error=x&error_description=call%1B+us&state=STATE&iss={iss}"
            ))
            .unwrap_err()
            .to_string()
        };
        assert!(shown("https://id.example").contains(r"call\u{1b} us"));
        assert!(!shown("https://b.example").contains("call"));
    }

    #[test]
    fn an_issuer_without_s256_is_rejected() {
        for (methods, assumes) in [(None, false), (Some(vec!["plain".to_owned()]), true)] {
            let issuer = Metadata {
                code_challenge_methods_supported: methods,
                ..issuer()
            };
            assert!(
                AuthorizationRequest::new(&issuer, "http://127.0.0.1/cb", assumes)
                    .is_err_and(|error| error.kind() == Unsupported)
            );
        }
    }
}
