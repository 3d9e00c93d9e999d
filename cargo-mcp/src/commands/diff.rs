//! `cargo mcp diff`

use std::path::PathBuf;

use console::style;
use mcp_codegen::Generator;

use super::generate::Style;
use crate::failure::{Failure, Outcome};
use crate::source::Options;
use crate::terminal::{self, text};
use crate::tool_list::{load_snapshot, load_tools};

const EXAMPLES: &str = "\
Inputs may widen and outputs may narrow. The exit status is 1 if any change is breaking.

Examples:
  cargo mcp diff v1.json v2.json
  cargo mcp diff tools.json http://127.0.0.1:8080/mcp
  cargo mcp diff tools.json --options library.toml --json -- python server.py";

/// List the changes between two sets of tools, as breaking or safe
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Diff {
    /// The version that clients were written for: a saved list of tools, a URL, or a name with --config
    old: String,
    /// The new version: a saved list of tools, a URL, or a name with --config
    new: Option<String>,
    /// Print {"breaking": .., "changes": [..]}
    #[arg(long)]
    json: bool,
    /// Classify the changes for code that uses a Rust client generated with these options
    #[arg(long = "options", value_name = "FILE")]
    options_file: Option<PathBuf>,
    /// Classify the changes for code that uses a Rust client of this style
    #[arg(long, value_enum, conflicts_with = "options_file")]
    style: Option<Style>,
    #[command(flatten)]
    options: Options,
}

impl Diff {
    pub(super) async fn run(self) -> Outcome {
        let (old, new) = (
            self.options.resolve_source(&self.old)?,
            self.options.source(self.new.as_deref())?,
        );
        let generator = match &self.options_file {
            Some(path) => Some(Generator::read(path)?),
            None => (self.style == Some(Style::Builder)).then(|| Generator::new("")),
        };
        let old = match generator {
            Some(_) => load_snapshot(old, &self.options).await?,
            None => load_tools(old, &self.options).await?,
        };
        let new = match [old.prompts(), old.resources(), old.resource_templates()] {
            [[], [], []] => load_tools(new, &self.options).await?,
            _ => load_snapshot(new, &self.options).await?,
        };
        let diff = match generator {
            Some(generator) => generator.diff(&old, &new),
            None => mcp_codegen::diff(&old, &new),
        };
        let mut report = String::new();
        for change in diff.changes() {
            let severity = if change.is_breaking() {
                style("breaking").red().bold()
            } else {
                style("safe").green()
            };
            report += &format!("{severity}: {}: {}\n", change.path(), change.description());
        }
        if self.json {
            report = text::format_json(&diff.to_json()) + "\n";
        }
        terminal::print_findings(&report)?;
        match diff
            .changes()
            .iter()
            .filter(|change| change.is_breaking())
            .count()
        {
            0 if diff.changes().is_empty() => terminal::note("no changes"),
            0 => terminal::note(&format!(
                "{}, all safe",
                text::pluralize(diff.changes().len(), "change")
            )),
            breaking => {
                return Err(Failure::Negative(text::pluralize(
                    breaking,
                    "breaking change",
                )));
            }
        }
        Ok(())
    }
}
