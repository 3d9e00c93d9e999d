//! Opens every connection, and closes them all before the process ends.

use std::io::{BufRead, BufReader, PipeReader, Read};
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

use mcp_host::Source;
use mcp_host::config::ToolFilter;
use mcp_host::proxy::ProxyHandle;
use mcp_sdk::client::ClientBuilder;
use mcp_sdk::types::{Implementation, LoggingLevel};
use mcp_sdk::{CallError, Client};
use parking_lot::Mutex;
use tokio::task::JoinHandle;

use crate::failure::{Failure, Outcome};
use crate::source::{Endpoint, Options, Server};
use crate::terminal::{self, elicitation};

/// How long to wait for a stdio server's remaining output. After a restart the pipe never closes.
const STDERR_DRAIN_TIMEOUT: Duration = Duration::from_millis(200);
/// A longer line on a server's standard error is relayed in parts.
const MAX_LINE_BYTES: u64 = 64 * 1024;

static CLIENTS: Mutex<Vec<Client>> = Mutex::new(Vec::new());
static PROXY: OnceLock<ProxyHandle> = OnceLock::new();
static RELAYS: Mutex<Vec<JoinHandle<()>>> = Mutex::new(Vec::new());

/// What a connection is for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    List,
    /// The server may send log messages.
    Call,
}

/// A client, with the tool filter of its server's configuration entry.
pub(crate) struct ConnectedClient {
    client: Client,
    pub(crate) tool_filter: ToolFilter,
}

impl std::ops::Deref for ConnectedClient {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

pub(crate) async fn connect(
    server: Server,
    options: &Options,
    purpose: Purpose,
) -> Outcome<ConnectedClient> {
    // Declared for a list too: some servers offer a tool only to a client that supports elicitation.
    let mut builder = Client::builder()
        .info(Implementation::new("cargo-mcp", env!("CARGO_PKG_VERSION")))
        .on_elicit(elicitation::elicit_form)
        .on_elicit_url(elicitation::elicit_url);
    if purpose == Purpose::Call {
        builder = builder.on_log(LoggingLevel::Info, |log| {
            let text = log
                .data
                .as_str()
                .map_or_else(|| log.data.to_string(), str::to_owned);
            terminal::note(&format!("{}: {text}", log.level));
        });
    }
    let tool_filter = server.tool_filter.clone();
    let client = source(server, options)
        .await?
        .connect(builder)
        .await
        .map_err(|error| {
            Failure::Usage(match Failure::from(error.clone()) {
                Failure::Usage(message) => message,
                _ => format!("the server refused the connection: {error}"),
            })
        })?;
    CLIENTS.lock().push(client.clone());
    Ok(ConnectedClient {
        client,
        tool_filter,
    })
}

/// A factory for connections to `server`.
pub(crate) async fn source(server: Server, options: &Options) -> Outcome<Source> {
    let source = match server.endpoint {
        Endpoint::Url { url, headers } => {
            Source::url(&url).client(load_credentials(&url, headers, options).await?)
        }
        Endpoint::Stdio(build_command) => {
            Source::new(move |builder| spawn(builder, build_command()))
        }
    };
    let source = source.tools(server.tool_filter);
    Ok(match options.timeout.or(server.timeout) {
        Some(timeout) => source.client(move |builder| builder.timeout(timeout)),
        None => source,
    })
}

/// Configures a client with the headers for `url`, and with its saved credentials unless there is
/// an `Authorization` header.
async fn load_credentials(
    url: &str,
    mut headers: Vec<(String, String)>,
    options: &Options,
) -> Outcome<impl Fn(ClientBuilder) -> ClientBuilder + use<>> {
    headers.extend(options.headers()?);
    let is_token = |(name, _): &(String, _)| name.trim().eq_ignore_ascii_case("authorization");
    let oauth = match headers.iter().any(is_token) {
        true => None,
        false => crate::credentials::saved(url).await,
    };
    Ok(move |builder: ClientBuilder| {
        let builder = (headers.iter()).fold(builder, |builder, (name, value)| {
            builder.header(name, value)
        });
        oauth.iter().cloned().fold(builder, ClientBuilder::auth)
    })
}

pub(crate) async fn spawn(
    builder: ClientBuilder,
    mut command: Command,
) -> Result<Client, CallError> {
    // The server's standard error is untrusted too, and must not control the terminal.
    let (reader, writer) =
        std::io::pipe().map_err(|error| CallError::Invalid(error.to_string()))?;
    command.stderr(writer);
    let relay = tokio::task::spawn_blocking(move || relay_stderr(reader));
    {
        let mut relays = RELAYS.lock();
        relays.retain(|relay| !relay.is_finished());
        relays.push(relay);
    }
    builder.spawn(command).await
}

/// Makes [`close_all`] close this proxy's connections too.
pub(crate) fn close_at_exit(proxy: ProxyHandle) {
    let _ = PROXY.set(proxy);
}

fn relay_stderr(stderr: PipeReader) {
    let (mut stderr, mut line) = (BufReader::new(stderr), Vec::new());
    while stderr
        .by_ref()
        .take(MAX_LINE_BYTES)
        .read_until(b'\n', &mut line)
        .is_ok_and(|length| length > 0)
    {
        // Colours are dropped. Any other control is shown as an escape.
        terminal::note(console::strip_ansi_codes(&String::from_utf8_lossy(&line)).trim_end());
        line.clear();
    }
}

/// Ends each session and each child process.
pub(crate) async fn close_all() {
    if let Some(proxy) = PROXY.get() {
        proxy.close().await;
    }
    let clients = std::mem::take(&mut *CLIENTS.lock());
    for client in clients {
        client.connection().close().await;
    }
    let relays = std::mem::take(&mut *RELAYS.lock());
    for relay in relays {
        let _ = tokio::time::timeout(STDERR_DRAIN_TIMEOUT, relay).await;
    }
}
