//! `cargo mcp list`

use console::{Alignment, Term, measure_text_width, pad_str, style, truncate_str};
use mcp_codegen::input::alternatives;
use mcp_sdk::Client;
use serde_json::{Value, json};

use crate::connect::{Purpose, connect};
use crate::failure::{Failure, Outcome};
use crate::source::{Options, Source};
use crate::terminal::{self, text};
use crate::tool_list::{empty_if_unsupported, fetch_snapshot, fetch_tools, load_tools};

/// A longer cell shifts only the rest of its own row.
const MAX_COLUMN_WIDTH: usize = 56;

const EXAMPLES: &str = "\
Examples:
  cargo mcp list http://127.0.0.1:8080/mcp
  cargo mcp list --config .vscode/mcp.json github
  cargo mcp list --json -- python server.py > tools.json";

/// Show a server's tools, resources and prompts
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct List {
    /// A URL, a saved list of tools, or a name with --config
    source: Option<String>,
    /// Print {"tools": [...]} with any prompts and resources, which the other commands read as a SOURCE
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: Options,
}

type Row = [String; 3];

impl List {
    pub(super) async fn run(self) -> Outcome {
        let (list, client) = match self.options.source(self.source.as_deref())? {
            Source::Server(server) => {
                let client = connect(server, &self.options, Purpose::List).await?;
                (fetch_tools(&client).await?, Some(client))
            }
            file => (load_tools(file, &self.options).await?, None),
        };
        if self.json {
            let snapshot = match &client {
                None => list,
                Some(client) => match fetch_snapshot(&list, client).await {
                    Err(Failure::Usage(error) | Failure::Negative(error)) => {
                        terminal::warning(&format!("the list has only the tools: {error}"));
                        list
                    }
                    result => result?,
                },
            };
            return terminal::print_line(&text::format_json(&json!(snapshot)));
        }
        let mut tables = vec![format_table(
            ["TOOL", "ARGUMENTS", "DESCRIPTION"],
            list.tools().iter().map(format_tool_row).collect(),
        )];
        if let Some(client) = client {
            tables.push(format_table(
                ["RESOURCE", "TYPE", "DESCRIPTION"],
                list_resource_rows(&client).await?,
            ));
            tables.push(format_table(
                ["PROMPT", "ARGUMENTS", "DESCRIPTION"],
                list_prompt_rows(&client).await?,
            ));
        }
        tables.retain(|table| !table.is_empty());
        if tables.is_empty() {
            terminal::note("there are no tools, resources or prompts");
        }
        terminal::print(tables.join("\n").as_bytes())
    }
}

fn format_tool_row(tool: &Value) -> Row {
    let schema = &tool["inputSchema"];
    let forms = alternatives(schema, schema);
    let is_required = |name: &str| {
        forms.iter().all(|(_, form)| {
            form["required"]
                .as_array()
                .is_some_and(|all| all.contains(&name.into()))
        })
    };
    let declared = forms
        .iter()
        .filter_map(|(_, form)| form["properties"].as_object())
        .flatten();
    let mut names: Vec<_> = declared
        .map(|(name, _)| (name.as_str(), is_required(name)))
        .collect();
    names.sort_by_key(|(name, is_required)| (!is_required, *name));
    names.dedup();
    let description = tool["description"].as_str().or(tool["title"].as_str());
    [
        tool["name"].as_str().unwrap_or_default().to_owned(),
        format_arguments(names),
        summarize(description),
    ]
}

async fn list_resource_rows(client: &Client) -> Outcome<Vec<Row>> {
    if client.connection().capabilities().resources.is_none() {
        return Ok(Vec::new());
    }
    let fixed = empty_if_unsupported(client.resources().list().await)?
        .into_iter()
        .map(|item| {
            (
                item.uri,
                item.mime_type,
                item.description.unwrap_or(item.name),
            )
        });
    let templates = empty_if_unsupported(client.resources().templates().await)?
        .into_iter()
        .map(|item| {
            (
                item.uri_template,
                item.mime_type,
                item.description.unwrap_or(item.name),
            )
        });
    Ok(fixed
        .chain(templates)
        .map(|(uri, kind, description)| {
            [uri, kind.unwrap_or_default(), summarize(Some(&description))]
        })
        .collect())
}

async fn list_prompt_rows(client: &Client) -> Outcome<Vec<Row>> {
    if client.connection().capabilities().prompts.is_none() {
        return Ok(Vec::new());
    }
    let rows = empty_if_unsupported(client.prompts().list().await)?
        .into_iter()
        .map(|prompt| {
            let names = prompt
                .arguments
                .iter()
                .flatten()
                .map(|item| (item.name.as_str(), item.required == Some(true)));
            [
                prompt.name.clone(),
                format_arguments(names.collect()),
                summarize(prompt.description.as_deref()),
            ]
        });
    Ok(rows.collect())
}

fn format_arguments(names: Vec<(&str, bool)>) -> String {
    let marked = names.into_iter().map(|(name, is_required)| {
        if is_required {
            name.to_owned()
        } else {
            format!("[{name}]")
        }
    });
    marked.collect::<Vec<_>>().join(" ")
}

fn summarize(description: Option<&str>) -> String {
    description
        .unwrap_or_default()
        .trim()
        .lines()
        .next()
        .unwrap_or_default()
        .to_owned()
}

/// On a terminal, rows are truncated to its width.
fn format_table(titles: [&str; 3], rows: Vec<Row>) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let terminal_width = Term::stdout()
        .size_checked()
        .map(|(_, columns)| usize::from(columns).max(20));
    let rows: Vec<Row> = std::iter::once(titles.map(str::to_owned))
        .chain(rows)
        .map(|row| row.map(|cell| text::escape_line(&cell)))
        .collect();
    let width = |column: usize| {
        rows.iter()
            .map(|row| measure_text_width(&row[column]))
            .max()
            .unwrap_or(0)
            .min(MAX_COLUMN_WIDTH)
    };
    let (first, second) = (
        width(0),
        width(1).min(
            terminal_width
                .map_or(usize::MAX, |terminal_width| terminal_width / 4)
                .max(titles[1].len()),
        ),
    );
    let mut table = String::new();
    for (index, [name, detail, description]) in rows.iter().enumerate() {
        let detail = if terminal_width.is_some() {
            truncate_str(detail, second, "…")
        } else {
            detail.into()
        };
        let line = format!(
            "{}  {}  {description}",
            pad_str(name, first, Alignment::Left, None),
            pad_str(&detail, second, Alignment::Left, None)
        );
        let line = truncate_str(line.trim_end(), terminal_width.unwrap_or(usize::MAX), "…");
        table += &format!(
            "{}\n",
            if index == 0 {
                style(line).bold()
            } else {
                style(line)
            }
        );
    }
    table
}
