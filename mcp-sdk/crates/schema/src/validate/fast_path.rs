//! The fast path: validates a common call in one pass over its text, with no allocation.
//!
//! It accepts a value only if that is valid and needs no coercion and no handling of
//! a duplicate, escaped or unknown key. Each function returns the offset after what it has read,
//! or `None` to select the slow path.

use std::ops::Range;

use super::check;
use super::node::{Count, Graph, Types};
use super::plan::{ArrayRule, Literal, ObjectRule, ObjectShape, OtherKeys, Plan, Step, StringRule};

use crate::text::equality::find_duplicate;
use crate::text::string::JsonStr;
use crate::text::value::{JsonDocument, is_reserved_key};
use mcp_protocol::json::{self, Token};

/// Bounds the stack.
const MAX_DEPTH: usize = 120;

/// Whether well-formed `json` is valid for the graph of `plan`, and can be deserialized unchanged.
pub(crate) fn is_valid_as_is(graph: &Graph, plan: &Plan, json: &str) -> bool {
    let mut fast_path = FastPath {
        graph,
        steps: &plan.0,
        json,
        bytes: json.as_bytes(),

        rescan_budget: json.len().saturating_mul(4),
    };
    fast_path.value(0, fast_path.token(0).1, 0).is_some()
}

struct FastPath<'a> {
    graph: &'a Graph,
    steps: &'a [Step],
    json: &'a str,
    bytes: &'a [u8],

    /// The bytes that may still be read a second time, which would otherwise happen at each level.
    rescan_budget: usize,
}

