//! A transport of the shop's own: one server for many clients, on a Unix socket.

use std::io;
use std::path::Path;

use mcp_sdk::client::ClientBuilder;
use mcp_sdk::{Client, Server};
use tokio::net::{UnixListener, UnixStream};

/// Serves each connection of `listener`, until the server shuts down.
pub async fn serve(server: Server, listener: UnixListener) -> io::Result<()> {
    let server = server.start()?;
    loop {
        let (socket, _) = tokio::select! {
            accepted = listener.accept() => accepted?,
            () = server.closing() => return Ok(()),
        };
        let (reader, writer) = socket.into_split();
        tokio::spawn(server.clone().serve_io(reader, writer));
    }
}

/// Connects `client` to the socket at `path`.
pub async fn connect(client: ClientBuilder, path: &Path) -> anyhow::Result<Client> {
    let (reader, writer) = UnixStream::connect(path).await?.into_split();
    Ok(client.connect_io(reader, writer).await?)
}
