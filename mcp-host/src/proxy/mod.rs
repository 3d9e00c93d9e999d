//! Serves other servers. Start at [`Proxy`].

// A caller is a client of the proxy, and an upstream is a server behind it. Each group of modules
// imports only from the groups before it.
mod messages;
mod uris;

mod caller;
mod catalog;
mod inbox;

mod connector;
mod session_settings;

mod connection;

mod pending;

mod pool;

mod upstream;

mod forward;
mod lists;

mod resources;

mod handlers;

mod provider;

mod aliases;
mod handshake;
mod listen;
mod tasks;

mod routes;

mod builder;

pub use self::builder::{Proxy, ProxyHandle};
