//! The tools of a directory search. The server implements the trait, and the client gets typed calls
//! from it without compiling any of the server.

use std::fmt;

use mcp_sdk::{Stream, ToolError, mcp_tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Searches the text files of one directory.
#[mcp_tool]
pub trait Search {
    /// Finds the lines that contain some text.
    #[mcp_tool(read_only)]
    async fn find(
        &self,
        /// The text to look for. Case matters.
        #[schemars(length(min = 1))]
        text: String,
        /// A directory below the root to search, in place of all of it.
        directory: Option<String>,
    ) -> Result<impl Stream<Item = Match>, SearchError>;
}

/// A line that has the text.
#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Match {
    /// The file, relative to the root.
    pub path: String,
    /// The number of the line, from 1.
    pub number: u64,
    /// The line itself.
    pub line: String,
}

/// Why a search cannot start.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum SearchError {
    /// There is no directory of this name below the root.
    NoSuchDirectory(String),
}

impl fmt::Display for SearchError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::NoSuchDirectory(directory) = self;
        write!(f, "there is no folder {directory:?} below the root")
    }
}

impl ToolError for SearchError {}
