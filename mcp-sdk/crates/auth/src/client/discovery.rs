//! Discovers a server's issuer from its protected-resource metadata (RFC 9728).

use reqwest::Url;
use serde::Deserialize;

use super::challenge::{Challenge, warn_once};
use crate::error::AuthErrorKind::{Unsupported, Untrusted};
use crate::error::{AuthError, quote};
use crate::http_client::{self, OAuthHttpClient};
use crate::issuer::{self, Metadata};

const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";

/// The result of discovery: the issuer, and the resource to request a token for.
pub(super) struct DiscoveredIssuer {
    pub(super) issuer: Metadata,
    pub(super) resource: String,
    /// The scopes to request if neither the challenge nor the settings name any.
    pub(super) scopes: Vec<String>,
    pub(super) needs_dpop: bool,
}

/// Which of the issuers that a server names the client may use.
#[derive(Clone, Copy)]
pub(super) enum IssuerPolicy<'a> {
    Any,
    Only(&'a str),
    /// The client has a credential, and the program has not said which issuer it is for.
    None,
}

/// RFC 9728 specifies one string. GitLab publishes an array.
#[derive(Deserialize)]
#[serde(untagged, expecting = "`resource` must be a URL")]
enum ResourceIdentifiers {
    One(String),
    Many(Vec<String>),
}

#[derive(Deserialize)]
struct ResourceMetadata {
    resource: ResourceIdentifiers,
    authorization_servers: Option<Vec<String>>,
    scopes_supported: Option<Vec<String>>,
    dpop_bound_access_tokens_required: Option<bool>,
}

/// `challenge` is `None` if the server did not reject a request.
pub(super) async fn discover(
    http_client: &OAuthHttpClient,
    server: &Url,
    challenge: Option<&Challenge>,
    policy: IssuerPolicy<'_>,
) -> Result<DiscoveredIssuer, AuthError> {
    let named = challenge.and_then(|challenge| challenge.metadata.as_deref());
    let needs_dpop = challenge.is_some_and(|challenge| challenge.needs_dpop);
    let Some(found) = fetch_resource_metadata(http_client, server, named).await? else {
        if named.is_some() || challenge.is_none() {
            let server = http_client::to_canonical_url(server);
            return Err(Unsupported.with_message(format!(
                "{server} publishes no protected-resource metadata, so there is nowhere to sign in"
            )));
        }
        // Under 2025-03-26 a server is its own issuer.
        let origin = server.origin().ascii_serialization();
        select_issuers(std::slice::from_ref(&origin), policy)?;
        let issuer = fetch_issuer_metadata(http_client, server, &origin).await?;
        return Ok(DiscoveredIssuer {
            issuer,
            resource: http_client::to_canonical_url(server),
            scopes: Vec::new(),
            needs_dpop,
        });
    };
    let identifiers = match found.resource {
        ResourceIdentifiers::One(identifier) => vec![identifier],
        ResourceIdentifiers::Many(identifiers) => {
            warn_once!(
                "the server's metadata has an array for `resource`, where RFC 9728 specifies a string"
            );
            identifiers
        }
    };
    // The most specific identifier gives the token the narrowest audience.
    let covering = identifiers
        .iter()
        .filter(|identifier| covers(identifier, server));
    let Some(resource) = covering.max_by_key(|identifier| identifier.len()).cloned() else {
        let (resource, server) = (
            quote(&identifiers.join(" ")),
            http_client::to_canonical_url(server),
        );
        return Err(Untrusted.with_message(format!("{server} requests a token for another resource, {resource}; if you trust it, connect there")));
    };
    let mut failure = None;
    for name in select_issuers(&found.authorization_servers.unwrap_or_default(), policy)?
        .iter()
        .take(4)
    {
        let metadata = async {
            http_client::parse_discovered_url("the issuer", name, server)?;
            Metadata::require(http_client, name).await
        };
        match metadata.await {
            Ok(issuer) => {
                return Ok(DiscoveredIssuer {
                    issuer,
                    resource,
                    scopes: found.scopes_supported.unwrap_or_default(),
                    needs_dpop: needs_dpop || found.dpop_bound_access_tokens_required == Some(true),
                });
            }
            Err(error) => drop(failure.get_or_insert(error)),
        }
    }
    Err(failure.unwrap_or_else(|| {
        Unsupported.with_message("the server's metadata names no authorization server")
    }))
}

