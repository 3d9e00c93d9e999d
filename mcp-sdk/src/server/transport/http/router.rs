//! Passes an HTTP request through the guards to the handler of its route.

use std::io;
use std::sync::{Arc, OnceLock};

use axum::Router;
use axum::body::Body;
use axum::routing::any;
use futures_util::future::BoxFuture;
use http::header::{ALLOW, CONNECTION};
use http::request::Parts;
use http::{HeaderValue, StatusCode};

#[cfg(feature = "auth-server")]
use super::authorization;
use super::extension;
use super::response::{self, HttpResponse, Rejection};
use super::service::{MESSAGES_PATH, Route, Service};
use super::{guard, legacy_sse, metering, post, session};
use crate::handler::caller::NEEDS_SESSION;
use crate::server::builder::Server;
use crate::server::core::Core;
use crate::server::start;
use crate::server::transport::identify::{MessageOrigin, SessionSource};
use crate::telemetry::{Network, Observation};
use mcp_auth::Principal;
use mcp_store::budget::QuotaKey;

impl Server {
    /// The server's routes, to merge or nest in an axum app, under any tower layers.
    ///
    /// The app's own server then sets the timeouts for headers and idle connections, and calls
    /// [`ServerHandle::shutdown`](crate::server::ServerHandle::shutdown) before it stops. If
    /// another deployment uses the same shared store, the readiness check fails and the store is
    /// not used.
    ///
    /// # Panics
    ///
    /// Where [`serve`](Self::serve) would refuse to start: see [`start`](Self::start).
    #[inline] // So that only a program which calls it compiles the router.
    #[track_caller]
    pub fn into_router(self) -> Router {
        let service = match Service::start(self) {
            Ok(service) => service,
            Err(error) => panic!("{error}"),
        };
        if service.settings.shutdown_on_signal {
            tracing::warn!(
                "`shutdown_on_signal` cannot stop the app that runs a router: call `ServerHandle::shutdown` from the app's own handler"
            );
        }
        let mut router = Router::new();
        for (path, route) in service.routes.clone() {
            let service = Arc::clone(&service);
            let handler =
                any(move |request: http::Request<Body>| service.handle(Some(route), request));
            router = match path.as_str() {
                "" => router.route("/", handler),
                _ => router
                    .route(&format!("{path}/"), handler.clone())
                    .route(&path, handler),
            };
        }
        router
    }
}

impl Service {
    pub(super) fn start(mut server: Server) -> io::Result<Arc<Self>> {
        let settings = std::mem::take(&mut server.http);
        let mut routes = vec![
            (settings.path.clone(), Route::Endpoint),
            (format!("{}/ready", settings.path), Route::Ready),
        ];
        if let Some(path) = settings.get_legacy_sse_path() {
            routes.push((format!("{path}{}", MESSAGES_PATH), Route::LegacyMessages));
            routes.push((path, Route::LegacyStream));
        }
        #[cfg(feature = "auth-server")]
        let (settings, gate) = authorization::add_protection(settings, &mut routes)?;
        let (core, mut collected) = Core::prepare(server)?;
        let extension_routes = std::mem::take(&mut collected.routes);
        extension::add_routes(&mut routes, &extension_routes).map_err(start::invalid)?;
        core.run_background(collected)?;
        Ok(Arc::new(Self {
            meter: metering::ResponseMeter::new(core.budget(), core.limits().stall_time),
            core,
            extension_routes,
            settings,
            routes,
            backlogs: Arc::default(),
            port: OnceLock::new(),
            #[cfg(feature = "auth-server")]
            gate,
        }))
    }

    pub(super) fn find_route(&self, path: &str) -> Option<Route> {
        let path = path.trim_end_matches('/');
        // Tolerates a doubled slash, from a base URL with a trailing slash joined to a path.
        let path = path
            .strip_prefix('/')
            .filter(|rest| rest.starts_with('/'))
            .unwrap_or(path);
        self.routes
            .iter()
            .find(|(route_path, _)| route_path == path)
            .map(|(_, route)| *route)
    }

