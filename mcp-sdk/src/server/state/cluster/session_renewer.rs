//! Keeps the sessions that have a live call or stream from expiring or being evicted.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::lease::{self, HEARTBEAT};
use super::receivers::Receivers;
use super::signal::Signal;
use crate::runtime;
use mcp_store::{Kind, Store, StoreError};

/// A shorter call needs no lease: its request has just made the session the last to be evicted.
const FIRST_LEASE_DELAY: Duration = Duration::from_millis(50);

pub(super) struct SessionRenewer {
    store: Arc<dyn Store>,
    receivers: Arc<Receivers>,
    idle_timeout: Duration,
    alone: bool,
    sessions: Mutex<ActiveSessions>,
}

#[derive(Default)]
struct ActiveSessions {
    held: HashMap<Arc<str>, SessionUsage>,
    is_renewing: bool,
}

struct SessionUsage {
    call_count: usize,
    guard_count: usize,
    renewed_at: Instant,
}

/// Renews a session until it is dropped.
pub(crate) struct SessionGuard {
    renewer: Arc<SessionRenewer>,
    session: Arc<str>,
    is_call: bool,
}

impl Drop for SessionGuard {
    fn drop(&mut self) {
        let mut sessions = self.renewer.sessions.lock();
        let Some(held) = sessions.held.get_mut(&self.session) else {
            return;
        };
        held.call_count -= usize::from(self.is_call);
        held.guard_count -= 1;
        if held.guard_count == 0 {
            sessions.held.remove(&self.session);
        }
    }
}

impl SessionRenewer {
    pub(super) fn new(
        store: Arc<dyn Store>,
        receivers: Arc<Receivers>,
        idle_timeout: Duration,
        alone: bool,
    ) -> Self {
        Self {
            store,
            receivers,
            idle_timeout,
            alone,
            sessions: Mutex::default(),
        }
    }

    pub(crate) fn hold(self: &Arc<Self>, session: Arc<str>, is_call: bool) -> SessionGuard {
        let mut sessions = self.sessions.lock();
        let held = sessions
            .held
            .entry(Arc::clone(&session))
            .or_insert_with(|| SessionUsage {
                call_count: 0,
                guard_count: 0,
                renewed_at: Instant::now(),
            });
        held.call_count += usize::from(is_call);
        held.guard_count += 1;
        if is_call && held.call_count == 1 && !self.alone {
            tokio::spawn(runtime::boxed(
                Arc::clone(self).take_first_lease(Arc::clone(&session)),
            ));
        }
        if !std::mem::replace(&mut sessions.is_renewing, true) {
            tokio::spawn(runtime::boxed(Arc::clone(self).renew_sessions()));
        }
        SessionGuard {
            renewer: Arc::clone(self),
            session,
            is_call,
        }
    }

    pub(crate) async fn is_held(&self, session: &str) -> Result<bool, StoreError> {
        if self.sessions.lock().held.contains_key(session) {
            return Ok(true);
        }
        Ok(!self.alone && self.store.get(Kind::Lease, session, None).await?.is_some())
    }

    pub(super) fn is_held_locally(&self, session: &str) -> bool {
        self.sessions.lock().held.contains_key(session)
    }

    async fn take_first_lease(self: Arc<Self>, session: Arc<str>) {
        sleep(FIRST_LEASE_DELAY).await;
        let call_count = self
            .sessions
            .lock()
            .held
            .get(&session)
            .map(|held| held.call_count);
        if call_count > Some(0) {
            let _ = lease::renew(&*self.store, &session).await;
        }
    }

    /// One task renews all held sessions, and ends when there are none.
    async fn renew_sessions(self: Arc<Self>) {
        let idle_timeout = self.idle_timeout;
        loop {
            sleep(HEARTBEAT.min(idle_timeout / 4)).await;
            let mut due = Vec::new();
            {
                let mut sessions = self.sessions.lock();
                if sessions.held.is_empty() {
                    *sessions = ActiveSessions::default();
                    return;
                }
                for (session, held) in &mut sessions.held {
                    if held.call_count > 0 || held.renewed_at.elapsed() >= idle_timeout / 4 {
                        held.renewed_at = Instant::now();
                        due.push((Arc::clone(session), held.call_count > 0));
                    }
                }
            }
            let this = &*self;
            let renew = |(session, has_call): (Arc<str>, bool)| async move {
                // A failure is an outage, which the bus reports. The next iteration retries.
                match this
                    .store
                    .get(Kind::Session, &session, Some(idle_timeout))
                    .await
                {
                    Ok(None) => _ = this.receivers.deliver(&session, &Signal::Lost),
                    Ok(Some(_)) if has_call && !this.alone => {
                        _ = lease::renew(&*this.store, &session).await
                    }
                    _ => {}
                }
            };
            stream::iter(due).for_each_concurrent(64, renew).await;
        }
    }
}
