//! The connection pool for one URL, and the classification of its errors.

use std::error::Error;
use std::net::IpAddr;
use std::time::Duration;

use futures_util::FutureExt;
use http::HeaderMap;
use reqwest::{Request, Response, Url, redirect};
use tokio::time::timeout;

use crate::client::cleanup::detach;
use crate::client::error::{ClientError, FailureKind};

/// The builder's settings for HTTP.
#[derive(Default)]
pub(crate) struct HttpOptions {
    pub(crate) client: Option<reqwest::Client>,
    pub(crate) headers: HeaderMap,
    #[cfg(feature = "auth")]
    pub(crate) oauth: Option<crate::auth::OAuth>,
}

/// A reqwest client, the URL, and the configured headers.
pub(super) struct HttpPool {
    client: reqwest::Client,
    pub(super) url: Url,
    pub(super) headers: HeaderMap,
}

impl HttpPool {
    pub(super) fn new(
        url: &str,
        client: Option<reqwest::Client>,
        headers: HeaderMap,
    ) -> Result<Self, ClientError> {
        let invalid = |reason: &dyn std::fmt::Display| {
            ClientError::Invalid(format!(
                "the server's URL is not valid ({reason}); write it like http://127.0.0.1:8080/mcp"
            ))
        };
        let url = Url::parse(url).map_err(|error| invalid(&error))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(invalid(&"it must start with http:// or https://"));
        }
        let client = client.map_or_else(|| default_client(&url), Ok)?;
        // This moves a user name and password from the URL into a header.
        let model = (client.get(url).headers(headers).build())
            .map_err(|error| invalid(&causes(&error.without_url())))?;
        Ok(Self {
            client,
            url: model.url().clone(),
            headers: model.headers().clone(),
        })
    }

    pub(super) async fn transmit(&self, request: Request) -> Result<Response, ClientError> {
        self.client.execute(request).await.map_err(|error| {
            let origin = self.url.origin().ascii_serialization();
            let (kind, what) = if error.is_connect() {
                (FailureKind::NotExecuted, "cannot connect to")
            } else if error.is_builder() || error.is_redirect() {
                (FailureKind::Permanent, "cannot send a request to")
            } else {
                (FailureKind::Interrupted, "lost the connection to")
            };
            failure(kind, &format!("{what} {origin}"), error)
        })
    }
}

fn default_client(url: &Url) -> Result<reqwest::Client, ClientError> {
    let origin = url.origin();
    // Any header may hold a credential, and 301 to 303 would turn a POST into a GET.
    let redirects = redirect::Policy::custom(move |attempt| {
        let keeps_request = matches!(attempt.status().as_u16(), 307 | 308);
        if keeps_request && attempt.url().origin() == origin && attempt.previous().len() <= 5 {
            attempt.follow()
        } else {
            attempt.stop()
        }
    });
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("mcp-sdk/", env!("CARGO_PKG_VERSION")))
        .redirect(redirects)
        .referer(false)
        // With the usual 5 MiB, three unread streams would stall every call on the connection.
        .http2_initial_connection_window_size(1 << 30)
        .connect_timeout(Duration::from_secs(10))
        // Below the 75 s after which this SDK's server and nginx close an idle connection.
        .pool_idle_timeout(Duration::from_secs(50))
        // A dead peer is noticed after 14 s, which leaves 15 s for attempts to resume.
        .tcp_keepalive(Duration::from_secs(8))
        .tcp_keepalive_interval(Duration::from_secs(2))
        .tcp_keepalive_retries(3);
    #[cfg(any(target_os = "android", target_os = "linux"))]
    {
        builder = builder.tcp_user_timeout(Duration::from_secs(14));
    }
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    if host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()) {
        builder = builder.no_proxy();
        if url.scheme() == "http" {
            // Loading the system's certificates is slow, and fails in a container that has none.
            builder = builder.tls_certs_only([]);
        }
    }
    builder
        .build()
        .map_err(|error| failure(FailureKind::Permanent, "cannot set up HTTP", error))
}

/// The sources of an error, on one line.
fn causes(error: &reqwest::Error) -> String {
    let first = error.source().unwrap_or(error);
    let chain = std::iter::successors(Some(first), |error| (*error).source());
    let texts: Vec<String> = chain.map(ToString::to_string).collect();
    texts.join(": ")
}

/// Converts a reqwest error. It omits the URL, whose query may contain a key.
fn failure(kind: FailureKind, what: &str, error: reqwest::Error) -> ClientError {
    let error = error.without_url();
    ClientError::transport(kind, format!("{what}: {}", causes(&error))).with_source(error)
}

pub(super) fn broken(error: reqwest::Error) -> ClientError {
    failure(
        FailureKind::Interrupted,
        "the connection broke during the response",
        error,
    )
}

/// Drains a nearly finished response, so that its connection returns to the pool.
pub(super) fn release(mut response: Response) {
    if let Some(Ok(None) | Err(_)) = response.chunk().now_or_never() {
        return;
    }
    let drain = async move { while let Ok(Some(_)) = response.chunk().await {} };
    detach(async { timeout(Duration::from_secs(1), drain).await });
}
