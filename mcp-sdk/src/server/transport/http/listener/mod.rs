//! A server with its own TCP listener.
//!
//! `axum::serve` is not used, because it has no timeouts for headers or stalled readers, and stops
//! accepting as soon as a shutdown begins.

mod connections;
mod socket;

use std::convert::Infallible;
use std::io::ErrorKind::{ConnectionAborted, ConnectionReset};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use axum::body::Body;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream, ToSocketAddrs, lookup_host};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use self::connections::{ConnectionActivity, Connections, TrackedBody};
use self::socket::Socket;
use super::service::Service;
use crate::runtime;
use crate::server::builder::Server;
use crate::server::state::lifecycle::Phase;
use crate::server::transport::started::StartedServer;
use crate::server::transport::termination::TerminationSignals;

/// At shutdown, how long a request in transit has to arrive before idle connections are closed.
const GRACE_PERIOD: Duration = Duration::from_millis(250);

/// The delay before another attempt to accept, and between checks for idle connections to close.
const RETRY_INTERVAL: Duration = Duration::from_millis(50);

impl Server {
    /// Serves HTTP on `address`, at `/mcp`, until it is shut down.
    ///
    /// Fails if the address cannot be bound, if another deployment is running on the same
    /// [store](Self::store), or where [`start`](Self::start) would.
    pub async fn serve(self, address: impl ToSocketAddrs) -> io::Result<()> {
        self.bind(address).await?.serve().await
    }

    /// Binds `address` without serving yet, to learn the port or to know that clients can connect.
    ///
    /// ```
    /// # #[tokio::main]
    /// # async fn main() -> std::io::Result<()> {
    /// let server = mcp_sdk::Server::new("calc", "1.0.0").bind("127.0.0.1:0").await?;
    /// println!("listening on {}", server.url());
    /// tokio::spawn(server.serve());
    /// # Ok(())
    /// # }
    /// ```
    pub async fn bind(self, address: impl ToSocketAddrs) -> io::Result<HttpServer> {
        let addresses: Vec<_> = lookup_host(address)
            .await
            .map_err(build_address_error)?
            .collect();
        let listener = TcpListener::bind(&*addresses).await;
        let server =
            self.listen(listener.map_err(|error| build_bind_error(&addresses, &error))?)?;
        server
            .service
            .core
            .live
            .lifecycle()
            .check_deployment()
            .await?;
        Ok(server)
    }

    /// Like [`bind`](Self::bind), on a listener that exists already: one that a service manager
    /// passed in, or whose port the server's settings must name.
    pub fn listen(self, listener: TcpListener) -> io::Result<HttpServer> {
        let signal = self
            .http
            .shutdown_on_signal
            .then(TerminationSignals::listen)
            .transpose()?;
        let service = Service::start(self)?;
        let address = listener.local_addr()?;
        service.port.get_or_init(|| address.port());
        Ok(HttpServer {
            address,
            listener,
            service,
            signal,
        })
    }
}

fn build_address_error(error: io::Error) -> io::Error {
    let message =
        format!("invalid listen address ({error}); write the address like 127.0.0.1:8080");
    io::Error::new(error.kind(), message)
}

fn build_bind_error(addresses: &[SocketAddr], error: &io::Error) -> io::Error {
    let addresses: Vec<_> = addresses.iter().map(SocketAddr::to_string).collect();
    let message = format!("cannot listen on {}: {error}", addresses.join(" or "));
    io::Error::new(error.kind(), message)
}

/// A server whose port is bound. Clients can connect, and get responses once it is served.
#[must_use = "call `serve` to answer requests"]
pub struct HttpServer {
    listener: TcpListener,
    address: SocketAddr,
    service: Arc<Service>,
    signal: Option<TerminationSignals>,
}

impl HttpServer {
    /// The address that is bound.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// The same server, to serve connections of other transports beside HTTP.
    pub fn started(&self) -> StartedServer {
        StartedServer::from_core(Arc::clone(&self.service.core))
    }

    /// The URL of the endpoint, for a client on this machine.
    pub fn url(&self) -> String {
        let mut address = self.address;
        if address.ip().is_unspecified() {
            address.set_ip(if address.is_ipv4() {
                Ipv4Addr::LOCALHOST.into()
            } else {
                Ipv6Addr::LOCALHOST.into()
            });
        }
        format!("http://{address}{}", self.service.settings.path)
    }

    /// Serves until the server is [shut down](crate::server::ServerHandle::shutdown). Dropping the
    /// future closes every connection at once.
    pub async fn serve(self) -> io::Result<()> {
        self.boxed().await
    }

