//! Authenticates HTTP requests, and builds the challenges and the protected-resource metadata.

use std::panic::AssertUnwindSafe;

use bytes::Bytes;
use futures_util::FutureExt;
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue};
use reqwest::Url;
use serde_json::json;

use super::protection::Protection;
use super::verifier::VerifyError;
use crate::Principal;
use crate::http_client;

const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";

/// The reason that a request is rejected.
pub enum AuthRejection {
    NoToken,
    Malformed,
    Invalid(String),
    /// The request needs these scopes in addition to the base scopes.
    Scopes(Vec<String>),
    Unavailable,
}

/// The Streamable HTTP endpoint, or the HTTP+SSE transport. A client accepts metadata only for the
/// URL that it uses, so each has its own.
#[derive(Clone, Copy, PartialEq)]
pub enum Surface {
    Endpoint,
    Legacy,
}

struct MetadataDocument {
    address: String,
    document: Bytes,
}

pub struct Authenticator {
    protection: Protection,
    audiences: Vec<String>,
    /// Indexed by [`Surface`]. Empty if there is no issuer.
    published: Vec<MetadataDocument>,
    /// The paths of the metadata.
    pub paths: Vec<(String, Surface)>,
    pub host: Option<String>,
}

impl Authenticator {
    /// `path` and `legacy_path` are the server's local paths, without a trailing slash.
    pub fn new(
        protection: Protection,
        path: &str,
        legacy_path: Option<&str>,
    ) -> Result<Self, String> {
        if let Some(scope) = protection.scopes.iter().find(|scope| !is_scope(scope)) {
            return Err(format!(
                "{scope:?} is not a scope: give each one by itself, in ASCII with no space or quote"
            ));
        }
        if !protection.scope_prefix.chars().all(is_plain) {
            return Err(format!(
                "the scope prefix {:?} must be ASCII with no space or quote",
                protection.scope_prefix
            ));
        }
        for issuer in &protection.issuers {
            http_client::parse_secure_url("the issuer", issuer)
                .map_err(|error| error.to_string())?;
        }
        let url = protection
            .resource
            .as_deref()
            .map(resource_url)
            .transpose()?;
        let mut authenticator = Self {
            protection,
            audiences: Vec::new(),
            published: Vec::new(),
            paths: Vec::new(),
            host: None,
        };
        let Some(url) = url else {
            return Ok(authenticator);
        };
        authenticator.host = url.host_str().map(str::to_owned);
        authenticator
            .audiences
            .extend(authenticator.protection.resource.clone());
        authenticator.publish_metadata(Surface::Endpoint, &url, path);
        if let (Some(legacy_path), Some(prefix)) = (
            legacy_path,
            url.path().trim_end_matches('/').strip_suffix(path),
        ) {
            authenticator.publish_metadata(
                Surface::Legacy,
                &http_client::with_path(&url, &format!("{prefix}{legacy_path}")),
                legacy_path,
            );
        }
        Ok(authenticator)
    }

    /// Publishes metadata for the local `path`, whose public URL is `url`.
    fn publish_metadata(&mut self, surface: Surface, url: &Url, path: &str) {
        let resource = http_client::to_canonical_url(url);
        self.audiences
            .extend([format!("{resource}/"), resource.clone()]);
        let protection = &self.protection;
        if protection.issuers.is_empty() {
            return;
        }
        let outer = url.path().trim_end_matches('/');
        // Behind a prefix, the host's well-known paths do not reach this server, so the challenge
        // names a URL below the endpoint.
        let address = match outer == path {
            true => http_client::with_path(url, &format!("{WELL_KNOWN}{path}")).into(),
            false => format!("{resource}{WELL_KNOWN}"),
        };
        let mut document = json!({"resource": resource, "authorization_servers": protection.issuers, "bearer_methods_supported": ["header"]});
        if !protection.scopes.is_empty() {
            document["scopes_supported"] = (protection.scopes.iter())
                .map(|scope| protection.add_scope_prefix(scope))
                .collect();
        }
        let root = (surface == Surface::Endpoint && protection.root_metadata)
            .then(|| WELL_KNOWN.to_owned());
        for path in [
            format!("{WELL_KNOWN}{outer}"),
            format!("{path}{WELL_KNOWN}"),
        ]
        .into_iter()
        .chain(root)
        {
            if self.paths.iter().all(|(verified, _)| *verified != path) {
                self.paths.push((path, surface));
            }
        }
        self.published.push(MetadataDocument {
            address,
            document: document.to_string().into(),
        });
    }

