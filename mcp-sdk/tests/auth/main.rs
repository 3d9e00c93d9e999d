//! Protected servers, and clients that sign in.
#![cfg(feature = "auth")]

#[path = "../support/mod.rs"]
mod support;

mod claims;
mod credentials;
mod discovery;
mod fixtures;
mod introspection;
mod isolation;
mod issuer_rules;
mod keys;
mod protected;
mod providers;
mod proxy;
mod sign_in;
