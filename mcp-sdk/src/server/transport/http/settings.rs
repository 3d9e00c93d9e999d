//! The builder's methods for the HTTP transports.

use crate::server::builder::Server;
use crate::server::http_settings::normalize_path;

/// # HTTP
impl Server {
    /// Moves the endpoint from `/mcp`. The readiness check is below it, at `/ready`, and so is
    /// HTTP+SSE, at `/sse`, unless [`legacy_sse_path`](Self::legacy_sse_path) is set.
    pub fn path(mut self, path: &str) -> Self {
        self.http.path = normalize_path(path);
        self
    }

    /// Sets the path of the 2024-11-05 HTTP+SSE transport, or disables it with `None`. The default
    /// is `/sse`, below the endpoint if that has a custom [`path`](Self::path).
    pub fn legacy_sse_path(mut self, path: Option<&str>) -> Self {
        self.http.legacy_sse_path = Some(path.map(normalize_path));
        self
    }

    /// Creates no session for clients of the 2025 revisions, so that instances with no shared state
    /// can serve them, as on a serverless platform.
    ///
    /// Tools, resources, prompts, completions and streamed progress work, and a disconnect cancels
    /// its call. Input requests, change notifications, logs, resume and HTTP+SSE need a session:
    /// they are not advertised, and fail with an error that says so. Without a shared
    /// [store](Self::store), a task runs as an ordinary call.
    ///
    /// ```
    /// let server = mcp_sdk::Server::new("weather", "1.0.0").sessionless();
    /// ```
    pub fn sessionless(mut self) -> Self {
        self.http.is_sessionless = true;
        self
    }

    /// Serves requests whose `Host` is `host`: a name on any port, `name:port`, `*.example.com`, or
    /// `*` for all.
    ///
    /// `localhost` and IP addresses are always served. Other names get 403, because a web page can
    /// point a name of its own at a private server (DNS rebinding).
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        self.http.hosts.push(host.into().to_ascii_lowercase());
        self
    }

    /// Lets pages from `origin`, such as `https://app.example.com`, call the server, and answers
    /// their CORS requests. `*` allows all.
    ///
    /// Without this, a request that has an `MessageOrigin` must come from the server's own origin or from
    /// loopback, and gets no CORS headers.
    pub fn allow_origin(mut self, origin: impl Into<String>) -> Self {
        let origin = origin.into().trim_end_matches('/').to_ascii_lowercase();
        let default_port = if origin.starts_with("https:") {
            ":443"
        } else {
            ":80"
        };
        self.http.origins.push(
            origin
                .strip_suffix(default_port)
                .unwrap_or(&origin)
                .to_owned(),
        );
        self
    }

    /// Makes [`serve`](Self::serve), `serve_stdio` and [`serve_io`](Self::serve_io) [shut down](crate::server::ServerHandle::shutdown) and return
    /// on SIGTERM or Ctrl-C. On Windows, Ctrl-Break, the closing of the console and a shutdown of
    /// the system count too; after the last two, the system allows only a few seconds.
    ///
    /// With [`into_router`](Self::into_router) and [`start`](Self::start), your program must handle
    /// the signal and call `shutdown` itself.
    pub fn shutdown_on_signal(mut self) -> Self {
        self.http.shutdown_on_signal = true;
        self
    }
}
