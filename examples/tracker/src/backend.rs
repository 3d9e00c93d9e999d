//! What the tracker needs of a database.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::model::{Comment, Id, Issue, Label, Milestone, Page, Project, Saved};

/// Something that a [`Backend`] keeps.
pub trait Record: Serialize + DeserializeOwned {
    /// What a person calls it.
    const KIND: &str;

    /// The record that it belongs to, and is removed with.
    fn parent(&self) -> Option<Id>;
}

macro_rules! record {
    ($($type:ty: $kind:literal, $parent:expr;)*) => {$(
        impl Record for $type {
            const KIND: &str = $kind;

            fn parent(&self) -> Option<Id> {
                $parent(self)
            }
        }
    )*};
}

record! {
    Project: "project", |_| None;
    Issue: "issue", |issue: &Issue| Some(issue.project);
    Comment: "comment", |comment: &Comment| Some(comment.issue);
    Label: "label", |label: &Label| Some(label.project);
    Milestone: "milestone", |milestone: &Milestone| Some(milestone.project);
}

/// Records, kept apart by team. Its methods may block.
pub trait Backend: Send + Sync + 'static {
    /// An error of the database.
    type Error: std::error::Error + Send + 'static;

    /// Adds a record.
    fn insert<R: Record>(&self, team: &str, record: &R) -> Result<Id, Self::Error>;

    /// One record, if the team has it.
    fn get<R: Record>(&self, team: &str, id: Id) -> Result<Option<R>, Self::Error>;

    /// Changes a record in one step, and returns it as it then is.
    fn update<R: Record>(
        &self,
        team: &str,
        id: Id,
        change: impl FnOnce(&mut R),
    ) -> Result<Option<R>, Self::Error>;

    /// Removes a record with all that belongs to it, and says whether it was there.
    fn remove<R: Record>(&self, team: &str, id: Id) -> Result<bool, Self::Error>;

    /// A page of the records that `keep` accepts, by id: those of `parent`, or else all.
    fn list<R: Record>(
        &self,
        team: &str,
        parent: Option<Id>,
        page: Page,
        keep: impl Fn(&R) -> bool,
    ) -> Result<Vec<Saved<R>>, Self::Error>;
}
