//! `cargo mcp lint`

use std::collections::BTreeSet;

use clap::builder::PossibleValuesParser;
use console::style;
use mcp_sdk::client::SkippedEntry;
use mcp_sdk::schema::{Finding, Rule, lint_all};
use mcp_sdk::types::Tool;
use serde_json::{Map, Value, json};

use crate::connect::{Purpose, connect};
use crate::failure::{Failure, Outcome};
use crate::source::{Options, Source};
use crate::terminal::{self, text};
use crate::tool_list::{fetch_tool_listing, load_tools};

const EXAMPLES: &str = "\
The exit status is 1 if there is any problem. Warnings go to standard error, and do not count.

Examples:
  cargo mcp lint http://127.0.0.1:8080/mcp
  cargo mcp lint tools.json --host openai,vscode --allow description
  cargo mcp lint -- cargo run --quiet";

const SOURCE_HOST: &str = "source-host";

/// Find the parts of a server's tools that some hosts reject
#[derive(clap::Args)]
// Here `--host` chooses rules, so the one that names a SOURCE has another name.
#[command(after_help = EXAMPLES, mut_arg("source_host", |arg| arg.long(SOURCE_HOST)))]
pub(crate) struct Lint {
    /// A URL, a saved list of tools, or a name with --config
    source: Option<String>,
    /// Fail on all that matters to this host or model API, and only warn of the rest
    #[arg(long, value_delimiter = ',', value_parser = host_parser())]
    host: Vec<String>,
    /// Do not apply this rule
    #[arg(long, value_name = "RULE", value_delimiter = ',', value_parser = rule_parser())]
    allow: Vec<String>,
    /// Print the problems and the warnings as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: Options,
}

fn host_parser() -> PossibleValuesParser {
    let all = Rule::all().flat_map(Rule::hosts).map(|(host, _)| host);
    PossibleValuesParser::new(BTreeSet::from_iter(all))
}

fn rule_parser() -> PossibleValuesParser {
    PossibleValuesParser::new(Rule::all().map(Rule::name))
}

const INVALID_TOOL_FIX: &str =
    "define the tool as the protocol says; clients skip it, or reject the whole list";

/// A finding, and the name of its tool.
type ToolFinding<'a> = (&'a str, Finding);

impl Lint {
    pub(super) async fn run(mut self) -> Outcome {
        self.options.config.host_option = SOURCE_HOST;
        let (list, unreadable) = match self.options.source(self.source.as_deref())? {
            Source::Server(server) => {
                fetch_tool_listing(&connect(server, &self.options, Purpose::List).await?).await?
            }
            file => (load_tools(file, &self.options).await?, Vec::new()),
        };
        let all = list.tools().iter().flat_map(lint_tool);
        let (problems, warnings): (Vec<_>, Vec<_>) = all
            .filter(|(_, finding)| !self.allow.iter().any(|rule| rule == finding.rule().name()))
            .partition(|(_, finding)| self.fails_on(finding));
        if self.json {
            let errors = problems.iter().map(|found| to_json(found, "error"));
            let errors = unreadable.iter().map(unreadable_to_json).chain(errors);
            let all = errors.chain(warnings.iter().map(|found| to_json(found, "warning")));
            let report = json!({ "findings": Vec::from_iter(all) });
            terminal::print_findings(&format!("{}\n", text::format_json(&report)))?;
        } else {
            for (tool, finding) in &warnings {
                let location = text::escape_line(&format!("{tool}{}", finding.path()));
                terminal::warning(&format!("{location}: {}", explain(finding, "fix:")));
            }
            let fix = style("fix:").green().to_string();
            let lines = problems.iter().map(|(tool, finding)| {
                let location = text::escape_line(&format!("{tool}{}", finding.path()));
                format!("{}: {}\n", style(location).bold(), explain(finding, &fix))
            });
            let broken = unreadable.iter().map(|entry| {
                format!(
                    "{}\n  {fix} {INVALID_TOOL_FIX}\n",
                    text::escape_line(&entry.to_string())
                )
            });
            terminal::print_findings(&String::from_iter(broken.chain(lines)))?;
            note_links(problems.iter().chain(&warnings));
        }
        let problem_count = problems.len() + unreadable.len();
        let mut summary = match problem_count {
            0 => "no problems".to_owned(),
            number => text::pluralize(number, "problem"),
        };
        summary += &format!(
            " in {}",
            text::pluralize(list.tools().len() + unreadable.len(), "tool")
        );
        if !warnings.is_empty() {
            summary += &format!(", and {}", text::pluralize(warnings.len(), "warning"));
        }
        if problem_count > 0 {
            return Err(Failure::Negative(summary));
        }
        terminal::note(&summary);
        Ok(())
    }

    fn fails_on(&self, finding: &Finding) -> bool {
        match self.host[..] {
            [] => !finding.rule().is_warning(),
            _ => {
                (finding.hosts()).any(|(host, _)| self.host.iter().any(|selected| selected == host))
            }
        }
    }
}

fn lint_tool(definition: &Value) -> impl Iterator<Item = ToolFinding<'_>> {
    let name = definition["name"].as_str().unwrap_or_default();
    let schema = |key: &str| definition[key].as_object().cloned();
    let mut tool = Tool::new(name, schema("inputSchema").unwrap_or_default());
    tool.output_schema = schema("outputSchema");
    tool.description = definition["description"].as_str().map(str::to_owned);
    lint_all(&tool)
        .into_iter()
        .map(move |finding| (name, finding))
}

fn explain(finding: &Finding, fix_label: &str) -> String {
    format!(
        "{}\n  {fix_label} {}\n  rule: {}, for {}",
        finding.problem(),
        finding.fix(),
        finding.rule().name(),
        Vec::from_iter(finding.hosts().map(|(host, _)| host)).join(", ")
    )
}

/// Prints each link once, since a large list repeats a finding hundreds of times.
fn note_links<'a>(all: impl Iterator<Item = &'a ToolFinding<'a>>) {
    let links =
        all.flat_map(|(_, finding)| finding.hosts().map(|host| (finding.rule().name(), host)));
    for (rule, (host, link)) in BTreeSet::from_iter(links) {
        terminal::note(&format!("{rule}, for {host}: {link}"));
    }
}

fn to_json((tool, finding): &ToolFinding<'_>, level: &str) -> Value {
    let hosts = finding
        .hosts()
        .map(|(host, link)| (host.into(), link.into()));
    json!({
        "tool": tool,
        "path": finding.path(),
        "level": level,
        "rule": finding.rule().name(),
        "problem": finding.problem(),
        "fix": finding.fix(),
        "hosts": Map::from_iter(hosts),
    })
}

/// Every host needs a tool that it can read, so `--allow` cannot disable this check.
fn unreadable_to_json(entry: &SkippedEntry) -> Value {
    json!({
        "tool": entry.name().unwrap_or_default(),
        "path": "",
        "level": "error",
        "rule": "protocol",
        "problem": entry.reason(),
        "fix": INVALID_TOOL_FIX,
        "hosts": {},
    })
}
