//! Mounts one server under another.

use std::fmt;
use std::sync::Arc;

use super::builder::Server;
use super::catalog::hook::Item;
use super::catalog::middleware::Middleware;
use super::catalog::source::{MountRules, Source};
use crate::handler::set::ToolSet;

/// A server or a tool set to put under another, with [`Server::mount`].
///
/// ```
/// use mcp_sdk::server::Mount;
/// use mcp_sdk::{Server, mcp_tool};
///
/// /// Shows the newest commits.
/// #[mcp_tool]
/// fn log() -> String {
///     "a1b2c3 First commit".to_owned()
/// }
///
/// let git = Server::new("git", "1.0.0").tool(LogTool);
/// let git = Mount::new(git).prefix("git_").filter(|item| item.name() != "push");
/// let server = Server::new("workbench", "1.0.0").mount(git);
/// ```
///
/// The inner server keeps its hooks, middleware, providers, methods, extensions and handle, and
/// they see its own names. It has its own state, and inherits the outer server's for types that it
/// has none of. The outer server's hooks and middleware wrap it, and see the outer names. The
/// limits, the store, the keys and the HTTP settings are the outer server's.
#[must_use = "pass it to `Server::mount`"]
pub struct Mount {
    server: Server,
    rules: MountRules,
}

impl Mount {
    /// Mounts every entry of `server`, under its own name.
    pub fn new(server: Server) -> Self {
        Self {
            server,
            rules: MountRules::default(),
        }
    }

    /// The tools, prompts and resources of an `#[mcp_tool] impl` block or trait.
    #[track_caller]
    pub fn tools<T: ToolSet>(set: T) -> Self {
        Self::new(Server::new(std::any::type_name::<T>(), "").tools(set))
    }

    /// Puts `prefix` before the name of each tool and prompt, with no separator. URIs and the names
    /// of methods stay as they are.
    pub fn prefix(mut self, prefix: impl Into<String>) -> Self {
        self.rules.prefix = prefix.into();
        self
    }

    /// Shows the tool or prompt `from` as `to`, with no prefix.
    pub fn rename(mut self, from: impl Into<String>, to: impl Into<String>) -> Self {
        self.rules.renames.insert(from.into(), to.into());
        self
    }

    /// Keeps only the entries that `keep` accepts, by their inner names. Any other is in no list,
    /// and using it fails as if it did not exist.
    pub fn filter(mut self, keep: impl Fn(Item<'_>) -> bool + Send + Sync + 'static) -> Self {
        self.rules.filters.push(Box::new(keep));
        self
    }
}

impl From<Server> for Mount {
    fn from(server: Server) -> Self {
        Self::new(server)
    }
}

impl fmt::Debug for Mount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mount")
            .field("server", &self.server)
            .field("prefix", &self.rules.prefix)
            .finish_non_exhaustive()
    }
}

impl Server {
    /// Serves the entries of another server or a [`Mount`]. Progress, streams, input requests,
    /// tasks, cancellation and change notifications pass through.
    ///
    /// The server fails to start if two entries would share a name or a URI, or if the inner
    /// server has an `auth` of its own, which would not be enforced.
    pub fn mount(mut self, mount: impl Into<Mount>) -> Self {
        let Mount { mut server, rules } = mount.into();
        self.root_middleware.append(&mut server.root_middleware);
        self.sources.push(Source::Mount(Arc::new(rules), server));
        self
    }

    /// Adds middleware to the root server, wherever this one is mounted. It runs inside the root
    /// server's own middleware.
    ///
    /// A mounted server's ordinary middleware sees only the requests that are routed to it. This
    /// also sees the handshake, subscriptions, log levels and tasks, which the root server handles.
    pub fn root_middleware(mut self, middleware: impl Middleware) -> Self {
        self.root_middleware.push(Box::new(middleware));
        self
    }
}
