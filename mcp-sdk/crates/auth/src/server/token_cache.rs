//! A cache of recently verified tokens.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::time::Instant;

/// A digest, so that the cache holds no token and lookup time reveals nothing about one.
type TokenDigest = [u8; 32];

/// Evicts in insertion order when full.
pub(super) struct TokenCache<T> {
    max_age: Duration,
    capacity: usize,
    state: Mutex<CacheState<T>>,
}

struct CacheState<T> {
    entries: HashMap<TokenDigest, (Instant, T)>,
    insertion_order: VecDeque<TokenDigest>,
}

impl<T: Clone> TokenCache<T> {
    pub(super) fn new(max_age: Duration, capacity: usize) -> Self {
        Self {
            max_age,
            capacity,
            state: Mutex::new(CacheState {
                entries: HashMap::new(),
                insertion_order: VecDeque::new(),
            }),
        }
    }

    pub(super) fn get(&self, token: &str) -> Option<T> {
        let key = hash_token(token);
        let (stored, verified) = self.state.lock().entries.get(&key)?.clone();
        (stored.elapsed() < self.max_age).then_some(verified)
    }

    pub(super) fn insert(&self, token: &str, verified: T) {
        let key = hash_token(token);
        let mut state = self.state.lock();
        if state
            .entries
            .insert(key, (Instant::now(), verified))
            .is_none()
        {
            state.insertion_order.push_back(key);
        }
        if state.insertion_order.len() > self.capacity
            && let Some(oldest) = state.insertion_order.pop_front()
        {
            state.entries.remove(&oldest);
        }
    }
}

fn hash_token(token: &str) -> TokenDigest {
    Sha256::digest(token).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn an_entry_lasts_until_it_expires_or_is_evicted() {
        let cache = TokenCache::new(Duration::from_secs(60), 2);
        for token in ["a", "b", "b", "c"] {
            cache.insert(token, ());
        }
        let state = || ["a", "b", "c"].map(|token| cache.get(token).is_some());
        assert_eq!(state(), [false, true, true]);
        assert_eq!(cache.state.lock().insertion_order.len(), 2);
        tokio::time::advance(Duration::from_secs(60)).await;
        assert_eq!(state(), [false; 3]);
    }
}
