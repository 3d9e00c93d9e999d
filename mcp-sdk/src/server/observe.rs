//! Reports the server's requests and sessions to telemetry.

use mcp_types::ProtocolVersion;

use crate::handler::caller::Caller;
use crate::handler::context::Context;
use crate::handler::endpoint::Endpoint;
use crate::handler::listing::Listing;
use crate::handler::outcome::Outcome;
use crate::handler::request_error::RequestError;
use crate::telemetry::{Observation, Operation, SpanStatus};
use mcp_protocol::envelope::Request;
use mcp_protocol::json::{self, find_member};
use mcp_protocol::revision::Revision;

/// Starts the span of `request`. With `is_registered`, its method and name may become labels.
pub(crate) fn start(request: &Request, caller: &Caller, is_registered: bool) -> Observation {
    if !Observation::is_enabled() {
        return Observation::default();
    }
    let name = request.public_name.as_ref().or(request.name.as_ref());
    let operation = Operation::new(&request.method, name.map(String::as_str), is_registered);
    start_operation(request, caller, &operation)
}

/// Records the name of the tool or prompt that the lookup of `request` found, for its span.
pub(crate) fn record_resolved_name(cx: &Context, request: &Request, endpoint: &Endpoint) {
    // A raw endpoint may match any name that a peer sends.
    if Observation::is_enabled()
        && !endpoint.is_raw
        && matches!(
            endpoint.descriptor.listing,
            Listing::Tool(_) | Listing::Prompt(_)
        )
        && let Some(name) = request.public_name.as_ref().or(request.name.as_ref())
    {
        let _ = cx.call_state().resolved_name.set(name.clone());
    }
}

/// Names the span and labels the metrics of a request whose target was unknown when it started.
pub(crate) fn apply_resolved_name(observation: &mut Observation, cx: &Context) {
    if let Some(name) = cx.call_state().resolved_name.get() {
        observation.set_target(cx.method(), name);
    }
}

fn start_operation(request: &Request, caller: &Caller, operation: &Operation<'_>) -> Observation {
    let Some(mut peer) = caller.peer() else {
        return Observation::default();
    };
    let params = request.raw_params();
    if request.opens_session() {
        let requested =
            find_member(params, "protocolVersion").and_then(|text| json::parse(text.as_bytes()));
        let negotiated = requested.filter(|version: &ProtocolVersion| version.has_sessions());
        peer.version = negotiated.unwrap_or(peer.version);
    }
    let observation = Observation::start_incoming(&peer, operation, params);
    observation.record_request_id(&request.id);
    observation
}

/// Starts the span of a notification. With `is_registered`, `method` may become a label.
pub(crate) fn start_notification(
    method: &str,
    params: &str,
    caller: &Caller,
    is_registered: bool,
) -> Observation {
    let operation = Operation::new(method, None, is_registered);
    let start = |peer| Observation::start_incoming(&peer, &operation, params);
    caller.peer().map(start).unwrap_or_default()
}

pub(crate) fn error_to_status(failure: &RequestError) -> SpanStatus<'_> {
    SpanStatus::Rpc(&failure.error)
}

pub(crate) fn outcome_to_status(outcome: &Outcome) -> SpanStatus<'_> {
    (outcome.0.as_ref()).map_or_else(error_to_status, |reply| {
        SpanStatus::from_tool_result(reply.is_error)
    })
}

/// Updates the session gauge while there are sessions. They expire in the store without an event,
/// so they are counted there.
#[cfg(feature = "metrics")]
pub(crate) fn count_sessions(core: &super::core::Core) {
    use std::sync::Arc;
    use std::sync::atomic::Ordering::SeqCst;

    let opened = Arc::clone(&core.sessions_opened);
    if opened.fetch_add(1, SeqCst) > 0 {
        return;
    }
    let store = Arc::downgrade(&core.cluster.store);
    tokio::spawn(async move {
        while let Some(store) = store.upgrade() {
            let opened_before = opened.load(SeqCst);
            match store.count(crate::store::Kind::Session).await {
                Ok(None) => return,
                Ok(Some(count)) => {
                    metrics::gauge!("mcp.server.sessions").set(count as f64);
                    // The next session starts this task again.
                    if count == 0
                        && opened
                            .compare_exchange(opened_before, 0, SeqCst, SeqCst)
                            .is_ok()
                    {
                        return;
                    }
                }
                Err(_) => {}
            }
            drop(store);
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        }
    });
}
