//! Changing a server while it runs.

use std::fmt;
use std::sync::{Arc, OnceLock};

use mcp_types::RpcError;
use parking_lot::{Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard};

use super::catalog::registry::{List, Registry};
use super::state::changes::{Change, Changes};
use super::state::cluster::Cluster;
use super::state::lifecycle::Lifecycle;
use super::state::seal::KeyRing;
use super::state::session::hooks::{EndHooks, StartHook};
use crate::handler::context::Context;
use crate::handler::descriptor::Need;
use crate::handler::endpoint::Endpoint;
use crate::handler::inject::Inject;
use crate::handler::outcome::Outcome;
use crate::handler::prompt::PromptHandler;
use crate::handler::resource::ResourceHandler;
use crate::handler::set::Group;
use crate::handler::set::{IntoHandler, ToolSet};
use crate::handler::tool::ToolHandler;
use mcp_store::budget::MemoryBudget;
use mcp_store::{ExtensionRecords, Store};

/// Changes a running server, and notifies subscribed clients as their revision requires. Get one
/// from [`Server::handle`](crate::Server::handle), or take it as `&ServerHandle`.
///
/// Notifications reach the clients of every replica. Handlers are code, so they are added and
/// removed on this replica only: make the same change on each.
///
/// ```
/// use mcp_sdk::mcp_tool;
/// use mcp_sdk::server::ServerHandle;
///
/// /// Retires the old search.
/// #[mcp_tool]
/// fn retire(server: &ServerHandle) -> bool {
///     server.remove_tool("search_v1")
/// }
/// ```
#[derive(Clone)]
pub struct ServerHandle(pub(crate) Arc<MutableState>);

/// The part of a server that changes while it runs.
#[derive(Default)]
pub(crate) struct MutableState {
    registry: RwLock<Registry>,
    pub(crate) changes: Arc<Changes>,
    pub(crate) session_start: Mutex<Vec<StartHook>>,
    pub(crate) session_end: Mutex<EndHooks>,
    own_lifecycle: Arc<Lifecycle>,
    /// Set if the server is mounted: it then starts and stops with the one at the top.
    pub(crate) outer_lifecycle: OnceLock<Arc<Lifecycle>>,
    /// Set when the server starts.
    pub(crate) cluster: OnceLock<Arc<Cluster>>,
    pub(crate) keys: OnceLock<KeyRing>,
}

impl MutableState {
    pub(crate) fn lifecycle(&self) -> &Arc<Lifecycle> {
        self.outer_lifecycle.get().unwrap_or(&self.own_lifecycle)
    }

    pub(crate) fn registry(&self) -> RwLockReadGuard<'_, Registry> {
        self.registry.read()
    }

    pub(crate) fn registry_mut(&self) -> RwLockWriteGuard<'_, Registry> {
        self.registry.write()
    }
}

impl ServerHandle {
    pub(crate) fn new() -> Self {
        Self(Arc::default())
    }

    /// Adds a tool, replacing any with its name. Running calls continue.
    pub fn add_tool(&self, tool: impl IntoHandler<ToolHandler>) {
        self.add(tool.into().0, Change::Tools);
    }

    /// Adds a prompt, replacing any with its name.
    pub fn add_prompt(&self, prompt: impl IntoHandler<PromptHandler>) {
        self.add(prompt.into().0, Change::Prompts);
    }

    /// Adds a resource or template, replacing any with its URI or template.
    pub fn add_resource(&self, resource: impl IntoHandler<ResourceHandler>) {
        self.add(resource.into().0, Change::Resources);
    }

    /// Atomically adds the entries of an `#[mcp_tool]` block, group or trait, replacing any with
    /// the same names. Clients receive one notification for each list that changes.
    pub fn add_tools(&self, set: impl ToolSet) {
        let mut endpoints = Group::new(set).0;
        let resources = endpoints
            .iter_mut()
            .flat_map(|entry| std::mem::take(&mut entry.resources));
        let resources: Vec<_> = resources.collect();
        let (mut registry, mut lists, mut replaced) =
            (self.0.registry_mut(), Vec::new(), Vec::new());
        for endpoint in resources.into_iter().chain(endpoints) {
            lists.push(List::from_listing(&endpoint.descriptor.listing));
            replaced.push(registry.insert(endpoint));
        }
        drop(registry);
        self.announce_lists(&lists);
    }

    /// Atomically removes the entries with the names that `set` has, and returns whether any
    /// existed. Pass a clone of what was added.
    pub fn remove_tools(&self, set: impl ToolSet) -> bool {
        let endpoints = Group::new(set).0;
        let mut registry = self.0.registry_mut();
        let removed = endpoints.iter().filter_map(|endpoint| {
            let list = List::from_listing(&endpoint.descriptor.listing);
            Some((list, registry.remove(list, endpoint.key())?))
        });
        let (lists, _removed): (Vec<_>, Vec<_>) = removed.unzip();
        drop(registry);
        self.announce_lists(&lists);
        !lists.is_empty()
    }

    /// Removes a tool, and returns whether it existed.
    pub fn remove_tool(&self, name: &str) -> bool {
        self.remove(List::Tools, name, Change::Tools)
    }

