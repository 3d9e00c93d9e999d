//! A client's settings, and the ways to reach a server.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{Sink, Stream};
use mcp_types::{
    ClientCapabilities, CreateMessageRequestParams, CreateMessageResult, ElicitRequestFormParams,
    ElicitRequestUrlParams, ElicitResult, Implementation, LoggingLevel,
    LoggingMessageNotificationParams, ProtocolVersion, Root, RpcError,
};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::task::AbortOnDropHandle;

use super::client::Client;
use super::extension::{BackgroundWork, InstalledExtensions};
use crate::client::engine::call::task;
use crate::client::engine::incoming::dispatcher::transport_context;
use crate::client::engine::services::ClientServices;
use crate::client::engine::session::connection::ClientConnection;
use crate::client::engine::settings::ClientSettings;
use crate::client::error::{CallError, ClientError};
use crate::client::transport::interface::{Connector, TransportContext};
use crate::client::transport::{channel, lines};
use crate::runtime;

impl Client {
    /// Starts a client with settings of its own: headers, handlers, limits.
    pub fn builder() -> ClientBuilder {
        ClientBuilder::default()
    }

    /// Starts a stdio server with the default settings. See [`ClientBuilder::spawn`].
    #[cfg(feature = "stdio-client")]
    pub async fn spawn(command: impl Into<tokio::process::Command>) -> Result<Self, CallError> {
        Self::builder().spawn(command).await
    }
}

/// The settings of a [`Client`]. End it with `connect`, `spawn`, `in_process`, `connect_io` or
/// `connect_channel`.
///
/// ```
/// use std::time::Duration;
///
/// use mcp_sdk::types::{Implementation, ProtocolVersion, Root};
/// use mcp_sdk::{Client, Server};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let client = Client::builder()
///     .info(Implementation::new("editor", "2.1.0"))
///     .protocol_version(ProtocolVersion::V2025_11_25)
///     .deadline(Duration::from_secs(60))
///     .on_roots(|| async { vec![Root::new("file:///srv/project")] })
///     .in_process(Server::new("notes", "1.0.0"))
///     .await?;
/// assert_eq!(client.connection().server_info().unwrap().name, "notes");
/// # Ok(()) }
/// ```
#[derive(Default)]
#[must_use = "a builder does nothing until it connects"]
pub struct ClientBuilder {
    pub(super) settings: ClientSettings,
    #[cfg(feature = "http-client")]
    pub(super) http: crate::client::transport::http::pool::HttpOptions,
    pub(super) extensions: InstalledExtensions,
    /// The first setting that was not valid.
    pub(super) error: Option<ClientError>,
}

impl ClientBuilder {
    /// The name and version that the server sees. The default names this SDK.
    pub fn info(mut self, info: Implementation) -> Self {
        self.settings.info = info;
        self
    }

    /// Capabilities to declare in addition to those that the handlers imply, such as
    /// `sampling.tools` or an extension.
    pub fn capabilities(mut self, capabilities: ClientCapabilities) -> Self {
        if let serde_json::Value::Object(all) = serde_json::json!(capabilities) {
            self.settings.capabilities = all;
        }
        self
    }

    /// Uses this revision or fails to connect. The default is the newest that the server supports.
    pub fn protocol_version(mut self, version: ProtocolVersion) -> Self {
        self.settings.version = Some(version);
        self
    }

    /// The idle timeout of a request. The default is five minutes.
    ///
    /// Progress, items, keep-alives and each poll of a task reset it, and time in this client's
    /// handlers does not count. For a request that is not a call, such as a page of a list, a ping
    /// or a poll, it is a deadline.
    pub fn timeout(mut self, idle_timeout: Duration) -> Self {
        self.settings.timeout = idle_timeout;
        self
    }

