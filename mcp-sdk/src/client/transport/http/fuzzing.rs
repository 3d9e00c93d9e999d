//! What `cargo fuzz` asserts of server-sent events.

use bytes::Bytes;

use super::sse::{SseDecoder, SseKind};

#[derive(Debug, Default, PartialEq)]
struct Decoded {
    events: Vec<(SseKind, String)>,
    last_id: String,
    is_rejected: bool,
}

/// Checks that a stream decodes as the HTML standard specifies, however it is split into chunks.
pub(crate) fn event_stream(bytes: &[u8]) {
    let expected = decode_with_reference(&String::from_utf8_lossy(bytes));
    assert_eq!(decode(bytes, usize::MAX, usize::MAX), expected);
    let limit = bytes.last().map_or(0, |byte| usize::from(*byte));
    let whole = decode(bytes, usize::MAX, limit);
    assert!(expected.events.starts_with(&whole.events));
    assert!(whole.is_rejected || whole == expected);
    for size in [1, 2 + bytes.len() % 13] {
        assert_eq!(decode(bytes, size, limit), whole);
    }
}

fn decode(bytes: &[u8], chunk_size: usize, limit: usize) -> Decoded {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let (mut decoder, mut events) = (SseDecoder::new(limit), Vec::new());
    let is_rejected = bytes.chunks(chunk_size).any(|chunk| {
        decoder.feed(Bytes::copy_from_slice(chunk));
        loop {
            match decoder.next() {
                Ok(Some(event)) => {
                    assert!(event.data.len() <= limit);
                    events.push((event.kind, text(&event.data)));
                }
                result => return result.is_err(),
            }
        }
    });
    Decoded {
        events,
        last_id: text(&decoder.last_id),
        is_rejected,
    }
}

/// The standard's algorithm on a complete text, except that events with blank data are skipped.
fn decode_with_reference(text: &str) -> Decoded {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (mut decoded, mut data, mut name, mut id) = (Decoded::default(), Vec::new(), "", "");
    for line in text[..text.rfind('\n').map_or(0, |end| end + 1)].lines() {
        let (field, value) = line.split_once(':').unwrap_or((line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value);
        match field {
            "data" => data.push(value),
            "event" => name = value,
            "id" if !value.contains('\0') => id = value,
            _ if line.is_empty() => {
                let kind = match std::mem::take(&mut name) {
                    "" | "message" => SseKind::Message,
                    "endpoint" => SseKind::Endpoint,
                    _ => SseKind::Other,
                };
                let data = std::mem::take(&mut data).join("\n");
                if !data.trim_ascii().is_empty() {
                    decoded.events.push((kind, data));
                }
                id.clone_into(&mut decoded.last_id);
            }
            _ => {}
        }
    }
    decoded
}
