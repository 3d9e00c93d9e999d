//! A JSON text, and the values and members in it.

use std::cmp::Ordering;
use std::fmt;
use std::sync::LazyLock;

use mcp_types::JsonObject;
use serde_json::Value;

use super::string::JsonStr;
use crate::error::{ArgumentError, truncate};
use crate::number::Number;
use mcp_protocol::json::{self, Token};

/// serde_json's depth limit. It bounds the stack of every traversal.
const MAX_DEPTH: usize = 127;
/// The maximum number of bytes that are scanned to skip an array or an object.
const MAX_SCAN: usize = 128;

/// Whether serde_json has its feature `preserve_order`. A `Value` then keeps the order of members.
static PRESERVES_ORDER: LazyLock<bool> = LazyLock::new(|| {
    let mut object = JsonObject::new();
    object.extend(["b", "a"].map(|key| (key.to_owned(), Value::Null)));
    !object.keys().is_sorted()
});

/// serde_json deserializes an object whose key starts with this as another value.
pub(crate) const RESERVED_KEY_PREFIX: &str = "$serde_json::private::";

/// Whether the JSON string content `key` starts with [`RESERVED_KEY_PREFIX`].
pub(crate) fn is_reserved_key(key: &str) -> bool {
    let start = JsonStr::json(key).chars().take(RESERVED_KEY_PREFIX.len());
    key.starts_with(['$', '\\']) && start.eq(RESERVED_KEY_PREFIX.chars())
}

/// Well-formed JSON.
pub(crate) struct JsonDocument<'a> {
    json: &'a str,
    /// The start and the end of each array or object that would take long to scan, in order. Without
    /// them, reading a value would scan its innermost part once for each level.
    ends: Vec<(u32, u32)>,
    /// Aliases, which are read as the name of their field.
    renamed: &'a [(&'static str, OffsetSet)],
    /// The keys of maps whose Rust key type is an integer.
    integer_keys: Option<&'a OffsetSet>,
    /// Whether a key is one of those that make serde_json read an object as another value.
    pub(crate) has_reserved_key: bool,
}

impl<'a> JsonDocument<'a> {
    /// `json` must be well-formed.
    pub(crate) fn new(json: &'a str) -> Result<Self, ArgumentError> {
        if u32::try_from(json.len()).is_err() {
            return Err(ArgumentError::at("", "larger than 4 GiB"));
        }
        let mut text = Self::scalar(json);
        // The start of each open container, and the bytes in it that a scan would jump over.
        let mut open: Vec<(usize, usize)> = Vec::new();
        for (token, after) in json::tokens(json.as_bytes()) {
            match token {
                Token::Open if open.len() == MAX_DEPTH => {
                    let reason =
                        format!("recursion limit exceeded: nested deeper than {MAX_DEPTH} levels");
                    return Err(ArgumentError::at("", reason));
                }
                Token::Open => open.push((after - 1, 0)),
                Token::Close => {
                    let (start, mut skipped_bytes) = open.pop().unwrap_or_default();
                    if after - start - skipped_bytes > MAX_SCAN {
                        text.ends.push((start as u32, after as u32));
                        // A jump costs about as much as scanning 16 bytes.
                        skipped_bytes = after - start - 16;
                    }
                    open.last_mut()
                        .into_iter()
                        .for_each(|parent| parent.1 += skipped_bytes);
                }
                Token::Key(key) => text.has_reserved_key |= is_reserved_key(&json[key]),
                Token::Comma => {}
            }
        }
        text.ends.sort_unstable();
        Ok(text)
    }

    /// A well-formed scalar.
    pub(crate) fn scalar(json: &'a str) -> Self {
        Self {
            json,
            ends: Vec::new(),
            renamed: &[],
            integer_keys: None,
            has_reserved_key: false,
        }
    }

