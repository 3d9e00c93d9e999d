//! Shows the content of results.

use std::io::IsTerminal;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde_json::Value;

use super::{print, print_line, text};
use crate::failure::{Failure, Outcome};

/// The options of the commands that print content.
#[derive(clap::Args)]
pub(crate) struct Format {
    /// Print the whole result as JSON
    #[arg(long)]
    pub(crate) json: bool,
    /// Write the exact text and the decoded bytes, for a file or a pipe
    #[arg(long, conflicts_with = "json")]
    pub(crate) raw: bool,
}

impl Format {
    /// Rejects an unsafe format before anything has run.
    pub(crate) fn check(&self) -> Outcome {
        match self.raw && std::io::stdout().is_terminal() {
            true => Err(Failure::usage(
                "--raw would let the server control this terminal; redirect the output to a file or a pipe",
            )),
            false => Ok(()),
        }
    }

    /// Prints a content block, or the contents of a resource.
    pub(crate) fn print(&self, block: &Value) -> Outcome {
        let block = block.get("resource").unwrap_or(block);
        match (block["text"].as_str(), get_base64(block)) {
            (Some(text), _) if self.raw => print(text.as_bytes()),
            (_, Some(data)) if self.raw => {
                let bytes = STANDARD_NO_PAD.decode(data.replace(['\r', '\n', '='], ""));
                print(&bytes.map_err(|error| {
                    Failure::usage(format!("the server's data is not base64: {error}"))
                })?)
            }
            _ => print_line(&describe(block)),
        }
    }
}

fn get_base64(block: &Value) -> Option<&str> {
    block["data"].as_str().or(block["blob"].as_str())
}

/// The text of a block, or a one-line summary of other content.
pub(crate) fn describe(block: &Value) -> String {
    let block = block.get("resource").unwrap_or(block);
    match (
        block["text"].as_str(),
        get_base64(block),
        block["uri"].as_str(),
    ) {
        (Some(content), ..) => text::escape_block(content),
        (_, Some(data), _) => {
            let kind = block["mimeType"].as_str().unwrap_or("binary data");
            let bytes = data.trim_end_matches('=').len() * 3 / 4;
            text::escape_line(&format!(
                "[{kind}, {}; see --raw and --json]",
                text::pluralize(bytes, "byte")
            ))
        }
        (_, _, Some(uri)) => text::escape_line(&format!("[link: {uri}]")),
        _ => text::format_json_line(block),
    }
}
