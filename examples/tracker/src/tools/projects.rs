//! Projects, and the one that a session is focused on.

use std::sync::Arc;

use mcp_sdk::server::SessionState;
use mcp_sdk::types::RpcError;
use mcp_sdk::{WithContent, mcp_tool};

use crate::backend::Backend;
use crate::caller::{Focus, Team};
use crate::error::Error;
use crate::model::{Id, Page, Progress, Project, Saved};
use crate::tracker::{Tracker, TrackerResult};

#[mcp_tool(group = Projects, prefix = "project_", blocking, open_world = false)]
impl<B: Backend> Tracker<B> {
    /// Starts a project.
    #[mcp_tool(name = "create", destructive = false)]
    fn create_project(
        &self,
        team: &Team,
        #[schemars(length(min = 1, max = Self::LONGEST_NAME))] name: String,
    ) -> TrackerResult<Saved<Project>, B> {
        self.save(
            team,
            Project {
                name,
                archived: false,
            },
        )
    }

    /// Lists the team's projects.
    #[mcp_tool(name = "list", read_only)]
    fn list_projects(
        &self,
        team: &Team,
        /// Whether to give archived ones too.
        #[mcp(default)]
        archived: bool,
        #[mcp(flatten)] page: Page,
    ) -> Result<Vec<Saved<Project>>, B::Error> {
        (self.backend).list(&team.0, None, page, |project: &Project| {
            archived || !project.archived
        })
    }

    /// Gives a project another name.
    #[mcp_tool(name = "rename", idempotent)]
    fn rename_project(
        &self,
        team: &Team,
        id: Id,
        #[schemars(length(min = 1, max = Self::LONGEST_NAME))] name: String,
    ) -> TrackerResult<Saved<Project>, B> {
        self.change(team, id, |project: &mut Project| project.name = name)
    }

    /// Closes a project to new issues, or opens it again.
    #[mcp_tool(name = "archive", idempotent, destructive = false)]
    fn archive_project(
        &self,
        team: &Team,
        id: Id,
        #[mcp(default = true)] archived: bool,
    ) -> TrackerResult<Saved<Project>, B> {
        self.change(team, id, |project: &mut Project| {
            project.archived = archived
        })
    }

    /// Deletes a project with its issues, labels and milestones.
    #[mcp_tool(name = "delete", destructive)]
    fn delete_project(&self, team: &Team, id: Id) -> TrackerResult<(), B> {
        self.discard::<Project>(team, id)
    }

    /// Counts a project's open and closed issues.
    #[mcp_tool(name = "progress", read_only)]
    fn project_progress(&self, team: &Team, id: Id) -> TrackerResult<WithContent<Progress>, B> {
        let name = self.load::<Project>(team, id)?.record.name;
        let progress = self.count(team, id, |_| true)?;
        let Progress { open, closed } = progress;
        Ok(WithContent::new(progress).with_text(format!("{name}: {open} open, {closed} closed.")))
    }

    /// Makes this the project of the session's new issues. It needs a session.
    #[mcp_tool(name = "focus", idempotent, destructive = false)]
    async fn focus_project(
        self: Arc<Self>,
        team: &Team,
        focus: &SessionState<Focus>,
        id: Id,
    ) -> TrackerResult<Saved<Project>, B> {
        let team = team.clone();
        let project = tokio::task::spawn_blocking(move || self.load(&team, id)).await;
        let project =
            project.map_err(|_| Error::Protocol(RpcError::internal("the lookup failed")))??;
        focus
            .set(Focus { project: Some(id) })
            .await
            .map_err(Error::Protocol)?;
        Ok(project)
    }

    /// Returns the id of the project that the session is focused on, if any.
    #[mcp_tool(name = "focused", read_only, blocking = false)]
    fn focused_project(focus: Option<&SessionState<Focus>>) -> Option<Id> {
        focus?.get().project
    }

    /// A project.
    #[mcp_resource(uri = "tracker://projects/{id}")]
    fn project(&self, team: &Team, id: Id) -> Result<Option<Project>, B::Error> {
        self.backend.get(&team.0, id)
    }
}
