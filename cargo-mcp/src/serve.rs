//! Serves a proxy, on stdio or on HTTP.

use std::collections::BTreeSet;
use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use mcp_host::Proxy;
use mcp_host::host::Status;
use mcp_sdk::Server;
use mcp_sdk::server::Limits;
use parking_lot::Mutex;

use crate::failure::{Failure, Outcome};
use crate::{connect, terminal};

/// Many clients leave without ending their session, and each session may hold a process.
const SESSION_IDLE: Duration = Duration::from_secs(30 * 60);

/// The options of the commands that serve.
#[derive(clap::Args)]
#[command(next_help_heading = "Serving")]
pub(crate) struct Serving {
    /// Serve HTTP at /mcp on this address, or on this port of 127.0.0.1 [default: serve stdio]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<String>,
    /// Accept requests for this host name too, as behind a reverse proxy
    #[arg(long, value_name = "HOST", requires = "listen")]
    allow_host: Vec<String>,
    /// Accept requests from web pages of this origin
    #[arg(long, value_name = "ORIGIN", requires = "listen")]
    allow_origin: Vec<String>,
    /// Listen on an address other than loopback, where every caller can use your credentials
    #[arg(long, requires = "listen")]
    allow_unauthenticated: bool,
}

impl Serving {
    /// Returns the addresses of `--listen`, or none for stdio.
    fn resolve_addresses(&self) -> Outcome<Vec<SocketAddr>> {
        let Some(address) = &self.listen else {
            return Ok(Vec::new());
        };
        let addresses = match address.parse::<u16>() {
            Ok(port) => ("127.0.0.1", port).to_socket_addrs(),
            Err(_) => address.to_socket_addrs(),
        };
        let addresses =
            Vec::from_iter(addresses.map_err(|error| {
                Failure::usage(format!("invalid --listen {address:?}: {error}"))
            })?);
        if !self.allow_unauthenticated && !addresses.iter().all(is_loopback) {
            return Err(Failure::usage(format!(
                "--listen {address} would let anyone who can reach it use the servers with your credentials; \
                 listen on 127.0.0.1 behind a reverse proxy that authenticates, or pass --allow-unauthenticated"
            )));
        }
        Ok(addresses)
    }

    /// Whether callers can come from other machines, directly or through a reverse proxy.
    pub(crate) fn has_remote_callers(&self) -> Outcome<bool> {
        Ok(!self.resolve_addresses()?.iter().all(is_loopback) || !self.allow_host.is_empty())
    }

    /// Returns when the input ends, or after a signal.
    pub(crate) async fn serve(self, proxy: Proxy) -> Outcome {
        let addresses = self.resolve_addresses()?;
        connect::close_at_exit(proxy.handle());
        let server = proxy
            .on_status(build_status_reporter())
            .into_server()
            .shutdown_on_signal();
        if self.listen.is_none() {
            return server.serve_stdio().await.map_err(Failure::usage);
        }
        let server = server.limits(Limits::default().session_idle(SESSION_IDLE));
        let server = self.allow_host.into_iter().fold(server, Server::allow_host);
        let server = self
            .allow_origin
            .into_iter()
            .fold(server, Server::allow_origin);
        let server = server.bind(&addresses[..]).await.map_err(Failure::usage)?;
        terminal::note(&format!("listening on {}", server.url()));
        server.serve().await.map_err(Failure::usage)
    }
}

fn is_loopback(address: &SocketAddr) -> bool {
    address.ip().to_canonical().is_loopback()
}

/// Returns a callback that reports each server that fails, and its recovery.
fn build_status_reporter() -> impl Fn(&str, &Status) + Send + Sync {
    let failed_servers = Mutex::new(BTreeSet::new());
    move |name, status| {
        let (mut failed_servers, name) = (failed_servers.lock(), terminal::text::escape_line(name));
        match status {
            Status::Ready if failed_servers.remove(&name) => {
                terminal::note(&format!("the server `{name}` has recovered"))
            }
            Status::Ready => {}
            _ => {
                terminal::warning(&format!("the server `{name}` {status}"));
                failed_servers.insert(name);
            }
        }
    }
}
