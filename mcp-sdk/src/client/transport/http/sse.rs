//! Decodes server-sent events.
//!
//! `eventsource-stream` 0.2 and `sse-stream` 0.3 buffer an event without any bound, so a server
//! could exhaust the client's memory through either.

use std::time::Duration;

use bytes::{Buf, Bytes};

use crate::client::error::ClientError;

/// The longest field name with its colon and space, and a byte-order mark.
const FIELD: usize = "event: ".len() + 3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum SseKind {
    #[default]
    Message,
    Endpoint,
    Other,
}

/// An event whose data is not blank.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct SseEvent {
    pub(super) kind: SseKind,
    pub(super) data: Vec<u8>,
}

#[derive(Default)]
pub(super) struct SseDecoder {
    limit: usize,
    chunk: Bytes,
    /// The start of a line that an earlier chunk left unfinished.
    partial: Vec<u8>,
    after_cr: bool,
    started: bool,
    kind: SseKind,
    data: Option<Vec<u8>>,
    id: Vec<u8>,
    has_id: bool,
    /// The id of the last complete event. A truncated event does not update it.
    pub(super) last_id: Vec<u8>,
    pub(super) retry: Option<Duration>,
}

impl SseDecoder {
    pub(super) fn new(limit: usize) -> Self {
        Self {
            limit,
            ..Self::default()
        }
    }

    /// Drops a half-read event, ready for a new connection.
    pub(super) fn restart(&mut self) {
        *self = Self {
            last_id: std::mem::take(&mut self.last_id),
            retry: self.retry,
            ..Self::new(self.limit)
        };
    }

    /// Supplies more input, once [`Self::next`] has returned `None`.
    pub(super) fn feed(&mut self, chunk: Bytes) {
        self.chunk = chunk;
    }

    pub(super) fn next(&mut self) -> Result<Option<SseEvent>, ClientError> {
        let mut chunk = std::mem::take(&mut self.chunk);
        while let Some(&first) = chunk.first() {
            if std::mem::take(&mut self.after_cr) && first == b'\n' {
                chunk.advance(1);
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', &chunk);
            let buffered = self.partial.len() + self.data.as_ref().map_or(0, Vec::len);
            if buffered + end.unwrap_or(chunk.len()) > self.limit.saturating_add(FIELD) {
                return Err(ClientError::message_too_large(self.limit));
            }
            let Some(end) = end else {
                self.partial.extend_from_slice(&chunk);
                break;
            };
            self.after_cr = chunk[end] == b'\r';
            let event = if self.partial.is_empty() {
                self.line(&chunk[..end])
            } else {
                let mut line = std::mem::take(&mut self.partial);
                line.extend_from_slice(&chunk[..end]);
                self.line(&line)
            };
            chunk.advance(end + 1);
            if let Some(event) = event {
                if event.data.len() > self.limit {
                    return Err(ClientError::message_too_large(self.limit));
                }
                self.chunk = chunk;
                return Ok(Some(event));
            }
        }
        Ok(None)
    }

    /// The memory of the event that has arrived in part.
    pub(super) fn buffered_bytes(&self) -> usize {
        self.partial.capacity() + self.data.as_ref().map_or(0, Vec::capacity)
    }

    pub(super) fn is_between_lines(&self) -> bool {
        self.partial.is_empty()
    }

    fn line(&mut self, line: &[u8]) -> Option<SseEvent> {
        if !std::mem::replace(&mut self.started, true) {
            return self.line(
                encoding_rs::UTF_8
                    .decode_with_bom_removal(line)
                    .0
                    .as_bytes(),
            );
        }
        if line.is_empty() {
            if std::mem::take(&mut self.has_id) {
                std::mem::swap(&mut self.last_id, &mut self.id);
            }
            let kind = std::mem::take(&mut self.kind);
            let data = self.data.take()?;
            return (!data.trim_ascii_start().is_empty()).then_some(SseEvent { kind, data });
        }
        let (field, value) = match line.iter().position(|&byte| byte == b':') {
            Some(colon) => (&line[..colon], &line[colon + 1..]),
            None => (line, &[][..]),
        };
        let value = value.strip_prefix(b" ").unwrap_or(value);
        match field {
            b"data" => match &mut self.data {
                Some(data) => {
                    data.push(b'\n');
                    data.extend_from_slice(value);
                }
                None => self.data = Some(value.to_vec()),
            },
            b"id" if !value.contains(&0) => {
                value.clone_into(&mut self.id);
                self.has_id = true;
            }
            b"event" => {
                self.kind = match value {
                    b"" | b"message" => SseKind::Message,
                    b"endpoint" => SseKind::Endpoint,
                    _ => SseKind::Other,
                };
            }
            b"retry" if value.iter().all(u8::is_ascii_digit) => {
                let millis = str::from_utf8(value).ok().and_then(|ms| ms.parse().ok());
                self.retry = millis.map(Duration::from_millis).or(self.retry);
            }
            _ => {}
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The data of each event, the last id, and whether the limit was hit.
    fn decode<'a>(
        chunks: impl IntoIterator<Item = &'a [u8]>,
        limit: usize,
    ) -> (Vec<String>, String, bool) {
        let (mut decoder, mut events) = (SseDecoder::new(limit), Vec::new());
        let was_rejected = chunks.into_iter().any(|chunk| {
            decoder.feed(Bytes::copy_from_slice(chunk));
            loop {
                match decoder.next() {
                    Ok(Some(event)) => events.push(String::from_utf8(event.data).unwrap()),
                    result => return result.is_err(),
                }
            }
        });
        (
            events,
            String::from_utf8(decoder.last_id).unwrap(),
            was_rejected,
        )
    }

    fn split<'a>(mut bytes: &'a [u8], random: &mut fastrand::Rng) -> Vec<&'a [u8]> {
        let (mut chunks, max_length) = (Vec::new(), random.usize(1..20));
        while !bytes.is_empty() {
            let (chunk, rest) = bytes.split_at(random.usize(..=max_length.min(bytes.len())));
            chunks.push(chunk);
            bytes = rest;
        }
        chunks
    }

