//! The storage of a server's sessions, tasks and event logs, and the messaging between its
//! replicas.
//!
//! [`MemoryStore`] is the default and serves one process. `RedisStore`, behind the cargo feature
//! `redis`, lets any replica serve any request. For another engine, implement [`Store`] and run
//! [`contract::check`] against it. Extensions keep their data in [`ExtensionRecords`].

#[cfg(feature = "redis")]
pub use mcp_store::RedisStore;
pub use mcp_store::{
    BoxStream, Bytes, ExtensionRecords, Kind, MemoryStore, Store, StoreError, StoreFuture, contract,
};
