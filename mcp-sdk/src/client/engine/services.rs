//! The state of a client that outlives its sessions.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use super::catalog::cache::ResultCache;
use super::catalog::listeners::Listeners;
use super::catalog::tool_hints::ToolHints;
use super::incoming::responder::Responder;
use super::observe::ClientObserver;
use super::settings::ClientSettings;
use crate::client::change::Change;
use crate::client::clock::ActivityClock;
use crate::client::violations::ViolationLog;

/// Shared by calls and incoming messages. It owns no transport, so a transport can hold it without
/// a reference cycle.
pub(crate) struct ClientServices {
    pub(crate) settings: Arc<ClientSettings>,
    pub(crate) clock: Arc<ActivityClock>,
    pub(super) violations: Arc<ViolationLog>,
    pub(crate) cache: ResultCache,
    pub(super) tool_hints: ToolHints,
    pub(super) listeners: Listeners,
    pub(super) responder: Responder,
    pub(super) observer: ClientObserver,
    /// A copy of the newest session's field, which a call reads without a lock.
    pub(super) has_session_tasks: AtomicBool,
    /// Maps the id of a task-augmented `tools/call`, which stays the task's progress token, to the
    /// id of the `tasks/result` request that awaits the task.
    pub(super) progress_routes: parking_lot::Mutex<HashMap<u64, u64>>,
    last_id: AtomicU64,
}

impl ClientServices {
    pub(crate) fn new(settings: ClientSettings) -> Arc<Self> {
        let (settings, clock) = (Arc::new(settings), Arc::<ActivityClock>::default());
        let observer = ClientObserver::new();
        Arc::new(Self {
            cache: ResultCache::new(settings.max_cache_bytes),
            tool_hints: ToolHints::new(settings.max_list_items),
            violations: Arc::default(),
            listeners: Listeners::default(),
            responder: Responder::new(settings.clone(), clock.clone(), observer.clone()),
            observer,
            has_session_tasks: AtomicBool::new(false),
            progress_routes: parking_lot::Mutex::default(),
            last_id: AtomicU64::new(0),
            settings,
            clock,
        })
    }

    /// Allocates a request id.
    pub(super) fn next_id(&self) -> u64 {
        self.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }

    /// Invalidates the cached data that `change` affects.
    pub(super) fn invalidate(&self, change: &Change) {
        self.cache.invalidate(change);
        if matches!(change, Change::Tools | Change::Unknown) {
            self.tool_hints.invalidate(change);
        }
    }
}