    pub(crate) fn with_key_metadata(
        self,
        renamed: &'a [(&'static str, OffsetSet)],
        integer_keys: &'a OffsetSet,
    ) -> Self {
        Self {
            renamed,
            integer_keys: Some(integer_keys),
            ..self
        }
    }

    pub(crate) fn root(&self) -> JsonRef<'_> {
        self.value_at(0)
    }

    fn byte(&self, offset: usize) -> u8 {
        let bytes = self.json.as_bytes();
        if offset < bytes.len() {
            bytes[offset]
        } else {
            b'}'
        }
    }

    /// The first value at or after `offset`.
    fn value_at(&self, mut offset: usize) -> JsonRef<'_> {
        while matches!(self.byte(offset), 0..=b' ' | b':' | b',') {
            offset += 1;
        }
        JsonRef { text: self, offset }
    }

    fn find_container_end(&self, offset: usize) -> usize {
        let index = self
            .ends
            .partition_point(|(start, _)| (*start as usize) < offset);
        match self.ends.get(index) {
            Some((start, end)) if *start as usize == offset => *end as usize,
            // It may contain an indexed container, which its children skip without scanning.
            Some((start, _)) if *start as usize <= offset + MAX_SCAN => {
                let mut child = self.value_at(offset + 1);
                while !matches!(self.byte(child.offset), b']' | b'}') {
                    child = self.value_at(child.end());
                }
                child.offset + 1
            }
            _ => json::skip_value(self.json.as_bytes(), offset).unwrap_or(self.json.len()),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Null,
    Boolean,
    Number,
    String,
    Array,
    Object,
}

/// A value in a [`JsonDocument`].
#[derive(Clone, Copy)]
pub(crate) struct JsonRef<'a> {
    text: &'a JsonDocument<'a>,
    offset: usize,
}

impl<'a> JsonRef<'a> {
    /// The offset of its first byte, which identifies it.
    pub(crate) fn offset(self) -> usize {
        self.offset
    }

    /// The value of the same text that has this [`offset`](Self::place).
    pub(crate) fn with_offset(self, offset: usize) -> Self {
        Self { offset, ..self }
    }

    pub(crate) fn kind(self) -> Kind {
        match self.text.byte(self.offset) {
            b'{' => Kind::Object,
            b'[' => Kind::Array,
            b'"' => Kind::String,
            b't' | b'f' => Kind::Boolean,
            b'n' => Kind::Null,
            _ => Kind::Number,
        }
    }

    pub(crate) fn is_integer_key(self) -> bool {
        self.text
            .integer_keys
            .is_some_and(|keys| keys.contains(self.offset))
    }

    pub(crate) fn is_container(self) -> bool {
        matches!(self.kind(), Kind::Array | Kind::Object)
    }

    fn end(self) -> usize {
        let bytes = self.text.json.as_bytes();
        match self.kind() {
            Kind::Array | Kind::Object => self.text.find_container_end(self.offset),
            Kind::String => {
                json::find_string_end(bytes, self.offset + 1).map_or(bytes.len(), |quote| quote + 1)
            }
            _ => json::skip_literal(bytes, self.offset),
        }
    }

