//! The extension between a real server and client.

mod endpoint;
mod memory;
mod messages;
mod receiving;
mod replicas;
mod subscriptions;
mod test_server;
mod webhook_storage;
mod webhooks;
