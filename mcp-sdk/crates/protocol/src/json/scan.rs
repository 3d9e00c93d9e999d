//! Validates and skips values, and iterates over the structure of a text.

use std::ops::Range;

use super::string::find_string_end;

/// The nesting levels that fit in one `u64` under a leading 1 bit.
const LEVELS_PER_WORD: usize = 63;

/// Returns the offset of the first byte at or after `offset` that is not whitespace.
#[inline]
pub fn skip_whitespace(json: &[u8], mut offset: usize) -> Option<usize> {
    peek_token(json, &mut offset).map(|_| offset)
}

/// Returns the offset after the value at `offset`, or `None` if the value is malformed.
#[inline]
pub fn skip_value(json: &[u8], offset: usize) -> Option<usize> {
    skip_value_within(json, offset, usize::MAX)
}

/// Like [`skip_value`], but also `None` if arrays and objects nest deeper than `max_depth`.
pub fn skip_value_within(json: &[u8], offset: usize, max_depth: usize) -> Option<usize> {
    scan_value::<false>(json, offset, max_depth)
}

#[cold]
#[inline(never)]
fn skip_deep_value(json: &[u8], offset: usize, max_depth: usize) -> Option<usize> {
    scan_value::<true>(json, offset, max_depth)
}

/// Without `IS_DEEP`, the stack of open containers is one register, and a value that overflows it
/// is scanned again with `IS_DEEP`, which spills full words to the heap.
#[inline(always)]
fn scan_value<const IS_DEEP: bool>(json: &[u8], start: usize, max_depth: usize) -> Option<usize> {
    let mut offset = start;
    // Under a leading 1, one bit for each open container: 1 for an object, 0 for an array.
    let (mut stack, mut stack_limit) = (1u64, 1u64 << max_depth.min(LEVELS_PER_WORD));
    let mut spilled = Vec::new();
    loop {
        // Scan a scalar, or open a container.
        match peek_token(json, &mut offset)? {
            b'"' => offset = find_string_end(json, offset + 1)? + 1,
            b'1'..=b'9' => offset = skip_fraction(json, skip_digits(json, offset + 1))?,
            b'0' => offset = skip_fraction(json, offset + 1)?,
            b'-' if json.get(offset + 1)?.is_ascii_digit() => {
                offset += 1;
                continue;
            }
            b't' => offset = skip_keyword(json, offset, b"true")?,
            b'f' => offset = skip_keyword(json, offset, b"false")?,
            b'n' => offset = skip_keyword(json, offset, b"null")?,
            bracket @ (b'{' | b'[') if stack < stack_limit => {
                offset += 1;
                // In ASCII, each closing bracket is its opening bracket plus 2.
                if peek_token(json, &mut offset)? != bracket + 2 {
                    stack = stack << 1 | u64::from(bracket == b'{');
                    if bracket == b'{' {
                        offset = skip_key(json, offset)?;
                    }
                    continue;
                }
                offset += 1;
            }
            b'{' | b'[' if max_depth > LEVELS_PER_WORD * (spilled.len() + 1) => {
                if !IS_DEEP {
                    return skip_deep_value(json, start, max_depth);
                }
                spilled.push(stack);
                let remaining_depth = max_depth - LEVELS_PER_WORD * spilled.len();
                (stack, stack_limit) = (1, 1 << remaining_depth.min(LEVELS_PER_WORD));
                continue;
            }
            _ => return None,
        }
        // Close the containers that end here, up to the next comma.
        loop {
            if stack == 1 {
                let Some(outer) = spilled.pop() else {
                    return Some(offset);
                };
                (stack, stack_limit) = (outer, 1 << LEVELS_PER_WORD);
            }
            let (byte, is_object) = (peek_token(json, &mut offset)?, stack & 1 == 1);
            offset += 1;
            match (byte, is_object) {
                (b',', true) => break offset = skip_key(json, offset)?,
                (b',', false) => break,
                (b'}', true) | (b']', false) => stack >>= 1,
                _ => return None,
            }
        }
    }
}

/// Advances `offset` past whitespace, and returns the byte there.
#[inline(always)]
pub(super) fn peek_token(json: &[u8], offset: &mut usize) -> Option<u8> {
    loop {
        let byte = *json.get(*offset)?;
        if byte > b' ' || !matches!(byte, b' ' | b'\n' | b'\t' | b'\r') {
            return Some(byte);
        }
        *offset += 1;
    }
}

/// Returns the offset after a key and its colon.
#[inline(always)]
fn skip_key(json: &[u8], mut offset: usize) -> Option<usize> {
    (peek_token(json, &mut offset)? == b'"').then_some(())?;
    offset = find_string_end(json, offset + 1)? + 1;
    (peek_token(json, &mut offset)? == b':').then_some(offset + 1)
}

#[inline(always)]
fn skip_keyword(json: &[u8], offset: usize, keyword: &[u8]) -> Option<usize> {
    let is_match = json.get(offset..)?.starts_with(keyword);
    is_match.then_some(offset + keyword.len())
}

#[inline(always)]
fn skip_digits(json: &[u8], mut offset: usize) -> usize {
    while json.get(offset).is_some_and(u8::is_ascii_digit) {
        offset += 1;
    }
    offset
}