    /// The value's JSON text.
    pub(crate) fn raw(self) -> &'a str {
        self.text
            .json
            .get(self.offset..self.end())
            .unwrap_or_default()
    }

    pub(crate) fn as_str(self) -> Option<JsonStr<'a>> {
        let quoted = (self.kind() == Kind::String).then(|| self.raw())?;
        quoted.get(1..quoted.len() - 1).map(JsonStr::json)
    }

    pub(crate) fn as_number(self) -> Option<Number> {
        (self.kind() == Kind::Number).then(|| Number::parse(self.raw()))
    }

    /// Empty unless it is an array.
    pub(crate) fn items(self) -> Children<'a> {
        self.children(Kind::Array)
    }

    /// Each key and its value as they are written, including duplicates. Empty unless it is an object.
    pub(crate) fn pairs(self) -> impl Iterator<Item = (JsonRef<'a>, JsonRef<'a>)> + Clone {
        let mut children = self.children(Kind::Object);
        std::iter::from_fn(move || Some((children.next()?, children.next()?)))
    }

    fn children(self, kind: Kind) -> Children<'a> {
        Children {
            last: (self.kind() == kind).then_some(self),
            is_started: false,
        }
    }

    /// Empty unless it is an object.
    pub(crate) fn members(self) -> Members<'a> {
        let mut members = Members {
            text: self.text,
            keys: Vec::new(),
            renamed: Vec::new(),
            has_duplicates: false,
        };
        let mut pairs = self.pairs();
        while let Some((key, _)) = pairs.next() {
            // Growth by doubling could allocate more than the size of the text.
            if members.keys.len() == 64 {
                members.keys.reserve_exact(1 + pairs.clone().count());
            }
            members.keys.push((key.offset as u32, key.end() as u32));
            let mut renamed = self.text.renamed.iter();
            if let Some((name, _)) = renamed.find(|(_, offsets)| offsets.contains(key.offset)) {
                members.renamed.push((key.offset as u32, name));
            }
        }
        members.deduplicate();
        members
    }

    /// The start of the value, for "got ...".
    pub(crate) fn sample(self) -> String {
        truncate(Sample(self), 80)
    }
}

/// The items of an array, or the keys and values of an object in turn.
#[derive(Clone)]
pub(crate) struct Children<'a> {
    /// The container, and then the latest child. Its end is computed only for the next child.
    last: Option<JsonRef<'a>>,
    is_started: bool,
}

impl<'a> Iterator for Children<'a> {
    type Item = JsonRef<'a>;

    fn next(&mut self) -> Option<JsonRef<'a>> {
        let last = self.last?;
        let next = last.text.value_at(if self.is_started {
            last.end()
        } else {
            last.offset + 1
        });
        self.is_started = true;
        self.last = match next.text.byte(next.offset) {
            b']' | b'}' => None,
            _ => Some(next),
        };
        self.last
    }
}

/// The members of an object, each key once, in the order that a `Value` gives them.
pub(crate) struct Members<'a> {
    text: &'a JsonDocument<'a>,
    /// Where each key starts and ends, with its quotes.
    keys: Vec<(u32, u32)>,
    renamed: Vec<(u32, &'static str)>,
    pub(crate) has_duplicates: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Member<'a> {
    pub name: JsonStr<'a>,
    /// The key as it is written, which `name` differs from if it was renamed.
    pub key: JsonRef<'a>,
    pub value: JsonRef<'a>,
}

