//! A server that runs as a child process.

#[cfg(unix)]
mod group;
#[cfg(windows)]
mod job;
mod launch;
mod stderr;

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::process::{Child, ChildStdout, Command};
use tokio::time::{sleep, timeout};

#[cfg(unix)]
use self::group::Descendants;
#[cfg(windows)]
use self::job::Descendants;
use self::stderr::StderrTail;
use super::interface::{Connector, ServerLocation, Transport, TransportContext};
use super::mux::ReaderGuard;
use super::{lines, write_queue};
use crate::client::error::{ClientError, FailureKind};

/// How long a server gets to exit after its input closes, and again after `SIGTERM`.
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);

/// Kills the child and its descendants when it is dropped, as it is when the runtime shuts down.
struct Process {
    child: Child,
    /// A launcher such as `npx` or a shell leaves the real server as a grandchild.
    descendants: Descendants,
}

impl Process {
    fn kill(&mut self) {
        self.descendants.kill();
        let _ = self.child.start_kill();
    }

    async fn stop(&mut self) {
        if timeout(EXIT_TIMEOUT, self.child.wait()).await.is_err() {
            self.descendants.terminate();
            let _ = timeout(EXIT_TIMEOUT, self.child.wait()).await;
        }
        self.kill();
        let _ = self.child.wait().await;
        self.descendants.reap().await;
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Starts `command` for each connection.
pub(crate) fn connector(context: Arc<TransportContext>, command: Command) -> Box<dyn Connector> {
    #[cfg(windows)]
    let command = launch::through_path_extensions(command);
    context.server.lock().network = crate::telemetry::Network::Pipe;
    let command = Mutex::new(command);
    Box::new(ChildConnector { context, command })
}

struct ChildConnector {
    context: Arc<TransportContext>,
    command: Mutex<Command>,
}

impl Connector for ChildConnector {
    fn location(&self) -> ServerLocation {
        ServerLocation::Child
    }

    fn connect(&self) -> Result<Arc<dyn Transport>, ClientError> {
        spawn(self.context.clone(), &mut self.command.lock())
    }
}

fn spawn(
    context: Arc<TransportContext>,
    command: &mut Command,
) -> Result<Arc<dyn Transport>, ClientError> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let program = format!("{:?}", command.as_std().get_program());
    let cannot = |cause: &str| {
        ClientError::transport(
            FailureKind::Permanent,
            format!("cannot start {program}: {cause}"),
        )
    };
    let (child, descendants) = Descendants::spawn(command)
        .map_err(|error| cannot(&launch::explain(command.as_std(), &error)).with_source(error))?;
    let mut process = Process { child, descendants };
    let child = &mut process.child;
    let (Some(stdin), Some(stdout)) = (child.stdin.take(), child.stdout.take()) else {
        return Err(cannot("it has no standard streams"));
    };
    let stderr = child.stderr.take().map(StderrTail::read);
    let (transport, guard) = write_queue::open(context, |queue| lines::write(queue, stdin));
    tokio::spawn(supervise(process, stdout, stderr, guard, program));
    Ok(transport)
}

async fn supervise(
    mut process: Process,
    mut stdout: ChildStdout,
    stderr: Option<StderrTail>,
    guard: ReaderGuard,
    program: String,
) {
    let mux = &guard.0;
    let wants_terminal = tokio::select! {
        () = lines::read(mux, &mut stdout) => false,
        // A descendant can keep the pipe open after the server has exited.
        () = async { drop(process.child.wait().await); sleep(EXIT_TIMEOUT).await } => false,
        () = process.descendants.stopped_for_terminal() => true,
    };
    if !mux.closed.is_cancelled() {
        let (kind, how) = if wants_terminal {
            process.kill();
            let how = "stopped to use the terminal, as for a password, and cannot have value; give value \
                       what value needs another way, such as a key in an agent for ssh";
            (FailureKind::Permanent, how.to_owned())
        } else if let Ok(Ok(status)) = timeout(EXIT_TIMEOUT, process.child.wait()).await {
            (FailureKind::Interrupted, format!("ended ({status})"))
        } else {
            (
                FailureKind::Interrupted,
                "closed its standard output".to_owned(),
            )
        };
        let mut message = format!("the server process {program} {how}");
        if let Some(stderr) = stderr
            && let Some(end) = stderr.end(EXIT_TIMEOUT).await
        {
            message += &format!("; its standard error ends with {end:?}");
        }
        mux.close(&ClientError::transport(kind, message));
    }
    // Its output stays open, so that a final write does not raise `SIGPIPE`.
    process.stop().await;
}