    /// Boxed, so that it is compiled once, and so that a connection with an open stream does not
    /// retain the memory of this future.
    pub(super) fn handle(
        self: Arc<Self>,
        route: Option<Route>,
        request: http::Request<Body>,
    ) -> BoxFuture<'static, HttpResponse> {
        Box::pin(self.handle_request(route, request))
    }

    async fn handle_request(
        self: Arc<Self>,
        route: Option<Route>,
        request: http::Request<Body>,
    ) -> HttpResponse {
        let (parts, body) = request.into_parts();
        let cors = guard::get_cors_origin(&self.settings, &parts.headers);
        let version = parts.version;
        let mut quota_key = None;
        let response = self.route_request(route, parts, body, &mut quota_key).await;
        let response = response.unwrap_or_else(|rejection| rejection.into_response());
        let mut response = self.meter.meter_response(quota_key, response);
        #[cfg(feature = "auth-server")]
        if response.status().is_client_error() {
            self.add_call_challenge(route, &mut response);
        }
        if let Some(origin) = cors {
            guard::add_cors(response.headers_mut(), origin);
        }
        if self.core.live.lifecycle().is_draining() && version <= http::Version::HTTP_11 {
            response
                .headers_mut()
                .insert(CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }

    /// Sets `quota_key` once the caller is known.
    async fn route_request(
        &self,
        route: Option<Route>,
        #[cfg_attr(not(feature = "auth-server"), allow(unused_mut))] mut parts: Parts,
        #[cfg_attr(not(feature = "auth-server"), allow(unused_mut))] mut body: Body,
        quota_key: &mut Option<QuotaKey>,
    ) -> Result<HttpResponse, Rejection> {
        let Some(route) = route else {
            let path = if self.settings.path.is_empty() {
                "/"
            } else {
                &self.settings.path
            };
            return Err(Rejection::new(
                StatusCode::NOT_FOUND,
                format!("the MCP endpoint of this server is {path}"),
            ));
        };
        // A readiness probe can have any `Host`, and learns nothing else.
        if route == Route::Ready {
            return Ok(response::build_readiness(
                self.core.live.lifecycle().is_ready(),
            ));
        }
        #[cfg(feature = "auth-server")]
        if let (Route::Metadata(surface), Some(gate)) = (route, &self.gate) {
            return Ok(authorization::serve_metadata(gate, surface, &parts));
        }
        guard::check_host_and_origin(&self.settings, &parts)?;
        if parts.method == http::Method::OPTIONS {
            return Ok(guard::build_preflight(&parts.headers));
        }
        let extension_route = match route {
            Route::Extension(index) => self.extension_routes.get(index),
            _ => None,
        };
        if let Some(extension_route) =
            extension_route.filter(|extension_route| !extension_route.needs_token)
        {
            return Box::pin(extension::handle(&self.core, extension_route, parts, body)).await;
        }
        #[cfg(feature = "auth-server")]
        if let Some(gate) = &self.gate
            && let Some(rejection) =
                Box::pin(self.authenticate(gate, route, &mut parts, &mut body)).await
        {
            return Ok(rejection);
        }
        *quota_key = metering::get_request_quota_key(parts.extensions.get(), &parts.headers);
        if let Some(extension_route) = extension_route {
            return Box::pin(extension::handle(&self.core, extension_route, parts, body)).await;
        }
        let Parts {
            method,
            uri,
            version,
            headers,
            mut extensions,
            ..
        } = parts;
        if Observation::is_enabled() {
            extensions.insert(Network::Http(Some(version)));
        }
        let origin = MessageOrigin {
            session_source: match self.settings.is_sessionless {
                true => SessionSource::Sessionless {
                    shares_store: self.core.cluster.store.is_shared(),
                },
                false => SessionSource::Header,
            },
            principal: extensions.get::<Principal>().cloned(),
            headers,
            extensions,
            can_stream: true,
            reservation: None,
        };
        let core = &self.core;
        // Boxing keeps the rarer routes out of the future of each POST.
        match (route, &method) {
            (Route::Endpoint, &http::Method::POST) => post::handle(core, origin, body).await,
            _ if self.settings.is_sessionless => {
                let message = format!(
                    "send each message with POST to the MCP endpoint: any other request {NEEDS_SESSION}"
                );
                Ok(build_method_not_allowed("POST", &message))
            }
            (Route::Endpoint, &http::Method::GET) if origin.has_session_header() => {
                Box::pin(session::handle_get(core, origin)).await
            }
            (Route::Endpoint, &http::Method::DELETE) if origin.has_session_header() => {
                Box::pin(session::handle_delete(core, origin)).await
            }
            (Route::LegacyStream, &http::Method::GET) => {
                Box::pin(legacy_sse::open_stream(self, origin, &uri, version)).await
            }
            (Route::LegacyMessages, &http::Method::POST) => {
                Box::pin(legacy_sse::handle_post(self, origin, &uri, body)).await
            }
            _ => {
                let (allowed, message) = match route {
                    Route::LegacyStream => ("GET", "this is the HTTP+SSE stream: open it with GET"),
                    Route::LegacyMessages => ("POST", "send messages with POST"),
                    _ => (
                        "POST",
                        "send MCP messages with POST; GET and DELETE need an Mcp-Session-Id header",
                    ),
                };
                Ok(build_method_not_allowed(allowed, message))
            }
        }
    }
}

fn build_method_not_allowed(allowed: &'static str, message: &str) -> HttpResponse {
    let mut response = Rejection::new(StatusCode::METHOD_NOT_ALLOWED, message).into_response();
    let allowed = HeaderValue::from_static(allowed);
    response.headers_mut().insert(ALLOW, allowed);
    response
}
