//! Node and Python with the pinned packages, installed once under `target/interop`.
//!
//! Node looks for packages beside a script, so the scripts run from a copy of `checks/interop/` there.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::support::process::succeed;
use crate::support::workspace;

/// The first release that strips types from TypeScript without a flag.
const MIN_NODE_VERSION: [u32; 2] = [22, 18];
const NODE_HINT: &str =
    "install Node 22.18 or later and put it on PATH, or name its binary in $NODE";

/// Node, with the packages of `checks/interop/package.json`.
pub(crate) struct Node {
    program: PathBuf,
    /// `$PATH` with this Node first, for npm and for the programs that a script starts.
    path: OsString,
    directory: PathBuf,
}

impl Node {
    /// Finds Node through `$NODE` or `$PATH`, and installs the packages if the lock file changed.
    pub(crate) fn set_up() -> Result<Self> {
        let program = find_node()?;
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let first = program.parent().map(Path::to_owned);
        let node = Self {
            path: std::env::join_paths(first.into_iter().chain(std::env::split_paths(&inherited)))?,
            directory: stage_scripts()?,
            program,
        };
        let modules = node.directory.join("node_modules");
        install_once(&node.directory.join("package-lock.json"), &modules, || {
            let mut npm = node.prepared(Command::new("npm"));
            succeed(npm.args(["ci", "--ignore-scripts", "--no-audit", "--no-fund"]))
        })?;
        Ok(node)
    }

    /// The command that runs `script`, a path within `checks/interop/`.
    pub(crate) fn script(&self, script: &str) -> Command {
        let mut command = self.prepared(Command::new(&self.program));
        command.arg(self.directory.join(script));
        command
    }

    /// The command that runs a package's program, such as `mcp-server-filesystem`.
    ///
    /// Its program and arguments are absolute paths, so they can be passed on to another process.
    pub(crate) fn tool(&self, name: &str) -> Command {
        self.script(&format!("node_modules/.bin/{name}"))
    }

    /// Writes `files` to the directory `name` among the scripts, and runs `tsc --strict` on them. The
    /// directory stays until Node or Python is next set up.
    pub(crate) fn type_check(&self, name: &str, files: &[(String, String)]) -> Result<()> {
        let directory = self.directory.join(name);
        fs::create_dir_all(&directory)?;
        let options = r#"{"noUnusedLocals": true, "noUncheckedIndexedAccess": true, "exactOptionalPropertyTypes": true}"#;
        let project = format!(
            r#"{{"extends": "../tsconfig.json", "include": ["*.ts"], "compilerOptions": {options}}}"#
        );
        fs::write(directory.join("tsconfig.json"), project)?;
        for (name, source) in files {
            fs::write(directory.join(name), source)?;
        }
        succeed(self.tool("tsc").args(["--strict", "--project", name]))
    }

    /// `command`, in the scripts' directory and with this Node first on its `$PATH`.
    pub(crate) fn prepared(&self, mut command: Command) -> Command {
        command.current_dir(&self.directory).env("PATH", &self.path);
        command
    }
}

fn find_node() -> Result<PathBuf> {
    let configured = std::env::var_os("NODE").filter(|name| !name.is_empty());
    let stdout = Command::new(configured.unwrap_or("node".into()))
        .args(["--print", "process.versions.node + ' ' + process.execPath"])
        .output()
        .with_context(|| format!("cannot run Node; {NODE_HINT}"))?;
    let stdout = String::from_utf8_lossy(&stdout.stdout);
    let (version, program) = stdout
        .trim()
        .split_once(' ')
        .with_context(|| format!("Node did not tell its version; {NODE_HINT}"))?;
    let numbers = version.split('.').map(|part| part.parse().unwrap_or(0));
    ensure!(
        numbers.ge(MIN_NODE_VERSION),
        "{program} is Node {version}; {NODE_HINT}"
    );
    Ok(program.into())
}

/// A virtual environment with the packages of one file in `checks/interop/requirements`.
pub(crate) struct Python {
    program: PathBuf,
    directory: PathBuf,
}

