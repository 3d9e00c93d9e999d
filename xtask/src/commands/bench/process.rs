//! Processes pinned to a core, and what the kernel reports of their resource use.

use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::rows::Implementation;
use crate::support::workspace;

/// `/proc` counts CPU time in hundredths of a second, whatever the kernel's own tick.
const TICKS_PER_SECOND: f64 = 100.0;

/// Holds the implementations' binaries, temporary files and the latest results.
pub(super) fn get_output_directory() -> PathBuf {
    workspace::root().join("target/bench")
}

#[derive(Clone, Copy)]
pub(super) enum Core {
    /// Runs only the process whose cost is measured.
    Measured,
    Load,
}

impl Core {
    /// The last or the first of the cores that this process may use.
    fn number(self) -> Result<String> {
        let allowed = status("self", "Cpus_allowed_list")?;
        let mut cores = allowed.split([',', '-']);
        let (first, last) =
            (cores.next().zip(cores.next_back())).context("the benchmark needs two cores")?;
        Ok(match self {
            Self::Measured => last.to_owned(),
            Self::Load => first.to_owned(),
        })
    }

    pub(super) fn command(self, program: impl AsRef<OsStr>) -> Result<Command> {
        let mut command = Command::new("taskset");
        command.args(["-c", &self.number()?]).arg(program);
        Ok(command)
    }

    pub(super) fn pin_this_thread(self) -> Result<()> {
        let thread = fs::read_link("/proc/thread-self")?;
        let mut command = Command::new("taskset");
        command
            .args(["-cp", &self.number()?])
            .args(thread.file_name());
        output(&mut command).map(drop)
    }
}

/// Runs `command` to its end, and returns what it printed.
pub(super) fn output(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed");
    Ok(String::from_utf8(output.stdout)?)
}

/// A child that is ended when this is dropped.
pub(super) struct Process {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Process {
    pub(super) fn start(command: &mut Command) -> Result<Self> {
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = child.with_context(|| format!("cannot start {command:?}"))?;
        let (input, output) = (child.stdin.take().zip(child.stdout.take())).context("no pipes")?;
        Ok(Self {
            child,
            input,
            output: BufReader::new(output),
        })
    }

    pub(super) fn implementation(
        implementation: Implementation,
        core: Core,
        arguments: &[&str],
    ) -> Result<Self> {
        let binary = get_output_directory()
            .join("release")
            .join(implementation.package());
        Self::start(core.command(binary)?.args(arguments))
    }

    /// Starts an implementation's HTTP server, and waits until it listens.
    pub(super) fn server(
        implementation: Implementation,
        core: Core,
        arguments: &[&str],
    ) -> Result<(Self, SocketAddr)> {
        let mut server = Self::implementation(implementation, core, arguments)?;
        let address = server.read_line()?.trim().parse()?;
        Ok((server, address))
    }

    pub(super) fn write_line(&mut self, line: &str) -> Result<()> {
        Ok(self.input.write_all(format!("{line}\n").as_bytes())?)
    }

    pub(super) fn read_line(&mut self) -> Result<String> {
        let mut line = String::new();
        ensure!(
            self.output.read_line(&mut line)? > 0,
            "the process has ended"
        );
        Ok(line)
    }

    /// User and system time, of all its threads.
    pub(super) fn cpu_seconds(&self) -> Result<f64> {
        cpu_seconds(&self.child.id().to_string(), 14)
    }

    pub(super) fn resident_kib(&self) -> Result<f64> {
        let resident = status(&self.child.id().to_string(), "VmRSS")?;
        Ok(resident.trim_end_matches(" kB").parse()?)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// User and system time, of all the descendants of this process that have ended.
pub(super) fn children_cpu_seconds() -> Result<f64> {
    cpu_seconds("self", 16)
}

/// The sum of a field of `/proc/PID/stat` and the next, numbered as in proc(5).
fn cpu_seconds(process: &str, field: usize) -> Result<f64> {
    let stat = workspace::read(&Path::new("/proc").join(process).join("stat"))?;
    let (_, from_third) = stat
        .rsplit_once(") ")
        .context("an unknown form of /proc/PID/stat")?;
    let ticks = from_third
        .split(' ')
        .skip(field - 3)
        .take(2)
        .map(str::parse::<f64>);
    Ok(ticks.sum::<Result<f64, _>>()? / TICKS_PER_SECOND)
}

fn status(process: &str, key: &str) -> Result<String> {
    let status = workspace::read(&Path::new("/proc").join(process).join("status"))?;
    let value = status
        .lines()
        .find_map(|line| line.strip_prefix(key)?.strip_prefix(':'));
    Ok(value
        .with_context(|| format!("/proc/{process}/status has no {key}"))?
        .trim()
        .to_owned())
}
