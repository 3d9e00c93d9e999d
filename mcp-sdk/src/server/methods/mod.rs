//! The methods that the server implements itself.

pub(crate) mod cursor;
#[cfg(fuzzing)]
pub(crate) mod fuzzing;
pub(crate) mod handshake;
pub(crate) mod list;
pub(crate) mod listen;
pub(crate) mod logging;
mod session_start;
pub(crate) mod subscription;
