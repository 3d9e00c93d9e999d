//! Replicas on one store, and calls that outlive a connection or a replica.

#[path = "../support/mod.rs"]
mod support;

mod faults;
mod faulty_store;
mod proxy;
#[cfg(all(unix, feature = "redis"))]
mod redis;
mod resume;
mod routing;
mod sessionless;
mod shutdown;
mod suspension;
mod tasks;
mod test_cluster;