    #[test]
    fn events_survive_any_line_ending_noise_and_split() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let ending = ["\n", "\r", "\r\n"][random.usize(..3)];
            let mut text = ["", "\u{feff}"][random.usize(..2)].to_owned();
            let (mut sent, mut last_id) = (Vec::new(), String::new());
            for number in 0..random.usize(1..6) {
                text += ["", ": ping\n", "data:\n\n", "data: \n\n", "x\n", "\n"][random.usize(..6)];
                let data = ["a", "世界\u{2028}🦀", "two\nlines", " {\"a\": 1}"][random.usize(..4)];
                data.lines()
                    .for_each(|line| text += &format!("data: {line}\n"));
                last_id = number.to_string();
                text += &format!("id:{last_id}\n\n");
                sent.push(data.to_owned());
            }
            let text = (text + "id: cut\ndata: half\n").replace('\n', ending);
            let chunks = split(text.as_bytes(), &mut random);
            assert_eq!(decode(chunks, 100), (sent, last_id, false), "{text:?}");
        }
    }

    #[test]
    fn the_outcome_of_any_input_does_not_depend_on_where_it_splits() {
        let parts = [
            "data", "id", "event", "retry", ":", " ", "\n", "\r", "7", "é", "\u{feff}",
        ];
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..5000 {
            let text: String = (0..60)
                .map(|_| parts[random.usize(..parts.len())])
                .collect();
            let limit = random.usize(..30);
            let chunks = split(text.as_bytes(), &mut random);
            assert_eq!(
                decode(chunks, limit),
                decode([text.as_bytes()], limit),
                "{text:?}"
            );
        }
    }

    #[test]
    fn the_limit_is_on_an_event_and_needs_no_line_ending() {
        let event = |length| format!("data: {}\n\n", "x".repeat(length));
        assert_eq!(decode([event(50).repeat(9).as_bytes()], 50).0.len(), 9);
        assert!(decode([event(51).as_bytes()], 50).2);
        assert!(decode([&b"xxxxxxxx"[..]; 8], 50).2);
        assert!(decode([&b"data: xxxxxxxx\n"[..]; 8], 50).2);
    }
}
