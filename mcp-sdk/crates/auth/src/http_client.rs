//! HTTP requests to issuers and for metadata, with URL validation and response size limits.

use std::borrow::Cow;
use std::error::Error;
use std::net::IpAddr;
use std::sync::OnceLock;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::header::{ACCEPT, LOCATION};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Request, Url, redirect};
use serde::de::DeserializeOwned;

use super::error::AuthErrorKind::{Unavailable, Unsupported, Untrusted};
use super::error::{AuthError, quote};

const MAX_BYTES: usize = 1 << 20;
const MAX_REDIRECTS: usize = 3;

pub(super) const FORM: &str = "application/x-www-form-urlencoded";

pub(super) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let is_address = |ip: IpAddr| ip.to_canonical().is_loopback();
    host == "localhost" || host.parse().is_ok_and(is_address)
}

/// Parses a configured URL, which must be HTTPS, or HTTP on loopback. `what` names it in errors.
pub(super) fn parse_secure_url(what: &str, address: &str) -> Result<Url, AuthError> {
    let refuse =
        |reason: &str| Untrusted.with_message(format!("{what} {} {reason}", quote(address)));
    let url = Url::parse(address).map_err(|error| refuse(&format!("is not a URL: {error}")))?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(Untrusted.with_message(format!("{what} must not have a user name or password")));
    }
    match url.scheme() {
        "https" => Ok(url),
        "http" if is_loopback(&url) => Ok(url),
        _ => Err(refuse("must use HTTPS, unless it is on loopback")),
    }
}

/// Parses a URL supplied by `source`. A remote host may not name a loopback address.
pub(super) fn parse_discovered_url(
    what: &str,
    address: &str,
    source: &Url,
) -> Result<Url, AuthError> {
    let url = parse_secure_url(what, address)?;
    if is_loopback(&url) && !is_loopback(source) {
        let address = quote(address);
        return Err(Untrusted.with_message(format!(
            "{what} {address} is on loopback, but a remote host named it"
        )));
    }
    Ok(url)
}

/// The origin of `url` with this path.
pub(super) fn with_path(url: &Url, path: &str) -> Url {
    let mut url = url.clone();
    url.set_path(path);
    url.set_query(None);
    url.set_fragment(None);
    url
}

/// `url` without its query, which may contain a key, and without a trailing slash.
pub(super) fn to_canonical_url(url: &Url) -> String {
    format!(
        "{}{}",
        url.origin().ascii_serialization(),
        url.path().trim_end_matches('/')
    )
}

pub(super) fn encode_form(pairs: &[(&str, impl AsRef<str>)]) -> String {
    let mut form = form_urlencoded::Serializer::new(String::new());
    form.extend_pairs(pairs).finish()
}

/// Builds a Basic `Authorization` value. RFC 6749 requires both parts to be form-encoded first.
pub(super) fn encode_basic_auth(id: &str, secret: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'.')
        .remove(b'_')
        .remove(b'~');
    let [id, secret] = [id, secret].map(|part| utf8_percent_encode(part, RESERVED));
    format!("Basic {}", STANDARD.encode(format!("{id}:{secret}")))
}

/// Builds a header value that is excluded from `Debug` output and HPACK indexing.
pub(super) fn to_sensitive_header(text: &str) -> Result<HeaderValue, AuthError> {
    let mut value = HeaderValue::from_str(text).map_err(|_| {
        Unsupported
            .with_message("the issuer's token contains a character that is invalid in a header")
    })?;
    value.set_sensitive(true);
    Ok(value)
}

pub(super) struct HttpResponse {
    pub(super) status: StatusCode,
    pub(super) headers: HeaderMap,
    pub(super) body: Vec<u8>,
}

impl HttpResponse {
    pub(super) fn text(&self) -> Cow<'_, str> {
        encoding_rs::UTF_8.decode(&self.body).0
    }

    /// Whether the status reports a temporary failure instead of rejecting the request.
    pub(super) fn is_transient_failure(&self) -> bool {
        self.status.is_server_error() || matches!(self.status.as_u16(), 408 | 429)
    }
}

/// HTTP clients that share nothing with the MCP connection, so that its headers reach no issuer.
#[derive(Clone)]
pub(super) struct OAuthHttpClient {
    timeout: Duration,
    remote: OnceLock<reqwest::Client>,
    /// For plain HTTP on loopback, which needs no certificates.
    local: OnceLock<reqwest::Client>,
}

impl OAuthHttpClient {
    pub(super) fn new(timeout: Duration) -> Self {
        Self {
            timeout,
            remote: OnceLock::new(),
            local: OnceLock::new(),
        }
    }

