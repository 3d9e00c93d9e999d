//! The proxy's description of itself, in `initialize` and `server/discover`.

use futures_util::future::join_all;
use mcp_protocol::keys::{SERVER_INFO, TASKS_EXTENSION};
use mcp_protocol::list::ListKind;
use mcp_protocol::method::Method;
use mcp_protocol::revision::Revision;
use mcp_sdk::message::{Message, Payload};
use mcp_sdk::server::Forward;
use mcp_sdk::types::JsonObject;
use mcp_sdk::{Client, Context};
use serde_json::{Value, json};

use super::caller::CallerProfile;
use super::messages::{self, Response};
use super::provider::Upstreams;

/// The handshake succeeds when an upstream is unreachable, because a host would not repeat it. The
/// result then declares every list, and change notifications follow when the upstream connects.
pub(super) async fn describe_proxy(
    upstreams: &Upstreams,
    declares_all_lists: bool,
    cx: &Context,
    request: Message,
    next: Forward<'_>,
) -> Response {
    let params = request.params().clone();
    let mut result = next.run(request).await?;
    let create_profile = || match Method::parse(cx.method()) {
        Some(Method::Initialize) => CallerProfile::from_initialize(cx, &params, &result),
        _ => CallerProfile::from_context(cx),
    };
    let clients = join_all(upstreams.0.iter().map(|upstream| async {
        let connection = upstream
            .pool
            .get_connection_for_handshake(cx, create_profile)
            .ok()?;
        connection
            .wait_for_client_up_to(upstream.startup_wait)
            .await
    }));
    let clients = clients.await;
    let mut capabilities: Value = result.get("capabilities").unwrap_or_default();
    for (upstream, client) in upstreams.0.iter().zip(clients) {
        let Some(client) = client else { continue };
        if upstream.is_transparent {
            copy_description(cx, &mut result, &client);
        } else if let (Some(prefix), Some(instructions)) =
            (&upstream.prefix, client.connection().instructions())
        {
            let earlier = result
                .get::<String>("instructions")
                .map(|text| text + "\n\n")
                .unwrap_or_default();
            result.insert(
                "instructions",
                format!("{earlier}About the tools and prompts whose names begin with {prefix}:\n{instructions}"),
            );
        }
        let remote = get_usable_capabilities(cx, &client);
        capabilities = match upstream.is_transparent && !declares_all_lists {
            true => adopt_capabilities(capabilities, remote),
            false => merge_capabilities(capabilities, remote),
        };
    }
    result.insert("capabilities", capabilities);
    Ok(result)
}

/// Session-based and stateless revisions have different tasks, which do not translate.
fn get_usable_capabilities(cx: &Context, client: &Client) -> Value {
    let connection = client.connection();
    let mut capabilities: JsonObject = connection
        .description()
        .get("capabilities")
        .unwrap_or_default();
    if cx.protocol_version().has_sessions() != connection.protocol_version().has_sessions() {
        capabilities.remove("tasks");
        if let Some(Value::Object(extensions)) = capabilities.get_mut("extensions") {
            extensions.remove(TASKS_EXTENSION);
        }
    }
    capabilities.into()
}

/// Returns the upstream's capabilities, with the extensions that were added to the proxy.
fn adopt_capabilities(mut local: Value, mut remote: Value) -> Value {
    for kind in ListKind::WITH_CAPABILITY {
        // The proxy itself reports a change when the upstream reconnects.
        if let Some(Value::Object(capability)) = remote.get_mut(kind.capability()) {
            capability.insert("listChanged".to_owned(), true.into());
        }
    }
    match local.get_mut("extensions").and_then(Value::as_object_mut) {
        Some(extensions) if extensions.keys().any(|id| id != TASKS_EXTENSION) => {
            extensions.remove(TASKS_EXTENSION);
            merge_capabilities(remote, json!({"extensions": extensions}))
        }
        _ => remote,
    }
}

/// Adds to `base` what only `additional` has, two levels deep.
fn merge_capabilities(mut base: Value, additional: Value) -> Value {
    let (Some(merged), Value::Object(additional)) = (base.as_object_mut(), additional) else {
        return base;
    };
    for (name, settings) in additional {
        match (merged.get_mut(&name), settings) {
            (Some(Value::Object(existing)), Value::Object(settings)) => {
                for (key, value) in settings {
                    existing.entry(key).or_insert(value);
                }
            }
            (Some(_), _) => {}
            (None, settings) => _ = merged.insert(name, settings),
        }
    }
    base
}

/// Gives `result` the upstream's name, instructions and unknown members.
fn copy_description(cx: &Context, result: &mut Payload, client: &Client) {
    const HOP_BY_HOP_MEMBERS: [&str; 6] = [
        "protocolVersion",
        "supportedVersions",
        "serverInfo",
        "resultType",
        "ttlMs",
        "cacheScope",
    ];
    let mut description = client.connection().description();
    let info = description
        .meta::<Value>(SERVER_INFO)
        .or_else(|| description.get("serverInfo"));
    description.remove_meta(SERVER_INFO);
    for member in HOP_BY_HOP_MEMBERS {
        description.remove(member);
    }
    messages::merge_result(result, &description);
    match info {
        Some(info) if cx.protocol_version().has_sessions() => result.insert("serverInfo", info),
        Some(info) => result.insert_meta(SERVER_INFO, info),
        None => {}
    }
}
