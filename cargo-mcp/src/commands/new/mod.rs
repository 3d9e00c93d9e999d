//! `cargo mcp new`

mod source;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use self::source::SdkSource;
use crate::failure::{Failure, Outcome};
use crate::{project, terminal};

/// Create a project with a tool, a test and a README
#[derive(clap::Args)]
#[command(after_help = "\
With neither --git nor --path, the project depends on the source that this program was installed from.

Examples:
  cargo mcp new notes
  cargo mcp new notes --path ../mcp-sdk")]
pub(crate) struct New {
    /// The directory to create, whose name is the package's
    name: PathBuf,
    /// Depend on the SDK in this git repository
    #[arg(long, value_name = "URL", conflicts_with = "path")]
    git: Option<String>,
    /// Depend on the SDK in this checkout
    #[arg(long, value_name = "DIR")]
    path: Option<PathBuf>,
}

impl New {
    pub(super) async fn run(self) -> Outcome {
        let source = match (self.git, self.path) {
            (Some(url), _) => SdkSource::git(url)?,
            (_, Some(directory)) => SdkSource::checkout(&directory)?,
            _ => SdkSource::installed()?,
        };
        let source = source.to_dependency_keys()?;
        // Cargo checks the name, refuses a directory that exists, and joins an enclosing workspace.
        let mut new =
            project::cargo_command(["new", "--quiet", "--bin", "--edition", "2024", "--"]);
        new.arg(&self.name);
        project::run_cargo(new, "the project was not created").await?;
        let directory = self.name.display();
        write_template(&self.name, &source)
            .map_err(|error| Failure::usage(format!("cannot write in {directory}: {error}")))?;
        terminal::note(&format!(
            "created {directory}; run `cargo test` there, and see its README.md"
        ));
        Ok(())
    }
}

fn write_template(directory: &Path, source: &str) -> io::Result<()> {
    let manifest = fs::read_to_string(directory.join("Cargo.toml"))?;
    let (package, rest) = manifest
        .split_once("\n[dependencies]\n")
        .unwrap_or((&manifest, ""));
    let mut added = include_str!("../../../templates/manifest.in").replace("{source}", source);
    // A workspace may have given the package its description.
    if package.contains("\ndescription") {
        added = added.split_once('\n').unwrap_or_default().1.to_owned();
    }
    fs::write(
        directory.join("Cargo.toml"),
        format!("{package}{added}{rest}"),
    )?;
    fs::write(
        directory.join("src/main.rs"),
        include_str!("../../../templates/main.rs"),
    )?;
    let name = directory.file_name().unwrap_or_default().to_string_lossy();
    fs::write(
        directory.join("README.md"),
        include_str!("../../../templates/README.md").replace("{name}", &name),
    )?;
    let mut ignored = fs::File::options()
        .create(true)
        .append(true)
        .open(directory.join(".gitignore"))?;
    ignored.write_all(b"/dist\n")
}
