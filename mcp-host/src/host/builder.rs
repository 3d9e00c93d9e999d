//! A host's servers and settings.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use mcp_sdk::client::ClientBuilder;
use mcp_sdk::types::{JsonObject, Tool};

use super::member::Settings;
use crate::config::Config;
use crate::source::Source;

pub(super) type Approve =
    Box<dyn Fn(Approval) -> BoxFuture<'static, Result<(), String>> + Send + Sync>;

/// A call that waits for [approval](HostBuilder::approve).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Approval {
    /// The server's name in the host.
    pub server: String,
    /// The tool, under the server's own name for it. Its annotations are unverified hints.
    pub tool: Tool,
    /// The arguments of the call.
    pub arguments: JsonObject,
}

/// The servers and settings of a [`Host`](super::Host). Call `start` to finish.
#[must_use = "a builder does nothing until it starts"]
pub struct HostBuilder {
    /// A disabled server has no source.
    pub(super) servers: BTreeMap<String, Option<Source>>,
    pub(super) settings: Settings,
    pub(super) approve: Option<Approve>,
    pub(super) startup_wait: Duration,
}

impl Default for HostBuilder {
    fn default() -> Self {
        Self {
            servers: BTreeMap::new(),
            settings: Settings {
                on_demand: false,
                client: Arc::new(|_, builder| builder),
                filters: Vec::new(),
            },
            approve: None,
            startup_wait: Duration::from_secs(5),
        }
    }
}

impl HostBuilder {
    /// Adds a server, replacing any with the same name.
    pub fn server(mut self, name: impl Into<String>, source: impl Into<Source>) -> Self {
        self.servers.insert(name.into(), Some(source.into()));
        self
    }

    /// Adds the servers of a configuration. A disabled one has a status and is never started.
    pub fn config(mut self, config: &Config) -> Self {
        for entry in config.entries() {
            let source = entry.is_enabled().then(|| entry.into());
            self.servers.insert(entry.name().to_owned(), source);
        }
        self
    }

    /// Connects to a server only once it is needed: for the list, a call or its client.
    pub fn on_demand(mut self) -> Self {
        self.settings.on_demand = true;
        self
    }

    /// How long a list waits for a server's first connection. The default is 5 seconds.
    pub fn startup_wait(mut self, wait: Duration) -> Self {
        self.startup_wait = wait;
        self
    }

    /// Changes the settings of each client, given its server's name: handlers, OAuth, limits.
    pub fn client(
        mut self,
        configure: impl Fn(&str, ClientBuilder) -> ClientBuilder + Send + Sync + 'static,
    ) -> Self {
        self.settings.client = Arc::new(configure);
        self
    }

    /// Exposes only the tools for which every filter is true, given the server's name and the tool
    /// under the server's own name for it. The others can be neither listed nor called.
    pub fn filter(
        mut self,
        predicate: impl Fn(&str, &Tool) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.settings.filters.push(Arc::new(predicate));
        self
    }

    /// Awaits `approve` before each call. An error rejects the call, and is the reason that the model
    /// reads. Concurrent calls are approved concurrently.
    pub fn approve<F>(mut self, approve: impl Fn(Approval) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(), String>> + Send + 'static,
    {
        self.approve = Some(Box::new(move |call| Box::pin(approve(call))));
        self
    }
}

impl fmt::Debug for HostBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HostBuilder")
            .field("servers", &self.servers.keys())
            .finish_non_exhaustive()
    }
}
