//! The signals with which an operating system asks a process to terminate.

use std::io;
use std::sync::Arc;

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows;
use tokio::task::JoinSet;

use crate::runtime;
use crate::server::core::Core;

impl TerminationSignals {
    /// Drains the server at a signal, unless the returned task has been dropped.
    pub(super) fn drain(mut self, core: Arc<Core>) -> JoinSet<()> {
        let mut task = JoinSet::new();
        task.spawn(runtime::boxed(async move {
            if self.wait_for_signal().await.is_some() {
                core.live.lifecycle().begin_drain();
                core.live.lifecycle().drain(&core.cluster).await;
            }
        }));
        task
    }
}

/// SIGTERM and Ctrl-C.
#[cfg(unix)]
pub(super) struct TerminationSignals(Signal, Signal);

#[cfg(unix)]
impl TerminationSignals {
    pub(super) fn listen() -> io::Result<Self> {
        Ok(Self(
            signal(SignalKind::terminate())?,
            signal(SignalKind::interrupt())?,
        ))
    }

    pub(super) async fn wait_for_signal(&mut self) -> Option<()> {
        tokio::select! {
            wait_for_signal = self.0.recv() => wait_for_signal,
            wait_for_signal = self.1.recv() => wait_for_signal,
        }
    }
}

/// Ctrl-C; Ctrl-Break, which a supervisor can send to one process group; the closing of the
/// console; and a shutdown, which is how a container is stopped.
#[cfg(windows)]
pub(super) struct TerminationSignals(
    windows::CtrlC,
    windows::CtrlBreak,
    windows::CtrlClose,
    windows::CtrlShutdown,
);

#[cfg(windows)]
impl TerminationSignals {
    pub(super) fn listen() -> io::Result<Self> {
        Ok(Self(
            windows::ctrl_c()?,
            windows::ctrl_break()?,
            windows::ctrl_close()?,
            windows::ctrl_shutdown()?,
        ))
    }

    pub(super) async fn wait_for_signal(&mut self) -> Option<()> {
        tokio::select! {
            wait_for_signal = self.0.recv() => wait_for_signal,
            wait_for_signal = self.1.recv() => wait_for_signal,
            wait_for_signal = self.2.recv() => wait_for_signal,
            wait_for_signal = self.3.recv() => wait_for_signal,
        }
    }
}
