//! Finds the end of a JSON string, and decodes its escapes.

use std::borrow::Cow;

use super::dense;

/// Sets the top bit of the first of eight bytes that is a quote, a backslash or a control
/// character. The bits of later bytes may be false positives.
#[inline(always)]
fn mask_special_bytes(word: &[u8; 8]) -> u64 {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    // Subtracting a bound from a smaller byte borrows, which sets its top bit. With bit 1 flipped,
    // a quote is 0x20, directly above the control characters, so one subtraction finds both.
    let word = u64::from_le_bytes(*word);
    let borrows = (word ^ (ONES * 2)).wrapping_sub(ONES * 0x21)
        | (word ^ (ONES * b'\\' as u64)).wrapping_sub(ONES);
    borrows & !word & (ONES * 0x80)
}

/// Returns the offset of the first quote, backslash or control character.
///
/// It tests eight bytes at a time. Most strings are too short to amortize a call to `memchr`.
#[inline]
pub fn find_escape(text: &[u8]) -> Option<usize> {
    let (words, remainder) = text.as_chunks();
    for (index, word) in words.iter().enumerate() {
        let mask = mask_special_bytes(word);
        if mask != 0 {
            return Some(index * 8 + mask.trailing_zeros() as usize / 8);
        }
    }
    let is_special = |byte: &u8| matches!(byte, ..0x20 | b'"' | b'\\');
    let index = remainder.iter().position(is_special)?;
    Some(words.len() * 8 + index)
}

/// Returns the offset of the closing quote of the string whose content starts at `offset`, or
/// `None` if the string is malformed or truncated.
#[inline(always)]
pub fn find_string_end(json: &[u8], mut offset: usize) -> Option<usize> {
    // Fast path: a string with no escape ends in this loop.
    while let Some(word) = json.get(offset..).and_then(<[u8]>::first_chunk) {
        let mask = mask_special_bytes(word);
        if mask != 0 {
            let index = mask.trailing_zeros() as usize / 8;
            offset += index;
            if word[index] == b'"' {
                return Some(offset);
            }
            break;
        }
        offset += 8;
    }
    find_escaped_string_end(json, offset)
}

#[inline(never)]
fn find_escaped_string_end(json: &[u8], mut offset: usize) -> Option<usize> {
    loop {
        let sample_start = offset;
        for _ in 0..dense::SAMPLE_SIZE {
            offset += find_escape(json.get(offset..)?)?;
            offset += match &json[offset..] {
                [b'"', ..] => return Some(offset),
                [
                    b'\\',
                    b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't',
                    ..,
                ] => 2,
                [b'\\', b'u', rest @ ..] if rest.get(..4)?.iter().all(u8::is_ascii_hexdigit) => 6,
                _ => return None,
            };
        }
        if dense::is_dense(offset - sample_start) {
            offset = dense::skip_blocks(json, offset);
        }
    }
}

/// Decodes the two-byte escape at the start of `json`.
#[inline(always)]
fn decode_short_escape(json: &[u8]) -> Option<u8> {
    match *json {
        [b'\\', byte @ (b'"' | b'\\' | b'/'), ..] => Some(byte),
        [b'\\', b'b', ..] => Some(0x08),
        [b'\\', b'f', ..] => Some(0x0C),
        [b'\\', b'n', ..] => Some(b'\n'),
        [b'\\', b'r', ..] => Some(b'\r'),
        [b'\\', b't', ..] => Some(b'\t'),
        _ => None,
    }
}

/// Decodes the `\u` escape or the surrogate pair at the start of `json`. `Err` is a lone surrogate.
fn decode_unicode_escape(json: &[u8]) -> Option<Result<char, std::char::DecodeUtf16Error>> {
    let parse_code_unit = |escape: &[u8]| {
        let digits: [u8; 4] = escape.strip_prefix(b"\\u")?.try_into().ok()?;
        digits.into_iter().try_fold(0u16, |unit, digit| {
            Some(unit << 4 | char::from(digit).to_digit(16)? as u16)
        })
    };
    char::decode_utf16(json.chunks(6).map_while(parse_code_unit)).next()
}

