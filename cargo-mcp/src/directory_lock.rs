//! An advisory lock on a directory, which the system releases when the process ends.
//!
//! `File::lock` needs Rust 1.89. A configuration file cannot carry the lock itself, because it is
//! replaced by a rename and may not exist yet.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

const RETRY_INTERVAL: Duration = Duration::from_millis(10);
const TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) struct DirectoryLock {
    _file: File,
}

impl DirectoryLock {
    pub(crate) async fn acquire(directory: &Path) -> io::Result<Self> {
        let deadline = tokio::time::Instant::now() + TIMEOUT;
        loop {
            match Self::try_acquire(directory) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                result => return result,
            }
            if tokio::time::Instant::now() > deadline {
                let message = format!(
                    "another process has held the lock on {} for {TIMEOUT:?}",
                    directory.display()
                );
                return Err(io::Error::new(ErrorKind::TimedOut, message));
            }
            tokio::time::sleep(RETRY_INTERVAL).await;
        }
    }

    /// Fails with [`ErrorKind::WouldBlock`] if another process holds the lock.
    #[cfg(unix)]
    pub(crate) fn try_acquire(directory: &Path) -> io::Result<Self> {
        let file = File::open(directory)?;
        rustix::fs::flock(&file, rustix::fs::FlockOperation::NonBlockingLockExclusive)?;
        Ok(Self { _file: file })
    }

    /// Fails with [`ErrorKind::WouldBlock`] if another process holds the lock.
    #[cfg(windows)]
    pub(crate) fn try_acquire(directory: &Path) -> io::Result<Self> {
        use std::os::windows::fs::OpenOptionsExt;

        const FILE_FLAG_DELETE_ON_CLOSE: u32 = 0x0400_0000;
        const ERROR_SHARING_VIOLATION: i32 = 32;
        let mut options = File::options();
        options
            .write(true)
            .create(true)
            .share_mode(0)
            .custom_flags(FILE_FLAG_DELETE_ON_CLOSE);
        match options.open(directory.join(".cargo-mcp.lock")) {
            Err(error) if error.raw_os_error() == Some(ERROR_SHARING_VIOLATION) => {
                Err(ErrorKind::WouldBlock.into())
            }
            result => result.map(|file| Self { _file: file }),
        }
    }
}
