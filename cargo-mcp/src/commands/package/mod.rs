//! `cargo mcp package`

mod bundle;
mod manifest;
mod registry;

use std::path::{Path, PathBuf};

use self::manifest::Manifest;
use crate::connect::{Purpose, connect};
use crate::directory_lock::DirectoryLock;
use crate::failure::{Failure, Outcome};
use crate::file_writer::{Access, write_failure, write_file};
use crate::project::Selection;
use crate::source::{Options, Server};
use crate::terminal;
use crate::tool_list::empty_if_unsupported;

/// Write an MCPB bundle and the registry's server.json. Nothing is published
#[derive(clap::Args)]
#[command(after_help = "\
It runs the server once, to list what it offers. [package.metadata.mcp] in Cargo.toml has the settings.

Examples:
  cargo mcp package
  cargo mcp package --binary target/x86_64-unknown-linux-musl/release/notes --out-dir release")]
pub(crate) struct Package {
    /// Write to this directory [default: dist, beside Cargo.toml]
    #[arg(long, value_name = "DIR")]
    out_dir: Option<PathBuf>,
    /// Pack this binary, and build nothing. It must run on this machine
    #[arg(long, value_name = "FILE", conflicts_with = "debug")]
    binary: Option<PathBuf>,
    /// Build with the dev profile instead of the release profile
    #[arg(long)]
    debug: bool,
    #[command(flatten)]
    selection: Selection,
}

impl Package {
    pub(super) async fn run(self) -> Outcome {
        let project = self.selection.find_project().await?;
        // Validate the settings before the build.
        let manifest = Manifest::from_package(&project.package)?;
        let bundle_name = format!(
            "{}-{}-{}-{}.mcpb",
            manifest.name,
            manifest.version,
            std::env::consts::OS,
            std::env::consts::ARCH
        );
        let entry = registry::RegistryEntry::new(&manifest, &bundle_name)?;
        let output_directory = self
            .out_dir
            .unwrap_or_else(|| project.directory().join("dist"));
        let entry_path = output_directory.join("server.json");
        registry::read_existing(&entry_path)?;
        let binary = match self.binary {
            Some(binary) => std::path::absolute(binary).map_err(Failure::usage)?,
            None => project.build(!self.debug, None).await?,
        };
        let program = std::fs::read(&binary).map_err(|error| {
            Failure::usage(format!("cannot read {}: {error}", binary.display()))
        })?;

        let server = Server::from_command(&binary, &manifest.settings.args);
        let client = connect(server, &Options::default(), Purpose::List).await?;
        let capabilities = client.connection().capabilities();
        let catalog = bundle::ServerCatalog {
            title: client
                .connection()
                .server_info()
                .and_then(|info| info.title),
            tools: match capabilities.tools {
                Some(_) => empty_if_unsupported(client.tools().list().await)?,
                None => Vec::new(),
            },
            has_prompts: capabilities.prompts.is_some()
                && !empty_if_unsupported(client.prompts().list().await)?.is_empty(),
        };

        let bundle = bundle::pack(&manifest, &catalog, &program)
            .map_err(|error| Failure::usage(format!("cannot pack the bundle: {error}")))?;
        write_output(&output_directory.join(bundle_name), &bundle)?;
        let _lock = (DirectoryLock::acquire(&output_directory).await)
            .map_err(|error| write_failure(&entry_path, error))?;
        let entry = entry.merge_into(registry::read_existing(&entry_path)?, &manifest, &bundle);
        write_output(&entry_path, format!("{entry:#}\n").as_bytes())
    }
}

fn write_output(path: &Path, contents: &[u8]) -> Outcome {
    write_file(path, contents, Access::Unchanged).map_err(|error| write_failure(path, error))?;
    terminal::note(&format!("wrote {}", path.display()));
    Ok(())
}
