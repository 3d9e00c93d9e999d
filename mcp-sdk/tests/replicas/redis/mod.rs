//! Replicas on real Redis processes. These tests mostly wait, so each runs its cases side by side.

mod deployment;
mod endpoint;
mod faults;
mod full;
mod history;
mod isolation;
mod session_state;
mod topologies;
mod workload;
