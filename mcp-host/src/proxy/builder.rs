//! A proxy's settings, and the server that it builds.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use mcp_sdk::Server;
use mcp_sdk::server::Mount;
use tokio::sync::watch;

use super::aliases::Aliases;
use super::catalog::ListStore;
use super::connector::{Command, Connector, StatusCallback};
use super::pool::Pool;
use super::provider::Upstreams;
use super::routes::{self, NotificationForwarder, RootRoutes};
use super::upstream::Upstream;
use crate::config::Config;
use crate::names;
use crate::source::Source;
use crate::supervisor::Status;

/// Another server, or many as one, to serve or to mount.
///
/// Messages are forwarded verbatim, and translated only between revisions. Each caller has its own
/// upstream session, and none of its headers are forwarded. Nothing connects before the first
/// request. All that the proxy holds counts against the server's memory budget.
///
/// ```no_run
/// use mcp_host::{Proxy, Source};
/// use mcp_sdk::Server;
/// use mcp_sdk::server::Mount;
///
/// # async fn example() -> std::io::Result<()> {
/// // A stdio server, on HTTP, for one user.
/// let files = Proxy::new("files", Source::command("python", ["server.py"])).share_session();
/// files.into_server().serve("127.0.0.1:8080").await?;
///
/// // A remote server, as a part of your own.
/// let docs = Proxy::new("docs", Source::url("https://docs.example.com/mcp"));
/// let gateway = Server::new("gateway", "1.0.0").mount(Mount::from(docs).prefix("docs_"));
/// # Ok(()) }
/// ```
#[must_use = "a proxy does nothing until it is served or mounted"]
pub struct Proxy {
    name: String,
    sources: BTreeMap<String, Source>,
    has_prefixes: bool,
    startup_wait: Option<Duration>,
    max_connections: Option<usize>,
    shares_anonymous_session: bool,
    declares_all_lists: bool,
    on_status: Option<Arc<StatusCallback>>,
    commands: watch::Sender<Command>,
}

impl Proxy {
    /// One server, with its tools and prompts under their own names.
    ///
    /// `name` identifies it in errors and in sealed task ids. It must be unique among the proxies of
    /// one server, and the same on every replica.
    pub fn new(name: impl Into<String>, source: Source) -> Self {
        let name = name.into();
        Self {
            name: name.clone(),
            has_prefixes: false,
            ..Self::many([(name, source)])
        }
    }

    /// Many servers as one. The tool or prompt `log` of the server `git` is `git__log`, as in a
    /// [`Host`](crate::Host). A resource keeps its URI unless another server would get that URI
    /// first: `db://schema` is then `db://git__/schema`. A server that is down or slow is omitted
    /// from the lists until it connects.
    pub fn many(servers: impl IntoIterator<Item = (impl Into<String>, Source)>) -> Self {
        Self {
            name: "mcp-proxy".to_owned(),
            sources: servers
                .into_iter()
                .map(|(name, source)| (name.into(), source))
                .collect(),
            has_prefixes: true,
            startup_wait: None,
            max_connections: None,
            shares_anonymous_session: false,
            declares_all_lists: false,
            on_status: None,
            commands: watch::Sender::new(Command::Connect),
        }
    }

    /// The enabled servers of a configuration, as by [`many`](Self::many).
    pub fn from_config(config: &Config) -> Self {
        let enabled = config.entries().filter(|entry| entry.is_enabled());
        Self::many(enabled.map(|entry| (entry.name(), Source::from(entry))))
    }

    /// How long a handshake or a merged list waits for a server. The default is 5 seconds, or 30
    /// for a single server that is not mounted. A call always waits for its own server.
    pub fn startup_wait(mut self, wait: Duration) -> Self {
        self.startup_wait = Some(wait.min(Duration::from_secs(24 * 3600)));
        self
    }

    /// The maximum number of connections to each server. At the limit an idle one is closed,
    /// abandoned ones first, and if none is idle the request is rejected. The default is 10,000 for
    /// a URL, and otherwise 64, since each may be a process.
    pub fn max_connections(mut self, limit: usize) -> Self {
        self.max_connections = Some(limit);
        self
    }

