//! The client's side of the protocol, over any transport.
//!
//! | Module | Handles |
//! | --- | --- |
//! | [`call`] | A request, from its options to its result. Start here |
//! | [`session`] | The handshake, and the replacement of a lost session |
//! | [`incoming`] | The server's requests and notifications |
//! | [`catalog`] | Lists, the cache, and the subscriptions that invalidate it |

pub(crate) mod call;
pub(crate) mod catalog;
pub(crate) mod incoming;
pub(crate) mod middleware;
mod observe;
pub(crate) mod services;
pub(crate) mod session;
pub(crate) mod settings;
