//! `completion/complete`.

use std::collections::BTreeMap;
use std::sync::Arc;

use mcp_types::RpcError;
use serde::Deserialize;
use serde_json::json;

use crate::handler::call::control::Flag;
use crate::handler::caller::Caller;
use crate::handler::completion::Completion;
use crate::handler::context::{Context, Role};
use crate::handler::endpoint::Endpoint;
use crate::handler::outcome::Outcome;
use crate::handler::params::{check_entry_count, decode_params};
use crate::server::catalog::access::authorize;
use crate::server::catalog::registry::List;
use crate::server::core::Core;
use crate::server::observe;
use mcp_protocol::envelope::Request;
use mcp_protocol::json::find_member;

/// The specification's bound on one reply.
const MAX_VALUES: usize = 100;

#[derive(Deserialize)]
struct Params {
    #[serde(rename = "ref")]
    reference: Reference,
    argument: Argument,
    context: Option<CompletionContext>,
}

/// A tagged enum would compile serde's buffering decoder for this one use.
#[derive(Deserialize)]
struct Reference {
    r#type: String,
    name: Option<String>,
    uri: Option<String>,
}

#[derive(Deserialize)]
struct Argument {
    name: String,
    value: String,
}

#[derive(Deserialize)]
struct CompletionContext {
    arguments: Option<BTreeMap<String, String>>,
}

/// The list and the key of the prompt or template to complete.
pub(crate) fn find_target(request: &Request) -> Result<(List, String), RpcError> {
    let context = find_member(request.raw_params(), "context");
    check_entry_count(context.unwrap_or_default(), "arguments")?;
    let Params { reference, .. } = decode_params(request)?;
    match (&*reference.r#type, reference.name, reference.uri) {
        ("ref/prompt", Some(name), _) => Ok((List::Prompts, name)),
        ("ref/resource", _, Some(uri)) => Ok((List::Templates, uri)),
        _ => Err(RpcError::invalid_params(
            "`ref` must be a ref/prompt with a `name`, or a ref/resource with a `uri`",
        )),
    }
}

/// Serves a completion whose `name` is the one that [`find_target`] returned.
pub(super) async fn serve(
    core: &Core,
    parent: &Context,
    list: List,
    request: Request,
    caller: Caller,
    endpoint: Option<Arc<Endpoint>>,
) -> Outcome {
    if let Some(endpoint) = &endpoint {
        observe::record_resolved_name(parent, &request, endpoint);
    }
    let role = (endpoint.as_ref()).map_or(Role::Server, |endpoint| endpoint.to_role());
    let cx = Context::new(Some(parent), &core.environment, request, caller, role);
    let Params {
        argument, context, ..
    } = match decode_params(cx.incoming_request()) {
        Ok(params) => params,
        Err(error) => return error.into(),
    };
    let endpoint = match authorize(&core.hooks, list, &cx, cx.name(), endpoint.as_ref()) {
        Ok(endpoint) => endpoint,
        Err(error) => return Outcome(Err(error)),
    };
    // 2026-07-28 has no `input_required` for completions, and all revisions behave alike.
    cx.input_requests().reject_all(&RpcError::invalid_request(
        "a completion cannot request input from the client",
    ));
    cx.control().raise(Flag::SafeToRepeat);
    if endpoint.is_raw {
        return endpoint.run(&cx).await;
    }
    let completion = Completion {
        cx: cx.clone(),
        value: argument.value,
        arguments: (context.and_then(|context| context.arguments)).unwrap_or_default(),
    };
    let mut values = endpoint.complete(&argument.name, completion).await;
    let total = values.len();
    values.truncate(MAX_VALUES);
    let completion = json!({"values": values, "total": total, "hasMore": total > MAX_VALUES});
    Outcome(Ok(cx.replier().object(&json!({"completion": completion}))))
}
