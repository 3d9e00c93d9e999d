//! A server that has started: what every transport and request shares.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::Extensions;
use mcp_types::{Implementation, JsonObject, RpcError};
use parking_lot::Mutex;

use super::catalog::hook::ErasedHook;
use super::catalog::middleware::{Forward, ServerChain};
use super::catalog::registry::List;
use super::catalog::source::Source;
use super::handle::MutableState;
use super::state::cluster::Cluster;
use super::state::lifecycle::Permit;
use super::state::seal::KeyRing;
use super::state::session::hooks::EndHooks;
use crate::handler::caller::Caller;
use crate::handler::context::{Context, Environment, Interceptor};
use crate::handler::endpoint::Endpoint;
use crate::handler::outcome::Replier;
use crate::handler::request_error::RequestError;
use crate::limits::Limits;
use crate::middleware::{Destination, Direction};
use mcp_auth::Principal;
use mcp_protocol::envelope::Request;
use mcp_protocol::message::{Message, Payload};
use mcp_store::budget::{Budget, QuotaKey, SlotKind};

pub(crate) struct Core {
    pub(crate) live: Arc<MutableState>,
    pub(crate) environment: Arc<Environment>,
    pub(crate) cluster: Arc<Cluster>,
    pub(crate) info: Implementation,
    pub(crate) instructions: Option<String>,
    pub(crate) hooks: Vec<Box<dyn ErasedHook>>,
    pub(crate) middleware: ServerChain,
    /// In the order in which they are listed and searched, after the registry.
    pub(crate) sources: Vec<Source<Arc<Core>>>,
    pub(crate) fallback: Option<Arc<Endpoint>>,
    /// The settings of each extension, by id. Those of mounted servers are here too.
    pub(crate) extensions: JsonObject,
    /// The first revision of each extension that older revisions lack.
    pub(crate) extensions_since: Vec<(String, mcp_types::ProtocolVersion)>,
    /// The members that extensions add to the filter of `subscriptions/listen`, with their
    /// notifications.
    pub(crate) list_filters: Vec<(String, String)>,
    pub(crate) local_principal: Option<Principal>,
    /// The background work of extensions, which ends when this is dropped.
    pub(crate) background: Mutex<tokio::task::JoinSet<()>>,
    pub(crate) keys: KeyRing,
    pub(crate) list_cache: Duration,
    /// Sessions opened since the gauge last read zero.
    #[cfg(feature = "metrics")]
    pub(crate) sessions_opened: Arc<std::sync::atomic::AtomicU64>,
}

impl Core {
    pub(crate) fn admit_call(&self, caller: &Caller) -> Result<Permit, RequestError> {
        self.admit(SlotKind::Calls, || caller.quota_key())
    }

    pub(crate) fn admit_stream(&self, caller: &Caller) -> Result<Permit, RequestError> {
        self.admit(SlotKind::Streams, || caller.quota_key())
    }

    pub(crate) fn admit(
        &self,
        kind: SlotKind,
        quota_key: impl FnOnce() -> Option<QuotaKey>,
    ) -> Result<Permit, RequestError> {
        let slot = self.budget().acquire_slot(kind, quota_key);
        Ok(self
            .live
            .lifecycle()
            .create_permit(slot.map_err(RequestError::busy)?))
    }

    pub(crate) fn budget(&self) -> &Arc<Budget> {
        &self.environment.budget
    }

    pub(crate) fn mounts(&self) -> impl Iterator<Item = &Arc<Core>> {
        self.sources.iter().filter_map(|source| match source {
            Source::Mount(_, inner) => Some(inner),
            Source::Provider(..) => None,
        })
    }

    /// Whether this server or one below it has a provider whose list passes `test`.
    pub(crate) fn provides(&self, test: &dyn Fn(List) -> bool) -> bool {
        self.sources.iter().any(|source| match source {
            Source::Provider(list, _) => test(*list),
            Source::Mount(_, inner) => inner.provides(test),
        })
    }

    /// Whether the server advertises the capability that `list` belongs to.
    pub(crate) fn offers(&self, list: List) -> bool {
        let is_own = self.live.registry().offers(list);
        is_own
            || self.sources.iter().any(|source| match source {
                Source::Provider(provided, _) => provided.shares_capability(list),
                Source::Mount(_, inner) => inner.offers(list),
            })
    }

    /// Whether some call may become a task, now or after a change.
    pub(crate) fn offers_tasks(&self) -> bool {
        let registry = self.live.registry();
        registry.can_change
            || registry.all().any(|endpoint| endpoint.task.is_some())
            || self.provides(&|list| list == List::Tools)
            || self.mounts().any(|inner| inner.offers_tasks())
    }

    /// Whether user code can make a list differ between callers.
    pub(crate) fn lists_vary(&self) -> bool {
        !(self.hooks.is_empty() && self.middleware.is_empty())
            || self.provides(&|_| true)
            || self.mounts().any(|inner| inner.lists_vary())
    }

    /// The session end hooks of this server, and then those of its mounts.
    pub(crate) fn session_end_hooks(&self) -> EndHooks {
        let mut hooks = self.live.session_end.lock().clone();
        (hooks.0).extend(self.mounts().flat_map(|inner| inner.session_end_hooks().0));
        hooks
    }

    pub(crate) fn has_fallback(&self) -> bool {
        self.fallback.is_some() || self.mounts().any(|inner| inner.has_fallback())
    }

    pub(crate) fn limits(&self) -> &Limits {
        &self.environment.limits
    }

    pub(crate) fn replier<'a>(&'a self, request: &'a Request, caller: &Caller) -> Replier<'a> {
        Replier {
            id: &request.id,
            version: caller.version,
            server_info: &self.environment.server_info,
        }
    }
}

impl Interceptor for Core {
    fn filter_notification(&self, cx: &Context, notification: Message) -> Option<Message> {
        self.middleware.filter_outgoing(cx, notification)
    }

    fn intercept_request<'a>(
        &'a self,
        cx: &'a Context,
        request: Message,
        next: &'a dyn Destination<RpcError, Extensions>,
    ) -> BoxFuture<'a, Result<Payload, RpcError>> {
        Box::pin(Forward::new(&self.middleware, Direction::ToClient, cx, next).run(request))
    }
}
