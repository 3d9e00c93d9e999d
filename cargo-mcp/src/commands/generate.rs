//! `cargo mcp generate`

use std::path::{Path, PathBuf};

use mcp_codegen::{ClientGenerator, Generator, Module};

use crate::failure::{Failure, Outcome};
use crate::output_file::Destination;
use crate::source::{Options, Source};
use crate::terminal;
use crate::tool_list::{load_snapshot, load_tools};

const EXAMPLES: &str = "\
Examples:
  cargo mcp generate github.json --options github.toml --out src/github.rs
  cargo mcp generate github.json --options github.toml --out src/github.rs --check
  cargo mcp generate http://127.0.0.1:8080/mcp --name Calc --style builder
  cargo mcp generate github.json --name Github --only get_issue,list_issues
  cargo mcp generate --name Notes --lang ts --out notes.ts -- python server.py";

/// Write a typed client for a server, in Rust or TypeScript
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Generate {
    /// A URL, a saved list of tools, or a name with --config
    source: Option<String>,
    /// The client's name: Github gives GithubClient [default in TypeScript: Mcp]
    #[arg(long)]
    name: Option<String>,
    /// Take the settings from this TOML file. It selects the builder style
    #[arg(long = "options", value_name = "FILE")]
    options_file: Option<PathBuf>,
    /// How a Rust client takes arguments [default: positional, unless there is --options]
    #[arg(long, value_enum)]
    style: Option<Style>,
    /// The language to write
    #[arg(long, value_enum, default_value = "rust")]
    lang: Language,
    /// Generate only these tools
    #[arg(long, value_name = "TOOL,...", value_delimiter = ',')]
    only: Vec<String>,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    options: Options,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum Style {
    /// A setter for each argument, with prompts, resources and a fake for tests
    Builder,
    /// A trait whose methods take parameters in order
    Positional,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Language {
    #[value(alias = "rs")]
    Rust,
    /// A module over the official TypeScript client
    #[value(alias = "typescript")]
    Ts,
    /// The TypeScript types alone
    Dts,
}

impl Generate {
    pub(super) async fn run(self) -> Outcome {
        let needs_builder = self.options_file.is_some() || self.lang != Language::Rust;
        let source = self.options.source(self.source.as_deref())?;
        let module = match self.style {
            Some(Style::Positional) if needs_builder => {
                return Err(Failure::usage(
                    "--style positional takes no --options, and is only for Rust",
                ));
            }
            None | Some(Style::Positional) if !needs_builder => self.positional(source).await?,
            _ => self.builder(source).await?,
        };
        let inputs = [
            self.source.as_deref().map(Path::new),
            self.options_file.as_deref(),
        ];
        self.destination
            .write_module(&module, inputs.into_iter().flatten())
    }

    async fn positional(&self, source: Source) -> Outcome<Module> {
        let mut generator = ClientGenerator::new(self.name()?);
        let list = load_tools(source, &self.options).await?;
        if let Some(only) = self.only(&[list.tools()])? {
            generator = generator.only(only);
        }
        let generate = |previous: &str| generator.clone().previous(previous).generate(&list);
        Ok(self.destination.regenerate(generate)?)
    }

    async fn builder(&self, source: Source) -> Outcome<Module> {
        let mut generator = match (&self.options_file, &self.name) {
            (Some(path), Some(name)) => Generator::read(path)?.name(name),
            (Some(path), None) => Generator::read(path)?,
            (None, _) => Generator::new(self.name()?),
        };
        let list = load_snapshot(source, &self.options).await?;
        let all = [
            list.tools(),
            list.prompts(),
            list.resources(),
            list.resource_templates(),
        ];
        if let Some(only) = self.only(&all)? {
            generator = generator.only(only);
        }
        Ok(match self.lang {
            Language::Rust => generator.rust(&list),
            Language::Ts => generator.typescript(&list),
            Language::Dts => generator.typescript_types(&list),
        }?)
    }

    fn name(&self) -> Outcome<&str> {
        let default = (self.lang != Language::Rust).then_some("Mcp");
        (self.name.as_deref().or(default)).ok_or_else(|| {
            Failure::usage("the client has no name; give --name, as in --name Github")
        })
    }

    /// The names after `--only`, each of which is in one of `lists`.
    fn only(&self, lists: &[&[serde_json::Value]]) -> Outcome<Option<Vec<&str>>> {
        let entries = lists.iter().copied().flatten();
        let names: Vec<_> = entries.filter_map(|entry| entry["name"].as_str()).collect();
        if names.is_empty() {
            terminal::warning("there are no tools, so the client has no methods");
        }
        let only = self.only.iter().map(|name| name.trim());
        let only: Vec<_> = only.filter(|name| !name.is_empty()).collect();
        match only.iter().find(|name| !names.contains(name)) {
            Some(missing) => Err(Failure::unknown("tool", missing, names)),
            None => Ok((!self.only.is_empty()).then_some(only)),
        }
    }
}
