//! MCP Apps: a tool's result is shown in a web page of your own, inside the host's conversation.
//!
//! This follows version 2026-01-26 of the extension `io.modelcontextprotocol/ui`.
//!
//! ```
//! use mcp_apps::{View, Visibility};
//! use mcp_sdk::{Server, mcp_tool};
//!
//! fn counter() -> View {
//!     View::new("ui://counter/button", "<!doctype html><title>Counter</title><button></button>")
//!         .script(r#"
//!             const button = document.querySelector("button");
//!             const show = ({ data }) => (button.textContent = data);
//!             app.onResult("count", show);
//!             button.onclick = () => app.call("next", { after: Number(button.textContent) }).then(show);
//!         "#)
//! }
//!
//! /// Shows a counter.
//! #[mcp_tool(with = counter())]
//! fn count() -> u32 {
//!     0
//! }
//!
//! /// Increments the counter. Only the view calls this.
//! #[mcp_tool(with = Visibility::APP)]
//! fn next(after: u32) -> u32 {
//!     after.saturating_add(1)
//! }
//!
//! let server = Server::new("counter", "1.0.0").extension(mcp_apps::extension());
//! let server = server.tool(CountTool).tool(NextTool);
//! ```
//!
//! | Feature | Adds |
//! | --- | --- |
//! | `client`, on by default | The module `client`, for a host that shows views |
//! | `typescript` | `declarations`, which types a view's script from the server's tools |

#[cfg(feature = "client")]
pub mod client;
mod document;
mod server;
#[cfg(feature = "typescript")]
mod typescript;
mod view;
mod visibility;
mod wire;

pub use server::{extension, is_supported};
#[cfg(feature = "typescript")]
pub use typescript::declarations;
pub use view::{DisplayMode, Permission, View};
pub use visibility::Visibility;
