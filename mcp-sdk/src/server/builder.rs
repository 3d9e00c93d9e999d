//! A server before it starts.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use mcp_types::{Implementation, RpcError};

use super::additions::Additions;
use super::catalog::hook::{ErasedHook, Hook};
use super::catalog::middleware::{Middleware, ServerChain};
use super::catalog::provider;
use super::catalog::provider::{ErasedProvider, PromptProvider, ResourceProvider, ToolProvider};
use super::catalog::registry::List;
use super::catalog::source::Source;
use super::handle::ServerHandle;
use super::state::seal::KeyRing;
use super::state::session::hooks::EndedSession;
use crate::handler::context::{Context, Environment};
use crate::handler::endpoint::Endpoint;
use crate::handler::listing::Listing;
use crate::handler::method::MethodHandler;
use crate::handler::prompt::PromptHandler;
use crate::handler::resource::ResourceHandler;
use crate::handler::set::Group;
use crate::handler::set::{IntoHandler, ToolSet};
use crate::handler::state::State;
use crate::handler::tool::ToolHandler;
use crate::limits::Limits;
use mcp_auth::Principal;
use mcp_protocol::message::{Message, Payload};
use mcp_store::Store;

/// An MCP server. Add what it offers, then serve it over HTTP, stdio or any byte stream.
///
/// One server speaks every revision from 2024-11-05 to 2026-07-28 at once.
///
/// ```
/// use mcp_sdk::{Client, Server, mcp_tool};
///
/// /// Adds two integers.
/// #[mcp_tool]
/// fn add(a: i64, b: i64) -> i64 {
///     a + b
/// }
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let server = Server::new("calc", "1.0.0").tool(AddTool);
/// let client = Client::in_process(server).await?;
/// assert_eq!(client.add(1, 2).await?, 3);
/// # Ok(())
/// # }
/// ```
#[must_use = "a server does nothing until it is served"]
pub struct Server {
    pub(crate) handle: ServerHandle,
    pub(crate) info: Implementation,
    pub(crate) instructions: Option<String>,
    pub(crate) environment: Environment,
    pub(crate) hooks: Vec<Box<dyn ErasedHook>>,
    pub(crate) middleware: ServerChain,
    /// The root middleware of this server and its mounts, until it is mounted or starts.
    pub(crate) root_middleware: ServerChain,
    pub(crate) sources: Vec<Source<Server>>,
    pub(crate) fallback: Option<Endpoint>,
    pub(crate) additions: Additions,
    pub(crate) store: Option<Arc<dyn Store>>,
    pub(crate) keys: Option<KeyRing>,
    pub(crate) list_cache: Duration,
    pub(crate) local_principal: Option<Principal>,
    #[cfg(feature = "http-server")]
    pub(crate) http: super::http_settings::HttpSettings,
}

impl Server {
    /// An empty server. Clients receive its name and version.
    pub fn new(name: impl Into<String>, version: impl Into<String>) -> Self {
        Self {
            handle: ServerHandle::new(),
            info: Implementation::new(name, version),
            instructions: None,
            environment: Environment::default(),
            hooks: Vec::new(),
            middleware: ServerChain::default(),
            root_middleware: ServerChain::default(),
            sources: Vec::new(),
            fallback: None,
            additions: Additions::default(),
            store: None,
            keys: None,
            list_cache: Duration::ZERO,
            local_principal: None,
            #[cfg(feature = "http-server")]
            http: super::http_settings::HttpSettings::default(),
        }
    }

    /// Replaces the name and version with a fuller description: a title, icons, a website.
    pub fn info(mut self, info: Implementation) -> Self {
        self.info = info;
        self
    }

    /// Tells a model how to use this server.
    pub fn instructions(mut self, instructions: impl Into<String>) -> Self {
        self.instructions = Some(instructions.into());
        self
    }

    /// Adds a tool: `AddTool` for `#[mcp_tool] fn add`, or a [`ToolHandler`].
    ///
    /// # Panics
    ///
    /// If the server has a tool of that name, or the tool's schema cannot be enforced.
    #[track_caller]
    pub fn tool(self, tool: impl IntoHandler<ToolHandler>) -> Self {
        self.register(tool.into().0)
    }

