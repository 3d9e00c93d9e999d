//! Verified files in memory, by digest.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

/// Twice the largest skill.
const MAX_BYTES: usize = 32 << 20;
/// The estimated overhead of an entry.
const OVERHEAD_BYTES: usize = 256;

/// Evicts in insertion order when it is full.
#[derive(Default)]
pub(super) struct FileCache {
    files: HashMap<String, Arc<[u8]>>,
    insertion_order: VecDeque<String>,
    size: usize,
}

impl FileCache {
    pub(super) fn get(&self, digest: &str) -> Option<Arc<[u8]>> {
        self.files.get(digest).cloned()
    }

    pub(super) fn insert(&mut self, digest: &str, bytes: &[u8]) {
        if self.files.insert(digest.to_owned(), bytes.into()).is_none() {
            self.insertion_order.push_back(digest.to_owned());
            self.size += bytes.len() + OVERHEAD_BYTES;
        }
        while self.size > MAX_BYTES
            && let Some(oldest) = self
                .insertion_order
                .pop_front()
                .and_then(|digest| self.files.remove(&digest))
        {
            self.size -= oldest.len() + OVERHEAD_BYTES;
        }
    }
}
