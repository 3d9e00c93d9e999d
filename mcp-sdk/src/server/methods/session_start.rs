//! Runs the hooks for a new session, and watches for its expiry.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use mcp_types::{ProtocolVersion, RpcError};
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::handler::caller::{Caller, Channel};
use crate::handler::context::{Context, Environment};
use crate::handler::request_error::RequestError;
use crate::runtime;
use crate::server::core::Core;
use crate::server::running_call::report_panic;
use crate::server::state::cluster::Signal;
use crate::server::state::lifecycle::Phase;
use crate::server::state::session;
use crate::server::state::session::hooks::StartHook;
use mcp_protocol::envelope::Request;
use mcp_store::Kind;

/// The interval at which the store is polled for a session's expiry, which has no signal.
const POLL_INTERVAL: Duration = Duration::from_secs(30);
/// How long to wait for the signal that follows the deletion of a session.
const SIGNAL_TIMEOUT: Duration = Duration::from_secs(2);

/// Runs the start hooks for the session that `request` opened. If one fails, the session is
/// deleted.
pub(super) async fn begin(
    core: &Core,
    request: &Request,
    caller: &Caller,
    version: ProtocolVersion,
) -> Result<(), RequestError> {
    let channel = caller.channel()?;
    for (environment, hook) in start_hooks(core) {
        let mut caller = caller.clone();
        caller.version = version;
        caller.record = session::load(&core.cluster, channel).await?;
        let cx = Context::without_stream(&environment, request.clone(), caller);
        let started = AssertUnwindSafe(async { hook(cx.clone()).await }).catch_unwind();
        let started: Result<(), RpcError> = started
            .await
            .unwrap_or_else(|panic| Err(report_panic(&cx, &*panic)));
        if let Err(error) = started {
            match &channel.local {
                Some(local) => *local.lock() = None,
                None => {
                    core.cluster
                        .store
                        .delete(Kind::Session, &channel.id)
                        .await?
                }
            }
            return Err(error.into());
        }
    }
    // A dedicated connection and an HTTP+SSE stream end their own sessions.
    if channel.local.is_none() && caller.record.is_none() {
        watch_expiry(core, channel.clone());
    }
    Ok(())
}

fn start_hooks(core: &Core) -> Vec<(Arc<Environment>, StartHook)> {
    let own = core.live.session_start.lock().clone();
    let own = own
        .into_iter()
        .map(|hook| (Arc::clone(&core.environment), hook));
    own.chain(core.mounts().flat_map(|inner| start_hooks(inner)))
        .collect()
}

/// Runs the end hooks if the session disappears without a signal, by expiry or eviction. For a
/// deleted session, the replica that deletes it runs them.
fn watch_expiry(core: &Core, channel: Channel) {
    let hooks = core.session_end_hooks();
    if hooks.0.is_empty() {
        return;
    }
    let (cluster, lifecycle) = (Arc::clone(&core.cluster), Arc::clone(core.live.lifecycle()));
    let deleted = Arc::new(Notify::new());
    let watch = cluster.watch(Arc::clone(&channel.id), {
        let deleted = Arc::clone(&deleted);
        move |signal| {
            if matches!(signal, Signal::Ended) {
                deleted.notify_one();
            }
            false
        }
    });
    let expired = async move {
        // Polls twice per idle timeout, so that the last read follows the last change.
        let (interval, mut last) = (POLL_INTERVAL.min(cluster.limits.session_idle / 2), None);
        loop {
            match session::load(&cluster, &channel).await {
                Ok(None) => break,
                Ok(record) => last = record,
                Err(_) => {}
            }
            timeout(interval, deleted.notified()).await.err()?;
        }
        timeout(SIGNAL_TIMEOUT, deleted.notified()).await.err()?;
        Some((channel.id, last))
    };
    tokio::spawn(runtime::boxed(async move {
        let _watch = watch;
        tokio::select! {
            expired = expired => if let Some((id, record)) = expired {
                hooks.run(id, record).await;
            },
            () = lifecycle.wait_for_phase(Phase::Closing) => {}
        }
    }));
}
