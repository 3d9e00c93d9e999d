//! What the tracker keeps, and the arguments that several tools share.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The number of a record of any kind.
pub type Id = u32;

/// A record with its number.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Saved<R> {
    /// What other tools take to refer to it.
    pub id: Id,
    /// The record.
    #[serde(flatten)]
    pub record: R,
}

/// A body of work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Project {
    /// Its name.
    pub name: String,
    /// An archived project takes no new issues.
    pub archived: bool,
}

/// Whether something is still to be done.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// It is.
    Open,
    /// It is done or given up.
    Closed,
}

/// A bug report or a feature request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Issue {
    /// The project that it is in.
    pub project: Id,
    /// One line.
    pub title: String,
    /// The details.
    pub body: String,
    /// Whether it is open.
    pub status: Status,
    /// Who works on it.
    pub assignee: Option<String>,
    /// The ids of its labels.
    pub labels: Vec<Id>,
    /// The milestone that it is planned for.
    pub milestone: Option<Id>,
}

/// A remark on an issue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Comment {
    /// The issue that it is on.
    pub issue: Id,
    /// What it says.
    pub text: String,
}

/// A tag for the issues of a project.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Label {
    /// The project that has it.
    pub project: Id,
    /// Its name.
    pub name: String,
}

/// A goal of a project.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Milestone {
    /// The project that has it.
    pub project: Id,
    /// Its name.
    pub name: String,
    /// Whether it is open.
    pub status: Status,
}

/// How many issues are open and closed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Progress {
    /// Those still to be done.
    pub open: u32,
    /// The others.
    pub closed: u32,
}

/// A part of a list.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Page {
    /// The last id of the page before.
    pub after: Id,
    /// The maximum number of entries to return.
    #[schemars(range(min = 1, max = 100))]
    pub limit: u32,
}

impl Page {
    pub(crate) const ALL: Self = Self {
        after: 0,
        limit: u32::MAX,
    };
}

impl Default for Page {
    fn default() -> Self {
        Self {
            after: 0,
            limit: 20,
        }
    }
}

/// Which issues to return.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Filter {
    /// Only those with this status.
    pub status: Option<Status>,
    /// Only those of this person.
    pub assignee: Option<String>,
    /// Only those with the label of this id.
    pub label: Option<Id>,
}

impl Filter {
    pub(crate) fn admits(&self, issue: &Issue) -> bool {
        self.status.is_none_or(|status| issue.status == status)
            && (self.assignee.is_none() || self.assignee == issue.assignee)
            && self.label.is_none_or(|label| issue.labels.contains(&label))
    }
}
