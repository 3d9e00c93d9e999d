//! `cargo mcp dev`

mod dep_info;
mod session;
mod watch;

use std::convert::Infallible;
use std::sync::Arc;

use mcp_host::proxy::ProxyHandle;
use mcp_host::{Proxy, Source};
use mcp_sdk::CallError;
use tokio::sync::watch::Sender;

use self::session::{BinaryCopy, Session};
use self::watch::{SourceWatcher, read_stamp};
use crate::failure::{Failure, Outcome};
use crate::project::{Project, Selection};
use crate::serve::Serving;
use crate::source::inheriting_command;
use crate::{connect, terminal};

/// Hosts time out the handshake after as little as ten seconds, and a first build can take minutes.
const STARTUP_WAIT: std::time::Duration = std::time::Duration::from_secs(5);

const EXAMPLES: &str = "\
Examples:
  cargo mcp dev --listen 8080
  cargo mcp dev --manifest-path /src/notes/Cargo.toml     as a host's command, on stdio";

/// Serve this project's stdio server, and rebuild it on each change while its clients stay connected
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Dev {
    /// Build with optimisations
    #[arg(long)]
    release: bool,
    /// Arguments for the server
    #[arg(last = true, value_name = "ARGUMENT")]
    arguments: Vec<String>,
    #[command(flatten)]
    serving: Serving,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Clone)]
enum Build {
    /// The first build is running.
    Pending,
    /// No build has succeeded yet.
    Failed,
    Succeeded(Arc<BinaryCopy>),
}

impl Dev {
    pub(super) async fn run(self) -> Outcome {
        let project = self.selection.find_project().await?;
        project.select_binary()?;
        let (builds, arguments) = (Sender::new(Build::Pending), self.arguments);
        let latest = builds.subscribe();
        let source = Source::new(move |builder| {
            let (mut latest, arguments) = (latest.clone(), arguments.clone());
            async move {
                let build = latest
                    .wait_for(|build| !matches!(build, Build::Pending))
                    .await;
                let Ok(Build::Succeeded(binary)) = build.map(|build| build.clone()) else {
                    let message = "the build failed; the compiler's errors are on the standard error of `cargo mcp dev`";
                    return Err(CallError::Invalid(message.to_owned()));
                };
                connect::spawn(builder, inheriting_command(&binary.path, &arguments)).await
            }
        });
        let proxy = Proxy::new(project.name(), source)
            .share_session()
            .declare_all_lists()
            .startup_wait(STARTUP_WAIT);
        tokio::select! {
            never = rebuild_on_change(&project, self.release, &builds, proxy.handle()) => match never {},
            outcome = self.serving.serve(proxy) => outcome,
        }
    }
}

async fn rebuild_on_change(
    project: &Project,
    release: bool,
    builds: &Sender<Build>,
    proxy: ProxyHandle,
) -> Infallible {
    let mut session = Session::start(&project.target_directory);
    let (mut watcher, mut served_stamp) = (SourceWatcher::new(project.source_directories()), None);
    // Keeps the previous binary on disk: callers stay with it if the new one fails to start.
    let mut previous;
    loop {
        let build = async {
            let binary = project.build(release, session.process_group()).await?;
            watcher.add_build_inputs(&binary);
            // A change that leaves the binary as it is, such as one to a test, causes no restart.
            let stamp = read_stamp(&binary);
            if stamp == served_stamp {
                return Ok(None);
            }
            let copy = (session.copy_binary(&binary).await).map_err(|error| {
                Failure::usage(format!("cannot copy {}: {error}", binary.display()))
            })?;
            served_stamp = stamp;
            Ok(Some(copy))
        };
        match build.await {
            Ok(None) => terminal::note("the server is unchanged"),
            Ok(Some(binary)) => {
                previous = builds.send_replace(Build::Succeeded(Arc::new(binary)));
                if !matches!(previous, Build::Pending) {
                    proxy.reconnect();
                }
                terminal::note("serving the new build");
            }
            Err(Failure::Usage(reason)) if served_stamp.is_some() => terminal::error(&format!(
                "{reason}; still serving the last successful build"
            )),
            Err(failure) => {
                builds.send_replace(Build::Failed);
                if let Failure::Usage(reason) = failure {
                    terminal::error(&format!("{reason}; waiting for a change"));
                }
            }
        }
        watcher.wait_for_change().await;
    }
}
