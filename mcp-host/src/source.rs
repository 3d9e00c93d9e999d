//! A reusable factory for connections to one server.

use std::fmt;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use mcp_sdk::client::ClientBuilder;
use mcp_sdk::{CallError, Client};

use crate::config::{Entry, ToolFilter, Transport};

type Connect = dyn Fn(ClientBuilder) -> BoxFuture<'static, Result<Client, CallError>> + Send + Sync;

/// A way to connect to one server. Creating one starts nothing.
///
/// ```
/// use mcp_host::Source;
///
/// let remote = Source::url("https://tools.example.com/mcp").client(|client| client.bearer_token("secret"));
/// let local = Source::command("python", ["server.py"]);
/// let built_in = Source::new(|client| client.in_process(mcp_sdk::Server::new("notes", "1.0.0")));
/// ```
#[derive(Clone)]
pub struct Source {
    connect: Arc<Connect>,
    pub(crate) tools: ToolFilter,
    /// Whether connecting is known to start no process.
    pub(crate) is_remote: bool,
}

impl Source {
    /// A server that `connect` connects to, by finishing the builder that it receives.
    pub fn new<F>(connect: impl Fn(ClientBuilder) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Client, CallError>> + Send + 'static,
    {
        Self {
            connect: Arc::new(move |builder| connect(builder).boxed()),
            tools: ToolFilter::default(),
            is_remote: false,
        }
    }

    /// A server on Streamable HTTP or HTTP+SSE.
    pub fn url(url: impl Into<String>) -> Self {
        let (url, headers) = (url.into(), Vec::new());
        Transport::Http { url, headers }.into()
    }

    /// A stdio server that inherits this process's environment. To set variables or the working
    /// directory, use [`new`](Self::new) with `spawn`.
    pub fn command(
        program: impl Into<String>,
        args: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let program = program.into();
        let args: Vec<String> = args.into_iter().map(Into::into).collect();
        Self::new(move |builder| {
            let mut command = std::process::Command::new(&program);
            command.args(&args);
            builder.spawn(command)
        })
    }

    /// Changes the settings of each client of this server: headers, OAuth, handlers, limits.
    #[must_use]
    pub fn client(
        mut self,
        configure: impl Fn(ClientBuilder) -> ClientBuilder + Send + Sync + 'static,
    ) -> Self {
        let connect = self.connect;
        self.connect = Arc::new(move |builder| connect(configure(builder)));
        self
    }

    /// Offers only the tools that `filter` allows. The others can be neither listed nor called.
    /// It intersects with earlier filters, including that of a configuration entry.
    #[must_use]
    pub fn tools(mut self, filter: ToolFilter) -> Self {
        self.tools = self.tools.intersect(filter);
        self
    }

    /// Makes a new connection.
    pub async fn connect(&self, builder: ClientBuilder) -> Result<Client, CallError> {
        (self.connect)(builder).await
    }
}

/// A stdio server gets the restricted environment of [`Transport::to_command`].
impl From<Transport> for Source {
    fn from(transport: Transport) -> Self {
        let is_remote = matches!(transport, Transport::Http { .. });
        let source = Self::new(move |builder| match (&transport, transport.to_command()) {
            (Transport::Http { url, headers }, _) => {
                let add_header =
                    |builder: ClientBuilder, (name, value): &_| builder.header(name, value);
                headers
                    .iter()
                    .fold(builder, add_header)
                    .connect(url.clone())
                    .boxed()
            }
            (Transport::Stdio { .. }, command) => builder
                .spawn(command.expect("a stdio transport has a command"))
                .boxed(),
        });
        Self {
            is_remote,
            ..source
        }
    }
}

/// With the entry's timeout and tool filter. If the entry is invalid, connecting returns
/// [`CallError::Invalid`].
impl From<&Entry> for Source {
    fn from(entry: &Entry) -> Self {
        let (filter, entry) = (entry.tools().clone(), entry.clone());
        let is_remote = matches!(entry.transport(), Ok(Transport::Http { .. }));
        let source = Self::new(move |mut builder| {
            if let Some(timeout) = entry.timeout() {
                builder = builder.timeout(timeout);
            }
            let transport = entry.transport();
            async move {
                let transport = transport.map_err(|error| CallError::Invalid(error.to_string()))?;
                Self::from(transport).connect(builder).await
            }
        });
        Self {
            is_remote,
            ..source.tools(filter)
        }
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source").finish_non_exhaustive()
    }
}

/// Whether the server requires a token that the client does not have.
pub(crate) fn needs_sign_in(error: &CallError) -> bool {
    match error {
        CallError::Transport(error) => error.status() == Some(401),
        #[cfg(feature = "auth")]
        CallError::Auth(cause) => cause.kind() == mcp_sdk::auth::AuthErrorKind::SignInRequired,
        _ => false,
    }
}
