//! Turns a `Server` into a running `Core`, and rejects a configuration that would fail in a later
//! call.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use mcp_types::{Implementation, JsonObject};
use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::additions::{Requirement, Setup, Work};
use super::builder::Server;
use super::catalog::registry::List;
use super::catalog::source::{MountRules, Source};
use super::core::Core;
use super::handle::ServerHandle;
use super::state::cluster::Cluster;
use super::state::lifecycle::{Lifecycle, Phase};
use super::state::seal::KeyRing;
use crate::handler::context::Environment;
use crate::handler::descriptor::Need;
use crate::handler::endpoint::Endpoint;
use crate::handler::inject::missing_state;
use crate::handler::listing::Listing;
use crate::runtime;
use mcp_protocol::method::Method;
use mcp_protocol::{json, keys};
use mcp_store::budget::Budget;

/// What the root server shares with every mounted server.
struct RootState {
    cluster: Arc<Cluster>,
    lifecycle: Arc<Lifecycle>,
    keys: KeyRing,
}

/// The parts of all servers in a tree that start together.
#[derive(Default)]
pub(crate) struct Collected {
    /// The owner of each method and extension id. They are never renamed, so each must be unique.
    method_owners: BTreeMap<String, String>,
    extension_owners: BTreeMap<String, String>,
    background: Vec<(String, Work, ServerHandle)>,
    #[cfg(feature = "http-server")]
    pub(crate) routes: Vec<super::additions::ExtensionRoute>,
}

pub(crate) fn invalid(message: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, message)
}

impl Core {
    /// Builds the core, and the parts that remain for its transport and for
    /// [`run_background`](Self::run_background).
    pub(crate) fn prepare(mut server: Server) -> io::Result<(Arc<Self>, Collected)> {
        let (store, keys) = (server.store.take(), server.keys.take());
        if keys.is_none() && store.as_ref().is_some_and(|store| store.is_shared()) {
            return Err(invalid("a server with a shared store needs a key that all its replicas have: give it one with `Server::key_ring`".to_owned()));
        }
        server.middleware.append(&mut server.root_middleware);
        // Icons can be large, so only discovery carries them.
        let short_info = Implementation::new(server.info.name.clone(), server.info.version.clone());
        json::write_key(&mut server.environment.server_info, keys::SERVER_INFO);
        json::write_value(&mut server.environment.server_info, &short_info);
        let (live, limits) = (&server.handle.0, server.environment.limits.clone());
        let budget = Arc::new(Budget::new(&limits.to_budget_limits()));
        server.environment.budget = Arc::clone(&budget);
        let store = store.map(|store| live.lifecycle().guard_store(store, keys.as_ref()));
        let root = RootState {
            cluster: Cluster::new(store, Arc::clone(&live.changes), limits, budget),
            lifecycle: Arc::clone(live.lifecycle()),
            keys: keys.unwrap_or_else(KeyRing::random),
        };
        let mut collected = Collected::default();
        let core = assemble(server, &root, &mut collected).map_err(invalid)?;
        Ok((core, collected))
    }

    /// The last step of startup, so that no work runs for a server whose configuration is rejected.
    pub(crate) fn run_background(&self, collected: Collected) -> io::Result<()> {
        for (owner, work, handle) in collected.background {
            let runtime = Handle::try_current().map_err(|_| {
                invalid(format!(
                    "{owner} has background work: start the server inside a tokio runtime"
                ))
            })?;
            let lifecycle = Arc::clone(self.live.lifecycle());
            let work = work(handle);
            let until_closing = runtime::boxed(async move {
                tokio::select! {
                    () = work => {}
                    () = lifecycle.wait_for_phase(Phase::Closing) => {}
                }
            });
            self.background.lock().spawn_on(until_closing, &runtime);
        }
        Ok(())
    }
}

fn assemble(
    server: Server,
    root: &RootState,
    collected: &mut Collected,
) -> Result<Arc<Core>, String> {
    let Server {
        handle,
        info,
        instructions,
        mut environment,
        hooks,
        middleware,
        sources,
        fallback,
        additions,
        list_cache,
        local_principal,
        ..
    } = server;
    let live = Arc::clone(&handle.0);
    let mut extensions = declare_extensions(additions.extensions, &info.name, collected)?;
    for (owner, endpoint) in additions.methods {
        let name = endpoint.key();
        if Method::parse(name).is_some() {
            return Err(format!(
                "the method `{name}` of {owner} belongs to the protocol: give it another name, or change the protocol's with middleware"
            ));
        }
        claim_name(&mut collected.method_owners, "method", name, owner)?;
        live.registry_mut().insert(endpoint);
    }
    for endpoint in live.registry().all() {
        for need in endpoint.descriptor.needs {
            if let Need::State { name, is_in } = need
                && !is_in(&environment.shared)
            {
                return Err(missing_state(endpoint.key(), name()));
            }
        }
    }
    live.registry_mut().can_change |= !additions.background.is_empty();
    let work = additions.background.into_iter();
    collected
        .background
        .extend(work.map(|(owner, work)| (owner, work, handle.clone())));
    #[cfg(feature = "http-server")]
    collected.routes.extend(additions.routes);

    let mut extensions_since = additions.since;
    let (mut started, mut list_filters) = (Vec::new(), additions.list_filters);
    for (index, source) in sources.into_iter().enumerate() {
        started.push(match source {
            Source::Provider(list, provider) => Source::Provider(list, provider),
            Source::Mount(rules, inner) => {
                let inner = assemble(inherit(inner, &environment, index, root)?, root, collected)?;
                check_renames(&rules, &inner)?;
                extensions.extend(inner.extensions.clone());
                extensions_since.extend_from_slice(&inner.extensions_since);
                list_filters.extend_from_slice(&inner.list_filters);
                Source::Mount(rules, inner)
            }
        });
    }
    live.cluster.get_or_init(|| Arc::clone(&root.cluster));
    live.keys.get_or_init(|| root.keys.clone());
    environment.shared.insert(handle);
    let core = Core {
        live,
        environment: Arc::new(environment),
        cluster: Arc::clone(&root.cluster),
        info,
        instructions,
        hooks,
        middleware,
        sources: started,
        fallback: fallback.map(Arc::new),
        extensions,
        extensions_since,
        list_filters,
        local_principal,
        background: Mutex::default(),
        keys: root.keys.clone(),
        list_cache,
        #[cfg(feature = "metrics")]
        sessions_opened: Arc::default(),
    };
    if core.mounts().next().is_some() || !additions.requirements.is_empty() {
        check_entries(&core, &additions.requirements)?;
    }
    Ok(Arc::new(core))
}

