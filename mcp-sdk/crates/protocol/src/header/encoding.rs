//! Header names, and the encoding of their values.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::{HeaderName, HeaderValue};

pub const PROTOCOL_VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
pub const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
pub const METHOD: HeaderName = HeaderName::from_static("mcp-method");
pub const NAME: HeaderName = HeaderName::from_static("mcp-name");
pub const LAST_EVENT_ID: HeaderName = HeaderName::from_static("last-event-id");
/// The interval, in seconds, between the keep-alive comments of an event stream. Specific to this SDK.
pub const KEEP_ALIVE: HeaderName = HeaderName::from_static("mcp-sdk-keep-alive");
/// `true` on a 429 or 503 response to a request that did not run, so that a client can resend it.
pub const NOT_EXECUTED: HeaderName = HeaderName::from_static("mcp-sdk-not-executed");

const PREFIX: &str = "=?base64?";
const SUFFIX: &str = "?=";

fn is_printable(byte: u8) -> bool {
    (0x20..0x7F).contains(&byte)
}

fn strip_base64_markers(value: &str) -> Option<&str> {
    value.strip_prefix(PREFIX)?.strip_suffix(SUFFIX)
}

/// Encodes `text` as a header value: verbatim if it is printable ASCII, otherwise in the Base64 form.
pub fn encode(text: &str) -> HeaderValue {
    let looks_encoded = text.starts_with(PREFIX) && text.ends_with(SUFFIX);
    let value = if text.bytes().all(is_printable) && text.trim_ascii() == text && !looks_encoded {
        HeaderValue::from_str(text)
    } else {
        HeaderValue::try_from(format!("{PREFIX}{}{SUFFIX}", STANDARD.encode(text)))
    };
    value.expect("printable ASCII is a valid header value")
}

/// Decodes a header value. Returns `None` if it is malformed.
pub fn decode(value: &HeaderValue) -> Option<Cow<'_, str>> {
    let value = value.to_str().ok()?.trim_ascii();
    match strip_base64_markers(value) {
        Some(encoded) => String::from_utf8(STANDARD.decode(encoded).ok()?)
            .ok()
            .map(Cow::Owned),
        None => Some(Cow::Borrowed(value)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_round_trips_through_a_header() {
        for text in [
            "",
            "plain",
            "two words",
            " pad ",
            "a\r\nb: c",
            "\t",
            "世界",
            "=?base64?x?=",
            "=?base64?=",
            "\x7f",
        ] {
            assert_eq!(decode(&encode(text)).unwrap(), text);
        }
        assert_eq!(encode("two words"), "two words");
        assert_eq!(encode(" a"), "=?base64?IGE=?=");
    }

    #[test]
    fn malformed_values_do_not_decode() {
        for value in [
            &b"=?base64?IGE?="[..],
            b"=?base64?!!!!?=",
            b"=?base64?/w==?=",
            b"caf\xe9",
        ] {
            assert_eq!(decode(&HeaderValue::from_bytes(value).unwrap()), None);
        }
    }
}
