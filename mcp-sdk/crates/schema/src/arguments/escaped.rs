//! Deserialises arguments that have many escapes in their strings, such as source code.
//!
//! serde_json spends most of such a call on the escapes. This reads the strings, and the arrays and
//! objects that lead to them, and leaves every other value to serde_json. It reports no errors: on any
//! error, which includes an unsupported form, serde_json reads the whole text.

use std::borrow::Cow;
use std::mem::take;

use serde::de::value::{CowStrDeserializer, MapAccessDeserializer};
use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Error, Result};

use mcp_protocol::json::{find_escape, skip_value_within, skip_whitespace, unescape_into};

/// As deep as serde_json goes.
const MAX_DEPTH: u8 = 127;

/// Whether `json` has enough escapes, and close enough together, to gain from [`deserialize`].
pub(super) fn is_worthwhile(json: &str) -> bool {
    json.len() > 1024 && memchr::memchr_iter(b'\\', json.as_bytes()).count() > json.len() / 32
}

pub(super) fn deserialize<T: DeserializeOwned>(json: &str) -> Option<T> {
    let mut reader = Reader::new(json);
    let value = T::deserialize(&mut reader).ok()?;
    // A type may swallow an error, which leaves an array or an object open.
    (reader.depth == 0 && reader.peek().is_none()).then_some(value)
}

struct Reader<'de> {
    json: &'de str,
    offset: usize,
    depth: u8,
    /// The latest string.
    text: Vec<u8>,
}

#[cold]
fn fallback_error() -> Error {
    serde::de::Error::custom("left to serde_json")
}

impl<'de> Reader<'de> {
    fn new(json: &'de str) -> Self {
        Self {
            json,
            offset: 0,
            depth: 0,
            text: Vec::with_capacity(json.len()),
        }
    }

    fn peek(&mut self) -> Option<u8> {
        self.offset = skip_whitespace(self.json.as_bytes(), self.offset)?;
        Some(self.json.as_bytes()[self.offset])
    }

    fn take(&mut self, byte: u8) -> Result<()> {
        (self.peek() == Some(byte))
            .then(|| self.offset += 1)
            .ok_or_else(fallback_error)
    }

    /// The next string, if it has no escape.
    fn plain_string(&mut self) -> Option<&'de str> {
        self.peek()?;
        let rest = self.json[self.offset..].strip_prefix('"')?;
        let (text, rest) = rest.split_at(find_escape(rest.as_bytes())?);
        rest.starts_with('"')
            .then(|| self.offset += text.len() + 2)?;
        Some(text)
    }

    fn string(&mut self) -> Result<Cow<'_, str>> {
        self.take(b'"')?;
        self.text.clear();
        self.offset = unescape_into(self.json.as_bytes(), self.offset, &mut self.text)
            .ok_or_else(fallback_error)?
            + 1;
        // A string that is most of the arguments takes the buffer, which avoids a copy.
        let text = match self.text.len() > self.json.len() / 2 {
            true => String::from_utf8(take(&mut self.text)).ok().map(Cow::Owned),
            false => str::from_utf8(&self.text).ok().map(Cow::Borrowed),
        };
        text.ok_or_else(fallback_error)
    }

    fn skip(&mut self) -> Result<&'de str> {
        let start = self.offset;
        self.offset = skip_value_within(self.json.as_bytes(), start, usize::MAX)
            .ok_or_else(fallback_error)?;
        Ok(&self.json[start..self.offset])
    }

    fn open(&mut self, bracket: u8) -> Result<Entries<'_, 'de>> {
        if self.depth == MAX_DEPTH {
            return Err(fallback_error());
        }
        self.take(bracket)?;
        self.depth += 1;
        Ok(Entries {
            reader: self,
            is_first: true,
        })
    }

    fn close(&mut self, bracket: u8) -> Result<()> {
        self.take(bracket).map(|()| self.depth -= 1)
    }

    fn value<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        if let Some(b'"' | b'[' | b'{') = self.peek() {
            return seed.deserialize(self);
        }
        let mut literal = serde_json::Deserializer::from_str(self.skip()?);
        let value = seed.deserialize(&mut literal)?;
        literal.end().map(|()| value)
    }
}

