//! `cargo mcp prompt`

use console::style;
use serde_json::{Map, json};

use crate::arguments;
use crate::connect::{Purpose, connect};
use crate::failure::{Failure, Outcome};
use crate::source::Options;
use crate::terminal::content::Format;
use crate::terminal::{self, progress, text};

const USAGE: &str = "\
cargo mcp prompt [OPTIONS] <SOURCE> <PROMPT> [NAME=VALUE]...
       cargo mcp prompt [OPTIONS] <PROMPT> [NAME=VALUE]... -- <COMMAND>...";

const EXAMPLES: &str = "\
Examples:
  cargo mcp prompt http://127.0.0.1:8080/mcp review language=rust
  cargo mcp prompt review language=rust --json -- python server.py";

/// Get a prompt's messages
#[derive(clap::Args)]
#[command(override_usage = USAGE, after_help = EXAMPLES)]
pub(crate) struct Prompt {
    /// A URL or a name with --config, then the prompt's name, then its arguments
    #[arg(value_name = "SOURCE PROMPT NAME=VALUE")]
    words: Vec<String>,
    #[command(flatten)]
    json: arguments::JsonArguments,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    options: Options,
}

impl Prompt {
    pub(super) async fn run(self) -> Outcome {
        self.format.check()?;
        let (server, name, pairs) = self.options.split_target(&self.words, "PROMPT")?;
        let provided = self.json.read()?;
        let client = connect(server, &self.options, Purpose::Call).await?;
        let prompts = match client.connection().capabilities().prompts {
            Some(_) => client.prompts().list().await?,
            None => Vec::new(),
        };
        let Some(prompt) = prompts.iter().find(|prompt| prompt.name == name) else {
            return Err(Failure::unknown(
                "prompt",
                name,
                prompts.iter().map(|prompt| prompt.name.as_str()),
            ));
        };
        let declared = prompt.arguments.as_deref().unwrap_or_default();
        let properties: Map<_, _> = declared
            .iter()
            .map(|argument| (argument.name.clone(), json!({ "type": "string" })))
            .collect();
        let required: Vec<_> = declared
            .iter()
            .filter(|argument| argument.required == Some(true))
            .map(|argument| &argument.name)
            .collect();
        let schema = json!({ "properties": properties, "required": required, "additionalProperties": false });
        let arguments = arguments::parse_arguments(provided, pairs, &schema)?;

        let result = json!(
            client
                .prompts()
                .get(name, arguments)
                .on_progress(progress::show)
                .await?
        );
        progress::clear();
        if self.format.json {
            return terminal::print_line(&text::format_json(&result));
        }
        for message in result["messages"].as_array().into_iter().flatten() {
            if !self.format.raw {
                let role = text::escape_line(message["role"].as_str().unwrap_or_default());
                terminal::print_line(&style(format!("{role}:")).bold().to_string())?;
            }
            self.format.print(&message["content"])?;
        }
        Ok(())
    }
}