/// Appends the decoded string whose content starts at `offset`, and returns the offset of its
/// closing quote. `None` if the string is malformed or has a lone surrogate.
pub fn unescape_into(json: &[u8], mut offset: usize, out: &mut Vec<u8>) -> Option<usize> {
    loop {
        let sample_start = offset;
        for _ in 0..dense::SAMPLE_SIZE {
            let rest = json.get(offset..)?;
            let (plain, rest) = rest.split_at(find_escape(rest)?);
            out.extend_from_slice(plain);
            offset += plain.len();
            if let Some(byte) = decode_short_escape(rest) {
                out.push(byte);
                offset += 2;
            } else if rest.starts_with(b"\"") {
                return Some(offset);
            } else {
                let character = decode_unicode_escape(rest)?.ok()?;
                out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
                offset += 6 * character.len_utf16();
            }
        }
        if dense::is_dense(offset - sample_start) {
            offset = dense::unescape_blocks(json, offset, out);
        }
    }
}

/// Lazily decodes the text between the quotes of a valid string. A lone surrogate is U+FFFD.
pub fn unescaped_chars(mut content: &str) -> impl Iterator<Item = char> + Clone {
    std::iter::from_fn(move || {
        let (character, length) = match content.chars().next()? {
            '\\' => match decode_short_escape(content.as_bytes()) {
                Some(byte) => (byte.into(), 2),
                None => {
                    let decoded = decode_unicode_escape(content.as_bytes())?;
                    let character = decoded.unwrap_or(char::REPLACEMENT_CHARACTER);
                    (character, 6 * character.len_utf16())
                }
            },
            character => (character, character.len_utf8()),
        };
        content = &content[length..];
        Some(character)
    })
}

/// Like [`unescaped_chars`], but borrows `content` if it has no escape.
#[inline]
pub fn unescape(content: &str) -> Cow<'_, str> {
    #[inline(never)]
    fn collect(content: &str) -> String {
        let mut text = String::with_capacity(content.len());
        text.extend(unescaped_chars(content));
        text
    }
    match find_escape(content.as_bytes()) {
        Some(_) => Cow::Owned(collect(content)),
        None => Cow::Borrowed(content),
    }
}

/// Returns the text of `value` if it is a string. `value` must be valid JSON.
#[inline]
pub fn parse_string(value: &str) -> Option<Cow<'_, str>> {
    Some(unescape(value.strip_prefix('"')?.strip_suffix('"')?))
}

/// Overwrites each escaped lone surrogate with `\ufffd`, which has the same length.
///
/// JSON's grammar allows one, and JavaScript produces one when it truncates a string inside an
/// emoji, but a Rust string cannot contain it.
pub fn replace_lone_surrogates(json: &mut [u8]) {
    let Some(mut offset) = memchr::memchr(b'\\', json) else {
        return;
    };
    let finder = memchr::memmem::Finder::new(b"\\u");
    while let Some(distance) = finder.find(&json[offset..]) {
        // After an odd number of backslashes, this backslash is itself escaped.
        let preceding = json[offset..offset + distance].iter().rev();
        let is_escape = preceding.take_while(|byte| **byte == b'\\').count() % 2 == 0;
        offset += distance;
        offset += match decode_unicode_escape(&json[offset..]).filter(|_| is_escape) {
            Some(Ok(character)) => 6 * character.len_utf16(),
            Some(Err(_)) => {
                json[offset..offset + 6].copy_from_slice(b"\\ufffd");
                6
            }
            None => 2,
        };
    }
}

