//! The entry point for `cargo fuzz`. It accepts any bytes, and panics if an invariant breaks.

use crate::signature::Secret;
use crate::timestamp;

/// Parses `bytes` as a cursor, a stored entry, a timestamp, a secret and a webhook's body.
pub async fn events(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    if let Some(millis) = timestamp::parse(&text).map(timestamp::from_system_time) {
        let again = timestamp::parse(&timestamp::format(millis));
        assert_eq!(again.map(timestamp::from_system_time), Some(millis));
    }
    if let Some(secret) = Secret::parse(&text) {
        let again = Secret::parse(&secret.expose()).unwrap();
        assert!(again.verifies("id", "1", bytes, &secret.sign("id", "1", bytes)));
    }
    crate::server::fuzzing::check_stored_formats(bytes);
    crate::client::fuzzing::check_webhook_receiver(bytes).await;
}
