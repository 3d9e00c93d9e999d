//! Schema and argument errors.

use std::error::Error;
use std::fmt::{self, Write};

use serde_json::Value;

/// The maximum number of messages in one error.
const MAX_MESSAGES: usize = 5;

/// A schema that cannot be enforced, or cannot serve its purpose.
#[derive(Clone, Debug)]
pub struct SchemaError(String);

impl SchemaError {
    pub(super) fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

impl fmt::Display for SchemaError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Error for SchemaError {}

/// Arguments that violate their schema. The message is a few kilobytes at most.
#[derive(Clone, Debug, Default)]
pub struct ArgumentError {
    /// The path and the reason of each error.
    messages: Vec<(String, String)>,
    /// Includes duplicates, so that validation stops after a bounded number of errors.
    reports: usize,
}

impl ArgumentError {
    pub(super) fn at(path: impl fmt::Display, reason: impl fmt::Display) -> Self {
        let mut error = Self::default();
        error.report(path, reason);
        error
    }

    /// `path` is empty for the argument object itself.
    pub(super) fn report(&mut self, path: impl fmt::Display, reason: impl fmt::Display) {
        if self.is_full() {
            return;
        }
        self.reports += 1;
        let message = (truncate(path, 200), truncate(reason, 600));
        if !self.messages.contains(&message) {
            self.messages.push(message);
        }
    }

    /// Formats one line for each error. `root_name` stands for the empty path.
    pub(super) fn format_lines(&self, root_name: &str) -> String {
        let lines = self
            .messages
            .iter()
            .map(|(path, reason)| match path.is_empty() {
                true => format!("{root_name}: {reason}"),
                false => format!("`{path}`: {reason}"),
            });
        Vec::from_iter(lines).join("\n")
    }

    pub(super) fn is_empty(&self) -> bool {
        self.reports == 0
    }

    pub(super) fn is_full(&self) -> bool {
        self.reports >= MAX_MESSAGES
    }
}

impl fmt::Display for ArgumentError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.format_lines("the arguments"))
    }
}

impl Error for ArgumentError {}

/// The path of a value in the arguments, formatted as `filter.tags[2]`.
#[derive(Clone, Copy)]
pub(super) enum Path<'a> {
    Root,
    Key(&'a Path<'a>, &'a str),
    Index(&'a Path<'a>, usize),
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_word = |key: &str| {
            !key.is_empty()
                && key
                    .chars()
                    .all(|character| character.is_alphanumeric() || "_-$".contains(character))
        };
        match *self {
            Self::Root => Ok(()),
            Self::Key(Self::Root, key) if is_word(key) => f.write_str(key),
            Self::Key(parent, key) if is_word(key) => write!(f, "{parent}.{key}"),
            Self::Key(parent, key) => write!(f, "{parent}[{key:?}]"),
            Self::Index(parent, index) => write!(f, "{parent}[{index}]"),
        }
    }
}

/// The start of a value as JSON, for "got ...".
pub(super) fn sample(value: &Value) -> String {
    truncate(value, 80)
}

/// The first `limit` bytes of a text. The rest is never formatted.
pub(super) fn truncate(text: impl fmt::Display, limit: usize) -> String {
    struct Truncated(String, usize);
    impl Write for Truncated {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            for character in text.chars() {
                if self.0.len() >= self.1 {
                    return Err(fmt::Error);
                }
                self.0.push(character);
            }
            Ok(())
        }
    }
    let mut out = Truncated(String::new(), limit);
    if write!(out, "{text}").is_err() {
        out.0.push('…');
    }
    out.0
}
