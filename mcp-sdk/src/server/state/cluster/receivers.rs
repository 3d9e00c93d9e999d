//! The receivers of signals on this replica, by address.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::signal::Signal;
use crate::server::state::changes::Changes;

type Receiver = Arc<dyn Fn(&Signal) -> bool + Send + Sync>;

pub(super) struct Receivers {
    pub(super) changes: Arc<Changes>,
    by_address: Mutex<HashMap<Arc<str>, HashMap<u64, Receiver>>>,
    serial: AtomicU64,
}

/// Receives the signals to one address until it is dropped.
pub(crate) struct Watch {
    receivers: Arc<Receivers>,
    address: Arc<str>,
    serial: u64,
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut by_address = self.receivers.by_address.lock();
        let Some(receivers) = by_address.get_mut(&self.address) else {
            return;
        };
        let removed = receivers.remove(&self.serial);
        if receivers.is_empty() {
            by_address.remove(&self.address);
        }
        drop((by_address, removed));
    }
}

impl Receivers {
    pub(super) fn new(changes: Arc<Changes>) -> Self {
        Self {
            changes,
            by_address: Mutex::default(),
            serial: AtomicU64::new(0),
        }
    }

    pub(super) fn serial(&self) -> u64 {
        self.serial.fetch_add(1, Ordering::Relaxed)
    }

    pub(super) fn watch(
        self: &Arc<Self>,
        address: Arc<str>,
        receiver: impl Fn(&Signal) -> bool + Send + Sync + 'static,
    ) -> Watch {
        let serial = self.serial();
        self.by_address
            .lock()
            .entry(Arc::clone(&address))
            .or_default()
            .insert(serial, Arc::new(receiver));
        Watch {
            receivers: Arc::clone(self),
            address,
            serial,
        }
    }

    pub(super) fn deliver(&self, address: &str, signal: &Signal) -> bool {
        if let Signal::Changed(id, change) = signal {
            self.changes.push(*id, change.clone());
            return true;
        }
        let receivers: Vec<_> = self
            .by_address
            .lock()
            .get(address)
            .into_iter()
            .flat_map(HashMap::values)
            .cloned()
            .collect();
        receivers.iter().filter(|receiver| receiver(signal)).count() > 0
    }

    pub(super) fn deliver_to_all(&self, signal: &Signal) {
        let addresses: Vec<_> = self.by_address.lock().keys().cloned().collect();
        for address in addresses {
            self.deliver(&address, signal);
        }
    }
}
