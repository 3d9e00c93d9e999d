//! The URL in the `endpoint` event, to which an HTTP+SSE client posts its messages.
//!
//! A proxy may strip a prefix from the stream's path without reporting it. A URL relative to the
//! stream works in that case. But some clients only append the URL to the host, so a direct request
//! gets the absolute path.

use http::header::{HOST, USER_AGENT};
use http::uri::Authority;
use http::{HeaderMap, Version};

use crate::server::transport::http::service::MESSAGES_PATH;

/// `port` is the listening port, if the server has its own listener.
pub(super) fn format_endpoint_url(
    path: &str,
    headers: &HeaderMap,
    version: Version,
    port: Option<u16>,
) -> String {
    // The Java SDK resolves against its base URL and not the stream's. These are its HTTP clients.
    let agent = headers
        .get(USER_AGENT)
        .map_or(&[][..], |value| value.as_bytes());
    let is_java = agent.starts_with(b"Java-http-client/") || agent.starts_with(b"ReactorNetty/");
    if is_java || !is_proxied(headers, version, port) {
        return format!("{}{MESSAGES_PATH}", path.trim_end_matches('/'));
    }
    match path.rsplit('/').next().unwrap_or_default() {
        "" => MESSAGES_PATH.trim_start_matches('/').to_owned(),
        // Without `./`, the segment would parse as a URL scheme.
        last if last.contains(':') => format!("./{last}{MESSAGES_PATH}"),
        last => format!("{last}{MESSAGES_PATH}"),
    }
}

fn is_proxied(headers: &HeaderMap, version: Version, port: Option<u16>) -> bool {
    let has_header = headers.keys().any(|name| {
        matches!(name.as_str(), "forwarded" | "via" | "x-real-ip")
            || name.as_str().starts_with("x-forwarded-")
    });
    let host = headers
        .get(HOST)
        .and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let has_other_port = host
        .zip(port)
        .is_some_and(|(host, port)| match host.port_u16() {
            Some(host_port) => host_port != port,
            None => host != "localhost" && port != 80,
        });
    // By default nginx adds no header but uses HTTP/1.0, which no MCP client does.
    has_header || has_other_port || version == Version::HTTP_10
}