    /// Treats all anonymous 2026-07-28 callers on HTTP as one, which suits a proxy with one user.
    ///
    /// Nothing distinguishes such callers. So at a session-based server each of their calls otherwise
    /// gets a new session, or a new process on stdio, which keeps no state for the next call.
    pub fn share_session(mut self) -> Self {
        self.shares_anonymous_session = true;
        self
    }

    /// Calls `callback` with a server's name and status whenever that changes. It must not block.
    pub fn on_status(mut self, callback: impl Fn(&str, &Status) + Send + Sync + 'static) -> Self {
        self.on_status = Some(Arc::new(callback));
        self
    }

    /// Declares tools, prompts and resources even if the server has only some of them, for a server
    /// that [`ProxyHandle::reconnect`] may replace with another.
    pub fn declare_all_lists(mut self) -> Self {
        self.declares_all_lists = true;
        self
    }

    /// Returns a handle that controls the connections while the proxy is served.
    pub fn handle(&self) -> ProxyHandle {
        ProxyHandle(self.commands.clone())
    }

    /// Returns a server that consists of this proxy, to configure with auth, middleware and limits.
    /// With one upstream server, it has that one's name, instructions and capabilities.
    ///
    /// To offer your own tools beside it, [mount](Server::mount) the proxy.
    pub fn into_server(self) -> Server {
        self.build_server(false)
    }

    fn build_server(self, is_mounted: bool) -> Server {
        let server = Server::new(self.name, env!("CARGO_PKG_VERSION"));
        let is_transparent = !is_mounted && !self.has_prefixes;
        let default_wait = Duration::from_secs(if is_transparent { 30 } else { 5 });
        let upstreams = self.sources.into_iter().map(|(name, source)| {
            let limit = self
                .max_connections
                .unwrap_or(if source.is_remote { 10_000 } else { 64 });
            let prefix = self.has_prefixes.then(|| names::server_prefix(&name));
            let connector = Connector::new(
                name,
                source,
                limit,
                self.commands.clone(),
                self.on_status.clone(),
            );
            Arc::new(Upstream {
                pool: Pool::new(connector, !self.has_prefixes),
                lists: ListStore::default(),
                prefix,
                group: OnceLock::new(),
                is_transparent,
                startup_wait: self.startup_wait.unwrap_or(default_wait),
                shares_anonymous_session: self.shares_anonymous_session,
                server: server.handle(),
            })
        });
        let upstreams = Upstreams::new(upstreams.collect());
        let server = match self.has_prefixes && !is_mounted {
            true => server.middleware(Aliases(upstreams.clone())),
            false => server,
        };
        server
            .tool_provider(upstreams.clone())
            .prompt_provider(upstreams.clone())
            .resource_provider(upstreams.clone())
            .middleware(NotificationForwarder(upstreams.clone()))
            .root_middleware(RootRoutes {
                upstreams: upstreams.clone(),
                declares_all_lists: self.declares_all_lists,
            })
            .fallback(move |cx, request| {
                routes::forward_unknown_method(upstreams.clone(), cx, request)
            })
    }
}

impl From<Proxy> for Mount {
    fn from(proxy: Proxy) -> Self {
        Self::new(proxy.build_server(true))
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Proxy")
            .field("servers", &self.sources.keys())
            .finish_non_exhaustive()
    }
}

/// Controls a [`Proxy`] while it is served. Get it from [`Proxy::handle`].
#[derive(Clone)]
pub struct ProxyHandle(watch::Sender<Command>);

impl ProxyHandle {
    /// Replaces each connection with a new one, and notifies the callers that the lists have changed.
    /// Running calls finish on the old connection, which also stays if the new one fails to open.
    pub fn reconnect(&self) {
        self.0
            .send_if_modified(|command| *command == Command::Connect);
    }

    /// Ends every session and child process, and waits until they have ended. Later requests fail.
    pub async fn close(&self) {
        self.0.send_replace(Command::Close);
        self.0.closed().await;
    }
}

impl fmt::Debug for ProxyHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProxyHandle").finish_non_exhaustive()
    }
}