impl<'a> Members<'a> {
    fn name(&self, (start, end): (u32, u32)) -> JsonStr<'a> {
        match self.renamed.iter().find(|(key, _)| *key == start) {
            Some((_, name)) => JsonStr::plain(name),
            None => {
                let content = self.text.json.get(start as usize + 1..end as usize - 1);
                JsonStr::json(content.unwrap_or_default())
            }
        }
    }

    fn member(&self, key: (u32, u32)) -> Member<'a> {
        Member {
            name: self.name(key),
            key: self.text.value_at(key.0 as usize),
            value: self.text.value_at(key.1 as usize),
        }
    }

    #[inline(never)] // Inlined into the sort, it is compiled dozens of times.
    fn order(&self, a: (u32, u32), b: (u32, u32)) -> Ordering {
        self.name(a).compare(self.name(b))
    }

    /// Of equal keys the last comes first, so that `dedup` keeps it.
    fn sort(&self, keys: &mut [(u32, u32)]) {
        keys.sort_unstable_by(|a, b| self.order(*a, *b).then(b.cmp(a)));
    }

    fn deduplicate(&mut self) {
        if self.keys.len() < 2 {
            return;
        }
        let mut keys = std::mem::take(&mut self.keys);
        self.sort(&mut keys);
        let written = keys.len();
        keys.dedup_by(|a, b| self.order(*a, *b).is_eq());
        if *PRESERVES_ORDER {
            keys.sort_unstable();
        }
        self.has_duplicates |= keys.len() < written;
        self.keys = keys;
    }

    /// Makes keys read as other names, which no member has.
    pub(crate) fn rename(&mut self, names: &[(JsonRef<'_>, &'static str)]) {
        (self.renamed).extend(names.iter().map(|(key, name)| (key.offset as u32, *name)));
        self.deduplicate();
    }

    pub(crate) fn len(&self) -> usize {
        self.keys.len()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Member<'a>> {
        self.keys.iter().map(|key| self.member(*key))
    }

    /// In the order of their names, whatever serde_json's features.
    pub(crate) fn sorted(mut self) -> Self {
        if *PRESERVES_ORDER {
            let mut keys = std::mem::take(&mut self.keys);
            self.sort(&mut keys);
            self.keys = keys;
        }
        self
    }

    pub(crate) fn in_text_order(mut self) -> Self {
        self.keys.sort_unstable();
        self
    }

    /// Whether `object`, whose members these are, has the key `name` more than once.
    pub(crate) fn is_duplicated(&self, object: JsonRef<'_>, name: &str) -> bool {
        let has_name =
            |(key, _): &(JsonRef<'_>, JsonRef<'_>)| key.as_str().is_some_and(|key| key.is(name));
        self.has_duplicates && object.pairs().filter(has_name).nth(1).is_some()
    }

    pub(crate) fn get(&self, name: &str) -> Option<JsonRef<'a>> {
        let found = self.keys.iter().find(|key| self.name(**key).is(name));
        found.map(|key| self.member(*key).value)
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }
}

/// Writes a value as a `Value` would, but only the start of a long string.
struct Sample<'a>(JsonRef<'a>);

impl fmt::Display for Sample<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let start = |text: JsonStr<'_>| Value::from(text.chars().take(100).collect::<String>());
        let comma = |index| if index > 0 { "," } else { "" };
        match (self.0.kind(), self.0.as_str()) {
            (_, Some(text)) => start(text).fmt(f),
            (Kind::Array, _) => {
                f.write_str("[")?;
                for (index, item) in self.0.items().enumerate() {
                    write!(f, "{}{}", comma(index), Sample(item))?;
                }
                f.write_str("]")
            }
            (Kind::Object, _) => {
                f.write_str("{")?;
                for (index, Member { name, value, .. }) in self.0.members().iter().enumerate() {
                    write!(f, "{}{}:{}", comma(index), start(name), Sample(value))?;
                }
                f.write_str("}")
            }
            _ => match self.0.raw().parse::<serde_json::Number>() {
                Ok(number) => number.fmt(f),
                Err(_) => f.write_str(self.0.raw()),
            },
        }
    }
}

/// A set of key offsets, with one bit for every four bytes: no two keys are closer than in `{"":{"":`.
#[derive(Default)]
pub(crate) struct OffsetSet(Vec<u64>);

impl OffsetSet {
    pub(crate) fn insert(&mut self, offset: usize) {
        if self.0.len() <= offset / 256 {
            self.0.resize(offset / 256 + 1, 0);
        }
        self.0[offset / 256] |= 1 << (offset / 4 % 64);
    }

    pub(crate) fn contains(&self, offset: usize) -> bool {
        (self.0.get(offset / 256)).is_some_and(|word| word >> (offset / 4 % 64) & 1 == 1)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// An offset that is after the first `count` keys, and not after any other.
    pub(crate) fn offset_after(&self, mut count: usize) -> usize {
        for (index, word) in self.0.iter().enumerate() {
            if count < word.count_ones() as usize {
                let rest = (0..count).fold(*word, |word, _| word & (word - 1));
                return index * 256 + rest.trailing_zeros() as usize * 4;
            }
            count -= word.count_ones() as usize;
        }
        usize::MAX
    }
}