    /// An `async fn` is compiled in the crate that polls it. Boxing it here keeps the server from
    /// being recompiled at each change to the user's program.
    fn boxed(self) -> BoxFuture<'static, io::Result<()>> {
        Box::pin(self.run())
    }

    async fn run(self) -> io::Result<()> {
        let Self {
            listener,
            service,
            mut signal,
            ..
        } = self;
        let (lifecycle, cluster) = (service.core.live.lifecycle(), &service.core.cluster);
        lifecycle.check_deployment().await?;
        let (close_idle, idle_closing) = watch::channel(());
        let mut connections = Connections::default();
        let spawn = |connections: &mut Connections, (stream, peer)| {
            let activity = ConnectionActivity::new();
            connections.spawn(
                Arc::clone(&activity),
                runtime::boxed(serve_connection(
                    Arc::clone(&service),
                    stream,
                    peer,
                    activity,
                    idle_closing.clone(),
                )),
            );
        };

        let drain = async {
            tokio::select! {
                () = lifecycle.wait_for_phase(Phase::Draining) => {}
                Some(()) = async { signal.as_mut()?.wait_for_signal().await } => lifecycle.begin_drain(),
            }
            lifecycle.drain(cluster).await;
        };
        let mut closing = pin!(async {
            tokio::select! {
                () = drain => {}
                () = lifecycle.wait_for_phase(Phase::Closing) => {}
            }
        });
        let (mut next_check, mut is_paused) = (Instant::now(), false);
        loop {
            tokio::select! {
                accepted = listener.accept(), if !is_paused => match accepted {
                    Ok(accepted) => spawn(&mut connections, accepted),
                    // Only that one connection is lost.
                    Err(error) if matches!(error.kind(), ConnectionAborted | ConnectionReset) => {}
                    Err(error) => {
                        connections.record_accept_error(&error);
                        is_paused = true;
                    }
                },
                () = async { sleep_until(next_check).await }, if is_paused || connections.is_over_limit() => {
                    connections.close_idle_connections();
                    (next_check, is_paused) = (Instant::now() + RETRY_INTERVAL, false);
                }
                Some(()) = connections.join_next() => {}
                () = &mut closing => break,
            }
        }

        // Closing the listener resets the connections in its backlog, so they are accepted first.
        let listener = listener.into_std()?;
        let queued: Vec<_> = std::iter::from_fn(|| listener.accept().ok())
            .take(4096)
            .collect();
        drop(listener);
        for (stream, peer) in queued {
            if let Ok(stream) = stream
                .set_nonblocking(true)
                .and_then(|()| TcpStream::from_std(stream))
            {
                spawn(&mut connections, (stream, peer));
            }
        }
        let _ = timeout(GRACE_PERIOD, connections.join_all()).await;
        close_idle.send_replace(());
        let _ = timeout_at(
            lifecycle.get_drain_deadline(cluster),
            connections.join_all(),
        )
        .await;
        lifecycle.drain(cluster).await;
        let _ = timeout(GRACE_PERIOD, connections.join_all()).await;
        connections.shutdown().await;
        Ok(())
    }
}

impl fmt::Debug for HttpServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpServer")
            .field("url", &self.url())
            .finish_non_exhaustive()
    }
}

async fn serve_connection(
    service: Arc<Service>,
    stream: TcpStream,
    peer: SocketAddr,
    activity: Arc<ConnectionActivity>,
    mut idle_closing: watch::Receiver<()>,
) {
    let limits = service.core.limits();
    let socket = TokioIo::new(Socket::new(
        stream,
        limits.stall_time,
        service.core.budget(),
        Arc::clone(&activity),
    ));
    let handle = hyper::service::service_fn(|mut request: http::Request<hyper::body::Incoming>| {
        request.extensions_mut().insert(peer);
        let route = service.find_route(request.uri().path());
        activity.begin_request();
        let request =
            request.map(|body| Body::new(TrackedBody::wrap_request(body, Arc::clone(&activity))));
        let activity = Arc::clone(&activity);
        (Arc::clone(&service).handle(route, request)).map(|response| {
            Ok::<_, Infallible>(response.map(|body| TrackedBody::wrap_response(body, activity)))
        })
    });
    let mut connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(limits.header_time)
        .serve_connection(socket, handle);
    let ended = tokio::select! {
        biased;
        ended = &mut connection => ended,
        _ = idle_closing.changed() => {
            std::pin::Pin::new(&mut connection).graceful_shutdown();
            (&mut connection).await
        }
    };
    match ended {
        Err(error) if error.is_timeout() => {
            let socket = connection.into_parts().io;
            socket.inner().reject_slow_headers(limits.header_time);
            tracing::debug!(%peer, "no request arrived within `Limits::header_time`")
        }
        Err(error) => tracing::debug!(%peer, %error, "a connection ended early"),
        Ok(()) => {}
    }
}
