//! Compares two lists of tools from the point of view of a client of the older one.

mod catalog;
mod code;
mod constraints;
mod schemas;

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use serde_json::{Value, json};

use self::schemas::{Comparison, REORDERED, Side};
use crate::ToolList;
use crate::model::Model;
use crate::tools::Tool;

/// Each hint, its default, and the value that callers rely on.
const HINTS: &[(&str, bool, Option<bool>)] = &[
    ("readOnlyHint", false, Some(true)),
    ("idempotentHint", false, Some(true)),
    ("destructiveHint", true, Some(false)),
    ("openWorldHint", true, None),
];

/// Lists what changed from `old` to `new`. Inputs may widen and outputs may narrow.
///
/// A change that cannot be shown to be safe, such as another `pattern`, counts as breaking.
///
/// ```
/// use mcp_codegen::{ToolList, diff};
///
/// let old = ToolList::from_slice(br#"[{"name": "ping", "inputSchema": {}}]"#)?;
/// let new = ToolList::from_slice(br#"[{"name": "pong", "inputSchema": {}}]"#)?;
/// let changes = diff(&old, &new);
/// assert!(changes.is_breaking());
/// assert_eq!(changes.changes()[0].to_string(), "breaking: ping: the tool was removed");
/// # Ok::<(), mcp_codegen::Error>(())
/// ```
pub fn diff(old: &ToolList, new: &ToolList) -> Diff {
    let mut added: BTreeMap<_, _> = new
        .sorted()
        .into_iter()
        .map(|tool| (tool.name(), tool))
        .collect();
    let mut changes = Vec::new();
    for old in old.sorted() {
        match added.remove(old.name()) {
            Some(new) if old.0 == new.0 => {}
            Some(new) => compare_tools(old, new, &mut changes),
            None => changes.push(Change::new(true, old.name(), "the tool was removed")),
        }
    }
    changes.extend(
        added
            .into_keys()
            .map(|name| Change::new(false, name, "the tool was added")),
    );
    catalog::compare(old, new, &mut changes);
    Diff::new(changes)
}

/// The changes for code that uses the builder style, whose old and new `models` these are.
pub(crate) fn for_builder(
    old: &ToolList,
    new: &ToolList,
    models: &[Model; 2],
    only: Option<&[String]>,
) -> Diff {
    let [old, new] = [old, new].map(|list| list.only(only));
    let mut changes = diff(&old, &new).changes;
    for change in changes
        .iter_mut()
        .filter(|change| change.description == REORDERED)
    {
        *change = Change::new(false, &change.path, "`required` has another order");
    }
    let breaking = changes.iter().filter(|change| change.is_breaking);
    let broken: HashSet<_> = breaking.map(|change| change.path.clone()).collect();
    let in_code = code::compare(&models[0], &models[1]).into_iter();
    changes.extend(in_code.filter(|change| !broken.contains(&change.path)));
    Diff::new(changes)
}

fn compare_tools(old: Tool<'_>, new: Tool<'_>, changes: &mut Vec<Change>) {
    let path = |member: &str| format!("{}/{member}", old.name());
    let (before, after) = (&old.0["inputSchema"], &new.0["inputSchema"]);
    changes.extend(Comparison::new(Side::Input, before, after).run(
        before,
        after,
        &path("inputSchema"),
    ));

    let output = path("outputSchema");
    match (old.output(), new.output()) {
        (Some(before), Some(after)) => {
            let comparison =
                Comparison::new(Side::Output, &old.0["outputSchema"], &new.0["outputSchema"]);
            changes.extend(comparison.run(before, after, &output));
        }
        (Some(_), None) => {
            changes.push(Change::new(true, &output, "the result is no longer typed"))
        }
        (None, Some(_)) => changes.push(Change::new(false, &output, "the result is now typed")),
        (None, None) => {}
    }
    if old.streams() != new.streams() {
        // Either kind of caller reads either kind of array; only live items are at stake.
        let how = if new.streams() {
            "now streams"
        } else {
            "no longer streams"
        };
        changes.push(Change::new(
            old.streams(),
            old.name(),
            format!("the tool {how}"),
        ));
    }
    for &(hint, default, relied_on) in HINTS {
        let (before, after) = (
            old.hint(hint).unwrap_or(default),
            new.hint(hint).unwrap_or(default),
        );
        // A tool that only reads is idempotent and destroys nothing, whatever its other hints.
        let is_read_only = new.hint("readOnlyHint") == Some(true);
        if before != after {
            let is_breaking = relied_on == Some(before) && !is_read_only;
            changes.push(Change::new(
                is_breaking,
                &path(&format!("annotations/{hint}")),
                format!("changed from {before} to {after}"),
            ));
        }
    }
    for member in ["title", "description"] {
        if old.0[member] != new.0[member] {
            changes.push(Change::new(false, &path(member), "the text changed"));
        }
    }
}

/// The changes between two lists of tools. It displays as one line for each.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diff {
    changes: Vec<Change>,
}

impl Diff {
    fn new(mut changes: Vec<Change>) -> Self {
        changes.sort_by(|a, b| {
            (!a.is_breaking, &a.path, &a.description).cmp(&(
                !b.is_breaking,
                &b.path,
                &b.description,
            ))
        });
        changes.dedup();
        Self { changes }
    }

    /// Whether any change can break a client of the old list.
    pub fn is_breaking(&self) -> bool {
        self.changes.iter().any(Change::is_breaking)
    }

    /// The changes for a program to read: `{"breaking": .., "changes": [{"breaking": .., "path":
    /// .., "description": ..}]}`.
    pub fn to_json(&self) -> Value {
        let changes = self.changes.iter().map(|change| {
            json!({ "breaking": change.is_breaking, "path": change.path, "description": change.description })
        });
        json!({ "breaking": self.is_breaking(), "changes": changes.collect::<Value>() })
    }

    /// The breaking changes and then the safe ones, each by path.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }
}

impl fmt::Display for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.changes
            .iter()
            .try_for_each(|change| writeln!(f, "{change}"))
    }
}

/// One difference between two lists of tools. Its texts have control characters escaped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    is_breaking: bool,
    path: String,
    description: String,
}

impl Change {
    fn new(is_breaking: bool, path: &str, description: impl AsRef<str>) -> Self {
        Self {
            is_breaking,
            path: crate::error::one_line(path),
            description: crate::error::one_line(description.as_ref()),
        }
    }

    /// Whether a call that worked can now fail, or return what its caller cannot read.
    pub fn is_breaking(&self) -> bool {
        self.is_breaking
    }

    /// The tool's name and the location in it, such as `search/inputSchema/properties/limit`. It
    /// passes through `$ref`s and unions as if they were written in place.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// What changed there.
    pub fn description(&self) -> &str {
        &self.description
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let severity = if self.is_breaking { "breaking" } else { "safe" };
        write!(f, "{severity}: {}: {}", self.path, self.description)
    }
}

/// A keyword's value for a message.
fn format_value(value: &Value) -> String {
    match value {
        Value::Null => "none".into(),
        value => value.to_string().chars().take(80).collect(),
    }
}
