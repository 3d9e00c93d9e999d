//! A client whose server runs in the same process.

use crate::client::error::FailureKind;
use crate::client::{CallError, Client, ClientBuilder};
use crate::server::Server;

impl Client {
    /// Connects to a server value with the default settings. See [`ClientBuilder::in_process`].
    pub async fn in_process(server: Server) -> Result<Self, CallError> {
        Self::builder().in_process(server).await
    }
}

impl ClientBuilder {
    /// Runs `server` on a task and connects to it with no socket, for unit tests. Messages
    /// are still serialized, so a call behaves as it does over stdio.
    ///
    /// If the server cannot start, for example because a `Server::state` is missing, that error is
    /// returned.
    pub async fn in_process(self, server: Server) -> Result<Client, CallError> {
        let (to_server, from_client) = tokio::io::duplex(64 * 1024);
        let (to_client, from_server) = tokio::io::duplex(64 * 1024);
        let serving = tokio::spawn(server.serve_io(from_client, to_client));
        match self.connect_io(from_server, to_server).await {
            Ok(client) => Ok(client),
            // The client's ends are closed now, so a server that did start has stopped as well.
            Err(error) => Err(match serving.await {
                Ok(Err(error)) => {
                    let message = format!("the server cannot start: {error}");
                    CallError::transport(FailureKind::Permanent, message).with_source(error)
                }
                _ => error,
            }),
        }
    }
}