    /// Adds the tools, prompts and resources of an `#[mcp_tool] impl` block or trait.
    ///
    /// # Panics
    ///
    /// As [`tool`](Self::tool) does.
    #[track_caller]
    pub fn tools(mut self, set: impl ToolSet) -> Self {
        for endpoint in Group::new(set).0 {
            self = self.register(endpoint);
        }
        self
    }

    /// Adds a prompt: `ReviewPrompt` for `#[mcp_prompt] fn review`, or a [`PromptHandler`].
    ///
    /// # Panics
    ///
    /// If the server has a prompt of that name.
    #[track_caller]
    pub fn prompt(self, prompt: impl IntoHandler<PromptHandler>) -> Self {
        self.register(prompt.into().0)
    }

    /// Adds a resource or template: `NoteResource` for `#[mcp_resource(..)] fn note`, or a
    /// [`ResourceHandler`]. A URI goes to the fixed resource that has it, or else to the first
    /// template added that matches it.
    ///
    /// # Panics
    ///
    /// If the server has one with that URI or template.
    #[track_caller]
    pub fn resource(self, resource: impl IntoHandler<ResourceHandler>) -> Self {
        self.register(resource.into().0)
    }

    /// Adds a request or notification of your own: `SearchMethod` for `#[mcp_method(..)] fn search`,
    /// or a [`MethodHandler`].
    ///
    /// The server refuses to start if it has the name twice, or the protocol has it.
    pub fn method(self, method: impl IntoHandler<MethodHandler>) -> Self {
        self.register(method.into().0)
    }

    /// Serves each request whose method is unknown, as a proxy must. `function` receives the entire
    /// message, like that of [`ToolHandler::raw`].
    pub fn fallback<F>(
        mut self,
        function: impl Fn(Context, Message) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Payload, RpcError>> + Send + 'static,
    {
        let listing = Listing::Method {
            name: "*".to_owned(),
            is_notification: false,
        };
        self.fallback = Some(Endpoint::raw(listing, function));
        self
    }

    /// Adds tools that are computed for each request and caller. They come after the registered
    /// ones, and among providers and mounts the first added wins a name.
    pub fn tool_provider(self, provider: impl ToolProvider) -> Self {
        self.provider(
            List::Tools,
            Box::new(provider::ToolSource(Arc::new(provider))),
        )
    }

    /// Adds prompts that are computed, as [`tool_provider`](Self::tool_provider) does tools.
    pub fn prompt_provider(self, provider: impl PromptProvider) -> Self {
        self.provider(
            List::Prompts,
            Box::new(provider::PromptSource(Arc::new(provider))),
        )
    }

    /// Adds resources and templates that are computed, as [`tool_provider`](Self::tool_provider)
    /// does tools.
    pub fn resource_provider(self, provider: impl ResourceProvider) -> Self {
        let provider = Arc::new(provider);
        self.provider(
            List::Resources,
            Box::new(provider::ResourceSource(Arc::clone(&provider))),
        )
        .provider(
            List::Templates,
            Box::new(provider::TemplateSource(provider)),
        )
    }

    fn provider(mut self, list: List, provider: Box<dyn ErasedProvider>) -> Self {
        self.sources.push(Source::Provider(list, provider));
        self
    }

    #[track_caller]
    pub(crate) fn register(mut self, mut endpoint: Endpoint) -> Self {
        for resource in std::mem::take(&mut endpoint.resources) {
            if !self.handle.0.registry().has_same_listing(&resource) {
                self = self.register(resource);
            }
        }
        if matches!(endpoint.descriptor.listing, Listing::Method { .. }) {
            let owner = self.additions.owner(&self.info.name);
            self.additions.methods.push((owner, endpoint));
            return self;
        }
        let replaced = self.handle.0.registry_mut().insert(endpoint);
        if let Some(replaced) = replaced {
            panic!(
                "`{}` is registered twice: remove one, or give it another `name` or URI",
                replaced.key()
            );
        }
        self
    }

    /// Shares `value` with every function that takes `&State<T>`. There is one value per type.
    pub fn state<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.environment.shared.insert(State::new(value));
        self
    }

