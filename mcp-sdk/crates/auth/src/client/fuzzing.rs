//! What `cargo fuzz` asserts of `WWW-Authenticate`.

use http::header::WWW_AUTHENTICATE;
use http::{HeaderMap, HeaderValue};

use super::challenge::Challenge;

/// Checks that `bytes`, quoted as a parameter, round-trips and sets no other parameter.
pub fn challenge(bytes: &[u8]) {
    let read = |value| Challenge::read(&HeaderMap::from_iter([(WWW_AUTHENTICATE, value)]));
    let Ok(value) = HeaderValue::from_bytes(bytes) else {
        return;
    };
    if let Ok(text) = value.to_str() {
        let quoted = text.replace('\\', "\\\\").replace('"', "\\\"");
        let header = format!(r#"Basic realm="{quoted}", Bearer error_description="{quoted}""#);
        let expected = Challenge {
            description: Some(text.to_owned()),
            ..Challenge::default()
        };
        assert_eq!(read(header.parse().unwrap()), expected);
    }
    assert!(!read(value).scopes.iter().any(String::is_empty));
}
