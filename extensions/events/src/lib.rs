//! The Events extension of the Model Context Protocol, typed at both ends.
//!
//! [`#[mcp_event]`](mcp_event) declares an event, a server [emits](EventsHandle::emit) it from
//! anywhere, and a client gets a typed stream by poll, push or webhook.
//!
//! ```
//! use futures::TryStreamExt;
//! use mcp_events::{Events, Received, mcp_event};
//! use mcp_sdk::{Client, Server};
//!
//! #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
//! struct Build {
//!     branch: String,
//! }
//!
//! /// A build has failed.
//! #[mcp_event(name = "build.failed")]
//! fn build_failed(build: &Build, branch: String) -> bool {
//!     build.branch == branch
//! }
//!
//! #[tokio::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let events = Events::new().event(BuildFailedEvent);
//!     let emitter = events.handle();
//!     let client = Client::in_process(Server::new("ci", "1.0.0").extension(events)).await?;
//!
//!     let mut failures = client.build_failed("main".into()).await?;
//!     emitter.emit(BuildFailedEvent, &Build { branch: "main".into() }).await?;
//!     let Some(Received::Event(failure)) = failures.try_next().await? else { panic!() };
//!     assert_eq!(failure.payload.branch, "main");
//!     Ok(())
//! }
//! ```
//!
//! It follows the beta of `io.modelcontextprotocol/events` at commit `537c03d` of
//! `modelcontextprotocol/ext-events`. That may change, so its messages are no part of this API.
//!
//! | Feature | Default | Adds |
//! | --- | --- | --- |
//! | `client` | yes | Subscribing, and receiving webhooks |
//! | `webhooks` | yes | Sending webhooks, on reqwest |

#[cfg(feature = "client")]
mod client;
mod event;
#[cfg(all(fuzzing, feature = "client", feature = "webhooks"))]
#[doc(hidden)]
pub mod fuzzing;
mod random;
mod server;
#[cfg(any(feature = "client", feature = "webhooks"))]
mod signature;
mod timestamp;
mod wire;

#[doc = include_str!("attribute.md")]
pub use mcp_sdk_events_macros::mcp_event;

#[cfg(feature = "client")]
pub use self::client::{
    catalog::{EventInfo, list, list_changes},
    receiver::WebhookReceiver,
    subscribe::Subscribe,
    subscription::{Occurrence, Received, Subscription},
};
pub use self::event::{Delivery, Event};
pub use self::server::definition::EventType;
pub use self::server::extension::Events;
pub use self::server::handle::{Emit, EmitError, EventsHandle};
#[cfg(feature = "webhooks")]
pub use self::server::webhook::settings::Webhooks;

/// The items that the attribute's expansion uses. None of it is public API.
#[doc(hidden)]
pub mod __private {
    #[cfg(feature = "client")]
    pub use mcp_sdk::Client;
    pub use mcp_sdk::Principal;
    pub use {schemars, serde};

    pub use crate::event::{Inject, Options, Selected, Selection};
}

/// Expands to its input only with the feature `client`. A `cfg` in the attribute's output would
/// test the features of the user's crate.
#[cfg(feature = "client")]
#[doc(hidden)]
#[macro_export]
macro_rules! __with_client {
    ($($items:tt)*) => { $($items)* };
}

#[cfg(not(feature = "client"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __with_client {
    ($($items:tt)*) => {};
}
