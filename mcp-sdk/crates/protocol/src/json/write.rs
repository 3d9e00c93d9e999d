//! Writes JSON directly into a message buffer, always on one line.
//!
//! All values pass through one serializer type, because serde monomorphizes each `Serialize` impl
//! for each serializer.

use std::io;

use serde::Serialize;
use serde_json::ser::Formatter;

use super::string::find_escape;

/// Compact JSON. Only a `RawValue` can contain line breaks, where they are whitespace.
struct OneLine;

impl Formatter for OneLine {
    fn write_raw_fragment<W: ?Sized + io::Write>(
        &mut self,
        out: &mut W,
        raw: &str,
    ) -> io::Result<()> {
        raw.split(['\n', '\r'])
            .try_for_each(|part| out.write_all(part.as_bytes()))
    }
}

/// Appends `value`. On an error, `out` is unchanged.
pub fn try_write_value<T: Serialize + ?Sized>(
    out: &mut Vec<u8>,
    value: &T,
) -> serde_json::Result<()> {
    let start = out.len();
    let result = value.serialize(&mut serde_json::Serializer::with_formatter(
        &mut *out, OneLine,
    ));
    result.inspect_err(|_| out.truncate(start))
}

/// Appends a value whose serialization cannot fail: a protocol type, a number or a `Value`.
pub fn write_value<T: Serialize + ?Sized>(out: &mut Vec<u8>, value: &T) {
    if try_write_value(out, value).is_err() {
        out.extend_from_slice(b"null");
    }
}

/// Like [`write_value`], into a new buffer.
pub fn to_vec<T: Serialize + ?Sized>(value: &T) -> Vec<u8> {
    let mut out = Vec::with_capacity(128);
    write_value(&mut out, value);
    out
}

/// Appends `"name":`. The name must need no escapes.
pub fn write_key(out: &mut Vec<u8>, name: &str) {
    out.push(b'"');
    out.extend_from_slice(name.as_bytes());
    out.extend_from_slice(b"\":");
}

/// Appends a string that rarely needs an escape, such as a key or a method name.
pub fn write_short_string(out: &mut Vec<u8>, name: &str) {
    if find_escape(name.as_bytes()).is_some() {
        return write_value(out, name);
    }
    out.reserve(name.len() + 3);
    out.push(b'"');
    out.extend_from_slice(name.as_bytes());
    out.push(b'"');
}

/// The encoding of each byte in a JSON string, with its length in the last element.
static ESCAPE_TABLE: [[u8; 8]; 256] = {
    let (mut table, mut byte, hex) = ([[0; 8]; 256], 0, b"0123456789abcdef");
    while byte < 256 {
        table[byte] = match byte as u8 {
            b'"' | b'\\' => [b'\\', byte as u8, 0, 0, 0, 0, 0, 2],
            b'\n' => *b"\\n\0\0\0\0\0\x02",
            b'\r' => *b"\\r\0\0\0\0\0\x02",
            b'\t' => *b"\\t\0\0\0\0\0\x02",
            ..0x20 => [
                b'\\',
                b'u',
                b'0',
                b'0',
                hex[byte / 16],
                hex[byte % 16],
                0,
                6,
            ],
            plain => [plain, 0, 0, 0, 0, 0, 0, 1],
        };
        byte += 1;
    }
    table
};

/// Estimates the bytes that [`write_string`] appends. The escapes of a long text are sampled.
pub fn estimate_string_size(text: &[u8]) -> usize {
    let base_size = text.len() + text.len() / 16;
    if text.len() < 16 * 1024 {
        return base_size;
    }
    let step = text.len() / 256;
    let sample = text.iter().step_by(step);
    let escapes = sample.filter(|byte| ESCAPE_TABLE[usize::from(**byte)][7] > 1);
    base_size + escapes.count() * step
}

