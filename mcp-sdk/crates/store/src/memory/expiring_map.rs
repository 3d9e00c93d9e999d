//! A map whose entries expire, and which finds those nearest to expiry without a scan.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

/// Nanoseconds since the store was made: half the size of an `Instant`.
pub(super) type Time = u64;

struct Entry<V> {
    value: V,
    expires: Time,
    /// The entry's key in the queue, never later than `expires`. A renewal does not update the
    /// queue: the entry is moved only when it reaches the front.
    queued: Time,
}

pub(super) struct ExpiringMap<V> {
    entries: HashMap<Arc<str>, Entry<V>>,
    queue: BTreeSet<(Time, Arc<str>)>,
}

impl<V> Default for ExpiringMap<V> {
    fn default() -> Self {
        Self {
            entries: HashMap::new(),
            queue: BTreeSet::new(),
        }
    }
}

impl<V> ExpiringMap<V> {
    /// Counts expired entries too, until they are popped.
    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    /// The live value of `key`, after moving its expiry to `renew`.
    pub(super) fn get(&mut self, key: &str, now: Time, renew: Option<Time>) -> Option<&mut V> {
        let entry = self
            .entries
            .get_mut(key)
            .filter(|entry| entry.expires > now)?;
        entry.expires = renew.unwrap_or(entry.expires);
        if entry.expires < entry.queued {
            let queue_entry = self.queue.take(&(entry.queued, key.into()));
            self.queue
                .extend(queue_entry.map(|(_, key)| (entry.expires, key)));
            entry.queued = entry.expires;
        }
        Some(&mut entry.value)
    }

    /// Returns the value that `key` had, live or not.
    pub(super) fn insert(&mut self, key: &str, value: V, expires: Time) -> Option<V> {
        let old = self.remove(key);
        let key = Arc::<str>::from(key);
        self.queue.insert((expires, key.clone()));
        self.entries.insert(
            key,
            Entry {
                value,
                expires,
                queued: expires,
            },
        );
        old
    }

    pub(super) fn remove(&mut self, key: &str) -> Option<V> {
        let (key, entry) = self.entries.remove_entry(key)?;
        self.queue.remove(&(entry.queued, key));
        if self.entries.capacity() > 64 && self.entries.len() < self.entries.capacity() / 8 {
            self.entries.shrink_to_fit();
        }
        Some(entry.value)
    }

    /// Removes an entry that has expired, if there is one.
    pub(super) fn pop_expired(&mut self, now: Time) -> Option<V> {
        let (_, key) = self.dequeue(now)?;
        self.remove(&key)
    }

    /// The `count` keys that are nearest to expiry, in that order.
    pub(super) fn list_nearest_expiry(&mut self, count: usize) -> Vec<Arc<str>> {
        let front: Vec<_> = (0..count).map_while(|_| self.dequeue(Time::MAX)).collect();
        self.queue.extend(front.iter().cloned());
        front.into_iter().map(|(_, key)| key).collect()
    }

    /// Takes the entry that expires first out of the queue, if it does so by `deadline`.
    fn dequeue(&mut self, deadline: Time) -> Option<(Time, Arc<str>)> {
        while self.queue.first()?.0 <= deadline {
            let (queued, key) = self.queue.pop_first()?;
            let entry = self.entries.get_mut(&key)?;
            if entry.expires == queued {
                return Some((queued, key));
            }
            entry.queued = entry.expires;
            self.queue.insert((entry.expires, key));
        }
        None
    }

    #[cfg(test)]
    pub(super) fn capacity(&self) -> usize {
        self.entries.capacity()
    }
}
