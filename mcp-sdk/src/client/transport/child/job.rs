//! A child's descendants on Windows: a job object.
//!
//! The system ends a job's processes when its last handle closes, so also when this process dies
//! with no destructor run. `process-wrap` would start the child inside the job, but it replaces the
//! command's creation flags, and with them a desktop program's `CREATE_NO_WINDOW`.

use std::io;

use tokio::process::{Child, Command};
use win32job::{ExtendedLimitInfo, Job};

pub(super) struct Descendants(Option<Job>);

impl Descendants {
    pub(super) fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        // Created first, so that the child joins it before it can start another process.
        let job = Job::create_with_limit_info(ExtendedLimitInfo::new().limit_kill_on_job_close());
        let child = command.spawn()?;
        let job = job.and_then(|job| {
            if let Some(handle) = child.raw_handle() {
                job.assign_process(handle as isize)?;
            }
            Ok(job)
        });
        if let Err(error) = &job {
            tracing::warn!(%error, "the server's own child processes may outlive it");
        }
        Ok((child, Self(job.ok())))
    }

    /// Windows has no request to exit that a console program without a console of its own gets.
    pub(super) fn terminate(&self) {}

    pub(super) fn kill(&mut self) {
        self.0 = None;
    }

    pub(super) async fn reap(&mut self) {}

    /// Windows stops no process for that: children share the console.
    pub(super) async fn stopped_for_terminal(&self) {
        std::future::pending().await
    }
}
