//! Calls MCP servers, over HTTP, over stdio or in the same process.
//!
//! Start at [`Client`], whose settings are on [`ClientBuilder`].
//!
//! | To | See |
//! | --- | --- |
//! | Call a tool, with progress or a deadline | [`Call`], and [`CallError`] for how it fails |
//! | Read a tool's items as they are produced | [`Streaming`] |
//! | Start a long call, and attach to it later | [`TaskHandle`] |
//! | Learn of changes to lists and resources | [`Changes`] |
//! | Call a method of your own, or pass messages on | [`Connection::request`], [`RawCall`] |
//! | See or change every message | [`Middleware`], [`Extension`] |

// Imports point down: `api` is what users call, `engine` speaks the protocol, `transport` moves
// messages, and `codec` reads and writes their text.
pub(crate) mod api;
mod backoff;
mod change;
mod cleanup;
mod clock;
pub(crate) mod codec;
pub(crate) mod engine;
pub(crate) mod error;
mod listing;
mod transport;
mod violations;

#[cfg(all(fuzzing, feature = "http-client"))]
pub(crate) use self::transport::http::fuzzing::event_stream;

pub use api::builder::ClientBuilder;
pub use api::call::Call;
pub use api::call::ToolOutput;
pub use api::client::Client;
pub use api::connection::Changes;
pub use api::connection::Connection;
pub use api::extension::Extension;
pub use api::prompts::Prompts;
pub use api::raw::{RawCall, RawEvent, RawEvents};
pub use api::resources::Resources;
pub use api::streaming::{StreamCall, Streaming};
pub use api::tasks::TaskHandle;
pub use api::tasks::Tasks;
pub use api::tools::Tools;
pub use change::Change;
pub use codec::notification::Progress;
pub use engine::incoming::input::RawQuestion;
pub use engine::middleware::{Middleware, Next};
pub use error::{
    CallError, DecodeError, LimitError, SessionLostError, ToolFailure, TransportError,
};
pub use listing::{Listing, SkippedEntry};
