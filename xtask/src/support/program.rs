//! Compiles programs around generated code.
//!
//! It runs rustc on the libraries that cargo built for the workspace. A scratch package would
//! select other features, and so build every dependency again.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use crate::support::process::succeed;
use crate::support::workspace;

/// What a program may use. The generated code itself needs only the first.
const LIBRARIES: [&str; 3] = ["mcp_sdk", "futures_util", "tokio"];

pub(crate) struct Compiler {
    libraries: BTreeMap<String, PathBuf>,
    /// The `cargo-mcp` binary, which comes from the same build.
    pub(crate) cli: PathBuf,
}

impl Compiler {
    pub(crate) fn set_up() -> Result<Self> {
        let (cli, messages) = workspace::build("cargo-mcp")?;
        let mut libraries = BTreeMap::new();
        for message in &messages {
            let name = message["target"]["name"].as_str().unwrap_or_default();
            let mut files = message["filenames"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str);
            if let Some(file) = files
                .find(|file| file.ends_with(".rlib"))
                .filter(|_| LIBRARIES.contains(&name))
            {
                libraries.insert(name.to_owned(), PathBuf::from(file));
            }
        }
        Ok(Self { libraries, cli })
    }

    /// Builds `xtask/programs/{name}.rs` into `directory`, with warnings denied and each of `cfgs` set.
    /// The program finds `directory` in `env!("GENERATED")`.
    pub(crate) fn build(&self, name: &str, directory: &Path, cfgs: &[&str]) -> Result<PathBuf> {
        let binary = directory.join([&[name], cfgs].concat().join("-"));
        let mut rustc = Command::new(rustc());
        rustc
            .args([
                "--deny=warnings",
                "-Cdebuginfo=0",
                "-Cembed-bitcode=no",
                "-o",
            ])
            .arg(&binary)
            .arg(workspace::root().join(format!("xtask/programs/{name}.rs")))
            .args(cfgs.iter().map(|cfg| format!("--cfg={cfg}")))
            .args(self.get_rustc_options(directory)?)
            .env("GENERATED", directory);
        succeed(&mut rustc)?;
        Ok(binary)
    }

    /// Checks the library `file` as a first `cargo check` does, and returns the seconds of CPU time
    /// and the megabytes of memory that rustc took.
    pub(crate) fn measure_check(&self, file: &Path) -> Result<(f64, f64)> {
        let (report, cache) = (file.with_extension("txt"), file.with_extension("cache"));
        let mut time = Command::new("time");
        time.args(["--format=%U %S %M", "--output"])
            .arg(&report)
            .arg(rustc())
            .args(["--crate-type=lib", "--emit=metadata", "-o"])
            .args([&file.with_extension("rmeta"), file])
            .arg(format!("-Cincremental={}", cache.display()))
            .args(self.get_rustc_options(&file.with_file_name(""))?);
        succeed(&mut time).context("this needs GNU time")?;
        std::fs::remove_dir_all(cache)?;
        let report = workspace::read(&report)?;
        let figures = report.split_whitespace().map(str::parse);
        match figures.collect::<Result<Vec<f64>, _>>().as_deref() {
            Ok([user, system, kibibytes]) => Ok((user + system, kibibytes * 1024.0 / 1e6)),
            _ => bail!("`time` reports {report:?}"),
        }
    }

    /// The arguments that pass rustc the edition and the libraries, which are copied to `directory`.
    fn get_rustc_options(&self, directory: &Path) -> Result<Vec<String>> {
        let mut options = vec!["--edition=2024".to_owned()];
        for (name, file) in &self.libraries {
            options.push(format!(
                "-Ldependency={}",
                file.with_file_name("").display()
            ));
            // cargo's lock is not held here, so another build could replace the file before linking.
            let copy = directory.join(format!("lib{name}.rlib"));
            std::fs::copy(file, &copy)?;
            options.push(format!("--extern={name}={}", copy.display()));
        }
        Ok(options)
    }
}

fn rustc() -> OsString {
    std::env::var_os("RUSTC").unwrap_or("rustc".into())
}
