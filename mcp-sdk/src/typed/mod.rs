//! Connects a server's functions to a client's typed calls. No other module uses both sides.

pub(crate) mod calls;
#[cfg(feature = "server")]
mod in_process;
pub(crate) mod methods;
pub(crate) mod plan;
mod resource_result;
mod tool_result;