    /// Wraps every tool call, prompt and resource read, on every transport. The first hook added is
    /// the outermost.
    pub fn hook(mut self, hook: impl Hook) -> Self {
        self.hooks.push(Box::new(hook));
        self
    }

    /// Wraps every message, on every transport. The first middleware added is the outermost, and
    /// all are outside the hooks.
    pub fn middleware(mut self, middleware: impl Middleware) -> Self {
        self.middleware.push(Box::new(middleware));
        self
    }

    /// Runs `hook` when a client opens a session, before the response to `initialize`. Its context
    /// has the caller, the [session](Context::session) and its [state](super::SessionState). An
    /// error rejects the session.
    ///
    /// It never runs for 2026-07-28, which has no sessions.
    pub fn on_session_start<F>(self, hook: impl Fn(Context) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(), RpcError>> + Send + 'static,
    {
        (self.handle.0.session_start.lock()).push(Arc::new(move |cx| Box::pin(hook(cx))));
        self
    }

    /// Runs `hook` when a session has ended, with its last state.
    ///
    /// If the client ends the session or its connection, it runs on the replica that observes that.
    /// If the session expires or is evicted, it runs within about 30 seconds on the replica that
    /// opened it, unless that has shut down. A store failure can repeat or skip a run, so do not
    /// rely on it to run exactly once.
    pub fn on_session_end<F>(self, hook: impl Fn(EndedSession) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        (self.handle.0.session_end.lock().0).push(Arc::new(move |ended| Box::pin(hook(ended))));
        self
    }

    /// Replaces the default limits.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.environment.limits = limits;
        self
    }

    /// Rejects tool arguments that would need coercion, such as `"7"` for a number.
    pub fn strict_arguments(mut self) -> Self {
        self.environment.strict = true;
        self
    }

    /// Ignores arguments that a tool or prompt does not read, which are rejected by default.
    ///
    /// It is for hosts that add their own keys to calls. Published schemas are unchanged, and a key
    /// that looks like a misspelled argument is still rejected.
    pub fn allow_unknown_arguments(mut self) -> Self {
        self.environment.allows_unknown_arguments = true;
        self
    }

    /// Sends an error's causes after its text, as `outer: inner`. Causes can hold paths, queries and
    /// secrets, so by default they go only to the log.
    pub fn expose_error_causes(mut self) -> Self {
        self.environment.exposes_causes = true;
        self
    }

    /// Lets clients keep the lists and the discovery result for this long. The default is zero.
    pub fn list_cache(mut self, ttl: Duration) -> Self {
        self.list_cache = ttl;
        self
    }

    /// Keeps sessions, event logs and tasks in `store`. Servers with one store are replicas: any of
    /// them takes any request. A store that other processes share needs a
    /// [`key_ring`](Self::key_ring) too. The default is memory.
    pub fn store(mut self, store: impl Store) -> Self {
        self.store = Some(Arc::new(store));
        self
    }

    /// Seals request state with these keys. The default is a random key, which no other process has
    /// and which a restart forgets.
    pub fn key_ring(mut self, keys: KeyRing) -> Self {
        self.keys = Some(keys);
        self
    }

    /// Sets the caller's principal on stdio and in process, where there is no token. Without it,
    /// calls of a function that needs scopes or a `&Principal` are rejected there.
    pub fn local_principal(mut self, principal: Principal) -> Self {
        self.local_principal = Some(principal);
        self
    }

    /// A handle that changes this server while it runs, and shuts it down.
    ///
    /// Once a handle exists, the server advertises prompts and resources even while it has none.
    pub fn handle(&self) -> ServerHandle {
        self.handle.0.registry_mut().can_change = true;
        self.handle.clone()
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server")
            .field("name", &self.info.name)
            .field("version", &self.info.version)
            .finish_non_exhaustive()
    }
}
