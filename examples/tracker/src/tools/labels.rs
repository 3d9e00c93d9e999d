//! A project's labels, and putting them on issues.

use mcp_sdk::mcp_tool;

use crate::backend::Backend;
use crate::caller::Team;
use crate::error::Error;
use crate::model::{Id, Issue, Label, Page, Project, Saved};
use crate::tracker::{Tracker, TrackerResult};

#[mcp_tool(group = Labels, prefix = "label_", blocking, idempotent, open_world = false)]
impl<B: Backend> Tracker<B> {
    /// Adds a label to a project.
    #[mcp_tool(name = "create", idempotent = false, destructive = false)]
    fn create_label(
        &self,
        team: &Team,
        project: Id,
        #[schemars(length(min = 1, max = Self::LONGEST_NAME))] name: String,
    ) -> TrackerResult<Saved<Label>, B> {
        self.load::<Project>(team, project)?;
        self.save(team, Label { project, name })
    }

    /// Lists a project's labels.
    #[mcp_tool(name = "list", read_only)]
    fn list_labels(
        &self,
        team: &Team,
        project: Id,
        #[mcp(flatten)] page: Page,
    ) -> TrackerResult<Vec<Saved<Label>>, B> {
        self.children::<Project, _>(team, project, page, |_| true)
    }

    /// Renames a label.
    #[mcp_tool(name = "rename")]
    fn rename_label(
        &self,
        team: &Team,
        id: Id,
        #[schemars(length(min = 1, max = Self::LONGEST_NAME))] name: String,
    ) -> TrackerResult<Saved<Label>, B> {
        self.change(team, id, |label: &mut Label| label.name = name)
    }

    /// Puts a label on an issue of its project.
    #[mcp_tool(name = "attach", destructive = false)]
    fn attach_label(&self, team: &Team, id: Id, issue: Id) -> TrackerResult<Saved<Issue>, B> {
        let project = self.load::<Label>(team, id)?.record.project;
        if self.load::<Issue>(team, issue)?.record.project != project {
            return Err(Error::Refused(
                "the label and the issue are in different projects",
            ));
        }
        self.change(team, issue, |issue: &mut Issue| {
            if !issue.labels.contains(&id) {
                issue.labels.push(id);
            }
        })
    }

    /// Takes a label off an issue.
    #[mcp_tool(name = "detach")]
    fn detach_label(&self, team: &Team, id: Id, issue: Id) -> TrackerResult<Saved<Issue>, B> {
        self.change(team, issue, |issue: &mut Issue| {
            issue.labels.retain(|label| *label != id)
        })
    }

    /// Deletes a label, and takes it off all issues.
    #[mcp_tool(name = "delete", destructive, idempotent = false)]
    fn delete_label(&self, team: &Team, id: Id) -> TrackerResult<(), B> {
        self.change_issues(
            team,
            self.load::<Label>(team, id)?.record.project,
            |issue| issue.labels.contains(&id),
            |issue| issue.labels.retain(|label| *label != id),
        )?;
        self.discard::<Label>(team, id)
    }
}
