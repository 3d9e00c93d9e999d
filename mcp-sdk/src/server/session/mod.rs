//! The public view of a session. Its stored record is in `state::session`.

mod handle;
mod typed_state;

pub use self::handle::Session;
pub use self::typed_state::SessionState;
