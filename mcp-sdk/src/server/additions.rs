//! What extensions and `Server::method` add to a server. It is validated when the server starts.

use std::fmt;

use futures_util::future::BoxFuture;
use mcp_types::{JsonObject, ProtocolVersion};

use super::catalog::hook::Item;
use super::handle::ServerHandle;
use crate::handler::endpoint::Endpoint;
use crate::handler::listing::Listing;

/// Each part is stored with a description of its owner, for error messages.
#[derive(Default)]
pub(crate) struct Additions {
    pub(crate) methods: Vec<(String, Endpoint)>,
    pub(crate) extensions: Vec<(String, JsonObject)>,
    /// The extensions that older revisions lack, each with the first that has it.
    pub(crate) since: Vec<(String, ProtocolVersion)>,
    pub(crate) list_filters: Vec<(String, String)>,
    pub(crate) requirements: Vec<(String, Requirement)>,
    pub(crate) background: Vec<(String, Work)>,
    #[cfg(feature = "http-server")]
    pub(crate) routes: Vec<ExtensionRoute>,
    /// The id of the extension that is currently being added.
    pub(crate) adding: Option<String>,
}

impl Additions {
    pub(crate) fn owner(&self, server: &str) -> String {
        match &self.adding {
            Some(id) => format!("the extension `{id}`"),
            None => format!("the server `{server}`"),
        }
    }
}

pub(crate) type Requirement = Box<dyn Fn(&Setup<'_>) -> Result<(), String> + Send + Sync>;
pub(crate) type Work = Box<dyn FnOnce(ServerHandle) -> BoxFuture<'static, ()> + Send + Sync>;

#[cfg(feature = "http-server")]
pub(crate) struct ExtensionRoute {
    pub(crate) owner: String,
    pub(crate) path: String,
    pub(crate) needs_token: bool,
    pub(crate) handler: RouteHandler,
}

#[cfg(feature = "http-server")]
pub(crate) type RouteHandler = Box<
    dyn Fn(http::Request<bytes::Bytes>) -> BoxFuture<'static, http::Response<bytes::Bytes>>
        + Send
        + Sync,
>;

/// A server as it is about to start, for [`Extension::require`](super::Extension::require).
pub struct Setup<'a> {
    pub(crate) extensions: &'a JsonObject,
    pub(crate) listings: &'a [Listing],
}

impl Setup<'_> {
    /// The settings of the extension `id`, if the server has it.
    pub fn extension(&self, id: &str) -> Option<&JsonObject> {
        self.extensions.get(id)?.as_object()
    }

    /// The registered tools, prompts, resources and templates, including mounted ones. Entries of
    /// providers are not included.
    pub fn items(&self) -> impl Iterator<Item = Item<'_>> {
        self.listings.iter().filter_map(Item::from_listing)
    }
}

impl fmt::Debug for Setup<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Setup")
            .field("extensions", self.extensions)
            .finish_non_exhaustive()
    }
}