impl Python {
    /// Makes the environment for `requirements/{name}.txt` with `$PYTHON` or `python3`, if that
    /// file changed.
    pub(crate) fn set_up(name: &str) -> Result<Self> {
        let directory = stage_scripts()?;
        let requirements = directory.join(format!("requirements/{name}.txt"));
        let environment = get_interop_directory().join(format!("python-{name}"));
        let program = environment.join("bin/python");
        install_once(&requirements, &environment, || {
            let python = std::env::var_os("PYTHON").unwrap_or("python3".into());
            succeed(Command::new(python).args(["-m", "venv"]).arg(&environment))
                .context("install Python 3.11 or later with venv, or name it in $PYTHON")?;
            succeed(
                Command::new(&program)
                    .args(["-m", "pip", "install", "--quiet", "--no-compile", "-r"])
                    .arg(&requirements),
            )
        })?;
        Ok(Self { program, directory })
    }

    /// The command that runs `script`, a path within `checks/interop/`.
    pub(crate) fn script(&self, script: &str) -> Command {
        let mut command = Command::new(&self.program);
        command
            .arg(self.directory.join(script))
            .current_dir(&self.directory);
        command
    }

    /// The command that runs an installed module in the scripts' directory.
    pub(crate) fn module(&self, module: &str) -> Command {
        let mut command = Command::new(&self.program);
        command.args(["-m", module]).current_dir(&self.directory);
        command
    }

    /// The environment's interpreter.
    pub(crate) fn program(&self) -> &Path {
        &self.program
    }
}

/// An empty directory for the files of the check `name`. It stays after the run, to be looked at.
pub(crate) fn scratch(name: &str) -> Result<PathBuf> {
    let directory = get_interop_directory().join("scratch").join(name);
    remove_path(&directory)?;
    fs::create_dir_all(&directory)?;
    Ok(directory)
}

fn get_interop_directory() -> PathBuf {
    workspace::root().join("target/interop")
}

/// Runs `install`, which fills `directory`, unless it has succeeded with the same `pins` before.
fn install_once(pins: &Path, directory: &Path, install: impl FnOnce() -> Result<()>) -> Result<()> {
    let (expected, stamp) = (workspace::read(pins)?, directory.join(".installed"));
    if fs::read_to_string(&stamp).is_ok_and(|installed| installed == expected) {
        return Ok(());
    }
    eprintln!("installing {}", directory.display());
    remove_path(directory)?;
    install()?;
    Ok(fs::write(stamp, expected)?)
}

fn stage_scripts() -> Result<PathBuf> {
    let copy = get_interop_directory().join("scripts");
    sync_directory(&workspace::root().join("checks/interop"), &copy)?;
    Ok(copy)
}

/// Makes `copy` hold the files of `source`, leaving alone what is installed there.
fn sync_directory(source: &Path, copy: &Path) -> Result<()> {
    let names = |directory: &Path| -> Result<Vec<OsString>> {
        let paths = workspace::list(directory)?;
        let names = paths.iter().filter_map(|path| path.file_name());
        let scripts = names.filter(|name| *name != "node_modules" && *name != "__pycache__");
        Ok(scripts.map(OsString::from).collect())
    };
    fs::create_dir_all(copy)?;
    for name in names(copy)? {
        if !source.join(&name).exists() {
            remove_path(&copy.join(name))?;
        }
    }
    for name in names(source)? {
        let (from, to) = (source.join(&name), copy.join(&name));
        if from.is_dir() {
            sync_directory(&from, &to)?;
        } else if fs::read(&to).ok() != Some(fs::read(&from)?) {
            fs::copy(&from, &to).with_context(|| format!("cannot copy {}", from.display()))?;
        }
    }
    Ok(())
}

fn remove_path(path: &Path) -> Result<()> {
    let removed = match fs::symlink_metadata(path) {
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    };
    removed.with_context(|| format!("cannot remove {}", path.display()))
}
