//! Building, running and ending the processes of a check.

use std::io::Read;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use crate::support::workspace;

/// How long a command may run. A hang then fails its check instead of the whole CI job.
const RUN_TIMEOUT: Duration = Duration::from_secs(600);
/// How long a server may take to listen.
const START_TIMEOUT: Duration = Duration::from_secs(90);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Builds the workspace's binary `name` and returns its path.
pub(crate) fn binary(name: &str) -> Result<PathBuf> {
    Ok(workspace::build(name)?.0)
}

/// Runs `command` to its end, showing its output, and fails unless it exits with 0.
pub(crate) fn succeed(command: &mut Command) -> Result<()> {
    let status = ChildGuard::start(command)?.wait()?;
    ensure!(
        status.success(),
        "`{}` ended with {status}",
        format_command(command)
    );
    Ok(())
}

/// Runs `command` to its end, and returns its status and its standard output.
pub(crate) fn output(command: &mut Command) -> Result<(ExitStatus, String)> {
    let mut guard = ChildGuard::start(command.stdout(Stdio::piped()))?;
    let mut pipe = guard.child.stdout.take().context("no output to read")?;
    let reader = thread::spawn(move || {
        let mut bytes = Vec::new();
        pipe.read_to_end(&mut bytes).map(|_| bytes)
    });
    let status = guard.wait()?;
    let bytes = reader.join().ok().context("cannot read the output")??;
    Ok((status, String::from_utf8_lossy(&bytes).into_owned()))
}

/// A loopback port on which nothing listens now.
pub(crate) fn free_port() -> Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("no free port")?;
    Ok(listener.local_addr()?.port())
}

/// A server on loopback. Dropping it kills its process.
pub(crate) struct Service {
    _child: ChildGuard,
    port: u16,
}

impl Service {
    /// Starts `command` with a free port in `$PORT`, and waits until it listens there.
    pub(crate) fn start(command: &mut Command) -> Result<Self> {
        let port = free_port()?;
        Self::start_on(port, command.env("PORT", port.to_string()))
    }

    /// Starts `command`, which already knows its `port`, and waits until it listens there.
    pub(crate) fn start_on(port: u16, command: &mut Command) -> Result<Self> {
        let mut guard = ChildGuard::start(command)?;
        let deadline = Instant::now() + START_TIMEOUT;
        while TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_err() {
            if let Some(status) = guard.child.try_wait()? {
                bail!("`{}` ended with {status} before it listened", guard.name);
            }
            ensure!(
                Instant::now() < deadline,
                "`{}` did not listen on port {port} within {START_TIMEOUT:?}",
                guard.name
            );
            thread::sleep(POLL_INTERVAL);
        }
        Ok(Self {
            _child: guard,
            port,
        })
    }

    /// The URL of `path`, such as `/mcp`, on this server.
    pub(crate) fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }
}

/// A child process that does not outlive this value.
struct ChildGuard {
    child: Child,
    name: String,
}

impl ChildGuard {
    fn start(command: &mut Command) -> Result<Self> {
        let name = format_command(command);
        let child = command
            .stdin(Stdio::null())
            .spawn()
            .with_context(|| format!("cannot run `{name}`"))?;
        Ok(Self { child, name })
    }

    fn wait(mut self) -> Result<ExitStatus> {
        let deadline = Instant::now() + RUN_TIMEOUT;
        loop {
            if let Some(status) = self.child.try_wait()? {
                return Ok(status);
            }
            ensure!(
                Instant::now() < deadline,
                "`{}` was still running after {RUN_TIMEOUT:?}",
                self.name
            );
            thread::sleep(POLL_INTERVAL);
        }
    }
}

impl Drop for ChildGuard {
    fn drop(&mut self) {
        // These fail only if the process has ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn format_command(command: &Command) -> String {
    let tokens = std::iter::once(command.get_program()).chain(command.get_args());
    let tokens: Vec<_> = tokens.map(|token| token.to_string_lossy()).collect();
    tokens.join(" ")
}
