//! Rewrites an ECMA-262 pattern in the syntax of `regex-lite`.
//!
//! It reads code points, as the flag `u` does, and also takes the loose forms of Annex B, such as
//! `[\w-.]`. Rust's `(?i)`, `\A`, `\z`, `(?P<name>..)` and `[[:alpha:]]` keep their meaning.

use std::fmt::{self, Write};

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};

const DIGIT: &str = "[0-9]";
const WORD: &str = "[0-9A-Za-z_]";
const SPACE: &str = r"[\t-\r\x{FEFF}\x{2028}\x{2029}\p{Zs}]";
const DOT: &str = r"[^\n\r\x{2028}\x{2029}]";

#[derive(Debug, PartialEq)]
pub(crate) enum PatternError {
    Malformed(String),
    LookAround,
    BackReference,
    TooLarge,
}

impl fmt::Display for PatternError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Malformed(cause) => cause,
            Self::LookAround => "look-around",
            Self::BackReference => "a back-reference",
            Self::TooLarge => "too many repetitions",
        })
    }
}

fn malformed(cause: impl Into<String>) -> PatternError {
    PatternError::Malformed(cause.into())
}

/// What an escape or a letter stands for.
enum Atom {
    /// A code point, which may be half a surrogate pair.
    Point(u32),
    Set(ClassUnicode),
}

impl Atom {
    fn into_set(self) -> ClassUnicode {
        match self {
            Self::Point(point) => build_range(point, point),
            Self::Set(set) => set,
        }
    }
}

/// The characters from `start` to `end`. No string holds a surrogate.
fn build_range(start: u32, end: u32) -> ClassUnicode {
    let start = char::from_u32(start).unwrap_or('\u{e000}');
    let end = char::from_u32(end).unwrap_or('\u{d7ff}');
    ClassUnicode::new((start <= end).then(|| ClassUnicodeRange::new(start, end)))
}

/// The characters of a class in Rust's syntax.
fn set(class: &str, is_negated: bool) -> Option<ClassUnicode> {
    let mut set = match regex_syntax::parse(class).ok()?.into_kind() {
        HirKind::Class(Class::Unicode(set)) => set,
        HirKind::Literal(character) => {
            let character = str::from_utf8(&character.0).ok()?.chars().next()?;
            build_range(character.into(), character.into())
        }
        _ => return None,
    };
    if is_negated {
        set.negate();
    }
    Some(set)
}

pub(crate) fn translate(source: &str) -> Result<String, PatternError> {
    let (mut reader, mut out) = (Reader(source), String::new());
    // Whether `.` takes a line break, in each open group.
    let mut dot_all = vec![false];
    while let Some(character) = reader.next() {
        let is_dot_all = dot_all.last() == Some(&true);
        match character {
            '\\' if reader.0.starts_with(['b', 'B', 'A', 'z']) => {
                out.extend([character].into_iter().chain(reader.next()));
            }
            '\\' => write_set(&mut out, &reader.escape()?.into_set()),
            '[' => write_set(&mut out, &reader.class()?),
            '.' if !is_dot_all => out += DOT,
            '(' => {
                let opening = reader.group()?;
                if opening.contains('x') {
                    // Only Rust has this flag, and it changes how all the rest is read.
                    return Ok(source.into());
                }
                let (on, off) = opening.split_once('-').unwrap_or((opening, ""));
                if opening.ends_with(')') {
                    dot_all.pop();
                }
                dot_all.push((is_dot_all || on.contains('s')) && !off.contains('s'));
                out.extend(["(?", opening]);
            }
            ')' => {
                dot_all.pop();
                out.push(character);
            }
            '{' => match reader.counts() {
                Some(counts) => out.extend(["{", counts, "}"]),
                None => out += r"\{",
            },
            '}' | ']' => out.extend(['\\', character]),
            _ => out.push(character),
        }
    }
    Ok(out)
}

fn write_set(out: &mut String, set: &ClassUnicode) {
    if set.ranges().is_empty() {
        *out += r"[^\x00-\x{10FFFF}]";
        return;
    }
    out.push('[');
    for range in set.ranges() {
        let (start, end) = (u32::from(range.start()), u32::from(range.end()));
        let _ = write!(out, r"\x{{{start:X}}}-\x{{{end:X}}}");
    }
    out.push(']');
}

/// What is left of the pattern.
struct Reader<'a>(&'a str);

impl<'a> Reader<'a> {
    fn next(&mut self) -> Option<char> {
        let character = self.0.chars().next()?;
        self.0 = &self.0[character.len_utf8()..];
        Some(character)
    }

    fn eat(&mut self, start: &str) -> bool {
        self.0
            .strip_prefix(start)
            .map(|rest| self.0 = rest)
            .is_some()
    }

