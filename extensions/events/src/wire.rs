//! The extension's names and error codes.

pub(crate) const EXTENSION: &str = "io.modelcontextprotocol/events";

pub(crate) const LIST: &str = "events/list";
pub(crate) const POLL: &str = "events/poll";
pub(crate) const STREAM: &str = "events/stream";
pub(crate) const SUBSCRIBE: &str = "events/subscribe";
pub(crate) const UNSUBSCRIBE: &str = "events/unsubscribe";

pub(crate) const ACTIVE: &str = "notifications/events/active";
pub(crate) const EVENT: &str = "notifications/events/event";
pub(crate) const HEARTBEAT: &str = "notifications/events/heartbeat";
pub(crate) const ERROR: &str = "notifications/events/error";
pub(crate) const TERMINATED: &str = "notifications/events/terminated";
pub(crate) const LIST_CHANGED: &str = "notifications/events/list_changed";

/// The member of the filter of `subscriptions/listen`.
pub(crate) const LIST_FILTER: &str = "eventsListChanged";

pub(crate) const NOT_FOUND: i64 = -32023;
pub(crate) const FORBIDDEN: i64 = -32024;
pub(crate) const RESOURCE_EXHAUSTED: i64 = -32025;
pub(crate) const UNSUPPORTED: i64 = -32026;
#[cfg(any(feature = "client", feature = "webhooks"))]
pub(crate) const CALLBACK_ENDPOINT_ERROR: i64 = -32027;

/// The `reason` of an `UNSUPPORTED` that ends a subscription.
pub(crate) const SCHEMA_CHANGED: &str = "schema_changed";