/// Skips the optional fraction and exponent of a number whose integer part ends at `offset`.
#[inline(always)]
fn skip_fraction(json: &[u8], mut offset: usize) -> Option<usize> {
    let require_digits = |start| Some(skip_digits(json, start)).filter(|end| *end > start);
    if json.get(offset) == Some(&b'.') {
        offset = require_digits(offset + 1)?;
    }
    if let Some(b'e' | b'E') = json.get(offset) {
        let has_sign = matches!(json.get(offset + 1), Some(b'+' | b'-'));
        offset = require_digits(offset + 1 + usize::from(has_sign))?;
    }
    Some(offset)
}

/// Returns the offset after the number, `true`, `false` or `null` at `offset`, without validating it.
#[inline]
pub fn skip_literal(json: &[u8], mut offset: usize) -> usize {
    while matches!(
        json.get(offset),
        Some(b'0'..=b'9' | b'a'..=b'z' | b'+' | b'-' | b'.' | b'E')
    ) {
        offset += 1;
    }
    offset
}

/// A structural token. Scalar values have none.
pub enum Token {
    /// The span of a key, without its quotes and still escaped.
    Key(Range<usize>),
    Open,
    Close,
    Comma,
}

/// Iterates over the keys and punctuation of `json`, each with the offset after it.
///
/// `json` may be truncated. Only strings are validated: iteration ends at a malformed one.
pub fn tokens(json: &[u8]) -> impl Iterator<Item = (Token, usize)> {
    let (mut offset, mut last_string) = (0, 0..0);
    std::iter::from_fn(move || {
        loop {
            offset += 1;
            let token = match json.get(offset - 1)? {
                b'{' | b'[' => Token::Open,
                b'}' | b']' => Token::Close,
                b',' => Token::Comma,
                b':' => Token::Key(last_string.clone()),
                b'"' => {
                    last_string = offset..find_string_end(json, offset)?;
                    offset = last_string.end + 1;
                    continue;
                }
                _ => continue,
            };
            return Some((token, offset));
        }
    })
}

/// Whether arrays and objects in `json` nest deeper than `max_depth`. `json` may be malformed.
pub fn exceeds_depth(json: &str, max_depth: usize) -> bool {
    let bytes = json.as_bytes();
    let count = |bracket| memchr::memchr_iter(bracket, bytes).count();
    if count(b'{') + count(b'[') <= max_depth {
        return false;
    }
    let mut depth = 0usize;
    tokens(bytes).any(|(token, _)| {
        match token {
            Token::Open => depth += 1,
            Token::Close => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > max_depth
    })
}

/// Asserts that [`skip_value_within`] and serde_json agree on `text`. Returns whether it is JSON.
#[cfg(any(fuzzing, test))]
pub fn assert_skip_matches_serde(text: &str) -> bool {
    let is_json = serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
    let length = text.trim_end_matches([' ', '\n', '\t', '\r']).len();
    for max_depth in [0, 2, 63, 64, 126, 127, usize::MAX] {
        let expected = is_json && !exceeds_depth(text, max_depth);
        let end = skip_value_within(text.as_bytes(), 0, max_depth);
        assert_eq!(end == Some(length), expected, "{text:?} within {max_depth}");
    }
    is_json
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mutated_json_is_valid_exactly_when_serde_json_accepts_it() {
        let original = r#" {"a": [1, -0.50e+12, 0, 30E4, true,false , null, {}, [ ], [[-7]]],"é\"\u00e9\n":{"long enough":""}} "#;
        let insertions = Vec::from_iter("{}[],:\"\\ \n\u{c}\0-+.0e1tnué".chars());
        let (mut rng, mut valid_count) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..10_000 {
            let mut chars = Vec::from_iter(original.chars());
            for _ in 0..rng.usize(1..3) {
                let index = rng.usize(..chars.len());
                let insertion = rng
                    .bool()
                    .then(|| insertions[rng.usize(..insertions.len())]);
                chars.splice(index..index + rng.usize(..2), insertion);
            }
            valid_count += usize::from(assert_skip_matches_serde(&String::from_iter(chars)));
        }
        assert!((2000..8000).contains(&valid_count), "{valid_count}");
    }

    #[test]
    fn containers_are_matched_at_any_depth() {
        let mut rng = fastrand::Rng::with_seed(1);
        for depth in (60..66).chain(124..130).chain([1000]) {
            let mut text = "[]".to_owned();
            for _ in 1..depth {
                text = match rng.bool() {
                    true => format!("[[],{text},{{}}]"),
                    false => format!(r#"{{"a":{text},"b":[1]}}"#),
                };
            }
            assert!(assert_skip_matches_serde(&text));
            assert!(!assert_skip_matches_serde(&text.replacen("]}", "]]", 1)));
        }
    }

    #[test]
    fn brackets_in_strings_do_not_count_as_depth() {
        assert!(!exceeds_depth("[[{}],[[]]]", 3));
        assert!(exceeds_depth("[[{\"a\":[]}]]", 3));
        assert!(!exceeds_depth(r#"["[[[[\"[[[[\\", []]"#, 2));
        assert!(!exceeds_depth(r#"["[[[[\"#, 2));
    }
}
