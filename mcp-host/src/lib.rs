//! For programs that use MCP servers: agents and gateways.
//!
//! | To | Use |
//! | --- | --- |
//! | Read the servers that a user has set up in an editor or another host | [`Config`] |
//! | Use many servers as one | [`Host`] |
//! | Give tools to a model's API, and run its calls | [`model::Toolset`] |
//! | Serve another server, or many, under your own transport, auth and middleware | [`Proxy`] |
//!
//! ```no_run
//! use mcp_host::model::{Format, Toolset};
//! use mcp_host::{Config, Host};
//! # async fn call_model(_: &[serde_json::Value]) -> serde_json::Value { unimplemented!() }
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let host = Host::builder().config(&Config::read(".mcp.json")?).start();
//! let tools = Toolset::new(Format::Anthropic, &host.tools().await);
//! let reply = call_model(tools.definitions()).await;
//! let next_messages = host.answer(&tools, &reply).await;
//! # Ok(()) }
//! ```
//!
//! The feature `auth` enables that of `mcp-sdk`, and lets a [`Host`] distinguish a failed OAuth
//! sign-in from other failures.

pub mod config;
pub mod host;
pub mod model;
mod names;
pub mod proxy;
mod source;
mod supervisor;

pub use self::config::Config;
pub use self::host::Host;
pub use self::proxy::Proxy;
pub use self::source::Source;
