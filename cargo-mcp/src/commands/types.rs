//! `cargo mcp types`

use std::path::PathBuf;

use mcp_codegen::{TypeGenerator, input};

use crate::failure::Outcome;
use crate::input_file::{in_file, read};
use crate::output_file::Destination;

const EXAMPLES: &str = "\
Examples:
  cargo mcp types config.schema.json
  cargo mcp types schema.json --name Manifest --out src/manifest.rs";

/// Write Rust types for any JSON schema
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Types {
    /// A JSON schema, or - for standard input
    schema: PathBuf,
    /// The name of the schema's own type [default: its title, or Root]
    #[arg(long)]
    name: Option<String>,
    /// Derive JsonSchema too, which the argument of a tool or a method needs
    #[arg(long)]
    json_schema: bool,
    #[command(flatten)]
    destination: Destination,
}

impl Types {
    pub(super) fn run(self) -> Outcome {
        let schema =
            input::json(&read(&self.schema)?).map_err(|error| in_file(&self.schema, error))?;
        let name = self
            .name
            .as_deref()
            .or(schema["title"].as_str())
            .unwrap_or("Root");
        let mut generator = TypeGenerator::new(name);
        if self.schema.is_file() {
            generator = generator.path(&self.schema);
        }
        if self.json_schema {
            generator = generator.json_schema();
        }
        let module = (self.destination)
            .regenerate(|previous| generator.clone().previous(previous).generate(&schema))
            .map_err(|error| in_file(&self.schema, error))?;
        self.destination
            .write_module(&module, [self.schema.as_path()])
    }
}
