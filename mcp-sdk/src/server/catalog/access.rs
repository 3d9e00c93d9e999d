//! Whether a caller may use an entry.

use std::sync::Arc;

use mcp_types::{ProtocolVersion, RpcError};

use super::hook::{self, ErasedHook};
use super::registry::List;
use crate::handler::context::Context;
use crate::handler::descriptor::Descriptor;
use crate::handler::endpoint::Endpoint;
use crate::handler::output::resource::not_found;
use crate::handler::request_error::{RequestError, RequestErrorKind};
use mcp_auth::Principal;
use mcp_protocol::envelope::truncate_for_error;

/// The error for an entry that does not exist, or that is hidden from the caller.
pub(crate) fn unknown_entry_error(list: List, name: &str, version: ProtocolVersion) -> RpcError {
    let quoted = truncate_for_error(name);
    match list {
        List::Tools => RpcError::invalid_params(format!("there is no tool {quoted:?}")),
        List::Prompts => RpcError::invalid_params(format!("there is no prompt {quoted:?}")),
        List::Resources | List::Templates => not_found(version, name, None),
        List::Methods => RpcError::method_not_found(format!(
            "this server has no method {quoted:?} under protocol {version}"
        )),
    }
}

/// Rejects a caller that is not authenticated or is missing a scope that `descriptor` requires.
pub(crate) fn check_scopes(
    descriptor: &Descriptor,
    principal: Option<&Principal>,
) -> Result<(), RequestError> {
    match principal {
        None if descriptor.needs_principal() => Err(unauthenticated(descriptor.listing.key())),
        _ if descriptor.scopes.is_empty() => Ok(()),
        _ => check_scope_list(descriptor.listing.key(), &descriptor.scopes, principal),
    }
}

/// Rejects a caller that is missing one of the `scopes` of the entry `key`.
pub(crate) fn check_scope_list(
    key: &str,
    scopes: &[String],
    principal: Option<&Principal>,
) -> Result<(), RequestError> {
    match principal {
        None if !scopes.is_empty() => Err(unauthenticated(key)),
        Some(principal) if !scopes.iter().all(|scope| principal.has_scope(scope)) => {
            Err(RequestError {
                error: RpcError::invalid_request(format!(
                    "`{key}` needs the scopes: {}",
                    scopes.join(" ")
                )),
                kind: RequestErrorKind::Scopes(scopes.to_vec()),
            })
        }
        _ => Ok(()),
    }
}

fn unauthenticated(key: &str) -> RequestError {
    RequestError {
        error: RpcError::invalid_request(format!(
            "`{key}` needs an authenticated caller (`Server::auth`, or `Server::local_principal` off HTTP)"
        )),
        kind: RequestErrorKind::Unauthenticated,
    }
}

/// Returns `endpoint`, if it is visible to the caller and the caller has its scopes.
pub(crate) fn authorize<'a>(
    hooks: &[Box<dyn ErasedHook>],
    list: List,
    cx: &Context,
    name: &str,
    endpoint: Option<&'a Arc<Endpoint>>,
) -> Result<&'a Arc<Endpoint>, RequestError> {
    let endpoint = endpoint.filter(|endpoint| endpoint.since <= Some(cx.protocol_version()));
    let visible =
        endpoint.filter(|endpoint| hook::is_visible(hooks, cx, &endpoint.descriptor.listing));
    // Quoting the normalized URI would reveal that a hidden resource exists.
    let requested_uri =
        (cx.incoming_request().public_name.as_deref()).filter(|_| list == List::Resources);
    let endpoint = visible.ok_or_else(|| {
        unknown_entry_error(list, requested_uri.unwrap_or(name), cx.protocol_version())
    })?;
    check_scopes(&endpoint.descriptor, cx.principal())?;
    Ok(endpoint)
}
