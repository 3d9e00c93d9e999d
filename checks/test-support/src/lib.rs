//! Code that the tests of several packages share. It depends on no package of the workspace.

#[cfg(feature = "issuer")]
pub mod issuer;
mod port;
#[cfg(feature = "redis")]
mod redis_server;
mod timeout;

pub use self::port::find_free_port;
#[cfg(feature = "redis")]
pub use self::redis_server::RedisServer;
pub use self::timeout::{wait_until, with_timeout};
