// Written by `cargo xtask codegen` from schema/mcp.schema.json. Do not edit.

pub(crate) mod facts;
mod support;
mod version;

pub mod capabilities;
pub mod completion;
pub mod content;
pub mod elicitation;
pub mod forms;
pub mod input;
pub mod lifecycle;
pub mod logging;
pub mod prompts;
pub mod requests;
pub mod resources;
pub mod sampling;
pub mod subscriptions;
pub mod tasks;
pub mod tools;

pub use capabilities::*;
pub use completion::*;
pub use content::*;
pub use elicitation::*;
pub use forms::*;
pub use input::*;
pub use lifecycle::*;
pub use logging::*;
pub use prompts::*;
pub use requests::*;
pub use resources::*;
pub use sampling::*;
pub use subscriptions::*;
pub use tasks::*;
pub use tools::*;
pub use version::ProtocolVersion;
