//! A server that a host starts as a child process. `README.md` has the hosts' settings.

use mcp_sdk::{Server, mcp_prompt, mcp_resource, mcp_tool};
use schemars::JsonSchema;
use serde::Serialize;

const MAX_SENTENCE_WORDS: usize = 25;

#[derive(Serialize, JsonSchema)]
struct Counts {
    words: usize,
    /// The sentences that the style guide finds too long.
    long_sentences: Vec<String>,
}

/// Counts the words of a text, and finds its long sentences.
#[mcp_tool(read_only, open_world = false)]
fn measure(text: String) -> Counts {
    let sentences = text.split_inclusive(['.', '!', '?']).map(str::trim);
    let long =
        sentences.filter(|sentence| sentence.split_whitespace().count() > MAX_SENTENCE_WORDS);
    Counts {
        words: text.split_whitespace().count(),
        long_sentences: long.map(str::to_owned).collect(),
    }
}

/// The style guide.
#[mcp_resource(uri = "prose://style", cache = "1h", public)]
fn style() -> String {
    format!("Keep each sentence to {MAX_SENTENCE_WORDS} words.")
}

/// Asks for a shorter version of a text.
#[mcp_prompt]
fn shorten(text: String, #[mcp(default = 50)] words: u16) -> String {
    format!("Rewrite this in at most {words} words, and check it with `measure`:\n\n{text}")
}

#[tokio::main]
async fn main() -> std::io::Result<()> {
    let server = Server::new("prose", "1.0.0")
        .tool(MeasureTool)
        .resource(StyleResource)
        .prompt(ShortenPrompt);
    server.serve_stdio().await
}
