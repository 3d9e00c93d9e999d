//! URI normalization: RFC 3986, sections 6.2.2 and 6.2.3.
//!
//! The `url` crate follows WHATWG, which keeps the case of a custom scheme's host, and a server
//! does not otherwise depend on it.

use std::fmt::Write;
use std::ops::Range;

use mcp_uri_template::starts_with_escape;

/// Returns the normal form of `uri`, which is the same for all equivalent URIs.
pub fn normalize(uri: &str) -> String {
    let mut uri = normalize_preserving_case(uri);
    for part in find_scheme_and_host(&uri) {
        uri[part].make_ascii_lowercase();
    }
    uri
}

/// Like [`normalize`], but the scheme and the host keep their case.
pub fn normalize_preserving_case(uri: &str) -> String {
    let uri = normalize_escapes(uri);
    let [scheme, host] = find_scheme_and_host(&uri);
    if host.is_empty() && host.start == scheme.end {
        return uri;
    }
    let default_port = match &*uri[scheme].to_ascii_lowercase() {
        "http" | "ws" => ":80",
        "https" | "wss" => ":443",
        _ => ":",
    };
    let (origin, rest) = uri.split_at(host.end);
    let portless = origin
        .strip_suffix(default_port)
        .or(origin.strip_suffix(':'));
    let (path, suffix) = rest.split_at(rest.find(['?', '#']).unwrap_or(rest.len()));
    [
        portless.unwrap_or(origin),
        &remove_dot_segments(path),
        suffix,
    ]
    .concat()
}

/// Returns `uri` with an empty path, if it has a host and its path is `/`.
pub(crate) fn without_root_slash(uri: &str) -> Option<String> {
    let [_, host] = find_scheme_and_host(uri);
    let rest = uri[host.end..].strip_prefix('/')?;
    (!host.is_empty() && (rest.is_empty() || rest.starts_with(['?', '#'])))
        .then(|| [&uri[..host.end], rest].concat())
}

/// Returns the spans of the scheme and of the host with its port. Without `//`, the second is empty
/// and starts where the first ends.
pub(crate) fn find_scheme_and_host(uri: &str) -> [Range<usize>; 2] {
    let colon = uri.find([':', '/', '?', '#']);
    let Some(colon) = colon.filter(|offset| uri[*offset..].starts_with(':')) else {
        return [0..0, 0..0];
    };
    let Some(rest) = uri[colon..].strip_prefix("://") else {
        return [0..colon, colon..colon];
    };
    let authority = &rest[..rest.find(['/', '?', '#']).unwrap_or(rest.len())];
    let userinfo_length = authority.rfind('@').map_or(0, |offset| offset + 1);
    [
        0..colon,
        colon + 3 + userinfo_length..colon + 3 + authority.len(),
    ]
}

/// Percent-encodes exactly the bytes that need it, in upper case. An encoded delimiter stays encoded.
pub(crate) fn normalize_escapes(text: &str) -> String {
    let (mut out, mut offset) = (String::with_capacity(text.len()), 0);
    while let Some(rest @ [first, ..]) = text.as_bytes().get(offset..) {
        let escaped = starts_with_escape(rest)
            .then(|| u8::from_str_radix(&text[offset + 1..offset + 3], 16).ok());
        let (byte, length) = escaped.flatten().map_or((*first, 1), |byte| (byte, 3));
        // A lone `%` is encoded too, or it could form an escape with the decoded bytes after it.
        if is_allowed(byte, length == 1) {
            out.push(byte.into());
        } else {
            let _ = write!(out, "%{byte:02X}");
        }
        offset += length;
    }
    out
}

/// `path` starts with `/`, or is empty, which is equivalent to `/`.
fn remove_dot_segments(path: &str) -> String {
    let mut out = String::with_capacity(path.len() + 1);
    let mut ends_in_directory = true;
    for segment in path.split('/').skip(1) {
        ends_in_directory = matches!(segment, "." | "..");
        match segment {
            "." => {}
            ".." => out.truncate(out.rfind('/').unwrap_or(0)),
            _ => out.extend(["/", segment]),
        }
    }
    out.extend(ends_in_directory.then_some('/'));
    out
}

/// Whether `byte` is unreserved or, with `allows_reserved`, a delimiter.
pub(crate) fn is_allowed(byte: u8, allows_reserved: bool) -> bool {
    byte.is_ascii_alphanumeric()
        || b"-._~".contains(&byte)
        || (allows_reserved && b":/?#[]@!$&'()*+,;=".contains(&byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equivalent_uris_have_the_same_normal_form() {
        for (one, other) in [
            ("MyApp://State", "myapp://state/"),
            ("URN:a:B", "urn:a:B"),
            ("a://h?q", "a://h/?q"),
            ("a://h/%7e%41%2f", "a://h/~A%2F"),
            ("a://h/é b", "a://h/%c3%a9%20b"),
            ("a://h/b/./c/../../d/.", "a://h/d/"),
            ("file:///../%2E%2e/b", "file:///b"),
            ("HTTPS://Ada@H:443", "https://Ada@h:/"),
        ] {
            assert_eq!(normalize(one), normalize(other));
        }
    }

    #[test]
    fn different_uris_have_different_normal_forms() {
        for (one, other) in [
            ("a://h/b", "a://h/B"),
            ("a://h/b", "a://h/b/"),
            ("a://h/b/c", "a://h/b%2Fc"),
            ("a://h/b/c", "a://h/b//c"),
            ("a://h/?q", "a://h/?Q"),
            ("a://h/?/../b", "a://h/b"),
            ("a://u@h", "a://U@h"),
            ("a://h:443", "a://h"),
            ("urn:a", "urn:A"),
            ("a://h/%%34%31", "a://h/%41"),
        ] {
            assert_ne!(normalize(one), normalize(other));
        }
    }

    #[test]
    fn normalization_is_idempotent() {
        let parts = Vec::from_iter("a B : :// / . .. % %2e %2F 4 @ ? # é http :80".split(' '));
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let text = (0..rng.usize(..10)).map(|_| parts[rng.usize(..parts.len())]);
            let normalized = normalize(&String::from_iter(text));
            // Only one port is dropped from a host that has several.
            let [_, host] = find_scheme_and_host(&normalized);
            assert!(
                normalized[host].contains(':') || normalize(&normalized) == normalized,
                "{normalized}"
            );
        }
    }
}
