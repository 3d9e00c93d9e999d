//! A list together with its invalid entries.

use std::fmt;

use mcp_protocol::json::find_member;

use super::error::excerpt;

/// Every entry of a list that the client could read, and every one that it could not.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Listing<T> {
    /// The entries that `list` returns.
    pub entries: Vec<T>,
    /// The entries that violate the protocol.
    pub skipped: Vec<SkippedEntry>,
}

impl<T> Default for Listing<T> {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            skipped: Vec::new(),
        }
    }
}

/// An entry that was omitted from a list. It displays as its name and the reason, on one line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SkippedEntry {
    name: Option<String>,
    reason: String,
    json: String,
}

impl SkippedEntry {
    pub(crate) fn new(json: String, reason: String) -> Self {
        let name = find_member(&json, "name").and_then(|name| serde_json::from_str(name).ok());
        Self { name, reason, json }
    }

    /// Its `name`, if it has one that is a string.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The validation error and its path.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// Its JSON text.
    pub fn json(&self) -> &str {
        &self.json
    }
}

impl fmt::Display for SkippedEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "{}: {}", excerpt(name), self.reason),
            None => write!(f, "an entry with no name: {}", self.reason),
        }
    }
}