/// Copies the settings that a mounted server inherits from its parent.
fn inherit(
    mut inner: Server,
    outer: &Environment,
    index: usize,
    root: &RootState,
) -> Result<Server, String> {
    #[cfg(all(feature = "auth-server", feature = "http-server"))]
    if inner.http.protection.is_some() {
        return Err(format!(
            "the mounted server `{}` has `auth`, which only the root server can enforce: move it there",
            inner.info.name
        ));
    }
    let mut shared = outer.shared.clone();
    shared.extend(inner.environment.shared);
    inner.environment = Environment {
        shared,
        limits: outer.limits.clone(),
        budget: Arc::clone(&outer.budget),
        exposes_causes: outer.exposes_causes || inner.environment.exposes_causes,
        strict: outer.strict || inner.environment.strict,
        allows_unknown_arguments: outer.allows_unknown_arguments
            || inner.environment.allows_unknown_arguments,
        server_info: outer.server_info.clone(),
        mount_path: [&outer.mount_path[..], &[index]].concat(),
    };
    inner
        .handle
        .0
        .outer_lifecycle
        .get_or_init(|| Arc::clone(&root.lifecycle));
    Ok(inner)
}

fn declare_extensions(
    extensions: Vec<(String, JsonObject)>,
    server: &str,
    collected: &mut Collected,
) -> Result<JsonObject, String> {
    let mut declared = JsonObject::new();
    for (id, settings) in extensions {
        let owner = format!("the server `{server}`");
        if id == keys::TASKS_EXTENSION {
            return Err(format!(
                "the extension `{id}` of {owner} is built into the SDK: mark a tool with `task` to use it"
            ));
        }
        if id
            .split_once('/')
            .is_none_or(|(domain, name)| domain.is_empty() || name.is_empty())
        {
            return Err(format!(
                "the extension id `{id}` of {owner} needs a reversed domain and a name, as in `com.example/search`"
            ));
        }
        claim_name(&mut collected.extension_owners, "extension", &id, owner)?;
        declared.insert(id, settings.into());
    }
    Ok(declared)
}

fn claim_name(
    owners: &mut BTreeMap<String, String>,
    kind: &str,
    name: &str,
    owner: String,
) -> Result<(), String> {
    match owners.insert(name.to_owned(), owner.clone()) {
        Some(first) => Err(format!(
            "the {kind} `{name}` is added twice, by {first} and by {owner}: remove one"
        )),
        None => Ok(()),
    }
}

/// The registered entries of a server and its mounts under their outer names, each with the name of
/// its server.
fn collect_listings(core: &Core) -> Vec<(Listing, &str)> {
    let own = |endpoint: &Arc<Endpoint>| (endpoint.descriptor.listing.clone(), &*core.info.name);
    let mut all: Vec<_> = core.live.registry().all().map(own).collect();
    for source in &core.sources {
        if let Source::Mount(rules, inner) = source {
            let visible = collect_listings(inner)
                .into_iter()
                .filter(|(listing, _)| rules.passes_filters(listing));
            all.extend(visible.map(|(listing, server)| (rules.outer_listing(listing), server)));
        }
    }
    all
}

/// A misspelled rename would leave a tool under an unexpected name.
fn check_renames(rules: &MountRules, inner: &Core) -> Result<(), String> {
    fn can_change(core: &Core) -> bool {
        core.live.registry().can_change || core.mounts().any(|inner| can_change(inner))
    }
    if rules.renames.is_empty() || can_change(inner) || inner.provides(&|_| true) {
        return Ok(());
    }
    let all = collect_listings(inner);
    match rules
        .renames
        .keys()
        .find(|from| !all.iter().any(|(listing, _)| listing.key() == *from))
    {
        Some(from) => Err(format!(
            "`{from}` is renamed, but the mounted server `{}` has no such tool or prompt",
            inner.info.name
        )),
        None => Ok(()),
    }
}

fn check_entries(core: &Core, requirements: &[(String, Requirement)]) -> Result<(), String> {
    let (listings, servers): (Vec<_>, Vec<_>) = collect_listings(core).into_iter().unzip();
    let mut seen = BTreeMap::new();
    for (listing, server) in listings.iter().zip(servers) {
        let key = listing.key();
        if let Some(first) = seen.insert((List::from_listing(listing).member(), key), server) {
            return Err(format!(
                "`{key}` is offered twice, by the server `{first}` and by the server `{server}`: give a mount a prefix, a rename or a filter"
            ));
        }
    }
    let setup = Setup {
        extensions: &core.extensions,
        listings: &listings,
    };
    requirements.iter().try_for_each(|(owner, check)| {
        check(&setup).map_err(|reason| format!("{owner} cannot start: {reason}"))
    })
}
