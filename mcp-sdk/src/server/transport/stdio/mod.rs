//! Serving on the standard streams of the process.

mod redirect;
mod threads;

use std::io;

use tokio::task::JoinSet;

use crate::server::builder::Server;
use crate::telemetry::{Network, Observation};

impl Server {
    /// Serves the program that started this one, on standard input and output. Returns when the
    /// input ends and the calls that were running have been answered.
    ///
    /// Whatever else writes to standard output meanwhile, such as a `println!` in a tool or a child
    /// process, goes to standard error and leaves the protocol intact. Whatever else reads standard
    /// input finds it empty, and so cannot take a message. On Windows this does not hold for C code
    /// in the same process, whose runtime keeps the streams that it started with.
    pub async fn serve_stdio(self) -> io::Result<()> {
        let (stdin, stdout, _restore) = redirect::claim_standard_streams()?;
        let (reader, (writer, written)) = (
            threads::spawn_reader(stdin)?,
            threads::spawn_writer(stdout)?,
        );
        let stall_time = self.environment.limits.stall_time;
        let (mut server, _drain) = self.start_for_one_client()?;
        if Observation::is_enabled() {
            server = server.with_extension(Network::Pipe);
        }
        // This runs on a task, since the main thread is not a runtime worker, and each message
        // would otherwise switch threads twice.
        let mut connection = JoinSet::new();
        connection.spawn(server.serve_io(reader, writer));
        connection.join_next().await.unwrap_or(Ok(Ok(())))??;
        let _ = tokio::time::timeout(stall_time, written).await;
        Ok(())
    }
}
