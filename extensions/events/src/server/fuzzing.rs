//! Fuzzing invariants of cursors and stored entries.

use super::entry::{Entry, Position};

/// Parses `bytes` as a cursor and as an entry, and asserts that each round-trips.
pub(crate) fn check_stored_formats(bytes: &[u8]) {
    let assert_round_trip =
        |position: Position| assert_eq!(Position::parse(&position.to_string()), Some(position));
    if let Some(position) = Position::parse(&String::from_utf8_lossy(bytes)) {
        assert_round_trip(position);
    }
    if let Ok(entry) = Entry::decode(1, bytes) {
        let encode = |entry: &Entry| {
            Entry::encode(
                entry.position.nonce,
                entry.previous_position().nonce,
                entry.event.as_ref(),
            )
        };
        let encoded = encode(&entry);
        assert_eq!(encode(&Entry::decode(1, &encoded).unwrap()), encoded);
        assert_round_trip(entry.position);
        if let Some(event) = entry.event {
            let sent = event.encode_occurrence("name", None, Some(entry.position));
            assert_eq!(sent.get("eventId"), Some(event.id));
        }
    }
}