    fn published(&self, surface: Surface) -> Option<&MetadataDocument> {
        self.published
            .get(surface as usize)
            .or(self.published.first())
    }

    pub fn document(&self, surface: Surface) -> Bytes {
        self.published(surface)
            .map(|published| published.document.clone())
            .unwrap_or_default()
    }

    /// Verifies the `Authorization` header. Tokens in the query or the body are ignored.
    pub async fn authenticate(&self, headers: &HeaderMap) -> Result<Principal, AuthRejection> {
        let mut values = headers.get_all(AUTHORIZATION).iter();
        let value = values
            .next()
            .ok_or(AuthRejection::NoToken)?
            .to_str()
            .map_err(|_| AuthRejection::Malformed)?
            .trim();
        let (scheme, token) = value.split_once([' ', '\t']).unwrap_or((value, ""));
        if values.next().is_some() {
            return Err(AuthRejection::Malformed);
        }
        // A host with no token configured sends only the scheme, and needs the challenge to obtain
        // one.
        if !scheme.eq_ignore_ascii_case("bearer") || token.is_empty() {
            return Err(AuthRejection::NoToken);
        }
        let verifying = AssertUnwindSafe(
            self.protection
                .verifier
                .verify(token.trim_start(), &self.audiences),
        );
        let verified = verifying
            .catch_unwind()
            .await
            .unwrap_or_else(|_| Err(VerifyError::unavailable("the verifier panicked")));
        let principal =
            self.protection.expand_scopes(verified.map_err(
                |error| match error.is_unavailable() {
                    true => {
                        tracing::warn!(%error, "a token could not be checked");
                        AuthRejection::Unavailable
                    }
                    false => AuthRejection::Invalid(error.to_string()),
                },
            )?);
        match self
            .protection
            .scopes
            .iter()
            .all(|scope| principal.has_scope(scope))
        {
            true => Ok(principal),
            false => Err(AuthRejection::Scopes(Vec::new())),
        }
    }

    /// The base scopes followed by `more`, so that a client that replaces its scopes keeps the base
    /// ones.
    pub fn scopes(&self, more: &[String]) -> String {
        let basic = &self.protection.scopes;
        let all = basic
            .iter()
            .chain(more.iter().filter(|scope| !basic.contains(scope)));
        all.map(|scope| self.protection.add_scope_prefix(scope))
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// The `WWW-Authenticate` of RFC 6750.
    pub fn challenge(&self, surface: Surface, rejection: &AuthRejection) -> Option<HeaderValue> {
        let (error, description, more) = match rejection {
            AuthRejection::NoToken => ("", "", &[][..]),
            AuthRejection::Malformed => ("invalid_request", "", &[][..]),
            AuthRejection::Invalid(reason) => ("invalid_token", reason.as_str(), &[][..]),
            AuthRejection::Scopes(more) => ("insufficient_scope", "", &more[..]),
            AuthRejection::Unavailable => return None,
        };
        let description: String = description.chars().take(200).collect();
        let address = self
            .published(surface)
            .map_or("", |published| &published.address);
        let parameters = [
            ("error", error),
            ("error_description", &description),
            ("scope", &self.scopes(more)),
            ("resource_metadata", address),
        ];
        let parameters = parameters.iter().filter(|(_, value)| !value.is_empty());
        let parameters: Vec<_> = parameters
            .map(|(name, value)| {
                format!(
                    "{name}=\"{}\"",
                    value.replace(|c| c != ' ' && !is_plain(c), "?")
                )
            })
            .collect();
        // The scheme must have at least one parameter.
        let parameters = if parameters.is_empty() {
            "realm=\"mcp\"".to_owned()
        } else {
            parameters.join(", ")
        };
        HeaderValue::try_from(format!("Bearer {parameters}")).ok()
    }
}

fn is_plain(character: char) -> bool {
    character.is_ascii_graphic() && !matches!(character, '"' | '\\')
}

fn is_scope(scope: &str) -> bool {
    !scope.is_empty() && scope.chars().all(is_plain)
}

fn resource_url(resource: &str) -> Result<Url, String> {
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.query().is_none()
            && url.fragment().is_none()
            && url.username().is_empty()
    };
    Url::parse(resource).ok().filter(is_plain).ok_or_else(|| {
        format!("the protected resource {resource:?} must be the endpoint's public URL with no query, such as https://tools.example.com/mcp")
    })
}