/// Asserts that the string at the start of `json` has the same end and text as in serde_json.
/// Returns whether there is a valid one.
#[cfg(any(fuzzing, test))]
pub fn assert_string_matches_serde(json: &str) -> bool {
    fn parse_first<T: serde::de::DeserializeOwned>(json: &str) -> Option<(T, usize)> {
        let mut values = serde_json::Deserializer::from_str(json).into_iter();
        Some((values.next()?.ok()?, values.byte_offset() - 1))
    }
    if !json.starts_with('"') {
        return false;
    }
    let end = parse_first::<serde::de::IgnoredAny>(json).map(|(_, end)| end);
    assert_eq!(find_string_end(json.as_bytes(), 1), end, "{json}");
    let (expected, mut text) = (parse_first::<String>(json), Vec::new());
    if let Some((text, end)) = &expected {
        assert_eq!(unescape(&json[1..*end]), *text, "{json}");
    }
    let actual = unescape_into(json.as_bytes(), 1, &mut text).map(|end| (text, end));
    let expected = expected.map(|(text, end)| (text.into_bytes(), end));
    assert_eq!(actual, expected, "{json}");
    actual.is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn find_escape_handles_every_pair_of_adjacent_bytes() {
        let needs_escape = |byte: &u8| *byte < 0x20 || b"\"\\".contains(byte);
        for [first, second] in (0..=u16::MAX).map(u16::to_le_bytes) {
            let (mut text, index) = ([b'x'; 11], usize::from(first ^ second) % 10);
            (text[index], text[index + 1]) = (first, second);
            assert_eq!(find_escape(&text), text.iter().position(needs_escape));
        }
    }

    #[test]
    fn strings_of_any_escape_density_decode_as_in_serde_json() {
        let common = [r"\n", r"\t", r"\r", r#"\""#, r"\\", "n", "é🦀"];
        let rare = [r"\/", r"\b", r"\f", r"\u00e9", r"\ud83e\udd80", r"\\\\\\"];
        let invalid = ["\"", "\\", r"\x", r"\u12", r"\u+123", r"\ud800", "\n", "\0"];
        let (mut rng, mut valid_count) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..3000 {
            let (common_period, rare_period) = (rng.usize(1..30), rng.usize(1..400));
            let mut json = String::from('"');
            for _ in 0..rng.usize(..500) {
                json += match rng.usize(..common_period) {
                    _ if rng.usize(..1000) == 0 => invalid[rng.usize(..invalid.len())],
                    _ if rng.usize(..rare_period) == 0 => rare[rng.usize(..rare.len())],
                    0 => common[rng.usize(..common.len())],
                    _ => "x",
                };
            }
            json += &r#"","\n"#.repeat(rng.usize(1..20));
            valid_count += usize::from(assert_string_matches_serde(&json));
        }
        assert!((2000..2900).contains(&valid_count), "{valid_count}");
    }

    #[test]
    fn lone_surrogates_decode_as_replacement_characters() {
        let units = [0xD83D, 0xDE00, 0xDBFF, 0xDC00, 0xD7FF, 0xE000, 0x5C, 0x75];
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let (mut content, mut utf16) = (String::new(), Vec::new());
            for _ in 0..rng.usize(..8) {
                let unit: u16 = units[rng.usize(..units.len())];
                let (escaped, decoded) = match rng.u8(..5) {
                    0 => (r"\\".to_owned(), vec![0x5C]),
                    1 => ("ud83d".to_owned(), "ud83d".encode_utf16().collect()),
                    2 => (format!("\\u{unit:04X}"), vec![unit]),
                    _ => (format!("\\u{unit:04x}"), vec![unit]),
                };
                content += &escaped;
                utf16.extend(decoded);
            }
            let expected = String::from_utf16_lossy(&utf16);
            assert_eq!(unescape(&content), expected);
            let mut json = format!("\"{content}\"").into_bytes();
            replace_lone_surrogates(&mut json);
            assert_eq!(serde_json::from_slice::<String>(&json).unwrap(), expected);
        }
    }
}
