//! Values that all calls of a server share.

use std::ops::Deref;
use std::sync::Arc;

/// A value that all calls share. Pass it to [`Server::state`](crate::Server::state) and take it as
/// `&State<T>`.
///
/// ```
/// use std::sync::atomic::{AtomicU64, Ordering};
/// use mcp_sdk::{Server, State, mcp_tool};
///
/// /// Takes the next ticket.
/// #[mcp_tool]
/// fn ticket(counter: &State<AtomicU64>) -> u64 {
///     counter.fetch_add(1, Ordering::Relaxed)
/// }
///
/// let server = Server::new("queue", "1.0.0").state(AtomicU64::new(1)).tool(TicketTool);
/// ```
#[derive(Debug)]
pub struct State<T>(Arc<T>);

impl<T> State<T> {
    /// Wraps a value, to call a function directly in a test.
    pub fn new(value: T) -> Self {
        Self(Arc::new(value))
    }
}

impl<T> Clone for State<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T> Deref for State<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}
