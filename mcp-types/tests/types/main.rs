//! The behaviour of the types, on fixtures of our own.

mod encoding;
mod envelope;
mod revisions;
