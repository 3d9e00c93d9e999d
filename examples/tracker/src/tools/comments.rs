//! The comments on an issue.

use mcp_sdk::mcp_tool;
use mcp_sdk::types::TextContent;

use crate::backend::Backend;
use crate::caller::Team;
use crate::model::{Comment, Id, Issue, Page, Saved};
use crate::tracker::{Tracker, TrackerResult};

#[mcp_tool(group = Comments, prefix = "comment_", blocking, open_world = false)]
impl<B: Backend> Tracker<B> {
    /// Comments on an issue.
    #[mcp_tool(name = "add", destructive = false)]
    fn add_comment(
        &self,
        team: &Team,
        issue: Id,
        #[schemars(length(min = 1))] text: String,
    ) -> TrackerResult<Saved<Comment>, B> {
        self.load::<Issue>(team, issue)?;
        self.save(team, Comment { issue, text })
    }

    /// Lists an issue's comments, oldest first.
    #[mcp_tool(name = "list", read_only)]
    fn list_comments(
        &self,
        team: &Team,
        issue: Id,
        #[mcp(flatten)] page: Page,
    ) -> TrackerResult<Vec<Saved<Comment>>, B> {
        self.children::<Issue, _>(team, issue, page, |_| true)
    }

    /// Returns an issue's comments as plain text, one block each.
    #[mcp_tool(name = "read", read_only)]
    fn read_comments(
        &self,
        team: &Team,
        issue: Id,
        #[mcp(flatten)] page: Page,
    ) -> TrackerResult<Vec<TextContent>, B> {
        let comments = self.list_comments(team, issue, page)?.into_iter();
        Ok(comments
            .map(|comment| TextContent::new(comment.record.text))
            .collect())
    }

    /// Replaces a comment's text.
    #[mcp_tool(name = "edit", idempotent)]
    fn edit_comment(
        &self,
        team: &Team,
        id: Id,
        #[schemars(length(min = 1))] text: String,
    ) -> TrackerResult<Saved<Comment>, B> {
        self.change(team, id, |comment: &mut Comment| comment.text = text)
    }

    /// Deletes a comment.
    #[mcp_tool(name = "delete", destructive)]
    fn delete_comment(&self, team: &Team, id: Id) -> TrackerResult<(), B> {
        self.discard::<Comment>(team, id)
    }

    /// Asks for a summary of the discussion of an issue.
    #[mcp_prompt(name = "summary")]
    fn summarise(&self, team: &Team, issue: Id) -> TrackerResult<String, B> {
        let title = self.load::<Issue>(team, issue)?.record.title;
        let comments = self.list_comments(team, issue, Page::ALL)?;
        let lines: String = comments
            .iter()
            .map(|it| format!("\n- {}", it.record.text))
            .collect();
        Ok(format!("Sum up the discussion of \"{title}\":{lines}"))
    }
}