    /// Removes a prompt, and returns whether it existed.
    pub fn remove_prompt(&self, name: &str) -> bool {
        self.remove(List::Prompts, name, Change::Prompts)
    }

    /// Removes the resource with this URI or template, and returns whether it existed.
    pub fn remove_resource(&self, uri: &str) -> bool {
        self.remove(List::Resources, uri, Change::Resources)
            || self.remove(List::Templates, uri, Change::Resources)
    }

    /// Notifies clients that the tools of a [provider](super::ToolProvider) have changed.
    pub fn tools_changed(&self) {
        self.announce(Change::Tools);
    }

    /// Notifies clients that the prompts of a [provider](super::PromptProvider) have changed.
    pub fn prompts_changed(&self) {
        self.announce(Change::Prompts);
    }

    /// Notifies clients that the resources or templates of a [provider](super::ResourceProvider) have
    /// changed.
    pub fn resources_changed(&self) {
        self.announce(Change::Resources);
    }

    /// Notifies the clients that subscribed to `uri` that its contents have changed.
    pub fn resource_updated(&self, uri: impl Into<String>) {
        self.announce(Change::Updated(uri.into()));
    }

    /// Shuts the server down, and resolves when its calls have ended.
    ///
    /// The readiness check fails at once. Requests are still served until the calls that were
    /// running have ended; then the listener and the open streams close. What runs past
    /// [`Limits::drain_time`](super::Limits::drain_time) is ended with an error.
    pub async fn shutdown(&self) {
        self.0.lifecycle().begin_drain();
        if let Some(cluster) = self.0.cluster.get() {
            self.0.lifecycle().drain(cluster).await;
        }
    }

    /// Whether the server accepts more requests: it has not begun to shut down.
    pub fn is_ready(&self) -> bool {
        self.0.lifecycle().is_ready()
    }

    fn add(&self, mut endpoint: Endpoint, change: Change) {
        for resource in std::mem::take(&mut endpoint.resources) {
            self.add(resource, Change::Resources);
        }
        let _replaced = self.0.registry_mut().insert(endpoint);
        self.announce(change);
    }

    fn remove(&self, list: List, key: &str, change: Change) -> bool {
        let removed = self.0.registry_mut().remove(list, key);
        removed.inspect(|_| self.announce(change)).is_some()
    }

    fn announce_lists(&self, changed: &[List]) {
        for (list, change) in [
            (List::Tools, Change::Tools),
            (List::Prompts, Change::Prompts),
            (List::Resources, Change::Resources),
        ] {
            if changed.iter().any(|entry| entry.shares_capability(list)) {
                self.announce(change);
            }
        }
    }

    fn announce(&self, change: Change) {
        if let Some(cluster) = self.0.cluster.get() {
            cluster.announce(change);
        }
    }
}

/// # For extensions
///
/// These return `None` until the server has started.
impl ServerHandle {
    /// The server's store, which its replicas share. Start the names of your logs and channels with
    /// your extension's id. For records, use [`records`](Self::records).
    pub fn store(&self) -> Option<Arc<dyn Store>> {
        Some(Arc::clone(&self.0.cluster.get()?.store))
    }

    /// The records of `namespace`, which should be your extension's id, in the server's store.
    pub fn records(&self, namespace: &str) -> Option<ExtensionRecords> {
        Some(ExtensionRecords::new(self.store()?, namespace))
    }

    /// The server's memory budget. Reserve in it what you buffer on behalf of callers.
    pub fn memory_budget(&self) -> Option<MemoryBudget> {
        Some(self.0.cluster.get()?.budget.memory().clone())
    }

    /// Encrypts and signs `bytes` with the server's [key ring](crate::Server::key_ring), for a
    /// client or a store to keep. They open only for the same `purpose`, so put in it whatever
    /// they must be bound to, such as a principal.
    pub fn seal(&self, purpose: &str, bytes: &[u8]) -> Option<String> {
        self.0.keys.get()?.seal_bytes(&binding(purpose), bytes)
    }

    /// What was [sealed](Self::seal) for `purpose` by any replica, unless it was altered.
    pub fn open(&self, purpose: &str, sealed: &str) -> Option<Vec<u8>> {
        self.0
            .keys
            .get()?
            .open_bytes(&binding(purpose), sealed)
            .ok()
    }

    /// Sends the notification `method` of an [extension's list](super::Extension::list_filter) to
    /// the clients of every replica that listen for it.
    pub fn list_changed(&self, method: impl Into<String>) {
        self.announce(Change::Extension(method.into()));
    }
}

/// The binding of request state is a digest without spaces, so no `purpose` can collide with it.
fn binding(purpose: &str) -> String {
    format!("extension {purpose}")
}

impl Inject for ServerHandle {
    const NEED: Need = Need::Handle;

    fn inject(cx: &Context) -> Result<&Self, Outcome> {
        cx.environment()
            .shared
            .get()
            .ok_or_else(|| RpcError::internal("this context has no server").into())
    }
}

impl fmt::Debug for ServerHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerHandle")
            .field("is_ready", &self.is_ready())
            .finish_non_exhaustive()
    }
}
