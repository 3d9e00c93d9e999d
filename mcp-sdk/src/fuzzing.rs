//! Entry points for `cargo fuzz`. Each accepts any bytes, and panics if an invariant is violated.

use std::time::Duration;

use http::HeaderValue;
use serde_json::Value;

use crate::handler::call::input_requests::ReplayLog;
use crate::handler::setting::{ToDuration, ToRate};
use crate::server::KeyRing;
use mcp_protocol::header;
pub use mcp_schema::fuzzing::{coercion, normalisation, pattern};

/// Input: any text. Each JSON scanner agrees with serde_json.
pub fn syntax(bytes: &[u8]) {
    use mcp_protocol::{envelope, json};
    let text = String::from_utf8_lossy(bytes);
    json::assert_skip_matches_serde(&text);
    json::assert_string_matches_serde(&text);
    mcp_schema::fuzzing::escaped_agrees_with_serde::<Value>(&text);
    for max_depth in [3, 100] {
        envelope::assert_envelope_matches_serde(&text, max_depth);
    }
}

/// Input: a URI template and then URIs, one per line. A canonicalized URI matches the template.
pub fn uri(bytes: &[u8]) {
    use mcp_protocol::uri::{normalize, normalize_preserving_case};
    let text = String::from_utf8_lossy(bytes);
    let mut lines = text.lines();
    if let Some(Ok(template)) = lines
        .next()
        .map(mcp_protocol::uri_template::UriTemplate::parse)
    {
        for uri in lines {
            let _ = normalize(uri);
            if let Some(canonical) = template.canonicalize(&normalize_preserving_case(uri)) {
                assert!(template.match_uri(&canonical).is_some());
            }
        }
    }
}

/// Input: a header value, a text to mirror, or an input schema and then arguments.
///
/// Any text round-trips through its encoding, which is printable ASCII with no padding.
pub fn header(bytes: &[u8]) {
    let assert_round_trip = |text: &str| {
        let value = header::encode(text);
        assert!(value.as_bytes().iter().all(|byte| matches!(byte, 32..127)));
        assert_eq!(value.as_bytes().trim_ascii(), value.as_bytes());
        assert_eq!(header::decode(&value).as_deref(), Some(text));
    };
    assert_round_trip(&String::from_utf8_lossy(bytes));
    if let Ok(value) = HeaderValue::from_bytes(bytes)
        && let Some(text) = header::decode(&value)
    {
        assert_round_trip(&text);
    }
    let values = serde_json::Deserializer::from_slice(bytes).into_iter();
    let mut values = values.map_while(Result::ok);
    if let Some(Value::Object(schema)) = values.next()
        && let Ok(params) = header::collect_params(&schema)
    {
        for arguments in values {
            let texts = params
                .iter()
                .filter_map(|param| param.extract_value(&arguments));
            texts.for_each(|text| assert_round_trip(&text));
        }
    }
}

/// Input: a forged state. It is also sealed as a memo and as responses, and selects a mutation.
///
/// Only what the key ring sealed opens, only for its own request, and it opens as it was.
pub fn request_state(bytes: &[u8]) {
    let keys = KeyRing::new([7; 32]).expect("the secret is long enough");
    let text = String::from_utf8_lossy(bytes);
    assert!(keys.open_replay_log("request", &text).is_err());

    let mut log = ReplayLog::default();
    log.memos.insert(text.to_string(), text.to_string());
    // A response arrives three levels inside a message, which is where the state keeps it too.
    if let Ok([[mut responses]]) = serde_json::from_str::<[[Value; 1]; 1]>(&format!("[[{text}]]"))
        && let Ok(responses) = serde_json::from_str(&responses.take().to_string())
    {
        log.responses = responses;
    }
    let state = keys.seal_replay_log("request", &log, Duration::from_secs(3600));
    let state = state.expect("any record can be sealed");
    let opened = keys
        .open_replay_log("request", &state)
        .expect("sealed state opens");
    assert_eq!(opened.memos, log.memos);
    assert!(opened.responses.keys().eq(log.responses.keys()));
    assert!(keys.open_replay_log("another", &state).is_err());

    if let [high, low, byte, ..] = *bytes {
        let offset = usize::from(u16::from_be_bytes([high, low])) % state.len();
        assert!(keys.open_replay_log("request", &state[..offset]).is_err());
        let altered = format!(
            "{}{}{}",
            &state[..offset],
            char::from(byte),
            &state[offset + 1..]
        );
        assert_eq!(
            keys.open_replay_log("request", &altered).is_ok(),
            altered == state
        );
    }
}

/// Input from a server: a message or a batch, a stream of events, or a challenge.
#[cfg(feature = "client")]
pub fn reply(bytes: &[u8]) {
    crate::client::codec::fuzzing::server_message(bytes);
    #[cfg(feature = "http-client")]
    crate::client::event_stream(bytes);
    #[cfg(all(feature = "auth", feature = "http-client"))]
    mcp_auth::client::fuzzing::challenge(bytes);
}

/// Input: a Redis URL, a list cursor, a duration or a rate. Each round-trips through its text.
pub fn short_text(text: &str) {
    #[cfg(feature = "redis")]
    mcp_store::redis_url(text);
    crate::server::list_cursor(text);
    if let Ok(Some(period)) = ToDuration::to_setting(text).0 {
        let rate = ToRate::to_setting(&format!("7/{text}"));
        assert_eq!(rate.0, Ok(Some((7, period))));
    }
    if let Ok(Some((calls, period))) = ToRate::to_setting(text).0
        && let Ok(millis) = u32::try_from(period.as_millis())
    {
        let rate = ToRate::to_setting(&format!("{calls}/{millis}ms"));
        assert_eq!(rate.0, Ok(Some((calls, period))));
    }
}
