//! Parses a server's `WWW-Authenticate` challenges.

use http::HeaderMap;
use http::header::WWW_AUTHENTICATE;
use http_auth::ChallengeParser;

/// Logs a tolerated protocol violation, once per process.
macro_rules! warn_once {
    ($($argument:tt)*) => {{
        static ONCE: std::sync::Once = std::sync::Once::new();
        ONCE.call_once(|| tracing::warn!($($argument)*));
    }};
}
pub(super) use warn_once;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Challenge {
    pub(super) metadata: Option<String>,
    pub(super) scopes: Vec<String>,
    pub(super) error: Option<String>,
    pub(super) description: Option<String>,
    /// The server offers the DPoP scheme and not the Bearer one.
    pub(super) needs_dpop: bool,
}

impl Challenge {
    /// Merges the Bearer and DPoP challenges. Discovery replaces whatever cannot be parsed.
    pub(super) fn read(headers: &HeaderMap) -> Self {
        let (mut found, mut has_bearer, mut has_dpop) = (Self::default(), false, false);
        let mut scope = None;
        for value in headers.get_all(WWW_AUTHENTICATE) {
            // The parser accepts only ASCII, and a description may be in any language.
            let text: String = value
                .as_bytes()
                .iter()
                .map(|&byte| {
                    if byte.is_ascii() {
                        char::from(byte)
                    } else {
                        '?'
                    }
                })
                .collect();
            for challenge in ChallengeParser::new(&quote_bare_values(&text)).map_while(Result::ok) {
                match challenge.scheme.to_ascii_lowercase().as_str() {
                    "bearer" => has_bearer = true,
                    "dpop" => has_dpop = true,
                    _ => continue,
                }
                for (name, value) in &challenge.params {
                    let slot = match name.to_ascii_lowercase().as_str() {
                        "resource_metadata" => &mut found.metadata,
                        "scope" => &mut scope,
                        "error" => &mut found.error,
                        "error_description" => &mut found.description,
                        _ => continue,
                    };
                    slot.get_or_insert_with(|| value.to_unescaped());
                }
            }
        }
        found.scopes = scope
            .iter()
            .flat_map(|scope| scope.split_whitespace())
            .map(str::to_owned)
            .collect();
        found.needs_dpop = has_dpop && !has_bearer;
        found
    }

    pub(super) fn is(&self, error: &str) -> bool {
        self.error.as_deref() == Some(error)
    }

    pub(super) fn is_step_up(&self) -> bool {
        self.is("insufficient_scope")
    }
}

/// Quotes each unquoted parameter value. RFC 9110 allows only a token there, but servers also
/// write URLs and scopes with `:` and `/`. `header` is ASCII.
fn quote_bare_values(header: &str) -> String {
    let mut output = String::with_capacity(header.len());
    let (mut characters, mut is_quoted) = (header.chars().peekable(), false);
    while let Some(character) = characters.next() {
        output.push(character);
        match character {
            '\\' if is_quoted => output.extend(characters.next()),
            '"' => is_quoted = !is_quoted,
            '=' if !is_quoted && characters.peek() != Some(&'=') => {
                let is_in_value =
                    |next: &char| next.is_ascii_graphic() && !matches!(next, ',' | '"' | '\\');
                let value: String =
                    std::iter::from_fn(|| characters.next_if(is_in_value)).collect();
                if value.contains([':', '/']) {
                    warn_once!("the server does not quote a `WWW-Authenticate` parameter");
                }
                if !value.is_empty() {
                    output.extend(["\"", &value, "\""]);
                }
            }
            _ => {}
        }
    }
    output
}

#[cfg(test)]
mod tests {
    use http::HeaderValue;

    use super::*;

    fn read(values: &[&str]) -> Challenge {
        let values = values.iter().map(|value| {
            (
                WWW_AUTHENTICATE,
                HeaderValue::from_bytes(value.as_bytes()).unwrap(),
            )
        });
        Challenge::read(&values.collect())
    }

    #[test]
    fn parameters_are_found_among_other_schemes_in_any_case() {
        let one = r#"Basic realm="scope=\"no\", x", bearer SCOPE="a  b",error=insufficient_scope, error_description="zu wenig für x""#;
        let found = read(&[
            "Negotiate YQ==",
            one,
            r#"DPoP resource_metadata="https://a.example/m,1""#,
        ]);
        assert_eq!(found.scopes, ["a", "b"]);
        assert_eq!(found.metadata.as_deref(), Some("https://a.example/m,1"));
        assert!(found.is_step_up() && !found.needs_dpop);
    }

    #[test]
    fn unquoted_urls_and_scopes_are_read() {
        let found = read(&[
            r#"Bearer realm="a=b:c", resource_metadata=https://a.example/m?x=1, scope=notes:read"#,
        ]);
        assert_eq!(found.metadata.as_deref(), Some("https://a.example/m?x=1"));
        assert_eq!(found.scopes, ["notes:read"]);
    }

    #[test]
    fn dpop_is_needed_only_when_it_is_offered_alone() {
        assert!(read(&["DPoP algs=\"ES256\""]).needs_dpop);
        assert!(!read(&["Bearer, DPoP algs=\"ES256\""]).needs_dpop);
    }

    #[test]
    fn no_header_makes_the_parser_panic() {
        let pieces = [
            "Bearer", "DPoP", " ", ",", "=", "\"", "\\", "scope", "é", "\t", "a",
        ];
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..20_000 {
            let text: String = (0..random.usize(..12))
                .map(|_| pieces[random.usize(..pieces.len())])
                .collect();
            assert!(read(&[&text]).scopes.is_empty() || text.contains("scope"));
        }
    }
}
