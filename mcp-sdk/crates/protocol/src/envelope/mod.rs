//! The JSON-RPC envelope.
//!
//! [`Envelope`] splits any message into its top-level members, for the server and the client.
//! [`Incoming`] applies the server's rules to it.

mod incoming;
mod params;
mod parser;
mod request;
mod truncated;

#[cfg(any(fuzzing, test))]
pub use self::incoming::assert_envelope_matches_serde;
pub use self::incoming::{Incoming, check_nesting};
pub use self::params::LiveItems;
pub use self::parser::{
    Envelope, Field, find_params, parse_error_object, parse_id, parse_message, write_message,
};
pub use self::request::{Request, RequestCursor};
pub use self::truncated::{find_id_at, find_leading_id, find_trailing_id};
pub use crate::excerpt::truncate_for_error;
