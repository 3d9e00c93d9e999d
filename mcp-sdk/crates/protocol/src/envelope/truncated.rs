//! Finds the id in a message that is too large or too malformed to parse, so that the sender
//! receives an error instead of a timeout.

use mcp_types::RequestId;

use super::parser::{Envelope, parse_id};
use crate::json::{self, Token};

/// Returns the top-level `id`, if it is complete within `prefix`.
pub fn find_leading_id(prefix: &[u8]) -> Option<RequestId> {
    find_id_at(prefix, &["id"])
}

/// Returns the id at `path`, such as `["params", "requestId"]`, if it is complete within `prefix`.
pub fn find_id_at(prefix: &[u8], path: &[&str]) -> Option<RequestId> {
    if !prefix.trim_ascii_start().starts_with(b"{") {
        return None;
    }
    let (mut depth, mut matched_keys, mut value_offset) = (0usize, 0, None);
    for (token, token_end) in json::tokens(prefix) {
        // Only a following token proves that a number was not truncated.
        if let Some(offset) = value_offset {
            return json::parse(&prefix[offset..token_end - 1]);
        }
        match token {
            Token::Open => depth += 1,
            Token::Close => depth = depth.checked_sub(1).filter(|depth| *depth > 0)?,
            Token::Key(_) if depth <= matched_keys => return None,
            Token::Key(key)
                if depth == matched_keys + 1
                    && prefix[key.clone()] == *path[matched_keys].as_bytes() =>
            {
                matched_keys += 1;
                value_offset = (matched_keys == path.len()).then_some(token_end);
            }
            _ => {}
        }
    }
    None
}

/// Returns the top-level `id` in `suffix`. Some SDKs write it after `params` or `result`.
pub fn find_trailing_id(suffix: &[u8]) -> Option<RequestId> {
    // The text after a comma completes exactly one object only if the comma is at the top level.
    memchr::memrchr_iter(b',', suffix).find_map(|comma| {
        let object = format!("{{{}", str::from_utf8(&suffix[comma + 1..]).ok()?);
        parse_id(Envelope::parse(&object)?.id?)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_leading_id_is_complete_and_at_the_top_level() {
        let find_id = |text: &str| find_leading_id(text.as_bytes());
        assert_eq!(
            find_id(r#"{"jsonrpc": "2.0", "id": 7, "result": {"#),
            Some(7.into())
        );
        assert_eq!(find_id(r#"{"a":{"id":1},"id":"x,}" }"#), Some("x,}".into()));
        for text in [
            r#"{"result":{"structuredContent":{"id":9,"#,
            r#"{"method":"\"id\":1,","params":"#,
            r#"{"id":12"#,
            r#"{"id":{"a":1},"#,
            r#"[{"id":1},"#,
            r#"{}{"id":1}"#,
        ] {
            assert_eq!(find_id(text), None, "{text}");
        }
    }

    #[test]
    fn an_id_is_found_only_at_its_path() {
        let find_id = |text: &str| find_id_at(text.as_bytes(), &["params", "requestId"]);
        assert_eq!(
            find_id(r#"{"method":"m","params":{"requestId":3,"item":"#),
            Some(3.into())
        );
        assert_eq!(find_id(r#"{"params":{"item":{"requestId":3,"#), None);
        assert_eq!(find_id(r#"{"params":{},"other":{"requestId":3,"#), None);
    }

    #[test]
    fn a_trailing_id_is_at_the_top_level() {
        let find_id = |text: &str| find_trailing_id(text.as_bytes());
        assert_eq!(find_id(r#"aaa"}},"id":4,"jsonrpc":"2.0"}"#), Some(4.into()));
        assert_eq!(find_id(r#"aaa","id":4}}"#), None);
    }
}
