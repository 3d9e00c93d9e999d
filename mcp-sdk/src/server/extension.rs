//! A protocol extension as one value.

use std::fmt;

use mcp_types::{JsonObject, ProtocolVersion};
use serde_json::Value;

use super::additions::{Setup, Work};
use super::builder::Server;
use super::catalog::middleware::Middleware;
use super::handle::ServerHandle;
use crate::handler::method::MethodHandler;
use crate::handler::set::IntoHandler;

/// Everything that an extension adds to a server: an id with its settings, methods, middleware,
/// routes and background work. A crate builds one, and its users pass it to [`Server::extension`].
///
/// ```
/// use mcp_sdk::Server;
/// use mcp_sdk::message::Payload;
/// use mcp_sdk::server::{Extension, MethodHandler};
///
/// fn quota(limit: u32) -> Extension {
///     let left = MethodHandler::request("com.example/quota/left", move |_cx, _params| async move {
///         Ok(Payload::new().with("left", limit))
///     });
///     Extension::new("com.example/quota").setting("limit", limit).method(left)
/// }
///
/// let server = Server::new("calc", "1.0.0").extension(quota(100));
/// ```
#[must_use = "pass it to `Server::extension`"]
pub struct Extension {
    id: String,
    settings: JsonObject,
    since: Option<ProtocolVersion>,
    parts: Vec<Box<dyn FnOnce(Server) -> Server + Send + Sync>>,
}

impl Extension {
    /// An extension that only declares itself. `id` is a reversed domain, a slash and a name.
    pub fn new(id: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            settings: JsonObject::new(),
            since: None,
            parts: Vec::new(),
        }
    }

    /// Declares a setting, which clients read in the server's capabilities. A function reads the
    /// client's with [`Context::client_extension`](crate::Context::client_extension).
    pub fn setting(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.settings.insert(key.into(), value.into());
        self
    }

    /// Sets the first revision that has the extension. To a client of an earlier one it is not
    /// declared, and its methods do not exist.
    pub fn since(mut self, version: ProtocolVersion) -> Self {
        self.since = Some(version);
        self
    }

    /// Adds a method, as [`Server::method`] does.
    pub fn method(self, method: impl IntoHandler<MethodHandler>) -> Self {
        let method = method.into();
        self.configure(|server| server.method(method))
    }

    /// Adds middleware, at the position in the server's chain at which the extension is added.
    pub fn middleware(self, middleware: impl Middleware) -> Self {
        self.configure(|server| server.middleware(middleware))
    }

    /// Lets clients follow a list of the extension's own. One that sets `member` to `true` in the
    /// filter of `subscriptions/listen` gets the notification `method` at each
    /// [`ServerHandle::list_changed`].
    pub fn list_filter(self, member: impl Into<String>, method: impl Into<String>) -> Self {
        let filter = (member.into(), method.into());
        self.configure(|mut server| {
            server.additions.list_filters.push(filter);
            server
        })
    }

    /// Adds anything else that a server can be given: tools, resources, a provider or state.
    pub fn configure(mut self, add: impl FnOnce(Server) -> Server + Send + Sync + 'static) -> Self {
        self.parts.push(Box::new(add));
        self
    }

    /// Calls `work` as the server starts, before any request, and runs its future. That is dropped
    /// when the server closes or is dropped.
    pub fn background<F>(self, work: impl FnOnce(ServerHandle) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.configure(|mut server| {
            let owner = server.additions.owner(&server.info.name);
            let work: Work = Box::new(|handle| Box::pin(work(handle)));
            server.additions.background.push((owner, work));
            server
        })
    }

    /// Prevents the server from starting unless `check` accepts its final configuration. The error
    /// should say what is missing.
    pub fn require(
        self,
        check: impl Fn(&Setup<'_>) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        self.configure(|mut server| {
            let owner = server.additions.owner(&server.info.name);
            server.additions.requirements.push((owner, Box::new(check)));
            server
        })
    }
}

/// # HTTP
#[cfg(feature = "http-server")]
impl Extension {
    /// Serves HTTP requests for exactly `path`, after the server's checks of the host, the origin
    /// and the token. The body is read within the [`Limits`](super::Limits), and the request's
    /// extensions hold the [`Principal`](crate::Principal), if there is one.
    pub fn route<F, B>(
        self,
        path: &str,
        handler: impl Fn(http::Request<bytes::Bytes>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = http::Response<B>> + Send + 'static,
        B: Into<bytes::Bytes> + 'static,
    {
        self.add_route(path, true, erase_route(handler))
    }

    /// Like [`route`](Self::route), for a path that needs no token.
    pub fn public_route<F, B>(
        self,
        path: &str,
        handler: impl Fn(http::Request<bytes::Bytes>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = http::Response<B>> + Send + 'static,
        B: Into<bytes::Bytes> + 'static,
    {
        self.add_route(path, false, erase_route(handler))
    }

    fn add_route(
        self,
        path: &str,
        needs_token: bool,
        handler: super::additions::RouteHandler,
    ) -> Self {
        let path = super::http_settings::normalize_path(path);
        self.configure(move |mut server| {
            let owner = server.additions.owner(&server.info.name);
            server
                .additions
                .routes
                .push(super::additions::ExtensionRoute {
                    owner,
                    path,
                    needs_token,
                    handler,
                });
            server
        })
    }
}

#[cfg(feature = "http-server")]
fn erase_route<F, B>(
    handler: impl Fn(http::Request<bytes::Bytes>) -> F + Send + Sync + 'static,
) -> super::additions::RouteHandler
where
    F: Future<Output = http::Response<B>> + Send + 'static,
    B: Into<bytes::Bytes> + 'static,
{
    Box::new(move |request| {
        let response = handler(request);
        Box::pin(async { response.await.map(Into::into) })
    })
}

impl fmt::Debug for Extension {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Extension")
            .field("id", &self.id)
            .field("settings", &self.settings)
            .finish_non_exhaustive()
    }
}

impl Server {
    /// Adds an extension, and declares it to clients, in `initialize` too.
    ///
    /// The server fails to start if an id, a method or a route is duplicated, or a requirement of
    /// an extension is not met.
    pub fn extension(mut self, extension: impl Into<Extension>) -> Self {
        let Extension {
            id,
            settings,
            since,
            parts,
        } = extension.into();
        self.additions.extensions.push((id.clone(), settings));
        (self.additions.since).extend(since.map(|since| (id.clone(), since)));
        let earlier_methods = self.additions.methods.len();
        let outer = self.additions.adding.replace(id);
        self = parts.into_iter().fold(self, |server, add| add(server));
        for (_, method) in self.additions.methods.iter_mut().skip(earlier_methods) {
            method.since = method.since.max(since);
        }
        self.additions.adding = outer;
        self
    }
}
