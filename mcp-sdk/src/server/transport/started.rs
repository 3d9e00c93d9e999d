//! A started server, for transports that the user provides.

use std::pin::pin;
use std::sync::Arc;
use std::{fmt, io};

use futures_util::{Sink, SinkExt, Stream, StreamExt};
use http::Extensions;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::connection::{Connection, ReceivedMessage};
use super::lines;
#[cfg(feature = "http-server")]
use super::termination::TerminationSignals;
use crate::server::builder::Server;
use crate::server::core::Core;
use crate::server::state::lifecycle::Phase;
use mcp_auth::Principal;
use mcp_protocol::envelope;

/// A server that has started, and serves any number of connections that you provide: Unix sockets,
/// named pipes, WebSockets or channels. Get one from [`Server::start`].
///
/// Each connection is one client with its own session. All share the server's state, limits, tasks
/// and change notifications. A clone is the same server.
///
/// ```no_run
/// # #[cfg(unix)]
/// # async fn run(server: mcp_sdk::Server) -> std::io::Result<()> {
/// let server = server.start()?;
/// let listener = tokio::net::UnixListener::bind("/run/calc.sock")?;
/// loop {
///     let (reader, writer) = listener.accept().await?.0.into_split();
///     tokio::spawn(server.clone().serve_io(reader, writer));
/// }
/// # }
/// ```
#[derive(Clone)]
#[must_use = "a started server serves only the connections that it is given"]
pub struct StartedServer {
    core: Arc<Core>,
    principal: Option<Principal>,
    extensions: Extensions,
}

impl Server {
    /// Starts the server with no transport, to give it connections yourself.
    ///
    /// Fails on an invalid configuration: a function takes a `State` that the server lacks, a
    /// shared store has no key ring, or methods, extensions or mounts conflict.
    pub fn start(self) -> io::Result<StartedServer> {
        let (core, collected) = Core::prepare(self)?;
        core.run_background(collected)?;
        Ok(StartedServer::from_core(core))
    }

    /// Serves one client over any pair of byte streams, such as the halves of a Unix socket, in the
    /// framing of stdio. To serve many, see [`start`](Self::start).
    ///
    /// Returns when `reader` ends and the calls that were running have been answered, or at shutdown.
    pub async fn serve_io(
        self,
        reader: impl AsyncRead + Unpin,
        writer: impl AsyncWrite + Unpin,
    ) -> io::Result<()> {
        let (server, _drain) = self.start_for_one_client()?;
        server.serve_io(reader, writer).await
    }

    /// Returns the server, and the task that drains it at a signal, which ends on drop.
    pub(super) fn start_for_one_client(
        mut self,
    ) -> io::Result<(StartedServer, Option<JoinSet<()>>)> {
        // Fair shares do not apply to a single client.
        self.environment.limits.caller_share = 100;
        #[cfg(feature = "http-server")]
        let signal = (self
            .http
            .shutdown_on_signal
            .then(TerminationSignals::listen))
        .transpose()?;
        let server = self.start()?;
        #[cfg(feature = "http-server")]
        let drain = signal.map(|signal| signal.drain(Arc::clone(&server.core)));
        #[cfg(not(feature = "http-server"))]
        let drain = None;
        Ok((server, drain))
    }
}

impl StartedServer {
    pub(super) fn from_core(core: Arc<Core>) -> Self {
        Self {
            principal: core.local_principal.clone(),
            extensions: Extensions::new(),
            core,
        }
    }

    /// Sets the principal of the connection that this value serves, instead of
    /// [`Server::local_principal`].
    pub fn with_principal(mut self, principal: Principal) -> Self {
        self.principal = Some(principal);
        self
    }

    /// Adds `value`, such as the peer's address, to the
    /// [`Context::extensions`](crate::Context::extensions) of that connection's requests.
    pub fn with_extension<T: Clone + Send + Sync + 'static>(mut self, value: T) -> Self {
        self.extensions.insert(value);
        self
    }

    /// Serves one client over a pair of byte streams, with one message on each line.
    ///
    /// Returns when `reader` ends and the calls that were running have been answered, or at shutdown.
    pub async fn serve_io(
        self,
        reader: impl AsyncRead + Unpin,
        writer: impl AsyncWrite + Unpin,
    ) -> io::Result<()> {
        let core = Arc::clone(&self.core);
        core.live.lifecycle().check_deployment().await?;
        let (connection, queue) = Connection::new(self.core, self.principal, self.extensions);
        let messages = lines::read(
            reader,
            core.limits().message_bytes,
            connection.new_reservation(),
        );
        ignore_hang_up(tokio::try_join!(
            connection.read(messages),
            lines::write(&core, queue, writer)
        ))
    }

    /// Serves one client over any channel of messages, such as a WebSocket. Each string is the JSON
    /// text of one message.
    ///
    /// Returns as [`serve_io`](Self::serve_io) does. An error of `outgoing` counts as the client
    /// hanging up.
    pub async fn serve_channel(
        self,
        incoming: impl Stream<Item = String>,
        outgoing: impl Sink<String>,
    ) -> io::Result<()> {
        self.core.live.lifecycle().check_deployment().await?;
        let (limit, stall_time) = (
            self.core.limits().message_bytes,
            self.core.limits().stall_time,
        );
        let (connection, mut queue) = Connection::new(self.core, self.principal, self.extensions);
        let messages = incoming.map(|text| {
            Ok(match text.len() > limit {
                true => ReceivedMessage::TooLong(envelope::find_leading_id(text.as_bytes())),
                false => ReceivedMessage::Complete(text.into_bytes()),
            })
        });
        let write = async move {
            let mut outgoing = pin!(outgoing);
            while let Some(lines) = queue.recv().await {
                for message in String::from_utf8_lossy(&lines).split_terminator('\n') {
                    let sent = timeout(stall_time, outgoing.send(message.to_owned())).await;
                    sent.map_err(|_| lines::build_stall_error())?
                        .map_err(|_| io::ErrorKind::BrokenPipe)?;
                }
            }
            // A WebSocket sends its close frame here. All messages are sent, so a failure loses
            // nothing.
            let _ = timeout(stall_time, outgoing.close()).await;
            Ok(())
        };
        ignore_hang_up(tokio::try_join!(connection.read(messages), write))
    }

    /// Resolves when a [shutdown](crate::server::ServerHandle::shutdown) closes the connections,
    /// which is when to stop accepting more.
    pub async fn closing(&self) {
        self.core
            .live
            .lifecycle()
            .wait_for_phase(Phase::Closing)
            .await;
    }
}

/// A client's disconnect is not an error.
fn ignore_hang_up(result: io::Result<((), ())>) -> io::Result<()> {
    match result {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
        _ => Ok(()),
    }
}

impl fmt::Debug for StartedServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StartedServer")
            .field("name", &self.core.info.name)
            .finish_non_exhaustive()
    }
}