    /// How long a call, a stream, the wait for a task or a whole list may take, unless it has a
    /// [`timeout`](crate::client::Call::timeout) of its own. By default there is no such limit.
    /// Subscriptions are exempt.
    pub fn deadline(mut self, limit: Duration) -> Self {
        self.settings.deadline = Some(limit);
        self
    }

    /// Whether the server may run a call as a task, which outlives its connection. On by default.
    pub fn tasks(mut self, enabled: bool) -> Self {
        self.settings.tasks = enabled;
        self
    }

    /// Handles form elicitations. A field that an accepted response omits gets the form's declared
    /// default.
    pub fn on_elicit<F>(
        mut self,
        handler: impl Fn(ElicitRequestFormParams) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = ElicitResult> + Send + 'static,
    {
        self.settings.handlers.form = Some(Box::new(move |form| Box::pin(handler(form))));
        self
    }

    /// Handles URL elicitations. Show the complete URL, and open it only with the user's consent.
    pub fn on_elicit_url<F>(
        mut self,
        handler: impl Fn(ElicitRequestUrlParams) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = ElicitResult> + Send + 'static,
    {
        self.settings.handlers.url = Some(Box::new(move |visit| Box::pin(handler(visit))));
        self
    }

    /// Handles sampling requests. An error is sent to the server in a session, and fails the call
    /// under 2026-07-28.
    pub fn on_sample<F>(
        mut self,
        handler: impl Fn(CreateMessageRequestParams) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<CreateMessageResult, RpcError>> + Send + 'static,
    {
        self.settings.handlers.sampling = Some(Box::new(move |ask| Box::pin(handler(ask))));
        self
    }

    /// Handles `roots/list`: the directories and files that the server should work in.
    pub fn on_roots<F>(mut self, handler: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Vec<Root>> + Send + 'static,
    {
        self.settings.handlers.roots = Some(Box::new(move |()| Box::pin(handler())));
        self
    }

    /// Requests the server's log messages at `level` and above. The handler must not block.
    pub fn on_log(
        mut self,
        level: LoggingLevel,
        handler: impl Fn(LoggingMessageNotificationParams) + Send + Sync + 'static,
    ) -> Self {
        self.settings.log_level = Some(level);
        self.settings.handlers.log = Some(Box::new(handler));
        self
    }

    /// The size of the largest message, event or line that the client reads. The default is 64 MiB.
    pub fn max_message_bytes(mut self, limit: usize) -> Self {
        self.settings.max_message_bytes = limit;
        self
    }

    /// Counts the messages that the client is receiving or has queued against `budget`, under
    /// `quota_key`. A call whose message does not fit fails with [`CallError::Limit`], and progress
    /// for a slow reader is dropped early. A server that calls other servers passes its own budget.
    #[cfg(feature = "server")]
    pub fn memory_budget(
        mut self,
        budget: mcp_store::budget::MemoryBudget,
        quota_key: Option<mcp_store::budget::QuotaKey>,
    ) -> Self {
        self.settings.memory_budget = Some((budget, quota_key));
        self
    }

    /// The memory limit for one result or item decoded as the protocol's own types, such as
    /// `CallToolResult`, where small objects take a hundred times their text. The default is 512
    /// MiB. It does not apply to your own types.
    pub fn max_decoded_bytes(mut self, limit: usize) -> Self {
        self.settings.max_decoded_bytes = limit;
        self
    }

    /// The memory limit for the entries of a complete list. The default is 256 MiB.
    pub fn max_list_bytes(mut self, limit: usize) -> Self {
        self.settings.max_list_bytes = limit;
        self
    }

    /// The maximum number of entries, and of pages, in a complete list. The default is 100,000.
    pub fn max_list_items(mut self, limit: usize) -> Self {
        self.settings.max_list_items = limit;
        self
    }

    /// The maximum number of input rounds in one call or task. The default is 32.
    pub fn max_input_rounds(mut self, limit: usize) -> Self {
        self.settings.max_input_rounds = limit;
        self
    }

    /// The size of the cache of lists and resources. The default is 16 MiB; zero turns it off.
    pub fn max_cache_bytes(mut self, limit: usize) -> Self {
        self.settings.max_cache_bytes = limit;
        self
    }

    /// How many unread items a streaming tool may send on a multiplexed transport: stdio,
    /// in-process and HTTP+SSE. The default is 256, and the minimum is 1.
    pub fn stream_window(mut self, items: u32) -> Self {
        self.settings.stream_window = items.max(1).into();
        self
    }

    /// Starts `command`, a [`std::process::Command`] or tokio's, and speaks to it over its standard
    /// input and output. Its standard error is inherited unless `command` says otherwise.
    ///
    /// The command is restarted if it exits. When the client is dropped, or this process is killed,
    /// the child's input is closed and it is then terminated with its descendants.
    ///
    /// On Windows, `npx` finds `npx.cmd` as a shell would. Such a command inherits standard error
    /// and has no creation flags, whatever was set: to keep those, write `npx.cmd`.
    #[cfg(feature = "stdio-client")]
    pub async fn spawn(
        self,
        command: impl Into<tokio::process::Command>,
    ) -> Result<Client, CallError> {
        let (setup, context) = self.prepare()?;
        let connector = crate::client::transport::child::connector(context, command.into());
        setup.open(connector).await
    }

    /// Speaks to a server over any byte stream, such as the halves of a Unix socket, with one
    /// message on each line as on stdio. The client ends with the stream, and cannot open another.
    pub async fn connect_io(
        self,
        reader: impl AsyncRead + Unpin + Send + 'static,
        writer: impl AsyncWrite + Unpin + Send + 'static,
    ) -> Result<Client, CallError> {
        let (setup, context) = self.prepare()?;
        setup.open(lines::connector(context, reader, writer)).await
    }

    /// Speaks to a server over any channel of messages, such as a WebSocket. Each string is the
    /// JSON text of one message. The client ends with `incoming`, and cannot open another.
    pub async fn connect_channel(
        self,
        incoming: impl Stream<Item = String> + Send + 'static,
        outgoing: impl Sink<String> + Send + 'static,
    ) -> Result<Client, CallError> {
        let (setup, context) = self.prepare()?;
        setup
            .open(channel::connector(context, incoming, outgoing))
            .await
    }

    /// Validates the settings, and creates the transport context.
    pub(super) fn prepare(self) -> Result<(ClientSetup, Arc<TransportContext>), ClientError> {
        if let Some(error) = self.error {
            return Err(error);
        }
        self.extensions
            .check(&self.settings)
            .map_err(ClientError::Invalid)?;
        let background = self.extensions.background;
        let services = ClientServices::new(self.settings);
        let context = transport_context(&services);
        Ok((
            ClientSetup {
                services,
                background,
            },
            context,
        ))
    }
}

/// A client that lacks only its connection.
pub(super) struct ClientSetup {
    services: Arc<ClientServices>,
    background: Vec<BackgroundWork>,
}

impl ClientSetup {
    pub(super) async fn open(self, connector: Box<dyn Connector>) -> Result<Client, ClientError> {
        let connection =
            Arc::new(ClientConnection::open(self.services, connector, task::cancel).await?);
        let tasks = self.background.into_iter().map(|work| {
            // Its client does not own the tasks, or they would keep each other alive.
            let work = work(Client {
                connection: connection.clone(),
                _background: Arc::default(),
            });
            let work = connection.closed.clone().run_until_cancelled_owned(work);
            AbortOnDropHandle::new(tokio::spawn(runtime::boxed(async {
                work.await.unwrap_or(())
            })))
        });
        Ok(Client {
            _background: Arc::new(tasks.collect()),
            connection,
        })
    }
}

impl fmt::Debug for ClientBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientBuilder")
            .field("protocol_version", &self.settings.version)
            .field("timeout", &self.settings.timeout)
            .finish_non_exhaustive()
    }
}
