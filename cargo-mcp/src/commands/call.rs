//! `cargo mcp call`

use futures_util::StreamExt;
use mcp_sdk::Client;
use serde_json::{Map, Value, json};

use crate::arguments;
use crate::connect::{Purpose, connect};
use crate::failure::{Failure, Outcome};
use crate::source::Options;
use crate::terminal::content::{self, Format};
use crate::terminal::{self, progress, text};
use crate::tool_list::fetch_tools;

const USAGE: &str = "\
cargo mcp call [OPTIONS] <SOURCE> <TOOL> [NAME=VALUE]...
       cargo mcp call [OPTIONS] <TOOL> [NAME=VALUE]... -- <COMMAND>...";

const EXAMPLES: &str = r#"A value gets the type that the tool's schema declares. Repeat a name for a list. NAME:=JSON
sends that JSON as it is.

Examples:
  cargo mcp call http://127.0.0.1:8080/mcp add a=1 b=2
  cargo mcp call http://127.0.0.1:8080/mcp search text='two words' tag=bug tag=ui
  cargo mcp call http://127.0.0.1:8080/mcp add --args '{"a": 1, "b": 2}'
  cargo mcp call add a=1 b=2 -- python server.py"#;

/// Call a tool
#[derive(clap::Args)]
#[command(override_usage = USAGE, after_help = EXAMPLES)]
pub(crate) struct Call {
    /// A URL or a name with --config, then the tool's name, then its arguments
    #[arg(value_name = "SOURCE TOOL NAME=VALUE")]
    words: Vec<String>,
    #[command(flatten)]
    json: arguments::JsonArguments,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    options: Options,
}

impl Call {
    pub(super) async fn run(self) -> Outcome {
        self.format.check()?;
        let (server, name, pairs) = self.options.split_target(&self.words, "TOOL")?;
        if !server.tool_filter.allows(name) {
            let name = text::escape_line(name);
            return Err(Failure::usage(format!(
                "the server's configuration does not allow the tool `{name}`"
            )));
        }
        let provided = self.json.read()?;
        let client = connect(server, &self.options, Purpose::Call).await?;
        let list = fetch_tools(&client).await?;
        let Some(tool) = list.tools().iter().find(|tool| tool["name"] == name) else {
            return Err(Failure::unknown(
                "tool",
                name,
                list.tools().iter().filter_map(|tool| tool["name"].as_str()),
            ));
        };
        let arguments = arguments::parse_arguments(provided, pairs, &tool["inputSchema"])?;
        if tool["_meta"]["rs.mcp-sdk/stream"] == true {
            return self.print_stream(&client, name, arguments).await;
        }
        let result = client
            .tools()
            .call(name, arguments)
            .on_progress(progress::show)
            .await?;
        progress::clear();
        self.print_result(&json!(result))
    }

    /// One line for each item, as it comes.
    async fn print_stream(
        &self,
        client: &Client,
        name: &str,
        arguments: Map<String, Value>,
    ) -> Outcome {
        let mut items = client
            .tools()
            .stream(name, arguments)
            .on_progress(progress::show)
            .await?;
        while let Some(item) = items.next().await {
            terminal::print_line(&match item? {
                Value::String(item) if self.format.raw => item,
                Value::String(item) if !self.format.json => text::escape_block(&item),
                item => text::format_json_line(&item),
            })?;
        }
        Ok(())
    }

    fn print_result(&self, result: &Value) -> Outcome {
        let blocks = result["content"].as_array().map_or(&[][..], Vec::as_slice);
        if self.format.json {
            terminal::print_findings(&format!("{}\n", text::format_json(result)))?;
        }
        if result["isError"] == true {
            let reason = blocks
                .iter()
                .map(content::describe)
                .collect::<Vec<_>>()
                .join("\n");
            return Err(Failure::Negative(if reason.is_empty() {
                "the tool failed and gave no reason".into()
            } else {
                reason
            }));
        }
        let structured = match result["_meta"]["rs.mcp-sdk/wrapped"] == true {
            true => result["structuredContent"].get("result"),
            false => result.get("structuredContent"),
        };
        let duplicates_structured = |block: &Value| {
            block["text"]
                .as_str()
                .and_then(|text| serde_json::from_str::<Value>(text).ok())
                .as_ref()
                == structured
        };
        match structured {
            _ if self.format.json => Ok(()),
            Some(value)
                if blocks.is_empty()
                    || (!self.format.raw && blocks.iter().all(duplicates_structured)) =>
            {
                terminal::print_line(&text::format_json(value))
            }
            _ => blocks.iter().try_for_each(|block| self.format.print(block)),
        }
    }
}
