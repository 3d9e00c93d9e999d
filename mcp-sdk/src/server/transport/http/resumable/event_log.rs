//! The stored form of a resumable stream.
//!
//! An entry holds the events of one write. In format 1 it is the digit `1`, then `.` if the stream
//! ends with it or `,` if not, the ids of the stream's requests as a JSON array, a newline, and the
//! events as they are sent.
//!
//! An event's id is `replica.serial.entry.remaining`, where `remaining` counts the later events of
//! its entry. A suffix after `~` only makes the id unique. A log's name starts with its session id,
//! so no other session can read it.

use std::ops::Range;

use bytes::Bytes;
use mcp_types::RequestId;

use crate::server::transport::http::sse;
use mcp_protocol::json;

/// How long a client is told to wait before it resumes.
pub(super) const RETRY_MS: Range<u32> = 100..400;

pub(super) struct LogEntry {
    pub(super) is_last: bool,
    ids: Bytes,
    pub(super) events: Bytes,
}

impl LogEntry {
    /// The stored bytes of entry number `index`, with an event for each of `lines`.
    pub(super) fn encode(
        stream: &str,
        index: u64,
        ids: &[RequestId],
        primed: bool,
        lines: &[u8],
        is_last: bool,
    ) -> Bytes {
        let mut remaining = memchr::memchr_iter(b'\n', lines).count();
        let id = format!("{stream}.{index}.");
        let mut out = Vec::with_capacity(lines.len() + (remaining + 2) * (id.len() + 20));
        out.extend_from_slice(if is_last { b"1." } else { b"1," });
        json::write_value(&mut out, ids);
        out.push(b'\n');
        if primed {
            out.extend_from_slice(
                sse::format_priming_event(&format!("{id}{remaining}"), RETRY_MS).as_bytes(),
            );
        }
        sse::frame_with(&mut out, lines, |out| {
            remaining -= 1;
            out.extend_from_slice(b"id: ");
            out.extend_from_slice(id.as_bytes());
            json::write_value(out, &remaining);
            out.push(b'\n');
        });
        out.into()
    }

    pub(super) fn decode(bytes: &Bytes) -> Option<Self> {
        let [b'1', end_marker @ (b'.' | b','), ..] = bytes[..] else {
            return None;
        };
        let end = memchr::memchr(b'\n', bytes)?;
        Some(Self {
            is_last: end_marker == b'.',
            ids: bytes.slice(2..end),
            events: bytes.slice(end + 1..),
        })
    }

    pub(super) fn parse_ids(&self) -> Vec<RequestId> {
        json::parse(&self.ids).unwrap_or_default()
    }

    /// The last `count` events, if there are that many.
    pub(super) fn get_last_events(&self, count: usize) -> Option<Bytes> {
        let mut starts = memchr::memmem::rfind_iter(&self.events, b"\n\n")
            .map(|end| end + 2)
            .chain([0]);
        Some(self.events.slice(starts.nth(count)?..))
    }
}

/// The position in a log that a `Last-Event-ID` identifies.
pub(super) struct EventId<'a> {
    pub(super) replica: &'a str,
    pub(super) stream: &'a str,
    pub(super) entry: u64,
    pub(super) remaining: usize,
}

impl<'a> EventId<'a> {
    pub(super) fn parse(id: &'a str) -> Option<Self> {
        let (rest, remaining) = id.split('~').next()?.rsplit_once('.')?;
        let (stream, entry) = rest.rsplit_once('.')?;
        let (replica, serial) = stream.split_once('.')?;
        let is_valid = replica.len() == 16
            && u64::from_str_radix(replica, 16).is_ok()
            && serial.parse::<u64>().is_ok();
        let entry = entry
            .parse()
            .ok()
            .filter(|entry| (1..1 << 53).contains(entry))?;
        is_valid.then_some(Self {
            replica,
            stream,
            entry,
            remaining: remaining.parse().ok()?,
        })
    }
}

/// A unique alias for the id of an entry's last event.
pub(super) fn format_alias_id(stream: &str, entry: u64, unique: u64) -> String {
    format!("{stream}.{entry}.0~{unique:x}")
}

pub(super) fn format_log_name(session: &str, stream: &str) -> String {
    format!("{session}.{stream}")
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT_1: &str = "1.[7]\nid: 0123456789abcdef.5.2.1\ndata: {\"a\":1}\n\nid: 0123456789abcdef.5.2.0\ndata: {\"b\":2}\n\n";

    #[test]
    fn an_entry_of_format_1_is_written_and_resumes_at_each_event() {
        let written = LogEntry::encode(
            "0123456789abcdef.5",
            2,
            &[RequestId::Number(7)],
            false,
            b"{\"a\":1}\n{\"b\":2}\n",
            true,
        );
        assert_eq!(written, FORMAT_1);
        let entry = LogEntry::decode(&written).unwrap();
        assert!(entry.is_last);
        assert_eq!(entry.parse_ids(), [RequestId::Number(7)]);
        let position = EventId::parse("0123456789abcdef.5.2.1").unwrap();
        assert_eq!((position.stream, position.entry), ("0123456789abcdef.5", 2));
        assert_eq!(
            entry.get_last_events(position.remaining).unwrap(),
            "id: 0123456789abcdef.5.2.0\ndata: {\"b\":2}\n\n"
        );
        assert_eq!(entry.get_last_events(0).unwrap(), "");
        assert_eq!(entry.get_last_events(3), None);
    }
}