/// The metadata of an issuer that has already been chosen for `server`.
pub(super) async fn fetch_issuer_metadata(
    http_client: &OAuthHttpClient,
    server: &Url,
    issuer: &str,
) -> Result<Metadata, AuthError> {
    if issuer != server.origin().ascii_serialization() {
        return Metadata::require(http_client, issuer).await;
    }
    // The default endpoints of 2025-03-26, which requires PKCE of every server.
    Ok(Metadata::find(http_client, issuer)
        .await?
        .unwrap_or_else(|| Metadata {
            issuer: issuer.to_owned(),
            authorization_endpoint: Some(format!("{issuer}/authorize")),
            token_endpoint: Some(format!("{issuer}/token")),
            registration_endpoint: Some(format!("{issuer}/register")),
            code_challenge_methods_supported: Some(vec!["S256".to_owned()]),
            ..Metadata::default()
        }))
}

async fn fetch_resource_metadata(
    http_client: &OAuthHttpClient,
    server: &Url,
    named: Option<&str>,
) -> Result<Option<ResourceMetadata>, AuthError> {
    let server =
        http_client::parse_secure_url("the server", &http_client::to_canonical_url(server))?;
    let named = named
        .map(|named| http_client::parse_discovered_url("the metadata address", named, &server))
        .transpose()?;
    let inserted = format!("{WELL_KNOWN}{}", server.path().trim_end_matches('/'));
    let mut candidate_urls: Vec<_> = named
        .into_iter()
        .chain([
            http_client::with_path(&server, &inserted),
            http_client::with_path(&server, WELL_KNOWN),
        ])
        .collect();
    candidate_urls.dedup();
    for location in candidate_urls {
        if let Some(found) = http_client.fetch_json(location).await? {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

fn select_issuers<'a>(
    offered: &'a [String],
    policy: IssuerPolicy<'_>,
) -> Result<&'a [String], AuthError> {
    let trusted = match policy {
        IssuerPolicy::Any => return Ok(offered),
        IssuerPolicy::Only(trusted) => trusted,
        IssuerPolicy::None => {
            return Err(Untrusted.with_message(format!(
                "`issuer` is not set, so the client's credentials were not sent; the server names {}. \
                 Pass the issuer that issued them to `OAuth::issuer` or `cargo mcp login --issuer`",
                quote(&offered.join(" "))
            )));
        }
    };
    let found = offered
        .iter()
        .find(|name| issuer::is_same_issuer(name, trusted));
    found.map(std::slice::from_ref).ok_or_else(|| {
        let (offered, trusted) = (quote(&offered.join(" ")), quote(trusted));
        Untrusted.with_message(format!("the server accepts tokens from {offered}, but this client's credentials are for {trusted}"))
    })
}

/// Whether `server` is `resource` or a path below it. Any other server could collect tokens meant
/// for `resource`.
fn covers(resource: &str, server: &Url) -> bool {
    Url::parse(resource).is_ok_and(|resource| {
        let rest = server
            .path()
            .strip_prefix(resource.path().trim_end_matches('/'));
        resource.origin() == server.origin()
            && resource.fragment().is_none()
            && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resource_covers_its_own_origin_and_path_alone() {
        let server = "https://a.example/t/mcp?key=1".parse().unwrap();
        for resource in [
            "https://a.example",
            "HTTPS://A.example:443/t/",
            "https://a.example/t/mcp/",
        ] {
            assert!(covers(resource, &server), "{resource}");
        }
        for resource in [
            "https://b.example/t/mcp",
            "http://a.example",
            "https://a.example:1",
            "https://a.example/t/m",
            "https://a.example/t/mcp/x",
            "https://a.example#f",
            "urn:a",
            "",
        ] {
            assert!(!covers(resource, &server), "{resource}");
        }
    }
}
