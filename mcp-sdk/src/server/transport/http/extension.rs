//! The routes that extensions add.

use std::panic::AssertUnwindSafe;

use axum::body::Body;
use futures_util::FutureExt;
use http::StatusCode;
use http::request::Parts;

use super::response::{HttpResponse, Rejection};
use super::service::Route;
use super::{body, metering};
use crate::server::additions::ExtensionRoute;
use crate::server::core::Core;
use mcp_store::budget::SlotKind;

/// Appends `extension_routes` to `routes`. Fails if a path is in use or has special characters.
pub(super) fn add_routes(
    routes: &mut Vec<(String, Route)>,
    extension_routes: &[ExtensionRoute],
) -> Result<(), String> {
    for (index, ExtensionRoute { owner, path, .. }) in extension_routes.iter().enumerate() {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte);
        if !path.bytes().all(is_plain) {
            return Err(format!(
                "the route `{path}` of {owner} must be a plain path, of letters, digits and `/-._~`"
            ));
        }
        if let Some((_, existing_route)) = routes
            .iter()
            .find(|(existing_path, _)| existing_path == path)
        {
            let first = match existing_route {
                Route::Extension(first) => &extension_routes[*first].owner,
                _ => "the server",
            };
            return Err(format!(
                "the route `{path}` is added twice, by {first} and by {owner}: move one"
            ));
        }
        routes.push((path.clone(), Route::Extension(index)));
    }
    Ok(())
}

pub(super) async fn handle(
    core: &Core,
    route: &ExtensionRoute,
    parts: Parts,
    body: Body,
) -> Result<HttpResponse, Rejection> {
    let quota_key = || metering::get_request_quota_key(parts.extensions.get(), &parts.headers);
    let (bytes, _reservation) = body::read_bytes(core, &parts.headers, quota_key, body).await?;
    let _slot = core.admit(SlotKind::Calls, quota_key)?;
    let request = http::Request::from_parts(parts, bytes.into());
    let response = AssertUnwindSafe(async { (route.handler)(request).await });
    let response = response.catch_unwind().await.map_err(|_| {
        tracing::error!(
            path = route.path,
            "the handler of an extension route panicked"
        );
        Rejection::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            "the handler failed unexpectedly; the server's log has the cause",
        )
    })?;
    Ok(response.map(Body::from))
}
