//! The checks of `Host` and `Origin`, and CORS.
//!
//! tower-http's CORS layer is not used, because it cannot reject an origin, which the specification
//! requires, and it would run for each request that has no origin.

use std::net::IpAddr;

use axum::body::Body;
use http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN,
    ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_MAX_AGE, ACCESS_CONTROL_REQUEST_HEADERS, HOST,
    ORIGIN, VARY,
};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, StatusCode};

use super::response::{self, HttpResponse, Rejection};
use crate::server::http_settings::HttpSettings;
use mcp_protocol::envelope::truncate_for_error;

pub(super) fn check_host_and_origin(
    settings: &HttpSettings,
    parts: &Parts,
) -> Result<(), Rejection> {
    let forbid = |message: String| Err(Rejection::new(StatusCode::FORBIDDEN, message));
    let host = parts
        .headers
        .get(HOST)
        .map(get_header_text)
        .or(parts.uri.authority().map(|authority| authority.as_str()));
    // Browsers always send a host, so a request without one cannot be DNS rebinding.
    if let Some(host) = host.filter(|host| !is_allowed_host(settings, host)) {
        let name = truncate_for_error(get_host_name(host));
        return forbid(format!(
            "the host {name:?} is not allowed: permit it with `Server::allow_host({name:?})`"
        ));
    }
    let Some(origin) = parts.headers.get(ORIGIN).map(get_header_text) else {
        return Ok(());
    };
    let authority = origin
        .split_once("://")
        .map_or("", |(_, authority)| authority.trim_end_matches('/'));
    // After DNS rebinding a page is same-origin, so a host allowed only by `*` does not count.
    let is_same_origin = host
        .is_some_and(|host| host.eq_ignore_ascii_case(authority) && is_known_host(settings, host));
    if is_same_origin
        || is_listed_origin(settings, origin)
        || settings.origins.is_empty() && is_loopback(get_host_name(authority))
    {
        return Ok(());
    }
    let origin = truncate_for_error(origin);
    forbid(format!(
        "the origin {origin:?} is not allowed: permit it with `Server::allow_origin({origin:?})`"
    ))
}

fn get_header_text(value: &HeaderValue) -> &str {
    value.to_str().unwrap_or("(not ASCII)")
}

/// An authority without its port, brackets or final dot.
fn get_host_name(authority: &str) -> &str {
    let name = match authority.rsplit_once(':') {
        Some((name, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => name,
        _ => authority,
    };
    name.strip_prefix('[')
        .and_then(|name| name.strip_suffix(']'))
        .unwrap_or(name.strip_suffix('.').unwrap_or(name))
}

fn has_suffix(name: &str, suffix: &str) -> bool {
    name.len()
        .checked_sub(suffix.len())
        .and_then(|start| name.get(start..))
        .is_some_and(|end| end.eq_ignore_ascii_case(suffix))
}

fn is_loopback(name: &str) -> bool {
    name.eq_ignore_ascii_case("localhost")
        || has_suffix(name, ".localhost")
        || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

fn is_allowed_host(settings: &HttpSettings, host: &str) -> bool {
    is_known_host(settings, host) || settings.hosts.iter().any(|allowed| allowed == "*")
}

fn is_known_host(settings: &HttpSettings, host: &str) -> bool {
    let name = get_host_name(host);
    let is_listed = |allowed: &String| match allowed.strip_prefix('*') {
        Some("") => false,
        Some(suffix) => has_suffix(name, suffix) || has_suffix(host, suffix),
        None => allowed.eq_ignore_ascii_case(name) || allowed.eq_ignore_ascii_case(host),
    };
    // DNS rebinding needs a host name, so an IP address is safe.
    name.parse::<IpAddr>().is_ok() || is_loopback(name) || settings.hosts.iter().any(is_listed)
}

fn is_listed_origin(settings: &HttpSettings, origin: &str) -> bool {
    settings
        .origins
        .iter()
        .any(|allowed| allowed == "*" || allowed.eq_ignore_ascii_case(origin.trim_end_matches('/')))
}

/// The request's origin, if its page may read the response.
pub(super) fn get_cors_origin(settings: &HttpSettings, headers: &HeaderMap) -> Option<HeaderValue> {
    if settings.origins.is_empty() {
        return None;
    }
    headers
        .get(ORIGIN)
        .filter(|origin| is_listed_origin(settings, get_header_text(origin)))
        .cloned()
}

pub(super) fn add_cors(headers: &mut HeaderMap, origin: HeaderValue) {
    headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    let exposed =
        "Mcp-Session-Id, Mcp-Protocol-Version, WWW-Authenticate, Retry-After, Mcp-Sdk-Not-Executed";
    headers.insert(
        ACCESS_CONTROL_EXPOSE_HEADERS,
        HeaderValue::from_static(exposed),
    );
    headers.append(VARY, HeaderValue::from_static("Origin"));
}

pub(super) fn build_preflight(request: &HeaderMap) -> HttpResponse {
    let mut response = response::with_status(StatusCode::NO_CONTENT, Body::empty());
    let headers = response.headers_mut();
    headers.insert(
        ACCESS_CONTROL_ALLOW_METHODS,
        HeaderValue::from_static("GET, POST, DELETE"),
    );
    headers.insert(ACCESS_CONTROL_MAX_AGE, HeaderValue::from_static("7200"));
    // The names of `Mcp-Param-*` headers depend on the tool, so no fixed list would do.
    if let Some(requested_headers) = request.get(ACCESS_CONTROL_REQUEST_HEADERS) {
        headers.insert(ACCESS_CONTROL_ALLOW_HEADERS, requested_headers.clone());
    }
    response
}
