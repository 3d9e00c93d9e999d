//! An entry of an event type's log, and a cursor into that log. Both are stored formats.

use std::any::Any;
use std::fmt;
use std::sync::OnceLock;

use mcp_sdk::message::Payload;
use mcp_sdk::store::StoreError;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::timestamp;

const VERSION: u32 = 1;

/// The position after an entry. The nonce distinguishes the entry from another with the same index
/// in a log that the store has since lost or rolled back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Position {
    pub(super) index: u64,
    pub(super) nonce: u64,
}

impl Position {
    pub(super) fn parse(cursor: &str) -> Option<Self> {
        let (index, nonce) = cursor.strip_prefix("1.")?.split_once('.')?;
        Some(Self {
            index: u64::from_str_radix(index, 16).ok()?,
            nonce: u64::from_str_radix(nonce, 16).ok()?,
        })
    }
}

/// The cursor, which starts with the version of its format.
impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{:x}.{:x}", self.index, self.nonce)
    }
}

impl Serialize for Position {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredEvent {
    pub(super) id: String,
    /// Unix milliseconds.
    #[serde(rename = "at")]
    pub(super) timestamp: u64,
    pub(super) data: Box<RawValue>,
}

impl StoredEvent {
    /// Encodes the event for a subscriber. `payload` replaces the emitted data.
    pub(super) fn encode_occurrence(
        &self,
        name: &str,
        payload: Option<&RawValue>,
        cursor: Option<Position>,
    ) -> Payload {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Occurrence<'a> {
            event_id: &'a str,
            name: &'a str,
            timestamp: String,
            data: &'a RawValue,
            #[serde(skip_serializing_if = "Option::is_none")]
            cursor: Option<Position>,
        }
        let occurrence = Occurrence {
            event_id: &self.id,
            name,
            timestamp: timestamp::format(self.timestamp),
            data: payload.unwrap_or(&self.data),
            cursor,
        };
        Payload::encode(&occurrence).unwrap_or_default()
    }
}

#[derive(Serialize, Deserialize)]
struct StoredEntry<E> {
    v: u32,
    nonce: u64,
    previous: u64,
    event: Option<E>,
}

pub(super) struct Entry {
    pub(super) position: Position,
    /// The nonce of the preceding entry.
    previous: u64,
    /// `None` in the entry that starts a log, so that an empty history has a cursor too.
    pub(super) event: Option<StoredEvent>,
    pub(super) size: usize,
    /// The decoded data and the push notification's parameters, computed once for all subscribers.
    pub(super) decoded: OnceLock<Box<dyn Any + Send + Sync>>,
    pub(super) push_params: OnceLock<Payload>,
}

impl Entry {
    pub(super) fn encode(nonce: u64, previous: u64, event: Option<&StoredEvent>) -> Vec<u8> {
        let stored = StoredEntry {
            v: VERSION,
            nonce,
            previous,
            event,
        };
        serde_json::to_vec(&stored).unwrap_or_default()
    }

    pub(super) fn decode(index: u64, bytes: &[u8]) -> Result<Self, StoreError> {
        let stored: StoredEntry<StoredEvent> = serde_json::from_slice(bytes)
            .map_err(|error| StoreError::new(format!("cannot decode a stored event: {error}")))?;
        if stored.v != VERSION {
            let message = format!(
                "a stored event has format {}; this release reads format {VERSION}",
                stored.v
            );
            return Err(StoreError::new(message));
        }
        Ok(Self {
            position: Position {
                index,
                nonce: stored.nonce,
            },
            previous: stored.previous,
            event: stored.event,
            size: bytes.len(),
            decoded: OnceLock::new(),
            push_params: OnceLock::new(),
        })
    }

    /// A reader that reaches this entry from any other position has missed events.
    pub(super) fn previous_position(&self) -> Position {
        Position {
            index: self.position.index.saturating_sub(1),
            nonce: self.previous,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_of_an_entry_and_a_cursor_opens() {
        let stored =
            br#"{"v":1,"nonce":255,"previous":7,"event":{"id":"e1","at":1500,"data":{"n":1}}}"#;
        let entry = Entry::decode(17, stored).unwrap();
        assert_eq!(Entry::encode(255, 7, entry.event.as_ref()), stored);
        assert_eq!(Position::parse("1.10.7"), Some(entry.previous_position()));
        assert_eq!(
            entry
                .event
                .unwrap()
                .encode_occurrence("tick", None, Some(entry.position))
                .as_str(),
            r#"{"eventId":"e1","name":"tick","timestamp":"1970-01-01T00:00:01.5Z","data":{"n":1},"cursor":"1.11.ff"}"#
        );
    }

    #[test]
    fn a_later_format_is_reported_by_version() {
        let error = Entry::decode(1, br#"{"v":2,"nonce":1,"previous":0}"#)
            .err()
            .unwrap();
        assert!(error.to_string().contains("format 2"));
    }
}
