//! Notes that are private to each caller.

use std::collections::HashMap;

use futures::{Stream, stream};
use mcp_sdk::{Principal, mcp_tool};
use tokio::sync::Mutex;

#[derive(Default)]
pub(crate) struct Notes {
    by_subject: Mutex<HashMap<String, Vec<String>>>,
}

#[mcp_tool]
impl Notes {
    /// Returns the caller's subject.
    #[mcp_tool(read_only)]
    fn whoami(caller: &Principal) -> String {
        caller.subject().to_owned()
    }

    /// Adds a note, and returns how many the caller has.
    #[mcp_tool(scopes = ["notes:write"])]
    async fn add(&self, caller: &Principal, text: String) -> usize {
        let mut all = self.by_subject.lock().await;
        let notes = all.entry(caller.subject().to_owned()).or_default();
        notes.push(text);
        notes.len()
    }

    /// Lists the caller's notes, oldest first.
    #[mcp_tool(read_only)]
    async fn list(&self, caller: &Principal) -> impl Stream<Item = String> {
        let all = self.by_subject.lock().await;
        stream::iter(all.get(caller.subject()).cloned().unwrap_or_default())
    }
}
