//! A child's descendants on Unix: a process group of its own.
//!
//! The terminal's Ctrl-C does not reach that group, and a program that dies of it runs no
//! destructor. `process-wrap` offers Linux's parent-death signal for that, which macOS lacks, which
//! misses grandchildren, and which also comes when the spawning thread ends. So a watchdog in the
//! group waits on a pipe from this process, which closes however the process ends.

use std::io;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, ChildStdin, Command};

/// Ends its own group as `Process::stop` would, once its input has closed.
const WATCHDOG: &str =
    "trap '' HUP INT TERM TSTP TTIN TTOU; read -r _; sleep 1; kill -TERM 0; sleep 1; kill -KILL 0";

pub(super) struct Descendants {
    /// The child's id too. `None` once it is killed, since the number may then be used again.
    group: Option<Pid>,
    watchdog: Option<(Child, Option<ChildStdin>)>,
}

impl Descendants {
    pub(super) fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        let child = command.process_group(0).spawn()?;
        let group = (child.id()).and_then(|id| Pid::from_raw(id.cast_signed()));
        // Without a shell there is no watchdog. The child still sees its input close.
        let watchdog = group.and_then(|group| {
            let failed = |error: &io::Error| tracing::debug!(%error, "the child has no watchdog");
            let mut watchdog = watchdog(group).inspect_err(failed).ok()?;
            let pipe = watchdog.stdin.take();
            Some((watchdog, pipe))
        });
        Ok((child, Self { group, watchdog }))
    }

    pub(super) fn terminate(&self) {
        if let Some(group) = self.group {
            // An error means that the group has already gone.
            let _ = kill_process_group(group, Signal::TERM);
        }
    }

    pub(super) fn kill(&mut self) {
        if let Some(group) = self.group.take() {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }

    /// Leaves no zombie, after [`Self::kill`].
    pub(super) async fn reap(&mut self) {
        if let Some((mut watchdog, _pipe)) = self.watchdog.take() {
            let _ = watchdog.kill().await;
        }
    }

    /// Returns once the group is stopped for terminal access, which only the foreground group has.
    /// It polls, because a library must not install a `SIGCHLD` handler.
    pub(super) async fn stopped_for_terminal(&self) {
        #[cfg(any(target_os = "linux", target_os = "macos", target_os = "freebsd"))]
        while let Some(child) = self.group {
            use rustix::process::{WaitId, WaitIdOptions, waitid};

            tokio::time::sleep(std::time::Duration::from_millis(500)).await;
            let options = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
            let status = waitid(WaitId::Pid(child), options).ok().flatten();
            let signal = status.and_then(|status| status.stopping_signal());
            // A debugger's `SIGSTOP` is no failure.
            if [Signal::TTIN, Signal::TTOU]
                .iter()
                .any(|expected| signal == Some(expected.as_raw()))
            {
                return;
            }
        }
        std::future::pending().await
    }
}

fn watchdog(group: Pid) -> io::Result<Child> {
    Command::new("/bin/sh")
        .args(["-c", WATCHDOG, "mcp-sdk-watchdog"])
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .current_dir("/")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(group.as_raw_nonzero().get())
        .spawn()
}
