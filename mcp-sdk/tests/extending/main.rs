//! What others build on: custom methods, extensions, middleware, providers, mounts and transports.

#[path = "../support/mod.rs"]
mod support;

mod decorators;
mod dispatch;
mod extensions;
mod fixture;
mod line_peer;
mod methods;
mod middleware;
mod mounts;
mod providers;
mod sessions;
mod transports;