impl FastPath<'_> {
    /// The first byte at or after `offset` that is not whitespace, and its offset.
    #[inline(always)]
    fn token(&self, mut offset: usize) -> (u8, usize) {
        loop {
            match self.bytes.get(offset) {
                Some(byte @ b'!'..) => return (*byte, offset),
                Some(_) => offset += 1,
                None => return (0, offset),
            }
        }
    }

    /// The first of `all` whose literal is the string at `offset`, and the offset after it.
    #[inline(always)]
    fn match_literal<T>(
        &self,
        offset: usize,
        all: &[T],
        literal: impl Fn(&T) -> &Literal,
    ) -> Option<(usize, usize)> {
        let other_keys = self.bytes.get(offset + 1..)?;
        let head = other_keys
            .first_chunk()
            .map_or_else(|| Literal::head(other_keys), |it| u64::from_le_bytes(*it));
        all.iter()
            .map(literal)
            .enumerate()
            .find_map(|(index, literal)| {
                let is_match = head & literal.mask == literal.head
                    && (literal.bytes.len() <= 8 || other_keys.starts_with(&literal.bytes));
                is_match.then(|| (index, offset + 1 + literal.bytes.len()))
            })
    }

    /// The start of the value whose key is before `end`.
    #[inline(always)]
    fn after_key(&self, end: usize) -> usize {
        match self.bytes.get(end..) {
            Some([b':', b'!'..=u8::MAX, ..]) => end + 1,
            _ => self.token(self.token(end).1 + 1).1,
        }
    }

    #[inline(always)]
    fn value(&mut self, step: usize, offset: usize, depth: usize) -> Option<usize> {
        let steps = self.steps;
        let step = &steps[step];
        match *self.bytes.get(offset)? {
            b'"' => self.string(step, offset),
            b'{' | b'[' => self.container(step, offset, depth),
            b'n' => step.null.then_some(offset + 4),
            b't' if step.booleans => Some(offset + 4),
            b'f' if step.booleans => Some(offset + 5),
            _ => self.number(step, offset),
        }
    }

    #[inline(always)]
    fn string(&self, step: &Step, offset: usize) -> Option<usize> {
        if let Some(StringRule::Listed(literals)) = &step.strings
            && let Some((_, end)) = self.match_literal(offset, literals, |literal| literal)
        {
            return Some(end);
        }
        let content = offset + 1..json::find_string_end(self.bytes, offset + 1)?;
        let end = content.end + 1;
        let is_valid = match &step.strings {
            Some(StringRule::Length(length)) => self.has_length(content, *length),
            Some(StringRule::Node(id)) => {
                let node = &self.graph[*id];
                self.has_length(content.clone(), node.length) && {
                    let text = JsonStr::json(self.json.get(content)?).decode();
                    node.pattern.as_ref().is_none_or(|it| it.is_match(&text))
                        && node.format.is_none_or(|it| (it.accepts)(&text))
                }
            }
            Some(StringRule::Listed(_)) | None => false,
        };
        if is_valid {
            Some(end)
        } else {
            self.validate_scalar(step, offset..end)
        }
    }

    #[inline(always)]
    fn has_length(&self, content: Range<usize>, length: Count) -> bool {
        // A character takes from 1 to 12 bytes, so most strings need no counting.
        (length.allows(content.len()) && content.len().div_ceil(12) >= length.min)
            || (self.json.get(content))
                .is_some_and(|text| length.allows(JsonStr::json(text).char_count()))
    }

    #[inline(always)]
    fn number(&self, step: &Step, offset: usize) -> Option<usize> {
        let is_negative = self.bytes[offset] == b'-';
        let start = offset + usize::from(is_negative);
        let (mut end, mut integer) = (start, 0i64);
        while let Some(digit @ b'0'..=b'9') = self.bytes.get(end) {
            integer = integer
                .wrapping_mul(10)
                .wrapping_add(i64::from(digit - b'0'));
            end += 1;
        }
        // serde reads `-0` as a float.
        let is_plain = (1..=18).contains(&(end - start))
            && !matches!(self.bytes.get(end), Some(b'.' | b'e' | b'E'))
            && !(is_negative && integer == 0);
        let integer = if is_negative {
            integer.wrapping_neg()
        } else {
            integer
        };
        if is_plain && step.integers.0 <= integer && integer <= step.integers.1 {
            return Some(end);
        }
        let literal = offset..json::skip_literal(self.bytes, end);
        if step.any_number && end > start {
            return Some(literal.end);
        }
        self.check_other_scalar(step, literal)
    }

    /// A number that is not a small integer in range, or a boolean that may not be valid.
    fn check_other_scalar(&self, step: &Step, literal: Range<usize>) -> Option<usize> {
        let text = self
            .json
            .get(literal.clone())
            .filter(|text| !text.is_empty())?;
        let is_boolean = text.starts_with(['t', 'f']);
        if let Some(id) = step.numbers.filter(|_| !is_boolean) {
            let broken = self.graph[id].find_violated_bound(text);
            return broken.is_none().then_some(literal.end);
        }
        // Where only integers are accepted, `7.0` is valid but has to be rewritten.
        let is_readable = is_boolean
            || self.graph[step.id].possible_types.has(Types::FRACTION)
            || text.parse::<u64>().is_ok()
            || text.parse::<i64>().is_ok_and(|integer| integer != 0);
        is_readable.then(|| self.validate_scalar(step, literal))?
    }

    /// Runs the validator on a scalar.
    #[inline(never)]
    fn validate_scalar(&self, step: &Step, value: Range<usize>) -> Option<usize> {
        let text = JsonDocument::scalar(self.json.get(value.clone())?);
        (!step.has_ambiguous_scalars && check::accepts(self.graph, step.id, text.root()))
            .then_some(value.end)
    }

    fn container(&mut self, step: &Step, offset: usize, depth: usize) -> Option<usize> {
        if step.accepts_any {
            return self.skip(offset);
        }
        let depth = Some(depth + 1).filter(|depth| *depth < MAX_DEPTH)?;
        if self.bytes[offset] == b'[' {
            return self.array(step.array.as_ref()?, offset, depth);
        }
        let shape = match step.object.as_ref()? {
            ObjectRule::One(shape) => shape,
            ObjectRule::ByTag(key, cases) => {
                let tag = self.find(key, offset)?;
                &cases[self.match_literal(tag, cases, |it| &it.0)?.0].1
            }
            ObjectRule::ByKey(shapes) => {
                let (b'"', first) = self.token(offset + 1) else {
                    return None;
                };
                let has_key = |shape: &&ObjectShape| {
                    self.match_literal(first, &shape.fields, |it| &it.0)
                        .is_some()
                };
                let mut candidates = shapes.iter().filter(has_key);
                candidates.next().filter(|_| candidates.next().is_none())?
            }
        };
        self.object(shape, offset, depth)
    }

    fn array(&mut self, array: &ArrayRule, start: usize, depth: usize) -> Option<usize> {
        let ((mut byte, mut offset), mut count) = (self.token(start + 1), 0);
        while byte != b']' {
            let end = match array.prefix.get(count).copied().or(array.items) {
                Some(step) => self.value(step, offset, depth)?,
                None => self.skip(offset)?,
            };
            count += 1;
            (byte, offset) = self.token(end);
            if byte == b',' {
                offset = self.token(offset + 1).1;
            }
        }
        if array.unique && count > 1 {
            self.rescan_budget = self.rescan_budget.checked_sub(offset - start)?;
            let text = JsonDocument::new(self.json.get(start..=offset)?).ok()?;
            find_duplicate(text.root()).is_none().then_some(())?;
        }
        array.count.allows(count).then_some(offset + 1)
    }

    fn object(&mut self, shape: &ObjectShape, start: usize, depth: usize) -> Option<usize> {
        let (mut byte, mut offset) = self.token(start + 1);
        let (mut seen, mut has_others) = (0u64, false);
        while byte != b'}' {
            let end = match self.match_literal(offset, &shape.fields, |it| &it.0) {
                Some((field, _)) if seen >> field & 1 == 1 => return None,
                Some((field, after)) => {
                    seen |= 1 << field;
                    self.value(shape.fields[field].1, self.after_key(after), depth)?
                }
                None => {
                    has_others = true;
                    self.other_member(shape, offset, depth)?
                }
            };
            (byte, offset) = self.token(end);
            if byte == b',' {
                offset = self.token(offset + 1).1;
            }
        }
        // Another key may be a misspelling or an alias of a field that is absent.
        let may_be_misnamed = has_others && (seen.count_ones() as usize) < shape.fields.len();
        (seen & shape.required == shape.required && !may_be_misnamed).then_some(offset + 1)
    }

    #[inline(never)]
    fn other_member(&mut self, shape: &ObjectShape, offset: usize, depth: usize) -> Option<usize> {
        let key = offset + 1..json::find_string_end(self.bytes, offset + 1)?;
        let value = self.after_key(key.end + 1);
        // An escape may encode a field's name, or one that serde_json reserves.
        let name = &self.bytes[key.clone()];
        let may_be_special =
            !shape.fields.is_empty() || name.starts_with(b"$") || name.starts_with(b"\\");
        if name.starts_with(b"$serde_json") || (may_be_special && name.contains(&b'\\')) {
            return None;
        }
        match shape.other_keys {
            OtherKeys::Checked(step) => self.value(step, value, depth),
            OtherKeys::Ignored => self.skip(value),
            OtherKeys::SlowPath => None,
        }
    }

    /// The start of the string under `key` in the object at `start`.
    fn find(&mut self, key: &Literal, start: usize) -> Option<usize> {
        let mut separator = start;
        loop {
            let (b'"', offset) = self.token(separator + 1) else {
                return None;
            };
            let value = self.after_key(json::find_string_end(self.bytes, offset + 1)? + 1);
            if self
                .match_literal(offset, std::slice::from_ref(key), |key| key)
                .is_some()
            {
                self.rescan_budget = self.rescan_budget.checked_sub(offset - start)?;
                return (self.bytes.get(value) == Some(&b'"')).then_some(value);
            }
            let (b',', comma) = self.token(self.skip(value)?) else {
                return None;
            };
            separator = comma;
        }
    }

    /// Skips any value that has no key which serde_json reserves.
    fn skip(&self, offset: usize) -> Option<usize> {
        let end = json::skip_value(self.bytes, offset)?;
        let text = self.json.get(offset..end)?;
        let is_reserved =
            |(token, _)| matches!(token, Token::Key(key) if is_reserved_key(&text[key.clone()]));
        let has_reserved_key = memchr::memchr2(b'$', b'\\', text.as_bytes()).is_some()
            && json::tokens(text.as_bytes()).any(is_reserved);
        (!has_reserved_key).then_some(end)
    }
}
