//! The names of keys and channels. `RedisStore` documents them.

use std::sync::Arc;
use std::time::Duration;

use crate::Kind;

/// Part of every key and channel. A change of the layout needs a new one.
const FORMAT: &str = "v1";
/// More partitions spread renewals over more shards, but each new session or task counts them all.
const INDEX_PARTITIONS: u8 = 16;
/// Redis rejects a TTL of zero, and one that overflows its clock.
const MAX_TTL: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

pub(super) fn to_ttl_millis(ttl: Duration) -> u64 {
    (ttl.min(MAX_TTL).as_millis() as u64).max(1)
}

#[derive(Clone)]
pub(super) struct Layout {
    pub(super) prefix: Arc<str>,
    pub(super) database: i64,
    pub(super) is_cluster: bool,
}

impl Layout {
    fn format_key(&self, space: &str, key: &str) -> String {
        format!("{}:{FORMAT}:{space}:{key}", self.prefix)
    }

    pub(super) fn format_record_key(&self, kind: Kind, key: &str) -> String {
        self.format_key(kind.as_str(), key)
    }

    pub(super) fn format_log_key(&self, name: &str) -> String {
        self.format_key("log", name)
    }

    /// The key of the index, or of its partition, that lists `key`.
    pub(super) fn format_index_key(&self, kind: Kind, key: &str) -> String {
        self.format_partition_key(
            kind,
            key.bytes().fold(0, u8::wrapping_add) % INDEX_PARTITIONS,
        )
    }

    pub(super) fn list_index_keys(&self, kind: Kind) -> Vec<String> {
        let partition_count = if self.is_cluster { INDEX_PARTITIONS } else { 1 };
        (0..partition_count)
            .map(|partition| self.format_partition_key(kind, partition))
            .collect()
    }

    fn format_partition_key(&self, kind: Kind, partition: u8) -> String {
        match self.is_cluster {
            true => self.format_key("index", &format!("{}:{partition}", kind.as_str())),
            false => self.format_key("index", kind.as_str()),
        }
    }

    pub(super) fn format_channel(&self, name: &str) -> String {
        let database = self.database;
        match self.is_cluster {
            // The hash tag puts all channels on one node, which gives their messages one order.
            true => self.format_key("channel", &format!("{{{database}}}:{name}")),
            false => self.format_key("channel", &format!("{database}:{name}")),
        }
    }
}
