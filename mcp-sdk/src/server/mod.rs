//! Serving tools, prompts and resources.
//!
//! [`Server`] is all that most programs need. The rest of this module changes a running server,
//! sets its limits, and holds the extension points: [`MethodHandler`], [`Extension`],
//! [`Middleware`], [`ToolProvider`], [`Mount`] and [`StartedServer`].

mod additions;
mod address;
mod builder;
mod catalog;
mod core;
mod engine;
mod extension;
mod handle;
#[cfg(feature = "http-server")]
mod http_settings;
mod lookup;
mod methods;
mod mount;
mod observe;
mod running_call;
mod session;
mod start;
mod state;
mod step;
mod tasks;
mod transport;

#[cfg(fuzzing)]
pub(crate) use self::methods::fuzzing::list_cursor;

pub use self::additions::Setup;
pub use self::address::is_public_address;
pub use self::builder::Server;
pub use self::catalog::hook::{Hook, Item, Next};
pub use self::catalog::middleware::{Forward, Middleware};
pub use self::catalog::page::Page;
pub use self::catalog::provider::{PromptProvider, ResourceProvider, ToolProvider};
pub use self::extension::Extension;
pub use self::handle::ServerHandle;
pub use self::mount::Mount;
pub use self::session::{Session, SessionState};
pub use self::state::seal::{KeyError, KeyRing};
pub use self::state::session::hooks::{EndedSession, SessionValue};
#[cfg(feature = "http-server")]
pub use self::transport::http::HttpServer;
pub use self::transport::started::StartedServer;
pub use crate::handler::completion::Completion;
pub use crate::handler::descriptor::DefinitionError;
pub use crate::handler::method::MethodHandler;
pub use crate::handler::outcome::Outcome;
pub use crate::handler::prompt::PromptHandler;
pub use crate::handler::resource::ResourceHandler;
pub use crate::handler::set::Group;
pub use crate::handler::set::{IntoHandler, ToolSet};
pub use crate::handler::tool::{ToolDecorator, ToolHandler};
pub use crate::limits::Limits;
pub use mcp_store::budget::{CapacityError, MemoryBudget, MemoryReservation, QuotaKey};