    fn until(&mut self, end: &str) -> Result<&'a str, PatternError> {
        let parts = self.0.split_once(end);
        let (before, rest) = parts.ok_or_else(|| malformed(format!("a `{end}` is missing")))?;
        self.0 = rest;
        Ok(before)
    }

    /// After `(`: what follows `(?` in a group of the same kind that captures nothing.
    fn group(&mut self) -> Result<&'a str, PatternError> {
        if ["?=", "?!", "?<=", "?<!"]
            .iter()
            .any(|start| self.0.starts_with(start))
        {
            return Err(PatternError::LookAround);
        }
        if self.eat("?<") || self.eat("?P<") {
            self.until(">")?;
        } else if self.eat("?") {
            let end = self
                .0
                .find([':', ')'])
                .ok_or_else(|| malformed("a `)` is missing"))?;
            let (flags, rest) = self.0.split_at(end + 1);
            self.0 = rest;
            return Ok(flags);
        }
        Ok(":")
    }

    /// After `{`: the counts of a repetition. Without them the brace is a letter.
    fn counts(&mut self) -> Option<&'a str> {
        let length = self.0.find(|it: char| !it.is_ascii_digit() && it != ',')?;
        let (counts, rest) = self.0.split_at(length);
        let rest = rest
            .strip_prefix('}')
            .filter(|_| counts.starts_with(|it| it != ','))?;
        self.0 = rest;
        Some(counts)
    }

    /// After `[`.
    fn class(&mut self) -> Result<ClassUnicode, PatternError> {
        let (is_negated, mut all) = (self.eat("^"), ClassUnicode::empty());
        while !self.eat("]") {
            let start = self.class_atom()?;
            let end = (!self.0.starts_with("-]") && self.eat("-")).then(|| self.class_atom());
            match (start, end.transpose()?) {
                (Atom::Point(start), Some(Atom::Point(end))) if start > end => {
                    return Err(malformed("a range in a class is out of order"));
                }
                (Atom::Point(start), Some(Atom::Point(end))) => all.union(&build_range(start, end)),
                // Beside a set such as `\w`, the dash is a letter.
                (start, Some(end)) => {
                    for atom in [start, Atom::Point('-'.into()), end] {
                        all.union(&atom.into_set());
                    }
                }
                (only, None) => all.union(&only.into_set()),
            }
        }
        if is_negated {
            all.negate();
        }
        Ok(all)
    }

    fn class_atom(&mut self) -> Result<Atom, PatternError> {
        if let Some(rest) = self.0.strip_prefix("[:")
            && let Some((name, rest)) = rest.split_once(":]")
            && name
                .bytes()
                .all(|byte| byte.is_ascii_lowercase() || byte == b'^')
            && let Some(named) = set(&format!("[[:{name}:]]"), false)
        {
            self.0 = rest;
            return Ok(Atom::Set(named));
        }
        match self.next().ok_or_else(|| malformed("a `]` is missing"))? {
            '\\' if self.eat("b") => Ok(Atom::Point(8)),
            '\\' => self.escape(),
            character => Ok(Atom::Point(character.into())),
        }
    }

    /// After `\`.
    fn escape(&mut self) -> Result<Atom, PatternError> {
        let character = self
            .next()
            .ok_or_else(|| malformed("it ends in a backslash"))?;
        let named = |class: &str| {
            let found = set(class, character.is_ascii_uppercase()).map(Atom::Set);
            found.ok_or_else(|| malformed(format!("`{class}` is no Unicode property")))
        };
        Ok(Atom::Point(match character {
            'd' | 'D' => return named(DIGIT),
            'w' | 'W' => return named(WORD),
            's' | 'S' => return named(SPACE),
            'p' | 'P' if self.eat("{") => return named(&format!(r"\p{{{}}}", self.until("}")?)),
            'p' | 'P' => return named(&format!(r"\p{{{}}}", self.next().unwrap_or(' '))),
            '1'..='9' | 'k' => return Err(PatternError::BackReference),
            '0' => {
                let octal = self
                    .0
                    .bytes()
                    .take(2)
                    .take_while(|it| matches!(it, b'0'..=b'7'));
                let (digits, rest) = self.0.split_at(octal.count());
                self.0 = rest;
                u32::from_str_radix(digits, 8).unwrap_or(0)
            }
            'a' => 7,
            't' => 9,
            'n' => 10,
            'v' => 11,
            'f' => 12,
            'r' => 13,
            'c' => {
                let control = self.next().filter(char::is_ascii_alphabetic);
                u32::from(control.ok_or_else(|| malformed(r"`\c` needs a letter"))?) % 32
            }
            'x' => self.hex(2)?,
            'U' => self.hex(8)?,
            'u' => {
                let (high, mut ahead) = (self.hex(4)?, Reader(self.0));
                match ahead.eat(r"\u").then(|| ahead.hex(4)) {
                    Some(Ok(low @ 0xDC00..0xE000)) if (0xD800..0xDC00).contains(&high) => {
                        *self = ahead;
                        0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00)
                    }
                    _ => high,
                }
            }
            _ if character.is_ascii_alphabetic() => {
                return Err(malformed(format!(r"`\{character}` is no escape")));
            }
            _ => character.into(),
        }))
    }

    /// A code point, as `length` digits or any number of them in braces.
    fn hex(&mut self, length: usize) -> Result<u32, PatternError> {
        let digits = if self.eat("{") {
            self.until("}")?
        } else {
            let (digits, rest) = self.0.split_at_checked(length).unwrap_or_default();
            self.0 = rest;
            digits
        };
        let point = u32::from_str_radix(digits, 16)
            .ok()
            .filter(|point| *point <= 0x10FFFF);
        point.ok_or_else(|| malformed("an escape needs the hexadecimal digits of a character"))
    }
}