/// Appends UTF-8 `text` as a JSON string.
///
/// serde_json tests one byte at a time, and each escape costs it a mispredicted branch and a copy.
/// That dominates a result whose text is code or JSON. This skips plain text eight bytes at a time,
/// and encodes the bytes after an escape through a table, without branching.
pub fn write_string(out: &mut Vec<u8>, mut text: &[u8]) {
    const RUN_LENGTH: usize = 32;
    // The extra capacity is for the rest of the message, so that a long string is not reallocated.
    out.reserve(text.len() + text.len() / 16 + 192);
    out.push(b'"');
    // Any `u8` is a valid index, which eliminates the bounds checks.
    let mut buffer = [0; 256 + 8];
    while let Some(offset) = find_escape(text) {
        let (plain, rest) = text.split_at(offset);
        let (run, rest) = rest.split_at(rest.len().min(RUN_LENGTH));
        let mut length = 0u8;
        for byte in run {
            let escaped = &ESCAPE_TABLE[usize::from(*byte)];
            buffer[usize::from(length)..][..8].copy_from_slice(escaped);
            length += escaped[7];
        }
        out.extend_from_slice(plain);
        out.extend_from_slice(&buffer[..usize::from(length)]);
        text = rest;
    }
    out.extend_from_slice(text);
    out.push(b'"');
}

/// Appends JSON text with U+0085, U+2028 and U+2029 escaped. They are legal in a JSON string, but
/// line splitters such as Python's `splitlines` break at them.
pub fn escape_line_separators(out: &mut Vec<u8>, json: &[u8]) {
    let mut copied = 0;
    for offset in memchr::memchr2_iter(0xC2, 0xE2, json) {
        let (escape, length) = match json[offset..] {
            [0xC2, 0x85, ..] => (b"\\u0085", 2),
            [0xE2, 0x80, 0xA8, ..] => (b"\\u2028", 3),
            [0xE2, 0x80, 0xA9, ..] => (b"\\u2029", 3),
            _ => continue,
        };
        out.extend_from_slice(&json[copied..offset]);
        out.extend_from_slice(escape);
        copied = offset + length;
    }
    out.extend_from_slice(&json[copied..]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_round_trips_on_one_line() {
        let alphabet: Vec<char> =
            "ab \"\\\n\r\t\0\x1f\x7f\u{85}\u{a0}\u{2028}\u{2029}\u{2026}é世🦀"
                .chars()
                .collect();
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let period = rng.usize(1..60);
            let text: String = (0..rng.usize(..200))
                .map(|_| {
                    if rng.usize(..period) == 0 {
                        alphabet[rng.usize(..alphabet.len())]
                    } else {
                        'x'
                    }
                })
                .collect();
            let (mut json, mut line) = (Vec::new(), Vec::new());
            write_string(&mut json, text.as_bytes());
            escape_line_separators(&mut line, &json);
            let line = String::from_utf8(line).unwrap();
            assert!(!line.contains(['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}']));
            assert_eq!(serde_json::from_str::<String>(&line).unwrap(), text);
        }
    }

    #[test]
    fn the_size_estimate_of_a_long_text_covers_its_escapes() {
        let mut rng = fastrand::Rng::with_seed(1);
        for period in [1, 3, 10, 1000] {
            let byte = |_| [b'x', b'"'][usize::from(rng.u32(..period) == 0)];
            let (text, mut json) = (Vec::from_iter((0..70_000).map(byte)), Vec::new());
            write_string(&mut json, &text);
            assert!((json.len()..json.len() * 9 / 8).contains(&estimate_string_size(&text)));
        }
    }

    #[test]
    fn a_pretty_raw_value_is_written_on_one_line() {
        let raw = serde_json::value::RawValue::from_string("{\r\n \"a\": 1\n}".into()).unwrap();
        let mut out = Vec::new();
        write_value(&mut out, &raw);
        assert_eq!(out, b"{ \"a\": 1}");
    }
}