/// Defines methods of `Deserializer` that forward to another method.
macro_rules! forward_to {
    ($target:ident: $($method:ident($($ignored:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $(_: $ignored,)* visitor: V) -> Result<V::Value> {
            self.$target(visitor)
        }
    )*};
}

/// The reader is positioned before a string, an array or an object.
impl<'de> Deserializer<'de> for &mut Reader<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.peek() {
            Some(b'[') => self.deserialize_seq(visitor),
            Some(b'{') => self.deserialize_map(visitor),
            _ => self.deserialize_str(visitor),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.plain_string() {
            Some(text) => visitor.visit_borrowed_str(text),
            None => CowStrDeserializer::new(self.string()?).deserialize_any(visitor),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let value = visitor.visit_seq(self.open(b'[')?)?;
        self.close(b']').map(|()| value)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let value = visitor.visit_map(self.open(b'{')?)?;
        self.close(b'}').map(|()| value)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        // `RawValue` uses such a name to request its text from serde_json.
        match name.starts_with('$') {
            true => Err(fallback_error()),
            false => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        if self.peek() == Some(b'"') {
            return visitor.visit_enum(CowStrDeserializer::new(self.string()?));
        }
        let value = visitor.visit_enum(MapAccessDeserializer::new(self.open(b'{')?))?;
        self.close(b'}').map(|()| value)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.skip()?;
        visitor.visit_unit()
    }

    fn deserialize_unit<V: Visitor<'de>>(self, _: V) -> Result<V::Value> {
        Err(fallback_error())
    }

    forward_to!(deserialize_str: deserialize_string() deserialize_identifier() deserialize_char());
    forward_to!(deserialize_seq: deserialize_tuple(usize) deserialize_tuple_struct(&str, usize));
    forward_to!(deserialize_map: deserialize_struct(&str, &[&str]));
    forward_to!(deserialize_unit:
        deserialize_bool() deserialize_f32() deserialize_f64() deserialize_unit_struct(&str)
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64()
        deserialize_bytes() deserialize_byte_buf());
}

/// The inside of an array or an object.
struct Entries<'a, 'de> {
    reader: &'a mut Reader<'de>,
    is_first: bool,
}

impl Entries<'_, '_> {
    fn has_next(&mut self) -> Result<bool> {
        if let Some(b']' | b'}') = self.reader.peek() {
            return Ok(false);
        }
        if !std::mem::take(&mut self.is_first) {
            self.reader.take(b',')?;
        }
        Ok(true)
    }
}

impl<'de> SeqAccess<'de> for Entries<'_, 'de> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        match self.has_next()? {
            true => self.reader.value(seed).map(Some),
            false => Ok(None),
        }
    }
}

impl<'de> MapAccess<'de> for Entries<'_, 'de> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        match self.has_next()? {
            true if self.reader.peek() != Some(b'"') => Err(fallback_error()),
            true => seed.deserialize(&mut *self.reader).map(Some),
            false => Ok(None),
        }
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        self.reader.take(b':')?;
        self.reader.value(seed)
    }
}

/// Panics if the result differs from serde_json's. Returns whether this deserializer succeeded.
#[cfg(any(fuzzing, test))]
#[allow(unreachable_pub, reason = "a fuzzing build exports it")]
pub fn agrees_with_serde<T: DeserializeOwned + PartialEq + std::fmt::Debug>(json: &str) -> bool {
    deserialize::<T>(json)
        .inspect(|value| assert_eq!(Some(value), serde_json::from_str(json).ok().as_ref()))
        .is_some()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde::Deserialize;
    use serde_json::Value;
    use serde_json::value::RawValue;

    use super::*;

    #[derive(Debug, Deserialize, PartialEq)]
    struct Path(String);

    #[derive(Debug, Deserialize, PartialEq)]
    enum Edit {
        Touch,
        Write(String),
        Move(Path, Path),
        Cut { from: u8, to: Option<f64> },
    }

    #[derive(Debug, Deserialize, PartialEq)]
    #[serde(untagged)]
    enum Either {
        Flag(bool),
        Lines(Vec<String>),
    }

    #[derive(Debug, Deserialize, PartialEq)]
    struct Arguments {
        edits: Vec<Edit>,
        note: Option<String>,
        mark: (char, i128),
        either: Either,
        by_name: BTreeMap<String, Value>,
    }

    const SAMPLE: &str = r#" {"edits": ["Touch", {"Write": "a\n\"é\""}, {"Move": ["a", "\\"]}, {"Cut": {"from": 1, "to": null}},
        {"Touch": null}], "note": "", "mark": ["\t", -7], "other": [{"a": 1}], "either": ["x"], "by_name": {"\u0061": [1.5, true, {}, []]}} "#;

    #[test]
    fn what_reads_here_is_what_serde_json_gives() {
        assert!(agrees_with_serde::<Arguments>(SAMPLE));
        let others = Vec::from_iter("{}[],:\"\\ \n-.01né".chars());
        let (mut random, mut read) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..10_000 {
            let mut characters = Vec::from_iter(SAMPLE.chars());
            let offset = random.usize(..characters.len());
            let other = random.bool().then(|| others[random.usize(..others.len())]);
            characters.splice(offset..offset + random.usize(..2), other);
            let json = String::from_iter(characters);
            read += usize::from(agrees_with_serde::<Arguments>(&json));
            agrees_with_serde::<Value>(&json);
        }
        assert!((2000..8000).contains(&read), "{read}");
    }

    #[test]
    fn forms_that_only_serde_json_knows_are_left_to_it() {
        assert!(deserialize::<BTreeMap<u8, bool>>(r#"{"1":true}"#).is_none());
        assert!(deserialize::<Vec<Box<RawValue>>>(r#"["\n"]"#).is_none());
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert!(agrees_with_serde::<Value>(&nested(127)));
        assert!(!agrees_with_serde::<Value>(&nested(128)));
    }
}
