//! Timestamps, which are stored as Unix milliseconds and sent as RFC 3339.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

/// The end of the year 9999, the last time that RFC 3339 can represent.
const MAX_TIMESTAMP: u64 = 253_402_300_799_999;

pub(crate) fn now() -> u64 {
    from_system_time(SystemTime::now())
}

pub(crate) fn from_system_time(time: SystemTime) -> u64 {
    to_millis(time.duration_since(UNIX_EPOCH).unwrap_or_default())
}

/// Capped, so that it can be added to a timestamp and JavaScript can read it.
pub(crate) fn to_millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).map_or(MAX_TIMESTAMP, |millis| millis.min(MAX_TIMESTAMP))
}

pub(crate) fn format(timestamp: u64) -> String {
    let time = OffsetDateTime::UNIX_EPOCH + Duration::from_millis(timestamp.min(MAX_TIMESTAMP));
    time.format(&Rfc3339).unwrap_or_default()
}

/// Accepts any ISO 8601 form with an offset.
#[cfg(feature = "client")]
pub(crate) fn parse(text: &str) -> Option<SystemTime> {
    let time = OffsetDateTime::parse(text, &Rfc3339).or_else(|_| {
        OffsetDateTime::parse(
            text,
            &time::format_description::well_known::Iso8601::DEFAULT,
        )
    });
    let since = time.ok()? - OffsetDateTime::UNIX_EPOCH;
    UNIX_EPOCH.checked_add(since.try_into().unwrap_or_default())
}
