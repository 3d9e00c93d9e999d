//! The loopback redirect for native applications (RFC 8252).

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::Duration;
use std::{fmt, io};

use futures_util::StreamExt;
use futures_util::future::select_all;
use futures_util::stream::FuturesUnordered;
use reqwest::Url;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::authorization_code::UserAgent;
use crate::error::AuthError;
use crate::error::AuthErrorKind::Unavailable;
use crate::http_client;

const MAX_HEAD_BYTES: u64 = 64 * 1024;
const MAX_CONNECTIONS: usize = 64;

/// A [`UserAgent`] that receives the browser's redirect on a loopback port.
pub struct Loopback {
    /// One listener per address of the host. Locked during a sign-in, so that concurrent sign-ins
    /// do not consume each other's redirects.
    listeners: Mutex<Vec<TcpListener>>,
    /// Exactly as configured, because issuers compare it as text.
    redirect_uri: String,
    redirect_url: Url,
    show: Box<dyn Fn(&str) + Send + Sync>,
}

impl Loopback {
    /// Listens at `http://127.0.0.1:<port>/callback`; port 0 selects a free port. At each sign-in,
    /// `show` receives the URL to open in a browser or to print. It must not block.
    pub async fn bind(port: u16, show: impl Fn(&str) + Send + Sync + 'static) -> io::Result<Self> {
        Self::bind_uri(&format!("http://127.0.0.1:{port}/callback"), show).await
    }

    /// Like [`bind`](Self::bind), for a client that is registered with another `redirect_uri`, such
    /// as `http://localhost:8400/callback`.
    ///
    /// The scheme must be `http`, and the host `localhost` or a loopback address. The issuer
    /// receives the URI as written, except that port 0 is replaced with a free port.
    pub async fn bind_uri(
        redirect_uri: &str,
        show: impl Fn(&str) + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let is_valid = |url: &Url| {
            url.scheme() == "http"
                && http_client::is_loopback(url)
                && url.fragment().is_none()
                && url.username().is_empty()
        };
        let mut redirect_url = Url::parse(redirect_uri).ok().filter(is_valid).ok_or_else(|| {
            let message = format!("the redirect URI {redirect_uri:?} must be an http URL on loopback with no fragment, such as http://localhost:8400/callback");
            io::Error::new(io::ErrorKind::InvalidInput, message)
        })?;
        let host = redirect_url.host_str().unwrap_or_default();
        let address: Option<IpAddr> = host.trim_matches(['[', ']']).parse().ok();
        let requested_port = redirect_url.port().unwrap_or(80);
        let listener = TcpListener::bind((
            address.unwrap_or(Ipv4Addr::LOCALHOST.into()),
            requested_port,
        ))
        .await?;
        let port = listener.local_addr()?.port();
        let mut listeners = vec![listener];
        if address.is_none() {
            // A browser may resolve `localhost` to `::1`, where another process would receive the
            // authorization code. Any other error means that the machine has no IPv6.
            match TcpListener::bind((Ipv6Addr::LOCALHOST, port)).await {
                Err(error) if error.kind() == io::ErrorKind::AddrInUse => return Err(error),
                listener => listeners.extend(listener),
            }
        }
        let mut redirect_uri = redirect_uri.to_owned();
        if requested_port == 0 && redirect_url.set_port(Some(port)).is_ok() {
            redirect_uri = redirect_url.to_string();
        }
        Ok(Self {
            listeners: Mutex::new(listeners),
            redirect_uri,
            redirect_url,
            show: Box::new(show),
        })
    }

    /// Responds to one request, and returns its URL if it completes the sign-in. Any web page can
    /// send a request here, so one without the expected `state` is ignored.
    async fn handle_connection(
        &self,
        mut socket: TcpStream,
        state: Option<&str>,
    ) -> Option<String> {
        let mut lines = BufReader::new((&mut socket).take(MAX_HEAD_BYTES)).lines();
        let first = lines.next_line().await.ok()??;
        // Closing with unread bytes would reset the connection, and the browser would show that.
        while !lines.next_line().await.ok()??.is_empty() {}
        let url = first
            .split(' ')
            .nth(1)
            .and_then(|target| self.redirect_url.join(target).ok());
        let url = url
            .filter(|url| url.path() == self.redirect_url.path())
            .map(String::from);
        let url = url.filter(|url| parameter(url, "state").as_deref() == state);
        let (status, text) = match &url {
            Some(url) if parameter(url, "code").is_some() => (
                "200 OK",
                "You can close this page and go back to the program.",
            ),
            Some(_) => (
                "200 OK",
                "The sign-in did not succeed. The program says why.",
            ),
            None => ("404 Not Found", "No sign-in is waiting for this address."),
        };
        let head = "Content-Type: text/plain; charset=utf-8\r\nCache-Control: no-store\r\nConnection: close";
        let response = format!(
            "HTTP/1.1 {status}\r\n{head}\r\nContent-Length: {}\r\n\r\n{text}",
            text.len()
        );
        let _ = socket.write_all(response.as_bytes()).await;
        url
    }
}

fn parameter(url: &str, name: &str) -> Option<String> {
    let url = Url::parse(url).ok()?;
    url.query_pairs()
        .find(|(key, _)| key == name)
        .map(|(_, value)| value.into_owned())
}

impl UserAgent for Loopback {
    fn redirect_uri(&self) -> &str {
        &self.redirect_uri
    }

    async fn authorize(&self, url: &str) -> Result<String, AuthError> {
        let listeners = self.listeners.lock().await;
        let state = parameter(url, "state");
        (self.show)(url);
        // Browsers open connections that they never use.
        let mut open = FuturesUnordered::new();
        loop {
            let accept = select_all(listeners.iter().map(|listener| Box::pin(listener.accept())));
            tokio::select! {
                (accepted, ..) = accept, if open.len() < MAX_CONNECTIONS => match accepted {
                    Ok((socket, _)) => open.push(timeout(Duration::from_secs(30), self.handle_connection(socket, state.as_deref()))),
                    Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                    Err(error) => return Err(Unavailable.with_message(format!("cannot wait for the browser: {error}"))),
                },
                Some(result) = open.next() => {
                    if let Ok(Some(url)) = result {
                        return Ok(url);
                    }
                }
            }
        }
    }
}

impl fmt::Debug for Loopback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loopback")
            .field("redirect_uri", &self.redirect_uri)
            .finish_non_exhaustive()
    }
}
