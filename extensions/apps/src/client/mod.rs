//! For a host that shows views: which tools the model gets, a view's page with the policy to show
//! it under, and the calls that a view may make.
//!
//! ```
//! use mcp_apps::client::{self, Apps};
//! use mcp_sdk::{CallError, Client};
//!
//! async fn pages(url: &str) -> Result<(), CallError> {
//!     let client = Client::builder().extension(client::extension()).connect(url).await?;
//!     let apps = Apps::from(client);
//!     for tool in apps.model_tools().await? {
//!         if let Some(page) = apps.page(&tool).await? {
//!             println!("{}: {}", page.uri(), page.content_security_policy());
//!         }
//!     }
//!     Ok(())
//! }
//! ```

#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing;
mod page;

use mcp_sdk::client::Extension;
use mcp_sdk::types::{CallToolResult, RpcError, Tool};
use mcp_sdk::{CallError, Client};
use serde::Serialize;

pub use self::page::Page;
use crate::Visibility;
use crate::wire::{self, ClientSettings};

/// Declares that the client shows views. Pass it to
/// [`ClientBuilder::extension`](mcp_sdk::client::ClientBuilder::extension).
pub fn extension() -> Extension {
    let mime_types = vec![wire::MIME_TYPE.to_owned()];
    Extension::new(wire::ID).settings(ClientSettings { mime_types })
}

/// The views of one server. Create it from a client that has the [`extension`].
#[derive(Clone, Debug)]
pub struct Apps(Client);

impl From<Client> for Apps {
    fn from(client: Client) -> Self {
        Self(client)
    }
}

impl AsRef<Client> for Apps {
    fn as_ref(&self) -> &Client {
        &self.0
    }
}

impl Apps {
    /// The tools that the model may see and call.
    pub async fn model_tools(&self) -> Result<Vec<Tool>, CallError> {
        let mut tools = self.0.tools().list().await?;
        tools.retain(|tool| Visibility::of(tool).includes_model());
        Ok(tools)
    }

    /// Reads the view of `tool`, if it has one. Its settings are the `_meta.ui` of its contents, or
    /// else of its entry in `resources/list`.
    ///
    /// Fails with [`CallError::Invalid`] if the server returns anything but a `ui://` page, or a domain that
    /// is not an origin. The tool's result can then be shown as that of any other.
    pub async fn page(&self, tool: &Tool) -> Result<Option<Page>, CallError> {
        let Some(uri) = wire::get_view_uri(tool) else {
            return Ok(None);
        };
        let invalid = |cause: String| {
            let name = &tool.name;
            CallError::Invalid(format!(
                "the view {uri:?} of {name:?} cannot be shown: {cause}"
            ))
        };
        if !uri.starts_with(wire::SCHEME) {
            return Err(invalid("its URI does not start with `ui://`".to_owned()));
        }
        let result = self.0.resources().read(uri).await?;
        let mut page = Page::parse(uri, result).map_err(invalid)?;
        if !page.has_meta {
            let resources = match self.0.resources().list().await {
                Err(CallError::Rpc(error)) if error.code == RpcError::METHOD_NOT_FOUND => {
                    Vec::new()
                }
                result => result?,
            };
            let entry = resources.iter().find(|resource| resource.uri == uri);
            page.apply_meta(entry.and_then(|entry| entry.meta.as_ref()))
                .map_err(invalid)?;
        }
        Ok(Some(page))
    }

    /// Forwards a `tools/call` from a view of this server, and returns the result unmodified.
    ///
    /// Fails with [`CallError::Invalid`], without calling the tool, unless the server lists the tool
    /// as visible to views.
    pub async fn call_from_view(
        &self,
        name: &str,
        arguments: impl Serialize,
    ) -> Result<CallToolResult, CallError> {
        let tools = self.0.tools().list().await?;
        let tool = tools.iter().find(|tool| tool.name == name);
        if !tool.is_some_and(|tool| Visibility::of(tool).includes_app()) {
            return Err(CallError::Invalid(format!(
                "the server has no tool {name:?} that a view may call"
            )));
        }
        self.0.tools().call(name, arguments).await
    }
}
