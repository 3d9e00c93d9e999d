//! The Cargo package that contains the current directory, and its server's binary.

use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use cargo_metadata::{Message, MetadataCommand, Package};
use tokio::process::Command;

use crate::failure::{Failure, Outcome};
use crate::source::inheriting_command;

/// The options that choose a package and one of its binaries.
#[derive(clap::Args)]
#[command(next_help_heading = "Project")]
pub(crate) struct Selection {
    /// The package, in a workspace [default: the one that contains the current directory]
    #[arg(long, short, value_name = "NAME")]
    package: Option<String>,
    /// The binary, if the package has several
    #[arg(long, value_name = "NAME")]
    bin: Option<String>,
    /// The Cargo.toml to start from
    #[arg(long, value_name = "FILE")]
    manifest_path: Option<PathBuf>,
    /// Comma-separated features to enable
    #[arg(long, short = 'F', value_name = "LIST")]
    features: Option<String>,
}

pub(crate) struct Project {
    pub(crate) package: Package,
    pub(crate) target_directory: PathBuf,
    bin: Option<String>,
    features: Option<String>,
}

impl Selection {
    pub(crate) async fn find_project(&self) -> Outcome<Project> {
        let mut command = cargo_command(["metadata", "--no-deps", "--format-version", "1"]);
        if let Some(manifest) = &self.manifest_path {
            command.arg("--manifest-path").arg(manifest);
        }
        let output = run_cargo(command, "cargo cannot read the project").await?;
        let metadata = MetadataCommand::parse(output).map_err(Failure::usage)?;
        let packages = &metadata.packages;
        let names = || packages.iter().map(|package| package.name.as_str());
        let package = match &self.package {
            Some(name) => (packages
                .iter()
                .find(|package| package.name.as_str() == name))
            .ok_or_else(|| Failure::unknown("package", name, names()))?,
            None => {
                let start = self.manifest_path.clone().unwrap_or(".".into());
                let start = start.canonicalize().map_err(Failure::usage)?;
                let enclosing = packages.iter().filter(|package| {
                    get_directory(package)
                        .canonicalize()
                        .is_ok_and(|directory| start.starts_with(directory))
                });
                (enclosing.max_by_key(|package| get_directory(package).as_os_str().len()))
                    .or(packages.first().filter(|_| packages.len() == 1))
                    .ok_or_else(|| {
                        let names = Vec::from_iter(names()).join(", ");
                        Failure::usage(format!(
                            "this is a workspace; name one of its packages with -p: {names}"
                        ))
                    })?
            }
        };
        Ok(Project {
            package: package.clone(),
            target_directory: metadata.target_directory.clone().into(),
            bin: self.bin.clone(),
            features: self.features.clone(),
        })
    }
}

impl Project {
    pub(crate) fn name(&self) -> &str {
        self.package.name.as_str()
    }

    pub(crate) fn directory(&self) -> PathBuf {
        get_directory(&self.package)
    }

    /// The directories of the package and of its path dependencies.
    pub(crate) fn source_directories(&self) -> Vec<PathBuf> {
        let paths = self
            .package
            .dependencies
            .iter()
            .filter_map(|dependency| dependency.path.clone());
        paths.map(PathBuf::from).chain([self.directory()]).collect()
    }

    fn binary_names(&self) -> Vec<&str> {
        let binaries = self.package.targets.iter().filter(|target| target.is_bin());
        binaries.map(|target| target.name.as_str()).collect()
    }

    pub(crate) fn select_binary(&self) -> Outcome<&str> {
        let binaries = self.binary_names();
        let requested = self.bin.as_deref().or(self.package.default_run.as_deref());
        match (requested, &binaries[..]) {
            (Some(name), _) if binaries.contains(&name) => Ok(name),
            (Some(name), _) => Err(Failure::unknown("binary", name, binaries)),
            (None, [only]) => Ok(only),
            (None, []) => Err(Failure::usage(format!(
                "the package {} has no binary to serve",
                self.name()
            ))),
            (None, _) => Err(Failure::usage(format!(
                "the package {} has several binaries; name one with --bin: {}",
                self.name(),
                binaries.join(", ")
            ))),
        }
    }

    /// Whether `program` is a build of this package, at its current location or at one from which
    /// the project has since moved.
    pub(crate) fn is_own_binary(&self, program: &Path) -> bool {
        let profile_directory = program.parent().unwrap_or(program);
        let has_moved = program.is_absolute()
            && !program.exists()
            && ["release", "debug"]
                .iter()
                .any(|profile| profile_directory.ends_with(profile));
        let has_name = |name: &&str| program.ends_with(format!("{name}{EXE_SUFFIX}"));
        (has_moved || program.starts_with(&self.target_directory))
            && self.binary_names().iter().any(has_name)
    }

    /// The path that [`build`](Self::build) returns, unless Cargo is configured to cross-compile.
    pub(crate) fn expected_binary_path(&self, release: bool) -> Outcome<PathBuf> {
        let profile = if release { "release" } else { "debug" };
        Ok(self
            .target_directory
            .join(profile)
            .join(format!("{}{EXE_SUFFIX}", self.select_binary()?)))
    }

    /// Builds the binary and returns its path. The compiler's messages go to standard error.
    /// On Unix, the build runs in `process_group`, if there is one.
    #[cfg_attr(not(unix), allow(unused_variables))]
    pub(crate) async fn build(
        &self,
        release: bool,
        process_group: Option<u32>,
    ) -> Outcome<PathBuf> {
        let mut command = cargo_command(["build", "--message-format", "json-render-diagnostics"]);
        command
            .arg("--manifest-path")
            .arg(&self.package.manifest_path);
        command
            .args(["--bin", self.select_binary()?])
            .args(release.then_some("--release"));
        command.args(self.features.iter().flat_map(|list| ["--features", list]));
        #[cfg(unix)]
        if let Some(group) = process_group {
            command.process_group(group.cast_signed());
        }
        let output = run_cargo(command, "the build failed").await?;
        let executables =
            Message::parse_stream(output.as_bytes()).filter_map(|message| match message {
                Ok(Message::CompilerArtifact(artifact)) => artifact.executable,
                _ => None,
            });
        executables
            .last()
            .map(PathBuf::from)
            .ok_or_else(|| Failure::usage("cargo built no binary"))
    }
}

pub(crate) fn cargo_command<const N: usize>(arguments: [&str; N]) -> Command {
    let cargo = std::env::var_os("CARGO").unwrap_or("cargo".into());
    let mut command = Command::from(inheriting_command(cargo, &[]));
    command.args(arguments).kill_on_drop(true);
    command.stdin(Stdio::null()).stdout(Stdio::piped());
    command
}

/// Returns Cargo's standard output, or `failure_message` if it exits with an error.
pub(crate) async fn run_cargo(mut command: Command, failure_message: &str) -> Outcome<String> {
    let output = async { command.spawn()?.wait_with_output().await };
    let output = output
        .await
        .map_err(|error| Failure::usage(format!("cannot run cargo: {error}")))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        false => Err(Failure::usage(failure_message)),
    }
}

fn get_directory(package: &Package) -> PathBuf {
    let mut directory = PathBuf::from(&package.manifest_path);
    directory.pop();
    directory
}
