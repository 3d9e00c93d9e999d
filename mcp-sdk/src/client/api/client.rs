//! The client, and its accessors.

use std::fmt;
use std::sync::Arc;

use tokio_util::task::AbortOnDropHandle;

use super::connection::Connection;
use super::prompts::Prompts;
use super::resources::Resources;
use super::tasks::Tasks;
use super::tools::Tools;
use crate::client::engine::session::connection::ClientConnection;

/// A connection to one MCP server, in whichever revision the two have in common.
///
/// The macros add a typed method for each tool, prompt and resource. The untyped interface is
/// behind five accessors, so that it takes few names from them.
///
/// Clones are cheap and share the connection. A lost session or an exited child process is replaced
/// on the next call; see [`CallError::SessionLost`](crate::CallError::SessionLost). The connection
/// ends when the last clone, call and stream are dropped.
///
/// Get one from `Client::connect(url)`, `Client::spawn(command)` or, as here, from a server value.
/// [`Client::builder`] has the settings.
///
/// ```
/// use mcp_sdk::{Client, Server, mcp_tool};
/// use serde_json::json;
///
/// /// Adds two numbers.
/// #[mcp_tool]
/// fn add(a: i32, b: i32) -> i32 {
///     a + b
/// }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let client = Client::in_process(Server::new("calc", "1.0.0").tool(AddTool)).await?;
/// assert_eq!(client.add(1, 2).await?, 3);
///
/// // With no types, as for anyone's server.
/// assert_eq!(client.tools().list().await?[0].name, "add");
/// assert_eq!(client.tools().call("add", json!({"a": 1, "b": 2})).await?.text(), "3");
/// client.connection().close().await;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Client {
    pub(crate) connection: Arc<ClientConnection>,
    /// The background tasks of its extensions.
    pub(super) _background: Arc<Vec<AbortOnDropHandle<()>>>,
}

// A new method that takes `&self` would hide a tool of that name. It belongs on an accessor.
impl Client {
    /// Lists tools, and calls them by name.
    pub fn tools(&self) -> Tools<'_> {
        Tools(&self.connection)
    }

    /// Lists and reads resources.
    pub fn resources(&self) -> Resources<'_> {
        Resources(&self.connection)
    }

    /// Lists and gets prompts.
    pub fn prompts(&self) -> Prompts<'_> {
        Prompts(&self.connection)
    }

    /// Inspects, awaits and cancels tasks by their id.
    pub fn tasks(&self) -> Tasks<'_> {
        Tasks(&self.connection)
    }

    /// Server information, subscriptions, custom methods, ping and close.
    pub fn connection(&self) -> Connection<'_> {
        Connection(&self.connection)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.connection.fmt(f)
    }
}
