//! Removes secrets from the URLs in an error's text.
//!
//! HTTP and database clients put the URL that failed in their errors. Its user information, path,
//! query and fragment can each contain a credential, so only the scheme and the host are kept.

/// Returns `text` with each URL reduced to its scheme and host.
pub(super) fn redact_urls(text: &str) -> String {
    let mut redacted = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("://") {
        let (url, after) = after.split_at(find_url_end(after));
        redacted.extend([before, "://", find_host(url).unwrap_or_default()]);
        rest = after;
    }
    redacted + rest
}

/// Returns the length of the URL at the start of `text`, which begins after `://`.
fn find_url_end(text: &str) -> usize {
    let mut end = text.find(char::is_whitespace).unwrap_or(text.len());
    // A URL that was built with `format!` can contain spaces from a caller's argument, as in
    // `?city=New York&key=..`, or from a password. So it extends to the last word before the next
    // URL that has a query parameter or the end of the user information.
    let is_in_userinfo = find_host(text[..end].trim_end_matches(is_closing)).is_none();
    let mut offset = end;
    for word in text[end..].split_inclusive(char::is_whitespace) {
        let (head, _) = word.split_once("://").unwrap_or((word, ""));
        let has_parameter = head
            .split_once(['?', '&'])
            .is_some_and(|(_, query)| query.contains('='));
        if has_parameter || is_in_userinfo && head.contains('@') {
            end = offset + word.trim_end().len();
        } else if head.len() < word.len() {
            break;
        }
        offset += word.len();
    }
    // The closing bracket of an IPv6 address is part of the URL.
    let trimmed = text[..end].trim_end_matches(is_closing).len();
    trimmed + usize::from(text.starts_with('[') && text[..end].find(']') == Some(trimmed))
}

/// Whether `character`, at the end of a URL, belongs to the surrounding sentence.
fn is_closing(character: char) -> bool {
    ")]}>\"'`.,;:!?".contains(character)
}

/// Returns the host of `url`, which begins after `://`. `None` if the authority is malformed, as it
/// is when a password contains an unencoded `/`.
fn find_host(url: &str) -> Option<&str> {
    let authority = url.split(['/', '\\', '?', '#']).next()?;
    let address = authority.rsplit('@').next()?;
    let host_length = if address.starts_with('[') {
        let length = address
            .find(|character: char| !character.is_ascii_hexdigit() && !"[:.".contains(character))?;
        address[length..].starts_with(']').then_some(length + 1)?
    } else {
        let is_host_character =
            |character: char| character.is_alphanumeric() || "-._".contains(character);
        address
            .find(|character| !is_host_character(character))
            .unwrap_or(address.len())
    };
    let (host, rest) = address.split_at(host_length);
    let port = rest
        .strip_prefix(':')
        .and_then(|rest| rest.split([';', ',']).next());
    port.is_none_or(|port| port.parse::<u16>().is_ok())
        .then_some(host)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_scheme_and_the_host_are_kept() {
        for (text, expected) in [
            ("no URL: a/b?c=d", "no URL: a/b?c=d"),
            (
                "for url (https://a.example/v1?key=S)",
                "for url (https://a.example)",
            ),
            ("see https://a.example.", "see https://a.example."),
            ("https://a.example/botS/send: 404", "https://a.example: 404"),
            (
                "\"https://a.example#token=S\", twice",
                "\"https://a.example\", twice",
            ),
            (
                "postgres://user:S@db:5432/app is down",
                "postgres://db is down",
            ),
            ("redis://:S@S@[::1]:6379/0", "redis://[::1]"),
            ("(http://[::1])", "(http://[::1])"),
            ("amqp://user:S/S@broker/", "amqp://"),
            ("amqp://user:S S@broker/ is down", "amqp://broker is down"),
            ("jdbc:sqlserver://db:1433;password=S", "jdbc:sqlserver://db"),
            ("https://bücher.example/S", "https://bücher.example"),
            ("file:///home/S", "file://"),
            (
                "http://a/?next=http://b/S and ws://c/S",
                "http://a and ws://c",
            ),
            ("http://a/?q=New York&key=S failed", "http://a failed"),
            (
                "http://a/?q=\n x://b&key=S failed",
                "http://a\n x://b failed",
            ),
            (
                "http://a/?q=a b&key=S&next=http://b/ failed",
                "http://a failed",
            ),
            ("://", "://"),
        ] {
            assert_eq!(redact_urls(text), expected, "{text}");
        }
    }

    #[test]
    fn no_argument_in_a_url_reveals_the_key_after_it() {
        let fragments = [
            " ", "\n", "a", "://", "&", "=", "?", "\"", ")", "[", "]", "@", ":", "/", "é", "#",
        ];
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let argument = (0..rng.usize(..7)).map(|_| fragments[rng.usize(..fragments.len())]);
            let text = format!(
                "GET https://h/?q={}&key=SECRET failed",
                String::from_iter(argument)
            );
            assert!(!redact_urls(&text).contains("SECRET"), "{text:?}");
        }
    }
}
