//! The project's maintenance commands. `cargo xtask` lists them.

mod commands;
mod support;

use std::process::ExitCode;

/// A command's name, its line of help, and its function, which gets the arguments after the name.
type Command = (
    &'static str,
    &'static str,
    fn(&[String]) -> anyhow::Result<()>,
);

#[rustfmt::skip]
const COMMANDS: &[Command] = &[
    ("import", "Merge the official schemas into schema/mcp.schema.json [--check]", commands::import::run),
    ("codegen", "Generate mcp-types from schema/mcp.schema.json [--check]", commands::codegen::run),
    ("spec", "Check the types and the SDK's messages against the official schemas in $MCP_SPEC_DIR", commands::spec::run),
    ("conformance", "Run the official conformance suite [server|client]", commands::conformance::run),
    ("interop", "Run the SDK against the official implementations [NAME..]", commands::interop::run),
    ("tool-lists", "Generate, compile and call a client for each list in $MCP_TOOL_LISTS [--timing | --check-cost]", commands::tool_lists::run),
    ("examples", "Run each example, and lint its tools", commands::examples::run),
    ("install", "Install from a git URL and from packages, and follow the README and the tutorial", commands::install::run),
    ("layers", "Check that imports point one way [CRATE_DIRECTORY..]", commands::layers::run),
    ("api", "Write the snapshots of the public API in checks/api/ [--check]", commands::api::run),
    ("released", "Compile the released examples against these libraries, and run its replica beside today's", commands::released::run),
    ("platforms", "Type-check the libraries and cargo-mcp for Windows and macOS [--all]", commands::platforms::run),
    ("bench", "Measure the SDK beside bare axum and rmcp [ROW..] [--rounds N] [--publish]", commands::bench::run),
];

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let name = arguments.first().map_or("help", String::as_str);
    match COMMANDS.iter().find(|command| command.0 == name) {
        Some((_, _, run)) => match run(&arguments[1..]) {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => {
                eprintln!("error: {error:#}");
                ExitCode::FAILURE
            }
        },
        None if matches!(name, "help" | "--help" | "-h") => {
            print!("{}", format_usage());
            ExitCode::SUCCESS
        }
        None => {
            eprint!("error: unknown command `{name}`\n\n{}", format_usage());
            ExitCode::from(2)
        }
    }
}

fn format_usage() -> String {
    let lines = COMMANDS
        .iter()
        .map(|(name, help, _)| format!("  {name:<12} {help}\n"));
    format!(
        "Usage: cargo xtask COMMAND\n\n{}",
        lines.collect::<String>()
    )
}
