//! Code that the test binaries share.
#![allow(dead_code, reason = "each binary uses a part")]

pub(crate) mod http_peer;
pub(crate) mod peers;
