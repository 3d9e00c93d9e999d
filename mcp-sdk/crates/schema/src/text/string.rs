//! A JSON string, with its escapes still in it.

use std::borrow::Cow;
use std::cmp::Ordering;

use mcp_protocol::json;

#[derive(Clone, Copy)]
pub(crate) struct JsonStr<'a> {
    content: &'a str,
    is_json: bool,
}

impl<'a> JsonStr<'a> {
    /// The content between the quotes of a well-formed string.
    pub(crate) fn json(content: &'a str) -> Self {
        let is_json = true;
        Self { content, is_json }
    }

    /// A text in which a backslash is only a backslash.
    pub(crate) fn plain(content: &'a str) -> Self {
        let is_json = false;
        Self { content, is_json }
    }

    /// The length as written, which the decoded text does not exceed.
    pub(crate) fn encoded_len(self) -> usize {
        self.content.len()
    }

    pub(crate) fn has_escape(self) -> bool {
        self.is_json && self.content.contains('\\')
    }

    pub(crate) fn chars(self) -> impl Iterator<Item = char> {
        let (escaped, plain) = if self.is_json {
            (self.content, "")
        } else {
            ("", self.content)
        };
        json::unescaped_chars(escaped).chain(plain.chars())
    }

    pub(crate) fn char_count(self) -> usize {
        if self.has_escape() {
            self.chars().count()
        } else {
            self.content.chars().count()
        }
    }

    pub(crate) fn decode(self) -> Cow<'a, str> {
        if self.is_json {
            json::unescape(self.content)
        } else {
            Cow::Borrowed(self.content)
        }
    }

    pub(crate) fn is(self, text: &str) -> bool {
        self.content.len() >= text.len() && self.compare(JsonStr::plain(text)).is_eq()
    }

    /// The order of the decoded texts. It reads no further than the first difference.
    pub(crate) fn compare(self, other: JsonStr<'_>) -> Ordering {
        let (left, right, mut offset) = (self.content.as_bytes(), other.content.as_bytes(), 0);
        while offset < left.len() && offset < right.len() {
            if left[offset] == b'\\' || right[offset] == b'\\' {
                return self.chars().cmp(other.chars());
            }
            if left[offset] != right[offset] {
                return left[offset].cmp(&right[offset]);
            }
            offset += 1;
        }
        left.len().cmp(&right.len())
    }
}
