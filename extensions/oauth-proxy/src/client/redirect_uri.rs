//! Which URLs may receive a code or a secret.

use url::{Host, Url};

const MAX_URI_BYTES: usize = 512;
/// Schemes that a browser interprets itself, or that have no confidentiality. Any other is an
/// application's private scheme (RFC 8252, section 7.1), such as `cursor`.
const UNSAFE_SCHEMES: [&str; 14] = [
    "about",
    "blob",
    "chrome",
    "data",
    "file",
    "filesystem",
    "ftp",
    "intent",
    "javascript",
    "mailto",
    "vbscript",
    "view-source",
    "ws",
    "wss",
];

pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Parses the setting `name`, which must use HTTPS, or HTTP on loopback.
pub(crate) fn parse_secure_url(name: &str, text: &str) -> Result<Url, String> {
    let url =
        Url::parse(text).map_err(|error| format!("`{name}` {text:?} is not a URL: {error}"))?;
    match url.scheme() {
        "https" => Ok(url),
        "http" if is_loopback(&url) => Ok(url),
        _ => Err(format!(
            "`{name}` {text:?} must use https, or http on a loopback address"
        )),
    }
}

pub(crate) fn validate_redirect_uri(text: &str) -> Result<Url, String> {
    if text.len() > MAX_URI_BYTES {
        return Err(format!(
            "a redirect URI has {} bytes; the limit is {MAX_URI_BYTES}",
            text.len()
        ));
    }
    let reject = |reason: &str| Err(format!("the redirect URI {text:?} {reason}"));
    // A URL parser drops or rewrites these, so the page would show another URI than the one used.
    if !text
        .bytes()
        .all(|byte| byte.is_ascii_graphic() && byte != b'\\')
    {
        return reject("must be printable ASCII with no space or backslash");
    }
    let Ok(url) = Url::parse(text) else {
        return reject("is not an absolute URI");
    };
    if url.fragment().is_some() || !url.username().is_empty() || url.password().is_some() {
        return reject("must have no fragment, user or password");
    }
    match url.scheme() {
        "http" if !is_loopback(&url) => reject("must use https, or http on a loopback address"),
        scheme if UNSAFE_SCHEMES.contains(&scheme) => reject("has an unsafe scheme"),
        _ => Ok(url),
    }
}

/// Compares the two as text. Only the port of a loopback URI may differ (RFC 8252, section 7.3).
pub(crate) fn is_same_redirect_uri(registered: &str, requested: &str) -> bool {
    registered == requested
        || split_loopback_uri(registered)
            .is_some_and(|parts| Some(parts) == split_loopback_uri(requested))
}

/// Returns the text of a loopback HTTP URI before and after its port.
fn split_loopback_uri(uri: &str) -> Option<(&str, &str)> {
    let origins = ["http://127.0.0.1", "http://[::1]", "http://localhost"];
    let (origin, rest) = origins
        .into_iter()
        .find_map(|origin| Some((origin, uri.strip_prefix(origin)?)))?;
    let path = match rest.strip_prefix(':') {
        Some(port_and_path) => port_and_path.trim_start_matches(|c: char| c.is_ascii_digit()),
        None => rest,
    };
    (path.is_empty() || path.starts_with(['/', '?'])).then_some((origin, path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_loopback_port_may_differ() {
        for (registered, requested, is_same) in [
            ("http://127.0.0.1/cb", "http://127.0.0.1:5000/cb", true),
            ("http://localhost:1/cb", "http://localhost:2/cb", true),
            ("http://[::1]:1", "http://[::1]:2", true),
            ("http://127.0.0.1/cb", "http://localhost/cb", false),
            ("http://127.0.0.1/cb", "http://127.0.0.1/cb/", false),
            ("http://127.0.0.1/cb", "http://127.0.0.1/x/../cb", false),
            ("http://127.0.0.1/cb", "http://127.0.0.1/cb?x", false),
            (
                "http://127.0.0.1/cb",
                "http://127.0.0.1:1@host.test/cb",
                false,
            ),
            (
                "http://localhost/cb",
                "http://localhost.host.test/cb",
                false,
            ),
            ("https://host.test/cb", "https://host.test:444/cb", false),
            ("https://host.test/cb", "https://HOST.test/cb", false),
        ] {
            assert_eq!(
                is_same_redirect_uri(registered, requested),
                is_same,
                "{requested}"
            );
        }
    }

    #[test]
    fn unsafe_uris_are_rejected_and_those_of_real_hosts_are_accepted() {
        for uri in [
            "javascript:alert(1)",
            "JavaScript:alert(1)",
            "java\tscript:alert(1)",
            "data:text/html,x",
            "file:///etc/passwd",
            "http://host.test/cb",
            "https://host.test/cb#x",
            "https://a@host.test/",
            "/cb",
        ] {
            assert!(validate_redirect_uri(uri).is_err(), "{uri}");
        }
        for uri in [
            "https://claude.ai/api/mcp/auth_callback",
            "cursor://anysphere.cursor-mcp/oauth/callback",
            "http://127.0.0.1:33418",
        ] {
            assert!(validate_redirect_uri(uri).is_ok(), "{uri}");
        }
    }
}
