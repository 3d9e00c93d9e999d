//! Iterates over the members of an object and the elements of an array, as JSON text.

use std::borrow::Cow;
use std::ops::Range;

use super::scan::{peek_token, skip_value, skip_whitespace};
use super::string::{find_string_end, unescape};

/// Calls `visit` with the still escaped key and the value offset of each member of the object at
/// `offset`, and returns the offset after the object.
///
/// `visit` returns the offset after the value, so it can read nested objects in the same pass.
#[inline]
pub fn visit_members<'a>(
    text: &'a str,
    mut offset: usize,
    mut visit: impl FnMut(&'a str, usize) -> Option<usize>,
) -> Option<usize> {
    let json = text.as_bytes();
    (*json.get(offset)? == b'{').then(|| offset += 1)?;
    if peek_token(json, &mut offset)? == b'}' {
        return Some(offset + 1);
    }
    loop {
        let (key, value_offset) = read_key(text, offset)?;
        offset = visit(key, value_offset)?;
        match peek_token(json, &mut offset)? {
            b',' => offset += 1,
            b'}' => return Some(offset + 1),
            _ => return None,
        }
    }
}

/// Returns the still escaped key at `offset`, and the offset of its value.
#[inline(always)]
fn read_key(text: &str, mut offset: usize) -> Option<(&str, usize)> {
    let json = text.as_bytes();
    (peek_token(json, &mut offset)? == b'"').then_some(())?;
    let key = text.get(offset + 1..find_string_end(json, offset + 1)?)?;
    offset += key.len() + 2;
    (peek_token(json, &mut offset)? == b':').then_some(())?;
    Some((key, skip_whitespace(json, offset + 1)?))
}

/// A position in an array or an object.
#[derive(Clone)]
struct Cursor<'a> {
    text: &'a str,
    offset: usize,
    /// The byte before the next entry: the opening bracket, and then a comma.
    delimiter: u8,
}

impl<'a> Cursor<'a> {
    fn new(text: &'a str, bracket: u8) -> Self {
        Self {
            text,
            offset: 0,
            delimiter: bracket,
        }
    }

    /// Returns the offset of the next entry. The cursor is exhausted until `read_value` succeeds.
    fn start_entry(&mut self) -> Option<usize> {
        let json = self.text.as_bytes();
        let mut offset = std::mem::replace(&mut self.offset, json.len());
        (peek_token(json, &mut offset)? == self.delimiter).then_some(())?;
        skip_whitespace(json, offset + 1)
    }

    fn read_value(&mut self, start: usize) -> Option<&'a str> {
        (self.offset, self.delimiter) = (skip_value(self.text.as_bytes(), start)?, b',');
        self.text.get(start..self.offset)
    }

    fn next_member(&mut self) -> Option<(Cow<'a, str>, &'a str)> {
        let (key, value_offset) = read_key(self.text, self.start_entry()?)?;
        Some((unescape(key), self.read_value(value_offset)?))
    }

    fn next_element(&mut self) -> Option<&'a str> {
        let start = self.start_entry()?;
        self.read_value(start)
    }
}

/// Iterates over the unescaped key and the JSON text of each member. Empty for a non-object.
pub fn members(object: &str) -> impl Iterator<Item = (Cow<'_, str>, &str)> + Clone {
    let mut cursor = Cursor::new(object, b'{');
    std::iter::from_fn(move || cursor.next_member())
}

/// Iterates over the JSON text of each element. Empty for a non-array.
pub fn elements(array: &str) -> impl Iterator<Item = &str> + Clone {
    let mut cursor = Cursor::new(array, b'[');
    std::iter::from_fn(move || cursor.next_element())
}

/// Calls `visit` for each of [`members`], with a key that `match` accepts.
pub fn for_each_member<'a>(object: &'a str, visit: &mut dyn FnMut(&str, &'a str)) {
    members(object).for_each(|(key, value)| visit(&key, value));
}

/// Returns the JSON text of the member `key`. The last duplicate wins, as in most JSON parsers.
pub fn find_member<'a>(object: &'a str, key: &str) -> Option<&'a str> {
    let matching = members(object).filter(|(name, _)| name == key);
    matching.last().map(|(_, value)| value)
}

/// Returns the JSON text at `path`, a sequence of keys.
pub fn find_path<'a>(json: &'a str, path: &[&str]) -> Option<&'a str> {
    path.iter()
        .try_fold(json, |json, key| find_member(json, key))
}

/// Whether the value at `path` is an object.
pub fn has_object(json: &str, path: &[&str]) -> bool {
    find_path(json, path).is_some_and(|value| value.starts_with('{'))
}

/// Returns the span of `part`, which must be a slice of `text`.
#[inline]
pub fn span_of(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn members_have_unescaped_keys_and_verbatim_values() {
        let object = r#" { "a" : [1, {"b":2}] , "\u0062\ud800":1e400,"":"}" } "#;
        let expected = [
            ("a", r#"[1, {"b":2}]"#),
            ("b\u{fffd}", "1e400"),
            ("", r#""}""#),
        ];
        assert!(members(object).eq(expected.map(|(key, value)| (key.into(), value))));
    }

    #[test]
    fn elements_are_verbatim() {
        let array = r#" [ 1 ,"]", [ ],null ] "#;
        assert_eq!(
            Vec::from_iter(elements(array)),
            ["1", r#""]""#, "[ ]", "null"]
        );
    }

    #[test]
    fn iteration_is_empty_for_an_empty_container_or_another_type() {
        for text in ["", "{}", "[ ]", "null", r#""[1]""#, "{,}", "[,1]"] {
            assert_eq!(
                (members(text).count(), elements(text).count()),
                (0, 0),
                "{text}"
            );
        }
        assert_eq!(
            (members("[1]").count(), elements(r#"{"a":1}"#).count()),
            (0, 0)
        );
    }

    #[test]
    fn a_member_after_a_deep_value_is_found() {
        let object = format!(
            r#"{{"a":{}{},"b":1,"b":2}}"#,
            "[".repeat(500),
            "]".repeat(500)
        );
        assert_eq!(find_member(&object, "b"), Some("2"));
    }
}
