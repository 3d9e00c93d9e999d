//! What a server does with a request, on any transport.

#[path = "../support/mod.rs"]
mod support;

mod budget;
mod input_requests;
mod limits;
mod lists;
mod panics;
mod revisions;
mod running_calls;
mod sessions;
mod stdio;
mod uri_normalization;
