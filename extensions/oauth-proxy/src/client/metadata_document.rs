//! Client ID metadata documents: a `client_id` that is the URL of the client's metadata.

use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, Instant};

use mcp_sdk::server::is_public_address;
use parking_lot::Mutex;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use serde::Deserialize;
use url::{Host, Origin, Url};

use super::registration::ClientMetadata;
use crate::provider::read_response;

const MAX_URL_BYTES: usize = 512;
const MAX_DOCUMENT_BYTES: usize = 8 * 1024;
const MAX_CACHED_DOCUMENTS: usize = 256;
const CACHE_TTL: Duration = Duration::from_secs(300);
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
struct Document {
    client_id: String,
    #[serde(flatten)]
    metadata: ClientMetadata,
    token_endpoint_auth_method: Option<String>,
    #[serde(default)]
    token_endpoint_auth_methods_supported: Vec<String>,
}

struct CacheEntry {
    client_id: String,
    metadata: ClientMetadata,
    fetched_at: Instant,
}

pub(crate) struct DocumentFetcher {
    public_client: reqwest::Client,
    /// For `trusted_origins`, whose addresses may be private.
    trusted_client: reqwest::Client,
    trusted_origins: Vec<Origin>,
    /// The oldest entry is first.
    cache: Mutex<VecDeque<CacheEntry>>,
}

pub(crate) fn is_document_url(client_id: &str) -> bool {
    client_id.starts_with("https://") || client_id.starts_with("http://")
}

impl DocumentFetcher {
    pub(crate) fn new(trusted_origins: Vec<Origin>) -> Result<Self, String> {
        // A proxy or a redirect would reach an address that was not checked.
        let create_builder = || {
            reqwest::Client::builder()
                .no_proxy()
                .redirect(reqwest::redirect::Policy::none())
                .user_agent("mcp-sdk-oauth-proxy")
                .pool_max_idle_per_host(0)
                .timeout(FETCH_TIMEOUT)
        };
        let describe = |error| format!("cannot create an HTTP client: {error}");
        Ok(Self {
            public_client: create_builder()
                .dns_resolver(PublicResolver)
                .build()
                .map_err(describe)?,
            trusted_client: create_builder().build().map_err(describe)?,
            trusted_origins,
            cache: Mutex::default(),
        })
    }

    pub(crate) async fn get_metadata(&self, client_id: &str) -> Result<ClientMetadata, String> {
        if let Some(entry) = (self.cache.lock().iter())
            .find(|entry| entry.client_id == client_id && entry.fetched_at.elapsed() < CACHE_TTL)
        {
            return Ok(entry.metadata.clone());
        }
        let metadata = self.fetch_metadata(client_id).await?;
        let mut cache = self.cache.lock();
        if cache.len() == MAX_CACHED_DOCUMENTS {
            cache.pop_front();
        }
        cache.push_back(CacheEntry {
            client_id: client_id.to_owned(),
            metadata: metadata.clone(),
            fetched_at: Instant::now(),
        });
        Ok(metadata)
    }

    async fn fetch_metadata(&self, client_id: &str) -> Result<ClientMetadata, String> {
        let url = parse_document_url(client_id)?;
        let client = if self.trusted_origins.contains(&url.origin()) {
            &self.trusted_client
        } else {
            check_public_url(&url)?;
            &self.public_client
        };
        let request = client
            .get(url)
            .header(http::header::ACCEPT, "application/json");
        // The caller learns no detail, which would let it probe other servers through this one.
        let response = read_response(request.send().await, MAX_DOCUMENT_BYTES).await;
        let response = response.inspect_err(|reason| {
            tracing::debug!(client_id, reason, "cannot fetch a client's metadata")
        });
        let document = (response.ok())
            .filter(|response| response.status() == http::StatusCode::OK)
            .and_then(|response| serde_json::from_slice::<Document>(response.body()).ok())
            .ok_or_else(|| format!("`client_id` does not serve a metadata document of at most {MAX_DOCUMENT_BYTES} bytes from a public address"))?;
        if document.client_id != client_id {
            return Err("the metadata document's `client_id` differs from its URL".into());
        }
        let method = document.token_endpoint_auth_method.as_deref();
        let alternatives = &document.token_endpoint_auth_methods_supported;
        if method.is_some_and(|method| method != "none")
            && !alternatives.iter().any(|method| method == "none")
        {
            return Err(
                "the metadata document must allow the `token_endpoint_auth_method` \"none\"".into(),
            );
        }
        document.metadata.validate().map_err(|(_, reason)| reason)?;
        Ok(document.metadata)
    }
}

fn parse_document_url(client_id: &str) -> Result<Url, String> {
    // Parsing removes dot segments and rewrites addresses such as `0x7f.1`.
    let is_valid = |url: &Url| {
        url.as_str() == client_id
            && client_id.len() <= MAX_URL_BYTES
            && url.path() != "/"
            && url.fragment().is_none()
            && url.username().is_empty()
            && url.password().is_none()
    };
    Url::parse(client_id).ok().filter(is_valid).ok_or_else(|| {
        format!("`client_id` must be a normalized URL of at most {MAX_URL_BYTES} bytes, with a path and no fragment or user")
    })
}

/// Checks the URL's text. [`PublicResolver`] checks the addresses of a host name.
fn check_public_url(url: &Url) -> Result<(), String> {
    let is_public = match url.host() {
        Some(Host::Ipv4(address)) => is_public_address(IpAddr::V4(address)),
        Some(Host::Ipv6(address)) => is_public_address(IpAddr::V6(address)),
        host => host.is_some(),
    };
    match url.scheme() == "https" && is_public {
        true => Ok(()),
        false => Err("`client_id` must be an https URL on a public address".into()),
    }
}

/// The connection uses the addresses that were checked, so a second lookup cannot rebind the name.
struct PublicResolver;

impl Resolve for PublicResolver {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let addresses = tokio::net::lookup_host((name.as_str().to_owned(), 0)).await?;
            Ok(Box::new(require_public_addresses(addresses.collect())?.into_iter()) as Addrs)
        })
    }
}

fn require_public_addresses(addresses: Vec<SocketAddr>) -> Result<Vec<SocketAddr>, &'static str> {
    let are_public = addresses
        .iter()
        .all(|address| is_public_address(address.ip()));
    are_public
        .then_some(addresses)
        .ok_or("the host has an address that is not public")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_normalized_https_url_on_a_public_address_is_accepted() {
        let check =
            |client_id| parse_document_url(client_id).and_then(|url| check_public_url(&url));
        check("https://host.example/client.json").unwrap();
        for client_id in [
            "http://host.example/client.json",
            "https://host.example/",
            "https://host.example/a/../client.json",
            "https://user@host.example/client.json",
            "https://127.0.0.1/client.json",
            "https://0x7f.1/client.json",
            "https://10.0.0.1/client.json",
            "https://169.254.0.1/client.json",
            "https://[::1]/client.json",
            "https://[::ffff:a00:1]/client.json",
            "https://[fd00::1]/client.json",
        ] {
            assert!(check(client_id).is_err(), "{client_id}");
        }
    }

    #[test]
    fn one_private_address_rejects_a_host_name() {
        let [public, private] = ["1.1.1.1:0", "192.168.0.1:0"].map(|text| text.parse().unwrap());
        assert!(require_public_addresses(vec![public]).is_ok());
        assert!(require_public_addresses(vec![public, private]).is_err());
    }
}
