//! Issues.

use mcp_sdk::server::SessionState;
use mcp_sdk::types::ResourceLink;
use mcp_sdk::{WithContent, mcp_tool};

use crate::backend::Backend;
use crate::caller::{Focus, Team};
use crate::error::Error;
use crate::model::{Filter, Id, Issue, Page, Project, Saved, Status};
use crate::tracker::{Tracker, TrackerResult};

const ISSUE_URI: &str = "tracker://issues/{id}";

#[mcp_tool(group = Issues, prefix = "issue_", blocking, open_world = false)]
impl<B: Backend> Tracker<B> {
    /// Opens an issue, and links to it.
    #[mcp_tool(name = "open", destructive = false)]
    fn open_issue(
        &self,
        team: &Team,
        focus: Option<&SessionState<Focus>>,
        /// By default, the project that the session is focused on.
        project: Option<Id>,
        #[schemars(length(min = 1, max = Self::LONGEST_NAME))] title: String,
        #[mcp(default)] body: String,
    ) -> TrackerResult<WithContent<Saved<Issue>>, B> {
        let project = project.or_else(|| focus?.get().project);
        let project = project.ok_or(Error::Refused(
            "name a project, or call project_focus first",
        ))?;
        if self.load::<Project>(team, project)?.record.archived {
            return Err(Error::Refused("the project is archived"));
        }
        let issue = Issue {
            project,
            title,
            body,
            status: Status::Open,
            assignee: None,
            labels: Vec::new(),
            milestone: None,
        };
        let issue = self.save(team, issue)?;
        let uri = ISSUE_URI.replace("{id}", &issue.id.to_string());
        let link = ResourceLink::new(uri, &issue.record.title);
        Ok(WithContent::new(issue).with(link))
    }

    /// Shows an issue.
    #[mcp_tool(name = "get", read_only)]
    fn get_issue(&self, team: &Team, id: Id) -> TrackerResult<Saved<Issue>, B> {
        self.load(team, id)
    }

    /// Lists a project's issues.
    #[mcp_tool(name = "list", read_only)]
    fn list_issues(
        &self,
        team: &Team,
        project: Id,
        #[mcp(flatten)] filter: Filter,
        #[mcp(flatten)] page: Page,
    ) -> TrackerResult<Vec<Saved<Issue>>, B> {
        self.children::<Project, _>(team, project, page, |issue| filter.admits(issue))
    }

    /// Finds the issues of all projects whose title or body has this text, in any letter case.
    #[mcp_tool(
        name = "search",
        read_only,
        timeout = self.settings.search_timeout,
        rate_limit = self.settings.search_rate,
    )]
    fn search_issues(
        &self,
        team: &Team,
        text: String,
        #[mcp(flatten)] filter: Filter,
        #[mcp(flatten)] page: Page,
    ) -> Result<Vec<Saved<Issue>>, B::Error> {
        let text = text.to_lowercase();
        self.backend.list(&team.0, None, page, |issue: &Issue| {
            let has_text = |part: &String| part.to_lowercase().contains(&text);
            filter.admits(issue) && (has_text(&issue.title) || has_text(&issue.body))
        })
    }

    /// Changes an issue's title or body.
    #[mcp_tool(name = "edit", idempotent)]
    fn edit_issue(
        &self,
        team: &Team,
        id: Id,
        #[schemars(length(min = 1, max = Self::LONGEST_NAME))] title: Option<String>,
        body: Option<String>,
    ) -> TrackerResult<Saved<Issue>, B> {
        self.change(team, id, |issue: &mut Issue| {
            if let Some(title) = title {
                issue.title = title;
            }
            if let Some(body) = body {
                issue.body = body;
            }
        })
    }

    /// Assigns an issue to a person, or to nobody.
    #[mcp_tool(name = "assign", idempotent)]
    fn assign_issue(
        &self,
        team: &Team,
        id: Id,
        assignee: Option<String>,
    ) -> TrackerResult<Saved<Issue>, B> {
        self.change(team, id, |issue: &mut Issue| issue.assignee = assignee)
    }

    /// Closes an issue.
    #[mcp_tool(name = "close", idempotent, destructive = false)]
    fn close_issue(&self, team: &Team, id: Id) -> TrackerResult<Saved<Issue>, B> {
        self.change(team, id, |issue: &mut Issue| issue.status = Status::Closed)
    }

    /// Opens a closed issue again.
    #[mcp_tool(name = "reopen", idempotent, destructive = false)]
    fn reopen_issue(&self, team: &Team, id: Id) -> TrackerResult<Saved<Issue>, B> {
        self.change(team, id, |issue: &mut Issue| issue.status = Status::Open)
    }

    /// Deletes an issue with its comments.
    #[mcp_tool(name = "delete", destructive)]
    fn delete_issue(&self, team: &Team, id: Id) -> TrackerResult<(), B> {
        self.discard::<Issue>(team, id)
    }

    /// An issue.
    #[mcp_resource(uri = ISSUE_URI)]
    fn issue(&self, team: &Team, id: Id) -> Result<Option<Issue>, B::Error> {
        self.backend.get(&team.0, id)
    }

    /// Asks which of a project's open issues matter most.
    #[mcp_prompt]
    fn triage(&self, team: &Team, project: Id) -> TrackerResult<String, B> {
        let is_open = |issue: &Issue| issue.status == Status::Open;
        let issues = self.children::<Project, _>(team, project, Page::default(), is_open)?;
        let lines = issues
            .iter()
            .map(|issue| format!("\n{}: {}", issue.id, issue.record.title));
        Ok(format!(
            "Order these issues by urgency:{}",
            lines.collect::<String>()
        ))
    }
}