    pub(super) fn use_client(&mut self, client: reqwest::Client) {
        (self.remote, self.local) = (client.clone().into(), client.into());
    }

    fn client(&self, url: &Url) -> reqwest::Result<&reqwest::Client> {
        let is_local = url.scheme() == "http";
        let slot = if is_local { &self.local } else { &self.remote };
        if let Some(client) = slot.get() {
            return Ok(client);
        }
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("mcp-sdk/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            // No pooling: these requests are rare, and one that consumes a refresh token must not
            // be lost on a connection that the peer has just closed.
            .pool_max_idle_per_host(0);
        if is_local {
            builder = builder.no_proxy().tls_certs_only([]);
        }
        let client = builder.build()?;
        Ok(slot.get_or_init(|| client))
    }

    pub(super) async fn send(&self, mut request: Request) -> Result<HttpResponse, AuthError> {
        let location = to_canonical_url(request.url());
        let failed = |error: reqwest::Error| {
            let error = error.without_url();
            let causes =
                std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
            let causes: Vec<String> = causes.map(ToString::to_string).collect();
            Unavailable.with_message(format!("cannot reach {location}: {}", causes.join(": ")))
        };
        *request.timeout_mut() = Some(self.timeout);
        request
            .headers_mut()
            .entry(ACCEPT)
            .or_insert(HeaderValue::from_static("application/json"));
        let client = self.client(request.url()).map_err(failed)?;
        let mut response = client.execute(request).await.map_err(failed)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            if body.len() + chunk.len() > MAX_BYTES {
                return Err(Unsupported
                    .with_message(format!("the response from {location} is larger than 1 MiB")));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(HttpResponse {
            status: response.status(),
            headers: std::mem::take(response.headers_mut()),
            body,
        })
    }

    /// The JSON document at `url`, or `None` if there is no such document.
    pub(super) async fn fetch_json<T: DeserializeOwned>(
        &self,
        mut url: Url,
    ) -> Result<Option<T>, AuthError> {
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send(Request::new(Method::GET, url.clone())).await?;
            let location = to_canonical_url(&url);
            if response.is_transient_failure() {
                return Err(Unavailable.with_message(format!(
                    "{location} responded with HTTP {}",
                    response.status
                )));
            }
            let redirect = response
                .headers
                .get(LOCATION)
                .filter(|_| response.status.is_redirection());
            if let Some(next) = redirect.and_then(|next| url.join(next.to_str().ok()?).ok()) {
                url = parse_discovered_url("the redirect to", next.as_str(), &url)?;
                continue;
            }
            // Many sites respond to any path with their home page.
            let body = response.text();
            if !response.status.is_success() || !body.trim_start().starts_with('{') {
                return Ok(None);
            }
            return serde_json::from_str(&body).map(Some).map_err(|error| {
                Unsupported.with_message(format!(
                    "the document at {location} is not valid: {}",
                    quote(&error.to_string())
                ))
            });
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_https_and_loopback_addresses_are_used() {
        for good in [
            "https://id.example/a",
            "http://localhost:1",
            "http://127.0.0.2",
            "http://[::1]:9/",
        ] {
            assert!(parse_secure_url("it", good).is_ok(), "{good}");
        }
        let bad = [
            "http://id.example",
            "http://localhost.example",
            "http://127.0.0.1@id.example",
            "https://u:p@id.example",
            "file:///a",
            "javascript:a()",
            "id.example",
        ];
        for bad in bad {
            assert_eq!(
                parse_secure_url("it", bad).unwrap_err().kind(),
                Untrusted,
                "{bad}"
            );
        }
    }

    #[test]
    fn basic_credentials_are_form_encoded_first() {
        let encoded = STANDARD.encode("a%3Ab-c:p%2Bq%20%C3%A9");
        assert_eq!(
            encode_basic_auth("a:b-c", "p+q é"),
            format!("Basic {encoded}")
        );
    }

    #[test]
    fn a_remote_host_cannot_name_a_loopback_address() {
        let (remote, local) = (
            "https://mcp.example".parse().unwrap(),
            "http://127.0.0.1:1".parse().unwrap(),
        );
        for address in [
            "http://localhost:2",
            "https://127.0.0.1",
            "https://[::ffff:127.0.0.1]",
        ] {
            assert!(
                parse_discovered_url("it", address, &remote).is_err(),
                "{address}"
            );
            assert!(
                parse_discovered_url("it", address, &local).is_ok(),
                "{address}"
            );
        }
    }
}
