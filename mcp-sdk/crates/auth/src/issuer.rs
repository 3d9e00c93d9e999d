//! An authorization server's metadata: RFC 8414 and OpenID Connect Discovery.

use reqwest::Url;
use serde::Deserialize;

use super::error::AuthErrorKind::{Unsupported, Untrusted};
use super::error::{AuthError, quote};
use super::http_client::{self, OAuthHttpClient};

pub(super) const BASIC: &str = "client_secret_basic";
pub(super) const POST: &str = "client_secret_post";

#[derive(Default, Deserialize)]
#[cfg_attr(not(feature = "client"), expect(dead_code))]
pub(super) struct Metadata {
    pub(super) issuer: String,
    #[cfg(feature = "server")]
    pub(super) jwks_uri: Option<String>,
    pub(super) authorization_endpoint: Option<String>,
    pub(super) token_endpoint: Option<String>,
    pub(super) registration_endpoint: Option<String>,
    pub(super) revocation_endpoint: Option<String>,
    #[cfg(feature = "server")]
    pub(super) introspection_endpoint: Option<String>,
    #[cfg(feature = "server")]
    pub(super) introspection_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub(super) id_token_signing_alg_values_supported: Option<Vec<String>>,
    pub(super) scopes_supported: Option<Vec<String>>,
    pub(super) grant_types_supported: Option<Vec<String>>,
    pub(super) code_challenge_methods_supported: Option<Vec<String>>,
    pub(super) token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub(super) token_endpoint_auth_signing_alg_values_supported: Option<Vec<String>>,
    pub(super) client_id_metadata_document_supported: Option<bool>,
    pub(super) authorization_response_iss_parameter_supported: Option<bool>,
}

impl Metadata {
    /// The metadata of `issuer`, or `None` if it publishes none.
    pub(super) async fn find(
        http_client: &OAuthHttpClient,
        issuer: &str,
    ) -> Result<Option<Self>, AuthError> {
        let mut failure = None;
        for location in candidate_urls(&http_client::parse_secure_url("the issuer", issuer)?) {
            match http_client.fetch_json::<Self>(location).await {
                Ok(Some(found)) if is_same_issuer(&found.issuer, issuer) => return Ok(Some(found)),
                Ok(Some(found)) => {
                    let (asked, named) = (quote(issuer), quote(&found.issuer));
                    return Err(Untrusted.with_message(format!(
                        "the metadata of the issuer {asked} names another issuer, {named}"
                    )));
                }
                Ok(None) => {}
                Err(error) => drop(failure.get_or_insert(error)),
            }
        }
        failure.map_or(Ok(None), Err)
    }

    pub(super) async fn require(
        http_client: &OAuthHttpClient,
        issuer: &str,
    ) -> Result<Self, AuthError> {
        Self::find(http_client, issuer).await?.ok_or_else(|| {
            Unsupported.with_message(format!(
                "the issuer {} publishes no OAuth or OpenID metadata",
                quote(issuer)
            ))
        })
    }

    /// Parses and validates `address`, the endpoint called `name`.
    pub(super) fn endpoint(&self, name: &str, address: Option<&str>) -> Result<Url, AuthError> {
        let missing = || {
            Unsupported.with_message(format!("the issuer {} has no {name}", quote(&self.issuer)))
        };
        let source = http_client::parse_secure_url("the issuer", &self.issuer)?;
        http_client::parse_discovered_url(
            &format!("the {name}"),
            address.ok_or_else(missing)?,
            &source,
        )
    }
}

/// Compares issuer identifiers as text, but ignores the trailing slash of a bare origin: providers
/// publish both forms, and both have the same metadata URL.
pub(super) fn is_same_issuer(one: &str, other: &str) -> bool {
    let adds_slash = |bare: &str, long: &str| {
        long.strip_suffix('/') == Some(bare) && bare.matches('/').count() == 2
    };
    one == other || adds_slash(one, other) || adds_slash(other, one)
}

/// The candidate metadata URLs, in the specification's order.
fn candidate_urls(issuer: &Url) -> Vec<Url> {
    let path = issuer.path().trim_end_matches('/');
    let mut paths = vec![
        format!("/.well-known/oauth-authorization-server{path}"),
        format!("/.well-known/openid-configuration{path}"),
        format!("{path}/.well-known/openid-configuration"),
    ];
    paths.dedup();
    paths
        .iter()
        .map(|path| http_client::with_path(issuer, path))
        .collect()
}

/// Whether a list in a metadata document contains `name`.
pub(crate) fn is_listed(list: &Option<Vec<String>>, name: &str) -> bool {
    list.iter().flatten().any(|listed| listed == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_issuer_with_a_path_has_three_metadata_urls_and_a_bare_origin_two() {
        let paths = |issuer: &str| {
            candidate_urls(&issuer.parse().unwrap())
                .iter()
                .map(|url| url.path().to_owned())
                .collect::<Vec<_>>()
        };
        assert_eq!(
            paths("https://id.example/t/"),
            [
                "/.well-known/oauth-authorization-server/t",
                "/.well-known/openid-configuration/t",
                "/t/.well-known/openid-configuration"
            ]
        );
        assert_eq!(
            paths("https://id.example"),
            [
                "/.well-known/oauth-authorization-server",
                "/.well-known/openid-configuration"
            ]
        );
    }

    #[test]
    fn only_the_trailing_slash_of_a_bare_origin_is_ignored() {
        assert!(is_same_issuer("https://id.example/", "https://id.example"));
        assert!(!is_same_issuer(
            "https://id.example/t/",
            "https://id.example/t"
        ));
        assert!(!is_same_issuer("https://ID.example", "https://id.example"));
        assert!(!is_same_issuer(
            "https://id.example:443",
            "https://id.example"
        ));
    }
}
