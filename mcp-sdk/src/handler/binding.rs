//! The digests that bind request state to one caller and one request.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::caller::{Caller, format_owner};
use super::context::Context;
use mcp_protocol::envelope::Request;
use mcp_protocol::json::find_member;
use mcp_protocol::payload;

/// The binding of state version 1: the owner, method, name and arguments that the handler sees.
pub(crate) fn compute_replay_binding(cx: &Context) -> String {
    let call = json!([format_owner(cx.principal()), cx.method(), cx.name()]);
    // Two mounted servers may each have a tool of this name.
    let mount_path = &cx.environment().mount_path;
    compute_digest(&call.to_string(), cx.raw_arguments(), mount_path)
}

/// The binding of state version 2: the owner, the root server, and the request as the client sent
/// it, without the members that differ between rounds.
pub(crate) fn compute_suspension_binding(
    server_name: &str,
    request: &Request,
    caller: &Caller,
) -> String {
    let mut params = payload::from_valid_json(request.raw_params().to_owned());
    if matches!(
        find_member(params.as_str(), "arguments"),
        Some("{}" | "null")
    ) {
        params.remove("arguments");
    }
    for key in ["_meta", "inputResponses", "requestState"] {
        params.remove(key);
    }
    let owner = format_owner(caller.principal.as_ref());
    let call = json!([owner, request.method, server_name]);
    compute_digest(&call.to_string(), params.as_str(), &[])
}

/// Hashes the JSON array `call` with `{"Ok": arguments}` appended, without building a tree of the
/// arguments. With a `mount_path`, it hashes `[that, mount_path]`.
fn compute_digest(call: &str, arguments: &str, mount_path: &[usize]) -> String {
    let mut prefix = Sha256::new_with_prefix(if mount_path.is_empty() { "" } else { "[" });
    prefix.update(&call[..call.len() - 1]);
    let mut hash = prefix.clone().chain_update(r#",{"Ok":"#);
    if mcp_schema::write_canonical(arguments, &mut |piece| hash.update(piece)).is_none() {
        // Arguments that are not a `Value`, such as a number out of range, are hashed as text.
        hash = prefix.chain_update(format!(r#",{{"Err":{}"#, json!(arguments)));
    }
    hash.update("}]");
    if !mount_path.is_empty() {
        hash.update(format!(",{}]", json!(mount_path)));
    }
    URL_SAFE_NO_PAD.encode(&hash.finalize()[..16])
}
