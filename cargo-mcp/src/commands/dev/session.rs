//! The resources of one `dev` process, which are released however that process ends.

use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tempfile::TempDir;

use crate::directory_lock::DirectoryLock;

/// Waits for the end of its standard input, which the system closes even after `SIGKILL`. Then it
/// terminates its process group, in which the builds run, and removes the directory `$1`.
#[cfg(unix)]
const WATCHDOG_SCRIPT: &str =
    r#"trap '' HUP INT TERM; read -r _; kill -TERM 0; rm -rf -- "$1"; sleep 1; kill -KILL 0"#;

pub(super) struct Session {
    /// Under Cargo's target directory, because the system's temporary directory may be `noexec`.
    directory: PathBuf,
    /// Marks `directory` as in use, once it exists.
    lock: Option<DirectoryLock>,
    /// `None` on a system without a POSIX shell.
    watchdog: Option<tokio::process::Child>,
}

/// A copy of a successful build. Cargo removes or rewrites its own, and Windows locks one that runs.
pub(super) struct BinaryCopy {
    pub(super) path: PathBuf,
    _directory: TempDir,
}

impl Session {
    pub(super) fn start(target_directory: &Path) -> Self {
        let started_at = SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_nanos();
        let directory = target_directory
            .join("mcp-dev")
            .join(format!("{}-{started_at}", std::process::id()));
        Self {
            watchdog: spawn_watchdog(&directory),
            directory,
            lock: None,
        }
    }

    /// The process group for builds.
    pub(super) fn process_group(&self) -> Option<u32> {
        self.watchdog.as_ref()?.id()
    }

    pub(super) async fn copy_binary(&mut self, binary: &Path) -> io::Result<BinaryCopy> {
        // `cargo clean` may have removed the directory.
        if self.lock.is_none() || !self.directory.exists() {
            self.create_directory().await?;
        }
        let directory = TempDir::new_in(&self.directory)?;
        let path = directory
            .path()
            .join(binary.file_name().unwrap_or_default());
        std::fs::copy(binary, &path)?;
        Ok(BinaryCopy {
            path,
            _directory: directory,
        })
    }

    /// Also removes the directories of sessions that ended without a watchdog.
    async fn create_directory(&mut self) -> io::Result<()> {
        let parent = self.directory.with_file_name("");
        std::fs::create_dir_all(&parent)?;
        let _parent_lock = DirectoryLock::acquire(&parent).await?;
        for sibling in parent.read_dir()?.flatten() {
            if DirectoryLock::try_acquire(&sibling.path()).is_ok() {
                let _ = std::fs::remove_dir_all(sibling.path());
            }
        }
        std::fs::create_dir(&self.directory)?;
        self.lock = Some(DirectoryLock::try_acquire(&self.directory)?);
        Ok(())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.lock = None;
        // This fails on Windows while a copy runs. The next session then removes it.
        let _ = std::fs::remove_dir_all(&self.directory);
    }
}

#[cfg(unix)]
fn spawn_watchdog(directory: &Path) -> Option<tokio::process::Child> {
    use std::process::Stdio;

    let mut command = tokio::process::Command::new("/bin/sh");
    command
        .args(["-c", WATCHDOG_SCRIPT, "cargo-mcp-watchdog"])
        .arg(directory);
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    command.process_group(0).spawn().ok()
}

#[cfg(not(unix))]
fn spawn_watchdog(_directory: &Path) -> Option<tokio::process::Child> {
    None
}
