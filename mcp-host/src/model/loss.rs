//! The report of what a conversion changed or omitted.

use std::fmt;

/// A tool, name or constraint that a conversion changed or omitted. The server still enforces the
/// original schema.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loss {
    tool: String,
    path: String,
    description: String,
}

impl Loss {
    /// The tool's name.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// A JSON pointer into the tool definition, with the keywords of 2020-12. It is empty if the
    /// loss concerns the whole tool.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// What changed, and why.
    pub fn what(&self) -> &str {
        &self.description
    }
}

/// One line, with control characters escaped.
impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (tool, path) = (self.tool.escape_debug(), self.path.escape_debug());
        write!(f, "{tool}{path}: {}", self.description)
    }
}

/// Collects the losses of one tool.
pub(super) struct LossReporter<'a> {
    tool: &'a str,
    losses: &'a mut Vec<Loss>,
}

impl<'a> LossReporter<'a> {
    pub(super) fn new(tool: &'a str, losses: &'a mut Vec<Loss>) -> Self {
        Self { tool, losses }
    }

    pub(super) fn report(&mut self, path: &str, description: impl Into<String>) {
        self.losses.push(Loss {
            tool: self.tool.to_owned(),
            path: path.to_owned(),
            description: description.into(),
        });
    }
}

/// Appends the segment `key` to the JSON pointer `parent`.
pub(super) fn join_pointer(parent: &str, key: &str) -> String {
    format!("{parent}/{}", key.replace('~', "~0").replace('/', "~1"))
}
